use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use super::{
    servers::{Certificate, Port, Process, output},
    *,
};

/// Mosquitto with TLS and a password. It keeps its sessions when it is stopped.
struct Mosquitto {
    process: Option<Process>,
    certificate: Certificate,
    port: Port,
}

impl Mosquitto {
    fn new() -> Mosquitto {
        let mut broker = Mosquitto { process: None, certificate: Certificate::new(), port: Port::free() };
        let folder = broker.certificate.folder();
        let port = broker.port.0;
        let config = format!(
            "user root\npersistence true\npassword_file passwords\nlistener {port} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\n"
        );
        std::fs::write(folder.join("config"), config).unwrap();
        output(
            Command::new("mosquitto_passwd").args(["-c", "-b", "passwords", "ann", SECRET_VALUE]).current_dir(folder),
            "",
        );
        broker.start();
        broker
    }

    fn start(&mut self) {
        let program = ["/usr/sbin/mosquitto"].into_iter().find(|path| std::path::Path::new(path).exists());
        let mut command = Command::new(program.unwrap_or("mosquitto"));
        self.process =
            Some(Process::listening(command.args(["-c", "config"]).current_dir(self.certificate.folder()), &self.port));
    }

    fn settings(&self) -> String {
        format!(
            "kind: mqtt, broker: 'mqtts://127.0.0.1:{}', user: ann, password: {SECRET}, {}",
            self.port.0,
            self.certificate.to_trust()
        )
    }

    fn client(&self, program: &str, words: &str, input: &str) -> String {
        let words = format!("-h 127.0.0.1 -p {} -u ann -P {SECRET_VALUE} --cafile cert.pem -q 1 {words}", self.port.0);
        output(Command::new(program).args(words.split(' ')).current_dir(self.certificate.folder()), input)
    }

    fn publish(&self, values: std::ops::Range<i64>) {
        self.client("mosquitto_pub", "-t a/b -l", &numbered(values));
    }
}

/// The values without their repeats, once `last` has come.
fn distinct_up_to(run: &Running, last: i64) -> Vec<i64> {
    let values = run.until("the last value", || Some(run.values(1)).filter(|values| values.contains(&last)));
    indexmap::IndexSet::<i64>::from_iter(values).into_iter().collect()
}

#[test]
fn a_source_loses_nothing_when_the_broker_or_the_run_is_restarted() {
    let mut broker = Mosquitto::new();
    let case =
        Case::new(&format!("in: {{{}, topic: a/+, topic_field: topic, max_size: 100}}\n{OUT}", broker.settings()));
    let run = Running::durable(&case);
    run.status("in", "subscribed");
    broker.publish(0..300);
    drop(broker.process.take());
    run.status("in", "cannot connect");
    broker.start();
    broker.publish(300..600);
    assert_eq!(distinct_up_to(&run, 599), Vec::from_iter(0..600));
    drop(run);

    broker.client("mosquitto_pub", "-t a/b -s", &"x".repeat(200_000));
    broker.publish(600..700);
    let run = Running::durable(&case);
    assert_eq!(distinct_up_to(&run, 699), Vec::from_iter((0..600).chain([-1]).chain(600..700)));
    assert_eq!(run.events(1)[0]["topic"], "a/b");
}

#[test]
fn a_sink_loses_nothing_when_the_broker_is_restarted() {
    let mut broker = Mosquitto::new();
    broker.client("mosquitto_sub", "-t n/# -c -i reader -E", "");
    let case = fed(&format!("out: {{{}, from: feed, topic: 'n/{{v}}'}}", broker.settings()));
    let run = Running::start(&case);
    feed(&case, 0..300);
    run.status("out", "sending to");
    drop(broker.process.take());
    feed(&case, 300..600);
    run.status("out", "cannot connect");
    broker.start();
    let reader = Case::new(&format!("in: {{{}, topic: 'n/#', client_id: reader}}\n{OUT}", broker.settings()));
    assert_eq!(distinct_up_to(&Running::start(&reader), 599), Vec::from_iter(0..600));
}

#[test]
fn event_text_stays_within_one_level_of_a_topic_and_a_wrong_password_fails() {
    let broker = Mosquitto::new();
    let sink = format!("out: {{{}, from: in, topic: 'to/{{who}}', retain: true}}", broker.settings());
    let run = |sink: &str| Case::new(sink).events("in", r##"{"ts":1,"who":"a/#+\u0000é"}"##).run();
    run(&sink).unwrap();
    assert_eq!(broker.client("mosquitto_sub", "-t to/+ -C 1 -W 90 -F %t", ""), "to/a%2F%23%2B%00é\n");
    assert!(
        run(&sink.replace("PKG_NAME", "PKG_VERSION")).unwrap_err().to_string().contains("check `user` and `password`")
    );
}

#[test]
fn without_state_a_broken_connection_loses_nothing_and_no_session_is_left_behind() {
    let mut broker = Mosquitto::new();
    let case = Case::new(&format!("in: {{{}, topic: a/b}}\n{OUT}", broker.settings()));
    let run = Running::start(&case);
    run.status("in", "subscribed");
    drop(broker.process.take());
    run.down("in", "cannot connect");
    broker.start();
    broker.publish(0..300);
    assert_eq!(distinct_up_to(&run, 299), Vec::from_iter(0..300));
    assert!(!run.warnings().concat().contains("kept no session"));
    drop(run);
    drop(broker.process.take());
    let sessions = std::fs::read(broker.certificate.folder().join("mosquitto.db")).unwrap();
    assert!(memchr::memmem::find(&sessions, b"a/b").is_none());
}

#[test]
fn a_topic_that_is_removed_stops_coming() {
    let broker = Mosquitto::new();
    let case = |topics| Case::new(&format!("in: {{{}, client_id: it, topic: {topics}}}\n{OUT}", broker.settings()));
    Running::start(&case("[a/b, old/+]")).status("in", "subscribed");
    broker.client("mosquitto_pub", "-t old/x -l", &numbered([-7]));
    let edited = case("a/b");
    let run = Running::start(&edited);
    run.warning("still has a subscription that covers `old/x`");
    for value in 0..3 {
        broker.client("mosquitto_pub", "-t old/y -l", &numbered([-7]));
        broker.publish(value..value + 1);
        run.values(value as usize + 1);
    }
    assert_eq!(run.values(3), [0, 1, 2]);
    drop(run);
    // The broker no longer keeps the old topic's messages for the session.
    broker.client("mosquitto_pub", "-t old/z -l", &numbered([-7]));
    broker.publish(3..4);
    assert_eq!(broker.client("mosquitto_sub", "-c -i it -t a/b -C 1 -W 90 -F %t", ""), "a/b\n");
}

#[test]
fn a_retained_message_is_marked_and_is_not_repeated_after_a_reconnect() {
    let mut broker = Mosquitto::new();
    let retain = |broker: &Mosquitto| broker.client("mosquitto_pub", "-t a/kept -r -l", &numbered([7]));
    retain(&broker);
    let case = Case::new(&format!("in: {{{}, topic: a/+}}\n{OUT}", broker.settings()));
    let run = Running::start(&case);
    run.values(1);
    // A broker that has lost its sessions makes the source subscribe again.
    broker.process.take().unwrap().end("KILL");
    run.down("in", "cannot connect");
    let port = std::mem::replace(&mut broker.port, Port::free());
    let config = broker.certificate.folder().join("config");
    let usual = std::fs::read_to_string(&config).unwrap();
    // It gets its retained message back on another port, where the source cannot see that happen.
    std::fs::write(&config, usual.replace(&port.0.to_string(), &broker.port.0.to_string())).unwrap();
    broker.start();
    retain(&broker);
    drop(broker.process.take());
    std::fs::write(&config, usual).unwrap();
    broker.port = port;
    broker.start();
    run.status("in", "subscribed");
    broker.publish(1..2);
    assert_eq!(run.events(2), [serde_json::json!({"v": 7, "mqtt_retained": true}), serde_json::json!({"v": 1})]);
}

#[test]
fn the_studio_takes_nothing_from_a_server_with_the_same_settings() {
    let broker = Mosquitto::new();
    let nodes = format!("in: {{{}, client_id: it, topic: $share/g/a/b}}\n{OUT}", broker.settings());
    let case = Case::new(&nodes);
    let run = Running::start(&case);
    run.status("in", "subscribed");
    play_until(&Case::new(&nodes), 100, || broker.publish(0..100));
    assert_eq!(run.values(100), Vec::from_iter(0..100));
    assert_eq!(run.warnings(), [""; 0]);
}

fn read_packet(stream: &mut TcpStream) -> Vec<u8> {
    let mut packet = vec![0; 2];
    stream.read_exact(&mut packet).unwrap();
    stream.take(packet[1].into()).read_to_end(&mut packet).unwrap();
    packet
}

#[test]
fn an_older_broker_that_refuses_one_topic_puts_the_link_down_and_the_other_is_read() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let case =
        Case::new(&format!("in: {{kind: mqtt, broker: '{}', topic: [a, b]}}\n{OUT}", server.local_addr().unwrap()));
    let run = Running::start(&case);
    let [_, mut client] = [(5, 1), (4, 0)].map(|(version, code)| {
        let mut client = server.accept().unwrap().0;
        assert_eq!(read_packet(&mut client)[8], version);
        client.write_all(&[0x20, 2, 0, code]).map(|()| client).unwrap()
    });
    let id = read_packet(&mut client)[3];
    client.write_all(&[&[0x90, 4, 0, id, 1, 0x80, 0x30, 10, 0, 1][..], b"a{\"v\":1}"].concat()).unwrap();
    run.down("in", "refuses the subscription to `b`");
    assert_eq!(run.values(1), [1]);
    let again = read_packet(&mut client);
    assert_eq!(again[4..], [0, 1, b'b', 1]);
    client.write_all(&[0x90, 3, 0, again[3], 1]).unwrap();
    run.status("in", "subscribed");
}

#[test]
fn while_a_sink_is_dead_the_disk_takes_what_the_broker_would_drop() {
    let broker = Mosquitto::new();
    let port = Port::free();
    // The sink's own backlog is kept small, so that the journal has to take the rest.
    let sink = format!("out: {{kind: tcp, from: in, address: {}, max_backlog: 1MB}}", port.0);
    let case = Case::new(&format!("in: {{{}, topic: a/b}}\n{sink}", broker.settings()));
    let run = Running::durable(&case);
    run.status("in", "subscribed");
    let count = 12_000;
    let padding = "x".repeat(2000);
    for first in (0..count).step_by(2000) {
        let lines: String =
            (first..first + 2000).map(|value| format!("{{\"v\":{value},\"pad\":\"{padding}\"}}\n")).collect();
        broker.client("mosquitto_pub", "-t a/b -l", &lines);
    }
    run.warning("max_backlog");
    let (stream, _) = TcpListener::bind(("127.0.0.1", port.0)).unwrap().accept().unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let value = |line: std::io::Result<String>| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["v"].as_i64();
    assert!(BufReader::new(stream).lines().take(count as usize).map(value).eq((0..count).map(Some)));
}

#[test]
fn a_sink_that_is_armed_in_the_studio_leaves_a_session_of_its_name_alone() {
    let broker = Mosquitto::new();
    broker.client("mosquitto_sub", "-t a/b -c -i it -E", "");
    let case = Case::new(&format!("out: {{{}, from: in, client_id: it, topic: a/b}}", broker.settings()))
        .events("in", "{\"ts\":1}");
    let mut options = weir_engine::SessionOptions::default();
    options.run.muted = false;
    let session = weir_engine::Session::start(&case.pipeline(), options);
    session.play();
    session.wait();
    drop(session);
    assert_eq!(broker.client("mosquitto_sub", "-t other -c -i it -C 1 -W 90", ""), "{\"ts\":1}\n");
}

#[test]
fn qos_2_carries_bytes_and_properties() {
    let broker = Mosquitto::new();
    let source =
        format!("in: {{{}, topic: a, qos: 2, format: bytes, properties_field: with}}\n{OUT}", broker.settings());
    let case = Case::new(&source);
    let run = Running::start(&case);
    run.status("in", "subscribed");
    let sink = format!(
        "out: {{{}, from: events, topic: a, qos: 2, format: bytes, properties: {{content_type: raw, n: '{{ts}}'}}}}",
        broker.settings()
    );
    let events: String = (0..250).map(|ts| format!("{{\"ts\":{ts},\"payload\":\"\\\\x1f8b{ts:02x}\"}}\n")).collect();
    Case::new(&sink).events("events", events).run().unwrap();
    let wanted = |ts: u8| serde_json::json!({"payload": format!("\\x1f8b{ts:02x}"), "with": {"content_type": "raw", "n": ts.to_string()}});
    assert_eq!(run.events(250), Vec::from_iter((0..250).map(wanted)));
}

#[test]
fn a_message_of_qos_2_that_comes_again_after_a_crash_is_left_out() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let case =
        Case::new(&format!("in: {{kind: mqtt, broker: '{}', topic: a, qos: 2}}\n{OUT}", server.local_addr().unwrap()));
    let connect = |was_kept: u8| {
        let mut client = server.accept().unwrap().0;
        read_packet(&mut client);
        client.write_all(&[0x20, 3, was_kept, 0, 0]).map(|()| client).unwrap()
    };
    let publish = |client: &mut TcpStream, v: u8| {
        client
            .write_all(&[&[0x34, 13, 0, 1, b'a', 0, 9, 0][..], format!("{{\"v\":{v}}}").as_bytes()].concat())
            .unwrap();
        assert_eq!(read_packet(client), [0x50, 2, 0, 9]);
    };
    let run = Running::durable(&case);
    let mut client = connect(0);
    let id = read_packet(&mut client)[3];
    client.write_all(&[0x90, 4, 0, id, 0, 2]).unwrap();
    publish(&mut client, 1);
    drop(run);

    let run = Running::durable(&case);
    let mut client = connect(1);
    publish(&mut client, 1);
    client.write_all(&[0x62, 2, 0, 9]).unwrap();
    assert_eq!(read_packet(&mut client), [0x70, 2, 0, 9]);
    publish(&mut client, 2);
    assert_eq!(run.values(2), [1, 2]);
}
