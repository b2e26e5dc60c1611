//! Reads a group's open windows early, without changing what their final results will be.

use std::ops::RangeInclusive;

use weir_core::{
    event::{Plain, Value},
    expr::aggregate::{Accumulator, Aggregate},
};

use super::{
    contents::{Contents, Slices, Span},
    report::{Prepared, Report},
};

/// After this many readings of the same windows, totals cost less than copying all the values for each reading.
const READINGS_BEFORE_TOTALS: u8 = 8;
/// Every event is added to the total of every open window, which pays only while those are few.
const MOST_TOTALLED_WINDOWS: usize = 64;

/// Speeds up the readings of aggregates that [grow](Aggregate::grows). No result depends on whether it has totals.
#[derive(Default)]
pub struct Readings {
    so_far: u8,
    totals: Option<Box<Totals>>,
}

struct Totals {
    windows: RangeInclusive<i64>,
    /// By window, and then by aggregate. An aggregate that doesn't grow has none.
    summaries: Vec<Vec<Option<Accumulator>>>,
}

/// One window as it stands.
pub struct SoFar<'a> {
    slices: &'a Slices,
    totals: &'a [Option<Accumulator>],
}

impl Readings {
    /// Takes in an event that the group's slices have been given.
    #[inline]
    pub fn add(&mut self, prepared: &Prepared, row: usize, last_window: i64) {
        self.totals.take_if(|totals| *totals.windows.end() != last_window);
        for of_window in self.totals.iter_mut().flat_map(|totals| &mut totals.summaries) {
            for (index, total) in of_window.iter_mut().enumerate() {
                total.iter_mut().for_each(|total| prepared.arguments.add(index, row, total));
            }
        }
    }

    /// Shows `read` each of the open windows that have events.
    pub fn read(
        &mut self,
        report: &Report,
        slices: &Slices,
        windows: RangeInclusive<i64>,
        mut read: impl FnMut(i64, &SoFar<'_>),
    ) {
        if slices.has_only(*windows.start()) {
            return read(*windows.start(), &SoFar { slices, totals: &[] });
        }
        let aggregates = report.aggregates();
        self.so_far = self.so_far.saturating_add(1);
        self.totals.take_if(|totals| totals.windows != windows);
        let is_worth_totals = self.so_far > READINGS_BEFORE_TOTALS
            && windows.clone().nth(MOST_TOTALLED_WINDOWS).is_none()
            && aggregates.iter().any(Aggregate::grows);
        if is_worth_totals && self.totals.is_none() {
            let total = |window, index: usize| {
                aggregates[index].grows().then(|| slices.growing_total(aggregates, index, window))
            };
            let of_window = |window| (0..aggregates.len()).map(|index| total(window, index)).collect();
            let summaries = windows.clone().map(of_window).collect();
            self.totals = Some(Box::new(Totals { windows: windows.clone(), summaries }));
        }
        let mut copy = if self.totals.is_some() { slices.without_growing(aggregates) } else { slices.clone() };
        for (place, window) in windows.enumerate() {
            let totals = self.totals.as_ref().map_or(&[][..], |totals| &totals.summaries[place]);
            copy.close(report, window, |slices| read(window, &SoFar { slices, totals }));
        }
    }
}

impl Contents for SoFar<'_> {
    fn span(&self) -> Option<Span> {
        self.slices.span()
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        match self.totals.get(index) {
            Some(Some(total)) => aggregates[index].result(total),
            _ => self.slices.result(aggregates, index),
        }
    }

    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        match self.totals.get(index) {
            Some(Some(total)) => aggregates[index].plain_result(total),
            _ => self.slices.plain_result(aggregates, index),
        }
    }
}
