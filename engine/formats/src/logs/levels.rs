//! The words and letters by which logs say how grave a record is.

/// Syslog's, by their numbers.
pub const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];

const LEVELS: [&str; 8] = ["trace", "warn", "error", "fatal", "critical", "severe", "fine", "log"];

/// These are ordinary words too, or short enough to be names, so they count only in capitals or in brackets.
#[rustfmt::skip]
const MARKED_LEVELS: [&str; 23] = [
    "note", "system", "panic", "verbose", "config", "finer", "finest", "success", "information", "detail", "hint",
    "statement", "context", "inf", "wrn", "dbg", "ftl", "vrb", "trc", "erro", "debu", "fata", "trac",
];

pub fn is_level(word: &str) -> bool {
    let is_among = |levels: &[&str]| levels.iter().any(|level| level.eq_ignore_ascii_case(word));
    is_among(&SEVERITIES) || is_among(&LEVELS) || (is_in_capitals(word) && is_among(&MARKED_LEVELS))
}

fn is_in_capitals(word: &str) -> bool {
    !word.contains(char::is_lowercase)
}

/// The level that a word such as `INFO`, `[warn]`, `LOG:` or `[core:error]` names, in any letter case.
pub fn level_in(word: &str) -> Option<&str> {
    let bare = word.trim_matches(|c: char| !c.is_alphabetic()).rsplit(':').next()?;
    let is_marked = word.starts_with(['[', '<']) && MARKED_LEVELS.iter().any(|level| level.eq_ignore_ascii_case(bare));
    (is_marked || is_level(bare)).then_some(bare)
}

/// Finds a level as [`level_in`] does, but only if capitals or brackets set the word apart from ordinary prose.
pub fn marked_level_in(word: &str) -> Option<&str> {
    let whole = level_in(word).filter(|level| is_in_capitals(level) || word.starts_with(['[', '<']));
    // Some loggers join it to a name, as in `production.ERROR:` and `INFO/MainProcess`.
    let mut parts = word.split(['.', '/']).filter_map(level_in);
    whole.or_else(|| parts.find(|level| is_in_capitals(level) && level.len() > 3))
}

/// The first marked level in the text before a record's time, such as `INFO:root:` or `[main] WARN `.
pub fn level_before_time(front: &str) -> Option<&str> {
    let is_mark = |c: char| c.is_whitespace() || matches!(c, '|' | ':' | ']' | ',' | '=');
    let mut words = front.split(is_mark).filter(|word| !word.is_empty()).peekable();
    let first = *words.peek()?;
    let is_alone = front.split_whitespace().count() == 1;
    level_in(first).filter(|_| is_alone).or_else(|| words.find_map(marked_level_in))
}

pub fn starts_with_level(line: &str) -> bool {
    line.split_once([' ', ':']).is_some_and(|(first, _)| marked_level_in(first).is_some())
}

/// The level that glog, logcat and Ruby write as one letter.
pub fn level_of_letter(letter: &str) -> Option<&'static str> {
    Some(match letter {
        "V" => "VERBOSE",
        "D" => "DEBUG",
        "I" => "INFO",
        "W" => "WARNING",
        "E" => "ERROR",
        "F" => "FATAL",
        "A" => "ASSERT",
        _ => return None,
    })
}
