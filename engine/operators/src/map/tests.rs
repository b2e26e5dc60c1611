use weir_engine::testing::Case;

fn case(settings: &str) -> Case {
    let lines = "{\"ts\":1,\"a\":1,\"b\":2,\"o\":{\"p\":1.50}}\n{\"ts\":2,\"a\":9223372036854775807,\"b\":1}";
    Case::new(&format!("out: {{kind: map, from: events, {settings}}}")).events("events", lines)
}

/// What the nodes give for one event, which must be the same whether its fields are known in advance or not.
#[track_caller]
fn given(nodes: &str, event: &str) -> String {
    let line = format!("{{\"ts\":1,{event}}}");
    let surveyed = Case::new(nodes).events("events", &line).text("out");
    let source = serde_json::json!({"kind": "file", "path": "lines.txt", "format": "lines"});
    let parse = serde_json::json!({"kind": "parse", "from": "lines", "field": "line", "as": "json"});
    let bare = serde_json::json!({"kind": "map", "from": "parsed", "drop": ["line"]});
    let unknown = Case::new(nodes).file("lines.txt", &line).node("lines", source).node("parsed", parse);
    let as_json = |text: &str| text.parse::<serde_json::Value>().unwrap();
    assert_eq!(as_json(&unknown.node("events", bare).text("out")), as_json(&surveyed));
    surveyed.trim().replace("\"ts\":1,", "")
}

#[track_caller]
fn mapped(settings: &str, event: &str) -> String {
    given(&format!("out: {{kind: map, from: events, {settings}}}"), event)
}

#[test]
fn expressions_read_the_input_and_other_fields_stay_as_they_were() {
    let case = case("set: {a: b, b: a, sum: a + b}, drop: ts");
    assert_eq!(case.text("out"), "{\"a\":2,\"b\":1,\"o\":{\"p\":1.50},\"sum\":3}\n");
    assert_eq!(case.rows("out.errors")[0]["error"], "sum: 9223372036854775807 + 1 overflows");
}

#[test]
fn emit_keeps_only_its_fields() {
    assert_eq!(case("emit: {copy: o, n: 5}").text("out"), "{\"copy\":{\"p\":1.50},\"n\":5}\n{\"copy\":null,\"n\":5}\n");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert!(case("emit: {a: a}, drop: b").problems()[0].contains("cannot go with"));
    assert!(case("drop: a.p").problems()[0].contains("nothing is inside it"));
    assert!(case("drop: tss").problems()[0].contains("did you mean `ts`?"));
    assert!(case("set: {'l[0].x': 1}").problems()[0].contains("no list"));
}

#[test]
fn a_dropped_path_is_gone_however_the_event_spells_it() {
    for (dropped, event, left) in [
        ("user.password", r#""user":{"name":"ann","password":"x"}"#, r#"{"user":{"name":"ann"}}"#),
        ("user.password", r#""user.password":"x","user":{"password":"y"}"#, r#"{"user":{}}"#),
        ("user", r#""user.password":"x","n":1"#, r#"{"n":1}"#),
        (".id", r#"".id":1,"id":2"#, r#"{"id":2}"#),
        ("host", r#""host":"a","host.name":"b""#, r#"{"host.name":"b"}"#),
        ("'items[].card'", r#""items":[{"card":1,"n":2},{"card":3}]"#, r#"{"items":[{"n":2},{}]}"#),
        ("headers.x-api-key", r#""headers":{"x-api-key":"x","a":1}"#, r#"{"headers":{"a":1}}"#),
    ] {
        assert_eq!(mapped(&format!("drop: [{dropped}]"), event), left);
    }
}

#[test]
fn a_path_is_set_in_place() {
    for (entries, event, result) in [
        ("user.name: upper(user.name)", r#""user":{"name":"ann","n":1}"#, r#"{"user":{"name":"ANN","n":1}}"#),
        ("geo.city: n, geo.ip: n + 1", r#""n":1"#, r#"{"n":1,"geo":{"city":1,"ip":2}}"#),
        ("log.level: lower(log.level)", r#""log.level":"INFO""#, r#"{"log.level":"info"}"#),
        ("log.level: lower(log.level)", r#""log.level":"INFO","log":{}"#, r#"{"log.level":"info","log":{}}"#),
        ("price.eur: price * 2, p99.9: 1", r#""price":2"#, r#"{"price":2,"price.eur":4,"p99.9":1}"#),
        (r#"'"a.b"': n"#, r#""n":1"#, r#"{"n":1,"a.b":1}"#),
        (
            "'items[].card': 'right(items[].card, 2) || n'",
            r#""n":1,"items":[{"card":"1234"},{"card":"5678"}]"#,
            r#"{"n":1,"items":[{"card":"341"},{"card":"781"}]}"#,
        ),
        ("'a[].b[]': 'a[].b[] * a[].k'", r#""a":[{"k":2,"b":[1,2]}]"#, r#"{"a":[{"k":2,"b":[2,4]}]}"#),
    ] {
        assert_eq!(mapped(&format!("set: {{{entries}}}"), event), result);
    }
}

#[test]
fn later_nodes_read_what_was_set_and_not_what_was_dropped() {
    let nodes = "
        made: {kind: map, from: events, set: {o: \"json_object('p', n, 'q', 2)\"}}
        changed: {kind: map, from: made, set: {o.r: o.p + 1}, drop: [o.q]}
        out: {kind: map, from: changed, emit: {all: o, q: o.q, r: o.r}}";
    assert_eq!(given(nodes, r#""n":1"#), r#"{"all":{"p":1,"r":2},"q":null,"r":2}"#);
}

#[test]
fn a_path_reads_keys_with_dots_and_leaves_the_whole_field_as_it_is() {
    for (event, whole) in [
        (r#""log":null,"log.level":"x""#, "null"),
        (r#""log":{"a":1},"log.level":"x""#, r#"{"a":1}"#),
        (r#""log":"text","log.level":"x""#, r#""text""#),
        (r#""log":{"level":"x"},"log.level":"y""#, r#"{"level":"x"}"#),
    ] {
        assert_eq!(mapped("emit: {level: log.level, log: log}", event), format!(r#"{{"level":"x","log":{whole}}}"#));
    }
    assert_eq!(mapped("emit: {m: tags.http.method}", r#""tags":{"http.method":"GET"}"#), r#"{"m":"GET"}"#);
}

#[test]
fn groups_are_made_by_any_path() {
    let nodes = "
        counts: {kind: window, from: events, type: tumbling, size: 1 event, by: ['l[].k', h.user-agent, a.b]}
        out: {kind: map, from: counts}";
    let event = r#""l":[{"k":1},{"k":2}],"h":{"user-agent":"curl"},"a.b":3"#;
    assert_eq!(given(nodes, event), r#"{"l[].k":[1,2],"h.user-agent":"curl","a.b":3}"#);
}

#[test]
fn rules_and_joins_find_keys_with_dots_and_take_lambdas() {
    let event = r#""log":"text","log.level":"x","l":[1,2]"#;
    let emit = "emit: {level: a.log.level, large: 'list_filter(a.l, e -> e >= len(a.l))'}";
    for node in [
        "kind: pattern, from: events, pattern: a=events(log.level = 'x')",
        "kind: match, from: events, pattern: a, define: {a: log.level = 'x'}",
        "kind: join, from: {a: events, b: events}, where: a.log.level = b.log.level, within: 1s",
    ] {
        assert_eq!(given(&format!("out: {{{node}, {emit}}}"), event), r#"{"level":"x","large":[2]}"#, "{node}");
    }
}

#[test]
fn a_slip_in_a_surveyed_path_gets_a_suggestion() {
    let problems = |settings: &str| {
        let case = Case::new(&format!("out: {{kind: map, from: events, {settings}}}"));
        case.events("events", r#"{"ts":1,"payload":{"ref_type":"x","actor":{"login":"y"}}}"#).problems().join("\n")
    };
    assert!(problems("set: {t: payload.reftype}").contains("did you mean `ref_type`?"));
    assert!(problems("drop: [payload.actor.logn]").contains("did you mean `login`?"));
    assert!(!problems("set: {t: payload.actor.login, u: payload.rare}").contains("did you mean"));
}
