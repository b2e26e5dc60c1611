//! What a function's body is given.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Prepared;
use crate::event::{Value, bytes, json};

/// The longest text that a function may make, so that one event cannot exhaust the memory.
const MAX_TEXT_BYTES: usize = 16 << 20;

pub type Values<'a> = SmallVec<[Value<'a>; 4]>;

/// Arguments that already have the types of their parameters. One that was left out reads as empty or zero.
pub struct Args<'a, 'c> {
    pub values: &'c mut [Value<'a>],
    /// The prepared arguments, by position: first the constants, which were prepared once, and then those prepared for
    /// this call.
    pub(super) prepared: [&'c [(usize, Prepared)]; 2],
}

impl<'a> Args<'a, '_> {
    #[inline]
    pub fn has(&self, index: usize) -> bool {
        index < self.values.len()
    }

    #[inline]
    pub fn take(&mut self, index: usize) -> Value<'a> {
        self.values.get_mut(index).map(std::mem::take).unwrap_or_default()
    }

    /// A string, or the text of a list or object.
    #[inline]
    pub fn text(&self, index: usize) -> &str {
        match self.values.get(index) {
            Some(Value::String(text) | Value::Json(text)) => text,
            _ => "",
        }
    }

    pub fn bytes(&self, index: usize) -> Cow<'_, [u8]> {
        bytes::of_text(self.text(index))
    }

    /// An int, or a timestamp's microseconds.
    #[inline]
    pub fn int(&self, index: usize) -> i64 {
        match self.values.get(index) {
            Some(Value::Int(value) | Value::Timestamp(value)) => *value,
            _ => 0,
        }
    }

    /// Any number, or a duration's microseconds.
    #[inline]
    pub fn float(&self, index: usize) -> f64 {
        self.values.get(index).and_then(Value::as_f64).unwrap_or_default()
    }

    #[inline]
    pub fn flag(&self, index: usize) -> bool {
        self.values.get(index) == Some(&Value::Bool(true))
    }

    pub fn elements(&self, index: usize) -> impl Iterator<Item = Value<'_>> {
        json::elements(self.text(index)).map(json::value)
    }

    /// A part of the first argument, sharing its text where that is borrowed.
    #[inline]
    pub fn part(&mut self, pick: impl for<'t> FnOnce(&'t str, &Self) -> Option<&'t str>) -> Value<'a> {
        match self.take(0) {
            Value::String(Cow::Borrowed(text)) => pick(text, self).into(),
            Value::String(Cow::Owned(text)) => pick(&text, self).map(str::to_owned).into(),
            _ => Value::Null,
        }
    }
}

/// Refuses a result of this many bytes if it is too long.
#[inline]
pub fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > MAX_TEXT_BYTES { Err("the result would be longer than 16 MiB".to_owned()) } else { Ok(()) }
}
