//! The functions that a pipeline declares.

use crate::{LoadOptions, Pipeline, testing::Schedule};

const EVENTS: &str = "{kind: events, rows: [{at: 0s, x: 1, s: a b, l: [1, 2]}, {at: 1s, x: 5, s: null, l: []}]}";

fn pipeline(functions: &str, node: &str) -> Pipeline {
    let nodes = format!("nodes:\n  e: {EVENTS}\n  n: {node}\n  out: {{kind: stdout, from: [n, n.errors]}}");
    let text = format!("weir: 1\nparams: {{limit: 3}}\nfunctions:\n  {}\n{nodes}", functions.replace('\n', "\n  "));
    Pipeline::parse(&text, &LoadOptions::default())
}

fn printed(functions: &str, node: &str) -> String {
    Schedule::PLAIN.run(&pipeline(functions, node)).unwrap().0.replace('\n', " ")
}

#[test]
fn a_function_works_in_expressions_rules_and_queries() {
    let in_sql = "twice(v): v + v\nbig(v): twice(v) > ${limit} and v < 100";
    let in_javascript = "twice(v): {javascript: v + v, returns: int}\n\
        big(v): {javascript: 'const d = v * 2; return d > params.limit', returns: bool}";
    for functions in [in_sql, in_javascript].into_iter().take(if cfg!(feature = "script") { 2 } else { 1 }) {
        for (node, expected) in [
            (
                "{kind: map, from: e, emit: {y: 3 * Twice(x - 2), big: big(x)}}",
                r#"{"y":-6,"big":false} {"y":18,"big":true} "#,
            ),
            ("{kind: pattern, from: {E: e}, pattern: every a=E(big(x)), emit: {y: twice(a.x)}}", r#"{"y":10} "#),
            ("{kind: sql, from: {e: e}, query: 'select twice(x) as y from e where big(x + 0)'}", r#"{"y":10} "#),
        ] {
            assert_eq!(printed(functions, node), expected, "{functions}");
        }
    }
}

#[test]
fn a_lambda_in_a_body_does_not_capture_a_field() {
    let functions = "shifted(list, by): list_transform(list, x -> x + by)";
    assert_eq!(
        printed(functions, "{kind: map, from: e, emit: {y: 'shifted(l, x * 10)'}}"),
        r#"{"y":[11,12]} {"y":[]} "#
    );
}

#[test]
#[cfg(feature = "script")]
fn a_throw_sends_the_event_to_errors() {
    let text = printed("words(s): {javascript: \"s.split(' ')\"}", "{kind: map, from: e, emit: {y: words(s)}}");
    assert!(text.starts_with(r#"{"y":["a","b"]} "#) && text.contains("`words`, line 1: TypeError"), "{text}");
}

#[test]
fn each_mistake_in_a_declaration_is_reported_once() {
    for (functions, expected) in [
        ("f(a): a + b", "the function has no parameter `b`"),
        ("f(a): f(a)", "there is no function `f`"),
        ("f(a): sum(a)", "`sum` is an aggregate"),
        ("f(a, b): a", "`f` does not take these arguments"),
        ("f(a): {sql: a, returns: number}", "this is not a type"),
        ("f(a): {js: a}", "a function has no setting `js`"),
        ("f(a): a\nround(a): a", "there is a function `round` already"),
        ("f(a): a\ng: 1", "`g` is not a function's name"),
    ] {
        let pipeline = pipeline(functions, "{kind: map, from: e, emit: {y: f(x)}}");
        assert!(
            matches!(pipeline.problems(), [only] if only.message.starts_with(expected)),
            "{:?}",
            pipeline.problems()
        );
    }
}

#[test]
fn an_edit_to_a_function_is_an_edit_to_the_nodes_that_call_it() {
    let stamp = |functions| pipeline(functions, "{kind: filter, from: e, where: big(x)}").stamp();
    assert_ne!(stamp("big(v): v > 1"), stamp("big(v): v > 2"));
    assert_eq!(stamp("big(v): v > 1"), stamp("big(v): v>1\nunused(): 2"));
}
