//! How long events took, gathered in little memory.

use std::time::Duration;

use hdrhistogram::Histogram;

/// Percentiles over events, to two digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    /// The median.
    pub p50: Duration,
    /// Nine events in ten took no longer.
    pub p90: Duration,
    /// 99 events in a hundred took no longer.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
    /// How many events were timed.
    pub events: u64,
    /// The sum of the events' latencies.
    pub total: Duration,
}

impl Latency {
    /// The upper bounds of the buckets of every histogram. They double from a microsecond to about 19 hours.
    pub fn bounds() -> impl Iterator<Item = Duration> {
        (0..=36).map(|doublings| Duration::from_micros(1 << doublings))
    }
}

#[derive(Clone)]
#[doc(hidden)]
pub struct Timings {
    nanoseconds: Histogram<u64>,
    total: Duration,
}

impl Default for Timings {
    fn default() -> Timings {
        // Telling finer times apart would take much of a histogram's memory, and each node has its own.
        const FINEST: u64 = 128;
        let mut nanoseconds = Histogram::new_with_bounds(FINEST, 2 * FINEST, 2).expect("these bounds are valid");
        nanoseconds.auto(true);
        Timings { nanoseconds, total: Duration::ZERO }
    }
}

#[doc(hidden)]
impl Timings {
    pub fn record(&mut self, time: Duration, events: usize) {
        // The histogram grows to fit, so recording cannot fail.
        let _ = self.nanoseconds.record_n(time.as_nanos() as u64, events as u64);
        self.total = self.total.saturating_add(time.saturating_mul(events as u32));
    }

    /// Each of [`Latency::bounds`] with the events in its bucket, from the first that has any to the last.
    pub fn buckets(&self) -> Vec<(Duration, u64)> {
        let mut buckets: Vec<(Duration, u64)> = Latency::bounds().map(|bound| (bound, 0)).collect();
        for recorded in self.nanoseconds.iter_recorded() {
            let time = Duration::from_nanos(self.nanoseconds.median_equivalent(recorded.value_iterated_to()));
            let place = buckets.partition_point(|(bound, _)| *bound < time);
            if let Some((_, events)) = buckets.get_mut(place) {
                *events += recorded.count_at_value();
            }
        }
        while buckets.pop_if(|(_, events)| *events == 0).is_some() {}
        buckets.into_iter().skip_while(|(_, events)| *events == 0).collect()
    }

    pub fn percentiles(&self) -> Option<Latency> {
        let at = |quantile| Duration::from_nanos(self.nanoseconds.value_at_quantile(quantile));
        let events = self.nanoseconds.len();
        (events > 0).then(|| Latency {
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            max: at(1.0),
            events,
            total: self.total,
        })
    }
}

#[test]
fn buckets_have_the_same_bounds_whatever_was_timed() {
    let mut timings = Timings::default();
    timings.record(Duration::from_micros(3), 2);
    timings.record(Duration::from_micros(15), 1);
    let buckets: Vec<_> = timings.buckets().into_iter().map(|(bound, events)| (bound.as_nanos(), events)).collect();
    assert_eq!(buckets, [(4000, 2), (8000, 0), (16_000, 1)]);
    assert_eq!(timings.percentiles().unwrap().total, Duration::from_micros(21));
}
