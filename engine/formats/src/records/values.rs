//! What the binary formats share in turning their values into Weir's, and JSON into theirs.

use std::borrow::Cow;

use weir_core::event::{
    Micros, Value, bytes, json,
    time_text::{parse_time, shortened},
    zone::is_writable,
};

use super::cursor::{Outcome, invalid};

/// JSON has no NaN or infinity, so they are null in a file as in a message.
#[inline]
pub fn float(number: f64) -> Value<'static> {
    if number.is_finite() { Value::Float(number) } else { Value::Null }
}

#[inline]
pub fn whole(number: i128) -> Value<'static> {
    i64::try_from(number).map_or_else(|_| Value::Json(number.to_string().into()), Value::Int)
}

/// Null for a time outside the years that can be written, which programs use for "never".
#[inline]
pub fn instant(micros: i128) -> Value<'static> {
    Micros::try_from(micros).ok().filter(|time| is_writable(*time)).map_or(Value::Null, Value::Timestamp)
}

/// The digits of `units` times ten to the power of `-scale`.
pub fn scaled(units: i128, scale: usize) -> Value<'static> {
    let digits = format!("{:0>1$}", units.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let sign = if units < 0 { "-" } else { "" };
    Value::Json(format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }).into())
}

pub fn uuid(id: &[u8]) -> String {
    let mut text: String = bytes::hex_digits(id).collect();
    [20, 16, 12, 8].into_iter().for_each(|place| text.insert(place, '-'));
    text
}

/// Begins the next member of an object.
pub fn write_name(name: &str, out: &mut Vec<u8>) {
    json::write_separator(out);
    json::write_string(name, out);
    out.push(b':');
}

/// Makes the JSON value that begins at `start` the name of a member, as keys of maps may be of any type.
pub fn make_name(start: usize, out: &mut Vec<u8>) {
    if out.get(start) != Some(&b'"') {
        let key = out.split_off(start);
        json::write_string(&String::from_utf8_lossy(&key), out);
    }
    out.push(b':');
}

pub fn misfit<T>(value: &str, wanted: &str) -> Outcome<T> {
    invalid(format!("{} is not {wanted}", shortened(value)))
}

/// The text of a JSON string, or any other JSON value as it is written.
pub fn as_text(value: &str) -> Cow<'_, str> {
    if value.starts_with('"') { json::unquote(value) } else { value.into() }
}

pub fn as_whole<T: TryFrom<i128>>(value: &str) -> Outcome<T> {
    let text = as_text(value);
    let of_float = || text.parse().ok().filter(|float: &f64| float.fract() == 0.0 && float.abs() < 9e15);
    match text.parse::<i128>().ok().or_else(|| of_float().map(|float| float as i128)) {
        Some(number) => number.try_into().or_else(|_| misfit(value, "in the range of its type")),
        None => misfit(value, "a whole number"),
    }
}

pub fn as_float(value: &str) -> Outcome<f64> {
    as_text(value).parse().or_else(|_| misfit(value, "a number"))
}

pub fn as_bool(value: &str) -> Outcome<bool> {
    value.parse().or_else(|_| misfit(value, "true or false"))
}

pub fn as_bytes(value: &str) -> Outcome<Vec<u8>> {
    if value.starts_with('"') { Ok(bytes::of_text(&json::unquote(value)).into_owned()) } else { misfit(value, "bytes") }
}

pub fn as_time(value: &str) -> Outcome<Micros> {
    parse_time(&as_text(value)).or_else(|_| misfit(value, "a time"))
}

pub fn as_list(value: &str) -> Outcome<Vec<&str>> {
    if value.starts_with('[') { Ok(json::elements(value).collect()) } else { misfit(value, "a list") }
}

pub fn as_object(value: &str) -> Outcome<Vec<(Cow<'_, str>, &str)>> {
    let members = json::members(value).map(|(name, value)| (json::unquote(name), value));
    if value.starts_with('{') { Ok(members.collect()) } else { misfit(value, "an object") }
}
