//! Rotated copies that were compressed before they had been read to their end.

use std::{collections::VecDeque, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    bookmark::{Bookmark, edges, hashes},
    listing::{Seen, Stamp},
};
use crate::formats;

/// So many files are remembered after they have gone.
const MOST_FINISHED: usize = 64;

pub fn is_packed(path: &Path) -> bool {
    path.to_str().is_some_and(|name| formats::unpacked_name(name) != name)
}

/// The file as its text, which a private temporary file holds. `None` if it cannot be unpacked, or is still being made.
pub fn unpacked(seen: &Seen) -> Option<Seen> {
    let file = formats::unpacked_copy(&seen.path).ok()?;
    let length = file.metadata().ok()?.len();
    Some(Seen { stamp: Stamp { length, ..seen.stamp }, unpacked: Some(Arc::new(file)), ..seen.clone() })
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

    pub fn has(&self, seen: &Seen) -> bool {
        let found = seen.open().and_then(|file| edges(&file, seen.stamp.length));
        found.is_ok_and(|edges| self.0.contains(&(seen.stamp.length, hashes(&edges))))
    }
}
