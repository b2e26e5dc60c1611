//! Works out the measures of a match, for the whole of it or as they stand on each of its rows.

use std::cell::OnceCell;

use smallvec::SmallVec;
use weir_core::event::Value;

use super::{
    memory::{Fallible, Summary, match_number, read_cell},
    report::Match,
    rule::{Fold, Pick, Read},
    syntax::Variable,
};

/// The measures in the order they were compiled, or why one failed.
pub type Measures<'a> = Result<SmallVec<[Value<'a>; 8]>, String>;

/// The rows of a match up to one of them. Moving on by a row costs the same however long the match is.
pub(super) struct RowsSoFar<'a> {
    /// The rows of the whole match, then those of each variable, then those of each subset.
    rows: Vec<Vec<u64>>,
    /// One for each of the rule's totals.
    summaries: Vec<Summary>,
    /// By slot, the values that are the same for all rows.
    finals: Vec<OnceCell<Result<Value<'a>, String>>>,
}

impl<'a> RowsSoFar<'a> {
    pub fn none_of(Match { rule, .. }: &Match<'a>) -> Self {
        RowsSoFar {
            rows: vec![Vec::new(); 1 + rule.pattern.variables.len() + rule.pattern.subsets.len()],
            summaries: rule.totals.iter().map(Fold::empty).collect(),
            finals: vec![OnceCell::new(); rule.reads.len()],
        }
    }

    pub fn take_row(&mut self, Match { rule, rows, .. }: &Match<'a>, row: u64, variable: Variable) {
        for (named, own) in [None].into_iter().chain((0..).map(Some)).zip(&mut self.rows) {
            own.extend(rule.pattern.covers(named, variable).then_some(row));
        }
        for (fold, summary) in rule.totals.iter().zip(&mut self.summaries) {
            fold.take_row(rule, summary, rows, row, variable);
        }
    }

    fn row(&self, pick: Pick) -> Option<u64> {
        let mut rows = self.rows[pick.variable.map_or(0, |variable| variable as usize + 1)].iter().copied();
        if pick.from_end { rows.nth_back(pick.offset as usize) } else { rows.nth(pick.offset as usize) }
    }
}

impl<'a> Match<'a> {
    /// The measures of the whole match.
    pub fn measures(&self) -> Measures<'a> {
        self.measures_of(None)
    }

    /// The measures of some rows, or of all.
    pub(super) fn measures_of(&self, so_far: Option<&RowsSoFar<'a>>) -> Measures<'a> {
        let read = |slot: usize| match (&self.rule.reads[slot], so_far) {
            (Read::Final(read), Some(so_far)) => so_far.finals[slot].get_or_init(|| self.read(read, None)).clone(),
            (read, _) => self.read(read, so_far),
        };
        let value = |(name, expr): &'a (String, _)| {
            Fallible::new(read).evaluate(expr).map_err(|reason| format!("{name}: {reason}"))
        };
        self.rule.measures.iter().map(value).collect()
    }

    #[inline]
    fn read(&self, read: &Read, so_far: Option<&RowsSoFar<'a>>) -> Result<Value<'a>, String> {
        let Match { rule, rows, .. } = *self;
        let picked = |pick| so_far.map_or_else(|| self.runs.row(&rule.pattern, pick), |so_far| so_far.row(pick));
        match *read {
            Read::Cell { pick, back, input, .. } => read_cell(rows, picked(pick), back, input),
            Read::Total(index) if let Some(so_far) = so_far => rule.totals[index].result(&so_far.summaries[index]),
            Read::Total(index) => {
                let fold = &rule.totals[index];
                let mut summary = fold.empty();
                for run in self.runs.0.iter().filter(|run| rule.pattern.covers(fold.variable, run.variable)) {
                    run.rows.clone().for_each(|row| fold.take_row(rule, &mut summary, rows, row, run.variable));
                }
                fold.result(&summary)
            }
            Read::Classifier { pick, back, .. } => {
                let run = picked(pick).and_then(|row| self.runs.at(row.checked_add_signed(-back)?));
                Ok(run.map(|run| rule.pattern.name(run.variable)).into())
            }
            Read::MatchNumber => Ok(match_number(rows)),
            Read::Final(ref read) => self.read(read, None),
            Read::Running(_) => unreachable!("only conditions read these"),
        }
    }
}
