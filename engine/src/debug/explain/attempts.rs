//! A rule's matches and near misses, each from its first event to its end.

use std::{collections::HashMap, ops::Range};

use weir_core::{
    event::{GroupKey, Key, Micros, Moment, json},
    fault::RunError,
};
use weir_node::{Happening, Note};

use super::{came_later, scan};
use crate::debug::{
    Event,
    position::{Incoming, group_keys, incoming},
    replay::Replays,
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

#[derive(Default)]
struct Collected {
    attempts: Vec<Attempt>,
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
    let plan = &replays.plan;
    let mut run = replays.run_up_to(Moment::due(times.start).key(), None, &mut |_| {})?;
    run.set_tracing(true);
    let mut found = Collected::default();
    let mut events_after = 0;
    scan(&mut run, limit, |step| {
        let Some(outcome) = step.outcome(node) else { return false };
        let arrived: Vec<_> = incoming(plan, step, node).into_iter().zip(group_keys(plan, step, node)).collect();
        for note in &outcome.outputs.notes {
            let Some(first) = note.events.iter().min().filter(|_| note.what != Happening::Dropped) else { continue };
            let in_step =
                first.arrival.checked_sub(step.first_arrival(node)).and_then(|index| arrived.get(index as usize));
            if let Some((event, group)) = in_step
                && found.attempts.len() < most
                && times.contains(&first.key.time)
                && key.is_none_or(|key| has_key(*event, group, key))
            {
                found.begin(first.arrival, *event, group);
            }
            found.mark(first.arrival, note);
        }
        arrived.iter().for_each(|(event, group)| found.hear_from(group, event.key().time));
        let is_past = step.through().time >= times.end || found.attempts.len() >= most;
        events_after += if is_past { arrived.len() } else { 0 };
        is_past
            && (events_after > EVENTS_AFTER_RANGE
                || found.expired.is_empty() && !found.attempts.iter().any(Attempt::is_open))
    })?;
    found.attempts.sort_by_key(|attempt| attempt.first.id);
    Ok(found.attempts)
}

fn has_key(event: Incoming<'_>, group: &GroupKey, key: &str) -> bool {
    if !group.bytes().is_empty() {
        return group.to_string() == key;
    }
    json::members(&event.batch.json(event.row)).any(|(_, text)| json::value(text).to_string() == key)
}

impl Collected {
    fn begin(&mut self, arrival: u64, event: Incoming<'_>, group: &GroupKey) {
        self.by_arrival.entry(arrival).or_insert_with(|| {
            let first = Event::of(event.wire, event.batch, event.row);
            self.attempts.push(Attempt { key: group.to_string(), first, events: 0, marks: Vec::new() });
            (self.attempts.len() - 1, group.clone())
        });
    }

    fn mark(&mut self, arrival: u64, note: &Note) {
        let Some((index, group)) = self.by_arrival.get(&arrival) else { return };
        let attempt = &mut self.attempts[*index];
        attempt.events = attempt.events.max(note.events.len());
        // The latest mark says how it stands, so it is the one before that gives way.
        attempt.marks.truncate(MAX_MARKS - 1);
        attempt.marks.push(Mark { time: note.at.time, what: note.what, reason: note.reason.clone() });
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
