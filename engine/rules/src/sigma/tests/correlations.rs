use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use weir_engine::testing::traced::{contributors, traced};

use super::{case, hits};

/// The rules `a`, `b` and `c`, each of which finds the events whose `t` has its letter, and then these.
fn with_letters(correlations: &str) -> String {
    let letter =
        |name| format!("--- {{title: {name}, name: {name}, detection: {{s: {{t|contains: {name}}}, condition: s}}}}\n");
    ["a", "b", "c"].map(letter).concat() + "---\n" + correlations
}

fn events(each: &[(i64, &str, &str)]) -> Vec<Value> {
    each.iter().map(|(second, t, user)| json!({"ts": second * 1000, "t": t, "user": user})).collect()
}

#[test]
fn a_success_soon_after_the_last_of_many_failures_is_found() {
    let rules = with_letters(
        "title: broke in
correlation: {type: temporal_ordered, rules: [many, b], group-by: [user], timespan: 5s}
---
title: many
name: many
correlation: {type: event_count, rules: [a], group-by: [user], timespan: 10s, condition: {gte: 2}}",
    );
    let events = events(&[(0, "a", "x"), (1, "a", "x"), (2, "a", "y"), (3, "b", "y"), (8, "a", "x"), (12, "b", "x")]);
    let out = traced(&case(&rules, "", &events), 3).remove("out").unwrap();
    let [(result, causes)] = &out.rows[..] else { panic!("{:?}", out.rows) };
    assert_eq!(result["rule_matched"], json!({"group": {"user": "x"}, "rules": 2}));
    assert_eq!(contributors(causes), [0, 1, 4, 5]);
}

#[test]
fn aliases_and_mappings_name_the_fields_of_a_group() {
    let rules = with_letters(
        "title: both
correlation: {type: temporal, rules: [a, b], group-by: [ip], timespan: 1m, generate: true, aliases: {ip: {a: To, b: src.ip}}}",
    );
    let events =
        [json!({"t": "a", "dst": 7}), json!({"t": "b", "src": {"ip": "8"}}), json!({"t": "b", "src": {"ip": "7"}})];
    assert_eq!(hits(&case(&rules, "fields: {To: dst}", &events)), ["a:0", "b:1", "b:2", "both:2"]);
}

#[test]
fn a_condition_that_another_hit_could_undo_is_judged_when_the_timespan_is_over() {
    let events = events(&[(0, "a", "x"), (1, "a", "y"), (5, "a", "y"), (11, "b", "y"), (30, "", "")]);
    let judged = |correlation: &str| {
        let rules = with_letters(&format!("title: t\ncorrelation: {{group-by: [user], timespan: 10s, {correlation}}}"));
        let rows = case(&rules, "", &events).timed_rows("out").into_iter().filter(|row| row["rule_title"] == "t");
        rows.map(|row| format!("{}@{}", row["user"].as_str().unwrap(), row["_time"])).collect::<Vec<_>>()
    };
    assert_eq!(judged("type: event_count, rules: [a], condition: {lt: 2}"), ["x@10000"]);
    assert_eq!(judged("type: event_count, rules: [a], condition: {gt: 1, lte: 2}"), ["y@11000"]);
    assert_eq!(judged("type: temporal, condition: a and not b"), ["x@10000"]);
}

struct Event {
    second: i64,
    letters: &'static str,
    user: u8,
    v: Option<i64>,
}

/// Works a measure out from the events of a window.
type Measure = fn(&[&Event]) -> Option<f64>;

fn values(window: &[&Event]) -> Vec<f64> {
    let mut values: Vec<f64> = window.iter().filter_map(|event| Some(event.v? as f64)).collect();
    values.sort_by(f64::total_cmp);
    values
}

/// Each type, its limit, and its measure.
const TYPES: [(&str, u8, Measure); 7] = [
    ("event_count", 4, |window| Some(window.len() as f64)),
    ("value_count", 3, |window| Some(window.iter().filter_map(|event| event.v).collect::<BTreeSet<_>>().len() as f64)),
    ("value_sum", 12, |window| values(window).into_iter().reduce(|a, b| a + b)),
    ("value_avg", 4, |window| Some(values(window).into_iter().reduce(|a, b| a + b)? / values(window).len() as f64)),
    ("value_median", 4, |window| {
        let values = values(window);
        Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
    }),
    ("temporal", 3, |window| {
        Some("abc".chars().filter(|rule| window.iter().any(|event| event.letters.contains(*rule))).count() as f64)
    }),
    ("temporal_ordered", 3, |window| {
        let mut rest = window.iter();
        Some("abc".chars().take_while(|rule| rest.any(|event| event.letters.contains(*rule))).count() as f64)
    }),
];

#[test]
fn random_events_agree_with_a_fresh_look_at_each_window() {
    const TIMESPAN: i64 = 8;
    let rule = |(name, limit, _): (&str, u8, Measure)| {
        let condition = format!("{{gte: {limit}, field: v}}");
        format!(
            "--- {{title: {name}, correlation: {{type: {name}, rules: [a, b, c], group-by: [user], timespan: {TIMESPAN}s, condition: {condition}}}}}\n"
        )
    };
    let rules = with_letters(&TYPES.map(rule).concat());
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let mut second = 0;
        let mut event = || {
            second += rng.i64(0..3);
            let letters = ["a", "b", "c", "ab", "bc"][rng.usize(..5)];
            Event { second, letters, user: rng.u8(..2), v: (rng.u8(..5) > 0).then(|| rng.i64(0..7)) }
        };
        let events: Vec<Event> = (0..150).map(|_| event()).collect();
        let as_json =
            |event: &Event| json!({"ts": event.second * 1000, "t": event.letters, "user": event.user, "v": event.v});
        let got = case(&rules, "", &events.iter().map(as_json).collect::<Vec<_>>()).rows("out");
        for (name, limit, measure) in TYPES {
            let mut reported = [None; 2];
            let mut expected = Vec::new();
            for (n, now) in events.iter().enumerate() {
                let is_recent = |second: i64| now.second - second <= TIMESPAN;
                let window: Vec<&Event> =
                    events[..=n].iter().filter(|event| event.user == now.user && is_recent(event.second)).collect();
                let measured = measure(&window).filter(|measured| *measured >= limit.into());
                if measured.is_some() && !reported[now.user as usize].is_some_and(is_recent) {
                    reported[now.user as usize] = Some(now.second);
                    expected.push((n as u64, measured));
                }
            }
            let measured =
                |row: &Value| row["rule_matched"].as_object().unwrap().values().next_back().unwrap().as_f64();
            let own = got
                .iter()
                .filter(|row| row["rule_title"] == name)
                .map(|row| (row["n"].as_u64().unwrap(), measured(row)));
            assert_eq!(own.collect::<Vec<_>>(), expected, "{name} with seed {seed}");
            assert!(expected.len() > 2, "{name} with seed {seed}");
        }
    }
}

#[test]
fn a_misspelt_key_is_reported() {
    let rules = with_letters(
        "title: c\ncorrelation: {type: event_count, rules: [a], group_by: [User], timespan: 10s, condition: {gte: 2}}",
    );
    let problems = case(&rules, "", &events(&[(0, "a", "p")])).problems();
    assert!(problems.iter().any(|problem| problem.contains("did you mean `group-by`")), "{problems:?}");
}
