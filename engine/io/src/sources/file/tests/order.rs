use serde_json::json;

use super::*;

const IN_MS: &str = "time: ts, time_format: epoch_ms";

fn lines(times: &[i64]) -> String {
    times.iter().enumerate().map(|(id, ts)| format!("{{\"ts\":{ts},\"id\":{id}}}\n")).collect()
}

#[test]
fn any_order_comes_out_sorted_with_ties_as_written() {
    let mut random = fastrand::Rng::with_seed(1);
    // With batches of one event this many don't fit in memory, so the sort goes through the disk.
    let shuffled: Vec<i64> = (0..400).map(|_| random.i64(-50..50)).collect();
    for times in [shuffled, (0..150).rev().collect()] {
        let mut ids: Vec<usize> = (0..times.len()).collect();
        ids.sort_by_key(|id| times[*id]);
        let table: String = times.iter().enumerate().map(|(id, ts)| format!("{ts},{id}\n")).collect();
        for bytes in [lines(&times).into_bytes(), gzip(&format!("ts,id\n{table}"))] {
            assert_eq!(column(&source("data", bytes, IN_MS).rows("data"), "id"), json!(ids));
        }
    }
}

#[test]
fn slack_agrees_with_a_plain_model() {
    let mut random = fastrand::Rng::with_seed(2);
    for slack in [0, 3, 1000] {
        let times: Vec<i64> = (0..80).map(|n| n - random.i64(0..8)).collect();
        let mut newest = i64::MIN;
        let mut on_time = Vec::new();
        let mut late = Vec::new();
        for (id, &time) in times.iter().enumerate() {
            newest = newest.max(time);
            if time < newest - slack { late.push(json!([newest, id])) } else { on_time.push((time, id)) }
        }
        on_time.sort();
        let case = source("a.jsonl", lines(&times), &format!("{IN_MS}, slack: {slack}ms, fields: {{id: int}}"));
        let placed =
            |port| -> Value { case.timed_rows(port).iter().map(|row| json!([row["_time"], row["id"]])).collect() };
        assert_eq!((placed("data"), placed("data.late")), (json!(on_time), json!(late)), "slack {slack}");
    }
}

#[test]
fn a_patterns_files_are_merged_by_time_whatever_their_columns() {
    for slack in ["auto", "0s"] {
        let case = Case::new(&format!("data: {{kind: file, path: 'in/*', {IN_MS}, slack: {slack}}}"))
            .file("in/a.csv", "ts,v\n1,1\n4,4\nsoon,9\n6,6\n")
            .file("in/b.csv.gz", gzip("v;ts;note\n2,5;2;x\n4,5;4;y\n"))
            .file("in/c.csv", "")
            .file("in/.hidden", "ts,v\n0,0\n");
        assert_eq!(types(&case), "ts:int v:float note:string");
        assert_eq!(column(&case.rows("data"), "v"), json!([1.0, 2.5, 4.0, 4.5, 6.0]));
        let errors = case.rows("data.errors");
        assert_eq!((&errors[0]["file"], &errors[0]["line"]), (&json!("in/a.csv"), &json!(4)));
    }
}

#[test]
fn more_files_than_may_be_open_are_still_merged() {
    let mut case = Case::new(&format!("data: {{kind: file, path: '*.jsonl', {IN_MS}, slack: 0s, fields: {{}}}}"));
    for file in 0..140 {
        case = case.file(&format!("{file}.jsonl"), lines(&[file, 140 + file]));
    }
    assert_eq!(column(&case.rows("data"), "ts"), json!((0..280).collect::<Vec<_>>()));
}

#[test]
fn events_without_a_time_are_numbered_across_files() {
    let case = Case::new("data: {kind: file, path: '*.txt'}").file("a.txt", "one\n\ntwo\n").file("b.txt", "three");
    let printed = case.printed("from: data, time_field: n, time_format: epoch_us, format: csv").0;
    assert_eq!(printed, "line,n\none,1\ntwo,2\nthree,3\n");
}

#[test]
fn times_without_a_year_roll_over_and_meet_a_real_leap_day() {
    let text = "Dec 31 23:59:59 host app: a\nJan  1 00:00:01 host app: b\nFeb 29 00:00:00 host app: c\n";
    let times = |settings| {
        let printed = source("auth.log", text, settings).printed("from: data, time_field: at").0;
        column(&printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>(), "at")
    };
    assert_eq!(times(""), json!(["2003-12-31T23:59:59Z", "2004-01-01T00:00:01Z", "2004-02-29T00:00:00Z"]));
    assert_eq!(times("year: 2023")[2], "2024-02-29T00:00:00Z");
}

#[test]
fn local_times_follow_the_clock_change() {
    let text = "day,clock\n03.11.2024,00:30\n03.11.2024,01:00\n03.11.2024,01:30\n03.11.2024,01:00\n03.11.2024,01:30\n";
    let rows = source("a.csv", text, "time: [day, clock], timezone: America/New_York").timed_rows("data");
    let expected: Vec<i64> = (0..5).map(|n| 1_730_608_200_000 + n * 1_800_000).collect();
    assert_eq!(column(&rows, "_time"), json!(expected));
}

#[test]
fn a_date_that_can_be_read_both_ways_needs_a_setting() {
    let first_time = |text, settings| source("a.csv", text, settings).timed_rows("data")[0]["_time"].clone();
    let text = "day,v\n01/02/1970,1\n";
    assert_problem(&source("a.csv", text, "time: day"), "set `time_format` to `day_first` or `month_first`");
    let declared = source("a.csv", text, "fields: {day: timestamp}").rows("data.errors");
    assert!(declared[0]["error"].as_str().unwrap().contains("set `time_format`"));
    assert_eq!(first_time(text, "time: day, time_format: month_first"), 86_400_000);
    assert_eq!(first_time("day,v\n02/01/1970,1\n13/01/1970,2\n", "time: day"), 86_400_000);
}
