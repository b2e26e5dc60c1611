//! What the kinds of changing tables give. Random queries test them too, among the engine's tests of `sql`.

use serde_json::Value;
use weir_engine::testing::Case;

/// Each change as its time, its sign, and its other values.
fn changes(nodes: &str, events: &str) -> Vec<String> {
    let rows = Case::new(nodes).events("events", events).timed_rows("out");
    let line = |row: &Value| {
        let cells = row.as_object().unwrap().iter().filter(|(name, _)| !name.starts_with('_') && *name != "ts");
        let sign = row["_change"].as_i64().map_or("", |sign| if sign > 0 { "+" } else { "-" });
        format!(
            "{} {sign}{}",
            row["_time"],
            cells.map(|(_, value)| value.to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
        )
    };
    rows.iter().map(line).collect()
}

const SPENDING: &str = r#"
    {"ts":1,"user":"a","amount":1}
    {"ts":2,"user":"a","amount":2}
    {"ts":2,"user":"a","amount":3}
    {"ts":3,"user":"b","amount":9}
    {"ts":4,"user":"b","amount":0}"#;
const TOTALS: &str = "{kind: aggregate, from: events, by: [user], aggregate: {total: sum(amount)}";

#[test]
fn an_instant_gives_only_its_net_changes() {
    assert_eq!(changes(&format!("out: {TOTALS}}}"), SPENDING), ["1 +a 1", "2 -a 1", "2 +a 6", "3 +b 9"]);
}

#[test]
fn a_silent_group_is_withdrawn_in_the_last_microsecond_of_its_ttl() {
    assert_eq!(
        changes(
            &format!("out: {TOTALS}, ttl: 10ms}}"),
            &format!("{SPENDING}\n{}", r#"{"ts":13,"user":"a","amount":7}"#)
        )[3..6],
        ["3 +b 9", "11 -a 6", "13 +a 7"]
    );
}

#[test]
fn a_keyed_changelog_has_updates_and_deletions() {
    let nodes = format!(
        "totals: {TOTALS}, having: total < 9 or count(*) < 2}}\nout: {{kind: changelog, from: totals, key: [user]}}"
    );
    assert_eq!(changes(&nodes, SPENDING), ["1 +a 1", "2 +a 6", "3 +b 9", "4 -b 9"]);
}

#[test]
fn debezium_envelopes_make_a_table() {
    let events = r#"
        {"ts":1,"op":"r","before":null,"after":{"id":1,"city":"Oslo"}}
        {"ts":2,"payload":{"op":"u","before":null,"after":{"id":1,"city":"Rome"}}}
        {"ts":3,"op":"d","before":{"id":1},"after":null}"#;
    let nodes = "out: {kind: debezium, from: events, key: [id], fields: {id: int, city: string}}";
    assert_eq!(changes(nodes, events), ["1 +1 Oslo", "2 -1 Oslo", "2 +1 Rome", "3 -1 Rome"]);
}

#[test]
fn a_late_event_revises_its_window_for_a_while() {
    let events =
        [(1, 1), (12, 2), (3, 4), (40, 8), (4, 16)].map(|(ts, v)| format!("{{\"ts\":{ts},\"v\":{v}}}\n")).concat();
    let nodes = "
        events: {kind: file, path: events.jsonl, time: ts, time_format: epoch_ms, slack: 0s}
        sums: {kind: window, from: [events, events.late], type: tumbling, size: 10ms, revise: 15ms, aggregate: {v: sum(v)}}
        out: {kind: map, from: sums, emit: {v: v}}";
    let case = Case::new(nodes).file("events.jsonl", events);
    let signed = |row: &Value| row["v"].as_i64().unwrap() * row["_change"].as_i64().unwrap();
    assert_eq!(case.rows("out").iter().map(signed).collect::<Vec<_>>(), [1, -1, 5, 2, 8]);
    assert_eq!(case.rows("sums.late").len(), 1);
}

#[test]
fn retime_sorts_by_the_inner_time() {
    let events = r#"
        {"ts":100,"inner":"1970-01-01T00:00:00.030Z","n":1}
        {"ts":101,"inner":"1970-01-01T00:00:00.010Z","n":2}
        {"ts":102,"inner":"1970-01-01T00:00:00.020Z","n":3}"#;
    let nodes = "timed: {kind: retime, from: events, time: inner}\nout: {kind: map, from: timed, emit: {n: n}}";
    assert_eq!(changes(nodes, events), ["10 2", "20 3", "30 1"]);
}

const COUNTDOWN: &str = "
    out: {kind: map, from: [events, again], emit: {n: n - 1}}
    more: {kind: filter, from: out, where: n <> 0}
    again: {kind: delay, from: more, for: 10ms, max_rounds: 50}";

#[test]
fn a_delay_closes_a_loop() {
    assert_eq!(changes(COUNTDOWN, "{\"ts\":0,\"n\":3}\n{\"ts\":15,\"n\":1}"), ["0 2", "10 1", "15 0", "20 0"]);
}

#[test]
fn a_runaway_loop_is_stopped_by_name() {
    let case = Case::new(&format!("{COUNTDOWN}\n    print: {{kind: stdout, from: out}}"))
        .events("events", r#"{"ts":0,"n":-1}"#);
    let error = case.run().unwrap_err().to_string();
    assert!(error.contains("again") && error.contains("50"), "{error}");
}

#[test]
fn what_needs_events_refuses_a_changing_table() {
    let nodes = format!("totals: {TOTALS}, ttl: 1h}}\nout: {{kind: throttle, from: totals, every: 1s}}");
    let problems = Case::new(&nodes).events("events", SPENDING).problems();
    assert!(problems.iter().any(|problem| problem.contains("changelog")), "{problems:?}");
}

#[test]
fn sqlite_follows_a_changing_table() {
    let nodes = format!(
        "totals: {TOTALS}, having: total < 9 or count(*) < 2}}\nsave: {{kind: sqlite, from: totals, path: out.db, table: totals, key: [user], batch: 1}}"
    );
    let case = Case::new(&nodes).events("events", SPENDING);
    case.run().unwrap();
    let read = format!(
        "out: {{kind: lookup, from: events, path: {}, table: totals, match: {{user: user}}}}",
        case.folder().join("out.db").display()
    );
    let totals: Vec<_> =
        Case::new(&read).events("events", SPENDING).rows("out").iter().map(|row| row["total"].as_i64()).collect();
    assert_eq!(totals, [Some(6), Some(6), Some(6), None, None]);
}

#[test]
fn a_final_table_has_one_order_whether_it_comes_at_once_or_change_by_change() {
    let event = |n: u32| format!(r#"{{"ts":{n},"a":{},"b":"same","c":1.5,"d":{}}}"#, n % 3, n * 7 % 10);
    let nodes = "rows: {kind: aggregate, from: events, by: [a, b, c, d], aggregate: {n: count(*)}}
out: {kind: final, from: rows}";
    let rows = Case::new(nodes).events("events", (0..45).map(event).collect::<Vec<_>>().join("\n")).rows("out");
    let order: Vec<_> = rows.iter().map(|row| (row["a"].as_u64().unwrap(), row["d"].as_u64().unwrap())).collect();
    assert_eq!(order, (0..3).flat_map(|a| (0..10).map(move |d| (a, d))).collect::<Vec<_>>());
}

#[test]
fn a_large_final_table_is_written_whole_and_in_order() {
    let nodes = "numbers: {kind: map, from: events, emit: {n: 'range(0, 40000)'}}
each: {kind: explode, from: numbers, field: n}
sorted: {kind: final, from: each, order: n desc}
out: {kind: file, from: sorted, path: out.csv}";
    let case = Case::new(nodes).events("events", r#"{"ts":0}"#);
    weir_engine::Run::start(&case.pipeline(), Default::default()).unwrap().finish().unwrap();
    let expected: String = (0..40_000).rev().map(|n| format!("{n}\n")).collect();
    assert!(std::fs::read_to_string(case.folder().join("out.csv")).unwrap() == format!("n\n{expected}"));
}
