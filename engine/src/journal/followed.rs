//! Journals that another run writes, on this machine or another, and what can be done with their files.

use std::{
    fmt::Debug,
    io,
    ops::Range,
    path::{Path, PathBuf},
};

use super::{
    Journal,
    segments::{self, SegmentReader, SegmentWriter},
    tally::EntryCount,
};

/// The journals of a run that may still be adding to them. Sources go by their ranks.
pub trait Journals: Debug + Send + Sync {
    /// How many entries are safely written, or `None` if there is no such journal.
    fn length(&self, rank: u16) -> io::Result<Option<u64>>;

    /// Gives the folder that has this entry, after fetching the entry if need be. `is_retry` says that the file which
    /// it had could not be read.
    fn fetch(&self, rank: u16, entry: u64, is_retry: bool) -> io::Result<&Path>;

    /// The state folder that they are in, or its copy.
    fn state_folder(&self) -> &Path;

    /// Makes sure that this folder has all the answers that the run's `request` nodes have had by now.
    fn fetch_answers(&self) -> io::Result<()> {
        Ok(())
    }
}

/// The journals in a folder of this machine.
#[derive(Debug)]
pub struct LocalJournals(pub PathBuf);

impl Journals for LocalJournals {
    fn length(&self, rank: u16) -> io::Result<Option<u64>> {
        Journal::find(&self.0, rank).map(|journal| journal.length()).transpose()
    }

    fn fetch(&self, _: u16, _: u64, _: bool) -> io::Result<&Path> {
        Ok(&self.0)
    }

    fn state_folder(&self) -> &Path {
        weir_core::disk::folder_of(&self.0)
    }
}

impl Journal {
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// How many entries are safely written. A run may be adding to it.
    pub fn length(&self) -> io::Result<u64> {
        EntryCount::read(&self.0).map_or_else(|| segments::Tail::of(&self.0).map(|tail| tail.summary.length), Ok)
    }

    /// Its files in order, each with the numbers of its entries.
    pub fn files(&self) -> io::Result<Vec<(PathBuf, Range<u64>)>> {
        // The length is read first, so that the last file has all the entries that it is said to have.
        let length = self.length()?;
        let firsts = segments::firsts(&self.0)?;
        let ends = firsts.iter().copied().skip(1).chain([length]);
        Ok(firsts.iter().zip(ends).map(|(first, end)| (segments::file_of(&self.0, *first), *first..end)).collect())
    }

    /// Compresses the oldest file that has only entries before this one, and is not compressed yet. False if none is.
    pub fn compress_one_before(&self, entry: u64) -> io::Result<bool> {
        let firsts = segments::firsts(&self.0)?;
        let mut spent = firsts.windows(2).take_while(|pair| pair[1] <= entry);
        let plain = spent.find_map(|pair| Some(segments::path_of(&self.0, pair[0])).filter(|path| path.is_file()));
        plain.map_or(Ok(false), |path| segments::compress(&path).map(|()| true))
    }

    /// Deletes the files that hold only entries before this one.
    pub fn delete_before(&self, entry: u64) -> io::Result<()> {
        segments::delete_before(&self.0, entry)
    }

    /// Writes some entries of a journal, under the same numbers, as a new one in `folder`.
    pub fn copy(journals: &dyn Journals, rank: u16, entries: Range<u64>, folder: &Path) -> io::Result<()> {
        const BYTES_AT_ONCE: usize = 4 << 20;
        let mut writer = SegmentWriter::starting_at(folder, entries.start)?;
        let mut reader = None;
        let mut pending = Vec::new();
        let mut bytes = 0;
        for number in entries {
            let entry = read(journals, rank, number, &mut reader)?;
            bytes += entry.bytes();
            pending.push(entry);
            if bytes >= BYTES_AT_ONCE {
                writer.append(&std::mem::take(&mut pending))?;
                bytes = 0;
            }
        }
        writer.append(&pending)
    }
}

/// Reads an entry that is known to be there. `reader` stands just before it, or is `None`.
pub(super) fn read(
    journals: &dyn Journals,
    rank: u16,
    number: u64,
    reader: &mut Option<SegmentReader>,
) -> io::Result<weir_node::Entry> {
    let mut attempt = |is_retry: bool| {
        let folder = journals.fetch(rank, number, is_retry)?;
        match reader.as_mut().filter(|_| !is_retry) {
            Some(reader) => reader.next(),
            None => {
                let journal = Journal::find(folder, rank).ok_or_else(|| io::Error::other("it is no longer kept"))?;
                reader.insert(SegmentReader::at(&journal.0, number)?).next()
            }
        }
    };
    // The writer may have compressed the file meanwhile, or have cut off its torn end after a crash.
    attempt(false).or_else(|_| attempt(true))
}
