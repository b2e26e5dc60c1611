//! Values of the type `bytes`.
//!
//! They are held as they are written: `\x` and two hexadecimal digits a byte, as in PostgreSQL. That text is equal and
//! sorts just as the bytes do, so keys, state and journals need no form of their own for them.

use std::borrow::Cow;

use super::Value;

const PREFIX: &str = "\\x";

/// Two digits for each byte.
pub fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[usize::from(digit)].into())
}

/// How these bytes are written.
pub fn spelled(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(PREFIX.len() + 2 * bytes.len());
    text.push_str(PREFIX);
    text.extend(hex_digits(bytes));
    text
}

pub fn value(bytes: &[u8]) -> Value<'static> {
    spelled(bytes).into()
}

/// The bytes that hexadecimal digits stand for.
pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_bytes().as_chunks::<2>() else { return None };
    let digit = |letter: u8| char::from(letter).to_digit(16);
    pairs.iter().map(|[high, low]| Some((digit(*high)? << 4 | digit(*low)?) as u8)).collect()
}

/// The bytes that [`spelled`] would write as this text.
pub fn parse(text: &str) -> Option<Vec<u8>> {
    from_hex(text.strip_prefix(PREFIX)?)
}

/// What a text converts to: the bytes that it spells, or else its own in UTF-8.
pub fn of_text(text: &str) -> Cow<'_, [u8]> {
    parse(text).map_or(text.as_bytes().into(), Cow::Owned)
}

/// Text, or a list of numbers from 0 to 255, as a `bytes` value.
pub fn converted(from: &Value<'_>) -> Option<Value<'static>> {
    match from {
        Value::String(text) => Some(value(&of_text(text))),
        Value::Json(list) => Some(value(&serde_json::from_str::<Vec<u8>>(list).ok()?)),
        _ => None,
    }
}

/// Bytes as the text that they are in UTF-8, and otherwise as they are spelled. No two give the same text.
pub fn text_or_spelled(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') && !text.starts_with(PREFIX) => text.into(),
        _ => spelled(bytes).into(),
    }
}

#[test]
fn bytes_that_are_not_text_stay_distinct() {
    let all: [&[u8]; 6] = ["é 1".as_bytes(), &5_u64.to_be_bytes(), &128_u64.to_be_bytes(), b"\x80", br"\x80", b"0x80"];
    let expected = ["é 1", r"\x0000000000000005", r"\x0000000000000080", r"\x80", r"\x5c783830", "0x80"];
    assert_eq!(all.map(text_or_spelled), expected);
}
