use serde_json::json;

use super::*;

#[test]
fn syslog_in_both_forms() {
    let text = "<34>Oct 11 22:14:15 gate su[12]: 'su root' failed\n\
        <165>1 2003-10-11T22:14:15.003Z gate app - ID47 [a b=\"]\"][c] started\nnonsense\n";
    let case = source("messages", text, "");
    let rows = case.timed_rows("data");
    assert_eq!(column(&rows, "message"), json!(["'su root' failed", "started"]));
    assert_eq!(column(&rows, "severity"), json!(["crit", "notice"]));
    assert_eq!(column(&rows, "pid"), json!([12, null]));
    assert_eq!((&rows[1]["data"], &rows[1]["_time"]), (&json!("[a b=\"]\"][c]"), &json!(1_065_910_455_003_i64)));
    assert_eq!(case.rows("data.errors")[0]["raw"], "nonsense");
}

#[test]
fn access_logs_common_and_combined() {
    let text = r#"10.0.0.1 - ann [01/Jan/1970:01:00:02 +0100] "GET /a b HTTP/1.1" 200 5 "-" "curl \"8\""
::1 - - [01/Jan/1970:00:00:01 +0000] "-" 400 -"#;
    let rows = source("access.log", text, "").timed_rows("data");
    assert_eq!(column(&rows, "_time"), json!([1000, 2000]));
    assert_eq!(column(&rows, "path"), json!([null, "/a b"]));
    assert_eq!(column(&rows, "bytes"), json!([null, 5]));
    assert_eq!((&rows[1]["user"], &rows[1]["user_agent"]), (&json!("ann"), &json!(r#"curl \"8\""#)));
}

#[test]
fn logfmt_is_typed_value_by_value() {
    let case = source("app.log", "ts=1 msg=\"a \\\"b\\\"\" id=007 took=1.50 ok\nts=2 id=\n?\nts=x a=1", "time: ts");
    let expected =
        "{\"ts\":1,\"msg\":\"a \\\"b\\\"\",\"id\":\"007\",\"took\":1.50,\"ok\":true}\n{\"ts\":2,\"id\":null}\n";
    assert_eq!(case.text("data"), expected);
    assert_eq!(column(&case.rows("data.errors"), "raw"), json!(["?", "ts=x a=1"]));
}

#[test]
fn a_stack_trace_stays_with_its_record() {
    let trace = "boom\njava.io.IOException: 12:30\n\tat a.B.c(B.java:1)\n".repeat(5);
    let text = format!("1970-01-01 00:00:01,500 ERROR {trace}1970-01-01 00:00:02,000 [main] INFO fine\n");
    let rows = source("app.log", &text, "").timed_rows("data");
    assert_eq!(column(&rows, "_time"), json!([1500, 2000]));
    assert_eq!(column(&rows, "level"), json!(["ERROR", "INFO"]));
    assert_eq!(rows[0]["message"], trace.trim_end());
    let rows = source("notes", "# a\n1\n# b\n2\n3\n", "record_start: '^#'").rows("data");
    assert_eq!(column(&rows, "line"), json!(["# a\n1", "# b\n2\n3"]));
}

#[test]
fn colours_and_blank_lines_are_dropped_from_a_log() {
    let text = "\x1b[32m1970-01-01 00:00:01\x1b[0m INFO a\n  \n".repeat(5);
    assert_eq!(column(&source("app.log", text, "").rows("data"), "message"), json!(["a", "a", "a", "a", "a"]));
}

#[test]
fn a_regular_expressions_groups_get_types() {
    let case = source(
        "a.log",
        "at 2 took 1.5\r\nnoise\r\nat 1 took 3",
        r"regex: '^at (?P<at>\d+) took (?P<took>.+)$', time: at",
    );
    assert_eq!(types(&case), "line:string at:int took:float");
    assert_eq!(case.rows("data")[1], json!({"line": "at 2 took 1.5", "at": 2, "took": 1.5}));
    assert_eq!(case.rows("data.errors")[0]["error"], "the line doesn't match `regex`");
}

#[test]
fn no_line_makes_a_log_reader_panic() {
    let seeds = [
        "<165>1 2003-10-11T22:14:15Z h a 1 - [a b=\"é\"] m",
        "Oct 11 22:14:15 UTC 2001 gate su[12]: é",
        "[2001-01-01 10:00] [x:error] é",
        r#"::1 - - [01/Jan/1970:00:00:01 +0000] "GET / HTTP/1.1" 200 1 "é" "b""#,
        r#"a="\u00e9" b=é"#,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let letters = ['é', '"', '\\', ' ', '[', ']', ':', '|', '='];
    let damaged = |index: usize| {
        let mut line: Vec<char> = seeds[index % seeds.len()].chars().collect();
        let at = random.usize(..line.len());
        line[at] = letters[random.usize(..letters.len())];
        line[..random.usize(at..=line.len()).max(1)].iter().collect::<String>() + "\n"
    };
    let text: String = (0..1500).map(damaged).filter(|line| !line.trim().is_empty()).collect();
    for format in ["syslog", "access_log", "logfmt", "log, record_start: ''"] {
        let settings =
            format!("format: {format}, fields: {{}}, slack: 0s").replace("syslog", "syslog, record_start: ''");
        let case = source("a.log", &text, &settings)
            .node("out", json!({"kind": "stdout", "from": ["data", "data.late", "data.errors"]}));
        assert_eq!(case.run().unwrap().0.lines().count(), text.lines().count(), "{format}");
    }
}

#[test]
fn a_record_of_several_lines_has_line_feeds_whatever_its_file_has() {
    let rows = source("a.log", "1970-01-01 00:00:01 ERROR a\r\n b\r\n", "").rows("data");
    assert_eq!(rows[0]["message"], "a\n b");
}

#[test]
fn a_table_is_not_taken_for_a_log_nor_a_log_for_a_table() {
    for (text, settings, expected) in [
        ("2024-03-15 14:30:01,21.5,3\n2024-03-15 14:30:02,21.6,4", "", "column_1 column_2 column_3"),
        ("at,n\n2024-03-15 14:30:01,123\n2024-03-15 14:30:02,124", "", "at n"),
        ("level,at\nINFO,2024-03-15 14:30:01\nWARN,2024-03-15 14:30:02", "", "level at"),
        ("id,note\n1,done at 2024-03-15 14:30:01\n2,done at 2024-03-15 14:30:02", "", "id note"),
        ("id,query\n1,a=1 b=2\n2,a=2 b=3\n3,a=2 b=3", "", "id query"),
        ("id | v\nsensor-1 | 3\nsensor-2 | 4", "", "id v"),
        ("time\n2024-03-15 14:30:01\n2024-03-15 14:30:02", "time: time", "time"),
        ("Hello there my friend, how are you\nFine thanks, and you\nWell enough, I think", "", "line"),
        ("Starting, wait\n2024-03-15 14:30:01,001 up\n2024-03-15 14:30:02,002 down", "", "time level message line"),
        ("[2024-03-15T14:30:01,123][INFO ] a\n[2024-03-15T14:30:02,123][WARN ] b", "", "time level message line"),
        ("up{a=\"b\",c=\"d\"} 3\nup{a=\"e\",c=\"d\"} 3\nup{a=\"f\",c=\"d\"} 4", "", "line"),
    ] {
        let types = types(&source("a", text, settings));
        let names: Vec<&str> = types.split(' ').filter_map(|field| field.split(':').next()).collect();
        assert_eq!(names.join(" "), expected, "{text}");
    }
}
