//! What one leaf has seen of one feature, class by class.

use std::{
    collections::BTreeMap,
    f64::consts::{LN_2, SQRT_2},
};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::expr::aggregate::Moments;

/// Evenly spaced places at which a split on a number is tried.
const THRESHOLDS: u32 = 10;
/// The least share of the events that each side of a split must get.
const SMALLEST_SIDE: f64 = 0.01;

/// One feature of one event.
#[derive(Clone, Copy)]
pub enum Reading {
    Missing,
    Number(f64),
    /// Numbered in the order of first appearance.
    Category(u32),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Test {
    AtMost(f64),
    Is(u32),
}

impl Test {
    /// `None` if the reading gives no answer.
    #[inline]
    pub fn holds(self, reading: Reading) -> Option<bool> {
        match (self, reading) {
            (Test::AtMost(limit), Reading::Number(number)) => Some(number <= limit),
            (Test::Is(wanted), Reading::Category(category)) => Some(category == wanted),
            _ => None,
        }
    }
}

/// A way to split a leaf.
pub struct Split {
    pub test: Test,
    /// The information that it gives about the class, in bits per event.
    pub gain: f64,
    /// The events of each class for which the test holds, and those for which it doesn't.
    pub sides: [ByClass; 2],
}

type ByClass = SmallVec<[f64; 4]>;

/// How likely a class is, as `sqrt(factor * exp(-distance))`. In that form a feature costs no logarithm.
#[derive(Clone, Copy)]
pub struct Odds {
    pub factor: f64,
    pub distance: f64,
}

impl Odds {
    /// One feature changes `factor` by less than 1e30 times, so this many cannot overflow it.
    pub const SAFE_FEATURES: usize = 8;

    /// Makes room for as many features again.
    pub fn settle(&mut self) {
        *self = Odds { factor: 1.0, distance: self.distance - libm::log(self.factor) };
    }
}

/// A class's numbers are taken to be normal between their extremes.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Numbers {
    moments: Moments,
    least: f64,
    greatest: f64,
}

impl Numbers {
    #[inline]
    fn add(&mut self, number: f64) {
        let is_first = self.moments.count() == 0.0;
        self.least = if is_first { number } else { self.least.min(number) };
        self.greatest = if is_first { number } else { self.greatest.max(number) };
        self.moments.add(number);
    }

    fn count_up_to(&self, limit: f64) -> f64 {
        let share = match self.moments.sample_variance() {
            _ if limit < self.least => 0.0,
            Some(variance) if limit < self.greatest && variance > 0.0 => {
                libm::erfc((self.moments.mean() - limit) / (variance.sqrt() * SQRT_2)) / 2.0
            }
            _ => 1.0,
        };
        share * self.moments.count()
    }
}

/// Lists by class end at the last class that they have seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    all_numbers: Numbers,
    numbers: Vec<Numbers>,
    all_categories: Vec<f64>,
    categories: BTreeMap<u32, Vec<f64>>,
}

/// A class's entry, which is made if need be.
#[inline]
pub fn entry<T: Clone + Default>(by_class: &mut Vec<T>, class: usize) -> &mut T {
    if by_class.len() <= class {
        by_class.resize(class + 1, T::default());
    }
    &mut by_class[class]
}

impl Evidence {
    #[inline]
    pub fn add(&mut self, reading: Reading, class: usize) {
        match reading {
            Reading::Missing => {}
            Reading::Number(number) => {
                self.all_numbers.add(number);
                entry(&mut self.numbers, class).add(number);
            }
            Reading::Category(category) => {
                *entry(&mut self.all_categories, class) += 1.0;
                *entry(self.categories.entry(category).or_default(), class) += 1.0;
            }
        }
    }

    /// Multiplies each class's odds by how likely that class makes this reading.
    #[inline]
    pub fn weigh(&self, reading: Reading, classes: &mut [Odds]) {
        match reading {
            Reading::Number(number) => self.weigh_number(number, classes),
            Reading::Category(category) => self.weigh_category(category, classes),
            Reading::Missing => {}
        }
    }

    #[inline]
    fn weigh_number(&self, number: f64, classes: &mut [Odds]) {
        let all = &self.all_numbers.moments;
        let Some(overall) = all.population_variance().filter(|variance| *variance > 1e-280) else { return };
        for (class, odds) in classes.iter_mut().enumerate() {
            let own = match self.numbers.get(class) {
                Some(Numbers { moments, .. }) if moments.count() > 0.0 => moments,
                _ => all,
            };
            // One imagined event as spread as all classes together keeps a rare class from being too sure.
            let precision = (own.count() + 1.0) / (own.squares() + overall);
            let distance = number - own.mean();
            odds.factor *= precision * overall;
            odds.distance += (distance * distance * precision).min(1e200);
        }
    }

    fn weigh_category(&self, category: u32, classes: &mut [Odds]) {
        let Some(counts) = self.categories.get(&category) else { return };
        for (class, odds) in classes.iter_mut().enumerate() {
            let [own, all] = [counts, &self.all_categories].map(|counts| counts.get(class).unwrap_or(&0.0));
            let chance = (own + 1.0) / (all + self.categories.len() as f64);
            odds.factor *= chance * chance;
        }
    }

    /// `events` counts those that lacked this feature too, about which a split on it says nothing.
    pub fn best_split(&self, events: f64) -> Option<Split> {
        let mut best: Option<Split> = None;
        let mut consider = |test, holding: ByClass, all: &[f64], before: f64| {
            let rest = all.iter().enumerate().map(|(class, count)| count - holding.get(class).unwrap_or(&0.0));
            let failing = rest.collect();
            let sides = [holding, failing];
            if sides.iter().all(|side| side.iter().sum::<f64>() >= SMALLEST_SIDE * events) {
                let gain = (before - bits(&sides[0]) - bits(&sides[1])) / events;
                if best.as_ref().is_none_or(|best| gain > best.gain) {
                    best = Some(Split { test, gain, sides });
                }
            }
        };
        let Numbers { least, greatest, .. } = self.all_numbers;
        if greatest > least {
            let all: ByClass = self.numbers.iter().map(|numbers| numbers.moments.count()).collect();
            let before = bits(&all);
            for place in 1..=THRESHOLDS {
                let limit = least + (greatest - least) * f64::from(place) / f64::from(THRESHOLDS + 1);
                let below = self.numbers.iter().map(|numbers| numbers.count_up_to(limit)).collect();
                consider(Test::AtMost(limit), below, &all, before);
            }
        }
        let before = bits(&self.all_categories);
        for (category, counts) in &self.categories {
            consider(Test::Is(*category), ByClass::from_slice(counts), &self.all_categories, before);
        }
        best
    }
}

/// The entropy of the classes, times the number of events.
fn bits(counts: &[f64]) -> f64 {
    let total: f64 = counts.iter().sum();
    // A class that is all but absent adds nothing, and one that is alone needs no logarithm.
    let mixed = counts.iter().filter(|count| **count > 1e-9 && **count < total);
    mixed.map(|count| count * libm::log(total / count)).sum::<f64>() / LN_2
}
