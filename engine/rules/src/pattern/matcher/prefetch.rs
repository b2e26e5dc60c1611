//! Brings into the processor's cache what the next events and timers will touch.
//!
//! With very many runs, each event waits for several reads of main memory, one after the other. Asking for the same
//! read of a few dozen events together lets them overlap. Nothing here changes the state or a result.

use weir_core::pool::{prefetch, prefetch_at};
use weir_node::PREFETCHED;

use super::{
    Alarm, FINISHED, Matcher,
    arena::{Memory, NO_RUN, RunId},
    index::Line,
};
use crate::pattern::plan::{Op, Plan};

/// Fewer runs than this in each key group stay in the cache anyway.
const MANY_RUNS: usize = 500;

/// So many alarms are readied together.
const ALARMS: usize = 32;

/// How many of the runs that wait for one event are readied.
const QUEUE_DEPTH: usize = 4;

/// Which runs there are can't be foreseen, so they are gathered without branching on it.
struct RunIds {
    ids: [RunId; PREFETCHED + 1],
    len: usize,
}

impl RunIds {
    const NONE: RunIds = RunIds { ids: [NO_RUN; PREFETCHED + 1], len: 0 };

    #[inline]
    fn add_if_any(&mut self, id: RunId) {
        self.ids[self.len] = id;
        self.len += usize::from(id != NO_RUN);
    }

    #[inline]
    fn all(&self) -> impl Iterator<Item = RunId> {
        self.ids[..self.len].iter().copied()
    }
}

impl Matcher {
    #[inline]
    pub fn outgrows_cache(&self) -> bool {
        self.runs.len() > MANY_RUNS
    }

    /// Readies the runs that wait for at most [`PREFETCHED`] events, and those that they will stand behind next.
    /// Each event is its key, implied or of `by`, and the first filter that it fits.
    #[inline(never)]
    pub fn prefetch_for_events(&mut self, plan: &Plan, events: &[(&[u8], usize)]) {
        // Other key groups may have had the cache since alarms were last readied.
        self.alarms_prefetched = 0;
        self.alarms.prefetch(0..ALARMS);
        let lines =
            if plan.policy.is_keyed { self.prefetch_own_lines(events) } else { self.prefetch_implied_lines(events) };
        let mut takers = RunIds::NONE;
        for (line, (_, filter)) in lines.iter().zip(events) {
            takers.add_if_any(self.index.queue(*line, *filter).first);
            self.runs.prefetch(self.index.queue(*line, (filter + 1).min(plan.filters.len() - 1)).last);
        }
        takers.all().for_each(|id| self.runs.prefetch(id));
        if plan.has_conjunctions {
            self.prefetch_relatives(takers.all());
        }
        // Whatever waits for the same values takes the event too, so the queues are followed side by side.
        for _ in 0..QUEUE_DEPTH {
            for run in std::mem::replace(&mut takers, RunIds::NONE).all().map(|id| &self.runs[id]) {
                run.binding.prefetch();
                self.runs.prefetch(run.next_waiting());
                takers.add_if_any(run.next_waiting());
                if plan.policy.is_keyed {
                    self.runs.prefetch(run.parent);
                }
            }
        }
    }

    #[inline]
    fn prefetch_implied_lines(&self, events: &[(&[u8], usize)]) -> [Line; PREFETCHED] {
        events.iter().for_each(|(key, _)| self.index.prefetch_search(key));
        let mut lines = [Line::COMMON; PREFETCHED];
        for (line, (key, filter)) in lines.iter_mut().zip(events) {
            *line = self.index.find(key).unwrap_or(Line::COMMON);
            self.index.prefetch_queues(*line, *filter);
        }
        lines
    }

    /// Each key of `by` also has a partition and a root, which all its events touch.
    #[inline]
    fn prefetch_own_lines(&self, events: &[(&[u8], usize)]) -> [Line; PREFETCHED] {
        events.iter().for_each(|(key, _)| self.keys.prefetch(key));
        let mut partitions = [FINISHED; PREFETCHED];
        for (partition, (key, _)) in partitions.iter_mut().zip(events) {
            *partition = self.keys.get(key).copied().unwrap_or(FINISHED);
            self.partitions.prefetch(*partition);
        }
        let mut lines = [Line::COMMON; PREFETCHED];
        let mut roots = RunIds::NONE;
        for ((line, partition), (_, filter)) in lines.iter_mut().zip(partitions).zip(events) {
            let Some(partition) = self.partitions.get(partition) else { continue };
            *line = partition.line;
            self.index.prefetch_queues(*line, *filter);
            // Only a first step adds a run below the root.
            roots.add_if_any(if *filter == 0 { partition.root } else { NO_RUN });
        }
        roots.all().for_each(|root| self.runs.prefetch(root));
        roots.all().for_each(|root| self.runs.prefetch(self.runs[root].newest_child));
        lines
    }

    /// Counts an alarm that rings. Now and then it readies the runs of the next ones with all that ends with them.
    #[inline]
    pub(super) fn prefetch_for_alarms(&mut self, plan: &Plan) {
        if self.alarms_prefetched == 0 && self.outgrows_cache() {
            self.prefetch_alarms(plan);
            self.alarms_prefetched = ALARMS;
        }
        self.alarms_prefetched = self.alarms_prefetched.saturating_sub(1);
    }

    #[inline(never)]
    fn prefetch_alarms(&self, plan: &Plan) {
        let coming = || self.alarms.queued(0..ALARMS).map(Alarm::run);
        coming().for_each(|id| self.runs.prefetch(id));
        coming().for_each(|id| prefetch_at(&self.limit_numbers, id as usize));
        self.alarms.prefetch(ALARMS..2 * ALARMS);
        for run in coming().map(|id| &self.runs[id]) {
            run.binding.prefetch();
            if let (Memory::Waiting { line, later, .. }, Op::Filter(filter)) = (&run.memory, &plan.node(run.node).op) {
                self.index.prefetch_queue(*line, *filter);
                self.runs.prefetch(*later);
            }
        }
        if plan.policy.is_keyed {
            self.prefetch_surroundings(coming);
        }
        if plan.has_conjunctions {
            self.prefetch_relatives(coming());
        }
    }

    /// One side of an `and` can end all the others, so this readies the runs around these, a step further each time.
    #[inline(never)]
    fn prefetch_relatives(&self, ids: impl Iterator<Item = RunId>) {
        const STEPS: usize = 4;
        // Each run, and the one from which it was reached.
        let mut reached: Vec<(RunId, RunId)> = Vec::with_capacity(8 * PREFETCHED);
        reached.extend(ids.map(|id| (id, NO_RUN)));
        let mut first = 0;
        for _ in 0..STEPS {
            for place in std::mem::replace(&mut first, reached.len())..reached.len() {
                let (id, from) = reached[place];
                let run = &self.runs[id];
                if let Memory::Sides(sides) = &run.memory {
                    sides.iter().for_each(prefetch);
                    run.binding.prefetch();
                }
                for next in [run.parent, run.newest_child, run.older_sibling] {
                    if next != NO_RUN && next != from && reached.len() < reached.capacity() {
                        self.runs.prefetch(next);
                        reached.push((next, id));
                    }
                }
            }
        }
    }

    /// A key's last partial match ends all that the key has, and no other key shares any of that.
    #[inline]
    fn prefetch_surroundings<I: Iterator<Item = RunId>>(&self, ids: impl Fn() -> I) {
        for run in ids().map(|id| &self.runs[id]) {
            self.partitions.prefetch(run.partition);
            for relative in [run.parent, run.older_sibling, run.newer_sibling, run.newest_child] {
                self.runs.prefetch(relative);
            }
        }
        for run in ids().map(|id| &self.runs[id]).filter(|run| run.newer_sibling == NO_RUN) {
            self.keys.prefetch(self.partitions[run.partition].key.bytes());
            self.runs.prefetch(self.runs.get(run.older_sibling).map_or(NO_RUN, |older| older.newest_child));
        }
    }
}
