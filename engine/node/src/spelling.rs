//! Writes a node's settings in one spelling, by the formats in its kind's JSON Schema.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;
use serde_json::Value;
use weir_core::{
    event::{Schema, json, time},
    expr::{self, Ast, Dialect, Node, Params, canonical_tokens, placeholders},
};

use super::setting::{CalendarExtent, FORMATS_THAT_READ_PARAMS};

/// Spells settings so that two which mean the same give the same text.
pub struct Speller<'a> {
    params: &'a Params,
    inputs: Vec<&'a Arc<Schema>>,
    /// Whether the entries of a map with names of the user's own, such as `define`, may come in any order.
    sorts_maps: bool,
    /// Every name in the settings so far that may be that of a field.
    pub names: BTreeSet<String>,
}

/// The schema and each of its alternatives.
fn alternatives(schema: &Value) -> Vec<&Value> {
    let listed = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    [schema].into_iter().chain(listed.flat_map(alternatives)).collect()
}

/// What the schema or one of its alternatives says under this key.
fn keyword<'s>(schema: &'s Value, key: &str) -> &'s Value {
    alternatives(schema).into_iter().find_map(|schema| schema.get(key)).unwrap_or(&Value::Null)
}

/// Adds every name and member in a tree.
pub fn add_names(ast: &Ast, names: &mut BTreeSet<String>) {
    ast.walk(&mut |part| {
        if let Node::Name(name) | Node::Member(_, name) = &part.node {
            names.insert(name.clone());
        }
        true
    });
}

impl<'a> Speller<'a> {
    pub fn new(params: &'a Params, inputs: Vec<&'a Arc<Schema>>, sorts_maps: bool) -> Speller<'a> {
        Speller { params, inputs, sorts_maps, names: BTreeSet::new() }
    }

    pub fn spell(&mut self, value: &Value, schema: &Value) -> String {
        match value {
            Value::Object(entries) => self.map(entries, schema),
            Value::Array(items) => {
                let of_items = keyword(schema, "items");
                let spell = |(index, item)| self.spell(item, of_items.get::<usize>(index).unwrap_or(of_items));
                format!("{:?}", items.iter().enumerate().map(spell).collect::<Vec<_>>())
            }
            Value::String(text) => self.scalar(text, schema),
            // `3` and `3.0` are the same threshold.
            Value::Number(number) if number.is_f64() => {
                self.scalar(&number.as_f64().unwrap_or_default().to_string(), schema)
            }
            other => self.scalar(&other.to_string(), schema),
        }
    }

    fn map(&mut self, entries: &serde_json::Map<String, Value>, schema: &Value) -> String {
        let known = keyword(schema, "properties");
        let mut spelled = Vec::new();
        for (key, value) in entries {
            let property = known.get(key);
            let text = self.spell(value, property.unwrap_or(keyword(schema, "additionalProperties")));
            if !property.is_some_and(|property| self.is_default(&text, property)) {
                spelled.push((key, text));
            }
        }
        if self.sorts_maps || known.is_object() {
            spelled.sort();
        }
        format!("{spelled:?}")
    }

    fn is_default(&mut self, spelled: &str, property: &Value) -> bool {
        match &property["default"] {
            Value::Null => spelled == "[]",
            default => self.spell(default, property) == spelled,
        }
    }

    /// Text that its format cannot read is left as it is, since the checker reports that.
    fn scalar(&mut self, text: &str, schema: &Value) -> String {
        let format = keyword(schema, "format").as_str().unwrap_or_default();
        let spelled = match format {
            "duration" | "period" => {
                time::parse_period(text).ok().map(|period| format!("{}mo {}us", period.months, period.fixed))
            }
            "extent" => CalendarExtent::deserialize(Value::from(text)).ok().map(|extent| extent.to_string()),
            "timezone" => Some(text.to_lowercase()),
            "field" => {
                self.names.extend(text.split(['.', '[']).chain([text]).map(str::to_owned));
                None
            }
            "expression" => Some(match expr::parse(text, Dialect::Sql, self.params) {
                Ok(ast) => {
                    add_names(&ast, &mut self.names);
                    ast.canonical()
                }
                Err(_) => self.rule(text, Dialect::Sql),
            }),
            "pattern" | "epl" => Some(self.rule(text, Dialect::Epl)),
            "sql" => Some(self.rule(text, Dialect::Sql)),
            "row-pattern" => Some(format!("{:?}", canonical_tokens(text, Dialect::Sql, self.params, &|_| true))),
            _ if FORMATS_THAT_READ_PARAMS.contains(&format) => {
                let values = placeholders(text).filter_map(|(_, name)| self.params.get(name)).map(json::text_of);
                Some(format!("{text} {:?}", values.collect::<Vec<_>>()))
            }
            _ => None,
        };
        spelled.unwrap_or_else(|| text.to_owned())
    }

    fn rule(&mut self, text: &str, dialect: Dialect) -> String {
        let is_field = |name: &str| self.inputs.iter().any(|schema| schema.index_of(name).is_some());
        let mut tokens = canonical_tokens(text, dialect, self.params, &is_field);
        // What `@name(…)` holds is only the name of a port.
        for index in 3..tokens.len() {
            if tokens[index - 3..index] == ["@", "name", "("] {
                tokens[index].clear();
            }
        }
        self.names.extend(tokens.iter().cloned());
        tokens.extend(self.params.functions.meanings_in(text));
        format!("{tokens:?}")
    }
}
