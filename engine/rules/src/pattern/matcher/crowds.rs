//! Indexes the runs of a long queue by the ranges in their conditions, so that an event tests only a few of them.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use weir_core::{
    event::Micros,
    expr::{IndexedQueue, Seek},
};

use super::{
    Candidate, Matcher,
    arena::{Handle, NO_RUN},
    index::Line,
};
use crate::pattern::{binding::Binding, formula::Reading, ranges::Ranges};

/// A queue is indexed once an event has been refused by this many of its runs.
pub const CROWD: usize = 64;

/// No result depends on which queues are indexed, so an index is dropped whenever it has grown stale.
#[derive(Clone, Debug, Default)]
pub struct Crowds {
    /// By line and filter.
    all: BTreeMap<(Line, usize), Crowd>,
    /// How many runs they list together.
    listed: usize,
}

#[derive(Clone, Debug, Default)]
struct Crowd {
    /// The queue's runs in order, among others that have stopped waiting.
    runs: IndexedQueue<Handle>,
    /// How often a search has found one of those others.
    stale_finds: usize,
}

impl Crowds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Notes that a run has joined a queue.
    #[inline(never)]
    pub fn join(&mut self, line: Line, filter: usize, run: Handle) {
        if let Some(crowd) = self.all.get_mut(&(line, filter)) {
            crowd.runs.push_back(run);
            self.listed += 1;
        }
    }

    /// Drops every index once most of the listed runs have surely stopped waiting.
    pub fn sweep(&mut self, waiting: usize) {
        if self.listed > 2 * waiting + CROWD {
            *self = Crowds::default();
        }
    }
}

impl Matcher {
    pub(super) fn index_crowd(&mut self, line: Line, filter: usize) {
        self.crowds.all.insert((line, filter), Crowd::default());
        let mut next = self.index.queue(line, filter).first;
        while next != NO_RUN {
            self.crowds.join(line, filter, self.handle(next));
            next = self.runs[next].next_waiting();
        }
    }

    /// The runs of a queue that may take an event, in order, if the queue is indexed.
    #[inline(never)]
    pub(super) fn search_crowd(
        &mut self,
        (line, filter): (Line, usize),
        ranges: &Ranges,
        event: &dyn Candidate,
        now: Micros,
    ) -> Option<SmallVec<[Handle; 8]>> {
        let crowd = self.crowds.all.get_mut(&(line, filter))?;
        let runs = &self.runs;
        while crowd.runs.front().is_some_and(|run| !runs.is_running(*run)) {
            crowd.runs.pop_front();
            self.crowds.listed -= 1;
        }
        let measure =
            |run: &Handle| ranges.of_earlier(runs.is_running(*run).then(|| Reading::of(&runs[run.id].binding, now)));
        let sought = || ranges.of_offered(&Reading { event: Some(event), ..Reading::of(&Binding::default(), now) });
        let places = crowd.runs.candidates(0..crowd.runs.len(), Seek::All, || Some((sought(), measure)));
        let mut found: SmallVec<[Handle; 8]> = places.map(|place| crowd.runs[place]).collect();
        crowd.stale_finds += found.len();
        found.retain(|run| runs.is_running(*run));
        crowd.stale_finds -= found.len();
        // Making the index again costs about as much as finding each of its runs several times.
        if crowd.stale_finds >= 4 * crowd.runs.len() {
            self.crowds.listed -= crowd.runs.len();
            self.crowds.all.remove(&(line, filter));
        }
        Some(found)
    }
}
