//! Brokers and servers that will not take some messages, or are not there to take any.

use std::{
    net::{TcpListener, UdpSocket},
    process::Command,
};

use tempfile::TempDir;

use super::{
    driven::Driven,
    servers::{Port, Process, output},
    *,
};

/// Events 0 to 5, of which 2 and 5 are large.
fn events() -> String {
    (0..6).map(|v| format!("{{\"v\":{v},\"pad\":\"{}\"}}\n", "x".repeat(if v % 3 == 2 { 5000 } else { 1 }))).collect()
}

/// The `v` of the events that the sink rejects.
fn rejected_by(sink: &str) -> Vec<i64> {
    let case = fed(&format!("out: {{{sink}, from: feed}}")).file("feed.jsonl", events());
    let mut run = Driven::durable(&case, &case.folder().join("state"));
    run.until("all events", |run| run.sending().delivered + run.sending().rejected == 6);
    run.rejects().iter().map(|reject| reject["event"]["v"].as_i64().unwrap()).collect()
}

#[test]
fn what_a_broker_will_not_take_is_rejected_and_the_rest_go_once() {
    let program = ["/usr/sbin/mosquitto"].into_iter().find(|path| std::path::Path::new(path).exists());
    let allowed =
        "topic readwrite n/0\ntopic readwrite n/1\ntopic readwrite n/4\ntopic readwrite n/5\ntopic read n/#\n";
    for (limit, rejected, taken) in [
        ("max_packet_size 1000", [2, 5], "n/0 n/1 n/3 n/4"),
        ("message_size_limit 1000", [2, 5], "n/0 n/1 n/3 n/4"),
        ("acl_file acl", [2, 3], "n/0 n/1 n/4 n/5"),
    ] {
        let folder = TempDir::new().unwrap();
        let port = Port::free();
        let config = format!("user root\nallow_anonymous true\n{limit}\nlistener {} 127.0.0.1\n", port.0);
        std::fs::write(folder.path().join("config"), config).unwrap();
        std::fs::write(folder.path().join("acl"), allowed).unwrap();
        let mut command = Command::new(program.unwrap_or("mosquitto"));
        let _broker = Process::listening(command.args(["-c", "config"]).current_dir(&folder), &port);
        let read = |words: &str| {
            let words = format!("-h 127.0.0.1 -p {} -q 1 -t n/# -c -i reader {words}", port.0);
            output(Command::new("mosquitto_sub").args(words.split(' ')), "")
        };
        read("-E");
        assert_eq!(rejected_by(&format!("kind: mqtt, broker: {}, topic: 'n/{{v}}'", port.0)), rejected, "{limit}");
        assert_eq!(read("-C 4 -W 90 -F %t").trim().replace('\n', " "), taken, "{limit}");
    }
}

#[test]
fn a_message_that_a_server_hangs_up_on_is_rejected_and_the_rest_go_once() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    let (sender, taken) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten().filter_map(|stream| tungstenite::accept(stream).ok()) {
            while let Some(message) = socket.read().ok().filter(|message| message.len() < 1000) {
                if let tungstenite::Message::Text(text) = message {
                    sender.send(text.parse::<Value>().unwrap()["v"].as_i64().unwrap()).unwrap();
                }
            }
        }
    });
    assert_eq!(rejected_by(&format!("kind: websocket, url: '{url}'")), [2, 5]);
    assert_eq!(taken.try_iter().collect::<Vec<_>>(), [0, 1, 3, 4]);
}

#[test]
#[cfg(target_os = "linux")]
fn datagrams_wait_while_nothing_listens() {
    // The same port of another address of loopback is free for as long as this one is held.
    let port = Port::free();
    let address = format!("127.0.0.2:{}", port.0);
    let case = fed(&format!("out: {{kind: udp, from: feed, address: '{address}'}}"));
    let mut run = Driven::durable(&case, &case.folder().join("state"));
    for values in [0..3, 3..6] {
        feed(&case, values.clone());
        run.until("a refusal", |run| {
            let is_down = |node: &weir_engine::NodeReport| {
                node.link.as_ref().is_some_and(|link| link.detail.contains("nothing listens"))
            };
            run.run.report().nodes.iter().any(is_down) && run.sending().backlog == 3
        });
        let socket = UdpSocket::bind(&address).unwrap();
        run.until("the datagrams", |run| run.sending().backlog == 0);
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut buffer = [0; 100];
        for value in values {
            let length = socket.recv(&mut buffer).unwrap();
            assert_eq!(buffer[..length], *numbered([value]).as_bytes());
        }
    }
}
