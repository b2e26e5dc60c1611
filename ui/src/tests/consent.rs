//! Values of the environment go to no host unasked. Cargo sets the variable that these use for every test.

use std::net::TcpListener;

use super::*;

/// Stands for another party, and only notices being called.
struct Host(TcpListener);

impl Host {
    fn new() -> Host {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Host(listener)
    }

    fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    fn is_called(&self) -> bool {
        self.0.accept().is_ok()
    }

    fn pipeline(&self, node: &str) -> String {
        let node = node.replace("HOST", &self.address()).replace("VALUE", "${env.CARGO_PKG_NAME}");
        format!("weir: 1\nnodes:\n  events: {{kind: file, path: events.jsonl, time: ts}}\n  other: {node}\n")
    }
}

const POLL: &str = "{kind: http, url: 'http://HOST/?key=VALUE'}";
const LOOKUP: &str = "{kind: lookup, from: events, url: 'postgres://ann@HOST/shop', password: 'VALUE', table: users, match: {user: name}}";

#[test]
fn playing_asks_once_for_each_pipeline_and_host() {
    let [first, second] = [Host::new(), Host::new()];
    let mut user = User::editing(&first.pipeline(POLL));
    user.click("Play");
    user.wait_until(|user| user.sees(&format!("other would send CARGO_PKG_NAME to {}", first.address())));
    user.poke("Don't send");
    user.key(Key::F10);
    user.wait_until(|user| user.sees("Don't send"));
    user.key(Key::Escape);
    assert!(user.editor().run.session().is_none() && !first.is_called());
    user.click("Play");
    user.poke("Allow");
    user.wait_until(|_| first.is_called());

    let folder = user.folder.clone();
    drop(user);
    let mut user = User::start(folder, Some("main.weir.yaml"));
    user.order(Command::Play);
    user.wait_until(|user| user.editor().run.session().is_some());
    fs::write(user.path("main.weir.yaml"), second.pipeline(POLL)).unwrap();
    user.send(Event::WindowFocused(true));
    user.poke("Apply…");
    user.poke("Don't send");
    assert!(user.editor().has_unapplied_edits() && user.editor().run.review.is_none() && !second.is_called());

    fs::write(user.path("copy.weir.yaml"), first.pipeline(POLL)).unwrap();
    user.drop_file(user.path("copy.weir.yaml"));
    user.click("Play");
    user.wait_until(|user| user.sees("Send values from your environment?"));
}

#[test]
fn a_sink_asks_when_it_is_armed() {
    let host = Host::new();
    let mut user = User::editing(&host.pipeline("{kind: http, from: events, url: 'http://HOST/', token: 'VALUE'}"));
    ["Play", "Sinks muted", "Arm other", "Don't send"].into_iter().for_each(|name| user.click(name));
    assert!(user.sees("Sinks muted"));
    user.click("Stop");
    user.arm("other");
    user.click("Play");
    assert!(!host.is_called());
    user.poke("Allow");
    user.wait_until(|_| host.is_called());
}

#[test]
fn previews_tests_questions_and_changes_never_connect_even_in_a_recording() {
    let host = Host::new();
    let plain = host.pipeline("{kind: filter, from: events, where: amount > 1}");
    let mut user = User::editing(&plain);
    let mut options = weir_engine::SessionOptions::default();
    options.record = Some(user.path("recorded"));
    let session = weir_engine::Session::start(user.editor().checks.current().unwrap(), options);
    session.play();
    session.wait();
    drop(session);
    fs::write(user.path("main.tests.yaml"), "tests:\n  one:\n    given: {events: '{\"user\": \"ann\"}'}\n").unwrap();
    for file in ["main.weir.yaml", "recorded/pipeline.weir.yaml"] {
        user.drop_file(user.path(file));
        user.click("Play");
        user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.set_text(host.pipeline(LOOKUP));
        user.settle();
        user.press(Modifiers::SHIFT, Key::F7);
        user.click("Play");
        user.wait_until(|user| user.sees("other would send CARGO_PKG_NAME"));
        assert!(!host.is_called(), "{file}");
        user.poke("Don't send");
    }
}
