//! Queries, and the changing tables that they give.

use super::User;

const SPENDING: &str = "weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  totals:
    kind: sql
    from: events
    query: select user, sum(amount) as total from events where amount > 0 group by user
    ttl: 1d
  out: {kind: stdout, from: totals}
";

fn with_events(count: i64) -> User {
    let mut user = User::editing(SPENDING);
    user.feed((0..count).map(|n| format!(r#"{{"ts":{},"user":"u{}","amount":1}}"#, 1_700_000_000_000 + n, n % 2)));
    ["Play", "Node totals"].into_iter().for_each(|name| user.click(name));
    user
}

#[test]
fn a_changing_wire_shows_its_rows_as_they_stand_even_beyond_the_changes_that_are_kept() {
    let mut user = with_events(6_000);
    ["2 rows at the clock", "3000"].into_iter().for_each(|text| user.expect(text));
    user.click("Changes");
    user.expect("last 10,000 of 11,998 changes");
}

#[test]
fn a_query_expands_into_nodes_that_give_the_same() {
    let mut user = with_events(10);
    user.click("Expand");
    assert_eq!(user.node("totals_filter")["from"], "events");
    assert_eq!(user.node("totals_aggregate")["aggregate"]["total"], "sum(amount)");
    assert_eq!(user.node("out")["from"], "totals_aggregate");
    assert_eq!(user.editor().checks.problems(), []);
    user.click("Play");
    assert_eq!(user.editor().run.figures("out").unwrap().events_in, 18);
}

#[test]
fn a_delay_in_a_loop_shows_what_it_has_passed_on() {
    let mut user = User::editing(
        "weir: 1
nodes:
  events: {kind: file, path: events.jsonl, time: ts}
  less: {kind: map, from: [events, again], emit: {n: n - 1}}
  more: {kind: filter, from: less, where: n > 0}
  again: {kind: delay, from: more, for: 1s}
  out: {kind: stdout, from: less}
",
    );
    user.feed([r#"{"ts":1700000000000,"n":4}"#.to_owned()].into_iter());
    user.click("Play");
    let figures = user.editor().run.figures("again").unwrap();
    assert_eq!((figures.events_in, figures.count("")), (3, 3));
}
