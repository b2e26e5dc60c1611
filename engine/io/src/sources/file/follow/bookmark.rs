//! A followed file's cursor. It knows the file by its content too, since names and ids pass to other files.

use std::{fs::File, io};

use serde::{Deserialize, Serialize};
use weir_core::disk::read_at;
use weir_formats::StreamMark;
use xxhash_rust::xxh3::xxh3_64;

use super::listing::ListedFile;

pub const FIRST_BYTES: usize = 1024;
pub const LAST_BYTES: usize = 1024;

/// How far a followed file has been read. It is stored in journals as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub name: String,
    pub id: u64,
    pub modified: u64,
    /// Where its text starts, after any hole of zeros.
    #[serde(default)]
    pub start: u64,
    /// Where the next record starts.
    pub offset: u64,
    /// How far the file had been read, and the hashes of the first and the last bytes of that.
    pub seen: u64,
    pub hashes: [u64; 2],
    pub mark: StreamMark,
    /// The first lines of the table that it goes on with, if it has no header of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// The ending that its format was detected with.
    pub ending: String,
    /// Whether it had been rotated away and read to its end, so that its going is no loss.
    pub is_retired: bool,
}

/// The first and the last bytes before `length`.
pub fn edges(file: &File, length: u64) -> io::Result<[Vec<u8>; 2]> {
    let first = length.min(FIRST_BYTES as u64);
    let last = length.min(LAST_BYTES as u64);
    Ok([read_at(file, 0, first as usize)?, read_at(file, length - last, last as usize)?])
}

pub fn hashes(edges: &[Vec<u8>; 2]) -> [u64; 2] {
    [xxh3_64(&edges[0]), xxh3_64(&edges[1])]
}

impl Bookmark {
    /// Whether the file has the first bytes that were read, and whether it has the last.
    pub fn compare(&self, seen: &ListedFile) -> [bool; 2] {
        let found = seen.open().and_then(|file| edges(&file, self.seen)).map(|edges| hashes(&edges));
        [0, 1].map(|edge| found.as_ref().is_ok_and(|found| found[edge] == self.hashes[edge]))
    }

    pub fn fits(&self, seen: &ListedFile) -> bool {
        self.compare(seen) == [true; 2]
    }
}
