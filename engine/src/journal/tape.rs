//! One run's place in one journal.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicI64, AtomicU64, Ordering},
};

use crossbeam::sync::Unparker;
use serde::{Deserialize, Serialize};
use weir_core::{event::Micros, fault::RunError, pool::lock};
use weir_node::{Entries, Entry, Link};

use super::{
    followed,
    log::{EntryLocation, Log},
    segments::SegmentReader,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TapePosition {
    /// How many entries have been read.
    pub entries: u64,
    /// How many records they say were shed.
    pub shed: u64,
}

/// How much of a journal a run reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// The run reads every entry, including those that are still to come.
    #[default]
    Onwards,
    /// The run reads only the entries that are there now.
    SoFar,
    Entries(u64),
}

pub struct Tape {
    log: Arc<Log>,
    /// The number of the entry at which reading ends, or `None` if the tape waits for more entries.
    end: Option<u64>,
    others: Arc<AtomicI64>,
    place: Mutex<(TapePosition, Option<SegmentReader>)>,
    bytes_read: AtomicU64,
    _waker: Arc<Unparker>,
}

impl Tape {
    pub(super) fn new(
        log: Arc<Log>,
        others: Arc<AtomicI64>,
        from: TapePosition,
        reach: Reach,
        waker: Unparker,
    ) -> Tape {
        let waker = Arc::new(waker);
        log.wake_on_news(&waker);
        let end = match reach {
            Reach::Onwards => None,
            Reach::SoFar => Some(log.length()),
            Reach::Entries(count) => Some(count),
        };
        Tape { log, end, others, place: Mutex::new((from, None)), bytes_read: 0.into(), _waker: waker }
    }

    pub fn position(&self) -> TapePosition {
        lock(&self.place).0
    }

    /// How much it has read since the last call.
    pub fn take_bytes_read(&self) -> u64 {
        self.bytes_read.swap(0, Ordering::Relaxed)
    }

    /// Whether nothing will follow once it has nothing to give.
    pub fn is_sealed(&self) -> bool {
        self.end.is_some()
    }

    pub fn link(&self) -> &Link {
        &self.log.link
    }

    /// Counts what is being shed now too, though the run hasn't got there.
    pub fn shed(&self) -> u64 {
        self.position().shed + self.log.unread_shed()
    }

    /// Says how far the live sources that share this one's clock have come.
    pub fn tell_of_others(&self, time: Micros) {
        self.others.fetch_max(time, Ordering::Relaxed);
    }

    fn read_from_disk(&self, number: u64, reader: &mut Option<SegmentReader>) -> Result<Entry, RunError> {
        if let Some((journals, rank)) = &self.log.followed {
            let entry = followed::read(&**journals, *rank, number, reader);
            return entry.map_err(|error| RunError::io("read the journal", &error));
        }
        let folder =
            self.log.folder.as_deref().ok_or_else(|| RunError::new("the journal no longer reaches that far"))?;
        let mut read = || match reader {
            Some(reader) => reader.next(),
            None => reader.insert(SegmentReader::at(folder, number)?).next(),
        };
        read().map_err(|error| RunError::io("read the journal", &error))
    }
}

impl Entries for Tape {
    fn next(&self) -> Result<Option<Arc<Entry>>, RunError> {
        let (position, reader) = &mut *lock(&self.place);
        if self.end.is_some_and(|end| position.entries >= end) {
            return Ok(None);
        }
        if self.log.followed.is_some() && position.entries >= self.log.length() {
            self.log.look_again();
        }
        let entry = match self.log.get(position.entries)? {
            EntryLocation::NotYet => return Ok(None),
            EntryLocation::Earlier => {
                let entry = self.read_from_disk(position.entries, reader)?;
                self.log.note_read(position.entries, &entry);
                Arc::new(entry)
            }
            EntryLocation::Here(entry) => {
                *reader = None;
                entry
            }
        };
        position.entries += 1;
        self.bytes_read.fetch_add(entry.bytes() as u64, Ordering::Relaxed);
        if let Entry::Shed { records, .. } = *entry {
            position.shed += records;
        }
        Ok(Some(entry))
    }

    fn warn(&self, message: String) {
        self.log.link.warn(message);
    }
}
