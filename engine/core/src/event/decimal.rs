//! Exact decimal numbers, for money. They have up to 28 digits, and each value keeps its own number of decimals.

pub use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;

/// Reads a number with or without an exponent. `None` if that would lose a digit.
pub fn parse(text: &str) -> Option<Decimal> {
    let text = Some(text.trim()).filter(|text| !text.contains('_'))?;
    if text.contains(['e', 'E']) { Decimal::from_scientific(text).ok() } else { Decimal::from_str_exact(text).ok() }
}

/// A number or a text as a decimal. A float counts as the shortest decimal that stands for it, so 0.1 is exactly that.
pub fn of(value: &Value<'_>) -> Option<Decimal> {
    match value {
        Value::Decimal(decimal) => Some(*decimal),
        Value::Int(int) => Some((*int).into()),
        Value::Float(float) => parse(ryu::Buffer::new().format(*float)).map(|decimal| decimal.normalize()),
        Value::String(text) | Value::Json(text) => parse(text),
        _ => None,
    }
}

/// The nearest float.
pub fn as_f64(decimal: Decimal) -> f64 {
    // A quotient of two floats that are exact is rounded rightly.
    if decimal.mantissa().unsigned_abs() < 1 << 53 && decimal.scale() <= 22 {
        return decimal.mantissa() as f64 / 10_u128.pow(decimal.scale()) as f64;
    }
    decimal.to_string().parse().unwrap_or(f64::NAN)
}

/// How far a decimal is from what its nearest float stands for.
pub fn lost_as_float(decimal: Decimal) -> f64 {
    of(&Value::Float(as_f64(decimal))).and_then(|near| decimal.checked_sub(near)).map_or(0.0, as_f64)
}

/// The int or the float that equals a decimal, or else its digits.
pub fn as_plain_number(decimal: Decimal) -> Value<'static> {
    let decimal = decimal.normalize();
    match i64::try_from(decimal.mantissa()) {
        Ok(int) if decimal.scale() == 0 => Value::Int(int),
        _ if decimal.scale() > 0 && lost_as_float(decimal) == 0.0 => Value::Float(as_f64(decimal)),
        _ => Value::Json(decimal.to_string().into()),
    }
}

/// The sum, unless it has too many digits. The library would round it then.
pub fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    a.checked_add(b).and_then(|sum| with_decimals(sum, a.scale().max(b.scale())))
}

/// The product, unless it has too many digits.
pub fn multiply(a: Decimal, b: Decimal) -> Option<Decimal> {
    a.checked_mul(b).and_then(|product| with_decimals(product, a.scale() + b.scale()))
}

/// A number padded with zeros to so many decimals, if it has room for them.
pub fn with_decimals(mut decimal: Decimal, decimals: u32) -> Option<Decimal> {
    decimal.rescale(decimals.min(Decimal::MAX_SCALE));
    decimal.set_sign_positive(decimal.is_sign_positive() || decimal.is_zero());
    (decimal.scale() == decimals).then_some(decimal)
}

pub(crate) fn serialize<S: Serializer>(decimal: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    (decimal.mantissa(), decimal.scale()).serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
    let (digits, decimals) = Deserialize::deserialize(deserializer)?;
    Decimal::try_from_i128_with_scale(digits, decimals).map_err(serde::de::Error::custom)
}
