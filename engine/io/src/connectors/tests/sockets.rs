use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream, UdpSocket},
};

use super::{
    servers::{Certificate, Port},
    *,
};

pub fn listening(settings: &str) -> (Case, Running, String) {
    let case = Case::new(&format!("in: {{listen: 0, {settings}}}\n{OUT}"));
    let run = Running::start(&case);
    let address = format!("127.0.0.1:{}", run.status("in", "listening on 127.0.0.1:"));
    (case, run, address)
}

fn sending(sink: &str, values: std::ops::Range<i64>) -> Result<(), String> {
    let case = Case::new(&format!("in: {{kind: file, path: in.jsonl}}\nout: {{from: in, {sink}}}"));
    case.file("in.jsonl", numbered(values)).run().map(drop).map_err(|error| error.to_string())
}

#[test]
fn each_tcp_connection_has_its_own_format_and_waits_for_a_place() {
    let (_case, run, address) = listening("kind: tcp, max_connections: 1, max_size: 100, peer_field: peer");
    let mut first = TcpStream::connect(&address).unwrap();
    first.write_all(b"v,w\n1,x\n").unwrap();
    assert_eq!(run.events(1)[0]["peer"], first.local_addr().unwrap().to_string());
    let lines = format!("{{\"v\":3}}\n{}\n{{\"v\":4}}", "x".repeat(500));
    TcpStream::connect(&address).unwrap().write_all(lines.as_bytes()).unwrap();
    run.warning("`max_connections` are in use");
    first.write_all(b"2,x\n").unwrap();
    drop(first);
    assert_eq!(run.values(5), [1, 2, 3, -1, 4]);
}

#[test]
fn syslog_comes_counted_over_tcp_or_in_datagrams() {
    let message = "<11>1 2024-05-01T00:00:00Z web app 7 - - one\ntwo";
    let (_case, run, address) = listening("kind: tcp, max_size: 100, slack: 0s");
    let frames = format!("{0} {message}300 {1}{0} {message}", message.len(), "x".repeat(300));
    TcpStream::connect(&address).unwrap().write_all(frames.as_bytes()).unwrap();
    assert_eq!(run.events(3).iter().filter(|event| event["message"] == "one\ntwo").count(), 2);

    let (_case, run, address) = listening("kind: udp");
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(message.as_bytes(), &address).unwrap();
    assert_eq!(run.events(1)[0]["severity"], "err");
}

#[test]
fn each_sink_reaches_its_source_over_tls_and_only_if_it_trusts_it() {
    let certificate = Certificate::new();
    let stranger = Certificate::new();
    let token = format!("token: {SECRET},");
    for (kind, to, token) in [
        ("tcp", "address: '", ""),
        ("http", "url: 'https://", token.as_str()),
        ("websocket", "url: 'wss://", token.as_str()),
    ] {
        let (_case, run, address) = listening(&format!("kind: {kind}, {token} {}", certificate.to_show()));
        let sink = format!("kind: {kind}, {token} {to}{address}'");
        let failure = sending(&format!("{sink}, {}, give_up_after: 1ms", stranger.to_trust()), 0..1).unwrap_err();
        assert!(failure.contains("certificate verify failed") && failure.contains("gave up"), "{failure}");
        if !token.is_empty() {
            let failure =
                sending(&format!("kind: {kind}, {to}{address}', {}", certificate.to_trust()), 0..1).unwrap_err();
            assert!(failure.contains("401"), "{failure}");
        }
        sending(&format!("{sink}, {}", certificate.to_trust()), 0..3000).unwrap();
        assert_eq!(run.values(3000), Vec::from_iter(0..3000), "{kind}");
    }
}

#[test]
fn a_datagram_that_is_too_large_is_rejected_by_name() {
    let (_case, run, address) = listening("kind: udp");
    let case = Case::new(&format!("out: {{kind: udp, from: in, address: '{address}', rejects: no.jsonl}}"))
        .events("in", format!("{{\"ts\":1,\"v\":1}}\n{{\"ts\":2,\"v\":\"{}\"}}", "x".repeat(70_000)));
    let mut sending = driven::Driven::start(&case);
    sending.finish().unwrap();
    assert!(sending.warnings().contains("refuses event 2, of 1970-01-01T00:00:00.002Z"));
    assert_eq!(run.values(1), [1]);
}

#[test]
fn a_tcp_sink_keeps_its_events_until_there_is_a_server_again() {
    let port = Port::free();
    let case = fed(&format!("out: {{kind: tcp, from: feed, address: {}}}", port.0));
    let run = Running::start(&case);
    for values in [0..3, 3..6] {
        run.status("out", "cannot connect");
        feed(&case, values.clone());
        let (stream, _) = TcpListener::bind(("127.0.0.1", port.0)).unwrap().accept().unwrap();
        let lines: String = BufReader::new(stream).lines().take(3).map(|line| line.unwrap() + "\n").collect();
        assert_eq!(lines, numbered(values));
    }
}

#[test]
fn a_websocket_source_subscribes_again_after_each_break() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let case = Case::new(&format!(
        "in: {{kind: websocket, url: 'ws://{}/feed', send: hello}}\n{OUT}",
        server.local_addr().unwrap()
    ));
    let run = Running::start(&case);
    for value in [1, 2] {
        let mut client = tungstenite::accept(server.accept().unwrap().0).unwrap();
        assert_eq!(client.read().unwrap().to_text().unwrap(), "hello");
        client.send(numbered([value]).into()).unwrap();
        run.values(value as usize);
    }
    assert_eq!(run.values(2), [1, 2]);
}

#[test]
fn a_websocket_server_that_closes_with_a_complaint_is_quoted_and_asked_ever_less_often() {
    use tungstenite::protocol::{CloseFrame, frame::coding::CloseCode};
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let case = Case::new(&format!("in: {{kind: websocket, url: 'ws://{}/'}}\n{OUT}", server.local_addr().unwrap()));
    let run = Running::start(&case);
    let times = [(); 5].map(|()| {
        let mut client = tungstenite::accept(server.accept().unwrap().0).unwrap();
        client.send(numbered([1]).into()).unwrap();
        let closed = Instant::now();
        client.close(Some(CloseFrame { code: CloseCode::Policy, reason: "unknown\napi key".into() })).unwrap();
        while client.read().is_ok() {}
        closed
    });
    run.down("in", "closed it with code 1008: unknown api key");
    assert!(times[4] - times[3] >= Duration::from_millis(800), "{times:?}");
}
