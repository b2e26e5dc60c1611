//! Evaluates arithmetic, comparisons and logic for one row, where all goes well and no value is text.

use std::cmp::Ordering;

use super::{
    Arithmetic, Comparison, Conversion, Op, Row, Term,
    eval::scalar::{of_floats, of_ints},
    term::{FLOAT, JSON, STRING, TIMESTAMP},
};
use crate::event::{
    Plain,
    PlainKind::{Bool, Float, Int, Null, Other, Timestamp},
    Type,
};

/// Whether a tree has only the types and operators that are known here.
pub(super) fn is_plain(term: &Term) -> bool {
    let is_known = match &term.op {
        Op::Constant(_) | Op::Slot(_) | Op::Compare(..) | Op::Logic { .. } | Op::Not(_) | Op::IsNull(_) => true,
        Op::Coalesce(_) | Op::Case { subject: None, .. } | Op::Convert(_, Conversion::To(Type::Float)) => true,
        Op::Arithmetic(..) => term.ty != TIMESTAMP,
        Op::Call { function, .. } => function.name() == "abs",
        _ => false,
    };
    is_known && !matches!(term.ty, STRING | JSON) && term.children().into_iter().all(is_plain)
}

/// The value of a tree that [is plain](is_plain), or [`Plain::OTHER`] where the general evaluator must be asked.
#[inline(always)]
pub(super) fn evaluate(term: &Term, slots: &dyn Row<'_>) -> Plain {
    match &term.op {
        Op::Constant(value) => Plain::of(value),
        Op::Slot(slot) => match slots.plain(*slot) {
            whole if whole.kind == Int && term.ty == FLOAT => Plain::float(whole.as_f64()),
            value => value,
        },
        _ => operate(term, slots),
    }
}

fn operate(term: &Term, slots: &dyn Row<'_>) -> Plain {
    match &term.op {
        Op::Compare(comparison, sides, _) => {
            compare(*comparison, evaluate(&sides[0], slots), evaluate(&sides[1], slots))
        }
        Op::Arithmetic(first, steps, _) => {
            let mut total = evaluate(first, slots);
            for step in steps {
                total = arithmetic(step.operator, total, evaluate(&step.operand, slots));
            }
            total
        }
        _ => operate_rarely(term, slots),
    }
}

#[inline(never)]
fn operate_rarely(term: &Term, slots: &dyn Row<'_>) -> Plain {
    let value_of = |term: &Term| evaluate(term, slots);
    match &term.op {
        Op::Logic { parts, decisive } => {
            let mut outcome = Plain::bool(!decisive);
            for value in parts.iter().map(value_of) {
                match value.kind {
                    Bool if value.bits == i64::from(*decisive) => return value,
                    Bool => {}
                    Null => outcome = value,
                    _ => return Plain::OTHER,
                }
            }
            outcome
        }
        Op::Not(inner) => match value_of(inner) {
            truth if truth.kind == Bool => Plain::bool(truth.bits == 0),
            other => null_or_other(other),
        },
        Op::IsNull(inner) => match value_of(inner).kind {
            Other => Plain::OTHER,
            kind => Plain::bool(kind == Null),
        },
        Op::Coalesce(parts) => parts.iter().map(value_of).find(|value| value.kind != Null).unwrap_or(Plain::NULL),
        Op::Case { subject: None, branches, otherwise, .. } => {
            for (when, then) in branches {
                match value_of(when) {
                    truth if truth.kind == Bool && truth.bits != 0 => return value_of(then),
                    truth if matches!(truth.kind, Bool | Null) => {}
                    _ => return Plain::OTHER,
                }
            }
            value_of(otherwise)
        }
        Op::Convert(inner, Conversion::To(Type::Float)) => match value_of(inner) {
            number if matches!(number.kind, Int | Float) => Plain::float(number.as_f64()),
            other => null_or_other(other),
        },
        Op::Call { function, args, .. } if function.name() == "abs" => match value_of(&args[0]) {
            number if number.kind == Int => number.bits.checked_abs().map_or(Plain::OTHER, Plain::int),
            number if number.kind == Float => Plain::float(number.as_f64().abs()),
            other => null_or_other(other),
        },
        _ => Plain::OTHER,
    }
}

#[inline(always)]
fn null_or_other(value: Plain) -> Plain {
    if value.kind == Null { value } else { Plain::OTHER }
}

#[inline(always)]
fn compare(comparison: Comparison, left: Plain, right: Plain) -> Plain {
    let order = match (left.kind, right.kind) {
        (Int, Int) | (Timestamp, Timestamp) | (Bool, Bool) => Some(left.bits.cmp(&right.bits)),
        (Float, Float) => left.as_f64().partial_cmp(&right.as_f64()),
        // An int that rounds to the float may still differ from it.
        (Int, Float) | (Float, Int) => {
            let is_exact = |order: &Ordering| order.is_ne() || left.as_f64().abs() < 2_f64.powi(53);
            left.as_f64().partial_cmp(&right.as_f64()).filter(is_exact)
        }
        (Other, _) | (_, Other) => None,
        (Null, _) | (_, Null) => return Plain::NULL,
        _ => None,
    };
    order.map_or(Plain::OTHER, |order| Plain::bool(comparison.holds(order)))
}

#[inline(always)]
fn arithmetic(operator: Arithmetic, left: Plain, right: Plain) -> Plain {
    match (left.kind, right.kind) {
        (Int, Int) if operator != Arithmetic::Divide => {
            of_ints(operator, left.bits, right.bits).map_or(Plain::OTHER, Plain::int)
        }
        (Int | Float, Int | Float) => match of_floats(operator, left.as_f64(), right.as_f64()) {
            result if result.is_finite() => Plain::float(result),
            _ => Plain::OTHER,
        },
        (Timestamp, Timestamp) => {
            left.bits.checked_sub(right.bits).map_or(Plain::OTHER, |micros| Plain::float(micros as f64))
        }
        (Other, _) | (_, Other) => Plain::OTHER,
        (Null, _) | (_, Null) => Plain::NULL,
        _ => Plain::OTHER,
    }
}
