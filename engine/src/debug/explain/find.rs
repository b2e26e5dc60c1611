//! Finds an event by what users know it by.

use weir_core::{
    event::{Key, merge_order},
    fault::RunError,
};

use super::scan;
use crate::{
    debug::{Event, EventId, position::Position, replay::Replays},
    plan::Wire,
};

/// The Nth event, from 1, of some ports merged.
pub fn nth_event(replays: &Replays, wires: &[Wire], number: u64) -> Result<EventId, RunError> {
    let index = number.checked_sub(1).ok_or_else(|| RunError::new("events are counted from 1"))?;
    let mut passed = 0;
    let mut found = None;
    scan(&mut replays.run_short_of(Key::MIN, None)?, Key::MAX, |step| {
        let batches: Vec<_> = wires.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))).collect();
        let count = batches.iter().map(|(_, batch)| batch.len() as u64).sum::<u64>();
        if index < passed + count {
            let order = merge_order(&batches.iter().map(|(_, batch)| batch.keys()).collect::<Vec<_>>());
            let (part, row) = order[(index - passed) as usize];
            found = Some(EventId::of(batches[part].0, batches[part].1, row));
        }
        passed += count;
        found.is_some()
    })?;
    found.ok_or_else(|| RunError::new(format!("there is no event {number}; it has {passed}")))
}

pub fn event_at_line(replays: &Replays, node: usize, line: u64) -> Result<EventId, RunError> {
    let planned = &replays.plan.nodes[node];
    let is_wanted = |key: &Key| planned.source().is_some_and(|source| source.origin(key.offset()).line == line);
    let mut found = None;
    scan(&mut replays.run_short_of(Key::MIN, None)?, Key::MAX, |step| {
        found = replays.plan.ports_of(node).find_map(|wire| {
            let batch = step.batch(wire)?;
            Some(EventId::of(wire, batch, batch.keys().iter().position(is_wanted)?))
        });
        found.is_some()
    })?;
    let message =
        format!("no event starts at line {line}: it is a header, blank, part of a longer record, or past the end");
    found.ok_or_else(|| RunError::new(message).in_node(&planned.id))
}

/// Hands `look` the events of some ports from the start up to `end`, in order, until it says that it has seen enough.
pub fn read_through(
    replays: &Replays,
    wires: &[Wire],
    end: Position,
    mut look: impl FnMut(Vec<Event>) -> bool,
) -> Result<(), RunError> {
    scan(&mut replays.run_short_of(Key::MIN, None)?, end.key, |step| {
        let mut events = Vec::new();
        for (wire, batch) in wires.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))) {
            let count = batch.keys().partition_point(|key| *key <= end.through(wire.node));
            events.extend((0..count).map(|row| Event::of(wire, batch, row)));
        }
        events.sort_by_key(|event| event.id.key);
        look(events)
    })
    .map(drop)
}
