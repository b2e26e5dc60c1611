//! A live session that is armed, recorded and edited as it goes.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    ops::Range,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::*;
use crate::{LoadOptions, Pipeline, Status, Supervisor, SupervisorOptions, journal::RECORDED_PIPELINE};

const LIVE: &str = "weir: 1
params: {least: 0}
nodes:
  in: {kind: file, path: in.jsonl, follow: true, time: t, idle: off}
  kept: {kind: filter, from: in, where: 't >= ${least}'}
  count: {kind: window, from: kept, type: global, aggregate: {n: count(*)}}
  once: {kind: dedup, from: in, by: t, within: 1h}
  a: {kind: file, from: count, path: a.jsonl}
  b: {kind: file, from: once, path: b.jsonl}
";

struct Place(tempfile::TempDir);

impl Place {
    fn new() -> Place {
        let place = Place(tempfile::tempdir().unwrap());
        place.send(0..1);
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn pipeline(&self, text: &str) -> Pipeline {
        let pipeline =
            Pipeline::parse(text, &LoadOptions { path: Some(self.path("p.weir.yaml")), ..Default::default() });
        assert!(pipeline.is_runnable(), "{:?}", pipeline.problems());
        pipeline
    }

    fn send(&self, times: Range<u64>) {
        let mut file = fs::File::options().create(true).append(true).open(self.path("in.jsonl")).unwrap();
        file.write_all(times.map(|time| format!("{{\"t\":{time}}}\n")).collect::<String>().as_bytes()).unwrap();
    }

    /// Sends events to a playing session, and waits until it has read them.
    fn feed(&self, session: &Session, times: Range<u64>) {
        self.send(times.clone());
        eventually(|| session.count("once", "") == times.end);
    }

    fn column(&self, file: &str, field: &str) -> Vec<u64> {
        let text = fs::read_to_string(self.path(file)).unwrap_or_default();
        text.lines()
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()[field].as_u64().unwrap())
            .collect()
    }
}

#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn arm(session: &Session, sink: &str, is_armed: bool) {
    session.set_armed(sink, is_armed);
    eventually(|| session.snapshot().armed.iter().any(|id| id == sink) == is_armed);
}

fn playing(place: &Place, options: SessionOptions) -> Session {
    let session = Session::start(&place.pipeline(LIVE), options);
    session.play();
    place.feed(&session, 1..3);
    session
}

#[test]
fn a_sink_is_armed_alone_and_never_gets_the_muted_past() {
    let place = Place::new();
    let session = playing(&place, SessionOptions::default());
    arm(&session, "a", true);
    place.feed(&session, 3..5);
    arm(&session, "a", false);
    place.feed(&session, 5..7);
    assert_eq!((place.column("a.jsonl", "n"), place.path("b.jsonl").exists()), (vec![4, 5], false));

    // Neither what is played again nor what came during a pause is sent.
    session.rewind();
    session.wait();
    place.send(7..9);
    let has_come = || session.nth_event("in", "", 9).is_ok();
    eventually(has_come);
    arm(&session, "a", true);
    session.play();
    place.feed(&session, 9..10);
    assert_eq!(place.column("a.jsonl", "n"), [4, 5, 10]);
    assert_eq!(session.events("in", "").latest.len(), 10);
}

#[test]
fn arming_midway_never_replaces_a_finite_runs_file_with_a_part() {
    let place = Place::new();
    place.send(1..4);
    fs::write(place.path("b.jsonl"), "{\"t\":99}\n").unwrap();
    let session = Session::start(
        &place.pipeline(&LIVE.replace(" follow: true,", "").replace(", idle: off", "")),
        SessionOptions::default(),
    );
    for _ in 0..2 {
        session.go(Move::NextEvent);
        session.wait();
    }
    session.set_armed("b", true);
    session.play();
    assert_eq!((session.wait().state.clone(), place.column("b.jsonl", "t")), (SessionState::Finished, vec![99]));
}

/// What `a` gets when a recording is replayed as `weir run --replay` does.
fn replayed(place: &Place, recording: &str) -> Vec<u64> {
    let text = fs::read_to_string(place.path(recording).join(RECORDED_PIPELINE)).unwrap();
    let replay = Some(place.path(recording));
    let options = LoadOptions { path: Some(place.path("p.weir.yaml")), replay, ..Default::default() };
    let mut run = Supervisor::start(&Pipeline::parse(&text, &options), SupervisorOptions::default()).unwrap();
    while run.advance().unwrap() == Status::Running {}
    place.column("a.jsonl", "t")
}

#[test]
fn a_recording_begins_and_ends_as_the_run_goes_on_and_holds_its_past_edits() {
    let place = Place::new();
    let first = playing(&place, SessionOptions::default());
    let edited = place.pipeline(&LIVE.replace("least: 0", "least: 4"));
    let session = first.reload(&edited, SessionOptions::default()).unwrap();
    drop(first);
    session.play();
    place.feed(&session, 3..5);
    session.record(&place.path("one")).unwrap();
    place.feed(&session, 5..6);
    assert_eq!(session.end_recording().unwrap(), Some(place.path("one")));
    place.feed(&session, 6..8);
    assert_eq!((session.snapshot().state.clone(), session.events("in", "").latest.len()), (SessionState::Playing, 8));
    drop(session);
    assert_eq!(replayed(&place, "one"), [0, 1, 2, 4, 5]);
}

#[test]
fn questions_about_the_time_before_an_edit_are_answered_by_the_pipeline_that_ran_then() {
    let place = Place::new();
    let first = playing(&place, SessionOptions::default());
    let edited = place.pipeline(&LIVE.replace("least: 0", "least: 4"));
    let session = first.reload(&edited, SessionOptions::default()).unwrap();
    drop(first);
    session.play();
    place.feed(&session, 3..6);
    session.pause();
    session.wait();
    let misses = session.misses(None, None, i64::MIN..i64::MAX, 10).unwrap();
    let reasons: Vec<_> = misses.iter().flat_map(|node| &node.nearest).map(|miss| &miss.reason).collect();
    assert!(matches!(reasons[..], [only] if only.contains(" is 3")), "{reasons:?}");
    let oldest = session.events("in", "").latest[0].id;
    assert!(session.follow(oldest, 100).unwrap().stages.iter().any(|stage| stage.node == "a"));
}

#[test]
fn a_result_is_traced_to_its_events_from_before_the_edits() {
    let place = Place::new();
    let mut session = playing(&place, SessionOptions::default());
    let added = "\n  some: {kind: filter, from: in, where: t <> 1}
  total: {kind: window, from: some, type: global, aggregate: {total: sum(t)}}";
    for (text, more) in [(LIVE.to_owned() + added, 3..5), (LIVE.to_owned() + &added.replace("some", "most"), 5..6)] {
        session = session.reload(&place.pipeline(&text), SessionOptions::default()).unwrap();
        session.play();
        place.feed(&session, more);
    }
    session.pause();
    session.wait();
    for (node, expected) in [("count", vec![1, 2, 3, 4, 5, 6]), ("total", vec![1, 3, 4, 5, 6])] {
        let why = session.why(session.events(node, "").latest.last().unwrap().id, 0..100).unwrap();
        let lines: Vec<u64> = why.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect();
        assert_eq!((lines, why.links[0].has_forgotten_inputs), (expected, false), "{node}");
    }
}

#[test]
fn a_recording_begun_after_the_start_is_forgotten_has_no_hole() {
    let place = Place::new();
    let options = SessionOptions { journal_bytes: 2000, checkpoint_interval: Duration::ZERO, ..Default::default() };
    let session = playing(&place, options);
    (0..3).for_each(|round| place.feed(&session, 3 + round * 200..203 + round * 200));
    session.record(&place.path("late")).unwrap();
    (3..6).for_each(|round| place.feed(&session, 3 + round * 200..203 + round * 200));
    drop(session);
    let times = replayed(&place, "late");
    assert!((1..=603).contains(&times[0]), "it begins at {}", times[0]);
    assert_eq!(times, Vec::from_iter(times[0]..1203));
}

#[test]
fn a_preview_says_what_a_reload_then_does() {
    let place = Place::new();
    let session = playing(&place, SessionOptions::default());
    let edited = LIVE.replace("least: 0", "least: 1").replace("within: 1h", "within: 2h").replace("a.jsonl", "c.jsonl");
    let edited =
        place.pipeline(&edited.replace("b: {kind: file, from: once, path: b.jsonl}", "c: {kind: stdout, from: once}"));
    let edits = session.preview_reload(&edited).unwrap();
    let of = |id: &str| {
        let edit = edits.iter().find(|edit| edit.node == id).unwrap();
        let settings = edit.settings.iter().map(|one| format!("{} {:?} {:?}", one.name, one.before, one.after));
        (edit.verb, settings.collect::<Vec<_>>().join("; "), edit.effects.clone())
    };
    assert_eq!(of("in"), (Verb::Unchanged, String::new(), vec![Effect::StaysConnected]));
    assert_eq!(of("kept"), (Verb::Edited, r#"${least} Some("0") Some("1")"#.into(), vec![]));
    assert_eq!(of("count"), (Verb::Unchanged, String::new(), vec![Effect::KeepsState]));
    assert_eq!(of("once"), (Verb::Edited, r#"within Some("1h") Some("2h")"#.into(), vec![Effect::IsRebuilt]));
    assert_eq!((of("a").2, of("b").0, of("c").0), (vec![Effect::Reopens], Verb::Removed, Verb::Added));

    place.feed(&session, 3..4);
    let reloaded = session.reload(&edited, SessionOptions::default()).unwrap();
    reloaded.rewind();
    reloaded.wait();
    assert_eq!((reloaded.count("count", ""), reloaded.count("once", "")), (4, 4));
}

#[test]
fn attempts_as_of_a_pause_hold_nothing_later_of_the_same_instant() {
    let place = Place::new();
    fs::write(place.path("same.jsonl"), "{\"t\":1,\"k\":\"a\"}\n{\"t\":1,\"k\":\"b\"}\n{\"t\":1,\"k\":\"a\"}\n")
        .unwrap();
    let pipeline = place.pipeline(
        "weir: 1\nnodes:\n  in: {kind: file, path: same.jsonl, time: t}
  pair: {kind: pattern, from: {E: in}, by: k, pattern: every a=E -> b=E, within: 1m}",
    );
    let session = Session::start(&pipeline, SessionOptions::default());
    let seen = [0; 3].map(|_| {
        session.go(Move::NextEvent);
        let attempts = session.attempts_as_of(&session.wait(), "pair", 0, 10).unwrap();
        attempts.iter().map(|attempt| format!("{}{}", attempt.key, attempt.marks.len())).collect::<String>()
    });
    assert_eq!(seen, ["", "a1", "a1b1"]);
}

#[test]
fn a_session_never_joins_a_broker_as_the_server_does_even_with_a_sink_armed() {
    let place = Place::new();
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let pipeline = place.pipeline(&format!(
        "weir: 1\nnodes:\n  in: {{kind: mqtt, broker: '{}', topic: t, client_id: the-server}}
  out: {{kind: file, from: in, path: out.jsonl}}",
        broker.local_addr().unwrap()
    ));
    let session = Session::start(&pipeline, SessionOptions { armed: ["out".to_owned()].into(), ..Default::default() });
    session.play();
    let mut connection = broker.accept().unwrap().0;
    let mut head = [0; 2];
    connection.read_exact(&mut head).unwrap();
    let mut connect = vec![0; head[1].into()];
    connection.read_exact(&mut connect).unwrap();
    // After the protocol's name and level come the flags, whose second bit asks for a clean session.
    assert!(connect.starts_with(b"\0\x04MQTT") && connect[7] & 2 != 0, "{connect:?}");
    assert!(!connect.ends_with(b"\x0athe-server"), "a broker would throw the server out");
}

#[test]
fn an_event_out_of_order_keeps_its_time_and_shows_on_the_timeline() {
    let place = Place::new();
    let session = playing(&place, SessionOptions::default());
    place.send(7_200_000..7_200_003);
    eventually(|| session.count("in", "") == 6);
    place.send(5..6);
    eventually(|| session.count("in", "") == 7);
    let last = session.events("in", "").latest.pop().unwrap();
    assert!(last.time < last.id.place(), "{last:?}");
    assert_eq!(session.timeline().buckets.iter().map(|bucket| bucket.late).sum::<u64>(), 1);
}
