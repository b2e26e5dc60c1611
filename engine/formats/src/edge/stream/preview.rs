//! A followed file is a stream whose next bytes are on the disk already, and so can be looked at.

use std::io;

use super::StreamTranscriber;
use crate::{Format, ShownOrder};

/// Column types are inferred from at most this many bytes of a table, since they are all held in memory at once.
const PREVIEW_BYTES: usize = 32 << 20;
const STRIDE_BYTES: usize = 256 << 10;

impl StreamTranscriber {
    fn anew(&self) -> StreamTranscriber {
        StreamTranscriber::new(self.options.clone(), self.most_bytes, self.ending.clone())
    }

    /// Infers a table's column types from the rows that its file already has. Call it before the first push. `first(n)`
    /// gives up to `n` bytes from the start of the file.
    pub fn preview(&mut self, first: impl Fn(usize) -> io::Result<Vec<u8>>) -> io::Result<()> {
        let mut ahead = self.anew();
        ahead.held.bytes = first(STRIDE_BYTES)?;
        if !ahead.held.learn_storage() {
            return Ok(());
        }
        // What is wrong with the format is said when the bytes are pushed.
        let verdict = ahead.detect(&ahead.held.bytes[..ahead.held.whole_lines(usize::MAX)], false).ok();
        let Some(mut verdict) = verdict.filter(|verdict| verdict.reader.layout.format == Format::Csv) else {
            return Ok(());
        };
        ahead.held.bytes = first(PREVIEW_BYTES)?;
        let text = ahead.held.text(ahead.held.whole_lines(usize::MAX));
        (self.mark.columns, self.warnings) = verdict.reader.preview(&text, &self.options);
        Ok(())
    }

    /// Reads a file from its start until a date shows the order. `read` gives up to so many bytes from an offset on.
    pub fn find_day_order(&self, read: impl Fn(u64, usize) -> io::Result<Vec<u8>>) -> io::Result<ShownOrder> {
        let mut ahead = self.anew();
        let mut shown = ShownOrder::Unknown;
        let mut offset = 0;
        let mut is_at_end = false;
        while shown == ShownOrder::Unknown && (!is_at_end || ahead.has_more()) {
            let bytes = if ahead.has_more() { Vec::new() } else { read(offset, STRIDE_BYTES)? };
            is_at_end |= bytes.is_empty() && !ahead.has_more();
            offset += bytes.len() as u64;
            let Ok(records) = (if is_at_end { ahead.settle() } else { ahead.push(&bytes) }) else { break };
            shown.learn(&records, &self.options);
        }
        Ok(shown)
    }
}
