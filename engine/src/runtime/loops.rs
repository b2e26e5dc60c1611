//! Runs the loops of one part.
//!
//! A step there spans less than the shortest delay, and steps don't overlap. So all that a holder releases in a step came
//! to it in earlier ones, and it can release that before the step begins.

use weir_core::{
    event::{Key, Micros},
    fault::RunError,
};
use weir_node::{Behaviour, Feedback, Outages};

use super::{
    scheduler::Scheduler,
    stage::Memory,
    stateful::{Stateful, Turn},
    step::{NodeResult, Part, Step},
};
use crate::plan::Plan;

/// A round may take several instants, one for each timer on its way.
const INSTANTS_PER_ROUND: u64 = 10;

pub struct Loops {
    /// Each node that closes a loop, with its holder.
    closers: Vec<(usize, usize, Feedback)>,
    /// The operators whose results can enter a loop.
    feeders: Vec<usize>,
    pub phase: Phase,
    /// Since the input ended: the least that the feeders have held, and the steps since they first held so little.
    least_held: u64,
    idle_steps: u64,
}

/// Whether the nodes after a loop can be told that their input has ended, once the sources have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Busy,
    /// Nothing is left to go round, so the next step tells them.
    Quiet,
    Ended,
}

impl Loops {
    pub fn of(plan: &Plan, part: &Part) -> Option<Loops> {
        let closer = |node: &usize| plan.nodes[*node].fed_back_by.map(|(holder, feedback)| (*node, holder, feedback));
        let closers: Vec<_> = part.nodes.iter().filter_map(closer).collect();
        closers.first()?;
        let mut is_feeder = vec![false; plan.nodes.len()];
        closers.iter().for_each(|(_, holder, _)| is_feeder[*holder] = true);
        plan.mark_upstream(&mut is_feeder);
        let feeds = |node: &usize| is_feeder[*node] && matches!(plan.nodes[*node].behaviour, Behaviour::Operator(_));
        let feeders = part.nodes.iter().copied().filter(feeds).collect();
        Some(Loops { closers, feeders, phase: Phase::Busy, least_held: u64::MAX, idle_steps: 0 })
    }

    pub fn shortest_delay(&self) -> Micros {
        self.closers.iter().map(|(.., feedback)| feedback.delay).min().unwrap_or(Micros::MAX)
    }

    /// Finds the phase after a step that ran on beyond the input. No step may be under way.
    pub fn look(&mut self, scheduler: &Scheduler) -> Result<(), RunError> {
        let ask = |node: usize, question: fn(&Stateful) -> u64| match &*scheduler.memory(node) {
            Memory::Operator(state) => question(state),
            _ => 0,
        };
        let (closer, holder, feedback) = self.closers[0];
        let owes_results = self.feeders.iter().any(|node| ask(*node, |state| state.owes_results().into()) > 0);
        self.phase = match owes_results {
            _ if !matches!(&*scheduler.memory(holder), Memory::Operator(state) if !state.has_input_ended()) => {
                Phase::Ended
            }
            true => Phase::Busy,
            false => Phase::Quiet,
        };
        let held = self.feeders.iter().map(|node| ask(*node, Stateful::entries)).sum();
        self.idle_steps = if held < self.least_held || !owes_results { 0 } else { self.idle_steps + 1 };
        self.least_held = self.least_held.min(held);
        if self.idle_steps > feedback.most_rounds.saturating_mul(INSTANTS_PER_ROUND) {
            let why = "this loop still runs long after the input has ended, so it may never end; stop its events with a `filter`, or raise `max_rounds`";
            return Err(RunError::new(why).in_node(&scheduler.plan.nodes[closer].id));
        }
        Ok(())
    }

    /// What each node that closes a loop gives in a step that is about to be launched.
    pub fn release(&self, scheduler: &Scheduler, step: &Step) -> Result<Vec<(usize, NodeResult)>, RunError> {
        let bounds = step.bounds;
        let ended_at = bounds.input_ended_at.filter(|_| self.phase != Phase::Busy).map(|_| bounds.through.time);
        let release = |(closer, holder, _): &(usize, usize, Feedback)| {
            let node = &scheduler.plan.nodes[*holder];
            let turn = Turn {
                node,
                bounds,
                arrivals: 0,
                input_ended_at: None,
                is_tracing: step.first_arrivals.is_some(),
                keeps_trails: step.keeps_trails,
                is_observed: step.is_observed,
                defers_changes: false,
                pool: scheduler.pool.clone(),
                outages: Outages::default(),
                place: &|error, _: Key| error,
            };
            let emitted = match &mut *scheduler.memory(*holder) {
                Memory::Operator(state) => state.step(None, turn).map_err(|error| error.in_node(&node.id))?.emitted,
                _ => None,
            };
            let outputs = emitted.map(|emitted| emitted.assemble(&node.ports)).unwrap_or_default();
            Ok((*closer, NodeResult { outputs, ended_at, ..NodeResult::default() }))
        };
        self.closers.iter().map(release).collect()
    }
}
