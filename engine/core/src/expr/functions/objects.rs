//! Functions on JSON objects, and paths into JSON. Where JSON is due, text is read as JSON.

use super::{Args, Definition, EvalResult, define, general::element, text::count};
use crate::{
    event::{
        Type, Value, json,
        path::{self, PathStep},
    },
    expr::eval::{Conversion, quoted},
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "json_extract|json_query|json_extract_path(value: json, path: path) -> any",
        "The part at a path such as `$.a[0].b` or `/a/0/b`, or null. With `[*]` or `.*` in the path, the list of all such parts.",
        "json_extract('{\"a\": [{\"b\": 1}, {\"b\": 2}]}', '$.a[*].b') → [1,2]",
        extract,
    ),
    define(
        "json_value|json_extract_string|json_extract_path_text(value: json, path: path) -> string",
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
        "json_keys|map_keys(object: json, [path: path]) -> list",
        "The names of the members, of the object or of the one at the path.",
        "json_keys('{\"a\": 1, \"b\": 2}') → [\"a\",\"b\"]",
        |args| {
            if !move_to_path(args)? {
                return Ok(Value::Null);
            }
            Ok(json::list_of(members(args, 0)?.map(|(name, _)| Value::Json(name.into()))))
        },
    ),
    define(
        "map_values(object: json) -> list",
        "The values of the members.",
        "map_values({'a': 1, 'b': 2}) → [1,2]",
        |args| Ok(json::list_of(members(args, 0)?.map(|(_, text)| Value::Json(text.into())))),
    ),
    define(
        "map(names: list, values: list) -> json",
        "An object, from the names of its members and their values.",
        "map(['a', 'b'], [1, 2]) → {\"a\":1,\"b\":2}",
        |args| {
            if args.elements(0).count() != args.elements(1).count() {
                return Err("the lists differ in length".to_owned());
            }
            Ok(object_of_pairs(json::elements(args.text(0)).zip(json::elements(args.text(1)))))
        },
    ),
    define(
        "json_set(value: json, path: path, part: any?) -> json",
        "With the part at this path replaced or added.",
        "json_set('{\"a\": {}}', '$.a.b', 1) → {\"a\":{\"b\":1}}",
        |args| {
            if args.path().contains(&PathStep::Every) {
                return Err("this path leads to several parts; use list_transform".to_owned());
            }
            let part = json::text_of(&args.values[2]);
            Ok(json::value(&path::set(&whole_text(args), args.path(), &part)?).into_owned())
        },
    ),
    define(
        "json_array_length(list: json, [path: path]) -> int",
        "The number of elements, of the list or of the one at the path.",
        "json_array_length('{\"a\": [1, 2]}', '$.a') → 2",
        |args| {
            move_to_path(args)?;
            Ok(match Conversion::List.apply(args.take(0))? {
                Value::Json(list) => count(json::elements(&list).count()),
                _ => Value::Null,
            })
        },
    ),
    define(
        "json_type(value: json, [path: path]) -> string",
        "As `typeof`, in DuckDB's words: `OBJECT`, `ARRAY`, `VARCHAR`, `BOOLEAN`, `DOUBLE`, `UBIGINT`, or below zero `BIGINT`.",
        "json_type('{\"a\": [1]}', '$.a') → \"ARRAY\"",
        |args| {
            move_to_path(args)?;
            Ok(Value::from(match &args.values[0] {
                Value::Null => return Ok(Value::Null),
                Value::Bool(_) => "BOOLEAN",
                Value::Int(..0) => "BIGINT",
                Value::Int(_) => "UBIGINT",
                Value::String(_) | Value::Timestamp(_) => "VARCHAR",
                Value::Json(text) if text.starts_with('{') => "OBJECT",
                Value::Json(text) if text.starts_with('[') => "ARRAY",
                Value::Float(_) | Value::Json(_) | Value::Decimal(_) => "DOUBLE",
            }))
        },
    ),
    define(
        "json|parse_json(value: json) -> json",
        "The same as `cast(text as json)`.",
        "json('[1, 2]') → [1,2]",
        |args| Ok(args.take(0)),
    ),
    define(
        "struct_extract(object: json, name: string) -> any",
        "The same as `object[name]`.",
        "struct_extract({'a': 1}, 'a') → 1",
        |args| Ok(json::member(args.text(0), args.text(1)).map(json::value).unwrap_or_default().into_owned()),
    ),
    define("ObjectOf(pairs: list) -> json", "", "", |args| {
        let pairs = json::elements(args.text(0)).map(json::elements);
        Ok(object_of_pairs(pairs.filter_map(|mut pair| pair.next().zip(pair.next()))))
    }),
    define(
        "json_object([names_and_values: any?...]) -> json",
        "An object, from names each followed by its value. Also written `{'id': 7}`.",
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
        "to_json|json_string|json_quote|row_to_json|array_to_json(value: any?) -> string",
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

pub(super) fn whole_text<'t>(args: &'t Args<'_, '_>) -> std::borrow::Cow<'t, str> {
    match &args.values[0] {
        Value::Json(text) => (&**text).into(),
        other => json::text_of(other).into(),
    }
}

fn extract<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let text = whole_text(args);
    let parts = follow(args.path(), &text);
    if args.path().contains(&PathStep::Every) {
        return Ok(json::list_of(parts.into_iter().map(|part| Value::Json(part.into()))));
    }
    Ok(parts.first().map_or(Value::Null, |part| json::value(part).into_owned()))
}

/// Puts what is at the path, if one is given, in place of the first argument. False if that is null.
fn move_to_path(args: &mut Args<'_, '_>) -> Result<bool, String> {
    if args.has(1) {
        args.values[0] = extract(args)?;
    }
    Ok(!args.values[0].is_null())
}

/// The object with these names and values, each as JSON text. Null names are left out, and of equal ones the last counts.
fn object_of_pairs<'t>(pairs: impl Iterator<Item = (&'t str, &'t str)>) -> Value<'static> {
    let named = pairs.filter(|(name, _)| *name != "null").map(|(name, text)| (json::value(name).to_string(), text));
    let named: indexmap::IndexMap<String, &str> = named.collect();
    json::object_of(named.iter().map(|(name, text)| (name.as_str(), Value::Json((*text).into()))))
}

fn members<'t>(args: &'t Args<'_, '_>, index: usize) -> Result<impl Iterator<Item = (&'t str, &'t str)>, String> {
    match &args.values[index] {
        Value::Null => Ok(json::members("")),
        Value::Json(text) if text.starts_with('{') => Ok(json::members(text)),
        other => Err(format!("{} is not an object", quoted(other))),
    }
}

fn object<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let members = args.values.chunks(2).map(|pair| match pair {
        [Value::String(name), value] => Ok((&**name, value.borrowed())),
        [name, _] => Err(format!("a member's name is text, not {}", quoted(name))),
        _ => Err(format!("{} has no value after it", quoted(&pair[0]))),
    });
    Ok(json::object_of(members.collect::<Result<indexmap::IndexMap<_, _>, _>>()?))
}
