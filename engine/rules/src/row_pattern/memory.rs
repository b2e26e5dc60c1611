//! Works out conditions. A partial match keeps just what conditions may ask about its rows, so a test
//! costs the same however long the match is, and two that remember the same have the same future.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::Value,
    expr::{Expr, Row, aggregate::Accumulator},
};

use super::{
    partition::{Attempt, Rows},
    rule::{Fold, Pick, Read, Rule},
    syntax::Variable,
};

const NO_ROW: u64 = u64::MAX;

/// An aggregate of some rows, or why one of them could not be added.
pub(super) type Summary = Result<Accumulator, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    /// For a pick from the end, the variable's last rows, newest first. For one from the start, how many rows it has
    /// had, up to the picked one, and that row. After those come pairs of a row and its variable, for `classifier()`.
    picks: SmallVec<[u64; 4]>,
    summaries: Vec<Summary>,
}

impl Memory {
    #[inline]
    pub fn new(rule: &Rule) -> Option<Box<Memory>> {
        if rule.tracked.is_empty() && rule.running.is_empty() && rule.classified.is_empty() {
            return None;
        }
        let initial = |pick: &Pick| {
            let is_count = !pick.from_end;
            (0..pick.width()).map(move |at| if is_count && at == 0 { 0 } else { NO_ROW })
        };
        let summaries = rule.running.iter().map(Fold::empty).collect();
        Some(Box::new(Memory { picks: rule.tracked.iter().flat_map(initial).collect(), summaries }))
    }

    pub fn picks(&self) -> &[u64] {
        &self.picks
    }

    pub fn take_row(&mut self, rule: &Rule, rows: &Rows, variable: Variable, start: u64, row: u64) {
        let mut rest = &mut self.picks[..];
        for pick in &rule.tracked {
            let (kept, after) = rest.split_at_mut(pick.width());
            rest = after;
            if !rule.pattern.covers(pick.variable, variable) {
                continue;
            }
            if pick.from_end {
                kept.rotate_right(1);
                kept[0] = row;
            } else if kept[0] == pick.offset {
                kept[1] = kept[1].min(row);
            } else {
                kept[0] += 1;
            }
        }
        for (fold, summary) in rule.running.iter().zip(&mut self.summaries) {
            fold.take_row(rule, summary, rows, row, variable);
        }
        if !rule.classified.is_empty() {
            self.picks.extend([row, variable.into()]);
            self.forget_variables(rule, start, row);
        }
    }

    /// Keeps the variables of only those rows that a condition may yet ask about, so that more attempts can merge.
    fn forget_variables(&mut self, rule: &Rule, start: u64, newest: u64) {
        let known: SmallVec<[u64; 8]> = self.picks.drain(rule.tracked_width()..).collect();
        for pair in known.chunks(2) {
            let may_be_read = |(pick, back): &(Pick, i64)| {
                // A pick that lands on this row leads to the pair.
                let Some(picked) = pair[0].checked_add_signed(*back) else { return false };
                match pick.variable {
                    None if pick.from_end => picked + pick.offset > newest,
                    None => picked == start + pick.offset,
                    Some(_) => {
                        let kept = &self.picks[rule.tracked_at(*pick)..][..pick.width()];
                        picked > newest || kept[usize::from(!pick.from_end)..].contains(&picked)
                    }
                }
            };
            if rule.classified.iter().any(may_be_read) {
                self.picks.extend_from_slice(pair);
            }
        }
    }

    fn variable_of(&self, rule: &Rule, row: u64) -> Option<Variable> {
        self.picks[rule.tracked_width()..].chunks(2).find(|pair| pair[0] == row).map(|pair| pair[1] as Variable)
    }
}

impl Rule {
    /// Where in a memory a tracked pick begins. For another pick, that is where it would be added.
    pub(super) fn tracked_at(&self, pick: Pick) -> usize {
        self.tracked.iter().take_while(|known| **known != pick).map(|known| known.width()).sum()
    }

    fn tracked_width(&self) -> usize {
        self.tracked.iter().map(|pick| pick.width()).sum()
    }
}

impl Fold {
    pub fn empty(&self) -> Summary {
        Ok(self.call.aggregates()[0].empty())
    }

    pub fn result(&self, summary: &Summary) -> Result<Value<'static>, String> {
        self.call.aggregates()[0].result(summary.as_ref().map_err(String::clone)?)
    }

    /// Adds a row that has this variable, if the aggregate covers it.
    pub fn take_row(&self, rule: &Rule, summary: &mut Summary, rows: &Rows, row: u64, variable: Variable) {
        let Ok(accumulator) = summary else { return };
        if !rule.pattern.covers(self.variable, variable) {
            return;
        }
        let slots = Fallible::new(|slot| match rule.reads[slot] {
            Read::Cell { back, input, .. } => read_cell(rows, Some(row), back, input),
            Read::Classifier { .. } => Ok(rule.pattern.name(variable).into()),
            Read::MatchNumber => Ok(match_number(rows)),
            _ => unreachable!("an aggregate's arguments read no other aggregate"),
        });
        let added = self.call.add(0, &slots, accumulator);
        if let Some(reason) = slots.failure.into_inner().or(added.err()) {
            *summary = Err(reason);
        }
    }
}

/// The number of the next match to be reported.
pub(super) fn match_number(rows: &Rows) -> Value<'static> {
    Value::Int(rows.progress.matches as i64 + 1)
}

/// Slots whose reading can fail. Such a slot is null, and the first reason is kept.
pub(super) struct Fallible<F> {
    read: F,
    failure: OnceCell<String>,
}

impl<'a, F: Fn(usize) -> Result<Value<'a>, String>> Fallible<F> {
    #[inline]
    pub fn new(read: F) -> Self {
        Fallible { read, failure: OnceCell::new() }
    }

    #[inline]
    pub fn evaluate(self, expr: &'a Expr) -> Result<Value<'a>, String> {
        let value = expr.eval(&self);
        self.failure.into_inner().map_or(value, Err)
    }
}

impl<'a, F: Fn(usize) -> Result<Value<'a>, String>> Row<'a> for Fallible<F> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        (self.read)(slot).unwrap_or_else(|reason| {
            self.failure.get_or_init(|| reason);
            Value::Null
        })
    }
}

#[inline]
pub(super) fn read_cell(rows: &Rows, picked: Option<u64>, back: i64, input: usize) -> Result<Value<'_>, String> {
    match picked.and_then(|row| rows.before(row, back)).map(|row| rows.cell(row, input)) {
        None => Ok(Value::Null),
        Some(Ok(value)) => Ok(value.borrowed()),
        Some(Err(reason)) => Err(reason.clone()),
    }
}

/// The question whether a partial match's next row can be a variable's. As in SQL, it counts as such while asked.
pub(super) struct Trial<'a> {
    pub rule: &'a Rule,
    pub rows: &'a Rows,
    pub attempt: &'a Attempt,
    pub variable: Variable,
    pub row: u64,
}

impl<'a> Trial<'a> {
    #[inline]
    pub fn holds(&self, condition: &'a Expr) -> Result<bool, String> {
        let peek = |slot: usize| match self.rule.reads[slot] {
            Read::Cell { pick: Pick::NEWEST, back, input, .. } => {
                self.rows.cell(self.rows.before(self.row, back)?, input).as_ref().ok()
            }
            _ => None,
        };
        condition.holds_plainly(peek).map_or_else(|| self.work_out(condition), Ok)
    }

    fn work_out(&self, condition: &'a Expr) -> Result<bool, String> {
        let slots = Fallible::new(|slot| match self.rule.reads[slot] {
            Read::Cell { pick: Pick::NEWEST, back, input, .. } => read_cell(self.rows, Some(self.row), back, input),
            Read::Cell { pick, back, input, tracked_at } => {
                read_cell(self.rows, self.picked(pick, tracked_at), back, input)
            }
            Read::Running(index) => self.running(index),
            Read::Classifier { pick, back, tracked_at } => {
                let row = self.picked(pick, tracked_at).and_then(|row| row.checked_add_signed(-back));
                let variable = row.and_then(|row| match row == self.row {
                    true => Some(self.variable),
                    false => self.memory().variable_of(self.rule, row),
                });
                Ok(variable.map(|variable| self.rule.pattern.name(variable)).into())
            }
            Read::MatchNumber => Ok(match_number(self.rows)),
            Read::Total(_) | Read::Final(_) => unreachable!("only measures read these"),
        });
        Ok(matches!(slots.evaluate(condition)?, Value::Bool(true)))
    }

    fn memory(&self) -> &Memory {
        self.attempt.memory.as_ref().expect("a rule that tracks anything gives each attempt a memory")
    }

    fn picked(&self, pick: Pick, tracked_at: usize) -> Option<u64> {
        if pick.variable.is_none() {
            let mut rows = self.attempt.start..=self.row;
            return if pick.from_end { rows.nth_back(pick.offset as usize) } else { rows.nth(pick.offset as usize) };
        }
        let kept = &self.memory().picks[tracked_at..];
        let is_own = self.rule.pattern.covers(pick.variable, self.variable);
        let row = match (pick.from_end, is_own) {
            (true, true) => (pick.offset as usize).checked_sub(1).map_or(self.row, |older| kept[older]),
            (true, false) => kept[pick.offset as usize],
            (false, true) if kept[0] == pick.offset => kept[1].min(self.row),
            (false, _) => kept[1],
        };
        (row != NO_ROW).then_some(row)
    }

    fn running(&self, index: usize) -> Result<Value<'static>, String> {
        let fold = &self.rule.running[index];
        let summary = &self.memory().summaries[index];
        if !self.rule.pattern.covers(fold.variable, self.variable) {
            return fold.result(summary);
        }
        let mut with_row = summary.clone();
        fold.take_row(self.rule, &mut with_row, self.rows, self.row, self.variable);
        fold.result(&with_row)
    }
}
