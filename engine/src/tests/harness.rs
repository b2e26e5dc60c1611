//! What every registered kind must do, checked on its own example.

use serde_json::json;
use weir_core::{event::Key, fault::Severity};
use weir_node::{Behaviour, Category, Cause, NodeKind};

use super::{edits, live_twin::live_twin};
use crate::testing::{Case, Schedule, sample};
use crate::{
    Pipeline, Run, RunOptions, kinds,
    runtime::{Fate, Step},
};

/// The example with every port of its last node printed, and that node's id.
fn example(kind: &NodeKind, seed: u64) -> (Case, Pipeline, String) {
    let mut case = sample::case(kind.example, seed);
    let bare = case.pipeline();
    let errors = bare.problems().iter().filter(|problem| problem.severity == Severity::Error);
    // An example may need a secret, which tests cannot put into the environment.
    let errors = errors.filter(|problem| !problem.message.starts_with("the environment variable"));
    let errors: Vec<_> =
        errors.filter(|problem| !problem.help.iter().any(|help| help.contains("--features"))).collect();
    assert!(errors.is_empty(), "the example of `{}` is wrong: {errors:#?}", kind.name);
    let is_example =
        |node: &&crate::NodeInfo| node.id != "events" && node.kind.is_some_and(|own| std::ptr::eq(own, kind));
    let node = bare.nodes().iter().rfind(is_example).unwrap_or_else(|| panic!("no `{}` in its example", kind.name));
    for (index, port) in node.outputs.iter().enumerate() {
        let from = crate::PortName::new(&node.id, &port.name).to_string();
        case = case.node(&format!("print{index}"), json!({"kind": "stdout", "from": from, "time_field": "_time"}));
    }
    let pipeline = case.pipeline();
    (case, pipeline, node.id.clone())
}

/// Live sources and sinks that send need the outside world, so they have tests of their own. A kind that this build
/// lacks has no plan.
fn replayable_examples(seed: u64) -> impl Iterator<Item = (&'static NodeKind, Case, Pipeline, String)> {
    let examples = kinds().iter().map(move |kind| (kind, example(kind, seed)));
    let examples = examples.map(|(kind, (case, pipeline, id))| (kind, case, pipeline, id));
    let is_remote =
        |behaviour: &Behaviour| behaviour.asks() || matches!(behaviour, Behaviour::Sink(sink) if sink.is_remote());
    examples.filter(move |(_, _, pipeline, _)| {
        let plan = pipeline.plan.as_ref();
        plan.is_some_and(|plan| !plan.is_live() && !plan.nodes.iter().any(|node| is_remote(&node.behaviour)))
    })
}

#[test]
fn every_kind_gives_the_same_bytes_under_any_schedule() {
    for seed in 0..3 {
        let mut random = fastrand::Rng::with_seed(seed);
        for (kind, _case, pipeline, _) in replayable_examples(seed) {
            let (plain, report) = Schedule::PLAIN.run(&pipeline).unwrap();
            assert!(
                !plain.is_empty() || kind.category == Category::Sink,
                "the example of `{}` gives nothing",
                kind.name
            );
            let counts = |report: &crate::Report| -> Vec<_> {
                report.nodes.iter().map(|node| (node.events_in, node.events_out(), node.figures.clone())).collect()
            };
            for _ in 0..3 {
                let restore_every = random.bool().then(|| random.usize(1..20));
                let schedule = Schedule {
                    threads: random.usize(1..5),
                    batch_size: random.usize(1..40),
                    restore_every,
                    memory: random.bool().then_some(0),
                };
                let (varied, varied_report) = schedule.run(&pipeline).unwrap();
                assert_eq!(varied, plain, "`{}` with seed {seed} under {schedule:?}", kind.name);
                assert_eq!(counts(&varied_report), counts(&report), "`{}` under {schedule:?}", kind.name);
            }
        }
    }
}

/// The examples that have a stateful node, each with what it prints in the second half of an undisturbed run.
fn stateful_examples() -> impl Iterator<Item = (&'static NodeKind, Case, Pipeline, String)> {
    let has_state =
        |pipeline: &Pipeline| pipeline.plan.iter().flat_map(|plan| &plan.nodes).any(|node| node.state.is_some());
    replayable_examples(2).filter(move |(_, _, pipeline, _)| has_state(pipeline)).map(|(kind, case, pipeline, _)| {
        let rest = Schedule::PLAIN.run_from(&pipeline, Some(&edits::checkpoint_midway(&pipeline))).unwrap().0;
        assert!(!rest.is_empty() || kind.category == Category::Sink, "`{}` gives nothing after midway", kind.name);
        (kind, case, pipeline, rest)
    })
}

#[test]
fn every_stateful_kind_keeps_its_state_when_it_is_renamed_or_respelled() {
    for (kind, _case, pipeline, expected) in stateful_examples() {
        let respelled = edits::respelled(&pipeline);
        for edited in [edits::renamed(&pipeline), edits::renamed(&respelled), respelled] {
            let (rest, fates) = edits::rest_after_edit(&pipeline, &edited);
            assert!(
                fates.iter().all(|fate| *fate == Fate::Kept),
                "`{}`: {fates:?} in {}",
                kind.name,
                edited.loaded_from.text
            );
            assert_eq!(rest, expected, "`{}`", kind.name);
        }
    }
}

#[test]
fn every_stateful_kind_that_is_added_midway_behaves_as_if_it_had_always_been_there() {
    for (kind, _case, pipeline, expected) in stateful_examples() {
        let source =
            |id: &str, node: &serde_json::Value| node.get("from").is_none().then(|| (id.to_owned(), node.clone()));
        let (rest, fates) = edits::rest_after_edit(&edits::with_nodes(&pipeline, source), &pipeline);
        // Adding a `retime` edits its source's time, and a run's clock cannot go back for that.
        if pipeline.runnable_plan().unwrap().nodes.iter().any(|node| node.is_retimed) {
            assert!(rest.lines().count() >= expected.lines().count(), "`{}` loses events", kind.name);
            continue;
        }
        assert!(fates.iter().all(|fate| *fate == Fate::Rebuilt), "`{}`: {fates:?}", kind.name);
        assert_eq!(rest, expected, "`{}`", kind.name);
    }
}

#[test]
fn every_stateful_kind_can_be_started_afresh_in_a_checkpoint() {
    for (kind, _case, pipeline, _) in stateful_examples() {
        let plan = pipeline.runnable_plan().unwrap();
        let mut checkpoint = edits::checkpoint_midway(&pipeline);
        for node in &plan.nodes {
            assert_eq!(checkpoint.start_afresh(&node.id), node.state.is_some(), "`{}`", node.id);
        }
        let run = Run::resume(&pipeline, RunOptions { muted: true, ..RunOptions::default() }, &checkpoint).unwrap();
        let fresh = Run::start(&pipeline, RunOptions { muted: true, ..RunOptions::default() }).unwrap();
        assert!((0..plan.nodes.len()).all(|node| run.state_table(node) == fresh.state_table(node)));
        assert!(run.finish().is_ok(), "`{}`", kind.name);
    }
}

#[test]
fn every_stateful_kind_says_what_shapes_its_state() {
    for (kind, _case, pipeline, _) in stateful_examples() {
        for state in pipeline.plan.iter().flat_map(|plan| &plan.nodes).filter_map(|node| node.state) {
            assert!(state.is_declared, "`{}` must call `cx.state().remembers(…)`", kind.name);
        }
    }
}

#[test]
fn every_kind_gives_the_same_events_live_as_on_a_file() {
    let mut faults = Vec::new();
    for seed in 0..2 {
        for (kind, _case, pipeline, _) in replayable_examples(seed).filter(|(kind, ..)| kind.category != Category::Sink)
        {
            let twin = live_twin(&pipeline, seed);
            let errors: Vec<_> = twin.problems().iter().filter(|problem| problem.severity == Severity::Error).collect();
            if !errors.is_empty() {
                faults.push(format!("`{}` is refused live: {errors:?}", kind.name));
                continue;
            }
            let [replayed, live] = [&pipeline, &twin].map(|pipeline| Schedule::PLAIN.run(pipeline).unwrap().0);
            if replayed != live {
                let first = replayed.lines().zip(live.lines()).find(|(replayed, live)| replayed != live);
                faults.push(format!("`{}` with seed {seed}, on a file and live: {first:?}", kind.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_source_keeps_its_doubts_through_restores() {
    let sources = replayable_examples(1).filter(|(kind, ..)| kind.category == Category::Source);
    for (kind, ..) in sources {
        let nodes: serde_json::Map<_, _> = serde_yaml::from_str(kind.example).unwrap();
        let (_, example) = nodes.iter().next_back().unwrap();
        for (doubts, asking) in sample::DOUBTS {
            let mut source = example.clone();
            source.as_object_mut().unwrap().extend(serde_yaml::from_str::<serde_json::Map<_, _>>(doubts).unwrap());
            if let Some(count) = source.get_mut("count") {
                *count = 12.into();
            }
            let case = Case::new(asking).file("events.jsonl", sample::events(1, 12)).node("s", source);
            let case = case.node("print", json!({"kind": "stdout", "from": "p"}));
            let pipeline = case.pipeline();
            let plain = Schedule::PLAIN.run(&pipeline).unwrap().0;
            assert!(plain.contains("\"p\":0."), "`{}` with {doubts}: {plain}", kind.name);
            let restored =
                Schedule { threads: 1, batch_size: 1, restore_every: Some(1), memory: None }.run(&pipeline).unwrap().0;
            assert_eq!(restored, plain, "`{}` with {doubts}", kind.name);
        }
    }
}

#[test]
fn every_kind_says_what_made_each_output_and_shows_its_state() {
    for (kind, _case, pipeline, _) in replayable_examples(7) {
        let plan = pipeline.plan.clone().unwrap();
        let options = RunOptions { muted: true, batch_size: Some(9), ..RunOptions::default() };
        let mut run = Run::start(&pipeline, options).unwrap();
        run.set_tracing(true);
        let mut arrived = vec![0; plan.nodes.len()];
        let mut check = |step: &std::sync::Arc<Step>| {
            let is_source = |node: usize| matches!(plan.nodes[node].behaviour, Behaviour::Source(_));
            for (node, outcome) in step.outcomes().filter(|(node, _)| !is_source(*node)) {
                arrived[node] += outcome.events_in as u64;
                for (batch, causes) in outcome.outputs.batches.iter().zip(&outcome.outputs.causes) {
                    let keys = batch.as_ref().map_or(&[][..], |batch| batch.keys());
                    assert!(keys.is_sorted(), "`{}` emits out of order", kind.name);
                    assert_eq!(causes.len(), keys.len(), "`{}`", kind.name);
                    assert!(causes.iter().all(|causes| !causes.is_empty()), "`{}` gives no cause", kind.name);
                    for cause in causes.iter().flatten() {
                        if let Cause::Event(event)
                        | Cause::Context { event, .. }
                        | Cause::Group { last: event, .. }
                        | Cause::Among { last: event, .. } = cause
                        {
                            assert!(event.arrival < arrived[node], "`{}` blames an event yet to come", kind.name);
                        }
                    }
                }
            }
        };
        while !run.advance_to(Key::MAX, &mut check).unwrap() {
            run.settle(&mut check).unwrap();
            for table in (0..plan.nodes.len()).filter_map(|node| run.state_table(node)) {
                assert!(!table.columns.is_empty(), "`{}` has no columns in its state table", kind.name);
                assert!(table.rows.iter().all(|row| row.len() == table.columns.len()), "`{}`", kind.name);
            }
        }
        let counts = |report: crate::Report| report.nodes.iter().map(|node| node.events_out()).collect::<Vec<_>>();
        assert_eq!(
            counts(run.report()),
            counts(Schedule::PLAIN.run(&pipeline).unwrap().1),
            "tracing changes `{}`",
            kind.name
        );
    }
}

/// A reason has values in it if it has a number, a quoted text or a truth value outside the settings that it cites.
fn has_values(reason: &str) -> bool {
    let own_words: String = reason.split('`').step_by(2).collect();
    own_words.contains(|c: char| c.is_ascii_digit())
        || [" '", " is null", " is true", " is false", " is empty"].iter().any(|value| own_words.contains(value))
}

#[test]
fn every_kind_gives_a_reason_with_values_for_an_event_that_gave_no_result() {
    let mut faults = std::collections::BTreeMap::new();
    for (kind, _case, pipeline, id) in replayable_examples(7) {
        if !matches!(kind.category, Category::Operator | Category::Rule) {
            continue;
        }
        let session = crate::Session::start(&pipeline, crate::SessionOptions::default());
        for answer in session.misses(Some(&id), None, i64::MIN..i64::MAX, usize::MAX).unwrap() {
            let vague = answer.nearest.iter().find(|miss| !has_values(&miss.reason));
            faults.extend(vague.map(|miss| (kind.name, format!("no values in: {}", miss.reason))));
        }
        let is_own = |node: &str| node.split('/').next() == Some(&id);
        let node = pipeline.nodes().iter().find(|node| node.id == id).unwrap();
        let from = &node.inputs[0].from[0];
        for event in (1..60).step_by(7).filter_map(|number| session.nth_event(&from.node, &from.port, number).ok()) {
            let stages = session.follow(event, u64::MAX).unwrap().stages;
            let mut own = stages.iter().filter(|stage| is_own(&stage.node));
            if !own.any(|stage| stage.result.is_some() || has_values(&stage.reason)) {
                faults.insert(kind.name, format!("no result, and no reason with values: {stages:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_kind_and_setting_has_its_help_and_a_summary() {
    for kind in kinds() {
        assert!(!kind.help().is_empty(), "`{}` has no help", kind.name);
        for (name, setting) in kind.settings["properties"].as_object().into_iter().flatten() {
            assert!(setting["description"].is_string(), "`{}.{name}` has no help", kind.name);
        }
        let (_case, pipeline, id) = example(kind, 0);
        let summary = &pipeline.nodes().iter().find(|node| node.id == id).unwrap().summary;
        assert!(!summary.is_empty() && !summary.contains('\n'), "`{}` has the summary {summary:?}", kind.name);
    }
}

#[test]
fn no_kind_panics_on_half_written_settings() {
    let odd = ["", "0", "-1", "''", "[]", "{}", "null", "[[]]", "{a: {}}", "é", "1e99", "9223372036854775807", "0s"];
    // Many kinds share settings, and the code that checks them.
    let mut uses = std::collections::HashMap::new();
    for kind in kinds() {
        let nodes: serde_json::Map<_, _> = serde_yaml::from_str(kind.example).unwrap();
        let (id, settings) = nodes.iter().next_back().unwrap();
        let case = sample::case("", 0);
        let mut case = nodes.iter().fold(case, |case, (id, settings)| case.node(id, settings.clone()));
        let names = kind.settings["properties"].as_object().into_iter().flat_map(|settings| settings.keys());
        let names = names.filter(|name| {
            let count = uses.entry((*name, kind.settings["properties"][*name].to_string())).or_insert(0);
            *count += 1;
            *count <= 2 || !settings[*name].is_null()
        });
        for name in names.map(String::as_str).chain(["from"]) {
            for value in odd {
                let mut changed = settings.clone();
                changed[name] = serde_yaml::from_str(value).unwrap();
                case = case.node(id, changed);
                let faults: Vec<_> =
                    case.problems().into_iter().filter(|text| text.contains("fault in Weir")).collect();
                assert_eq!(faults, [""; 0], "`{}` with {name}: {value}", kind.name);
            }
        }
    }
}
