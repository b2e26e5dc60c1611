//! The one set of threads that all work runs on.
//!
//! A pool of `n` threads has `n - 1` workers: the thread that waits for a result is the last, and works meanwhile.

mod cache;
mod meter;
mod task;

use std::{
    cell::Cell,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use crossbeam::channel::{Receiver, Sender, select_biased, unbounded};

pub use cache::{prefetch, prefetch_address, prefetch_at, push_in_place};
pub use meter::Meter;
pub use task::Task;

type Job = Box<dyn FnOnce() + Send>;

/// Deeply nested expressions and patterns recurse; their depth limits assume at least this much stack.
pub const STACK_BYTES: usize = 8 << 20;

/// More threads than this only cost memory.
const MAX_THREADS: usize = 256;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// Locks a mutex even if it is poisoned. A panic fails only its own run, so others may go on using the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `job` with [`STACK_BYTES`] of stack, whatever the caller has left.
pub fn with_full_stack<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job);
        thread.expect("the system can start a thread").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A handle to the threads. They end when the last handle is dropped.
#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    meter: Meter,
}

struct Shared {
    threads: usize,
    urgent: Sender<Job>,
    ahead: Sender<Job>,
    queues: Queues,
}

#[derive(Clone)]
struct Queues {
    urgent: Receiver<Job>,
    ahead: Receiver<Job>,
}

impl Queues {
    fn work_until_closed(&self) {
        IS_WORKER.set(true);
        while let Ok(job) = select_biased! { recv(self.urgent) -> job => job, recv(self.ahead) -> job => job } {
            job();
        }
    }
}

impl Pool {
    pub fn new(threads: usize) -> Pool {
        let (urgent, urgent_jobs) = unbounded();
        let (ahead, ahead_jobs) = unbounded();
        let queues = Queues { urgent: urgent_jobs, ahead: ahead_jobs };
        // If the system refuses a thread, fewer do the same work.
        let workers = (1..threads.min(MAX_THREADS)).map_while(|number| {
            let queues = queues.clone();
            let builder = thread::Builder::new().name(format!("weir-{number}")).stack_size(STACK_BYTES);
            builder.spawn(move || queues.work_until_closed()).ok()
        });
        Pool {
            shared: Arc::new(Shared { threads: workers.count() + 1, urgent, ahead, queues }),
            meter: Meter::default(),
        }
    }

    /// A handle on the same threads, whose tasks' time is charged to `meter`.
    pub fn metered(&self, meter: Meter) -> Pool {
        Pool { shared: self.shared.clone(), meter }
    }

    pub fn threads(&self) -> usize {
        self.shared.threads
    }

    /// Queues work that events already in flight are waiting for. The job must not panic.
    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        // The pool holds a receiver, so sending cannot fail.
        let _ = self.shared.urgent.send(Box::new(job));
    }

    /// Queues work for later use, such as decoding the next chunk. It runs when nothing urgent is waiting.
    pub fn spawn_ahead<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let (task, run) = Task::new(self.clone(), job);
        if self.threads() > 1 {
            let _ = self.shared.ahead.send(run);
        }
        task
    }

    /// Applies `job` to every item, on as many threads as are free, and gives the results in the items' order.
    pub fn map<I, T>(&self, mut items: Vec<I>, job: impl Fn(I) -> T + Send + Sync + 'static) -> Vec<T>
    where
        I: Send + 'static,
        T: Send + 'static,
    {
        if self.threads() == 1 || items.len() < 2 {
            return items.into_iter().map(job).collect();
        }
        let job = Arc::new(job);
        let start = |item| {
            let job = job.clone();
            let (task, run) = Task::new(self.clone(), move || job(item));
            self.spawn(run);
            task
        };
        // Others take from the front of the queue and this thread from the back. A worker turns the items round, so
        // that the same ones meet the same thread, and its cache, whichever thread asks.
        let is_worker = IS_WORKER.get();
        if is_worker {
            items.reverse();
        }
        let tasks: Vec<Task<T>> = items.into_iter().map(start).collect();
        let mut results: Vec<T> = self.meter.excluding(|| {
            tasks.iter().rev().for_each(Task::run_if_unclaimed);
            tasks.into_iter().map(Task::wait_idle).collect()
        });
        if is_worker {
            results.reverse();
        }
        results
    }

    /// Runs queued jobs until `awaited` gives a message. `None` if it never will.
    pub fn work_until<T>(&self, awaited: &Receiver<T>) -> Option<T> {
        let queues = &self.shared.queues;
        loop {
            let job = select_biased! {
                recv(awaited) -> message => return message.ok(),
                recv(queues.urgent) -> job => job,
                recv(queues.ahead) -> job => job,
            };
            job.ok()?();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Pool;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        for threads in [1, 2, 5] {
            let pool = Pool::new(threads);
            let inner = pool.clone();
            let tasks: Vec<_> = (0..20).map(|n| pool.spawn_ahead(move || n * 2)).collect();
            let sums = pool.map((0..20).collect(), move |n: u64| inner.map(vec![n, n], |x| x).iter().sum::<u64>());
            assert_eq!(tasks.into_iter().map(|task| task.wait()).collect::<Vec<u64>>(), sums);
        }
    }

    #[test]
    fn a_panic_reaches_the_thread_that_waits() {
        let pool = Pool::new(3);
        let task = pool.spawn_ahead(|| panic!("inside"));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| task.wait())).is_err());
        assert_eq!(pool.map(vec![1, 2, 3], |n| n + 1), [2, 3, 4]);
    }
}
