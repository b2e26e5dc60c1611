//! The aggregates that are worked out from how often each value occurred.

use crate::event::{Value, json};

/// The distinct values in ascending order, each with its count. There is at least one.
pub(super) type Counts<'a> = [(Value<'a>, u64)];

fn total(counts: &Counts<'_>) -> f64 {
    counts.iter().map(|(_, times)| *times as f64).sum()
}

fn numbers<'c>(counts: &'c Counts<'_>) -> impl Iterator<Item = (f64, f64)> + 'c {
    counts.iter().map(|(value, times)| (value.as_f64().unwrap_or_default(), *times as f64))
}

fn finite(number: f64) -> Value<'static> {
    number.is_finite().then_some(number).into()
}

/// The value with `rank` others before it.
fn nth<'c>(counts: &'c Counts<'_>, rank: f64) -> Value<'c> {
    let mut passed = 0.0;
    let reaches = |(_, times): &&(Value<'_>, u64)| {
        passed += *times as f64;
        passed > rank
    };
    counts.iter().find(reaches).map(|(value, _)| value.borrowed()).unwrap_or_default()
}

/// The first value up to which this fraction of all lie, counting from the largest if the fraction is negative.
pub(super) fn quantile(counts: &Counts<'_>, fraction: f64) -> Value<'static> {
    let count = total(counts);
    // A product such as 0.07 * 100 may come out just above the whole number that it stands for.
    let rank = ((fraction.abs() * count * (1.0 - 4.0 * f64::EPSILON)).ceil() - 1.0).max(0.0);
    nth(counts, if fraction.is_sign_negative() { count - 1.0 - rank } else { rank }).into_owned()
}

fn median(counts: &Counts<'_>) -> f64 {
    let middle = (total(counts) - 1.0) / 2.0;
    let [low, high] = [middle.floor(), middle.ceil()].map(|rank| nth(counts, rank).as_f64().unwrap_or_default());
    low.midpoint(high)
}

pub(super) fn median_deviation(counts: &Counts<'_>) -> Value<'static> {
    let centre = median(counts);
    let distance = |(value, times): (f64, f64)| (Value::Float((value - centre).abs()), times as u64);
    let mut distances: Vec<_> = numbers(counts).map(distance).collect();
    distances.sort_by(|a, b| a.0.total_cmp(&b.0));
    finite(median(&distances))
}

pub(super) fn product(counts: &Counts<'_>) -> Value<'static> {
    numbers(counts).map(|(value, times)| libm::pow(value, times)).product::<f64>().into()
}

pub(super) fn geometric_mean(counts: &Counts<'_>) -> Value<'static> {
    finite(libm::exp(numbers(counts).map(|(value, times)| libm::log(value) * times).sum::<f64>() / total(counts)))
}

/// The mean of this power of the distances from the mean, each measured in standard deviations.
fn moment(counts: &Counts<'_>, power: f64) -> f64 {
    let count = total(counts);
    let mean = numbers(counts).map(|(value, times)| value * times).sum::<f64>() / count;
    let about_mean =
        |power| numbers(counts).map(|(value, times)| libm::pow(value - mean, power) * times).sum::<f64>() / count;
    if counts.len() < 2 { f64::NAN } else { about_mean(power) / libm::pow(about_mean(2.0), power / 2.0) }
}

pub(super) fn skewness(counts: &Counts<'_>) -> Value<'static> {
    let n = total(counts);
    finite(moment(counts, 3.0) * (n * (n - 1.0)).sqrt() / (n - 2.0))
}

pub(super) fn population_kurtosis(counts: &Counts<'_>) -> Value<'static> {
    finite(moment(counts, 4.0) - 3.0)
}

pub(super) fn kurtosis(counts: &Counts<'_>) -> Value<'static> {
    let n = total(counts);
    finite((n - 1.0) * ((n + 1.0) * moment(counts, 4.0) - 3.0 * (n - 1.0)) / ((n - 2.0) * (n - 3.0)))
}

pub(super) fn entropy(counts: &Counts<'_>) -> Value<'static> {
    let count = total(counts);
    counts.iter().map(|(_, times)| *times as f64 / count * libm::log2(count / *times as f64)).sum::<f64>().into()
}

pub(super) fn histogram(counts: &Counts<'_>) -> Value<'static> {
    let names: Vec<String> = counts.iter().map(|(value, _)| value.to_string()).collect();
    json::object_of(names.iter().zip(counts).map(|(name, (_, times))| (name.as_str(), Value::Int(*times as i64))))
}

/// Folds the ints with an operator for which a value's third occurrence does what its first did.
pub(super) fn bits(counts: &Counts<'_>, operator: fn(i64, i64) -> i64) -> Value<'static> {
    let ints = counts.iter().filter_map(|(value, times)| match value {
        Value::Int(int) => Some(if times % 2 == 0 { operator(*int, *int) } else { *int }),
        _ => None,
    });
    ints.reduce(operator).into()
}
