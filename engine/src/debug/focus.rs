//! The event that the debugger stands at.

use weir_core::{
    event::{Batch, json},
    expr::{self, Ast, Dialect, Node},
};
use weir_node::Cause;

use super::{
    Event,
    position::{Incoming, Position, incoming},
    replay::Slice,
    trigger::compile,
};
use crate::plan::{Plan, PlanNode, PortName};

/// A window that closes can bring a node thousands of events at once.
const MAX_SHOWN: usize = 50;

/// What one node has just done.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Focus {
    /// The node's id.
    pub node: String,
    /// The event time, in microseconds since 1970.
    pub time: i64,
    /// What it took, and from where: nothing for a source or a timer.
    pub before: Vec<(PortName, Event)>,
    /// What it gave, if anything. Each of several results is a stop of its own.
    pub after: Option<(PortName, Event)>,
    /// Its decisions, in plain words.
    pub notes: Vec<String>,
    /// Each part of the node's expressions that can be worked out from the event alone, and its value.
    pub parts: Vec<(String, String)>,
    /// Each watch expression, and its value on the result or else on the event taken; or why it has none.
    pub watches: Vec<(String, Result<String, String>)>,
}

impl Focus {
    pub(super) fn at(position: Position, slice: &Slice, plan: &Plan, watches: &[String]) -> Option<Focus> {
        let node = plan.nodes.get(position.node)?;
        let step = slice.step_of(position.node)?;
        let outputs = &step.outcome(position.node)?.outputs;
        let given = plan.ports_of(position.node).filter_map(|wire| Some((wire, step.batch(wire)?)));
        let mut given = given.flat_map(|(wire, batch)| (0..batch.len()).map(move |row| Incoming { wire, batch, row }));
        let result = given.nth(position.ordinal);

        let mut taken = incoming(plan, step, position.node);
        if let Some(causes) = result.and_then(|result| outputs.causes[result.wire.port].get(result.row)) {
            let latest = causes.iter().filter_map(|cause| match cause {
                Cause::Event(event) | Cause::Group { last: event, .. } | Cause::Among { last: event, .. } => {
                    Some(event.arrival)
                }
                _ => None,
            });
            let in_step = latest.filter_map(|arrival| arrival.checked_sub(step.first_arrival(position.node)));
            taken = in_step.filter_map(|index| taken.get(index as usize).copied()).collect();
        }
        let show = |event: &Incoming<'_>| (plan.name_of(event.wire), Event::of(event.wire, event.batch, event.row));
        let subjects: Vec<Batch> =
            result.iter().chain(taken.first()).map(|event| event.batch.slice(event.row..event.row + 1)).collect();
        let watch = |text: &String| {
            let values = subjects.iter().map(|event| value_of(text, event, node));
            (text.clone(), values.reduce(|first, second| first.or(second)).unwrap_or(Err("no event here".to_owned())))
        };
        Some(Focus {
            node: node.id.clone(),
            time: position.key.time,
            before: taken.iter().take(MAX_SHOWN).map(show).collect(),
            after: result.as_ref().map(show),
            notes: outputs.notes.iter().take(MAX_SHOWN).map(|note| note.reason.clone()).collect(),
            parts: subjects.last().filter(|_| !taken.is_empty()).map(|event| parts(node, event)).unwrap_or_default(),
            watches: watches.iter().map(watch).collect(),
        })
    }
}

/// `event` is a batch of one.
fn value_of(text: &str, event: &Batch, node: &PlanNode) -> Result<String, String> {
    let evaluated = compile(text, event.schema(), &node.params, false)?.evaluate(event);
    evaluated.get(0).map(|value| json::text_of(&value)).map_err(str::to_owned)
}

fn parts(node: &PlanNode, event: &Batch) -> Vec<(String, String)> {
    let mut parts: Vec<(String, String)> = Vec::new();
    for text in &node.expressions {
        let Ok(whole) = expr::parse(text, Dialect::Sql, &node.params) else { continue };
        whole.walk(&mut |part: &Ast| {
            let source = part.source(text);
            let is_constant = matches!(part.node, Node::Literal(_) | Node::Duration(_));
            let is_wanted = !is_constant && parts.len() < MAX_SHOWN && parts.iter().all(|(known, _)| known != source);
            if is_wanted && let Ok(value) = value_of(source, event, node) {
                parts.push((source.to_owned(), value));
            }
            // The root of a path is the whole object, which says nothing more.
            !matches!(part.node, Node::Member(..))
        });
    }
    parts
}
