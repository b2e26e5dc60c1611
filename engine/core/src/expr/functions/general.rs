//! Functions on values of any type, and those that stand for operators.

use std::cmp::Ordering;

use super::{Args, Definition, EvalResult, Nature, arguments::check_length, define, writing};
use crate::{
    event::{Value, json},
    expr::{
        Comparison,
        eval::{quoted, scalar},
    },
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "coalesce|ifnull|nvl(values: same?...) -> same",
        "The first value that is not null. Later ones are not evaluated.",
        "coalesce(null, 2, 3) → 2",
        evaluated_lazily,
    ),
    define(
        "if|iff(condition: bool?, then: same?, [otherwise: same?]) -> same",
        "`then` if the condition is true, else `otherwise` or null. Only the chosen one is evaluated.",
        "if(2 > 1, 'yes', 'no') → \"yes\"",
        evaluated_lazily,
    ),
    define(
        "nullif(value: same, unwanted: same?) -> same",
        "Null if the two are equal, else the first.",
        "nullif('-', '-') → null",
        |args| Ok(if scalar::are_equal(&args.values[0], &args.values[1]) { Value::Null } else { args.take(0) }),
    )
    .is(Nature::Sure),
    define(
        "greatest(values: same?...) -> same",
        "The largest value, skipping nulls.",
        "greatest(1, null, 7) → 7",
        |args| extreme(args, Comparison::Greater),
    )
    .on_columns(|args| args.extreme(true)),
    define(
        "least(values: same?...) -> same",
        "The smallest value, skipping nulls.",
        "least(1, null, 7) → 1",
        |args| extreme(args, Comparison::Less),
    )
    .on_columns(|args| args.extreme(false)),
    define(
        "typeof(value: any?) -> string",
        "What this value is: `null`, `bool`, `int`, `float`, `decimal`, `string`, `timestamp`, `list` or `object`.",
        "typeof([1, 2]) → \"list\"",
        |args| {
            Ok(Value::from(match &args.values[0] {
                Value::Null => "null",
                Value::Bool(_) => "bool",
                Value::Float(_) => "float",
                Value::Decimal(_) => "decimal",
                Value::String(_) => "string",
                Value::Timestamp(_) => "timestamp",
                Value::Json(text) if text.starts_with('[') => "list",
                Value::Json(text) if text.starts_with('{') => "object",
                Value::Int(_) | Value::Json(_) => "int",
            }))
        },
    )
    .is(Nature::Sure),
    define(
        "error(message: string) -> any",
        "Sends the event to the `errors` port with this message.",
        "if(1 < 0, error('negative'), 1) → 1",
        |args| Err(args.text(0).to_owned()),
    ),
    define(
        "try(value: any?) -> any",
        "The value, or null where working it out fails.",
        "try(sqrt(-1)) → null",
        evaluated_lazily,
    ),
    define("Quantified(truths: list, decisive: bool) -> bool", "", "3 > all([1, 2]) → true", |args| {
        let decisive = args.flag(1);
        if args.elements(0).any(|truth| truth == decisive.into()) {
            return Ok(decisive.into());
        }
        Ok(args.elements(0).all(|truth| !truth.is_null()).then_some(!decisive).into())
    }),
    writing("Concat(values: any...) -> string", "", "'a' || 1 → \"a1\"", |args, out| {
        join(args.values.iter(), "", out)
    }),
    define("Is(left: comparable?, right: comparable?) -> bool", "", "null is distinct from 1 → true", |args| {
        let [left, right] = [&args.values[0], &args.values[1]];
        Ok(((left.is_null() && right.is_null()) || scalar::are_equal(left, right)).into())
    })
    .is(Nature::Sure),
    define("Between(values: any?...) -> bool", "", "2 between 1 and 3 → true", between)
        .on_columns(|args| args.between()),
    define("Index(list: any, index: any) -> any", "", "[5, 6][-1] → 6", index),
];

pub(super) fn evaluated_lazily<'a>(_: &mut Args<'a, '_>) -> EvalResult<'a> {
    unreachable!("the checker compiles this function to a term of its own")
}

/// The value that beats all others under this comparison.
pub(super) fn extreme<'a>(args: &mut Args<'a, '_>, beats: Comparison) -> EvalResult<'a> {
    extreme_of(args.values.iter_mut().map(std::mem::take), beats)
}

pub(super) fn extreme_of<'a>(values: impl Iterator<Item = Value<'a>>, beats: Comparison) -> EvalResult<'a> {
    let mut best = Value::Null;
    for value in values {
        if best.is_null() || scalar::compare(beats, &value, &best)? == Some(true) {
            best = value;
        }
    }
    Ok(best)
}

/// Appends the values other than null as text, with a separator between.
pub(super) fn join<'v>(
    values: impl Iterator<Item = impl std::borrow::Borrow<Value<'v>>>,
    separator: &str,
    out: &mut String,
) -> Result<(), String> {
    for (index, value) in values.filter(|value| !value.borrow().is_null()).enumerate() {
        if index > 0 && !separator.is_empty() {
            out.push_str(separator);
        }
        value.borrow().write_to(out);
        check_length(out.len())?;
    }
    Ok(())
}

/// The value and its bounds, then: whether each bound is included, whether it is negated, and whether it is Esper's.
fn between<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let is_negated = args.flag(5);
    let is_epl = args.flag(6);
    let [value, mut low, mut high] = [0, 1, 2].map(|index| &args.values[index]);
    if is_epl && [value, low, high].iter().any(|value| value.is_null()) {
        return Ok(false.into());
    }
    if is_epl && low.compare(high) == Some(Ordering::Greater) {
        std::mem::swap(&mut low, &mut high);
    }
    let below = |includes: bool| if includes { Comparison::LessOrEqual } else { Comparison::Less };
    let sides = [scalar::compare(below(args.flag(3)), low, value)?, scalar::compare(below(args.flag(4)), value, high)?];
    let inside = if sides.contains(&Some(false)) { Some(false) } else { sides[0].and(sides[1]) };
    Ok(inside.map(|inside| inside != is_negated).into())
}

fn index<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let Value::Json(text) = args.take(0) else { return Ok(Value::Null) };
    match &args.values[1] {
        Value::Int(index) => Ok(scalar::json_part(text, |list| element(list, *index))),
        Value::String(name) => Ok(scalar::json_part(text, |object| json::member(object, name))),
        other => Err(format!("an index is an int or a member's name, not {}", quoted(other))),
    }
}

/// The element of a JSON list at `index`, counted from 0, or from the end if the index is negative.
pub(super) fn element(list: &str, index: i64) -> Option<&str> {
    let from_start = if index < 0 { json::elements(list).count() as i64 + index } else { index };
    json::elements(list).nth(usize::try_from(from_start).ok()?)
}
