//! Maps from group keys.

use hashbrown::{HashTable, hash_table::Entry};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::GroupKey;
use crate::pool::prefetch;

/// A hash map from group keys whose hash order cannot be seen, so it cannot reach a result or a checkpoint.
#[derive(Clone, Debug)]
pub struct KeyMap<V>(HashTable<(GroupKey, V)>);

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        KeyMap(HashTable::new())
    }
}

impl<V> KeyMap<V> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        self.0
            .find(
                GroupKey::seeded_hash(key),
                #[inline(always)]
                |(known, _)| known.is(key),
            )
            .map(|(_, value)| value)
    }

    /// Prefetches the entry that this key's hash points to, if there is one.
    #[inline]
    pub fn prefetch(&self, key: &[u8]) {
        let bucket = self.0.iter_hash_buckets(GroupKey::seeded_hash(key)).next();
        if let Some(entry) = bucket.and_then(|bucket| self.0.get_bucket(bucket)) {
            prefetch(entry);
        }
    }

    #[inline]
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        self.0.find_mut(GroupKey::seeded_hash(key), |(known, _)| known.is(key)).map(|(_, value)| value)
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: &[u8], make: impl FnOnce() -> V) -> &mut V {
        match self.entry(key) {
            Entry::Occupied(known) => &mut known.into_mut().1,
            Entry::Vacant(free) => &mut free.insert((GroupKey::from_bytes(key), make())).into_mut().1,
        }
    }

    pub fn insert(&mut self, key: &[u8], value: V) {
        self.entry(key).insert((GroupKey::from_bytes(key), value));
    }

    #[inline]
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let found = self.0.find_entry(GroupKey::seeded_hash(key), |(known, _)| known.is(key)).ok()?;
        Some(found.remove().0.1)
    }

    /// Keeps the entries that `stays` accepts. It is called in hash order, so it must have no effect that depends on
    /// the order.
    pub fn retain(&mut self, mut stays: impl FnMut(&V) -> bool) {
        self.0.retain(|(_, value)| stays(value));
        // Shrink the table, because the next call visits every bucket, however few are used.
        self.0.shrink_to(4 * self.0.len() + 64, |(known, _)| GroupKey::seeded_hash(known.bytes()));
    }

    /// Every entry, ordered by its key's bytes.
    pub fn sorted(&self) -> Vec<(&GroupKey, &V)> {
        let mut entries: Vec<_> = self.0.iter().map(|(key, value)| (key, value)).collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        entries
    }

    #[inline]
    fn entry(&mut self, key: &[u8]) -> Entry<'_, (GroupKey, V)> {
        self.0.entry(
            GroupKey::seeded_hash(key),
            |(known, _)| known.is(key),
            |(known, _)| GroupKey::seeded_hash(known.bytes()),
        )
    }
}

impl<V: Serialize> Serialize for KeyMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sorted().serialize(serializer)
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for KeyMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut map = KeyMap::default();
        for (key, value) in Vec::<(GroupKey, V)>::deserialize(deserializer)? {
            map.insert(key.bytes(), value);
        }
        Ok(map)
    }
}

/// Searches an `IndexMap` from keys as their bytes would, but compares faster.
#[derive(Hash)]
pub struct KeyRef<'a>(pub &'a [u8]);

impl indexmap::Equivalent<GroupKey> for KeyRef<'_> {
    #[inline]
    fn equivalent(&self, key: &GroupKey) -> bool {
        key.is(self.0)
    }
}
