//! What a checkpoint holds of a file sink.

use std::{collections::BTreeMap, fs::File, io};

use serde::{Deserialize, Serialize};
use weir_core::{disk::read_at, event::Micros};
use weir_node::SinkContext;
use xxhash_rust::xxh3::xxh3_64;

use crate::sinks::file::parts::Part;

/// Tells a ledger from one of format 1, which starts with a byte of 0 or 1.
const TAG: &[u8] = b"ledger 2";
/// A text file is recognised by this many of its last bytes.
pub const ANCHOR_BYTES: u64 = 256;

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The last part that was written to.
    pub part: Option<Part>,
    /// The end of the sink's text file at the checkpoint, by which a recovery recognises the file.
    pub anchor: Anchor,
    /// Where text begins in that file that a crashed run may have written without noting it.
    pub unclaimed: Option<u64>,
    /// With `written_until`, the events of this stream that have been written already, though the sink may be given
    /// them again.
    pub stream_id: String,
    pub written_until: u64,
}

/// A ledger of format 1, which knew files only by their names.
#[derive(Deserialize)]
pub struct FirstLedger {
    /// The period and the number of the text file being written, and its size before compression.
    pub open_part: Option<(Micros, u64, u64)>,
    /// Each file's length, by a hash of its name.
    pub lengths: BTreeMap<u64, u64>,
}

pub enum Saved {
    First(FirstLedger),
    Current(Ledger),
}

impl Saved {
    pub fn read(bytes: &[u8]) -> io::Result<Saved> {
        let saved = match bytes.strip_prefix(TAG) {
            Some(bytes) => postcard::from_bytes(bytes).map(Saved::Current),
            None => postcard::from_bytes(bytes).map(Saved::First),
        };
        saved.map_err(io::Error::other)
    }
}

impl Ledger {
    pub fn new(cx: &SinkContext, part: Option<Part>, written_until: u64) -> Ledger {
        Ledger { part, stream_id: cx.stream_id.clone(), written_until, ..Ledger::default() }
    }

    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        postcard::to_extend(self, TAG.to_vec()).map_err(io::Error::other)
    }
}

/// A place up to which a file was safe on the disk, and the text just before it. A file that lacks that text there is
/// another file, or has been truncated.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Anchor {
    pub length: u64,
    hash: u64,
}

/// The last bytes before `length`.
pub fn text_before(file: &File, length: u64) -> io::Result<Vec<u8>> {
    let count = length.min(ANCHOR_BYTES);
    read_at(file, length - count, count as usize)
}

impl Anchor {
    pub fn at(file: &File, length: u64) -> io::Result<Anchor> {
        Ok(Anchor { length, hash: xxh3_64(&text_before(file, length)?) })
    }

    pub fn fits(&self, file: &File) -> bool {
        self.length == 0 || Anchor::at(file, self.length).is_ok_and(|found| found.hash == self.hash)
    }
}
