//! Reads the runs as partial matches: for the state table, the `expired` port and the notes of a traced run.

use weir_core::event::{EventRef, GroupKey, Micros, time::format_duration};
use weir_node::Happening;

use super::{
    FINISHED, Matcher, Turn, Why,
    arena::{Memory, NEVER, NO_RUN, RunId},
};
use crate::pattern::{
    binding::{Binding, SharedLink},
    plan::{NodeId, Op, Plan},
};

/// A partial match as people see it.
pub struct Waiting {
    pub key: GroupKey,
    /// As in "4 of 5".
    pub steps_matched: String,
    /// The pattern's own text for what must come next.
    pub awaited: String,
    pub since: Option<Micros>,
    pub deadline: Option<Micros>,
}

struct Partial {
    binding: Binding,
    awaited: Vec<NodeId>,
    deadline: Micros,
}

/// "4 of 5" for a match that isn't complete, however often a step has repeated.
fn progress(plan: &Plan, binding: &Binding) -> String {
    let matched = binding.steps_matched();
    format!("{matched} of {}", plan.steps.max(matched + 1))
}

impl Matcher {
    /// Every partial match that holds an event or waits for a timer, by key and then oldest first.
    pub fn waiting(&self, plan: &Plan) -> Vec<Waiting> {
        let partitions = self.keys.sorted().into_iter().filter(|(_, partition)| **partition != FINISHED);
        let roots = partitions.map(|(key, partition)| (key, self.partitions[*partition].root));
        roots.filter(|(_, root)| *root != NO_RUN).flat_map(|(key, root)| self.waiting_under(plan, key, root)).collect()
    }

    pub(super) fn waiting_under(&self, plan: &Plan, key: &GroupKey, root: RunId) -> impl Iterator<Item = Waiting> {
        let partials = self.partials(plan, root).into_iter();
        partials.filter(|partial| partial.binding.len() > 0 || partial.deadline != NEVER).map(|partial| Waiting {
            key: key.clone(),
            steps_matched: progress(plan, &partial.binding),
            awaited: partial.awaited.iter().map(|node| &*plan.node(*node).text).collect::<Vec<_>>().join(", "),
            since: partial.binding.first_event().map(|event| event.key.time),
            deadline: Some(partial.deadline).filter(|deadline| *deadline != NEVER),
        })
    }

    /// The input events that the partial matches below a run hold.
    pub(super) fn events_under(&self, plan: &Plan, root: RunId) -> impl Iterator<Item = EventRef> {
        self.partials(plan, root).into_iter().flat_map(|partial| partial.binding.event_refs())
    }

    fn partials(&self, plan: &Plan, id: RunId) -> Vec<Partial> {
        let run = &self.runs[id];
        let op = &plan.node(run.node).op;
        let deadline = run.due.min(run.limit);
        if matches!(op, Op::Filter(_) | Op::Interval(_) | Op::At(_) | Op::Not) {
            return vec![Partial { binding: run.binding.clone(), awaited: vec![run.node], deadline }];
        }
        let mut children: Vec<RunId> = self.children(id).collect();
        children.reverse();
        let mut partials: Vec<Partial> = children.into_iter().flat_map(|child| self.partials(plan, child)).collect();
        if matches!(op, Op::And | Op::Or | Op::Repeat { .. }) {
            // The children are parts of one match, which is where they stand unless some has got further.
            let mut whole = Partial { binding: self.held_by(id), awaited: Vec::new(), deadline };
            for part in partials.extract_if(.., |part| part.binding.len() == run.binding.len()) {
                whole.awaited.extend(part.awaited);
                whole.deadline = whole.deadline.min(part.deadline);
            }
            for further in &mut partials {
                let own = std::mem::replace(&mut further.binding, whole.binding.clone());
                further.binding.append(&own, run.binding.len());
                further.deadline = further.deadline.min(whole.deadline);
            }
            if partials.is_empty() {
                partials.push(whole);
            }
        }
        partials.iter_mut().for_each(|partial| partial.deadline = partial.deadline.min(deadline));
        partials
    }

    /// What a run began with, and what it has gathered or last remembered of each side since.
    fn held_by(&self, id: RunId) -> Binding {
        let run = &self.runs[id];
        let mut held = run.binding.clone();
        match &run.memory {
            Memory::Gathered(gathered) => held.append(gathered, run.binding.len()),
            Memory::Sides(sides) => {
                let latest = sides.iter().filter_map(|side| side.matches.back());
                latest.for_each(|side| held.append(side, run.binding.len()));
            }
            Memory::Nothing | Memory::Waiting { .. } => {}
        }
        held
    }
}

impl Turn<'_> {
    /// Whether a run stands just as it would if started now. `serial` checks that its parts keep their order of age.
    pub(super) fn is_fresh(&self, id: RunId, serial: &mut u64) -> bool {
        let run = &self.state.runs[id];
        let node = self.plan.node(run.node);
        if run.due != NEVER || run.seen.is_some() || std::mem::replace(serial, run.serial) > run.serial {
            return false;
        }
        let started: &[NodeId] = match (&node.op, &run.memory) {
            (Op::Sequence, _) => &node.children[..1],
            (Op::Repeat { .. }, _) if run.count > 0 => return false,
            (_, Memory::Sides(sides)) if sides.iter().flat_map(|side| &side.matches).any(|side| side.len() > 0) => {
                return false;
            }
            _ => &node.children,
        };
        let mut oldest = NO_RUN;
        let mut count = 0;
        for child in self.state.children(id) {
            count += 1;
            if count > started.len() || !started.contains(&self.state.runs[child].node) {
                return false;
            }
            oldest = child;
        }
        let newer = |child: &RunId| Some(self.state.runs[*child].newer_sibling).filter(|newer| *newer != NO_RUN);
        let mut oldest_first = std::iter::successors(Some(oldest).filter(|_| count > 0), newer);
        count == started.len() && oldest_first.all(|child| self.is_fresh(child, serial))
    }

    /// Reports the partial matches that end with a failed run.
    #[inline]
    pub(super) fn report_loss(&mut self, id: RunId, why: Why) {
        let run = &self.state.runs[id];
        let node = self.plan.node(run.node);
        let is_expiry = matches!(why, Why::TimedOut(_)) && self.listener.wants_expired();
        if node.is_negated || !(is_expiry || self.is_tracing) {
            return;
        }
        let partition = run.partition;
        let surviving = if run.parent == NO_RUN { 0 } else { self.state.runs[run.parent].binding.len() };
        let is_lost = |binding: &Binding| binding.events_after(surviving).next().is_some();
        if matches!(node.op, Op::Filter(_)) && !self.is_tracing {
            if is_lost(&run.binding) {
                self.listener.expired(self.state.found(partition, &run.binding));
            }
            return;
        }
        for partial in self.state.partials(self.plan, id).iter().filter(|partial| is_lost(&partial.binding)) {
            self.report(partition, &partial.binding, why);
        }
    }

    pub(super) fn report(&mut self, partition: u32, binding: &Binding, why: Why) {
        let has_expired = matches!(why, Why::TimedOut(_));
        if has_expired {
            self.listener.expired(self.state.found(partition, binding));
        }
        if self.is_tracing {
            let mut events = binding.event_refs();
            if let Why::Forbidden(_, Some(culprit)) = why {
                events.push(culprit);
            }
            let what = if has_expired { Happening::MatchExpired } else { Happening::MatchKilled };
            let reason = format!("{} steps matched; {}", progress(self.plan, binding), self.in_words(why));
            self.listener.note(what, events, reason);
        }
    }

    fn in_words(&self, why: Why) -> String {
        match why {
            Why::TimedOut(length) => format!("the {} limit passed", format_duration(length)),
            Why::Forbidden(node, _) => format!("then came {}, which must not", self.plan.node(node).text),
            Why::TooFew(count, low) => format!("the repetition ended after {count} of the {low} it needs"),
            Why::TooMany(max) => format!("timer:withinmax lets only {max} through"),
            Why::Untrue => "the condition after `while` no longer held".to_owned(),
            Why::Consumed => "another match consumed one of its events".to_owned(),
            Why::NoDuration => "the length of a timer could not be computed".to_owned(),
            Why::Exhausted => "no step was left that could match".to_owned(),
        }
    }

    #[inline]
    pub(super) fn note(&mut self, what: Happening, binding: &Binding, reason: impl FnOnce() -> String) {
        if self.is_tracing {
            self.listener.note(what, binding.event_refs(), reason());
        }
    }

    /// Notes that a waiting step takes an event.
    pub(super) fn note_progress(&mut self, id: RunId, link: &SharedLink) {
        let node = self.plan.node(self.state.runs[id].node);
        if node.is_negated {
            return;
        }
        let mut binding = self.state.runs[id].binding.clone();
        let mut above = self.state.runs[id].parent;
        while above != NO_RUN {
            binding.append(&self.state.held_by(above), self.state.runs[above].binding.len());
            above = self.state.runs[above].parent;
        }
        let what = if binding.events().next().is_none() { Happening::MatchStarted } else { Happening::MatchAdvanced };
        let binding = binding.with(link.clone());
        let matched = binding.steps_matched();
        let steps = self.plan.steps;
        self.note(what, &binding, || format!("{matched} of {} steps matched, with {}", steps.max(matched), node.text));
    }
}
