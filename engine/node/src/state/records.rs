//! The stored form of a table: a log-structured merge tree, cut into small chunks.
//!
//! Each chunk covers a range of positions and has a stack of segments, in which a newer record hides an older one.
//! A flush adds a segment to each chunk that has changed. Merging keeps the stacks low. It takes one chunk at a time,
//! so it never holds a run up for long, and it is paid for by events, so a checkpoint stays in proportion to its changes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Segment, Spill,
    changes::{Changes, Order, Record, encode},
};

/// A merge waits until the newer segments are about this many times as large as the oldest that it would take in.
const MERGE_RATIO: usize = 9;
/// Events pay for merges that write this many times as much as the events themselves are expected to.
const MERGED_PER_FLUSHED: f64 = 2.0;
/// A chunk with this many segments is merged at once, paid for or not.
const MOST_SEGMENTS: usize = 64;

/// Cloning it copies no record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Records {
    order: Order,
    /// By their first positions. The first chunk also takes whatever comes before it.
    chunks: Vec<Chunk>,
    /// How many bytes merges may write. The last merge may have overdrawn it.
    #[serde(skip)]
    credit: f64,
    /// What each event adds to the credit.
    #[serde(skip)]
    credit_per_event: f64,
    /// The bytes that flushes have added since the credit per event was set.
    #[serde(skip)]
    flushed: usize,
    /// Whether a chunk has grown since none was last found to be due.
    #[serde(skip)]
    may_be_due: bool,
    /// The chunk to try merging next.
    #[serde(skip)]
    turn: usize,
    /// Once memory has been short, new segments go straight to disk.
    #[serde(skip)]
    spill: Option<Arc<Spill>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Chunk {
    first: u64,
    /// Oldest first.
    segments: SmallVec<[Arc<Segment>; 2]>,
}

impl Chunk {
    /// The oldest segment of those that are worth merging now.
    fn due_merge(&self) -> Option<usize> {
        // Chunks fill at the same pace, so each has a patience of its own, or all would be due at once.
        let percent = 60 + (self.first % 79) as usize;
        let mut newer = self.bytes_from(0);
        self.segments.iter().enumerate().position(|(index, segment)| {
            newer -= segment.bytes();
            // The oldest segment goes sooner, so that hidden records take about half of the room at most.
            let ratio = if index == 0 { 1 } else { MERGE_RATIO };
            newer * 100 >= segment.bytes() * ratio * percent
        })
    }

    fn bytes_from(&self, oldest: usize) -> usize {
        self.segments[oldest..].iter().map(|segment| segment.bytes()).sum()
    }
}

/// Shows `visit` the newest record of each key in these segments, with its position, in order.
fn visit_newest(segments: &[Arc<Segment>], order: Order, mut visit: impl FnMut(u64, Record<'_>)) {
    fn next<'a>(rest: &mut &'a [u8], order: Order) -> Option<(u64, Record<'a>)> {
        Record::take_from(rest).map(|record| (order.position(record.key), record))
    }
    let loaded: Vec<_> = segments.iter().rev().map(|segment| segment.load()).collect();
    let cursors = loaded.iter().map(|bytes| &bytes[..]).filter_map(|mut rest| Some((next(&mut rest, order)?, rest)));
    let mut cursors: Vec<_> = cursors.collect();
    let by_order = |a: &(u64, Record<'_>), b: &(u64, Record<'_>)| a.0.cmp(&b.0).then_with(|| a.1.key.cmp(b.1.key));
    // Of equal records `min_by` gives the first, which is the newest.
    while let Some((position, record)) = cursors.iter().map(|(head, _)| *head).min_by(by_order) {
        visit(position, record);
        cursors.retain_mut(|(head, rest)| {
            let is_ahead = head.0 != position || head.1.key != record.key;
            is_ahead || next(rest, order).map(|following| *head = following).is_some()
        });
    }
}

/// Makes segments of records that come in order.
struct Builder {
    /// A new segment begins once this size is reached.
    limit: usize,
    done: Vec<(u64, Arc<Segment>)>,
    bytes: Vec<u8>,
    records: usize,
    first: u64,
    last: u64,
}

impl Builder {
    fn new(limit: usize) -> Builder {
        Builder { limit, done: Vec::new(), bytes: Vec::new(), records: 0, first: 0, last: 0 }
    }

    #[inline]
    fn add(&mut self, position: u64, record: Record<'_>) {
        if self.bytes.len() >= self.limit && position != self.last {
            self.cut();
        }
        if self.records == 0 {
            self.first = position;
        }
        self.last = position;
        self.records += 1;
        record.write_to(&mut self.bytes);
    }

    fn cut(&mut self) {
        if self.records > 0 {
            let segment = Segment::new(self.bytes.clone(), std::mem::take(&mut self.records));
            self.done.push((self.first, Arc::new(segment)));
            self.bytes.clear();
        }
    }

    /// Each segment with its first position.
    fn finish(mut self) -> Vec<(u64, Arc<Segment>)> {
        self.cut();
        self.done
    }
}

impl Records {
    pub(super) fn new(order: Order) -> Records {
        Records {
            order,
            chunks: Vec::new(),
            credit: 0.0,
            credit_per_event: 0.0,
            flushed: 0,
            may_be_due: false,
            turn: 0,
            spill: None,
        }
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.chunks.iter().flat_map(|chunk| &chunk.segments)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub(super) fn has_spilled(&self) -> bool {
        self.spill.is_some()
    }

    pub(super) fn clear(&mut self) {
        self.chunks.clear();
    }

    /// The size that a chunk is cut to. A queue decodes a chunk at a time, and encodes the rest of it at each flush.
    fn chunk_bytes(&self) -> usize {
        match self.order {
            Order::Hash => 160 << 10,
            Order::Bytes => 16 << 10,
        }
    }

    #[inline]
    fn chunk_of(&self, position: u64) -> usize {
        self.chunks.partition_point(|chunk| chunk.first <= position).saturating_sub(1)
    }

    /// Shows `read` the encoded value of a key, if it has one.
    pub(super) fn find<T>(&self, key: &[u8], read: impl Fn(&[u8]) -> T) -> Option<T> {
        let hash = Order::Hash.position(key);
        let mut newest_first = self.chunks.get(self.chunk_of(hash))?.segments.iter().rev();
        newest_first.find_map(|segment| segment.find(hash, key, |record| record.value.map(&read)))?
    }

    /// Shows `visit` every key and its encoded value, in order.
    pub(super) fn scan(&self, mut visit: impl FnMut(&[u8], &[u8])) {
        (0..self.chunks.len()).for_each(|chunk| self.scan_chunk(chunk, &mut visit));
    }

    pub(super) fn scan_chunk(&self, index: usize, mut visit: impl FnMut(&[u8], &[u8])) {
        let Some(chunk) = self.chunks.get(index) else { return };
        visit_newest(&chunk.segments, self.order, |_, record| {
            record.value.into_iter().for_each(|value| visit(record.key, value))
        });
    }

    pub(super) fn drop_first_chunk(&mut self) {
        self.chunks.drain(..self.chunks.len().min(1));
    }

    /// Replaces every encoded value by the value that `map` gives, if any.
    pub(super) fn retain_map<V: Serialize>(&mut self, mut map: impl FnMut(&[u8], &[u8]) -> Option<V>) {
        let mut encoded = Vec::new();
        for chunk in std::mem::take(&mut self.chunks) {
            let mut builder = Builder::new(self.chunk_bytes());
            visit_newest(&chunk.segments, self.order, |position, Record { key, value }| {
                if let Some(kept) = value.and_then(|value| map(key, value)) {
                    encoded.clear();
                    encode(&kept, &mut encoded);
                    builder.add(position, Record { key, value: Some(&encoded) });
                }
            });
            let pieces = self.chunks_of(builder.finish(), chunk.first);
            self.chunks.extend(pieces);
        }
    }

    /// Adds the changes, and empties them.
    pub(super) fn write(&mut self, changes: &mut Changes) {
        let mut sorted = changes.sorted().peekable();
        while let Some((first, _)) = sorted.peek().copied() {
            if self.chunks.is_empty() {
                self.chunks.push(Chunk::default());
            }
            let index = self.chunk_of(first);
            let end = self.chunks.get(index + 1).map(|next| next.first);
            let is_bare = self.chunks[index].segments.is_empty();
            let mut builder = Builder::new(if is_bare { self.chunk_bytes() } else { usize::MAX });
            while let Some((position, record)) = sorted.next_if(|(position, _)| end.is_none_or(|end| *position < end)) {
                builder.add(position, record);
            }
            if is_bare {
                self.replace_chunk(index, builder.finish());
            } else {
                builder.finish().into_iter().for_each(|(_, segment)| self.push_segment(index, segment));
            }
        }
        drop(sorted);
        changes.clear();
    }

    fn push_segment(&mut self, index: usize, segment: Arc<Segment>) {
        let is_large = segment.bytes() > 2 * self.chunk_bytes();
        self.flushed += segment.bytes();
        self.may_be_due = true;
        self.chunks[index].segments.push(segment.clone());
        if is_large {
            self.merge(index, 0);
        } else if self.chunks[index].segments.len() >= MOST_SEGMENTS {
            self.merge(index, self.chunks[index].due_merge().map_or(1, |oldest| oldest.min(1)));
        } else if let Some(spill) = &self.spill {
            spill.take(&segment);
        }
    }

    /// Says that the flushes since the last call were caused by this many events.
    pub fn note_flushed_for(&mut self, events: u64) {
        if events > 0 {
            self.credit_per_event = std::mem::take(&mut self.flushed) as f64 * MERGED_PER_FLUSHED / events as f64;
        }
    }

    /// Lets these events pay for merging. Says whether [`Records::merge_some`] may now have work.
    pub fn earn_credit(&mut self, events: u64) -> bool {
        if self.may_be_due {
            self.credit += self.credit_per_event * events as f64;
        }
        self.may_be_due && self.credit > 0.0
    }

    /// Merges segments of one chunk, if any are due and paid for. Says whether it did.
    pub fn merge_some(&mut self) -> bool {
        if self.credit <= 0.0 {
            return false;
        }
        let count = self.chunks.len();
        let mut in_turn = (0..count).map(|offset| (self.turn + offset) % count);
        let Some((index, oldest)) = in_turn.find_map(|index| Some((index, self.chunks[index].due_merge()?))) else {
            // Credit that piled up would let one checkpoint write far more than its changes.
            self.credit = 0.0;
            self.may_be_due = false;
            return false;
        };
        self.credit -= self.merge(index, oldest) as f64;
        self.turn = index + 1;
        true
    }

    /// Merges a chunk's segments from `oldest` on, and gives the size of the result.
    fn merge(&mut self, index: usize, oldest: usize) -> usize {
        let bytes = self.chunks[index].bytes_from(oldest);
        let merged: Vec<_> = self.chunks[index].segments.drain(oldest..).collect();
        let is_whole = oldest == 0;
        // Pieces of equal size leave no sliver behind.
        let pieces = (bytes / self.chunk_bytes()).max(1);
        let mut builder = Builder::new(if is_whole { bytes.div_ceil(pieces) } else { usize::MAX });
        visit_newest(&merged, self.order, |position, record| {
            // A removal must go on hiding the key for as long as an older segment may have it.
            if record.value.is_some() || !is_whole {
                builder.add(position, record);
            }
        });
        let segments = builder.finish();
        let written = segments.iter().map(|(_, segment)| segment.bytes()).sum();
        if is_whole {
            self.replace_chunk(index, segments);
        } else {
            for (_, segment) in segments {
                self.spill.iter().for_each(|spill| spill.take(&segment));
                self.chunks[index].segments.push(segment);
            }
        }
        written
    }

    fn replace_chunk(&mut self, index: usize, segments: Vec<(u64, Arc<Segment>)>) {
        let pieces = self.chunks_of(segments, self.chunks[index].first);
        self.chunks.splice(index..=index, pieces);
    }

    /// A chunk for each segment. Together they take the place of a chunk that began at `first`.
    fn chunks_of(&self, segments: Vec<(u64, Arc<Segment>)>, first: u64) -> Vec<Chunk> {
        let pieces = segments.into_iter().enumerate().map(|(nth, (own_first, segment))| {
            self.spill.iter().for_each(|spill| spill.take(&segment));
            Chunk {
                first: if nth == 0 { first.min(own_first) } else { own_first },
                segments: [segment].into_iter().collect(),
            }
        });
        pieces.collect()
    }

    /// Moves every segment to disk, and every later one too.
    pub fn spill_to(&mut self, spill: &Arc<Spill>) {
        self.spill = Some(spill.clone());
        self.segments().for_each(|segment| spill.take(segment));
    }
}
