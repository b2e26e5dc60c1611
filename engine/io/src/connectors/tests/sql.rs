use std::{os::unix::fs::MetadataExt, path::Path, process::Command};

use serde_json::json;

use super::{
    servers::{Certificate, Port, Process, output},
    *,
};

/// PostgreSQL with TLS and a password.
pub(super) struct Postgres {
    pub(super) process: Option<Process>,
    pub(super) certificate: Certificate,
    pub(super) port: Port,
}

impl Postgres {
    pub(super) fn new() -> Postgres {
        let mut server = Postgres { process: None, certificate: Certificate::new(), port: Port::free() };
        let folder = server.certificate.folder();
        std::fs::write(folder.join("password"), SECRET_VALUE).unwrap();
        if is_root() {
            output(Command::new("chown").args(["-R", "postgres"]).arg(folder), "");
        }
        output(
            &mut server.command("initdb", "-D data -U ann --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"),
            "",
        );
        server.start();
        server
    }

    /// The server refuses to run as root.
    pub(super) fn command(&self, program: &str, words: &str) -> Command {
        let debian = glob::glob(&format!("/usr/lib/postgresql/*/bin/{program}")).unwrap().flatten().last();
        let mut command = Command::new(if is_root() { "setpriv" } else { "env" });
        command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups"].into_iter().filter(|_| is_root()));
        command
            .arg(debian.unwrap_or(program.into()))
            .args(words.split_whitespace())
            .current_dir(self.certificate.folder());
        command
    }

    pub(super) fn start(&mut self) {
        let words = format!(
            "-D data -F -h 127.0.0.1 -p {} -c unix_socket_directories= -l -c ssl_cert_file=../cert.pem -c ssl_key_file=../key.pem",
            self.port.0
        );
        self.process = Some(Process::listening(&mut self.command("postgres", &words), &self.port));
        wait_for(|| "PostgreSQL".to_owned(), || self.client().ok());
    }

    pub(super) fn url(&self) -> String {
        format!("postgres://ann@127.0.0.1:{}/postgres", self.port.0)
    }

    pub(super) fn settings(&self) -> String {
        format!("url: '{}', password: {SECRET}, {}", self.url(), self.certificate.to_trust())
    }

    pub(super) fn client(&self) -> Result<postgres::Client, postgres::Error> {
        self.url().parse::<postgres::Config>()?.password(SECRET_VALUE).connect(postgres::NoTls)
    }

    /// The one value that the query gives, as text.
    pub(super) fn ask(&self, query: &str) -> Option<String> {
        self.client().ok()?.query_one(&format!("select ({query})::text"), &[]).ok()?.get(0)
    }
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

const ODD_EVENTS: &str = r#"
    {"ts":1,"user":"'); drop table t; --","we\"ird":1,"tags":["a"]}
    {"ts":2,"user":"bob","we\"ird":2,"tags":[]}
    {"ts":3,"user":null,"we\"ird":3,"tags":[]}
    {"ts":4,"user":"bob","we\"ird":228930314431312345,"tags":{"b":1}}"#;

#[test]
fn postgres_gets_each_event_once_when_it_or_the_run_crashes() {
    let mut server = Postgres::new();
    let case = fed(&format!("out: {{kind: postgres, from: feed, {}, table: t, batch: 7}}", server.settings()));
    let mut run = Running::durable(&case);
    let wait_for_value = |run: &Running, server: &Postgres, value: i64| {
        run.until("a row", || server.ask(&format!("select max(v) from t where v >= {value}")));
    };
    feed(&case, 0..1000);
    wait_for_value(&run, &server, 50);
    server.process.take().unwrap().end("QUIT");
    feed(&case, 1000..2000);
    run.status("out", "cannot reach");
    server.start();
    wait_for_value(&run, &server, 1050);
    drop(run);
    feed(&case, 2000..2100);
    run = Running::durable(&case);
    wait_for_value(&run, &server, 2099);
    assert_eq!(server.ask("select (count(*), count(distinct v)) from t").unwrap(), "(2100,2100)");
}

#[test]
fn postgres_updates_rows_fits_its_own_tables_and_answers_lookups() {
    let server = Postgres::new();
    let sink =
        |settings: &str| Case::new(&format!("out: {{kind: postgres, from: in, {settings}}}")).events("in", ODD_EVENTS);
    sink(&format!("{}, table: 'public.Odd\"', key: user, time_field: at, rejects: no.jsonl", server.settings()))
        .run()
        .unwrap();
    let rows =
        server.ask(r#"select string_agg(concat_ws('|', "user", "we""ird", tags), ' ' order by at) from "Odd""""#);
    assert_eq!(rows.unwrap(), r#"'); drop table t; --|1|["a"] bob|228930314431312345|{"b": 1}"#);
    assert_eq!(server.ask("select count(*) from weir_progress").unwrap(), "0");

    let own =
        "create table own (id serial, ts numeric check (ts < 4), _extra jsonb); create table empty (ts int, team text)";
    server.client().unwrap().batch_execute(own).unwrap();
    let case = sink(&format!("{}, table: own, rejects: no.jsonl", server.settings()));
    case.run().unwrap();
    assert!(std::fs::read_to_string(case.folder().join("no.jsonl")).unwrap().contains("check constraint"));
    assert_eq!(server.ask("select string_agg(_extra->>'we\"ird', '' order by id) from own").unwrap(), "123");

    let wrong = server.settings().replace("PKG_NAME", "PKG_VERSION");
    assert!(
        sink(&format!("{wrong}, table: own")).run().unwrap_err().to_string().contains("password authentication failed")
    );
    let untrusting =
        format!("url: '{}?sslmode=verify-full', password: {SECRET}, table: own, give_up_after: 1ms", server.url());
    assert!(sink(&untrusting).run().unwrap_err().to_string().contains("certificate verify failed"));

    for (table, column, expected) in [("'Odd\"'", "user", json!("bob")), ("empty", "team", Value::Null)] {
        let case = fed(&format!(
            "found: {{kind: lookup, from: feed, {}, table: {table}, match: {{v: ts}}}}
in: {{kind: map, from: found, emit: {{it: {column}}}}}\n{OUT}",
            server.settings()
        ));
        feed(&case, [4]);
        assert_eq!(Running::start(&case).events(1), [json!({"it": expected})]);
    }
}

pub(super) fn ask_sqlite(path: &Path, query: &str) -> Option<String> {
    let connection = rusqlite::Connection::open_with_flags(path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    connection.query_row(query, [], |row| row.get(0)).ok()
}

#[test]
fn sqlite_gets_each_event_once_when_the_run_crashes() {
    let case = fed("out: {kind: sqlite, from: feed, path: db/out.db, table: t, batch: 64}");
    let ask = |query: &str| ask_sqlite(&case.folder().join("db/out.db"), query);
    for end in [300, 600] {
        feed(&case, end - 300..end);
        Running::durable(&case).until("a row", || ask(&format!("select 'yes' from t where v = {}", end - 1)));
    }
    assert_eq!(ask("select count(*) || ' ' || count(distinct v) from t").unwrap(), "600 600");
}

#[test]
fn sqlite_updates_rows_and_keeps_text_as_text() {
    let case = Case::new("out: {kind: sqlite, from: in, path: out.db, table: t, key: user, rejects: no.jsonl}")
        .events("in", ODD_EVENTS);
    case.run().unwrap();
    let rows = ask_sqlite(
        &case.folder().join("out.db"),
        r#"select group_concat(user || '|' || "we""ird" || '|' || tags, ' ') from t"#,
    );
    assert_eq!(rows.unwrap(), r#"'); drop table t; --|1|["a"] bob|228930314431312345|{"b":1}"#);
    assert!(std::fs::read_to_string(case.folder().join("no.jsonl")).unwrap().contains("its key `user` is null"));
}
