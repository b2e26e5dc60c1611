use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
};

use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
    mocking::MockCluster,
    producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer},
    types::{RDKafkaApiKey as Api, RDKafkaRespErr as Answer},
};

use super::{
    servers::{Certificate, output},
    sockets::listening,
    *,
};

struct Cluster(MockCluster<'static, DefaultProducerContext>);

impl Cluster {
    fn with_partitions(count: i32) -> Cluster {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("t", count, 1).unwrap();
        Cluster(cluster)
    }

    fn settings(&self) -> String {
        format!("kind: kafka, brokers: '{}', topic: t", self.0.bootstrap_servers())
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).clone()
    }

    /// The offset of the group `g` in the first partition.
    fn committed(&self) -> Offset {
        let consumer: BaseConsumer = self.config().set("group.id", "g").create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition("t", 0);
        consumer.committed_offsets(list, Duration::from_secs(60)).unwrap().elements()[0].offset()
    }

    fn kcat(&self, words: &str, input: &str) -> String {
        output(Command::new("kcat").args(["-b", &self.0.bootstrap_servers(), "-t", "t"]).args(words.split(' ')), input)
    }
}

#[test]
fn a_source_reads_each_record_once_through_an_outage_and_a_crash() {
    let cluster = Cluster::with_partitions(2);
    cluster.kcat("-P -p 0", &numbered([-5]));
    let case = Case::new(&format!(
        "in: {{{}, start: latest, key_field: key, offset_field: offset}}\n{OUT}",
        cluster.settings()
    ));
    let run = Running::durable(&case);
    run.status("in", "reading t");
    cluster.kcat("-P -p 0 -k ann", &numbered(0..100));
    assert_eq!(run.events(100)[0], serde_json::json!({"v": 0, "key": "ann", "offset": 1}));
    cluster.0.broker_down(1).unwrap();
    run.status("in", "cannot reach");
    cluster.0.broker_up(1).unwrap();
    cluster.kcat("-P -p 1", &numbered(100..200));
    run.values(200);
    drop(run);
    cluster.kcat("-P -p 0", &numbered(200..300));
    assert_eq!(Running::durable(&case).values(300), Vec::from_iter(0..300));
}

#[test]
fn time_waits_for_a_partition_that_is_behind() {
    let cluster = Cluster::with_partitions(3);
    (0..2).for_each(|id| _ = cluster.kcat(&format!("-P -p {id}"), &numbered((id..4000).step_by(2))));
    let case = Case::new(&format!(
        "in: {{{}, group: g, time: v, time_format: epoch_s, slack: 0s}}\n{OUT}",
        cluster.settings()
    ));
    assert_eq!(Running::start(&case).values(4000), Vec::from_iter(0..4000));
}

#[test]
fn a_sink_outlasts_an_outage_and_sets_aside_what_is_too_large() {
    let cluster = Cluster::with_partitions(1);
    let case = fed(&format!("out: {{{}, from: feed, key: v, rejects: rejects.jsonl}}", cluster.settings()));
    let run = Running::start(&case);
    feed(&case, 0..100);
    run.status("out", "sending to");
    cluster.0.broker_down(1).unwrap();
    let large = format!("{}{{\"large\":\"{}\"}}\n", numbered(100..150), "x".repeat(1_010_000));
    let file = std::fs::File::options().append(true).open(case.folder().join("feed.jsonl"));
    std::io::Write::write_all(&mut file.unwrap(), large.as_bytes()).unwrap();
    feed(&case, 150..200);
    cluster.0.broker_up(1).unwrap();
    run.warning("refuses event 151");
    let records = run.until("the records", || {
        Some(cluster.kcat("-C -e -q -f %k;%s;%h\\n", "")).filter(|text| text.contains(":199}"))
    });
    assert_eq!(records.lines().count(), 200);
    for (value, record) in records.lines().enumerate() {
        let number = value + usize::from(value >= 150);
        assert!(
            record.starts_with(&format!("{value};{{\"v\":{value}}};weir-id="))
                && record.ends_with(&format!("-{number}"))
        );
    }
}

/// The mock cannot delete a topic, so another cluster stands for the topic that is made again.
#[test]
fn a_topic_that_was_made_again_is_read_from_its_start() {
    let mut case = Case::new(OUT);
    let mut expected = Vec::new();
    for values in [0..10, 100..130, 200..205] {
        let cluster = Cluster::with_partitions(1);
        cluster.kcat("-P", &numbered(values.clone()));
        case = case
            .node("in", serde_json::json!({"kind": "kafka", "brokers": cluster.0.bootstrap_servers(), "topic": "t"}));
        let run = Running::durable(&case);
        expected.extend(values);
        run.until("the last record", || run.values(1).ends_with(&expected[expected.len() - 1..]).then_some(()));
        assert_eq!(Vec::from_iter(indexmap::IndexSet::<i64>::from_iter(run.values(1))), expected);
    }
}

#[test]
fn keys_that_are_numbers_stay_distinct() {
    let cluster = Cluster::with_partitions(1);
    let producer: BaseProducer = cluster.config().create().unwrap();
    for key in [128_u64, 129] {
        producer.send(BaseRecord::to("t").key(&key.to_be_bytes()).payload("{}")).unwrap();
    }
    producer.flush(Duration::from_secs(60)).unwrap();
    let case = Case::new(&format!("in: {{{}, key_field: key}}\n{OUT}", cluster.settings()));
    let keys: Vec<Value> = Running::start(&case).events(2).iter().map(|event| event["key"].clone()).collect();
    assert_eq!(keys, [r"\x0000000000000080", r"\x0000000000000081"]);
}

#[test]
fn without_a_group_no_right_to_one_is_needed() {
    let cluster = Cluster::with_partitions(1);
    cluster.0.request_errors(Api::FindCoordinator, &[Answer::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 5000]);
    let case = Case::new(&format!("in: {{{}}}\n{OUT}", cluster.settings()));
    let run = Running::start(&case);
    run.status("in", "reading t");
    cluster.kcat("-P", &numbered(0..3));
    assert_eq!(run.values(3), [0, 1, 2]);
}

#[test]
fn a_topic_that_cannot_be_read_puts_the_link_down_with_the_cause_until_it_can() {
    let cluster = Cluster::with_partitions(1);
    cluster.kcat("-P", &numbered(0..3));
    cluster.0.topic_error("t", Answer::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    let case = Case::new(&format!("in: {{{}}}\n{OUT}", cluster.settings()));
    let run = Running::start(&case);
    run.down("in", "there is no such topic");
    // Now it may be described, and not read.
    cluster.0.request_errors(Api::Fetch, &[Answer::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 500]);
    cluster.0.topic_error("t", Answer::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
    run.down("in", "ACLs forbid this topic");
    cluster.0.clear_request_errors(Api::Fetch);
    assert_eq!(run.values(3), [0, 1, 2]);
    cluster.0.topic_error("t", Answer::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    run.down("in", "there is no such topic");
}

#[test]
fn the_studio_commits_no_offset_and_a_run_does() {
    let cluster = Cluster::with_partitions(1);
    cluster.kcat("-P", &numbered(0..3));
    let case = Case::new(&format!("in: {{{}, group: g}}\n{OUT}", cluster.settings()));
    play_until(&case, 3, || {});
    assert_eq!(cluster.committed(), Offset::Invalid);
    let run = Running::start(&case);
    assert_eq!(run.values(3), [0, 1, 2]);
    run.until("the commit", || (cluster.committed() == Offset::Offset(3)).then_some(()));
}

#[test]
fn a_certificate_that_is_not_trusted_is_named() {
    let certificate = Certificate::new();
    let stranger = Certificate::new();
    let (_case, _server, address) = listening(&format!("kind: tcp, {}", certificate.to_show()));
    let case =
        Case::new(&format!("in: {{kind: kafka, brokers: '{address}', topic: t, {}}}\n{OUT}", stranger.to_trust()));
    Running::start(&case).down("in", "certificate verify failed");
}

/// Speaks just enough of Kafka's protocol to refuse a login, which the mock cluster cannot.
fn refuse_login(mut client: TcpStream) -> std::io::Result<()> {
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        client.read_exact(&mut request)?;
        let body: &[&[u8]] = match request[1] {
            // The versions of the handshake, of this request and of the login, in the compact form.
            18 => &[&[0, 0, 4], &[0, 17, 0, 1, 0, 1, 0], &[0, 18, 0, 0, 0, 3, 0], &[0, 36, 0, 0, 0, 0, 0], &[0; 5]],
            17 => &[&[0, 0, 0, 0, 0, 1, 0, 5], b"PLAIN"],
            _ => &[&[0, 58, 0, 28], b"Invalid username or password", &[0; 4]],
        };
        let answer = [&request[4..8], &body.concat()].concat();
        client.write_all(&[&(answer.len() as u32).to_be_bytes()[..], &answer].concat())?;
    }
}

#[test]
fn a_wrong_password_fails_the_run_and_is_named() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    thread::spawn(move || server.incoming().flatten().for_each(|client| drop(thread::spawn(|| refuse_login(client)))));
    let case = Case::new(&format!(
        "in: {{kind: kafka, brokers: '{address}', topic: t, user: ann, password: {SECRET}}}\n{OUT}"
    ));
    let failure = Running::start(&case).failure();
    assert!(failure.contains("Invalid username or password"), "{failure}");
}

#[test]
fn several_topics_are_merged_by_time_with_their_headers_and_typed_keys() {
    let cluster = Cluster::with_partitions(2);
    cluster.0.create_topic("u", 1, 1).unwrap();
    for (topic, rest) in [("t", 0), ("u", 1)] {
        let settings = cluster.settings().replace("topic: t", &format!("topic: {topic}"));
        let sink = format!(
            "out: {{{settings}, from: events, key: v, key_format: long, headers: {{n: 'v{{v}}'}}, format: msgpack}}"
        );
        let events: String = (0..40).filter(|v| v % 2 == rest).map(|v| format!("{{\"ts\":{v},\"v\":{v}}}\n")).collect();
        Case::new(&sink).events("events", events).run().unwrap();
    }
    assert!(cluster.kcat(r"-C -e -q -s key=>q -f %k=%h;", "").contains("38=weir-id="));
    let settings = cluster.settings().replace("topic: t", "topic: [t, u]");
    let added = "key_field: key, key_format: long, topic_field: topic, headers_field: headers";
    let case = Case::new(&format!("in: {{{settings}, time: ts, slack: 0s, {added}}}\n{OUT}"));
    let events = Running::start(&case).events(40);
    for (v, event) in events.iter().enumerate() {
        assert!(
            event["key"] == v && event["topic"] == ["t", "u"][v % 2] && event["headers"]["n"] == format!("v{v}"),
            "{event}"
        );
    }
}
