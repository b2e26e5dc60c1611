//! What a window remembers of one group's events.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, Plain, Value},
    expr::aggregate::{Accumulator, Aggregate, AggregateQueue},
};
use weir_node::Arrival;

use super::report::{Prepared, Report, Run};

/// Consecutive events of one group.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub first: EventRef,
    pub last: EventRef,
}

/// Events that results can be read from.
pub trait Contents {
    /// `None` if there are no events.
    fn span(&self) -> Option<Span>;

    /// How many events there are, if each is held by itself.
    fn events_held(&self) -> Option<u64> {
        None
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String>;

    /// The same result, if it is plain and takes little work.
    fn plain_result(&self, _aggregates: &[Aggregate], _index: usize) -> Plain {
        Plain::OTHER
    }
}

/// Stands for a window that lacks some of its events. Every aggregate of it is null.
pub struct Unknown;

impl Contents for Unknown {
    fn span(&self) -> Option<Span> {
        None
    }

    fn result(&self, _: &[Aggregate], _: usize) -> Result<Value<'static>, String> {
        Ok(Value::Null)
    }
}

/// One summary per aggregate of events that only ever grow in number.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slice {
    pub span: Span,
    pub summaries: SmallVec<[Accumulator; 3]>,
}

impl Slice {
    /// A slice that `first` is about to be added to.
    #[inline]
    pub fn new(report: &Report, first: EventRef) -> Slice {
        let summaries = report.aggregates().iter().map(Aggregate::empty).collect();
        Slice { span: Span { first, last: first }, summaries }
    }

    #[inline(always)]
    pub fn add(&mut self, prepared: &Prepared, event: Arrival) {
        self.span.last = event.id;
        prepared.arguments.add_to_all(event.row, &mut self.summaries);
    }

    /// Adds the events of a run to the aggregates from `first` on.
    pub fn add_run(&mut self, prepared: &Prepared, run: Run<'_>, first: usize) {
        self.span.last = run.last;
        for (index, summary) in self.summaries.iter_mut().enumerate().skip(first) {
            prepared.arguments.add_rows(index, run.rows, summary);
        }
    }
}

impl Contents for Slice {
    fn span(&self) -> Option<Span> {
        Some(self.span)
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        aggregates[index].result(&self.summaries[index])
    }

    #[inline]
    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        aggregates[index].plain_result(&self.summaries[index])
    }
}

impl Contents for AggregateQueue<EventRef> {
    fn events_held(&self) -> Option<u64> {
        Some(self.labels().len() as u64)
    }

    fn span(&self) -> Option<Span> {
        Some(Span { first: *self.labels().front()?, last: *self.labels().back()? })
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        AggregateQueue::result(self, aggregates, index)
    }

    #[inline]
    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        AggregateQueue::plain_result(self, aggregates, index)
    }
}

/// The slices that a group's numbered windows share. An event goes into one slice, however many windows hold it.
///
/// Each slice is labelled with the last window that holds it. It ends when another window begins or one is read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Slices {
    open: Option<(i64, Slice)>,
    /// Windows that don't overlap never need this.
    ended: Option<Box<AggregateQueue<(i64, Span)>>>,
}

impl Slices {
    /// The slice that an event goes into, given the last window that holds it.
    #[inline(always)]
    pub fn slice_for(&mut self, report: &Report, event: EventRef, last_window: i64) -> &mut Slice {
        if self.open.as_ref().is_none_or(|(label, _)| *label != last_window) {
            self.begin_slice(report, event, last_window);
        }
        &mut self.open.as_mut().expect("a slice has begun").1
    }

    /// Adds an event that has come late, and that only the older of the open windows hold.
    #[cold]
    pub fn add_earlier(&mut self, report: &Report, prepared: &Prepared, event: Arrival, last_window: i64) {
        if self.last_window().is_none_or(|newest| newest <= last_window) {
            return self.slice_for(report, event.id, last_window).add(prepared, event);
        }
        self.end_slice(report);
        let Some(ended) = &mut self.ended else { return };
        let mut slice = Slice::new(report, event.id);
        slice.add(prepared, event);
        let place = ended.labels().partition_point(|(label, _)| *label <= last_window);
        // A window's events reach from the first of its first slice to the last of its last.
        slice.span.first = ended.labels()[place].1.first;
        ended.last_label().into_iter().for_each(|(_, span)| span.last = event.id);
        ended.insert(report.aggregates(), place, (last_window, slice.span), slice.summaries);
    }

    #[inline(never)]
    fn begin_slice(&mut self, report: &Report, first: EventRef, last_window: i64) {
        self.end_slice(report);
        self.open = Some((last_window, Slice::new(report, first)));
    }

    fn end_slice(&mut self, report: &Report) {
        if let Some((last_window, slice)) = self.open.take() {
            let ended = self.ended.get_or_insert_with(|| Box::new(AggregateQueue::new(report.aggregates())));
            ended.push(report.aggregates(), (last_window, slice.span), slice.summaries);
        }
    }

    /// Lets `read` see the oldest open window, then drops the slices that no later one holds.
    pub fn close(&mut self, report: &Report, window: i64, read: impl FnOnce(&Slices)) {
        if self.ended.is_some() || self.open.as_ref().is_some_and(|(last_window, _)| *last_window > window) {
            self.end_slice(report);
        }
        read(self);
        self.open = None;
        if let Some(ended) = &mut self.ended {
            ended.pop_while(report.aggregates(), |(last_window, _)| *last_window <= window);
        }
    }

    /// The last window that holds any of the events.
    pub fn last_window(&self) -> Option<i64> {
        let ended = || self.ended.as_ref()?.labels().back().map(|(last_window, _)| *last_window);
        self.open.as_ref().map(|(last_window, _)| *last_window).or_else(ended)
    }

    /// Whether `window` is the only one with events, and they are all in the open slice.
    pub fn has_only(&self, window: i64) -> bool {
        self.ended.is_none() && self.last_window() == Some(window)
    }

    /// A copy in which the aggregates that [grow](Aggregate::grows) have no values.
    pub fn without_growing(&self, aggregates: &[Aggregate]) -> Slices {
        let copy = |(summary, aggregate): (&Accumulator, &Aggregate)| {
            if aggregate.grows() { aggregate.empty() } else { summary.clone() }
        };
        let open = self.open.as_ref().map(|(label, slice)| {
            (*label, Slice { span: slice.span, summaries: slice.summaries.iter().zip(aggregates).map(copy).collect() })
        });
        Slices { open, ended: self.ended.as_ref().map(|ended| Box::new(ended.without_growing(aggregates))) }
    }

    /// The summary of one window's events for an aggregate that grows.
    pub fn growing_total(&self, aggregates: &[Aggregate], index: usize, window: i64) -> Accumulator {
        let ended = self.ended.iter().flat_map(|ended| ended.growing_summaries(index));
        let open = self.open.iter().map(|(label, slice)| (label, &slice.summaries[index]));
        let mut total = aggregates[index].empty();
        for (label, summary) in ended.map(|((label, _), summary)| (label, summary)).chain(open) {
            if *label >= window {
                total.merge(summary);
            }
        }
        total
    }

    /// All the events, if the windows don't overlap.
    pub fn into_open(self) -> Option<Slice> {
        self.open.map(|(_, slice)| slice)
    }

    pub fn latest(&self) -> Option<EventRef> {
        self.span().map(|span| span.last)
    }

    /// The oldest open window's row of the state table.
    pub fn table_cells(&self, report: &Report) -> Vec<Value<'static>> {
        let mut whole = self.clone();
        whole.end_slice(report);
        report.table_cells(&whole)
    }
}

/// To be read only while all the events are in the open slice, or none are.
impl Contents for Slices {
    fn span(&self) -> Option<Span> {
        if let Some((_, slice)) = &self.open {
            return slice.span();
        }
        let labels = self.ended.as_ref()?.labels();
        Some(Span { first: labels.front()?.1.first, last: labels.back()?.1.last })
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        match (&self.open, &self.ended) {
            (Some((_, slice)), _) => slice.result(aggregates, index),
            (None, Some(ended)) => ended.result(aggregates, index),
            (None, None) => aggregates[index].result(&aggregates[index].empty()),
        }
    }

    #[inline]
    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        match (&self.open, &self.ended) {
            (Some((_, slice)), _) => slice.plain_result(aggregates, index),
            (None, Some(ended)) => ended.plain_result(aggregates, index),
            (None, None) => Plain::OTHER,
        }
    }
}
