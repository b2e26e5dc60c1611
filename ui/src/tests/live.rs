//! A live run: edits that wait to be applied, sinks that are armed as it goes, and recording.

use std::io::Write;

use weir_engine::{Session, SessionState};

use super::*;

const LIVE: &str = "\
weir: 1
nodes:
  events: {kind: file, path: events.jsonl, follow: true, time: ts, idle: off}
  count: {kind: window, from: events, type: global, aggregate: {n: count(*)}}
  big: {kind: filter, from: count, where: amount > 25}
  out: {kind: file, from: big, path: out.jsonl}
  all: {kind: file, from: count, path: all.jsonl}
";

impl User {
    fn playing_live() -> User {
        let mut user = User::editing(LIVE);
        user.order(Command::Play);
        user.wait_until(|user| user.passed("count") == 4);
        user
    }

    fn passed(&self, node: &str) -> u64 {
        self.editor().run.figures(node).map_or(0, |figures| figures.count(""))
    }

    fn session(&self) -> Arc<Session> {
        self.editor().run.session().unwrap().clone()
    }

    /// Appends an event, and waits until the run has read it.
    fn receive(&mut self, amount: u64) {
        let count = self.passed("count");
        let mut file = fs::File::options().append(true).open(self.path("events.jsonl")).unwrap();
        file.write_all(format!("{{\"ts\":{},\"amount\":{amount}}}\n", 1_700_000_000_000 + count * 1000).as_bytes())
            .unwrap();
        self.wait_until(|user| user.passed("count") == count + 1);
    }

    fn arm_live(&mut self, sink: &str) {
        self.poke("Sinks muted");
        self.poke(&format!("Arm {sink}"));
        self.tap(Modifiers::NONE, Key::Escape);
        self.wait_until(|user| user.editor().run.snapshot().unwrap().armed == [sink]);
    }

    fn amounts_sent(&self) -> Vec<u64> {
        let amount = |line| serde_json::from_str::<Value>(line).unwrap()["amount"].as_u64().unwrap();
        self.on_disk("out.jsonl").lines().map(amount).collect()
    }

    fn apply_once_shown(&mut self, shown: &str) {
        self.wait_until(|user| user.sees(shown));
        self.poke("Apply");
        self.wait_until(|user| !user.editor().has_unapplied_edits() && user.passed("count") > 0);
    }
}

#[test]
fn nothing_of_an_edit_runs_until_it_has_been_shown_and_applied() {
    let mut user = User::playing_live();
    user.arm_live("out");
    let session = user.session();
    user.poke("Node big");
    user.poke("where");
    user.tap(Modifiers::NONE, Key::End);
    user.tap(Modifiers::NONE, Key::Backspace);
    user.wait_until(|user| user.sees("Your edits are not running"));
    assert_eq!(
        (&user.node("big")["where"], user.editor().unapplied_mark("big")),
        (&"amount > 2".into(), Some("not applied"))
    );

    // Pausing, playing on and asking to restart are no ways around it.
    user.order(Command::Play);
    user.wait_until(|user| !user.editor().run.is_playing());
    [Command::Restart, Command::Play].into_iter().for_each(|command| user.order(command));
    [10, 26].into_iter().for_each(|amount| user.receive(amount));
    assert!(Arc::ptr_eq(&session, &user.session()));

    user.send(Event::Text("7".to_owned()));
    user.wait_until(|user| user.node("big")["where"] == "amount > 27" && user.editor().checks.current().is_some());
    user.poke("Apply…");
    user.wait_until(|user| user.sees("+ amount > 27"));
    for line in ["− amount > 25", "State is kept in count", "Still connected: events", "go out at once: out"] {
        assert!(user.sees(line), "{line}");
    }
    user.apply_once_shown("+ amount > 27");
    assert!(user.editor().run.figures("count").unwrap().rate() < 1000.0);
    [26, 28].into_iter().for_each(|amount| user.receive(amount));
    assert_eq!((user.amounts_sent(), user.passed("count")), (vec![26, 28], 8));
}

#[test]
fn a_change_on_disk_waits_too_even_while_another_is_being_looked_over() {
    let mut user = User::playing_live();
    let rewrite = |user: &mut User, condition: &str| {
        fs::write(user.path("main.weir.yaml"), LIVE.replace("amount > 25", condition)).unwrap();
        user.send(Event::WindowFocused(true));
    };
    rewrite(&mut user, "amount >");
    user.wait_until(|user| user.sees("until their errors are fixed"));
    rewrite(&mut user, "amount > 1");
    user.wait_until(|user| user.editor().allows(Command::Apply));
    user.receive(5);
    assert_eq!(user.passed("big"), 1);
    user.poke("Apply…");
    user.wait_until(|user| user.sees("+ amount > 1"));
    rewrite(&mut user, "amount > 6");
    user.apply_once_shown("+ amount > 6");
    [5, 7].into_iter().for_each(|amount| user.receive(amount));
    assert_eq!(user.session().events("big", "").latest.len(), 1);
}

#[test]
fn arming_and_recording_leave_the_run_and_its_history_alone() {
    let mut user = User::playing_live();
    let session = user.session();
    user.arm_live("out");
    user.poke("Record");
    user.receive(40);
    assert_eq!((user.amounts_sent(), user.path("all.jsonl").exists()), (vec![40], false));

    user.poke("Recording");
    user.settle();
    assert!(user.editor().file.path.as_ref().unwrap().starts_with(user.path("recordings")));
    user.click("Play");
    assert_eq!((user.passed("count"), user.passed("big")), (5, 2));

    user.order(Command::PreviousTab);
    user.receive(50);
    assert!(Arc::ptr_eq(&session, &user.session()) && !user.editor().run.is_recording());
    assert_eq!((user.amounts_sent(), session.events("events", "").latest.len()), (vec![40, 50], 6));
    user.order(Command::PreviousEvent);
    user.wait_until(|user| user.editor().run.snapshot().unwrap().state == SessionState::Paused);
    assert_eq!((user.passed("events"), user.passed("count")), (6, 5));
}

#[test]
fn the_canvas_marks_what_does_not_run_and_stays_where_it_is() {
    let mut user = User::playing_live();
    let place = user.at("Node big");
    let edited = format!("{LIVE}  log: {{kind: stdout, from: big}}\n");
    user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.set_text(edited);
    user.wait_until(|user| user.sees("Your edits are not running"));
    let editor = user.editor();
    assert_eq!(["big", "log"].map(|id| editor.unapplied_mark(id)), [None, Some("not running")]);
    let unapplied = editor.graph.wires().filter(|wire| editor.is_unapplied(wire));
    assert_eq!(unapplied.map(|wire| &*wire.to.node).collect::<Vec<_>>(), ["log"]);
    assert!(user.at("Node big").distance(place) < 1.0);
}

#[test]
fn record_starts_a_run_if_there_is_none() {
    let mut user = User::editing(LIVE);
    user.order(Command::Record);
    user.wait_until(|user| user.passed("count") == 4);
    user.order(Command::Stop);
    let recording = fs::read_dir(user.path("recordings")).unwrap().next().unwrap().unwrap().path();
    user.drop_file(recording.join(weir_engine::RECORDED_PIPELINE));
    user.click("Play");
    assert_eq!(user.passed("count"), 4);
}
