//! Functions on lists. As in `list[0]`, elements are counted from 0.

use super::{
    Args, Definition, EvalResult, Nature, define,
    general::{evaluated_lazily, extreme_of, join},
    text::{characters, count},
    writing,
};
use crate::{
    event::{GroupKey, KeyMap, Value, json},
    expr::{
        Arithmetic, Comparison, Dialect,
        eval::{Conversion, quoted, scalar},
    },
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "list_value|list_pack|array|array_value|row|json_array([values: any?...]) -> list",
        "A list of these values. Also written `[a, b]`.",
        "[1, 'a', null] → [1,\"a\",null]",
        |args| Ok(json::list_of(args.values.iter().map(Value::borrowed))),
    ),
    define(
        "list_length|array_length|cardinality(list: list) -> int",
        "The number of elements.",
        "list_length([4, 5]) → 2",
        |args| Ok(count(json::elements(args.text(0)).count())),
    )
    .is(Nature::Sure),
    define(
        "list_contains|array_contains|list_has|array_has(list: list, value: any) -> bool",
        "Whether the value is an element. Also written `value in list`.",
        "list_contains(['a', 'b'], 'b') → true",
        |args| Ok(position(args).is_some().into()),
    )
    .is(Nature::Sure),
    define(
        "list_has_any|array_has_any|arrays_overlap(list: list, other: list) -> bool",
        "Whether the two share an element other than null.",
        "list_has_any([1, 2], [2, 3]) → true",
        |args| Ok(args.elements(0).any(is_element_of(args, 1)).into()),
    ),
    define(
        "list_has_all|array_has_all(list: list, other: list) -> bool",
        "Whether the first has every element of the other but null. Also written `list @> other`.",
        "list_has_all([1, 2, 3], [3, 1]) → true",
        |args| Ok(args.elements(1).filter(|value| !value.is_null()).all(is_element_of(args, 0)).into()),
    ),
    define(
        "list_intersect|array_intersect(list: list, other: list) -> list",
        "The values other than null that both have, each once.",
        "list_intersect([1, 2, 2], [2, 3]) → [2]",
        |args| {
            let is_shared = is_element_of(args, 1);
            Ok(json::list_of(distinct(args).filter(|value| is_shared(value.borrowed()))))
        },
    ),
    define(
        "index_of(list: list, value: any) -> int",
        "The index of the first element equal to the value, from 0. Null if there is none.",
        "index_of(['a', 'b'], 'b') → 1",
        |args| Ok(position(args).map_or(Value::Null, count)),
    ),
    define(
        "slice(list: list, start: int, [end: int]) -> list",
        "The elements from index `start` up to, but without, `end`. Negative indexes count from the end.",
        "slice([1, 2, 3, 4], -2) → [3,4]",
        |args| {
            let length = json::elements(args.text(0)).count();
            let place =
                |index: i64| usize::try_from(if index < 0 { index + length as i64 } else { index }).unwrap_or(0);
            let end = if args.has(2) { place(args.int(2)) } else { length };
            Ok(json::list_of(exact(args, 0).take(end).skip(place(args.int(1)))))
        },
    ),
    define(
        "list_append|array_append|array_push_back(list: list?, value: any?) -> list",
        "With the value added at the end. A null list counts as empty.",
        "list_append([1], 2) → [1,2]",
        |args| Ok(json::list_of(exact(args, 0).chain([args.values[1].borrowed()]))),
    ),
    define(
        "list_concat|array_concat|list_cat|array_cat(lists: list?...) -> list",
        "The lists one after another, skipping null ones.",
        "list_concat([1], [2, 3]) → [1,2,3]",
        |args| Ok(json::list_of((0..args.values.len()).flat_map(|index| exact(args, index)))),
    ),
    define(
        "list_transform|array_transform|list_apply|array_apply|transform|apply(list: list, each: lambda) -> list",
        "The lambda's value for each element. A second parameter is the element's place, from 1.",
        "list_transform([1, 2], x -> x * 10) → [10,20]",
        evaluated_lazily,
    ),
    define(
        "list_filter|array_filter|filter(list: list, test: lambda) -> list",
        "The elements for which the lambda is true.",
        "list_filter([1, 5, 9], x -> x > 3) → [5,9]",
        evaluated_lazily,
    ),
    define(
        "list_reduce|array_reduce|reduce(list: list, step: lambda, [initial: any]) -> any",
        "The lambda's value for the result so far and each next element.",
        "list_reduce([2, 3, 4], (product, x) -> product * x) → 24",
        evaluated_lazily,
    ),
    define(
        "flatten(lists: list) -> list",
        "The elements of a list's lists, one after another.",
        "flatten([[1], null, [2, 3]]) → [1,2,3]",
        |args| {
            if let Some(other) = json::elements(args.text(0)).find(|text| !text.starts_with(['[', 'n'])) {
                return Err(format!("{} is not a list", quoted(&json::value(other))));
            }
            let inner = json::elements(args.text(0)).flat_map(json::elements);
            Ok(json::list_of(inner.map(|text| Value::Json(text.into()))))
        },
    ),
    define("AsList(value: any) -> any", "", "[[1], [2, 3]][][] → [1,2,3]", |args| {
        Ok(if is_list(args) { args.take(0) } else { Value::Null })
    }),
    define(
        "list_distinct|array_distinct(list: list) -> list",
        "The first of each value, in order.",
        "list_distinct([2, 1, 2]) → [2,1]",
        |args| Ok(json::list_of(distinct(args))),
    ),
    define(
        "list_unique|array_unique(list: list) -> int",
        "The number of distinct values other than null.",
        "list_unique([2, 1, 2, null]) → 2",
        |args| Ok(count(distinct(args).filter(|value| !value.is_null()).count())),
    ),
    define(
        "list_sort|array_sort(list: list, [order: string]) -> list",
        "In ascending order, or with `'desc'` in descending order. Nulls come last.",
        "list_sort([3, null, 1]) → [1,3,null]",
        |args| match args.text(1).to_lowercase().as_str() {
            order @ ("" | "asc" | "desc") => Ok(sorted(args, order == "desc")),
            _ => Err(format!("the order is 'asc' or 'desc', not {}", quoted(&args.values[1]))),
        },
    ),
    define(
        "list_reverse_sort|array_reverse_sort(list: list) -> list",
        "In descending order, with nulls last.",
        "list_reverse_sort([1, null, 3]) → [3,1,null]",
        |args| Ok(sorted(args, true)),
    ),
    define(
        "list_prepend|array_prepend(value: any?, list: list?) -> list",
        "With the value added at the start. A null list counts as empty.",
        "list_prepend(1, [2]) → [1,2]",
        |args| Ok(json::list_of([args.values[0].borrowed()].into_iter().chain(exact(args, 1)))),
    ),
    define("array_push_front(list: list?, value: any?) -> list", "", "array_push_front([2], 1) → [1,2]", |args| {
        Ok(json::list_of([args.values[1].borrowed()].into_iter().chain(exact(args, 0))))
    }),
    define(
        "list_zip|array_zip(lists: list?...) -> list",
        "For each place, the list of the elements there. Shorter lists give nulls.",
        "list_zip([1, 2], ['a']) → [[1,\"a\"],[2,null]]",
        |args| {
            let lists: Vec<Vec<_>> = (0..args.values.len()).map(|index| exact(args, index).collect()).collect();
            let at =
                |place| json::list_of(lists.iter().map(|list| list.get(place).map_or(Value::Null, Value::borrowed)));
            Ok(json::list_of((0..lists.iter().map(Vec::len).max().unwrap_or(0)).map(at)))
        },
    ),
    define("JoinLists(lists: list...) -> list", "", "[1] || [2] → [1,2]", |args| {
        Ok(json::list_of((0..args.values.len()).flat_map(|index| exact(args, index))))
    }),
    define(
        "list_reverse|array_reverse(list: list) -> list",
        "In reverse order.",
        "list_reverse([1, 2]) → [2,1]",
        |args| Ok(json::list_of(exact(args, 0).collect::<Vec<_>>().into_iter().rev())),
    ),
    define(
        "list_min|array_min(list: list) -> any",
        "The smallest element, skipping nulls.",
        "list_min([3, 1]) → 1",
        |args| extreme_of(args.elements(0), Comparison::Less).map(Value::into_owned),
    ),
    define(
        "list_max|array_max(list: list) -> any",
        "The largest element, skipping nulls.",
        "list_max([3, 1]) → 3",
        |args| extreme_of(args.elements(0), Comparison::Greater).map(Value::into_owned),
    ),
    define(
        "list_sum|array_sum(list: list) -> any",
        "The sum of the elements, skipping nulls. Null if there are none.",
        "list_sum([1, 2, null]) → 3",
        |args| Ok(sum(args)?.0),
    ),
    define(
        "list_avg|array_avg(list: list) -> float",
        "The mean of the elements, skipping nulls.",
        "list_avg([1, 2]) → 1.5",
        |args| sum(args).map(|(sum, count)| sum.as_f64().map(|sum| sum / count as f64).into()),
    ),
    writing(
        "list_join|array_join|array_to_string(list: list, separator: string) -> string",
        "The elements as text with a separator between, skipping nulls.",
        "list_join(['a', 1], '/') → \"a/1\"",
        |args, out| join(args.elements(0), args.text(1), out),
    ),
];

/// The elements, to be written out again exactly as they are.
pub(super) fn exact<'t>(args: &'t Args<'_, '_>, index: usize) -> impl Iterator<Item = Value<'t>> {
    json::elements(args.text(index)).map(|text| Value::Json(text.into()))
}

/// Tests whether a value other than null is an element of this argument.
fn is_element_of(args: &Args<'_, '_>, index: usize) -> impl Fn(Value<'_>) -> bool + use<> {
    let mut known = KeyMap::default();
    args.elements(index)
        .filter(|value| !value.is_null())
        .for_each(|value| known.insert(GroupKey::of([value]).bytes(), ()));
    move |value| known.get(GroupKey::of([value]).bytes()).is_some()
}

fn distinct<'t>(args: &'t Args<'_, '_>) -> impl Iterator<Item = Value<'t>> {
    let mut seen = KeyMap::default();
    args.elements(0).filter(move |value| {
        !std::mem::replace(seen.get_or_insert_with(GroupKey::of([value.borrowed()]).bytes(), || false), true)
    })
}

fn sorted(args: &Args<'_, '_>, descends: bool) -> Value<'static> {
    let mut elements: Vec<_> = args.elements(0).collect();
    elements.sort_by(|a, b| if descends && !a.is_null() && !b.is_null() { b.total_cmp(a) } else { a.total_cmp(b) });
    json::list_of(elements)
}

pub(super) fn position(args: &Args<'_, '_>) -> Option<usize> {
    json::elements(args.text(0)).position(|element| scalar::are_equal(&json::value(element), &args.values[1]))
}

fn sum(args: &Args<'_, '_>) -> Result<(Value<'static>, usize), String> {
    let mut sum = Value::Int(0);
    let mut count = 0;
    for element in args.elements(0).filter(|element| !element.is_null()) {
        sum = scalar::arithmetic(Arithmetic::Add, &sum, &Conversion::Number.apply(element)?, Dialect::Sql)?;
        count += 1;
    }
    Ok((if count == 0 { Value::Null } else { sum }, count))
}

/// `length` and `contains` on a value that is known to be a list or text only when the event comes.
pub const OVERLOADS: &[Definition] = &[
    define("length|len(value: list or text) -> int", "", "length([1, 2]) → 2", |args| {
        Ok(count(match &args.values[0] {
            _ if is_list(args) => json::elements(args.text(0)).count(),
            Value::String(text) => characters(text),
            other => characters(&other.to_string()),
        }))
    })
    .on_columns(|args| args.length())
    .is(Nature::Sure),
    define("contains(value: list or text, part: any) -> bool", "", "contains([10], 1) → false", contains)
        .on_columns(|args| args.contains())
        .is(Nature::Sure),
];

fn is_list(args: &Args<'_, '_>) -> bool {
    matches!(&args.values[0], Value::Json(text) if text.starts_with('['))
}

fn contains<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    Ok(Value::Bool(match &*args.values {
        _ if is_list(args) => position(args).is_some(),
        [Value::String(text), Value::String(part)] => text.contains(&**part),
        values => values[0].to_string().contains(&values[1].to_string()),
    }))
}
