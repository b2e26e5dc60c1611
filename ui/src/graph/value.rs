//! Reads and changes JSON values of any shape, keeping the order of keys.

use serde_json::{Map, Value};

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A list's items. One value counts as a list of one, as it does in a pipeline file.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        other => std::slice::from_ref(other),
    }
}

/// A value as the user would type it: text without quotes, and nothing for null.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The value as a map, which it is made into if need be.
pub fn map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Map::new().into();
            map(other)
        }
    }
}

/// The value as a list, which it is made into if need be.
pub fn list(value: &mut Value) -> &mut Vec<Value> {
    match value {
        Value::Array(items) => items,
        other => {
            *other = items(other).to_vec().into();
            list(other)
        }
    }
}

/// The place that keys and list positions lead to, made if it is missing.
pub fn place<'a>(value: &'a mut Value, path: &[impl AsRef<str>]) -> &'a mut Value {
    path.iter().fold(value, |value, key| match key.as_ref().parse::<usize>() {
        Ok(index) if value.as_array().is_some_and(|items| index < items.len()) => &mut list(value)[index],
        _ => map(value).entry(key.as_ref()).or_insert(Value::Null),
    })
}

pub fn remove(value: &mut Value, key: &str) {
    match (value, key.parse::<usize>()) {
        (Value::Array(items), Ok(index)) if index < items.len() => drop(items.remove(index)),
        (Value::Object(map), _) => drop(map.shift_remove(key)),
        _ => {}
    }
}

/// Renames a key in its place.
pub fn rename_key(value: &mut Value, old: &str, new: &str) {
    let Some(map) = value.as_object_mut().filter(|map| !map.contains_key(new)) else { return };
    if let Some(index) = map.keys().position(|key| key == old)
        && let Some(value) = map.shift_remove(old)
    {
        map.shift_insert(index, new.to_owned(), value);
    }
}

/// The entry for `key`. A new one goes before the first key that `order` lists after it, or else last.
pub fn entry_in_order<'a>(value: &'a mut Value, key: &str, order: &[&str]) -> &'a mut Value {
    let map = map(value);
    let later = order.iter().position(|name| *name == key).map_or(&[][..], |at| &order[at + 1..]);
    if let Some(index) = map.keys().position(|name| later.contains(&name.as_str())).filter(|_| !map.contains_key(key)) {
        map.shift_insert(index, key.to_owned(), Value::Null);
    }
    map.entry(key).or_insert(Value::Null)
}

/// The first of `name`, `name_2`, `name_3` and so on that is not taken.
pub fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    if !is_taken(name) {
        return name.to_owned();
    }
    let stem = name.rsplit_once('_').filter(|(_, count)| count.parse::<u8>().is_ok()).map_or(name, |(stem, _)| stem);
    (2..).map(|count| format!("{stem}_{count}")).find(|name| !is_taken(name)).unwrap_or_default()
}

/// Any text as a name that needs no quotes in an expression or a pattern.
pub fn identifier(text: &str) -> String {
    let name: String = text.trim().chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    if name.starts_with(char::is_alphabetic) { name } else { format!("_{}", name.trim_start_matches('_')) }
}

pub fn replace_in_texts(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::String(text) => *text = text.replace(old, new),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_in_texts(item, old, new)),
        Value::Object(map) => map.values_mut().for_each(|member| replace_in_texts(member, old, new)),
        _ => {}
    }
}
