//! Counts distinct values with HyperLogLog.

use datasketches::hll::{HllSketch, HllType, HllUnion};
use serde::{Deserialize, Serialize};

use crate::event::{GroupKey, Value};

/// The relative standard error, times the square root of the number of registers.
const ERROR_FACTOR: f64 = 1.04;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
pub struct DistinctSketch(HllUnion);

impl DistinctSketch {
    pub fn new(error: f64) -> Result<DistinctSketch, String> {
        let registers = ((ERROR_FACTOR / error) * (ERROR_FACTOR / error)).ceil() as u64;
        HllUnion::new(registers.next_power_of_two().ilog2() as u8).map(DistinctSketch).map_err(|why| why.to_string())
    }

    pub fn add(&mut self, value: &Value<'_>) {
        // The library hashes a number's bytes in the machine's order.
        self.0.update_value(GroupKey::stable_hash(GroupKey::of([value.borrowed()]).bytes()).to_le());
    }

    pub fn merge(&mut self, later: &DistinctSketch) {
        self.0.update(&later.0.to_sketch(HllType::Hll8));
    }

    /// The library's default estimate depends on the order of the values, which restoring changes. This one doesn't.
    pub fn count(&self) -> i64 {
        self.0.composite_estimate().round() as i64
    }
}

impl From<DistinctSketch> for Vec<u8> {
    fn from(sketch: DistinctSketch) -> Vec<u8> {
        sketch.0.serialize(HllType::Hll8)
    }
}

impl TryFrom<Vec<u8>> for DistinctSketch {
    type Error = datasketches::error::Error;

    fn try_from(bytes: Vec<u8>) -> Result<DistinctSketch, Self::Error> {
        let saved = HllSketch::deserialize(&bytes)?;
        let mut union = HllUnion::new(saved.lg_config_k())?;
        union.update(&saved);
        Ok(DistinctSketch(union))
    }
}
