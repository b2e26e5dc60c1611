//! Decides which whole matches are reported, and which others that rules out.

use smallvec::SmallVec;
use weir_core::event::{EventRef, Micros, Value};
use weir_node::{Cause, Happening, Output};

use super::{
    memory::measure,
    partition::{Attempt, Partition, Rows, Runs},
    rule::{Pick, Read, Rule, Skip},
    step::runs_of,
};

/// A whole match, lent to the host to emit.
pub struct Match<'a> {
    /// The bytes of its partition's key.
    pub key: &'a [u8],
    rule: &'a Rule,
    rows: &'a Rows,
    start: u64,
    runs: Runs,
    /// The row after the match whose arrival showed that nothing better would come.
    decider: Option<u64>,
}

impl<'a> Match<'a> {
    /// The measures, in the order they were compiled, or why one failed.
    pub fn measures(&self) -> Result<SmallVec<[Value<'a>; 8]>, String> {
        let value = |(name, expr): &'a (String, _)| {
            measure(self.rule, expr, self.rows, &self.runs).map_err(|reason| format!("{name}: {reason}"))
        };
        self.rule.measures.iter().map(value).collect()
    }

    pub fn first_event(&self) -> EventRef {
        self.rows.info(self.start).event
    }

    /// When the earliest of its rows began.
    pub fn since(&self) -> Micros {
        let starts = self.runs.rows(None).map(|row| self.rows.info(row).since);
        starts.min().unwrap_or(self.rows.info(self.start).time)
    }

    /// Its rows, and as context the rows outside it that it depends on.
    pub fn causes(&self) -> Vec<Cause> {
        let event = |row: u64| self.rows.info(row).event;
        let earlier = self.rows_read_before().map(|row| Cause::Context { event: event(row), role: "read by prev" });
        let decider =
            self.decider.map(|row| Cause::Context { event: event(row), role: "the row that settled the match" });
        earlier.chain(self.runs.rows(None).map(|row| Cause::Event(event(row)))).chain(decider).collect()
    }

    fn rows_read_before(&self) -> impl Iterator<Item = u64> {
        let mut found = std::collections::BTreeSet::new();
        let mut note = |slots: &[usize], so_far: &Runs| {
            for slot in slots {
                if let Read::Cell { pick, back: back @ 1.., .. } = self.rule.reads[*slot] {
                    let row = so_far.row(pick).and_then(|row| self.rows.before(row, back));
                    found.extend(row.filter(|row| *row < self.start));
                }
            }
        };
        let mut so_far = Runs(SmallVec::new());
        for (variable, rows) in self.runs.0.iter().filter(|_| self.rule.reach > 0) {
            let condition = self.rule.conditions[*variable as usize].as_ref();
            for row in rows.clone() {
                so_far.0.push((*variable, rows.start..row + 1));
                note(condition.map_or(&[], |condition| condition.expr.slots()), &so_far);
                so_far.0.pop();
            }
            so_far.0.push((*variable, rows.clone()));
        }
        self.rule.measures.iter().for_each(|(_, expr)| note(expr.slots(), &self.runs));
        for fold in self.rule.running.iter().chain(&self.rule.totals) {
            let rows = fold.backs.iter().flat_map(|back| self.runs.rows(fold.variable).map(move |row| (row, *back)));
            found.extend(rows.filter_map(|(row, back)| self.rows.before(row, back)).filter(|row| *row < self.start));
        }
        found.into_iter()
    }

    /// The first row at which a later match may begin.
    fn resumes_at(&self, end: u64) -> u64 {
        let at_row_of = |variable, from_end| self.runs.row(Pick { variable: Some(variable), from_end, offset: 0 });
        let row = match self.rule.policy.skip {
            Skip::PastLastRow => end,
            // Under SQL an earlier first row still has its own match to find.
            Skip::ToNextRow if self.rule.policy.is_sql() => return 0,
            Skip::ToCurrentRow => return 0,
            Skip::ToNextRow => self.start,
            Skip::ToFirst(variable) => at_row_of(variable, false).unwrap_or(end),
            Skip::ToLast(variable) => at_row_of(variable, true).unwrap_or(end),
        };
        row.max(self.start + 1)
    }
}

/// What has just happened to a partition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Row,
    Time(Micros),
}

impl Rule {
    /// Reports the matches that nothing can better or overlap any more, and drops what they rule out.
    pub(super) fn settle(
        &self,
        key: &[u8],
        partition: &mut Partition,
        occasion: Occasion,
        out: &mut Output<'_>,
        emit: &mut impl FnMut(&Match<'_>, &mut Output<'_>),
    ) {
        let Partition { rows, attempts, trails, .. } = partition;
        let mut resume = 0;
        let mut last_partial = None;
        attempts.retain(|attempt| {
            let Some(end) = attempt.end() else {
                last_partial = if attempt.start >= resume { Some(attempt.start) } else { last_partial };
                return true;
            };
            let is_skipped = attempt.start < resume && !self.policy.reports_all();
            if is_skipped || !self.is_ripe(attempt, last_partial, rows, occasion) {
                return true;
            }
            let newest = rows.numbers().end - 1;
            let decider = Some(newest).filter(|newest| occasion == Occasion::Row && *newest >= end);
            let runs = runs_of(self, attempt, rows, trails);
            let found = Match { key, rule: self, rows, start: attempt.start, runs, decider };
            out.note(Happening::MatchFired, || {
                (rows.events(attempt.start..end), format!("matched {}", self.spelled(&found.runs)))
            });
            emit(&found, out);
            resume = resume.max(found.resumes_at(end));
            false
        });
        let skipped = attempts.partition_point(|attempt| attempt.start < resume);
        self.note_ended(rows, &attempts[..skipped], Happening::MatchKilled, out, |_| {
            "it overlaps a match that was reported, and the search goes on after that".to_owned()
        });
        attempts.drain(..skipped);
    }

    /// `last_partial` is the first row of the last partial match that comes before this whole one.
    fn is_ripe(&self, whole: &Attempt, last_partial: Option<u64>, rows: &Rows, occasion: Occasion) -> bool {
        match (self.policy.is_sql(), self.policy.lifetime()) {
            (true, _) if self.policy.skip == Skip::ToNextRow => last_partial != Some(whole.start),
            (true, _) => last_partial.is_none(),
            (false, None) => true,
            (false, Some(interval)) => {
                matches!(occasion, Occasion::Time(now) if rows.info(whole.start).time.saturating_add(interval) <= now)
            }
        }
    }
}
