//! Finds the ranges and distances in a condition on two events, so that an index can rule out most pairs.
//!
//! Each of `a.x < b.y`, `b.x between a.x - 5 and a.x + 5` and `abs(a.x - b.x) < d` comes down to one or two
//! *bounds*, which all have one form: a number measured from one event, plus one from the other, is at most zero.

mod distances;
mod index;
mod queue;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

pub use self::queue::{IndexedQueue, Seek};
use super::{
    Arithmetic, Comparison, Conversion, Expr, Op, Row, Term, Ty,
    term::{FLOAT, INT, JSON, TIMESTAMP},
};
use crate::event::{Plain, PlainKind, Type, Value};

const MOST_BOUNDS: usize = 8;
const MOST_ADDENDS: usize = 8;
/// More than the share of a sum's addends that rounding can move it by, here and in the condition together.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
/// No sum of [`MOST_ADDENDS`] floats, ints or instants of these sizes overflows.
const LARGEST_FLOAT: f64 = 1e300;
const LARGEST_INT: f64 = 1e18;
const LARGEST_INSTANT: f64 = 3e16;

/// What an event measures for each bound.
pub type Measures = SmallVec<[f64; 4]>;

/// What a pair must meet. For a pair that misses any bound, the condition is not true and does not fail.
#[derive(Clone, Debug)]
pub struct Bounds {
    bounds: Vec<Bound>,
    /// A null doesn't settle an `and`, so it rules a pair out only if nothing later can fail.
    nulls_rule_out: bool,
}

#[derive(Clone, Debug, Default)]
struct Bound {
    /// By side, each term that reads only that side, with its sign. Constants are on the first side.
    addends: [Vec<(f64, Expr)>; 2],
    /// Whether the condition itself computes with both sides, which may overflow.
    mixes_sides: bool,
    has_instants: bool,
    /// How far above zero the sum may be.
    reach: f64,
    /// The condition may fail for a larger addend, if it does more than add them.
    largest: Option<f64>,
}

/// Says which of the two events a slot is read from, if either.
type SideOf<'a> = &'a dyn Fn(usize) -> Option<usize>;

impl Bounds {
    /// `side_of` gives 0 or 1 for a slot that is read from one of the events. `None` if the condition has no bounds.
    pub fn of(condition: &Expr, side_of: SideOf<'_>) -> Option<Bounds> {
        let mut bounds = Vec::new();
        let mut nulls_rule_out = true;
        for part in conjuncts(condition.term()) {
            match bounds_of(part, side_of).filter(|more| bounds.len() + more.len() <= MOST_BOUNDS) {
                Some(more) => bounds.extend(more),
                None if cannot_fail(part) => {}
                // Every pair that gets this far must be tested, so that its failure is reported.
                None => {
                    nulls_rule_out = false;
                    break;
                }
            }
        }
        // The index sorts by the first bound, which serves best if another closes the same range from the far end.
        let first = bounds.iter().position(|bound| bounds.iter().any(|other| bound.faces(other)));
        bounds.rotate_left(first.unwrap_or_default());
        (!bounds.is_empty()).then_some(Bounds { bounds, nulls_rule_out })
    }

    /// What an event of `side` measures. An event for which the condition might fail meets every bound with any other.
    #[inline]
    pub fn measure<'a>(&'a self, side: usize, slots: &impl Row<'a>) -> Measures {
        let mut measures = Measures::new();
        for bound in &self.bounds {
            let Some(measure) = bound.measure(side, slots) else {
                return Measures::from_elem(f64::NEG_INFINITY, self.bounds.len());
            };
            measures.push(measure.unwrap_or(if self.nulls_rule_out { f64::MAX } else { f64::NEG_INFINITY }));
        }
        measures
    }

    /// What an event measures that can be paired with no other.
    pub fn of_nothing(&self) -> Measures {
        Measures::from_elem(f64::NAN, self.bounds.len())
    }
}

impl Bound {
    /// That `sign` times `lesser` is at most `greater`.
    fn of(sign: f64, lesser: &Term, greater: &Term, side_of: SideOf<'_>) -> Option<Bound> {
        let mut bound = Bound::default();
        bound.add(sign, lesser, side_of)?;
        bound.add(-1.0, greater, side_of)?;
        bound.is_short().then_some(bound)
    }

    fn is_short(&self) -> bool {
        self.addends.iter().map(Vec::len).sum::<usize>() <= MOST_ADDENDS
    }

    fn add(&mut self, sign: f64, term: &Term, side_of: SideOf<'_>) -> Option<()> {
        matches!(term.ty, INT | FLOAT | TIMESTAMP | JSON | Ty::Duration).then_some(())?;
        let expr = Expr::new(term.clone());
        if let Some(side) = only_side(&expr, side_of) {
            self.has_instants |= term.ty == TIMESTAMP;
            self.addends[side].push((sign, expr));
            return Some(());
        }
        self.mixes_sides = true;
        match &unconverted(term).op {
            // Only what cannot be measured is subtracted as a time.
            Op::OfText(plain, _) if plain.ty != Ty::Duration => self.add(sign, plain, side_of),
            Op::Arithmetic(first, steps, _) => {
                self.add(sign, first, side_of)?;
                steps.iter().try_for_each(|step| match step.operator {
                    Arithmetic::Add => self.add(sign, &step.operand, side_of),
                    Arithmetic::Subtract => self.add(-sign, &step.operand, side_of),
                    _ => None,
                })
            }
            _ => None,
        }
    }

    /// Whether the two limit one value from opposite ends.
    fn faces(&self, other: &Bound) -> bool {
        let are_opposite = |(sign, own): &(f64, Expr), (other_sign, other): &(f64, Expr)| {
            sign != other_sign && !own.slots().is_empty() && own.slots() == other.slots()
        };
        let mut addends = self.addends.iter().flatten();
        addends.any(|own| other.addends.iter().flatten().any(|other| are_opposite(own, other)))
    }

    /// A little less than the sum of one side's addends, or null. `None` if the condition might fail.
    #[inline]
    fn measure<'a>(&'a self, side: usize, slots: &impl Row<'a>) -> Option<Option<f64>> {
        let largest = self.largest.unwrap_or(match (self.mixes_sides, self.has_instants) {
            (false, _) => LARGEST_FLOAT,
            (true, false) => LARGEST_INT,
            (true, true) => LARGEST_INSTANT,
        });
        // An instant is moved by whole microseconds.
        let mut sum = Some(if self.mixes_sides && self.has_instants { -(MOST_ADDENDS as f64) } else { 0.0 });
        for (sign, expr) in &self.addends[side] {
            let mut value = expr.eval_plainly(slots);
            if value.is_other() {
                value = Plain::of(&expr.eval_generally(slots).ok()?);
            }
            let number = match value.kind {
                PlainKind::Int | PlainKind::Float if expr.term().ty != TIMESTAMP => value.as_f64(),
                PlainKind::Timestamp if expr.term().ty == TIMESTAMP => value.as_f64(),
                PlainKind::Null => {
                    sum = None;
                    continue;
                }
                _ => return None,
            };
            (number.abs() <= largest).then_some(())?;
            sum = sum.map(|sum| sum + sign * number - ROUNDING * number.abs());
        }
        Some(sum.map(|sum| if side == 0 { sum - self.reach } else { sum }))
    }
}

fn only_side(expr: &Expr, side_of: SideOf<'_>) -> Option<usize> {
    let side = expr.slots().first().map_or(Some(0), |slot| side_of(*slot))?;
    expr.slots().iter().all(|slot| side_of(*slot) == Some(side)).then_some(side)
}

fn conjuncts(term: &Term) -> Vec<&Term> {
    match &term.op {
        Op::Logic { parts, decisive: false } => parts.iter().flat_map(conjuncts).collect(),
        _ => vec![term],
    }
}

/// The bounds that one part of a condition comes down to.
fn bounds_of(part: &Term, side_of: SideOf<'_>) -> Option<Vec<Bound>> {
    let is_unset = |flag: &Term| flag.as_constant() == Some(&Value::Bool(false));
    let is_as_read = |side: &&Term| side.ty == JSON && !matches!(side.op, Op::Convert(..));
    let orders = match &part.op {
        // Only text is compared as a time, and text cannot be measured.
        Op::OfText(plain, _) if plain.children().iter().all(is_as_read) => return bounds_of(plain, side_of),
        Op::Compare(comparison, sides, _) => match (comparison, &**sides) {
            (Comparison::Less | Comparison::LessOrEqual, [left, right]) => vec![(left, right)],
            (Comparison::Greater | Comparison::GreaterOrEqual, [left, right]) => vec![(right, left)],
            (Comparison::Equal, [left, right]) => vec![(left, right), (right, left)],
            (Comparison::NotEqual, _) => return None,
        },
        Op::Call { function, args, .. } if function.name() == "Between" => match &args[..] {
            [value, low, high, _, _, is_negated, is_epl] if is_unset(is_negated) && is_unset(is_epl) => {
                vec![(low, value), (value, high)]
            }
            _ => return None,
        },
        _ => return None,
    };
    let mut bounds = Vec::new();
    for (lesser, greater) in orders {
        match Bound::of(1.0, lesser, greater, side_of) {
            Some(bound) => bounds.push(bound),
            None if let Some(distance) = inside_abs(lesser) => {
                bounds.push(Bound::of(1.0, distance, greater, side_of)?);
                bounds.push(Bound::of(-1.0, distance, greater, side_of)?);
            }
            None => bounds.extend(distances::bounds(lesser, greater.as_constant()?.as_f64()?, side_of)?),
        }
    }
    Some(bounds)
}

fn inside_abs(term: &Term) -> Option<&Term> {
    match &unconverted(term).op {
        Op::Call { function, args, .. } if function.name() == "abs" => args.first(),
        _ => None,
    }
}

/// The number that a term makes a float of, or else the term.
fn unconverted(term: &Term) -> &Term {
    match &term.op {
        Op::Convert(inner, Conversion::To(Type::Float) | Conversion::IfPossible(Type::Float) | Conversion::Number) => {
            unconverted(inner)
        }
        _ => term,
    }
}

fn cannot_fail(term: &Term) -> bool {
    let is_safe = match &term.op {
        Op::Constant(_) | Op::Slot(_) | Op::Not(_) | Op::IsNull(_) | Op::Logic { .. } => true,
        Op::Compare(comparison, sides, _) => !comparison.is_ordering() || sides.iter().all(|side| side.ty != JSON),
        _ => false,
    };
    is_safe && term.children().into_iter().all(cannot_fail)
}
