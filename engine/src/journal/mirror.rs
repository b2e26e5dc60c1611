//! Copies journals that are kept in memory to disk, so that a recording can begin and end while its run goes on.

use std::{collections::BTreeMap, io, path::PathBuf, sync::Arc};

use weir_core::fault::RunError;
use weir_node::Entry;

use super::{
    Marks, SourceName, Streams,
    segments::{SegmentWriter, Tail},
};

/// Entries are written this many at a time, so that a long history is never copied whole in memory.
const ENTRIES_AT_ONCE: usize = 256;

pub struct Mirror {
    streams: Arc<Streams>,
    folder: PathBuf,
    /// The copy of each source's journal, by the source's rank.
    copies: BTreeMap<u16, JournalCopy>,
}

struct JournalCopy {
    source: String,
    writer: SegmentWriter,
    /// The number in the journal of the copy's first entry, and of the next to be copied.
    first: u64,
    next: u64,
}

impl Mirror {
    /// Each copy begins with the oldest entry that is still in memory.
    pub fn new(streams: Arc<Streams>, folder: PathBuf) -> Mirror {
        Mirror { streams, folder, copies: BTreeMap::new() }
    }

    /// Copies all that has come since the last call. It must be called before any of that is forgotten.
    pub fn catch_up(&mut self) -> Result<(), RunError> {
        self.copy().map_err(|error| self.failure(&error))
    }

    fn copy(&mut self) -> io::Result<()> {
        self.streams.answers.copy_beside(&self.folder)?;
        for (rank, source, log) in self.streams.logs() {
            let (first, entries) = log.kept_from(self.copies.get(&rank).map_or(0, |copy| copy.next));
            let copy = match self.copies.remove(&rank) {
                Some(copy) => JournalCopy { source, ..copy },
                None => {
                    let folder =
                        SourceName { id: &source, rank, recorded_rank: None, meaning: 0 }.folder_in(&self.folder);
                    let mut writer = SegmentWriter::after(&folder, &Tail::default())?;
                    if first > 0 {
                        // This entry stands for the ones that have been forgotten. Without it, the copy would be read
                        // as a journal of format 1.
                        writer.append(&[Entry::Listening { now: 0, is_up: true }])?;
                    }
                    JournalCopy { writer, source, first: first.saturating_sub(1), next: first }
                }
            };
            let copy = self.copies.entry(rank).or_insert(copy);
            for some in entries.chunks(ENTRIES_AT_ONCE) {
                copy.writer.append(&some.iter().map(|entry| Entry::clone(entry)).collect::<Vec<_>>())?;
                copy.next += some.len() as u64;
            }
        }
        Ok(())
    }

    /// A source that reads a copy without its beginning learns afresh how long to hold events back. It may then still
    /// hold some that the run had passed on, so such a copy ends by letting them out.
    pub fn finish(&mut self) -> Result<(), RunError> {
        let mut partial = self.copies.values_mut().filter(|copy| copy.first > 0);
        partial.try_for_each(|copy| copy.writer.append(&[Entry::Stop])).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> RunError {
        RunError::io(format_args!("record in {}", self.folder.display()), error)
    }

    /// Whether every copy begins where its source did.
    pub fn is_whole(&self) -> bool {
        self.copies.values().all(|copy| copy.first == 0)
    }

    /// Converts positions in the journals to positions in their copies.
    pub fn renumbered(&self, mut marks: Marks) -> Marks {
        for (source, mark) in &mut marks {
            let copy = self.copies.values().rfind(|copy| copy.source == *source);
            mark.entries = mark.entries.saturating_sub(copy.map_or(0, |copy| copy.first));
        }
        marks
    }
}
