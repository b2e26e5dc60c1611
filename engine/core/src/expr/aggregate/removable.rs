//! Summaries from which any value can be withdrawn. A result depends only on the values that are in, never on those
//! that have come and gone.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, btree_map::Entry},
};

use serde::{Deserialize, Serialize};

use super::{
    Accumulator, Aggregate,
    accumulator::Keep,
    exact::ExactSum,
    numeric::{Moments, Sum},
};
use crate::event::Value;

/// The square of a number beyond this could overflow an exact sum for good.
const LARGEST_SUMMED: f64 = 1e130;

/// A summary for one aggregate. [`Aggregate::empty_removable`] makes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Removable {
    Count(i64),
    Sums(Box<Sums>),
    /// A summary that [can remove](Accumulator::can_remove) values by itself.
    Own(Accumulator),
    /// How often each pair of arguments is in.
    Values(BTreeMap<Pair, u64>),
}

/// The exact totals that a sum, a mean or a spread is worked out from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    count: u64,
    ints: i128,
    float_count: u64,
    floats: ExactSum,
    /// It is there only for a spread, which takes every number as a float.
    squares: Option<ExactSum>,
    /// The numbers that are too large for those totals, or are not finite.
    outliers: BTreeMap<Pair, u64>,
}

/// An event's arguments. They sort by the second first, which is the one that `min_by` goes by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair(Value<'static>, Value<'static>);

impl Ord for Pair {
    #[inline]
    fn cmp(&self, other: &Pair) -> Ordering {
        match (self, other) {
            (Pair(Value::Int(a), Value::Null), Pair(Value::Int(b), Value::Null)) => a.cmp(b),
            _ => self.1.total_cmp(&other.1).then_with(|| self.0.total_cmp(&other.0)),
        }
    }
}

impl PartialOrd for Pair {
    fn partial_cmp(&self, other: &Pair) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Pair {
    fn eq(&self, other: &Pair) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Pair {}

fn recount(counts: &mut BTreeMap<Pair, u64>, pair: Pair, sign: i64) {
    match counts.entry(pair) {
        Entry::Occupied(count) if sign < 0 && *count.get() == 1 => _ = count.remove(),
        Entry::Occupied(mut count) => *count.get_mut() = count.get().saturating_add_signed(sign),
        Entry::Vacant(place) if sign > 0 => _ = place.insert(1),
        Entry::Vacant(_) => {}
    }
}

impl Sums {
    fn change(&mut self, value: &Value<'_>, sign: i64) {
        match (value, value.as_f64()) {
            (Value::Int(int), _) if self.squares.is_none() => self.ints += i128::from(*int) * i128::from(sign),
            (_, Some(number)) if number.abs() <= LARGEST_SUMMED => {
                self.float_count = self.float_count.saturating_add_signed(sign);
                self.floats.add(number * sign as f64);
                self.squares.iter_mut().for_each(|squares| squares.add_product(number, number * sign as f64));
            }
            (_, Some(number)) => return recount(&mut self.outliers, Pair(number.into(), Value::Null), sign),
            (_, None) => return,
        }
        self.count = self.count.saturating_add_signed(sign);
    }

    fn summary(&self) -> Accumulator {
        let total = self.floats.rounded();
        let mut summary = match &self.squares {
            None => Accumulator::Sum(Sum::of_totals(self.ints, (self.float_count > 0).then_some(total), self.count)),
            Some(_) if self.count == 0 => Accumulator::Moments(Moments::default()),
            Some(squares) => {
                let count = self.count as f64;
                // This is the count times the sum of the squared distances from the mean.
                let mut spread = ExactSum::default();
                squares.parts().iter().for_each(|part| spread.add_product(*part, count));
                for a in self.floats.parts() {
                    self.floats.parts().iter().for_each(|b| spread.add_product(-a, *b));
                }
                Accumulator::Moments(Moments::of(count, total / count, (spread.rounded() / count).max(0.0)))
            }
        };
        fold(self.outliers.iter(), &mut summary);
        summary
    }
}

fn fold<'a>(counts: impl Iterator<Item = (&'a Pair, &'a u64)>, summary: &mut Accumulator) {
    counts.for_each(|(Pair(value, second), count)| (0..*count).for_each(|_| summary.add_pair(value, second)));
}

impl Removable {
    /// Adds an event's arguments with a `sign` of 1, and withdraws them with -1. A null is skipped.
    #[inline]
    pub fn change(&mut self, value: &Value<'_>, second: Option<&Value<'_>>, sign: i64) {
        match self {
            _ if value.is_null() || second.is_some_and(Value::is_null) => {}
            Removable::Count(count) => *count += sign,
            Removable::Sums(sums) => sums.change(value, sign),
            Removable::Own(summary) if sign > 0 => summary.add(value),
            Removable::Own(summary) => summary.remove(&Accumulator::Lone(value.clone().into_owned())),
            Removable::Values(counts) => {
                let second = second.cloned().unwrap_or_default();
                recount(counts, Pair(value.clone().into_owned(), second.into_owned()), sign);
            }
        }
    }
}

impl Aggregate {
    /// The removable summary of no events. A sketch must first have been replaced by its values.
    pub fn empty_removable(&self) -> Removable {
        match self.empty_for_removing() {
            Accumulator::Count(_) => Removable::Count(0),
            Accumulator::Sum(_) => Removable::Sums(Box::default()),
            Accumulator::Moments(_) => {
                Removable::Sums(Box::new(Sums { squares: Some(ExactSum::default()), ..Sums::default() }))
            }
            own if own.can_remove() || matches!(own, Accumulator::DecimalSum(_)) => Removable::Own(own),
            _ => Removable::Values(BTreeMap::new()),
        }
    }

    /// Whether the order of its values can change its result, other than by rounding.
    pub fn minds_order(&self) -> bool {
        matches!(
            self.empty_for_removing(),
            Accumulator::Kept(Keep::First | Keep::Last, _) | Accumulator::List(_) | Accumulator::Distinct(_)
        )
    }

    /// The aggregate of the values that are in. One that [minds their order](Self::minds_order) takes them sorted.
    pub fn result_of_removable(&self, summary: &Removable) -> Result<Value<'static>, String> {
        let counts = match summary {
            Removable::Count(count) => return Ok(Value::Int(*count)),
            Removable::Sums(sums) => return self.result(&sums.summary()),
            Removable::Own(summary) => return self.result(summary),
            Removable::Values(counts) => counts,
        };
        let mut folded = self.empty();
        if matches!(folded, Accumulator::Kept(..) | Accumulator::KeptBy(..)) {
            let ends = counts.first_key_value().into_iter().chain(counts.last_key_value());
            fold(ends.map(|(pair, _)| (pair, &1)), &mut folded);
        } else {
            fold(counts.iter(), &mut folded);
        }
        self.result(&folded)
    }
}
