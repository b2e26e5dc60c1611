//! What the operators do to single values.

use std::{borrow::Cow, cmp::Ordering};

use super::{convert, quoted};
use crate::{
    event::{Value, decimal, json},
    expr::{Arithmetic, Comparison, Dialect},
};

/// The value of a piece of some JSON text, sharing the text if that is borrowed.
pub fn json_part<'a>(text: Cow<'a, str>, pick: impl FnOnce(&str) -> Option<&str>) -> Value<'a> {
    match text {
        Cow::Borrowed(text) => pick(text).map_or(Value::Null, json::value),
        Cow::Owned(text) => pick(&text).map_or(Value::Null, |part| json::value(part).into_owned()),
    }
}

#[inline]
pub fn are_equal(left: &Value<'_>, right: &Value<'_>) -> bool {
    order(left, right) == Some(Ordering::Equal)
}

/// Orders two values. A bool can be compared with the int 1 or 0 that stands for it.
#[inline]
fn order(left: &Value<'_>, right: &Value<'_>) -> Option<Ordering> {
    left.compare(right).or_else(|| match (left, right) {
        (Value::Bool(truth), Value::Int(digit @ 0..=1)) => Some(i64::from(*truth).cmp(digit)),
        (Value::Int(digit @ 0..=1), Value::Bool(truth)) => Some(digit.cmp(&i64::from(*truth))),
        _ => None,
    })
}

/// Compares two values, giving `None` if either is null. Values of different families are unequal, and have no order.
#[inline]
pub fn compare(comparison: Comparison, left: &Value<'_>, right: &Value<'_>) -> Result<Option<bool>, String> {
    match (order(left, right), comparison) {
        (Some(order), _) => Ok(Some(comparison.holds(order))),
        _ if left.is_null() || right.is_null() => Ok(None),
        (_, Comparison::Equal | Comparison::NotEqual) => Ok(Some(comparison == Comparison::NotEqual)),
        _ => Err(format!("cannot compare {} with {}", quoted(left), quoted(right))),
    }
}

/// Compares as [`compare`] does, except that in EPL, as in Java, NaN is neither less nor more than anything.
#[inline]
pub fn compare_in(
    dialect: Dialect,
    comparison: Comparison,
    left: &Value<'_>,
    right: &Value<'_>,
) -> Result<Option<bool>, String> {
    let is_nan = |value: &Value<'_>| matches!(value, Value::Float(float) if float.is_nan());
    let is_unordered = || dialect == Dialect::Epl && comparison.is_ordering() && (is_nan(left) || is_nan(right));
    Ok(compare(comparison, left, right)?.map(|holds| holds && !is_unordered()))
}

#[inline]
pub fn arithmetic(
    operator: Arithmetic,
    left: &Value<'_>,
    right: &Value<'_>,
    dialect: Dialect,
) -> Result<Value<'static>, String> {
    let result = match (left, right) {
        (Value::Null, _) | (_, Value::Null) => Some(Value::Null),
        (Value::Int(_), Value::Int(0)) if operator == Arithmetic::Remainder => Some(Value::Null),
        (Value::Int(a), Value::Int(b)) if operator != Arithmetic::Divide => of_ints(operator, *a, *b).map(Value::Int),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.checked_sub(*b).map(|micros| Value::Float(micros as f64)),
        (Value::Timestamp(time), Value::Float(micros)) | (Value::Float(micros), Value::Timestamp(time)) => {
            let moved = convert::truncated(micros.round()).and_then(|micros| of_ints(operator, *time, micros));
            moved.and_then(convert::instant)
        }
        (Value::Decimal(_), Value::Decimal(_) | Value::Int(_)) | (Value::Int(_), Value::Decimal(_))
            if operator != Arithmetic::Divide =>
        {
            of_decimals(operator, left, right)
        }
        (Value::Json(_), Value::Json(_) | Value::Int(_)) | (Value::Int(_), Value::Json(_))
            if operator != Arithmetic::Divide =>
        {
            of_big_ints(operator, left, right)
        }
        _ => left.as_f64().zip(right.as_f64()).and_then(|(a, b)| checked_floats(operator, a, b, dialect)),
    };
    result.ok_or_else(|| overflow(operator, left, right))
}

#[cold]
fn overflow(operator: Arithmetic, left: &Value<'_>, right: &Value<'_>) -> String {
    format!("{} {} {} overflows", quoted(left), operator.symbol(), quoted(right))
}

/// Integer arithmetic. It gives `None` on overflow, on `% 0`, and for `/`, which is done in floats.
#[inline]
pub fn of_ints(operator: Arithmetic, a: i64, b: i64) -> Option<i64> {
    match operator {
        Arithmetic::Add => a.checked_add(b),
        Arithmetic::Subtract => a.checked_sub(b),
        Arithmetic::Multiply => a.checked_mul(b),
        Arithmetic::Remainder => (b != 0).then(|| a.wrapping_rem(b)),
        Arithmetic::Divide => None,
    }
}

#[inline]
pub fn of_floats(operator: Arithmetic, a: f64, b: f64) -> f64 {
    match operator {
        Arithmetic::Add => a + b,
        Arithmetic::Subtract => a - b,
        Arithmetic::Multiply => a * b,
        Arithmetic::Divide => a / b,
        Arithmetic::Remainder => a % b,
    }
}

#[inline]
fn checked_floats(operator: Arithmetic, a: f64, b: f64, dialect: Dialect) -> Option<Value<'static>> {
    let result = of_floats(operator, a, b);
    if result.is_finite() || dialect == Dialect::Epl {
        Some(Value::Float(result))
    } else if b == 0.0 && matches!(operator, Arithmetic::Divide | Arithmetic::Remainder) {
        Some(Value::Null)
    } else {
        (!a.is_finite() || !b.is_finite()).then_some(Value::Float(result))
    }
}

fn of_decimals(operator: Arithmetic, left: &Value<'_>, right: &Value<'_>) -> Option<Value<'static>> {
    let a = decimal::of(left)?;
    let b = decimal::of(right)?;
    let result = match operator {
        Arithmetic::Add => decimal::add(a, b),
        Arithmetic::Subtract => decimal::add(a, -b),
        Arithmetic::Multiply => decimal::multiply(a, b),
        _ if b.is_zero() => return Some(Value::Null),
        _ => a.checked_rem(b),
    };
    result.map(Value::Decimal)
}

/// Whole numbers that came with more than 64 bits keep their digits, up to 128.
fn of_big_ints(operator: Arithmetic, left: &Value<'_>, right: &Value<'_>) -> Option<Value<'static>> {
    let a = left.to_string().parse::<i128>().ok()?;
    let b = right.to_string().parse::<i128>().ok()?;
    let result = match operator {
        Arithmetic::Add => a.checked_add(b)?,
        Arithmetic::Subtract => a.checked_sub(b)?,
        Arithmetic::Multiply => a.checked_mul(b)?,
        _ if b == 0 => return Some(Value::Null),
        _ => a.wrapping_rem(b),
    };
    Some(json::value(&result.to_string()).into_owned())
}
