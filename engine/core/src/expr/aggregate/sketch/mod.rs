//! Summaries that stay small however many values they hold, at the price of a bounded error.
//!
//! The sketches come from Apache DataSketches. None of those chosen draws a random number, and each wrapper makes
//! sure that saving and restoring changes no later result.

mod distinct;
mod frequent;
mod quantiles;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::{distinct::DistinctSketch, frequent::FrequentSketch, quantiles::QuantileSketch};
use crate::event::Value;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sketch {
    Distinct(DistinctSketch),
    Quantile(QuantileSketch),
    Frequent(FrequentSketch),
}

impl Sketch {
    /// `error` is the relative standard error of the count.
    pub fn distinct(error: f64) -> Result<Sketch, String> {
        DistinctSketch::new(error).map(Sketch::Distinct)
    }

    /// `error` bounds the result's relative error.
    pub fn quantile(fraction: f64, error: f64) -> Result<Sketch, String> {
        QuantileSketch::new(fraction, error).map(Sketch::Quantile)
    }

    /// `error` bounds each count's error, as a share of all the values.
    pub fn frequent(limit: usize, error: f64) -> Result<Sketch, String> {
        FrequentSketch::new(limit, error).map(Sketch::Frequent)
    }

    pub fn add(&mut self, value: &Value<'_>) {
        match self {
            Sketch::Distinct(sketch) => sketch.add(value),
            Sketch::Quantile(sketch) => value.as_f64().into_iter().for_each(|number| sketch.add(number)),
            Sketch::Frequent(sketch) => sketch.add(value),
        }
    }

    pub fn merge(&mut self, later: &Sketch) {
        match (self, later) {
            (Sketch::Distinct(sketch), Sketch::Distinct(later)) => sketch.merge(later),
            (Sketch::Quantile(sketch), Sketch::Quantile(later)) => sketch.merge(later),
            (Sketch::Frequent(sketch), Sketch::Frequent(later)) => sketch.merge(later),
            _ => debug_assert!(false, "sketches of two kinds"),
        }
    }

    pub fn result(&self) -> Value<'static> {
        match self {
            Sketch::Distinct(sketch) => Value::Int(sketch.count()),
            Sketch::Quantile(sketch) => sketch.value().into(),
            Sketch::Frequent(sketch) => sketch.commonest(),
        }
    }
}
