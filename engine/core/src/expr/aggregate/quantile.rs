//! Exact quantiles of numbers that can be taken out again.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Up to this many numbers are heaped up before the equal ones among them are counted.
const LEAST_HEAP: usize = 1 << 13;

/// Most windows are read once, when they end, so numbers are only put in order if they change after a reading.
#[derive(Debug)]
pub struct Quantile {
    numbers: Numbers,
    was_read: AtomicBool,
}

#[derive(Clone, Debug)]
enum Numbers {
    Heaped(Heap),
    Ordered(Halves),
}

/// Numbers by their [ranks](rank_of).
#[derive(Clone, Debug)]
struct Heap {
    fraction: f64,
    loose: Vec<i64>,
    /// Earlier ones, in ascending order and with their counts, so that few distinct numbers take little room.
    counted: Vec<(i64, u64)>,
}

impl Quantile {
    /// `fraction` is from 0 to 1.
    pub fn new(fraction: f64) -> Quantile {
        Quantile::of(Numbers::Heaped(Heap { fraction, loose: Vec::new(), counted: Vec::new() }))
    }

    fn of(numbers: Numbers) -> Quantile {
        Quantile { numbers, was_read: AtomicBool::new(false) }
    }

    pub fn add(&mut self, number: f64) {
        self.add_all(std::iter::once(number));
    }

    #[inline]
    pub fn add_all(&mut self, numbers: impl Iterator<Item = f64>) {
        match &mut self.numbers {
            Numbers::Heaped(heap) if !*self.was_read.get_mut() => {
                heap.loose.extend(numbers.map(rank_of));
                if heap.loose.len() >= LEAST_HEAP.max(2 * heap.counted.len()) {
                    heap.counted = heap.counts();
                    heap.loose.clear();
                }
            }
            _ => self.reorder(|halves| numbers.for_each(|number| halves.put(rank_of(number), 1))),
        }
    }

    pub fn merge(&mut self, later: &Quantile) {
        self.reorder(|halves| later.each(|rank, times| halves.put(rank, times)));
    }

    pub fn remove(&mut self, number: f64) {
        self.reorder(|halves| halves.take(rank_of(number), 1));
    }

    pub fn remove_all(&mut self, part: &Quantile) {
        self.reorder(|halves| part.each(|rank, times| halves.take(rank, times)));
    }

    pub fn value(&self) -> Option<f64> {
        self.was_read.store(true, Relaxed);
        let (position, below, above) = match &self.numbers {
            Numbers::Heaped(heap) => heap.neighbours()?,
            Numbers::Ordered(halves) => (halves.position(), halves.low.greatest()?, halves.high.least()),
        };
        let below = number_at(below);
        let weight = position.fract();
        Some(match above.map(number_at) {
            Some(above) if weight > 0.0 && above != below => below * (1.0 - weight) + above * weight,
            _ => below,
        })
    }

    /// Visits the ranks in ascending order, which is the fastest for a tree, each with its count.
    fn each(&self, mut visit: impl FnMut(i64, u64)) {
        match &self.numbers {
            Numbers::Heaped(heap) => heap.counts().into_iter().for_each(|(rank, times)| visit(rank, times)),
            Numbers::Ordered(halves) => {
                halves.low.times.iter().chain(&halves.high.times).for_each(|(rank, times)| visit(*rank, *times));
            }
        }
    }

    fn reorder(&mut self, change: impl FnOnce(&mut Halves)) {
        if let Numbers::Heaped(heap) = &self.numbers {
            self.numbers = Numbers::Ordered(heap.halves());
        }
        if let Numbers::Ordered(halves) = &mut self.numbers {
            change(halves);
            halves.balance();
        }
    }
}

impl Clone for Quantile {
    fn clone(&self) -> Quantile {
        Quantile::of(self.numbers.clone())
    }
}

/// It is stored as [`Halves`], whatever its form in memory.
impl Serialize for Quantile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.numbers {
            Numbers::Heaped(heap) => heap.halves().serialize(serializer),
            Numbers::Ordered(halves) => halves.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Quantile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Quantile, D::Error> {
        Halves::deserialize(deserializer).map(Numbers::Ordered).map(Quantile::of)
    }
}

impl Heap {
    /// Each distinct rank in ascending order, with its count.
    fn counts(&self) -> Vec<(i64, u64)> {
        let mut loose = self.loose.clone();
        loose.sort_unstable();
        let mut counts = self.counted.clone();
        counts.extend(loose.chunk_by(i64::eq).map(|equal| (equal[0], equal.len() as u64)));
        // The stable sort finds the two runs and merges them.
        counts.sort_by_key(|(rank, _)| *rank);
        counts.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0 };
            later.0 == kept.0
        });
        counts
    }

    fn halves(&self) -> Halves {
        let counts = self.counts();
        let high = Half { len: counts.iter().map(|(_, times)| times).sum(), times: counts.into_iter().collect() };
        let mut halves = Halves { fraction: self.fraction, low: Half::default(), high };
        halves.balance();
        halves
    }

    /// Where the quantile stands, the rank at or just below that, and the next.
    fn neighbours(&self) -> Option<(f64, i64, Option<i64>)> {
        let len = self.loose.len() as u64 + self.counted.iter().map(|(_, times)| times).sum::<u64>();
        let position = position(self.fraction, len);
        if self.counted.is_empty() && len > 0 {
            let mut loose = self.loose.clone();
            let (_, below, higher) = loose.select_nth_unstable(position as usize);
            return Some((position, *below, higher.iter().min().copied()));
        }
        let counts = self.counts();
        let nth = |index: u64| {
            let mut passed = 0;
            let reaches = |(_, times): &&(i64, u64)| {
                passed += times;
                passed > index
            };
            counts.iter().find(reaches).map(|(rank, _)| *rank)
        };
        Some((position, nth(position as u64)?, nth(position as u64 + 1)))
    }
}

/// Where a quantile stands among `len` sorted numbers, counting from 0.
fn position(fraction: f64, len: u64) -> f64 {
    fraction * len.saturating_sub(1) as f64
}

/// Numbers kept in two sorted halves that meet at one quantile, so that it can be read at any time.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Halves {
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
#[inline]
fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

#[inline]
fn rank_of(number: f64) -> i64 {
    flip(if number.is_nan() { f64::NAN } else { number }.to_bits().cast_signed())
}

fn number_at(rank: i64) -> f64 {
    f64::from_bits(flip(rank).cast_unsigned())
}

impl Halves {
    fn put(&mut self, rank: i64, times: u64) {
        let is_high = self.high.least().is_some_and(|least| rank >= least);
        if is_high { &mut self.high } else { &mut self.low }.put(rank, times);
    }

    fn take(&mut self, rank: i64, times: u64) {
        let taken = self.low.take(rank, times);
        self.high.take(rank, times - taken);
    }

    fn position(&self) -> f64 {
        position(self.fraction, self.low.len + self.high.len)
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
