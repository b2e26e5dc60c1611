//! From an event forwards: what it went into, and where and why it went no further.

use std::collections::{BTreeMap, HashSet};

use weir_core::{
    event::{Batch, GroupKey, Key, Micros, time::format_duration},
    fault::RunError,
};
use weir_node::{Behaviour, Cause, ERRORS, Happening, LATE};

use super::{came_later, scan, why::is_in};
use crate::{
    debug::{
        Event, EventId,
        position::{group_keys, incoming},
        replay::Replays,
    },
    plan::{Plan, PortName, Wire},
    runtime::Step,
};

/// One event in a running total goes into every later result.
const MAX_STAGES: usize = 500;

/// What became of an event, in the order it happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Journey {
    /// What each node did with it.
    pub stages: Vec<Stage>,
    /// False if the search gave up while more could still come of the event.
    pub is_complete: bool,
}

/// One thing that a node did with the event, or with something made from it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stage {
    /// The node's id.
    pub node: String,
    /// The event time, in microseconds since 1970.
    pub time: i64,
    /// What it gave.
    pub result: Option<(PortName, Event)>,
    /// What it decided, if not simply to give that. Late and failed events count as dropped.
    pub what: Option<Happening>,
    /// In plain words; empty for a plain result.
    pub reason: String,
}

struct Follower<'a> {
    plan: &'a Plan,
    start: EventId,
    /// By node, the arrivals that stem from the event, and their group keys.
    touched: Vec<BTreeMap<u64, GroupKey>>,
    /// Matches that expired: the stage that says so, and the node and key to listen for.
    expired: Vec<(usize, usize, GroupKey)>,
    stages: Vec<(Key, Stage)>,
}

pub fn follow(replays: &Replays, event: EventId, patience: u64) -> Result<Journey, RunError> {
    replays.check_reaches(event.key)?;
    let plan = &*replays.plan;
    let touched = vec![BTreeMap::new(); plan.nodes.len()];
    let mut follower = Follower { plan, start: event, touched, expired: Vec::new(), stages: Vec::new() };
    let mut run = replays.run_up_to(event.key, None, &mut |_| {})?;
    run.set_tracing(true);
    let mut read = 0;
    let mut is_spent = false;
    let stopped_early = scan(&mut run, Key::MAX, |step| {
        follower.read(step);
        let sources = step.outcomes().filter(|(node, _)| plan.nodes[*node].source().is_some());
        read +=
            sources.flat_map(|(_, outcome)| outcome.outputs.batches.iter().flatten()).map(Batch::len).sum::<usize>();
        is_spent = !follower.stages.is_empty() && !follower.is_held();
        is_spent || read as u64 > patience || follower.stages.len() >= MAX_STAGES
    })?;
    if follower.stages.is_empty() {
        return Err(RunError::new("this run has no such event"));
    }
    follower.stages.sort_by_key(|(key, _)| *key);
    let is_complete = (is_spent || !stopped_early) && follower.stages.len() <= MAX_STAGES;
    Ok(Journey { stages: follower.stages.into_iter().take(MAX_STAGES).map(|(_, stage)| stage).collect(), is_complete })
}

impl Follower<'_> {
    /// Whether some node may still remember the event.
    fn is_held(&self) -> bool {
        let nodes = self.plan.nodes.iter().zip(&self.touched);
        nodes.into_iter().any(|(node, touched)| matches!(node.behaviour, Behaviour::Operator(_)) && !touched.is_empty())
    }

    fn read(&mut self, step: &Step) {
        let mut stemming: HashSet<(Wire, usize)> = HashSet::new();
        for (node, outcome) in step.outcomes() {
            if node == self.start.wire.node
                && let Some((batch, row)) = self.start.locate(step)
            {
                stemming.insert((self.start.wire, row));
                self.add_result(self.start.wire, batch, row);
            }
            if stemming.is_empty() && self.touched[self.plan.maker_of(node)].is_empty() {
                continue;
            }
            let arrived: Vec<_> =
                incoming(self.plan, step, node).into_iter().zip(group_keys(self.plan, step, node)).collect();
            for ((event, group), arrival) in arrived.iter().zip(step.first_arrival(node)..) {
                if stemming.contains(&(event.wire, event.row)) {
                    self.touched[node].insert(arrival, group.clone());
                    if self.plan.nodes[node].ports.is_empty() {
                        self.add(node, event.key(), None, None, "it reached this sink".to_owned());
                    }
                }
            }
            for note in &outcome.outputs.notes {
                // An event is dropped on its own account; any others named are context.
                let about = if note.what == Happening::Dropped {
                    note.events.get(..1).unwrap_or_default()
                } else {
                    &note.events
                };
                let Some(group) = about.iter().find_map(|event| self.touched[node].get(&event.arrival)) else {
                    continue;
                };
                if note.what == Happening::MatchExpired && !group.bytes().is_empty() {
                    self.expired.push((self.stages.len(), node, group.clone()));
                }
                self.add(node, note.at, None, Some(note.what), note.reason.clone());
            }
            self.expired.retain(|(stage, at, key)| {
                let (expiry, Stage { reason, .. }) = &mut self.stages[*stage];
                let next = arrived.iter().find(|(event, group)| *at == node && group == key && event.key() >= *expiry);
                next.map(|(event, _)| *reason += &came_later(event.key().time - expiry.time)).is_none()
            });
            for (wire, causes) in self.plan.ports_of(node).zip(&outcome.outputs.causes) {
                let Some(batch) = step.batch(wire) else { continue };
                for (row, causes) in causes.iter().enumerate() {
                    if self.stages.len() <= MAX_STAGES && causes.iter().any(|cause| self.stems_from_event(node, cause))
                    {
                        stemming.insert((wire, row));
                        self.add_result(wire, batch, row);
                    }
                }
            }
        }
    }

    fn stems_from_event(&self, node: usize, cause: &Cause) -> bool {
        match cause {
            Cause::Event(event) => self.touched[self.plan.maker_of(node)].contains_key(&event.arrival),
            Cause::Group { key, first, last } => {
                self.touched[node].range(first.arrival..=last.arrival).any(|(_, group)| is_in(key, group))
            }
            _ => false,
        }
    }

    fn add_result(&mut self, wire: Wire, batch: &Batch, row: usize) {
        let node = &self.plan.nodes[wire.node];
        let port = self.plan.name_of(wire);
        let lateness = |by: Micros| format!("it arrived {} too late", format_duration(by));
        let reason = match port.port.as_str() {
            LATE => node
                .source()
                .and_then(|source| source.lateness(batch, row))
                .map_or("it arrived too late".to_owned(), lateness),
            ERRORS => batch.column(batch.schema().fields.len() - 1).get(row).to_string(),
            _ => String::new(),
        };
        let what = (!reason.is_empty()).then_some(Happening::Dropped);
        self.add(wire.node, batch.keys()[row], Some((port, Event::of(wire, batch, row))), what, reason);
    }

    fn add(
        &mut self,
        node: usize,
        key: Key,
        result: Option<(PortName, Event)>,
        what: Option<Happening>,
        reason: String,
    ) {
        self.stages.push((key, Stage { node: self.plan.nodes[node].id.clone(), time: key.time, result, what, reason }));
    }
}
