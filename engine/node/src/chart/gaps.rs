//! Where a line over time breaks off, since a slope would claim values for a stretch that has none.

use serde::{Deserialize, Serialize};
use weir_core::event::Micros;

use super::strip::Strip;

/// The length of the windows whose results are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Windows {
    Unknown,
    Of(Micros),
    /// The windows differ in length, as sessions do.
    Uneven,
}

impl Windows {
    pub fn and(self, length: Micros) -> Windows {
        if length > 0 && [Windows::Unknown, Windows::Of(length)].contains(&self) {
            Windows::Of(length)
        } else {
            Windows::Uneven
        }
    }
}

/// The longest step from one point to the next that is joined up.
pub fn longest_step(strip: &Strip, windows: Windows) -> f64 {
    let of_windows = if let Windows::Of(length) = windows { length as f64 * 1.5 } else { f64::INFINITY };
    let mut steps: Vec<f64> = strip.buckets.windows(2).map(|pair| pair[1].first.x - pair[0].last.x).collect();
    steps.sort_by(f64::total_cmp);
    let Some(last) = steps.len().checked_sub(1) else { return of_windows };
    let median = steps[last / 2];
    let on_the_beat = steps.iter().filter(|step| (**step - median).abs() <= median * 0.1).count();
    // A steady series breaks where one beat is missed. In a few random steps, the median alone proves no beat.
    let is_steady = on_the_beat >= 2 && on_the_beat * 3 >= steps.len() * 2;
    // Among events that come at random, one step in a million is twenty times the median.
    let of_steps = if is_steady { median * 1.5 } else { (median * 20.0).max(steps[last * 9 / 10] * 3.0) };
    of_steps.min(of_windows)
}
