//! Log sources: which rules are meant for which events.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{expr::Condition, yaml::Yaml};
use weir_node::{
    At, Build,
    setting::{Expression, FieldName, scalar_text},
};

use super::read::is_null;

/// Any scalar, as text.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub struct Text(#[serde(deserialize_with = "scalar_text")] pub String);

/// One kind of log among a node's events.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogSource {
    /// As in a rule's `logsource`, such as `windows`.
    product: Option<String>,
    /// As in a rule's `logsource`, such as `process_creation`.
    category: Option<String>,
    /// As in a rule's `logsource`, such as `security`.
    service: Option<String>,
    /// Which events are of this kind, such as `EventID = 1`. By default all.
    #[serde(rename = "where")]
    condition: Option<Expression>,
    /// Names of fields for these events only, which come before the node's `fields`.
    #[serde(default)]
    pub fields: IndexMap<String, Vec<FieldName>>,
}

impl LogSource {
    pub fn condition(&self, index: usize, cx: &mut Build<'_>) -> Option<Condition> {
        cx.explained_condition(
            At::from(("logsources", index)).and("where"),
            self.condition.as_deref().unwrap_or("true"),
        )
    }

    pub fn name(&self) -> SourceName {
        SourceName([&self.product, &self.category, &self.service].map(|part| part.as_deref().map(str::to_lowercase)))
    }
}

/// A product, a category and a service, any of which may be left open.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct SourceName([Option<String>; 3]);

impl SourceName {
    pub fn of_rule(rule: &Yaml) -> SourceName {
        let part = |key| rule.get("logsource")?.get(key).filter(|part| !is_null(part))?.text().map(str::to_lowercase);
        SourceName(["product", "category", "service"].map(part))
    }

    pub fn product(&self) -> Option<&str> {
        self.0[0].as_deref()
    }

    /// Whether the other has every part that this one has.
    pub fn includes(&self, other: &SourceName) -> bool {
        self.0.iter().zip(&other.0).all(|(own, other)| own.is_none() || own == other)
    }
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().flatten().map(String::as_str).collect::<Vec<_>>().join("/"))
    }
}
