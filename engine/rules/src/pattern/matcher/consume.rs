//! Delivers a turn's matches: which of them overlap, and which partial matches they consume.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_node::Happening;

use super::{
    Turn, Why,
    arena::{Handle, RunId},
};
use crate::pattern::binding::Binding;

/// Which runs hold which tagged events. Kept only if matches consume their events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holders {
    /// An event's arrival number, and a run's serial and id.
    entries: BTreeSet<(u64, u64, RunId)>,
    /// How many entries were left when those of ended runs were last swept out.
    kept: usize,
}

impl Holders {
    /// Each run, which may have ended, with the arrival number of an event that it holds.
    pub fn all(&self) -> impl Iterator<Item = (Handle, u64)> {
        self.entries.iter().map(|&(arrival, serial, id)| (Handle { id, serial }, arrival))
    }

    pub fn add(&mut self, run: Handle, arrival: u64) {
        self.entries.insert((arrival, run.serial, run.id));
    }
}

fn tagged_arrivals(binding: &Binding, shared: usize) -> impl Iterator<Item = u64> {
    binding.events_after(shared).filter(|event| event.tag.is_some()).map(|event| event.id.arrival)
}

impl Turn<'_> {
    /// Records that a run holds the events that `binding` has after its first `shared` links.
    pub(super) fn hold(&mut self, id: RunId, binding: &Binding, shared: usize) {
        let runs = &self.state.runs;
        let holders = &mut self.state.holders;
        if !self.plan.policy.consumes || self.plan.node(runs[id].node).is_negated {
            return;
        }
        holders.entries.extend(tagged_arrivals(binding, shared).map(|arrival| (arrival, runs[id].serial, id)));
        if holders.entries.len() > 2 * holders.kept + 64 {
            holders.entries.retain(|&(_, serial, id)| runs.is_running(Handle { id, serial }));
            holders.kept = holders.entries.len();
        }
    }

    pub(super) fn deliver(&mut self) {
        let policy = self.plan.policy;
        while !self.state.finished.is_empty() && self.overflow.is_none() {
            let mut used = BTreeSet::new();
            let mut consumed = BTreeSet::new();
            for (partition, binding) in std::mem::take(&mut self.state.finished) {
                // As in Esper, a match consumes its events even if it is suppressed.
                if policy.consumes {
                    consumed.extend(tagged_arrivals(&binding, 0));
                }
                if policy.suppresses_overlaps && tagged_arrivals(&binding, 0).any(|arrival| used.contains(&arrival)) {
                    self.note(Happening::MatchKilled, &binding, || "it shares an event with an older match".to_owned());
                    continue;
                }
                if policy.suppresses_overlaps {
                    used.extend(tagged_arrivals(&binding, 0));
                }
                self.note(Happening::MatchFired, &binding, || "all steps matched".to_owned());
                self.listener.matched(self.state.found(partition, &binding));
            }
            if policy.consumes {
                self.consume(&consumed);
            }
        }
    }

    fn consume(&mut self, arrivals: &BTreeSet<u64>) {
        let entries = &self.state.holders.entries;
        let holding = arrivals.iter().flat_map(|arrival| entries.range((*arrival, 0, 0)..(arrival + 1, 0, 0)));
        // A parent is older than its children, so this goes from the top down.
        let holders: BTreeSet<(u64, RunId)> = holding.map(|&(_, serial, id)| (serial, id)).collect();
        for (serial, id) in holders {
            if self.state.is_running(Handle { id, serial }) {
                self.fail(id, Why::Consumed);
            }
        }
    }
}
