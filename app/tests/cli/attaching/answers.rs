//! The past of a run that asks a service.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::*;

/// The address of a service that answers each request with its number, and how many it has had.
fn counting_service() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let count = Arc::new(AtomicUsize::new(0));
    let own = count.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).for_each(drop);
            let number = (own.fetch_add(1, Ordering::SeqCst) + 101).to_string();
            _ = write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\nConnection: close\r\n\r\n{number}");
        }
    });
    (address, count)
}

#[test]
fn a_result_is_explained_with_the_answer_that_the_run_got_and_no_service_is_asked() {
    let (address, asked) = counting_service();
    let folder = Folder::with(&[(
        "p.yaml",
        "weir: 1
nodes:
  orders: {kind: file, path: orders.jsonl, follow: true, format: jsonl, time: t, time_format: epoch_ms, slack: 0s, idle: off}
  known: {kind: request, from: orders, url: 'http://${env.MADE_UP_SERVICE}/orders/{id}', into: answer}
  alerts: {kind: file, from: known, path: alerts.jsonl}
",
    )]);
    folder.add_orders(0..0);
    let mut command = folder.command("run p.yaml --state state --checkpoint-every 50ms --control 127.0.0.1:0");
    command.env("MADE_UP_SERVICE", address);
    let server = folder.spawn(command).answering();
    server.feed(0..5);
    eventually(|| folder.read("alerts.jsonl").lines().count() >= 4);
    let third: Value = folder.read("alerts.jsonl").lines().nth(2).unwrap().parse().unwrap();
    let url = server.word_after("Control at ");
    let from_afar = || folder.with_token(READ_TOKEN, &format!("explain {url} --node alerts --event 3")).1;
    let answer = format!("\"answer\":{}", third["answer"]);
    eventually(|| from_afar().contains(&answer));
    server.stop();

    let before = asked.load(Ordering::SeqCst);
    assert!(folder.printed("explain state --node alerts --event 3").contains(&answer));
    folder.printed("cut state --out night");
    folder.printed("run --replay night");
    assert!(folder.read("night/output/alerts.jsonl").contains(&answer));
    assert_eq!((asked.load(Ordering::SeqCst), before), (5, 5));
}
