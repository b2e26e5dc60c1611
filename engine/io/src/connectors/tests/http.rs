use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
};

use super::*;

/// A server that answers as it is told, given each request's number and text. Also gives the requests so far.
pub(super) fn serving(answer: impl Fn(usize, &str) -> String + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let url = format!("http://{}", listener.local_addr().unwrap());
    let seen = requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let mut text = String::new();
            while !text.ends_with("\r\n\r\n") && stream.read_line(&mut text).unwrap_or(0) > 0 {}
            let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            _ = stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut text);
            let mut seen = seen.lock().unwrap();
            let answer = answer(seen.len(), &text);
            seen.push(text);
            let (head, body) = answer.split_once("\n\n").unwrap_or((&answer, ""));
            _ = write!(
                stream.get_mut(),
                "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (url, requests)
}

pub(super) fn body(request: &str) -> &str {
    request.split_once("\r\n\r\n").unwrap().1
}

#[test]
fn a_listener_takes_only_what_it_should() {
    let case = Case::new(&format!("in: {{kind: http, listen: 0, max_size: 50, path_field: at}}\n{OUT}"));
    let run = Running::start(&case);
    let port: u16 = run.status("in", "listening on 127.0.0.1:").parse().unwrap();
    let post = |rest: &str| format!("POST /a?key=1 HTTP/1.1\r\n{rest}");
    for (request, statuses) in [
        (post("Content-Length: 7\r\n\r\n{\"v\":1}") + &post("Content-Length: 9\r\n\r\n[{\"v\":2}]"), "200 200"),
        (
            post("Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n{\"v\r\n4\r\n\":3}\r\n0\r\n\r\n"),
            "100 200",
        ),
        (post("Content-Length: 51\r\n\r\n"), "413"),
        (post("Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n"), "413"),
        (post("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "400"),
        (post("Origin: https://page.example\r\nContent-Length: 7\r\n\r\n{\"v\":9}"), "403"),
        (post(&format!("Long: {}", "x".repeat(20_000))), "431"),
        (post("Content-Length: 8\r\n\r\n{\"v\":9}"), ""),
        ("GET / HTTP/1.1\r\n\r\n".to_owned(), "405"),
        (post("Content-Length: 7\r\n\r\n{\"v\":4}"), "200"),
    ] {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let mut answers = String::new();
        stream.write_all(request.as_bytes()).and_then(|()| stream.shutdown(Shutdown::Write)).unwrap();
        stream.read_to_string(&mut answers).unwrap();
        let given: Vec<&str> = answers.lines().filter_map(|line| line.strip_prefix("HTTP/1.1 ")?.get(..3)).collect();
        assert_eq!(given.join(" "), statuses, "{request}");
    }
    assert_eq!(run.values(4), [1, 2, 3, 4]);
    assert_eq!(run.events(4)[0]["at"], "/a");
}

#[test]
fn polling_outlasts_errors_and_passes_over_an_unchanged_answer() {
    let (url, requests) = serving(|number, request| match number {
        0 => "200 OK\r\nETag: \"a\"\n\n{\"rows\":[{\"v\":1},{\"v\":2}]}".to_owned(),
        1 => "503 Busy".to_owned(),
        3 => "200 OK\r\nETag: \"a\"\n\n{\"rows\":[{\"v\":3}]}".to_owned(),
        _ if request.contains("if-none-match: \"a\"") => "304 Not Modified".to_owned(),
        _ => "200 OK\n\n{\"rows\":[{\"v\":9}]}".to_owned(),
    });
    let case =
        Case::new(&format!("in: {{kind: http, url: '{url}', every: 10ms, records: rows, token: {SECRET}}}\n{OUT}"));
    assert_eq!(Running::start(&case).values(3), [1, 2, 3]);
    assert!(requests.lock().unwrap()[0].contains(&format!("authorization: Bearer {SECRET_VALUE}")));
}

#[test]
fn a_batch_is_tried_again_and_a_refused_event_is_found_and_kept() {
    let (url, requests) = serving(|number, request| match number {
        0 => "429 Slow Down\r\nRetry-After: 0".to_owned(),
        _ if request.contains("\"v\":5") => format!("400 Bad\n\nno fives for {SECRET_VALUE}"),
        _ => "204 Fine".to_owned(),
    });
    let sink = format!("kind: http, from: feed, url: '{url}', batch: 8, linger: 1h, token: {SECRET}");
    let case = fed(&format!("out: {{{sink}, rejects: rejects.jsonl}}"));
    let run = Running::start(&case);
    feed(&case, 0..16);
    assert!(run.warning("refuses event 6").contains("no fives for ${env.CARGO_PKG_NAME}"));
    let taken = || {
        requests.lock().unwrap().iter().map(|text| body(text)).filter(|text| !text.contains(":5")).collect::<String>()
    };
    run.until("the others", || taken().starts_with(&numbered([0, 1, 2, 3, 4, 6, 7])).then_some(()));
    let first_two = requests.lock().unwrap()[..2].to_vec();
    assert_eq!((body(&first_two[0]), &first_two[0]), (&*numbered(0..8), &first_two[1]));
    let rejected: Value = serde_json::from_slice(&std::fs::read(case.folder().join("rejects.jsonl")).unwrap()).unwrap();
    assert_eq!(rejected["event"]["v"], 5);
}

#[test]
fn event_text_stays_text_in_a_url_and_a_header() {
    let (url, requests) = serving(|_, _| "200 OK".to_owned());
    let sink =
        format!("out: {{kind: http, from: in, url: '{url}/to/{{who}}', headers: {{who: '{{who}}'}}, body: list}}");
    let events = "{\"ts\":1,\"who\":\"../a?b#é\\r\\nX: 1\"}\n{\"ts\":2,\"who\":\"..\"}\n{\"ts\":3,\"who\":\"..\"}";
    Case::new(&sink).events("in", events).run().unwrap();
    let requests = requests.lock().unwrap();
    assert!(requests[0].starts_with("POST /to/..%2Fa%3Fb%23%C3%A9%0D%0AX%3A%201 HTTP"), "{requests:?}");
    assert!(requests[0].contains("\r\nwho: ../a?b#%C3%A9%0D%0AX: 1\r\n"), "{requests:?}");
    assert!(requests[1].starts_with("POST /to/%252E%252E HTTP"));
    assert_eq!(body(&requests[1]), r#"[{"ts":2,"who":".."},{"ts":3,"who":".."}]"#);
}

#[test]
fn an_event_that_is_sent_again_after_a_crash_has_the_same_id() {
    let (url, requests) = serving(|_, _| "200 OK".to_owned());
    let case = fed(&format!("out: {{kind: http, from: feed, url: '{url}', body: object, id_field: id}}"));
    feed(&case, 0..3);
    for count in [3, 6] {
        Running::durable(&case).until("the posts", || (requests.lock().unwrap().len() >= count).then_some(()));
    }
    let bodies: Vec<String> = requests.lock().unwrap().iter().map(|request| body(request).to_owned()).collect();
    assert!(bodies[..3] == bodies[3..] && bodies[2].ends_with("-2\"}"), "{bodies:?}");
}
