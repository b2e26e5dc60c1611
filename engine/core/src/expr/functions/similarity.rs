//! How alike two texts, or two lists of numbers, are.

use std::collections::BTreeSet;

use super::{Args, Definition, define, text::count};
use crate::{event::Value, expr::eval::Conversion};

pub const OF_TEXT: &[Definition] = &[
    define(
        "levenshtein|editdist3(a: string, b: string) -> int",
        "How many characters must be added, removed or changed to turn one into the other.",
        "levenshtein('paypal', 'paypa1') → 1",
        |args| by_every_pair(args, strsim::levenshtein).map(count),
    ),
    define(
        "damerau_levenshtein(a: string, b: string) -> int",
        "As `levenshtein`, where swapping two neighbours counts once.",
        "damerau_levenshtein('google', 'googel') → 1",
        |args| by_every_pair(args, strsim::damerau_levenshtein).map(count),
    ),
    define(
        "hamming|mismatches(a: string, b: string) -> int",
        "At how many places two texts of one length differ.",
        "hamming('1011', '1001') → 1",
        |args| {
            strsim::hamming(args.text(0), args.text(1)).map(count).map_err(|_| "the texts differ in length".to_owned())
        },
    ),
    define(
        "jaro_similarity(a: string, b: string) -> float",
        "Jaro's similarity, from 0 to 1.",
        "round(jaro_similarity('martha', 'marhta'), 2) → 0.94",
        |args| by_every_pair(args, strsim::jaro).map(Value::Float),
    ),
    define(
        "jaro_winkler_similarity(a: string, b: string) -> float",
        "As `jaro_similarity`, favouring a shared start.",
        "round(jaro_winkler_similarity('martha', 'marhta'), 2) → 0.96",
        |args| by_every_pair(args, strsim::jaro_winkler).map(Value::Float),
    ),
    define(
        "jaccard(a: string, b: string) -> float",
        "The share of all their characters that both have.",
        "jaccard('abc', 'bcd') → 0.5",
        |args| {
            let [a, b] = [0, 1].map(|index| args.text(index).chars().collect::<BTreeSet<char>>());
            let all = a.union(&b).count();
            Ok((all > 0).then(|| a.intersection(&b).count() as f64 / all as f64).into())
        },
    ),
];

pub const OF_LISTS: &[Definition] = &[
    define(
        "list_dot_product|list_inner_product|array_dot_product(a: list, b: list) -> float",
        "The sum of the products of two lists of numbers.",
        "list_dot_product([1, 2], [3, 4]) → 11.0",
        |args| sum_over_pairs(args, |a, b| a * b).map(Value::Float),
    ),
    define(
        "list_distance|array_distance(a: list, b: list) -> float",
        "The straight distance between two points.",
        "list_distance([0, 0], [3, 4]) → 5.0",
        |args| sum_over_pairs(args, |a, b| (a - b) * (a - b)).map(|squares| squares.sqrt().into()),
    ),
    define(
        "list_cosine_similarity|array_cosine_similarity(a: list, b: list) -> float",
        "The cosine of the angle between two vectors. Null if one has no length.",
        "list_cosine_similarity([1, 0], [0, 2]) → 0.0",
        |args| {
            let lengths = (sum_over_pairs(args, |a, _| a * a)? * sum_over_pairs(args, |_, b| b * b)?).sqrt();
            let product = sum_over_pairs(args, |a, b| a * b)?;
            Ok((lengths > 0.0).then(|| (product / lengths).clamp(-1.0, 1.0)).into())
        },
    ),
];

/// Applies a measure whose cost is the product of the two lengths.
fn by_every_pair<T>(args: &Args<'_, '_>, measure: fn(&str, &str) -> T) -> Result<T, String> {
    if args.text(0).len().saturating_mul(args.text(1).len()) > 10_000_000 {
        return Err("these texts are too long to compare".to_owned());
    }
    Ok(measure(args.text(0), args.text(1)))
}

fn sum_over_pairs(args: &Args<'_, '_>, term: fn(f64, f64) -> f64) -> Result<f64, String> {
    if args.elements(0).count() != args.elements(1).count() {
        return Err("the lists differ in length".to_owned());
    }
    let number = |value| Conversion::Number.apply(value)?.as_f64().ok_or_else(|| "a list has a null".to_owned());
    args.elements(0).zip(args.elements(1)).map(|(a, b)| Ok(term(number(a)?, number(b)?))).sum()
}
