//! Templates in the sinks that send, and the payloads for Slack, Teams and PagerDuty. Every URL is a mock's.

use std::{
    io::Read,
    net::{TcpListener, UdpSocket},
};

use serde_json::json;
use weir_engine::studio::SampleMessage;

use super::{
    http::{body, serving},
    *,
};

const EVENTS: &str = r#"{"ts":1700000000000,"who":"<!channel> & [a](b)","ok":false,"level":"Critical"}
{"ts":1700000001000,"who":"b\"\n","ok":true,"level":"mild"}"#;

/// The requests that a sink makes, with `URL` as the mock's address.
fn posted(settings: &str) -> Vec<String> {
    let (url, requests) = serving(|_, _| "202 Accepted".to_owned());
    let node = format!("out: {{from: events, rejects: rejects.jsonl, url: '{url}/in', {settings}}}");
    Case::new(&node).events("events", EVENTS).run().unwrap();
    requests.lock().unwrap().clone()
}

fn payloads(settings: &str) -> Vec<Value> {
    posted(settings).iter().map(|request| serde_json::from_str(body(request)).unwrap()).collect()
}

#[test]
fn a_template_over_http_has_its_own_media_type() {
    for (settings, media_type, expected) in [
        ("body: 'to={who}&ok={ok}'", "application/x-www-form-urlencoded", "to=b%22%0A&ok=true"),
        ("body: {text: 'hi {who}'}", "application/json", r#"{"text":"hi b\"\n"}"#),
        ("body: 'hi {who}'", "text/plain; charset=utf-8", "hi b\"\n"),
        ("body: '{who}', headers: {Content-Type: application/vnd.a+json}", "application/vnd.a+json", r#""b\"\n""#),
    ] {
        let requests = posted(&format!("kind: http, {settings}"));
        assert!(requests[1].contains(&format!("content-type: {media_type}\r\n")), "{}", requests[1]);
        assert_eq!(body(&requests[1]), expected);
    }
}

#[test]
fn sockets_send_the_template_and_reject_an_event_that_fails_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let nodes = format!(
        "a: {{kind: tcp, from: events, address: '{}', body: \"{{if(ok, who, error('off'))}}\", rejects: rejects.jsonl}}\n\
         b: {{kind: udp, from: events, address: '{}', body: ON}}",
        listener.local_addr().unwrap(),
        datagrams.local_addr().unwrap()
    );
    let case = Case::new(&nodes).events("events", EVENTS);
    let reader = thread::spawn(move || std::io::read_to_string(listener.accept().unwrap().0.take(100)).unwrap());
    case.run().unwrap();
    assert_eq!(reader.join().unwrap(), "b\"\\n\n");
    let mut received = [0; 3];
    datagrams.recv(&mut received).unwrap();
    assert_eq!(&received, b"ON\n");
    let rejected: Value = std::fs::read_to_string(case.folder().join("rejects.jsonl")).unwrap().parse().unwrap();
    assert_eq!((&rejected["error"], &rejected["event"]["ok"]), (&json!("its template fails: off"), &json!(false)));
}

#[test]
fn an_event_cannot_mention_or_link_in_a_chat() {
    let slack = payloads("kind: slack, text: '<!here> *{who}*'");
    assert_eq!(slack[0]["text"], "<!here> *&lt;!channel&gt; &amp; [a](b)*");
    let teams = payloads("kind: teams, title: Hot, text: '{who}'");
    let card = &teams[0]["attachments"][0];
    assert_eq!(
        [&teams[0]["type"], &card["contentType"], &card["content"]["type"]],
        ["message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"]
    );
    let run = json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "<!channel> & [a](b)"}]});
    assert_eq!(card["content"]["body"][1], run);
}

#[test]
fn pagerduty_gets_triggers_and_resolutions_within_its_limits() {
    let kind =
        format!("kind: pagerduty, routing_key: {SECRET}, summary: \"{{repeat('é', 2000)}}\", severity: '{{level}}'");
    let sent = payloads(&format!("{kind}, dedup_key: door, action: \"{{if(ok, 'resolve', 'trigger')}}\""));
    let first: Value = EVENTS.lines().next().unwrap().parse().unwrap();
    let alert = json!({
        "summary": "é".repeat(1023) + "…", "severity": "critical", "source": "weir", "timestamp": "2023-11-14T22:13:20Z",
        "custom_details": first,
    });
    assert_eq!(
        sent[0],
        json!({"routing_key": SECRET_VALUE, "event_action": "trigger", "dedup_key": "door", "payload": alert})
    );
    assert_eq!(sent[1], json!({"routing_key": SECRET_VALUE, "event_action": "resolve", "dedup_key": "door"}));
    // The second event's severity is none of PagerDuty's.
    assert_eq!(payloads(&kind).len(), 1);
}

#[test]
fn a_preview_hides_secrets_and_a_test_is_sent_once() {
    let (url, requests) = serving(|number, _| ["202 Accepted", "503 Busy"][number.min(1)].to_owned());
    let node =
        format!("out: {{kind: pagerduty, from: events, url: '{url}', routing_key: {SECRET}, summary: '{{level}}'}}");
    let case = Case::new(&node).events("events", EVENTS);
    let message = SampleMessage::of(&case.pipeline(), "out", Some((0, r#"{"level":"low"}"#))).unwrap();
    let text = message.text().unwrap().unwrap();
    assert!(text.contains(r#""summary":"low""#) && !text.contains(SECRET_VALUE), "{text}");
    assert_eq!(message.send(), Ok(()));
    assert_eq!(requests.lock().unwrap().len(), 1);
    assert!(message.send().unwrap_err().contains("503"));
}
