use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use weir_node::Happening;

use super::*;
use crate::{
    Pipeline,
    testing::{Case, sample},
    tests::conformance,
};

const GUESSING: &str = "
failures: {kind: filter, from: events, where: outcome = 'failure'}
guessing: {kind: pattern, from: {Fail: failures}, by: [ip], pattern: 'every a=Fail -> [2] b=Fail', within: 10s, emit: {ip: a.ip}}
once: {kind: dedup, from: guessing, by: [ip], within: 1h}
alerts: {kind: file, from: once, path: alerts.jsonl}";

/// `a` fires on lines 1, 3 and 5, and again on line 6; `b` misses by a second; `c` fires late on.
fn guessing() -> Case {
    let attempts = [
        (0, "a", "failure"),
        (1, "b", "failure"),
        (2, "a", "failure"),
        (3, "b", "FAILURE"),
        (4, "a", "failure"),
        (5, "a", "failure"),
        (6, "b", "failure"),
        (12, "b", "failure"),
        (30, "c", "failure"),
        (31, "c", "failure"),
        (32, "c", "failure"),
    ];
    let lines =
        attempts.map(|(second, ip, outcome)| json!({"ts": second * 1000, "ip": ip, "outcome": outcome}).to_string());
    Case::new(GUESSING).events("events", lines.join("\n"))
}

/// With a checkpoint after nearly every step.
fn session(pipeline: &Pipeline, muted: bool) -> Session {
    let mut options = SessionOptions { checkpoint_interval: Duration::ZERO, ..SessionOptions::default() };
    options.run.batch_size = Some(5);
    options.run.threads = Some(2);
    options.run.muted = muted;
    Session::start(pipeline, options)
}

fn go(session: &Session, how: Move) -> Arc<Snapshot> {
    session.go(how);
    session.wait()
}

/// The node in focus, and the second of event time.
fn place(snapshot: &Snapshot) -> (&str, i64) {
    let focus = snapshot.focus.as_ref().expect("an event in focus");
    (&focus.node, focus.time / 1_000_000)
}

fn port(node: &str, port: &str) -> Breakpoint {
    Breakpoint::on(Target::Port { node: node.to_owned(), port: port.to_owned() })
}

fn lines(explanation: &Explanation) -> Vec<u64> {
    explanation.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect()
}

#[test]
fn one_event_is_followed_node_by_node_and_back() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    session.set_watches(vec!["upper(ip)".to_owned()]);
    assert_eq!(place(&go(&session, Move::NextEvent)), ("events", 0));
    let at_filter = go(&session, Move::NextNode);
    let focus = at_filter.focus.as_ref().unwrap();
    assert_eq!(focus.parts, [("outcome = 'failure'".into(), "true".into()), ("outcome".into(), "\"failure\"".into())]);
    assert_eq!(focus.watches, [("upper(ip)".to_owned(), Ok("\"A\"".to_owned()))]);
    assert_eq!(
        (focus.before[0].0.to_string(), focus.after.as_ref().unwrap().0.to_string()),
        ("events".into(), "failures".into())
    );
    assert_eq!(session.state("guessing").unwrap().rows.len(), 0, "the rule hasn't had the event yet");
    assert_eq!(place(&go(&session, Move::NextNode)), ("guessing", 0));
    assert_ne!(session.state("guessing").unwrap().rows.len(), 0);
    assert_eq!(place(&go(&session, Move::NextNode)), ("events", 1));
    assert_eq!(place(&go(&session, Move::PreviousNode)), ("guessing", 0));
    assert_eq!(place(&go(&session, Move::PreviousEvent)), ("events", 0));
    assert_eq!(go(&session, Move::PreviousEvent).report.events_read, 0);
}

#[test]
fn firings_are_stepped_through_in_both_directions() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    for second in [4, 5, 32] {
        assert_eq!(place(&go(&session, Move::NextFiring)), ("guessing", second));
    }
    assert_eq!((session.count("guessing", ""), session.count("once", "")), (3, 1));
    assert_eq!(go(&session, Move::NextFiring).state, SessionState::Finished);
    for second in [32, 5, 4] {
        assert_eq!(place(&go(&session, Move::PreviousFiring)), ("guessing", second));
    }
    assert_eq!(session.events("guessing", "").latest.len(), 1);
    assert_eq!(
        session
            .timeline()
            .buckets
            .iter()
            .map(|bucket| (bucket.events, bucket.firings))
            .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)),
        (11, 3)
    );
}

#[test]
fn each_kind_of_breakpoint_stops_at_exactly_its_events() {
    let happening = |what| Breakpoint::on(Target::Happening { node: "guessing".to_owned(), what });
    let wire = Target::Wire { node: "guessing".to_owned(), port: String::new(), to: "once".to_owned() };
    let case = guessing();
    for (breakpoint, expected) in [
        (
            Breakpoint { condition: Some("ip = 'b'".to_owned()), ..port("failures", "") },
            &[("failures", 1), ("failures", 6), ("failures", 12)][..],
        ),
        (Breakpoint { hit: Some(2), ..port("guessing", "") }, &[("guessing", 5)]),
        (port("once", "duplicates"), &[("once", 5)]),
        (Breakpoint::on(Target::Node("alerts".to_owned())), &[("alerts", 4), ("alerts", 32)]),
        (Breakpoint::on(wire), &[("once", 4), ("once", 5), ("once", 32)]),
        (Breakpoint { hit: Some(1), ..happening(Happening::MatchExpired) }, &[("guessing", 11)]),
        (Breakpoint::on(Target::Trouble), &[]),
    ] {
        let session = session(&case.pipeline(), true);
        assert_eq!(session.set_breakpoints(std::slice::from_ref(&breakpoint)), [None]);
        for stop in expected {
            let snapshot = go(&session, Move::Continue);
            assert_eq!((place(&snapshot), snapshot.breakpoint), (*stop, Some(0)), "{breakpoint:?}");
        }
        assert_eq!(go(&session, Move::Continue).state, SessionState::Finished, "{breakpoint:?}");
        session.set_breakpoints(std::slice::from_ref(&breakpoint));
        for stop in expected.iter().rev() {
            assert_eq!(place(&go(&session, Move::ContinueBackwards)), *stop, "{breakpoint:?} backwards");
        }
        assert_eq!(go(&session, Move::ContinueBackwards).report.events_read, 0, "{breakpoint:?}");
    }
}

#[test]
fn a_time_breakpoint_stops_before_that_time_and_a_wrong_one_says_why() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    let wrong = Breakpoint { condition: Some("outcom = 'x'".to_owned()), ..port("failures", "") };
    let problems = session.set_breakpoints(&[wrong, port("gessing", ""), Breakpoint::on(Target::Time(6_000_000))]);
    assert!(
        problems[0].as_ref().unwrap().contains("`outcome`") && problems[1].as_ref().unwrap().contains("`guessing`")
    );
    let stopped = go(&session, Move::Continue);
    assert_eq!((stopped.breakpoint, stopped.report.events_read), (Some(2), 6));
    assert_eq!(go(&session, Move::Continue).state, SessionState::Finished);
}

#[test]
fn an_alert_is_explained_by_its_lines_and_a_repeat_by_its_context() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    let why = |node, port, number| session.why(session.nth_event(node, port, number).unwrap(), 0..100).unwrap();
    assert_eq!(lines(&why("alerts", "", 1)), [1, 3, 5]);
    assert_eq!(lines(&why("alerts", "", 2)), [9, 10, 11]);
    let repeat = why("once", "duplicates", 1);
    assert_eq!(lines(&repeat), [3, 5, 6]);
    assert!(!repeat.links[repeat.links[0].context[0].0].contributes);
    assert_eq!(session.nth_event("alerts", "", 3).unwrap_err().message(), "there is no event 3; it has 2");
}

#[test]
fn why_not_is_answered_in_plain_words() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    let fate = |line| {
        let journey = session.follow(session.event_at_line(None, line).unwrap(), 1000).unwrap();
        assert!(journey.is_complete);
        journey.stages.iter().map(|stage| format!("{}: {}\n", stage.node, stage.reason)).collect::<String>()
    };
    assert!(fate(4).contains("failures: outcome is 'FAILURE', not 'failure'"), "{}", fate(4));
    let near_miss = "2 of 3 steps matched; the 10s limit passed; the key's next event came 1s after that";
    assert!(fate(2).contains(near_miss), "{}", fate(2));
    assert!(fate(1).contains("alerts: it reached this sink") && !fate(6).contains("alerts"));

    let attempts = session.attempts("guessing", Some("b"), i64::MIN..i64::MAX, 100).unwrap();
    assert_eq!(
        attempts.iter().map(|attempt| (attempt.events, attempt.has_fired())).collect::<Vec<_>>(),
        [(2, false), (2, false), (1, false)]
    );
    assert_eq!(attempts[0].marks.last().unwrap().reason, near_miss);
}

#[test]
fn a_late_event_says_by_how_much() {
    let source = json!({"kind": "file", "path": "in.jsonl", "time": "ts", "time_format": "epoch_s", "slack": "2s"});
    let case = Case::new("").file("in.jsonl", "{\"ts\":10}\n{\"ts\":5}\n").node("events", source);
    let session = session(&case.pipeline(), true);
    let journey = session.follow(session.event_at_line(None, 2).unwrap(), 10).unwrap();
    assert_eq!(journey.stages[0].reason, "it arrived 3s too late");
}

#[test]
fn a_big_window_pages_its_inputs() {
    let case = sample::case(
        "all: {kind: window, from: events, type: tumbling, size: 1d, by: [user], aggregate: {ids: collect(id)}}",
        2,
    );
    let session = session(&case.pipeline(), true);
    let event = session.nth_event("all", "", 2).unwrap();
    let whole = session.why(event, 0..usize::MAX).unwrap();
    let ids = serde_json::from_str::<Value>(&whole.links[0].event.json).unwrap()["ids"].clone();
    assert_eq!(json!(lines(&whole)), ids, "in the sample an event's id is its line");
    let page = session.why(event, 10..20).unwrap();
    assert_eq!(
        (&lines(&page)[..], page.links[0].has_more_inputs),
        (&lines(&whole).into_iter().rev().take(20).skip(10).rev().collect::<Vec<_>>()[..], true)
    );
}

#[test]
fn the_slow_node_is_the_one_marked() {
    let costly = (0..8).fold("line".to_owned(), |inner, _| format!("sha256({inner})"));
    let nodes = format!(
        "quick: {{kind: filter, from: g, where: id > 0}}\nslow: {{kind: map, from: quick, emit: {{h: \"{}\"}}}}",
        costly.replace("line", "repeat('x', 400 + id % 2)")
    );
    let case = Case::new(&nodes).node("g", json!({"kind": "generator", "count": 1000}));
    assert_eq!(case.run().unwrap().1.bottleneck().unwrap().id, "slow");
}

/// All that can be seen of a session where it stands.
fn view(session: &Session, pipeline: &Pipeline) -> impl PartialEq + std::fmt::Debug + use<> {
    let snapshot = session.wait();
    let counts: Vec<_> = snapshot
        .report
        .nodes
        .iter()
        .map(|node| (node.events_in, node.ports.iter().map(|port| port.events).collect::<Vec<_>>()))
        .collect();
    let states: Vec<_> = pipeline.nodes().iter().map(|node| session.state(&node.id)).collect();
    let ports = pipeline.nodes().iter().flat_map(|node| node.outputs.iter().map(move |port| (&node.id, &port.name)));
    let events: Vec<_> = ports.map(|(node, port)| session.events(node, port)).collect();
    (snapshot.state.clone(), snapshot.focus.clone(), counts, states, events)
}

#[test]
fn any_walk_lands_on_the_state_of_a_straight_run_and_writes_each_event_once() {
    use Move::*;
    let moves = [NextNode, NextNode, NextEvent, NextFiring, NextFiring, PreviousNode, PreviousEvent, PreviousFiring];
    for (seed, (name, case, output)) in conformance::spread(14).into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let case =
            case.node("save", json!({"kind": "file", "from": output, "path": "out.jsonl", "time_field": "_time"}));
        let pipeline = case.pipeline();
        let written = || std::fs::read_to_string(case.folder().join("out.jsonl")).unwrap();
        case.run().unwrap();
        let straight = written();
        std::fs::remove_file(case.folder().join("out.jsonl")).unwrap();

        let walker = session(&pipeline, false);
        let start = go(&walker, NextEvent).report.event_time.unwrap();
        for _ in 0..3 {
            for _ in 0..4 {
                match random.usize(..10) {
                    index if index < moves.len() => walker.go(moves[index]),
                    _ => walker.seek(start + random.i64(..40_000_000) % 40_000_000),
                }
                walker.wait();
            }
            let direct = Session::start(&pipeline, SessionOptions::default());
            direct.go_to_position(walker.snapshot().position.unwrap());
            assert_eq!(view(&walker, &pipeline), view(&direct, &pipeline), "{name}");
        }
        assert_eq!(go(&walker, Continue).state, SessionState::Finished, "{name}");
        walker.rewind();
        assert_eq!(go(&walker, Continue).state, SessionState::Finished, "{name}");
        assert_eq!(written(), straight, "{name}");
    }
}

#[test]
fn seeking_gives_the_same_state_as_playing_there() {
    let nodes = "sums: {kind: window, from: events, type: session, gap: 5s, by: [user], aggregate: {s: sum(amount)}}";
    let case = sample::case(nodes, 4);
    let pipeline = case.pipeline();
    let seeker = session(&pipeline, true);
    let player = session(&pipeline, true);
    go(&seeker, Move::Continue);
    let times = [60, 61, 200, 333].map(|seconds| 1_700_000_000_000_000 + seconds * 1_000_000);
    player.set_breakpoints(&times.map(|time| Breakpoint::on(Target::Time(time + 1))));
    for time in times {
        seeker.seek(time);
        player.play();
        assert_eq!(view(&seeker, &pipeline), view(&player, &pipeline));
    }
}

#[test]
fn a_loop_goes_round_until_it_is_lifted() {
    let case = guessing();
    let session = session(&case.pipeline(), true);
    session.set_loop(Some((2_000_000, 6_000_000)));
    session.set_breakpoints(&[port("once", "")]);
    for _ in 0..3 {
        session.play();
        assert_eq!(place(&session.wait()), ("once", 4));
    }
    session.set_loop(None);
    session.play();
    assert_eq!(place(&session.wait()), ("once", 32));
}

#[test]
fn silences_can_be_skipped() {
    let case = Case::new("").events("events", "{\"ts\":0}\n{\"ts\":86400000000}");
    let session = session(&case.pipeline(), true);
    session.set_speed(Some(1.0));
    session.set_skips_silences(true);
    session.play();
    assert_eq!(session.wait().state, SessionState::Finished);
}
