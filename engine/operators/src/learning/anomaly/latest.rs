//! A key's latest values, which tell what is normal after a burst has swayed the mean and the forecast.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::expr::aggregate::Moments;

use super::{baseline::Estimate, recent::median_and_spread};

/// A burst of less than half this many values leaves their median where it was.
const REMEMBERED: usize = 100;
/// A spike is judged against this many values before it.
const CALM: usize = 30;
/// A level this many deviations from the median is that of a burst.
const RAISED: f64 = 2.0;
/// With less than this share of the whole history's deviation, the latest values show that a burst has inflated it.
const CALMER: f64 = 0.8;
/// However calm the latest values are, a spike is measured by at least this share of that deviation.
const LEAST_SHARE: f64 = 0.05;

#[derive(Default, Serialize, Deserialize)]
pub struct Latest(VecDeque<f64>);

impl Latest {
    pub fn push(&mut self, value: f64) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(value);
    }

    /// Whether a value that is far from the forecast is only the way back from a burst that the forecast followed.
    pub fn is_return(&self, value: f64, forecast: f64) -> bool {
        let mut sorted = Vec::from_iter(self.0.iter().copied());
        sorted.sort_by(f64::total_cmp);
        median_and_spread(&sorted).is_some_and(|(median, spread)| {
            let own = (value - median).abs();
            let expected = (forecast - median).abs();
            // The median of a trend is a value like any other, and nothing to return to.
            let is_at_rest = |value: &&f64| 10.0 * (**value - median).abs() < expected;
            let has_rest = || is_at_rest(&&value) && 3 * sorted.iter().filter(is_at_rest).count() > sorted.len();
            own < expected && (expected > RAISED * spread || has_rest())
        })
    }

    /// Other things to expect, for a value that the whole history's `deviation` makes look usual. Their spread counts
    /// as no less than 1 for whole numbers, which cannot differ by less.
    pub fn estimates(&self, value: f64, deviation: f64, threshold: f64) -> impl Iterator<Item = Estimate> {
        let least = (LEAST_SHARE * deviation).max(f64::from(value.fract() == 0.0));
        let calmer = self.of_record(value).filter(|estimate| estimate.spread < CALMER * deviation);
        let both = self.of_calm(value, least, threshold).into_iter().chain(calmer);
        both.map(move |estimate| Estimate { spread: estimate.spread.max(least), ..estimate })
    }

    /// The mean and deviation of all that are remembered, if `value` lies beyond them all and they often rest at one
    /// level, as counts of errors do at 0. A series that wanders sets such records all the time.
    fn of_record(&self, value: f64) -> Option<Estimate> {
        let is_above = value > *self.0.get(REMEMBERED - 1)?;
        let is_beyond = |earlier: &f64| if is_above { value > *earlier } else { value < *earlier };
        self.0.iter().rev().all(is_beyond).then_some(())?;
        let rest = self.0.iter().copied().reduce(if is_above { f64::min } else { f64::max })?;
        (3 * self.0.iter().filter(|earlier| **earlier == rest).count() > REMEMBERED).then_some(())?;
        let mut moments = Moments::default();
        self.0.iter().for_each(|earlier| moments.add(*earlier));
        Some(Estimate {
            expected: moments.mean(),
            spread: moments.sample_variance()?.sqrt(),
            values: REMEMBERED as u64,
        })
    }

    /// The mean and the whole range of the last few, if `value` may be `threshold` such ranges away.
    fn of_calm(&self, value: f64, least: f64, threshold: f64) -> Option<Estimate> {
        let calm = self.0.range(self.0.len().checked_sub(CALM)?..);
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for earlier in calm.clone().rev() {
            low = low.min(*earlier);
            high = high.max(*earlier);
            // Nearly every value is ruled out by the first few.
            if (value - low).abs().max((value - high).abs()) <= threshold * (high - low).max(least) {
                return None;
            }
        }
        let expected = calm.sum::<f64>() / CALM as f64;
        Some(Estimate { expected, spread: high - low, values: CALM as u64 })
    }
}
