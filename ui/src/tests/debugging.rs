use std::{fs, path::Path, sync::Arc};

use egui::{Event, Key, Modifiers, PointerButton};
use egui_kittest::kittest::Queryable;
use tempfile::TempDir;
use weir_engine::SessionState;

use super::{CHAIN, User};

impl User {
    fn with_ssh_example() -> User {
        let folder = TempDir::new().unwrap();
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../pipelines");
        fs::create_dir(folder.path().join("data")).unwrap();
        for name in ["ssh-guessing.weir.yaml", "data/auth.log"] {
            fs::copy(examples.join(name), folder.path().join(name)).unwrap();
        }
        User::start(Arc::new(folder), Some("ssh-guessing.weir.yaml"))
    }

    fn step(&mut self, modifiers: Modifiers, key: Key) {
        self.press(modifiers, key);
        self.rest();
    }

    /// The node in focus, and the second of its event.
    fn stands_at(&self) -> (&str, i64) {
        let focus = self.editor().run.snapshot().unwrap().focus.as_ref().unwrap();
        (&focus.node, focus.time / 1_000_000 % 100)
    }
}

#[test]
fn a_conditional_breakpoint_stops_the_run_and_steps_go_both_ways() {
    let mut user = User::editing(CHAIN);
    user.choose("Node big", "Break at this node");
    user.expect("Breakpoint: At big");
    user.press(Modifiers::SHIFT, Key::F9);
    user.fill("Condition of breakpoint 1", "usr = 'bob'");
    user.expect("did you mean");
    user.fill("Condition of breakpoint 1", "user = 'bob'");
    assert!(!user.sees("did you mean"));
    user.click("Play");
    user.rest();
    assert_eq!(user.stands_at(), ("big", 2));
    user.expect("Stopped by a breakpoint: At big");
    user.expect("user | bob | bob");
    user.expect("amount > 10 | true");
    user.fill("New watch", "amount * 2");
    user.rest();
    user.expect("amount * 2 | 60");

    user.click("Step back");
    user.rest();
    assert_eq!(user.stands_at(), ("events", 2));
    user.step(Modifiers::SHIFT, Key::F10);
    user.step(Modifiers::SHIFT, Key::F10);
    user.step(Modifiers::NONE, Key::F11);
    assert_eq!(user.stands_at(), ("big", 0));
    user.expect("amount > 10 | false");
    user.expect("amount * 2 | 10");
    assert_eq!(user.editor().run.figures("big").unwrap().count(""), 0);
    user.step(Modifiers::NONE, Key::F5);
    user.step(Modifiers::NONE, Key::F5);
    assert_eq!(user.editor().run.snapshot().unwrap().state, SessionState::Finished);
    user.step(Modifiers::SHIFT, Key::F5);
    assert_eq!(user.stands_at(), ("big", 2));
}

#[test]
fn breakpoints_are_set_on_the_canvas_and_remembered_outside_the_file() {
    let mut user = User::editing(CHAIN);
    user.send(Event::PointerMoved(user.at("Node events")));
    user.click("Set a breakpoint: At events");
    user.point_at("Node big");
    user.choose("Output big.rest", "Break at this port");
    user.click("Wire from big to out");
    user.key(Key::F9);
    user.click("Breakpoint: Leaving big.rest");
    user.press(Modifiers::SHIFT, Key::F9);
    user.click("Enable breakpoint 1");
    user.fill("Hit of breakpoint 2", "3");
    assert_eq!((user.text(), user.tab().debugger.setup.stops.len()), (CHAIN, 2));

    let mut user = User::start(user.folder.clone(), Some("main.weir.yaml"));
    user.click("Node out");
    user.fill("Node name", "print");
    user.step(Modifiers::NONE, Key::F5);
    assert_eq!(user.stands_at(), ("print", 3));
    user.expect("Stopped by a breakpoint: big → print");
}

#[test]
fn why_leads_from_an_alert_in_the_preview_to_its_lines() {
    let mut user = User::with_ssh_example();
    user.choose("203.0.113.45", "Why is it here?");
    user.expect("Made from 5 source events: lines 1, 2, 3, 5, 6");
    let line = format!("log, auth.log:5: {}", user.on_disk("data/auth.log").lines().nth(4).unwrap());
    user.click(&line);
    user.rest();
    assert_eq!(user.stands_at().0, "log");
    assert_eq!(user.editor().run.snapshot().unwrap().report.events_read, 5);
    user.click("What came of it");
    user.expect("it reached this sink");
}

#[test]
fn why_pages_a_window_and_names_an_absence() {
    let mut user = User::editing(
        "weir: 1
nodes:
  ticks: {kind: generator, count: 70}
  total: {kind: window, from: ticks, type: tumbling, size: 1d, aggregate: {n: count(*)}}
  events: {kind: file, path: events.jsonl, time: ts}
  unpaid:
    kind: pattern
    from: {E: events}
    pattern: every a=E(type = 'Order') -> (timer:interval(500ms) and not E(type = 'Payment'))
    emit: {who: a.user}
",
    );
    user.click("Node total");
    user.choose("70", "Why is it here?");
    user.expect("Inputs 1 to 50");
    user.click("Earlier inputs");
    user.expect("Inputs 51 to 70");
    user.click("Events");
    user.click("Node unpaid");
    user.choose("bob", "Why is it here?");
    user.expect("Absence, 22:13:22.500: No E(type = 'Payment') since 22:13:22");
}

#[test]
fn why_not_gives_a_rules_nearest_miss_and_its_state_just_before() {
    let mut user = User::with_ssh_example();
    user.choose("Node guessing", "Why didn't it fire?");
    user.fill("Key", "198.51.100.88");
    user.expect("4 events, 0 results, 4 misses");
    let miss = user.harness.get_by_label_contains("198.51.100.88, 09:37:41: 4 of 5 steps matched").rect();
    user.click_at(miss.center(), PointerButton::Primary, Modifiers::NONE);
    user.rest();
    user.expect("Lane 198.51.100.88: 4 of 5; awaits b=Fail until 09:37:41 (+3 more)");
    user.expect("4 matches wait at step 2");
    user.click("Table");
    user.expect("3 of 5");

    user.press(Modifiers::SHIFT, Key::F7);
    user.fill("From", "soon");
    user.expect("No answer");
    user.click("A source line");
    user.fill("Line", "4");
    user.expect("failures, 09:04:09: `message` doesn't fit");
    user.fill("Line", "259");
    user.expect("once, 09:50:14: suppressed as a repeat");
}

#[test]
fn answers_keep_their_dates_and_line_numbers() {
    let mut user = User::editing(
        "weir: 1
nodes:
  quakes: {kind: file, path: earthquakes_of_a_month.jsonl, time: ts}
  swarm: {kind: pattern, from: {Q: quakes}, pattern: every a=Q -> b=Q, within: 2d}
",
    );
    let lines = "{\"ts\":1700000000000,\"mag\":5.1}\n{\"ts\":1700086400000,\"mag\":7.7}\n";
    fs::write(user.path("earthquakes_of_a_month.jsonl"), lines).unwrap();
    user.send(Event::WindowFocused(true));
    user.click("Node swarm");
    user.choose("7.7", "Why is it here?");
    user.expect("swarm, 2023-11-15 22:13:20: a.ts=1700000000000  a.mag=5.1");
    user.expect("quakes, earthquakes_of_…:2");
    user.choose("Node swarm", "Why didn't it fire?");
    user.fill("Key", "7.7");
    user.expect("1 of 2 steps matched");
}

#[test]
fn lanes_show_only_what_has_been_read_among_events_of_one_instant() {
    let rows = ["ann", "bob", "cyd"].map(|user| format!("{{at: 0s, user: {user}}}")).join(", ");
    let mut user = User::editing(&format!(
        "weir: 1\nnodes:\n  rows: {{kind: events, rows: [{rows}]}}
  pair: {{kind: pattern, from: {{E: rows}}, by: user, pattern: every a=E -> b=E, within: 1m}}\n"
    ));
    [Key::F10, Key::F10, Key::F6].into_iter().for_each(|key| user.key(key));
    user.expect("Lane ann");
    assert!(!user.sees("Lane bob") && !user.sees("Lane cyd"));
    user.key(Key::F11);
    user.expect("Lane bob");
    assert!(!user.sees("Lane cyd"));
}
