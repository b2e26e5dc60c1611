//! The aggregates, applied to the elements of one list.

use super::{Args, Definition, EvalResult, define};
use crate::{
    event::Type,
    expr::aggregate::{Argument, find_aggregate},
};

macro_rules! summary {
    ($aggregate:literal, $example:literal) => {
        define(
            concat!("list_", $aggregate, "(list: list) -> any"),
            concat!("The `", $aggregate, "` of the elements."),
            concat!("list_", $aggregate, $example),
            |args| summarise(args, $aggregate),
        )
    };
}

pub const FUNCTIONS: &[Definition] = &[
    define(
        "list_aggregate|list_aggr|array_aggregate(list: list, aggregate: string) -> any",
        "Any aggregate of one argument, over the elements.",
        "list_aggregate([2, 4, 6], 'stddev') → 2.0",
        |args| summarise(args, args.text(1)),
    ),
    summary!("count", "([5, null]) → 1"),
    summary!("median", "([1, 2, 9]) → 2.0"),
    summary!("mode", "([1, 2, 2]) → 2"),
    summary!("any_value", "([null, 2]) → 2"),
    summary!("string_agg", "([1, 2]) → \"1,2\""),
    summary!("histogram", "([7, 7]) → {\"7\":2}"),
    summary!("product", "([2, 3]) → 6.0"),
    summary!("stddev_samp", "([2, 4, 6]) → 2.0"),
    summary!("stddev_pop", "([1, 3]) → 1.0"),
    summary!("var_samp", "([1, 3]) → 2.0"),
    summary!("var_pop", "([1, 3]) → 1.0"),
    summary!("bool_and", "([true, false]) → false"),
    summary!("bool_or", "([true, false]) → true"),
];

fn summarise(args: &Args<'_, '_>, name: &str) -> EvalResult<'static> {
    let definition = find_aggregate(name).ok_or_else(|| format!("there is no aggregate `{name}`"))?;
    let aggregate = definition.bind(&[Argument { ty: Type::Json, constant: None }], false)?;
    let mut summary = aggregate.empty();
    for element in args.elements(0) {
        aggregate.check(&element)?;
        summary.add(&element);
    }
    aggregate.result(&summary)
}
