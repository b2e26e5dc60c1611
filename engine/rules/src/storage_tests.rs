//! The rules keep their keys in tables: checkpoints are incremental, and state can leave memory.

use serde_json::json;
use weir_engine::testing::{
    Case,
    storage::{assert_state_shows_alike, checkpoints},
};

const RULES: [&str; 4] = [
    "{kind: match, from: events, by: [k], pattern: S U U, define: {U: v > prev(v)}, within: 5s, emit: {s: S.v}}",
    "{kind: correlate, from: {a: events, b: events}, when: b, by: [k], with: {a: {within: 5s}}, emit: {a: a.v}}",
    "{kind: pattern, from: {A: events}, by: [k], pattern: 'every a=A -> [2] b=A', within: 5s, emit: {a: a.v}}",
    "{kind: pattern, from: {A: events}, pattern: 'every a=A -> [2] b=A(k = a.k)', within: 5s, emit: {a: a.v}}",
];

const STATEMENTS: [&str; 7] = [
    "select k, sum(v) as s from A group by k",
    "select k, prev(v) as p from A#groupwin(k)#time(5 sec)",
    "select k, count(*) as n from A group by k output first every 5 sec",
    "select a.v as a, b.v as b from A#groupwin(k)#length(2) a, A#groupwin(k)#length(1) b where a.k = b.k",
    "select * from A match_recognize (partition by k measures L.v as l pattern (L H) define H as H.v > L.v)",
    "context C select k, sum(v) as s from A#length(2)",
    "into table T select k, sum(v) as s from A group by k",
];

/// The settings of each node that is tested, and the port of its results.
fn rules() -> impl Iterator<Item = (String, &'static str)> {
    let declared = |text: &str| match text.split(' ').next() {
        Some("context") => "create context C partition by k from A;",
        Some("into") => "create table T(k int primary key, s sum(int));",
        _ => "",
    };
    let epl = |text| json!({"kind": "epl", "from": {"A": "events"}, "statements": format!("{} @name('out') {text}", declared(text))});
    let of_statements = STATEMENTS.map(|text| (epl(text).to_string(), "rule.out"));
    RULES.map(|rule| (rule.to_owned(), "rule")).into_iter().chain(of_statements)
}

/// A rule called `rule` on events that are given as their millisecond, key and value.
fn case(rule: &str, events: impl Iterator<Item = (u64, u64, u64)>) -> Case {
    let lines: String = events.map(|(ts, k, v)| format!("{}\n", json!({"ts": ts, "k": k, "v": v}))).collect();
    Case::new(&format!("rule: {rule}")).events("events", lines)
}

fn with_many_keys(rule: &str) -> Case {
    case(rule, (0..2_000).map(|number| (number, number, 1)))
}

fn with_keys_that_return(rule: &str) -> Case {
    let mut random = fastrand::Rng::with_seed(1);
    case(rule, (0..200).map(|number| (number / 2 * 500, random.u64(..12), random.u64(..9))))
}

#[test]
fn a_checkpoint_adds_little_more_than_the_keys_that_changed() {
    for (rule, _) in rules() {
        let mut all = checkpoints(&with_many_keys(&rule), 40, None);
        let most = all.iter().map(|sizes| sizes.records).max().unwrap();
        all.retain(|sizes| sizes.records > most / 2);
        // Now and then segments are merged, so the median is judged.
        all.sort_by_key(|sizes| sizes.added);
        let usual = all[all.len() / 2];
        assert!(all.len() > 5 && usual.fields + usual.added < most / 10, "{rule}: {usual:?} of {most}");
    }
}

#[test]
fn keys_go_to_disk_when_memory_is_short() {
    for (rule, _) in rules() {
        let all = checkpoints(&with_many_keys(&rule), 500, Some(0));
        let largest = all.into_iter().max_by_key(|sizes| sizes.records).unwrap();
        assert!(largest.fields + largest.in_memory < largest.records / 10, "{rule}: {largest:?}");
    }
}

#[test]
fn stored_keys_give_the_same_results_and_show_alike() {
    for (rule, port) in rules() {
        let case = with_keys_that_return(&rule);
        assert!(case.rows(port).len() > 5, "{rule}");
        assert_state_shows_alike(&case, 9);
    }
}
