//! What the operators that remember say about their results, and that they forget again.

use crate::{Run, RunOptions, Status, runtime::Step, testing::Case};
use serde_json::{Value, json};
use weir_core::event::EventRef;
use weir_node::{Cause, Happening, Note};

/// Event `id` comes at `time_of(id)` with the key `key_of(id)`.
fn time_of(id: u64) -> u64 {
    id / 2 * 3 + id / 10 * 20
}

fn key_of(id: u64) -> u64 {
    id * id / 3 % 3
}

/// Every event's `id` is its offset among the events, which is how causes are told apart here.
const EVENTS: u64 = 60;

#[derive(Default)]
struct Trace {
    /// Each result on the main port of `out`, and the ids of the events that contributed.
    results: Vec<(Value, Vec<u64>)>,
    notes: Vec<Note>,
    /// The events' names, by id.
    keys: Vec<weir_core::event::Key>,
}

impl Trace {
    fn id(&self, event: &EventRef) -> u64 {
        self.keys.binary_search(&event.key).unwrap() as u64
    }

    fn contributors(&self, cause: &Cause) -> Vec<u64> {
        match cause {
            Cause::Event(event) => vec![self.id(event)],
            Cause::Group { key, first, last } => {
                (self.id(first)..=self.id(last)).filter(|id| key_of(*id).to_string() == key.to_string()).collect()
            }
            _ => Vec::new(),
        }
    }

    fn dropped(&self) -> Vec<u64> {
        self.notes.iter().filter(|note| note.what == Happening::Dropped).map(|note| self.id(&note.events[0])).collect()
    }
}

const SPLIT: &str = "split: {kind: route, from: events, routes: {even: id % 2 = 0, odd: id % 2 = 1}}\n";
const JOIN: &str = "kind: join, from: {l: split.even, r: split.odd}, where: l.k = r.k, emit: {l: l.id, r: r.id}";

fn trace(settings: &str) -> Trace {
    let lines = (0..EVENTS).map(|id| format!("{}\n", json!({"ts": time_of(id), "id": id, "k": key_of(id)})));
    let case = Case::new(&format!("{SPLIT}out: {{{settings}}}")).events("events", lines.collect::<String>());
    let pipeline = case.pipeline();
    let plan = pipeline.plan.clone().unwrap_or_else(|| panic!("{:?}", case.problems()));
    let [events, out] = ["events", "out"].map(|id| plan.nodes.iter().position(|node| node.id == id).unwrap());
    let mut trace = Trace::default();
    let mut observe = |step: &Step| {
        let main = |node| step.outcome(node).and_then(|outcome| outcome.outputs.batches.first()?.as_ref());
        trace.keys.extend(main(events).into_iter().flat_map(|batch| batch.keys()));
        let Some(outputs) = step.outcome(out).map(|outcome| &outcome.outputs) else { return };
        trace.notes.extend_from_slice(&outputs.notes);
        for (row, causes) in outputs.causes.first().into_iter().flatten().enumerate() {
            let ids = causes.iter().flat_map(|cause| trace.contributors(cause)).collect();
            trace.results.push((main(out).unwrap().json(row).parse().unwrap(), ids));
        }
    };
    let options = RunOptions { is_tracing: true, batch_size: Some(7), ..RunOptions::default() };
    let mut run = Run::start(&pipeline, options).unwrap();
    while run.advance_observed(&mut observe).unwrap() == Status::Running {}
    assert!(!trace.results.is_empty(), "{settings}");
    trace
}

#[test]
fn a_window_names_exactly_the_events_that_it_aggregated() {
    for shape in [
        "tumbling, size: 10ms, early: 4ms, empty: true",
        "hopping, size: 11ms, every: 4ms, early: 3ms",
        "hopping, size: 4ms, every: 11ms",
        "hopping, size: 5 events, every: 2 events",
        "session, gap: 7ms, early: 5ms",
        "sliding, size: 8ms, on_expiry: true",
        "sliding, size: 3 events, ttl: 15ms",
        "global, ttl: 15ms",
    ] {
        let trace =
            trace(&format!("kind: window, from: events, by: k, aggregate: {{ids: collect(id)}}, type: {shape}"));
        for (result, ids) in trace.results {
            assert_eq!(result["ids"].as_array().cloned().unwrap_or_default(), ids, "{shape}");
        }
    }
}

#[test]
fn a_join_names_its_pair_and_accounts_for_the_other_events() {
    for style in ["inner, between: [1ms, 6ms]", "full, within: 3ms", "left, between: [-6ms, -1ms]", "asof"] {
        let trace = trace(&format!("{JOIN}, type: {style}"));
        let mut accounted = trace.dropped();
        for (result, ids) in &trace.results {
            assert_eq!(*ids, ["l", "r"].iter().filter_map(|side| result[side].as_u64()).collect::<Vec<_>>(), "{style}");
            assert!(!ids.iter().any(|id| trace.dropped().contains(id)), "{style}");
            accounted.extend(ids);
        }
        assert!(style == "asof" || (0..EVENTS).all(|id| accounted.contains(&id)), "{style}");
    }
}

#[test]
fn an_event_is_either_passed_on_as_its_own_cause_or_dropped_with_a_reason() {
    for settings in [
        "kind: dedup, by: k, within: 9ms",
        "kind: top, order: k desc, limit: 1",
        "kind: throttle, by: k, every: 10ms",
        "kind: throttle, by: k, every: 4 events, keep: last",
    ] {
        let trace = trace(&format!("from: events, {settings}"));
        let mut accounted = trace.dropped();
        for (result, ids) in &trace.results {
            assert_eq!(*ids, [result["id"].as_u64().unwrap()], "{settings}");
            accounted.extend(ids);
        }
        accounted.sort();
        assert_eq!(accounted, (0..EVENTS).collect::<Vec<_>>(), "{settings}");
    }
}

#[test]
fn keys_that_have_fallen_silent_are_freed() {
    let window = "kind: window, from: events, by: k, aggregate: {n: count(*)}, type:";
    let lines = (0..200).map(|id| format!("{}\n", json!({"ts": id, "id": id, "k": id / 2})));
    let source =
        json!({"kind": "file", "path": "many.jsonl", "time": "ts", "time_format": "epoch_ms", "at_end": "hold"});
    let lines: String = lines.collect();
    for settings in [
        format!("{window} hopping, size: 10ms, every: 2ms"),
        format!("{window} tumbling, size: 2ms, empty: true, ttl: 10ms"),
        format!("{window} tumbling, size: 5 events, ttl: 10ms"),
        format!("{window} session, gap: 10ms"),
        format!("{window} sliding, size: 10ms"),
        format!("{window} global, ttl: 10ms"),
        format!("{JOIN}, within: 10ms"),
        format!("{JOIN}, within: 10ms, type: asof"),
        "kind: dedup, from: events, by: k, within: 10ms".to_owned(),
        "kind: throttle, from: events, by: k, every: 15ms, keep: all".to_owned(),
    ] {
        let case = Case::new(&format!("{SPLIT}out: {{{settings}}}")).file("many.jsonl", &lines);
        let (_, report) = case.node("events", source.clone()).run().unwrap();
        let entries = report.nodes.iter().find(|node| node.id == "out").unwrap().state_entries.unwrap();
        assert!((1..=12).contains(&entries), "{settings} holds {entries}");
    }
}
