//! What one node does in one step: a part that can run in any order, and for some nodes a part that must wait its turn.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use weir_core::{
    event::Batch,
    fault::{RunError, guarded},
    pool::Pool,
};
use weir_node::{Behaviour, Emitted, Encoded, Forward, Inputs, Outputs, Readers, Sink, Transform, Work};

use super::{
    outbox::Outbox,
    stateful::{Stateful, Turn},
    step::{NodeResult, Step},
};
use crate::plan::{Plan, PlanNode};

/// What a node keeps from step to step.
pub enum Memory {
    None,
    Operator(Stateful),
    Writer(Box<Outbox>),
}

/// The result of the part that can run in any order.
pub enum Prepared {
    Done(Box<NodeResult>),
    Events(Option<Arc<Work>>),
    /// A sink's first input, that input as bytes, its other inputs, and when the step began.
    Bytes(Box<Batch>, Encoded, Vec<Batch>, Instant),
    /// The only input of a sink, which is too large to encode at once, and when the step began.
    Large(Box<Batch>, Arc<dyn Sink>, Instant),
}

/// A node may give a whole table in one step. Encoded in pieces of this many events, it is written while it is being
/// encoded, and its bytes take little memory.
const EVENTS_PER_PIECE: usize = 8192;

/// `is_muted` says that a sink only counts its events.
pub fn prepare(step: &Step, plan: &Plan, index: usize, events: usize, is_muted: bool) -> Result<Prepared, RunError> {
    let node = &plan.nodes[index];
    Ok(match &node.behaviour {
        Behaviour::Operator(operator) => {
            let inputs = match step.selected_for(node, plan) {
                Some((all, rows)) => (!rows.is_empty()).then(|| Inputs::selected(all, rows)),
                None => (events > 0).then(|| Inputs::new(node.inputs.iter().map(|one| step.events_on(one)).collect())),
            };
            Prepared::Events(inputs.map(|inputs| Arc::new(operator.prepare(inputs, step.first_arrivals.is_some()))))
        }
        Behaviour::Transform(transform) if events > 0 => {
            let outputs = transform_selected(&**transform, step, node, plan).unwrap_or_else(|| {
                let first_arrival = step.first_arrivals.as_ref().map(|arrivals| arrivals[index]);
                let readers = Readers { is_wired: &node.is_wired, is_observed: step.is_observed };
                let answered = super::asking::with_answers(transform, step.answers.as_ref());
                let transform = answered.as_ref().map_or(&**transform, |answered| answered);
                Forward::run(transform, &step.events_on(&node.inputs[0]), readers, node.errors_port(), first_arrival)
            });
            Prepared::Done(Box::new(NodeResult { outputs, ..NodeResult::default() }))
        }
        Behaviour::Sink(sink) if events > 0 && !is_muted => {
            if events >= 4 * EVENTS_PER_PIECE && node.inputs.len() == 1 && !sink.is_standard_output() {
                return Ok(Prepared::Large(Box::new(step.events_on(&node.inputs[0])), sink.clone(), step.began));
            }
            let input = step.events_on(&node.inputs[0]);
            let encoded = sink.encode(&input)?;
            Prepared::Bytes(
                Box::new(input),
                encoded,
                node.inputs[1..].iter().map(|input| step.events_on(input)).collect(),
                step.began,
            )
        }
        _ => Prepared::Done(Box::default()),
    })
}

/// Gives a transform only the events that an index finds for it, and counts the others on its port for the rest.
fn transform_selected(transform: &dyn Transform, step: &Step, node: &PlanNode, plan: &Plan) -> Option<Outputs> {
    let rest = node.selection.as_ref().filter(|_| !step.is_observed)?.rest?;
    let (all, rows) = step.selected_for(node, plan)?;
    let mut outputs = if rows.is_empty() {
        Outputs::default()
    } else {
        let readers = Readers { is_wired: &node.is_wired, is_observed: false };
        Forward::run(transform, &all.take(rows), readers, node.errors_port(), None)
    };
    outputs.unread.add(&node.ports[rest], all.len() - rows.len(), all.keys().last()?.time);
    Some(outputs)
}

/// The result of the part that takes the steps in order.
pub struct Committed {
    pub result: NodeResult,
    /// An operator's results, which have yet to be put in order as the result's outputs.
    pub emitted: Option<Emitted>,
}

impl From<NodeResult> for Committed {
    fn from(result: NodeResult) -> Committed {
        Committed { result, emitted: None }
    }
}

impl Memory {
    /// Does the part of a node's work that must take the steps in order.
    pub fn commit(&mut self, prepared: Prepared, turn: Turn<'_>) -> Result<Committed, RunError> {
        let result = match (self, prepared) {
            (Memory::Operator(state), Prepared::Events(work)) => return state.step(work, turn),
            (Memory::Writer(writer), Prepared::Bytes(events, encoded, others, began)) => {
                writer.write_since(began, &events, encoded, &others)?;
                NodeResult::default()
            }
            (Memory::Writer(writer), Prepared::Large(events, sink, began)) => {
                write_in_pieces(writer, (&events, &sink), began, &turn.pool)?;
                NodeResult::default()
            }
            (_, Prepared::Large(events, sink, _)) => {
                let encoded = sink.encode(&events)?;
                NodeResult { printed: Some((*events, encoded)), ..NodeResult::default() }
            }
            (_, Prepared::Bytes(events, encoded, ..)) => {
                NodeResult { printed: Some((*events, encoded)), ..NodeResult::default() }
            }
            (_, Prepared::Done(outcome)) => *outcome,
            (_, Prepared::Events(_)) => NodeResult::default(),
        };
        Ok(result.into())
    }
}

fn write_in_pieces(
    writer: &mut Outbox,
    (events, sink): (&Batch, &Arc<dyn Sink>),
    began: Instant,
    pool: &Pool,
) -> Result<(), RunError> {
    let encode = |start: usize| {
        let (piece, sink) = (events.slice(start..events.len().min(start + EVENTS_PER_PIECE)), sink.clone());
        pool.spawn_ahead(move || guarded(|| sink.encode(&piece)).map(|encoded| (piece, encoded)))
    };
    let mut pieces = (0..events.len()).step_by(EVENTS_PER_PIECE).map(encode);
    let mut under_way: VecDeque<_> = pieces.by_ref().take(2 * pool.threads()).collect();
    while let Some(next) = under_way.pop_front() {
        under_way.extend(pieces.next());
        let (piece, encoded) = next.wait()?;
        writer.write_since(began, &piece, encoded, &[])?;
    }
    Ok(())
}
