//! Sums of floats that are rounded only when they are read, so that a value can be taken out again without a trace.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A sum as floats whose bits don't overlap, smallest first. This is Shewchuk's expansion.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExactSum(SmallVec<[f64; 2]>);

/// The rounded sum, and what the rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let of_b = sum - a;
    (sum, (a - (sum - of_b)) + (b - of_b))
}

impl ExactSum {
    pub fn add(&mut self, number: f64) {
        let mut carried = number;
        self.0.retain(|part| {
            (carried, *part) = two_sum(carried, *part);
            *part != 0.0
        });
        if carried != 0.0 {
            self.0.push(carried);
        }
    }

    pub fn add_product(&mut self, a: f64, b: f64) {
        let product = a * b;
        self.add(libm::fma(a, b, -product));
        self.add(product);
    }

    pub fn parts(&self) -> &[f64] {
        &self.0
    }

    /// The float that is nearest to the sum, whatever order its values came in.
    pub fn rounded(&self) -> f64 {
        let mut parts = self.0.iter().rev().copied();
        let mut total = parts.next().unwrap_or(0.0);
        while let Some(part) = parts.next() {
            let lost;
            (total, lost) = two_sum(total, part);
            if lost != 0.0 {
                // What looked like a tie is none if the parts below lean the same way.
                let beyond = total + 2.0 * lost;
                let leans = parts.next().is_some_and(|below| (below > 0.0) == (lost > 0.0));
                return if leans && beyond - total == 2.0 * lost { beyond } else { total };
            }
        }
        total
    }
}

#[test]
fn what_is_taken_out_leaves_no_trace() {
    let mut sum = ExactSum::default();
    [0.1, 1e20, 0.2, -1e20, 1e-30, -0.2, -1e-30].into_iter().for_each(|number| sum.add(number));
    assert_eq!(sum.rounded(), 0.1);
    let mut sum = ExactSum::default();
    [1e16, 1.0, 1e-16].into_iter().for_each(|number| sum.add(number));
    assert_eq!(sum.rounded(), 10_000_000_000_000_002.0);
}
