mod memory;
mod mutation;
mod reference;
mod text;

use serde_json::{Value, json};
use weir_core::event::time::SECOND;
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::{Cause, Happening};

/// The seeds of a property test. `WEIR_TEST_SEED` moves on to others, for longer searches.
fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let first = std::env::var("WEIR_TEST_SEED").map_or(0, |round| round.parse::<u64>().unwrap() * count);
    first..first + count
}

/// `A1@5` is an event of type A with `k` 1 at 5 s. Each has its place as `id`, and ten times that as `v`.
fn case(settings: &str, events: &str) -> Case {
    let line = |(id, event): (usize, &str)| {
        let (k, seconds) = event[1..].split_once('@').unwrap();
        let k = k.parse::<i64>().ok();
        let ts = seconds.parse::<i64>().unwrap() * 1000;
        json!({"ts": ts, "type": event[..1], "id": id, "k": k, "v": id * 10}).to_string() + "\n"
    };
    let lines: String = events.split(' ').enumerate().map(line).collect();
    Case::new(&format!("rule: {{kind: pattern, from: events, type_field: type, {settings}}}")).events("events", lines)
}

/// Each row's values, and then its time in seconds.
fn brief_rows(case: &Case, port: &str) -> Vec<String> {
    let brief = |mut row: Value| {
        let time = row.as_object_mut().unwrap().shift_remove("_time").unwrap().as_i64().unwrap() / 1000;
        format!("{} @{time}", row.as_object().unwrap().values().map(Value::to_string).collect::<Vec<_>>().join(" "))
    };
    case.timed_rows(port).into_iter().map(brief).collect()
}

const PAIR: &str = "emit: {a: a.id, b: b.id}";

#[test]
fn within_is_exclusive_and_what_misses_it_expires() {
    let case = case(&format!("pattern: every a=A -> b=B, by: [k], within: 5s, {PAIR}"), "A1@0 A2@1 B1@5 B2@5 A3@6");
    assert_eq!(brief_rows(&case, "rule"), ["1 3 @5"]);
    assert_eq!(brief_rows(&case, "rule.expired"), ["0 null @5", "4 null @11"]);
}

#[test]
fn within_counts_from_the_first_event_of_any_operator() {
    let rows =
        |pattern: &str, events| brief_rows(&case(&format!("pattern: '{pattern}', within: 5s, {PAIR}"), events), "rule");
    assert_eq!(rows("every (a=A and b=B)", "B1@0 A1@7 B1@9"), ["1 2 @9"]);
    assert_eq!(rows("every a=A and every b=B", "A1@0 A1@3 B1@6 B1@8"), ["1 2 @6"]);
    assert_eq!(rows("every (a=A -> b=B)", "A1@0 A1@6 B1@7"), ["1 2 @7"]);
    let repeated = case("pattern: 'every [2] a=A', within: 5s, emit: {a: collect(a.id)}", "A1@0 A1@5 A1@9");
    assert_eq!(brief_rows(&repeated, "rule"), ["[1,2] @9"]);
    assert_eq!(brief_rows(&repeated, "rule.expired"), ["[0] @5"]);
}

#[test]
fn an_absence_fires_on_time_alone_even_beyond_within() {
    let settings = "pattern: 'every a=A -> (timer:interval(10s) and not B(k = a.k))', within: 2s, emit: {a: a.id}";
    assert_eq!(brief_rows(&case(settings, "A1@0 A2@1 B1@9"), "rule"), ["1 @11"]);
    let then_late =
        case(&format!("pattern: 'every a=A -> timer:interval(3s) -> b=B', within: 2s, {PAIR}"), "A1@0 B1@4");
    assert_eq!(
        (brief_rows(&then_late, "rule").len(), brief_rows(&then_late, "rule.expired")),
        (0, vec!["0 null @3".into()])
    );
}

#[test]
fn a_repeating_timer_fires_once_more_when_the_input_ends() {
    let rows = |pattern: &str| brief_rows(&case(&format!("pattern: '{pattern}', emit: {{n: 1}}"), "A1@0 A1@5"), "rule");
    assert_eq!(rows("every timer:interval(2s)"), ["1 @2", "1 @4", "1 @6"]);
    assert_eq!(rows("every (B where timer:within(2s))"), [""; 0]);
    assert_eq!(rows("timer:interval(2s) until B"), [""; 0]);
    assert_eq!(rows("[5] timer:interval(2s)"), ["1 @10"]);
}

#[test]
fn repeated_tags_are_indexed_and_aggregated() {
    let emit = "{first: 'b[0].v', last: 'b[-1].v', past: 'b[9].v', n: count(b), mean: avg(b.v - a.v), \
        large: sum(b.v) filter (where b.v > 10)}";
    let case =
        case(&format!("pattern: 'a=A -> b=B until C(v > max(b.v) or true)', emit: {emit}"), "A1@0 B1@1 B1@2 B1@3 C1@4");
    assert_eq!(brief_rows(&case, "rule"), ["10 30 null 3 20.0 50 @4"]);
}

#[test]
fn without_emit_a_match_is_its_key_and_its_tags() {
    let rows = case("pattern: 'a=A -> [1] b=B', by: [k]", "A7@0 B7@1").rows("rule");
    let event = |id: i64, kind| json!({"ts": id * 1000, "type": kind, "id": id, "k": 7, "v": id * 10});
    assert_eq!(rows, [json!({"k": 7, "a": event(0, "A"), "b": [event(1, "B")]})]);
}

#[test]
fn a_key_that_has_finished_stays_finished_and_null_equals_nothing() {
    let once = case(&format!("pattern: a=A -> b=B, by: [k], {PAIR}"), "A1@0 B1@1 A1@2 B1@3 A@4 B@5");
    assert_eq!(brief_rows(&once, "rule"), ["0 1 @1", "4 5 @5"]);
    let joined = case(&format!("pattern: every a=A -> b=B(k = a.k), {PAIR}"), "A@0 B@1 A1@2 B1@3");
    assert_eq!(brief_rows(&joined, "rule"), ["2 3 @3"]);
}

#[test]
fn overlapping_matches_can_be_suppressed_or_consumed() {
    let rows = |option: &str| {
        brief_rows(
            &case(&format!("pattern: every a=A -> every b=B, {option}: true, {PAIR}"), "A1@0 A1@1 B1@2 B1@3"),
            "rule",
        )
    };
    assert_eq!(rows("suppress_overlaps"), ["0 2 @2", "0 3 @3"]);
    assert_eq!(rows("consume"), ["0 2 @2", "1 2 @2"]);
}

#[test]
fn results_are_intervals_that_other_rules_can_relate() {
    let case = case("pattern: every a=A -> b=B(k = a.k), emit: {k: a.k}", "A1@0 A2@1 B2@2 A3@3 B1@4 B3@5");
    let emit = json!({"x": "x.k", "y": "y.k", "length": "event_time(y) - event_start(y)", "overlaps": "x.overlaps(y)"});
    let pattern = "every x=Span -> y=Span(during(x, y) or overlaps(x, y))";
    let case =
        case.node("outer", json!({"kind": "pattern", "from": {"Span": "rule"}, "pattern": pattern, "emit": emit}));
    assert_eq!(brief_rows(&case, "outer"), ["2 1 4.0 false @4", "1 3 2.0 true @5"]);
}

#[test]
fn values_of_mixed_types_meet_as_they_do_in_any_comparison() {
    let rule = "rule: {kind: pattern, from: {A: l, B: r}, pattern: every a=A -> b=B(k = a.k), emit: {a: a.k}}";
    let case = Case::new(rule).events("l", "{\"ts\":1,\"k\":5}\n{\"ts\":2,\"k\":6}");
    let case = case.events("r", "{\"ts\":3,\"k\":\"x\"}\n{\"ts\":4,\"k\":6.0}");
    assert_eq!(case.rows("rule"), [json!({"a": 6})]);
}

#[test]
fn what_cannot_be_computed_goes_to_errors() {
    let big = "9223372036854775807";
    let errors = |settings: String| -> Vec<Value> { case(&settings, "A1@0 A1@1 B1@2").rows("rule.errors") };
    assert_eq!(errors(format!("pattern: every a=A -> B(v * {big} > 0)")).len(), 1);
    assert_eq!(errors(format!("pattern: every a=A -> B(v * {big} > a.v)")).len(), 1);
    let failed = errors(format!("pattern: every a=A -> timer:interval(9s), emit: {{x: a.v * {big}}}"));
    assert!(failed.len() == 1 && failed[0]["error"].as_str().unwrap().starts_with("emit x: "), "{failed:?}");
}

#[test]
fn a_runaway_stops_the_run_and_names_its_key() {
    let failure = |settings: &str, events: &str| case(settings, events).run().err().map(|error| error.to_string());
    let settings = "pattern: every a=A -> B, by: [k], max_partial_matches: 2";
    assert_eq!(failure(settings, "A1@0 A2@0 A2@0 A1@0"), None);
    let message = failure(settings, "A1@0 A2@0 A2@0 A2@0").unwrap();
    assert!(message.starts_with("node `rule`: the key `2` holds more than 2 partial matches"), "{message}");
    for pattern in ["every (every A)", "a=A until B", "every a=A and B"] {
        assert!(failure(&format!("pattern: {pattern}, max_partial_matches: 9"), &["A1@0"; 60].join(" ")).is_some());
    }
}

#[test]
fn a_traced_run_explains_matches_and_misses() {
    let case = case("pattern: 'every a=A -> [4] b=A', by: [k], within: 1m", "A1@0 A1@1 A2@1 A1@2 A1@3 A1@4 C1@5");
    let rule = &traced(&case, 1)["rule"];
    assert_eq!(contributors(&rule.rows[0].1), [0, 1, 3, 4, 5]);
    assert_eq!(rule.reasons(Happening::MatchStarted)[0], "1 of 5 steps matched, with a=A");
    assert_eq!(rule.reasons(Happening::MatchAdvanced)[1], "3 of 5 steps matched, with b=A");
    assert_eq!(rule.reasons(Happening::MatchExpired)[0], "4 of 5 steps matched; the 1m limit passed");
    assert_eq!(rule.reasons(Happening::Dropped), ["it fits no step of the pattern"]);
    assert_eq!(rule.table.columns, ["k", "steps matched", "waiting for", "since", "deadline"]);
    let oldest = rule.table.rows.iter().find(|row| row[3] == weir_core::event::Value::Timestamp(0)).unwrap();
    let oldest: Vec<String> = oldest.iter().map(ToString::to_string).collect();
    assert_eq!(oldest, ["1", "4 of 5", "b=A", "1970-01-01T00:00:00Z", "1970-01-01T00:01:00Z"]);
}

#[test]
fn a_traced_absence_names_what_did_not_come_and_what_did() {
    let case = case("pattern: 'every a=A -> (timer:interval(10s) and not B(k = a.k))'", "A1@0 A2@1 B1@9");
    let rule = &traced(&case, 8)["rule"];
    let absence = Cause::Absence { what: "B(k = a.k)".to_owned(), from: SECOND, to: 11 * SECOND };
    assert_eq!((contributors(&rule.rows[0].1), &rule.rows[0].1[1]), (vec![1], &absence));
    let killed = rule.notes.iter().find(|note| note.what == Happening::MatchKilled).unwrap();
    assert_eq!(killed.reason, "1 of 2 steps matched; then came B(k = a.k), which must not");
    assert_eq!(killed.events.iter().map(|event| event.arrival).collect::<Vec<_>>(), [0, 2]);
}
