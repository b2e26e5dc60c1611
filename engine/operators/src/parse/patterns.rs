//! A `parse` node's regular expressions and grok patterns, of which the first that matches gives the fields.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use weir_core::{
    event::{Field, Type},
    expr::pattern::Pattern,
};
use weir_node::{At, Build, setting::RegexText};

use super::grok;

/// One pattern or several. One is not turned into a list, since a node's fingerprint goes by its settings' spelling.
#[derive(Default)]
pub struct Written(pub Vec<RegexText>);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Written, D::Error> {
        let list = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::Array(list) => list,
            one => vec![one],
        };
        list.into_iter().map(RegexText::deserialize).collect::<Result<_, _>>().map(Written).map_err(D::Error::custom)
    }
}

impl JsonSchema for Written {
    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = RegexText::json_schema(generator);
        json_schema!({"type": ["string", "number", "boolean", "array"], "format": one.get("format"), "items": one})
    }
}

pub struct Alternative {
    pub pattern: Pattern,
    /// For each field of the node, the groups that may hold it. There are none if only other patterns have it.
    pub groups: Vec<Vec<usize>>,
}

/// The patterns in the order in which they are tried, and all the fields that they give.
pub fn compile(
    cx: &mut Build<'_>,
    settings: [(&str, &Written); 2],
    definitions: &IndexMap<String, String>,
) -> Option<(Vec<Alternative>, Vec<Field>)> {
    let mut fields: Vec<Field> = Vec::new();
    let mut alternatives = Vec::new();
    for (key, Written(texts)) in settings {
        for (index, text) in texts.iter().enumerate() {
            let at = if texts.len() == 1 { At::from(key) } else { At::from((key, index)) };
            let expanded = match key {
                "grok" => grok::expand(text, definitions).map_err(|why| _ = cx.error(at.clone(), why)).ok(),
                _ => Some(grok::Expanded { regex: text.0.clone(), fields: Vec::new() }),
            };
            alternatives.push(expanded.and_then(|expanded| compile_one(cx, at, expanded, &mut fields)));
        }
    }
    let mut alternatives: Vec<Alternative> = alternatives.into_iter().collect::<Option<_>>()?;
    alternatives.iter_mut().for_each(|alternative| alternative.groups.resize(fields.len(), Vec::new()));
    if let Some((key, _)) = settings.iter().find(|(_, written)| fields.is_empty() && !written.0.is_empty()) {
        let example = if *key == "grok" { "%{WORD:user}" } else { r"(?P<user>\w+)" };
        cx.warning(*key, "this has no named group, so it adds no field").help(format!("name one like {example}"));
    }
    Some((alternatives, fields))
}

fn compile_one(cx: &mut Build<'_>, at: At, expanded: grok::Expanded, fields: &mut Vec<Field>) -> Option<Alternative> {
    let regex = cx.regex(at.clone(), &expanded.regex)?;
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (group, name) in regex.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?))) {
        let of_grok = expanded.fields.iter().enumerate().find(|(number, _)| grok::group_name(*number) == name);
        let field = of_grok.map_or_else(|| Field::new(name, Type::String), |(_, field)| field.clone());
        let place = fields.iter().position(|known| known.name == field.name).unwrap_or(fields.len());
        match fields.get_mut(place) {
            None => fields.push(field),
            Some(known) if known.ty == field.ty || field.ty == Type::String => {}
            Some(known) if known.ty == Type::String => known.ty = field.ty,
            Some(known) if known.ty.is_number() && field.ty.is_number() => known.ty = Type::Float,
            Some(known) => {
                cx.error(at.clone(), format!("`{}` is {} here, and {} earlier", field.name, field.ty, known.ty));
            }
        }
        groups.resize(fields.len(), Vec::new());
        groups[place].push(group);
    }
    Some(Alternative { pattern: regex.into(), groups })
}
