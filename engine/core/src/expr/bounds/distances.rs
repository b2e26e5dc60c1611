//! The bounds that follow from a limit on a distance in the plane, in space or on the Earth.

use super::{Bound, SideOf, unconverted};
use crate::expr::{Arithmetic, Op, Term, functions::MEAN_EARTH_RADIUS_METRES};

/// The squares of sums of ints up to this size add up without overflow.
const LARGEST_COORDINATE: f64 = 1e8;
/// These cover the rounding of a distance, and squares that are too small for a float.
const SLACK: f64 = 1.000_001;
const LEAST_REACH: f64 = 1e-150;

/// What two events meet if `distance` is at most `limit`.
pub(super) fn bounds(distance: &Term, limit: f64, side_of: SideOf<'_>) -> Option<Vec<Bound>> {
    let limit = limit.is_finite().then_some(limit.max(0.0))?;
    let near = |addends: &[(f64, &Term)], reach: f64, largest: f64| {
        [1.0, -1.0].map(|direction| {
            let mut bound = Bound { reach: reach * SLACK + LEAST_REACH, largest: Some(largest), ..Bound::default() };
            addends.iter().try_for_each(|(sign, term)| bound.add(sign * direction, term, side_of))?;
            bound.is_short().then_some(bound)
        })
    };
    let (offsets, reach) = match call(distance) {
        Some(("distance", [from, from_east, to, to_east])) => {
            let [north, south] =
                near(&[(1.0, from), (-1.0, to)], (limit / MEAN_EARTH_RADIUS_METRES).to_degrees(), 90.0);
            // Longitudes wrap around, so their bound only notices the events whose longitude can't be read.
            let [east, _] = near(&[(1.0, from_east), (-1.0, to_east)], 4_000.0, 360.0);
            return [north, south, east].into_iter().collect();
        }
        Some(("hypot", offsets)) => (offsets.iter().collect(), limit),
        Some(("sqrt", [sum])) => (squared_in(sum)?, limit),
        _ => (squared_in(distance)?, limit.sqrt()),
    };
    offsets.into_iter().flat_map(|offset| near(&[(1.0, offset)], reach, LARGEST_COORDINATE)).collect()
}

fn call(term: &Term) -> Option<(&str, &[Term])> {
    match &unconverted(term).op {
        Op::Call { function, args, .. } => Some((function.name(), args)),
        _ => None,
    }
}

/// The terms whose squares `sum` adds up.
fn squared_in(sum: &Term) -> Option<Vec<&Term>> {
    if let Some(("power", [base, exponent])) = call(sum) {
        return (exponent.as_constant()?.as_f64()? == 2.0).then(|| vec![base]);
    }
    let Op::Arithmetic(first, steps, _) = &unconverted(sum).op else { return None };
    let written = |term: &Term| format!("{:?}", unconverted(term));
    match &steps[..] {
        [step] if step.operator == Arithmetic::Multiply => {
            (written(first) == written(&step.operand)).then(|| vec![&**first])
        }
        _ if steps.iter().all(|step| step.operator == Arithmetic::Add) => {
            let addends = [&**first].into_iter().chain(steps.iter().map(|step| &step.operand));
            Some(addends.map(squared_in).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}
