//! What a tally keeps beside its counts, so that reading it again after a few changes takes little work.

use std::{cmp::Ordering, collections::BTreeSet};

use super::{ranks::Ranks, trie::NumberSet};
use crate::event::{GroupKey, Value, json};

/// What is read from a view follows from the counts alone, so it may be dropped and made again at any time.
#[derive(Debug)]
pub enum View {
    Commonest(BTreeSet<Ranked>),
    Ranks(Ranks),
    Entropy(Entropy),
    Distinct(NumberSet),
}

impl View {
    /// Notes that a value's count has changed.
    pub fn recount(&mut self, key: GroupKey, counts @ [before, after]: [u64; 2]) {
        let old = Ranked(key, before);
        match self {
            _ if before == after => {}
            View::Commonest(ranking) => {
                ranking.remove(&old);
                if after > 0 {
                    ranking.insert(Ranked(old.0, after));
                }
            }
            View::Ranks(ranks) => ranks.recount(&old.value(), counts),
            View::Entropy(entropy) => entropy.recount(counts),
            View::Distinct(numbers) if before == 0 || after == 0 => numbers.set(&old.value(), after > 0),
            View::Distinct(_) => {}
        }
    }
}

/// The number of values, and the sum of `c * log2(c)` over their counts.
#[derive(Debug, Default)]
pub struct Entropy {
    count: u64,
    total: i128,
}

/// A term is 0 or at least 2, so it is a whole number of these parts, and can be subtracted exactly.
const PARTS: f64 = (1_u64 << 52) as f64;

fn term(count: u64) -> i128 {
    if count < 2 { 0 } else { (count as f64 * libm::log2(count as f64) * PARTS) as i128 }
}

impl Entropy {
    pub fn recount(&mut self, [before, after]: [u64; 2]) {
        self.count = self.count + after - before;
        self.total += term(after) - term(before);
    }

    pub fn bits(&self) -> f64 {
        (term(self.count) - self.total) as f64 / PARTS / self.count as f64
    }
}

/// A value and its count. The commonest sort first, and of those the smallest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranked(pub GroupKey, pub u64);

impl Ranked {
    pub fn value(&self) -> Value<'_> {
        self.0.values().next().unwrap_or_default()
    }

    /// The first `limit` of some, in order.
    pub fn first(mut all: Vec<Ranked>, limit: usize) -> Vec<Ranked> {
        if all.len() > limit {
            all.select_nth_unstable(limit - 1);
            all.truncate(limit);
        }
        all.sort_unstable();
        all
    }

    /// A list of `{value, count}`, or null if there are none.
    pub fn list(ranking: &[Ranked]) -> Value<'static> {
        let entry = |one: &Ranked| json::object_of([("value", one.value()), ("count", Value::Int(one.1 as i64))]);
        if ranking.is_empty() { Value::Null } else { json::list_of(ranking.iter().map(entry)) }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Ranked) -> Ordering {
        other.1.cmp(&self.1).then_with(|| self.value().total_cmp(&other.value())).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Ranked) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
