//! Aggregates over a window that gains entries at one end and loses them at the other.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Accumulator, Aggregate, accumulator::Forgetting};
use crate::{
    event::{Plain, Value},
    pool::{prefetch, push_in_place},
};

/// A summary of distinct numbers is made afresh at each reading until the queue has this many entries.
const MOST_REFOLDED: usize = 16;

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
    pub fn push(&mut self, aggregates: &[Aggregate], label: L, summaries: impl IntoIterator<Item = Accumulator>) {
        if self.labels.len() >= MOST_REFOLDED {
            self.start_tallies(aggregates);
        }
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
    #[inline]
    pub fn push_event(&mut self, aggregates: &[Aggregate], label: L, mut add: impl FnMut(usize, &mut Accumulator)) {
        push_in_place(&mut self.labels, || label);
        let mut refolds = false;
        for (index, (aggregate, running)) in aggregates.iter().zip(&mut self.running).enumerate() {
            let empty = || if aggregate.grows() { Accumulator::Lone(Value::Null) } else { aggregate.empty() };
            let summary = push_in_place(&mut self.summaries, empty);
            add(index, summary);
            if running.forgetting() != Forgetting::Refolding {
                running.merge(summary);
            } else {
                refolds = true;
            }
        }
        if refolds && self.labels.len() >= MOST_REFOLDED {
            self.start_tallies(aggregates);
        }
    }

    /// Keeps a tally from now on for each summary of distinct numbers that is still made afresh.
    fn start_tallies(&mut self, aggregates: &[Aggregate]) {
        for (index, (aggregate, running)) in aggregates.iter().zip(&mut self.running).enumerate() {
            if aggregate.distinct_numbers.is_some() && !running.can_remove() {
                *running = aggregate.empty_for_removing();
                self.summaries.iter().skip(index).step_by(aggregates.len()).for_each(|part| running.merge(part));
            }
        }
    }

    /// Has the processor fetch what the next event will touch.
    #[inline]
    pub fn prefetch(&self) {
        self.labels.front().into_iter().chain(self.labels.back()).for_each(prefetch);
        self.summaries.front().into_iter().chain(self.summaries.back()).chain(&self.running).for_each(prefetch);
    }

    /// Takes out the oldest entry.
    #[inline]
    pub fn pop(&mut self, aggregates: &[Aggregate]) -> Option<L> {
        if self.older == 0 {
            self.make_all_older(aggregates);
        }
        let label = self.labels.pop_front()?;
        self.older -= 1;
        for running in &mut self.running {
            if running.forgetting() == Forgetting::Removal {
                running.remove(self.summaries.front()?);
            }
            self.summaries.pop_front();
        }
        Some(label)
    }

    /// Takes out the oldest entries for as long as they have expired.
    pub fn pop_while(&mut self, aggregates: &[Aggregate], has_expired: impl Fn(&L) -> bool) {
        while self.labels.front().is_some_and(&has_expired) {
            self.pop(aggregates);
        }
    }

    /// Makes all the entries older ones. It may be called only while none is.
    pub fn make_all_older(&mut self, aggregates: &[Aggregate]) {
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

    /// What [`AggregateQueue::result`] gives, if that is a plain value that takes little work.
    #[inline]
    pub fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        let aggregate = &aggregates[index];
        let running = &self.running[index];
        if self.older == 0 || running.forgetting() != Forgetting::Suffixes {
            return aggregate.plain_result(running);
        }
        match (&self.summaries[index], running) {
            (Accumulator::Count(older), Accumulator::Count(newer)) => Plain::int(older + newer),
            (Accumulator::Sum(older), Accumulator::Sum(newer)) => {
                let mut total = older.clone();
                total.merge(newer);
                aggregate.of_sum(&total)
            }
            (Accumulator::Kept(keep, older), Accumulator::Kept(_, newer)) => {
                keep.of_plain(Plain::of(older), Plain::of(newer))
            }
            _ => Plain::OTHER,
        }
    }

    /// Each entry's label and its own summary of an aggregate that [grows](Aggregate::grows), oldest first.
    pub fn growing_summaries(&self, index: usize) -> impl Iterator<Item = (&L, &Accumulator)> {
        self.labels.iter().zip(self.summaries.iter().skip(index).step_by(self.running.len()))
    }

    /// A copy in which the aggregates that [grow](Aggregate::grows) have no values.
    pub fn without_growing(&self, aggregates: &[Aggregate]) -> Self
    where
        L: Clone,
    {
        let copy = |(summary, aggregate): (&Accumulator, &Aggregate)| {
            if aggregate.grows() { aggregate.empty() } else { summary.clone() }
        };
        AggregateQueue {
            labels: self.labels.clone(),
            summaries: self.summaries.iter().zip(aggregates.iter().cycle()).map(copy).collect(),
            older: self.older,
            running: self.running.iter().zip(aggregates).map(copy).collect(),
        }
    }

    /// The result of aggregate `index` over all the entries.
    pub fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        let aggregate = &aggregates[index];
        let running = &self.running[index];
        match running.forgetting() {
            Forgetting::Suffixes if self.older > 0 => {
                let mut total = self.summaries[index].clone();
                total.merge(running);
                aggregate.result(&total)
            }
            Forgetting::Suffixes | Forgetting::Removal => aggregate.result(running),
            Forgetting::Refolding => {
                let mut total = aggregate.empty();
                self.growing_summaries(index).for_each(|(_, summary)| total.merge(summary));
                aggregate.result(&total)
            }
        }
    }
}
