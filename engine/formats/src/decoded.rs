//! What comes of a chunk: events when it is decoded, and findings when it is surveyed.

use std::sync::Arc;

use arrow_array::StringViewArray;
use serde::{Deserialize, Serialize};
use weir_core::event::{
    Batch, Key, Schema, Slot,
    time_text::{Evidence, Reading},
};

use super::{cells::Header, logs::decimals::Decimals, stamps::Stamps, tally::Tallies};

/// Turns line numbers into keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    pub rank: u16,
    /// The key offset of a line is its number plus this.
    pub base: u64,
}

/// A record that gave no event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unreadable {
    pub line: u64,
    pub raw: String,
    pub reason: String,
}

/// A chunk's events in their written order.
pub struct Decoded {
    /// The events. An event's time is still 0 if it is listed in `open_times`, or if it has no time.
    pub events: Batch,
    pub open_times: Vec<(u32, Reading)>,
    /// The records that gave no event, in the order in which they are written.
    pub unreadable: Vec<Unreadable>,
    /// About how much memory the events hold on to.
    pub bytes: usize,
    /// The line of a header that no survey has seen. The rows below it are in the wrong columns.
    pub unknown_header: Option<u64>,
    /// What the chunk shows about its file, if that is read on a guess.
    pub findings: Option<Box<Findings>>,
}

impl Decoded {
    /// The findings, to add to.
    pub(super) fn findings(&mut self) -> &mut Findings {
        self.findings.get_or_insert_default()
    }
}

/// A chunk's rows with their columns, before those that failed are taken out.
pub struct Draft {
    pub slots: Vec<Slot>,
    pub raw: Option<StringViewArray>,
    pub stamps: Stamps,
    /// Rows with a value of the wrong type.
    pub misfits: Vec<(u32, String)>,
    /// Records that never became rows.
    pub unreadable: Vec<Unreadable>,
    pub text_bytes: usize,
}

/// What a format knows about its rows beside their fields.
pub trait Rows {
    fn line(&self, row: usize) -> u64;
    fn raw(&self, row: usize) -> String;

    fn unreadable(&self, (row, reason): (u32, String)) -> Unreadable {
        Unreadable { line: self.line(row as usize), raw: self.raw(row as usize), reason }
    }
}

impl Draft {
    pub fn finish(mut self, schema: &Arc<Schema>, rows: &impl Rows, place: Placement) -> Decoded {
        let times = self.stamps.times.iter().enumerate();
        let keys = times.map(|(row, time)| Key::of_event(*time, place.rank, place.base + rows.line(row))).collect();
        let is_decoded = |slot: &&Slot| match slot {
            Slot::InRaw { decoded, .. } | Slot::Deferred { decoded, .. } => decoded.get().is_some(),
            Slot::Own(_) | Slot::Mixed { .. } => true,
        };
        let columns = self.slots.iter().filter(is_decoded);
        let bytes = self.text_bytes + self.stamps.times.len() * 16 * (2 + columns.count());
        let mut events = Batch::from_slots(schema.clone(), keys, self.slots, self.raw);

        let mut failed = std::mem::take(&mut self.stamps.failed);
        failed.append(&mut self.misfits);
        if !failed.is_empty() {
            failed.sort_by_key(|(row, _)| *row);
            failed.dedup_by_key(|(row, _)| *row);
            events = events.take(&self.stamps.remove(&failed));
            self.unreadable.extend(failed.into_iter().map(|failure| rows.unreadable(failure)));
        }
        self.unreadable.sort_by_key(|record| record.line);
        let findings = self.stamps.evidence.map(|evidence| Box::new(Findings { evidence, ..Findings::default() }));
        let open_times = self.stamps.open;
        Decoded { events, open_times, unreadable: self.unreadable, bytes, unknown_header: None, findings }
    }
}

/// What one chunk shows about its file.
#[derive(Default)]
pub struct Findings {
    pub tallies: Tallies,
    /// A summary of the times of the rows that have one.
    pub stamps: Stamps,
    pub evidence: Evidence,
    /// What the chunk's logfmt values show about decimals.
    pub decimals: Decimals,
    pub malformed: Rejects,
    pub timeless: Rejects,
    /// A table's headers after its first.
    pub headers: Vec<Header>,
    pub first_line_not_utf8: Option<u64>,
}

/// Records that give no event for one kind of reason.
#[derive(Clone, Debug, Default)]
pub struct Rejects {
    pub count: u64,
    pub first: Option<Unreadable>,
}

impl Rejects {
    pub fn of(records: Vec<Unreadable>) -> Rejects {
        Rejects { count: records.len() as u64, first: records.into_iter().next() }
    }

    pub fn merge(&mut self, later: Rejects) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }
}

impl Findings {
    pub fn new(tallies: Tallies, mut stamps: Stamps, evidence: Evidence, rows: &impl Rows) -> Findings {
        let failed = std::mem::take(&mut stamps.failed);
        if !failed.is_empty() {
            stamps.remove(&failed);
        }
        let count = failed.len() as u64;
        let timeless = Rejects { count, first: failed.into_iter().next().map(|failure| rows.unreadable(failure)) };
        Findings { tallies, stamps, evidence, timeless, ..Findings::default() }
    }
}
