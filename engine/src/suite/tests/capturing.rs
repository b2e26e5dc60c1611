use std::fs;

use weir_core::event::time_text::parse_time;

use super::tests_of;
use crate::{LoadOptions, Pipeline, Session, SessionOptions, Tests, suite::Excerpt, testing::Case};

const SALES: &str = r#"{"ts":"14/03/2025 09:00:10","shop":"a","amount":1.5,"due":"2025-03-20 00:00"}
{"ts":"14/03/2025 09:00:20","shop":"b","amount":7}
{"ts":"14/03/2025 09:00:50","shop":"a","amount":2,"due":"2025-03-21 00:00"}
{"ts":"14/03/2025 09:01:10","shop":"a","amount":4}
{"ts":"14/03/2025 09:01:20","shop":"b","amount":1}
{"ts":"14/03/2025 09:02:30","shop":"b","amount":3}
"#;

/// Saves a test of a pipeline that reads the sales, and gives the file, which passes with the sales gone.
fn saved(nodes: &str, excerpt: impl Fn(&Session) -> Excerpt) -> String {
    let case = Case::new("").file("sales.jsonl", SALES);
    let source = "sales: {kind: file, path: sales.jsonl, time: ts, timezone: Europe/Paris, fields: {due: timestamp}}";
    let mut tests = tests_of(&case, &format!("nodes:\n  {source}\n{nodes}\n  print: {{kind: stdout, from: last}}"), "");
    let pipeline = Pipeline::load(case.folder().join("p.weir.yaml"), &LoadOptions::default()).unwrap();
    assert!(pipeline.is_runnable(), "{:?}", pipeline.problems());
    let session = Session::start(&pipeline, SessionOptions::default());
    tests.add("a: test", &session, excerpt(&session)).unwrap();
    assert!(tests.add("a: test", &session, excerpt(&session)).is_err());
    tests.save().unwrap();
    fs::remove_file(case.folder().join("sales.jsonl")).unwrap();
    let tests = Tests::load(case.folder().join("p.weir.yaml"), &LoadOptions::default()).unwrap();
    assert!(tests.run("a: test").unwrap().has_passed());
    fs::read_to_string(tests.path()).unwrap()
}

fn given_and_expected(file: &str) -> (usize, &str) {
    let (given, expected) = file.split_once("expect:").unwrap();
    (given.matches("\"shop\"").count(), expected)
}

fn nth(number: u64) -> impl Fn(&Session) -> Excerpt {
    move |session| Excerpt::Firing(session.nth_event("print", "", number).unwrap())
}

const TOTALS: &str = "  last: {kind: window, from: sales, type: tumbling, size: 1m, by: shop, \
                      aggregate: {total: sum(amount), due: max(due)}}";

#[test]
fn a_firing_keeps_only_its_causes_as_the_source_read_them() {
    let file = saved(TOTALS, nth(1));
    let (given, expected) = given_and_expected(&file);
    assert!(given == 2 && expected.contains(r#""total":3.5,"due":"2025-03-20T23:00:00Z""#), "{file}");
}

#[test]
fn a_firing_that_depends_on_its_rivals_gets_them_too() {
    let nodes =
        "  totals: {kind: window, from: sales, type: tumbling, size: 1m, by: shop, aggregate: {total: sum(amount)}}
  last: {kind: top, from: totals, order: total desc, limit: 2}";
    let file = saved(nodes, nth(2));
    assert!(given_and_expected(&file).1.contains(r#""total":3.5,"rank":2"#), "{file}");
}

#[test]
fn a_stretch_gets_as_much_of_its_past_as_it_needs() {
    let stretch = |_: &Session| {
        Excerpt::Stretch(parse_time("2025-03-14T08:01:15Z").unwrap(), parse_time("2025-03-14T08:02:00Z").unwrap())
    };
    let plain = saved("  last: {kind: filter, from: sales, where: amount > 0}", stretch);
    assert!(given_and_expected(&plain).0 == 1 && !plain.contains("from:"), "{plain}");
    let running = saved("  last: {kind: window, from: sales, type: global, aggregate: {total: sum(amount)}}", stretch);
    let (given, expected) = given_and_expected(&running);
    assert!(given == 5 && expected.matches("total").count() == 1 && expected.contains("\"total\":15.5"), "{running}");
}

#[test]
fn the_whole_replay_ends_as_the_input_does() {
    let nodes = "  last: {kind: window, from: sales, type: tumbling, size: 1m, aggregate: {n: count(*)}}";
    let file = saved(nodes, |_| Excerpt::Stretch(i64::MIN, i64::MAX));
    assert!(given_and_expected(&file).1.matches("window_start").count() == 3 && !file.contains("until"), "{file}");
}
