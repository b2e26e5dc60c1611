//! Drain (He et al., 2017): groups log messages by the words that they share, in one pass.
//!
//! Messages with the same number of words and the same first word meet in one leaf. There each joins the template that
//! it is most like, and the words in which the two differ become variable.

use std::{borrow::Cow, ops::Range};

use serde::{Deserialize, Serialize};

/// What stands for a variable part in a template.
pub const VARIABLE: &str = "<*>";
pub const USUAL_SIMILARITY: f64 = 0.6;
/// The words after this many count as one, so that a dump of a whole document costs no more than a line.
const MOST_WORDS: usize = 100;

/// A logger's own words, such as its thread and name, are among this many at the start.
const MOST_HEAD_WORDS: usize = 8;
/// These turn a message's meaning around, so they never become variable.
const OUTCOMES: [&str; 12] = [
    "failed", "failure", "error", "denied", "refused", "rejected", "invalid", "aborted", "disabled", "down", "not",
    "cannot",
];

fn is_outcome(word: &str) -> bool {
    let word = word.trim_end_matches(['.', ',', ':', '!']);
    OUTCOMES.iter().any(|outcome| outcome.eq_ignore_ascii_case(word))
}

/// How many words a logger has put before what the program said, as in `[main] com.shop.Cart - `.
fn head_length(words: &[&str]) -> usize {
    let is_mark = |word: &&str| matches!(*word, "-" | ":" | "|");
    let is_name = |word: &&str| {
        word.starts_with('[')
            || word.trim_matches('.').contains('.')
            || word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_uppercase())
    };
    let is_prose = |pair: &[&str]| !pair.iter().any(|word| is_mark(word) || is_name(word));
    let start = &words[..words.len().min(MOST_HEAD_WORDS)];
    let start = &start[..start.windows(2).position(is_prose).unwrap_or(start.len())];
    let length = start.iter().rposition(is_mark).map_or(0, |mark| mark + 1);
    if start[..length].iter().any(is_name) { length } else { 0 }
}

fn is_separator(c: char) -> bool {
    "=[](){},;\"'<>|".contains(c)
}

/// Whether a run of characters is surely a value: a number, an address, a time or an id, but not `ssh2` or `jk2_init`.
fn is_value(run: &str) -> bool {
    let starts_with_digit =
        run.trim_start_matches(['-', '+', '#', '$', '/', ':']).starts_with(|c: char| c.is_ascii_digit());
    starts_with_digit || run.bytes().filter(u8::is_ascii_digit).count() >= 3 && !run.starts_with('/')
}

/// The places of the values in a word, such as the 12 in `(pid=12):`.
pub fn values_in(word: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    word.split(is_separator).filter_map(move |run| {
        let at = start;
        start += run.len() + 1;
        let run = run.trim_end_matches(['.', ':', '!', '?']);
        // A name before a colon stays, as in `port:8080`.
        let name = run.split_once(':').filter(|(name, _)| name.len() > 1 && name.chars().all(char::is_alphabetic));
        let is_address = run.matches(':').count() > 1;
        let skipped = name.filter(|_| !is_address).map_or(0, |(name, _)| name.len() + 1);
        is_value(&run[skipped..]).then_some(at + skipped..at + run.len())
    })
}

fn masked(word: &str) -> Cow<'_, str> {
    if !word.bytes().any(|byte| byte.is_ascii_digit()) {
        return word.into();
    }
    let mut masked = String::new();
    let mut copied = 0;
    for value in values_in(word) {
        masked.extend([&word[copied..value.start], VARIABLE]);
        copied = value.end;
    }
    (masked + &word[copied..]).into()
}

/// A message, cut into words.
pub struct Message<'t> {
    words: Vec<&'t str>,
    masked: Vec<Cow<'t, str>>,
    /// See [`head_length`].
    head: usize,
}

impl<'t> Message<'t> {
    pub fn of(text: &'t str) -> Message<'t> {
        let mut words = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let end = rest.find(char::is_whitespace).filter(|_| words.len() < MOST_WORDS).unwrap_or(rest.len());
            words.push(&rest[..end]);
            rest = rest[end..].trim_start();
        }
        let mask = |(place, word): (usize, &&'t str)| if place == MOST_WORDS { VARIABLE.into() } else { masked(word) };
        Message { masked: words.iter().enumerate().map(mask).collect(), head: head_length(&words), words }
    }

    /// What the messages that may share a template with it have in common.
    pub fn leaf(&self) -> String {
        let first = self.masked.first().map_or("", |word| word.split_inclusive('=').next().unwrap_or_default());
        format!("{} {first}", self.words.len())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    words: Vec<String>,
}

/// The parts of `word` that the variables of `pattern` stand for, if it fits.
fn fitted<'w>(pattern: &str, word: &'w str) -> Option<Vec<&'w str>> {
    let Some((head, pattern)) = pattern.split_once(VARIABLE) else { return (pattern == word).then(Vec::new) };
    let (middle, tail) = pattern.rsplit_once(VARIABLE).map_or((None, pattern), |(middle, tail)| (Some(middle), tail));
    let mut rest = word.strip_prefix(head)?.strip_suffix(tail)?;
    let mut parts = Vec::new();
    for literal in middle.into_iter().flat_map(|middle| middle.split(VARIABLE)) {
        let (part, after) = rest.split_once(literal)?;
        parts.push(part);
        rest = after;
    }
    parts.push(rest);
    Some(parts)
}

/// A word that both fit. It keeps what they share up to a separator, as in `user=<*>,`.
fn generalised(pattern: &str, word: &str) -> String {
    let fixed = pattern.split(VARIABLE).next().unwrap_or_default();
    let shared = fixed.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
    let head = &fixed[..fixed[..fixed.floor_char_boundary(shared)].rfind(is_separator).map_or(0, |at| at + 1)];
    let ending = pattern[head.len()..].rsplit(VARIABLE).next().unwrap_or_default();
    let closing = |(a, b): &(u8, u8)| a == b && (is_separator(*a as char) || b".:".contains(a));
    let tail = ending.bytes().rev().zip(word[head.len()..].bytes().rev()).take_while(closing).count();
    format!("{head}{VARIABLE}{}", &ending[ending.len() - tail..])
}

impl Template {
    pub fn of(message: &Message<'_>) -> Template {
        Template { words: message.masked.iter().map(|word| word.to_string()).collect() }
    }

    /// The share of its words that a message of its leaf has. A word that only fills a variable counts half.
    ///
    /// A logger's head is the same in all its messages, so the words after it must also be alike by themselves.
    fn likeness(&self, message: &Message<'_>) -> (f64, bool) {
        let (mut score, mut head_score) = (0.0, 0.0);
        let mut fits = true;
        for (place, ((own, masked), word)) in self.words.iter().zip(&message.masked).zip(&message.words).enumerate() {
            if own == masked {
                score += 1.0;
            } else if is_outcome(own) || is_outcome(word) {
                return (0.0, false);
            } else if fitted(own, word).is_some() {
                score += 0.5;
            } else {
                fits = false;
            }
            if place < message.head {
                head_score = score;
            }
        }
        let share = |score: f64, words: usize| if words == 0 { 1.0 } else { score / words as f64 };
        (share(score, self.words.len()).min(share(score - head_score, self.words.len() - message.head)), fits)
    }

    /// Which of a leaf's templates a message belongs to: one that it fits as it is, or else the one that it is most like.
    pub fn nearest<'a>(
        leaf: impl Iterator<Item = &'a Template>,
        message: &Message<'_>,
        similarity: f64,
    ) -> Option<usize> {
        let scored = leaf.map(|template| template.likeness(message)).enumerate();
        let near = scored.filter(|(_, (likeness, fits))| *fits || *likeness >= similarity);
        near.min_by(|(_, a), (_, b)| b.1.cmp(&a.1).then(b.0.total_cmp(&a.0))).map(|(place, _)| place)
    }

    /// Makes variable the words that the message doesn't fit.
    pub fn learn(&mut self, message: &Message<'_>) {
        for ((own, masked), word) in self.words.iter_mut().zip(&message.masked).zip(&message.words) {
            if own != masked && fitted(own, word).is_none() {
                *own = generalised(own, word);
            }
        }
    }

    /// What a message of this template has in its variable parts.
    pub fn variables<'t>(&self, message: &Message<'t>) -> Vec<&'t str> {
        self.words.iter().zip(&message.words).filter_map(|(own, word)| fitted(own, word)).flatten().collect()
    }

    pub fn text(&self) -> String {
        self.words.join(" ")
    }
}
