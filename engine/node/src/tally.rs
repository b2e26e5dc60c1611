//! What has become of the events of a sink that sends.

use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use super::{Latency, Timings};

/// What a sink that sends to another program has done with its events, since it was opened.
#[derive(Clone, Debug, Default)]
pub struct SendingReport {
    /// The events that the destination has taken.
    pub delivered: u64,
    /// The events that it has refused for good.
    pub rejected: u64,
    /// The file that holds the rejected events, if no setting names one.
    pub default_rejects: Option<PathBuf>,
    /// The events that wait, in memory or on disk.
    pub backlog: u64,
    /// The room that the waiting events take on disk.
    pub backlog_bytes: u64,
    /// How long ago the first waiting event left its source.
    pub backlog_age: Duration,
    /// How long it has been trying to send without getting anywhere.
    pub stalled_for: Duration,
    /// How long events took from leaving their source to being taken.
    pub latency: Option<Latency>,
    /// The same times, as in a node report's `latency_histogram`.
    pub latency_histogram: Vec<(Duration, u64)>,
}

/// The counts behind a [`SendingReport`], which the run and the thread that sends keep together.
#[derive(Default)]
#[doc(hidden)]
pub struct SendingTally {
    /// The number of the next event that the sink will be given.
    pub given: u64,
    /// The number of the first event that is neither delivered nor rejected.
    pub settled: u64,
    pub delivered: u64,
    pub rejected: u64,
    pub default_rejects: Option<PathBuf>,
    pub backlog_bytes: u64,
    /// When the first event that waits left its source.
    pub oldest: Option<SystemTime>,
    pub trying_since: Option<Instant>,
    pub latency: Timings,
}

#[doc(hidden)]
impl SendingTally {
    pub fn report(&self) -> SendingReport {
        SendingReport {
            delivered: self.delivered,
            rejected: self.rejected,
            default_rejects: self.default_rejects.clone(),
            backlog: self.given.saturating_sub(self.settled),
            backlog_bytes: self.backlog_bytes,
            backlog_age: self.oldest.and_then(|oldest| oldest.elapsed().ok()).unwrap_or_default(),
            stalled_for: self.trying_since.map(|since| since.elapsed()).unwrap_or_default(),
            latency: self.latency.percentiles(),
            latency_histogram: self.latency.buckets(),
        }
    }
}
