//! Reads a setting's JSON Schema to choose its control.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::graph::value::{items, text_of};

/// UTC, and then the zones that are named after places.
static ZONES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut names = weir_engine::studio::zone_names();
    names.retain(|name| name.contains('/') && !name.starts_with("Etc/"));
    names.sort_unstable();
    names.insert(0, "UTC".to_owned());
    names
});

pub enum Control<'a> {
    /// A choice among values, each with its help.
    Choice(Vec<(&'a str, &'a str)>),
    Switch,
    /// One line of text or a number, of this `format`.
    Text(&'a str),
    List,
    /// A map whose keys the user names, and whose values have this schema.
    Map(&'a Value),
    /// A group that has settings of its own.
    Group,
}

/// The forms that a setting may take, other than null.
pub fn variants(schema: &Value) -> Vec<&Value> {
    match ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
        Some(alternatives) => alternatives.iter().filter(|one| one["type"] != "null").flat_map(variants).collect(),
        None => vec![schema],
    }
}

fn allows(schema: &Value, ty: &str) -> bool {
    items(&schema["type"]).iter().any(|allowed| allowed == ty)
}

fn named_values(schema: &Value) -> impl Iterator<Item = &str> {
    items(&schema["const"]).iter().chain(items(&schema["enum"])).filter_map(Value::as_str)
}

/// The values that a setting names, each with its help.
pub fn choices(schema: &Value) -> Vec<(&str, &str)> {
    let help = |one: &'_ Value| !std::ptr::eq(one, schema) && one["description"].is_string();
    let variants = variants(schema).into_iter();
    variants
        .flat_map(|one| {
            named_values(one)
                .map(move |name| (name, if help(one) { one["description"].as_str().unwrap_or_default() } else { "" }))
        })
        .collect()
}

pub fn chosen_help<'a>(schema: &'a Value, value: &Value) -> Option<&'a str> {
    choices(schema).into_iter().find(|(name, help)| value == name && !help.is_empty()).map(|(_, help)| help)
}

/// The values to offer for a setting that is typed.
pub fn offers(schema: &Value, format: &str) -> Vec<String> {
    let named = choices(schema).into_iter().map(|(name, _)| name.to_owned());
    let examples =
        variants(schema).into_iter().chain([schema]).map(|one| items(&one["examples"])).find(|all| !all.is_empty());
    let zones = if format == "timezone" { &ZONES[..] } else { &[] };
    named.chain(examples.into_iter().flatten().map(text_of)).chain(zones.iter().cloned()).collect()
}

/// The form that fits a value best.
pub fn variant_for<'a>(schema: &'a Value, value: &Value) -> &'a Value {
    let misfit = |one: &&Value| match value {
        Value::Object(_) => u8::from(!allows(one, "object")),
        Value::Array(_) => u8::from(!allows(one, "array")),
        Value::Null => u8::from(named_values(one).next().is_some()),
        _ => 2 * u8::from(allows(one, "object") || allows(one, "array")) + u8::from(named_values(one).next().is_some()),
    };
    variants(schema).into_iter().min_by_key(misfit).unwrap_or(schema)
}

pub fn control<'a>(schema: &'a Value, value: &Value) -> Control<'a> {
    let one = variant_for(schema, value);
    let is_parameter = value.as_str().is_some_and(|text| text.starts_with("${"));
    let is_free = one.get("type").is_none();
    match () {
        _ if is_parameter && !allows(one, "string") => Control::Text(""),
        _ if variants(schema).iter().all(|one| named_values(one).next().is_some()) => Control::Choice(choices(schema)),
        _ if one["properties"].is_object() => Control::Group,
        _ if allows(one, "object") && !allows(one, "string") || value.is_object() => {
            Control::Map(&one["additionalProperties"])
        }
        _ if allows(one, "array") && !allows(one, "string") || value.is_array() => Control::List,
        _ if allows(one, "boolean") && !allows(one, "string") || is_free && value.is_boolean() => Control::Switch,
        _ => Control::Text(one["format"].as_str().filter(|_| allows(one, "string")).unwrap_or_default()),
    }
}

/// The empty values of the shapes that a setting may take, if it may take several.
pub fn shapes(schema: &Value) -> Vec<(&'static str, Value)> {
    let variants = variants(schema);
    let shapes =
        [("string", "One value", json!("")), ("array", "A list", json!([])), ("object", "Named values", json!({}))];
    let offered =
        shapes.into_iter().filter(|(ty, ..)| variants.iter().any(|one| allows(one, ty) || one.get("type").is_none()));
    Some(offered.map(|(_, name, empty)| (name, empty)).collect::<Vec<_>>())
        .filter(|all| all.len() > 1)
        .unwrap_or_default()
}

/// What a new item or entry starts as.
pub fn blank(schema: &Value) -> Value {
    match control(schema, &Value::Null) {
        Control::Choice(choices) => choices.first().map_or("", |(name, _)| name).into(),
        Control::Switch => false.into(),
        Control::Text(_) => "".into(),
        Control::List => json!([]),
        Control::Map(_) | Control::Group => json!({}),
    }
}

/// Typed text as a value: a number or a boolean if it reads as one and the setting takes one, and else text.
pub fn typed_value(schema: &Value, text: String) -> Value {
    let takes = |ty: &str| variants(schema).iter().any(|one| allows(one, ty) || one.get("type").is_none());
    match serde_json::from_str::<Value>(&text) {
        Ok(Value::Number(number))
            if !takes("string") || (takes("number") || takes("integer")) && number.to_string() == text =>
        {
            number.into()
        }
        Ok(Value::Bool(value)) if takes("boolean") && value.to_string() == text => value.into(),
        _ => text.into(),
    }
}
