//! Finds the commonest values with a Misra-Gries sketch: when its table is full, all counts drop by their median.
//!
//! The library samples that median, and merges, in the order of its hash table, which restoring changes. So the table
//! is refilled in sorted order before each drop, and is only ever read sorted.

use std::{
    hash::{Hash, Hasher},
    sync::OnceLock,
};

use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use serde::{Deserialize, Serialize};

use crate::{
    event::{GroupKey, Value},
    expr::aggregate::view::Ranked,
};

/// A count's greatest error as a share of all the values, times the size of the table.
const ERROR_FACTOR: f64 = 3.5;
/// Table slots per value asked for. A drop keeps about three eighths of the slots filled.
const SLOTS_PER_RESULT: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct FrequentSketch {
    limit: usize,
    counts: FrequentItemsSketch<Item>,
    /// The `limit` commonest values. Once they have been read, they are kept up to date until the counts next drop.
    commonest: OnceLock<Vec<Ranked>>,
}

/// The limit, the size of the table, and its entries.
type Saved = (usize, usize, Vec<(GroupKey, u64)>);

/// Hashes as its bytes alone. A slice would add its length, in the machine's own width.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Item(GroupKey);

impl Hash for Item {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.0.bytes());
    }
}

impl FrequentSketch {
    pub fn new(limit: usize, error: f64) -> Result<FrequentSketch, String> {
        let slots = ((ERROR_FACTOR / error).ceil() as usize).max(limit * SLOTS_PER_RESULT).next_power_of_two();
        FrequentSketch::try_from((limit, slots, Vec::new())).map_err(|why| why.to_string())
    }

    pub fn add(&mut self, value: &Value<'_>) {
        self.add_times(GroupKey::of([value.borrowed()]), 1);
    }

    pub fn merge(&mut self, later: &FrequentSketch) {
        later.sorted().into_iter().for_each(|(key, times)| self.add_times(key, times));
    }

    pub fn commonest(&self) -> Value<'static> {
        let all = || self.entries().into_iter().map(|(key, times)| Ranked(key, times)).collect();
        Ranked::list(self.commonest.get_or_init(|| Ranked::first(all(), self.limit)))
    }

    fn add_times(&mut self, key: GroupKey, times: u64) {
        let item = Item(key);
        if self.counts.num_retained() == self.counts.maximum_map_capacity() && self.counts.lower_bound(&item) == 0 {
            self.refill(self.sorted());
        }
        if let Some(commonest) = self.commonest.get_mut() {
            let risen = Ranked(item.0.clone(), self.counts.lower_bound(&item) + times);
            commonest.retain(|known| known.0 != risen.0);
            commonest.insert(commonest.partition_point(|known| *known < risen), risen);
            commonest.truncate(self.limit);
        }
        self.counts.update_with_weight(item, times);
    }

    fn refill(&mut self, entries: Vec<(GroupKey, u64)>) {
        self.commonest.take();
        self.counts.reset();
        entries.into_iter().for_each(|(key, times)| self.counts.update_with_weight(Item(key), times));
    }

    fn entries(&self) -> Vec<(GroupKey, u64)> {
        let rows = self.counts.frequent_items(ErrorType::NoFalseNegatives);
        rows.iter().map(|row| (row.item().0.clone(), row.lower_bound())).collect()
    }

    fn sorted(&self) -> Vec<(GroupKey, u64)> {
        let mut entries = self.entries();
        entries.sort_unstable();
        entries
    }
}

impl From<FrequentSketch> for Saved {
    fn from(sketch: FrequentSketch) -> Saved {
        (sketch.limit, sketch.counts.max_map_size(), sketch.sorted())
    }
}

impl TryFrom<Saved> for FrequentSketch {
    type Error = datasketches::error::Error;

    fn try_from((limit, slots, entries): Saved) -> Result<FrequentSketch, Self::Error> {
        let mut sketch = FrequentSketch { limit, counts: FrequentItemsSketch::new(slots)?, commonest: OnceLock::new() };
        sketch.refill(entries);
        Ok(sketch)
    }
}
