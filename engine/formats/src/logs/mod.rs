//! Takes apart the records of logs. A part that a record lacks is empty.
//!
//! Each reader looks at one record alone, so a line means the same in a file, in a stream and as a message.

pub mod access;
pub mod application;
pub mod balancers;
pub mod cef;
pub mod containers;
pub mod decimals;
pub mod influx;
mod levels;
pub mod logfmt;
mod members;
pub mod syslog;
pub mod time;

use std::borrow::Cow;

pub use levels::{is_level, starts_with_level};
pub use members::MemberForm;
use smallvec::SmallVec;

use crate::words::find_either;

/// One record's parts, in the order of its format's columns. Those at the end may be left out.
pub type Cells<'a> = SmallVec<[Cow<'a, str>; 16]>;

fn cells<'a>(parts: impl IntoIterator<Item = &'a str>) -> Cells<'a> {
    let mut cells = Cells::new();
    parts.into_iter().for_each(|part| cells.push(Cow::Borrowed(part)));
    cells
}

/// The text before and after its first `byte`, which must be ASCII. Over a short way this beats a search that is set up.
#[inline]
fn split_at_first(text: &str, byte: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|other| other == byte)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The same as [`split_at_first`], for the last such byte.
#[inline]
fn split_at_last(text: &str, byte: u8) -> Option<(&str, &str)> {
    let at = text.bytes().rposition(|other| other == byte)?;
    Some((&text[..at], &text[at + 1..]))
}

/// The next word and what follows its space.
#[inline]
fn word(text: &str) -> (&str, &str) {
    let text = &text[text.bytes().take_while(|byte| *byte == b' ').count()..];
    split_at_first(text, b' ').unwrap_or((text, ""))
}

/// Takes the next word off the text.
fn take_word<'a>(text: &mut &'a str) -> &'a str {
    let taken;
    (taken, *text) = word(text);
    taken
}

/// Takes the next word off the text, or what the next quotes hold.
fn take_value<'a>(text: &mut &'a str) -> &'a str {
    match quoted(text.trim_start_matches(' ')) {
        Some((inside, rest)) => {
            *text = rest;
            inside
        }
        None => take_word(text),
    }
}

/// The text between the quotes that `text` starts with, still escaped, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut at = 0;
    loop {
        at = find_either(inside.as_bytes(), at, b'"', b'\\');
        match inside.as_bytes().get(at)? {
            b'"' => return Some((&inside[..at], &inside[at + 1..])),
            _ => at += 2,
        }
    }
}

fn unless_dash(part: &str) -> &str {
    if part == "-" { "" } else { part }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn first_line(record: &str) -> &str {
    let line = memchr::memchr(b'\n', record.as_bytes()).map(|feed| &record[..feed]);
    line.map_or(record, |line| line.strip_suffix('\r').unwrap_or(line))
}
