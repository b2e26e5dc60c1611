//! Decides which whole matches are reported, and which others that rules out.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use weir_core::event::{EventRef, Micros};
use weir_node::{Cause, Happening, Output};

use super::{
    partition::{Attempt, Partition, Rows, Run, Runs},
    rule::{Pick, Read, RowsPerMatch, Rule, Skip},
    step::runs_of,
};

/// A whole match, lent to the host to emit.
pub struct Match<'a> {
    /// The bytes of its partition's key.
    pub key: &'a [u8],
    pub(super) rule: &'a Rule,
    pub(super) rows: &'a Rows,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) runs: Runs,
    /// The row after the match whose arrival showed that nothing better would come.
    decider: Option<u64>,
}

impl Match<'_> {
    pub fn first_event(&self) -> EventRef {
        self.rows.info(self.start).event
    }

    /// When the earliest of its rows began.
    pub fn since(&self) -> Micros {
        let starts = (self.start..self.end).map(|row| self.rows.info(row).since);
        starts.min().unwrap_or(self.rows.info(self.start).time)
    }

    /// Its rows, and as context the rows outside it that it depends on.
    pub fn causes(&self) -> Vec<Cause> {
        let own = (self.start..self.end).map(|row| Cause::Event(self.rows.info(row).event));
        let [earlier, later] = self.context();
        earlier.into_iter().chain(own).chain(later).collect()
    }

    /// The rows that it depends on before its first, and those after its last.
    pub(super) fn context(&self) -> [Vec<Cause>; 2] {
        let context = |row: u64, role| Cause::Context { event: self.rows.info(row).event, role };
        let read = self.rows_read_by_offset();
        let earlier = read.range(..self.start).map(|row| context(*row, "read by prev"));
        let later = read.range(self.end..).map(|row| context(*row, "read by next"));
        let decider = self.decider.filter(|row| !read.contains(row));
        [earlier.collect(), later.chain(decider.map(|row| context(row, "the row that settled the match"))).collect()]
    }

    /// The rows that `prev` and `next` read.
    fn rows_read_by_offset(&self) -> BTreeSet<u64> {
        let Match { rule, rows, runs, .. } = self;
        let mut found = BTreeSet::new();
        let mut note = |slots: &[usize], so_far: &Runs| {
            for slot in slots {
                let (read, runs) = match &rule.reads[*slot] {
                    Read::Final(read) => (&**read, runs),
                    read => (read, so_far),
                };
                if let Read::Cell { pick, back, .. } = *read
                    && back != 0
                {
                    found.extend(runs.row(&rule.pattern, pick).and_then(|row| rows.before(row, back)));
                }
            }
        };
        let measured: Vec<usize> = rule.measures.iter().flat_map(|(_, expr)| expr.slots()).copied().collect();
        let mut so_far = Runs(SmallVec::new());
        for run in runs.0.iter().filter(|_| rule.reach > 0 || rule.lookahead > 0) {
            let condition = rule.conditions[run.variable as usize].as_ref();
            for row in run.rows.clone() {
                so_far.0.push(Run { rows: run.rows.start..row + 1, ..*run });
                note(condition.map_or(&[], |condition| condition.expr.slots()), &so_far);
                if rule.rows_per_match != RowsPerMatch::One {
                    note(&measured, &so_far);
                }
                so_far.0.pop();
            }
            so_far.0.push(Run { rows: run.rows.clone(), ..*run });
        }
        note(&measured, runs);
        for fold in rule.running.iter().chain(&rule.totals) {
            for back in &fold.backs {
                found.extend(runs.rows(&rule.pattern, fold.variable).filter_map(|row| rows.before(row, *back)));
            }
        }
        found
    }

    /// The first row at which a later match may begin.
    fn resumes_at(&self) -> u64 {
        let end = self.end;
        let at_row_of = |variable, from_end| {
            self.runs.row(&self.rule.pattern, Pick { variable: Some(variable), from_end, offset: 0 })
        };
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
    /// Reports the matches that nothing can better or overlap any more, and drops what they rule out. Gives the first
    /// row that they leave open.
    pub(super) fn settle(
        &self,
        key: &[u8],
        partition: &mut Partition,
        occasion: Occasion,
        out: &mut Output<'_>,
        emit: &mut impl FnMut(&Match<'_>, &mut Output<'_>),
    ) -> u64 {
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
            let found = Match { key, rule: self, rows, start: attempt.start, end, runs, decider };
            out.note(Happening::MatchFired, || {
                (rows.events(attempt.start..end), format!("matched {}", self.spelled(&found.runs)))
            });
            emit(&found, out);
            resume = resume.max(found.resumes_at());
            drop(found);
            rows.progress.matches += u64::from(self.numbers_matches);
            false
        });
        let skipped = attempts.partition_point(|attempt| attempt.start < resume);
        self.note_ended(rows, &attempts[..skipped], Happening::MatchKilled, out, |_| {
            "it overlaps a match that was reported, and the search goes on after that".to_owned()
        });
        attempts.drain(..skipped);
        resume
    }

    /// `last_partial` is the first row of the last partial match that comes before this whole one.
    fn is_ripe(&self, whole: &Attempt, last_partial: Option<u64>, rows: &Rows, occasion: Occasion) -> bool {
        match (self.policy.is_sql(), self.policy.lifetime()) {
            (true, _) if self.policy.skip == Skip::ToNextRow && !self.is_ordered() => last_partial != Some(whole.start),
            (true, _) => last_partial.is_none(),
            (false, None) => true,
            (false, Some(interval)) => {
                matches!(occasion, Occasion::Time(now) if rows.info(whole.start).time.saturating_add(interval) <= now)
            }
        }
    }
}
