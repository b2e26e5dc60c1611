//! Finds the runs that wait for given values.
//!
//! Each list of values has a **line**: one queue for every filter. The steps of a partial match mostly wait for the
//! same values, so one search serves them all, and a run leaves its queue without any. Each key of `by` holds a line
//! of its own, for the filters that ask for no values.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{KeyMap, Value},
    pool::{prefetch, prefetch_at},
};

use super::arena::{NO_RUN, RunId};

/// The place of a line's first queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line(u32);

impl Line {
    /// The own line of a pattern without keys.
    pub const COMMON: Line = Line(0);

    /// A key's own line stands for that key among the values of other lines.
    #[inline]
    pub fn as_value(self) -> Value<'static> {
        Value::Int(self.0.into())
    }
}

/// The runs that wait at one filter for the same values, oldest first.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Queue {
    pub first: RunId,
    pub last: RunId,
}

const EMPTY: Queue = Queue { first: NO_RUN, last: NO_RUN };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// An empty line stays until the next sweep, since its values are likely to come again.
    lines: KeyMap<Line>,
    queues: Vec<Queue>,
    free: Vec<Line>,
    /// By filter, how many runs wait, with those that are stored.
    waiting: Vec<u32>,
    /// How many queues are not empty.
    occupied: usize,
}

impl Index {
    pub fn new(filters: usize) -> Index {
        Index { queues: vec![EMPTY; filters], waiting: vec![0; filters], ..Index::default() }
    }

    /// An index without runs that still counts this one's as waiting, so that storing a key changes nothing for the others.
    pub fn emptied(&self) -> Index {
        Index { waiting: self.waiting.clone(), ..Index::new(self.waiting.len()) }
    }

    /// Makes up for the [joining](Index::join) of a run that had been stored, and so was counted already.
    pub fn uncount(&mut self, filter: usize) {
        self.waiting[filter] -= 1;
    }

    #[inline]
    pub fn is_awaited(&self, filter: usize) -> bool {
        self.waiting[filter] > 0
    }

    /// How many runs wait, at any filter.
    pub fn waiting(&self) -> usize {
        self.waiting.iter().map(|runs| *runs as usize).sum()
    }

    #[inline]
    pub fn find(&self, values: &[u8]) -> Option<Line> {
        self.lines.get(values).copied()
    }

    pub fn find_or_add(&mut self, values: &[u8]) -> Line {
        *self.lines.get_or_insert_with(values, || empty_line(&mut self.free, &mut self.queues, self.waiting.len()))
    }

    /// A line that no search finds and no sweep frees.
    #[inline]
    pub fn lend(&mut self) -> Line {
        empty_line(&mut self.free, &mut self.queues, self.waiting.len())
    }

    /// No run may wait in it any more.
    #[inline]
    pub fn take_back(&mut self, line: Line) {
        debug_assert!((0..self.waiting.len()).all(|filter| self.queue(line, filter).first == NO_RUN));
        self.free.push(line);
    }

    #[inline]
    pub fn queue(&self, line: Line, filter: usize) -> Queue {
        self.queues[line.0 as usize + filter]
    }

    /// Puts a run last, and gives the one before it.
    #[inline]
    pub fn join(&mut self, line: Line, filter: usize, id: RunId) -> RunId {
        let queue = &mut self.queues[line.0 as usize + filter];
        let earlier = std::mem::replace(&mut queue.last, id);
        queue.first = std::hint::select_unpredictable(earlier == NO_RUN, id, queue.first);
        self.occupied += usize::from(earlier == NO_RUN);
        self.waiting[filter] += 1;
        earlier
    }

    /// Takes out the run that stands between these two.
    #[inline]
    pub fn leave(&mut self, line: Line, filter: usize, earlier: RunId, later: RunId) {
        let queue = &mut self.queues[line.0 as usize + filter];
        queue.first = std::hint::select_unpredictable(earlier == NO_RUN, later, queue.first);
        queue.last = std::hint::select_unpredictable(later == NO_RUN, earlier, queue.last);
        self.occupied -= usize::from(queue.first == NO_RUN);
        self.waiting[filter] -= 1;
    }

    /// Frees the empty lines once they are surely the most. Only a waiting run may keep a found [`Line`] across this.
    #[inline]
    pub fn sweep(&mut self) {
        if self.lines.len() > 2 * self.occupied + 32 {
            self.free_empty_lines();
        }
    }

    #[cold]
    fn free_empty_lines(&mut self) {
        let known = self.free.len();
        self.lines.retain(|line| {
            let queues = &self.queues[line.0 as usize..][..self.waiting.len()];
            let is_used = queues.iter().any(|queue| queue.first != NO_RUN);
            self.free.extend((!is_used).then_some(*line));
            is_used
        });
        // The order of hashes must not reach a checkpoint.
        self.free[known..].sort_unstable_by_key(|line| line.0);
    }

    #[inline]
    pub fn prefetch_search(&self, values: &[u8]) {
        self.lines.prefetch(values);
    }

    #[inline]
    pub fn prefetch_queue(&self, line: Line, filter: usize) {
        prefetch_at(&self.queues, line.0 as usize + filter);
    }

    /// Readies a queue and the next filter's, which its runs go on to.
    #[inline]
    pub fn prefetch_queues(&self, line: Line, filter: usize) {
        prefetch(&self.queues[line.0 as usize + filter].first);
        self.prefetch_queue(line, filter + 1);
    }
}

/// A freed line, or else a new one.
#[inline]
fn empty_line(free: &mut Vec<Line>, queues: &mut Vec<Queue>, filters: usize) -> Line {
    free.pop().unwrap_or_else(|| {
        let first = queues.len();
        queues.resize(first + filters, EMPTY);
        Line(first as u32)
    })
}
