//! Reads and works on the coming chunks on the pool, and gives the results in order.
//!
//! One task reads a chunk, hands the input on to the next task, and then works on that chunk. So the input is read by
//! one thread at a time, and each chunk is worked on by the thread whose cache it is in.

use std::{
    collections::VecDeque,
    io,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex},
};

use weir_core::{
    fault::RunError,
    pool::{Pool, Task, lock},
};

use super::chunks::{Chunk, Chunks, Position};

/// A result and the position after its chunk, or `None` at the end.
type ChunkResult<T> = io::Result<Option<(T, Position)>>;

pub struct Ahead<T>(Arc<Shared<T>>);

struct Shared<T> {
    work: Arc<dyn Fn(Chunk) -> T + Send + Sync>,
    pool: Pool,
    queue: Mutex<Queue<T>>,
}

struct Queue<T> {
    tasks: VecDeque<Task<ChunkResult<T>>>,
    most_tasks: usize,
    /// The depth that was last asked for.
    depth: usize,
    /// The input, unless a task has it or it has ended or failed.
    idle: Option<Box<dyn Chunks>>,
}

impl<T: Send + 'static> Ahead<T> {
    pub fn new(chunks: Box<dyn Chunks>, pool: &Pool, work: impl Fn(Chunk) -> T + Send + Sync + 'static) -> Self {
        let queue = Mutex::new(Queue { tasks: VecDeque::new(), most_tasks: 0, depth: 0, idle: Some(chunks) });
        Ahead(Arc::new(Shared { work: Arc::new(work), pool: pool.clone(), queue }))
    }

    /// How many chunks it takes to keep every thread busy.
    pub fn full_depth(&self) -> usize {
        2 * self.0.pool.threads() - 1
    }

    /// The next result. At most `depth` chunks are read ahead, counting the one that is returned.
    pub fn next(&mut self, depth: usize) -> ChunkResult<T> {
        let mut queue = lock(&self.0.queue);
        queue.depth = depth;
        queue.most_tasks = depth;
        self.0.read_on(&mut queue);
        let task = queue.tasks.pop_front();
        queue.most_tasks = depth - 1;
        drop(queue);
        task.map_or(Ok(None), Task::wait)
    }
}

impl<T: Send + 'static> Shared<T> {
    /// Starts a task on the input, if that is idle and there is room.
    fn read_on(self: &Arc<Self>, queue: &mut Queue<T>) {
        let Some(mut chunks) = queue.idle.take_if(|_| queue.tasks.len() < queue.most_tasks) else { return };
        chunks.work_ahead_on(&self.pool, queue.depth);
        let relay = Arc::downgrade(self);
        let work = self.work.clone();
        queue.tasks.push_back(self.pool.spawn_ahead(move || {
            let Some(chunk) = chunks.next()? else { return Ok(None) };
            let position = chunks.position();
            if let Some(relay) = relay.upgrade() {
                let mut queue = lock(&relay.queue);
                queue.idle = Some(chunks);
                relay.read_on(&mut queue);
            }
            Ok(Some((unless_raised(|| work(chunk))?, position)))
        }));
    }
}

/// Catches the error that a chunk raises when a part of it that is read late turns out to be damaged.
pub(super) fn unless_raised<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| match panic.downcast::<RunError>() {
        Ok(error) => io::Error::other(*error),
        Err(panic) => resume_unwind(panic),
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;
    use crate::chunks::Content;

    /// Empty chunks that number themselves, and then an error or the end.
    struct Counted {
        read: Arc<AtomicU64>,
        count: u64,
        fails: bool,
    }

    impl Chunks for Counted {
        fn next(&mut self) -> io::Result<Option<Chunk>> {
            match self.read.fetch_add(1, SeqCst) + 1 {
                first_line if first_line <= self.count => {
                    Ok(Some(Chunk { first_line, content: Content::Text(vec![]) }))
                }
                _ if self.fails => Err(io::Error::other("torn")),
                _ => Ok(None),
            }
        }

        fn position(&self) -> Position {
            Position { bytes: 0, lines: self.read.load(SeqCst) }
        }
    }

    #[test]
    fn results_come_in_order_before_the_end_and_no_more_is_read_than_asked() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let read = Arc::new(AtomicU64::new(0));
            let count = random.u64(..40);
            let fails = random.bool();
            let chunks = Counted { read: read.clone(), count, fails };
            let pool = Pool::new(random.usize(1..5));
            let mut ahead = Ahead::new(Box::new(chunks), &pool, |chunk| chunk.first_line);
            let deepest = random.u64(1..6);
            for number in 1..=count {
                let (result, position) = ahead.next(random.u64(1..=deepest) as usize).unwrap().unwrap();
                assert_eq!((result, position.lines), (number, number));
                assert!(read.load(SeqCst) < number + deepest);
            }
            assert_eq!(
                ahead.next(1).map_err(|error| error.to_string()),
                if fails { Err("torn".into()) } else { Ok(None) }
            );
            assert_eq!(ahead.next(1).unwrap(), None);
            assert_eq!(read.load(SeqCst), count + 1);
        }
    }
}
