//! Values by key.

use std::borrow::Cow;

use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_core::{
    event::{GroupKey, KeyMap},
    pool::prefetch,
};

use super::{
    AnyTable, Records, Stored,
    changes::{Changes, Order, decode},
    pages::Pages,
    short_key::ShortKey,
    version1,
};

/// Once memory has been short, removals are flushed after this many.
const MOST_REMOVALS_IN_MEMORY: usize = 1 << 13;

/// A value for each key, where a key is the bytes of a [`GroupKey`].
///
/// A value is saved when it has been borrowed mutably since the last checkpoint, and may be dropped from memory and
/// read back between any two events. So it must mean the same after a round trip through serde.
#[derive(Clone)]
pub struct Table<V> {
    /// The decoded values.
    entries: Pages<(ShortKey, V)>,
    /// Each entry's number.
    index: HashTable<u32>,
    /// By entry. Those past its end are new, so a run without checkpoints keeps no marks.
    marks: Vec<Mark>,
    /// Keys that the records still have, and that have been removed since the last flush.
    removed: KeyMap<()>,
    /// How many keys are only in the records.
    undecoded: u64,
    records: Records,
}

/// How a decoded value stands to the records. It is a byte, so that `memchr` can find the few that are not saved.
type Mark = u8;
const NEW: Mark = 0;
const CHANGED: Mark = 1;
const SAVED: Mark = 2;

impl<V> Default for Table<V> {
    fn default() -> Self {
        Table {
            entries: Pages::default(),
            index: HashTable::new(),
            marks: Vec::new(),
            removed: KeyMap::default(),
            undecoded: 0,
            records: Records::new(Order::Hash),
        }
    }
}

impl<V: Stored> Table<V> {
    /// How many keys it has, in memory or not.
    #[inline]
    pub fn len(&self) -> u64 {
        self.entries.len() as u64 + self.undecoded
    }

    /// Whether it has no keys.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A key's value, for reading. It is kept in memory from then on.
    #[inline]
    pub fn get(&mut self, key: &[u8]) -> Option<&V> {
        let number = self.find(GroupKey::seeded_hash(key), key)?;
        Some(&self.entries[number].1)
    }

    /// Like [`Table::get`], for a caller that cannot borrow the table mutably. A value that is not in memory is
    /// decoded at each call.
    #[inline]
    pub fn peek(&self, key: &[u8]) -> Option<Cow<'_, V>>
    where
        V: Clone,
    {
        match self.find_decoded(GroupKey::seeded_hash(key), key) {
            Some(number) => Some(Cow::Borrowed(&self.entries[number].1)),
            None if self.undecoded == 0 => None,
            None => self.decode_stored(key).map(Cow::Owned),
        }
    }

    /// A key's value, for changing.
    #[inline]
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        let number = self.find(GroupKey::seeded_hash(key), key)?;
        Some(self.change(number))
    }

    /// A key's value, for changing. If it has none, `make` gives it.
    #[inline]
    pub fn get_or_insert_with(&mut self, key: &[u8], make: impl FnOnce() -> V) -> &mut V {
        let number = self.find_or_insert(key, make);
        self.change(number)
    }

    /// Like [`Table::get_or_insert_with`], but a value that is there doesn't count as changed.
    #[inline]
    pub fn read_or_insert_with(&mut self, key: &[u8], make: impl FnOnce() -> V) -> &V {
        let number = self.find_or_insert(key, make);
        &self.entries[number].1
    }

    /// Sets a key's value.
    pub fn insert(&mut self, key: &[u8], value: V) {
        let hash = GroupKey::seeded_hash(key);
        match self.find(hash, key) {
            Some(number) => *self.change(number) = value,
            None => _ = self.push(hash, key, || value),
        }
    }

    /// Takes out a key's value.
    #[inline]
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let hash = GroupKey::seeded_hash(key);
        let number = self.find(hash, key)?;
        let last = self.entries.len() - 1;
        self.index.find_entry(hash, |known| *known as usize == number).ok()?.remove();
        if number != last {
            let moved = GroupKey::seeded_hash(self.entries[last].0.bytes());
            *self.index.find_mut(moved, |known| *known as usize == last)? = number as u32;
        }
        if number < self.marks.len() {
            self.marks.resize(last + 1, NEW);
            if self.marks.swap_remove(number) != NEW {
                self.removed.insert(key, ());
            }
        }
        let (_, value) = self.entries.swap_remove(number);
        // One timer, or the end of the input, can remove millions of keys before the runtime gets to look at memory.
        if self.removed.len() >= MOST_REMOVALS_IN_MEMORY && self.records.has_spilled() {
            self.flush();
        }
        Some(value)
    }

    /// Replaces each value by the one that `map` gives, and removes its key if there is none.
    ///
    /// The order of the keys differs from run to run, so results must be [ranked](crate::Made::ranked_by).
    #[inline]
    pub fn retain_map(&mut self, mut map: impl FnMut(&[u8], V) -> Option<V>) {
        if self.undecoded > 0 {
            self.retain_map_undecoded(&mut map);
        }
        self.mark_all_new();
        let before = self.entries.len();
        self.entries.retain_map(|(key, value)| map(key.bytes(), value).map(|value| (key, value)));
        if self.entries.len() != before {
            self.rebuild_index(before);
        }
    }

    /// Like [`Table::retain_map`], but faster where large values mostly stay.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(&[u8], &mut V) -> bool) {
        if self.undecoded > 0 {
            return self.retain_map(|key, mut value| keep(key, &mut value).then_some(value));
        }
        let stays: Vec<bool> = self.entries.iter_mut().map(|(key, value)| keep(key.bytes(), value)).collect();
        self.mark_all_new();
        if stays.contains(&false) {
            let mut stays = stays.into_iter();
            self.retain_map(|_, value| stays.next()?.then_some(value));
        }
    }

    /// Has the next flush write every decoded value. If some keys are not decoded, the records must hold only those.
    #[inline]
    fn mark_all_new(&mut self) {
        if self.undecoded == 0 {
            self.records.clear();
        }
        if !self.removed.is_empty() {
            self.removed = KeyMap::default();
        }
        self.marks.clear();
    }

    /// Takes out every value, in the same varying order as [`Table::retain_map`].
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(&[u8], V)) {
        self.retain_map(|key, value| {
            take(key, value);
            None
        });
    }

    /// Like [`Table::drain`], but faster, as the values are only read where they lie.
    #[inline]
    pub fn read_and_clear(&mut self, mut read: impl FnMut(&[u8], &V)) {
        if self.undecoded > 0 {
            return self.drain(|key, value| read(key, &value));
        }
        self.mark_all_new();
        let before = self.entries.len();
        self.entries.read_and_clear(|(key, value)| read(key.bytes(), value));
        self.rebuild_index(before);
    }

    /// What `read` gives for each key and value, ordered by the keys' bytes.
    pub fn sorted<T>(&self, mut read: impl FnMut(&V) -> T) -> Vec<(GroupKey, T)> {
        let mut rows: Vec<_> =
            self.entries.iter().map(|(key, value)| (GroupKey::from_bytes(key.bytes()), read(value))).collect();
        if self.undecoded > 0 {
            self.records.scan(|key, value| {
                if self.is_undecoded(key) {
                    rows.push((GroupKey::from_bytes(key), read(&decode(value))));
                }
            });
        }
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        rows
    }

    /// Has the processor fetch a key's value, and says where that seems to be, for [`Table::get_mut_at`].
    #[inline(always)]
    pub fn prefetch(&self, key: &[u8]) -> usize {
        let number = self.index.find(GroupKey::seeded_hash(key), |_| true).map_or(0, |number| *number as usize);
        if let Some(entry) = self.entries.get(number) {
            prefetch(entry);
        }
        number
    }

    /// The value that [`Table::prefetch`] saw, which may be another key's.
    #[inline(always)]
    pub fn seen_at(&self, number: usize) -> Option<&V> {
        self.entries.get(number).map(|(_, value)| value)
    }

    /// A key's value, if it is still where [`Table::prefetch`] saw it.
    #[inline(always)]
    pub fn get_mut_at(&mut self, number: usize, key: &[u8]) -> Option<&mut V> {
        self.entries.get(number).is_some_and(|(known, _)| known.is(key)).then(|| self.change(number))
    }

    #[inline(always)]
    fn change(&mut self, number: usize) -> &mut V {
        if let Some(mark @ &mut SAVED) = self.marks.get_mut(number) {
            *mark = CHANGED;
        }
        &mut self.entries[number].1
    }

    #[inline(always)]
    fn find_decoded(&self, hash: u64, key: &[u8]) -> Option<usize> {
        let found = self.index.find(
            hash,
            #[inline(always)]
            |number| self.entries[*number as usize].0.is(key),
        );
        found.map(|number| *number as usize)
    }

    #[inline(always)]
    fn find(&mut self, hash: u64, key: &[u8]) -> Option<usize> {
        match self.find_decoded(hash, key) {
            None if self.undecoded > 0 => self.load(hash, key),
            found => found,
        }
    }

    #[inline(always)]
    fn find_or_insert(&mut self, key: &[u8], make: impl FnOnce() -> V) -> usize {
        let hash = GroupKey::seeded_hash(key);
        self.find(hash, key).unwrap_or_else(|| self.push(hash, key, make))
    }

    fn decode_stored(&self, key: &[u8]) -> Option<V> {
        self.removed.get(key).is_none().then(|| self.records.find(key, decode))?
    }

    #[inline(never)]
    fn load(&mut self, hash: u64, key: &[u8]) -> Option<usize> {
        let value = self.decode_stored(key)?;
        self.undecoded -= 1;
        self.marks.resize(self.entries.len(), NEW);
        self.marks.push(SAVED);
        Some(self.push(hash, key, || value))
    }

    /// Whether the record of this key is all there is of it.
    fn is_undecoded(&self, key: &[u8]) -> bool {
        self.find_decoded(GroupKey::seeded_hash(key), key).is_none() && self.removed.get(key).is_none()
    }

    #[inline]
    fn push(&mut self, hash: u64, key: &[u8], make: impl FnOnce() -> V) -> usize {
        let number = self.entries.len();
        if self.index.len() == self.index.capacity() {
            self.rebuild_index(number + number / 2 + 1);
        }
        self.entries.push_with(|| (ShortKey::EMPTY, make())).0.fill(key);
        self.index.insert_unique(hash, number as u32, |_| unreachable!("the index has room"));
        number
    }

    /// The index could grow by itself, but it would read the entries in the order of their hashes, which is slow.
    #[inline(never)]
    fn rebuild_index(&mut self, capacity: usize) {
        self.index.clear();
        if !(capacity..4 * capacity + 16).contains(&self.index.capacity()) {
            self.index = HashTable::with_capacity(capacity);
        }
        for (number, (key, _)) in (0..).zip(self.entries.iter()) {
            self.index
                .insert_unique(GroupKey::seeded_hash(key.bytes()), number, |_| unreachable!("the index has room"));
        }
    }

    /// Leaves only the keys that are not decoded in the records, without holding more than a chunk of them in memory.
    #[cold]
    fn retain_map_undecoded(&mut self, map: &mut dyn FnMut(&[u8], V) -> Option<V>) {
        let mut records = std::mem::replace(&mut self.records, Records::new(Order::Hash));
        let mut kept = 0;
        records
            .retain_map(|key, value| self.is_undecoded(key).then(|| map(key, decode(value)))?.inspect(|_| kept += 1));
        self.records = records;
        self.undecoded = kept;
    }
}

impl<V: Stored> AnyTable for Table<V> {
    fn rows(&self) -> u64 {
        self.len()
    }

    fn decoded_rows(&self) -> u64 {
        (self.entries.len() + self.removed.len()) as u64
    }

    fn flush(&mut self) {
        self.marks.resize(self.entries.len(), NEW);
        let unsaved = self.marks.len() - memchr::memchr_iter(SAVED, &self.marks).count();
        let mut removed = std::mem::take(&mut self.removed);
        // When most has changed, writing all of it costs less than writing the changes and then merging them.
        if self.undecoded == 0 && 2 * (unsaved + removed.len()) > self.entries.len() {
            self.records.clear();
            self.marks.fill(NEW);
            removed = KeyMap::default();
        }
        let mut changes = Changes::new(Order::Hash);
        for (key, ()) in removed.sorted() {
            if self.find_decoded(GroupKey::seeded_hash(key.bytes()), key.bytes()).is_none() {
                changes.remove(key.bytes());
            }
        }
        let mut unsaved = memchr::memchr2_iter(NEW, CHANGED, &self.marks);
        // Changed entries lie far apart, so they are fetched several at a time.
        let mut coming = Vec::new();
        loop {
            coming.extend(
                unsaved.by_ref().take(32).map(|number| &self.entries[number]).inspect(|entry| prefetch(*entry)),
            );
            if coming.is_empty() {
                break;
            }
            coming.drain(..).for_each(|(key, value)| changes.put(key.bytes(), value));
            if changes.is_full() {
                self.records.write(&mut changes);
            }
        }
        self.records.write(&mut changes);
        self.marks.fill(SAVED);
    }

    fn drop_decoded(&mut self) {
        let records = std::mem::replace(&mut self.records, Records::new(Order::Hash));
        *self = Table { undecoded: self.len(), records, ..Table::default() };
    }

    fn records(&mut self) -> &mut Records {
        &mut self.records
    }
}

/// Among the fields of its state, a table is only its number of keys. The runtime saves its records.
impl<V: Stored> Serialize for Table<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if super::inline::is_on() {
            let mut rows: Vec<_> =
                self.entries.iter().map(|(key, value)| (GroupKey::from_bytes(key.bytes()), value)).collect();
            rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            return rows.serialize(serializer);
        }
        self.len().serialize(serializer)
    }
}

impl<'de, V: Stored> Deserialize<'de> for Table<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !version1::is_being_read() && !super::inline::is_on() {
            return Ok(Table { undecoded: u64::deserialize(deserializer)?, ..Table::default() });
        }
        let mut table = Table::default();
        for (key, value) in Vec::<(GroupKey, V)>::deserialize(deserializer)? {
            table.insert(key.bytes(), value);
        }
        Ok(table)
    }
}
