use super::*;

#[test]
fn wrong_settings_are_refused_in_place() {
    for (node, expected) in [
        ("kind: mqtt, broker: 1, topic: a, user: u, password: hunter2", "`password` must come from the environment"),
        ("kind: http, listen: 0, token: hunter2", "`token` must come from the environment"),
        ("kind: http, url: 'http://u:hunter2@127.0.0.1/'", "a password must come from the environment"),
        ("kind: http, url: 'http://127.0.0.1/', headers: {Authorization: hunter2}", "`Authorization` must come from"),
        ("kind: postgres, from: feed, table: t, url: 'host=127.0.0.1 password=hunter2'", "a password must come from"),
        ("kind: kafka, brokers: 1, topic: a, properties: {plugin.library.paths: x}", "cannot be set here"),
        ("kind: http, listen: 0, token: '${env.WEIR_NEVER_SET}'", "the environment variable WEIR_NEVER_SET is not set"),
        ("kind: http, listen: '0.0.0.0:0'", "anyone who can reach this address may send events"),
        ("kind: http, from: feed, url: 'http://127.0.0.{v}/'", "an event cannot choose the server"),
        ("kind: http, from: feed, url: 'http://127.0.0.1/', tls: true", "the URL must start with https://"),
        ("kind: tcp, listen: 0, tls: true", "a listener needs `tls_certificate` and `tls_key`"),
        ("kind: tcp, listen: '${env.CARGO_PKG_NAME}'", "`${env.CARGO_PKG_NAME}` is not an address"),
        ("kind: tcp", "give one of `listen` and `address`"),
        ("kind: udp, listen: 0, max_size: lots", "`lots` is not a size"),
        ("kind: mqtt, from: feed, broker: 1, topic: 'a/#'", "without `+` or `#`"),
        ("kind: file, path: feed.jsonl, idle: 1s", "`idle` applies only with `follow: true`"),
        ("kind: lookup, from: feed, match: {v: v}", "needs `path`, or the `url`"),
    ] {
        let case = fed(&format!("it: {{{node}}}"));
        let problems = case.problems().join("\n");
        let pipeline = case.pipeline();
        assert!(problems.contains(expected), "{node}: {problems}");
        let said = problems + &pipeline.nodes().iter().map(|node| &*node.summary).collect::<String>();
        assert!(!said.contains("hunter2") && !said.contains(SECRET_VALUE), "{said}");
    }
}

#[test]
fn a_secret_goes_to_another_machine_without_tls_only_if_that_is_allowed_by_name() {
    let login = format!("user: ann, password: {SECRET}");
    let mut nodes = vec![
        format!("kind: mqtt, broker: 'mqttS://HOST', topic: a, {login}"),
        format!("kind: mqtt, broker: 'mqttS://HOST', topic: a, user: {SECRET}"),
    ];
    for (kind, scheme) in [("http", "http"), ("websocket", "ws")] {
        let start = format!("kind: {kind}, url: '{scheme}S://");
        nodes.extend([
            format!("{start}HOST/', token: {SECRET}"),
            format!("{start}HOST/', {login}"),
            format!("{start}HOST/', headers: {{X-Key: {SECRET}}}"),
            format!("{start}ann:${{env.CARGO_PKG_NAME}}@HOST/'"),
            format!("{start}HOST/?k=${{env.CARGO_PKG_NAME}}'"),
            format!("{start}HOST/hooks/${{env.CARGO_PKG_NAME}}'"),
        ]);
    }
    if cfg!(feature = "kafka") {
        let start = "kind: kafka, brokers: [localhost, HOST], topic: a";
        nodes.push(format!("{start}, {login}, tls: TLS"));
        nodes.push(format!("{start}, properties: {{security.protocol: PROTOCOL, sasl.password: {SECRET}}}"));
    }
    let sinks: Vec<String> = nodes.iter().map(|node| format!("from: feed, {node}")).collect();
    nodes.push(format!("kind: websocket, url: 'wsS://HOST/', send: {SECRET}"));
    for node in nodes.iter().chain(&sinks) {
        let is_refused = |host: &str, is_secure: bool, more: &str| {
            let words = if is_secure { ["s://", "true", "sasl_ssl"] } else { ["://", "false", "SASL_PLAINTEXT"] };
            let node = node.replace("S://", words[0]).replace("TLS", words[1]).replace("PROTOCOL", words[2]);
            let case = fed(&format!("it: {{{}{more}}}", node.replace("HOST", host)));
            let is_refused = case.problems().join("\n").contains("without TLS");
            assert_eq!(case.pipeline().is_runnable(), !is_refused, "{node}: {:?}", case.problems());
            is_refused
        };
        assert!(is_refused("server.example", false, ""), "{node}");
        assert!(!is_refused("server.example", true, ""), "{node}");
        assert!(!is_refused("server.example", false, ", allow_cleartext: true"), "{node}");
        assert!(!is_refused("127.0.0.1", false, ""), "{node}");
    }
    let open = fed("it: {kind: http, url: 'http://${env.CARGO_PKG_NAME}/feed?page=1', headers: {Accept: text/csv}}");
    assert!(open.pipeline().is_runnable());
}

#[cfg(not(feature = "kafka"))]
#[test]
fn a_build_without_kafka_says_how_to_get_it() {
    assert!(Case::new("in: {kind: kafka, brokers: 1, topic: a}").problems()[0].contains("--features kafka"));
}

#[test]
fn a_clock_counts_its_beats_and_ends() {
    let (printed, _) =
        Case::new("in: {kind: clock, every: 5ms, count: 3}\nout: {kind: stdout, from: in}").run().unwrap();
    let beats: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let times: Vec<i64> = beats
        .iter()
        .map(|beat| weir_core::event::time_text::parse_time(beat["time"].as_str().unwrap()).unwrap())
        .collect();
    assert_eq!(beats.iter().map(|beat| beat["tick"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!((times[0] % 5000, times[1] - times[0], times[2] - times[1]), (0, 5000, 5000));
}
