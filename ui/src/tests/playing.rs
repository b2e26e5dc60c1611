use std::{fs, path::Path};

use egui::{Event, Key, vec2};
use egui_kittest::kittest::Queryable;
use weir_engine::{LoadOptions, Pipeline, Session, SessionOptions, SessionState};

use super::{CHAIN, CTRL, User};
use crate::studio::gallery::EXAMPLES;

/// What a pipeline file gives at one node, run without the studio.
fn results(path: &Path, node: &str) -> Vec<String> {
    let session = Session::start(&Pipeline::load(path, &LoadOptions::default()).unwrap(), SessionOptions::default());
    session.play();
    assert_eq!(session.wait().state, SessionState::Finished);
    session.events(node, "").latest.iter().map(|event| event.json.to_string()).collect()
}

impl User {
    /// Adds a node after the selected one.
    fn add(&mut self, kind: &str, name: &str) {
        self.click(&format!("Add {kind}"));
        self.fill("Node name", name);
    }
}

#[test]
fn the_first_example_is_built_from_nothing_and_gives_the_same_alerts_headless() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../pipelines/ssh-guessing.weir.yaml");
    let mut user = User::new();
    user.press(CTRL, Key::N);
    user.drag_between(user.at("Add file source"), user.empty_spot());
    user.fill("path", &example.with_file_name("data/auth.log").display().to_string());
    user.click("format");
    user.harness.get_by_label("lines").scroll_to_me();
    user.harness.run_steps(5);
    user.click("lines");
    user.fill("regex", r"^(?P<stamp>\S+) \S+ sshd\[\d+\]: (?P<message>.*)$");
    user.fill("time 1", "stamp");
    user.add("parse operator", "failures");
    user.fill("field", "message");
    user.fill("regex", r"^Failed password for (?:invalid user )?(?P<user>\S+) from (?P<ip>\S+)");
    user.add("pattern rule", "guessing");
    user.click("The same event five times");
    user.fill("Name of input 1", "Fail");
    user.fill("by 1", "ip");
    user.fill("within", "1m");
    for (name, expression) in [("ip", "a.ip"), ("since", "a.stamp"), ("first_user", "a.user")] {
        user.click("Add to emit");
        user.type_text(name);
        user.key(Key::Tab);
        user.enter(expression);
    }
    user.add("dedup operator", "once");
    user.fill("by 1", "ip");
    user.fill("within", "1h");
    user.add("stdout sink", "alerts");
    user.click("Play");
    assert_eq!(user.editor().run.figures("alerts").unwrap().events_in, 4);
    assert!(user.sees("198.51.100.201"));
    user.press(CTRL, Key::S);
    user.fill("Path", &user.path("built").display().to_string());
    assert!(user.on_disk("built.weir.yaml").contains("pattern: every a=Fail -> [4] b=Fail\n"));
    assert_eq!(results(&user.path("built.weir.yaml"), "once"), results(&example, "once"));
}

#[test]
fn every_example_opens_clean_and_finds_what_its_data_holds() {
    let mut user = User::new();
    let expected: [_; EXAMPLES.len()] = [
        Some(("alerts", 4)),
        Some(("alarms", 2)),
        Some(("reminders", 8)),
        Some(("report", 20)),
        Some(("alerts", 3)),
        Some(("report", 350)),
        Some(("dips", 10)),
        Some(("incidents", 3)),
        Some(("trending", 4)),
        Some(("alarms", 2)),
        Some(("faults", 5)),
        // The MQTT monitor would connect, and never end.
        None,
        Some(("report", 599)),
        Some(("notices", 781)),
        Some(("standing", 186)),
        Some(("rings", 2)),
    ];
    for (example, results) in EXAMPLES.iter().zip(expected) {
        if user.text() != example.text {
            user.click("Welcome and examples");
            user.click(&format!(
                "Example: {}",
                weir_engine::studio::Document::new(example.text).value()["name"].as_str().unwrap()
            ));
        }
        assert_eq!(user.text(), example.text);
        assert_eq!(user.editor().checks.problems(), []);
        assert!(
            user.sees(&format!("Tests ({})", example.tests.matches("\n    given:").count())),
            "{}",
            example.file_name
        );
        if let Some((sink, count)) = results {
            user.click("Play");
            assert_eq!(user.editor().run.figures(sink).unwrap().events_in, count, "{sink}");
        }
    }
}

#[test]
fn a_selected_wire_or_port_shows_its_events_and_counts_are_true() {
    let mut user = User::editing(CHAIN);
    user.click("Play");
    let big = user.editor().run.figures("big").unwrap();
    assert_eq!((big.events_in, big.count(""), big.count("rest")), (4, 3, 1));
    assert!(big.rate() > 0.0 && big.latency.is_some());
    user.click("Wire from big to out");
    assert!(user.sees("3 events") && user.sees("Payment") && !user.sees("Login"));
    user.point_at("Node big");
    user.click("Output big.rest");
    assert!(user.sees("Login") && !user.sees("Payment"));
}

#[test]
fn sinks_write_only_once_allowed_to_and_live_sources_are_not_previewed() {
    let text = CHAIN.replace("kind: stdout", "kind: file\n    path: out.jsonl");
    let mut user = User::editing(&text.replace("layout:", "  live: {kind: stdin, format: lines}\nlayout:"));
    assert!(user.sees("Preview: 3 events"));
    user.click("Node live");
    assert!(user.sees("Live sources are only read when you press Play"));
    user.key(Key::Delete);
    user.click("Play");
    assert!(!user.path("out.jsonl").exists());
    user.arm("out");
    user.click("Play");
    assert_eq!(user.on_disk("out.jsonl").lines().count(), 3);
}

#[test]
fn a_run_pauses_and_outlives_moving_a_node_but_follows_an_edit() {
    let mut user = User::editing(CHAIN);
    fs::write(user.path("events.jsonl"), super::EVENTS.replace("1700000003000", "1800000003000")).unwrap();
    user.send(Event::WindowFocused(true));
    user.click("Speed");
    user.click("600×");
    let read = |user: &User| user.editor().run.figures("big").map(|figures| figures.events_in);
    user.harness.key_press(Key::Space);
    user.wait_until(|user| read(user) == Some(3));
    user.key(Key::Space);
    user.drag_by("Node big", vec2(0.0, 100.0));
    assert!(user.sees("Paused at 3 events"));
    user.click("Speed");
    user.click("Flat out");
    user.key(Key::Space);
    user.wait_until(|user| read(user) == Some(4));
    user.fill("where", "amount > 25");
    assert_eq!(user.editor().run.figures("out").unwrap().events_in, 1);
}

#[test]
fn an_idle_studio_asks_for_no_frames() {
    let mut user = User::editing(CHAIN);
    user.click("Play");
    user.click("Node big");
    user.click("where");
    user.harness.run_steps(8);
    assert!(!user.harness.ctx.has_requested_repaint(), "{:?}", user.harness.ctx.repaint_causes());
}
