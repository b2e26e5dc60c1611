//! State per key that lapses at a deadline.

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, KeyMap, Moment};
use weir_node::Timers;

/// A map with at most one timer per key. A deadline can move later at no cost: a timer that fires early is set again.
#[derive(Serialize, Deserialize)]
pub struct Lapsing<V> {
    entries: KeyMap<V>,
    timers: Timers<GroupKey>,
}

impl<V> Default for Lapsing<V> {
    fn default() -> Self {
        Lapsing { entries: KeyMap::default(), timers: Timers::default() }
    }
}

impl<V> Lapsing<V> {
    /// A key's value. If there is none, `make` gives it and its first deadline; without one it stays until removed.
    #[inline]
    pub fn entry(&mut self, key: &[u8], make: impl FnOnce() -> (V, Option<Moment>)) -> &mut V {
        self.entries.get_or_insert_with(key, || {
            let (value, deadline) = make();
            if let Some(deadline) = deadline {
                self.timers.set(deadline, GroupKey::from_bytes(key));
            }
            value
        })
    }

    #[inline]
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        self.entries.get_mut(key)
    }

    /// Only for a key that has no deadline.
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        self.entries.remove(key)
    }

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.timers.next()
    }

    /// Takes out one entry whose deadline, as it stands now, has come by `moment`.
    pub fn take_lapsed(&mut self, moment: Moment, deadline: impl Fn(&V) -> Moment) -> Option<(GroupKey, V)> {
        loop {
            let key = self.timers.pop(moment)?;
            match deadline(self.entries.get(key.bytes())?) {
                later if later > moment => self.timers.set(later, key),
                _ => return self.entries.remove(key.bytes()).map(|value| (key, value)),
            }
        }
    }

    /// Forgets every entry whose deadline has come by `moment`.
    pub fn drop_lapsed(&mut self, moment: Moment, deadline: impl Fn(&V) -> Moment) {
        while self.take_lapsed(moment, &deadline).is_some() {}
    }

    pub fn len(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn sorted(&self) -> Vec<(&GroupKey, &V)> {
        self.entries.sorted()
    }
}
