//! From an event forwards: what it went into, and where and why it went no further.

use std::collections::{BTreeMap, HashSet};

use weir_core::{
    event::{Batch, GroupKey, Key, Micros, time::format_duration},
    fault::RunError,
};
use weir_node::{Behaviour, Cause, ERRORS, Happening, LATE, Note, Trail};

use super::{
    came_later,
    partners::{self, Awaited},
    scan,
    values::Teller,
    why::is_in,
};
use crate::{
    debug::{
        Event, EventId,
        position::{Incoming, group_keys, incoming},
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
    /// By node, the later arrivals that have the key of one of those.
    of_same_key: Vec<HashSet<u64>>,
    /// Matches that expired: the stage that says so, and the node and key to listen for.
    expired: Vec<(usize, usize, GroupKey)>,
    /// Events that found no partner: the stage that says so, and what they waited for.
    unpartnered: Vec<(usize, Awaited)>,
    /// The trails that have nothing from the event.
    unrelated: HashSet<Trail>,
    stages: Vec<(Key, Stage)>,
}

pub fn follow(replays: &Replays, event: EventId, patience: u64) -> Result<Journey, RunError> {
    replays.check_reaches(event)?;
    let plan = &*replays.plan;
    let touched = vec![BTreeMap::new(); plan.nodes.len()];
    let mut follower = Follower {
        plan,
        start: event,
        touched,
        of_same_key: vec![HashSet::new(); plan.nodes.len()],
        expired: Vec::new(),
        unpartnered: Vec::new(),
        unrelated: HashSet::new(),
        stages: Vec::new(),
    };
    let mut run = replays.run_up_to(event.key, None, &mut |_| {})?;
    run.set_tracing(true);
    run.keep_trails();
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
    let awaited: Vec<_> = follower.unpartnered.iter().map(|(_, awaited)| awaited).collect();
    for (nearest, (stage, _)) in partners::nearest(replays, &awaited)?.into_iter().zip(&follower.unpartnered) {
        let reason = &mut follower.stages[*stage].1.reason;
        *reason = format!("{}; {reason}", nearest.reason);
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
            if let Some(start) = self.touched[node].keys().next() {
                let later = arrived.iter().zip(step.first_arrival(node)..).filter(|(_, arrival)| arrival >= start);
                let own = later.filter(|((_, group), _)| self.touched[node].values().any(|own| own == group));
                self.of_same_key[node].extend(own.map(|(_, arrival)| arrival));
            }
            for note in &outcome.outputs.notes {
                // An event is dropped on its own account; any others named are context.
                let about = if note.what == Happening::Dropped {
                    note.events.get(..1).unwrap_or_default()
                } else {
                    &note.events
                };
                let named = about.iter().find_map(|event| self.touched[node].get(&event.arrival));
                let Some(group) = &named.or_else(|| self.member_of_window(node, note)).cloned() else { continue };
                self.unpartnered
                    .extend(Awaited::of(node, group, note.margin).map(|awaited| (self.stages.len(), awaited)));
                if note.what == Happening::MatchExpired && !group.bytes().is_empty() {
                    self.expired.push((self.stages.len(), node, group.clone()));
                }
                let reason = Teller::new(&self.plan.nodes[node]).reason(note, &arrived);
                self.add(node, note.at, None, Some(note.what), reason);
            }
            self.expired.retain(|(stage, at, key)| {
                let (expiry, Stage { reason, .. }) = &mut self.stages[*stage];
                let next = arrived.iter().find(|(event, group)| *at == node && group == key && event.key() >= *expiry);
                next.map(|(event, _)| *reason += &came_later(event.key().time - expiry.time)).is_none()
            });
            for (wire, causes) in self.plan.ports_of(node).zip(&outcome.outputs.causes) {
                let Some(batch) = step.batch(wire) else { continue };
                for (row, causes) in causes.iter().enumerate() {
                    if self.stages.len() <= MAX_STAGES && self.any_stems_from_event(node, causes) {
                        stemming.insert((wire, row));
                        self.add_result(wire, batch, row);
                    }
                }
            }
        }
    }

    /// A window that closes names only its first and last events, so one in between is known by its key.
    fn member_of_window(&self, node: usize, note: &Note) -> Option<&GroupKey> {
        let (Happening::WindowClosed, [first, last]) = (note.what, &note.events[..]) else { return None };
        let between = self.touched[node].range(first.arrival..=last.arrival.max(first.arrival));
        between.map(|(_, group)| group).next().filter(|_| self.of_same_key[node].contains(&last.arrival))
    }

    fn any_stems_from_event(&mut self, node: usize, causes: &[Cause]) -> bool {
        let plain = Trail::unfold(causes, &mut self.unrelated);
        let stems = plain.iter().any(|cause| self.stems_from_event(node, cause));
        if stems {
            // Some of those that were just visited lead to the event.
            self.unrelated.clear();
        }
        stems
    }

    fn stems_from_event(&self, node: usize, cause: &Cause) -> bool {
        match cause {
            Cause::Event(event) => self.touched[self.plan.maker_of(node)].contains_key(&event.arrival),
            Cause::Group { key, first, last } => {
                self.touched[node].range(first.arrival..=last.arrival).any(|(_, group)| is_in(key, group))
            }
            Cause::Among { first, last } => self.touched[node].range(first.arrival..=last.arrival).next().is_some(),
            _ => false,
        }
    }

    fn add_result(&mut self, wire: Wire, batch: &Batch, row: usize) {
        let port = self.plan.name_of(wire);
        let reason = trouble_of(self.plan, Incoming { wire, batch, row }).unwrap_or_default();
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

/// Why an event is on a `late` or an `errors` port, if it is.
pub(super) fn trouble_of(plan: &Plan, Incoming { wire, batch, row }: Incoming<'_>) -> Option<String> {
    let node = &plan.nodes[wire.node];
    let lateness = |by: Micros| format!("it arrived {} too late", format_duration(by));
    match node.port_names[wire.port].as_str() {
        LATE => {
            let by = node.source().and_then(|source| source.lateness(batch, row));
            Some(by.map_or("it arrived too late".to_owned(), lateness))
        }
        ERRORS => Some(batch.column(batch.schema().fields.len() - 1).get(row).to_string()),
        _ => None,
    }
}
