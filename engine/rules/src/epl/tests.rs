//! What the recorded Esper cases don't show: refusals, ports, failures, figures and tracing.

use serde_json::{Value, json};
use weir_engine::testing::{
    Case,
    traced::{contributors, traced},
};
use weir_node::{Cause, Happening};

const EVENTS: &str = r#"{"ts":0,"type":"A","k":1,"v":10}
    {"ts":1000,"type":"B","k":1,"v":20}
    {"ts":2000,"type":"A","k":2,"v":30}
    {"ts":3000,"type":"A","k":1,"v":40}
    {"ts":4000,"type":"Tick"}"#;

fn case(statements: &str) -> Case {
    let statements = format!("create schema A(k int, v int); create schema B(k int, v int);\n{statements}");
    let node = json!({"kind": "epl", "from": "events", "type_field": "type", "statements": statements});
    Case::new("").events("events", EVENTS).node("rules", node)
}

fn column(case: &Case, port: &str, name: &str) -> Value {
    case.rows(port).iter().map(|row| row[name].clone()).collect()
}

#[test]
fn what_needs_java_is_refused_by_name() {
    for (statement, message) in [
        ("create dataflow D", "a dataflow is not supported"),
        ("delete from A", "`delete` without `on`"),
        ("select k from A, sql:db['select 1']", "a join with a database is not supported"),
        ("expression js:f(x) [x] select k from A", "a script is not supported"),
        ("select k from A#spline(3)", "the window `spline` is not supported"),
        ("@Hook(type='x') select k from A", "the annotation `@Hook` is not supported"),
        ("create table T(c countMinSketch())", "a count-min sketch is not supported"),
        ("select new int[3] from A", "making a Java array is not supported"),
        ("select mode(v) from A", "`mode` is not supported in EPL"),
    ] {
        let problems = case(statement).problems();
        assert!(problems.len() == 1 && problems[0].starts_with(message), "{statement}: {problems:?}");
    }
}

#[test]
fn every_statement_has_its_own_mistakes_reported() {
    let wrong = [
        ("select vv from A", "there is no field `vv`"),
        ("select k from Aa", "there is no stream `Aa`; did you mean `A`?"),
        ("select k from A#keepall, B#keepall", "both streams have this field"),
        ("select 1 from A, B#keepall", "each side of a join needs a data window"),
        ("select prev(1, v) from A", "`prev` looks into a data window"),
        ("select k from A#time(0 sec)", "this duration must be more than zero"),
        ("select k, k from A", "two columns are named `k`"),
        ("insert into B select 'x' as k from A", "`k` of `B` is of type int"),
        ("select (select v from B) from A", "a subquery needs a data window"),
        ("select context.key1 from A", "this statement has no context"),
        ("select k from A output when terminated", "`when terminated` is for a statement in a context"),
        ("create context C start @now end after 0 sec", "this duration must be more than zero"),
        ("on A set x = 1", "there is no variable `x`"),
        ("on A delete from B", "`B` is neither a named window nor a table"),
        ("select k frm A", "expected `,` or `from`"),
    ];
    let problems = case(&wrong.map(|(statement, _)| statement).join(";\n")).problems();
    assert_eq!(problems.len(), wrong.len(), "{problems:#?}");
    problems.iter().zip(wrong).for_each(|(problem, (_, message))| assert!(problem.starts_with(message), "{problem}"));
}

#[test]
fn a_declared_field_that_is_nearly_one_of_the_events_is_warned_of() {
    let problems = |field: &str| {
        let case = case(&format!("create schema C({field} int); @name('out') select * from C"));
        case.events("events", r#"{"ts":0,"type":"C","amount":1}"#).problems()
    };
    assert!(problems("amuont")[0].starts_with("`C` declares the field `amuont`"));
    assert_eq!(problems("discount"), [""; 0]);
}

#[test]
fn named_statements_are_ports_and_have_figures() {
    let case = case("@name('big') insert into Big select * from A(v > 10); @name('total') select sum(v) from Big");
    assert_eq!(column(&case, "rules.big", "v"), json!([30, 40]));
    assert_eq!(column(&case, "rules.total", "sum(v)"), json!([30, 70]));
    let report = case.printed("from: rules.big").1;
    let figures = &report.nodes.iter().find(|node| node.id == "rules").unwrap().figures;
    for (name, count) in [("big: in", 3), ("big: out", 2), ("total: in", 2), ("total: held", 1)] {
        assert!(figures.contains(&(name.to_owned(), count)), "{name} in {figures:?}");
    }
}

#[test]
fn named_inputs_are_streams_without_a_schema() {
    let nodes = "
split: {kind: route, from: events, routes: {a: type = 'A', b: type = 'B'}}
rules:
  kind: epl
  from: {L: split.a, R: split.b}
  statements: \"@name('out') select L.v + R.v as v from L#lastevent, R#keepall where L.k = R.k\"";
    assert_eq!(column(&Case::new(nodes).events("events", EVENTS), "rules.out", "v"), json!([30, 60]));
}

#[test]
fn wrong_values_and_failed_expressions_go_to_errors() {
    let mistyped = case("@name('out') select v from A").events("events", "{\"ts\":0,\"type\":\"A\",\"v\":\"x\"}");
    assert_eq!(column(&mistyped, "rules.errors", "error"), json!(["`v` of `A` is declared as int, but is \"x\""]));
    let overflowing = case("@name('out') select 9223372036854775790 + v as big from A");
    assert_eq!(column(&overflowing, "rules.out", "big"), json!([9223372036854775800_i64]));
    assert_eq!(column(&overflowing, "rules.errors", "values"), json!([[2, 30], [1, 40]]));
}

#[test]
fn the_end_of_the_input_empties_windows_and_ends_periods() {
    let values = |statement: &str| column(&case(&format!("@name('out') {statement}")), "rules.out", "n");
    assert_eq!(values("select count(*) as n from A#time(1 min)"), json!([1, 2, 3, 2, 1, 0]));
    assert_eq!(values("select count(*) as n from A output last every 1 min"), json!([3]));
    assert_eq!(values("select count(*) as n from A#time_batch(1 min, 'FORCE_UPDATE')"), json!([3, 0]));
}

#[test]
fn a_huge_value_that_leaves_takes_no_precision_with_it() {
    let lines = [2_f64.powi(54), 1.0, 1.0].map(|x| json!({"ts": 0, "type": "F", "x": x}).to_string()).join("\n");
    let case = case("create schema F(x double); @name('out') select avg(x) as mean from F#length(2)");
    assert_eq!(case.events("events", lines).rows("rules.out")[2], json!({"mean": 1.0}));
}

#[test]
fn an_outer_join_counts_a_padded_row_only_until_it_has_a_partner() {
    let case = case("@name('out') select count(*) as n from A#time(1 min) a left outer join B#keepall b on a.k = b.k");
    assert_eq!(column(&case, "rules.out", "n"), json!([1, 1, 2, 3, 2, 1, 0]));
}

#[test]
fn a_traced_run_names_the_events_behind_each_row() {
    let causes = |statements: &str| -> Vec<Vec<u64>> {
        traced(&case(statements), 2)["rules"].rows.iter().map(|(_, causes)| contributors(causes)).collect()
    };
    assert_eq!(causes("@name('out') select k, sum(v) from A#keepall group by k"), [vec![0], vec![2], vec![0, 3]]);
    let chained = "insert into P select a.k as k from pattern [a=A -> B];
        @name('out') select 1 as one from P#keepall p, A#lastevent a where p.k = a.k and a.v > 10";
    assert_eq!(causes(chained), [vec![0, 1, 3]]);

    let rules = &traced(&case("@name('out') select sum(v) from A(k = 1)#length(5) where v > 10"), 1)["rules"];
    let unread = "no statement reads events of its type";
    let reasons = ["out: `where` doesn't hold", unread, "out: the stream's filter doesn't hold", unread];
    assert_eq!(rules.reasons(Happening::Dropped), reasons);
    let contents: Vec<String> = rules.table.rows.iter().map(|row| format!("{}: {}", row[1], row[3])).collect();
    assert_eq!(
        contents,
        ["an event in a window: [1,10]", "an event in a window: [1,40]", "a group's aggregates: [40]"]
    );
}

#[test]
fn an_int_has_the_java_class_that_was_declared_and_a_period_loses_its_first_total() {
    let rows = |select: &str| {
        let statements = format!("create schema A(k int, v long); @name('out') {select}");
        let node = serde_json::json!({"kind": "epl", "from": "events", "type_field": "type", "statements": statements});
        Case::new("").events("events", EVENTS).node("rules", node).rows("rules.out")
    };
    let classes = rows("select typeof(k) as k, typeof(a.v) as v from A as a");
    assert_eq!(classes[0], serde_json::json!({"k": "Integer", "v": "Long"}));
    assert_eq!(rows("select rstream count(*) as n from A#keepall output last every 3 events")[0]["n"], 0);
}

#[test]
fn a_traced_run_follows_a_row_through_shared_state() {
    let last_causes = |statements: &str| contributors(&traced(&case(statements), 2)["rules"].rows.last().unwrap().1);
    let variable = "create variable int x = 0; on B set x = v; @name('out') select x from A";
    assert_eq!(last_causes(variable), [1, 3]);
    let table =
        "create table T(k int primary key, total sum(int)); into table T select sum(v) as total from A group by k;
        insert into Later select k from A; @name('out') select T[k].total as total from Later";
    assert_eq!(last_causes(table), [0, 3]);
    let window =
        "create window W#keepall as A; insert into W select * from A; on B update W set v = B.v where W.k = B.k;
        @name('out') on A(v = 40) select W.v as v from W where W.k = A.k";
    assert_eq!(last_causes(window), [0, 1, 3]);
    let subquery = "@name('out') select k from A a where exists (select * from B#keepall b where b.k = a.k)";
    assert_eq!(last_causes(subquery), [1, 3]);
    let context = "create context C initiated by B as b; @name('out') context C select v from A(k = context.b.k)";
    assert_eq!(last_causes(context), [1, 3]);
}

#[test]
fn a_traced_run_names_the_events_that_a_row_looked_back_at() {
    for (statement, expected) in [
        ("select prior(2, v) from A", vec![0]),
        ("select prev(1, v), prev(0, v) from A#keepall", vec![2]),
        ("select prevwindow(v) from A#keepall", vec![2, 0]),
        ("select * from A match_recognize (measures X.v as v pattern (X) define X as X.v > prev(X.v))", vec![2]),
    ] {
        let traced = traced(&case(&format!("@name('out') {statement}")), 2);
        let (_, causes) = traced["rules"].rows.last().unwrap();
        let read = |cause: &Cause| if let Cause::Context { event, .. } = cause { Some(event.arrival) } else { None };
        assert_eq!(
            (contributors(causes), causes.iter().filter_map(read).collect()),
            (vec![3], expected),
            "{statement}"
        );
    }
}

#[test]
fn shared_state_shows_in_the_state_table() {
    let statements = "create variable int x = 7; create window W#keepall as A; insert into W select * from A;
        create table T(k int primary key, n count(*)); into table T select count(*) as n from B group by k;
        create context C partition by k from B; @name('out') context C select sum(v) from B";
    let table = &traced(&case(statements), 1)["rules"].table;
    let rows: Vec<String> =
        table.rows.iter().map(|row| format!("{} | {} | {} | {}", row[0], row[1], row[2], row[3])).collect();
    for expected in [
        "x | a variable | null | 7",
        r#"W | a row of a named window | null | {"k":1,"v":40}"#,
        r#"T | a row of a table | 1 | {"k":1,"n":1}"#,
        r#"C | a partition | 1 | {"id":0,"startTime":1000,"key1":1}"#,
        "out | a group's aggregates | 1 | [20]",
    ] {
        assert!(rows.iter().any(|row| row == expected), "{expected} in {rows:#?}");
    }
}

#[test]
fn a_second_row_with_a_table_s_key_goes_to_errors() {
    let case = case(
        "create table T(k int primary key, v int); insert into T select * from A; @name('out') select T[1].v as v from B",
    );
    assert_eq!(column(&case, "rules.errors", "error"), json!(["the table `T` has a row with the key `1` already"]));
}

#[test]
fn a_unique_index_keeps_a_second_row_out_of_a_named_window() {
    let outcome = |window: &str, more: &str| {
        let case = case(&format!(
            "create window W#{window} as A; create unique index I on W(k); insert into W select * from A; {more}
            @name('out') select sum(v) as n from W"
        ));
        (column(&case, "rules.out", "n"), column(&case, "rules.errors", "error"))
    };
    let refused = "the named window `W` has a row with the key `1` already";
    assert_eq!(outcome("keepall", ""), (json!([10, 40]), json!([refused])));
    assert_eq!(outcome("unique(k)", ""), (json!([10, 40, 70]), json!([])));
    assert_eq!(outcome("firstunique(k)", ""), (json!([10, 40]), json!([])));
    let update = "on A(v = 40) update W set k = 1 where W.k = 2;";
    assert_eq!(outcome("keepall", update), (json!([10, 40]), json!([refused, refused])));
}

#[test]
fn statements_beyond_the_recorded_cases_give_what_was_worked_out_by_hand() {
    for (statements, expected) in [
        ("update istream A set v = v + 1 where k = 1; @name('out') select v as n from A", json!([11, 30, 41])),
        ("@name('out') select (select max(v) from B) as n from A", json!([null, 20, 20])),
        ("@name('out') select count(*) as n from A group by grouping sets(())", json!([1, 2, 3])),
        ("@name('out') select size as n from A#length(2)#size", json!([1, 2])),
        ("@name('out') select (v & 6) ^ 1 as n from A", json!([3, 7, 1])),
        ("@name('out') select prev(k, v) as n from A#keepall", json!([null, null, 30])),
        ("create variable int x = 20; @name('out') select a.v as n from pattern [every a=A(v > x)]", json!([30, 40])),
        ("create variable int x = 2; @name('out') select v as n from A output last every x events", json!([30])),
        (
            "create context C partition by k from A; @name('out') context C select total as n from A#uni(v)",
            json!([10.0, 30.0, 50.0]),
        ),
        (
            "expression f { x => {1, 2}.sumOf(y => x * y) } @name('out') select {v}.sumOf(y => f(y)) as n from A",
            json!([30, 90, 120]),
        ),
        (
            "@name('out') select count(*) as n from A#time(1 min) a, B#keepall b, A#lastevent c where a.k = b.k and c.k = b.k",
            json!([1, 0, 2, 1, 0]),
        ),
    ] {
        assert_eq!(column(&case(statements), "rules.out", "n"), expected, "{statements}");
    }
}

#[test]
fn properties_may_be_dynamic_mapped_or_those_of_a_lambda_s_element() {
    let events = r#"{"ts":0,"type":"Sale","id":1,"price":5,"labels":{"zone":"a"},"items":[{"n":1},{"n":7,"gift":true}]}
        {"ts":1,"type":"Order","id":2,"note":"x","labels":{},"items":[]}"#;
    let schemas = "create schema Part(n int); create schema Order(id int, labels Map, items Part[]);
        create schema Sale(price int) inherits Order; create window W#keepall(id int); insert into W select * from Order;";
    for (statement, expected) in [
        ("select price? as n from Order", json!([5, null])),
        ("select o.note? as n from Order o", json!([null, "x"])),
        ("select exists(price?) as n from Order", json!([true, false])),
        ("select id as n from Order(cast(price?, int) > 1)", json!([1])),
        ("select o.price? as n from pattern [every o=Order]", json!([5, null])),
        ("select items[1].gift? as n from Order", json!([true, null])),
        ("select labels?.zone? as n from Order", json!(["a", null])),
        ("select note? as n from W", json!([null, null])),
        ("select o as n from Order(id = 2, note? = 'x') o", json!([{"id": 2, "labels": {}, "items": []}])),
        ("select labels('zone') as n from Order", json!(["a", null])),
        ("select o.labels('zone') as n from Order o", json!(["a", null])),
        ("select instanceof(price?, java.lang.Integer, String) as n from Order", json!([true, false])),
        ("select instanceof(note?, String) as n from Order", json!([false, true])),
        ("select items.where(x => n > id).sumOf(x => n) as n from Order", json!([7, null])),
        ("select W(id < o.id).countOf() as n from Order o", json!([0, 1])),
        ("select W(id > 0).selectFrom(x => id + 1) as n from pattern [Order -> Order]", json!([[2]])),
        ("select id + size as n from Order#size(*)", json!([2, 4])),
    ] {
        let case = case(&format!("{schemas} @name('out') {statement}")).events("events", events);
        assert_eq!(case.problems(), [""; 0], "{statement}");
        assert_eq!(column(&case, "rules.out", "n"), expected, "{statement}");
    }
}

#[test]
fn a_row_pattern_s_variable_is_its_event_or_the_list_of_them() {
    let clause = "measures X as xs, Y as y pattern (X+ Y) define Y as X.anyOf(x => x.k = Y.k)";
    let rows = case(&format!("@name('out') select * from A match_recognize ({clause})")).rows("rules.out");
    assert_eq!(rows, [json!({"xs": [{"k": 1, "v": 10}, {"k": 2, "v": 30}], "y": {"k": 1, "v": 40}})]);
}
