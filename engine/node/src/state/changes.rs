//! A record as bytes, and the records that a table has yet to add to its segments.

use serde::{Serialize, de::DeserializeOwned};
use weir_core::{event::GroupKey, fault::RunError};

/// A flush writes this much at a time, which bounds the memory that it needs.
const MOST_PENDING_BYTES: usize = 8 << 20;

/// How the records of a table are sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum Order {
    /// By the stable hash of the key, which spreads any keys evenly.
    Hash,
    /// By the key's bytes, of which there are at least eight.
    Bytes,
}

impl Order {
    /// Records are sorted by this number, and then by their keys.
    #[inline]
    pub fn position(self, key: &[u8]) -> u64 {
        match self {
            Order::Hash => GroupKey::stable_hash(key),
            Order::Bytes => key.first_chunk().map_or(0, |start| u64::from_be_bytes(*start)),
        }
    }
}

/// A key with its encoded value, or with none if it has been removed.
///
/// It is stored as the key's length, the value's length plus one or else zero, the key, and the value.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn write_to(self, bytes: &mut Vec<u8>) {
        write_length(self.key.len(), bytes);
        write_length(self.value.map_or(0, |value| value.len() + 1), bytes);
        bytes.extend_from_slice(self.key);
        bytes.extend_from_slice(self.value.unwrap_or_default());
    }

    /// Takes the first record off the bytes. `None` at their end.
    #[inline]
    pub fn take_from(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
        let key_len = take_length(bytes)?;
        let value_len = take_length(bytes)?.checked_sub(1);
        let key = bytes.split_off(..key_len)?;
        let value = bytes.split_off(..value_len.unwrap_or(0))?;
        Some(Record { key, value: value_len.map(|_| value) })
    }
}

/// Writes seven bits a byte, lowest first. The top bit says that more follow.
#[inline]
fn write_length(mut length: usize, bytes: &mut Vec<u8>) {
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.push(length as u8);
}

#[inline]
fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    let mut length = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(length);
        }
    }
    None
}

/// Appends a value's stored form.
#[inline]
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    match postcard::to_extend(value, std::mem::take(bytes)) {
        Ok(longer) => *bytes = longer,
        Err(error) => RunError::new(format!("cannot save its state: {error}")).raise(),
    }
}

#[inline]
pub fn decode<V: DeserializeOwned>(value: &[u8]) -> V {
    postcard::from_bytes(value).unwrap_or_else(|_| RunError::new("its stored state doesn't fit it").raise())
}

/// Records in any order, each for another key.
pub struct Changes {
    order: Order,
    bytes: Vec<u8>,
    /// Each record's position, and where it starts in `bytes`.
    starts: Vec<(u64, usize)>,
    value: Vec<u8>,
}

impl Changes {
    pub fn new(order: Order) -> Changes {
        Changes { order, bytes: Vec::new(), starts: Vec::new(), value: Vec::new() }
    }

    #[inline]
    pub fn put(&mut self, key: &[u8], value: &impl Serialize) {
        self.value.clear();
        encode(value, &mut self.value);
        self.starts.push((self.order.position(key), self.bytes.len()));
        Record { key, value: Some(&self.value) }.write_to(&mut self.bytes);
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.starts.push((self.order.position(key), self.bytes.len()));
        Record { key, value: None }.write_to(&mut self.bytes);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= MOST_PENDING_BYTES
    }

    /// Each record with its position, in order.
    pub fn sorted(&mut self) -> impl Iterator<Item = (u64, Record<'_>)> {
        let bytes = &self.bytes;
        let record_at = move |start: usize| Record::take_from(&mut &bytes[start..]).expect("it was written whole");
        self.starts.sort_unstable_by_key(|(position, _)| *position);
        for tied in self.starts.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|(_, start)| record_at(*start).key);
        }
        self.starts.iter().map(move |(position, start)| (*position, record_at(*start)))
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
    }
}
