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

/// The event at `index` of some ports merged. `passed` counts the events before it, and goes on from earlier editions.
pub fn nth_event(replays: &Replays, wires: &[Wire], index: u64, passed: &mut u64) -> Result<Option<EventId>, RunError> {
    let mut found = None;
    scan(&mut replays.run_short_of(Key::MIN, None)?, Key::MAX, |step| {
        let batches: Vec<_> = wires.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))).collect();
        let count = batches.iter().map(|(_, batch)| batch.len() as u64).sum::<u64>();
        if index < *passed + count {
            let order = merge_order(&batches.iter().map(|(_, batch)| batch.keys()).collect::<Vec<_>>());
            let (part, row) = order[(index - *passed) as usize];
            found = Some(EventId::of(batches[part].0, batches[part].1, row));
        }
        *passed += count;
        found.is_some()
    })?;
    Ok(found)
}

pub fn event_at_line(replays: &Replays, node: usize, line: u64) -> Result<Option<EventId>, RunError> {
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
    Ok(found)
}

/// Hands `look` the events of some ports from the start up to `end`, in order, until it says that it has seen enough.
/// True in that case.
pub fn read_through(
    replays: &Replays,
    wires: &[Wire],
    end: Position,
    mut look: impl FnMut(Vec<Event>) -> bool,
) -> Result<bool, RunError> {
    scan(&mut replays.run_short_of(Key::MIN, None)?, end.key, |step| {
        let mut events = Vec::new();
        for (wire, batch) in wires.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))) {
            let count = batch.keys().partition_point(|key| *key <= end.through(wire.node));
            events.extend((0..count).map(|row| Event::of(wire, batch, row)));
        }
        events.sort_by_key(|event| event.id.key);
        look(events)
    })
}
