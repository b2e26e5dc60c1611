//! The functions of numbers that keep a decimal exact. All others take it as a float.

use rust_decimal::RoundingStrategy;

use super::{Args, Definition, EvalResult, define};
use crate::event::{
    Value,
    decimal::{self, Decimal},
};

pub const OVERLOADS: &[Definition] = &[
    define("abs(x: decimal) -> decimal", "", "abs(-1.5::decimal(3, 2)) → 1.50", |args| {
        Ok(decimal::of(&args.values[0]).map_or(Value::Null, |exact| Value::Decimal(exact.abs())))
    }),
    define("round(x: decimal, [decimals: int]) -> decimal", "", "round(1.005::decimal, 2) → 1.01", |args| {
        rounded(args, RoundingStrategy::MidpointAwayFromZero)
    }),
    define(
        "round_even|roundbankers(x: decimal, [decimals: int]) -> decimal",
        "",
        "round_even(1.005::decimal, 2) → 1.00",
        |args| rounded(args, RoundingStrategy::MidpointNearestEven),
    ),
    define("trunc|truncate(x: decimal, [decimals: int]) -> decimal", "", "trunc(159::decimal, -1) → 150", |args| {
        rounded(args, RoundingStrategy::ToZero)
    }),
    define("floor(x: decimal) -> decimal", "", "floor(-1.5::decimal) → -2", |args| {
        rounded(args, RoundingStrategy::ToNegativeInfinity)
    }),
    define("ceil|ceiling(x: decimal) -> decimal", "", "ceil(1.5::decimal) → 2", |args| {
        rounded(args, RoundingStrategy::ToPositiveInfinity)
    }),
    define("WithDecimals(x: decimal, decimals: int) -> decimal", "", "2.5::decimal(10, 2) → 2.50", |args| {
        let padded = |exact| decimal::with_decimals(exact, args.int(1).try_into().ok()?);
        let exact = decimal::of(&args.values[0]).and_then(padded);
        exact.map(Value::Decimal).ok_or_else(|| too_long(args))
    }),
];

fn too_long(args: &Args<'_, '_>) -> String {
    format!("{} with {} decimals has more than a decimal's 28 digits", args.values[0], args.int(1))
}

fn rounded<'a>(args: &mut Args<'a, '_>, strategy: RoundingStrategy) -> EvalResult<'a> {
    let most = i64::from(Decimal::MAX_SCALE);
    let decimals = if args.values.len() > 1 { args.int(1).clamp(-most, most) } else { 0 };
    let step = Decimal::from_i128_with_scale(10_i128.pow((-decimals).max(0) as u32), 0);
    let round = |exact: Decimal| {
        let steps = if decimals < 0 { exact.checked_div(step)? } else { exact };
        decimal::multiply(steps.round_dp_with_strategy(decimals.max(0) as u32, strategy), step)
    };
    decimal::of(&args.values[0]).and_then(round).map(Value::Decimal).ok_or_else(|| too_long(args))
}
