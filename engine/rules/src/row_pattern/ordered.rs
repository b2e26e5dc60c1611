//! The search for rules of SQL whose results must come in the order of their rows: those that give all rows, number
//! their matches, or look ahead.
//!
//! A row is kept when it arrives, and is offered to the partial matches once the rows that `next` and `$` look at have
//! come too. So the search stands somewhere among a key's rows, and each occasion lets it catch up.

use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment, Record, Value},
    fault::RunError,
};
use weir_node::{Cause, Happening, Output};

use super::{
    matcher::Matcher,
    measure::{Measures, RowsSoFar},
    partition::{Cell, Partition, RowInfo, Rows},
    report::{Match, Occasion},
    rule::{RowsPerMatch, Rule},
    step::Scratch,
};

/// What a search gives its host to emit.
pub enum Outcome<'m, 'a> {
    /// A match, of a rule that gives one result for each.
    Match(&'m Match<'a>),
    /// An event to pass on with these measures. Events of different keys go in the order of `rank`.
    Row { event: &'m Record, measures: &'m Measures<'a>, rank: EventRef, causes: Vec<Cause> },
    /// A condition failed on a row, and counted as false. If the rule holds no events, it is the one being handled.
    Failure { event: Option<&'m Record>, id: EventRef, reason: String },
}

type Emit<'e> = &'e mut dyn FnMut(Outcome<'_, '_>, &mut Output<'_>);

/// The time of an occasion after which no row will come.
const END_OF_INPUT: Micros = Micros::MAX;

impl Rule {
    /// Does what [`Rule::push`] does. `event` must be given if the rule [holds events](Rule::holds_events).
    pub fn offer(
        &self,
        matcher: &mut Matcher,
        key: &[u8],
        (info, fill): (RowInfo, impl FnMut(usize, &mut Cell)),
        event: Option<Record>,
        out: &mut Output<'_>,
        emit: Emit<'_>,
    ) -> Result<(), RunError> {
        matcher.change(self, key, |partition, scratch| {
            partition.rows.push(info, self.inputs.len(), fill);
            partition.rows.progress.events.extend(event);
            partition.rows.progress.waiting += 1;
            Search { rule: self, key, partition, occasion: Occasion::Row, emit }.catch_up(scratch, out)
        })
    }

    /// Does what [`Rule::fire`] does.
    pub fn wake(
        &self,
        matcher: &mut Matcher,
        moment: Moment,
        out: &mut Output<'_>,
        emit: Emit<'_>,
    ) -> Result<(), RunError> {
        while let Some(key) = matcher.next_due(moment) {
            self.search_at(matcher, key.bytes(), moment.time, out, emit)?;
        }
        Ok(())
    }

    /// Does what [`Rule::finish`] does.
    pub fn conclude(&self, matcher: &mut Matcher, out: &mut Output<'_>, emit: Emit<'_>) -> Result<(), RunError> {
        matcher.unfinished_keys().try_for_each(|key| self.search_at(matcher, key.bytes(), END_OF_INPUT, out, emit))
    }

    fn search_at(
        &self,
        matcher: &mut Matcher,
        key: &[u8],
        now: Micros,
        out: &mut Output<'_>,
        emit: Emit<'_>,
    ) -> Result<(), RunError> {
        matcher.change(self, key, |partition, scratch| {
            partition.alarm = None;
            Search { rule: self, key, partition, occasion: Occasion::Time(now), emit }.catch_up(scratch, out)
        })
    }

    /// Gives out the rows from `from` to `until`, which are in no match.
    fn give_unmatched(&self, rows: &Rows, from: u64, until: u64, out: &mut Output<'_>, emit: Emit<'_>) {
        for row in (from..until).take_while(|_| self.rows_per_match == RowsPerMatch::AllWithUnmatchedRows) {
            let rank = rows.info(row).event;
            let measures = &Ok(self.measures.iter().map(|_| Value::Null).collect());
            let causes = out.is_tracing().then_some(Cause::Event(rank)).into_iter().collect();
            emit(Outcome::Row { event: rows.held_event(row).expect(HELD), measures, rank, causes }, out);
        }
    }
}

const HELD: &str = "a rule that gives all rows holds their events";

struct Search<'s, 'e> {
    rule: &'s Rule,
    key: &'s [u8],
    partition: &'s mut Partition,
    occasion: Occasion,
    emit: Emit<'e>,
}

impl Search<'_, '_> {
    fn catch_up(&mut self, scratch: &mut Scratch, out: &mut Output<'_>) -> Result<(), RunError> {
        let rule = self.rule;
        let has_ended = self.occasion == Occasion::Time(END_OF_INPUT);
        loop {
            let rows = &self.partition.rows;
            let row = rows.offered();
            let waiting = rows.progress.waiting;
            let oldest = self.partition.attempts.first().map(|oldest| oldest.start);
            match self.occasion {
                // No row comes before the one that waits, so its time is how far the partial matches' time has run.
                _ if waiting > 0 => rule.expire_by(self.partition, rows.info(row).time, out),
                _ if has_ended => rule.expire(self.partition, |_| true, || "the input ended".to_owned(), out),
                Occasion::Time(now) => rule.expire_by(self.partition, now, out),
                Occasion::Row => {}
            }
            if self.report(oldest, out) {
                continue;
            }
            if waiting <= if has_ended { 0 } else { rule.lookahead } {
                return Ok(());
            }
            let oldest = self.partition.attempts.first().map_or(row, |oldest| oldest.start);
            self.partition.rows.progress.waiting -= 1;
            if let Some(reason) = rule.advance(self.partition, scratch, out).failure {
                let rows = &self.partition.rows;
                (self.emit)(Outcome::Failure { event: rows.held_event(row), id: rows.info(row).event, reason }, out);
            }
            self.report(Some(oldest), out);
            rule.check_size(self.key, self.partition)?;
        }
    }

    /// Gives out the matches and the unmatched rows that are now certain. `oldest` is the row at which the first attempt
    /// began before the latest change. Says whether the search has gone back, to try the next first row.
    fn report(&mut self, oldest: Option<u64>, out: &mut Output<'_>) -> bool {
        let Search { rule, partition, emit, .. } = self;
        let mut given_until = partition.rows.progress.given_until;
        let resume = rule.settle(self.key, partition, self.occasion, out, &mut |found, out| {
            rule.give_unmatched(found.rows, given_until, found.start, out, *emit);
            given_until = given_until.max(found.end).max(found.start + 1);
            found.give(out, *emit);
        });
        let Partition { rows, attempts, .. } = partition;
        let finished_start = oldest.filter(|_| rule.tries_starts_in_turn && attempts.is_empty());
        if let Some(start) = finished_start {
            rows.progress.waiting = rows.numbers().end - resume.max(start + 1);
        }
        let undecided = attempts.first().map_or(rows.offered(), |oldest| oldest.start);
        rule.give_unmatched(rows, given_until, undecided, out, *emit);
        rows.progress.given_until = given_until.max(undecided);
        finished_start.is_some()
    }
}

impl Match<'_> {
    fn give(&self, out: &mut Output<'_>, emit: Emit<'_>) {
        let wanted = self.rule.rows_per_match;
        if wanted == RowsPerMatch::One {
            return emit(Outcome::Match(self), out);
        }
        let rank = self.first_event();
        let context = if out.is_tracing() { self.context().concat() } else { Vec::new() };
        let mut give = |row, measures: &Measures<'_>, out: &mut Output<'_>| {
            let causes =
                if out.is_tracing() { [self.causes_around(row), context.clone()].concat() } else { Vec::new() };
            emit(Outcome::Row { event: self.rows.held_event(row).expect(HELD), measures, rank, causes }, out);
        };
        if self.runs.0.is_empty() && wanted == RowsPerMatch::AllOmitEmptyMatches {
            out.note(Happening::Dropped, || {
                (vec![rank], "the match at this row has no rows, so it is omitted".to_owned())
            });
        } else if self.runs.0.is_empty() {
            give(self.start, &self.measures(), out);
        }
        let mut so_far = RowsSoFar::none_of(self);
        for (run, row) in self.runs.0.iter().flat_map(|run| run.rows.clone().map(move |row| (run, row))) {
            so_far.take_row(self, row, run.variable);
            if run.is_excluded {
                let name = self.rule.pattern.name(run.variable);
                let reason = || format!("this row matched as {name}, which the pattern excludes");
                out.note(Happening::Dropped, || (vec![self.rows.info(row).event], reason()));
            } else {
                give(row, &self.measures_of(Some(&so_far)), out);
            }
        }
    }

    /// One of its rows, between the stretches of its other rows. Listing those for each row would take quadratic room.
    fn causes_around(&self, row: u64) -> Vec<Cause> {
        let event = |row| self.rows.info(row).event;
        let stretch = |from: u64, until: u64| {
            (from < until).then(|| Cause::Group {
                key: GroupKey::from_bytes(self.key),
                first: event(from),
                last: event(until - 1),
            })
        };
        let parts = [stretch(self.start, row), Some(Cause::Event(event(row))), stretch(row + 1, self.end)];
        parts.into_iter().flatten().collect()
    }
}
