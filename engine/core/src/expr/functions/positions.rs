//! The functions on lists that count their elements from 1, as SQL does, and those that make lists of numbers.

use super::{
    Args, Definition, EvalResult, define,
    general::element,
    lists::{exact, position},
    text::count,
};
use crate::event::{Value, json};

const LONGEST_SERIES: i128 = 1_000_000;

pub const FUNCTIONS: &[Definition] = &[
    define(
        "list_extract|list_element|array_extract(list: list, place: int) -> any",
        "The element at this place, counted from 1, or from the end if negative.",
        "list_extract([5, 6], 1) → 5",
        |args| Ok(if args.int(1) == 0 { Value::Null } else { nth(args, args.int(1) - i64::from(args.int(1) > 0)) }),
    ),
    define("list_first(list: list) -> any", "The first element.", "list_first([5, 6]) → 5", |args| Ok(nth(args, 0))),
    define("list_last(list: list) -> any", "The last element.", "list_last([5, 6]) → 6", |args| Ok(nth(args, -1))),
    define(
        "list_position|list_indexof|array_position|array_indexof(list: list, value: any) -> int",
        "As `index_of`, counted from 1.",
        "list_position(['a', 'b'], 'b') → 2",
        |args| Ok(position(args).map_or(Value::Null, |index| count(index + 1))),
    ),
    define(
        "list_slice|array_slice(list: list, first: int, last: int) -> list",
        "The elements from `first` to `last`, both included. They count from 1, or from the end if negative.",
        "list_slice([5, 6, 7], 2, -1) → [6,7]",
        |args| Ok(between(args, args.int(1), args.int(2))),
    ),
    define(
        "array_pop_front(list: list) -> list",
        "Without its first element.",
        "array_pop_front([5, 6]) → [6]",
        |args| Ok(between(args, 2, -1)),
    ),
    define(
        "array_pop_back(list: list) -> list",
        "Without its last element.",
        "array_pop_back([5, 6]) → [5]",
        |args| Ok(between(args, 1, -2)),
    ),
    define("array_length(list: list, dimension: int) -> int", "", "array_length([5, 6], 1) → 2", |args| {
        match args.int(1) {
            1 => Ok(count(json::elements(args.text(0)).count())),
            other => Err(format!("a list has one dimension, not {other}")),
        }
    }),
    define(
        "range(start: int, [end: int], [step: int]) -> list",
        "The numbers from `start` up to, but without, `end`. One number alone is the end, and the start is then 0.",
        "range(1, 7, 2) → [1,3,5]",
        |args| series(args, false),
    ),
    define(
        "generate_series(start: int, [end: int], [step: int]) -> list",
        "As `range`, with the end included.",
        "generate_series(1, 3) → [1,2,3]",
        |args| series(args, true),
    ),
];

fn nth(args: &Args<'_, '_>, index: i64) -> Value<'static> {
    element(args.text(0), index).map(json::value).unwrap_or_default().into_owned()
}

fn between(args: &Args<'_, '_>, first: i64, last: i64) -> Value<'static> {
    let length = json::elements(args.text(0)).count() as i64;
    let place = |place: i64| usize::try_from(if place < 0 { length + 1 + place } else { place }).unwrap_or(0);
    json::list_of(exact(args, 0).take(place(last)).skip(place(first).saturating_sub(1)))
}

fn series(args: &Args<'_, '_>, includes_end: bool) -> EvalResult<'static> {
    let number = |index| i128::from(args.int(index));
    let (start, end) = if args.has(1) { (number(0), number(1)) } else { (0, number(0)) };
    let step = if args.has(2) { number(2) } else { 1 };
    let reach = (end - start) * step.signum() + i128::from(includes_end);
    let length = if step == 0 || reach <= 0 { 0 } else { (reach - 1) / step.abs() + 1 };
    if length > LONGEST_SERIES {
        return Err(format!("the list would have {length} elements, and the limit is {LONGEST_SERIES}"));
    }
    Ok(json::list_of((0..length).map(|index| Value::Int((start + index * step) as i64))))
}
