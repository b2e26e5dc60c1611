//! `within`: the limit on the time from a match's first event to its last.
//!
//! The topmost run that holds a partial match's first event has the alarm. When it rings the run fails, unless all
//! that is missing is for a timer to run out.

use weir_core::event::{EventRef, Micros};

use super::{
    Turn, Why,
    arena::{Memory, RunId},
};
use crate::pattern::{binding::Binding, plan::Op};

impl Turn<'_> {
    /// Sets the limit of a run that holds `first`. If `outer` began with an event, a run above has set it already.
    #[inline]
    pub(super) fn limit(&mut self, id: RunId, outer: RunId, first: Option<EventRef>) {
        let Some((within, first)) = self.plan.policy.within.zip(first) else { return };
        let limit = first.key.time.saturating_add(within);
        let is_covered = limit > self.clock.now && self.state.runs[outer].binding.events().next().is_some();
        if !is_covered && !self.plan.node(self.state.runs[id].node).is_negated {
            self.state.set_limit(id, limit.max(self.clock.now));
        }
    }

    #[inline]
    fn limit_of(&self, binding: &Binding) -> Option<Micros> {
        let within = self.plan.policy.within?;
        let first = binding.first_event()?.key.time;
        let outages = if self.listener.reports_expiry() { self.listener.outages() } else { None };
        Some(first.saturating_add(within + outages.map_or(0, |outages| outages.lost_since(first, self.clock.now))))
    }

    /// Whether a finished match keeps the limit. One that doesn't is reported as expired.
    pub(super) fn is_in_time(&mut self, partition: u32, binding: &Binding) -> bool {
        let is_late = self.limit_of(binding).is_some_and(|limit| binding.last_time() >= Some(limit));
        if is_late {
            self.report(partition, binding, self.timed_out());
        }
        !is_late
    }

    fn timed_out(&self) -> Why {
        Why::TimedOut(self.plan.policy.within.unwrap_or_default())
    }

    pub(super) fn reach_limit(&mut self, id: RunId) {
        self.state.cancel_limit(id);
        let run = &self.state.runs[id];
        let limit = match &run.memory {
            Memory::Gathered(gathered) => self.limit_of(gathered),
            Memory::Sides(_) if run.binding.events().next().is_none() => self.drop_late_sides(id),
            _ => self.limit_of(&run.binding),
        };
        match limit {
            Some(limit) if limit > self.clock.now => self.state.set_limit(id, limit),
            Some(_) if !self.needs_only_time(id) => self.fail(id, self.timed_out()),
            _ => {}
        }
    }

    /// Drops the matches that an `and` has remembered for too long, but not the last of a side that can give no other.
    /// Returns the earliest limit of those left.
    fn drop_late_sides(&mut self, id: RunId) -> Option<Micros> {
        let Memory::Sides(mut sides) = std::mem::take(&mut self.state.runs[id].memory) else { return None };
        let partition = self.state.runs[id].partition;
        let now = self.clock.now;
        let keeps_all = self.needs_only_time(id);
        for side in sides.iter_mut().filter(|_| !keeps_all) {
            while side.matches.len() > usize::from(side.is_done)
                && let Some(late) = side.matches.pop_front_if(|old| self.limit_of(old).is_some_and(|at| at <= now))
            {
                self.report(partition, &late, self.timed_out());
                self.state.set_weight(id, self.state.runs[id].weight.saturating_sub(1));
            }
        }
        let earliest = sides.iter().filter_map(|side| self.limit_of(side.matches.front()?)).min();
        self.state.runs[id].memory = Memory::Sides(sides);
        earliest
    }

    /// Whether a run will match if nothing but time passes.
    fn needs_only_time(&self, id: RunId) -> bool {
        let mut children = self.state.children(id);
        let is_not = |child: RunId| matches!(self.op(child), Op::Not);
        match self.op(id) {
            Op::Interval(_) | Op::At(_) => true,
            Op::Filter(_) | Op::Every(_) | Op::Not => false,
            Op::And => children.all(|side| is_not(side) || self.needs_only_time(side)),
            Op::Repeat { .. } => {
                let last = self.plan.node(self.state.runs[id].node).children.last();
                children.any(|child| Some(&self.state.runs[child].node) == last && self.needs_only_time(child))
            }
            Op::Sequence | Op::Or | Op::Within { .. } | Op::While(_) => {
                children.any(|child| self.needs_only_time(child))
            }
        }
    }
}
