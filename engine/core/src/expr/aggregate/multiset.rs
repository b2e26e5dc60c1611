//! Summaries that count each value, so that values can be taken out again exactly.

use std::collections::{BTreeMap, btree_map::Entry};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::event::{GroupKey, Value};

/// How often each value occurred.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally(IndexMap<GroupKey, u64, foldhash::fast::RandomState>);

impl Tally {
    pub fn add(&mut self, value: &Value<'_>) {
        *self.0.entry(GroupKey::of([value.borrowed()])).or_default() += 1;
    }

    pub fn merge(&mut self, later: &Tally) {
        later.0.iter().for_each(|(key, times)| *self.0.entry(key.clone()).or_default() += times);
    }

    pub fn remove(&mut self, value: &Value<'_>) {
        self.lower(&GroupKey::of([value.borrowed()]), 1);
    }

    pub fn remove_all(&mut self, part: &Tally) {
        part.0.iter().for_each(|(key, times)| self.lower(key, *times));
    }

    fn lower(&mut self, key: &GroupKey, by: u64) {
        if let Some((index, _, times)) = self.0.get_full_mut(key) {
            *times -= by;
            if *times == 0 {
                self.0.swap_remove_index(index);
            }
        }
    }

    pub fn distinct(&self) -> usize {
        self.0.len()
    }

    /// In no fixed order.
    pub fn counts(&self) -> impl Iterator<Item = (&GroupKey, u64)> {
        self.0.iter().map(|(key, times)| (key, *times))
    }

    /// Each value and its count, in ascending order.
    pub fn sorted(&self) -> Vec<(Value<'_>, u64)> {
        let mut counts: Vec<_> = self.counts().filter_map(|(key, times)| Some((key.values().next()?, times))).collect();
        counts.sort_by(|a, b| a.0.total_cmp(&b.0));
        counts
    }

    /// The commonest value; of several, the smallest.
    pub fn mode(&self) -> Value<'_> {
        let most = self.0.values().max();
        let commonest = self.0.iter().filter(|(_, times)| Some(*times) == most).flat_map(|(key, _)| key.values());
        commonest.min_by(Value::total_cmp).unwrap_or_default()
    }
}

/// Numbers kept in two sorted halves that meet at one quantile, so that it can be read at any time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quantile {
    fraction: f64,
    /// Ends with the number at or just below the quantile.
    low: Half,
    high: Half,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Half {
    times: BTreeMap<i64, u64>,
    len: u64,
}

impl Half {
    fn put(&mut self, rank: i64, times: u64) {
        *self.times.entry(rank).or_default() += times;
        self.len += times;
    }

    /// Takes a number out up to `wanted` times, and says how often it could.
    fn take(&mut self, rank: i64, wanted: u64) -> u64 {
        let Entry::Occupied(mut entry) = self.times.entry(rank) else { return 0 };
        let taken = wanted.min(*entry.get());
        *entry.get_mut() -= taken;
        if *entry.get() == 0 {
            entry.remove();
        }
        self.len -= taken;
        taken
    }

    fn least(&self) -> Option<i64> {
        self.times.first_key_value().map(|(rank, _)| *rank)
    }

    fn greatest(&self) -> Option<i64> {
        self.times.last_key_value().map(|(rank, _)| *rank)
    }
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn rank_of(number: f64) -> i64 {
    flip(if number.is_nan() { f64::NAN } else { number }.to_bits().cast_signed())
}

fn number_at(rank: i64) -> f64 {
    f64::from_bits(flip(rank).cast_unsigned())
}

impl Quantile {
    /// `fraction` is from 0 to 1.
    pub fn new(fraction: f64) -> Quantile {
        Quantile { fraction, low: Half::default(), high: Half::default() }
    }

    pub fn add(&mut self, number: f64) {
        self.put(rank_of(number), 1);
        self.balance();
    }

    pub fn merge(&mut self, later: &Quantile) {
        later.entries().for_each(|(rank, times)| self.put(rank, times));
        self.balance();
    }

    pub fn remove(&mut self, number: f64) {
        self.take(rank_of(number), 1);
        self.balance();
    }

    pub fn remove_all(&mut self, part: &Quantile) {
        part.entries().for_each(|(rank, times)| self.take(rank, times));
        self.balance();
    }

    pub fn value(&self) -> Option<f64> {
        let below = number_at(self.low.greatest()?);
        let weight = self.position().fract();
        Some(match self.high.least().map(number_at) {
            Some(above) if weight > 0.0 && above != below => below * (1.0 - weight) + above * weight,
            _ => below,
        })
    }

    fn entries(&self) -> impl Iterator<Item = (i64, u64)> {
        self.low.times.iter().chain(&self.high.times).map(|(rank, times)| (*rank, *times))
    }

    fn put(&mut self, rank: i64, times: u64) {
        let is_high = self.high.least().is_some_and(|least| rank >= least);
        if is_high { &mut self.high } else { &mut self.low }.put(rank, times);
    }

    fn take(&mut self, rank: i64, times: u64) {
        let taken = self.low.take(rank, times);
        self.high.take(rank, times - taken);
    }

    /// Where the quantile stands among the sorted numbers, counting from 0.
    fn position(&self) -> f64 {
        self.fraction * (self.low.len + self.high.len).saturating_sub(1) as f64
    }

    fn balance(&mut self) {
        let wanted = self.position() as u64 + 1;
        while self.low.len > wanted
            && let Some(rank) = self.low.greatest()
        {
            self.high.put(rank, self.low.take(rank, self.low.len - wanted));
        }
        while self.low.len < wanted
            && let Some(rank) = self.high.least()
        {
            let moved = self.high.take(rank, wanted - self.low.len);
            self.low.put(rank, moved);
        }
    }
}
