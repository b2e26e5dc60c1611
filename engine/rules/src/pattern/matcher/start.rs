//! What each kind of subexpression does when it starts.

use weir_core::event::{Micros, Value, time::MAX_DURATION};

use super::{
    Turn, Why,
    arena::{Memory, RunId, Side},
    distinct::Seen,
};
use crate::pattern::{
    binding::Link,
    formula::Formula,
    plan::{Node, NodeId, Op},
};

impl Turn<'_> {
    /// Begins a run. It may match or fail at once, and so end itself and its ancestors.
    #[inline]
    pub(super) fn begin(&mut self, id: RunId) {
        if self.overflow.is_some() {
            return;
        }
        let run = &mut self.state.runs[id];
        run.started_at = self.clock.now;
        match self.plan.node(run.node) {
            Node { op: Op::Filter(filter), .. } => self.wait_for_event(id, *filter),
            node => self.begin_other(id, node),
        }
    }

    #[inline(never)]
    fn begin_other(&mut self, id: RunId, node: &Node) {
        let handle = self.state.handle(id);
        let now = self.clock.now;
        match &node.op {
            Op::Filter(_) => unreachable!("`begin` makes a filter wait"),
            Op::Interval(length) => match self.length(id, length) {
                Some(..=0) => self.finish_wait(id),
                Some(length) => self.state.set_timer(id, now.saturating_add(length)),
                None => self.fail(id, Why::NoDuration),
            },
            Op::At(calendar) => calendar.next_after(now).into_iter().for_each(|due| self.state.set_timer(id, due)),
            Op::Every(_) => {
                self.start_round(id, None);
                self.fail_if_childless(id);
            }
            Op::Sequence | Op::While(_) => self.start_child(id, node.children[0]),
            Op::Within { length, .. } => match self.length(id, length) {
                Some(..=0) => self.fail(id, Why::TimedOut(0)),
                Some(length) => {
                    self.state.set_timer(id, now.saturating_add(length));
                    self.start_child(id, node.children[0]);
                }
                None => self.fail(id, Why::NoDuration),
            },
            Op::And | Op::Or => self.start_sides(id),
            Op::Not => {
                self.start_child(id, node.children[0]);
                if self.state.is_running(handle) {
                    self.matched(id, self.state.runs[id].binding.clone(), false);
                }
            }
            Op::Repeat { .. } => {
                let run = &mut self.state.runs[id];
                run.memory = Memory::Gathered(run.binding.clone());
                // The end goes first, so that an event which fits both ends the repetition and isn't gathered.
                node.children.get(1).into_iter().for_each(|until| self.start_child(id, *until));
                if self.state.is_running(handle) {
                    self.start_repetition(id);
                }
            }
        }
    }

    fn add_child(&mut self, parent: RunId, node: NodeId) -> RunId {
        let run = &self.state.runs[parent];
        self.state.add_run(node, parent, run.partition, run.binding.clone())
    }

    fn start_child(&mut self, parent: RunId, node: NodeId) {
        let child = self.add_child(parent, node);
        self.begin(child);
    }

    pub(super) fn finish_wait(&mut self, id: RunId) {
        let binding = self.state.runs[id].binding.clone().with(Link::Wait.shared());
        self.matched(id, binding, true);
    }

    fn start_sides(&mut self, id: RunId) {
        let handle = self.state.handle(id);
        let node = self.plan.node(self.state.runs[id].node);
        if matches!(node.op, Op::And) {
            self.state.runs[id].memory = Memory::Sides(vec![Side::default(); node.children.len()]);
        }
        self.state.runs[id].is_starting = true;
        for side in &node.children {
            self.start_child(id, *side);
            if !self.state.is_running(handle) {
                return;
            }
        }
        self.state.runs[id].is_starting = false;
        self.fail_if_childless(id);
    }

    /// Starts what an `every` repeats. A round that matches or fails at once is dropped, since it would loop for ever.
    pub(super) fn start_round(&mut self, every: RunId, seen: Option<Box<Seen>>) {
        let round = self.add_child(every, self.plan.node(self.state.runs[every].node).children[0]);
        self.state.runs[round].seen = seen;
        if !self.state.runs[round].is_only_child() {
            self.weigh(round, 1);
        }
        self.state.runs[every].is_starting = true;
        self.begin(round);
        self.state.runs[every].is_starting = false;
    }

    /// Starts what a repetition repeats, again and again if it matches at once and more are needed.
    pub(super) fn start_repetition(&mut self, id: RunId) {
        let handle = self.state.handle(id);
        let node = self.plan.node(self.state.runs[id].node);
        let Op::Repeat { low, .. } = node.op else { return };
        while self.overflow.is_none() {
            self.state.runs[id].is_starting = true;
            let body = self.add_child(id, node.children[0]);
            let body = self.state.handle(body);
            self.begin(body.id);
            if !self.state.is_running(handle) {
                return;
            }
            self.state.runs[id].is_starting = false;
            if self.state.is_running(body) || self.state.runs[id].count >= low {
                return;
            }
        }
    }

    pub(super) fn fail_if_childless(&mut self, id: RunId) {
        if !self.state.runs[id].has_children() {
            self.fail(id, Why::Exhausted);
        }
    }

    /// Says how many partial matches a run stands for, and checks its key's total.
    #[inline]
    pub(super) fn weigh(&mut self, id: RunId, weight: u32) {
        self.state.set_weight(id, weight);
        self.check_size(id, self.state.partitions[self.state.runs[id].partition].partial_matches);
    }

    #[inline]
    pub(super) fn check_size(&mut self, id: RunId, size: u64) {
        if size > self.plan.policy.max_partial_matches {
            self.overflow.get_or_insert(self.state.runs[id].partition);
        }
    }

    /// A length of time as a run that starts now sees it; `None`, and reported, if it can't be computed.
    pub(super) fn length(&mut self, id: RunId, length: &Formula) -> Option<Micros> {
        let run = &self.state.runs[id];
        let reason = match length.value(&self.state.reading(&run.binding, self.clock.now)) {
            Ok(Value::Int(length)) => return Some(length.min(MAX_DURATION)),
            Ok(_) => "the length of a timer is null".to_owned(),
            Err(reason) => reason,
        };
        self.listener.failed(self.state.found(run.partition, &run.binding), &reason);
        None
    }
}
