//! Tells which compressed files are copies of followed ones, and gives the text of those that have more.

use std::{
    collections::VecDeque,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use weir_formats::Diagnostic;

use super::{
    bookmark::{Bookmark, FIRST_BYTES, LAST_BYTES, edges, hashes},
    listing::{FileStat, ListedFile, rotated_from},
};

/// This many files are remembered after they have gone.
const MOST_FINISHED: usize = 64;

pub fn is_packed(path: &Path) -> bool {
    path.to_str().is_some_and(|name| weir_formats::unpacked_name(name) != name || name.ends_with(".zip"))
}

/// The path without the ending of its compression.
pub fn plain_path(path: &Path) -> PathBuf {
    if is_packed(path) { path.with_extension("") } else { path.to_owned() }
}

/// Whether the names say that compressing or rotating the one file may have made the other.
pub fn may_come_from(packed: &Path, text: &Path) -> bool {
    let plain = plain_path(packed);
    let original = rotated_from(text, false).unwrap_or_else(|| text.to_owned());
    plain == text || plain == text.with_extension("") || rotated_from(&plain, true) == Some(original)
}

/// What a compressed file's text is known by, in the terms of a bookmark.
pub struct Digest {
    pub length: u64,
    pub hashes: [u64; 2],
    edges: [Vec<u8>; 2],
}

impl Digest {
    /// The digest of a compressed text file, or `None` for any other file. It fails if the compressed data is
    /// incomplete.
    pub fn of(path: &Path) -> Result<Option<Digest>, Diagnostic> {
        let Some(mut text) = weir_formats::unpacked_text(path)? else { return Ok(None) };
        let mut first = Vec::new();
        let mut length = text.by_ref().take(FIRST_BYTES as u64).read_to_end(&mut first)? as u64;
        let mut last = first.clone();
        while let added @ 1.. = text.by_ref().take(64 << 10).read_to_end(&mut last)? {
            length += added as u64;
            last.drain(..last.len().saturating_sub(LAST_BYTES));
        }
        let edges = [first, last];
        Ok(Some(Digest { length, hashes: hashes(&edges), edges }))
    }

    /// Whether it stops in the middle of a line.
    pub fn may_go_on(&self) -> bool {
        !self.edges[1].ends_with(b"\n")
    }
}

/// The file as its text, which a private temporary file holds. `None` if it cannot be unpacked, or is still being made.
pub fn unpacked(seen: &ListedFile) -> Option<ListedFile> {
    let file = weir_formats::unpacked_copy(&seen.path).ok()?;
    let length = file.metadata().ok()?.len();
    Some(ListedFile { stamp: FileStat { length, ..seen.stamp }, unpacked: Some(Arc::new(file)), ..seen.clone() })
}

/// The latest files that were read to their end and let go of, each by its length and the hashes of its edges.
/// Compressing one may give it a later time, which would make it look like news. Stored in journals as JSON.
#[derive(Default, Serialize, Deserialize)]
pub struct Finished(VecDeque<(u64, [u64; 2])>);

impl Finished {
    pub fn add(&mut self, bookmark: &Bookmark) {
        self.0.push_front((bookmark.seen, bookmark.hashes));
        self.0.truncate(MOST_FINISHED);
    }

    pub fn has(&self, seen: &ListedFile) -> bool {
        let found = seen.open().and_then(|file| edges(&file, seen.stamp.length));
        found.is_ok_and(|edges| self.has_text(seen.stamp.length, hashes(&edges)))
    }

    pub fn has_text(&self, length: u64, hashes: [u64; 2]) -> bool {
        self.0.contains(&(length, hashes))
    }
}
