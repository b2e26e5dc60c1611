//! One operator's state in a run, and its part in each step.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Key, Micros, Moment, is_before_time},
    fault::RunError,
    pool::Pool,
};
use weir_node::{AnyOperator, GroupState, Outages, StateTable, StepTimes, Work, assemble};

use super::step::{Bounds, Outcome};
use crate::plan::PlanNode;

/// With fewer events than this, handing key groups to other threads costs more than it saves.
const EVENTS_WORTH_SHARING: usize = 256;
const BYTES_WORTH_SHARING: usize = 64 << 10;

/// Does a job for each key group, on the pool if it `is_large`.
fn map_groups<G: Send + 'static, T: Send + 'static, All: FromIterator<T>>(
    groups: impl IntoIterator<Item = G>,
    is_large: bool,
    pool: &Pool,
    job: impl Fn(G) -> T + Send + Sync + 'static,
) -> All {
    let groups = groups.into_iter();
    if is_large { pool.map(groups.collect(), job).into_iter().collect() } else { groups.map(job).collect() }
}

pub struct Stateful {
    operator: Arc<dyn AnyOperator>,
    groups: Vec<GroupState>,
    tally: Tally,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub arrivals: u64,
    pub has_started: bool,
    /// When it starts, if it joined a run that was under way.
    pub joins_at: Option<Micros>,
    /// Once the input has ended: its last instant, or that of a later timer.
    pub busy_until: Option<Micros>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedOperator {
    pub groups: Vec<Arc<Vec<u8>>>,
    pub tally: Tally,
}

impl SavedOperator {
    /// Lets it take more input after the end at this time. False if it must start afresh, because it has gone past that
    /// time to give its last results, or has wound itself up.
    pub(super) fn reopen(&mut self, node: &PlanNode, ended_at: Option<Micros>) -> bool {
        let goes_on =
            matches!(&node.behaviour, weir_node::Behaviour::Operator(operator) if operator.goes_on_after_finish());
        self.tally.busy_until.take().is_none_or(|until| goes_on && Some(until) <= ended_at)
    }

    pub fn bytes(&self) -> usize {
        self.groups.iter().map(|group| group.len()).sum()
    }
}

/// What a node's step needs besides its state.
pub struct Turn<'a> {
    pub node: &'a PlanNode,
    pub bounds: Bounds,
    /// How many events reach it, with those that are left out.
    pub arrivals: usize,
    pub input_ended_at: Option<Micros>,
    pub is_tracing: bool,
    pub is_observed: bool,
    pub pool: Pool,
    pub outages: Outages,
    /// Adds to a panic the event that has this key.
    pub place: &'a dyn Fn(RunError, Key) -> RunError,
}

impl Stateful {
    pub fn new(operator: Arc<dyn AnyOperator>, joins_at: Option<Micros>) -> Stateful {
        let groups = (0..operator.key_groups()).map(|_| operator.new_state()).collect();
        Stateful { operator, groups, tally: Tally { joins_at, ..Tally::default() } }
    }

    pub fn restored(operator: Arc<dyn AnyOperator>, saved: &SavedOperator, pool: &Pool) -> Result<Stateful, RunError> {
        let shared = operator.clone();
        let restore = move |group: Arc<Vec<u8>>| shared.restore(&group).ok();
        let groups: Option<Vec<_>> =
            map_groups(saved.groups.clone(), saved.bytes() > BYTES_WORTH_SHARING, pool, restore);
        let groups = groups.filter(|groups| groups.len() == operator.key_groups());
        let groups = groups.ok_or_else(|| RunError::new("the checkpoint's state doesn't fit this node"))?;
        Ok(Stateful { operator, groups, tally: saved.tally })
    }

    pub fn save(&mut self, pool: &Pool) -> Result<SavedOperator, RunError> {
        let (operator, is_large) = (self.operator.clone(), self.entries() >= EVENTS_WORTH_SHARING as u64);
        let save = move |group| (operator.save(&group).map(Arc::new), group);
        let groups: Vec<_>;
        (groups, self.groups) = map_groups(std::mem::take(&mut self.groups), is_large, pool, save);
        let groups = groups.into_iter().collect::<Result<_, _>>();
        let groups = groups.map_err(|error| RunError::new(format!("cannot save its state: {error}")))?;
        Ok(SavedOperator { groups, tally: self.tally })
    }

    pub fn step(&mut self, work: Option<Arc<Work>>, turn: Turn<'_>) -> Result<Outcome, RunError> {
        let times = StepTimes {
            starts_at: self.tally.joins_at.or(turn.bounds.starts_at).filter(|_| !self.tally.has_started),
            through: turn.bounds.through,
            first_arrival: self.tally.arrivals,
            input_ends_at: turn.input_ended_at.filter(|_| self.tally.busy_until.is_none()),
            input_ended_earlier: self.tally.busy_until.is_some(),
            is_tracing: turn.is_tracing,
            is_observed: turn.is_observed,
        };
        let events = work.as_ref().map_or(0, |work| work.inputs.len());
        self.tally.arrivals += turn.arrivals as u64;
        self.tally.has_started |= !is_before_time(times.through.time);
        self.tally.busy_until = self.tally.busy_until.or(times.input_ends_at);

        // With very many rules, most have nothing to do in most steps.
        let is_plain = times.starts_at.is_none() && self.tally.busy_until.is_none();
        if work.is_none() && is_plain {
            let next_deadline = self.next_deadline();
            if next_deadline.is_none_or(|moment| moment.key() > times.through) {
                return Ok(Outcome { next_deadline, entries: Some(self.entries()), ..Outcome::default() });
            }
        }

        let (operator, errors, shared) = (self.operator.clone(), turn.node.errors_port().cloned(), work.clone());
        let outages = turn.outages;
        let step_group = move |(index, mut group): (usize, GroupState)| {
            let share = shared.as_deref().filter(|work| work.has_events_for(index)).map(|work| (work, index));
            let result = operator.step(&mut group, share, times, errors.as_ref(), &outages);
            (group, result)
        };
        let groups = std::mem::take(&mut self.groups).into_iter().enumerate();
        let is_large = events >= EVENTS_WORTH_SHARING || times.input_ended_earlier;
        let results: Vec<_>;
        (self.groups, results) = map_groups(groups, is_large, &turn.pool, step_group);
        if let Some((key, first)) = results.iter().filter_map(|result| result.as_ref().err()).min_by_key(|(at, _)| *at)
        {
            return Err((turn.place)(first.clone(), *key));
        }
        let mut emitted = Vec::with_capacity(results.len());
        for done in results.into_iter().flatten() {
            self.tally.busy_until = self.tally.busy_until.max(done.busy_until);
            emitted.push(done.output);
        }
        let input = work.as_ref().map(|work| &work.inputs.batches()[0]);
        let next_deadline = self.next_deadline();
        Ok(Outcome {
            outputs: assemble(&turn.node.ports, input, emitted, self.groups.len() > 1),
            ended_at: self.tally.busy_until.filter(|_| next_deadline.is_none()),
            next_deadline,
            entries: Some(self.entries()),
            ..Outcome::default()
        })
    }

    fn entries(&self) -> u64 {
        self.groups.iter().map(|group| self.operator.entries(group)).sum()
    }

    fn next_deadline(&self) -> Option<Moment> {
        let is_running = |group: &&GroupState| self.tally.busy_until.is_none() || !self.operator.is_settled(group);
        self.groups.iter().filter(is_running).filter_map(|group| self.operator.next_deadline(group)).min()
    }

    pub fn figures(&self) -> Vec<(String, u64)> {
        let mut totals = indexmap::IndexMap::<String, u64>::new();
        for (name, count) in self.groups.iter().flat_map(|group| self.operator.figures(group)) {
            *totals.entry(name).or_default() += count;
        }
        totals.into_iter().collect()
    }

    /// The key groups' tables as one, sorted so that the sharding doesn't show.
    pub fn table(&self) -> StateTable {
        let mut tables = self.groups.iter().map(|group| self.operator.table(group));
        let mut all = tables.next().unwrap_or_default();
        all.rows.extend(tables.flat_map(|table| table.rows));
        if self.groups.len() > 1 {
            let differences = |a: &[_], b: &[_]| {
                std::iter::zip(a, b).map(|(a, b)| weir_core::event::Value::total_cmp(a, b)).find(|o| o.is_ne())
            };
            all.rows.sort_by(|a, b| differences(a, b).unwrap_or(std::cmp::Ordering::Equal));
        }
        all
    }
}
