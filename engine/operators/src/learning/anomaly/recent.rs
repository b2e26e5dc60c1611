//! The median and the spread around it of a moving window.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::event::EventRef;

/// For normal values, the standard deviation over the median absolute deviation, and over the mean one.
const PER_MEDIAN_DEVIATION: f64 = 1.482_602_218_505_602;
const PER_MEAN_DEVIATION: f64 = 1.253_314_137_315_5;

#[derive(Default, Serialize, Deserialize)]
pub struct Recent {
    arrived: VecDeque<(EventRef, f64)>,
    sorted: Vec<f64>,
}

impl Recent {
    pub fn len(&self) -> usize {
        self.sorted.len()
    }

    pub fn oldest(&self) -> Option<EventRef> {
        self.arrived.front().map(|(event, _)| *event)
    }

    pub fn push(&mut self, event: EventRef, value: f64) {
        self.arrived.push_back((event, value));
        self.sorted.insert(self.place(value), value);
    }

    pub fn pop(&mut self) {
        if let Some((_, value)) = self.arrived.pop_front() {
            self.sorted.remove(self.place(value));
        }
    }

    fn place(&self, value: f64) -> usize {
        self.sorted.partition_point(|other| other.total_cmp(&value).is_lt())
    }

    pub fn median_and_spread(&self) -> Option<(f64, f64)> {
        median_and_spread(&self.sorted)
    }
}

/// The median, and an estimate of the standard deviation.
pub fn median_and_spread(sorted: &[f64]) -> Option<(f64, f64)> {
    let middles = [sorted.len().checked_sub(1)? / 2, sorted.len() / 2];
    let median = sorted[middles[0]].midpoint(sorted[middles[1]]);
    let [low, high] = middles.map(|rank| nth_distance(sorted, median, rank));
    if high > 0.0 {
        return Some((median, PER_MEDIAN_DEVIATION * low.midpoint(high)));
    }
    // Most values are equal, so the median deviation would make an anomaly of every other one.
    let total: f64 = sorted.iter().map(|value| (value - median).abs()).sum();
    Some((median, PER_MEAN_DEVIATION * total / sorted.len() as f64))
}

/// The distance from `centre` that has `rank` smaller ones. Those values are neighbours, so a search finds them.
fn nth_distance(sorted: &[f64], centre: f64, rank: usize) -> f64 {
    let sides = |first: usize| (centre - sorted[first], sorted[first + rank] - centre);
    let mut low = 0;
    let mut high = sorted.len() - rank - 1;
    while low < high {
        let middle = low.midpoint(high);
        let (below, above) = sides(middle);
        (low, high) = if above >= below { (low, middle) } else { (middle + 1, high) };
    }
    let reach = |(below, above): (f64, f64)| below.max(above);
    reach(sides(low)).min(reach(sides(low.saturating_sub(1))))
}
