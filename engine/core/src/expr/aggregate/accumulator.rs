//! The state that an aggregate folds values into.

use std::{borrow::Cow, cmp::Ordering, hint::select_unpredictable};

use serde::{Deserialize, Serialize};

use super::{
    distinct::Distinct,
    fold::Fold,
    numeric::{DecimalSum, Moments, PairMoments, Sum},
    quantile::Quantile,
    sketch::Sketch,
    tally::Tally,
};
use crate::event::{Plain, PlainKind, Value};

/// A summary of some events for one aggregate. [`super::Aggregate`] makes it and reads it.
///
/// A new kind of summary is a variant here that can add a value and merge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Accumulator {
    Count(i64),
    Sum(Sum),
    Moments(Moments),
    PairMoments(Box<PairMoments>),
    /// The one value that a rule has preferred so far; null before any.
    Kept(Keep, Value<'static>),
    /// The value that came with the preferred second argument, and that argument.
    KeptBy(Keep, Option<Box<(Value<'static>, Value<'static>)>>),
    Tally(Box<Tally>),
    Quantile(Box<Quantile>),
    List(Vec<Value<'static>>),
    Distinct(Box<Distinct>),
    /// Stands for any summary of this one value, which spares a queue of single events a collection each.
    Lone(Value<'static>),
    Sketch(Box<Sketch>),
    Fold(Box<Fold>),
    DecimalSum(DecimalSum),
}

/// Which of two values stays. On a tie it is the earlier.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Keep {
    Least,
    Greatest,
    First,
    Last,
}

impl Keep {
    #[inline(always)]
    fn choose(self, later: &Value<'_>, kept: &mut Value<'static>) {
        match self.of_plain(Plain::of(kept), Plain::of(later)) {
            chosen if chosen.is_other() => self.choose_any(later, kept),
            chosen => chosen.copy_into(kept),
        }
    }

    #[inline(never)]
    fn choose_any(self, later: &Value<'_>, kept: &mut Value<'static>) {
        if self.prefers(later, kept) {
            overwrite(kept, later);
        }
    }

    /// The value that stays, if one is null or the two are numbers or times of one type.
    #[inline(always)]
    pub(super) fn of_plain(self, kept: Plain, later: Plain) -> Plain {
        let (is_less, is_greater) = match (kept.kind, later.kind) {
            (PlainKind::Int, PlainKind::Int) | (PlainKind::Timestamp, PlainKind::Timestamp) => {
                (later.bits < kept.bits, later.bits > kept.bits)
            }
            (PlainKind::Float, PlainKind::Float) if !kept.as_f64().is_nan() && !later.as_f64().is_nan() => {
                (later.as_f64() < kept.as_f64(), later.as_f64() > kept.as_f64())
            }
            (PlainKind::Null, _) => return later,
            (_, PlainKind::Null) => return kept,
            _ => return Plain::OTHER,
        };
        Plain { bits: select_unpredictable(self.takes(is_less, is_greater), later.bits, kept.bits), ..kept }
    }

    #[inline]
    fn prefers(self, later: &Value<'_>, kept: &Value<'_>) -> bool {
        let order = match self {
            _ if kept.is_null() => return true,
            Keep::Least | Keep::Greatest => later.total_cmp(kept),
            Keep::First | Keep::Last => Ordering::Equal,
        };
        self.takes(order.is_lt(), order.is_gt())
    }

    /// Whether a later value that stands so to the kept one takes its place.
    #[inline(always)]
    fn takes(self, is_less: bool, is_greater: bool) -> bool {
        match self {
            Keep::Least => is_less,
            Keep::Greatest => is_greater,
            Keep::First => false,
            Keep::Last => true,
        }
    }
}

/// How a moving window forgets its oldest values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Forgetting {
    /// The summary is small, so one is kept for each suffix of the window.
    Suffixes,
    /// The summary grows with its values, and they can be taken out exactly.
    Removal,
    /// The summary is made afresh from the values that remain.
    Refolding,
}

impl Accumulator {
    /// Adds an event's argument. Nulls are skipped.
    #[inline(always)]
    pub fn add(&mut self, value: &Value<'_>) {
        if value.is_null() {
            return;
        }
        match self {
            Accumulator::Count(count) => *count += 1,
            Accumulator::Sum(sum) => sum.add(value),
            Accumulator::Kept(keep, kept) => keep.choose(value, kept),
            Accumulator::Lone(lone) if !Plain::of(value).is_other() => Plain::of(value).copy_into(lone),
            _ => self.add_to_larger(value),
        }
    }

    #[inline(never)]
    fn add_to_larger(&mut self, value: &Value<'_>) {
        let owned = || value.clone().into_owned();
        match (self, value.as_f64()) {
            (Accumulator::Moments(moments), Some(number)) => moments.add(number),
            (Accumulator::Quantile(quantile), Some(number)) => quantile.add(number),
            (Accumulator::Tally(tally), _) => tally.add(value),
            (Accumulator::Sketch(sketch), _) => sketch.add(value),
            (Accumulator::Fold(fold), _) => fold.add(value),
            (Accumulator::DecimalSum(sum), _) => sum.change(value, 1),
            (Accumulator::List(list), _) => list.push(owned()),
            (Accumulator::Distinct(seen), _) => seen.add(value),
            (Accumulator::Lone(lone), _) => *lone = owned(),
            _ => {}
        }
    }

    /// Adds an event's arguments, for an aggregate that [reads two](super::Aggregate::reads_two). A pair with a null
    /// is skipped. Other aggregates ignore `second`.
    pub fn add_pair(&mut self, value: &Value<'_>, second: &Value<'_>) {
        match self {
            Accumulator::PairMoments(moments) => {
                if let Some((y, x)) = value.as_f64().zip(second.as_f64()) {
                    moments.add(y, x);
                }
            }
            Accumulator::KeptBy(..) if value.is_null() || second.is_null() => {}
            Accumulator::KeptBy(keep, kept) => {
                let kept = kept.get_or_insert_default();
                if keep.prefers(second, &kept.1) {
                    overwrite(&mut kept.0, value);
                    overwrite(&mut kept.1, second);
                }
            }
            _ => self.add(value),
        }
    }

    /// Takes in the same aggregate's summary of the events that came next.
    #[inline(always)]
    pub fn merge(&mut self, later: &Accumulator) {
        match (self, later) {
            (Accumulator::Count(count), Accumulator::Count(later)) => *count += later,
            (Accumulator::Sum(sum), Accumulator::Sum(later)) => sum.merge(later),
            (this, Accumulator::Kept(_, value) | Accumulator::Lone(value)) => this.add(value),
            (this, later) => this.merge_larger(later),
        }
    }

    fn merge_larger(&mut self, later: &Accumulator) {
        match (self, later) {
            (Accumulator::Moments(moments), Accumulator::Moments(later)) => moments.merge(later),
            (Accumulator::PairMoments(moments), Accumulator::PairMoments(later)) => moments.merge(later),
            (Accumulator::Tally(tally), Accumulator::Tally(later)) => tally.merge(later),
            (Accumulator::Quantile(quantile), Accumulator::Quantile(later)) => quantile.merge(later),
            (Accumulator::Sketch(sketch), Accumulator::Sketch(later)) => sketch.merge(later),
            (Accumulator::Fold(fold), Accumulator::Fold(later)) => fold.merge(later),
            (Accumulator::DecimalSum(sum), Accumulator::DecimalSum(later)) => sum.merge(later),
            (Accumulator::List(list), Accumulator::List(later)) => list.extend_from_slice(later),
            (this, Accumulator::Distinct(later)) => later.values().for_each(|value| this.add(value)),
            (this, Accumulator::KeptBy(_, Some(later))) => this.add_pair(&later.0, &later.1),
            (_, later) => debug_assert!(matches!(later, Accumulator::KeptBy(_, None)), "summaries of two kinds"),
        }
    }

    #[inline]
    pub(super) fn forgetting(&self) -> Forgetting {
        match self {
            Accumulator::Tally(_) | Accumulator::Quantile(_) => Forgetting::Removal,
            Accumulator::List(_) | Accumulator::Distinct(_) => Forgetting::Refolding,
            _ => Forgetting::Suffixes,
        }
    }

    /// Whether values can be taken out again exactly.
    pub fn can_remove(&self) -> bool {
        self.forgetting() == Forgetting::Removal
    }

    /// Undoes the merging of `part`, in a summary that [can remove](Self::can_remove) values.
    pub fn remove(&mut self, part: &Accumulator) {
        match (self, part) {
            (Accumulator::Tally(tally), Accumulator::Tally(part)) => tally.remove_all(part),
            (Accumulator::Tally(tally), Accumulator::Lone(value)) => tally.remove(value),
            (Accumulator::Tally(tally), Accumulator::Distinct(part)) => {
                part.values().for_each(|value| tally.remove(value))
            }
            (Accumulator::Quantile(quantile), Accumulator::Quantile(part)) => quantile.remove_all(part),
            (Accumulator::Quantile(quantile), Accumulator::Lone(value)) => {
                value.as_f64().into_iter().for_each(|number| quantile.remove(number));
            }
            (Accumulator::DecimalSum(sum), Accumulator::Lone(value)) => sum.change(value, -1),
            _ => debug_assert!(false, "this summary cannot remove values"),
        }
    }
}

/// Replaces a kept value, reusing its text's memory.
#[inline]
fn overwrite(kept: &mut Value<'static>, value: &Value<'_>) {
    match (kept, value) {
        (Value::String(Cow::Owned(kept)), Value::String(text)) => text.as_ref().clone_into(kept),
        (kept, value) => *kept = value.clone().into_owned(),
    }
}
