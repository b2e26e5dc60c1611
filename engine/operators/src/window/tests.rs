mod model;
mod sketches;

use serde_json::{Value, json};
use weir_engine::testing::Case;

/// A window `out` over events given as time in seconds, `k` and `v`.
fn window(settings: &str, events: &[(i64, &str, i64)]) -> Case {
    let lines = events.iter().map(|(seconds, k, v)| format!("{}\n", json!({"ts": seconds * 1000, "k": k, "v": v})));
    over(settings, &lines.collect::<String>())
}

fn over(settings: &str, lines: &str) -> Case {
    Case::new(&format!("out: {{kind: window, from: events, {settings}}}")).events("events", lines)
}

/// The named fields of each result, as a list of lists.
fn picked(case: &Case, names: &[&str]) -> Value {
    case.timed_rows("out").iter().map(|row| names.iter().map(|name| row[*name].clone()).collect::<Value>()).collect()
}

fn problems(settings: &str) -> String {
    window(settings, &[(0, "a", 1)]).problems().join("\n")
}

#[test]
fn months_quarters_and_years_follow_the_calendar() {
    let times = ["2023-12-31T23:30:00Z", "2024-01-15T00:00:00Z", "2024-03-31T22:30:00Z"];
    let lines: String = times.map(|time| format!("{}\n", json!({"ts": time}))).concat();
    let windows = |settings: &str| {
        let rows = over(&format!("{settings}, aggregate: {{n: count(*)}}"), &lines).rows("out");
        let hour = |time: &Value| time.as_str().unwrap()[2..13].replace("T00", "");
        let spans =
            rows.iter().map(|row| format!("{}..{} {}", hour(&row["window_start"]), hour(&row["window_end"]), row["n"]));
        spans.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        windows("type: tumbling, size: 1mo, empty: true"),
        "23-12-01..24-01-01 1, 24-01-01..24-02-01 1, 24-02-01..24-03-01 0, 24-03-01..24-04-01 1"
    );
    assert_eq!(
        windows("type: tumbling, size: 1 quarter, timezone: Europe/Paris"),
        "23-12-31T23..24-03-31T22 2, 24-03-31T22..24-06-30T22 1"
    );
    assert_eq!(windows("type: tumbling, size: 1 year, offset: 3mo 5d"), "23-04-06..24-04-06 3");
    assert_eq!(
        windows("type: hopping, size: 1y, every: 6 months"),
        "23-01-01..24-01-01 1, 23-07-01..24-07-01 3, 24-01-01..25-01-01 2"
    );
    for (settings, words) in [
        ("type: tumbling, size: 1M", "write 1m or 1mo"),
        ("type: hopping, size: 1mo, every: 1d", "both months"),
        ("type: sliding, size: 1mo", "write it in days"),
        ("type: tumbling, size: 1d, offset: 1mo", "moved by months"),
    ] {
        let said = problems(&format!("{settings}, aggregate: {{n: count(*)}}"));
        assert!(said.contains(words) && said.lines().count() == 1, "{settings}: {said}");
    }
}

#[test]
fn a_day_has_25_hours_when_the_clocks_go_back() {
    let first = "2024-11-03T04:00Z".parse::<jiff::Timestamp>().unwrap().as_second();
    let hours: Vec<_> = (0..26).map(|hour| (first + hour * 3600, "a", 0)).collect();
    let days = window("type: tumbling, size: 1d, timezone: America/New_York, aggregate: {n: count(*)}", &hours);
    assert_eq!(picked(&days, &["n"]), json!([[25], [1]]));
}

#[test]
fn an_offset_begins_weeks_on_monday() {
    let weeks = window("type: tumbling, size: 1w, offset: 4d, aggregate: {n: count(*)}", &[(0, "a", 0)]);
    assert_eq!(weeks.rows("out")[0]["window_start"], "1969-12-29T00:00:00Z");
}

#[test]
fn a_huge_value_leaves_no_trace_in_a_moving_mean() {
    let lines = "{\"ts\":0,\"v\":18014398509481984.0}\n{\"ts\":1,\"v\":1.0}\n{\"ts\":2,\"v\":1.0}\n";
    for shape in ["sliding, size: 2 events", "sliding, size: 2ms", "hopping, size: 2 events, every: 1 event"] {
        let means = over(&format!("type: {shape}, aggregate: {{mean: avg(v)}}"), lines).rows("out");
        assert_eq!(means.last().unwrap()["mean"], 1.0, "{shape}");
    }
}

#[test]
fn a_session_that_never_falls_silent_ends_at_its_maximum_length() {
    let hour: Vec<_> = (0..3600).map(|second| (second, "a", 0)).collect();
    let sessions = window("type: session, gap: 60s, max_length: 25m, by: k, aggregate: {n: count(*)}", &hour);
    assert_eq!(
        picked(&sessions, &["n", "window_end"]),
        json!([[1500, 1_500_000], [1500, 3_000_000], [600, 3_659_000]])
    );
}

#[test]
fn big_ids_that_differ_in_the_last_digit_are_two_groups() {
    let lines = "{\"ts\":0,\"id\":228930314431312345}\n{\"ts\":1,\"id\":228930314431312346}\n";
    let counts = over("type: tumbling, size: 1s, by: id, aggregate: {n: count(*)}", lines);
    assert_eq!(picked(&counts, &["id", "n"]), json!([[228930314431312345_i64, 1], [228930314431312346_i64, 1]]));
}

#[test]
fn empty_windows_run_from_the_first_event_to_the_last() {
    let settings = "type: tumbling, size: 10s, empty: true, aggregate: {n: count(*), total: sum(v)}";
    let events = [(5, "a", 1), (12, "b", 2), (49, "b", 3)];
    assert_eq!(
        picked(&window(settings, &events), &["n", "total"]),
        json!([[1, 1], [1, 2], [0, null], [0, null], [1, 3]])
    );
    assert_eq!(
        picked(&window(&format!("{settings}, by: k, ttl: 15s"), &events), &["window_start", "k", "n"]),
        json!([[0, "a", 1], [10_000, "a", 0], [10_000, "b", 1], [20_000, "b", 0], [40_000, "b", 1]])
    );
}

#[test]
fn empty_windows_begin_before_any_event_reaches_the_node() {
    let nodes = "rare: {kind: filter, from: events, where: v > 1}\n\
                 out: {kind: window, from: rare, type: tumbling, size: 1s, empty: true, aggregate: {n: count(*)}}";
    let case = Case::new(nodes).events("events", "{\"ts\":0,\"v\":1}\n{\"ts\":1500,\"v\":2}\n{\"ts\":2000,\"v\":1}\n");
    assert_eq!(picked(&case, &["n"]), json!([[0], [1], [0]]));
}

#[test]
fn early_results_come_when_something_changed_and_are_marked() {
    let events = [(1, "a", 1), (2, "a", 2), (3, "a", 4), (9, "a", 8)];
    let early = |shape: &str| {
        let case = window(&format!("type: {shape}, early: 2s, by: k, aggregate: {{total: sum(v)}}"), &events);
        picked(&case, &["_time", "window_end", "total", "provisional"])
    };
    assert_eq!(
        early("tumbling, size: 10s"),
        json!([[1999, 10_000, 1, true], [3999, 10_000, 7, true], [9999, 10_000, 15, false]])
    );
    assert_eq!(
        early("session, gap: 3s"),
        json!([
            [1999, 4000, 1, true],
            [3999, 6000, 7, true],
            [5999, 6000, 7, false],
            [9999, 12_000, 8, true],
            [11_999, 12_000, 8, false]
        ])
    );
    assert_eq!(
        early("hopping, size: 20s, every: 10s"),
        json!([
            [1999, 10_000, 1, true],
            [1999, 20_000, 1, true],
            [3999, 10_000, 7, true],
            [3999, 20_000, 7, true],
            [9999, 10_000, 15, false],
            [9999, 20_000, 15, true],
            [19_999, 20_000, 15, false]
        ])
    );
}

#[test]
fn a_time_to_live_starts_a_silent_group_afresh() {
    let events = [(0, "a", 1), (9, "a", 2), (18, "a", 4), (28, "a", 8), (29, "a", 16)];
    let totals = |shape: &str| {
        picked(&window(&format!("type: {shape}, ttl: 10s, by: k, aggregate: {{t: sum(v)}}"), &events), &["t"])
    };
    assert_eq!(totals("global"), json!([[1], [3], [7], [8], [24]]));
    assert_eq!(totals("sliding, size: 2 events"), json!([[1], [3], [6], [8], [24]]));
    assert_eq!(totals("tumbling, size: 2 events"), json!([[3], [24]]));
}

#[test]
fn a_result_per_event_may_use_the_event_and_having_sees_the_names() {
    let settings = "type: global, aggregate: {v: max(v), lead: v - avg(v)}, having: v > 1 and count(*) > 1";
    let case = window(settings, &[(0, "a", 1), (1, "a", 5), (2, "a", 3)]);
    assert_eq!(picked(&case, &["v", "lead"]), json!([[5, 2.0], [5, 0.0]]));
}

#[test]
fn a_result_per_window_may_use_its_group_and_bounds() {
    let settings = "type: tumbling, size: 4s, by: k, \
                    aggregate: {name: upper(k), rate: count(*) / (epoch_ms(window_end) - epoch_ms(window_start))}";
    assert_eq!(picked(&window(settings, &[(1, "a", 0)]), &["name", "rate"]), json!([["A", 0.00025]]));
}

#[test]
fn an_overflowing_sum_is_reported_with_its_window() {
    let events = [(0, "a", i64::MAX), (1, "a", 1), (2, "b", 1)];
    let case = window("type: tumbling, size: 10s, by: k, aggregate: {total: sum(v)}", &events);
    assert_eq!(picked(&case, &["k"]), json!([["b"]]));
    let errors = case.rows("out.errors");
    assert_eq!((errors.len(), &errors[0]["k"]), (1, &json!("a")));
    assert!(errors[0]["error"].as_str().unwrap().contains("overflows"), "{errors:?}");
}

#[test]
fn an_event_that_cannot_be_aggregated_counts_nowhere() {
    let lines = "{\"ts\":0,\"v\":1}\n{\"ts\":1,\"v\":[]}\n{\"ts\":2,\"v\":2.5}\n";
    let case = over("type: tumbling, size: 1s, aggregate: {n: count(*), total: sum(v)}", lines);
    assert_eq!(picked(&case, &["n", "total"]), json!([[2, 3.5]]));
    assert_eq!(case.rows("out.errors")[0]["ts"], 1);
    let guarded = over("type: tumbling, size: 1s, aggregate: {total: sum(v) filter (where ts != 1)}", lines);
    assert_eq!(guarded.rows("out.errors"), Vec::<Value>::new());
}

#[test]
fn wrong_settings_are_refused_in_plain_words() {
    for (settings, expected) in [
        ("type: tumbling", "a tumbling window needs `size`"),
        ("type: tumbling, size: 1s, gap: 1s", "`gap` does not apply to a tumbling window; it is for session windows"),
        ("type: hopping, size: 1s, every: 2 events", "both be durations, or both counts"),
        ("type: tumbling, size: 2 events, early: 1s", "tumbling window that counts events"),
        ("type: sliding, size: 1s, ttl: 1s", "`ttl` does not apply"),
        ("type: session, gap: 0s", "more than zero"),
        ("type: hopping, size: 1h, every: 1ms", "in 3600000 windows"),
        ("type: global, by: k", "remembered for ever"),
        ("type: tumbling, size: 1s, having: v > 1", "`v` must be in `by` or inside an aggregate"),
        ("type: tumbling, size: 1s, having: sum(max(v)) > 1", "inside another"),
        ("type: tumbling, size: 1s, having: sum(k) > 1", "`sum` needs numbers, not string"),
    ] {
        let found = problems(&format!("{settings}, aggregate: {{n: count(*)}}"));
        assert!(found.contains(expected), "{settings}: {found}");
    }
    assert!(problems("type: tumbling, size: 1s, by: k, aggregate: {k: max(k)}").contains("already has a field `k`"));
    assert!(problems("type: global, aggregate: {m: median(v)}").contains("keeps its values"));
    assert_eq!(problems("type: global, by: k, ttl: 1h, aggregate: {n: count(*)}"), "");
}
