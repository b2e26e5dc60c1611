//! What all learning nodes must do, and helpers for each one's own tests.

use serde_json::{Value, json};
use weir_engine::testing::Case;
use weir_node::{Cause, StateTable};

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// The node `out` over these events, which come a second apart unless they have a `ts`.
pub fn case(settings: &str, events: impl IntoIterator<Item = Value>) -> Case {
    let line = |(index, mut event): (usize, Value)| {
        event.as_object_mut().unwrap().entry("ts").or_insert(json!(index * 1000));
        format!("{event}\n")
    };
    let lines: String = events.into_iter().enumerate().map(line).collect();
    Case::new(&format!("out: {{from: events, {settings}}}")).events("events", lines)
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> Vec<Value> {
    values.into_iter().map(|x| json!({"x": x})).collect()
}

fn every_port(settings: &str) -> &'static str {
    if settings.contains("anomaly") || settings.contains("drift") { "[out, out.rest]" } else { "[out]" }
}

/// Every event that didn't fail, from one plain run.
#[track_caller]
pub fn results(settings: &str, events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let from: Value = serde_yaml::from_str(every_port(settings)).unwrap();
    let case = case(settings, events).node("print", json!({"kind": "stdout", "from": from}));
    case.run().unwrap().0.lines().map(|line| line.parse().unwrap()).collect()
}

/// The places of the results in which this field is true.
pub fn flagged(results: &[Value], field: &str) -> Vec<usize> {
    (0..results.len()).filter(|index| results[*index][field] == true).collect()
}

pub struct Traced {
    /// For each result on the main port, the first and last event that it rests on.
    pub spans: Vec<(u64, u64)>,
    /// By event, why it gave nothing there.
    pub reasons: std::collections::BTreeMap<u64, String>,
    pub table: StateTable,
}

pub fn traced(settings: &str, events: impl IntoIterator<Item = Value>) -> Traced {
    let out = weir_engine::testing::traced::traced(&case(settings, events), 8192).remove("out").unwrap();
    let span = |cause: &Cause| {
        let Cause::Group { first, last, .. } = cause else { panic!("{cause:?}") };
        (first.arrival, last.arrival)
    };
    Traced {
        spans: out.rows.iter().flat_map(|(_, causes)| causes).map(span).collect(),
        reasons: out.notes.iter().map(|note| (note.events[0].arrival, note.reason.clone())).collect(),
        table: out.last_table,
    }
}

const EVERY_LEARNER: [&str; 11] = [
    "kind: anomaly, value: x, warmup: 5",
    "kind: anomaly, value: x, method: zscore, window: 20s, warmup: 3",
    "kind: anomaly, value: x, method: robust, window: 9 events",
    "kind: anomaly, value: x, method: ewma, warmup: 5",
    "kind: anomaly, value: x, season: 20s, warmup: 5",
    "kind: anomaly, features: [x, y], window: 30 events",
    "kind: forecast, value: x, season: 4 events",
    "kind: forecast, value: x, horizon: 5s",
    "kind: drift, value: x",
    "kind: classify, label: high, features: [x, y, word], grace: 10, delta: 0.3",
    "kind: cluster, features: [x, y]",
];

fn mixed_events(count: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    let event = |index| {
        let high = index / 70 % 2 == 1;
        let word = ["a", "b", "c"][random.usize(..3)];
        let x = (random.u8(..12) > 0).then(|| normal(&mut random) + if high { 9.0 } else { 0.0 });
        json!({"k": random.u8(..2), "x": x, "y": random.f64(), "word": word, "high": high})
    };
    (0..count).map(event).collect()
}

#[test]
fn a_key_gets_the_same_results_alone_among_others_and_after_restoring() {
    let events = mixed_events(130).into_iter().enumerate().map(|(index, mut event)| {
        event["ts"] = json!(index * 1000);
        event
    });
    let events: Vec<Value> = events.collect();
    for settings in EVERY_LEARNER {
        let together = case(&format!("{settings}, by: k"), events.clone()).rows(every_port(settings));
        let alone = results(settings, events.iter().filter(|event| event["k"] == 1).cloned());
        assert_eq!(together.into_iter().filter(|row| row["k"] == 1).collect::<Vec<_>>(), alone, "{settings}");
    }
}

#[test]
fn a_value_that_cannot_be_learned_fails_its_event_and_changes_nothing() {
    let mut events = mixed_events(90);
    events.iter_mut().enumerate().for_each(|(index, event)| event["ts"] = json!(index * 1000));
    let mut spoilt = events.clone();
    spoilt.insert(41, json!({"ts": 40_000, "k": 0, "x": 1e300, "y": 0.5, "word": "new", "high": true}));
    for settings in EVERY_LEARNER {
        assert_eq!(results(settings, spoilt.clone()), results(settings, events.clone()), "{settings}");
    }
    let errors = case("kind: drift, value: x", [json!({"x": 1}), json!({"x": "n/a"}), json!({"x": 1e300})]);
    let errors: Vec<Value> = errors.rows("out.errors").iter().map(|row| row["error"].clone()).collect();
    assert_eq!(
        errors,
        ["`x` is 'n/a', and a number is needed", "`x` is 1e300, and a number from -1e100 to 1e100 is needed"]
    );
}

#[test]
fn every_event_is_explained_and_the_state_is_shown() {
    for settings in EVERY_LEARNER {
        let Traced { spans, reasons, table } = traced(&format!("{settings}, by: k"), mixed_events(100));
        let mut accounted: Vec<u64> = spans.iter().map(|(_, last)| *last).chain(reasons.keys().copied()).collect();
        accounted.sort();
        assert_eq!(accounted, (0..100).collect::<Vec<_>>(), "{settings}");
        assert!(reasons.values().all(|reason| !reason.is_empty()), "{settings}");
        assert!(table.rows.len() >= 2 && table.rows.iter().flatten().all(|cell| !cell.is_null()), "{table:?}");
    }
}

#[test]
fn a_silent_key_is_forgotten() {
    let event = |index: u32| json!({"k": index / 2, "x": index, "y": 1, "word": "a", "high": true});
    for settings in EVERY_LEARNER {
        let (_, report) = case(&format!("{settings}, by: k, ttl: 5s"), (0..60).map(event)).run().unwrap();
        assert!(report.nodes.iter().find(|node| node.id == "out").unwrap().state_entries.unwrap() <= 4, "{settings}");
    }
    let events = [(0, 1.0), (4000, 3.0), (9000, 8.0)].map(|(ts, x)| json!({"ts": ts, "x": x}));
    let means: Vec<Value> =
        results("kind: drift, value: x, ttl: 5s", events).iter().map(|r| r["mean"].clone()).collect();
    assert_eq!(means, [1.0, 2.0, 8.0]);
}

#[test]
fn mistakes_in_settings_are_named() {
    for (settings, wanted) in [
        ("kind: anomaly", "the method `combined` needs `value`"),
        ("kind: anomaly, value: word", "`word` is text, and a number is needed"),
        ("kind: anomaly, value: x, features: y", "`features` does not apply to the method `combined`"),
        ("kind: anomaly, value: x, method: seasonal", "the method `seasonal` needs `season`"),
        ("kind: anomaly, value: x, window: 10 events, warmup: 11", "`warmup` is more than the 10 events"),
        ("kind: anomaly, features: [x, y], window: 1h", "`half_space` needs a count"),
        ("kind: forecast, value: x, season: 1d, step: 1s", "from 2 to 10080 steps, not 86400"),
        ("kind: forecast, value: event_time()", "is a timestamp"),
        ("kind: classify, label: high, features: [x, high]", "the label cannot be one of the features"),
        ("kind: cluster, features: []", "needs at least one field"),
        ("kind: cluster, features: [x, x]", "`x` is listed twice"),
        ("kind: cluster, features: x, by: k", "set `ttl`"),
        ("kind: drift, value: x", "the added field `mean` replaces the input's"),
    ] {
        let problems =
            case(settings, [json!({"k": 1, "x": 1, "y": 2, "word": "a", "high": true, "mean": 0})]).problems();
        assert!(problems.iter().any(|problem| problem.contains(wanted)), "{settings}: {problems:?}");
    }
    let both = &results("kind: drift, value: mean + 1, prefix: my_", [json!({"mean": 1})])[0];
    assert_eq!((&both["mean"], &both["my_mean"]), (&json!(1), &json!(2.0)));
}
