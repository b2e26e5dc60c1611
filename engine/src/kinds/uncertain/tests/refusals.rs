//! What cannot be done with uncertain events is refused when the pipeline is checked.

use weir_core::fault::Severity;
use weir_node::Category;

use super::{case, rule};
use crate::{kinds, testing::sample};

const TABLE: &str = "t type x p; 1 A 5 0.5";

#[track_caller]
fn assert_refused(source: &str, nodes: &str, words: &str) {
    let pipeline = case(source, TABLE, nodes).pipeline();
    let errors: Vec<_> = pipeline.problems().iter().filter(|problem| problem.severity == Severity::Error).collect();
    assert!(matches!(errors[..], [only] if only.message.contains(words)), "{nodes}: {errors:#?}");
}

/// A kind that is added later is refused too, until it is listed here.
#[test]
fn only_the_kinds_that_know_about_uncertainty_take_it() {
    let knowing = [
        "filter",
        "map",
        "route",
        "parse",
        "explode",
        "sample",
        "lookup",
        "window",
        "join",
        "pattern",
        "most_likely",
        "decide",
        "pipeline",
    ];
    for kind in kinds().iter().filter(|kind| matches!(kind.category, Category::Operator | Category::Rule)) {
        let source = serde_json::json!({"kind": "file", "path": "events.jsonl", "time": "ts", "probability": 0.5});
        let mut nodes: serde_json::Map<_, _> = serde_yaml::from_str(kind.example).unwrap();
        if let Some(from) = nodes.values_mut().next_back().map(|last| &mut last["from"]).filter(|from| from.is_string())
        {
            *from = "events".into();
        }
        let example = nodes.into_iter().fold(sample::case("", 0), |case, (id, settings)| case.node(&id, settings));
        let problems = example.node("events", source).problems();
        let refusal = format!("a node of kind `{}` cannot take events that may not have happened", kind.name);
        assert_eq!(
            problems.iter().any(|problem| problem.starts_with(&refusal)),
            !knowing.contains(&kind.name),
            "{}: {problems:?}",
            kind.name
        );
    }
}

#[test]
fn combinations_without_an_answer_are_refused() {
    let maybe = "probability: p";
    let noisy = "noise: {x: {normal: 1}}";
    let timed = "time_error: 1s";
    let window = |settings: &str, aggregate: &str| {
        format!("w: {{kind: window, from: events, {settings}, aggregate: {{n: '{aggregate}'}}}}")
    };
    let join =
        |settings: &str| format!("j: {{kind: join, from: {{l: events, r: events}}, emit: {{t: l.t}}, {settings}}}");
    let tumbling = "type: tumbling, size: 1m";
    let sequence = rule("every a=A -> B", "within: 1m");
    for (source, nodes, words) in [
        (maybe, window(tumbling, "max(x)"), "only expected counts and sums"),
        (maybe, window(tumbling, "count(distinct x)"), "only expected counts and sums"),
        (maybe, window("type: session, gap: 1m", "count(*)"), "a session window cannot"),
        (maybe, window("type: sliding, size: 5 events", "count(*)"), "a window that counts events cannot"),
        (maybe, join("type: asof"), "needs a limit"),
        (maybe, rule("every a=A -> B", "consume: true"), "with `consume` cannot"),
        (noisy, window(tumbling, "max(x)"), "`x` is imprecise"),
        (noisy, window(tumbling, "sum(x * x)"), "`x` is imprecise"),
        (noisy, window(tumbling, "count(*) filter (where x > 1)"), "`x` is imprecise"),
        (noisy, window("type: tumbling, size: 1m, by: x", "count(*)"), "`x` is imprecise"),
        (noisy, rule("every-distinct(a.x) a=A", "within: 1m"), "`x` is imprecise"),
        (noisy, rule("every a=A -> [2] b=B -> C(t > max(b.x))", "within: 1m"), "cannot be tested"),
        (
            noisy,
            "m: {kind: map, from: events, set: {y: x > 1}}\nf: {kind: filter, from: m, where: y}".into(),
            "cannot be tested",
        ),
        (noisy, "d: {kind: dedup, from: events, by: x, within: 1m}".into(), "events with noisy fields"),
        (timed, window(tumbling, "count(*)"), "a window cannot take events with a `time_error`"),
        (timed, join("type: left, within: 1m"), "other than `inner`"),
        (timed, "f: {kind: filter, from: events, where: hour(event_time()) = 1}".into(), "cannot be tested"),
        (timed, rule("every a=A -> (B and C)", "within: 1m"), "`B and C` cannot be matched"),
        (timed, rule("every a=A -> B", "by: type"), "needs a limit in time"),
        (timed, format!("{sequence}\nm: {{kind: map, from: rule.expired}}"), "`expired` is wired"),
        (
            timed,
            format!("{sequence}\np: {{kind: pattern, from: rule, pattern: every X}}"),
            "results that were made from",
        ),
        (
            "slack: 0s",
            rule("every A", "confidence: 0.5") + "\nt: {kind: dedup, from: rule, by: [], within: 1m}",
            "may not have happened",
        ),
        ("slack: 0s", rule("every A", "confidence: 0.5, min_probability: 0.6"), "no match can reach"),
    ] {
        assert_refused(source, &nodes, words);
    }
}

#[test]
fn wrong_source_settings_are_refused() {
    for (source, words) in [
        ("probability: q", "there is no field `q`"),
        ("probability: type", "number"),
        ("alternatives: type", "need a `probability`"),
        ("probability: p, alternatives: type, markov: {persistence: 0.5}", "cannot go with"),
        ("probability: p, markov: {by: type}", "either `given` or `persistence`"),
        ("probability: p, related_within: 1m", "is for `alternatives`"),
        ("noise: {y: {normal: 1}}", "there is no field `y`"),
        ("noise: {type: {normal: 1}}", "only numbers have noise"),
        ("noise: {x: {normal: 1, uniform: 1}}", "either `normal` or `uniform`"),
        ("noise: {x: {normal: -1}}", "`normal`"),
        ("time_error: 0s", "more than zero"),
    ] {
        assert_refused(source, "", words);
    }
}
