//! Writes a live stream of any text format out as JSON, which is how a journal keeps it.

use std::{io::Read, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    ReadOptions, Remark, cells,
    chunks::{Chunk, Chunks, Content},
    decoded::{Decoded, Placement, Unreadable},
    json::JsonDecoder,
    layout::{Body, Layout},
    stamps::Timing,
    text::{BYTE_ORDER_MARK, Text, line_feeds, repaired, without_colours},
};
use crate::event::Schema;

/// A stream gives about this much JSON at a time. Each row repeats the header's names, so a little text can make a lot.
pub(super) const PIECE_BYTES: usize = 1 << 20;

/// Records of any format, written out as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    /// UTF-8, one object a line, and every line ended. A line that isn't an object goes to `errors`. A blank one only
    /// keeps the line numbers true, in place of a header or of one of `unreadable`.
    pub json_lines: String,
    /// Their `line` counts from 1 within `json_lines`.
    pub unreadable: Vec<Unreadable>,
    /// Whether the format has a field `time` that is the event time unless another is named.
    pub has_own_time: bool,
}

/// The records of a stream, as they arrive.
pub struct Transcripts {
    layout: Layout,
    options: ReadOptions,
    chunks: Box<dyn Chunks>,
    /// What the last piece left of its chunk, and the line at which that starts.
    rest: Option<(String, u64)>,
}

impl Transcripts {
    /// Waits for enough of the stream to know its format.
    pub fn of_stream(stream: Box<dyn Read + Send>, options: &ReadOptions) -> Result<Transcripts, Remark> {
        let (mut layout, chunks) = Layout::of_stream(stream, options)?;
        respell_time(&mut layout, options);
        Ok(Transcripts { layout, options: options.clone(), chunks, rest: None })
    }

    /// Waits for at least one whole record. `None` at the end.
    pub fn next(&mut self) -> Result<Option<Transcript>, Remark> {
        let (text, first_line) = match self.rest.take() {
            Some(rest) => rest,
            None => match self.chunks.next()? {
                Some(Chunk { first_line, content: Content::Text(bytes) }) => {
                    (String::from_utf8(bytes).unwrap_or_else(|invalid| repaired(invalid.as_bytes())), first_line)
                }
                _ => return Ok(None),
            },
        };
        let piece = transcribe(&self.layout, &text, first_line, &self.options, PIECE_BYTES);
        self.rest = piece.stopped_after.and_then(|lines| {
            let end = memchr::memchr_iter(b'\n', text.as_bytes()).nth(lines as usize - 1)?;
            Some((text[end + 1..].to_owned(), first_line + lines))
        });
        Ok(Some(piece.records))
    }
}

/// The journal is read without the layout, so a time column takes the spelling that the settings have.
pub(super) fn respell_time(layout: &mut Layout, options: &ReadOptions) {
    let in_table = Timing::of(layout, options).fields;
    if let Body::Cells(table) = &mut layout.body {
        for (wanted, found) in options.time.iter().zip(&in_table) {
            let headings = table.headings.iter_mut().filter(|heading| heading.name == *found);
            headings.for_each(|heading| heading.name.clone_from(wanted));
        }
    }
}

/// The first records of a text.
pub(super) struct Piece {
    pub records: Transcript,
    /// How many lines they took, if there was no room for the rest.
    pub stopped_after: Option<u64>,
}

/// Whole records, which start at `first_line` of their input. Those of a JSON document are one a line already.
///
/// Rows stop once they fill `room` bytes. The other formats grow by a small factor at most.
pub(super) fn transcribe(layout: &Layout, text: &str, first_line: u64, options: &ReadOptions, room: usize) -> Piece {
    let plain = layout.is_log().then(|| repaired(&without_colours(text.as_bytes())));
    let text = plain.as_deref().unwrap_or(text).trim_start_matches(BYTE_ORDER_MARK);
    let (mut objects, mut unreadable, next_line) = match &layout.body {
        Body::Cells(table) => cells::first_rows_as_json(table, text, first_line, options, room),
        Body::Logfmt => {
            let (objects, unreadable) = cells::logfmt_as_json(text, first_line, options);
            (objects, unreadable, None)
        }
        _ => (text.as_bytes().to_vec(), Vec::new(), None),
    };
    let stopped_after = next_line.map(|line| line - first_line);
    let all_lines = || line_feeds(text.as_bytes()) + u64::from(!text.is_empty() && !text.ends_with('\n'));
    let lines = stopped_after.unwrap_or_else(all_lines);
    unreadable.iter_mut().for_each(|record| record.line -= first_line - 1);
    objects.resize(objects.len() + lines.saturating_sub(line_feeds(&objects)) as usize, b'\n');
    let json_lines = String::from_utf8(objects).unwrap_or_else(|invalid| repaired(invalid.as_bytes()));
    Piece { records: Transcript { json_lines, unreadable, has_own_time: layout.has_own_time() }, stopped_after }
}

/// Turns transcripts into events.
pub struct TranscriptDecoder {
    /// For formats without a time of their own, and with one.
    decoders: [JsonDecoder; 2],
    has_time_field: bool,
}

impl TranscriptDecoder {
    /// `schema` is open, and lists the declared fields.
    pub fn new(schema: &Arc<Schema>, options: &ReadOptions) -> TranscriptDecoder {
        let has_time_field = !options.time.is_empty();
        let own = if has_time_field { options.time.clone() } else { vec!["time".to_owned()] };
        let decoder = |fields| JsonDecoder::new(schema.clone(), Timing { fields, reader: options.times.clone() });
        TranscriptDecoder { decoders: [decoder(options.time.clone()), decoder(own)], has_time_field }
    }

    /// Whether its events say when they happened.
    pub fn has_time(&self, records: &Transcript) -> bool {
        self.has_time_field || records.has_own_time
    }

    pub fn decode(&self, records: &Transcript, first_line: u64, place: Placement) -> Decoded {
        let decoder = &self.decoders[usize::from(records.has_own_time)];
        let mut decoded =
            Text::with(records.json_lines.clone().into(), |text, _| decoder.decode(text, first_line, place));
        let placed = |record: &Unreadable| Unreadable { line: record.line + first_line - 1, ..record.clone() };
        decoded.unreadable.extend(records.unreadable.iter().map(placed));
        decoded.unreadable.sort_by_key(|record| record.line);
        decoded
    }
}

impl Transcript {
    pub fn lines(&self) -> u64 {
        let ended = line_feeds(self.json_lines.as_bytes());
        let written = ended + u64::from(!self.json_lines.is_empty() && !self.json_lines.ends_with('\n'));
        self.unreadable.iter().map(|record| record.line).fold(written, u64::max)
    }
}
