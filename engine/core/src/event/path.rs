//! Paths into JSON text: reading one, and finding, removing and setting what it leads to.
//!
//! Programs write `log.level` both as an object inside an object and as one key with a dot, so a path means either.

use std::borrow::Cow;

use super::json::{self, elements, member, members, unquote};

/// The most steps that a path may have. Finding, removing and setting recurse once for each step.
const MOST_STEPS: usize = 60;

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathStep {
    Member(String),
    /// An element of a list, counted from 0, or from the end if the index is negative.
    Index(i64),
    Every,
}

impl PathStep {
    pub fn name(&self) -> Option<&str> {
        match self {
            PathStep::Member(name) => Some(name),
            _ => None,
        }
    }

    /// The list index that this step stands for. A name made of digits counts as one, as in `items.0` and `/items/0`.
    pub fn index(&self) -> Option<i64> {
        match self {
            PathStep::Member(name) => name.parse::<u32>().ok().map(i64::from),
            PathStep::Index(index) => Some(*index),
            PathStep::Every => None,
        }
    }

    fn picks(&self, place: usize, length: usize) -> bool {
        let from_start = |index: i64| if index < 0 { index + length as i64 } else { index };
        *self == PathStep::Every || self.index().map(from_start) == Some(place as i64)
    }
}

/// Reads `a."b c"[0][].d`, where `[]`, `[*]` and `.*` stand for every element.
fn read(path: &str) -> Option<Vec<PathStep>> {
    let mut rest = path;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let is_bracket = rest.starts_with('[');
        if (!is_bracket && !rest.starts_with('.') && !steps.is_empty()) || steps.len() == MOST_STEPS {
            return None;
        }
        rest = rest.strip_prefix(['[', '.']).unwrap_or(rest);
        let (step, after) = if let Some(quote) = rest.chars().next().filter(|c| matches!(c, '"' | '\'' | '`')) {
            let (name, after) = rest[1..].split_once(quote)?;
            (PathStep::Member(name.to_owned()), after)
        } else {
            match rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())) {
                ("", _) if !is_bracket => return None,
                ("" | "*", after) => (PathStep::Every, after),
                (index, after) if is_bracket => {
                    (PathStep::Index(index.trim().trim_start_matches('#').parse().ok()?), after)
                }
                (name, after) => (PathStep::Member(name.to_owned()), after),
            }
        };
        rest = if is_bracket { after.strip_prefix(']')? } else { after };
        steps.push(step);
    }
    Some(steps)
}

/// Reads the path of a field, which starts with a name. Anything else, such as `.id`, is one name and no path.
pub fn read_field(path: &str) -> Option<Vec<PathStep>> {
    read(path)
        .filter(|steps| !path.starts_with(['.', '[']) && steps.first().is_some_and(|first| first.name().is_some()))
}

/// Reads a path that may also start with `$`, or be a JSON Pointer such as `/a/0`.
pub fn read_standard(path: &str) -> Option<Vec<PathStep>> {
    let Some(pointer) = path.strip_prefix('/') else {
        return read(path.strip_prefix('$').filter(|rest| !rest.starts_with(char::is_alphabetic)).unwrap_or(path));
    };
    let steps = pointer.split('/').map(|name| PathStep::Member(name.replace("~1", "/").replace("~0", "~")));
    Some(steps.collect::<Vec<_>>()).filter(|steps| steps.len() <= MOST_STEPS)
}

/// How a member's key, which may contain dots, relates to the names that a path begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Apart,
    /// The key is this many of the path's first names, joined by dots.
    Spells(usize),
    /// The key is all of the path's names and more, as the key `a.b.c` is for the path `a.b`.
    Below,
}

fn overlap_of<'n>(key: &str, names: impl Iterator<Item = Option<&'n str>>) -> Overlap {
    let mut rest = key;
    for (count, name) in (1..).zip(names) {
        match name.and_then(|name| rest.strip_prefix(name)) {
            Some("") => return Overlap::Spells(count),
            Some(after) if after.starts_with('.') => rest = &after[1..],
            _ => return Overlap::Apart,
        }
    }
    Overlap::Below
}

pub fn overlap(key: &str, path: &[PathStep]) -> Overlap {
    match path.first() {
        Some(PathStep::Every) => Overlap::Spells(1),
        _ => overlap_of(key, path.iter().map(PathStep::name)),
    }
}

/// The path as one key with dots, if it has only names.
pub fn flat_name(path: &[PathStep]) -> Option<String> {
    Some(path.iter().map(PathStep::name).collect::<Option<Vec<_>>>()?.join("."))
}

/// The text of the value that these names lead to. A nested value comes before one under a key with dots.
pub fn find<'t>(text: &'t str, names: &[&str]) -> Option<&'t str> {
    let Some((first, rest)) = names.split_first() else { return Some(text).filter(|text| *text != "null") };
    let nested = member(text, first).and_then(|inner| find(inner, rest));
    if nested.is_some() || rest.is_empty() {
        return nested;
    }
    members(text).find_map(|(key, value)| match overlap_of(&unquote(key), names.iter().copied().map(Some)) {
        Overlap::Spells(count @ 2..) => find(value, &names[count..]),
        _ => None,
    })
}

fn object<'t>(members: impl Iterator<Item = (Cow<'t, str>, Cow<'t, str>)>) -> String {
    let mut text = String::from("{");
    for (key, value) in members {
        text.extend([if text.len() > 1 { "," } else { "" }, &key, ":", &value]);
    }
    text + "}"
}

fn list(elements: &[Cow<'_, str>]) -> String {
    format!("[{}]", elements.join(","))
}

fn quoted(name: &str) -> Cow<'static, str> {
    json::text_of(&name.into()).into()
}

/// The text without all that the path leads to.
pub fn remove<'t>(text: &'t str, path: &[PathStep]) -> Cow<'t, str> {
    let Some((step, rest)) = path.split_first() else { return text.into() };
    if text.starts_with('[') {
        let length = elements(text).count();
        let kept = elements(text).enumerate().filter_map(|(place, element)| match step.picks(place, length) {
            true => (!rest.is_empty()).then(|| remove(element, rest)),
            // Whoever drops `items.card` from a list of items wants none of the cards to stay.
            false if step.index().is_none() && element.starts_with('{') => Some(remove(element, path)),
            false => Some(element.into()),
        });
        return list(&kept.collect::<Vec<_>>()).into();
    }
    if !text.trim_ascii_start().starts_with('{') {
        return text.into();
    }
    // Beside a plain value `host`, the key `host.name` is a field of its own and no part of it.
    let is_plain_value = || {
        let is_it = |key| overlap(&unquote(key), path) == Overlap::Spells(path.len());
        members(text).any(|(key, value)| is_it(key) && !value.starts_with(['{', 'n']))
    };
    let mut keeps_below = None;
    let kept = members(text).filter_map(|(key, value)| match overlap(&unquote(key), path) {
        Overlap::Spells(count) if count == path.len() => None,
        Overlap::Spells(count) => Some((key.into(), remove(value, &path[count..]))),
        Overlap::Below if !*keeps_below.get_or_insert_with(is_plain_value) => None,
        Overlap::Below | Overlap::Apart => Some((key.into(), value.into())),
    });
    object(kept).into()
}

/// The text with `value` where the path leads. For each [`PathStep::Every`], `value` is a list with one value for each
/// element. Missing objects are made, and missing lists and elements are not.
pub fn set<'t>(text: &'t str, path: &[PathStep], value: &'t str) -> Result<Cow<'t, str>, String> {
    let Some((step, rest)) = path.split_first() else { return Ok(value.into()) };
    if text.starts_with('[') {
        if let Some(name) = step.name().filter(|_| step.index().is_none()) {
            return Err(format!("a list has no field `{name}`; write [].{name} for that of each element"));
        }
        let length = elements(text).count();
        let mut values = elements(value);
        let changed = elements(text).enumerate().map(|(place, element)| {
            let own = if *step == PathStep::Every { values.next().unwrap_or("null") } else { value };
            if step.picks(place, length) { set(element, rest, own) } else { Ok(element.into()) }
        });
        return Ok(list(&changed.collect::<Result<Vec<_>, _>>()?).into());
    }
    match step {
        PathStep::Member(name) if text.trim_ascii_start().starts_with('{') => {
            set_member(text, name, path, value).map(Cow::from)
        }
        _ => Ok(text.into()),
    }
}

fn set_member(text: &str, first: &str, path: &[PathStep], value: &str) -> Result<String, String> {
    let flat = flat_name(path);
    let is_flat = flat.as_ref().is_some_and(|flat| path.len() > 1 && member(text, flat).is_some());
    let mut changed = Vec::new();
    let mut is_placed = false;
    for (key, old) in members(text) {
        let rest = match overlap(&unquote(key), path) {
            Overlap::Spells(count) => Some(&path[count..]),
            _ => None,
        };
        // An event that has the path as one key gains no nested copy, but a copy that it has is replaced too.
        let has_copy =
            |rest: &[PathStep]| find(old, &rest.iter().filter_map(PathStep::name).collect::<Vec<_>>()).is_some();
        let new = match rest {
            Some([]) => Some(value.into()),
            Some(rest) if is_flat && !has_copy(rest) => None,
            Some(rest) if old == "null" && flat.is_some() => Some(set("{}", rest, value)?),
            Some(rest) if old.starts_with(['{', '[']) => Some(set(old, rest, value)?),
            Some([PathStep::Every | PathStep::Index(_), ..]) if old != "null" => {
                return Err(format!("`{}` is not a list", unquote(key)));
            }
            _ => None,
        };
        is_placed |= new.is_some();
        changed.push((key.into(), new.unwrap_or(old.into())));
    }
    if let Some(flat) = flat.filter(|_| !is_placed) {
        changed.push(match member(text, first) {
            Some(_) => (quoted(&flat), value.into()),
            None => (quoted(first), set("{}", &path[1..], value)?),
        });
    }
    Ok(object(changed.into_iter()))
}

/// An object with the members of `nested`, and those of `flat` for which it has no value.
pub fn joined<'t>(nested: &'t str, flat: impl Iterator<Item = (&'t str, &'t str)>) -> String {
    let added =
        flat.filter(|(name, _)| find(nested, &[name]).is_none()).map(|(name, text)| (quoted(name), text.into()));
    object(members(nested).map(|(key, value)| (key.into(), value.into())).chain(added))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_finds_nested_members_and_keys_with_dots() {
        let text = r#"{"a":{"b.c":1,"d":null},"a.d":2,"a.e":{"f":3},"g":"x","g.h":4}"#;
        let found = |path: &str| find(text, &path.split('.').collect::<Vec<_>>());
        assert_eq!(["a.b.c", "a.d", "a.e.f", "g.h"].map(found), ["1", "2", "3", "4"].map(Some));
        assert_eq!(found("a.b"), None);
    }

    #[test]
    fn removing_leaves_no_copy_in_any_spelling() {
        for (text, path, left) in [
            (
                r#"{"a":{"b":1,"c":1.50,"b":2},"a.b":3,"a.b.c":4,"a.bc":5}"#,
                "a.b",
                r#"{"a":{"c":1.50},"a.b.c":4,"a.bc":5}"#,
            ),
            (r#"{"a.b.c":4,"a.b":{"d":1}}"#, "a.b", "{}"),
            (r#"{"l":[{"x":1,"y":2},3,null]}"#, "l[].x", r#"{"l":[{"y":2},3,null]}"#),
            (r#"{"l":[{"x":1,"y":2},3]}"#, "l.x", r#"{"l":[{"y":2},3]}"#),
            (r#"{"l":[1,2,3]}"#, "l[-1]", r#"{"l":[1,2]}"#),
            (r#"{"m":{"p":{"x":1},"q":{"x":2}}}"#, "m.*.x", r#"{"m":{"p":{},"q":{}}}"#),
            (r#"{"h":{"user-agent":1}}"#, "h['user-agent']", r#"{"h":{}}"#),
        ] {
            assert_eq!(remove(text, &read(path).unwrap()), left, "{path} of {text}");
        }
    }

    #[test]
    fn setting_keeps_the_spelling_that_the_event_has() {
        for (text, path, value, result) in [
            ("{}", "a.b.c", "1", r#"{"a":{"b":{"c":1}}}"#),
            (r#"{"a":null}"#, "a.b", "1", r#"{"a":{"b":1}}"#),
            (r#"{"a.b":0,"a":{"c":0}}"#, "a.b", "1", r#"{"a.b":1,"a":{"c":0}}"#),
            (r#"{"a.b":0,"a":{"b":0}}"#, "a.b", "1", r#"{"a.b":1,"a":{"b":1}}"#),
            (r#"{"a":"x"}"#, "a.b", "1", r#"{"a":"x","a.b":1}"#),
            (r#"{"l":[{"x":0},null,{}]}"#, "l[].x", "[1,2,3]", r#"{"l":[{"x":1},null,{"x":3}]}"#),
            (r#"{"l":[0,0]}"#, "l[-1]", "1", r#"{"l":[0,1]}"#),
            ("{}", "l[].x", "null", "{}"),
        ] {
            assert_eq!(set(text, &read(path).unwrap(), value).unwrap(), result, "{path} of {text}");
        }
        assert!(set(r#"{"l":[]}"#, &read("l.x").unwrap(), "1").unwrap_err().contains("[].x"));
        assert_eq!(set(r#"{"l":"[1]"}"#, &read("l[]").unwrap(), "[0]").unwrap_err(), "`l` is not a list");
    }
}
