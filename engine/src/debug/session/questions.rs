//! Questions about a session's events. Each replays on the caller's thread, and leaves the session where it stands.

use std::ops::Range;

use weir_core::{
    event::Key,
    fault::{RunError, guarded},
    pool::with_full_stack,
};

use super::{Session, Snapshot};
use crate::{
    debug::{
        Attempt, Event, EventId, Explanation, Journey, explain,
        replay::Replays,
        trigger::{find_node, find_port},
    },
    plan::Wire,
};

impl Session {
    pub(super) fn ask<T: Send>(
        &self,
        question: impl FnOnce(&Replays) -> Result<T, RunError> + Send,
    ) -> Result<T, RunError> {
        let replays = &*self.replays;
        with_full_stack(|| guarded(|| question(replays)))
    }

    /// Why an event exists: everything that it was made from, back to the sources.
    ///
    /// A window may have millions of inputs. `inputs` picks a page of the event's own, and its length bounds those of
    /// each event further back.
    pub fn why(&self, event: EventId, inputs: Range<usize>) -> Result<Explanation, RunError> {
        self.ask(|replays| explain::why(replays, event, inputs))
    }

    /// What became of an event: all that it went into, and where and why it went no further.
    ///
    /// State may hold an event for any length of time, so this gives up after `patience` more source events.
    pub fn follow(&self, event: EventId, patience: u64) -> Result<Journey, RunError> {
        self.ask(|replays| explain::follow(replays, event, patience))
    }

    /// A rule's matches and near misses that began in a range of event time, in the order they began: at most `most`.
    ///
    /// `key` is the `by` values joined with ", "; for a rule without `by`, any value of the match's first event.
    pub fn attempts(
        &self,
        node: &str,
        key: Option<&str>,
        times: Range<i64>,
        most: usize,
    ) -> Result<Vec<Attempt>, RunError> {
        self.ask(|replays| {
            let node = find_node(&replays.plan, node).map_err(RunError::new)?;
            explain::attempts(replays, node, key, times, Key::MAX, most)
        })
    }

    /// A rule's attempts since an event time, as far as the rule had seen them when the snapshot was taken.
    pub fn attempts_as_of(
        &self,
        snapshot: &Snapshot,
        node: &str,
        since: i64,
        most: usize,
    ) -> Result<Vec<Attempt>, RunError> {
        let Some(position) = snapshot.position else { return Ok(Vec::new()) };
        self.ask(|replays| {
            let node = find_node(&replays.plan, node).map_err(RunError::new)?;
            explain::attempts(replays, node, None, since..i64::MAX, position.through(node), most)
        })
    }

    /// Hands `look` all of a port's events up to where the session stands, some at a time, until it returns true.
    pub fn read_through(
        &self,
        node: &str,
        port: &str,
        look: impl FnMut(Vec<Event>) -> bool + Send,
    ) -> Result<(), RunError> {
        let (wires, Some(end)) = (self.wires(node, port), self.snapshot().position) else { return Ok(()) };
        self.ask(|replays| explain::read_through(replays, wires, end, look))
    }

    /// A port's Nth event, from 1. For a sink, the Nth that it takes.
    pub fn nth_event(&self, node: &str, port: &str, number: u64) -> Result<EventId, RunError> {
        self.ask(|replays| {
            let sink = replays
                .plan
                .index_of(node)
                .map(|index| &replays.plan.nodes[index])
                .filter(|node| node.ports.is_empty());
            let wires: Vec<Wire> = match sink {
                Some(sink) => sink.wires().collect(),
                None => find_port(&replays.pipeline, &replays.plan, node, port).map_err(RunError::new)?,
            };
            explain::nth_event(replays, &wires, number).map_err(|error| error.in_node(node))
        })
    }

    /// The event that a source read from this line, on whichever port it left by. With one source, `node` can be left out.
    pub fn event_at_line(&self, node: Option<&str>, line: u64) -> Result<EventId, RunError> {
        self.ask(|replays| {
            let plan = &replays.plan;
            let mut sources: Vec<usize> =
                (0..plan.nodes.len()).filter(|index| plan.nodes[*index].source().is_some()).collect();
            let names = sources.iter().map(|index| plan.nodes[*index].id.as_str()).collect::<Vec<_>>().join(", ");
            sources.retain(|index| node.is_none_or(|id| plan.nodes[*index].id == id));
            match sources[..] {
                [source] => explain::event_at_line(replays, source, line),
                _ => Err(RunError::new(format!("name the source that the line is in: one of {names}"))),
            }
        })
    }
}
