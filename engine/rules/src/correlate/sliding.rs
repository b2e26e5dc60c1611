//! Keeps the aggregates of one key's events from trigger to trigger, so that a long window is not summed for each.
//!
//! A sum of floats depends on how its terms are grouped. So the window is always split where its time crosses a multiple
//! of its length, and the result is the same whether these summaries were kept or have just been made afresh.

use std::collections::VecDeque;

use weir_core::{
    event::{Micros, Value},
    expr::aggregate::{AggregateCalls, AggregateQueue},
};

use super::{plan::Kept, store::Filed};

/// Up to this many events are simply summed in order.
pub const MOST_SUMMED_AFRESH: usize = 32;

pub struct Sliding {
    /// The events before this time are the queue's older ones.
    split_at: Micros,
    /// Each event is labelled with its arrival number.
    summaries: AggregateQueue<u64>,
    /// The arrival number and the start of each event that began before all later ones did.
    earliest: VecDeque<(u64, Micros)>,
}

impl Sliding {
    fn push<'k>(&mut self, calls: &AggregateCalls, events: impl Iterator<Item = &'k Kept>) -> Option<()> {
        let mut has_failed = false;
        for event in events {
            self.summaries.push_event(calls.aggregates(), event.id.arrival, |index, summary| {
                has_failed |= calls.add(index, &|slot: usize| event.values[slot].borrowed(), summary).is_err();
            });
            while self.earliest.pop_back_if(|(_, since)| *since >= event.since).is_some() {}
            self.earliest.push_back((event.id.arrival, event.since));
        }
        (!has_failed).then_some(())
    }
}

impl Filed {
    /// The aggregates of the events from place `first` on, which are those less than `length` before `now`, and the one
    /// of them that began earliest. `None` if an aggregate cannot be computed.
    pub(super) fn slide(
        &self,
        calls: &AggregateCalls,
        first: usize,
        now: Micros,
        length: Micros,
    ) -> Option<(Vec<Value<'static>>, &Kept)> {
        let aggregates = calls.aggregates();
        let events = &self.events;
        let split_at = now - now.rem_euclid(length);
        let mut sliding = match self.sliding.take().filter(|sliding| sliding.split_at == split_at) {
            Some(sliding) => sliding,
            None => {
                let summaries = AggregateQueue::new(aggregates);
                let mut sliding = Box::new(Sliding { split_at, summaries, earliest: VecDeque::new() });
                sliding.push(calls, events.range(first..).take_while(|event| event.time() < split_at))?;
                sliding.summaries.make_all_older(aggregates);
                sliding
            }
        };
        let oldest = events[first].id.arrival;
        sliding.summaries.pop_while(aggregates, |arrival| *arrival < oldest);
        while sliding.earliest.pop_front_if(|(arrival, _)| *arrival < oldest).is_some() {}
        sliding.push(calls, events.range(first + sliding.summaries.labels().len()..))?;
        let results = (0..aggregates.len()).map(|index| sliding.summaries.result(aggregates, index).ok());
        let results = results.collect::<Option<_>>()?;
        let earliest = sliding.earliest.front()?.0;
        let place =
            if earliest == oldest { first } else { events.partition_point(|event| event.id.arrival < earliest) };
        self.sliding.set(Some(sliding));
        Some((results, &events[place]))
    }
}
