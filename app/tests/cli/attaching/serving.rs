use std::{
    io::Read,
    net::{TcpListener, TcpStream},
};

use super::*;

fn get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn address_of(server: &Server<'_>) -> String {
    server.word_after("Metrics at http://").trim_end_matches("/metrics").to_owned()
}

#[test]
fn the_dashboard_and_the_gauges_are_served_only_when_asked_for() {
    let shown = "  latest: {kind: table, from: sums, by: user, title: '<b>Sums'}\n  plot: {kind: chart, from: sums, y: total}\n";
    let folder = Folder::with(&[("p.yaml", &(sums("10s", 15) + shown))]);
    assert!(folder.weir("run p.yaml --metrics 0 --gauge sums.total").2.contains("no `table` sink"));
    assert!(folder.weir("run p.yaml --metrics 0 --gauge latest.sum").2.contains("no field `sum`"));
    assert!(get(&address_of(&folder.serve("--metrics 0")), "/").starts_with("HTTP/1.1 404"));

    let server = folder.serve("--metrics 0 --dashboard --gauge latest.total");
    server.feed(0..25);
    let total: u64 = [10, 13, 16, 19].iter().map(|number| number * 7 % 11).sum();
    let gauge = format!("weir_value{{table=\"latest\",field=\"total\",user=\"u1\"}} {total}\n");
    eventually(|| get(&address_of(&server), "/metrics").contains(&gauge));
    let page = get(&address_of(&server), "/");
    assert!(page.contains("<svg") && page.contains("<td>u1</td>") && page.contains("&lt;b&gt;Sums"), "{page}");
}

#[test]
fn the_probe_reaches_no_destination_and_fails_health_while_one_takes_nothing() {
    // The system accepts connections for it, and nothing ever answers.
    let deaf = TcpListener::bind("127.0.0.1:0").unwrap();
    let hook = format!("  hook: {{kind: http, from: big, url: 'http://{}/'}}\n", deaf.local_addr().unwrap());
    let folder = Folder::with(&[("p.yaml", &(sums("10s", 15) + &hook)), ("orders.jsonl", "")]);
    let server = folder.serve("--metrics 0 --probe 200ms");
    let address = address_of(&server);
    eventually(|| {
        get(&address, "/metrics").contains("weir_probe_latency_seconds") && get(&address, "/health").ends_with("ok\n")
    });
    assert_eq!(folder.json("status state")["nodes"]["sums"]["events_in"], 0);
    server.feed(0..25);
    eventually(|| get(&address, "/health").contains("it waits behind the events of `hook`"));
}
