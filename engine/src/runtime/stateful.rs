//! One operator's state in a run, and its part in each step.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Key, Micros, Moment, is_before_time},
    fault::{RunError, guarded},
    pool::Pool,
};
use weir_node::{AnyOperator, Emitted, GroupState, Outages, StateTable, StepTimes, Work, state::AnyTable};

use super::{
    memory_limit::MemoryLimit,
    saved_operator::{SavedGroup, SavedOperator},
    stage::Committed,
    step::{Bounds, NodeResult},
};
use crate::plan::PlanNode;

/// With fewer events than this, handing key groups to other threads costs more than it saves.
const EVENTS_WORTH_SHARING: usize = 256;
const BYTES_WORTH_SHARING: usize = 64 << 10;
/// After a step, merging segments may take this long, or a quarter of the step's own time.
const MERGING_TIME: Duration = Duration::from_millis(1);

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
    limit: Arc<MemoryLimit>,
    /// What the limit was last told.
    decoded_rows: u64,
    /// The limit's round when the state was last moved to disk.
    evicted_in: u64,
    /// The events since its tables were last flushed.
    unflushed_events: u64,
    /// Its key groups at the last checkpoint, if no step has touched them since.
    unchanged: Option<Vec<Arc<SavedGroup>>>,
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

/// What a node's step needs besides its state.
pub struct Turn<'a> {
    pub node: &'a PlanNode,
    pub bounds: Bounds,
    /// How many events reach it, with those that are left out.
    pub arrivals: usize,
    pub input_ended_at: Option<Micros>,
    pub is_tracing: bool,
    pub keeps_trails: bool,
    pub is_observed: bool,
    pub defers_changes: bool,
    pub pool: Pool,
    pub outages: Outages,
    /// Adds to a panic the event that has this key.
    pub place: &'a dyn Fn(RunError, Key) -> RunError,
}

impl Stateful {
    pub fn new(operator: Arc<dyn AnyOperator>, joins_at: Option<Micros>, limit: Arc<MemoryLimit>) -> Stateful {
        let groups = (0..operator.key_groups()).map(|_| operator.new_state()).collect();
        let tally = Tally { joins_at, ..Tally::default() };
        Stateful {
            operator,
            groups,
            tally,
            limit,
            decoded_rows: 0,
            evicted_in: 0,
            unflushed_events: 0,
            unchanged: None,
        }
    }

    pub fn restored(
        operator: Arc<dyn AnyOperator>,
        saved: &SavedOperator,
        limit: Arc<MemoryLimit>,
        pool: &Pool,
    ) -> Result<Stateful, RunError> {
        let shared = operator.clone();
        let version = saved.version;
        if version > operator.state_version() {
            return Err(RunError::new("a newer Weir has saved its state; install that to go on"));
        }
        let restore = move |group: Arc<SavedGroup>| group.restore(&*shared, version);
        let groups: Option<Vec<_>> =
            map_groups(saved.groups.clone(), saved.field_bytes() > BYTES_WORTH_SHARING, pool, restore);
        let groups = groups.filter(|groups| groups.len() == operator.key_groups());
        let groups = groups.ok_or_else(|| RunError::new("the checkpoint's state doesn't fit this node"))?;
        Ok(Stateful { groups, tally: saved.tally, ..Stateful::new(operator, None, limit) })
    }

    /// Does a job for each key group. Every group is kept, even if the job fails for one.
    fn each_group<T: Send + 'static>(
        &mut self,
        pool: &Pool,
        job: impl Fn(&dyn AnyOperator, &mut GroupState) -> Result<T, RunError> + Send + Sync + 'static,
    ) -> Result<Vec<T>, RunError> {
        let operator = self.operator.clone();
        let is_large = self.entries() >= EVENTS_WORTH_SHARING as u64;
        let job = move |mut group| (guarded(|| job(&*operator, &mut group)), group);
        let results: Vec<_>;
        (results, self.groups) = map_groups(std::mem::take(&mut self.groups), is_large, pool, job);
        results.into_iter().collect()
    }

    pub fn save(&mut self, pool: &Pool) -> Result<SavedOperator, RunError> {
        let groups = match self.unchanged.take() {
            Some(groups) => groups,
            None => {
                let groups = self.each_group(pool, |operator, group| SavedGroup::of(operator, group).map(Arc::new))?;
                self.note_flush();
                groups
            }
        };
        self.unchanged = Some(groups.clone());
        let version = self.operator.state_version();
        Ok(SavedOperator { version, groups, tally: self.tally, entries: Some(self.entries()) })
    }

    fn each_table(&mut self, mut visit: impl FnMut(&mut dyn AnyTable)) {
        self.groups.iter_mut().for_each(|group| self.operator.tables(group, &mut |_, table| visit(table)));
    }

    fn note_flush(&mut self) {
        let events = std::mem::take(&mut self.unflushed_events);
        self.each_table(|table| table.records().note_flushed_for(events));
    }

    /// Merges segments for a while after a step, so that searches stay quick and hidden records are dropped.
    fn merge_segments(&mut self, events: u64, step_began: Instant, pool: &Pool) -> Result<(), RunError> {
        self.unflushed_events += events;
        let mut has_work = false;
        self.each_table(|table| has_work |= table.records().earn_credit(events));
        if has_work {
            let deadline = Instant::now() + MERGING_TIME.max(step_began.elapsed() / 4);
            self.each_group(pool, move |operator, group| {
                operator
                    .tables(group, &mut |_, table| while Instant::now() < deadline && table.records().merge_some() {});
                Ok(())
            })?;
        }
        Ok(())
    }

    fn report_decoded_rows(&mut self) {
        let mut rows = 0;
        self.each_table(|table| rows += table.decoded_rows());
        self.limit.note_rows(std::mem::replace(&mut self.decoded_rows, rows), rows);
    }

    /// Moves every table to disk, if memory has been short since it last did.
    fn evict_if_told(&mut self, pool: &Pool) -> Result<(), RunError> {
        let round = self.limit.round();
        if std::mem::replace(&mut self.evicted_in, round) == round {
            return Ok(());
        }
        let limit = self.limit.clone();
        let spill = limit.spill.clone();
        let evict = move |_: &str, table: &mut dyn AnyTable| {
            table.records().spill_to(&spill);
            table.flush();
            table.drop_decoded();
        };
        limit.evicting(|| {
            self.each_group(pool, move |operator, group| {
                operator.tables(group, &mut &evict);
                Ok(())
            })?;
            self.note_flush();
            self.report_decoded_rows();
            Ok(())
        })
    }

    pub fn step(&mut self, work: Option<Arc<Work>>, turn: Turn<'_>) -> Result<Committed, RunError> {
        let times = StepTimes {
            starts_at: self.tally.joins_at.or(turn.bounds.starts_at).filter(|_| !self.tally.has_started),
            through: turn.bounds.through,
            first_arrival: self.tally.arrivals,
            input_ends_at: turn.input_ended_at.filter(|_| self.tally.busy_until.is_none()),
            input_ended_earlier: self.tally.busy_until.is_some(),
            is_tracing: turn.is_tracing,
            keeps_trails: turn.keeps_trails,
            is_observed: turn.is_observed,
            defers_changes: turn.defers_changes,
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
                self.evict_if_told(&turn.pool)?;
                return Ok(NodeResult { next_deadline, entries: Some(self.entries()), ..NodeResult::default() }.into());
            }
        }

        let began = Instant::now();
        self.unchanged = None;
        let operator = self.operator.clone();
        let errors = turn.node.errors_port().cloned();
        let shared = work.clone();
        let outages = turn.outages;
        let step_group = move |(index, mut group): (usize, GroupState)| {
            let share = shared.as_deref().filter(|work| work.has_events_for(index)).map(|work| (work, index));
            let result = operator.step(&mut group, share, times, errors.as_ref(), &outages);
            (group, result)
        };
        let gives_all_it_holds = times.input_ends_at.is_some() && self.entries() >= EVENTS_WORTH_SHARING as u64;
        let is_large = events >= EVENTS_WORTH_SHARING || gives_all_it_holds || times.input_ended_earlier;
        let groups = std::mem::take(&mut self.groups).into_iter().enumerate();
        let results: Vec<_>;
        (self.groups, results) = map_groups(groups, is_large, &turn.pool, step_group);
        if let Some((key, first)) = results.iter().filter_map(|result| result.as_ref().err()).min_by_key(|(at, _)| *at)
        {
            return Err((turn.place)(first.clone(), *key));
        }
        let firings = results.iter().flatten().map(|done| done.firings).sum();
        let mut emitted = Vec::with_capacity(results.len());
        for done in results.into_iter().flatten() {
            self.tally.busy_until = self.tally.busy_until.max(done.busy_until);
            emitted.push(done.output);
        }
        // A step of timers alone counts as one event.
        self.merge_segments(events.max(1) as u64, began, &turn.pool)?;
        self.report_decoded_rows();
        self.evict_if_told(&turn.pool)?;
        let next_deadline = self.next_deadline();
        let result = NodeResult {
            firings,
            ended_at: self.tally.busy_until.filter(|_| next_deadline.is_none()),
            next_deadline,
            entries: Some(self.entries()),
            ..NodeResult::default()
        };
        Ok(Committed { result, emitted: Some(Emitted { groups: emitted, work }) })
    }

    pub fn has_input_ended(&self) -> bool {
        self.tally.busy_until.is_some()
    }

    /// Whether a timer that is set can give a result.
    pub fn owes_results(&self) -> bool {
        self.groups.iter().any(|group| !self.operator.is_settled(group))
    }

    pub fn entries(&self) -> u64 {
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
