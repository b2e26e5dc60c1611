//! The logs of programs: records that have a time, often a level, and a message that may run over several lines.

use weir_core::event::Type::{self, Int, String};

use super::{
    Cells, cells, first_line, is_digits,
    levels::{level_before_time, level_in, level_of_letter, marked_level_in},
    take_word,
    time::{self, Stamp},
    word,
};

#[rustfmt::skip]
pub const COLUMNS: [(&str, Type); 7] = [
    ("time", String), ("level", String), ("message", String), ("line", String),
    ("logger", String), ("pid", Int), ("thread", Int),
];

/// How far into a line its front may reach.
const FRONT_BYTES: usize = 160;
const FRONT_WORDS: usize = 6;
/// How far into a line a time is looked for.
const SEARCHED_BYTES: usize = 4096;
/// What stands between the parts of a record's front.
const MARKS: [char; 6] = [' ', '\t', '|', '-', ':', ','];

/// Where the lines that begin a log's records have their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimePlace {
    /// The time comes first, or after a level and the like. A time further on is part of a message, such as a stack
    /// trace's.
    Front,
    Anywhere,
    /// The time is a Unix timestamp, in the word with this index.
    Word(usize),
}

impl TimePlace {
    /// The time of a line that begins a record.
    pub fn stamp(self, line: &str) -> Option<Stamp<'_>> {
        match self {
            _ if line.starts_with([' ', '\t']) => {
                // A level that is padded to five letters is the only indented start of a record.
                let is_padded_level = |stamp: &Stamp<'_>| marked_level_in(word(stamp.before).0).is_some();
                line.strip_prefix(' ')
                    .filter(|rest| rest.starts_with(char::is_uppercase))
                    .and_then(|rest| time::find(rest, FRONT_BYTES))
                    .filter(is_padded_level)
            }
            TimePlace::Front => time::find(line, FRONT_BYTES).filter(|stamp| is_front(stamp.before)),
            TimePlace::Anywhere => time::find(line, SEARCHED_BYTES).filter(|stamp| {
                is_front(stamp.before) || !(is_of_stack_trace(stamp.before) || time::is_clock_alone(&stamp.text))
            }),
            TimePlace::Word(index) => time::epoch_in_word(line, index),
        }
    }
}

/// Whether the text before a time is what loggers put there, rather than the start of a sentence.
fn is_front(before: &str) -> bool {
    let bare = before.trim_end_matches([' ', '[', ',']);
    let is_bracketed = bare.starts_with('[') && bare.ends_with(']');
    !before.contains(|c: char| c.is_alphanumeric() || c == '"' || c == '#')
        || is_bracketed
        || level_of_letter(bare).is_some()
        || redis_pid(before).is_some()
        || is_rails_request(before)
        || before == "# Time: "
        || (level_before_time(before).is_some() && !is_sentence(before))
}

/// A logger's or a thread's name may be a plain word, but two of them in a row are prose.
fn is_sentence(text: &str) -> bool {
    let is_plain = |word: &str| word.chars().all(char::is_lowercase);
    let words = || text.split_whitespace();
    words().count() > FRONT_WORDS || words().zip(words().skip(1)).any(|(a, b)| is_plain(a) && is_plain(b))
}

fn is_rails_request(before: &str) -> bool {
    before.ends_with(" at ") && before.rsplit("] ").next().is_some_and(|rest| rest.starts_with("Started "))
}

pub(super) fn is_of_stack_trace(before: &str) -> bool {
    let first = word(before).0;
    before.starts_with("Caused by") || first.ends_with("Exception:") || (first.ends_with("Error:") && first.len() > 6)
}

/// Redis begins with its process and its role, as in `7:M `.
fn redis_pid(before: &str) -> Option<&str> {
    let (pid, role) = before.split_once(':')?;
    (is_digits(pid) && matches!(role, "M " | "S " | "C " | "X ")).then_some(pid)
}

/// What a record says beside its time.
#[derive(Default)]
struct Parts<'a> {
    level: &'a str,
    message: &'a str,
    logger: &'a str,
    pid: &'a str,
    thread: &'a str,
}

/// Splits a record into the cells that [`COLUMNS`] names.
pub fn record(record: &str, place: TimePlace) -> Option<Cells<'_>> {
    let line = first_line(record);
    let Stamp { before, after, text } = place.stamp(line)?;
    let after = &record[line.len() - after.len()..];
    let known = glog(before, after).or_else(|| redis(before, after)).or_else(|| logcat(after));
    let parts = known.unwrap_or_else(|| any_logger(record, before, after));
    let mut cells = cells(["", parts.level, parts.message, record, parts.logger, parts.pid, parts.thread]);
    cells[0] = text;
    Some(cells)
}

/// `I0315 14:30:01.000000       1 main.go:5] message`
fn glog<'a>(before: &'a str, after: &'a str) -> Option<Parts<'a>> {
    let level = level_of_letter(before)?;
    let (thread, rest) = word(after);
    let (source, message) = word(rest);
    let logger = source.strip_suffix(']').filter(|_| is_digits(thread))?;
    Some(Parts { level, message, logger, thread, ..Parts::default() })
}

/// `7:M 15 Mar 2024 14:30:01.123 * message`
fn redis<'a>(before: &'a str, after: &'a str) -> Option<Parts<'a>> {
    let pid = redis_pid(before)?;
    let (sign, message) = word(after);
    let level = match sign {
        "." => "debug",
        "-" => "verbose",
        "*" => "notice",
        "#" => "warning",
        _ => return None,
    };
    Some(Parts { level, message, pid, ..Parts::default() })
}

/// Parses what follows the time in a line of Android's logcat: `1702 2395 D Tag: message` or `D/Tag( 1702): message`.
fn logcat(mut after: &str) -> Option<Parts<'_>> {
    if let [b' ', _, b'/', ..] = after.as_bytes() {
        let level = level_of_letter(&after[1..2])?;
        let (front, message) = after[3..].split_once("): ")?;
        let (tag, pid) = front.rsplit_once('(').filter(|(_, pid)| is_digits(pid.trim()))?;
        return Some(Parts { level, message, logger: tag.trim(), pid: pid.trim(), thread: "" });
    }
    let pid = Some(take_word(&mut after)).filter(|pid| is_digits(pid))?;
    let thread = Some(take_word(&mut after)).filter(|thread| is_digits(thread))?;
    let level = level_of_letter(take_word(&mut after))?;
    let (tag, message) = after.split_once(": ").or_else(|| Some((after.strip_suffix(':')?, "")))?;
    Some(Parts { level, message, logger: tag.trim(), pid, thread })
}

fn any_logger<'a>(record: &'a str, before: &'a str, after: &'a str) -> Parts<'a> {
    let mut parts = Parts { level: level_before_time(before).unwrap_or_default(), ..Parts::default() };
    let mut rest = after;
    // The brackets around the time may hold more, as in `[14:30:01 INFO main]` and `[14:30:01 #42]`.
    let is_in_brackets = before.rfind('[') > before.rfind(']');
    if let Some(end) = first_line(after).find(']').filter(|_| is_in_brackets) {
        for word in after[..end].split_whitespace() {
            match (
                level_in(word).filter(|_| !word.contains("::")).or_else(|| marked_level_in(word)),
                word.strip_prefix('#').filter(|pid| is_digits(pid)),
            ) {
                (Some(level), _) if parts.level.is_empty() => parts.level = level,
                (_, Some(pid)) => parts.pid = pid,
                _ if word.contains(char::is_alphanumeric) => parts.logger = word,
                _ => {}
            }
        }
        rest = &after[end + 1..];
    }
    rest = rest.trim_start_matches(MARKS);
    if parts.level.is_empty() {
        (parts.level, rest) = level_after_time(rest);
    }
    // Where the time stands in the middle or at the end of what is said, all of it is the message.
    let is_whole = is_rails_request(before)
        || (!is_front(before) && before.split_whitespace().count() > 1)
        || (!before.is_empty() && first_line(rest).is_empty());
    parts.message = if is_whole { record } else { rest.trim_start_matches(['\r', '\n']) };
    parts
}

/// The level, if one is among the first words, and the message, which leaves it out if it is the very first.
fn level_after_time(text: &str) -> (&str, &str) {
    let mut words = first_line(text).split([' ', '\t', '|']).filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default();
    let rest = &text[first.len()..];
    let is_set_apart = !first.starts_with(char::is_lowercase)
        || first.ends_with(':')
        || rest.trim_start_matches(' ').starts_with(['\t', '|']);
    if let Some(level) = level_in(first).filter(|_| is_set_apart) {
        // A level may be padded inside its brackets, as in `[INFO ]`.
        let rest = rest.trim_start_matches(' ').strip_prefix(']').unwrap_or(rest);
        return (level, rest.trim_start_matches(MARKS));
    }
    // Java's own logger starts its second line with the level.
    let below = || marked_level_in(text.lines().nth(1)?.split_once(": ")?.0);
    (
        marked_level_in(first).or_else(|| words.take(5).find_map(marked_level_in)).or_else(below).unwrap_or_default(),
        text,
    )
}
