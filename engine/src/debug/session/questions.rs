//! Questions about a session's events. Each replays on the caller's thread, and leaves the session where it stands.

use std::{ops::Range, sync::Arc};

use weir_core::{
    event::Key,
    fault::{RunError, guarded},
    pool::with_full_stack,
};

use super::{Session, Snapshot};
use crate::debug::{
    Attempt, Event, EventId, Explanation, Journey, Misses, Progress, explain,
    position::Position,
    replay::Replays,
    trigger::{find_node, find_port},
};

impl Session {
    pub(super) fn ask<T: Send>(
        &self,
        question: impl FnOnce(&Replays) -> Result<T, RunError> + Send,
    ) -> Result<T, RunError> {
        let replays = &*self.replays;
        let progress = Progress::of_question(&replays.plan);
        with_full_stack(|| progress.watch(|| guarded(|| question(replays))))
    }

    /// Each edition with what `find` gives for it. It fails only if `find` does for them all, as it did for the last.
    fn editions_with<T>(
        &self,
        find: impl Fn(&Replays) -> Result<T, String>,
    ) -> Result<Vec<(Arc<Replays>, T)>, RunError> {
        let mut failure = String::new();
        let with_found =
            |edition: Arc<Replays>| find(&edition).map(|found| (edition, found)).map_err(|why| failure = why).ok();
        let found: Vec<_> = self.replays.editions().into_iter().filter_map(with_found).collect();
        if found.is_empty() { Err(RunError::new(failure)) } else { Ok(found) }
    }

    /// Why an event exists: everything that it was made from, back to the sources.
    ///
    /// A window may have millions of inputs. `inputs` picks a page of the event's own, counted back from the latest, and
    /// its length bounds those of each event further back.
    pub fn why(&self, event: EventId, inputs: Range<usize>) -> Result<Explanation, RunError> {
        self.ask(|_| explain::why(&self.replays.edition_at(event.key), event, inputs))
    }

    /// What became of an event: all that it went into, and where and why it went no further.
    ///
    /// State may hold an event for any length of time, so this gives up after `patience` more source events.
    pub fn follow(&self, event: EventId, patience: u64) -> Result<Journey, RunError> {
        self.ask(|_| explain::follow(&self.replays.edition_at(event.key), event, patience))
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
        self.ask(|_| {
            let mut all = Vec::new();
            for (edition, node) in self.editions_with(|edition| find_node(&edition.plan, node))? {
                all.extend(explain::attempts(&edition, node, key, times.clone(), Key::MAX, most - all.len())?);
            }
            Ok(all)
        })
    }

    /// What a node held back in a range of event time, and the `most` that came nearest to a result. For a sub-pipeline,
    /// or with no node named, it answers for each node inside that had any of the events in question.
    ///
    /// `key` is the `by` values joined with ", "; for a node without `by`, or for several nodes, any value of an event.
    pub fn misses(
        &self,
        node: Option<&str>,
        key: Option<&str>,
        times: Range<i64>,
        most: usize,
    ) -> Result<Vec<Misses>, RunError> {
        let nodes_of = |edition: &Replays| {
            let plan = &edition.plan;
            let is_inside = |index: &usize| {
                node.is_none_or(|id| plan.nodes[*index].id.strip_prefix(id).is_some_and(|rest| rest.starts_with('/')))
            };
            match ((0..plan.nodes.len()).filter(is_inside).collect::<Vec<_>>(), node) {
                (inside, Some(id)) if inside.is_empty() => find_node(plan, id).map(|node| vec![node]),
                (inside, _) => Ok(inside),
            }
        };
        self.ask(|_| {
            let mut all: Vec<Misses> = Vec::new();
            for (edition, nodes) in self.editions_with(nodes_of)? {
                let question = explain::Question { nodes, key, times: times.clone(), most };
                for found in explain::misses(&edition, &question)? {
                    match all.iter_mut().find(|known| known.node == found.node) {
                        Some(known) => known.merge(found, &question),
                        None => all.push(found),
                    }
                }
            }
            all.retain(|found| found.events > 0 || found.missed > 0 || Some(found.node.as_str()) == node);
            Ok(all)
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
        mut look: impl FnMut(Vec<Event>) -> bool + Send,
    ) -> Result<(), RunError> {
        let Some(end) = self.snapshot().position else { return Ok(()) };
        self.ask(|replays| {
            let mut is_enough = false;
            for edition in self.replays.editions() {
                let end = if std::ptr::eq(&*edition, replays) { end } else { Position::END };
                if let Some(port) = edition.pipeline.port(node, port).filter(|_| !is_enough) {
                    is_enough = explain::read_through(&edition, &port.wires, end, &mut look)?;
                }
            }
            Ok(())
        })
    }

    /// A port's Nth event, from 1. For a sink, the Nth that it takes.
    pub fn nth_event(&self, node: &str, port: &str, number: u64) -> Result<EventId, RunError> {
        let wires_of = |edition: &Replays| {
            let plan = &edition.plan;
            match plan.index_of(node).map(|index| &plan.nodes[index]).filter(|node| node.ports.is_empty()) {
                Some(sink) => Ok(sink.wires().collect()),
                None => find_port(&edition.pipeline, plan, node, port),
            }
        };
        self.ask(|_| {
            let editions = self.editions_with(wires_of)?;
            let find = || {
                let index = number.checked_sub(1).ok_or_else(|| RunError::new("events are counted from 1"))?;
                let mut passed = 0;
                for (edition, wires) in &editions {
                    if let Some(event) = explain::nth_event(edition, wires, index, &mut passed)? {
                        return Ok(event);
                    }
                }
                Err(RunError::new(format!("there is no event {number}; it has {passed}")))
            };
            find().map_err(|error| error.in_node(node))
        })
    }

    /// The event that a source read from this line, on whichever port it left by. With one source, `node` can be left out.
    pub fn event_at_line(&self, node: Option<&str>, line: u64) -> Result<EventId, RunError> {
        let source_of = |edition: &Replays| {
            let plan = &edition.plan;
            let mut sources: Vec<usize> =
                (0..plan.nodes.len()).filter(|index| plan.nodes[*index].source().is_some()).collect();
            let names = sources.iter().map(|index| plan.nodes[*index].id.as_str()).collect::<Vec<_>>().join(", ");
            sources.retain(|index| node.is_none_or(|id| plan.nodes[*index].id == id));
            match sources[..] {
                [source] => Ok(source),
                _ => Err(format!("name the source that the line is in: one of {names}")),
            }
        };
        self.ask(|_| {
            let mut id = String::new();
            for (edition, source) in self.editions_with(source_of)? {
                if let Some(event) = explain::event_at_line(&edition, source, line)? {
                    return Ok(event);
                }
                id.clone_from(&edition.plan.nodes[source].id);
            }
            let why = "it is a header, blank, part of a longer record, or past the end";
            Err(RunError::new(format!("no event starts at line {line}: {why}")).in_node(&id))
        })
    }
}
