use serde_json::{Value, json};
use weir_engine::testing::Case;

const EVENTS: &str = r#"{"ts":1,"code":200}
    {"ts":2,"code":null}
    {"ts":3,"code":404}
    {"ts":4,"code":7}"#;

fn lookup(settings: &str) -> Case {
    Case::new(&format!("out: {{kind: lookup, from: events, {settings}}}")).events("events", EVENTS)
}

fn meanings(case: &Case) -> Value {
    case.rows("out").iter().map(|row| json!([row["ts"], row["meaning"]])).collect()
}

fn with_database(settings: &str) -> Case {
    let case = lookup(&format!("path: codes.db, match: {{code: id}}, {settings}"));
    let script = r#"create table "odd ""name""; --" (id, meaning);
        insert into "odd ""name""; --" values (200, 'fine'), (404.0, x'00ff'), (null, 'none');
        create view nothing_yet as select * from "odd ""name""; --" where 0;"#;
    rusqlite::Connection::open(case.folder().join("codes.db")).unwrap().execute_batch(script).unwrap();
    case
}

#[test]
fn an_event_comes_out_once_for_each_row_and_a_null_matches_none() {
    let table = "id,meaning\n404,gone\n,none\n200,fine\n404,hidden\n";
    let case = |style| lookup(&format!("path: t.csv, match: {{code: id}}, type: {style}")).file("t.csv", table);
    assert_eq!(meanings(&case("left")), json!([[1, "fine"], [2, null], [3, "gone"], [3, "hidden"], [4, null]]));
    assert_eq!(meanings(&case("inner")), json!([[1, "fine"], [3, "gone"], [3, "hidden"]]));
    assert_eq!(case("inner").rows("out.rest"), [json!({"ts": 2, "code": null}), json!({"ts": 4, "code": 7})]);
    assert!(case("left").problems().join("\n").contains("more than one row has the key 404"));
}

#[test]
fn numbers_meet_text_as_text() {
    let case =
        lookup("path: t.csv, match: {code: id}, type: inner").file("t.csv", "id,meaning\n200,fine\n007,spy\n5xx,bad\n");
    assert_eq!(meanings(&case), json!([[1, "fine"]]));
}

#[test]
fn text_meets_a_column_as_it_was_written() {
    let case = Case::new("out: {kind: lookup, from: events, path: t.csv, match: {day: day, v: v}, type: inner}")
        .events("events", r#"{"ts":1,"day":"2024-01-02","v":"1.10"}"#)
        .file("t.csv", "day,v,meaning\n2024-01-02,1.1,old\n2024-01-02,1.10,new\n");
    assert_eq!(meanings(&case), json!([[1, "new"]]));
}

#[test]
fn a_database_table_may_have_any_name_or_no_rows() {
    let odd = with_database(r#"table: 'odd "name"; --'"#);
    assert_eq!(meanings(&odd), json!([[1, "fine"], [2, null], [3, "00ff"], [4, null]]));
    assert_eq!(meanings(&with_database("table: nothing_yet")), json!([[1, null], [2, null], [3, null], [4, null]]));
}

#[test]
fn wrong_settings_are_refused_in_plain_words() {
    let csv = |settings: &str| lookup(&format!("path: t.csv, {settings}")).file("t.csv", "ident,code,on\n1,2,true\n");
    for (case, expected) in [
        (with_database(""), "say which `table`"),
        (with_database("table: nothing_yt"), "did you mean `nothing_yet`?"),
        (lookup("path: absent.csv, match: {code: id}"), "absent.csv"),
        (csv("match: {code: idnt}"), "did you mean `ident`?"),
        (csv("match: {}"), "needs at least one"),
        (csv("match: {code: 'on'}"), "`code` is int, but the column `on` is bool"),
        (csv("match: {ts: ident}"), "replaces the event's field"),
        (with_database("format: csv"), "does not apply to a SQLite database"),
    ] {
        let found = case.problems().join("\n");
        assert!(found.contains(expected), "{expected}: {found}");
    }
}

#[test]
fn an_address_finds_the_narrowest_network_that_holds_it() {
    let table = "network,meaning\n10.0.0.0/8,all\n10.1.0.0/16,site\n10.1.2.3,host\n2001:db8::/32,new\n";
    let addresses = ["10.9.9.9", "10.1.255.255", "::ffff:10.1.2.3", "2001:db8::1", "11.0.0.0", "none"];
    let events: Vec<String> =
        addresses.iter().zip(1..).map(|(ip, ts)| json!({"ts": ts, "ip": ip}).to_string()).collect();
    let case = Case::new("out: {kind: lookup, from: events, path: t.csv, within: {ip: network}}");
    let case = case.events("events", events.join("\n")).file("t.csv", table);
    assert_eq!(meanings(&case), json!([[1, "all"], [2, "site"], [3, "host"], [4, "new"], [5, null], [6, null]]));
    assert!(case.file("t.csv", "network\n10.0.0.0/33\n").problems()[0].contains("row 1 has `10.0.0.0/33`"));
}

#[test]
fn intervals_give_what_trying_every_row_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bound = || Some(random.i64(0..22)).filter(|bound| *bound < 20);
    let rows: Vec<_> = (0..60).map(|number| (number % 2, bound(), bound())).collect();
    let line = |((kind, low, high), number): (&(i64, _, _), usize)| {
        json!({"kind": kind, "low": low, "high": high, "meaning": number}).to_string()
    };
    let table: Vec<String> = rows.iter().zip(0..).map(line).collect();
    let events: Vec<String> = (0..20).map(|ts| json!({"ts": ts, "kind": ts % 2}).to_string()).collect();
    for (setting, reach) in [("within", 0), ("between", 1)] {
        let node = format!(
            "out: {{kind: lookup, from: events, path: t.jsonl, type: inner, match: {{kind: kind}}, {setting}: {{ts: [low, high]}}}}"
        );
        let case = Case::new(&node).events("events", events.join("\n")).file("t.jsonl", table.join("\n"));
        let holds = |ts: i64, row: usize| {
            let (kind, low, high) = rows[row];
            kind == ts % 2 && low.is_none_or(|low| low <= ts) && high.is_none_or(|high| ts < high + reach)
        };
        let pairs =
            (0..20).flat_map(|ts| (0..rows.len()).map(move |row| (ts, row))).filter(|(ts, row)| holds(*ts, *row));
        assert_eq!(meanings(&case), pairs.map(|pair| json!(pair)).collect::<Value>());
    }
}
