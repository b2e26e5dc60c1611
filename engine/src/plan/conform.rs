//! Holds a node's YAML against its kind's JSON Schema, so that every wrong setting is reported at once and in place.
//!
//! What comes out has parameters filled in and wrong settings left out, ready for serde.

use std::ops::Range;

use serde_json::{Map, Value};
use weir_core::{
    expr::Params,
    fault::{Severity, did_you_mean},
};
use weir_node::{
    At, Finding,
    setting::{FORMATS_THAT_READ_PARAMS, check_format},
};

use super::params;
use crate::document::{Content, Entry, Quoting, Yaml, plain_value};

/// Keys that any node may have, and that are not its kind's concern.
pub const COMMON_KEYS: [&str; 4] = ["kind", "from", "bypass", "description"];

/// Durations that go by the wall clock, and so need no event time.
const WALL_TIME_KEYS: [&str; 4] = ["linger", "give_up_after", "refresh", "timeout"];

#[derive(Default)]
pub struct Conformed {
    /// Each with the span of its key, if that is what is wrong.
    pub findings: Vec<(Finding, Option<Range<usize>>)>,
    /// The settings that hold a length of time.
    pub durations: Vec<At>,
    /// The text of every expression.
    pub expressions: Vec<String>,
}

/// The settings, unless one that is required is missing or wrong.
pub fn conform(node: &Yaml, schema: &Value, kind: &str, params: &Params) -> (Option<Value>, Conformed) {
    let mut walk = Walk { kind, params: Some(params), found: Conformed::default() };
    (walk.value(node, schema, &At::NODE), walk.found)
}

/// Likewise for settings that the planner has made, in which `${` is only text.
pub fn conform_value(settings: &Value, schema: &Value, kind: &str) -> (Option<Value>, Conformed) {
    let mut walk = Walk { kind, params: None, found: Conformed::default() };
    (walk.value(&as_yaml(settings, &(0..1)), schema, &At::NODE), walk.found)
}

struct Walk<'a> {
    kind: &'a str,
    /// `None` inside a parameter's value, where `${` is only text.
    params: Option<&'a Params>,
    found: Conformed,
}

impl Walk<'_> {
    fn error(&mut self, at: &At, message: String) -> &mut (Finding, Option<Range<usize>>) {
        let finding = Finding { severity: Severity::Error, at: at.clone(), range: None, message, help: None };
        self.found.findings.push_mut((finding, None))
    }

    fn value(&mut self, yaml: &Yaml, schema: &Value, at: &At) -> Option<Value> {
        if let Some(alternatives) = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
            return self.one_of(yaml, schema, alternatives, at);
        }
        let allows = |ty: &str| allows(schema, ty);
        match &yaml.content {
            Content::Map { entries, .. } if allows("object") => self.map(entries, schema, at),
            Content::List { items, .. } if allows("array") => self.list(items, schema, at),
            Content::Scalar { text, .. } if ["string", "integer", "number", "boolean"].into_iter().any(allows) => {
                self.scalar(yaml, text, schema, at)
            }
            Content::Scalar { text, .. } if let Some(list) = self.param_value(text).filter(|v| !is_scalar(v)) => {
                let params = self.params.take();
                let value = self.value(&as_yaml(&list, &yaml.span), schema, at);
                self.params = params;
                value
            }
            Content::Scalar { .. } if allows("array") => self.list(yaml.items(), schema, at),
            _ => {
                let is_unquoted =
                    matches!(yaml.content, Content::List { is_flow: true, .. } | Content::Map { is_flow: true, .. });
                self.error(at, format!("{} must be {}", label(at), describe(schema))).0.help =
                    (is_unquoted && allows("string")).then(|| "if it is meant as text, put it in quotes".to_owned());
                None
            }
        }
    }

    fn param_value(&self, text: &str) -> Option<Value> {
        self.params?.get(params::whole_name(text)?).map(params::to_json)
    }

    /// Takes the first alternative that fits; failing that, reports on the nearest.
    fn one_of(&mut self, yaml: &Yaml, schema: &Value, alternatives: &[Value], at: &At) -> Option<Value> {
        if !choices(schema).is_empty() {
            return self.value(yaml, &serde_json::json!({"type": "string", "enum": choices(schema)}), at);
        }
        let shape = match yaml.content {
            Content::Map { .. } => &["object"][..],
            Content::List { .. } => &["array"],
            Content::Scalar { .. } => &["string", "integer", "number", "boolean"],
        };
        let attempts = alternatives.iter().filter(|alternative| alternative["type"] != "null").map(|alternative| {
            let mut attempt = Walk { found: Conformed::default(), ..*self };
            let value = attempt.value(yaml, &with_shared_keys(schema, alternative), at);
            let is_other_shape = !shape.iter().any(|ty| allows(alternative, ty));
            ((!attempt.found.findings.is_empty(), is_other_shape, attempt.found.findings.len()), value, attempt.found)
        });
        let (_, value, found) = attempts.min_by_key(|(misfit, ..)| *misfit)?;
        self.found.findings.extend(found.findings);
        self.found.durations.extend(found.durations);
        self.found.expressions.extend(found.expressions);
        value
    }

    fn map(&mut self, entries: &[Entry], schema: &Value, at: &At) -> Option<Value> {
        let is_node = at.0.is_empty();
        let known = schema["properties"].as_object();
        let others = schema.get("additionalProperties").or(known.is_none().then_some(&Value::Bool(true)));
        let others = others.filter(|others| **others != false && (!is_node || others.is_object()));
        let mut settings = Map::new();
        let mut mentioned = Vec::new();
        for Entry { key, key_span, value } in entries.iter().filter(|e| !(is_node && COMMON_KEYS.contains(&&*e.key))) {
            let here = at.clone().and(key);
            let property = known.and_then(|known| known.get(key));
            let Some(schema) = property.or(others) else {
                let names: Vec<&str> = known.into_iter().flat_map(Map::keys).map(String::as_str).collect();
                let help = did_you_mean(key, names.iter().copied().chain(COMMON_KEYS.into_iter().filter(|_| is_node)));
                mentioned.extend(names.iter().copied().filter(|name| did_you_mean(key, [*name]).is_some()));
                let owner = if is_node { format!("`{}`", self.kind) } else { label(at) };
                let (finding, span) = self.error(&here, format!("{owner} has no setting `{key}`"));
                finding.help = help.or_else(|| Some(format!("it has: {}", names.join(", "))));
                *span = Some(key_span.clone());
                continue;
            };
            if value.is_null() && property.is_some() {
                continue;
            }
            mentioned.push(key);
            if value.span.is_empty() && schema.get("type").is_some() && !allows(schema, "null") {
                self.error(&here, format!("`{key}` needs a value"));
            } else if let Some(value) = self.value(value, schema, &here) {
                settings.insert(key.clone(), value);
            }
        }
        let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for name in required().filter(|name| !mentioned.contains(name)) {
            let owner = if is_node { format!("a `{}` node", self.kind) } else { label(at) };
            let help = schema["properties"][name]["description"].as_str().and_then(|text| text.split("\n\n").next());
            self.error(&at.clone().and(name), format!("{owner} needs `{name}`")).0.help =
                help.map(|text| text.replace('\n', " "));
        }
        required().all(|name| settings.contains_key(name)).then_some(Value::Object(settings))
    }

    fn list(&mut self, items: &[Yaml], schema: &Value, at: &At) -> Option<Value> {
        let bound = |key: &str| schema[key].as_u64().map(|bound| bound as usize);
        let least = bound("minItems").unwrap_or(0);
        let most = bound("maxItems").unwrap_or(usize::MAX);
        if !(least..=most).contains(&items.len()) {
            let count = match items.len() {
                _ if least == most => least.to_string(),
                few if few < least => format!("at least {least}"),
                _ => format!("at most {most}"),
            };
            self.error(at, format!("{} must be a list of {count}", label(at)));
            return None;
        }
        let conform_item = |(index, item): (usize, &Yaml)| {
            self.value(item, schema["items"].get(index).unwrap_or(&schema["items"]), &at.clone().and(index))
        };
        let values: Vec<Option<Value>> = items.iter().enumerate().map(conform_item).collect();
        values.into_iter().collect()
    }

    fn scalar(&mut self, yaml: &Yaml, written: &str, schema: &Value, at: &At) -> Option<Value> {
        let format = schema["format"].as_str().unwrap_or_default();
        if format == "expression" {
            self.found.expressions.push(written.to_owned());
        }
        if FORMATS_THAT_READ_PARAMS.contains(&format) {
            return Some(written.into());
        }
        let whole = self.param_value(written);
        let is_part_of_regex = format == "regex" && whole.is_none();
        let spell = |value: &weir_core::event::Value<'_>| {
            if is_part_of_regex { regex::escape(&value.to_string()) } else { value.to_string() }
        };
        let text = match self.params.map_or(Ok(written.into()), |known| params::fill(written, known, spell)) {
            Ok(text) => text,
            Err(error) => {
                self.error(at, error.message).0.range(error.range).help(error.help);
                return None;
            }
        };
        let typed = whole.unwrap_or_else(|| if text == written { yaml.to_json() } else { text.as_ref().into() });
        let checked =
            check_format(format, &text).map_err(|why| (why, None)).and_then(|()| fit(typed, &text, schema, at));
        let is_wall_time = at.0.last().is_some_and(|key| WALL_TIME_KEYS.contains(&key.as_str()));
        if matches!(format, "duration" | "extent") && !text.contains("event") && !is_wall_time {
            self.found.durations.push(at.clone());
        }
        checked.map_err(|(message, help)| self.error(at, message).0.help = help).ok()
    }
}

/// The scalar in a type that the schema allows, or a message and help.
fn fit(typed: Value, text: &str, schema: &Value, at: &At) -> Result<Value, (String, Option<String>)> {
    let options = choices(schema);
    if !options.is_empty() {
        let help = || did_you_mean(text, options.iter().copied()).or(Some(format!("choose {}", options.join(", "))));
        let found = options.iter().find(|option| **option == text).map(|option| Value::from(*option));
        return found.ok_or_else(|| (format!("`{text}` is not a choice for {}", label(at)), help()));
    }
    // A setting with a format of ours reads the text itself, so that 1.50 and 007 stay as written.
    let is_text = allows(schema, "string") && schema["format"].is_string();
    // Quotes around a number are harmless where only a number can be meant.
    let typed = if typed.is_string() && !allows(schema, "string") { plain_value(text) } else { typed };
    let whole = typed.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 9e15);
    let value = match typed {
        _ if is_text => text.into(),
        _ if schema.get("type").is_none() => typed,
        Value::Bool(_) if allows(schema, "boolean") => typed,
        Value::Number(ref number) if allows(schema, "number") || allows(schema, "integer") && !number.is_f64() => typed,
        _ if let Some(whole) = whole.filter(|_| allows(schema, "integer")) => (whole as i64).into(),
        _ if allows(schema, "string") => text.into(),
        _ => return Err((format!("{} must be {}, not `{text}`", label(at), describe(schema)), None)),
    };
    for (bound, words, beyond) in [("minimum", "at least", f64::lt as fn(&_, &_) -> _), ("maximum", "at most", f64::gt)]
    {
        if value.as_f64().zip(schema[bound].as_f64()).is_some_and(|(number, limit)| beyond(&number, &limit)) {
            return Err((format!("{} must be {words} {}, not {text}", label(at), schema[bound]), None));
        }
    }
    Ok(value)
}

fn allows(schema: &Value, ty: &str) -> bool {
    match &schema["type"] {
        Value::String(only) => only == ty,
        Value::Array(several) => several.iter().any(|one| one == ty),
        _ => true,
    }
}

/// The words that a schema allows, if it allows nothing else but null.
fn choices(schema: &Value) -> Vec<&str> {
    let Some(alternatives) = ["anyOf", "oneOf"].iter().find_map(|key| schema[key].as_array()) else {
        let listed = schema["enum"].as_array().into_iter().flatten();
        return listed.chain(schema.get("const")).filter_map(Value::as_str).collect();
    };
    let each: Vec<Vec<&str>> = alternatives.iter().filter(|one| one["type"] != "null").map(choices).collect();
    if each.iter().any(Vec::is_empty) { Vec::new() } else { each.concat() }
}

/// An alternative together with the keys that all the alternatives share, as a flattened enum gives.
fn with_shared_keys(schema: &Value, alternative: &Value) -> Value {
    let mut joined = alternative.clone();
    if let Some(joined) = joined.as_object_mut() {
        if let (Some(shared), Value::Object(own)) =
            (schema["properties"].as_object(), joined.entry("properties").or_insert(Value::Null))
        {
            own.extend(shared.clone());
        }
        joined.retain(|_, value| !value.is_null());
        let required = [&schema["required"], &alternative["required"]].into_iter().filter_map(Value::as_array);
        joined.insert("required".to_owned(), required.flatten().cloned().collect());
    }
    joined
}

fn describe(schema: &Value) -> String {
    let format = match schema["format"].as_str() {
        Some("expression") => Some("an expression"),
        Some("field") => Some("a field's name"),
        Some("duration" | "extent" | "period") => Some("a duration"),
        _ => None,
    };
    let types = [
        ("string", "text"),
        ("integer", "a whole number"),
        ("number", "a number"),
        ("boolean", "true or false"),
        ("array", "a list"),
        ("object", "a map of names to values"),
    ];
    format
        .or(types.into_iter().find(|(ty, _)| allows(schema, ty)).map(|(_, words)| words))
        .unwrap_or("empty")
        .to_owned()
}

fn label(at: &At) -> String {
    match &at.0[..] {
        [] => "a node".to_owned(),
        [.., key, index] if index.parse::<usize>().is_ok() => format!("each entry of `{key}`"),
        [.., key] => format!("`{key}`"),
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

/// A parameter's list or map, as if it were written where the parameter is used.
fn as_yaml(value: &Value, span: &Range<usize>) -> Yaml {
    let entry = |(key, value): (&String, &Value)| Entry {
        key: key.clone(),
        key_span: span.clone(),
        value: as_yaml(value, span),
    };
    let content = match value {
        Value::Array(items) => {
            Content::List { items: items.iter().map(|item| as_yaml(item, span)).collect(), is_flow: false }
        }
        Value::Object(entries) => Content::Map { entries: entries.iter().map(entry).collect(), is_flow: false },
        Value::String(text) => Content::Scalar { text: text.clone(), quoting: Quoting::Double },
        other => Content::Scalar { text: other.to_string(), quoting: Quoting::Plain },
    };
    Yaml { span: span.clone(), content }
}
