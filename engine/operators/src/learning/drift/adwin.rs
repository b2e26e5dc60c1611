//! ADWIN (Bifet and Gavaldà, 2007): a window that grows while its values could share one mean, and drops its older
//! part when they can't.
//!
//! The paper's bound is for values from 0 to 1. Here it is scaled by the window's range, so units don't matter.

use serde::{Deserialize, Serialize};
use weir_core::{event::EventRef, expr::aggregate::Moments};

/// With one more bucket of a size than this, the oldest two are joined. Memory thus grows with the logarithm.
const BUCKETS_PER_SIZE: usize = 5;
const SHORTEST_PART: f64 = 5.0;

#[derive(Clone, Serialize, Deserialize)]
struct Bucket {
    values: Moments,
    least: f64,
    greatest: f64,
    first: EventRef,
}

impl Bucket {
    fn merge(&mut self, later: &Bucket) {
        self.values.merge(&later.values);
        self.least = self.least.min(later.least);
        self.greatest = self.greatest.max(later.greatest);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Adwin {
    /// The buckets, oldest first. Their sizes are powers of two, and never rise.
    buckets: Vec<Bucket>,
    whole: Option<Bucket>,
}

/// A place to cut the window.
#[derive(Clone, Copy)]
pub struct Cut {
    older_buckets: usize,
    pub older_mean: f64,
    pub newer_mean: f64,
    pub newer_count: u64,
    /// The first event after the cut.
    pub first: EventRef,
    pub difference: f64,
    /// The greatest difference that chance explains.
    pub bound: f64,
}

impl Adwin {
    pub fn values(&self) -> Option<&Moments> {
        self.whole.as_ref().map(|whole| &whole.values)
    }

    pub fn oldest(&self) -> Option<EventRef> {
        self.buckets.first().map(|bucket| bucket.first)
    }

    pub fn add(&mut self, event: EventRef, value: f64) {
        let mut bucket = Bucket { values: Moments::default(), least: value, greatest: value, first: event };
        bucket.values.add(value);
        self.include(&bucket);
        self.buckets.push(bucket);
        let mut newest = self.buckets.len() - 1;
        while let Some(oldest) = newest.checked_sub(BUCKETS_PER_SIZE)
            && self.buckets[oldest].values.count() == self.buckets[newest].values.count()
        {
            let next = self.buckets.remove(oldest + 1);
            self.buckets[oldest].merge(&next);
            newest = oldest;
        }
    }

    fn include(&mut self, bucket: &Bucket) {
        match &mut self.whole {
            Some(whole) => whole.merge(bucket),
            None => self.whole = Some(bucket.clone()),
        }
    }

    /// The cut whose sides differ most for their bound. `None` if the window is too short, or its values all equal.
    pub fn sharpest_cut(&self, delta: f64) -> Option<Cut> {
        let whole = self.whole.as_ref().filter(|whole| whole.greatest > whole.least)?;
        let count = whole.values.count();
        let mean = whole.values.mean();
        let variance = whole.values.population_variance()?;
        let caution = libm::log(2.0 * libm::log(count) / delta);
        let by_range = 2.0 / 3.0 * caution * (whole.greatest - whole.least);
        let mut newer = 0.0;
        let mut excess = 0.0;
        let mut sharpest = None::<Cut>;
        for (index, bucket) in self.buckets.iter().enumerate().rev() {
            newer += bucket.values.count();
            excess += bucket.values.count() * (bucket.values.mean() - mean);
            let older = count - newer;
            if newer.min(older) < SHORTEST_PART {
                continue;
            }
            let scarcity = count / (older * newer);
            let difference = excess.abs() * scarcity;
            let bound = (2.0 * scarcity * variance * caution).sqrt() + by_range * scarcity;
            if sharpest.is_none_or(|known| difference * known.bound > known.difference * bound) {
                let older_mean = mean - excess / older;
                let newer_mean = mean + excess / newer;
                let newer_count = newer as u64;
                let first = bucket.first;
                sharpest =
                    Some(Cut { older_buckets: index, older_mean, newer_mean, newer_count, first, difference, bound });
            }
        }
        sharpest
    }

    pub fn drop_before(&mut self, cut: &Cut) {
        let newer = self.buckets.split_off(cut.older_buckets);
        self.whole = None;
        newer.iter().for_each(|bucket| self.include(bucket));
        self.buckets = newer;
    }
}
