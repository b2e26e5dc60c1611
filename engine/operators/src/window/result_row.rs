//! What a window's `aggregate` and `having` read.

use std::cell::RefCell;

use weir_core::{
    event::{Plain, Value},
    expr::Row,
};

use super::{
    contents::Contents,
    report::{Report, Source},
};

/// Works out an aggregate only when it is read, so that a result which `having` refuses costs little.
pub struct ResultRow<'r, C, F> {
    report: &'r Report,
    contents: &'r C,
    /// Gives the sources other than aggregates.
    other: F,
    /// The aggregates that took some work, by their indexes.
    known: RefCell<Vec<(usize, Value<'static>)>>,
}

impl<'r, C: Contents, F> ResultRow<'r, C, F> {
    #[inline]
    pub fn new(report: &'r Report, contents: &'r C, other: F) -> Self {
        ResultRow { report, contents, other, known: RefCell::default() }
    }

    /// An aggregate that cannot be computed fails the result, whether or not anything reads it.
    #[inline]
    pub fn check_aggregates(&self) -> Result<(), String> {
        let aggregates = self.report.aggregates();
        for index in (0..aggregates.len()).filter(|index| aggregates[*index].can_fail()) {
            if self.contents.plain_result(aggregates, index).is_other() {
                self.work_out(index)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn work_out(&self, index: usize) -> Result<Value<'static>, String> {
        let mut known = self.known.borrow_mut();
        if let Some((_, value)) = known.iter().find(|(own, _)| *own == index) {
            return Ok(value.clone());
        }
        let value = self.contents.result(self.report.aggregates(), index)?;
        known.push((index, value.clone()));
        Ok(value)
    }
}

impl<'a, 'v: 'a, C: Contents, F: Fn(Source) -> Value<'v>> Row<'a> for ResultRow<'_, C, F> {
    fn get(&self, slot: usize) -> Value<'a> {
        match self.report.sources[slot] {
            Source::Aggregate(index) => self.work_out(index).unwrap_or_default(),
            source => (self.other)(source),
        }
    }

    #[inline]
    fn plain(&self, slot: usize) -> Plain {
        if let Source::Aggregate(index) = self.report.sources[slot]
            && let plain = self.contents.plain_result(self.report.aggregates(), index)
            && !plain.is_other()
        {
            return plain;
        }
        Plain::of(&self.get(slot))
    }
}
