//! One file that is read only when it is complete: a compressed one, an archive, Parquet, Arrow or a workbook.

use std::{
    collections::BTreeMap,
    fs::File,
    path::Path,
    time::{Duration, Instant, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use weir_core::event::Micros;
use weir_formats::{Member, Position};

use super::{
    bookmark::{edges, hashes},
    listing::{FileStat, ListedFile},
};

/// The start of the lane name of every file that is read whole. A member's lane is its file's, a slash, and its name in
/// the archive.
pub const LANE_PREFIX: &str = "whole-";

/// The cursor of such a file, which knows it by its stored bytes. Stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WholeCursor {
    pub name: String,
    pub id: u64,
    /// How long it was when it was last found complete, and the hashes of the first and the last bytes of that.
    pub length: u64,
    pub hashes: [u64; 2],
    /// How many bytes at the start are skipped, because they are old or are a copy of a followed file.
    pub skipped: u64,
    /// Whether nothing in `length` is left to read.
    pub is_done: bool,
}

impl WholeCursor {
    /// The cursor of a file, or `None` if it has changed since it was seen.
    pub fn of(seen: &ListedFile) -> Option<WholeCursor> {
        let FileStat { id, length, .. } = seen.stamp;
        let hashes = hashes_of(seen, length)?;
        Some(WholeCursor { name: seen.name.clone(), id, length, hashes, skipped: 0, is_done: false })
    }

    /// Whether the file starts with all that this one had.
    pub fn fits(&self, seen: &ListedFile) -> bool {
        seen.stamp.length >= self.length && hashes_of(seen, self.length) == Some(self.hashes)
    }

    pub fn is_skipped(&self) -> bool {
        self.skipped == self.length
    }
}

fn hashes_of(seen: &ListedFile, length: u64) -> Option<[u64; 2]> {
    let file = File::open(&seen.path).ok()?;
    (FileStat::of(&file.metadata().ok()?).id == seen.stamp.id).then_some(hashes(&edges(&file, length).ok()?))
}

pub struct Whole {
    pub receipt: WholeCursor,
    /// How far each member has been read, by its lane.
    pub positions: BTreeMap<String, Position>,
    /// The file as this run last saw it.
    pub seen: Option<ListedFile>,
    /// The file as it was when its parts were surveyed.
    pub surveyed: Option<ListedFile>,
    /// When the file ceased to be at any followed path, if it has.
    pub missing: Option<Instant>,
    /// The members that have more to give.
    pub parts: Vec<Part>,
}

pub struct Part {
    pub lane: String,
    pub member: Member,
    /// The approximate time of the part's next event.
    pub time: Option<Micros>,
}

impl Whole {
    pub fn new(receipt: WholeCursor) -> Whole {
        Whole { receipt, positions: BTreeMap::new(), seen: None, surveyed: None, missing: None, parts: Vec::new() }
    }

    /// Whether nothing is to be done about it for now.
    pub fn is_in_hand(&self, seen: &ListedFile) -> bool {
        !self.parts.is_empty() || (self.receipt.is_done && self.receipt.length == seen.stamp.length)
    }
}

/// A look at a file that found it incomplete or unreadable.
pub struct Attempt {
    pub stamp: FileStat,
    /// When the file was first seen with that stamp.
    pub since: Instant,
    /// The earliest time for the next attempt, so that a large file that keeps growing does not take all the time.
    pub not_before: Instant,
    /// Why the file could not be read, or `None` if it only lacks the end of its last line.
    pub failure: Option<String>,
}

/// For how long a file has been left alone, if it was first seen with this stamp at `since`.
pub fn quiet_time(stamp: FileStat, since: Instant) -> Duration {
    let written = UNIX_EPOCH + Duration::from_micros(stamp.modified);
    written.elapsed().unwrap_or_default().max(since.elapsed())
}

pub fn has_stamp(path: &Path, stamp: FileStat) -> bool {
    path.metadata().is_ok_and(|found| FileStat::of(&found) == stamp)
}
