//! Runs one statement: its feeds, then the join, `where`, the groups and the `output` clause.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment},
    fault::RunError,
};
use weir_node::state::Tables;

use super::{
    event::Event,
    feed::{Counter, FeedState},
    join::JoinState,
    rate::{RateState, Touch},
    row::{AsRow, ResultRow, Row, RowRef, Step, Steps},
    screen::Verdict,
    select::{Changes, Groups, arrange},
    turn::Turn,
};
use crate::epl::{
    plan::{Aggregation, Rate, Source, Statement},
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

/// Buffers that all statements use in turn.
#[derive(Default)]
pub struct Scratch {
    sides: [Steps; 2],
    joined: Step<Row>,
    selecting: Selecting,
}

#[derive(Default)]
struct Selecting {
    changes: Changes,
    touches: Vec<Touch>,
    /// The results of the delivery that is being made.
    outcomes: Vec<ResultRow>,
    /// Those of the finished deliveries.
    results: Vec<ResultRow>,
}

impl Scratch {
    /// The results of the last turn, which must be taken out before the next.
    #[inline]
    pub fn results(&mut self) -> &mut Vec<ResultRow> {
        &mut self.selecting.results
    }
}

/// What a statement is told.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Start,
    Event(usize, &'a Event),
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

    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.feeds.iter().map(FeedState::next_deadline).fold(self.rate.due.map(Moment::due), Moment::earlier)
    }

    pub fn is_settled(&self) -> bool {
        self.rate.due.is_none() && self.feeds.iter().all(FeedState::is_settled)
    }

    pub fn entries(&self) -> u64 {
        self.feeds.iter().map(FeedState::entries).sum::<u64>() + self.groups.len() + self.rate.len() as u64
    }

    /// Counts an event that is known to be [useless](Verdict::Useless).
    #[inline]
    pub fn pass_over(&mut self) {
        self.events_in += 1;
        self.counter.next();
    }

    /// No input will come after the instant `time`.
    pub fn finish(&mut self, statement: &Statement, time: Micros) {
        statement.rate.iter().for_each(|rate| self.rate.resume(rate, time));
    }

    #[inline]
    pub fn handle(
        &mut self,
        occasion: Occasion<'_>,
        Scratch { sides, joined, selecting }: &mut Scratch,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let Statement { join, condition, rate, .. } = turn.statement;
        self.events_in += u64::from(matches!(occasion, Occasion::Event(..)));
        let timed_rate = rate.as_ref().filter(|_| matches!(occasion, Occasion::Time));
        if let Some(rate) = timed_rate.filter(|_| !turn.out.input_has_ended()) {
            // What happens on the stroke of a period's end belongs to that period.
            self.rate.resume(rate, turn.now.saturating_sub(1));
        }
        for (feed, steps) in self.feeds.iter_mut().zip(&mut *sides) {
            let flow = (steps, &mut self.counter);
            match occasion {
                Occasion::Start => feed.start(flow, turn)?,
                Occasion::Event(stream, event) => feed.event((stream, event), flow, turn)?,
                Occasion::Time => feed.fire(flow, turn)?,
            }
        }
        let [left, right] = sides;
        for index in 0..left.len().max(right.len()) {
            if let Some(join) = join {
                // What reaches both sides of a join does so at once.
                self.join.apply(join, [left.nth(index), right.nth(index)], joined, turn);
                self.step(joined, false, selecting, turn);
                joined.clear();
            } else {
                let step = left.nth(index);
                let is_forced = step.is_empty() && condition.is_none();
                self.step(step, is_forced, selecting, turn);
            }
        }
        left.clear();
        right.clear();
        match (rate, occasion) {
            (Some(rate), Occasion::Time) if self.rate.is_due(rate, turn) => {
                self.end_period_of_time(rate, selecting, turn)
            }
            // A timer that is due at once comes after the end of any period at this instant.
            (Some(rate), Occasion::Event(..)) if self.next_deadline().is_some_and(|next| next.time <= turn.now) => {
                self.rate.resume(rate, turn.now);
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self, step: &mut Step<impl AsRow>, is_forced: bool, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        let Statement { join, condition, select, rate, .. } = turn.statement;
        if let Some(condition) = condition {
            step.entering.retain(|row| {
                let holds = match turn.known.verdict {
                    Verdict::Selected => true,
                    Verdict::Unselected => false,
                    _ => turn.holds(condition, &turn.inputs(row.as_row())),
                };
                if !holds {
                    turn.note_dropped(row.as_row(), "`where` doesn't hold");
                }
                holds
            });
            // A row that passed as it entered may not pass now, if the condition reads `prev` or the clock.
            let refused = step.leaving.extract_if(.., |row| !turn.still_holds(Some(condition), row.as_row()));
            step.retracted.extend(refused.filter(|_| select.shape != Aggregation::Plain));
        }
        let Selecting { changes, touches, outcomes, .. } = scratch;
        if step.is_empty() && !is_forced {
            if !step.retracted.is_empty() {
                self.groups.apply((step, changes), false, turn, |_: &_, _, _| {});
            }
            return;
        }
        if join.as_ref().is_some_and(|join| join.unidirectional.is_some()) {
            self.groups.clear();
        }
        let Some(rate) = rate else {
            let collect = |_: &_, _, outcome| {
                if let Some(outcome) = outcome {
                    outcomes.push(outcome);
                }
            };
            self.groups.apply((step, changes), true, turn, collect);
            return self.deliver(scratch, turn);
        };
        let collect = |key: &GroupKey, counts, outcome| touches.push(Touch { key: key.clone(), counts, outcome });
        self.groups.apply((step, changes), rate.wants_rows(select.shape), turn, collect);
        let counts = [step.entering.len() as u64, step.leaving.len() as u64];
        let has_ended = self.rate.step(rate, touches, counts, outcomes, turn);
        self.deliver(scratch, turn);
        if has_ended {
            self.end_period(rate, scratch, turn);
        }
    }

    /// If the period gives nothing although nothing was held for it, so would all those before the next step.
    fn end_period_of_time(&mut self, rate: &Rate, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        let Statement { sources, select, .. } = turn.statement;
        let only_releases = select.shape == Aggregation::Plain && rate.mode != OutputMode::Snapshot;
        let may_repeat = self.rate.is_blank() && (only_releases || !sources.contains(&Source::Now));
        let before = (self.rows_out, turn.failures);
        self.end_period(rate, scratch, turn);
        if may_repeat && (self.rows_out, turn.failures) == before {
            self.rate.due = None;
        }
    }

    fn end_period(&mut self, rate: &Rate, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        scratch.outcomes = match rate.mode {
            // A snapshot has only rows that enter.
            OutputMode::Snapshot if turn.statement.select.gives_leaving => Vec::new(),
            OutputMode::Snapshot => self.snapshot(turn),
            _ => self.rate.release(rate, &mut self.groups, turn),
        };
        self.deliver(scratch, turn);
    }

    fn snapshot(&mut self, turn: &mut Turn<'_, '_>) -> Vec<ResultRow> {
        let Statement { feeds, join, condition, select, .. } = turn.statement;
        let rows = match (select.shape, join) {
            (Aggregation::Total, _) => {
                return self.groups.outcome(&GroupKey::default(), RowRef::default(), turn).into_iter().collect();
            }
            (Aggregation::PerGroup, _) => {
                let groups = self.groups.listed(true).into_iter();
                return groups.filter_map(|(key, row)| self.groups.outcome(&key, row.borrowed(), turn)).collect();
            }
            (_, Some(join)) => self.join.rows(join, turn),
            _ if !feeds[0].retires_rows() => Vec::new(),
            _ => self.feeds[0].window.items().into_iter().map(|item| Row::of(0, item)).collect(),
        };
        let outcome = |row: RowRef<'_>| {
            let key = turn.try_key(&select.group_by, row).ok().filter(|_| turn.still_holds(condition.as_ref(), row))?;
            self.groups.outcome(&key, row, turn)
        };
        rows.iter().map(Row::borrowed).filter_map(outcome).collect()
    }

    #[inline]
    fn deliver(&mut self, Selecting { outcomes, results, .. }: &mut Selecting, turn: &Turn<'_, '_>) {
        if outcomes.is_empty() {
            return;
        }
        arrange(&turn.statement.select, outcomes);
        self.rows_out += outcomes.len() as u64;
        if results.is_empty() { std::mem::swap(results, outcomes) } else { results.append(outcomes) }
    }
}
