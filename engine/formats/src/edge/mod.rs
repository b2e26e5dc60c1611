//! Writes out, as JSON Lines, what is pushed at a live source: single messages, and the pieces of a stream.

mod held;
mod message;
#[cfg(test)]
mod one_reading;
mod pipe;
mod reader;
mod stream;
#[cfg(test)]
mod tests;
mod whole;

pub use message::{expanded_limit, transcribe_message};
pub use pipe::Transcripts;
pub use stream::{StreamMark, StreamTranscriber};
pub use whole::{Member, is_read_whole, lines_packed_in};

use weir_core::event::{
    Micros, Value,
    json::{object_of, without_members},
    time_text::Calendar,
};

use super::{
    Diagnostic, ReadOptions, Transcript, Unreadable, json,
    text::{BYTE_ORDER_MARK, line_feeds, repaired},
};

/// How many bytes of an oversized record are kept, so that the user can recognise it.
const GLIMPSE_BYTES: usize = 1000;

/// The start of a record as it is shown: as text if it is that, and otherwise as bytes are written.
pub fn glimpse(record: &[u8]) -> String {
    let start = &record[..record.len().min(GLIMPSE_BYTES)];
    match crate::records::message::looks_binary(start) {
        true => weir_core::event::bytes::spelled(start),
        false => repaired(start).trim_end().to_owned(),
    }
}

impl Transcript {
    pub fn is_empty(&self) -> bool {
        self.json_lines.is_empty()
    }

    /// One record that gives no event. Only its start is kept if it is long.
    pub fn of_unreadable(bytes: &[u8], reason: impl Into<String>) -> Transcript {
        let raw = glimpse(bytes);
        let unreadable = vec![Unreadable { line: 1, raw, reason: reason.into() }];
        Transcript { json_lines: "\n".to_owned(), unreadable, ..Transcript::default() }
    }

    pub fn of_too_long(start: &[u8], most_bytes: usize) -> Transcript {
        Transcript::of_unreadable(start, format!("the record is longer than the limit of {most_bytes} bytes"))
    }

    /// The transcript of a message whose events would exceed [`expanded_limit`].
    pub fn of_too_large(start: &[u8], most_bytes: usize) -> Transcript {
        let limit = expanded_limit(most_bytes);
        let advice = "send fewer records at once, or raise `max_size`";
        Transcript::of_unreadable(start, format!("the message's events take more than {limit} bytes as JSON; {advice}"))
    }

    /// Whether the events of both get their time in the same way, so that one may be appended to the other.
    pub fn goes_with(&self, other: &Transcript) -> bool {
        let has_events = |transcript: &Transcript| !transcript.json_lines.trim_start().is_empty();
        self.has_own_time == other.has_own_time || !has_events(self) || !has_events(other)
    }

    pub fn append(&mut self, later: Transcript) {
        let lines = if later.unreadable.is_empty() { 0 } else { line_feeds(self.json_lines.as_bytes()) };
        let moved = |record: Unreadable| Unreadable { line: record.line + lines, ..record };
        self.unreadable.extend(later.unreadable.into_iter().map(moved));
        if !later.json_lines.trim_start().is_empty() {
            self.has_own_time = later.has_own_time;
        }
        self.json_lines.push_str(&later.json_lines);
        self.warnings.extend(later.warnings);
    }

    /// Adds to each event the `fields` that have a name. They replace the event's own fields of those names, so that a
    /// sender can't forge them.
    pub fn labelled<'a>(mut self, fields: impl IntoIterator<Item = (&'a Option<String>, Value<'a>)>) -> Transcript {
        let named = fields.into_iter().filter_map(|(name, value)| Some((name.as_deref()?, value)));
        let fields: Vec<_> = named.collect();
        if fields.is_empty() {
            return self;
        }
        let names: Vec<String> = fields.iter().map(|(name, _)| (*name).to_owned()).collect();
        let added = object_of(fields).to_string();
        // A line with `NaN` in it is an event too.
        for line in json::with_valid_numbers(&std::mem::take(&mut self.json_lines)).lines() {
            let object = line.trim_start_matches(BYTE_ORDER_MARK).trim();
            if json::is_object(object) {
                let own = without_members(object, &names);
                self.json_lines.extend([&own[..own.len() - 1], if own == "{}" { "" } else { "," }, &added[1..]]);
            } else {
                self.json_lines.push_str(line);
            }
            self.json_lines.push('\n');
        }
        self
    }

    /// The time of one of the first events, if they have any.
    pub fn first_time(&self, options: &ReadOptions) -> Option<Micros> {
        let first = self.time_texts(options).take(20).find_map(|text| options.times.read(&text).ok())?;
        Some(Calendar::default().settle(first, options.times.zone()))
    }

    /// Each event's time as it is written.
    pub(super) fn time_texts<'a>(&'a self, options: &'a ReadOptions) -> impl Iterator<Item = String> {
        let own = self.has_own_time && options.time.is_empty();
        let names = move || options.time.iter().map(String::as_str).chain(own.then_some("time"));
        let lines = self.json_lines.lines().take_while(move |_| names().next().is_some());
        lines.filter_map(move |line| {
            let part = |name| Some(json::nested_time(line, name)).filter(|part| !part.is_null());
            Some(names().map(|name| Some(part(name)?.to_string())).collect::<Option<Vec<_>>>()?.join(" "))
        })
    }
}

fn invalid_bytes() -> Diagnostic {
    Diagnostic::new("encoding", "some bytes are not valid in the text's encoding, and are read as `\u{fffd}`")
        .with_help("`encoding` names another".to_owned())
}
