//! Runs one statement: its feeds, then the join, `where`, the groups and the `output` clause.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment, Value},
    fault::RunError,
};
use weir_node::state::Tables;

use super::{
    event::Event,
    feed::{Counter, FeedState},
    join::JoinState,
    provenance::Provenance,
    rate::{RateState, Touch},
    react::react,
    row::{AsRow, Item, ResultRow, Row, RowRef, Step, Steps},
    screen::Verdict,
    select::{Changes, Groups, arrange},
    stored::since_version3,
    turn::Turn,
    wide_join::WideJoinState,
};
use crate::epl::{
    plan::{Aggregation, FieldSet, Period, Rate, Reaction, Source, Statement},
    syntax::{OnKind, OutputMode},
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
    #[serde(deserialize_with = "since_version3")]
    wide_join: Option<Box<WideJoinState>>,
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
    /// A step of the named window that has this stream.
    Change(usize, &'a Step<Item>),
    /// A variable has changed.
    Variables,
    /// Its partition ends.
    End,
    /// No input will come after this instant.
    Finish(Micros),
}

impl StatementState {
    pub fn new(statement: &Statement) -> StatementState {
        let feeds = statement.feeds.iter().enumerate().map(|(side, feed)| FeedState::new(feed, side)).collect();
        let wide_join = statement.wide_join.as_ref().map(WideJoinState::new).map(Box::new);
        StatementState { feeds, groups: Groups::new(&statement.select), wide_join, ..StatementState::default() }
    }

    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        self.feeds.iter_mut().for_each(|feed| feed.declare_tables(tables));
        self.join.declare_tables(tables);
        self.groups.declare_tables(tables);
        self.rate.declare_tables(tables);
        self.wide_join.iter_mut().for_each(|join| join.declare_tables(tables));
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

    #[inline]
    pub fn handle(
        &mut self,
        occasion: Occasion<'_>,
        Scratch { sides, joined, selecting }: &mut Scratch,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let Statement { join, wide_join, reaction, condition, rate, .. } = turn.statement;
        self.events_in += match occasion {
            Occasion::Event(..) => 1,
            Occasion::Change(_, step) => step.entering.len() as u64,
            _ => 0,
        };
        let timed_rate = rate.as_ref().filter(|_| matches!(occasion, Occasion::Time));
        if let Some(rate) = timed_rate.filter(|_| !turn.out.input_has_ended()) {
            // What happens on the stroke of a period's end belongs to that period.
            self.rate.resume(rate, turn.now.saturating_sub(1));
        }
        if wide_join.is_some() || reaction.is_some() {
            self.handle_apart(occasion, selecting, turn)?;
        } else {
            for (feed, steps) in self.feeds.iter_mut().zip(&mut *sides) {
                feed.handle(occasion, (steps, &mut self.counter), turn)?;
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
        if let Some(rate) = rate {
            self.follow_up(rate, occasion, selecting, turn);
        }
        Ok(())
    }

    /// Runs a join of many sides or an `on` statement.
    #[inline(never)]
    fn handle_apart(
        &mut self,
        occasion: Occasion<'_>,
        scratch: &mut Selecting,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let mut sides = Vec::new();
        for feed in &mut self.feeds {
            let mut steps = Steps::default();
            feed.handle(occasion, (&mut steps, &mut self.counter), turn)?;
            sides.push(steps.into_vec());
        }
        if let Some(reaction) = &turn.statement.reaction {
            let mut triggers = sides[0].iter().flat_map(|step| &step.entering);
            return triggers.try_for_each(|trigger| self.react(reaction, trigger, scratch, turn));
        }
        let none = Step::default();
        for index in 0..sides.iter().map(Vec::len).max().unwrap_or(0) {
            let Some((state, join)) = self.wide_join.as_mut().zip(turn.statement.wide_join.as_ref()) else { break };
            let steps: Vec<_> = sides.iter().map(|steps| steps.get(index).unwrap_or(&none)).collect();
            let mut step = state.apply(join, (&steps, &mut self.counter), turn);
            self.step(&mut step, false, scratch, turn);
        }
        Ok(())
    }

    fn react(
        &mut self,
        reaction: &Reaction,
        trigger: &Item,
        scratch: &mut Selecting,
        turn: &mut Turn<'_, '_>,
    ) -> Result<(), RunError> {
        let alone = RowRef::of(0, trigger);
        let found =
            reaction.store.as_ref().map(|(store, lookup)| turn.env.rows_found(*store, lookup, &turn.inputs(alone)));
        let Ok(found) = found.transpose().map_err(|reason| turn.fail(alone, &reason)) else { return Ok(()) };
        let mut matches =
            found.unwrap_or_else(|| (reaction.kind == OnKind::Amend).then(|| trigger.clone()).into_iter().collect());
        if reaction.kind == OnKind::Select {
            let entering = matches.into_iter().map(|row| Row([Some(trigger.clone()), Some(row)])).collect();
            let mut step = Step { entering, ..Step::default() };
            self.step(&mut step, turn.statement.select.shape == Aggregation::Total, scratch, turn);
            scratch
                .results
                .iter_mut()
                .filter(|_| step.is_empty())
                .last()
                .into_iter()
                .for_each(|row| row.origin.absorb(&alone.origin()));
            matches = step.entering.into_iter().filter_map(|Row([_, row])| row).collect();
        } else if let Some(condition) = &turn.statement.condition {
            matches.retain(|row| turn.holds(condition, &turn.inputs(RowRef([Some(trigger), Some(row)]))));
        }
        react(reaction, (trigger, matches), &mut scratch.outcomes, turn)?;
        self.deliver(scratch, turn);
        Ok(())
    }

    /// What the `output` clause does once the steps of an occasion have been taken in.
    fn follow_up(&mut self, rate: &Rate, occasion: Occasion<'_>, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        match (occasion, &rate.every, &rate.at_end) {
            (Occasion::Time, ..) if self.rate.is_due(rate, turn) => self.end_period_of_time(rate, scratch, turn),
            // A timer that is due at once comes after the end of any period at this instant.
            (Occasion::Event(..), ..) if self.next_deadline().is_some_and(|next| next.time <= turn.now) => {
                self.rate.resume(rate, turn.now);
            }
            (Occasion::Start, ..) => self.rate.start(rate, turn.now),
            (Occasion::Finish(time), ..) => self.rate.resume(rate, time),
            (Occasion::Variables, Period::When(when), _) if when.watches_variables && self.rate.holds(when, turn) => {
                self.end_period(rate, scratch, turn);
                self.rate.conclude(when, turn);
            }
            (Occasion::End, _, Some(when)) if self.rate.holds(when, turn) => {
                self.end_period(rate, scratch, turn);
                self.rate.conclude(when, turn);
            }
            _ => {}
        }
    }

    #[inline]
    fn step(&mut self, step: &mut Step<impl AsRow>, is_forced: bool, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        let Statement { condition, select, .. } = turn.statement;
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
        let counts = [step.entering.len() as u64, step.leaving.len() as u64];
        if select.levels.is_empty() {
            self.select((step, counts), is_forced, scratch, turn);
        } else {
            self.select((&at_each_level(step, &select.levels), counts), is_forced, scratch, turn);
        }
    }

    /// Takes the rows that have passed `where`, with how many enter and leave.
    #[inline]
    fn select(
        &mut self,
        (step, counts): (&Step<impl AsRow>, [u64; 2]),
        is_forced: bool,
        scratch: &mut Selecting,
        turn: &mut Turn<'_, '_>,
    ) {
        let Statement { select, rate, .. } = turn.statement;
        let Selecting { changes, touches, outcomes, .. } = scratch;
        if step.is_empty() && !is_forced {
            if !step.retracted.is_empty() {
                self.groups.apply((step, changes), false, turn, |_: &_, _, _| {});
            }
            return;
        }
        if turn.statement.starts_afresh() {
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
        let collect = |key: &GroupKey, counts, outcome: Option<ResultRow>| {
            let touch = touches.push_mut(Touch { key: key.clone(), counts, outcome });
            // The rows that leave are held back apart from those that enter.
            if select.gives_entering && touch.outcome.as_ref().is_some_and(|row| row.is_leaving) {
                touch.key.push(&Value::Null);
            }
        };
        self.groups.apply((step, changes), rate.wants_rows(select.shape), turn, collect);
        let has_ended = self.rate.step(rate, touches, counts, outcomes, turn);
        self.deliver(scratch, turn);
        if has_ended {
            self.end_period(rate, scratch, turn);
            if let Period::When(when) = &rate.every {
                self.rate.conclude(when, turn);
            }
        }
    }

    /// If the period gives nothing although nothing was held for it, so would all those before the next step.
    fn end_period_of_time(&mut self, rate: &Rate, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        let Statement { sources, select, .. } = turn.statement;
        let only_releases = select.shape == Aggregation::Plain && rate.mode != OutputMode::Snapshot;
        let may_differ = sources.contains(&Source::Now) || turn.statement.reads_shared || rate.delay.is_some();
        let may_repeat = self.rate.is_blank() && (only_releases || !may_differ);
        let before = (self.rows_out, turn.failures);
        self.end_period(rate, scratch, turn);
        if may_repeat && (self.rows_out, turn.failures) == before {
            self.rate.due = None;
        }
    }

    fn end_period(&mut self, rate: &Rate, scratch: &mut Selecting, turn: &mut Turn<'_, '_>) {
        scratch.outcomes = match rate.mode {
            _ if self.rate.is_delayed(rate, turn.now) => Vec::new(),
            // A snapshot has only rows that enter.
            OutputMode::Snapshot if !turn.statement.select.gives_entering => Vec::new(),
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
            _ if let Some(join) = &self.wide_join => join.rows().into_iter().map(|item| Row::of(0, item)).collect(),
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
    fn deliver(&mut self, Selecting { outcomes, results, .. }: &mut Selecting, turn: &mut Turn<'_, '_>) {
        if outcomes.is_empty() {
            return;
        }
        let select = &turn.statement.select;
        let limits = select.varying_limits.as_ref().map_or([select.offset, select.limit], |limits| {
            let inputs = turn.inputs(RowRef::default());
            let [offset, limit] = limits.each_ref().map(|limit| match turn.value(limit, &inputs) {
                Some(Value::Int(count)) => usize::try_from(count).ok(),
                _ => None,
            });
            [offset.unwrap_or(0), limit.unwrap_or(usize::MAX)]
        });
        if select.gives_entering && select.gives_leaving {
            let mut leaving: Vec<_> = outcomes.extract_if(.., |row| row.is_leaving).collect();
            arrange(select, limits, outcomes);
            arrange(select, limits, &mut leaving);
            outcomes.append(&mut leaving);
        } else {
            arrange(select, limits, outcomes);
        }
        self.rows_out += outcomes.len() as u64;
        if results.is_empty() { std::mem::swap(results, outcomes) } else { results.append(outcomes) }
    }
}

/// A step with each of its rows once for each level of a `rollup`.
#[inline(never)]
fn at_each_level(step: &Step<impl AsRow>, levels: &[i64]) -> Step<Row> {
    let spread = |rows: &[_]| {
        let mut all = Vec::new();
        for (number, level) in (1..).zip(levels) {
            let event = Event::new(FieldSet::ALL, [Value::Int(*level)].into_iter(), Provenance::default());
            let level = Item { number, event, looks: None };
            all.extend(rows.iter().map(|row| RowRef([AsRow::as_row(row).0[0], Some(&level)]).to_row()));
        }
        all
    };
    Step { entering: spread(&step.entering), leaving: spread(&step.leaving), retracted: spread(&step.retracted) }
}
