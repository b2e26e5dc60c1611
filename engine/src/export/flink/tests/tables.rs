//! What the export says of changing tables, queries, decimals and live time.

use super::{EVENTS, after_events, remarks};
use crate::{
    export::flink::{
        FlinkExport,
        FlinkStatus::{self, Differs, Refused},
    },
    testing::Case,
};

const TOTALS: &str = "totals: {kind: aggregate, from: events, by: user, aggregate: {n: count(*), x: max(x)}}";

fn with_totals(nodes: &str) -> Case {
    Case::new(&format!("{TOTALS}\n{nodes}")).events("events", EVENTS)
}

#[track_caller]
fn assert_only_remark(case: &Case, status: FlinkStatus, words: &str) {
    let remarks = remarks(case);
    let is_so =
        matches!(&remarks[..], [(node, found, text)] if node == "out" && *found == status && text.contains(words));
    assert!(is_so, "expected {status:?} with `{words}`: {remarks:?}");
}

#[track_caller]
fn exact_sql(case: &Case) -> String {
    assert_eq!(remarks(case), []);
    FlinkExport::of(&case.pipeline(), false).sql().unwrap().to_owned()
}

#[test]
fn a_table_that_flink_would_keep_otherwise_is_named_at_its_node() {
    let window = "kind: window, from: events, by: user";
    for (settings, status, words) in [
        ("kind: aggregate, from: events, by: user, ttl: 1h", Refused, "without withdrawing"),
        ("kind: latest, from: events, by: user, ttl: 1h", Refused, "without withdrawing"),
        ("kind: rank, from: events, by: user, limit: 1, ttl: 1h", Refused, "without withdrawing"),
        ("kind: distinct, from: totals, ttl: 1h", Refused, "without withdrawing"),
        ("kind: join, from: {a: events, b: events}, where: a.n = b.n, ttl: 1h", Refused, "without withdrawing"),
        (&format!("{window}, type: tumbling, size: 1s, revise: 1m"), Refused, "each result once"),
        (&format!("{window}, type: cumulating, size: 5s, every: 2s"), Refused, "whole steps"),
        (&format!("{window}, type: cumulating, size: 1mo, every: 1d"), Refused, "months"),
        ("kind: aggregate, from: totals, aggregate: {s: sum(x)}", Differs, "leave the table"),
        ("kind: aggregate, from: totals, aggregate: {s: last(x)}", Refused, "`last` needs each row's time"),
        ("kind: rank, from: totals, order: n desc, limit: 1", Differs, "may put another first"),
        ("kind: rank, from: totals, order: n desc, limit: 1, ties: share", Refused, "a rank of its own"),
        ("kind: changelog, from: totals", Refused, "by other changes"),
        ("kind: over, from: totals, order: n, set: {s: sum(n)}", Refused, "use `rank`"),
        ("kind: delay, from: events, for: 1s", Refused, "no equal of a `delay`"),
        ("kind: final, from: totals, order: n", Differs, "in any order"),
        ("kind: map, from: events, set: {d: x::decimal}", Refused, "`d` is a `decimal`"),
        ("kind: filter, from: events, where: x::decimal * 3 = 1.5", Refused, "`decimal`"),
        ("kind: map, from: events, set: {d: \"coalesce(x::decimal, any)\"}", Refused, "`decimal`"),
        ("kind: file, path: events.jsonl, fields: {x: decimal}", Refused, "`x` is a `decimal`"),
        (
            "kind: sql, from: events, query: 'select sum(n) over (order by x) as s from events'",
            Refused,
            "its `over` step",
        ),
    ] {
        assert_only_remark(&after_events(&format!("{TOTALS}\nout: {{{settings}}}")), status, words);
    }
}

#[test]
fn a_sink_is_refused_where_flink_cannot_write_the_table() {
    let final_file = "out: {kind: file, path: out.jsonl, final: true, from: last}";
    for (nodes, words) in [
        ("out: {kind: file, from: totals, path: out.jsonl}", "set `final: true`"),
        ("out: {kind: stdout, from: totals, time_field: at}", "`time_field` needs each row's time"),
        (
            "users: {kind: map, from: events, emit: {user: user}}\nonce: {kind: distinct, from: users}\n\
             out: {kind: stdout, from: once, time_field: at}",
            "none after `once`",
        ),
        (
            &format!("last: {{kind: latest, from: events, by: user}}\n{final_file}"),
            "`last` goes by the time or the order",
        ),
        (
            &format!(
                "slow: {{kind: file, path: events.jsonl, time: ts, slack: 1s}}\n\
                 last: {{kind: aggregate, from: slow, by: user}}\n{final_file}"
            ),
            "`slow` has a `slack`",
        ),
    ] {
        assert_only_remark(&with_totals(nodes), Refused, words);
    }
}

#[test]
fn a_join_without_bounds_keeps_every_pair_and_has_no_watermark() {
    let pairs = "{kind: join, from: {a: events, b: events}, where: a.user = b.user, emit: {n: a.n}}";
    assert!(
        exact_sql(&after_events(&format!("out: {pairs}")))
            .contains("INNER JOIN `out.right` AS r ON (l.`user` = r.`user`)")
    );
    let windows =
        after_events(&format!("pairs: {pairs}\nout: {{kind: window, from: pairs, type: tumbling, size: 1s, by: n}}"));
    assert_only_remark(&windows, Refused, "cannot follow the pairs of `pairs`");
}

#[test]
fn only_a_final_table_that_is_written_makes_a_batch_job() {
    let is_batch = |nodes| exact_sql(&with_totals(nodes)).contains("'execution.runtime-mode' = 'batch'");
    assert!(is_batch("out: {kind: file, from: totals, path: out.jsonl, final: true}"));
    assert!(!is_batch("out: {kind: stdout, from: totals}\nunread: {kind: final, from: totals}"));
    assert!(!is_batch("out: {kind: stdout, from: events, final: true}"));
}

#[test]
fn a_key_that_survives_a_map_settles_the_ties_of_a_rank() {
    let ranked = |who: &str| {
        after_events(&format!(
            "{TOTALS}\nnamed: {{kind: map, from: totals, emit: {{who: '{who}', n: n, x: x}}}}\n\
             out: {{kind: rank, from: named, order: 'n desc, who', limit: 1}}"
        ))
    };
    assert!(exact_sql(&ranked("user")).contains("ROW_NUMBER()"));
    assert_only_remark(&ranked("left(user, 1)"), Differs, "may put another first");
}

#[test]
fn a_query_and_a_final_sink_each_get_one_verdict() {
    let case = with_totals(
        "query: {kind: sql, from: totals, query: 'select n + 1 as m, count(*) as k from totals where x > 0 group by 1'}
out: {kind: stdout, from: query, final: true}",
    );
    let export = FlinkExport::of(&case.pipeline(), false);
    let nodes: Vec<&str> = export.verdicts().iter().map(|verdict| verdict.node.as_str()).collect();
    assert_eq!(nodes, ["events", "totals", "query", "out"]);
}

#[cfg(feature = "kafka")]
#[test]
fn a_kafka_source_names_what_live_time_does_otherwise() {
    let window = "kind: window, type: tumbling, size: 1s, by: user";
    let latest = "kind: latest, by: user";
    let count = "kind: aggregate, by: user, aggregate: {n: count(*)}";
    let case = |time: &str, step: &str| {
        Case::new(&format!(
            "out: {{kind: kafka, brokers: 'kafka.example:9092', topic: t, fields: {{user: string, ts: int}}, {time}}}
users: {{kind: map, from: out, emit: {{user: user}}}}
step: {{from: users, {step}}}
print: {{kind: stdout, from: step}}"
        ))
    };
    assert_only_remark(&case("time: ts", window), Refused, "Weir learns how long to wait");
    assert_only_remark(&case("time: ts", latest), Differs, "orders it by its own time");
    assert_only_remark(&case("start: latest", latest), Differs, "by partition and offset");
    assert_only_remark(&case("time: ts, slack: 1s", window), Differs, "windows stay open");
    assert_only_remark(&case("time: ts, slack: 1s", count), Differs, "a silence makes late");
    exact_sql(&case("time: ts", count));
    exact_sql(&case("time: ts, slack: 1s, idle: off", window));
}

#[cfg(feature = "kafka")]
#[test]
fn a_table_goes_to_kafka_as_upserts() {
    let sink = |key: &str| {
        with_totals(&format!("out: {{kind: kafka, from: totals, brokers: 'kafka.example:9092', topic: t, key: {key}}}"))
    };
    let sql = exact_sql(&sink("user"));
    assert!(sql.contains("'connector' = 'upsert-kafka'") && sql.contains("PRIMARY KEY (record_key)"), "{sql}");
    assert_only_remark(&sink("n"), Differs, "several rows with one key");
}
