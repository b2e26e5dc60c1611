//! How often each value occurred, so that values can be taken out again exactly.

use std::{
    collections::hash_map::Entry,
    hash::Hash,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Accumulator,
    numeric::Sum,
    ranks::Ranks,
    trie::NumberSet,
    view::{Entropy, Ranked, View},
};
use crate::event::{GroupKey, Type, Value, json};

/// Keeping the values in order of their counts costs as much for one change as looking through this many of them.
const SCANNED_PER_CHANGE: usize = 32;
/// So many ints of a long run show whether most of the others will be new.
const SAMPLED_INTS: usize = 256;

/// No order of its maps shows in a result or a checkpoint.
#[derive(Debug, Default)]
pub struct Tally {
    ints: HashMap<i64, u64>,
    others: HashMap<GroupKey, u64>,
    /// The total of the distinct ints.
    int_total: i128,
    /// It is kept while the tally is read after every few changes. A tally is always read in the same way.
    view: OnceLock<Box<View>>,
    changes_since_read: AtomicUsize,
}

/// Changes a count, and gives what it was and what it is. A value that is not there cannot be taken out.
#[inline(always)]
fn recount<K: Eq + Hash>(counts: &mut HashMap<K, u64>, key: K, by: i64) -> [u64; 2] {
    match counts.entry(key) {
        Entry::Occupied(mut known) => {
            let after = known.get().saturating_add_signed(by);
            [if after == 0 { known.remove() } else { known.insert(after) }, after]
        }
        Entry::Vacant(free) if by > 0 => [0, *free.insert(by.cast_unsigned())],
        Entry::Vacant(_) => [0, 0],
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, value: &Value<'_>) {
        self.change(value, 1);
    }

    pub fn add_ints(&mut self, mut ints: impl ExactSizeIterator<Item = i64>) {
        let before = self.ints.len();
        ints.by_ref().take(SAMPLED_INTS).for_each(|int| self.change_int(int, 1));
        if self.ints.len() - before > SAMPLED_INTS * 15 / 16 {
            self.ints.reserve(ints.len());
        }
        ints.for_each(|int| self.change_int(int, 1));
    }

    pub fn merge(&mut self, later: &Tally) {
        self.change_all(later, 1);
    }

    pub fn remove(&mut self, value: &Value<'_>) {
        self.change(value, -1);
    }

    pub fn remove_all(&mut self, part: &Tally) {
        self.change_all(part, -1);
    }

    fn change_all(&mut self, part: &Tally, sign: i64) {
        part.ints.iter().for_each(|(int, times)| self.change_int(*int, sign * times.cast_signed()));
        part.others.iter().for_each(|(key, times)| self.change_key(key.clone(), sign * times.cast_signed()));
    }

    #[inline]
    fn change(&mut self, value: &Value<'_>, by: i64) {
        match value {
            Value::Int(int) => self.change_int(*int, by),
            other => {
                let mut key = GroupKey::default();
                key.push(other);
                self.change_key(key, by);
            }
        }
    }

    #[inline]
    fn change_int(&mut self, int: i64, by: i64) {
        let counts = recount(&mut self.ints, int, by);
        self.int_total += i128::from(int) * (i128::from(counts[1] > 0) - i128::from(counts[0] > 0));
        *self.changes_since_read.get_mut() += 1;
        if self.view.get_mut().is_some() {
            self.update_view(GroupKey::of([Value::Int(int)]), counts);
        }
    }

    fn change_key(&mut self, key: GroupKey, by: i64) {
        if let Some(int) = GroupKey::int_in(key.bytes()) {
            return self.change_int(int, by);
        }
        *self.changes_since_read.get_mut() += 1;
        if self.view.get_mut().is_some() {
            let counts = recount(&mut self.others, key.clone(), by);
            self.update_view(key, counts);
        } else {
            recount(&mut self.others, key, by);
        }
    }

    #[inline(never)]
    fn update_view(&mut self, key: GroupKey, counts: [u64; 2]) {
        if *self.changes_since_read.get_mut() > self.distinct() {
            self.view.take();
        }
        if let Some(view) = self.view.get_mut() {
            view.recount(key, counts);
        }
    }

    /// Reads the view, and keeps it if making it again would cost more than the changes since the last reading.
    fn read<T>(&self, make: impl FnOnce() -> View, read: impl FnOnce(&View) -> T) -> T {
        if self.changes_since_read.swap(0, Relaxed) < self.distinct() / 2 || self.view.get().is_some() {
            read(self.view.get_or_init(|| Box::new(make())))
        } else {
            read(&make())
        }
    }

    #[inline]
    pub fn distinct(&self) -> usize {
        self.ints.len() + self.others.len()
    }

    /// The sum of the distinct ints.
    pub fn sum_of_ints(&self) -> Sum {
        Sum::of_wide_ints(self.int_total, self.ints.len() as u64)
    }

    /// In no fixed order.
    fn counts(&self) -> impl Iterator<Item = Ranked> {
        let ints = self.ints.iter().map(|(int, times)| Ranked(GroupKey::of([Value::Int(*int)]), *times));
        ints.chain(self.others.iter().map(|(key, times)| Ranked(key.clone(), *times)))
    }

    /// Each value and its count, in ascending order.
    fn sorted(&self) -> Vec<(Value<'_>, u64)> {
        let mut ints = Vec::from_iter(self.ints.iter().map(|(int, times)| (*int, *times)));
        ints.sort_unstable();
        let mut others = Vec::from_iter(self.others.iter());
        others.sort_unstable();
        let others = others.into_iter().filter_map(|(key, times)| Some((key.values().next()?, *times)));
        let mut counts: Vec<_> = ints.into_iter().map(|(int, times)| (Value::Int(int), times)).chain(others).collect();
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        counts
    }

    /// The `limit` commonest values, in order.
    pub fn commonest(&self, limit: usize) -> Vec<Ranked> {
        if self.changes_since_read.swap(0, Relaxed) * SCANNED_PER_CHANGE < self.distinct() {
            self.view.get_or_init(|| Box::new(View::Commonest(self.counts().collect())));
        }
        match self.view.get().map(Box::as_ref) {
            Some(View::Commonest(ranking)) => ranking.iter().take(limit).cloned().collect(),
            _ if limit == 1 => self.counts().min().into_iter().collect(),
            _ => Ranked::first(self.counts().collect(), limit),
        }
    }

    /// What `read` finds among the ordered values. There must be at least one.
    pub fn by_ranks(&self, read: impl FnOnce(&Ranks) -> Value<'static>) -> Value<'static> {
        let make = || View::Ranks(Ranks::of(&self.sorted()));
        self.read(make, |view| if let View::Ranks(ranks) = view { read(ranks) } else { Value::Null })
    }

    pub fn entropy(&self) -> Value<'static> {
        let make = || {
            let mut entropy = Entropy::default();
            self.ints.values().chain(self.others.values()).for_each(|times| entropy.recount([0, *times]));
            View::Entropy(entropy)
        };
        self.read(make, |view| if let View::Entropy(entropy) = view { entropy.bits().into() } else { Value::Null })
    }

    pub fn histogram(&self) -> Value<'static> {
        let counts = Vec::from_iter(self.sorted().into_iter().map(|(value, times)| (value.to_string(), times)));
        json::object_of(counts.iter().map(|(name, times)| (name.as_str(), Value::Int(times.cast_signed()))))
    }

    /// The summary of the distinct values, which are numbers of type `ty`. `empty` is the same at every call.
    pub fn summary_of_distinct(&self, empty: &Accumulator, ty: Type) -> Accumulator {
        let make = || {
            let mut numbers = NumberSet::new(empty.clone(), ty);
            self.counts().for_each(|number| numbers.set(&number.value(), true));
            View::Distinct(numbers)
        };
        self.read(make, |view| if let View::Distinct(numbers) = view { numbers.summary() } else { empty.clone() })
    }
}

impl Clone for Tally {
    fn clone(&self) -> Tally {
        Tally {
            ints: self.ints.clone(),
            others: self.others.clone(),
            int_total: self.int_total,
            view: OnceLock::new(),
            changes_since_read: self.distinct().into(),
        }
    }
}

/// It is stored as a map from keys to counts.
impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut counts = Vec::from_iter(self.counts().map(|Ranked(key, times)| (key, times)));
        counts.sort_unstable();
        counts.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tally {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Tally, D::Error> {
        let mut tally = Tally::default();
        for (key, times) in Vec::<(GroupKey, u64)>::deserialize(deserializer)? {
            tally.change_key(key, times.cast_signed());
        }
        Ok(tally)
    }
}
