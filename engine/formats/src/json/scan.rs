//! Checks JSON values and finds their ends, without decoding them. A value never runs past a line feed.

use weir_core::event::Type;

use crate::{
    digits::any_int_at,
    limits::NESTING,
    words::{find_in_json_string, skip_digits},
};

/// A set of kinds of value.
pub type Classes = u16;

pub const NULL: Classes = 1;
pub const BOOL: Classes = 1 << 1;
/// A whole number that a float holds exactly.
pub const INT: Classes = 1 << 2;
/// Any other whole number of 64 bits.
pub const LONG: Classes = 1 << 3;
/// A whole number beyond 64 bits.
pub const HUGE: Classes = 1 << 4;
pub const FLOAT: Classes = 1 << 5;
/// A string without escapes.
pub const PLAIN: Classes = 1 << 6;
pub const ESCAPED: Classes = 1 << 7;
pub const OBJECT: Classes = 1 << 8;
pub const LIST: Classes = 1 << 9;
pub const ANY: Classes = Classes::MAX;

/// The values that are of this type as they stand.
pub fn classes_of(ty: Type) -> Classes {
    NULL | match ty {
        Type::Bool => BOOL,
        Type::Int => INT | LONG,
        Type::Float => INT | LONG | HUGE | FLOAT,
        Type::String => PLAIN | ESCAPED,
        Type::Timestamp | Type::Decimal | Type::Bytes => 0,
        Type::Json => ANY,
    }
}

/// The narrowest type that holds all these values with every digit. `None` if they are all null.
pub fn type_of(classes: Classes) -> Option<Type> {
    let holds = |ty: &Type| classes & !classes_of(*ty) == 0 && (*ty != Type::Float || classes & (LONG | HUGE) == 0);
    [Type::Bool, Type::Int, Type::Float, Type::String, Type::Json]
        .into_iter()
        .find(holds)
        .filter(|_| classes & !NULL != 0)
}

/// Whether the text is exactly one value, on one line.
pub fn is_valid(text: &str) -> bool {
    value(text.as_bytes(), 0, 0).is_some_and(|(end, _)| end == text.len())
}

pub fn is_object(text: &str) -> bool {
    text.starts_with('{') && is_valid(text)
}

#[inline]
pub fn skip_blanks(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\t' | b'\r')) {
        at += 1;
    }
    at
}

/// The end and class of the value that starts at `at`, inside `depth` lists and objects.
#[inline(always)]
pub fn value(bytes: &[u8], at: usize, depth: usize) -> Option<(usize, Classes)> {
    match *bytes.get(at)? {
        b'"' => string(bytes, at),
        b'0'..=b'9' => number(bytes, at, at),
        _ => other_value(bytes, at, depth),
    }
}

fn other_value(bytes: &[u8], at: usize, depth: usize) -> Option<(usize, Classes)> {
    let word = |word: &[u8], class| bytes[at..].starts_with(word).then_some((at + word.len(), class));
    match bytes[at] {
        b'-' => number(bytes, at, at + 1),
        b't' => word(b"true", BOOL),
        b'f' => word(b"false", BOOL),
        b'n' => word(b"null", NULL),
        b'{' if depth < NESTING => Some((object(bytes, at, depth, |_, _, _| {})?, OBJECT)),
        b'[' if depth < NESTING => Some((list(bytes, at, depth, |_, _| {})?, LIST)),
        _ => None,
    }
}

#[inline(always)]
fn string(bytes: &[u8], start: usize) -> Option<(usize, Classes)> {
    let mut at = start + 1;
    let mut class = PLAIN;
    loop {
        at = find_in_json_string(bytes, at);
        match *bytes.get(at)? {
            b'"' => return Some((at + 1, class)),
            b'\\' => (at, class) = (escape_end(bytes, at)?, ESCAPED),
            _ => return None,
        }
    }
}

fn escape_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at + 1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(at + 2),
        b'u' => bytes.get(at + 2..at + 6)?.iter().all(u8::is_ascii_hexdigit).then_some(at + 6),
        _ => None,
    }
}

#[inline(always)]
fn number(bytes: &[u8], start: usize, first_digit: usize) -> Option<(usize, Classes)> {
    let some_digits = |at| Some(skip_digits(bytes, at)).filter(|end| *end > at);
    let whole_end = some_digits(first_digit)?;
    let digits = whole_end - first_digit;
    if digits > 1 && bytes[first_digit] == b'0' {
        return None;
    }
    let mut end = whole_end;
    if bytes.get(end) == Some(&b'.') {
        end = some_digits(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = some_digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    let class = match digits {
        _ if end > whole_end => FLOAT,
        ..16 => INT,
        16..19 => class_of_int(any_int_at(bytes, start..end)),
        _ => str::from_utf8(&bytes[start..end]).ok().and_then(|text| text.parse().ok()).map_or(HUGE, class_of_int),
    };
    Some((end, class))
}

fn class_of_int(number: i64) -> Classes {
    if number.unsigned_abs() <= 1 << 53 { INT } else { LONG }
}

/// The end of the object that starts at `at`. `member` is given each quoted name's place, each value's, and its class.
pub fn object(
    bytes: &[u8],
    at: usize,
    depth: usize,
    mut member: impl FnMut((usize, usize), (usize, usize), Classes),
) -> Option<usize> {
    items(bytes, at, b'}', |name_start| {
        let (name_end, _) = string(bytes, Some(name_start).filter(|at| bytes.get(*at) == Some(&b'"'))?)?;
        let colon = Some(skip_blanks(bytes, name_end)).filter(|at| bytes.get(*at) == Some(&b':'))?;
        let start = skip_blanks(bytes, colon + 1);
        let (end, class) = value(bytes, start, depth + 1)?;
        member((name_start, name_end), (start, end), class);
        Some(end)
    })
}

/// The end of the list that starts at `at`. `item` is given each value's place and class.
pub fn list(bytes: &[u8], at: usize, depth: usize, mut item: impl FnMut((usize, usize), Classes)) -> Option<usize> {
    items(bytes, at, b']', |start| {
        let (end, class) = value(bytes, start, depth + 1)?;
        item((start, end), class);
        Some(end)
    })
}

/// Scans a list or an object from its opening bracket to its closing one. `item` gives the end of the item that starts
/// at an offset.
#[inline]
fn items(bytes: &[u8], opening: usize, closing: u8, mut item: impl FnMut(usize) -> Option<usize>) -> Option<usize> {
    let mut at = skip_blanks(bytes, opening + 1);
    if *bytes.get(at)? == closing {
        return Some(at + 1);
    }
    loop {
        at = skip_blanks(bytes, item(at)?);
        match *bytes.get(at)? {
            b',' => at = skip_blanks(bytes, at + 1),
            byte => return (byte == closing).then_some(at + 1),
        }
    }
}
