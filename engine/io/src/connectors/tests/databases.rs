//! What people's own tables, servers and mishaps do to the database sinks.

use std::process::Command;

use serde_json::json;

use super::{
    driven::{Driven, Hook},
    servers::{Certificate, Port, Process},
    sql::{Postgres, ask_sqlite},
    *,
};

fn execute(server: &Postgres, statements: &str) {
    server.client().unwrap().batch_execute(statements).unwrap();
}

fn looked_up(settings: &str, key: Value) -> Value {
    let case = Case::new(&format!("found: {{kind: lookup, from: in, {settings}}}\nout: {{kind: stdout, from: found}}"));
    case.events("in", json!({"ts": 1, "key": key}).to_string())
        .run()
        .unwrap()
        .0
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn names_and_padded_text_mean_what_they_do_in_sql() {
    let server = Postgres::new();
    execute(
        &server,
        r#"create schema Shop; create table Shop.Sales (v int); create table Sales (v int); create table "Both" (v int);
        create table "both" (v int); create domain code as char(3); create domain short as code;
        create table Countries (plain char(3), own short, name text); insert into Countries values ('US', 'US', 'States')"#,
    );
    for table in ["Sales", "Shop.Sales", "Both"] {
        let sink = format!("out: {{kind: postgres, from: in, {}, table: {table}}}", server.settings());
        Case::new(&sink).events("in", r#"{"ts":1,"v":1}"#).run().unwrap();
    }
    let counts = r#"(select count(*) from sales), (select count(*) from shop.sales), (select count(*) from "Both")"#;
    assert_eq!(server.ask(&format!(r#"{counts}, to_regclass('"Sales"')"#)).unwrap(), "(1,1,1,)");
    for column in ["plain", "own"] {
        let settings = format!("{}, table: Countries, match: {{key: {column}}}", server.settings());
        assert_eq!(looked_up(&settings, json!("US"))["name"], "States");
    }
}

#[test]
fn a_whole_float_is_stored_and_a_bad_value_is_rejected_alone() {
    let server = Postgres::new();
    execute(
        &server,
        "create domain amount as bigint; create table t (id int primary key, n int, big amount, note text)",
    );
    let events = r#"{"id":1,"x":2.6,"note":"a"}
{"id":2,"x":1.5,"note":"a\u0000b"}
{"id":null,"x":1.5,"note":"c"}
{"id":4,"x":-0.2,"note":"d"}
{"id":5,"x":1e12,"note":"e"}
"#;
    let in_postgres = format!("kind: postgres, {}", server.settings());
    for (sink, rejected) in [(&*in_postgres, &["a\0b", "c", "e"][..]), ("kind: sqlite, path: out.db", &["c"])] {
        let case = fed(&format!(
            "rounded: {{kind: map, from: feed, emit: {{id: id, n: round(x * 1.0), big: round(x * 1.0) * 1e17, note: note}}}}
out: {{{sink}, from: rounded, table: t, key: id}}"
        ))
        .file("feed.jsonl", events);
        let mut run = Driven::durable(&case, &case.folder().join("state"));
        run.until("all events", |run| run.sending().delivered + run.sending().rejected == 5);
        assert_eq!(run.rejects().iter().map(|reject| &reject["event"]["note"]).collect::<Vec<_>>(), rejected);
    }
    let rows = server.ask("select string_agg(concat_ws('|', id, n, big), ' ' order by id) from t");
    assert_eq!(rows.unwrap(), "1|3|300000000000000000 4|0|0");
}

#[test]
fn sslmode_and_sslrootcert_work_as_in_libpq() {
    let server = Postgres::new();
    let stranger = Certificate::new();
    let [own, other] =
        [&server.certificate, &stranger].map(|it| format!("sslrootcert={}/cert.pem", it.folder().display()));
    execute(&server, "create view seen as select 1 as id, ssl from pg_stat_ssl where pid = pg_backend_pid()");
    // The certificate names 127.0.0.1, and not `localhost`.
    for (host, parameters, is_encrypted) in [
        ("127.0.0.1", "sslmode=disable".to_owned(), Some(false)),
        ("127.0.0.1", "sslmode=allow".to_owned(), Some(false)),
        ("127.0.0.1", "sslmode=prefer".to_owned(), Some(true)),
        ("127.0.0.1", format!("sslmode=prefer&{other}"), Some(false)),
        ("127.0.0.1", "sslmode=require".to_owned(), Some(true)),
        ("127.0.0.1", format!("sslmode=require&{other}"), None),
        ("localhost", format!("{own}&sslmode=verify-ca"), Some(true)),
        ("localhost", format!("sslmode=verify-ca&{other}"), None),
        ("localhost", format!("sslmode=verify-full&{own}"), None),
        ("127.0.0.1", format!("sslmode=verify-full&{own}"), Some(true)),
        ("127.0.0.1", "sslrootcert=system".to_owned(), None),
    ] {
        let url = server.url().replace("127.0.0.1", host);
        let settings = format!("url: '{url}?{parameters}', password: {SECRET}, table: seen, match: {{key: id}}");
        match is_encrypted {
            Some(is_encrypted) => assert_eq!(looked_up(&settings, json!(1))["ssl"], is_encrypted, "{parameters}"),
            None => {
                let case = Case::new(&format!("found: {{kind: lookup, from: in, {settings}}}"));
                let failure = case.events("in", r#"{"ts":1,"key":1}"#).run().unwrap_err().to_string();
                // The name has a second address, where nothing listens.
                assert!(
                    failure.contains("certificate verify failed") || host == "localhost",
                    "{parameters}: {failure}"
                );
            }
        }
    }
}

#[test]
fn nothing_is_left_on_a_connection_that_pgbouncer_shares() {
    let server = Postgres::new();
    let port = Port::free();
    let folder = server.certificate.folder();
    let config = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=ann password={SECRET_VALUE}\n[pgbouncer]\n\
        listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
        default_pool_size = 1\n",
        server.port.0, port.0
    );
    std::fs::write(folder.join("pgbouncer.ini"), config).unwrap();
    let program = ["/usr/sbin/pgbouncer"].into_iter().find(|path| std::path::Path::new(path).exists());
    let mut command: Command = server.command(program.unwrap_or("pgbouncer"), "pgbouncer.ini");
    let _pooler = Process::listening(&mut command, &port);
    execute(&server, "create type mood as enum ('ok'); create table t (v int, m mood default 'ok')");

    let url = format!("postgres://ann@127.0.0.1:{}/postgres", port.0);
    let sink = |name: &str| format!("{name}: {{kind: postgres, from: feed, url: '{url}', table: t, batch: 3}}\n");
    let case = fed(&(sink("out") + &sink("other")));
    feed(&case, 0..30);
    Driven::start(&case).until("the rows", |_| server.ask("select count(*) from t").unwrap() == "60");
    Case::new(&(sink("out") + &sink("other"))).events("feed", r#"{"ts":1,"v":99}"#).run().unwrap();
    assert_eq!(looked_up(&format!("url: '{url}', table: t, match: {{key: v}}"), json!(99))["m"], "ok");

    let mut next = postgres::Client::connect(&url, postgres::NoTls).unwrap();
    let left = "select current_setting('statement_timeout') || ' ' || (select count(*) from pg_prepared_statements)";
    assert_eq!(next.query_typed_one(left, &[]).unwrap().get::<_, String>(0), "0 0");
}

#[test]
fn a_finite_run_that_fails_and_is_run_again_stores_its_rows_once() {
    let server = Postgres::new();
    let hook = Hook::failing("503 Busy");
    let in_postgres = format!("kind: postgres, from: in, batch: 10, {}", server.settings());
    let case = Case::new(&format!(
        "in: {{kind: file, path: in.jsonl}}
out: {{{in_postgres}, table: t}}
keyed: {{{in_postgres}, table: k, key: v}}
keyed_again: {{{in_postgres}, table: k, key: v}}
one: {{kind: sqlite, from: in, path: out.db, table: one, batch: 10}}
two: {{kind: sqlite, from: in, path: ./out.db, table: two, batch: 10}}
hook: {{kind: http, from: in, url: '{}', give_up_after: 2s}}",
        hook.url
    ))
    .file("in.jsonl", numbered(0..100));
    let mut run = Driven::start(&case);
    assert!(run.finish().unwrap_err().contains("gave up"));
    drop(run);
    hook.recover();
    Driven::start(&case).finish().unwrap();
    let counts = "(select count(*) from t), (select count(*) from k), (select count(*) from weir_progress)";
    assert_eq!(server.ask(counts).unwrap(), "(100,100,0)");
    let counts = "select (select count(*) from one) || ' ' || (select count(*) from two)";
    assert_eq!(ask_sqlite(&case.folder().join("out.db"), counts).unwrap(), "100 100");
}

#[test]
fn a_finite_run_outlasts_a_crash_of_the_server() {
    let mut server = Postgres::new();
    let hook = Hook::failing("503 Busy");
    let case = Case::new(&format!(
        "in: {{kind: file, path: in.jsonl}}
out: {{kind: postgres, from: in, {}, table: t, batch: 10}}
hook: {{kind: http, from: in, url: '{}', give_up_after: 1h}}",
        server.settings(),
        hook.url
    ))
    .file("in.jsonl", numbered(0..100));
    let mut run = Driven::start(&case);
    run.until("the rows", |run| run.sending().delivered == 100);
    assert_eq!(server.ask("select count(*) from t").unwrap(), "0");
    server.process.take().unwrap().end("QUIT");
    server.start();
    hook.recover();
    run.finish().unwrap();
    assert_eq!(server.ask("select (count(*), count(distinct v)) from t").unwrap(), "(100,100)");
}

#[test]
fn a_live_run_waits_for_a_login_to_be_put_right() {
    let server = Postgres::new();
    execute(&server, "create user bob superuser password 'another'");
    let case =
        fed(&format!("out: {{kind: postgres, from: feed, {}, table: t}}", server.settings().replace("ann@", "bob@")));
    feed(&case, 0..3);
    let mut run = Driven::start(&case);
    run.until("a refusal", |run| run.warnings().contains("password authentication failed"));
    execute(&server, &format!("alter user bob password '{SECRET_VALUE}'"));
    run.until("the rows", |run| run.sending().delivered == 3);
}

#[test]
fn a_sqlite_file_that_is_rotated_keeps_its_rows_and_a_new_one_gets_the_rest() {
    let case = fed("out: {kind: sqlite, from: feed, path: out.db, table: a}
other: {kind: sqlite, from: feed, path: out.db, table: b}");
    let mut run = Driven::start(&case);
    let rows = |file: &str| {
        let query = "select (select group_concat(v) from a) || ' ' || (select group_concat(v) from b)";
        ask_sqlite(&case.folder().join(file), query)
    };
    let delivered = |run: &mut Driven| {
        run.run.report().nodes.iter().flat_map(|node| &node.sending).map(|of| of.delivered).sum::<u64>()
    };
    feed(&case, 0..3);
    run.until("the first rows", |run| delivered(run) == 6);
    std::fs::rename(case.folder().join("out.db"), case.folder().join("old.db")).unwrap();
    feed(&case, 3..5);
    run.until("the other rows", |run| delivered(run) == 10);
    drop(run);
    assert_eq!([rows("old.db").unwrap(), rows("out.db").unwrap()], ["0,1,2 0,1,2", "3,4 3,4"]);
}
