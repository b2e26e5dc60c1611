//! Mangled patterns and statements are refused or run, and never panic.

use fastrand::Rng;
use serde_json::json;
use weir_engine::testing::Case;

use crate::{PatternSteps, describe_pattern};

const PATTERNS: [&str; 7] = [
    "every a=A(v > 1) -> b=B(k = a.k, v > a.v) where timer:within(2 sec)",
    "every a=A -> (timer:interval(a.v sec) and not B(k = a.k))",
    "every-distinct(a.k, 3 sec) a=A -> [1:3] b=B until (c=C or timer:interval(1 sec))",
    "every ([2] (a=A -> b=B) and c=C) -> C(v = b[1].v, a.countOf() > 0, after(c, b))",
    "(every a=A) while (a.v < 8) -> (every b=B) where timer:withinmax(4 sec, 2)",
    "every timer:at(*/5, [8, 17], *, *, 1:5, *) or not (a=A -> not B)",
    "every (a=A or timer:interval(500 msec)) -> every (B where timer:within(a.v - 1 sec))",
];

const QUERIES: [&str; 8] = [
    "select distinct k, count(*, v > 1) as n, median(v) from A(v < 7)#time(2 sec) group by k having sum(v) > 0 order by n desc limit 2 offset 1",
    "select a.id, sum(b.v) from A#length(2) a left outer join B#unique(k) b on a.k = b.k where a.v > 1 output last every 2 events",
    "select rstream prev(1, v), prior(2, id), first(v), stddev(distinct v) from A#groupwin(k)#length_batch(2) output all every 1 sec",
    "insert into D(x) select v / 0 from A#time_batch(1 sec, 0L, 'START_EAGER'); select max(x, 1) from D#firstunique(x)#time(1 sec)",
    "select * from A#time(3 sec) match_recognize (partition by k measures P.id as p pattern (P Q*? Z) interval 1 sec define Z as Z.v > prev(Z.v))",
    "select k, last(id) from A#keepall group by k output snapshot every 500 msec",
    "select a.v % b.v, cast(a.id, int) from A a unidirectional, B#lastevent b output first every 1 sec",
    "select case when v in [1:3) then id || 'x' end, current_timestamp, v * 9223372036854775807 from B where id not like 'e_'",
];

const ODDITIES: [&str; 16] = [
    "0",
    "-1",
    "null",
    "é",
    "'",
    "\"",
    "/*",
    "${x}",
    "1e308",
    "9223372036854775807",
    "((((",
    "*",
    ";",
    "not",
    "every",
    "[0]",
];

/// Cuts a text between words and symbols.
fn pieces(text: &str) -> Vec<&str> {
    let cuts = text.char_indices().filter(|(_, c)| !c.is_alphanumeric() && *c != '_');
    let mut bounds: Vec<usize> = cuts.flat_map(|(at, c)| [at, at + c.len_utf8()]).chain([0, text.len()]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

fn mangled(originals: &[&str], rng: &mut Rng) -> String {
    let donors: Vec<&str> = originals.iter().flat_map(|text| pieces(text)).chain(ODDITIES).chain(ODDITIES).collect();
    let mut parts = pieces(rng.choice(originals).unwrap());
    for _ in 0..rng.usize(..3) {
        let at = rng.usize(..parts.len());
        let from = rng.usize(..donors.len());
        let length = rng.usize(1..8);
        let is_alike = |donor: &&&str| donor.starts_with(char::is_numeric) == parts[at].starts_with(char::is_numeric);
        match rng.u8(..10) {
            0 => parts = (0..20).map(|_| donors[rng.usize(..donors.len())]).collect(),
            1 => parts.truncate(at + 1),
            2 | 3 if at > 0 => _ = parts.drain(at..parts.len().min(at + length)),
            4 | 5 => _ = parts.splice(at..at, donors[from..].iter().take(length).copied()),
            _ => parts[at] = donors[from..].iter().find(is_alike).unwrap_or(&"1"),
        }
    }
    parts.concat()
}

/// Whether the node was accepted, and then run.
fn runs(node: serde_json::Value, rng: &mut Rng) -> bool {
    let event = |id: u32| {
        let kind = rng.choice(["A", "B", "C"]);
        let v = Some(rng.u8(..5)).filter(|_| id % 7 != 3);
        json!({"ts": id / 2 * 400, "type": kind, "id": format!("e{id}"), "k": rng.u8(..2), "v": v}).to_string() + "\n"
    };
    let case = Case::new("").events("events", (0..20).map(event).collect::<String>()).node("rule", node.clone());
    let is_accepted = case.pipeline().is_runnable();
    let outcome = std::panic::catch_unwind(|| if is_accepted { case.run().map(drop) } else { Ok(()) });
    let is_orderly = outcome
        .as_ref()
        .is_ok_and(|run| run.as_ref().err().is_none_or(|error| error.message().contains("partial matches")));
    assert!(is_orderly, "{node}: {outcome:?}");
    is_accepted
}

#[test]
fn mangled_patterns() {
    let accepted = super::seeds(200).filter(|seed| {
        let mut rng = Rng::with_seed(*seed);
        let text = mangled(&PATTERNS, &mut rng);
        if let Some(steps) = PatternSteps::parse(&text) {
            assert!(describe_pattern(&text).is_some());
            assert_eq!(PatternSteps::parse(&steps.to_string()).map(|again| again.steps), Some(steps.steps), "{text}");
        }
        let mut node = json!({"kind": "pattern", "from": "events", "type_field": "type", "pattern": text, "max_partial_matches": 200});
        let options = [("by", json!(["k"])), ("within", "1s".into()), ("consume", true.into()), ("suppress_overlaps", true.into())];
        options.into_iter().filter(|_| rng.bool()).for_each(|(key, value)| node[key] = value);
        runs(node, &mut rng)
    });
    assert!(accepted.count() > 35);
}

#[test]
fn mangled_statements() {
    let schemas = ["A", "B", "C"].map(|name| format!("create schema {name}(id string, k int, v int);")).concat();
    let with_patterns =
        PATTERNS.map(|pattern| format!("select count(*) from pattern @DiscardPartialsOnMatch [{pattern}]#length(2)"));
    let originals: Vec<&str> =
        QUERIES.into_iter().chain(QUERIES).chain(with_patterns.iter().map(String::as_str)).collect();
    let accepted = super::seeds(200).filter(|seed| {
        let mut rng = Rng::with_seed(*seed);
        let statements = format!("{schemas} @name('out') {}", mangled(&originals, &mut rng));
        runs(json!({"kind": "epl", "from": "events", "type_field": "type", "statements": statements, "max_partial_matches": 200}), &mut rng)
    });
    assert!(accepted.count() > 35);
}
