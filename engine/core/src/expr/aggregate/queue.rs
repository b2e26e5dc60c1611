//! Aggregates over a window that gains entries at one end and loses them at the other.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Accumulator, Aggregate, accumulator::Forgetting};
use crate::event::Value;

/// A queue of events or slices, each with a label and one summary per aggregate.
///
/// It is two stacks in one buffer: each older entry summarises itself and the older entries after it, and one more
/// summary covers all the newer ones. So an entry costs the same whatever the length, and no float is ever subtracted.
/// Summaries that grow would take quadratic room that way, and are removed from or made afresh instead.
///
/// Every method must be given the same aggregates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AggregateQueue<L> {
    labels: VecDeque<L>,
    /// Entry by entry, one per aggregate.
    summaries: VecDeque<Accumulator>,
    older: usize,
    /// By aggregate, the summary of the newer entries; or of all, where values can be removed.
    running: Vec<Accumulator>,
}

impl<L> AggregateQueue<L> {
    pub fn new(aggregates: &[Aggregate]) -> Self {
        let running = aggregates.iter().map(Aggregate::empty).collect();
        AggregateQueue { labels: VecDeque::new(), summaries: VecDeque::new(), older: 0, running }
    }

    /// The entries' labels, oldest first.
    pub fn labels(&self) -> &VecDeque<L> {
        &self.labels
    }

    /// Appends a slice: one summary per aggregate.
    pub fn push(&mut self, label: L, summaries: impl IntoIterator<Item = Accumulator>) {
        self.labels.push_back(label);
        for (running, summary) in self.running.iter_mut().zip(summaries) {
            if running.forgetting() != Forgetting::Refolding {
                running.merge(&summary);
            }
            self.summaries.push_back(summary);
        }
    }

    pub fn last_label(&mut self) -> Option<&mut L> {
        self.labels.back_mut()
    }

    /// Puts a slice before the entry at `place`, which must exist.
    pub fn insert(
        &mut self,
        aggregates: &[Aggregate],
        place: usize,
        label: L,
        summaries: impl IntoIterator<Item = Accumulator>,
    ) {
        let width = aggregates.len();
        let is_older = place < self.older;
        for (index, mut summary) in summaries.into_iter().enumerate() {
            match self.running[index].forgetting() {
                Forgetting::Suffixes if is_older => {
                    (0..place).for_each(|entry| self.summaries[entry * width + index].merge(&summary));
                    // The summaries inserted so far have moved this aggregate's next one along.
                    summary.merge(&self.summaries[place * width + 2 * index]);
                }
                Forgetting::Suffixes | Forgetting::Removal => self.running[index].merge(&summary),
                Forgetting::Refolding => {}
            }
            self.summaries.insert(place * width + index, summary);
        }
        self.labels.insert(place, label);
        self.older += usize::from(is_older);
    }

    /// Appends one event. `add` is given each aggregate's index, and adds the event's arguments to its summary.
    pub fn push_event(&mut self, aggregates: &[Aggregate], label: L, mut add: impl FnMut(usize, &mut Accumulator)) {
        let summary = |(index, aggregate): (usize, &Aggregate)| {
            let mut summary = if aggregate.grows() { Accumulator::Lone(Value::Null) } else { aggregate.empty() };
            add(index, &mut summary);
            summary
        };
        self.push(label, aggregates.iter().enumerate().map(summary));
    }

    /// Takes out the oldest entry.
    pub fn pop(&mut self, aggregates: &[Aggregate]) -> Option<L> {
        if self.older == 0 {
            self.make_all_older(aggregates);
        }
        let label = self.labels.pop_front()?;
        self.older -= 1;
        for running in &mut self.running {
            let summary = self.summaries.pop_front()?;
            if running.forgetting() == Forgetting::Removal {
                running.remove(&summary);
            }
        }
        Some(label)
    }

    /// Takes out the oldest entries for as long as they have expired.
    pub fn pop_while(&mut self, aggregates: &[Aggregate], has_expired: impl Fn(&L) -> bool) {
        while self.labels.front().is_some_and(&has_expired) {
            self.pop(aggregates);
        }
    }

    fn make_all_older(&mut self, aggregates: &[Aggregate]) {
        let summaries = self.summaries.make_contiguous();
        for (index, aggregate) in aggregates.iter().enumerate().filter(|(_, aggregate)| !aggregate.grows()) {
            self.running[index] = aggregate.empty();
            let mut newest_first = summaries.iter_mut().skip(index).step_by(aggregates.len()).rev();
            let Some(mut later) = newest_first.next() else { continue };
            for summary in newest_first {
                summary.merge(later);
                later = summary;
            }
        }
        self.older = self.labels.len();
    }

    /// The result of aggregate `index` over all the entries.
    pub fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        let aggregate = &aggregates[index];
        let running = &self.running[index];
        match aggregate.forgetting() {
            Forgetting::Suffixes if self.older > 0 => {
                let mut total = self.summaries[index].clone();
                total.merge(running);
                aggregate.result(&total)
            }
            Forgetting::Suffixes | Forgetting::Removal => aggregate.result(running),
            Forgetting::Refolding => {
                let mut total = aggregate.empty();
                self.summaries.iter().skip(index).step_by(aggregates.len()).for_each(|summary| total.merge(summary));
                aggregate.result(&total)
            }
        }
    }
}
