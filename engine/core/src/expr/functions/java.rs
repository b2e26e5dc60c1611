//! The methods of Java's `Math` and `String` that EPL statements call, where they differ from SQL's functions.

use super::{
    Definition, define,
    general::extreme,
    rewriting,
    text::{lower, upper},
};
use crate::{
    event::{Value, json},
    expr::{
        Comparison,
        eval::{quoted, truncated},
    },
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "Math.round(x: float) -> int",
        "The nearest whole number; halves go up.",
        "Math.round(-2.5) → -2",
        |args| {
            let rounded = (args.float(0) + 0.5).floor();
            Ok(truncated(rounded).unwrap_or(rounded as i64).into())
        },
    ),
    define("Math.floor(x: float) -> float", "Rounds down.", "Math.floor(2) → 2.0", |args| {
        Ok(args.float(0).floor().into())
    }),
    define("Math.ceil(x: float) -> float", "Rounds up.", "Math.ceil(2.1) → 3.0", |args| {
        Ok(args.float(0).ceil().into())
    }),
    define("Math.sqrt(x: float) -> float", "The square root; NaN below zero.", "Math.sqrt(9) → 3.0", |args| {
        Ok(args.float(0).sqrt().into())
    }),
    define("Math.pow(x: float, y: float) -> float", "`x` to the power of `y`.", "Math.pow(2, 3) → 8.0", |args| {
        Ok(libm::pow(args.float(0), args.float(1)).into())
    }),
    define("Math.log(x: float) -> float", "The natural logarithm.", "Math.log(1) → 0.0", |args| {
        Ok(libm::log(args.float(0)).into())
    }),
    define(
        "Math.log10(x: float) -> float",
        "The logarithm to base 10; NaN below zero.",
        "Math.log10(100) → 2.0",
        |args| Ok(libm::log10(args.float(0)).into()),
    ),
    define(
        "Math.exp(x: float) -> float",
        "e to the power of `x`, which may be infinite.",
        "Math.exp(0) → 1.0",
        |args| Ok(libm::exp(args.float(0)).into()),
    ),
    define("Math.asin(x: float) -> float", "The inverse sine; NaN beyond ±1.", "Math.asin(0) → 0.0", |args| {
        Ok(libm::asin(args.float(0)).into())
    }),
    define("Math.acos(x: float) -> float", "The inverse cosine; NaN beyond ±1.", "Math.acos(1) → 0.0", |args| {
        Ok(libm::acos(args.float(0)).into())
    }),
    define("Double.toString(x: float) -> string", "", "cast(25000000.0, string) → \"2.5E7\"", |args| {
        Ok(double_text(args.float(0)).into())
    }),
    define("Class.getSimpleName(value: any) -> string", "", "typeof('a') → \"String\"", |args| {
        Ok(Value::from(match &args.values[0] {
            Value::Bool(_) => "Boolean",
            Value::Float(_) => "Double",
            Value::String(_) => "String",
            other => return Err(format!("`typeof` knows no Java type for {}", quoted(other))),
        }))
    }),
    define(
        "String.concat(text: string, other: string) -> string",
        "In `epl`, the two joined; null if either is.",
        "'a'.concat(null) → null",
        |args| Ok([args.text(0), args.text(1)].concat().into()),
    ),
    define(
        "String.split(text: string, pattern: regex) -> list",
        "In `epl`, the pieces between matches, without the empty ones at the end.",
        "'a,b;c,'.split('[,;]') → [\"a\",\"b\",\"c\"]",
        |args| {
            let text = args.text(0);
            let mut pieces: Vec<&str> = args.regex().split(text).collect();
            if !text.is_empty() && args.regex().find(text).is_some_and(|first| first.end() == 0) {
                pieces.remove(0);
            }
            while !text.is_empty() && pieces.pop_if(|last| last.is_empty()).is_some() {}
            Ok(json::list_of(pieces.into_iter().map(Value::from)))
        },
    ),
    define("Math.min(values: same...) -> same", "The smallest; null if any is.", "Math.min(1, 2.5) → 1.0", |args| {
        extreme(args, Comparison::Less)
    }),
    define("Math.max(values: same...) -> same", "The largest; null if any is.", "Math.max(1, null) → null", |args| {
        extreme(args, Comparison::Greater)
    }),
    rewriting("String.toUpperCase(text: string) -> string", "In capitals.", "'ab'.toUpperCase() → \"AB\"", upper),
    rewriting("String.toLowerCase(text: string) -> string", "In small letters.", "'AB'.toLowerCase() → \"ab\"", lower),
    define("String.length(text: string) -> int", "The number of UTF-16 units.", "'abc'.length() → 3", |args| {
        Ok(Value::Int(args.text(0).encode_utf16().count() as i64))
    }),
    define("String.isEmpty(text: string) -> bool", "Whether it has no characters.", "''.isEmpty() → true", |args| {
        Ok(args.text(0).is_empty().into())
    }),
    define(
        "String.startsWith(text: string, prefix: string) -> bool",
        "Whether it begins with the prefix.",
        "'abc'.startsWith('ab') → true",
        |args| Ok(args.text(0).starts_with(args.text(1)).into()),
    ),
    define(
        "String.endsWith(text: string, suffix: string) -> bool",
        "Whether it ends with the suffix.",
        "'abc'.endsWith('ab') → false",
        |args| Ok(args.text(0).ends_with(args.text(1)).into()),
    ),
    define(
        "String.equals(text: string, other: string?) -> bool",
        "Whether the two are the same.",
        "'abc'.equals('abc') → true",
        |args| Ok((args.values[0] == args.values[1]).into()),
    ),
    define(
        "String.indexOf(text: string, part: string) -> int",
        "Where the part first occurs, from 0; -1 if it doesn't.",
        "'abc'.indexOf('c') → 2",
        |args| Ok(args.text(0).find(args.text(1)).map_or(-1, |at| args.text(0)[..at].chars().count() as i64).into()),
    ),
    define(
        "String.substring(text: string, start: int, [end: int]) -> string",
        "In `epl`, the characters from `start` up to `end`, counted from 0.",
        "'abc'.substring(1, 2) → \"b\"",
        |args| {
            let length = args.text(0).chars().count() as i64;
            let start = args.int(1);
            let end = if args.has(2) { args.int(2) } else { length };
            if start < 0 || start > end || end > length {
                return Err(format!("a text of {length} characters has no part from {start} to {end}"));
            }
            Ok(args.text(0).chars().take(end as usize).skip(start as usize).collect::<String>().into())
        },
    ),
];

/// Java writes an exponent from ten million up and below a thousandth, and always a decimal.
fn double_text(x: f64) -> String {
    if x.is_infinite() {
        return if x < 0.0 { "-Infinity" } else { "Infinity" }.to_owned();
    }
    if x == 0.0 || x.is_nan() || (1e-3..1e7).contains(&x.abs()) {
        return format!("{x:?}");
    }
    let text = format!("{x:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}
