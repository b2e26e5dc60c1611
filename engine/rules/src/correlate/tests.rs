use serde_json::json;
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::{Cause, Happening};

/// A `correlate` node called `out` on events given as their second, type and value.
fn case(settings: &str, events: &[(i64, &str, i64)]) -> Case {
    let line =
        |(second, kind, v): &(i64, &str, i64)| format!("{}\n", json!({"ts": second * 1000, "type": kind, "v": v}));
    let nodes = format!(
        "split: {{kind: route, from: events, routes: {{smoke: type = 'smoke', temp: type != 'smoke'}}}}
out: {{kind: correlate, from: {{smoke: split.smoke, temp: split.temp}}, when: smoke, {settings}}}"
    );
    Case::new(&nodes).events("events", events.iter().map(line).collect::<String>())
}

const EVENTS: [(i64, &str, i64); 6] =
    [(0, "temp", 90), (1, "temp", 40), (2, "temp", 60), (10, "smoke", 1), (11, "smoke", 2), (30, "smoke", 3)];

#[test]
fn all_aggregates_a_look_back_even_if_it_is_empty() {
    let settings = "with: {temp: {select: all, within: 10s}}, emit: {n: count(*), mean: avg(temp.v)}";
    let row = |n, mean: Option<f64>| json!({"n": n, "mean": mean});
    assert_eq!(case(settings, &EVENTS).rows("out"), [row(2, Some(50.0)), row(1, Some(60.0)), row(0, None)]);
    let consuming = case(&format!("{settings}, consume: temp"), &EVENTS);
    assert_eq!(consuming.rows("out"), [row(2, Some(50.0)), row(0, None), row(0, None)]);
    assert_eq!(case(&format!("{settings}, having: max(v) - min(v) = 20"), &EVENTS).rows("out"), [row(2, Some(50.0))]);
}

#[test]
fn a_trigger_can_look_back_at_its_own_input() {
    let settings = "with: {temp: {within: 1m}}, unless: {smoke: {where: v < smoke.v, within: 5s}}, emit: {v: v}";
    assert_eq!(case(settings, &EVENTS).rows("out"), [json!({"v": 1}), json!({"v": 3})]);
    let pairs = "with: {other: {input: smoke, within: 1m}}, consume: [smoke, other], emit: {a: other.v, b: v}";
    assert_eq!(case(pairs, &EVENTS).rows("out"), [json!({"a": 1, "b": 2})]);
}

#[test]
fn a_result_is_an_interval_from_its_earliest_event() {
    let case = case("with: {temp: {select: first, where: 'before(temp, smoke)', within: 10s}}, emit: {}", &EVENTS[..4]);
    let case = case.node("since", json!({"kind": "map", "from": "out", "emit": {"at": "event_start()"}}));
    assert_eq!(case.timed_rows("since"), [json!({"at": 1000, "_time": 10000})]);
}

#[test]
fn events_are_dropped_as_time_passes() {
    let events: Vec<_> = (0..200).map(|second| (second, "temp", second)).collect();
    let out = traced(&case("with: {temp: {where: v = smoke.v, within: 3s}}, emit: {v: temp.v}", &events), 1)
        .remove("out")
        .unwrap();
    assert_eq!((out.most_entries, out.reasons(Happening::MatchExpired).len()), (3, 197));
    let cells: Vec<String> = out.table.rows[0].iter().map(ToString::to_string).collect();
    assert_eq!(cells, ["temp", "0", "1970-01-01T00:00:00Z", "1970-01-01T00:00:03Z", r#"{"v":0}"#]);
}

#[test]
fn tracing_names_absences_and_what_was_missing() {
    let settings = "with: {temp: {where: v > 50, within: 20s}}, unless: {smoke: {within: 5s}}, emit: {}";
    let out = traced(&case(settings, &EVENTS), 2).remove("out").unwrap();
    let [(_, causes)] = &out.rows[..] else { panic!("one result") };
    assert_eq!(contributors(causes), [2, 3]);
    let what = "`smoke` less than 5s before `smoke`".to_owned();
    assert_eq!(out.reasons(Happening::MatchKilled), [format!("ruled out by a {what}")]);
    assert_eq!(causes[2], Cause::Absence { what, from: 5_000_000, to: 10_000_000 });
    let missing = "there was no `temp` with v > 50, less than 20s before `smoke`";
    assert_eq!(out.reasons(Happening::Dropped), ["its own fields rule out v > 50", missing]);
}

#[test]
fn failures_go_to_errors_and_runaways_stop_the_run() {
    let overflow = case("with: {temp: {where: v * smoke.v * 100000000000000000 > 0, within: 20s}}, emit: {}", &EVENTS);
    assert_eq!(overflow.rows("out").len(), 1);
    assert_eq!(overflow.rows("out.errors").iter().map(|row| &row["v"]).collect::<Vec<_>>(), [2]);
    let each = "{input: temp, select: each, within: 1m}";
    let limited = |limit| {
        case(&format!("with: {{a: {each}, b: {each}}}, emit: {{}}, max_partial_matches: {limit}"), &EVENTS).run()
    };
    assert!(limited(2).unwrap_err().message().starts_with("`a` holds more than 2 events"));
    assert!(limited(8).unwrap_err().message().starts_with("one trigger makes more than 8 combinations"));
    assert!(limited(9).is_ok());
}

#[test]
fn mistakes_are_named() {
    for (settings, expected) in [
        ("with: {tenp: {within: 1s}}, emit: {}", "did you mean `temp`"),
        ("with: {temp: {where: v > 1}}, emit: {}", "add `within`"),
        ("with: {temp: {select: last 0, within: 1s}}, emit: {}", "no selection"),
        ("with: {temp: {within: 1s}}, consume: rain, emit: {}", "`rain` is not the trigger"),
        ("with: {temp: {within: 1s, before: temp}}, emit: {}", "not an earlier entry"),
        ("with: {temp: {within: 1s, where: v = smok.v}}, emit: {}", "did you mean `smoke`"),
        ("with: {temp: {within: 1s, where: v = b.v}, b: {input: temp, within: 1s}}, emit: {}", "not chosen yet"),
        ("with: {temp: {within: 1s, where: v > avg(temp.v)}}, emit: {}", "chosen already"),
        ("with: {temp: {within: 1s, select: all}}, emit: {v: temp.v}", "needs an aggregate"),
        ("with: {temp: {within: 1s}}, emit: {v: temp}", "a whole event"),
        ("unless: {temp: {within: 1s}}, emit: {v: temp.v}", "must be absent"),
        ("emit: {}", "never looks at `temp`"),
    ] {
        let problems = case(settings, &EVENTS).problems();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{settings}: {problems:?}");
    }
}
