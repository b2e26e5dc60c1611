//! Functions on JSON objects, and paths into JSON. Where JSON is due, text is read as JSON.

use super::{Args, Definition, Outcome, define, general::element};
use crate::{
    event::{
        Type, Value, json,
        path::{self, PathStep},
    },
    expr::eval::{Conversion, quoted},
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "json_extract|json_query(value: json, path: path) -> any",
        "The part at a path such as `$.a[0].b` or `/a/0/b`, or null. With `[*]` or `.*` in the path, the list of all such parts.",
        "json_extract('{\"a\": [{\"b\": 1}, {\"b\": 2}]}', '$.a[*].b') → [1,2]",
        extract,
    ),
    define(
        "json_value|json_extract_string(value: json, path: path) -> string",
        "As `json_extract`, as text.",
        "json_value('{\"a\": 1}', '$.a') → \"1\"",
        |args| Conversion::To(Type::String).apply(extract(args)?),
    ),
    define(
        "json_exists(value: json, path: path) -> bool",
        "Whether there is anything at the path, even a null.",
        "json_exists('{\"a\": null}', '$.a') → true",
        |args| Ok((!follow(args.path(), &whole_text(args)).is_empty()).into()),
    ),
    define(
        "json_keys(object: json) -> list",
        "The names of the members.",
        "json_keys('{\"a\": 1, \"b\": 2}') → [\"a\",\"b\"]",
        |args| Ok(json::list_of(members(args, 0)?.map(|(name, _)| Value::Json(name.into())))),
    ),
    define(
        "json_object([names_and_values: any?...]) -> json",
        "An object, from names each followed by its value.",
        "json_object('id', 7, 'ok', true) → {\"id\":7,\"ok\":true}",
        object,
    ),
    define(
        "json_merge(objects: json?...) -> json",
        "The members of all the objects. Of two with one name, the later counts.",
        "json_merge('{\"a\": 1}', '{\"a\": 2, \"b\": 3}') → {\"a\":2,\"b\":3}",
        |args| {
            let mut merged = indexmap::IndexMap::new();
            for index in 0..args.values.len() {
                merged.extend(members(args, index)?.map(|(name, text)| (json::unquote(name), text)));
            }
            Ok(json::object_of(merged.iter().map(|(name, text)| (&**name, Value::Json((*text).into())))))
        },
    ),
    define(
        "json_remove(value: json, paths: string...) -> json",
        "The object or list without what these names or paths lead to.",
        "json_remove('{\"a\": 1, \"b\": {\"c\": 2}}', 'a', 'b.c') → {\"b\":{}}",
        |args| {
            if !matches!(&args.values[0], Value::Json(text) if text.starts_with(['{', '['])) {
                return Err(format!("{} is not an object", quoted(&args.values[0])));
            }
            let mut text = args.text(0).to_owned();
            for written in args.values[1..].iter().filter_map(Value::as_str) {
                let name = vec![PathStep::Member(written.to_owned())];
                let is_name = json::member(&text, written).is_some() && !written.contains('.');
                let path = path::read_standard(written).filter(|_| !is_name).unwrap_or(name);
                text = path::remove(&text, &path).into_owned();
            }
            Ok(Value::Json(text.into()))
        },
    ),
    define(
        "json_valid(text: string) -> bool",
        "Whether `cast(text as json)` can read the text.",
        "json_valid('{oops}') → false",
        |args| Ok(Conversion::To(Type::Json).apply(args.take(0)).is_ok().into()),
    ),
    define(
        "to_json|json_string(value: any?) -> string",
        "The value written as JSON.",
        "to_json(['a', 1]) → \"[\\\"a\\\",1]\"",
        |args| Ok(whole_text(args).into_owned().into()),
    ),
];

/// Reads `$.a."b c"[0][*]`, where the `$` may be left out, or a JSON Pointer.
pub fn read_path(text: &str) -> Result<Vec<PathStep>, String> {
    path::read_standard(text).ok_or_else(|| format!("{} is not a path; write it like $.a[0].b", quoted(&text.into())))
}

fn follow<'t>(path: &[PathStep], text: &'t str) -> smallvec::SmallVec<[&'t str; 2]> {
    path.iter().fold(smallvec::smallvec![text], |parts, step| {
        let parts = parts.into_iter();
        match step {
            PathStep::Member(name) => {
                parts.filter_map(|part| json::member(part, name).or_else(|| element(part, step.index()?))).collect()
            }
            PathStep::Index(index) => parts.filter_map(|part| element(part, *index)).collect(),
            PathStep::Every => {
                parts.flat_map(|part| json::elements(part).chain(json::members(part).map(|(_, text)| text))).collect()
            }
        }
    })
}

fn whole_text<'t>(args: &'t Args<'_, '_>) -> std::borrow::Cow<'t, str> {
    match &args.values[0] {
        Value::Json(text) => (&**text).into(),
        other => json::text_of(other).into(),
    }
}

fn extract<'a>(args: &mut Args<'a, '_>) -> Outcome<'a> {
    let text = whole_text(args);
    let parts = follow(args.path(), &text);
    if args.path().contains(&PathStep::Every) {
        return Ok(json::list_of(parts.into_iter().map(|part| Value::Json(part.into()))));
    }
    Ok(parts.first().map_or(Value::Null, |part| json::value(part).into_owned()))
}

fn members<'t>(args: &'t Args<'_, '_>, index: usize) -> Result<impl Iterator<Item = (&'t str, &'t str)>, String> {
    match &args.values[index] {
        Value::Null => Ok(json::members("")),
        Value::Json(text) if text.starts_with('{') => Ok(json::members(text)),
        other => Err(format!("{} is not an object", quoted(other))),
    }
}

fn object<'a>(args: &mut Args<'a, '_>) -> Outcome<'a> {
    let members = args.values.chunks(2).map(|pair| match pair {
        [Value::String(name), value] => Ok((&**name, value.borrowed())),
        [name, _] => Err(format!("a member's name is text, not {}", quoted(name))),
        _ => Err(format!("{} has no value after it", quoted(&pair[0]))),
    });
    Ok(json::object_of(members.collect::<Result<indexmap::IndexMap<_, _>, _>>()?))
}
