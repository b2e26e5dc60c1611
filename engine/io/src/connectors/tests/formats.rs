//! Binary formats between sinks and sources, a schema registry, and server-sent events.

use std::net::UdpSocket;

use serde_json::json;

use super::{http::serving, sockets::listening, *};

const SCHEMA: &str = r#"{"type":"record","name":"E","fields":[{"name":"v","type":"long"}]}"#;

#[test]
fn each_format_goes_from_a_sink_to_a_source() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("e.avsc"), SCHEMA).unwrap();
    std::fs::write(folder.path().join("e.proto"), "syntax = 'proto3'; message E { int64 v = 1; }").unwrap();
    let by_schema = ["avsc", "proto"].map(|ending| format!("schema: {}/e.{ending}", folder.path().display()));
    let detected = ["msgpack", "cbor", "xml"].map(|format| (format!("format: {format}"), String::new()));
    for (writing, reading) in detected.into_iter().chain(by_schema.map(|schema| (schema.clone(), schema))) {
        for kind in ["tcp", "udp"] {
            let (_case, run, address) = listening(&format!("kind: {kind}, {reading}"));
            let sink = format!(
                "v: {{kind: map, from: events, emit: {{v: v}}}}\nout: {{kind: {kind}, from: v, address: '{address}', {writing}}}"
            );
            Case::new(&sink).events("events", "{\"ts\":1,\"v\":0}\n{\"ts\":2,\"v\":300}").run().unwrap();
            assert_eq!(run.values(2)[..2], [0, 300], "{kind} {writing}");
        }
    }
}

#[test]
fn messages_wait_for_a_registry_that_is_down_and_old_ones_are_read_as_the_new_schema_has_them() {
    let newer = json!({"type": "record", "name": "E", "fields": [{"name": "v", "type": "long"}, {"name": "u", "type": "Unit", "default": "C"}]});
    let unit = json!({"type": "enum", "name": "Unit", "symbols": ["C", "F"]});
    let own = newer.to_string().replace("\"Unit\"", &unit.to_string());
    let (registry, _) = serving(move |number, request| match request.split(' ').nth(1).unwrap() {
        _ if number < 2 => "503 Busy".to_owned(),
        "/schemas/ids/1" => format!("200 OK\n\n{}", json!({"schema": SCHEMA})),
        "/schemas/ids/2" => {
            let references = json!([{"name": "Unit", "subject": "unit", "version": 3}]);
            format!("200 OK\n\n{}", json!({"schema": newer.to_string(), "references": references}))
        }
        "/subjects/unit/versions/3" => format!("200 OK\n\n{}", json!({"schema": unit.to_string()})),
        "/subjects/e/versions" => "200 OK\n\n{\"id\":1}".to_owned(),
        _ => "404 Not Found\n\n{\"error_code\":40403,\"message\":\"Schema not found\"}".to_owned(),
    });
    let schema = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&schema, own).unwrap();
    let (_case, run, address) =
        listening(&format!("kind: udp, registry: '{registry}', schema: {}", schema.path().display()));
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    for message in [&[0, 0, 0, 0, 1, 2][..], &[0, 0, 0, 0, 2, 4, 2], &[0, 0, 0, 0, 9, 6]] {
        sender.send_to(message, &address).unwrap();
    }
    let events = run.events(3);
    assert_eq!(events[..2], [json!({"v": 1, "u": "C"}), json!({"v": 2, "u": "F"})]);
    assert!(
        events[2]["raw"] == r"\x000000000906" && events[2]["error"].to_string().contains("there is no schema 9"),
        "{events:?}"
    );

    std::fs::write(&schema, SCHEMA).unwrap();
    let sink = format!(
        "out: {{kind: udp, from: events, address: '{address}', registry: '{registry}', subject: e, schema: {}}}",
        schema.path().display()
    );
    Case::new(&sink).events("events", "{\"ts\":1,\"v\":7}").run().unwrap();
    assert_eq!(run.events(4)[3], json!({"v": 7, "u": "C"}));
}

#[test]
fn server_sent_events_go_on_after_the_last_id_also_in_a_later_run() {
    let last = Arc::new(Mutex::new(2));
    let served = last.clone();
    let (url, _) = serving(move |_, request| {
        let seen = request.lines().find_map(|line| line.strip_prefix("last-event-id: ")?.parse().ok()).unwrap_or(0);
        let next = (seen < *served.lock().unwrap())
            .then(|| format!("event: tick\nid: {0}\ndata: {{\"v\":\ndata: {0}}}\n\n", seen + 1));
        format!("200 OK\r\nContent-Type: text/event-stream\n\nretry: 10\n\n{}", next.unwrap_or_default())
    });
    let case = Case::new(&format!("in: {{kind: http, url: '{url}', event_field: type, id_field: id}}\n{OUT}"));
    assert_eq!(Running::durable(&case).events(2)[1], json!({"v": 2, "type": "tick", "id": "2"}));
    *last.lock().unwrap() = 4;
    assert_eq!(Running::durable(&case).values(4), [1, 2, 3, 4]);
}
