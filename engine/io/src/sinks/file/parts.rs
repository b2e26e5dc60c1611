//! Cuts a sink's events into parts, each of which is one file.

use std::ops::Range;

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use weir_core::event::{
    Batch, Micros,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use weir_formats::encode::ParquetRows;
use weir_node::Encoded;

/// One file of a sink, and how full it is. Checkpoints store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub period: Micros,
    /// The part's number within its period, counted from 1.
    pub number: u64,
    /// The part's size before compression, not counting the header.
    pub bytes: u64,
    /// Whether it takes no more events, though it may not be full.
    pub is_closed: bool,
}

impl Part {
    pub fn new(period: Micros, number: u64) -> Part {
        Part { period, number, bytes: 0, is_closed: false }
    }

    pub fn is_same_file(&self, other: &Part) -> bool {
        (self.period, self.number) == (other.period, other.number)
    }
}

/// One batch, encoded as far as it can be apart from its file.
pub enum Rows {
    Text(Encoded),
    Parquet(ParquetRows),
}

impl Rows {
    /// The size of all the rows before this one.
    fn offset(&self, row: usize) -> usize {
        let (Rows::Text(Encoded { ends, .. }) | Rows::Parquet(ParquetRows { ends, .. })) = self;
        row.checked_sub(1).map_or(0, |before| ends[before])
    }

    /// The range of bytes that these rows take.
    pub fn span(&self, rows: &Range<usize>) -> Range<usize> {
        self.offset(rows.start)..self.offset(rows.end)
    }
}

/// When a new file is started.
#[derive(Clone)]
pub struct Rolling {
    pub period: Option<Micros>,
    pub bytes: Option<u64>,
    pub zone: TimeZone,
}

impl Rolling {
    pub fn is_on(&self) -> bool {
        self.period.is_some() || self.bytes.is_some()
    }

    /// Where the period of this event begins, on the zone's wall clock. Zero if files are not rolled by time.
    #[inline]
    pub fn period_of(&self, events: &Batch, row: usize) -> Micros {
        let Some(period) = self.period else { return 0 };
        let time = events.clock(row);
        let offset = Timestamp::from_microsecond(time).map_or(0, |at| self.zone.to_offset(at).seconds());
        let local = time.saturating_add(Micros::from(offset) * SECOND);
        local.saturating_sub(local.rem_euclid(period))
    }

    /// The part that this event begins, or `None` if it goes in the last one.
    #[inline]
    pub fn next_part(&self, last: Option<&Part>, events: &Batch, row: usize) -> Option<Part> {
        let period = self.period_of(events, row);
        match last {
            // When clocks are put back, the repeated hour stays in the part that is open.
            Some(last) if period <= last.period => {
                let is_full = self.bytes.is_some_and(|limit| last.bytes >= limit);
                (is_full || last.is_closed).then(|| Part::new(last.period, last.number + 1))
            }
            _ => Some(Part::new(period, 1)),
        }
    }

    /// Counts into the part the rows from `first` on that belong in it, and gives them.
    pub fn fill(&self, part: &mut Part, events: &Batch, rows: &Rows, first: usize) -> Range<usize> {
        let filled = |end: usize| Part { bytes: part.bytes + rows.span(&(first..end)).len() as u64, ..*part };
        let mut candidates = (first..events.len()).take_while(|_| self.is_on());
        let end = candidates.find(|row| self.next_part(Some(&filled(*row)), events, *row).is_some());
        let end = end.unwrap_or(events.len());
        *part = filled(end);
        first..end
    }

    /// What tells a part from the others: its period, and its number in that period if it may not be the only one.
    pub fn label(&self, part: &Part) -> String {
        let stamp = self.period.map(|period| {
            let formats =
                [(DAY, "%F"), (HOUR, "%FT%H"), (MINUTE, "%FT%H-%M"), (SECOND, "%FT%H-%M-%S"), (1, "%FT%H-%M-%S-%6f")];
            let format = formats.into_iter().find(|(unit, _)| period % unit == 0).map_or("", |(_, format)| format);
            let start = Timestamp::from_microsecond(part.period);
            start.map_or_else(|_| part.period.to_string(), |start| start.strftime(format).to_string())
        });
        let number = (self.bytes.is_some() || part.number > 1).then(|| format!("{:04}", part.number));
        stamp.into_iter().chain(number).collect::<Vec<_>>().join("-")
    }
}
