use serde_json::json;

use crate::{
    Run, RunOptions, Session, SessionOptions, SessionState, Status,
    testing::{Case, Schedule, sample},
};

fn column(rows: &[serde_json::Value], name: &str) -> Vec<serde_json::Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn ties_between_sources_go_by_id_and_equal_keys_by_from() {
    let case = Case::new("copy: {kind: map, from: a, set: {n: n || '+'}}")
        .events("b", "{\"ts\": 1, \"n\": \"b1\"}\n{\"ts\": 2, \"n\": \"b2\"}")
        .events("a", "{\"ts\": 2, \"n\": \"a1\"}\n{\"ts\": 2, \"n\": \"a2\"}");
    assert_eq!(column(&case.rows("[b, copy, a]"), "n"), ["b1", "a1+", "a1", "a2+", "a2", "b2"]);
}

#[test]
fn merged_events_keep_only_the_fields_they_came_with() {
    let case = Case::new("b: {kind: file, path: b.csv, time: ts, time_format: epoch_ms}")
        .file("b.csv", "ts,y\n2,1.5\n")
        .events("a", r#"{"ts":1,"x":123456789012345678901234567890,"y":null}"#);
    assert_eq!(
        case.text("[a, b]"),
        "{\"ts\":1,\"x\":123456789012345678901234567890,\"y\":null}\n{\"ts\":2,\"y\":1.5}\n"
    );
}

#[test]
fn sinks_that_share_the_standard_output_interleave_by_time() {
    let case = Case::new("first: {kind: stdout, from: a}")
        .events("a", "{\"ts\":1}\n{\"ts\":4}")
        .events("b", "{\"ts\":2}\n{\"ts\":3}");
    assert_eq!(column(&case.rows("b"), "ts"), [1, 2, 3, 4]);
}

#[test]
fn unconnected_parts_keep_their_own_clocks() {
    let case = Case::new(
        "held: {kind: generator, count: 3, at_end: hold}
count: {kind: window, from: events, type: tumbling, size: 1h, aggregate: {n: count(*)}}",
    );
    assert_eq!(column(&case.events("events", "{\"ts\":1}").rows("count"), "n"), [1]);
}

#[test]
fn an_empty_input_gives_nothing_and_ends() {
    let case = Case::new("count: {kind: window, from: events, type: tumbling, size: 1h, aggregate: {n: count(*)}}");
    assert_eq!(case.events("events", "").text("count"), "");
}

#[test]
fn counts_are_the_true_ones() {
    let case = sample::case("good: {kind: filter, from: events, where: ok}", 1);
    let passed = sample::events(1, 200).matches("\"ok\":true").count() as u64;
    let report = case.printed("from: good").1;
    let counts: Vec<_> =
        report.nodes.iter().map(|node| (node.id.as_str(), node.events_in, node.events_out())).collect();
    assert_eq!(counts, [("events", 0, 200), ("good", 200, passed), ("case_sink", passed, 0)]);
    assert_eq!(report.nodes[1].ports[1].events, 200 - passed);
    assert!(report.nodes.iter().all(|node| node.latency.is_some()) && report.nodes[2].end_to_end.is_some());
    assert_eq!((report.events_read, report.progress), (200, Some(1.0)));
}

#[test]
fn a_jump_in_time_is_cut_into_steps() {
    let case = Case::new(
        "often: {kind: window, from: events, type: hopping, size: 10s, every: 1ms, aggregate: {n: count(*)}}",
    );
    let case = case.events("events", "{\"ts\":0}\n{\"ts\":999000}");
    let mut run = Run::start(&case.pipeline(), RunOptions::default()).unwrap();
    let mut largest = 0;
    let mut watch = |step: &std::sync::Arc<super::Step>| {
        let batches = step.outcomes().flat_map(|(_, outcome)| outcome.outputs.batches.iter().flatten());
        largest = batches.map(|batch| batch.len()).fold(largest, usize::max);
    };
    run.run_to(weir_core::event::Key::MAX, &mut watch).unwrap();
    assert_eq!(run.report().nodes[1].events_out(), 20_000);
    assert!(largest < 5_000, "{largest}");
}

#[test]
fn speed_changes_no_byte() {
    let nodes = "sums: {kind: window, from: events, type: tumbling, size: 5s, by: [user], aggregate: {s: sum(amount)}}";
    let case = sample::case(nodes, 3);
    let case = case.node("save", json!({"kind": "file", "from": "sums", "path": "out.jsonl"}));
    let written = |speed| {
        Run::start(&case.pipeline(), RunOptions { speed, ..RunOptions::default() }).unwrap().finish().unwrap();
        std::fs::read_to_string(case.folder().join("out.jsonl")).unwrap()
    };
    assert_eq!(written(Some(5000.0)), written(None));
}

#[test]
fn a_run_that_is_dropped_leaves_the_earlier_output_whole() {
    let case = Case::new("g: {kind: generator, count: 5000}\nsave: {kind: file, from: g, path: out.jsonl}")
        .file("out.jsonl", "old");
    let mut run = Run::start(&case.pipeline(), RunOptions { batch_size: Some(10), ..RunOptions::default() }).unwrap();
    (0..20).for_each(|_| assert_eq!(run.advance(), Ok(Status::Running)));
    drop(run);
    assert_eq!(std::fs::read_to_string(case.folder().join("out.jsonl")).unwrap(), "old");
    assert_eq!(std::fs::read_dir(case.folder()).unwrap().count(), 1);
}

#[test]
fn a_checkpoint_fits_only_its_own_pipeline() {
    let one = Case::new("a: {kind: generator}").pipeline();
    let other = Case::new("b: {kind: generator}").pipeline();
    let checkpoint = Run::start(&one, RunOptions::default()).unwrap().checkpoint().unwrap();
    assert!(Run::resume(&other, RunOptions::default(), &checkpoint).is_err());
}

#[test]
fn a_wrong_pipeline_does_not_start() {
    let error = Schedule::PLAIN.run(&Case::new("a: {kind: generatr}").pipeline()).unwrap_err();
    assert!(error.message().contains("did you mean `generator`?"));
}

#[test]
fn a_session_pauses_shows_its_wires_and_writes_nothing() {
    let nodes =
        "once: {kind: dedup, from: events, by: [user], within: 1d}\nsave: {kind: file, from: once, path: out.jsonl}";
    let case = sample::case(nodes, 5);
    let mut options = SessionOptions { events_kept: 30, pause_after: Some(50), ..SessionOptions::default() };
    options.run.batch_size = Some(2);
    let session = Session::start(&case.pipeline(), options);
    assert_eq!(session.wait().state, SessionState::Ready);
    session.play();
    let paused = session.wait();
    assert_eq!(paused.state, SessionState::Paused);
    assert!((50..200).contains(&paused.report.events_read));
    assert_eq!(session.events("events", "").total, paused.report.events_read);
    assert_eq!(session.state("once").unwrap().rows.len(), 4);

    session.play();
    assert_eq!(session.wait().state, SessionState::Finished);
    let events = session.events("events", "");
    let shown: Vec<&str> = events.latest.iter().map(|event| &*event.json).collect();
    assert_eq!(shown, sample::events(5, 200).lines().skip(170).collect::<Vec<_>>());
    assert!(!case.folder().join("out.jsonl").exists());
}
