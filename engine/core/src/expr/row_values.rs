//! The values that a node computes for one result.

use smallvec::SmallVec;

use super::{Expr, Row};
use crate::event::{ColumnBuilder, Plain, PlainKind, Value};

/// A list of values in which numbers and times stay [`Plain`], so that computing and emitting them never stalls.
#[derive(Default)]
pub struct RowValues<'a> {
    /// One for each value. The bits of one that is not plain are its place in `others`.
    plain: SmallVec<[Plain; 8]>,
    others: SmallVec<[Value<'a>; 2]>,
}

impl<'a> RowValues<'a> {
    #[inline(always)]
    pub fn push_plain(&mut self, plain: Plain) {
        self.plain.push(plain);
    }

    #[inline]
    pub fn push(&mut self, value: Value<'a>) {
        match Plain::of(&value) {
            other if other.is_other() => {
                self.plain.push(Plain { kind: PlainKind::Other, bits: self.others.len() as i64 });
                self.others.push(value);
            }
            plain => self.plain.push(plain),
        }
    }

    /// Adds the value of an expression.
    #[inline(always)]
    pub fn compute(&mut self, expr: &'a Expr, row: &impl Row<'a>) -> Result<(), String> {
        match expr.eval_plainly(row) {
            other if other.is_other() => self.push(expr.eval_generally(row)?),
            plain => self.plain.push(plain),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn plain(&self, index: usize) -> Plain {
        self.plain[index]
    }

    #[inline]
    pub fn get(&self, index: usize) -> Value<'_> {
        match self.plain[index] {
            other if other.is_other() => self.others[other.bits as usize].borrowed(),
            plain => plain.value(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Value<'_>> {
        (0..self.plain.len()).map(|index| self.get(index))
    }

    /// Puts a value in `place`. It is not to be read again.
    #[inline(always)]
    pub fn move_into(&mut self, index: usize, place: &mut Value<'static>) {
        match self.plain[index] {
            other if other.is_other() => *place = std::mem::take(&mut self.others[other.bits as usize]).into_owned(),
            plain => plain.copy_into(place),
        }
    }

    /// Appends a value to each column, beginning with value number `first`.
    #[inline]
    pub fn append_to(&self, first: usize, columns: &mut [ColumnBuilder]) {
        for (plain, column) in self.plain[first..][..columns.len()].iter().zip(columns) {
            if plain.is_other() { column.push(&self.others[plain.bits as usize]) } else { column.push_plain(*plain) }
        }
    }
}
