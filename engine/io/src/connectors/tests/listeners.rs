use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use super::{sockets::listening, *};

/// The status of the answer to a post.
fn post(address: &str, path_and_headers: (&str, &str), body: &[u8]) -> u16 {
    let mut stream = TcpStream::connect(address).unwrap();
    let (path, headers) = path_and_headers;
    write!(stream, "POST {path} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n", body.len()).unwrap();
    stream.write_all(body).unwrap();
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line.split(' ').nth(1).unwrap().parse().unwrap()
}

fn long_header() -> String {
    format!("v,{}\n", "b".repeat(6000))
}

#[test]
fn a_post_that_gives_no_event_is_refused() {
    let (_case, run, address) = listening("kind: http, max_size: 1MB, path_field: at");
    let plain = ("/", "");
    let json = ("/", "Content-Type: application/json; charset=utf-8\r\n");
    let long_path = format!("/{}", "p".repeat(10_000));
    let deep = format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000));
    let refused = [
        (plain, "{\"a\":".to_owned()),
        (plain, "{\"a\":1,}".to_owned()),
        (plain, "[{\"a\":1},{\"a\":".to_owned()),
        (json, "{a: 1}".to_owned()),
        (json, "hello".to_owned()),
        (plain, deep),
        (plain, long_header() + &"1,2\n".repeat(100_000)),
        ((&long_path, ""), "{}\n".repeat(100_000)),
    ];
    for (place, body) in &refused {
        assert_eq!(post(&address, *place, body.as_bytes()), 422, "{body:.20}");
    }
    for (place, body) in [(json, "21.5"), (json, "[]"), (plain, "hello"), (json, "{\"v\":1}\n{\"v\":\n")] {
        assert_eq!(post(&address, place, body.as_bytes()), 200, "{body}");
    }
    run.until("the valid event", || run.values(1).contains(&1).then_some(()));
}

#[test]
fn idle_connections_give_way_to_a_post() {
    for settings in ["", "max_connections: 20"] {
        let (_case, run, address) = listening(&format!("kind: http, {settings}"));
        let mut idle: Vec<_> = (0..110).map(|_| TcpStream::connect(&address).unwrap()).collect();
        idle.iter_mut().step_by(2).for_each(|stream| _ = stream.write_all(b"POST / HT"));
        let began = Instant::now();
        assert_eq!(post(&address, ("/", ""), b"{\"v\":1}"), 200);
        assert!(began.elapsed() < Duration::from_secs(20));
        assert_eq!(run.values(1), [1]);
    }
}

#[test]
fn each_of_many_lasting_senders_is_read() {
    let (_case, run, address) = listening("kind: tcp");
    let send = |value| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all(numbered([value]).as_bytes()).map(|()| stream).unwrap()
    };
    let _senders: Vec<_> = (0..150).map(send).collect();
    let mut values = run.values(150);
    values.sort();
    assert_eq!(values, Vec::from_iter(0..150));
    assert_eq!(run.warnings(), [""; 0]);
}

#[test]
fn a_sender_that_finds_no_place_is_refused_and_loses_nothing_that_it_has_sent() {
    let (_case, run, address) = listening("kind: tcp, max_connections: 1");
    let [_first, mut second] = [1, 2].map(|value| {
        let mut stream = TcpStream::connect(&address).unwrap();
        stream.write_all(numbered([value]).as_bytes()).map(|()| stream).unwrap()
    });
    assert_eq!(second.read(&mut [0]).unwrap(), 0);
    run.warning("refused the connection");
    assert_eq!(run.values(2), [1, 2]);
}

#[test]
fn a_table_with_long_names_comes_whole_over_tcp_and_in_a_post() {
    let rows: String = (0..1500).map(|value| format!("{value},x\n")).collect();
    let table = long_header() + &rows;
    let (_case, run, address) = listening("kind: tcp");
    TcpStream::connect(&address).unwrap().write_all(table.as_bytes()).unwrap();
    assert_eq!(run.values(1500), Vec::from_iter(0..1500));
    let (_case, run, address) = listening("kind: http");
    assert_eq!(post(&address, ("/", ""), table.as_bytes()), 200);
    assert_eq!(run.values(1500), Vec::from_iter(0..1500));
}

#[test]
fn large_posts_that_pass_the_budget_together_all_get_through() {
    let case = Case::new("in: {kind: http, listen: 0}\nout: {kind: filter, from: in, where: v < 0}");
    let run = Running::start(&case);
    let address = format!("127.0.0.1:{}", run.status("in", "listening on 127.0.0.1:"));
    // Only the end tells that a body is blank, so it is held whole, and then costs the test nothing.
    let body = vec![b'\n'; 7_000_000];
    thread::scope(|scope| {
        let posts: Vec<_> = (0..14).map(|_| scope.spawn(|| post(&address, ("/", ""), &body))).collect();
        assert!(posts.into_iter().all(|post| post.join().unwrap() == 200));
    });
}

#[test]
fn what_a_connection_holds_when_the_run_stops_is_kept() {
    let case = Case::new(&format!("in: {{kind: tcp, listen: 0, format: lines, record_start: '^>'}}\n{OUT}"));
    let run = Running::durable(&case);
    let mut stream = TcpStream::connect(format!("127.0.0.1:{}", run.status("in", "listening on 127.0.0.1:"))).unwrap();
    stream.write_all(b">one\n").unwrap();
    run.events(1);
    // The record may go on, and the last line has no end, so both are held.
    stream.write_all(b">two\n>thr").unwrap();
    drop(run);
    let events = Running::durable(&case).events(3);
    assert!(events[1]["line"] == ">two" && events[2].to_string().contains(">thr"), "{events:?}");
}
