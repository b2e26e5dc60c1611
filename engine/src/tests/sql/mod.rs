//! The `sql` kind, whose nodes come from several crates.

mod errors;
mod random;
mod streaming;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::testing::Case;

const ORDERS: &str = r#"
    {"ts":"2025-01-01T00:00:01Z","id":1,"user":"ann","amount":10,"tags":["a","b"]}
    {"ts":"2025-01-01T00:00:04Z","id":2,"user":"bob","amount":30,"tags":[]}
    {"ts":"2025-01-01T00:00:12Z","id":3,"user":"ann","amount":5,"tags":["b"]}
    {"ts":"2025-01-01T00:00:13Z","id":4,"user":"ann","amount":20,"tags":null}
    {"ts":"2025-01-01T00:00:40Z","id":5,"user":"cy","amount":null,"tags":["c"]}"#;
const PAYMENTS: &str = r#"
    {"ts":"2025-01-01T00:00:03Z","id":1,"paid":10}
    {"ts":"2025-01-01T00:00:30Z","id":2,"paid":25}
    {"ts":"2025-01-01T00:00:31Z","id":9,"paid":1}"#;

fn case(query: &str) -> Case {
    let node = json!({"kind": "sql", "from": {"orders": "orders", "payments": "payments"}, "query": query});
    Case::new("").events("orders", ORDERS).events("payments", PAYMENTS).node("q", node)
}

/// The final table, as CSV with `;` between its lines.
#[track_caller]
fn table(query: &str) -> String {
    let printed =
        case(query).printed("from: q, final: true, format: csv, time_format: '%M:%S', escape_formulas: false").0;
    printed.lines().collect::<Vec<_>>().join("; ")
}

/// The kinds of the nodes that a query is planned as.
fn plan(query: &str) -> Vec<&'static str> {
    let pipeline = case(query).pipeline();
    let expansion = pipeline.nodes().iter().find_map(|node| node.expansion.as_ref()).unwrap();
    expansion.nodes.iter().map(|node| node.kind).filter(|kind| *kind != "map").collect()
}

/// How often each row stands in the table that these changes leave at an instant.
fn standing(changes: &[Value], instant: i64) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    for change in changes.iter().filter(|change| change["_time"].as_i64().unwrap() <= instant) {
        let cells = change.as_object().unwrap().iter().filter(|(name, _)| !name.starts_with('_'));
        let row = json!(cells.map(|(_, value)| value).collect::<Vec<_>>()).to_string();
        *counts.entry(row).or_insert(0) += change["_change"].as_i64().unwrap_or(1);
    }
    counts.retain(|_, count| *count != 0);
    counts
}

#[test]
fn the_dialect_gives_what_duckdb_gives() {
    let cases = [
        ("select 1 + 1 as two", "two; 2"),
        ("select paid * 2 d from payments where id = 1", "d; 20"),
        (
            "select count(*) as n from (select ts::timestamp from payments union select strftime(ts, '%Y-%m-%d %H:%M:%S') from payments)",
            "n; 3",
        ),
        (
            "select id, lag(v ignore nulls) over w as a, lead(v ignore nulls) over w as b, last_value(v ignore nulls) over w as c from (select id, if(id in (1, 4), amount, null) as v from orders) window w as (order by id) order by id",
            "id,a,b,c; 1,,20,10; 2,10,20,10; 3,10,20,10; 4,10,,20; 5,20,,20",
        ),
        ("from payments select ID, Paid as p where p > 5 order by 1", "id,p; 1,10; 2,25"),
        (
            "select * exclude (ts, tags) replace (amount * 2 as amount) from orders order by all limit 1",
            "id,user,amount; 1,ann,20",
        ),
        (
            "select user, count(*), sum(amount) from orders group by all order by 3 desc",
            "user,count_star(),sum(amount); ann,3,35; bob,1,30; cy,1,",
        ),
        (
            "select id % 2 + 1 as k, sum(amount) as amount from orders group by id % 2 having amount > 20",
            "k,amount; 1,50",
        ),
        ("select id, paid from orders full join payments using (id) where id > 4 order by id", "id,paid; 5,; 9,1"),
        ("select o.id, p.id from orders o, payments p where o.amount = p.paid", "id,id_1; 1,1"),
        ("select id from orders anti join payments using (id) order by id desc limit 2 offset 1", "id; 4; 3"),
        ("select distinct on (user) user, id from orders order by user, id desc", "user,id; ann,4; bob,2; cy,5"),
        ("select id, tag from orders, unnest(tags) as t(tag) where tag <> 'a' order by id", "id,tag; 1,b; 3,b; 5,c"),
        (
            "select id, name from orders join (values (1, 'one'), (4, 'four')) v(id, name) using (id) order by 1",
            "id,name; 1,one; 4,four",
        ),
        (
            "select id, (select count(*) from orders b where b.amount > a.amount) as above from orders a order by id",
            "id,above; 1,2; 2,0; 3,3; 4,1; 5,0",
        ),
        ("select id from orders where id not in (select amount from orders)", "id"),
        ("select id from orders where amount >= all (select paid from payments)", "id; 2"),
        (
            "select user, best from (select distinct user from orders) u, lateral (select id as best from orders o where o.user = u.user order by amount desc limit 1) order by user",
            "user,best; ann,4; bob,2; cy,5",
        ),
        (
            "select id, sum(amount) over w as near, lag(id, 1, 0) over w as before from orders window w as (order by id rows 1 preceding) order by id limit 2",
            "id,near,before; 1,10,0; 2,40,1",
        ),
        (
            "select id, null as paid from orders where id = 3 union all by name select paid, id from payments where id = 9 order by id",
            "id,paid; 3,; 9,1",
        ),
        (
            "select sum(0.1::decimal(10, 2)) as total, sum(0.1::double) = 0.3 as floats from payments",
            "total,floats; 0.30,false",
        ),
    ];
    for (query, expected) in cases {
        assert_eq!(table(query), expected, "{query}");
    }
}

#[test]
fn plans_keep_no_more_than_they_must() {
    let cases: [(&str, &[&str]); 6] = [
        (
            "select user, max(paid) from orders join payments using (id) group by user",
            &["aggregate", "join", "aggregate"],
        ),
        ("select id from orders qualify row_number() over (partition by user order by amount) <= 2", &["rank"]),
        ("select id from orders qualify amount = max(amount) over (partition by user)", &["rank", "filter"]),
        ("select o.id from orders o, payments p where o.id = p.id and paid > 1", &["filter", "join"]),
        ("select id from orders o where not exists (from payments p where p.id = o.id)", &["join"]),
        (
            "with t as (select user, count(*) as n from orders group by user) select a.user, b.user from t a join t b using (n)",
            &["aggregate", "join"],
        ),
    ];
    for (query, expected) in cases {
        assert_eq!(plan(query), expected, "{query}");
    }
}

#[test]
fn a_star_passes_on_the_fields_that_no_one_has_listed() {
    let nodes = "
        parsed: {kind: parse, from: events, field: line, as: json}
        q:
          kind: sql
          from: parsed
          query: select * exclude (ts, line, secret), n * 2 as twice from parsed qualify rank() over (partition by k % 2 order by n) = 1";
    let line = json!({"ts": 1, "line": json!({"k": 1, "n": 2, "value": "kept", "secret": "s"}).to_string()});
    let rows = Case::new(nodes).events("events", line.to_string()).rows("q");
    assert_eq!(rows, [json!({"k": 1, "n": 2, "value": "kept", "twice": 4, "_change": 1})]);
}
