//! The events that one side of an interval join holds.

use std::{collections::VecDeque, num::NonZeroU32, ops::RangeInclusive};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment},
    expr::{IndexedQueue, Measures, Seek},
    pool::{prefetch, push_in_place},
};
use weir_node::state::{AnyTable, Queue, Records, Table, Tables, version1};

use super::pairing::Row;

const FEWEST_BUCKETS: usize = 16;
/// With more events of one key than this, an index of their ranges pays for moving them to the table.
const CROWD: usize = 48;
/// Stands in the table for the key of events that can match nothing. No real key begins with this byte.
const NO_KEY: &[u8] = &[u8::MAX];

/// Events in the order they came, which is the order they expire in, so they need no timers.
///
/// New events are in a plain queue, which is fastest. A checkpoint or a shortage of memory moves them to a table,
/// and so does a crowd of events with one key, since only the table can index them by ranges.
#[derive(Default, Serialize, Deserialize)]
pub struct Buffer {
    events: VecDeque<Held>,
    /// Covers the oldest events, up to the last that a partner has asked for.
    #[serde(skip)]
    chains: Chains,
    /// By key, the events that came before all of `events`. They don't repeat their key.
    #[serde(deserialize_with = "version1::or_default")]
    older: Table<IndexedQueue<Held>>,
    /// The key of each older event, at the event's time.
    #[serde(deserialize_with = "version1::or_default")]
    older_keys: Queue<GroupKey>,
    /// Whether a search by ranges has met a crowd since the table was last empty.
    #[serde(skip)]
    is_crowded: bool,
}

/// The bounds of a join's condition, as one event meets them.
pub trait Ranges {
    /// What the event in hand measures.
    fn sought(&self) -> Measures;
    /// What an event of the buffer measures.
    fn measure(&self, held: &Held) -> Measures;
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub row: Row,
    /// `None` if it can match nothing, and only waits to be given without a partner.
    pub key: Option<GroupKey>,
    pub is_matched: bool,
}

impl Buffer {
    pub fn len(&self) -> u64 {
        self.events.len() as u64 + self.older_keys.len()
    }

    #[inline]
    pub fn oldest_time(&self) -> Option<Micros> {
        self.older_keys.next().map(|moment| moment.time).or_else(|| self.events.front().map(|held| held.row.time()))
    }

    /// A copy of every event, oldest first.
    pub fn to_vec(&self) -> Vec<Held> {
        let with_key = |(key, events): (GroupKey, VecDeque<Held>)| {
            let key = Some(key).filter(|key| !key.is(NO_KEY));
            events.into_iter().map(move |held| Held { key: key.clone(), ..held })
        };
        let mut all: Vec<Held> =
            self.older.sorted(|events| VecDeque::clone(events)).into_iter().flat_map(with_key).collect();
        all.sort_by_key(|held| held.row.id.arrival);
        all.extend(self.events.iter().cloned());
        all
    }

    pub fn declare_tables(&mut self, name: &str, tables: &mut Tables<'_>) {
        // Flushing the events adds to the queue, so that comes second.
        tables.add(name, self);
        tables.add("deadlines", &mut self.older_keys);
    }

    /// Adds an event whose row is still to be filled.
    #[inline(always)]
    pub fn push(&mut self, id: EventRef, key: Option<&[u8]>) -> &mut Held {
        let held = push_in_place(&mut self.events, || Held { row: Row::blank(id), key: None, is_matched: false });
        if let Some(key) = key {
            held.key.insert(GroupKey::default()).append(key);
        }
        held
    }

    /// Undoes [`Buffer::push`].
    pub fn take_back(&mut self) -> Option<Held> {
        self.events.pop_back()
    }

    /// Drops the events of `time` and earlier, after showing each to `visit`, oldest first.
    #[inline]
    pub fn drop_through(&mut self, time: Micros, mut visit: impl FnMut(&Held)) {
        while let Some(key) = self.older_keys.pop(Moment::due(time)) {
            let Some(events) = self.older.get_mut(key.bytes()) else { continue };
            events.pop_front().inspect(&mut visit);
            if events.is_empty() {
                self.older.remove(key.bytes());
            }
        }
        let count = self.events.iter().take_while(|held| held.row.time() <= time).map(visit).count();
        self.events.drain(..count);
        self.chains.drop_oldest(count);
    }

    #[inline(never)]
    fn visit_older(
        &mut self,
        key: &[u8],
        times: &RangeInclusive<Micros>,
        ranges: Option<&impl Ranges>,
        mut visit: impl FnMut(&mut Held),
    ) {
        let Some(events) = self.older.get(key) else { return };
        let is_too_old = |held: &Held| held.row.time() < *times.start();
        let is_old_enough = |held: &Held| held.row.time() <= *times.end();
        // Usually the times take in all the events, or all but a few that are about to expire.
        let first = match events.iter().take(CROWD).position(|held| !is_too_old(held)) {
            Some(first) => first,
            None => events.partition_point(is_too_old),
        };
        let are_all_old_enough = events.back().is_some_and(is_old_enough);
        let end = if are_all_old_enough { events.len() } else { events.partition_point(is_old_enough) };
        let bounded = || ranges.map(|ranges| (ranges.sought(), |held: &Held| ranges.measure(held)));
        let places: SmallVec<[usize; 8]> = events.candidates(first..end, Seek::All, bounded).collect();
        if !places.is_empty()
            && let Some(events) = self.older.get_mut(key)
        {
            places.into_iter().for_each(|place| events.get_mut(place).into_iter().for_each(&mut visit));
        }
    }

    /// Moves the events of the plain queue to the table.
    fn file_events(&mut self) {
        if !self.chains.heads.is_empty() {
            self.chains = Chains::default();
        }
        while let Some(mut held) = self.events.pop_front() {
            let key = held.key.take().unwrap_or_else(|| GroupKey::from_bytes(NO_KEY));
            let time = held.row.time();
            self.older.get_or_insert_with(key.bytes(), || IndexedQueue::with_capacity(1)).push_back(held);
            self.older_keys.set(Moment::due(time), key);
        }
    }

    /// Has the processor fetch the bucket of a key that will soon come.
    #[inline]
    pub fn prefetch_bucket(&self, hash: NonZeroU32) {
        self.chains.head(hash).inspect(|head| prefetch(*head));
    }

    /// Has the processor fetch the newest event of that bucket.
    #[inline]
    pub fn prefetch_chain(&self, hash: NonZeroU32) {
        let place = self.chains.head(hash).map_or(u32::MAX, |head| head.wrapping_sub(self.chains.oldest)) as usize;
        if let Some((link, held)) = self.chains.links.get(place).zip(self.events.get(place)) {
            prefetch(link);
            prefetch(held);
        }
    }

    /// Visits one key's events of these times, oldest first, and may leave out those that are not within `ranges`.
    /// The end of the times never goes back from call to call.
    #[inline]
    pub fn visit(
        &mut self,
        key: &[u8],
        times: RangeInclusive<Micros>,
        ranges: Option<&impl Ranges>,
        mut visit: impl FnMut(&mut Held),
    ) {
        if self.is_crowded {
            self.is_crowded = !self.older.is_empty() || self.events.len() > CROWD;
            self.file_events();
        }
        if !self.older.is_empty() {
            self.visit_older(key, &times, ranges, &mut visit);
        }
        if self.events.back().is_none_or(|newest| newest.row.time() < *times.start()) {
            return;
        }
        while let Some(held) = self.events.get(self.chains.links.len()).filter(|held| held.row.time() <= *times.end()) {
            self.chains.push(held.key.as_ref().map(|key| short_hash(key.bytes())));
        }
        if self.chains.links.is_empty() {
            return;
        }
        let places = self.chains.places_of(short_hash(key));
        self.is_crowded |= places.len() > CROWD && ranges.is_some();
        for place in places.iter().rev() {
            let held = &mut self.events[*place as usize];
            if held.row.time() >= *times.start() && held.key.as_ref().is_some_and(|own| own.is(key)) {
                visit(held);
            }
        }
    }
}

impl AnyTable for Buffer {
    fn rows(&self) -> u64 {
        self.len()
    }

    fn decoded_rows(&self) -> u64 {
        self.events.len() as u64 + self.older.decoded_rows()
    }

    fn flush(&mut self) {
        self.file_events();
        self.events = VecDeque::new();
        self.older.flush();
    }

    fn drop_decoded(&mut self) {
        self.older.drop_decoded();
    }

    fn records(&mut self) -> &mut Records {
        self.older.records()
    }
}

#[inline]
pub fn short_hash(key: &[u8]) -> NonZeroU32 {
    NonZeroU32::new(GroupKey::seeded_hash(key) as u32).unwrap_or(NonZeroU32::MIN)
}

/// A hash index in which each event points back to the one before it in its bucket. Nothing is ever unlinked, as a
/// chain simply ends at an event that has expired. It is small enough to stay in the cache when the events are not.
#[derive(Default)]
struct Chains {
    /// By bucket, its newest event's number.
    heads: Vec<u32>,
    links: VecDeque<Link>,
    /// The number of the first link. Numbers wrap round, and a stale one then leads at worst to other keys' events.
    oldest: u32,
}

#[derive(Clone, Copy)]
struct Link {
    hash: Option<NonZeroU32>,
    earlier: u32,
}

impl Chains {
    #[inline]
    fn head(&self, hash: NonZeroU32) -> Option<&u32> {
        self.heads.get(hash.get() as usize & self.heads.len().wrapping_sub(1))
    }

    #[inline]
    fn push(&mut self, hash: Option<NonZeroU32>) {
        let count = self.links.len() + 1;
        if 2 * count > self.heads.len() || self.heads.len() > (64 * count).max(64 * FEWEST_BUCKETS) {
            self.resize(count);
        }
        self.link(hash);
    }

    #[inline]
    fn link(&mut self, hash: Option<NonZeroU32>) {
        let number = self.oldest.wrapping_add(self.links.len() as u32);
        let mask = self.heads.len() - 1;
        let head = hash.map(|hash| &mut self.heads[hash.get() as usize & mask]);
        self.links.push_back(Link { hash, earlier: head.map_or(number, |head| std::mem::replace(head, number)) });
    }

    #[cold]
    fn resize(&mut self, count: usize) {
        self.heads = vec![self.oldest.wrapping_sub(1); (4 * count).next_power_of_two().max(FEWEST_BUCKETS)];
        std::mem::take(&mut self.links).into_iter().for_each(|link| self.link(link.hash));
    }

    fn drop_oldest(&mut self, count: usize) {
        let linked = self.links.drain(..count.min(self.links.len())).len();
        self.oldest = self.oldest.wrapping_add(linked as u32);
    }

    /// The places of the events with this hash, newest first.
    #[inline]
    fn places_of(&self, hash: NonZeroU32) -> SmallVec<[u32; 8]> {
        let mut places = SmallVec::new();
        let mut before = self.links.len() as u32;
        let mut place = self.head(hash).map_or(before, |head| head.wrapping_sub(self.oldest));
        while place < before {
            let link = self.links[place as usize];
            if link.hash == Some(hash) {
                places.push(place);
            }
            before = place;
            place = link.earlier.wrapping_sub(self.oldest);
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chains_find_each_hash_as_they_grow_shrink_and_wrap_round() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain = VecDeque::new();
        let mut chains = Chains { oldest: u32::MAX - 500, ..Chains::default() };
        for turn in 0..6_000 {
            for _ in 0..random.usize(..if turn < 2_000 { 2 } else { 4 }) {
                plain.pop_front();
                chains.drop_oldest(1);
            }
            chains.push(*plain.push_back_mut(NonZeroU32::new(random.u32(..50) * 24)));
            let hash = NonZeroU32::new(random.u32(1..50) * 24).unwrap();
            let expected = (0..plain.len() as u32).rev().filter(|place| plain[*place as usize] == Some(hash));
            assert_eq!(chains.places_of(hash).to_vec(), expected.collect::<Vec<_>>());
        }
    }
}
