//! How events, firings and trouble are spread over event time.

use std::collections::BTreeMap;

use weir_core::event::{Key, Micros, is_before_time};

/// Past this, buckets are joined in pairs.
const MAX_BUCKETS: i64 = 8192;

/// What has been played so far, at its furthest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeline {
    /// The first and the last event time: of the whole input if that is known, else of what has been played.
    pub span: Option<(i64, i64)>,
    /// Each bucket's length in microseconds.
    pub bucket_length: i64,
    /// In order, without the empty ones.
    pub buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Bucket {
    pub start: i64,
    /// Read by sources.
    pub events: u64,
    /// Of rules; with no rules, what reached the sinks other than charts.
    pub firings: u64,
    /// Passed on out of order, or sent to a `late` port.
    pub late: u64,
    pub errors: u64,
}

/// Picks one of a bucket's counts.
pub type Count = fn(&mut Bucket) -> &mut u64;

#[derive(Clone, Default)]
pub struct Density {
    /// A bucket holds the times that are equal when shifted by this many bits.
    shift: u32,
    buckets: BTreeMap<i64, Bucket>,
    played: Option<(Micros, Micros)>,
    /// Set to keep fewer buckets than usual.
    most_buckets: Option<i64>,
}

impl Density {
    pub fn with_at_most(buckets: i64) -> Density {
        Density { most_buckets: Some(buckets), ..Density::default() }
    }

    /// Adds the events and the firings of a bucket that was counted elsewhere.
    pub fn add_bucket(&mut self, bucket: &Bucket) {
        self.span(bucket.start, bucket.start);
        let own = self.buckets.entry(bucket.start >> self.shift).or_default();
        own.events += bucket.events;
        own.firings += bucket.firings;
    }

    /// Makes room for the times from `first` to `last`.
    fn span(&mut self, first: Micros, last: Micros) {
        let (from, to) = self.played.map_or((first, last), |(from, to)| (from.min(first), to.max(last)));
        self.played = Some((from, to));
        while (to >> self.shift).saturating_sub(from >> self.shift) >= self.most_buckets.unwrap_or(MAX_BUCKETS) {
            self.coarsen();
        }
    }

    pub fn add(&mut self, keys: &[Key], count: Count) {
        let mut keys = &keys[keys.partition_point(|key| is_before_time(key.time))..];
        let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return };
        self.span(first.time, last.time);
        while let Some(first) = keys.first() {
            let index = first.time >> self.shift;
            let inside = keys.partition_point(|key| key.time >> self.shift == index);
            *count(self.buckets.entry(index).or_default()) += inside as u64;
            keys = &keys[inside..];
        }
    }

    fn coarsen(&mut self) {
        self.shift += 1;
        for (index, half) in std::mem::take(&mut self.buckets) {
            let whole = self.buckets.entry(index >> 1).or_default();
            whole.events += half.events;
            whole.firings += half.firings;
            whole.late += half.late;
            whole.errors += half.errors;
        }
    }

    /// `known` is the input's span, as far as its sources can tell.
    pub fn timeline(&self, known: impl Iterator<Item = (Micros, Micros)>) -> Timeline {
        Timeline {
            span: known.chain(self.played).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))),
            bucket_length: 1 << self.shift,
            buckets: self
                .buckets
                .iter()
                .map(|(index, bucket)| Bucket { start: index << self.shift, ..*bucket })
                .collect(),
        }
    }
}
