//! A rule's matches and near misses, each from its first event to its end.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use weir_core::{
    event::{GroupKey, Key, Micros, Moment},
    fault::RunError,
};
use weir_node::{Happening, Note};

use super::{came_later, scan};
use crate::{
    debug::{
        Event,
        position::{Incoming, group_keys, has_key, incoming},
        replay::Replays,
    },
    plan::Plan,
    runtime::Step,
};

/// How far past the range to look for what became of the matches still open, in events that reach the rule.
const EVENTS_AFTER_RANGE: usize = 200_000;
const MAX_MARKS: usize = 200;

/// All that came of one first event at a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The `by` values, joined with ", ".
    pub key: String,
    /// The event that began it.
    pub first: Event,
    /// The most events that it held; the nearest misses are those that didn't fire and held most.
    pub events: usize,
    /// In order.
    pub marks: Vec<Mark>,
}

/// One thing that happened to an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// The event time, in microseconds since 1970.
    pub time: i64,
    /// Whether it started, advanced or ended.
    pub what: Happening,
    /// Why, in the rule's own words.
    pub reason: String,
}

impl Attempt {
    /// Whether it became a match.
    pub fn has_fired(&self) -> bool {
        self.marks.iter().any(|mark| mark.what == Happening::MatchFired)
    }

    /// Whether it was still waiting when last heard of.
    pub fn is_open(&self) -> bool {
        self.marks.last().is_some_and(|mark| matches!(mark.what, Happening::MatchStarted | Happening::MatchAdvanced))
    }
}

pub(super) fn is_about_match(what: Happening) -> bool {
    !matches!(what, Happening::Dropped | Happening::WindowClosed | Happening::PairRefused)
}

/// Gathers one rule's attempts from the steps of a traced run.
pub(super) struct Collected<'a> {
    node: usize,
    key: Option<&'a str>,
    times: Range<Micros>,
    most: usize,
    events_after: usize,
    pub attempts: Vec<Attempt>,
    /// By the arrival of the first event: its attempt, and its key.
    by_arrival: HashMap<u64, (usize, GroupKey)>,
    /// By key, the attempts that expired since it was last heard from, each with that mark.
    expired: HashMap<GroupKey, Vec<(usize, usize)>>,
}

/// Nothing after `limit` is looked at.
pub fn attempts(
    replays: &Replays,
    node: usize,
    key: Option<&str>,
    times: Range<Micros>,
    limit: Key,
    most: usize,
) -> Result<Vec<Attempt>, RunError> {
    let mut run = replays.run_up_to(Moment::due(times.start).key(), None, &mut |_| {})?;
    run.set_tracing(true);
    let mut found = Collected::new(node, key, times, most);
    scan(&mut run, limit, |step| found.read(&replays.plan, step, has_key))?;
    found.attempts.sort_by_key(|attempt| attempt.first.id);
    Ok(found.attempts)
}

impl<'a> Collected<'a> {
    pub fn new(node: usize, key: Option<&'a str>, times: Range<Micros>, most: usize) -> Collected<'a> {
        let attempts = Vec::new();
        Collected {
            node,
            key,
            times,
            most,
            events_after: 0,
            attempts,
            by_arrival: HashMap::new(),
            expired: HashMap::new(),
        }
    }

    /// True once later steps can add nothing.
    pub fn read(&mut self, plan: &Plan, step: &Step, has_key: fn(Incoming<'_>, &GroupKey, &str) -> bool) -> bool {
        let node = self.node;
        let Some(outcome) = step.outcome(node) else { return false };
        let arrived: Vec<_> = incoming(plan, step, node).into_iter().zip(group_keys(plan, step, node)).collect();
        let teller = super::values::Teller::new(&plan.nodes[node]);
        for note in outcome.outputs.notes.iter().filter(|note| is_about_match(note.what)) {
            let Some(first) = note.events.iter().min() else { continue };
            let in_step =
                first.arrival.checked_sub(step.first_arrival(node)).and_then(|index| arrived.get(index as usize));
            if let Some((event, group)) = in_step
                && self.attempts.len() < self.most
                && self.times.contains(&first.key.time)
                && self.key.is_none_or(|key| has_key(*event, group, key))
            {
                self.begin(first.arrival, *event, group);
            }
            self.mark(first.arrival, note, || teller.reason(note, &arrived));
        }
        // An event that fails a step's own conditions would not have helped by coming sooner.
        let is_unfit = |note: &&Note| note.what == Happening::Dropped && note.margin.is_some();
        let unfit: HashSet<Key> = outcome.outputs.notes.iter().filter(is_unfit).map(|note| note.at).collect();
        let fitting = arrived.iter().filter(|(event, _)| !unfit.contains(&event.key()));
        fitting.for_each(|(event, group)| self.hear_from(group, event.key().time));
        let is_past = step.through().time >= self.times.end || self.attempts.len() >= self.most;
        self.events_after += if is_past { arrived.len() } else { 0 };
        is_past
            && (self.events_after > EVENTS_AFTER_RANGE
                || self.expired.is_empty() && !self.attempts.iter().any(Attempt::is_open))
    }

    fn begin(&mut self, arrival: u64, event: Incoming<'_>, group: &GroupKey) {
        self.by_arrival.entry(arrival).or_insert_with(|| {
            let first = Event::of(event.wire, event.batch, event.row);
            self.attempts.push(Attempt { key: group.to_string(), first, events: 0, marks: Vec::new() });
            (self.attempts.len() - 1, group.clone())
        });
    }

    fn mark(&mut self, arrival: u64, note: &Note, reason: impl FnOnce() -> String) {
        let Some((index, group)) = self.by_arrival.get(&arrival) else { return };
        let attempt = &mut self.attempts[*index];
        attempt.events = attempt.events.max(note.events.len());
        // The latest mark says how it stands, so it is the one before that gives way.
        attempt.marks.truncate(MAX_MARKS - 1);
        attempt.marks.push(Mark { time: note.at.time, what: note.what, reason: reason() });
        if note.what == Happening::MatchExpired && !group.bytes().is_empty() {
            self.expired.entry(group.clone()).or_default().push((*index, attempt.marks.len() - 1));
        }
    }

    fn hear_from(&mut self, group: &GroupKey, time: Micros) {
        let Some(expired) = self.expired.get_mut(group) else { return };
        expired.retain(|(attempt, mark)| {
            let mark = &mut self.attempts[*attempt].marks[*mark];
            if mark.time <= time {
                mark.reason += &came_later(time - mark.time);
            }
            mark.time > time
        });
        if expired.is_empty() {
            self.expired.remove(group);
        }
    }
}
