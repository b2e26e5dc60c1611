//! Turns a value of one type into another, for `cast` and for `json` operands.

use std::borrow::Cow;

use crate::{
    event::{Micros, Type, Value, bytes, decimal, json, time::format_instant, time_text::parse_instant},
    expr::term::Ty,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// `cast`: what doesn't convert is an error.
    To(Type),
    /// For `try_cast`: a value that doesn't convert becomes null.
    OrNull(Type),
    /// For a comparison with this type: a value that doesn't convert stays as it is. `Float` stands for any number.
    IfPossible(Type),
    /// Converts to an int or a float, whichever the value is.
    Number,
    /// Converts to an int. A value with decimals is refused rather than rounded.
    Whole,
    /// Checks that it is a list, reading text as JSON.
    List,
}

impl Conversion {
    #[inline]
    pub fn apply(self, value: Value<'_>) -> Result<Value<'_>, String> {
        let converted = match (self, &value) {
            (_, Value::Null)
            | (
                Conversion::Number | Conversion::IfPossible(Type::Float),
                Value::Int(_) | Value::Float(_) | Value::Decimal(_),
            )
            | (Conversion::Whole, Value::Int(_)) => return Ok(value),
            (Conversion::List, Value::Json(text)) if text.starts_with('[') => return Ok(value),
            (Conversion::List, Value::String(text)) if text.trim_start().starts_with('[') => read_json(text),
            (Conversion::List, _) => None,
            (Conversion::Number | Conversion::IfPossible(Type::Float), _) => number(&value),
            (Conversion::Whole, _) => cast(&value, Type::Int).filter(|int| {
                number(&value).is_some_and(|exact| exact.compare(int).is_some_and(|order| order.is_eq()))
            }),
            (Conversion::To(ty) | Conversion::OrNull(ty) | Conversion::IfPossible(ty), _) => match value {
                _ if value.ty() == Some(ty) => return Ok(value),
                Value::Json(text) if ty == Type::String => return Ok(Value::String(text)),
                _ => cast(&value, ty),
            },
        };
        match (converted, self) {
            (Some(converted), _) => Ok(converted),
            (None, Conversion::OrNull(_)) => Ok(Value::Null),
            (None, Conversion::IfPossible(_)) => Ok(value),
            (None, Conversion::To(ty)) => Err(unreadable(&value, &Ty::Of(ty).to_string())),
            (None, Conversion::Number) => Err(unreadable(&value, "a number")),
            (None, Conversion::Whole) => Err(unreadable(&value, "a whole number")),
            (None, Conversion::List) => Err(unreadable(&value, "a list")),
        }
    }
}

#[cold]
fn unreadable(value: &Value<'_>, wanted: &str) -> String {
    format!("cannot read {} as {wanted}", quoted(value))
}

/// A value as it would be written in an expression, cut short if long.
pub fn quoted(value: &Value<'_>) -> String {
    const LONGEST: usize = 60;
    let mut text = value.to_string();
    if let Some((end, _)) = text.char_indices().nth(LONGEST) {
        text.replace_range(end.., "…");
    }
    if matches!(value, Value::String(_)) { format!("'{text}'") } else { text }
}

fn cast(value: &Value<'_>, to: Type) -> Option<Value<'static>> {
    match (to, value) {
        (Type::String, _) => Some(value.to_string().into()),
        (Type::Bytes, _) => bytes::converted(value),
        (Type::Int, Value::Bool(value)) => Some(Value::Int(i64::from(*value))),
        (Type::Decimal, Value::Bool(value)) => Some(Value::Decimal(u8::from(*value).into())),
        (Type::Decimal, _) => decimal::of(value).map(Value::Decimal),
        (Type::Int, Value::Decimal(exact)) => i64::try_from(exact.trunc().mantissa()).ok().map(Value::Int),
        (Type::Int, _) => match number(value)? {
            Value::Float(float) => truncated(float).map(Value::Int),
            int @ Value::Int(_) => Some(int),
            _ => None,
        },
        (Type::Float, Value::Bool(value)) => Some(Value::Float(f64::from(*value))),
        (Type::Float, _) => number(value)?.as_f64().filter(|float| float.is_finite()).map(Value::Float),
        (Type::Bool, Value::String(text)) => {
            let is_one_of = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
            let is_true = is_one_of(["true", "t", "yes", "y", "on", "1"]);
            (is_true || is_one_of(["false", "f", "no", "n", "off", "0"])).then_some(Value::Bool(is_true))
        }
        (Type::Bool, _) => value.as_f64().map(|number| Value::Bool(number != 0.0)),
        (Type::Timestamp, _) => read_time(value).and_then(instant),
        (Type::Json, Value::Timestamp(time)) => Some(format_instant(*time).into()),
        (Type::Json, Value::String(text)) => read_json(text),
        (Type::Json, _) => Some(value.clone().into_owned()),
    }
}

/// The instant of any common spelling of a time, or of an epoch number in whichever unit suits its size.
pub fn read_time(value: &Value<'_>) -> Option<Micros> {
    let zone = &jiff::tz::TimeZone::UTC;
    match value {
        Value::String(text) => parse_instant(text, zone).ok(),
        number => parse_instant(&number.as_f64().map(|_| number.to_string())?, zone).ok(),
    }
}

fn number(value: &Value<'_>) -> Option<Value<'static>> {
    match value {
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) => Some(value.clone().into_owned()),
        Value::String(text) | Value::Json(text) => {
            let text = text.trim();
            let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
            if let Ok(int) = text.parse() {
                Some(Value::Int(int))
            } else if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                Some(Value::Json(Cow::Owned([sign, digits.trim_start_matches('0')].concat())))
            } else {
                fast_float2::parse(text).ok().filter(|float: &f64| float.is_finite()).map(Value::Float)
            }
        }
        _ => None,
    }
}

fn read_json(text: &str) -> Option<Value<'static>> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    Some(json::value(&json::compact(text)).into_owned())
}

/// The whole part of a float, if an int can hold it.
#[inline]
pub fn truncated(float: f64) -> Option<i64> {
    (float >= i64::MIN as f64 && float < i64::MAX as f64).then_some(float as i64)
}

/// The timestamp, if it lies in the years that can be written.
#[inline]
pub fn instant(time: Micros) -> Option<Value<'static>> {
    crate::event::zone::is_writable(time).then_some(Value::Timestamp(time))
}
