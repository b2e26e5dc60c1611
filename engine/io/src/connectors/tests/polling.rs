use super::{http::serving, *};

fn polling(url: &str, more: &str) -> Case {
    Case::new(&format!("in: {{kind: http, url: '{url}', every: 10ms, {more}}}\n{OUT}"))
}

fn await_requests(run: &Running, requests: &Mutex<Vec<String>>, more: usize) {
    let count = requests.lock().unwrap().len() + more;
    run.until("more requests", || (requests.lock().unwrap().len() >= count).then_some(()));
}

#[test]
fn without_an_etag_only_changed_answers_count_also_after_a_restart() {
    let value = Arc::new(Mutex::new(1));
    let served = value.clone();
    let (url, requests) = serving(move |_, _| format!("200 OK\n\n{}", numbered([*served.lock().unwrap()])));
    let case = polling(&url, "");
    for next in [2, 1] {
        let run = Running::durable(&case);
        await_requests(&run, &requests, 4);
        *value.lock().unwrap() = next;
        await_requests(&run, &requests, 4);
    }
    assert_eq!(Running::durable(&case).values(3), [1, 2, 1]);
    assert_eq!(Running::start(&polling(&url, "keep_repeats: true")).values(3)[..3], [1, 1, 1]);
}

#[test]
fn a_rate_limit_is_waited_out_and_a_plain_refusal_fails_only_the_start() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let (url, _) = serving(move |number, _| {
        noted.lock().unwrap().push(Instant::now());
        match number {
            0 => "403 Forbidden\r\nRetry-After: 1".to_owned(),
            1 => "403 Forbidden\r\nX-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 1".to_owned(),
            2 | 4 => format!("200 OK\n\n{}", numbered([number as i64])),
            _ => "403 Forbidden".to_owned(),
        }
    });
    let case = polling(&url, "");
    let run = Running::start(&case);
    assert_eq!(run.values(2), [2, 4]);
    run.down("in", "403");
    assert!(times.lock().unwrap()[..3].windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)));
    assert!(Running::start(&polling(&url, "")).failure().contains("403"));
}

#[test]
fn all_pages_are_read_and_then_only_those_that_change() {
    let (url, requests) = serving(|number, request| match request.split(' ').nth(1).unwrap() {
        "/list" if request.contains("if-none-match") => "304 Not Modified".to_owned(),
        "/list" => "200 OK\r\nETag: \"a\"\r\nLink: <?page=2>; rel=\"next\"\n\n[{\"v\":1}]".to_owned(),
        "/list?page=2" if number == 1 => "429 Slow Down".to_owned(),
        "/list?page=2" => "200 OK\r\nLink: </list>; rel=prev, </last>; rel=next\n\n[{\"v\":2}]".to_owned(),
        _ => format!("200 OK\r\nLink: </list>; rel=next\n\n[{{\"v\":{}}}]", if number < 10 { 3 } else { 4 }),
    });
    let case = polling(&format!("{url}/list"), &format!("token: {SECRET}"));
    let run = Running::start(&case);
    run.values(4);
    await_requests(&run, &requests, 9);
    assert_eq!(run.values(4), [1, 2, 3, 4]);
    assert!(requests.lock().unwrap().iter().all(|request| request.contains(SECRET_VALUE)));
}

#[test]
fn a_redirect_is_followed_and_only_the_same_server_gets_the_headers() {
    let (other, elsewhere) = serving(|_, _| format!("200 OK\n\n{}", numbered([1])));
    let (url, requests) = serving(move |_, request| match request.starts_with("GET /new/ ") {
        true => format!("307 Elsewhere\r\nLocation: {other}/file"),
        false => "301 Moved\r\nLocation: new/".to_owned(),
    });
    let case = polling(&format!("{url}/old"), &format!("headers: {{X-Key: {SECRET}}}"));
    assert_eq!(Running::start(&case).values(1), [1]);
    assert!(requests.lock().unwrap()[1].contains(&format!("x-key: {SECRET_VALUE}")));
    assert!(!elsewhere.lock().unwrap()[0].contains(SECRET_VALUE));
}

#[test]
fn an_answer_that_cannot_be_read_puts_the_link_down() {
    let (url, _) = serving(|_, _| "200 OK\n\n{\"rows\": [".to_owned());
    Running::start(&polling(&url, "")).down("in", "cannot be read");
}
