//! Runs one statement: its feeds, then the join, `where`, the groups and the `output` clause.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Moment},
    fault::RunError,
};
use weir_node::state::Tables;

use super::{
    feed::{Counter, FeedState},
    join::JoinState,
    rate::RateState,
    row::{Event, Item, ResultRow, Row, Step, Steps},
    select::{Groups, arrange},
    turn::Turn,
};
use crate::epl::{
    plan::{Aggregation, Rate, Statement},
    syntax::OutputMode,
};

#[derive(Default, Serialize, Deserialize)]
pub struct StatementState {
    counter: Counter,
    pub feeds: Vec<FeedState>,
    join: JoinState,
    pub groups: Groups,
    pub rate: RateState,
    pub events_in: u64,
    pub rows_out: u64,
}

/// What a statement is told.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Start,
    Event(usize, &'a Arc<Event>),
    Time,
}

impl StatementState {
    pub fn new(statement: &Statement) -> StatementState {
        let feeds = statement.feeds.iter().enumerate().map(|(side, feed)| FeedState::new(feed, side)).collect();
        StatementState { feeds, ..StatementState::default() }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.feeds.iter_mut().for_each(|feed| feed.declare_tables(tables));
        self.join.declare_tables(tables);
        self.groups.declare_tables(tables);
        self.rate.declare_tables(tables);
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.feeds.iter().filter_map(FeedState::next_deadline).chain(self.rate.due.map(Moment::due)).min()
    }

    pub fn is_settled(&self) -> bool {
        self.rate.due.is_none() && self.feeds.iter().all(FeedState::is_settled)
    }

    pub fn entries(&self) -> u64 {
        self.feeds.iter().map(FeedState::entries).sum::<u64>() + self.groups.len() + self.rate.len() as u64
    }

    /// Appends the statement's results to `results`.
    pub fn handle(
        &mut self,
        occasion: Occasion<'_>,
        results: &mut Vec<ResultRow>,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        self.events_in += u64::from(matches!(occasion, Occasion::Event(..)));
        let mut sides = [Steps::new(), Steps::new()];
        for (feed, steps) in self.feeds.iter_mut().zip(&mut sides) {
            *steps = match occasion {
                Occasion::Start => feed.start(&mut self.counter, turn)?,
                Occasion::Event(stream, event) => feed.event((stream, event), &mut self.counter, turn)?,
                Occasion::Time => feed.fire(&mut self.counter, turn)?,
            };
        }
        // What reaches both sides of a join does so at once.
        let [mut left, mut right] = sides.map(IntoIterator::into_iter);
        while left.len() + right.len() > 0 {
            self.step([left.next().unwrap_or_default(), right.next().unwrap_or_default()], results, turn);
        }
        if let (Occasion::Time, Some(rate)) = (occasion, &turn.statement.rate)
            && self.rate.is_due(rate, turn)
        {
            self.end_period(rate, results, turn);
        }
        Ok(())
    }

    fn step(&mut self, sides: [Step<Item>; 2], results: &mut Vec<ResultRow>, turn: &mut Turn<'_, '_>) {
        let Statement { join, condition, select, rate, .. } = turn.statement;
        let is_forced = sides[0].is_empty() && join.is_none() && condition.is_none();
        let (mut step, mut retracted) = match join {
            Some(join) => self.join.apply(join, &sides, turn),
            None => {
                let [Step { entering, leaving }, _] = sides;
                let [entering, leaving] =
                    [entering, leaving].map(|items| items.into_iter().map(|item| Row::of(0, item)).collect());
                (Step { entering, leaving }, Vec::new())
            }
        };
        if let Some(condition) = condition {
            step.entering.retain(|row| {
                let holds = turn.holds(condition, &turn.inputs(row));
                if !holds {
                    turn.note_dropped(row, "`where` doesn't hold");
                }
                holds
            });
            // A row that passed as it entered may not pass now, if the condition reads `prev` or the clock.
            step.leaving.retain(|row| {
                let holds = turn.still_holds(Some(condition), row);
                retracted.extend((!holds && select.shape != Aggregation::Plain).then(|| row.clone()));
                holds
            });
        }
        if step.is_empty() && !is_forced {
            self.groups.apply(&step, &retracted, false, turn);
            return;
        }
        if join.as_ref().is_some_and(|join| join.unidirectional.is_some()) {
            self.groups = Groups::default();
        }
        let wants_rows = rate.as_ref().is_none_or(|rate| rate.wants_rows(select.shape));
        let touches = self.groups.apply(&step, &retracted, wants_rows, turn);
        let Some(rate) = rate else {
            return self.deliver(touches.into_iter().filter_map(|touch| touch.outcome).collect(), results, turn);
        };
        let (passing, has_ended) =
            self.rate.step(rate, touches, [step.entering.len() as u64, step.leaving.len() as u64], turn);
        self.deliver(passing, results, turn);
        if has_ended {
            self.end_period(rate, results, turn);
        }
    }

    fn end_period(&mut self, rate: &Rate, results: &mut Vec<ResultRow>, turn: &mut Turn<'_, '_>) {
        let outcomes = match rate.mode {
            // A snapshot has only rows that enter.
            OutputMode::Snapshot if turn.statement.select.gives_leaving => Vec::new(),
            OutputMode::Snapshot => self.snapshot(turn),
            _ => self.rate.release(rate, &mut self.groups, turn),
        };
        self.deliver(outcomes, results, turn);
    }

    fn snapshot(&mut self, turn: &mut Turn<'_, '_>) -> Vec<ResultRow> {
        let Statement { feeds, join, condition, select, .. } = turn.statement;
        let rows = match (select.shape, join) {
            (Aggregation::Total, _) => {
                return self.groups.outcome(&GroupKey::default(), &Row::default(), turn).into_iter().collect();
            }
            (Aggregation::PerGroup, _) => {
                return self
                    .groups
                    .listed(true)
                    .into_iter()
                    .filter_map(|(key, row)| self.groups.outcome(&key, &row, turn))
                    .collect();
            }
            (_, Some(join)) => self.join.rows(join, turn),
            _ if !feeds[0].retires_rows() => Vec::new(),
            _ => self.feeds[0].window.items().into_iter().map(|item| Row::of(0, item)).collect(),
        };
        let outcome = |row: &Row| {
            let key = turn.try_key(&select.group_by, row).ok().filter(|_| turn.still_holds(condition.as_ref(), row))?;
            self.groups.outcome(&key, row, turn)
        };
        rows.iter().filter_map(outcome).collect()
    }

    fn deliver(&mut self, mut outcomes: Vec<ResultRow>, results: &mut Vec<ResultRow>, turn: &Turn<'_, '_>) {
        arrange(&turn.statement.select, &mut outcomes);
        self.rows_out += outcomes.len() as u64;
        results.append(&mut outcomes);
    }
}
