//! One event of a test, on one line: its time, then its JSON.
//!
//! Events are text rather than YAML, so that big numbers, `1.50` and the order of fields stay as they came.

use std::ops::Range;

use serde::de::IgnoredAny;
use weir_core::{
    event::{
        Micros, json,
        time::{SECOND, format_instant, parse_duration},
        time_text::parse_time,
    },
    fault::TextError,
};

/// 2025-01-01T00:00:00Z, which durations count from, as in the `events` source.
const START: Micros = 1_735_689_600 * SECOND;
/// The end of the year 9999.
const LATEST: Micros = 253_402_207_200 * SECOND;
/// Comes between an event and those of its values that its source read in another way than they are written.
pub const READ_AS: &str = "as";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    At(Micros),
    /// This long after the line before.
    After(Micros),
    Unsaid,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub when: When,
    pub json: String,
    /// The event, as a JSON object.
    pub readings: Option<String>,
    /// The line's range of bytes in its block.
    pub range: Range<usize>,
}

/// Reads `2025-03-14T09:00:00Z`, `90s` after the start, or `+5s` after what came before.
pub fn when(text: &str) -> Result<When, String> {
    match text.strip_prefix('+') {
        _ if text.is_empty() => Ok(When::Unsaid),
        Some(gap) => parse_duration(gap).map(When::After),
        None => (parse_duration(text).map(|offset| START + offset).or_else(|_| parse_time(text)).map(When::At))
            .map_err(|_| format!("`{text}` is not a time; write it like 2025-03-14T09:00:00Z, 90s or +5s")),
    }
}

impl When {
    /// The event's time, given the time of the line before. A line without a time is a second after that.
    pub fn after(self, previous: Option<Micros>) -> Micros {
        let time = match self {
            When::At(time) => time,
            When::After(gap) => previous.unwrap_or(START) + gap,
            When::Unsaid => previous.map_or(START, |previous| previous + SECOND),
        };
        time.clamp(-LATEST, LATEST)
    }
}

/// Reads each line of a block that is neither empty nor a comment. An error's range is relative to the block.
pub fn read(block: &str) -> Result<Vec<Line>, TextError> {
    let mut lines = Vec::new();
    let mut start = 0;
    for whole in block.split_inclusive('\n') {
        let text = whole.trim();
        let indent = whole.len() - whole.trim_start().len();
        let range = start + indent..start + indent + text.len();
        start += whole.len();
        if !text.is_empty() && !text.starts_with('#') {
            lines.push(one(text, range.clone()).map_err(|why| TextError::new(range, why))?);
        }
    }
    Ok(lines)
}

fn one(text: &str, range: Range<usize>) -> Result<Line, String> {
    let (time, rest) = text.split_at(text.find('{').ok_or("this line has no event; write a time, then a JSON object")?);
    let (json, rest) = object(rest)?;
    let (readings, rest) = match rest.strip_prefix(READ_AS).map(str::trim_start).filter(|rest| rest.starts_with('{')) {
        Some(rest) => object(rest).map(|(readings, rest)| (Some(readings.to_owned()), rest))?,
        None => (None, rest),
    };
    if !rest.is_empty() && !rest.starts_with('#') {
        return Err("a line holds one event, and this one goes on after it".to_owned());
    }
    Ok(Line { when: when(time.trim())?, json: json.to_owned(), readings, range })
}

/// The object that the text starts with, and what follows it.
fn object(text: &str) -> Result<(&str, &str), String> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    if let Some(Err(error)) = values.next() {
        let why = error.to_string();
        return Err(format!("this is not a JSON object: {}", why.split(" at line").next().unwrap_or_default()));
    }
    let (object, rest) = text.split_at(values.byte_offset());
    Ok((object, rest.trim_start()))
}

pub fn written(time: Option<Micros>, json: &str) -> String {
    time.map_or_else(|| json.to_owned(), |time| format!("{} {json}", format_instant(time)))
}

/// Lines as the value of a YAML key.
pub fn block(lines: &[String]) -> serde_json::Value {
    match lines {
        [] => serde_json::json!([]),
        [only] => only.as_str().into(),
        _ => (lines.join("\n") + "\n").into(),
    }
}

/// One spelling for JSON that means the same, whatever its spaces, escapes and order of fields.
pub fn canonical(text: &str) -> String {
    fn at_depth(text: &str, depth: usize) -> String {
        const DEEPEST: usize = 64;
        match text.as_bytes().first() {
            Some(b'{') if depth < DEEPEST => {
                let member = |(name, value)| (at_depth(name, depth), at_depth(value, depth + 1));
                let mut members: Vec<(String, String)> = json::members(text).map(member).collect();
                members.sort_by(|a, b| a.0.cmp(&b.0));
                format!(
                    "{{{}}}",
                    members.iter().map(|(name, value)| format!("{name}:{value}")).collect::<Vec<_>>().join(",")
                )
            }
            Some(b'[') if depth < DEEPEST => {
                format!("[{}]", json::elements(text).map(|one| at_depth(one, depth + 1)).collect::<Vec<_>>().join(","))
            }
            _ => json::text_of(&json::value(text)),
        }
    }
    at_depth(text, 0)
}
