//! The latest writes to a file. Rotating by copying loses what is written between the copy and the truncation, unless
//! the writer still has it.

use std::{
    collections::VecDeque,
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::ledger::text_before;

/// The longest time from the end of a copy to the truncation that is made up for, and the most that is written in it.
const LONGEST_GAP: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 16 << 20;

struct Write {
    at: Instant,
    offset: u64,
    bytes: Vec<u8>,
}

/// The latest writes to a file, which follow one another without a gap.
#[derive(Default)]
pub struct Recent {
    writes: VecDeque<Write>,
    bytes: usize,
}

impl Recent {
    pub fn add(&mut self, offset: u64, bytes: Vec<u8>) {
        self.bytes += bytes.len();
        self.writes.push_back(Write { at: Instant::now(), offset, bytes });
        // One write from before the gap stays, since the copy is known by its end.
        while let Some(second) = self.writes.get(1)
            && (second.at.elapsed() > LONGEST_GAP
                || self.bytes - second.bytes.len() > MOST_BYTES && self.writes.len() > 2)
        {
            self.bytes -= self.writes.pop_front().map_or(0, |first| first.bytes.len());
        }
    }

    /// What the fullest fresh copy among the files lacks, from the start of a line or of a compressed frame.
    pub fn missing_from(&self, copies: impl Fn() -> Vec<PathBuf>, is_compressed: bool) -> Vec<u8> {
        let fullest = |text_of: fn(&Path) -> Option<File>| {
            copies().iter().filter(|copy| is_fresh(copy)).filter_map(|copy| self.end_of(&text_of(copy)?)).max()
        };
        // A small copy may have been compressed by now. It is deleted only once that is complete.
        let found =
            fullest(|copy| File::open(copy).ok()).or_else(|| fullest(|copy| weir_formats::unpacked_copy(copy).ok()));
        let Some((index, copied)) = found else { return Vec::new() };
        let cut = &self.writes[index].bytes;
        let whole = match is_compressed {
            true if copied == cut.len() => copied,
            true => 0,
            false => memchr::memrchr(b'\n', &cut[..copied]).map_or(0, |end| end + 1),
        };
        let later = self.writes.iter().skip(index + 1).map(|write| &write.bytes[..]);
        [&cut[whole..]].into_iter().chain(later).collect::<Vec<_>>().concat()
    }

    /// If `copy` is a copy of the file: the index of the write within which it ends, and how many bytes of that write
    /// it has.
    fn end_of(&self, copy: &File) -> Option<(usize, usize)> {
        let found = copy.metadata().ok()?;
        let index = self.writes.iter().rposition(|write| write.offset < found.len())?;
        let write = &self.writes[index];
        let own = write.bytes.get(..(found.len() - write.offset) as usize)?;
        let ending = text_before(copy, found.len()).ok()?;
        let is_copy = std::iter::zip(ending.iter().rev(), own.iter().rev()).all(|(found, own)| found == own);
        is_copy.then_some((index, own.len()))
    }
}

fn is_fresh(copy: &Path) -> bool {
    let written = copy.metadata().and_then(|found| found.modified());
    written.is_ok_and(|written| written.elapsed().unwrap_or_default() < 2 * LONGEST_GAP)
}
