//! Estimates a quantile with DDSketch, which counts numbers in buckets whose bounds grow by a fixed ratio.

use datasketches::ddsketch::{DdSketch, DdSketchBuilder, StoreKind};
use serde::{Deserialize, Serialize};

/// The share of the allowed error that the buckets get. Rounding takes less than the rest.
const BUCKETS_SHARE: f64 = 0.999;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Saved", try_from = "Saved")]
pub struct QuantileSketch {
    fraction: f64,
    buckets: DdSketch,
}

type Saved = (f64, Vec<u8>);

impl QuantileSketch {
    pub fn new(fraction: f64, error: f64) -> Result<QuantileSketch, String> {
        // The dense stores either give up the bound for some values or let one stray value take megabytes.
        let buckets = DdSketchBuilder::new(error * BUCKETS_SHARE).store(StoreKind::Sparse).build();
        Ok(QuantileSketch { fraction, buckets: buckets.map_err(|why| why.to_string())? })
    }

    /// Skips infinities and NaN.
    pub fn add(&mut self, number: f64) {
        self.buckets.update(number);
    }

    pub fn merge(&mut self, later: &QuantileSketch) {
        let merged = self.buckets.merge(&later.buckets);
        debug_assert!(merged.is_ok(), "the sketches of one aggregate have the same buckets");
    }

    /// Interpolated between two neighbours, as `percentile` is.
    pub fn value(&self) -> Option<f64> {
        let last = self.buckets.total_weight().checked_sub(1)?;
        let position = self.fraction * last as f64;
        let index = position as u64;
        let weight = position.fract();
        let below = self.nth(index, last)?;
        let above = if weight > 0.0 { self.nth(index + 1, last)? } else { below };
        Some(if above == below { below } else { below * (1.0 - weight) + above * weight })
    }

    /// The number at `index` in sorted order, where `last` is that of the greatest.
    fn nth(&self, index: u64, last: u64) -> Option<f64> {
        let least = self.buckets.min_value()?;
        let greatest = self.buckets.max_value()?;
        if index == 0 || index >= last {
            return Some(if index == 0 { least } else { greatest });
        }
        let estimate = self.buckets.quantile((index as f64 + 0.5) / last as f64).ok()??;
        // The library calls the system's maths functions, whose last digits differ between machines.
        let rounded: f64 = format!("{estimate:.8e}").parse().ok()?;
        Some(if estimate == least || estimate == greatest { estimate } else { rounded.clamp(least, greatest) })
    }
}

impl From<QuantileSketch> for Saved {
    fn from(sketch: QuantileSketch) -> Saved {
        (sketch.fraction, sketch.buckets.serialize())
    }
}

impl TryFrom<Saved> for QuantileSketch {
    type Error = datasketches::error::Error;

    fn try_from((fraction, bytes): Saved) -> Result<QuantileSketch, Self::Error> {
        Ok(QuantileSketch { fraction, buckets: DdSketch::deserialize(&bytes)? })
    }
}
