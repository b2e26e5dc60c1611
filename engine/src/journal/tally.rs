//! How many entries a journal has, kept beside it. Without that, a journal that has lost its end looks like a shorter one.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::Path,
};

use weir_core::disk::frames::Format;
use weir_core::disk::private;

const FORMAT: Format = Format { magic: b"weir tally\0\0", version: 2 };
const NAME: &str = "tally";

/// The count of a journal's entries. It is written after the entries are on the disk and is never synced itself, so it
/// may be too low but never too high.
pub struct EntryCount(File);

impl EntryCount {
    pub fn open(folder: &Path, entries: u64) -> io::Result<EntryCount> {
        let mut tally = EntryCount(private::options().create(true).truncate(false).open(folder.join(NAME))?);
        tally.set(entries).map(|()| tally)
    }

    pub fn set(&mut self, entries: u64) -> io::Result<()> {
        self.0.rewind()?;
        self.0.write_all(&FORMAT.encode(&entries.to_le_bytes())?)
    }

    /// The count, or `None` if the journal is of format 1 or the count is lost.
    pub fn read(folder: &Path) -> Option<u64> {
        let bytes = fs::read(folder.join(NAME)).ok()?;
        FORMAT.decode(&mut &bytes[..], |_, body| postcard::from_bytes(body)).ok().map(u64::from_le_bytes)
    }
}
