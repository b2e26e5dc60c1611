//! Names for events and for places in a run, which hold in every replay alike.

use std::{ops::Range, sync::Arc};

use weir_core::{
    chance::Probability,
    event::{Batch, GroupKey, Key, json, merge_order},
};
use weir_node::{Behaviour, Inputs};

use crate::{
    plan::{Pipeline, Plan, PortName, Wire},
    runtime::Step,
};

/// Names one event on one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventId {
    pub(super) key: Key,
    pub(super) wire: Wire,
    /// Among that port's events of the same key.
    pub(super) ordinal: usize,
}

/// One event on a wire.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Names it in questions to the session, such as why it was made.
    pub id: EventId,
    /// Microseconds since 1970.
    pub time: i64,
    /// Its fields, as a JSON object.
    pub json: Arc<str>,
    /// Present on a port whose events may not have happened.
    pub probability: Option<Probability>,
}

/// A place to stop: `node` has just handled `key`, and later nodes have not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub key: Key,
    pub node: usize,
    /// Which of the node's outputs of that key is in focus, counted over its ports in order.
    pub ordinal: usize,
}

/// The rows of a batch that have this key.
pub fn rows_at(batch: &Batch, key: Key) -> Range<usize> {
    batch.keys().partition_point(|other| *other < key)..batch.keys().partition_point(|other| *other <= key)
}

impl EventId {
    /// `batch` is all that the port gave in one step.
    pub(super) fn of(wire: Wire, batch: &Batch, row: usize) -> EventId {
        let keys = batch.keys();
        let is_first = row == 0 || keys[row - 1] != keys[row];
        EventId { key: keys[row], wire, ordinal: if is_first { 0 } else { row - rows_at(batch, keys[row]).start } }
    }

    /// Its batch and row, if it is in this step.
    pub(super) fn locate(self, step: &Step) -> Option<(&Batch, usize)> {
        let batch = step.batch(self.wire)?;
        Some((batch, rows_at(batch, self.key).nth(self.ordinal)?))
    }

    /// Where the debugger stands when this event, of this step, is in focus.
    pub(super) fn position(self, step: &Step) -> Position {
        let earlier_ports = (0..self.wire.port).filter_map(|port| step.batch(Wire { port, ..self.wire }));
        let earlier: usize = earlier_ports.map(|batch| rows_at(batch, self.key).len()).sum();
        Position { key: self.key, node: self.wire.node, ordinal: earlier + self.ordinal }
    }
}

impl Event {
    pub(super) fn of(wire: Wire, batch: &Batch, row: usize) -> Event {
        Event {
            id: EventId::of(wire, batch, row),
            time: batch.time(row),
            json: batch.json(row).into(),
            probability: batch.probability(row),
        }
    }

    /// Its fields as a row of a table: after `probability()`, if it has one.
    pub fn with_probability(&self) -> Arc<str> {
        self.probability.map_or_else(|| self.json.clone(), |probability| probability.before_fields(&self.json).into())
    }
}

impl Position {
    pub const START: Position = Position::after(Key::MIN);
    pub const END: Position = Position::after(Key::MAX);

    /// Every node has handled the key, and no event is in focus.
    pub const fn after(key: Key) -> Position {
        Position { key, node: usize::MAX, ordinal: 0 }
    }

    pub fn has_focus(self) -> bool {
        self.node != usize::MAX
    }

    /// The last key that `node` has handled.
    pub fn through(self, node: usize) -> Key {
        if node <= self.node { self.key } else { self.key.before() }
    }
}

/// One input event of a node in one step: where it came from.
#[derive(Clone, Copy)]
pub struct Incoming<'s> {
    pub wire: Wire,
    pub batch: &'s Batch,
    pub row: usize,
}

impl Incoming<'_> {
    pub fn key(self) -> Key {
        self.batch.keys()[self.row]
    }

    pub fn id(self) -> EventId {
        EventId::of(self.wire, self.batch, self.row)
    }
}

/// What reached a node in one step, in the order of arrival.
pub fn incoming<'s>(plan: &Plan, step: &'s Step, node: usize) -> Vec<Incoming<'s>> {
    let wires: Vec<(Wire, &Batch)> =
        plan.nodes[node].wires().filter_map(|wire| Some((wire, step.batch(wire)?))).collect();
    let order = merge_order(&wires.iter().map(|(_, batch)| batch.keys()).collect::<Vec<_>>());
    order.into_iter().map(|(part, row)| Incoming { wire: wires[part].0, batch: wires[part].1, row }).collect()
}

/// The events of one input of a join in one step that could be someone's partner, each with its group key.
pub fn possible_partners(plan: &Plan, step: &Step, node: usize, input: usize) -> Vec<(Key, GroupKey)> {
    let inputs = inputs_of(plan, step, node);
    let Behaviour::Operator(operator) = &plan.nodes[node].behaviour else { return Vec::new() };
    let keys = inputs.batches()[input].keys();
    operator.possible_partners(&inputs, input).into_iter().map(|(row, group)| (keys[row], group)).collect()
}

fn inputs_of(plan: &Plan, step: &Step, node: usize) -> Inputs {
    Inputs::new(plan.nodes[node].inputs.iter().map(|input| step.events_on(input)).collect())
}

/// The group key of each event that [`incoming`] gives. They are empty where the node has no keys.
pub fn group_keys(plan: &Plan, step: &Step, node: usize) -> Vec<GroupKey> {
    let inputs = inputs_of(plan, step, node);
    match &plan.nodes[node].behaviour {
        Behaviour::Operator(operator) => operator.group_keys(&inputs),
        _ => vec![GroupKey::default(); inputs.len()],
    }
}

/// Whether an event has this key. A node with `by` has the key of its `group`. Otherwise any field's value counts.
pub fn has_key(event: Incoming<'_>, group: &GroupKey, key: &str) -> bool {
    if !group.bytes().is_empty() {
        return group.to_string() == key;
    }
    json::members(&event.batch.json(event.row)).any(|(_, text)| json::value(text).to_string() == key)
}

#[doc(hidden)]
impl Pipeline {
    /// The running ports that one of a sub-pipeline's outputs stands for.
    pub fn ports_behind(&self, node: &str, port: &str) -> Vec<PortName> {
        let Some((plan, port)) = self.plan.as_ref().zip(self.port(node, port)) else { return Vec::new() };
        port.wires.iter().map(|wire| plan.name_of(*wire)).collect()
    }

    /// The line of its source that an event of this pipeline was read from, if it is a source's event.
    pub fn line_of(&self, event: EventId) -> Option<u64> {
        Some(self.plan.as_ref()?.nodes.get(event.wire.node)?.source()?.origin(event.key.offset()).line)
    }
}
