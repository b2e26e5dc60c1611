//! Adds up the time spent on one node's behalf, on whatever threads.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<AtomicI64>);

impl Meter {
    pub fn timing<T>(&self, job: impl FnOnce() -> T) -> T {
        self.count(1, job)
    }

    /// Runs `job` without charging its time to this meter. It is for waiting inside [`Meter::timing`], when the thread
    /// does work for other nodes.
    pub(super) fn excluding<T>(&self, job: impl FnOnce() -> T) -> T {
        self.count(-1, job)
    }

    fn count<T>(&self, sign: i64, job: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = job();
        self.0.fetch_add(sign * began.elapsed().as_nanos() as i64, Ordering::Relaxed);
        result
    }

    /// The time since the last call.
    pub fn take(&self) -> Duration {
        Duration::from_nanos(self.0.swap(0, Ordering::Relaxed).max(0) as u64)
    }
}
