//! The ways of saying what value to expect, and how far from it values usually lie.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, Micros, Type, Value},
    expr::aggregate::{Aggregate, AggregateQueue, Argument, Moments, find_aggregate},
};
use weir_node::setting::Extent;

use super::{latest::Latest, recent::Recent};
use crate::learning::forecast::{ROUNDING, Series, Smoothing};

static MEAN_AND_DEVIATION: LazyLock<[Aggregate; 2]> = LazyLock::new(|| {
    let bind = |name| find_aggregate(name)?.bind(&[Argument { ty: Type::Float, constant: None }], false).ok();
    ["avg", "stddev"].map(|name| bind(name).expect("both aggregates take a float"))
});

/// One baseline to compare values with, as the settings give it.
pub enum Reference {
    Mean,
    MovingMean(Extent),
    Median(Extent),
    Forecast(Smoothing),
}

/// What one key has learned for one reference.
#[derive(Serialize, Deserialize)]
pub enum Baseline {
    Mean(Moments),
    MovingMean(AggregateQueue<EventRef>),
    Median(Recent),
    Forecast {
        series: Series,
        was_surprised: bool,
    },
    /// The latest values. This baseline has no reference, and comes after those that have one.
    Latest(Latest),
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub expected: f64,
    /// A standard deviation.
    pub spread: f64,
    /// How many values the estimate rests on.
    pub values: u64,
}

impl Estimate {
    /// Finite even where nothing has varied so far: the spread is never less than what rounding gives.
    pub fn score(&self, value: f64) -> f64 {
        let least = ROUNDING * value.abs().max(self.expected.abs());
        (value - self.expected) / self.spread.max(least).max(f64::MIN_POSITIVE)
    }
}

impl Reference {
    pub fn mean(window: Option<Extent>) -> Reference {
        window.map_or(Reference::Mean, Reference::MovingMean)
    }

    pub fn new_baseline(&self) -> Baseline {
        match self {
            Reference::Mean => Baseline::Mean(Moments::default()),
            Reference::MovingMean(_) => Baseline::MovingMean(AggregateQueue::new(&*MEAN_AND_DEVIATION)),
            Reference::Median(_) => Baseline::Median(Recent::default()),
            Reference::Forecast(_) => Baseline::Forecast { series: Series::default(), was_surprised: false },
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Reference::Mean => "the mean so far".to_owned(),
            Reference::MovingMean(window) => format!("the mean of the last {window}"),
            Reference::Median(window) => format!("the median of the last {window}"),
            Reference::Forecast(smoothing) if smoothing.has_season() => "the forecast for the season".to_owned(),
            Reference::Forecast(_) => "the forecast from recent values".to_owned(),
        }
    }
}

impl Baseline {
    /// `None` where it rests on all of the key's events.
    pub fn oldest(&self) -> Option<EventRef> {
        match self {
            Baseline::MovingMean(queue) => queue.labels().front().copied(),
            Baseline::Median(recent) => recent.oldest(),
            _ => None,
        }
    }

    /// Drops the values that are outside the window of an event at `time`.
    pub fn forget(&mut self, reference: &Reference, time: Micros) {
        let (Reference::MovingMean(window) | Reference::Median(window)) = reference else { return };
        let is_outside = |oldest: EventRef, held: usize| match *window {
            Extent::Time(length) => oldest.key.time <= time - length,
            Extent::Events(count) => held as u64 > count,
        };
        while let Some(oldest) = self.oldest() {
            match self {
                Baseline::MovingMean(queue) if is_outside(oldest, queue.labels().len()) => {
                    queue.pop(&*MEAN_AND_DEVIATION);
                }
                Baseline::Median(recent) if is_outside(oldest, recent.len()) => recent.pop(),
                _ => return,
            }
        }
    }

    /// The estimate for an event at `time` or, with `None`, as of the last event.
    pub fn estimate(&self, time: Option<Micros>) -> Option<Estimate> {
        let (expected, spread, values) = match self {
            Baseline::Mean(moments) => (moments.mean(), moments.sample_variance()?.sqrt(), moments.count() as u64),
            Baseline::MovingMean(queue) => {
                let result = |index| queue.result(&*MEAN_AND_DEVIATION, index).ok()?.as_f64();
                (result(0)?, result(1)?, queue.labels().len() as u64)
            }
            Baseline::Median(recent) => {
                let (median, spread) = recent.median_and_spread()?;
                (median, spread, recent.len() as u64)
            }
            Baseline::Latest(_) => return None,
            Baseline::Forecast { series, .. } => {
                let smoothed = series.smoothed()?;
                let position = time.and_then(|time| series.at(time)).map_or(smoothed.position(), |(_, at)| at);
                let (miss, misses) = smoothed.typical_miss();
                (smoothed.expect(position), miss, misses)
            }
        };
        Some(Estimate { expected, spread, values })
    }

    /// `surprise` is the distance that counted as unusual, if this value went beyond it.
    pub fn learn(&mut self, reference: &Reference, event: EventRef, value: f64, surprise: Option<f64>) {
        match (self, reference) {
            (Baseline::Mean(moments), _) => moments.add(value),
            (Baseline::MovingMean(queue), _) => {
                queue.push_event(&*MEAN_AND_DEVIATION, event, |_, summary| summary.add(&Value::Float(value)));
            }
            (Baseline::Latest(latest), _) => latest.push(value),
            (Baseline::Median(recent), _) => recent.push(event, value),
            (Baseline::Forecast { series, was_surprised }, Reference::Forecast(smoothing)) => {
                // A forecast that followed a lone spike would flag the return from it too.
                match surprise.filter(|_| !*was_surprised) {
                    Some(limit) => series.doubt(smoothing, event.key.time, value, limit),
                    None => series.learn(smoothing, event.key.time, value),
                }
                *was_surprised = surprise.is_some();
            }
            (Baseline::Forecast { .. }, _) => debug_assert!(false, "a baseline of another reference"),
        }
    }

    pub fn pass_over(&mut self) {
        if let Baseline::Forecast { series, .. } = self {
            series.pass_over();
        }
    }
}
