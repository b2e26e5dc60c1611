//! What is wrong with a query is said at its place.

use super::case;
use crate::Severity;

#[test]
fn errors_point_into_the_query() {
    let cases = [
        ("select id from ordrs", "ordrs", "there is no table `ordrs`"),
        ("select x.id from orders", "x.id", "there is no table or column `x`"),
        ("select id from orders, payments", "id", "more than one table has `id`"),
        ("select user, amount from orders group by user", "amount", "may differ within a group"),
        ("select id from orders where count(*) > 1", "count(*)", "cannot be used in `where`"),
        ("select rank() from orders", "rank()", "needs `over`"),
        ("select lag(id, id) over () from orders", "lag(id, id)", "with a constant n"),
        ("select id + user from orders", "user", "string"),
        ("select (select id, paid from payments)", "(select id, paid from payments)", "must have 1 column"),
        ("select id from orders union select id, paid from payments", "union", "has 1 columns"),
        ("select id from orders limit -1", "-1", "whole number"),
        ("with recursive t as (select 1) from t", "recursive", "not supported"),
        ("select id from orders o join payments p", "p", "expected `on`"),
        ("select count(*) from session(orders, id, 5s) group by window_end", "id", "goes by the events' time"),
        (
            "from orders match_recognize (measures B.amount as a pattern (A B) define B as amount + user > 1)",
            "user",
            "string",
        ),
    ];
    for (query, place, words) in cases {
        let pipeline = case(query).pipeline();
        let problem = pipeline.problems().iter().find(|problem| problem.severity == Severity::Error).expect(query);
        assert!(problem.message.contains(words), "{query}: {}", problem.message);
        assert!(query[problem.range.clone().unwrap()].contains(place), "{query}: {problem}");
    }
}

#[test]
fn queries_that_would_take_long_to_plan_are_refused() {
    let doubling = |level: usize| format!("t{} as (from t{level} union all from t{level})", level + 1);
    let with = format!("with t0 as (select 1), {} from t40", (0..40).map(doubling).collect::<Vec<_>>().join(", "));
    let aliases = format!(
        "select id as a0, {} from orders",
        (0..40).map(|n| format!("a{n} + a{n} as a{}", n + 1)).collect::<Vec<_>>().join(", ")
    );
    let nested = format!("{}select 1{}", "from (".repeat(200), ")".repeat(200));
    let chained = vec!["select 1"; 500].join(" union all ");
    for query in [with, aliases, nested, chained] {
        assert!(!case(&query).pipeline().is_runnable(), "{}", &query[..60]);
    }
}
