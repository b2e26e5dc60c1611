//! The heights of a bar chart: one for each category and series.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, KeyMap, Value};

use super::{Combine, LARGEST};

/// Categories after this many are pooled in one more.
pub const MOST_CATEGORIES: usize = 5_000;
/// A ranking keeps more, since a category that comes late may still turn out to be the largest.
pub const MOST_RANKED: usize = 500_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bars {
    pub categories: Vec<Category>,
    numbers: KeyMap<usize>,
    added: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Category {
    pub value: Value<'static>,
    /// The category's tally for each series, by the series' number.
    tallies: BTreeMap<usize, Tally>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Tally {
    value: f64,
    count: u64,
    /// When it was last added to, counted in values.
    added: u64,
}

impl Tally {
    fn and(self, other: Tally, combine: Combine) -> Tally {
        let value = match combine {
            Combine::Sum | Combine::Avg => (self.value + other.value).clamp(-LARGEST, LARGEST),
            Combine::Min => self.value.min(other.value),
            Combine::Max => self.value.max(other.value),
            Combine::Last if other.added > self.added => other.value,
            Combine::Last => self.value,
        };
        Tally { value, count: self.count + other.count, added: self.added.max(other.added) }
    }

    fn height(self, combine: Combine) -> f64 {
        if combine == Combine::Avg { self.value / self.count as f64 } else { self.value }
    }
}

impl Category {
    /// `added` says how many values the chart has had, this one included.
    pub fn add(&mut self, series: usize, y: f64, added: u64, combine: Combine) {
        self.count_in(series, Tally { value: y, count: 1, added }, combine);
    }

    pub fn absorb(&mut self, other: &Category, combine: Combine) {
        other.tallies.iter().for_each(|(series, tally)| self.count_in(*series, *tally, combine));
    }

    fn count_in(&mut self, series: usize, more: Tally, combine: Combine) {
        self.tallies.entry(series).and_modify(|tally| *tally = tally.and(more, combine)).or_insert(more);
    }

    pub fn is_in_use(&self) -> bool {
        !self.tallies.is_empty()
    }

    /// The height of one bar for all these series, whose numbers are in order.
    pub fn height(&self, series: &[usize], combine: Combine) -> Option<f64> {
        let tallies = self.tallies.iter().filter(|(number, _)| series.binary_search(number).is_ok());
        tallies.map(|(_, tally)| *tally).reduce(|a, b| a.and(b, combine)).map(|tally| tally.height(combine))
    }
}

impl Bars {
    pub fn add(&mut self, series: usize, x: &Value<'_>, y: f64, combine: Combine, most: usize) {
        let key = GroupKey::of([x.borrowed()]);
        let number = self.numbers.get(key.bytes()).copied().unwrap_or(self.categories.len().min(most));
        if number == self.categories.len() {
            let mut value = Value::from("others");
            if number < most {
                self.numbers.insert(key.bytes(), number);
                value = x.clone().into_owned();
            }
            self.categories.push(Category { value, tallies: BTreeMap::new() });
        }
        let added = self.next_number();
        self.categories[number].add(series, y, added, combine);
    }

    /// Counts one more value, and gives its number.
    pub fn next_number(&mut self) -> u64 {
        self.added += 1;
        self.added
    }

    /// For each series, the sum of the heights of all its bars.
    pub fn sizes(&self, series: usize, combine: Combine) -> Vec<f64> {
        let mut sizes = vec![0.0; series];
        for (number, tally) in self.categories.iter().flat_map(|category| &category.tallies) {
            sizes[*number] += tally.height(combine).abs();
        }
        sizes
    }

    /// Whether the categories are numbers or times, which have an order of their own.
    pub fn are_ordered(&self) -> bool {
        let mut named = self.categories.iter().take(MOST_CATEGORIES);
        named.all(|category| {
            matches!(category.value, Value::Int(_) | Value::Float(_) | Value::Timestamp(_) | Value::Null)
        })
    }
}
