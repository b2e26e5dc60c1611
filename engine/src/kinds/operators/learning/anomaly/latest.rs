//! A key's latest values, which tell what is normal after a burst has swayed the mean and the forecast.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{baseline::Estimate, recent::median_and_spread};

/// A burst of less than half this many values leaves their median where it was.
const REMEMBERED: usize = 100;
/// A spike is judged against this many values before it.
const CALM: usize = 30;
/// A level this many deviations from the median is that of a burst.
const RAISED: f64 = 2.0;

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
            own < expected && (expected > RAISED * spread || 10.0 * own < expected)
        })
    }

    /// What the last values make one expect, if `value` is more than `threshold` times their whole range away from it.
    /// The range counts as no less than `least_spread`, nor than 1 for whole numbers, which cannot differ by less.
    pub fn spike(&self, value: f64, least_spread: f64, threshold: f64) -> Option<Estimate> {
        let calm = self.0.range(self.0.len().checked_sub(CALM)?..);
        let least = if value.fract() == 0.0 { least_spread.max(1.0) } else { least_spread };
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
        Some(Estimate { expected, spread: (high - low).max(least), values: CALM as u64 })
    }
}
