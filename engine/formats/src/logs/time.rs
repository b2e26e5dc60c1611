//! Finds where a line's time is written. What it means is left to the source's reader of times.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use weir_core::event::time_text::is_spelled_time;

use super::{is_digits, levels::marked_level_in};

/// A time in a line.
pub struct Stamp<'a> {
    /// The parts of the line before and after the time.
    pub before: &'a str,
    pub after: &'a str,
    /// The time as it is written, or respelled if only its position in the log shows what it means.
    pub text: Cow<'a, str>,
}

impl<'a> Stamp<'a> {
    fn at(line: &'a str, start: usize, end: usize) -> Stamp<'a> {
        Stamp { before: &line[..start], after: &line[end..], text: line[start..end].into() }
    }
}

/// The time at the start of a line, and the rest. It must have a time of day, and may be in brackets.
pub fn leading(line: &str) -> Option<(&str, &str)> {
    if let Some(inside) = line.strip_prefix('[') {
        let (time, rest) = inside.split_at(inside.bytes().take(60).position(|byte| byte == b']')?);
        let has_level = time.rsplit(' ').next().is_some_and(|last| marked_level_in(last).is_some());
        return (time.contains(':') && !has_level && is_spelled_time(time)).then(|| (time, &rest[1..]));
    }
    if !line.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return None;
    }
    let colon = line.bytes().take(40).position(|byte| byte == b':')?;
    let length = line.as_bytes()[colon..].iter().position(|byte| byte.is_ascii_whitespace() || *byte == b'|');
    let time = line[..length.map_or(line.len(), |length| colon + length)].trim_end_matches([':', ',']);
    (time.len() > colon && is_spelled_time(time)).then(|| line.split_at(with_zone(line, 0, time.len())))
}

/// Where a time ends if the words after its clock belong to it: AM or PM, a zone, or the year as `date` writes it.
fn with_zone(line: &str, start: usize, mut end: usize) -> usize {
    let has_month_name = line[start..].starts_with(|first: char| first.is_ascii_alphabetic());
    while let Some(rest) = line[end..].strip_prefix(' ') {
        let is_end = |c: char| c.is_whitespace() || matches!(c, '|' | ']' | ')' | '"' | ',');
        let next = rest[..rest.find(is_end).unwrap_or(rest.len())].trim_end_matches(':');
        let belongs = match next.as_bytes() {
            [b'+' | b'-', b'0'..=b'9', _, _, _, ..] | b"am" | b"pm" | b"Z" => true,
            // After an offset the reader of times would take any word in capitals, such as a level.
            [b'A'..=b'Z', b'A'..=b'Z', ..] => {
                marked_level_in(next).is_none() && is_spelled_time(&format!("2001-01-01 01:00 {next}"))
            }
            [b'1', b'9', _, _] | [b'2', b'0', _, _] => has_month_name,
            _ => false,
        };
        if !belongs || !is_spelled_time(&line[start..end + 1 + next.len()]) {
            break;
        }
        end += 1 + next.len();
    }
    end
}

/// A date with a time of day, or a time of day with seconds.
static SPELLED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?: (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]* ,? \x20+ )?
        (?: \d{4} [-/.] \d\d? [-/.] \d\d?
          | \d\d? [-/.] \d\d? [-/.] (?:\d{4}|\d\d)
          | \d\d? [-/\x20] MONTH (?: [-/\x20,]+ \d{4} | [-/] \d\d )?
          | \d{4} [-/\x20] MONTH [-/\x20]+ \d\d?
          | MONTH [-/\x20]+ \d\d? (?:st|nd|rd|th)? (?: (?:,?\x20|[-/]) \d{4} )?
          | (?:19|20) \d{6}
        )
        (?: \x20-\x20 | \x20at\x20 | ,?\x20+ | [-T_:|\t] )
        (?: \d\d? : \d\d (?: :\d\d FRACTION )? | \d\d [-.] \d\d [-.] \d\d (?:\.\d+)? | \d{6} (?:\.\d+)? ) ZONE
        | (?: \d\d - \d\d [\x20|] )? \d\d? : \d\d : \d\d FRACTION ZONE";
    let pattern = pattern
        .replace("MONTH", "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
        .replace("FRACTION", r"(?: [.,:] \d{1,9} )?")
        .replace("ZONE", r"(?: Z | [-+] \d\d (?: :? \d\d )? )?");
    Regex::new(&pattern).expect("the regex is valid")
});

/// The first time in a line that is spelled out, among those that start within `reach` bytes.
pub fn find(line: &str, reach: usize) -> Option<Stamp<'_>> {
    if let Some((time, after)) = leading(line) {
        return Some(Stamp { before: "", after, text: time.into() });
    }
    if let Some(stamp) = compact(line) {
        return Some(stamp);
    }
    let searched = &line[..line.floor_char_boundary(reach.saturating_add(60))];
    SPELLED.find_iter(searched).take_while(|found| found.start() <= reach).find_map(|found| {
        let mut stamp = Stamp::at(line, found.start(), found.end());
        if !stands_alone(&stamp) {
            return None;
        }
        if stamp.text.contains('|') {
            stamp.text = stamp.text.replace('|', " ").into();
            return is_spelled_time(&stamp.text).then_some(stamp);
        }
        is_spelled_time(&stamp.text)
            .then(|| Stamp::at(line, found.start(), with_zone(line, found.start(), found.end())))
    })
}

/// Whether it is no piece of something longer, such as a file's name or a hardware address.
fn stands_alone(stamp: &Stamp<'_>) -> bool {
    let is_joined_before = match stamp.before.as_bytes() {
        [.., b':'] if is_clock_alone(&stamp.text) => true,
        [.., last] => last.is_ascii_alphanumeric() || matches!(last, b'.' | b'/' | b'-' | b'_'),
        [] => false,
    };
    let is_joined_after = match stamp.after.as_bytes() {
        [b':', next, ..] if is_clock_alone(&stamp.text) => next.is_ascii_hexdigit(),
        [next, ..] => next.is_ascii_alphanumeric(),
        [] => false,
    };
    !is_joined_before && !is_joined_after
}

/// Whether a time has no date.
pub fn is_clock_alone(time: &str) -> bool {
    time.split_once(':').is_some_and(|(hour, _)| hour.len() <= 2)
}

/// The dates at the start of a line that are mere digits anywhere else, in a spelling that is read everywhere.
fn compact(line: &str) -> Option<Stamp<'_>> {
    let (date, rest) = line.split_at(line.bytes().take(15).position(|byte| byte == b' ')?);
    if date.len() == 14 && is_digits(date) && has_early_level(rest) {
        let text = format!("{}T{}", &date[..8], &date[8..]);
        return is_spelled_time(&text).then(|| Stamp { before: "", after: rest, text: text.into() });
    }
    let rest = rest.trim_start_matches(' ');
    let (clock, after) = rest.split_at(rest.find([' ', '\t', ']', '\n']).unwrap_or(rest.len()));
    let has_colons = clock.matches(':').count() == 2;
    let is_number = |from: usize| date.get(from..).is_some_and(is_digits);
    let (before, date) = match date.as_bytes() {
        // glog writes a level's letter, the month and the day, and since version 0.5 the year too.
        [b'I' | b'W' | b'E' | b'F', _, _, _, _] if has_colons && is_number(1) => {
            (&line[..1], format!("{}-{}", &date[1..3], &date[3..]))
        }
        [b'I' | b'W' | b'E' | b'F', _, _, _, _, _, _, _, _] if has_colons && is_number(1) => {
            (&line[..1], format!("{}-{}-{}", &date[1..5], &date[5..7], &date[7..]))
        }
        // Hadoop and older MySQL write the year, month and day with two digits each.
        [_, _, _, _, _, _] if is_number(0) && (has_colons || (clock.len() == 6 && has_early_level(after))) => {
            ("", format!("20{}-{}-{}", &date[..2], &date[2..4], &date[4..]))
        }
        [b'[', b'0'..=b'1', b'0'..=b'9', b'.', _, _] if has_colons && is_number(4) => {
            (&line[..1], format!("{}-{}", &date[1..3], &date[4..]))
        }
        _ => return None,
    };
    let text = match is_digits(clock) {
        true => format!("{date} {}:{}:{}", &clock[..2], &clock[2..4], &clock[4..]),
        false => format!("{date} {clock}"),
    };
    is_spelled_time(&text).then(|| Stamp { before, after, text: text.into() })
}

fn has_early_level(text: &str) -> bool {
    text.split_whitespace().take(3).any(|word| marked_level_in(word).is_some())
}

/// The word with this index, if it counts the seconds, or a finer unit, from 1970 to a moment between 2001 and 2039.
pub fn epoch_in_word(line: &str, index: usize) -> Option<Stamp<'_>> {
    let word = line.split_ascii_whitespace().nth(index)?;
    let number = word.trim_start_matches('[').trim_end_matches([']', ':']);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let is_epoch = is_digits(whole)
        && is_digits(fraction)
        && matches!(whole.len(), 10 | 13 | 16 | 19)
        && ("10".."22").contains(&&whole[..2]);
    let start = number.as_ptr().addr() - line.as_ptr().addr();
    is_epoch.then(|| Stamp::at(line, start, start + number.len()))
}
