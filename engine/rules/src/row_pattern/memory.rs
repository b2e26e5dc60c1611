//! Works out conditions and measures. A partial match keeps just what conditions may ask about its rows, so a test
//! costs the same however long the match is, and two that remember the same have the same future.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::Value,
    expr::{
        Expr, Row,
        aggregate::{Accumulator, Aggregate},
    },
};

use super::{
    partition::{Attempt, Rows, Runs},
    rule::{Fold, Pick, Read, Rule},
    syntax::Variable,
};

const NO_ROW: u64 = u64::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    /// For a pick from the end, the variable's last rows, newest first. For one from the start, how many rows it has
    /// had, up to the picked one, and that row.
    picks: SmallVec<[u64; 4]>,
    summaries: Vec<Result<Accumulator, String>>,
}

impl Memory {
    #[inline]
    pub fn new(rule: &Rule) -> Option<Box<Memory>> {
        if rule.tracked.is_empty() && rule.running.is_empty() {
            return None;
        }
        let initial = |pick: &Pick| {
            let is_count = !pick.from_end;
            (0..pick.width()).map(move |at| if is_count && at == 0 { 0 } else { NO_ROW })
        };
        let summaries = rule.running.iter().map(|fold| Ok(fold.aggregate().empty())).collect();
        Some(Box::new(Memory { picks: rule.tracked.iter().flat_map(initial).collect(), summaries }))
    }

    pub fn picks(&self) -> &[u64] {
        &self.picks
    }

    pub fn take_row(&mut self, rule: &Rule, rows: &Rows, variable: Variable, row: u64) {
        let mut rest = &mut self.picks[..];
        for pick in &rule.tracked {
            let (kept, after) = rest.split_at_mut(pick.width());
            rest = after;
            if pick.variable != Some(variable) {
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
        for (fold, summary) in rule.running.iter().zip(&mut self.summaries).filter(|(fold, _)| fold.covers(variable)) {
            if let Ok(accumulator) = summary
                && let Err(reason) = fold.add(rule, accumulator, rows, row)
            {
                *summary = Err(reason);
            }
        }
    }
}

impl Fold {
    fn covers(&self, variable: Variable) -> bool {
        self.variable.is_none_or(|own| own == variable)
    }

    fn aggregate(&self) -> &Aggregate {
        &self.call.aggregates()[0]
    }

    fn add(&self, rule: &Rule, summary: &mut Accumulator, rows: &Rows, row: u64) -> Result<(), String> {
        let slots = Fallible::new(|slot| match rule.reads[slot] {
            Read::Cell { back, input, .. } => read_cell(rows, Some(row), back, input),
            _ => unreachable!("an aggregate's arguments read only cells"),
        });
        let added = self.call.add(0, &slots, summary);
        slots.failure.into_inner().map_or(added, Err)
    }
}

/// Slots whose reading can fail. Such a slot is null, and the first reason is kept.
struct Fallible<F> {
    read: F,
    failure: OnceCell<String>,
}

impl<'a, F: Fn(usize) -> Result<Value<'a>, String>> Fallible<F> {
    #[inline]
    fn new(read: F) -> Self {
        Fallible { read, failure: OnceCell::new() }
    }

    #[inline]
    fn evaluate(self, expr: &'a Expr) -> Result<Value<'a>, String> {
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
fn read_cell(rows: &Rows, picked: Option<u64>, back: u64, input: usize) -> Result<Value<'_>, String> {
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
            Read::Total(_) | Read::Classifier => unreachable!("only measures read these"),
        });
        Ok(matches!(slots.evaluate(condition)?, Value::Bool(true)))
    }

    fn memory(&self) -> &Memory {
        self.attempt.memory.as_ref().expect("a rule that tracks anything gives each attempt a memory")
    }

    fn picked(&self, pick: Pick, tracked_at: usize) -> Option<u64> {
        let Some(variable) = pick.variable else {
            let mut rows = self.attempt.start..=self.row;
            return if pick.from_end { rows.nth_back(pick.offset as usize) } else { rows.nth(pick.offset as usize) };
        };
        let kept = &self.memory().picks[tracked_at..];
        let is_own = variable == self.variable;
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
        let summary = self.memory().summaries[index].as_ref().map_err(String::clone)?;
        if !fold.covers(self.variable) {
            return fold.aggregate().result(summary);
        }
        let mut with_row = summary.clone();
        fold.add(self.rule, &mut with_row, self.rows, self.row)?;
        fold.aggregate().result(&with_row)
    }
}

/// One measure of a whole match.
pub(super) fn measure<'a>(rule: &'a Rule, expr: &'a Expr, rows: &'a Rows, runs: &Runs) -> Result<Value<'a>, String> {
    let slots = Fallible::new(|slot| match rule.reads[slot] {
        Read::Cell { pick, back, input, .. } => read_cell(rows, runs.row(pick), back, input),
        Read::Total(index) => {
            let fold = &rule.totals[index];
            let mut summary = fold.aggregate().empty();
            runs.rows(fold.variable).try_for_each(|row| fold.add(rule, &mut summary, rows, row))?;
            fold.aggregate().result(&summary)
        }
        Read::Classifier => Ok(runs.0.last().map(|(variable, _)| rule.pattern.name(*variable)).into()),
        Read::Running(_) => unreachable!("only conditions read these"),
    });
    slots.evaluate(expr)
}
