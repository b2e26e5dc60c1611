//! Takes apart the records of logs. A part that a record lacks is empty.
//!
//! Each reader looks at one record alone, so a line means the same in a file, in a stream and as a message.

pub mod access;
pub mod application;
pub mod balancers;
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

/// One record's parts, in the order of its format's columns. Those at the end may be left out.
pub type Cells<'a> = SmallVec<[Cow<'a, str>; 16]>;

fn cells<'a>(parts: impl IntoIterator<Item = &'a str>) -> Cells<'a> {
    parts.into_iter().map(Cow::Borrowed).collect()
}

/// The next word and what follows its space.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(' ');
    text.split_once(' ').unwrap_or((text, ""))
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
        match inside.as_bytes().get(at)? {
            b'"' => return Some((&inside[..at], &inside[at + 1..])),
            b'\\' => at += 2,
            _ => at += 1,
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
    record.lines().next().unwrap_or_default()
}
