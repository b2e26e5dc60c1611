//! Values by key that expire.

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, Moment};

use super::{Declare, Queue, Stored, Table, Tables};

/// A [`Table`] with at most one timer per key. Everything of a table can be used on it, but a key that has a deadline
/// must leave by [`ExpiringTable::take_expired`].
///
/// A deadline can move later at no cost, since a timer that fires early is set again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "V: Stored")]
pub struct ExpiringTable<V> {
    values: Table<V>,
    deadlines: Queue<GroupKey>,
}

impl<V> Default for ExpiringTable<V> {
    fn default() -> Self {
        ExpiringTable { values: Table::default(), deadlines: Queue::default() }
    }
}

impl<V> std::ops::Deref for ExpiringTable<V> {
    type Target = Table<V>;

    #[inline]
    fn deref(&self) -> &Table<V> {
        &self.values
    }
}

impl<V> std::ops::DerefMut for ExpiringTable<V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Table<V> {
        &mut self.values
    }
}

/// Sets the deadline of a new value, if it has one.
#[inline]
fn with_deadline<V>(deadlines: &mut Queue<GroupKey>, key: &[u8], (value, deadline): (V, Option<Moment>)) -> V {
    if let Some(deadline) = deadline {
        deadlines.set(deadline, GroupKey::from_bytes(key));
    }
    value
}

impl<V: Stored> ExpiringTable<V> {
    /// A key's value, for changing. If it has none, `make` gives the value and its first deadline. Without a deadline
    /// it stays until it is removed.
    #[inline]
    pub fn entry(&mut self, key: &[u8], make: impl FnOnce() -> (V, Option<Moment>)) -> &mut V {
        self.values.get_or_insert_with(key, || with_deadline(&mut self.deadlines, key, make()))
    }

    /// Like [`ExpiringTable::entry`], but a value that is there doesn't count as changed.
    #[inline]
    pub fn read_entry(&mut self, key: &[u8], make: impl FnOnce() -> (V, Option<Moment>)) -> &V {
        self.values.read_or_insert_with(key, || with_deadline(&mut self.deadlines, key, make()))
    }

    /// When the first timer fires.
    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.deadlines.next()
    }

    /// Takes out one key that has expired by `moment`. `deadline` says when a value expires as it stands now.
    pub fn take_expired(&mut self, moment: Moment, deadline: impl Fn(&V) -> Moment) -> Option<(GroupKey, V)> {
        loop {
            let key = self.deadlines.pop(moment)?;
            // A key that expires has not been touched for long, so its value is fetched while others are dealt with.
            self.deadlines.coming(3).inspect(|coming| _ = self.values.prefetch(coming.bytes()));
            match self.values.get(key.bytes()).map(&deadline) {
                Some(later) if later > moment => self.deadlines.set(later, key),
                Some(_) => return self.values.remove(key.bytes()).map(|value| (key, value)),
                None => {}
            }
        }
    }

    /// Forgets every key that has expired by `moment`.
    pub fn drop_expired(&mut self, moment: Moment, deadline: impl Fn(&V) -> Moment) {
        while self.take_expired(moment, &deadline).is_some() {}
    }

    /// Takes out every value, whatever its deadline, in the varying order of [`Table::retain_map`].
    pub fn drain(&mut self, take: impl FnMut(&[u8], V)) {
        self.deadlines.clear();
        self.values.drain(take);
    }
}

impl<V: Stored> Declare for ExpiringTable<V> {
    fn declare(&mut self, name: &str, tables: &mut Tables<'_>) {
        tables.add(name, &mut self.values);
        tables.add("deadlines", &mut self.deadlines);
    }
}
