//! The preview of a sink's message, and its test.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
};

use super::*;

#[test]
fn a_message_is_previewed_for_each_event_and_sent_only_on_request() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let mut user = User::editing(&format!(
        "weir: 1\nfunctions:\n  loud(s): upper(s)\nnodes:\n  doors: {{kind: events, rows: [{{at: 0s, door: front}}, {{at: 1s, door: back}}]}}\n  \
         tell: {{kind: tcp, from: doors, address: '{}', body: '{{loud(door)}} is open'}}\n",
        listener.local_addr().unwrap()
    ));
    user.click("Node tell");
    user.wait_until(|user| user.sees("FRONT is open"));
    user.click("Next message");
    user.expect("BACK is open");
    assert!(listener.accept().is_err());
    user.click("Send a test");
    user.wait_until(|user| user.sees("The test message was delivered."));
    let (stream, _) = listener.accept().unwrap();
    stream.set_nonblocking(false).unwrap();
    assert_eq!(BufReader::new(stream).lines().map(Result::unwrap).collect::<Vec<_>>(), ["BACK is open"]);
}
