//! Runs a compiled expression, on one row or over columns. Both give exactly the same values and errors.

pub(super) mod columns;
mod convert;
mod row;
pub(super) mod scalar;
mod text_times;
mod walk;

use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;

pub use columns::Evaluation;
pub use convert::{Conversion, quoted, read_time};
pub(super) use convert::{instant, truncated};
pub(super) use row::evaluate;
pub use text_times::{TextTimes, without_time_key};

use self::columns::{Program, Vector};
use super::{
    plain,
    term::{Op, Term, Ty},
};
use crate::event::{Column, Plain, Type, Value, time::SECOND};

/// Gives the value of each slot for one evaluation. Any `|slot: usize| value` closure is one.
pub trait Row<'a> {
    fn get(&self, slot: usize) -> Value<'a>;

    /// The same value, which a row may have a quicker way to get.
    #[inline]
    fn plain(&self, slot: usize) -> Plain {
        Plain::of(&self.get(slot))
    }
}

impl<'a, F: Fn(usize) -> Value<'a>> Row<'a> for F {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        self(slot)
    }
}

/// Gives the column of a slot, of the type it was bound with. It is asked at most once, and only if needed.
/// Any `|slot: usize| column` closure is one.
pub trait Columns {
    fn column(&self, slot: usize) -> Column;

    /// The values of just these rows, if getting them is quicker than getting all.
    fn only_at(&self, _slot: usize, _rows: &BooleanBuffer) -> Option<Column> {
        None
    }
}

impl<F: Fn(usize) -> Column> Columns for F {
    fn column(&self, slot: usize) -> Column {
        self(slot)
    }
}

/// A checked expression over numbered slots. Cloning shares it.
#[derive(Clone, Debug)]
pub struct Expr {
    pub(super) term: Arc<Term>,
    slots: Arc<[usize]>,
    is_plain: bool,
    /// Made when the expression is first evaluated over columns.
    program: Arc<OnceLock<Program>>,
}

impl Expr {
    pub(super) fn new(term: Term) -> Expr {
        let mut slots = Vec::new();
        let mut pending = vec![&term];
        while let Some(term) = pending.pop() {
            match term.op {
                Op::Slot(slot) => slots.push(slot),
                _ => pending.extend(term.children()),
            }
        }
        slots.sort_unstable();
        slots.dedup();
        Expr { is_plain: plain::is_plain(&term), term: Arc::new(term), slots: slots.into(), program: Arc::default() }
    }

    /// A part of another expression as one of its own, over the same slots.
    pub fn of_term(term: Term) -> Expr {
        Expr::new(term)
    }

    pub fn ty(&self) -> Type {
        self.term.ty.stored()
    }

    /// The typed tree, for translating it into another language.
    pub fn term(&self) -> &Term {
        &self.term
    }

    /// Whether its value is the seconds of a duration.
    pub(super) fn is_duration(&self) -> bool {
        matches!(&self.term.op, Op::Arithmetic(first, ..) if first.ty == Ty::Duration)
            && self.term.children().last().is_some_and(|last| last.as_constant() == Some(&Value::Float(SECOND as f64)))
    }

    /// The slots that it may read, ascending.
    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    /// The expression's value, if it is a constant.
    pub fn as_constant(&self) -> Option<&Value<'static>> {
        self.term.as_constant()
    }

    /// The value for one row, or why there is none.
    #[inline]
    pub fn eval<'a>(&'a self, row: &impl Row<'a>) -> Result<Value<'a>, String> {
        match self.eval_plainly(row) {
            other if other.is_other() => self.eval_generally(row),
            plain => Ok(plain.value()),
        }
    }

    /// The value for one row, if that takes no text, no failure and only the commonest operators. It is otherwise
    /// [`Plain::OTHER`].
    #[inline(always)]
    pub fn eval_plainly<'a>(&'a self, row: &impl Row<'a>) -> Plain {
        if self.is_plain { plain::evaluate(&self.term, row) } else { Plain::OTHER }
    }

    #[inline]
    pub(super) fn eval_generally<'a>(&'a self, row: &impl Row<'a>) -> Result<Value<'a>, String> {
        evaluate(&self.term, row)
    }

    /// Whether a condition is true for one row; null is not.
    #[inline]
    pub fn holds<'a>(&'a self, row: &impl Row<'a>) -> Result<bool, String> {
        match self.eval_plainly(row).holds() {
            Some(truth) => Ok(truth),
            None => Ok(matches!(self.eval_generally(row)?, Value::Bool(true))),
        }
    }

    /// The truth of a comparison of two slots or constants that have one plain type; else `None`.
    ///
    /// It moves no value, which makes it several times as fast as [`Expr::holds`] where slots lie ready in some state.
    #[inline(always)]
    pub fn holds_plainly<'a>(&'a self, peek: impl Fn(usize) -> Option<&'a Value<'a>>) -> Option<bool> {
        let Op::Compare(comparison, sides, _) = &self.term.op else { return None };
        let side = |term: &'a Term| match &term.op {
            Op::Constant(value) => Some(value),
            Op::Slot(slot) => peek(*slot),
            _ => None,
        };
        let order = match (side(&sides[0])?, side(&sides[1])?) {
            (Value::Int(a), Value::Int(b)) | (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(b)?,
            (Value::String(a), Value::String(b)) => a.cmp(b),
            _ => return None,
        };
        Some(comparison.holds(order))
    }

    /// The values for `rows` rows at once.
    pub fn eval_columns(&self, rows: usize, columns: &impl Columns) -> Evaluated {
        let program = self.program.get_or_init(|| Program::new([&*self.term]));
        Evaluation::new(program, rows, columns).result(0)
    }
}

/// Expressions of one scope that are evaluated together, so that what they have in common is worked out once.
#[derive(Debug)]
pub struct Exprs(Program);

impl Exprs {
    pub fn new<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Exprs {
        Exprs(Program::new(exprs.into_iter().map(Expr::term)))
    }

    /// Begins to evaluate them for `rows` rows. Only those whose results are asked for are worked out.
    pub fn on<'e>(&'e self, rows: usize, columns: &'e impl Columns) -> Evaluation<'e> {
        Evaluation::new(&self.0, rows, columns)
    }
}

/// The rows for which an expression failed, each with its reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Failures(Vec<(u32, String)>);

#[warn(missing_docs)]
impl Failures {
    /// Collects failures by row. If a row has several reasons, the first is kept.
    pub fn new(mut failures: Vec<(u32, String)>) -> Failures {
        failures.sort_by_key(|(row, _)| *row);
        failures.dedup_by_key(|(row, _)| *row);
        Failures(failures)
    }

    /// Whether no row failed.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why this row failed, if it did.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Option<&str> {
        if self.0.is_empty() { None } else { self.search(row) }
    }

    #[cold]
    fn search(&self, row: usize) -> Option<&str> {
        self.0.binary_search_by_key(&(row as u32), |(row, _)| *row).ok().map(|index| self.0[index].1.as_str())
    }

    /// Each row that failed and its reason, in ascending order of row.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &str)> {
        self.0.iter().map(|(row, reason)| (*row, reason.as_str()))
    }

    /// Those of these rows that did not fail.
    #[doc(hidden)]
    pub fn others_among(&self, rows: BooleanBuffer) -> BooleanBuffer {
        if self.is_empty() { rows } else { columns::passing(&rows, |row| self.get(row).is_none()) }
    }

    /// Adds the failures of a later expression on the same rows.
    pub fn merge(&mut self, later: Failures) {
        if !later.is_empty() {
            self.0.extend(later.0);
            *self = Failures::new(std::mem::take(&mut self.0));
        }
    }

    /// The same failures, saying which setting they came from.
    pub fn of_setting(mut self, name: &str) -> Failures {
        self.0.iter_mut().for_each(|(_, reason)| *reason = format!("{name}: {reason}"));
        self
    }
}

/// An expression's values for many rows. A row that failed is null.
#[derive(Clone, Debug)]
pub struct Evaluated {
    /// One value a row, which is null where the row failed.
    pub column: Column,
    /// The rows on which the expression failed.
    pub failures: Failures,
}

/// How a condition splits rows. Each list ascends, and a row that failed is in neither.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Where it is true.
    pub chosen: Vec<u32>,
    /// The rows where the condition is false or null.
    pub rest: Vec<u32>,
}

#[warn(missing_docs)]
impl Evaluated {
    /// One row's value, or why it failed.
    #[inline]
    pub fn get(&self, row: usize) -> Result<Value<'_>, &str> {
        self.failures.get(row).map_or_else(|| Ok(self.column.get(row)), Err)
    }

    /// Whether a condition is true for this row; null and failure are not.
    #[inline]
    pub fn is_true(&self, row: usize) -> bool {
        matches!(self.column.get(row), Value::Bool(true))
    }

    /// The rows for which a condition is true, ascending.
    pub fn true_rows(&self) -> Vec<u32> {
        self.trues().set_indices_u32().collect()
    }

    /// The same rows as bits.
    #[doc(hidden)]
    pub fn trues(&self) -> BooleanBuffer {
        Vector::Column(self.column.clone()).having(true, &BooleanBuffer::new_set(self.column.len()))
    }

    /// How a condition splits the rows.
    pub fn selection(&self) -> Selection {
        let chosen = self.trues();
        let rest = self.failures.others_among(!&chosen).set_indices_u32().collect();
        Selection { chosen: chosen.set_indices_u32().collect(), rest }
    }
}
