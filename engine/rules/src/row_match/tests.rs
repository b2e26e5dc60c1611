use serde_json::{Value, json};
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::{Cause, Happening};

/// A `match` node called `out` on events with these values of `v`, a second apart.
fn case(settings: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Case {
    let line = |(id, v): (usize, Value)| format!("{}\n", json!({"ts": id * 1000, "id": id, "k": "x", "v": v}));
    let lines: String = values.into_iter().map(Into::into).enumerate().map(line).collect();
    Case::new(&format!("out: {{kind: match, from: events, {settings}}}")).events("events", lines)
}

const RISE: &str = "pattern: S UP+, define: {UP: v > prev(v)}, emit: {n: count(UP.*)}";

#[test]
fn a_greedy_match_comes_when_a_row_the_limit_or_the_end_decides_it() {
    let rows = |more: &str| case(&format!("{RISE}{more}"), [1, 2, 3, 0, 5, 6]).timed_rows("out");
    assert_eq!(rows(""), [json!({"n": 2, "_time": 3000}), json!({"n": 2, "_time": 5000})]);
    assert_eq!(rows(", within: 1500ms"), [json!({"n": 1, "_time": 1500}), json!({"n": 1, "_time": 4500})]);
}

#[test]
fn a_result_is_an_interval_from_its_first_row() {
    let case =
        case(RISE, [9, 1, 2, 0]).node("since", json!({"kind": "map", "from": "out", "emit": {"at": "event_start()"}}));
    assert_eq!(case.timed_rows("since"), [json!({"at": 1000, "_time": 3000})]);
}

#[test]
fn measures_reach_every_row() {
    let emit = "{a: 'first(B.v, 1)', b: 'prev(last(B.v, 1), 2)', c: 'sum(v - prev(v))', d: classifier(), e: 'B[0].v', \
        f: 'count(*) filter (where v > 20)', g: epoch_ms(event_time(A)), h: before(A, C), i: 'last(B.v, 3)', k: v}";
    let emit = emit.replace("before(A, C)", "'before(A, C)'");
    let case =
        case(&format!("by: k, pattern: 'A B{{3}} C', define: {{A: v = 10}}, emit: {emit}"), [5, 10, 20, 30, 40, 50]);
    let expected =
        json!({"a": 30, "b": 10, "c": 45, "d": "C", "e": 20, "f": 3, "g": 1000, "h": true, "i": null, "k": 50});
    assert_eq!(case.rows("out"), [expected]);
}

#[test]
fn the_lists_of_one_match_line_up() {
    let settings = "pattern: 'A{3}', define: {A: id >= 0}, emit: {ids: collect(A.id), values: collect(A.v)}";
    assert_eq!(
        case(settings, [Some(5), None, Some(7)]).rows("out"),
        [json!({"ids": [0, 1, 2], "values": [5, null, 7]})]
    );
}

#[test]
fn permute_takes_any_order_and_prefers_the_written_one() {
    let settings =
        "pattern: 'PERMUTE(A, B, C)', define: {A: v < 3, B: v < 3, C: v = 3}, emit: {a: A.id, b: B.id, c: C.id}";
    assert_eq!(case(settings, [3, 1, 2, 1, 3, 3]).rows("out"), [json!({"a": 1, "b": 2, "c": 0})]);
}

#[test]
fn ambiguous_patterns_keep_few_partial_matches() {
    for (pattern, last) in [("(A | B)* (A+)+ B* C", "v = 1"), ("A+ B+ C", "v = 1"), ("(A | A A)+ C", "v > last(A.v)")] {
        let settings =
            format!("pattern: '{pattern}', define: {{C: {last}}}, max_partial_matches: 8, emit: {{n: count(*)}}");
        assert_eq!(case(&settings, (0..=600).map(|id| i64::from(id == 600))).rows("out"), [json!({"n": 601})]);
    }
}

#[test]
fn a_long_match_that_keeps_changing_variable_is_whole() {
    let settings = "pattern: (A B)+ | A+ C, define: {C: v = 1}, emit: {a: sum(A.id), b: sum(B.id)}";
    assert_eq!(case(settings, [0; 400]).rows("out"), [json!({"a": 199 * 200, "b": 200 * 200})]);
}

#[test]
fn a_runaway_fails_and_names_its_key() {
    let settings = "by: k, pattern: A B* C, define: {C: v > A.v}, max_partial_matches: 10";
    let error = case(settings, [0; 30]).run().unwrap_err();
    assert!(error.to_string().starts_with("node `out`: key `x` has more than 10 partial matches"), "{error}");
}

#[test]
fn idle_keys_are_freed_unless_prev_may_still_read_them() {
    let lines: String = (0..300).map(|id| format!("{}\n", json!({"ts": id * 1000, "v": id}))).collect();
    let keys_left = |pattern: &str| {
        let node = format!(
            "out: {{kind: match, from: events, by: v, pattern: {pattern}, define: {{B: v > prev(v)}}, within: 2s}}"
        );
        let report = Case::new(&node).events("events", &lines).run().unwrap().1;
        let figures = &report.nodes.iter().find(|node| node.id == "out").unwrap().figures;
        figures.iter().find(|(name, _)| name == "keys").unwrap().1
    };
    assert_eq!((keys_left("A B"), keys_left("B A")), (0, 300));
}

#[test]
fn a_value_that_fails_counts_only_where_it_is_read() {
    let settings = "pattern: A B, define: {A: v = 'go', B: cast(v as int) > 0}, emit: {n: sum(cast(B.v as int)), m: B.id * 9223372036854775807}";
    let case = case(settings, ["go", "7", "other", "go", "bad", "go", "8"]);
    assert_eq!(case.rows("out"), [json!({"n": 7, "m": i64::MAX})]);
    let errors = case.rows("out.errors");
    let blamed = errors.iter().map(|row| (row["id"].as_i64(), &row["error"].as_str().unwrap()[..2]));
    assert_eq!(blamed.collect::<Vec<_>>(), [(Some(4), "B:"), (None, "m:")]);
}

#[test]
fn tracing_tells_rows_from_context_and_says_why_a_match_ended() {
    let settings = "by: k, pattern: 'DOWN{2} UP+', define: {DOWN: v < prev(v), UP: v > prev(v)}, within: 1m";
    let out = traced(&case(settings, [5, 4, 3, 6, 6, 2, 2, 1]), 1).remove("out").unwrap();
    let [(_, causes)] = &out.rows[..] else { panic!("one match") };
    assert_eq!(contributors(causes), [1, 2, 3]);
    let context = causes.iter().filter_map(|cause| match cause {
        Cause::Context { event, role } => Some((event.arrival, *role)),
        _ => None,
    });
    assert_eq!(context.collect::<Vec<_>>(), [(0, "read by prev"), (4, "the row that settled the match")]);
    assert_eq!(out.reasons(Happening::MatchFired), ["matched DOWN×2 UP"]);
    assert_eq!(out.reasons(Happening::MatchKilled).last(), Some(&"the next row was not DOWN (v < prev(v))"));
    assert_eq!(out.reasons(Happening::MatchExpired), ["the input ended while it waited for DOWN"]);
    assert_eq!(out.reasons(Happening::Dropped).len(), 3);
    assert_eq!(out.table.columns, ["k", "since", "matched", "waiting for", "deadline"]);
    let cells: Vec<String> = out.table.rows[0].iter().map(ToString::to_string).collect();
    assert_eq!(cells, ["x", "1970-01-01T00:00:01Z", "DOWN×2", "UP", "1970-01-01T00:01:01Z"]);
}

#[test]
fn a_row_that_looks_ahead_waits_for_the_next_and_takes_its_time() {
    let peaks = case("pattern: A, define: {A: v > prev(v) and v > next(v)}, rows: all", [1, 5, 2, 7]).timed_rows("out");
    assert_eq!(peaks, [json!({"ts": 1000, "id": 1, "k": "x", "v": 5, "_time": 2000})]);
    let ends = |pattern: &str| case(&format!("pattern: '{pattern}', emit: {{id: id}}"), [1, 2, 3]).rows("out");
    assert_eq!([ends("^A"), ends("A$"), ends("^A$")], [vec![json!({"id": 0})], vec![json!({"id": 2})], vec![]]);
}

#[test]
fn a_condition_that_fails_on_an_earlier_row_sends_that_row_to_errors() {
    let case = case("pattern: A, define: {A: cast(v as int) > 0 or next(id) = 9}", ["1", "bad", "2"]);
    assert_eq!(case.rows("out.errors").iter().map(|row| &row["id"]).collect::<Vec<_>>(), [1]);
}

#[test]
fn mistakes_are_named() {
    let deep = format!("pattern: '{}A{}'", "(".repeat(999), ")".repeat(999));
    for (settings, expected) in [
        ("pattern: A (B", "expected `)`"),
        ("pattern: A**", "a quantifier follows"),
        ("pattern: 'A{3,2}'", "more than the most"),
        ("pattern: '(A{999}){999}'", "too large"),
        ("pattern: '(A{0}){4000000000}'", "too large"),
        (&deep, "nested more than 64"),
        ("pattern: DOWN, define: {DOWM: v > 1}", "did you mean `DOWN`"),
        ("pattern: DOWN, emit: {x: DOWM.v}", "`DOWM` is not in the pattern"),
        ("pattern: A, emit: {x: A}", "write A.field"),
        ("pattern: A, emit: {x: A.w}", "no field `w`"),
        ("pattern: A B, emit: {x: sum(A.v + B.v)}", "one variable"),
        ("pattern: A, emit: {x: sum(max(v))}", "inside another"),
        ("pattern: A, emit: {x: sum(first(v))}", "one by one"),
        ("pattern: A, define: {A: 'prev(v, id) > 0'}", "number of rows"),
        ("pattern: A, define: {A: final last(v) > 0}", "`final` cannot be used here"),
        ("pattern: A, emit: {x: 'collect(prev(classifier()))'}", "own variable"),
        ("pattern: A, emit: {x: classifier(v)}", "a name in the pattern"),
        ("pattern: 'A {- B'", "expected `-}`"),
        ("pattern: 'A {- B -}', rows: all with unmatched rows", "cannot give the unmatched"),
        ("pattern: A B, subset: {A: [B]}", "no subset can have that name"),
        ("pattern: A B, subset: {U: [A, C]}", "`C` is not in the pattern"),
        ("pattern: A B, subset: {U: [A]}, define: {U: v > 1}", "is a subset"),
        ("pattern: A B, after_match: skip to last C", "`C` is not in the pattern"),
        ("pattern: A B, after_match: skip to first A", "a match's first row"),
        ("pattern: A B, after_match: overlap", "skip past last row"),
        ("pattern: A B* C", "for ever"),
        ("pattern: A?", "no events at all"),
    ] {
        let problems = case(settings, [1]).problems();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{settings}: {problems:?}");
    }
}

#[test]
fn mutated_rules_never_panic() {
    let mut rng = fastrand::Rng::with_seed(4);
    let pieces = [
        "(", ")", "|", "*", "+", "?", "{", "}", ",", "2", "0", "é", "\"", "A", " ", "${", ".", "[", "prev(", "^", "$",
        "{-", "-}", "next(", "final ",
    ];
    let mut mutated = |text: &str| {
        let mut chars: Vec<String> = text.chars().map(String::from).collect();
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..chars.len());
            chars.splice(at..at + rng.usize(..2), [pieces[rng.usize(..pieces.len())].to_owned()]);
        }
        chars.concat()
    };
    let mut ran = 0;
    for _ in 0..400 {
        let settings = json!({
            "kind": "match",
            "from": "events",
            "pattern": mutated("A (B | C{2,3}?)+ PERMUTE(A, B?) C*"),
            "define": {"B": mutated("v > last(A.v, 1) or sum(B.v) < 4")},
            "emit": {"x": mutated("prev(first(C.v), 2) + count(A.*)")},
        });
        let case = Case::new("events: {kind: generator, count: 12, fields: {v: {max: 3}}}").node("out", settings);
        ran += usize::from(case.run().is_ok());
    }
    assert!((10..390).contains(&ran), "{ran} ran");
}
