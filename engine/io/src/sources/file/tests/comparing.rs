//! A table's cells compare alike whether their types are known in advance, as in a file, or not, as on a stream.

use std::sync::Arc;

use serde_json::json;
use weir_core::{
    event::{Batch, Key, Record, Schema, json::text_of, time_text::TimeReader, zone::parse_zone},
    expr::{Checker, Dialect, EventExpr, Params, parse},
};

use super::*;

/// The expression's values on a table that is timed by `ts`, after checking that a live source's are the same.
#[track_caller]
fn values(table: &str, zone: &str, expression: &str) -> Value {
    let case = source("a.csv", table, &format!("time: ts, timezone: {zone}"))
        .node("out", json!({"kind": "map", "from": "data", "emit": {"v": expression}}))
        .node("times", json!({"kind": "map", "from": "data", "emit": {"t": "epoch_us(event_time())"}}));
    let of_file = column(&case.rows("out"), "v");
    let schema = Arc::new(Schema::unknown().with_times_read_by(&TimeReader::new(parse_zone(zone).unwrap())));
    let record = |(row, time): (&Value, Value)| {
        Record::of_json(Key::of_event(time["t"].as_i64().unwrap(), 0, 0), row.to_string())
    };
    let records: Vec<Record> = case.rows("data").iter().zip(case.rows("times")).map(record).collect();
    let ast = parse(expression, Dialect::Sql, &Params::default()).unwrap();
    let live = EventExpr::compile(&ast, &schema, &mut Checker::new(Dialect::Sql)).expect(expression);
    let live = live.evaluate(&Batch::from_records(&schema, &records));
    let value = |row| serde_json::from_str::<Value>(&text_of(&live.get(row).unwrap())).unwrap();
    assert_eq!((0..records.len()).map(value).collect::<Value>(), of_file, "{expression}");
    of_file
}

const GERMAN: &str = "ts,due\n31.03.2024 10:00,01.04.2024\n01.04.2024 00:30,15.03.2024\n";
const AMERICAN: &str = "ts,due\n12/25/2023,01/02/2024\n01/02/2024,12/01/2023\n";

#[test]
fn times_in_text_are_ordered_as_times() {
    for table in [GERMAN, AMERICAN] {
        assert_eq!(values(table, "Europe/Berlin", "due > ts"), json!([true, false]));
    }
    assert_eq!(values(GERMAN, "Europe/Berlin", "ts >= '2024-04-01'"), json!([false, true]));
    assert_eq!(values(GERMAN, "Europe/Berlin", "'2024-03-31T23:00Z' > ts"), json!([true, true]));
    assert_eq!(values(GERMAN, "UTC", "greatest(ts, due)"), json!(["01.04.2024", "01.04.2024 00:30"]));
    assert_eq!(values(AMERICAN, "UTC", "ts between '2024-01-01' and '2024-01-31'"), json!([false, true]));
    assert_eq!(values(AMERICAN, "UTC", "trim(ts) not between '2024-01-01' and '2024-01-31'"), json!([true, false]));
    let iso = "ts,n\n2023-02-28T23:00:00-05:00,1\n2023-03-01T01:00:00Z,2\n2023-04-01T00:00:00Z,3\n";
    assert_eq!(values(iso, "UTC", "ts > '2023-03-01 02:00'"), json!([false, true, true]));
    let spelled = "ts,n\n15/Mar/2024:12:30:00 +0100,1\n2024-03-15T15:00:00Z,2\n";
    assert_eq!(values(spelled, "UTC", "ts >= '2024-03-15 12:00'"), json!([false, true]));
}

#[test]
fn other_text_is_ordered_as_text() {
    let table = "ts,a,b\n1,1.10.20,2.10.19\n2,zoe,ann\n3,04-05-06,05-04-03\n";
    assert_eq!(values(table, "UTC", "a < b"), json!([true, false, true]));
    assert_eq!(values(table, "UTC", "a >= '2024-01-01'"), json!([false, true, false]));
    assert_eq!(values(GERMAN, "UTC", "due::string > ts"), json!([false, true]));
}

#[test]
fn extremes_and_rankings_of_times_keep_their_text() {
    let aggregate = json!({
        "min": "min(due)", "max": "max(due)", "by": "max_by(ts, due)", "all": "string_agg(due, ' ' order by due)"
    });
    let window = json!({"kind": "window", "from": "data", "type": "tumbling", "size": "100y", "aggregate": aggregate});
    let row = &source("a.csv", AMERICAN, "time: ts").node("out", window).rows("out")[0];
    let found = ["min", "max", "by", "all"].map(|name| row[name].as_str().unwrap());
    assert_eq!(found, ["12/01/2023", "01/02/2024", "12/25/2023", "12/01/2023 01/02/2024"]);
    let top = json!({"kind": "top", "from": "data", "order": "due desc", "limit": 1});
    let case = source("a.csv", "ts,due\n1,31.03.2024\n1,01.04.2024\n", "time: ts").node("out", top);
    assert_eq!(column(&case.rows("out"), "due"), json!(["01.04.2024"]));
}

#[test]
fn results_keep_the_order_of_their_sources_dates() {
    let aggregate = json!({"latest": "max(ts)", "days": "(max(ts) - min(ts)) / 1d"});
    let window = json!({
        "kind": "window", "from": "data", "type": "tumbling", "size": "100y", "aggregate": aggregate,
        "having": "latest < '2024-01-15'"
    });
    let filter = json!({"kind": "filter", "from": "all", "where": "latest < '2024-01-15'"});
    let rows = source("a.csv", AMERICAN, "time: ts").node("all", window).node("out", filter).rows("out");
    assert_eq!(column(&rows, "days"), json!([8.0]));
}

#[test]
fn the_difference_of_two_times_is_a_duration() {
    let table = "ts,end\n2024-03-31 00:30,2024-03-31 04:30\n2024-04-01 23:30,2024-04-02 01:00\n2024-04-03 00:00,\n";
    let of = |expression| values(table, "Europe/Berlin", expression);
    assert_eq!(of("end - ts > interval 2 hour"), json!([true, false, null]));
    assert_eq!(of("end - ts - 1h between 0s and 1h"), json!([false, true, null]));
    assert_eq!(of("(end - ts) / 1h"), json!([3.0, 1.5, null]));
    assert_eq!(of("end - ts"), json!([10_800.0, 5400.0, null]));
    assert_eq!(of("extract(epoch from end - ts)"), json!([10_800.0, 5400.0, null]));
    assert_eq!(of("ts - '2024-04-01' > 1d"), json!([false, false, true]));
}

#[test]
fn constants_take_the_type_of_a_number_or_a_bool() {
    let table = "ts,ms,x,ok\n1,9,2.0,true\n2,100,2.5,false\n3,25,1.0,true\n";
    let of = |expression| values(table, "UTC", expression);
    assert_eq!(of("ms > '20'"), json!([false, true, true]));
    assert_eq!(of("ms between '10' and '200'"), json!([false, true, true]));
    assert_eq!(of("x = '2'"), json!([true, false, false]));
    assert_eq!(of("x in ('1', '2')"), json!([true, false, true]));
    for expression in ["ok = 1", "0 != ok", "ok in (1)", "ok = 'TRUE'"] {
        assert_eq!(of(expression), json!([true, false, true]));
    }
}

#[test]
fn a_path_in_by_finds_both_spellings() {
    let lines = r#"{"log":{"level":"error"}}
{"log":{"level":"info"}}
{"log.level":"error"}"#;
    let dedup = json!({"kind": "dedup", "from": "data", "by": ["log.level"], "within": "1h"});
    let rows = source("a.jsonl", lines, "").node("out", dedup).rows("out");
    assert_eq!(column(&rows, "log"), json!([{"level": "error"}, {"level": "info"}]));
}
