//! A node's connection to the outside world: how it stands, how it fails, and when to try again.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::{SendingReport, SendingTally};

/// A flood of warnings that nobody collects must not fill the memory.
const MOST_WARNINGS: usize = 100;

/// How a node's connection stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkStatus {
    /// Whether it is connected, listening or reading.
    pub is_up: bool,
    /// A few words: "listening on 127.0.0.1:5140", or why it is down.
    pub detail: String,
}

impl LinkStatus {
    #[doc(hidden)]
    pub const CONNECTING: &str = "connecting";
    #[doc(hidden)]
    pub const READING: &str = "reading";
    #[doc(hidden)]
    pub const ENDED: &str = "ended";

    /// Whether it is only starting, reading or at its end, which is nothing to tell anyone.
    pub fn is_routine(&self) -> bool {
        [LinkStatus::CONNECTING, LinkStatus::READING, LinkStatus::ENDED].contains(&self.detail.as_str())
    }
}

/// Where a connector says how it is doing. All clones are one. Nothing that it is told may hold a secret.
#[derive(Clone, Default)]
pub struct Link(Arc<Mutex<LinkState>>);

#[derive(Default)]
struct LinkState {
    status: Option<LinkStatus>,
    warnings: Vec<String>,
    /// The counts of what has been sent. Only a sink that sends to another program has them.
    tally: Option<SendingTally>,
    /// The topics of [`Link::warn_once`] so far.
    topics: Vec<&'static str>,
}

impl Link {
    fn state(&self) -> MutexGuard<'_, LinkState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says that the connection works.
    pub fn up(&self, detail: impl Into<String>) {
        self.state().status = Some(LinkStatus { is_up: true, detail: detail.into() });
    }

    /// Says that it doesn't, and why.
    pub fn down(&self, why: impl Into<String>) {
        self.state().status = Some(LinkStatus { is_up: false, detail: why.into() });
    }

    /// Tells the user of something that doesn't stop the run, such as a gap in a followed file.
    pub fn warn(&self, message: impl Into<String>) {
        let warnings = &mut self.state().warnings;
        if warnings.len() < MOST_WARNINGS {
            warnings.push(message.into());
        }
    }

    /// Warns as [`Link::warn`] does, but only once for each `topic`, since every message of a stream may raise it
    /// again.
    pub fn warn_once(&self, topic: &'static str, message: impl Into<String>) {
        let is_new = !self.state().topics.contains(&topic);
        if is_new {
            self.state().topics.push(topic);
            self.warn(message);
        }
    }

    #[doc(hidden)]
    pub fn status(&self) -> Option<LinkStatus> {
        self.state().status.clone()
    }

    #[doc(hidden)]
    pub fn tally<T>(&self, change: impl FnOnce(&mut SendingTally) -> T) -> T {
        change(self.state().tally.get_or_insert_default())
    }

    #[doc(hidden)]
    pub fn sending(&self) -> Option<SendingReport> {
        self.state().tally.as_ref().map(SendingTally::report)
    }

    /// How many of a sink's events have been delivered or rejected.
    #[doc(hidden)]
    pub fn settled(&self) -> u64 {
        self.state().tally.as_ref().map_or(0, |tally| tally.settled)
    }

    #[doc(hidden)]
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.state().warnings)
    }
}

/// Why a connection ended. Its message holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkError {
    /// Trying again may help.
    Broken(String),
    /// Trying again won't help, so the run fails.
    Fatal(String),
    /// The run has stopped.
    Closed,
}

impl fmt::Display for LinkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LinkError::Broken(why) | LinkError::Fatal(why) => f.write_str(why),
            LinkError::Closed => f.write_str("the run has stopped"),
        }
    }
}

/// Waits that double from 100 ms to 10 s.
#[derive(Default)]
#[doc(hidden)]
pub struct Backoff {
    failures: u32,
}

#[doc(hidden)]
impl Backoff {
    pub fn next_wait(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        (Duration::from_millis(50) * (1 << self.failures.min(8))).min(Duration::from_secs(10))
    }

    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}
