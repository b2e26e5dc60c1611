//! Reads and writes pieces of JSON text.
//!
//! The readers take text that a decoder has already validated. Other text gives unspecified pieces, never a panic.

use std::{borrow::Cow, ops::Range};

use super::{Value, are_same_bytes, flat_object::FlatObject, writing};

/// The value that a piece of JSON text stands for.
#[inline(always)]
pub fn value(text: &str) -> Value<'_> {
    match text.as_bytes().first() {
        None | Some(b'n') => Value::Null,
        Some(b't') => Value::Bool(true),
        Some(b'f') => Value::Bool(false),
        Some(b'"') => Value::String(unquote(text)),
        Some(b'{' | b'[') => Value::Json(Cow::Borrowed(text)),
        _ => text.parse().map_or_else(|_| other_number(text), Value::Int),
    }
}

fn other_number(text: &str) -> Value<'_> {
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return Value::Json(Cow::Borrowed(text));
    }
    fast_float2::parse(text).map_or(Value::Null, Value::Float)
}

/// Whether writing the [`value`] of this text is sure to give the same text.
#[inline]
pub fn is_as_written(text: &str) -> bool {
    match text.as_bytes() {
        [b'"', rest @ ..] => !has_escape(rest),
        [b'{' | b'[' | b't' | b'f', ..] => true,
        [b'-', b'0', ..] | [b'0', _, ..] => false,
        digits => digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-'),
    }
}

/// Where the first of some bytes lies, from `at` on, or else the length. It looks at a word at a time, since pieces
/// of JSON are mostly too short for anything wider to pay.
#[inline(always)]
fn position_of<const N: usize>(sought: [u8; N], bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let first_in = |word: u64| {
        let zeros = |word: u64| word.wrapping_sub(ONES) & !word;
        let found = sought.iter().fold(0, |found, byte| found | zeros(word ^ (ONES * u64::from(*byte)))) & ONES << 7;
        (found != 0).then_some(found.trailing_zeros() as usize / 8)
    };
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        if let Some(place) = first_in(u64::from_le_bytes(*word)) {
            return at + place;
        }
        at += 8;
    }
    let left = bytes.len().saturating_sub(at);
    let place = match bytes.last_chunk() {
        _ if left == 0 => None,
        Some(word) => first_in(u64::from_le_bytes(*word) >> (8 * (8 - left))),
        None => bytes[at..].iter().position(|byte| sought.contains(byte)),
    };
    place.map_or(bytes.len(), |place| at + place)
}

#[inline(always)]
fn has_escape(bytes: &[u8]) -> bool {
    position_of([b'\\'], bytes, 0) < bytes.len()
}

/// The content of a quoted string. Half a surrogate pair becomes U+FFFD.
#[inline(always)]
pub fn unquote(quoted: &str) -> Cow<'_, str> {
    let content = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
    if has_escape(quoted.as_bytes()) { Cow::Owned(unescaped(content)) } else { Cow::Borrowed(content) }
}

fn unescaped(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        let mut units = Vec::new();
        while let Some(unit) = rest.strip_prefix("\\u").and_then(|hex| u16::from_str_radix(hex.get(..4)?, 16).ok()) {
            units.push(unit);
            rest = &rest[6..];
        }
        if units.is_empty() {
            let mut chars = rest[1..].chars();
            text.extend(chars.next().map(|escaped| match escaped {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\u{8}',
                'f' => '\u{c}',
                other => other,
            }));
            rest = chars.as_str();
        }
        text.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
    }
    text.push_str(rest);
    text
}

/// The members of an object, as quoted name and value text. Nothing for any other value.
#[inline]
pub fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut pieces = Pieces::inside(object, b'{');
    std::iter::from_fn(move || Some((pieces.next()?, pieces.next()?)))
}

/// The text of one member's value. If the name repeats, the last one counts.
pub fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let mut found = [None];
    find_members(object, &[name], &mut found);
    found[0]
}

/// Finds several members in one walk, as [`member`] finds each. The place of one that is missing stays as it is.
#[inline]
pub fn find_members<'a>(object: &'a str, names: &[impl AsRef<str>], found: &mut [Option<&'a str>]) {
    if let Some(flat) = FlatObject::of(object, names) {
        for (name, found) in names.iter().zip(found) {
            if let Some(at) = flat.after_name(name.as_ref()) {
                *found = Pieces { text: object, at, met_escape: false }.next();
            }
        }
        return;
    }
    let mut pieces = Pieces::inside(object, b'{');
    while let Some(key) = pieces.next_place() {
        let unescaped = pieces.met_escape.then(|| unquote(object.get(key.clone()).unwrap_or_default()));
        let plain = object.as_bytes().get(key.start + 1..key.end - 1).unwrap_or_default();
        let key = unescaped.as_ref().map_or(plain, |key| key.as_bytes());
        let Some(value) = pieces.next_place() else { return };
        if let Some(place) = names.iter().position(|name| are_same_bytes(name.as_ref().as_bytes(), key)) {
            found[place] = object.get(value);
        }
    }
}

/// The object without the named members.
pub fn without_members(object: &str, names: &[String]) -> String {
    let mut kept = String::from("{");
    for (name, value) in members(object).filter(|(name, _)| !names.iter().any(|dropped| *dropped == unquote(name))) {
        kept.extend([if kept.len() > 1 { "," } else { "" }, name, ":", value]);
    }
    kept + "}"
}

/// The text of each element of a list. Nothing for any other value.
#[inline]
pub fn elements(list: &str) -> impl Iterator<Item = &str> {
    Pieces::inside(list, b'[')
}

/// The text without the white space between its tokens.
pub fn compact(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| byte.is_ascii_whitespace()) {
        return Cow::Borrowed(text);
    }
    let mut compact = String::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let (between, from_quote) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        compact.extend(between.split_ascii_whitespace());
        let (string, after) = from_quote.split_at(string_end(from_quote.as_bytes(), 0).0);
        compact.push_str(string);
        rest = after;
    }
    Cow::Owned(compact)
}

/// The names and values directly inside an object or list.
struct Pieces<'a> {
    text: &'a str,
    at: usize,
    /// Whether the last string has a backslash.
    met_escape: bool,
}

impl<'a> Pieces<'a> {
    #[inline(always)]
    fn inside(text: &'a str, opening: u8) -> Self {
        let rest = text.trim_ascii_start();
        let at = if rest.as_bytes().first() == Some(&opening) { text.len() - rest.len() + 1 } else { text.len() };
        Pieces { text, at, met_escape: false }
    }

    #[inline(always)]
    fn next_place(&mut self) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.at)?, b',' | b':' | b' ' | b'\t' | b'\r' | b'\n') {
            self.at += 1;
        }
        let start = self.at;
        match bytes[start] {
            b'"' => (self.at, self.met_escape) = string_end(bytes, start),
            b'}' | b']' => return None,
            b'{' | b'[' => self.at = nested_end(bytes, start),
            _ => {
                self.at = position_of([b',', b'}', b']'], bytes, start);
                while bytes[self.at - 1].is_ascii_whitespace() && self.at > start + 1 {
                    self.at -= 1;
                }
            }
        }
        Some(start..self.at)
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        self.text.get(self.next_place()?)
    }
}

/// Where the string that opens at `start` ends, and whether it has a backslash.
#[inline(always)]
fn string_end(bytes: &[u8], start: usize) -> (usize, bool) {
    let mut at = start + 1;
    let mut met_escape = false;
    loop {
        at = position_of([b'"', b'\\'], bytes, at);
        match bytes.get(at) {
            Some(b'"') => return (at + 1, met_escape),
            Some(_) => at += 2,
            None => return (bytes.len(), met_escape),
        }
        met_escape = true;
    }
}

fn nested_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start;
    let mut depth = 0_usize;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at).0 - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return at + 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    bytes.len()
}

/// Appends `text` in quotes, escaped.
#[inline]
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    let is_special = |byte: u8| byte < 0x20 || byte == b'"' || byte == b'\\';
    out.push(b'"');
    // No early exit, so that the scan is vectorised.
    if text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        for byte in text.bytes() {
            match byte {
                b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
                b'\n' => out.extend_from_slice(b"\\n"),
                b'\r' => out.extend_from_slice(b"\\r"),
                b'\t' => out.extend_from_slice(b"\\t"),
                ..0x20 => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
                _ => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
}

/// As [`value`], except that a number for a `decimal` field keeps its digits, of which a float would drop some.
#[inline]
pub fn value_for(text: &str, ty: super::Type) -> Value<'_> {
    match value(text) {
        Value::Float(_) if ty == super::Type::Decimal => Value::Json(text.into()),
        other => other,
    }
}

/// Appends a value as JSON. Timestamps become RFC 3339 strings; JSON has no NaN or infinity, so those become null.
#[inline]
pub fn write_value(value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Value::Int(value) => writing::write_int(*value, out),
        Value::Float(value) if value.is_finite() => writing::write_float(*value, out),
        Value::Null | Value::Float(_) => out.extend_from_slice(b"null"),
        Value::Timestamp(time) => {
            out.push(b'"');
            writing::write_instant(*time, out);
            out.push(b'"');
        }
        Value::String(text) => write_string(text, out),
        Value::Json(text) => out.extend_from_slice(text.as_bytes()),
        Value::Decimal(exact) => out.extend_from_slice(exact.to_string().as_bytes()),
    }
}

/// A value as JSON text.
pub fn text_of(value: &Value<'_>) -> String {
    written(|out| write_value(value, out))
}

/// A list of values.
pub fn list_of<'a>(values: impl IntoIterator<Item = Value<'a>>) -> Value<'static> {
    Value::Json(Cow::Owned(written(|out| {
        out.push(b'[');
        for value in values {
            write_separator(out);
            write_value(&value, out);
        }
        out.push(b']');
    })))
}

/// An object of named values.
pub fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Value<'static> {
    Value::Json(Cow::Owned(written(|out| {
        out.push(b'{');
        for (name, value) in members {
            write_separator(out);
            write_string(name, out);
            out.push(b':');
            write_value(&value, out);
        }
        out.push(b'}');
    })))
}

/// Appends a comma unless the object or list has just been opened.
#[inline]
pub fn write_separator(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'{' | b'[')) {
        out.push(b',');
    }
}

/// The text that `write` appends to an empty buffer.
pub fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8(out).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_their_exact_text() {
        let object = r#"{ "a" : [1, {"]": "\""}], "b\u00e9":1e3 ,"a":123456789012345678901234567890}"#;
        assert_eq!(members(object).next(), Some((r#""a""#, r#"[1, {"]": "\""}]"#)));
        assert_eq!(member(object, "bé").map(value), Some(Value::Float(1000.0)));
        assert_eq!(member(object, "a").map(value), Some(Value::Json("123456789012345678901234567890".into())));
        assert_eq!(elements("[ null,\"x y\" , [] ]").collect::<Vec<_>>(), ["null", "\"x y\"", "[]"]);
        assert_eq!(compact("[ null,\"x y\" , [] ]"), "[null,\"x y\",[]]");
    }

    #[test]
    fn searching_by_words_finds_what_searching_by_bytes_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes: Vec<u8> =
                (0..random.usize(..30)).map(|_| random.choice(*b"\"\\#]aaaaaa\x01\xa2").unwrap()).collect();
            let from = random.usize(..=bytes.len() + 1);
            let expected = (from..bytes.len()).find(|at| b"\"\\".contains(&bytes[*at])).unwrap_or(bytes.len());
            assert_eq!(position_of([b'"', b'\\'], &bytes, from), expected, "{bytes:?} from {from}");
        }
    }

    #[test]
    fn strings_survive_writing_and_reading() {
        let text = "tab\t \"quoted\" \\ \u{1} é 😀";
        let quoted = text_of(&text.into());
        assert_eq!(serde_json::from_str::<String>(&quoted).unwrap(), text);
        assert_eq!(unquote(&quoted), text);
        assert_eq!(unquote(r#""\ud83d\ude00 \ud83d \/""#), "😀 \u{fffd} /");
    }
}
