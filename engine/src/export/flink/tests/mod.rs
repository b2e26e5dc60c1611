//! Holds the SQL to snapshots, which `scripts/test-flink` runs on a cluster, and checks what is refused.

mod tables;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{FlinkExport, FlinkStatus, sql};
use crate::{testing::Case, tests::conformance};

const EVENTS: &str = r#"{"ts":1700000000000,"user":"ann","n":1,"x":0.5,"o":{"a":1},"any":1}
{"ts":1700000001000,"user":"bob","n":2,"x":1.5,"o":{"a":2},"any":"z"}"#;

fn test_data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(name)
}

/// The verdicts other than exact, and the statements.
fn snapshot(name: &str, case: &Case) -> String {
    let pipeline = case.pipeline();
    assert!(pipeline.is_runnable(), "{name}: {:?}", case.problems());
    let export = FlinkExport::of(&pipeline, true);
    let refusals =
        export.obstacles().map(|verdict| format!("-- {} is refused: {}\n", verdict.node, verdict.reasons[0]));
    let statements = export.sql().and_then(|sql| sql.split_once("'UTC';\n")).map_or("", |(_, statements)| statements);
    let folder = case.folder().file_name().unwrap().to_str().unwrap();
    let statements = statements.replace(case.folder().to_str().unwrap(), "/data").replace(folder, "data");
    format!("-- ==== {name} ====\n{}{statements}\n", refusals.collect::<String>())
}

fn hold_to_snapshot(name: &str, text: &str) {
    let path = test_data(&format!("flink/{name}.sql"));
    if std::env::var_os("WEIR_UPDATE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let kept = std::fs::read_to_string(&path).unwrap();
    let changes = similar::TextDiff::from_lines(kept.as_str(), text).unified_diff().to_string();
    assert!(kept == text, "{changes}\nIf scripts/test-flink passes, run this test with WEIR_UPDATE=1.");
}

#[test]
fn the_conformance_cases_keep_their_sql() {
    let mut text = String::new();
    for line in std::fs::read_to_string(test_data("conformance/sql.jsonl")).unwrap().lines() {
        let recorded: Value = line.parse().unwrap();
        let sink = json!({
            "kind": "file", "from": recorded["output"], "path": "results.jsonl",
            "time_field": "_time", "time_format": "epoch_us",
        });
        text += &snapshot(recorded["name"].as_str().unwrap(), &conformance::lay_out(&recorded).node("results", sink));
    }
    hold_to_snapshot("conformance", &text);
}

/// The snapshots of a file's cases, which all read the files that `cases.yaml` has.
fn snapshots_of(file: &str) -> String {
    let read = |file: &str| -> Value {
        serde_yaml::from_str(&std::fs::read_to_string(test_data("flink").join(file)).unwrap()).unwrap()
    };
    let document = read("cases.yaml");
    let mut text = String::new();
    for (name, written) in read(file)["cases"].as_object().unwrap() {
        let mut case = Case::new("");
        for (file, content) in document["files"].as_object().unwrap() {
            let mut bytes = content.as_str().unwrap().as_bytes().to_vec();
            if file.ends_with(".gz") {
                let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                std::io::Write::write_all(&mut packed, &bytes).unwrap();
                bytes = packed.finish().unwrap();
            }
            case = case.file(file, bytes);
        }
        let nodes = written["nodes"].as_object().unwrap().iter();
        text += &snapshot(name, &nodes.fold(case, |case, (id, node)| case.node(&json!(id).to_string(), node.clone())));
    }
    text
}

#[test]
fn the_further_cases_keep_their_sql() {
    hold_to_snapshot("further", &snapshots_of("cases.yaml"));
}

#[test]
fn the_cases_of_tables_keep_their_sql() {
    hold_to_snapshot("tables", &snapshots_of("tables.yaml"));
}

fn after_events(nodes: &str) -> Case {
    Case::new(&format!("{nodes}\nprint: {{kind: stdout, from: out}}")).events("events", EVENTS)
}

/// Each node that is not exact, with its status and its reasons.
fn remarks(case: &Case) -> Vec<(String, FlinkStatus, String)> {
    assert!(case.pipeline().is_runnable(), "{:?}", case.problems());
    let export = FlinkExport::of(&case.pipeline(), false);
    assert_eq!(export.sql().is_some(), export.obstacles().next().is_none());
    let said = |verdict: &super::FlinkVerdict| verdict.reasons.iter().map(ToString::to_string).collect::<String>();
    export.obstacles().map(|verdict| (verdict.node.clone(), verdict.status, said(verdict))).collect()
}

#[test]
fn what_flink_would_answer_otherwise_is_named_at_its_node() {
    use FlinkStatus::{Differs, Refused};
    let window = "kind: window, from: events";
    let rows = "kind: match, from: events, emit: {n: n}";
    let pattern = "kind: pattern, from: {E: events}";
    for (settings, status, words) in [
        ("kind: throttle, from: events, every: 1s".to_owned(), Refused, "no equal of a `throttle` node; use `dedup`"),
        ("kind: map, from: events, set: {h: hash(n)}".to_owned(), Refused, "set.h: Flink has no function"),
        ("kind: map, from: events, set: {h: event_start()}".to_owned(), Refused, "event_start"),
        ("kind: map, from: events, set: {h: x || 'm'}".to_owned(), Refused, "floats as other text"),
        ("kind: filter, from: events, where: any < any".to_owned(), Refused, "type is unknown"),
        (
            "kind: filter, from: events, where: \"substring(user, n) = 'a'\"".to_owned(),
            Refused,
            "write a constant from 1",
        ),
        (format!("{window}, type: tumbling, size: 1s, early: 1s, by: user"), Refused, "no equal of `early`"),
        (format!("{window}, type: tumbling, size: 1500us, by: user"), Refused, "whole milliseconds"),
        (format!("{window}, type: tumbling, size: 1d, timezone: Europe/Paris, by: user"), Refused, "clocks change"),
        (format!("{window}, type: global, aggregate: {{m: mode(n)}}"), Refused, "as `mode` does"),
        (format!("{window}, type: sliding, size: 2 events, aggregate: {{m: avg(x)}}"), Differs, "rounding errors"),
        (format!("{rows}, pattern: A | B"), Refused, "neither `|`"),
        (format!("{rows}, pattern: A B+"), Refused, "cannot end a pattern"),
        (format!("{rows}, pattern: A+ B, define: {{A: n > 1, B: n > 5}}"), Refused, "never gives back"),
        (format!("{rows}, pattern: A+ B, define: {{A: n > 1, B: x > 5}}"), Differs, "never gives back"),
        (format!("{rows}, pattern: A+ B, define: {{A: n > 1, B: n <= 1}}"), Differs, "end of the input"),
        (format!("{rows}, pattern: A B, after_match: skip to first A"), Refused, "begins there"),
        (format!("{pattern}, pattern: a=E -> b=E, emit: {{n: a.n}}"), Refused, "exact equals only"),
        (format!("{pattern}, pattern: every a=E -> b=E, consume: true, emit: {{n: a.n}}"), Refused, "`consume`"),
        (format!("{pattern}, pattern: 'every a=E -> [2] b=E', emit: {{n: sum(b.n)}}"), Refused, "emit.n"),
        ("kind: join, from: {a: events, b: events}, type: asof, where: a.n > b.n".to_owned(), Refused, "only by `=`"),
        ("kind: generator, count: 3".to_owned(), Refused, "let Weir write these events"),
        ("kind: file, path: events.jsonl, at_end: hold".to_owned(), Refused, "remove `at_end: hold`"),
        ("kind: file, path: events.jsonl, format: lines".to_owned(), Refused, "format `lines`"),
    ] {
        let remarks = remarks(&after_events(&format!("out: {{{settings}}}")));
        assert!(
            matches!(&remarks[..], [(node, found, text)] if node == "out" && *found == status && text.contains(words)),
            "{settings}: {remarks:?}"
        );
    }
}

#[test]
fn files_that_flink_would_misread_are_refused() {
    for (name, text, words) in [
        ("a.csv", "ts;v\n1;1,5\n2;2,25\n", "decimal comma"),
        ("a.csv", "ts,v\n15.03.2024 14:30,1\n", "but not `15.03.2024 14:30`"),
        ("a.jsonl", "{\"ts\":1}\n{\"ts\":2}\n{oops\n", "go to `errors`"),
        ("_a.jsonl", "{\"ts\":1}\n", "passes over"),
    ] {
        let remarks = remarks(&after_events(&format!("out: {{kind: file, path: {name}, time: ts}}")).file(name, text));
        assert!(remarks[0].2.contains(words), "{text}: {remarks:?}");
    }
}

#[test]
fn every_node_gets_its_own_verdict() {
    let case = after_events(
        "some: {kind: sample, from: events, fraction: 0.5}
lone: {kind: join, from: {a: some, b: events}, type: left, within: 1s, emit: {n: a.n}}
out: {kind: dedup, from: lone, by: n}
cast: {kind: map, from: events, set: {n: user::int}}
failed: {kind: stdout, from: cast.errors}
unread: {kind: throttle, from: events, every: 1s}
shown: {kind: table, from: unread}",
    );
    assert!(case.pipeline().is_runnable(), "{:?}", case.problems());
    let export = FlinkExport::of(&case.pipeline(), true);
    let status = |id: &str| export.verdicts().iter().find(|verdict| verdict.node == id).unwrap().status;
    assert_eq!(["some", "out", "cast"].map(status), [FlinkStatus::Refused; 3]);
    assert_eq!(["events", "lone", "print"].map(status), [FlinkStatus::Exact; 3]);
    assert_eq!(["unread", "shown"].map(status), [FlinkStatus::LeftOut; 2]);
    let folder = case.folder().join("job");
    assert!(export.write(&folder).is_err() && !folder.exists());
}

#[test]
fn every_kind_s_example_gets_verdicts() {
    for kind in crate::kinds() {
        let last = kind.example.lines().rfind(|line| !line.starts_with(' ')).unwrap().split(':').next().unwrap();
        let port = kind.ports(&Value::Null).into_iter().next();
        let sink = port.map(|port| format!("printed: {{kind: stdout, from: {}}}", crate::PortName::new(last, &port)));
        let case = Case::new(&format!("{}\n{}", kind.example, sink.unwrap_or_default())).events("events", EVENTS);
        let pipeline = case.pipeline();
        let export = FlinkExport::of(&pipeline, false);
        assert_eq!(export.verdicts().is_empty(), !pipeline.is_runnable(), "{}", kind.name);
        assert!(export.obstacles().all(|verdict| !verdict.reasons[0].suggestion.is_empty()), "{}", kind.name);
    }
}

#[test]
fn the_environment_stays_out_of_the_job() {
    let case = Case::new("out: {kind: file, from: events, path: '${env.CARGO_PKG_NAME}/it''s.jsonl'}")
        .events("events", EVENTS);
    let export = FlinkExport::of(&case.pipeline(), false);
    let sql = export.sql().unwrap();
    assert!(
        sql.contains("  'path' = '${env.CARGO_PKG_NAME}/it''s.jsonl.parts',\n")
            && !sql.contains(env!("CARGO_PKG_NAME"))
    );
}

#[test]
fn text_never_breaks_a_line_or_reads_the_environment() {
    assert_eq!(sql::text("it's \\"), r"'it''s \'");
    assert_eq!(sql::text("';\n${env.A}\\"), r"U&''';\000A\0024{env.A}\005C'");
    assert_eq!(sql::name("a`;\n${b}"), "`a$60$$3b$$a$$24$$7b$b$7d$`");
    assert_eq!(["weir_time", "weir_time_"].map(sql::name), ["`weir_time_`", "`weir_time__`"]);
    assert_eq!(sql::comment("a\nDROP"), "-- a DROP");
}

#[test]
fn an_export_replaces_only_an_export() {
    let case = after_events("out: {kind: lookup, from: events, path: users.csv, match: {user: name}}");
    let case = case.file("users.csv", "name,team\nann,red\nann,blue\n,none\n");
    let export = FlinkExport::of(&case.pipeline(), false);
    let folder = case.folder().join("job");
    assert!(export.write(case.folder()).unwrap_err().to_string().contains("other files"));
    export.write(&folder).and_then(|()| export.write(&folder)).unwrap();
    let table = std::fs::read_dir(folder.join("tables")).unwrap().next().unwrap().unwrap().path();
    let rows = r#"[{"place":"0000000000","cell0":"red"},{"place":"0000000001","cell0":"blue"}]"#;
    assert_eq!(std::fs::read_to_string(table).unwrap(), format!("{{\"key0\":\"ann\",\"partners\":{rows}}}\n"));
    assert!(folder.join("submit").is_file() && folder.join("submit.py").is_file());
}
