//! A live run: edits that wait to be applied, sinks that are armed as it goes, and recording.

use std::io::Write;

use weir_engine::{Session, SessionState};

use super::*;
use crate::editor::{saving, unapplied};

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

    fn rewrite(&mut self, text: String) {
        self.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor.set_text(text);
    }

    fn sink_remarks(&self) -> Vec<String> {
        self.editor().run.sinks().iter().map(|sink| sink.remark()).collect()
    }

    fn apply_once_shown(&mut self, shown: &str) {
        self.wait_until(|user| user.sees(shown));
        // The button is off while the file is checked again, which the folder's watcher may ask for at any moment.
        for _ in 0..5 {
            if self.editor().run.review.is_some() {
                self.poke("Apply");
            }
        }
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
        (&user.node("big")["where"], unapplied::node_mark(user.editor(), "big")),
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
fn an_edited_node_is_rebuilt_and_a_renamed_sink_stays_armed() {
    let mut user = User::playing_live();
    user.arm_live("out");
    user.rewrite(LIVE.replace("count(*)", "count(ts)").replace("  out:", "  alerts:"));
    user.wait_until(|user| user.tab().allows(Command::Apply));
    user.poke("Apply…");
    user.wait_until(|user| user.sees("renamed from out"));
    assert!(user.sees("Its state is rebuilt") && user.sees("go out at once: alerts"));
    user.apply_once_shown("renamed from out");
    user.receive(40);
    assert_eq!(user.amounts_sent(), [40]);
    assert!(user.on_disk("out.jsonl").contains("\"n\":5"));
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
    user.wait_until(|user| user.tab().allows(Command::Apply));
    user.receive(5);
    assert_eq!(user.passed("big"), 1);
    user.poke("Apply…");
    user.wait_until(|user| user.sees("+ amount > 1"));
    rewrite(&mut user, "amount > 6");
    user.apply_once_shown("+ amount > 6");
    [5, 7].into_iter().for_each(|amount| user.receive(amount));
    assert_eq!(user.session().events("big", "").latest.len(), 2, "the event from before the edit is kept");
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
    assert!(user.sees("Tab Recording main-") && user.sees("This is a recording") && !user.sees("was edited during"));
    user.click("Play");
    assert_eq!((user.passed("count"), user.passed("big")), (5, 2));

    user.order(Command::PreviousTab);
    user.receive(50);
    assert!(!user.sees("Recording into") && !user.sees("This is a recording"));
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
    user.rewrite(edited);
    user.wait_until(|user| user.sees("Your edits are not running"));
    let editor = user.editor();
    assert_eq!(["big", "log"].map(|id| unapplied::node_mark(editor, id)), [None, Some("not running")]);
    let unapplied = editor.graph.wires().filter(|wire| unapplied::is_new_wire(editor, wire));
    assert_eq!(unapplied.map(|wire| &*wire.to.node).collect::<Vec<_>>(), ["log"]);
    assert!(user.at("Node big").distance(place) < 1.0);
}

#[test]
fn record_waits_for_play_and_the_status_line_follows_it() {
    let mut user = User::editing(LIVE);
    user.arm("out");
    user.click("Record");
    assert!(user.sees("The recording begins when you play") && user.sees("Ready to record"));
    assert!(user.editor().run.session().is_none() && !user.path("out.jsonl").exists());
    user.order(Command::Play);
    user.wait_until(|user| user.passed("count") == 4 && user.sees("Recording into recordings/main-"));
    user.order(Command::Stop);
    user.settle();
    assert!(user.sees("The recording has ended") && !user.sees("Recording into"));
    let recording = fs::read_dir(user.path("recordings")).unwrap().next().unwrap().unwrap().path();
    user.drop_file(recording.join(weir_engine::studio::RECORDED_PIPELINE));
    user.click("Play");
    assert_eq!(user.passed("count"), 4);
}

#[test]
fn a_recording_writes_only_into_its_own_folder_however_its_paths_are_written() {
    let mut user = User::playing_live();
    user.arm_live("out");
    user.poke("Record");
    user.receive(40);
    assert_eq!(user.sink_remarks(), ["Write out.jsonl", "Write all.jsonl"]);
    user.poke("Recording");
    user.settle();
    let output = user.editor().file.folder.join("output");
    let live_file = user.path("out.jsonl");
    let mut below_root = live_file.components();
    below_root.by_ref().find(|part| *part == std::path::Component::RootDir);
    let places = [
        ("out.jsonl".to_owned(), output.join("out.jsonl")),
        ("../../out.jsonl".to_owned(), output.join("up/up/out.jsonl")),
        (live_file.display().to_string(), output.join(below_root)),
    ];
    user.arm("out");
    for (path, written) in places {
        user.rewrite(LIVE.replace("out.jsonl", &format!("'{path}'")));
        user.settle();
        assert_eq!(user.sink_remarks()[0], format!("Write {path} in the recording"));
        user.click("Play");
        assert_eq!(fs::read_to_string(written).unwrap().lines().count(), 2, "{path}");
        assert_eq!(user.sink_remarks()[0], format!("Replace {path} in the recording"));
        assert_eq!(user.amounts_sent(), [40]);
    }

    user.rewrite(format!("{LIVE}  rows: {{kind: sqlite, from: big, path: rows.db, table: rows}}\n"));
    user.settle();
    user.click("1 sink armed");
    user.click("Arm rows");
    assert_eq!((&*user.sink_remarks()[2], user.editor().run.armed_count()), ("A recording never sends", 1));

    let copy = user.path("copy.weir.yaml");
    saving::save_to(&mut user.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor, &copy).unwrap();
    user.settle();
    assert!(user.editor().run.armed_count() == 0 && !user.sees("This is a recording"));
}

#[test]
fn a_finite_run_says_that_it_would_replace_a_file() {
    let mut user = User::editing(&LIVE.replace(" follow: true,", "").replace(", idle: off", ""));
    fs::write(user.path("out.jsonl"), "").unwrap();
    assert_eq!(user.sink_remarks(), ["Replace out.jsonl", "Write all.jsonl"]);
    user.click("Node out");
    user.order(Command::ToggleArmed);
    assert_eq!(user.notice(), "out: Replace out.jsonl");
}

#[test]
fn a_recording_says_that_its_pipeline_was_edited() {
    let mut user = User::playing_live();
    user.poke("Record");
    user.rewrite(LIVE.replace("amount > 25", "amount > 6"));
    user.wait_until(|user| user.tab().allows(Command::Apply));
    user.poke("Apply…");
    user.apply_once_shown("+ amount > 6");
    user.poke("Recording");
    user.settle();
    assert!(user.sees("The pipeline was edited during it"));
}

#[test]
fn after_a_stop_the_table_and_its_export_have_all_that_the_sinks_got() {
    let mut user = User::editing(LIVE);
    user.arm("out");
    user.order(Command::Play);
    user.wait_until(|user| user.passed("count") == 4);
    // No frame is drawn between these events and the stop, and they are more than a sample holds.
    let line = |amount| format!("{{\"ts\":1700000009000,\"amount\":{amount}}}\n");
    let mut file = fs::File::options().append(true).open(user.path("events.jsonl")).unwrap();
    file.write_all((100..400).map(line).collect::<String>().as_bytes()).unwrap();
    let has_all = |_| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        fs::read_to_string(user.path("out.jsonl")).unwrap_or_default().lines().count() == 301
    };
    assert!((0..15_000).any(has_all));
    user.order(Command::Stop);
    user.settle();
    assert!(user.sees("Stopped live run: 301 events") && !user.sees("Preview of the first"));
    let exported = user.exported("stopped.jsonl");
    assert_eq!(exported.lines().count(), 301);
    assert!(exported.lines().last().unwrap().contains("\"amount\":399"));
}

#[test]
fn a_live_sources_fields_complete_and_a_misspelt_one_is_pointed_out() {
    let mut user = User::playing_live();
    let mut file = fs::File::options().append(true).open(user.path("events.jsonl")).unwrap();
    file.write_all(b"{\"ts\":1700000009000,\"amount\":1,\"voltage\":5}\n").unwrap();
    user.wait_until(|user| user.passed("count") == 5);
    user.poke("Node big");
    user.poke("where");
    user.tap(CTRL, Key::A);
    user.send(Event::Text("volt".to_owned()));
    user.wait_until(|user| user.sees("voltage"));
    user.send(Event::Text("aeg > 1".to_owned()));
    user.wait_until(|user| user.sees("No event so far has voltaeg; did you mean voltage?"));
}

#[test]
fn a_node_keeps_its_events_when_it_is_renamed_and_a_rebuilt_one_counts_only_its_wire() {
    let mut user = User::playing_live();
    let added = "  more: {kind: filter, from: events, where: amount > 0}
  sum: {kind: window, from: more, type: global, aggregate: {total: sum(amount)}}\n";
    user.rewrite(LIVE.replace("  big:", "  large:").replace("from: big", "from: large") + added);
    user.wait_until(|user| user.tab().allows(Command::Apply));
    let before = user.session().events("big", "").latest.len();
    user.poke("Apply…");
    user.apply_once_shown("renamed from big");
    user.receive(40);
    user.wait_until(|user| user.passed("sum") == 1);
    assert_eq!(user.session().events("large", "").latest.len(), before + 1);
    assert!(before > 0);
    assert_eq!(user.editor().run.figures("sum").unwrap().events_in, 1);
}

#[test]
fn only_an_armed_sink_has_the_badge() {
    let badges = |user: &User| {
        let is_badge =
            |shape: &egui::Shape| matches!(shape, egui::Shape::Text(text) if text.galley.text().ends_with("ARMED"));
        user.harness.output().shapes.iter().filter(|clipped| is_badge(&clipped.shape)).count()
    };
    let mut user = User::playing_live();
    assert_eq!(badges(&user), 0);
    user.arm_live("out");
    user.wait_until(|user| badges(user) == 1);
}
