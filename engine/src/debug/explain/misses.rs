//! Why nothing came out: what each node held back, and how near it came to a result.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    ops::Range,
};

use weir_core::{
    event::{GroupKey, Key, Micros, Moment},
    fault::RunError,
};
use weir_node::{Cause, Happening, Margin, Note};

use super::{
    Attempt,
    attempts::{Collected, is_about_match},
    follow::trouble_of,
    partners::{self, Awaited},
    scan,
    values::Teller,
};
use crate::{
    debug::{
        EventId,
        position::{Incoming, group_keys, has_key, incoming},
        replay::Replays,
        trigger::{is_result, is_trouble},
    },
    plan::Plan,
    runtime::Step,
};

/// How many of a rule's attempts, or of a join's events without a partner, are compared to find the nearest.
const MOST_COMPARED: usize = 100_000;
/// How many of the latest events of a node are remembered, so that a later note can be traced to them.
const EVENTS_REMEMBERED: usize = 500_000;
/// How far past the range of time a node is followed, in events, to see what became of those that it still held.
const EVENTS_AFTER_RANGE: usize = 200_000;

/// What one node did with the events in question.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Misses {
    /// The node's id.
    pub node: String,
    /// How many of those events reached it, or were read by it.
    pub events: u64,
    /// How many results it made of them.
    pub results: u64,
    /// How many events, windows and matches gave no result.
    pub missed: u64,
    /// Those that came nearest to one, the nearest first. Unless a key was asked about, each key has one at most.
    pub nearest: Vec<Miss>,
    /// Whether there were too many to compare them all, so that `nearest` are the nearest of the earliest.
    pub is_partial: bool,
}

/// An event, a window or a match that gave no result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Miss {
    /// The `by` values, joined with ", ".
    pub key: String,
    /// When the node decided, in microseconds since 1970.
    pub time: i64,
    /// Why, with the values that decided it.
    pub reason: String,
    /// The event that it is about. For a match this is its first, and for a window its last.
    pub event: Option<EventId>,
    /// Whether it is a match that was still waiting when last heard of.
    pub is_open: bool,
    gap: f64,
}

/// Which events to look at.
#[derive(Clone)]
pub struct Question<'a> {
    /// The nodes to ask, by their places in the plan.
    pub nodes: Vec<usize>,
    pub key: Option<&'a str>,
    pub times: Range<Micros>,
    pub most: usize,
}

impl Misses {
    /// Adds the answer of the same node for a later stretch of time.
    pub(in crate::debug) fn merge(&mut self, later: Misses, question: &Question<'_>) {
        self.events += later.events;
        self.results += later.results;
        self.missed += later.missed;
        self.is_partial |= later.is_partial;
        self.nearest.extend(later.nearest);
        self.keep_nearest(question);
    }

    fn keep_nearest(&mut self, question: &Question<'_>) {
        self.nearest.sort_by(|a, b| a.gap.total_cmp(&b.gap).then(a.time.cmp(&b.time)));
        let mut seen = HashSet::new();
        self.nearest.retain(|miss| question.key.is_some() || miss.key.is_empty() || seen.insert(miss.key.clone()));
        self.nearest.truncate(question.most);
    }
}

/// An event in question that has reached a node.
struct Arrived {
    arrival: u64,
    id: EventId,
    group: GroupKey,
}

/// Follows one node through a traced run.
struct Listener<'a> {
    node: usize,
    question: &'a Question<'a>,
    has_key: fn(Incoming<'_>, &GroupKey, &str) -> bool,
    teller: Teller,
    found: Misses,
    arrived: VecDeque<Arrived>,
    attempts: Collected<'a>,
    unpartnered: Vec<(Miss, Awaited)>,
    events_after: usize,
}

/// The answers of the nodes in question, in their order.
pub fn misses(replays: &Replays, question: &Question<'_>) -> Result<Vec<Misses>, RunError> {
    let plan = &*replays.plan;
    let mut run = replays.run_up_to(Moment::due(question.times.start).key(), None, &mut |_| {})?;
    run.set_tracing(true);
    let mut listeners: Vec<_> = question.nodes.iter().map(|node| Listener::new(plan, *node, question)).collect();
    let mut is_done = vec![false; listeners.len()];
    scan(&mut run, Key::MAX, |step| {
        for (listener, is_done) in listeners.iter_mut().zip(&mut is_done) {
            *is_done = *is_done || listener.read(plan, step);
        }
        is_done.iter().all(|is_done| *is_done)
    })?;
    listeners.into_iter().map(|listener| listener.finish(replays)).collect()
}

/// Across several nodes, a key is also looked for among the fields of a node that groups by something else.
fn mentions_key(event: Incoming<'_>, group: &GroupKey, key: &str) -> bool {
    has_key(event, group, key) || !group.bytes().is_empty() && has_key(event, &GroupKey::default(), key)
}

impl<'a> Listener<'a> {
    fn new(plan: &Plan, node: usize, question: &'a Question<'a>) -> Listener<'a> {
        Listener {
            node,
            question,
            has_key: if question.nodes.len() > 1 { mentions_key } else { has_key },
            teller: Teller::new(&plan.nodes[node]),
            found: Misses { node: plan.nodes[node].id.clone(), ..Misses::default() },
            arrived: VecDeque::new(),
            attempts: Collected::new(node, question.key, question.times.clone(), MOST_COMPARED),
            unpartnered: Vec::new(),
            events_after: 0,
        }
    }

    fn is_wanted(&self, event: Incoming<'_>, group: &GroupKey) -> bool {
        self.question.times.contains(&event.key().time)
            && self.question.key.is_none_or(|key| (self.has_key)(event, group, key))
    }

    /// True once later steps can add nothing.
    fn read(&mut self, plan: &Plan, step: &Step) -> bool {
        let Some(outcome) = step.outcome(self.node) else { return false };
        let is_past = step.through().time >= self.question.times.end;
        if plan.nodes[self.node].source().is_some() {
            self.read_source(plan, step);
            return is_past;
        }
        let events: Vec<_> =
            incoming(plan, step, self.node).into_iter().zip(group_keys(plan, step, self.node)).collect();
        self.events_after += if is_past { events.len() } else { 0 };
        for ((event, group), arrival) in events.iter().zip(step.first_arrival(self.node)..) {
            if self.is_wanted(*event, group) {
                self.found.events += 1;
                self.arrived.push_back(Arrived { arrival, id: event.id(), group: group.clone() });
            }
        }
        self.read_outputs(plan, step);
        outcome.outputs.notes.iter().for_each(|note| self.read_note(note, &events));
        if plan.nodes[self.node].kind.happenings.iter().any(|what| is_about_match(*what)) {
            self.attempts.read(plan, step, self.has_key);
        }
        self.arrived.drain(..self.arrived.len().saturating_sub(EVENTS_REMEMBERED));
        is_past && (plan.nodes[self.node].state.is_none() || self.events_after > EVENTS_AFTER_RANGE)
    }

    fn read_source(&mut self, plan: &Plan, step: &Step) {
        for (wire, batch) in plan.ports_of(self.node).filter_map(|wire| Some((wire, step.batch(wire)?))) {
            for event in (0..batch.len()).map(|row| Incoming { wire, batch, row }) {
                if self.is_wanted(event, &GroupKey::default()) {
                    self.found.events += 1;
                    match trouble_of(plan, event) {
                        Some(reason) => self.add(Miss::of(None, Some(event.id()), event.key().time, reason)),
                        None => self.found.results += 1,
                    }
                }
            }
        }
    }

    /// Counts the results of the events in question, and takes those that failed for misses.
    fn read_outputs(&mut self, plan: &Plan, step: &Step) {
        let causes = step.outcome(self.node).map_or(&[][..], |outcome| &outcome.outputs.causes);
        for (wire, causes) in plan.ports_of(self.node).zip(causes) {
            let Some(batch) = step.batch(wire).filter(|_| is_result(plan, wire) || is_trouble(plan, wire)) else {
                continue;
            };
            for (row, causes) in causes.iter().enumerate() {
                let inputs = causes.iter().filter_map(|cause| match cause {
                    Cause::Event(event) | Cause::Group { last: event, .. } | Cause::Among { last: event, .. } => {
                        Some(event.arrival)
                    }
                    _ => None,
                });
                let Some(input) = inputs.filter_map(|arrival| self.find(arrival)).next() else { continue };
                let event = Incoming { wire, batch, row };
                match trouble_of(plan, event) {
                    None => self.found.results += 1,
                    // A node that sends an event to `late` says why in a note.
                    Some(_) if plan.name_of(wire).port == weir_node::LATE => {}
                    Some(reason) => self.add(Miss::of(Some(&input.group), Some(input.id), event.key().time, reason)),
                }
            }
        }
    }

    fn read_note(&mut self, note: &Note, events: &[(Incoming<'_>, GroupKey)]) {
        let about = match note.what {
            Happening::WindowClosed if note.margin.is_some() => note.events.iter().rev().collect(),
            Happening::PairRefused => note.events.iter().collect(),
            Happening::Dropped => Vec::from_iter(note.events.first()),
            _ => return,
        };
        let event = about.iter().find_map(|event| self.find(event.arrival));
        // A window that had no events has no key to tell, and neither has one whose events are long forgotten.
        if event.is_none() && (self.question.key.is_some() || !self.question.times.contains(&note.at.time)) {
            return;
        }
        let group = event.map(|event| &event.group);
        let mut miss = Miss::of(group, event.map(|event| event.id), note.at.time, self.teller.reason(note, events));
        if let Some(awaited) = group.and_then(|group| Awaited::of(self.node, group, note.margin)) {
            self.found.missed += 1;
            match self.unpartnered.len() < MOST_COMPARED {
                true => self.unpartnered.push((miss, awaited)),
                false => self.found.is_partial = true,
            }
            return;
        }
        if let Some(Margin::Gap(gap)) = note.margin {
            miss.gap = gap;
        }
        self.add(miss);
        // Either event of a refused pair may still find a partner, and is counted if it doesn't.
        self.found.missed -= u64::from(note.what == Happening::PairRefused);
    }

    fn find(&self, arrival: u64) -> Option<&Arrived> {
        self.arrived.get(self.arrived.binary_search_by_key(&arrival, |event| event.arrival).ok()?)
    }

    fn add(&mut self, miss: Miss) {
        self.found.missed += 1;
        self.found.nearest.push(miss);
        if self.found.nearest.len() > self.question.most.saturating_mul(2).saturating_add(1000) {
            self.found.keep_nearest(self.question);
        }
    }

    fn finish(mut self, replays: &Replays) -> Result<Misses, RunError> {
        let awaited: Vec<_> = self.unpartnered.iter().map(|(_, awaited)| awaited).collect();
        for (shortfall, (miss, _)) in partners::nearest(replays, &awaited)?.into_iter().zip(self.unpartnered) {
            let reason = format!("{}; {}", shortfall.reason, miss.reason);
            self.found.nearest.push(Miss { reason, gap: shortfall.gap, ..miss });
        }
        let attempts = self.attempts.attempts;
        self.found.is_partial |= attempts.len() >= MOST_COMPARED;
        let mut has_fired = HashMap::<&str, bool>::new();
        attempts.iter().for_each(|attempt| *has_fired.entry(&attempt.key).or_default() |= attempt.has_fired());
        for attempt in attempts.iter().filter(|attempt| !attempt.has_fired()) {
            self.found.missed += 1;
            self.found.nearest.extend(Miss::of_attempt(attempt, has_fired[attempt.key.as_str()]));
        }
        self.found.keep_nearest(self.question);
        Ok(self.found)
    }
}

impl Miss {
    /// One whose nearness is unknown, which goes after those that have a margin.
    fn of(group: Option<&GroupKey>, event: Option<EventId>, time: Micros, reason: String) -> Miss {
        let key = group.map(GroupKey::to_string).unwrap_or_default();
        Miss { key, time, reason, event, is_open: false, gap: f64::MAX }
    }

    /// The more events an attempt held, the nearer it came.
    fn of_attempt(attempt: &Attempt, has_key_fired: bool) -> Option<Miss> {
        let last = attempt.marks.last()?;
        // A key that fired leaves a tail of misses, which are the less likely to be what is looked for.
        let held = attempt.events as f64 - if has_key_fired { 0.5 } else { 0.0 };
        Some(Miss {
            key: attempt.key.clone(),
            time: last.time,
            reason: last.reason.clone(),
            event: Some(attempt.first.id),
            is_open: attempt.is_open(),
            gap: 1.0 / (1.0 + held),
        })
    }
}
