use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_engine::testing::Case;

fn case(settings: &str) -> Case {
    Case::new(&format!("made: {{kind: generator, {settings}}}"))
}

fn values(count: usize, field: &str) -> Vec<Value> {
    let case = case(&format!("count: {count}, fields: {{x: {field}}}"))
        .node("print", json!({"kind": "stdout", "from": "made"}));
    case.run().unwrap().0.lines().map(|line| line.parse::<Value>().unwrap()["x"].take()).collect()
}

fn numbers(count: usize, field: &str) -> Vec<f64> {
    values(count, field).iter().map(|value| value.as_f64().unwrap()).collect()
}

/// The mean and the standard deviation.
fn moments(numbers: &[f64]) -> (f64, f64) {
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    (mean, (numbers.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / numbers.len() as f64).sqrt())
}

#[test]
fn it_needs_no_settings_and_a_longer_run_begins_alike() {
    let rows = Case::new("made: {kind: generator}").rows("made");
    assert_eq!(rows.len(), 1000);
    assert_eq!((&rows[0]["ts"], &rows[0]["temperature"]), (&json!("2025-01-01T00:00:00Z"), &json!(20.0)));
    assert_eq!((&rows[999]["ts"], &rows[999]["id"]), (&json!("2025-01-01T00:16:39Z"), &json!(1000)));
    assert_eq!(case("count: 20").rows("made"), rows[..20]);
    assert_ne!(case("count: 20, seed: 1").rows("made"), rows[..20]);
}

#[test]
fn times_follow_the_pace_and_stay_in_order_under_jitter() {
    let times = |settings: &str| -> Vec<i64> {
        let rows = case(&format!("start: 1970-01-01, fields: {{}}, {settings}")).timed_rows("made");
        rows.iter().map(|row| row["ts"].as_i64().unwrap()).collect()
    };
    assert_eq!(times("count: 4, rate: 3"), [0, 333, 666, 1000]);
    let delays: Vec<i64> =
        times("count: 99, every: 1s, jitter: 1s").iter().zip(0..).map(|(at, n)| at - n * 1000).collect();
    assert!(delays.iter().all(|delay| (0..1000).contains(delay)) && delays.iter().any(|delay| *delay > 900));
}

#[test]
fn each_way_makes_what_it_says() {
    let distinct = |field: &str| {
        values(200, field)
            .iter()
            .map(Value::to_string)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(values(3, "{start: 10, step: -5}"), [10, 5, 0]);
    assert_eq!(values(3, "{step: 0.1}"), [1.0, 1.1, 1.2]);
    assert_eq!(values(4, "{amplitude: 2, mean: 5, period: 4s}"), [5.0, 7.0, 5.0, 3.0]);
    assert_eq!(values(2, "{template: '{{#{n}}}'}"), ["{#1}", "{#2}"]);
    assert_eq!(distinct("{min: -1, max: 1}"), "-1 0 1");
    assert_eq!(distinct("{max: 0.2, decimals: 1}"), "0.0 0.1 0.2");
    assert_eq!(distinct("{template: '{a|b}.{09-10}'}"), r#""a.09" "a.10" "b.09" "b.10""#);
    assert_eq!(distinct("{values: [1, x, y], weights: [1, 0, 1]}"), r#""y" 1"#);
    assert_eq!(distinct("{chance: 1, nulls: 0.5}"), "null true");
    assert_eq!(
        values(50, "{min: -9223372036854775808, max: 9223372036854775807}").iter().filter_map(Value::as_i64).count(),
        50
    );
}

#[test]
fn random_numbers_have_the_spread_that_was_asked_for() {
    let is_near = |(mean, stddev): (f64, f64), wanted: (f64, f64)| {
        (mean - wanted.0).abs() < 0.2 && (stddev - wanted.1).abs() < 0.15
    };
    assert!(is_near(moments(&numbers(4000, "{mean: 20, stddev: 3}")), (20.0, 3.0)));
    assert!(is_near(moments(&numbers(4000, "{values: [0, 10], weights: [9, 1]}")), (1.0, 3.0)));
    let steps: Vec<f64> = numbers(4000, "{type: walk, step: 2}").windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(is_near(moments(&steps), (0.0, 2.0)));
    let fenced = numbers(4000, "{type: walk, min: 0, max: 10}");
    assert!(fenced.iter().all(|x| (0.0..=10.0).contains(x)) && moments(&fenced).1 > 2.5);
}

#[test]
fn mistakes_are_named() {
    for (settings, expected) in [
        ("every: 1s, rate: 2", "not both"),
        ("jitter: 2s", "the 1s between events"),
        ("start: now", "not a time"),
        ("count: 999999999, every: 1d", "year 9999"),
        ("fields: {ts: {}}", "holds the event's time"),
        ("fields: {x: {min: 2, max: 1}}", "less than `min`"),
        ("fields: {x: {type: int, mean: 1}}", "has no `mean`"),
        ("fields: {x: {values: [a, b], weights: [1]}}", "one for each value"),
        ("fields: {x: {template: 'é{9-1}'}}", "no range or choice"),
        ("fields: {x: {start: 9223372036854775800}}", "outgrow 64 bits"),
        ("fields: {x: {by: y}}", "no field `y`"),
    ] {
        let problems = case(settings).problems();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{settings}: {problems:?}");
    }
}
