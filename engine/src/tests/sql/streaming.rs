//! The parts of SQL that go by event time, withdraw nothing, and forget.

use super::{case, plan, table};

/// The query gives this table through nodes of these kinds, with no warning of unbounded state and no changes.
#[track_caller]
fn assert_streams(query: &str, kinds: &[&str], expected: &str) {
    assert_eq!(plan(query), kinds, "{query}");
    assert_eq!(table(query), expected, "{query}");
    assert!(!case(query).text("q").contains("_change"), "{query}");
    assert!(case(query).problems().iter().all(|problem| !problem.contains("forgotten")), "{query}");
}

#[test]
fn grouped_windows_are_window_nodes() {
    let grouped =
        |from: &str| format!("select window_start as s, window_end as e, count(*) as n from {from} group by all");
    let cases = [
        ("tumble(orders, ts, interval 10 seconds)", "00:00,00:10,2; 00:10,00:20,2; 00:40,00:50,1"),
        (
            "table(tumble(table orders, descriptor(ts), interval '30' second, interval '5' second))",
            "59:35,00:05,2; 00:05,00:35,2; 00:35,01:05,1",
        ),
        ("hop(orders, ts, 20s, 40s)", "59:40,00:20,4; 00:00,00:40,4; 00:20,01:00,1; 00:40,01:20,1"),
        ("cumulate(orders, ts, 10s, 20s)", "00:00,00:10,2; 00:00,00:20,4; 00:40,00:50,1; 00:40,01:00,1"),
        ("session(orders, ts, 5s)", "00:01,00:09,2; 00:12,00:18,2; 00:40,00:45,1"),
    ];
    for (from, expected) in cases {
        assert_streams(&grouped(from), &["window"], &format!("s,e,n; {expected}"));
        // By a time that is not the events' own, the same table comes from plain groups.
        if !from.starts_with("session") {
            let copied = from.replace("orders", "(select ts + 0s as ts from orders)");
            assert_eq!(table(&(grouped(&copied) + " order by e")), format!("s,e,n; {expected}"), "{copied}");
        }
    }
}

#[test]
fn the_best_of_each_window_needs_no_table() {
    let query = "select user, total from (select window_end, user, sum(amount) as total from tumble(orders, ts, 30s) group by all)
        qualify row_number() over (partition by window_end order by total desc) = 1";
    assert_streams(query, &["window", "top"], "user,total; ann,35; cy,");
}

#[test]
fn joins_by_time_forget() {
    let query = "select o.id, paid from orders o join payments p on p.id = o.id and p.ts between o.ts and o.ts + interval 10 seconds";
    assert_streams(query, &["join"], "id,paid; 1,10");
    assert_eq!(
        table("select o.id, paid from orders o asof join payments p on o.ts >= p.ts where o.id > 3"),
        "id,paid; 4,10; 5,1"
    );
}

#[test]
fn match_recognize_is_a_match_node() {
    let query = "select user, low, high from orders match_recognize (partition by USER order by ts
        measures DOWN.amount as low, UP.AMOUNT as high one row per match after match skip past last row
        pattern (START DOWN UP) within interval 1 minute define DOWN as amount < prev(amount), UP as amount > START.amount)";
    assert_streams(query, &["match"], "user,low,high; ann,5,20");
}
