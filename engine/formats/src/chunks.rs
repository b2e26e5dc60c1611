//! Cuts an input into chunks of whole records, which can then be decoded in parallel.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use weir_core::pool::Pool;

use super::{
    cells::{Dialect, RecordStart},
    columnar::BlockRows,
    limits::{RECORD_BYTES, record_too_long},
    stream::{Stream, read_some},
    text::line_feeds,
};

/// The size of a chunk: large enough that handing it to a thread costs little, and small enough to stay in that
/// thread's cache.
pub const CHUNK_BYTES: usize = 384 << 10;

/// Chunks start this small, or at a fiftieth of their full size, and grow, so that results come at once and the decoder soon learns which fields are wanted.
const FIRST_CHUNK_BYTES: usize = 16 << 10;

pub struct Chunk {
    /// The number of its first line, from 1; of its first record, in a format without lines.
    pub first_line: u64,
    pub content: Content,
}

pub enum Content {
    Text(Vec<u8>),
    Rows(BlockRows),
}

/// How much of an input lies before a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The offset in the decompressed UTF-8 text. It is 0 in a format that is resumed by counting records.
    pub(super) bytes: u64,
    pub(super) lines: u64,
}

pub trait Chunks: Send {
    fn next(&mut self) -> io::Result<Option<Chunk>>;

    /// Where the next chunk starts.
    fn position(&self) -> Position;

    /// Offers a pool on which about `depth` tasks may prepare what later chunks will need.
    fn work_ahead_on(&mut self, _pool: &Pool, _depth: usize) {}
}

/// When a chunk is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// A chunk ends after about this many bytes.
    Bytes(usize),
    /// A chunk ends as soon as a whole record has arrived.
    Live,
}

/// Where records end in text.
#[derive(Clone, Debug)]
pub enum Framing {
    Lines(RecordStart),
    Csv(Dialect),
}

impl Framing {
    /// The length of the whole records at the start of `bytes`, which may stop anywhere.
    pub fn whole_records(&self, bytes: &[u8]) -> usize {
        match self {
            Framing::Lines(start) => start.whole_records(bytes),
            Framing::Csv(dialect) => dialect.whole_records(bytes),
        }
    }
}

pub struct TextChunks {
    /// The input, or `None` once it has ended.
    stream: Option<Stream>,
    framing: Framing,
    pace: Pace,
    unfinished: Vec<u8>,
    position: Position,
    began_at: u64,
}

impl TextChunks {
    /// Cuts `stream` into chunks. The stream must already stand at `position`.
    pub fn new(stream: Stream, framing: Framing, pace: Pace, position: Position) -> Self {
        TextChunks { stream: Some(stream), framing, pace, unfinished: Vec::new(), position, began_at: position.bytes }
    }
}

impl Chunks for TextChunks {
    fn next(&mut self) -> io::Result<Option<Chunk>> {
        let mut bytes = std::mem::take(&mut self.unfinished);
        while let Some(stream) = &mut self.stream {
            // The buffer starts with a record, so the limit is met at the same place however the reads fall.
            let room = RECORD_BYTES.saturating_sub(bytes.len());
            if room == 0 {
                return Err(record_too_long("line", self.position.lines + 1));
            }
            let added = match self.pace {
                Pace::Live => read_some(stream, &mut bytes, room.min(64 << 10))?,
                Pace::Bytes(size) => {
                    let grown = (self.position.bytes - self.began_at).min(size as u64) as usize;
                    let wanted = grown.max(FIRST_CHUNK_BYTES.clamp(size / 50, size)).max(bytes.len()).min(room);
                    bytes.reserve_exact(wanted);
                    stream.take(wanted as u64).read_to_end(&mut bytes)?
                }
            };
            if added == 0 {
                self.stream = None;
            } else if let whole @ 1.. = self.framing.whole_records(&bytes) {
                self.unfinished = bytes.split_off(whole);
                break;
            }
        }
        if self.pace == Pace::Live {
            bytes.shrink_to_fit();
        }
        let first_line = self.position.lines + 1;
        self.position.bytes += bytes.len() as u64;
        self.position.lines += line_feeds(&bytes);
        Ok((!bytes.is_empty()).then_some(Chunk { first_line, content: Content::Text(bytes) }))
    }

    fn position(&self) -> Position {
        self.position
    }
}
