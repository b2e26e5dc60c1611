//! A result that some thread will compute.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

use crossbeam::channel::{Receiver, bounded};

use super::{Job, Pool};

/// A queued job's result. Dropping it cancels the job if no thread has started it.
pub struct Task<T> {
    pool: Pool,
    unclaimed: Arc<Mutex<Option<Job>>>,
    result: Receiver<thread::Result<T>>,
}

fn claim_and_run(unclaimed: &Mutex<Option<Job>>) {
    let claimed = unclaimed.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(job) = claimed {
        job();
    }
}

impl<T: Send + 'static> Task<T> {
    /// The task, and the job to queue for it.
    pub(super) fn new(pool: Pool, job: impl FnOnce() -> T + Send + 'static) -> (Task<T>, Job) {
        let (done, result) = bounded(1);
        let meter = pool.meter.clone();
        let job: Job = Box::new(move || drop(done.send(meter.timing(|| catch_unwind(AssertUnwindSafe(job))))));
        let unclaimed = Arc::new(Mutex::new(Some(job)));
        let queued = Arc::downgrade(&unclaimed);
        let run = move || queued.upgrade().iter().for_each(|unclaimed| claim_and_run(unclaimed));
        (Task { pool, unclaimed, result }, Box::new(run))
    }

    pub(super) fn run_if_unclaimed(&self) {
        claim_and_run(&self.unclaimed);
    }

    /// The result: computed here if no thread has started on it, else awaited while doing other queued work.
    pub fn wait(self) -> T {
        self.pool.meter.excluding(|| {
            self.run_if_unclaimed();
            rethrow(self.pool.work_until(&self.result))
        })
    }

    /// Waits without taking on other work, which might need what the caller holds.
    pub(super) fn wait_idle(self) -> T {
        rethrow(self.result.recv().ok())
    }
}

fn rethrow<T>(result: Option<thread::Result<T>>) -> T {
    result.expect("a claimed job always reports").unwrap_or_else(|panic| resume_unwind(panic))
}
