//! Esper's reporting policy. SQL's is tested with the `match` node.

use serde_json::json;
use weir_engine::testing::Case;

/// For events a second apart, each result as `first id-last id@second`.
fn matches(stream: &str, clauses: &str, values: &[i64]) -> Vec<String> {
    let statements = format!(
        "create schema E(id int, v int);
        @name('out') select a as a, z as z from {stream} match_recognize (
            measures first(A.id) as a, coalesce(last(Z.id), -1) as z {clauses});"
    );
    let line = |(v, id): (&i64, i64)| format!("{}\n", json!({"ts": id * 1000, "type": "E", "id": id, "v": v}));
    let node = json!({"kind": "epl", "from": "events", "type_field": "type", "statements": statements});
    let case = Case::new("").events("events", values.iter().zip(0..).map(line).collect::<String>()).node("rule", node);
    let rows = case.timed_rows("rule.out");
    rows.iter().map(|row| format!("{}-{}@{}", row["a"], row["z"], row["_time"].as_i64().unwrap() / 1000)).collect()
}

const DEFINE: &str = "define A as A.v = 0, Z as Z.v = 1";

#[test]
fn the_skip_mode_decides_among_matches_that_end_together_and_those_that_grow() {
    let skipping = |mode: &str| matches("E", &format!("{mode} pattern (A+ Z+) {DEFINE}"), &[0, 0, 1, 1]);
    assert_eq!(skipping(""), ["0-2@2"]);
    assert_eq!(skipping("all matches"), ["0-2@2", "1-2@2"]);
    assert_eq!(skipping("after match skip to next row"), ["0-2@2", "1-2@2"]);
    assert_eq!(skipping("after match skip to current row"), ["0-2@2", "1-2@2", "0-3@3", "1-3@3"]);
}

#[test]
fn a_later_first_row_takes_over_when_an_earlier_leaves_the_window() {
    assert_eq!(matches("E#length(3)", &format!("pattern (A+ Z) {DEFINE}"), &[0, 0, 0, 0, 1]), ["2-4@4"]);
    assert_eq!(matches("E#time(2 sec)", &format!("pattern (A+ Z) {DEFINE}"), &[0, 0, 0, 0, 1]), ["3-4@4"]);
}

#[test]
fn an_interval_holds_the_longest_match_and_then_skips_past_it() {
    let clauses = format!("pattern (A+ Z*) interval 4 sec {DEFINE}");
    assert_eq!(matches("E", &clauses, &[0, 0, 1, 1, 1, 0, 1, 2]), ["0-3@4", "5-6@9"]);
}
