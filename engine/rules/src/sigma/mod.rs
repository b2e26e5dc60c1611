//! The `sigma` node: Sigma's detection rules, filters and correlation rules.
//!
//! [`read`] turns the files into tests over one catalog of fields and literals. [`matching`] finds which literals an event
//! has, with one pass over each value, and runs only the rules that those could set off. [`correlation`] follows the hits.

mod correlation;
mod matching;
mod operator;
mod read;
mod sources;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Field, Type},
    expr::Condition,
};
use weir_node::{
    Behaviour, Build, Category, ERRORS, Happening, Kind, MAIN, Takes,
    setting::{FieldName, FilePath},
};

use self::{
    operator::Detector,
    read::{Environment, Library},
    sources::LogSource,
};

/// Runs Sigma detection and correlation rules from a folder.
///
/// Each hit gives the event with `rule_id`, `rule_title`, `rule_level`, `rule_tags` and `rule_matched`. A rule with a
/// mistake is reported and left out, and the others run.
#[derive(Deserialize, JsonSchema)]
pub struct Sigma {
    /// A file of rules, or a folder whose `.yml` and `.yaml` files are read at any depth.
    rules: FilePath,
    /// The kinds of log among the events. A rule sees only those of its `logsource`. By default it sees every event.
    #[serde(default)]
    logsources: Vec<LogSource>,
    /// For a field that rules name, the field or fields of the events, as in `Image: process.executable`.
    #[serde(default)]
    fields: IndexMap<String, Vec<FieldName>>,
    /// The values of each `%placeholder%` in rules that use the modifier `expand`.
    #[serde(default)]
    placeholders: IndexMap<String, Vec<sources::Text>>,
}

impl Kind for Sigma {
    const NAME: &'static str = "sigma";
    const CATEGORY: Category = Category::Rule;
    const ICON: &'static str = "shield-warning";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const HAPPENINGS: &'static [Happening] = &[Happening::MatchFired, Happening::MatchKilled, Happening::Dropped];
    const EXAMPLE: &'static str = "detections: {kind: sigma, from: events, rules: rules.yml}\n";

    fn summary(&self) -> String {
        format!("rules in {}", self.rules)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let texts = ["rule_id", "rule_title", "rule_level"].map(|name| Field::new(name, Type::String));
        let nested = ["rule_tags", "rule_matched"].map(|name| Field::new(name, Type::Json));
        let port = cx.output_of_rule(MAIN, &[&texts[..], &nested].concat());
        let condition = |(index, source): (usize, &LogSource)| source.condition(index, cx);
        let conditions: Vec<Option<Condition>> = self.logsources.iter().enumerate().map(condition).collect();
        let location = cx.path("rules", &self.rules)?;
        let environment =
            Environment { sources: self.logsources, fields: self.fields, placeholders: self.placeholders };
        let library = Library::read(cx, &location, &environment)?;
        let correlations = || library.rules.iter().filter_map(|rule| rule.correlation.as_ref());
        let has_closing_windows = correlations().any(|correlation| correlation.is_judged_at_close);
        let span = correlations().map(|correlation| correlation.memory).max();
        cx.state().remembers(Some(span.unwrap_or(0))).holds_whole_events(has_closing_windows);
        Some(Behaviour::operator(Detector {
            conditions: conditions.into_iter().collect::<Option<_>>()?,
            input: cx.input().clone(),
            library,
            environment,
            has_closing_windows,
            port,
        }))
    }
}
