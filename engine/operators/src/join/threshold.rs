//! For a join that keeps the left rows on one side of a right value, as in `amount > (select avg(amount) …)`.
//!
//! When that value moves, only the rows between its old and its new place change. An index finds those.

use std::collections::BTreeMap;

use weir_core::{
    event::{EventRef, GroupKey, Value},
    expr::{Expr, Row},
};

use super::bag::Held;

/// The two sides of the join's one comparison, the left input's first.
pub struct Threshold(pub [Expr; 2]);

/// A number or a time, as bits in the same order. Values that differ may share it, so the join still tests each row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(i64);

impl Threshold {
    pub fn level<'r>(&'r self, side: usize, row: &impl Row<'r>) -> Option<Level> {
        let number = match self.0[side].eval(row).ok()? {
            Value::Timestamp(time) => time as f64,
            other => other.as_f64()?,
        };
        // Adding zero makes -0 into 0. The bits of a negative float grow with its size, so they are turned round.
        let bits = (number + 0.0).to_bits() as i64;
        Some(Level(if bits < 0 { bits ^ i64::MAX } else { bits }))
    }
}

/// The left rows of one key that have a level. It is not stored, since it can be made again from them.
#[derive(Default)]
pub struct Levels(BTreeMap<(Level, u64, GroupKey), (EventRef, u32)>);

impl Levels {
    /// Notes how often a row is now there.
    pub fn set(&mut self, level: Level, Held { row, id, count, .. }: &Held) {
        let key = (level, id.arrival, row.clone());
        if *count == 0 { _ = self.0.remove(&key) } else { _ = self.0.insert(key, (*id, *count)) }
    }

    /// The rows from one level to the other, with both included.
    pub fn between(&self, a: Level, b: Level) -> impl Iterator<Item = (&GroupKey, EventRef, u32)> {
        let from_lower = self.0.range((a.min(b), 0, GroupKey::default())..);
        from_lower
            .take_while(move |((level, ..), _)| *level <= a.max(b))
            .map(|((.., row), (id, count))| (row, *id, *count))
    }
}
