use serde_json::{Value, json};
use weir_engine::testing::Case;

fn parsing(settings: &str, texts: &[Value]) -> Case {
    let lines: String = texts.iter().map(|text| format!("{}\n", json!({"ts": 1, "text": text}))).collect();
    Case::new(&format!("p: {{kind: parse, from: events, field: text, {settings}}}")).events("events", lines)
}

#[test]
fn groups_become_fields_and_the_rest_is_sorted_out() {
    let texts = [json!("ann took 12"), json!("noise"), json!(null), json!("bob took ages"), json!("007 took")];
    let case = parsing(r"regex: '(?P<user>\w+) took(?: (?P<ms>\w+))?', fields: {ms: int}", &texts);
    let rows = case.rows("p");
    assert_eq!(rows[0], json!({"ts": 1, "text": "ann took 12", "user": "ann", "ms": 12}));
    assert_eq!((rows.len(), &rows[1]["user"], &rows[1]["ms"]), (2, &json!("007"), &Value::Null));
    assert_eq!(case.rows("p.rest"), [json!({"ts": 1, "text": "noise"}), json!({"ts": 1, "text": null})]);
    assert_eq!(case.rows("p.errors")[0]["error"], "the field `ms` should be an int, but is `ages`");
}

#[test]
fn json_members_join_the_event_and_can_be_read() {
    let texts =
        [json!("{\"n\": 1.50,\n \"text\": \"inner\", \"due\": \"1970-01-02\"}"), json!("[1]"), json!("{\"ts\":\"x\"}")];
    let case = parsing("as: json, fields: {due: timestamp}", &texts).node(
        "m",
        json!({"kind": "map", "from": "p", "emit": {"twice": "n * 2", "text": "text", "ms": "epoch_ms(due)"}}),
    );
    assert_eq!(case.text("p"), "{\"ts\":1,\"n\":1.50,\"text\":\"inner\",\"due\":\"1970-01-02T00:00:00Z\"}\n");
    assert_eq!(case.rows("m"), [json!({"twice": 3.0, "text": "inner", "ms": 86_400_000})]);
    assert_eq!(case.rows("p.rest")[0]["text"], "[1]");
    assert_eq!(case.rows("p.errors")[0]["error"], "the field `ts` should be an int, but is `x`");
}

#[test]
fn log_lines_are_taken_apart() {
    let first = |format: &str, text: &str| parsing(&format!("as: {format}"), &[json!(text)]).rows("p").remove(0);
    assert_eq!(first("logfmt", "user=ann n=2"), json!({"ts": 1, "text": "user=ann n=2", "user": "ann", "n": 2}));
    assert_eq!(first("syslog", "Oct 11 22:14:15 gate su[12]: failed")["pid"], 12);
    assert_eq!(first("access_log", r#"::1 - - [01/Jan/1970:00:00:01 +0000] "GET / HTTP/1.1" 404 -"#)["status"], 404);
}

#[test]
fn wrong_settings_are_named() {
    let problems = |settings| parsing(settings, &[json!("x")]).problems().join("\n");
    assert!(problems("").contains("with `regex` or `as`"));
    assert!(problems("as: json, regex: x").contains("not both"));
    assert!(problems("regex: '(?P<user>.)', fields: {usr: int}").contains("did you mean `user`?"));
    assert!(parsing("as: json", &[json!(1)]).problems()[0].contains("only text can be parsed"));
}

#[test]
fn a_rare_part_becomes_a_field_only_if_it_is_declared() {
    let line = [json!(r#"shop.example 192.0.2.1 - - [01/Jan/1970:00:00:01 +0000] "GET / HTTP/1.1" 404 -"#)];
    assert_eq!(parsing("as: access_log", &line).rows("p")[0].get("virtual_host"), None);
    assert_eq!(
        parsing("as: access_log, fields: {virtual_host: string}", &line).rows("p")[0]["virtual_host"],
        "shop.example"
    );
    let record = parsing("as: log", &[json!("E0315 14:30:02.5 1 a.go:9] failed")]).rows("p").remove(0);
    assert_eq!([&record["time"], &record["level"], &record["message"]], ["03-15 14:30:02.5", "ERROR", "failed"]);
}

#[test]
fn the_first_of_several_patterns_gives_the_fields_and_the_rest_can_be_kept() {
    let texts = [json!("GET 10.0.0.1 took 12"), json!("user ann said hi"), json!("noise"), json!(null)];
    let settings = r"regex: ['^user (?P<user>\w+) said (?P<text>.*)'],
        grok: ['%{VERB:[http][verb]} %{IP:client} took %{INT:ms:int}', '%{IP:client}'], define: {VERB: 'GET|PUT'}";
    let settings = settings.replace('\n', " ");
    assert_eq!(parsing(&settings, &texts).rows("p.rest").len(), 2);
    let rows = parsing(&format!("{settings}, keep_unmatched: true"), &texts).rows("p");
    let column = |name: &str| rows.iter().map(|row| row[name].clone()).collect::<Value>();
    assert_eq!(column("ms"), json!([12, null, null, null]));
    assert_eq!(column("http.verb"), json!(["GET", null, null, null]));
    assert_eq!(column("text"), json!(["GET 10.0.0.1 took 12", "hi", "noise", null]));
    assert_eq!(parsing("as: json, keep_unmatched: true", &texts).rows("p").len(), 4);
}

#[test]
fn grok_has_the_usual_blocks_and_names_its_mistakes() {
    let line = json!(r#"2001:db8::1 - ann [10/Oct/2000:13:55:36 -0700] "GET /a?b=1 HTTP/1.0" 200 - "-" "curl/8""#);
    let row = parsing("grok: '%{COMBINEDAPACHELOG}', fields: {response: int}", &[line]).rows("p").remove(0);
    assert_eq!(
        json!([row["clientip"], row["request"], row["response"], row["bytes"]]),
        json!(["2001:db8::1", "/a?b=1", 200, null])
    );
    let problems = |settings| parsing(settings, &[json!("x")]).problems().join("\n");
    assert!(problems("grok: '%{NUMBR:n}'").contains("did you mean `NUMBER`?"));
    assert!(problems("grok: '%{A:a}', define: {A: 'x%{A}'}").contains("defined by itself"));
    assert!(problems("grok: '%{INT:n:whole}'").contains("no type"));
}
