//! Names the event that a node was handling when it panicked.

use weir_core::{
    event::{Batch, Key, time::format_instant},
    fault::{RunError, guarded},
};
use weir_node::{Behaviour, Forward, Inputs, Readers};

use super::step::Step;
use crate::plan::{Plan, PlanNode};

/// Work on whole columns doesn't know its place, so each event is tried alone.
pub fn first_to_panic(step: &Step, node: &PlanNode) -> Option<Key> {
    let inputs: Vec<Batch> = node.inputs.iter().map(|input| step.events_on(input)).collect();
    let panics = |input: usize, row: usize| {
        let only = |(index, events): (usize, &Batch)| events.slice(if index == input { row..row + 1 } else { 0..0 });
        let alone: Vec<Batch> = inputs.iter().enumerate().map(only).collect();
        let tried = guarded(|| {
            match &node.behaviour {
                Behaviour::Operator(operator) => drop(operator.prepare(Inputs::new(alone), false)),
                Behaviour::Transform(transform) => {
                    let readers = Readers { is_wired: &node.is_wired, is_observed: step.is_observed };
                    drop(Forward::run(&**transform, &alone[0], readers, node.errors_port(), None));
                }
                Behaviour::Sink(sink) => drop(sink.encode(&alone[0])),
                _ => {}
            }
            Ok(())
        });
        tried.is_err()
    };
    let first_of =
        |(input, events): (usize, &Batch)| Some(events.keys()[(0..events.len()).find(|row| panics(input, *row))?]);
    inputs.iter().enumerate().filter_map(first_of).min()
}

/// Adds the source line behind `key` to a panic, or else the time.
pub fn place(error: RunError, key: Option<Key>, step: &Step, plan: &Plan) -> RunError {
    if !error.is_panic() {
        return error;
    }
    let Some(key) = key else {
        return error.at(format_args!("at an event up to {}", format_instant(step.through().time)));
    };
    let origin = step.part.nodes.iter().find_map(|node| {
        let source = plan.nodes[*node].source()?;
        plan.ports_of(*node)
            .filter_map(|wire| step.batch(wire))
            .find(|events| events.keys().binary_search(&key).is_ok())?;
        Some((&plan.nodes[*node].id, source.origin(key.offset())))
    });
    match origin {
        Some((id, origin)) => {
            let file = origin.file.map(|file| format!(" ({file})")).unwrap_or_default();
            error.at(format_args!("at the event of line {} of `{id}`{file}", origin.line))
        }
        None => error.at(format_args!("at what was due at {}", format_instant(key.time))),
    }
}
