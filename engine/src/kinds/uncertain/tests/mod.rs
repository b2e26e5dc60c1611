mod refusals;
mod worlds;

use serde_json::{Value, json};
use weir_core::event::{Batch, Key, Record};
use weir_node::Happening;

use crate::{
    Run, RunOptions, Session, SessionOptions,
    testing::{Case, Schedule},
};

/// A source `events` with these settings. Each line of `table` is an event; the first names the fields.
fn case(source: &str, table: &str, nodes: &str) -> Case {
    let text: Vec<String> =
        table.split(';').map(|line| line.split_whitespace().collect::<Vec<_>>().join(",")).collect();
    let source = format!("events: {{kind: file, path: events.csv, time: t, time_format: epoch_s, {source}}}");
    let nodes: Vec<&str> = nodes.lines().map(str::trim).collect();
    Case::new(&format!("{source}\n{}", nodes.join("\n"))).file("events.csv", text.join("\n").replace('~', ""))
}

/// The values of an expression for each event on a port.
fn numbers(case: Case, port: &str, expression: &str) -> Vec<f64> {
    let case = case.node("asked", json!({"kind": "map", "from": port, "emit": {"it": expression}}));
    case.rows("asked").iter().map(|row| row["it"].as_f64().unwrap()).collect()
}

#[track_caller]
fn assert_near(got: &[f64], wanted: &[f64]) {
    assert!(
        got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-6),
        "{got:?} is not {wanted:?}"
    );
}

#[track_caller]
fn assert_probabilities(case: Case, port: &str, wanted: &[f64]) {
    assert_near(&numbers(case, port, "probability()"), wanted);
}

fn rule(pattern: &str, more: &str) -> String {
    format!("rule: {{kind: pattern, from: events, type_field: type, pattern: '{pattern}', {more}}}")
}

const ABBC: &str = "t type p; 1 A 0.5; 2 B 0.6; 3 B 0.5; 4 C 0.8";
/// The chance that a normal error is less than one standard deviation.
const ONE_SIGMA: f64 = 0.841_344_746;

#[test]
fn a_result_gathers_all_the_ways_to_it_before_the_threshold_is_applied() {
    for within in ["within: 1m,", ""] {
        let more = format!("{within} min_probability: 0.3, emit: {{t: c.t, own: probability(), of_a: probability(a)}}");
        let case = || case("probability: p", ABBC, &rule("every a=A -> b=B -> c=C", &more));
        assert_probabilities(case(), "rule", &[0.5 * 0.8 * 0.8]);
        assert_near(&numbers(case(), "rule", "own + of_a"), &[0.32 + 0.5]);
    }
}

#[test]
fn min_probability_frees_partial_matches_early() {
    let table: String = (0..400).map(|t| format!("; {t} {} 0.5", ["A", "B"][t % 2])).collect();
    let held = |least: f64| {
        let case = case(
            "probability: p, at_end: hold",
            &format!("t type p{table}"),
            &rule("every a=A -> B", &format!("min_probability: {least}")),
        );
        let report = case.run().unwrap().1;
        let rule = report.nodes.iter().find(|node| node.id == "rule").unwrap();
        (rule.state_entries.unwrap(), rule.events_out())
    };
    assert_eq!(held(0.1), (2, 399));
}

#[test]
fn a_confidence_is_counted_once_however_often_its_match_is_used() {
    let nodes = "rule: {kind: match, from: events, pattern: X, confidence: 0.9, emit: {t: t}}
        both: {kind: join, from: {l: rule, r: rule}, within: 1s, emit: {t: l.t}}";
    assert_probabilities(case("slack: 0s", "t; 1; 2", nodes), "both", &[0.9, 0.81, 0.81, 0.9]);
    let certain =
        case("slack: 0s", ABBC, &rule("every a=A -> B", "consume: true, confidence: 0.7, emit: {own: probability()}"));
    assert_near(&numbers(certain, "rule", "own * probability()"), &[0.49]);
}

#[test]
fn noise_follows_a_value_through_maps_rules_and_repeated_tests() {
    let nodes = "hot: {kind: filter, from: events, where: c > 48}
        scaled: {kind: map, from: hot, emit: {f: c * 1.8 + 32, type: type}}
        rule: {kind: pattern, from: scaled, type_field: type, pattern: every a=A, emit: {half: a.f / 2}}
        again: {kind: filter, from: rule, where: half * 2 - 32 > 50 * 1.8}";
    let case = || case("noise: {c: {normal: 2}}", "t type c; 1 A 50", nodes);
    assert_probabilities(case(), "rule", &[ONE_SIGMA]);
    assert_probabilities(case(), "again", &[0.5]);
    assert_probabilities(case(), "again.rest", &[ONE_SIGMA - 0.5]);
    assert_eq!(case().text("hot"), "{\"t\":1,\"type\":\"A\",\"c\":50}\n");
}

#[test]
fn two_noisy_readings_are_compared_exactly_and_other_tests_are_sampled() {
    let source = "probability: p, noise: {c: {normal: 1}}";
    let table = "t type c p; 1 A 0 0.5; 2 B 1.41421356 0.5";
    let rising = || case(source, table, &rule("every a=A -> b=B(c > a.c)", "within: 1m"));
    assert_probabilities(rising(), "rule", &[ONE_SIGMA / 4.0]);
    assert_near(&numbers(rising(), "rule", "probability_high() - probability_low()"), &[0.0]);
    let near = || case(source, table, "near: {kind: filter, from: events, where: type = 'A' and abs(c) < 1}");
    let [low, high] = ["probability_low()", "probability_high()"].map(|end| numbers(near(), "near", end)[0]);
    assert!(low < ONE_SIGMA - 0.5 && ONE_SIGMA - 0.5 < high && high - low < 0.031, "{low} to {high}");
}

#[test]
fn a_pattern_with_too_many_branches_is_sampled_and_says_how_well() {
    let table: String = (0..10).map(|t| format!("; {t} A 0.5")).collect();
    let nodes = rule("a=A until B", "emit: {n: count(a.t)}") + "\nfive: {kind: filter, from: rule, where: n = 5}";
    let emit = json!({"p": "probability()", "width": "probability_high() - probability_low()"});
    let case = case("probability: p", &format!("t type p{table}; 20 B 1"), &nodes)
        .node("asked", json!({"kind": "map", "from": "five", "emit": emit}))
        .node("print", json!({"kind": "stdout", "from": "asked"}));
    let rows: Vec<Value> = case.run().unwrap().0.lines().map(|line| line.parse().unwrap()).collect();
    let total: f64 = rows.iter().map(|row| row["p"].as_f64().unwrap()).sum();
    assert!(
        (total - 252.0 / 1024.0).abs() < 0.02 && rows.iter().all(|row| row["width"].as_f64() > Some(0.0)),
        "{rows:?}"
    );
}

#[test]
fn a_pattern_that_remembers_its_whole_past_stays_exact() {
    let table: String = (0..300).map(|t| format!("; {t} {} 0.5", ["A", "B"][t % 2])).collect();
    let nodes = rule("every (a=A -> B)", "within: 4s, emit: {t: a.t}");
    let case = || case("probability: p", &format!("t type p{table}"), &nodes);
    // An `A` starts a match unless the one before did and saw no `B`: s = (1 - s / 2) / 2.
    let all = numbers(case(), "rule", "probability_low()");
    assert_near(&all[all.len() - 2..], &[0.4 * 0.25, 0.4 * 0.5]);
}

#[test]
fn a_chain_takes_its_conditional_probabilities_from_a_field() {
    let table = "t type k p q; 1 A x 0.5 ~; 2 A y 0.5 ~; 3 C x 0.5 0.9; 4 B x 0.5 0.9; 5 B y 0.1 0.9; 20 B y 0.1 0.9";
    let case = || {
        case("probability: p, markov: {by: k, given: q}, related_within: 10s", table, &rule("every A -> B", "by: k"))
    };
    assert_probabilities(case(), "rule", &[0.5 * (0.9 * 0.9 + 0.1 * 0.1), 0.05]);
    let error = &case().rows("events.errors")[0];
    assert_eq!(
        error["error"],
        "markov.given: for a probability of 0.1 after one of 0.5, it must be from 0 to 0.2, not 0.9"
    );
    assert_eq!(error["line"], 6);
}

#[test]
fn imprecise_times_may_swap_and_may_miss_a_bound() {
    let source = "time_error: 1s";
    let table = "t type; 10 B; 11 A; 20 B";
    assert_probabilities(
        case(source, table, &rule("every a=A -> b=B", "within: 1m, emit: {b: b.t}")),
        "rule",
        &[0.125, 0.875],
    );
    let nodes = "split: {kind: route, from: events, routes: {a: type = 'A'}}
        near: {kind: join, from: {l: split.a, r: split.rest}, between: [0s, 9s], emit: {t: r.t}}";
    assert_probabilities(case(source, table, nodes), "near", &[0.125, 0.5]);
}

#[test]
fn windows_give_expected_counts_and_sums() {
    let aggregate = "{n: count(*), known: count(x), large: count(*) filter (where x > 50), total: sum(x), best: max(probability())}";
    let nodes = format!("all: {{kind: window, from: events, type: tumbling, size: 1m, aggregate: {aggregate}}}");
    let row = &case("probability: p", "t x p; 1 10 0.5; 2 ~ 0.25; 3 4 0.75", &nodes).rows("all")[0];
    assert_near(
        &["n", "known", "large", "total", "best"].map(|name| row[name].as_f64().unwrap()),
        &[1.5, 1.25, 0.0, 8.0, 0.75],
    );

    // Of a value from 8 to 12, the part above 11 has the mean 11.5.
    let nodes = "high: {kind: filter, from: events, where: x > 11}
        all: {kind: window, from: high, type: global, aggregate: {total: sum(2 * x)}}";
    assert_near(&numbers(case("noise: {x: {uniform: 2}}", "t x; 1 10", nodes), "all", "total"), &[0.25 * 23.0]);
}

#[test]
fn most_likely_keeps_one_event_of_each_key_and_period_and_decide_makes_it_certain() {
    let nodes = "best: {kind: most_likely, from: events, by: k, period: 10s}
        sure: {kind: decide, from: best, min_probability: 0.6}
        once: {kind: dedup, from: sure, by: k, within: 1h}";
    let case = || case("probability: p", "t k p; 1 x 0.2; 2 y 0.4; 3 x 0.7; 4 x 0.7; 12 x 0.1", nodes);
    assert_near(&numbers(case(), "best", "t + probability()"), &[2.4, 3.7, 12.1]);
    assert_near(&numbers(case(), "once", "t + probability()"), &[4.0]);
    assert_probabilities(case(), "sure.rest", &[0.4, 0.1]);
}

#[test]
fn stateless_nodes_pass_the_probability_on() {
    let nodes = r#"text: {kind: map, from: events, set: {text: '''{"list": [1, 2]}'''}}
        parsed: {kind: parse, from: text, field: text, as: json}
        each: {kind: explode, from: parsed, field: list}
        named: {kind: lookup, from: each, path: names.csv, match: {t: id}}
        all: {kind: sample, from: named, fraction: 1}"#;
    let case = case("probability: percent / 100", "t percent; 1 30", nodes).file("names.csv", "id,name\n1,one\n");
    assert_probabilities(case, "all", &[0.3, 0.3]);
}

#[test]
fn events_with_wrong_probabilities_go_to_errors_and_late_ones_stay_uncertain() {
    let table = "t g p; 1 x 0.5; 2 x 1.5; 3 x ~; 9 x 0.6; 4 x 0.25; 10 x 0.25; 11 ~ 0.9; 12 ~ 0.9";
    let case = || case("probability: p, alternatives: g, slack: 0s", table, "");
    let reasons: Vec<Value> = case().rows("events.errors").iter().map(|row| row["error"].clone()).collect();
    let over = "alternatives: with this event, those of 'x' would add up to 1.1";
    assert_eq!(reasons, ["probability: 1.5 is not from 0 to 1", "probability: it is missing", over]);
    assert_probabilities(case(), "events", &[0.5, 0.25, 0.9, 0.9]);
    assert_probabilities(case(), "events.late", &[0.25]);
    let typed = Case::new("typed: {kind: events, probability: p, rows: [{p: 2}]}\nout: {kind: stdout, from: typed}");
    assert!(typed.run().unwrap_err().to_string().contains("probability: 2 is not from 0 to 1"));
}

#[test]
fn doubts_survive_being_saved_as_records() {
    for source in
        ["probability: p", "probability: p, markov: {persistence: 0.5}, noise: {t: {normal: 1}}, time_error: 1s"]
    {
        let case = case(source, ABBC, "");
        let mut run = Run::start(&case.pipeline(), RunOptions::default()).unwrap();
        let mut seen = 0;
        let mut check = |step: &std::sync::Arc<crate::runtime::Step>| {
            for batch in step.outcomes().flat_map(|(_, outcome)| outcome.outputs.batches.iter().flatten()) {
                let saved =
                    postcard::to_stdvec(&(0..batch.len()).map(|row| batch.record(row)).collect::<Vec<_>>()).unwrap();
                let again = Batch::from_records(batch.schema(), &postcard::from_bytes::<Vec<Record>>(&saved).unwrap());
                seen += (0..batch.len())
                    .filter(|row| again.doubt(*row) == batch.doubt(*row) && !again.chance(*row).is_certain())
                    .count();
            }
        };
        while !run.advance_to(Key::MAX, &mut check).unwrap() {}
        assert_eq!(seen, 4);
    }
}

#[test]
fn putting_off_the_forks_changes_no_result() {
    let mut random = fastrand::Rng::with_seed(5);
    let event = |t: usize| {
        format!(
            "; {} {} {} {} 0.{}",
            t / 3,
            ["A", "B", "B", "C"][random.usize(..4)],
            random.u8(..2),
            random.u8(..3),
            random.u8(3..10)
        )
    };
    let table = format!("t type k x p{}", (0..300).map(event).collect::<String>());
    for pattern in ["every a=A -> b=B(x = a.x) -> c=C(x = b.x)", "every a=B -> B(x = a.x) -> c=B(x >= a.x)"] {
        let more = "by: k, within: 6s, min_probability: 0.1, confidence: 0.9, emit: {a: a.t, c: c.t, p: probability()}";
        let deferred = case("probability: p", &table, &(rule(pattern, more) + "\nout: {kind: stdout, from: rule}"));
        let (text, _) = deferred.run().unwrap();
        assert!(text.lines().count() > 10);
        let traced = Schedule::PLAIN.run_traced(&deferred.pipeline());
        assert_eq!(traced, text);
        assert_eq!(Schedule::VARIED[0].run(&deferred.pipeline()).unwrap().0, text);
        let eager = deferred.node("lapsed", json!({"kind": "filter", "from": "rule.expired", "where": "true"}));
        assert_eq!(eager.run().unwrap().0, text);
    }
}

#[test]
fn the_debugger_shows_probabilities_and_their_factors() {
    let more = "within: 1m, confidence: 0.9, min_probability: 0.05, emit: {b: b.t}";
    let case = case("probability: p, at_end: hold", ABBC, &rule("every a=A -> b=B", more));
    let session = Session::start(&case.pipeline(), SessionOptions::default());
    session.go(crate::Move::Continue);
    session.wait();
    let second = session.events("rule", "").latest[1].clone();
    assert_eq!(&*second.with_probability(), r#"{"probability()":0.09,"b":3}"#);
    let explanation = session.why(second.id, 0..10).unwrap();
    let factors = [
        "× 0.5  events line 2 happened",
        "× 0.4  events line 3 did not happen",
        "× 0.5  events line 4 happened",
        "× 0.9  the rule's confidence",
    ];
    assert_eq!(explanation.links[0].remarks(), factors);
    assert_eq!(explanation.sources()[0].event.probability.unwrap().to_string(), "0.5");
    let state = session.state("rule").unwrap();
    assert_eq!((state.columns.last().unwrap().as_str(), state.rows.len()), ("probability", 1));
    let attempts = session.attempts("rule", None, 0..i64::MAX, 10).unwrap();
    assert_eq!(attempts[0].marks.iter().filter(|mark| mark.what == Happening::MatchFired).count(), 2);
}
