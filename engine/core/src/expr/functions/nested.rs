//! The functions on JSON that go through all its levels.

use super::{Definition, define, objects::whole_text};
use crate::event::{Value, json};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "json_contains(value: json, part: json) -> bool",
        "Whether the part occurs anywhere in the value. An object or a list may have more than the part has.",
        "json_contains('{\"a\": {\"b\": 1, \"c\": 2}}', '{\"b\": 1}') → true",
        |args| Ok(occurs(&json::text_of(&args.values[1]), &whole_text(args), 0)?.into()),
    ),
    define(
        "json_merge_patch(value: json?, patch: json) -> json",
        "As `json_merge`, at every depth, where a null in the patch removes a member.",
        "json_merge_patch('{\"a\": {\"b\": 1}}', '{\"a\": {\"b\": null, \"c\": 2}}') → {\"a\":{\"c\":2}}",
        |args| Ok(json::value(&patched(&whole_text(args), &json::text_of(&args.values[1]), 0)?).into_owned()),
    ),
];

fn deeper(depth: usize) -> Result<usize, String> {
    const DEEPEST: usize = 100;
    if depth < DEEPEST { Ok(depth + 1) } else { Err(format!("this JSON is nested more than {DEEPEST} levels deep")) }
}

fn occurs(part: &str, text: &str, depth: usize) -> Result<bool, String> {
    let mut is_found = is_covered(part, text, depth)?;
    for inner in json::elements(text).chain(json::members(text).map(|(_, value)| value)) {
        is_found = is_found || occurs(part, inner, deeper(depth)?)?;
    }
    Ok(is_found)
}

/// Whether `text` has all that `part` has.
fn is_covered(part: &str, text: &str, depth: usize) -> Result<bool, String> {
    if !part.starts_with(['{', '[']) || part.get(..1) != text.get(..1) {
        return Ok(json::value(part).total_cmp(&json::value(text)).is_eq());
    }
    let depth = deeper(depth)?;
    let is_in = |wanted, given| is_covered(wanted, given, depth) == Ok(true);
    let has_member =
        |(name, wanted)| json::member(text, &json::unquote(name)).is_some_and(|given| is_in(wanted, given));
    let has_element = |wanted| json::elements(text).any(|given| is_in(wanted, given));
    Ok(json::members(part).all(has_member) && json::elements(part).all(has_element))
}

/// Applies a JSON merge patch, as RFC 7396 defines it.
fn patched(text: &str, patch: &str, depth: usize) -> Result<String, String> {
    if !patch.starts_with('{') {
        return Ok(patch.to_owned());
    }
    let mut merged: indexmap::IndexMap<_, _> =
        json::members(text).map(|(name, value)| (json::unquote(name), value.to_owned())).collect();
    for (name, change) in json::members(patch).map(|(name, change)| (json::unquote(name), change)) {
        if change == "null" {
            merged.shift_remove(&name);
        } else {
            let value = merged.entry(name).or_default();
            *value = patched(value, change, deeper(depth)?)?;
        }
    }
    Ok(json::object_of(merged.iter().map(|(name, value)| (&**name, Value::Json(value.into())))).to_string())
}
