//! One value of one event.

use std::{borrow::Cow, cmp::Ordering, fmt};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Micros, Type, decimal, json, time::format_instant};

/// A single value. Text borrows from its column where it can; state keeps `Value<'static>`.
///
/// `==` compares representations. SQL's comparison, under which 1 equals 1.0, is [`Value::compare`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Value<'a> {
    /// No value, or a field that is absent.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A number with decimals.
    Float(f64),
    /// An instant, in microseconds since 1970.
    Timestamp(Micros),
    /// Text.
    String(Cow<'a, str>),
    /// Valid JSON text that no other variant can hold: an object, a list, or a whole number beyond 64 bits.
    Json(Cow<'a, str>),
    /// An exact number.
    Decimal(#[serde(with = "decimal")] decimal::Decimal),
}

impl<'a> Value<'a> {
    /// Resizes `values` to `count` entries, padding with nulls, so that an operator can copy an event's values straight
    /// into its state.
    #[inline(always)]
    #[doc(hidden)]
    pub fn make_room(values: &mut SmallVec<[Value<'a>; 2]>, count: usize) {
        match count.checked_sub(values.len()) {
            Some(0) => {}
            // Unlike `push` and `resize`, `extend` writes each null in place instead of moving it there.
            Some(more) => values.extend((0..more).map(|_| Value::Null)),
            None => values.truncate(count),
        }
    }

    /// Whether it is [`Value::Null`].
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// The value's type, or `None` for null.
    pub fn ty(&self) -> Option<Type> {
        Some(match self {
            Value::Null => return None,
            Value::Bool(_) => Type::Bool,
            Value::Int(_) => Type::Int,
            Value::Float(_) => Type::Float,
            Value::Timestamp(_) => Type::Timestamp,
            Value::String(_) => Type::String,
            Value::Json(_) => Type::Json,
            Value::Decimal(_) => Type::Decimal,
        })
    }

    /// The same value with its own copy of any text, so that it can outlast its batch.
    #[inline]
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Bool(value) => Value::Bool(value),
            Value::Int(value) => Value::Int(value),
            Value::Float(value) => Value::Float(value),
            Value::Timestamp(value) => Value::Timestamp(value),
            Value::Decimal(value) => Value::Decimal(value),
            Value::String(text) => Value::String(Cow::Owned(text.into_owned())),
            Value::Json(text) => Value::Json(Cow::Owned(text.into_owned())),
        }
    }

    /// A copy that shares this value's text.
    #[inline]
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Value::String(text) => Value::String(Cow::Borrowed(text)),
            Value::Json(text) => Value::Json(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    /// Any number, as the nearest float.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Int(value) => Some(*value as f64),
            Value::Float(value) => Some(*value),
            Value::Json(text) => text.parse().ok(),
            Value::Decimal(value) => Some(decimal::as_f64(*value)),
            _ => None,
        }
    }

    /// The text of a string, and `None` for any other value.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// Appends the value as a person reads it, more quickly than formatting does.
    #[inline]
    #[doc(hidden)]
    pub fn write_to(&self, out: &mut String) {
        match self {
            Value::String(text) | Value::Json(text) => out.push_str(text),
            Value::Int(int) => out.push_str(itoa::Buffer::new().format(*int)),
            Value::Float(float) => out.push_str(ryu::Buffer::new().format(*float)),
            other => out.push_str(&other.to_string()),
        }
    }

    /// Orders two values of the same family. Ints and floats compare exactly; NaN is the largest number.
    /// `None` if either is null or they are of different families.
    #[inline]
    pub fn compare(&self, other: &Value<'_>) -> Option<Ordering> {
        Some(match (self, other) {
            (Value::Int(a), Value::Int(b)) | (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => compare_floats(*a, *b),
            (Value::Int(a), Value::Float(b)) => compare_int_to_float(*a, *b),
            (Value::Float(a), Value::Int(b)) => compare_int_to_float(*b, *a).reverse(),
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::String(a), Value::String(b)) => a.as_ref().cmp(b.as_ref()),
            (Value::Decimal(_), _) | (_, Value::Decimal(_)) => return compare_with_decimal(self, other),
            (Value::Json(_), _) | (_, Value::Json(_)) => return compare_with_json(self, other),
            _ => return None,
        })
    }

    /// A total order for sorting: [`Value::compare`] within a family, families in a fixed order, nulls last.
    pub fn total_cmp(&self, other: &Value<'_>) -> Ordering {
        let family = |value: &Value<'_>| match value {
            Value::Bool(_) => 0,
            _ if value.as_f64().is_some() => 1,
            Value::Timestamp(_) => 2,
            Value::String(_) => 3,
            Value::Null => 5,
            _ => 4,
        };
        self.compare(other).unwrap_or_else(|| family(self).cmp(&family(other)))
    }
}

#[inline]
fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

fn compare_int_to_float(int: i64, float: f64) -> Ordering {
    // Equal as floats means that the float is whole, so the digits that rounding lost decide.
    compare_floats(int as f64, float).then_with(|| i128::from(int).cmp(&(float as i128)))
}

fn compare_with_decimal(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    let roughly = compare_floats(a.as_f64()?, b.as_f64()?);
    Some(roughly.then_with(|| decimal::of(a).zip(decimal::of(b)).map_or(Ordering::Equal, |(a, b)| a.cmp(&b))))
}

fn compare_with_json(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    match (a.as_f64(), b.as_f64(), a, b) {
        (Some(x), Some(y), ..) => Some(compare_floats(x, y).then_with(|| {
            // Whole numbers that round to one float have the same sign: their digits decide.
            let digits = |value: &Value<'_>| match value {
                Value::Float(float) => format!("{float:.0}"),
                other => other.to_string(),
            };
            let a = digits(a);
            let b = digits(b);
            let magnitude = a.len().cmp(&b.len()).then_with(|| a.cmp(&b));
            if x < 0.0 { magnitude.reverse() } else { magnitude }
        })),
        (None, None, Value::Json(a), Value::Json(b)) => Some(compare_nested(a, b, 0)),
        _ => None,
    }
}

/// Lists go element by element and objects member by member, so that `[9]` comes before `[10]`.
fn compare_nested(a: &str, b: &str, depth: usize) -> Ordering {
    const DEEPEST: usize = 64;
    let is_nested = |text: &str| text.starts_with(['[', '{']);
    if !is_nested(a) || !is_nested(b) {
        return json::value(a).total_cmp(&json::value(b));
    }
    if depth == DEEPEST || a.as_bytes()[0] != b.as_bytes()[0] {
        return json::compact(a).cmp(&json::compact(b));
    }
    let pieces = |text| json::elements(text).chain(json::members(text).flat_map(|(name, value)| [name, value]));
    let mut orders = pieces(a).zip(pieces(b)).map(|(a, b)| compare_nested(a, b, depth + 1));
    orders.find(|order| order.is_ne()).unwrap_or_else(|| pieces(a).count().cmp(&pieces(b).count()))
}

/// The value as a person reads it: text without quotes, timestamps in RFC 3339.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => value.fmt(f),
            Value::Int(value) => value.fmt(f),
            Value::Decimal(value) => value.fmt(f),
            Value::Float(value) => f.write_str(ryu::Buffer::new().format(*value)),
            Value::Timestamp(time) => f.write_str(&format_instant(*time)),
            Value::String(text) | Value::Json(text) => f.write_str(text),
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Value::Bool(value)
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Value::Int(value)
    }
}

impl From<f64> for Value<'_> {
    fn from(value: f64) -> Self {
        Value::Float(value)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::String(Cow::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::String(Cow::Owned(text))
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_compare_without_losing_digits() {
        let two_53 = 9_007_199_254_740_992_i64;
        assert_eq!(Value::Int(two_53 + 1).compare(&Value::Float(two_53 as f64)), Some(Ordering::Greater));
        assert_eq!(Value::Int(i64::MAX).compare(&Value::Float(i64::MAX as f64)), Some(Ordering::Less));
        assert_eq!(Value::Int(1).compare(&Value::Float(1.0)), Some(Ordering::Equal));
        let huge = |text: &'static str| Value::Json(text.into());
        assert_eq!(huge("-100000000000000000001").compare(&huge("-100000000000000000000")), Some(Ordering::Less));
        assert_eq!(Value::Int(1).compare(&"1".into()), None);
    }
}
