//! What each kind of subexpression does when a child matches or fails.

use smallvec::SmallVec;
use weir_core::event::{EventRef, Micros};

use super::{
    Turn,
    arena::{Memory, NO_RUN, RunId, Side},
};
use crate::pattern::{
    binding::{Binding, Link},
    formula::Formula,
    plan::{Distinct, Node, NodeId, Op},
};

/// One event may give this many matches even where `max_partial_matches` is lower.
const MATCHES_ALWAYS_ALLOWED: u64 = 1 << 20;

/// Why a run failed.
#[derive(Clone, Copy)]
pub(super) enum Why {
    /// A limit of this length passed.
    TimedOut(Micros),
    /// What a `not` forbids happened, ending with this event.
    Forbidden(NodeId, Option<EventRef>),
    /// A repetition ended after so many matches, short of so many.
    TooFew(u32, u32),
    /// `timer:withinmax` had let its number of matches through.
    TooMany(u32),
    /// The condition of a `while` didn't hold.
    Untrue,
    /// Another match consumed one of its events.
    Consumed,
    NoDuration,
    /// Nothing is left running below it.
    Exhausted,
}

impl Turn<'_> {
    /// Tells a run's parent of a match. If it is final, the run is over when this returns.
    pub(super) fn matched(&mut self, id: RunId, binding: Binding, is_final: bool) {
        let parent = self.state.runs[id].parent;
        if parent == NO_RUN {
            return self.root_matched(id, binding, is_final);
        }
        let node = self.plan.node(self.state.runs[parent].node);
        match &node.op {
            Op::Sequence => self.step_matched(node, id, binding, is_final),
            Op::Every(distinct) => self.round_matched(distinct.as_ref(), id, binding, is_final),
            Op::And => self.side_matched(node, id, binding, is_final),
            Op::Repeat { low, high } => self.repetition_matched((*low, *high), id, binding, is_final),
            Op::Not if is_final => {
                let last = binding.events_after(self.state.runs[parent].binding.len()).max_by_key(|event| event.id);
                let culprit = last.and_then(|event| event.sources().last().map(|(_, last)| *last));
                self.fail(parent, Why::Forbidden(node.children[0], culprit));
            }
            Op::Within { max: Some(max), .. } if self.state.runs[parent].count >= *max => {
                self.fail(parent, Why::TooMany(*max));
            }
            Op::Within { .. } | Op::Or => {
                self.state.runs[parent].count = self.state.runs[parent].count.saturating_add(1);
                self.matched(parent, binding, is_final);
            }
            Op::While(condition) => self.guarded_matched(condition, parent, binding, is_final),
            Op::Not | Op::Filter(_) | Op::Interval(_) | Op::At(_) => {}
        }
    }

    #[inline(never)]
    fn root_matched(&mut self, id: RunId, binding: Binding, is_final: bool) {
        let partition = self.state.runs[id].partition;
        if self.is_in_time(partition, &binding) {
            self.state.finished.push((partition, binding));
            self.check_matches(id, self.state.finished.len() as u64);
        }
        if is_final {
            self.state.stop(self.plan, id);
        }
    }

    fn check_matches(&mut self, id: RunId, count: u64) {
        if count > MATCHES_ALWAYS_ALLOWED {
            self.check_size(id, count);
        }
    }

    #[inline]
    fn step_matched(&mut self, sequence: &Node, step: RunId, binding: Binding, is_final: bool) {
        let run = &self.state.runs[step];
        let parent = run.parent;
        let partition = run.partition;
        let Some(&next_node) = sequence.children.get(self.plan.node(run.node).place + 1) else {
            let ends_sequence = is_final && run.is_only_child();
            if is_final && !ends_sequence {
                self.state.stop(self.plan, step);
            }
            return self.matched(parent, binding, ends_sequence);
        };
        if let Some(most) = self.plan.node(next_node).most_waiting
            && self.state.children(parent).filter(|one| self.state.runs[*one].node == next_node).count()
                >= most as usize
        {
            if is_final {
                self.fail(step, Why::Exhausted);
            }
            return;
        }
        let next = if is_final {
            self.state.replace_run(self.plan, step, next_node, binding);
            step
        } else {
            self.state.add_run(next_node, parent, partition, binding)
        };
        let handle = self.state.handle(next);
        self.weigh(next, 1);
        if self.plan.policy.consumes {
            self.hold(next, &self.state.runs[next].binding.clone(), self.state.runs[parent].binding.len());
        }
        self.begin(next);
        if self.state.is_running(handle) {
            self.limit(next, parent, self.state.runs[next].binding.first_event());
        }
    }

    #[inline]
    fn round_matched(&mut self, distinct: Option<&Distinct>, round: RunId, binding: Binding, is_final: bool) {
        let every = self.state.runs[round].parent;
        if self.state.runs[every].is_starting {
            return self.state.stop(self.plan, round);
        }
        let handle = self.state.handle(every);
        let is_new = distinct.is_none_or(|distinct| self.admit(distinct, round, &binding));
        if !matches!(self.op(round), Op::Filter(_)) {
            let seen = &mut self.state.runs[round].seen;
            let seen = if is_final { seen.take() } else { seen.clone() };
            if is_final {
                self.state.stop(self.plan, round);
            }
            if !self.clock.input_has_ended {
                self.start_round(every, seen);
            }
        }
        if is_new {
            self.matched(every, binding, false);
        }
        if self.state.is_running(handle) && !self.clock.input_has_ended {
            self.fail_if_childless(every);
        }
    }

    #[inline(never)]
    fn side_matched(&mut self, and: &Node, side: RunId, binding: Binding, is_final: bool) {
        let id = self.state.runs[side].parent;
        let node = self.plan.node(self.state.runs[side].node);
        if is_final {
            self.state.stop(self.plan, side);
        }
        let Memory::Sides(sides) = &mut self.state.runs[id].memory else { return };
        // A `not` matches once, as it starts.
        sides[node.place].is_done = is_final || matches!(node.op, Op::Not);
        let others = || sides.iter().enumerate().filter(|(place, _)| *place != node.place).map(|(_, side)| side);
        let is_needed_later = others().any(|side| !side.is_done);
        let count = others().fold(1, |count: u64, side| count.saturating_mul(side.matches.len() as u64));
        let ends = sides.iter().all(|side| side.is_done);
        self.check_matches(id, count);
        if self.overflow.is_some() {
            return;
        }
        let combinations: SmallVec<[Binding; 1]> =
            (0..count).map(|nth| self.combine(and, id, node.place, &binding, nth)).collect();
        if is_needed_later {
            self.remember(id, node.place, binding);
        } else if ends && count == 0 {
            return self.fail(id, Why::Exhausted);
        }
        let handle = self.state.handle(id);
        for (nth, combination) in (1..).zip(combinations) {
            if self.state.is_running(handle) {
                self.matched(id, combination, ends && nth == count);
            }
        }
    }

    /// The `nth` way to join a new match of one side with a remembered match of each other side.
    fn combine(&self, and: &Node, id: RunId, place: usize, new: &Binding, mut nth: u64) -> Binding {
        let run = &self.state.runs[id];
        let mut combined = run.binding.clone();
        let Memory::Sides(sides) = &run.memory else { return combined };
        for (index, (Side { matches, .. }, node)) in sides.iter().zip(&and.children).enumerate() {
            if index == place {
                combined.append(new, run.binding.len());
            } else {
                combined.append(&matches[(nth % matches.len() as u64) as usize], run.binding.len());
                nth /= matches.len() as u64;
            }
            if matches!(self.plan.node(*node).op, Op::Not) {
                let absence = Link::Absence { node: *node, from: run.started_at, to: self.clock.now };
                combined = combined.with(absence.shared());
            }
        }
        combined
    }

    fn remember(&mut self, id: RunId, place: usize, binding: Binding) {
        let shared = self.state.runs[id].binding.len();
        self.hold(id, &binding, shared);
        self.limit(id, id, binding.first_event());
        let run = &mut self.state.runs[id];
        let Memory::Sides(sides) = &mut run.memory else { return };
        let is_another = !sides[place].matches.is_empty() || (run.weight == 0 && shared == 0 && binding.len() > 0);
        // Most sides never match twice.
        if sides[place].matches.capacity() == 0 {
            sides[place].matches.reserve_exact(1);
        }
        sides[place].matches.push_back(binding);
        let weight = run.weight.saturating_add(is_another.into());
        self.weigh(id, weight);
    }

    #[inline(never)]
    fn repetition_matched(&mut self, (low, high): (u32, Option<u32>), child: RunId, binding: Binding, is_final: bool) {
        let id = self.state.runs[child].parent;
        let is_body = self.plan.node(self.state.runs[child].node).place == 0;
        let run = &mut self.state.runs[id];
        if !is_body && run.count < low {
            let why = Why::TooFew(run.count, low);
            return self.fail(id, why);
        }
        let Memory::Gathered(gathered) = &mut run.memory else { return };
        let shared = run.binding.len();
        gathered.append(&binding, shared);
        run.count = run.count.saturating_add(is_body.into());
        let count = run.count;
        let is_starting = run.is_starting;
        if !is_body || (count == low && high == Some(low)) {
            let gathered = std::mem::take(gathered);
            return self.matched(id, gathered, true);
        }
        let weight = run.weight.max((shared == 0).into());
        self.weigh(id, weight);
        if count > low {
            self.check_size(id, count.into());
        }
        self.hold(id, &binding, shared);
        self.limit(id, id, binding.first_event());
        let wants_more = high.is_none_or(|high| count < high) && (count < low || !self.clock.input_has_ended);
        if is_final || !wants_more {
            self.state.stop(self.plan, child);
        }
        if is_final && wants_more && !is_starting {
            self.start_repetition(id);
        }
    }

    #[inline(never)]
    fn guarded_matched(&mut self, condition: &Formula, guard: RunId, binding: Binding, is_final: bool) {
        let verdict = condition.holds(&self.state.reading(&binding, self.clock.now)).unwrap_or_else(|reason| {
            self.listener.failed(self.state.found(self.state.runs[guard].partition, &binding), &reason);
            None
        });
        match verdict {
            Some(true) => self.matched(guard, binding, is_final),
            None if !is_final => {}
            _ => self.fail(guard, Why::Untrue),
        }
    }

    /// Ends a run without a match, and with it every ancestor that can't go on without it.
    pub(super) fn fail(&mut self, mut id: RunId, why: Why) {
        while self.brings_down_parent(id) {
            id = self.state.runs[id].parent;
        }
        self.report_loss(id, why);
        let parent = self.state.runs[id].parent;
        self.state.stop(self.plan, id);
        if parent != NO_RUN
            && matches!(self.op(parent), Op::Every(_))
            && !self.state.runs[parent].is_starting
            && !self.clock.input_has_ended
        {
            self.start_round(parent, None);
            self.fail_if_childless(parent);
        }
    }

    #[inline]
    fn brings_down_parent(&self, id: RunId) -> bool {
        let run = &self.state.runs[id];
        run.parent != NO_RUN
            && match self.op(run.parent) {
                Op::Every(_) | Op::Not => false,
                Op::Sequence | Op::Or => run.is_only_child() && !self.state.runs[run.parent].is_starting,
                _ => true,
            }
    }
}
