//! How an input's times have been moving, which tells the two passes of a repeated hour apart.

use serde::{Deserialize, Serialize};

use crate::event::Micros;

/// The step by which an input's times have been advancing. Rows with the same time, as when several meters report
/// together, count as one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[Micros; 2]", into = "[Micros; 2]")]
pub struct Pace {
    /// The last step between two different times.
    step: Micros,
    /// Whether the step before it was the same.
    is_steady: bool,
    /// How many rows had the last time, and the time before it.
    rows: [u32; 2],
}

const ROW_BITS: u32 = 30;
const MOST_ROWS: u32 = (1 << ROW_BITS) - 1;
/// Marks the current stored form of a pace. The first format stored two steps here, and no real step is this large.
const TAG: i64 = 1 << 62;
const STEADY: i64 = 1 << 61;

impl Pace {
    /// Records `rows` rows whose time is `step` after the last time.
    #[inline]
    pub fn advance(&mut self, step: Micros, rows: usize) {
        let capped = |rows: usize| rows.min(MOST_ROWS as usize) as u32;
        *self = match step {
            0 => Pace { rows: [capped(self.rows[0] as usize + rows), self.rows[1]], ..*self },
            _ => Pace { step, is_steady: step == self.step, rows: [capped(rows), self.rows[0]] },
        };
    }

    /// The likeliest step to the next row, where the clocks go back by `shift`.
    ///
    /// An hourly series shows the same time for two hours. The first is over when it has as many rows as the one before.
    pub fn next_step(self, shift: Micros) -> Micros {
        let is_regular = self.step.abs() == shift || (self.is_steady && self.step.abs() < shift);
        if is_regular && self.rows[0] >= self.rows[1] { self.step } else { self.step.signum() }
    }
}

impl From<Pace> for [Micros; 2] {
    fn from(Pace { step, is_steady, rows }: Pace) -> Self {
        [step, TAG | (i64::from(is_steady) * STEADY) | (i64::from(rows[1]) << ROW_BITS) | i64::from(rows[0])]
    }
}

impl From<[Micros; 2]> for Pace {
    fn from([step, rest]: [Micros; 2]) -> Self {
        if rest < TAG {
            return Pace { step, is_steady: step == rest, rows: [1; 2] };
        }
        Pace { step, is_steady: rest & STEADY != 0, rows: [rest, rest >> ROW_BITS].map(|rows| rows as u32 & MOST_ROWS) }
    }
}
