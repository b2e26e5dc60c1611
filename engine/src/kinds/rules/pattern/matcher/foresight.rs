//! Brings into the processor's cache what the next events and timers will touch.
//!
//! With very many runs, each event waits for several reads of main memory, one after the other. Asking for the same
//! read of a few dozen events together lets them overlap. Nothing here changes the state or a result.

use super::{
    Alarm, Matcher,
    arena::{Memory, NO_RUN, RunId},
    index::Line,
};
use crate::{
    kinds::rules::pattern::plan::{Op, Plan},
    node::FORESEEN,
};

/// Fewer runs than this in each key group stay in the cache anyway.
const MANY_RUNS: usize = 500;

/// So many alarms are readied together.
const ALARMS: usize = 32;

/// How many of the runs that wait for one event are readied.
const QUEUE_DEPTH: usize = 4;

/// Which runs there are can't be foreseen, so they are gathered without branching on it.
struct RunIds {
    ids: [RunId; FORESEEN + 1],
    len: usize,
}

impl RunIds {
    const NONE: RunIds = RunIds { ids: [NO_RUN; FORESEEN + 1], len: 0 };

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

    /// Readies the runs that wait for at most [`FORESEEN`] events, and those that they will stand behind next.
    /// Each event is its implied key and the first filter that it fits.
    #[inline(never)]
    pub fn foresee_events(&mut self, plan: &Plan, events: &[(&[u8], usize)]) {
        // Other key groups may have had the cache since alarms were last readied.
        self.alarms_foreseen = 0;
        self.alarms.warm(0..ALARMS);
        events.iter().for_each(|(key, _)| self.index.warm_search(key));
        let mut lines = [Line::COMMON; FORESEEN];
        for (line, (key, filter)) in lines.iter_mut().zip(events) {
            *line = self.index.find(key).unwrap_or(Line::COMMON);
            self.index.warm_queues(*line, *filter);
        }
        let mut takers = RunIds::NONE;
        for (line, (_, filter)) in lines.iter().zip(events) {
            takers.add_if_any(self.index.queue(*line, *filter).first);
            self.runs.warm(self.index.queue(*line, (filter + 1).min(plan.filters.len() - 1)).last);
        }
        takers.all().for_each(|id| self.runs.warm(id));
        // Whatever waits for the same values takes the event too, so the queues are followed side by side.
        for _ in 0..QUEUE_DEPTH {
            for run in std::mem::replace(&mut takers, RunIds::NONE).all().map(|id| &self.runs[id]) {
                run.binding.warm();
                self.runs.warm(run.next_waiting());
                takers.add_if_any(run.next_waiting());
            }
        }
    }

    /// Counts an alarm that rings. Now and then it readies the runs of the next ones with all that ends with them.
    #[inline]
    pub(super) fn foresee_alarms(&mut self, plan: &Plan) {
        if self.alarms_foreseen == 0 && self.outgrows_cache() {
            self.warm_alarms(plan);
            self.alarms_foreseen = ALARMS;
        }
        self.alarms_foreseen = self.alarms_foreseen.saturating_sub(1);
    }

    #[inline(never)]
    fn warm_alarms(&self, plan: &Plan) {
        let coming = || self.alarms.queued(0..ALARMS).map(Alarm::run);
        coming().for_each(|id| self.runs.warm(id));
        self.alarms.warm(ALARMS..2 * ALARMS);
        for run in coming().map(|id| &self.runs[id]) {
            run.binding.warm();
            if let (Memory::Waiting { line, later, .. }, Op::Filter(filter)) = (&run.memory, &plan.node(run.node).op) {
                self.index.warm_queue(*line, *filter);
                self.runs.warm(*later);
            }
        }
    }
}
