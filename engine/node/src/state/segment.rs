//! Sorted records that never change, in memory or in a file.

use std::{
    borrow::Cow,
    io,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error as _};
use smallvec::SmallVec;
use weir_core::{disk::frames::damaged, event::are_same_bytes, fault::RunError, pool::lock};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    SegmentFile,
    changes::{Order, Record},
};

/// A search reads one block of about this size.
const BLOCK_BYTES: usize = 768;
/// With this many bits a key, about one search in a hundred for an absent key reads a block.
const FILTER_BITS_PER_KEY: usize = 12;

pub struct Segment {
    len: usize,
    records: usize,
    checksum: u64,
    place: Mutex<Place>,
    /// It is built at the first search, which most segments never see.
    index: OnceLock<Index>,
}

#[derive(Clone)]
enum Place {
    Memory(Arc<Vec<u8>>),
    File(Arc<SegmentFile>, u64),
    /// A checkpoint has named the file, and [`Segment::open`] has yet to be called.
    Unopened {
        file: u64,
        offset: u64,
    },
}

struct Index {
    /// A Bloom filter in which all of a key's bits lie in one word.
    filter: Box<[u64]>,
    /// By block, its first record's position. Records of one position are never in two blocks.
    positions: Box<[u64]>,
    starts: Box<[usize]>,
}

/// The word of a filter of this length that stands for a hash, and the bits in it.
#[inline]
fn filter_bits(hash: u64, words: usize) -> (usize, u64) {
    // The hashes of one segment share their lowest and their highest bits, so they are mixed again.
    let mixed = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (0..5).fold(0, |bits, nth| bits | 1 << (hash >> (4 + 6 * nth) & 63));
    ((((mixed >> 32) * words as u64) >> 32) as usize, bits)
}

impl Segment {
    pub(super) fn new(mut bytes: Vec<u8>, records: usize) -> Segment {
        bytes.shrink_to_fit();
        let len = bytes.len();
        let checksum = xxh3_64(&bytes);
        Segment { len, records, checksum, place: Mutex::new(Place::Memory(Arc::new(bytes))), index: OnceLock::new() }
    }

    pub fn bytes(&self) -> usize {
        self.len
    }

    pub fn bytes_in_memory(&self) -> usize {
        if matches!(*lock(&self.place), Place::Memory(_)) { self.len } else { 0 }
    }

    /// The number of the lasting file that it is in.
    pub fn file_number(&self) -> Option<u64> {
        self.address().map(|(file, _)| file)
    }

    fn address(&self) -> Option<(u64, u64)> {
        match &*lock(&self.place) {
            Place::Memory(_) => None,
            Place::File(file, offset) => Some((file.number()?, *offset)),
            Place::Unopened { file, offset } => Some((*file, *offset)),
        }
    }

    /// Gives a segment of a stored checkpoint the file of its number, and checks its bytes there.
    pub fn open(&self, file: &Arc<SegmentFile>) -> io::Result<()> {
        let Some((number, offset)) = self.address() else { return Ok(()) };
        self.move_to(file.clone(), offset);
        match self.read_all() {
            Ok(bytes) if xxh3_64(&bytes) == self.checksum => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Err(damaged(format!("its records in file {number} have changed"))),
        }
    }

    /// Tells a segment in a lasting file from every other.
    pub fn identity(&self) -> Option<(u64, u64, u64)> {
        self.address().map(|(file, offset)| (file, offset, self.checksum))
    }

    /// As [`Segment::open`], for a segment whose bytes have been checked before.
    pub fn reopen(&self, file: &Arc<SegmentFile>) {
        self.address().into_iter().for_each(|(_, offset)| self.move_to(file.clone(), offset));
    }

    pub(super) fn move_to(&self, file: Arc<SegmentFile>, offset: u64) {
        let mut place = lock(&self.place);
        // A spill may race with a checkpoint, which relies on the lasting copy.
        if file.number().is_some() || matches!(*place, Place::Memory(_)) {
            *place = Place::File(file, offset);
        }
    }

    pub(super) fn read_all(&self) -> io::Result<Arc<Vec<u8>>> {
        let place = lock(&self.place).clone();
        match place {
            Place::Memory(bytes) => Ok(bytes),
            Place::File(file, offset) => {
                let mut bytes = vec![0; self.len];
                file.read_at(offset, &mut bytes).map(|()| Arc::new(bytes))
            }
            Place::Unopened { .. } => Err(io::Error::other("its file has not been opened")),
        }
    }

    /// Like [`Segment::read_all`], but a failure stops the run.
    pub(super) fn load(&self) -> Arc<Vec<u8>> {
        self.read_all().unwrap_or_else(|error| unreadable(&error))
    }

    /// Shows `read` the record of a key, if it has one. The segment must be in [`Order::Hash`].
    #[inline]
    pub(super) fn find<T>(&self, hash: u64, key: &[u8], read: impl FnOnce(Record<'_>) -> T) -> Option<T> {
        let index = self.index.get_or_init(|| self.build_index());
        let (word, bits) = filter_bits(hash, index.filter.len());
        if index.filter[word] & bits != bits {
            return None;
        }
        let block = index.positions.partition_point(|first| *first <= hash).checked_sub(1)?;
        let range = index.starts[block]..index.starts.get(block + 1).copied().unwrap_or(self.len);
        self.with_block(range, |mut bytes| {
            std::iter::from_fn(|| Record::take_from(&mut bytes))
                .find(|record| are_same_bytes(record.key, key))
                .map(read)
        })
    }

    #[inline(never)]
    fn with_block<T>(&self, range: Range<usize>, read: impl FnOnce(&[u8]) -> T) -> T {
        match &*lock(&self.place) {
            Place::Memory(bytes) => read(&bytes[range]),
            Place::File(file, offset) => {
                let mut block = SmallVec::<[u8; 2 * BLOCK_BYTES]>::from_elem(0, range.len());
                file.read_at(offset + range.start as u64, &mut block).unwrap_or_else(|error| unreadable(&error));
                read(&block)
            }
            Place::Unopened { .. } => unreachable!("building the index has read the segment"),
        }
    }

    #[cold]
    fn build_index(&self) -> Index {
        let bytes = self.load();
        let mut filter = vec![0; (self.records * FILTER_BITS_PER_KEY).div_ceil(64).max(1)];
        let mut positions = Vec::new();
        let mut starts: Vec<usize> = Vec::new();
        let mut rest = &bytes[..];
        let mut start = 0;
        let mut previous = None;
        while let Some(record) = Record::take_from(&mut rest) {
            let hash = Order::Hash.position(record.key);
            let (word, bits) = filter_bits(hash, filter.len());
            filter[word] |= bits;
            if previous != Some(hash) && starts.last().is_none_or(|block| start - block >= BLOCK_BYTES) {
                positions.push(hash);
                starts.push(start);
            }
            previous = Some(hash);
            start = bytes.len() - rest.len();
        }
        Index { filter: filter.into(), positions: positions.into(), starts: starts.into() }
    }
}

#[cold]
fn unreadable(error: &io::Error) -> ! {
    RunError::io("read its state from disk", error).raise()
}

/// A segment as a checkpoint has it.
#[derive(Serialize, Deserialize)]
enum Saved<'a> {
    Inline { records: usize, bytes: Cow<'a, [u8]> },
    InFile { records: usize, file: u64, offset: u64, len: usize, checksum: u64 },
}

impl Serialize for Segment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Segment { records, len, checksum, .. } = *self;
        match self.address() {
            Some((file, offset)) => Saved::InFile { records, file, offset, len, checksum }.serialize(serializer),
            None => {
                let bytes = self.read_all().map_err(S::Error::custom)?;
                Saved::Inline { records, bytes: Cow::Borrowed(&bytes) }.serialize(serializer)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Segment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Saved::deserialize(deserializer)? {
            Saved::Inline { records, bytes } => Segment::new(bytes.into_owned(), records),
            Saved::InFile { records, file, offset, len, checksum } => {
                let place = Mutex::new(Place::Unopened { file, offset });
                Segment { len, records, checksum, place, index: OnceLock::new() }
            }
        })
    }
}
