//! Several files that are read together.

use serde_json::json;

use super::*;

fn files(pattern: &str, settings: &str, files: &[(&str, &str)]) -> Case {
    let case = Case::new(&format!("data: {{kind: file, path: '{pattern}', {settings}}}"));
    files.iter().fold(case, |case, (name, text)| case.file(name, text))
}

#[test]
fn folders_that_name_a_key_and_a_value_give_fields() {
    let parts = [
        ("data/site=St%2FMary/day=9/part.csv", "t,v\n1,5\n"),
        ("data/site=__HIVE_DEFAULT_PARTITION__/day=10/part.jsonl", r#"{"t":2,"v":6}"#),
        ("data/site=north/part.csv", "t,v,site\n3,7,own\n"),
        ("data/_SUCCESS", ""),
    ];
    let case = files("data/**/*", "time: t, file_field: file", &parts);
    let rows = case.rows("data");
    assert_eq!(column(&rows, "site"), json!(["St/Mary", null, "own"]));
    assert_eq!(column(&rows, "day"), json!([9, 10, null]));
    assert_eq!(rows[2]["file"], "data/site=north/part.csv");
    assert_eq!(files("data/*/day=9/*", "fields: {day: string}", &parts).rows("data")[0]["day"], "9");
    assert_problem(&files("data/*/day=9/*", "fields: {site: int}", &parts), "should be an int, but is `St/Mary`");
}

#[test]
fn one_file_settles_what_another_leaves_open() {
    let days = [
        ("1.csv", "day;v\n02/01/1970;1.250\n"),
        ("2.csv", "day;v\n13/01/1970;2,5\n"),
        ("3.txt", "day;v\n01/14/1970;1\n"),
    ];
    let rows = files("*.csv", "time: day", &days).timed_rows("data");
    assert_eq!((&rows[0]["_time"], &rows[0]["v"]), (&json!(86_400_000), &json!(1250.0)));
    assert_problem(&files("?.*", "time: day", &days), "`02/01/1970` could have the day or the month first");
}

#[test]
fn a_folder_may_give_the_date() {
    let parts = [("date=1970-01-02/a.csv", "clock\n00:00:01\n"), ("date=1970-01-01/a.csv", "clock\n00:00:02\n")];
    assert_eq!(
        column(&files("*/a.csv", "time: [date, clock]", &parts).timed_rows("data"), "_time"),
        json!([2000, 86_401_000])
    );
}

/// The events' dates, for logs with lines of these days.
fn dates(logs: &[(&str, &[&str])]) -> Vec<String> {
    let text = |days: &[&str]| days.iter().map(|day| format!("{day} 10:00:00 web app: hello\n")).collect::<String>();
    let case = logs.iter().fold(files("*log*", "year: 2026", &[]), |case, (name, days)| case.file(name, text(days)));
    let printed = case.printed("from: data, time_field: at, time_format: '%F'").0;
    printed
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["at"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_year_is_that_of_the_first_time_among_rotated_logs() {
    let over_new_year = ["2026-12-31", "2027-01-01"];
    for (older, newer) in [("auth.log.1", "auth.log"), ("log.10", "log.9"), ("log-20270101", "log"), ("z.log", "a.log")]
    {
        assert_eq!(dates(&[(older, &["Dec 31"]), (newer, &["Jan  1"])]), over_new_year, "{older}");
    }
    let long = dates(&[("log.2", &["Mar  1", "Aug  1"]), ("log.1", &["Dec  1"]), ("log", &["Apr  1"])]);
    assert_eq!(long, ["2026-03-01", "2026-08-01", "2026-12-01", "2027-04-01"]);
    let hosts = dates(&[("a.log", &["Jan  5", "Sep  5"]), ("b.log", &["Jan  6", "Sep  6"])]);
    assert_eq!(hosts, ["2026-01-05", "2026-01-06", "2026-09-05", "2026-09-06"]);
}
