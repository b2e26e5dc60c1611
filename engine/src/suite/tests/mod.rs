mod capturing;
mod comparing;

use weir_node::Category;

use super::Tests;
use crate::{LoadOptions, kinds::kinds, testing::Case};

/// A pipeline of these nodes, as `p.weir.yaml` in the case's folder, with this tests file.
fn tests_of(case: &Case, nodes: &str, file: &str) -> Tests {
    std::fs::write(case.folder().join("p.weir.yaml"), format!("weir: 1\n{nodes}")).unwrap();
    if !file.is_empty() {
        std::fs::write(case.folder().join("p.tests.yaml"), file).unwrap();
    }
    Tests::load(case.folder().join("p.weir.yaml"), &LoadOptions::default()).unwrap()
}

/// All that is wrong with the file and with each test, a line each.
fn complaints(nodes: &str, file: &str) -> String {
    let case = Case::new("");
    let tests = tests_of(&case, nodes, file);
    let mut lines: Vec<String> = tests.problems().iter().map(ToString::to_string).collect();
    for outcome in tests.names().filter_map(|name| tests.run(name)) {
        lines
            .extend(outcome.problems.iter().map(ToString::to_string).chain(outcome.failure.map(|why| why.to_string())));
        lines.extend(outcome.mismatches.into_iter().flat_map(|mismatch| [vec![mismatch.port], mismatch.diff].concat()));
    }
    lines.join("\n").replace(&case.folder().join("").display().to_string(), "")
}

const ORDERS: &str = "params: {limit: 10}
nodes:
  orders: {kind: file, path: '${env.WEIR_NEVER_SET}', time: ts, time_format: '%d/%m/%Y %H:%M'}
  big: {kind: filter, from: orders, where: 'cast(amount as float) > ${limit}'}
  totals: {kind: window, from: big, type: tumbling, size: 1m, aggregate: {n: count(*)}}
  save: {kind: file, from: big, path: '${env.WEIR_NEVER_SET}/big.csv'}
  lost: {kind: stdout, from: orders.late}
";

/// Files in this format must be read for ever.
const FORMAT_1: &str = r#"weir_tests: 1
fields:
  orders: {ts: timestamp, id: int, amount: string, seen: timestamp, '*': json}
tests:
  every spelling:
    description: Times said outright, by offset and by the source's own field.
    params: {limit: 20}
    given:
      orders: |
        # Out of order, as a file may be.
        2025-01-01T00:00:30Z {"ts":"whenever","id":228930314431312345,"amount":"21.50","x":1.50}
        +1s {"id":2,"amount":"15"}
        {"ts":"01/01/2025 00:00","id":3,"amount":"30","seen":"soon"} as {"seen":"2030-01-01"}
      orders.late: '40s {"id":4}'
    from: 1s
    until: 1m
    expect:
      save: |
        30s {"x": 1.5, "ts": "whenever", "id": 228930314431312345, "amount": "21.50"}
      totals: '{"window_start":"2025-01-01T00:00:00Z","window_end":"2025-01-01T00:01:00Z","n":2}'
      big.rest: '31s {"id":2,"amount":"15","ts":"2025-01-01T00:00:31Z"}'
      lost: '40s {"id":4,"ts":"2025-01-01T00:00:40Z"}'
  time stops where it is told to:
    fields:
      orders: {amount: int}
    given: {orders: '0s {"amount":11}'}
    until: +59s
    expect: {totals: []}
  nothing in:
    until: 1h
    expect: {save: }
"#;

#[test]
fn the_first_format_is_read_and_needs_no_file_or_variable() {
    assert_eq!(tests_of(&Case::new(""), ORDERS, FORMAT_1).names().count(), 3);
    assert_eq!(complaints(ORDERS, FORMAT_1), "");
    assert_eq!(complaints(ORDERS, &format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"))), "");
}

#[test]
fn a_diff_names_the_field_and_counts_every_digit() {
    let wrong = FORMAT_1.replace("\"id\": 228930314431312345", "\"id\": 228930314431312346").replace("31s {", "32s {");
    let said = complaints(ORDERS, &wrong);
    assert!(said.contains("? id: 228930314431312346 → 228930314431312345"), "{said}");
    assert!(said.contains("? the time: 2025-01-01T00:00:32Z → 2025-01-01T00:00:31Z"), "{said}");
}

#[test]
fn each_mistake_is_placed() {
    for (before, after, words) in [
        ("weir_tests: 1", "weir_tests: 2", "p.tests.yaml:1:13: these tests are in format 2"),
        ("weir_tests: 1", "", "format version is missing"),
        ("id: int", "id: number", "3:27: `id` needs a type"),
        ("until: 1m", "untill: 1m", "16:5: a test has no key `untill`; did you mean `until`"),
        ("until: 1m", "until: 35s", "5:3: this test runs until 2025-01-01T00:00:35Z, but is given an event at"),
        ("+1s {\"id\":2,", "+1s {id:2,", "12:9: this is not a JSON object"),
        ("+1s {\"id\":2,", "soon {\"id\":2,", "12:9: `soon` is not a time"),
        ("+1s {\"id\":2,", "{\"id\":2.5,", "12:9: `id` is of the type int, and 2.5 is not"),
        ("01/01/2025 00:00", "yesterday", "13:9: `yesterday` does not fit the time format"),
        ("orders.late:", "big:", "14:7: the pipeline has no source `big`"),
        ("big.rest:", "big.rst:", "did you mean `big.rest`"),
        ("{limit: 20}", "{limt: 20}", "`limt` was set"),
        ("'0s {\"amount\":11}'", "[{amount: 11}]", "events are lines of text"),
        ("    expect: {save: }\n", "", "the test has no `expect`"),
        ("\"21.50\",\"x\"", "\"lots\",\"x\"", "big.errors\n+ "),
    ] {
        let said = complaints(ORDERS, &FORMAT_1.replacen(before, after, 1));
        assert!(said.contains(words), "{after}: {said}");
    }
}

#[test]
fn an_update_changes_only_what_differs() {
    let case = Case::new("");
    let stale = FORMAT_1.replace("\"n\":2", "\"n\":7");
    let mut tests = tests_of(&case, ORDERS, &stale);
    tests.accept(&tests.run("every spelling").unwrap()).unwrap();
    tests.save().unwrap();
    assert_eq!(std::fs::read_to_string(tests.path()).unwrap(), FORMAT_1);
}

#[test]
fn a_sub_pipeline_is_tested_by_itself() {
    let nodes = "inputs: [readings]\noutputs: {main: hot}\nnodes: {hot: {kind: filter, from: readings, where: v > 1}}";
    let file = "weir_tests: 1\ntests:\n  t:\n    given: {readings: \"{\\\"v\\\":1}\\n{\\\"v\\\":2}\"}\n    expect: {hot: '1s {\"v\":2}'}";
    assert_eq!(complaints(nodes, file), "");
}

#[test]
fn a_test_can_hold_a_lookups_table() {
    let nodes = "nodes:
  users: {kind: stdin}
  teams: {kind: lookup, from: users, path: '${env.WEIR_NEVER_SET}', match: {user: id}, type: inner}";
    let file = r#"weir_tests: 1
tests:
  t:
    tables: {teams: '{"id":"ann","team":"red"}'}
    given:
      users: |
        {"user":"ann"}
        {"user":"bob"}
    expect: {teams: '{"user":"ann","team":"red"}'}"#;
    assert_eq!(complaints(nodes, file), "");
    assert_eq!(complaints(&nodes.replace("path:", "table: teams, url:"), file), "");
}

#[test]
fn a_rule_that_never_stops_is_stopped() {
    let nodes = "nodes:\n  a: {kind: stdin}\n  tick: {kind: pattern, from: {A: a}, pattern: every timer:interval(1ms), emit: {n: 1}}";
    let said = complaints(nodes, "weir_tests: 1\ntests: {t: {given: {a: '{}'}, until: 1000d, expect: {tick: []}}}");
    assert!(said.contains("more than the limit"), "{said}");
}

#[test]
fn every_kind_of_source_and_sink_has_a_stand_in() {
    for kind in kinds().iter().filter(|kind| [Category::Source, Category::Sink].contains(&kind.category)) {
        let Some(mut nodes) = crate::document::Document::new(kind.example).value().as_object().cloned() else {
            panic!()
        };
        let last = nodes.keys().next_back().unwrap().clone();
        let (source, end) = if kind.category == Category::Source { (&*last, &*last) } else { ("events", "events") };
        nodes.entry(source).or_insert(serde_json::json!({"kind": "stdin"}));
        let event = r#"5s {\"ts\":\"2025-01-01T00:00:05Z\",\"ok\":true}"#;
        let file = format!(
            "weir_tests: 1\nfields: {{{source}: {{'*': json}}}}\n\
             tests: {{t: {{given: {{{source}: \"{event}\"}}, expect: {{{end}: \"{event}\"}}}}}}"
        );
        assert_eq!(complaints(&format!("nodes: {}", serde_json::Value::from(nodes)), &file), "", "{}", kind.name);
    }
}
