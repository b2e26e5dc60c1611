//! A stream of text that comes in pieces. It can be stopped between any two, and taken up again from a mark.
//!
//! A file's format is told from its first hundred lines, and a stream should get the same one without keeping its
//! first events waiting. So it waits briefly unless its first lines leave no doubt, and then goes on weighing the
//! formats as lines come, until it has seen as many as a file would show.

mod preview;
mod records;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{expanded_limit, held::PendingBytes, reader::Reader};
use crate::{
    Diagnostic, Format, ReadOptions, Transcript,
    cells::{KnownColumn, RecordStart, Splitter, Table},
    chunks::Framing,
    detect::{self, Confidence, HEAD_BYTES, LINES_SAMPLED, Sample},
    json::{is_object, json_object, whole_values},
    layout::Body,
    records::{self as framed, Sniffed},
    text::{BYTE_ORDER_MARK, line_feeds, repaired, without_colours},
};

/// About how much JSON a stream gives at once.
pub const PIECE_BYTES: usize = 1 << 20;
/// How long the first lines of a stream that is never silent wait for more to tell their format.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A position in a stream. Together with the stream's first bytes, it is enough to resume after the records that have
/// been given out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamMark {
    /// How many first bytes decided the format; 0 until they have.
    pub head_bytes: usize,
    pub lines: u64,
    /// Whether the rest of a line is being passed over.
    pub is_skipping: bool,
    /// Whether the format is still being detected, so that the lines straight after those first bytes can change it.
    #[serde(default)]
    pub is_weighing: bool,
    /// The names in a table's last header, if it is not the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_header: Option<Vec<String>>,
    /// What a table's rows showed that were on the disk when its file was first opened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<KnownColumn>,
}

pub struct StreamTranscriber {
    options: Arc<ReadOptions>,
    most_bytes: usize,
    /// The file name's extension, which hints at the format. It is `None` for a connection or a pipe.
    ending: Option<String>,
    reader: Option<Reader>,
    /// Takes the place of the reader in a format that has no lines.
    splitter: Option<framed::Splitter>,
    held: PendingBytes,
    /// The lines that have been given out while the format was still being detected.
    given: Vec<u8>,
    /// Whether those lines are all JSON objects, in which case more JSON objects cannot change the format.
    is_all_json: bool,
    waiting_since: Option<Instant>,
    pub(super) longest_wait: Duration,
    has_ended: bool,
    has_more: bool,
    mark: StreamMark,
    /// Warnings that are waiting to go out with the first records.
    warnings: Vec<Diagnostic>,
}

impl StreamTranscriber {
    /// After this much silence, call [`StreamTranscriber::settle`]. It is less than the silence after which a live
    /// source's time moves on, so that a record which was held back is not late.
    pub const SETTLING_TIME: Duration = Duration::from_millis(500);

    pub fn new(options: Arc<ReadOptions>, most_bytes: usize, ending: Option<String>) -> StreamTranscriber {
        StreamTranscriber {
            held: PendingBytes::new(options.encoding),
            options,
            most_bytes,
            ending,
            reader: None,
            splitter: None,
            given: Vec::new(),
            is_all_json: false,
            waiting_since: None,
            longest_wait: LONGEST_WAIT,
            has_ended: false,
            has_more: false,
            mark: StreamMark::default(),
            warnings: Vec::new(),
        }
    }

    pub fn mark(&self) -> StreamMark {
        StreamMark { later_header: self.reader.as_ref().and_then(Reader::later_header), ..self.mark.clone() }
    }

    /// How many first lines are a table's title and header, without which its rows have no names.
    pub fn header_lines(&self) -> u64 {
        match self.reader.as_ref().map(|reader| &reader.layout.body) {
            Some(Body::Cells(Table { splitter: Splitter::Csv { frame, .. }, .. })) => {
                frame.first_data_line.saturating_sub(1)
            }
            _ => 0,
        }
    }

    /// How many of the last bytes belong to records that have not been given.
    pub fn held_bytes(&self) -> usize {
        self.held.bytes.len()
    }

    /// Whether lines are held that a silence may let out.
    pub fn holds_lines(&self) -> bool {
        self.splitter.is_none() && self.held.line_ends().next().is_some()
    }

    /// Whether whole records are still held because the last transcript had no room for them. Push no bytes to get
    /// them.
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Goes on from a mark. `head` is the stream's first `head_bytes`.
    pub fn resume(&mut self, head: &[u8], mark: StreamMark) -> Result<(), String> {
        self.held = PendingBytes::new(self.options.encoding);
        self.held.bytes = head.to_vec();
        self.held.learn_storage();
        self.held.remove(head.len());
        self.has_more = false;
        self.given = if mark.is_weighing { head.to_vec() } else { Vec::new() };
        self.reader = None;
        self.is_all_json = false;
        self.splitter = None;
        if !head.is_empty()
            && let Sniffed::Found(form) = self.sniff(head, true)?
        {
            self.splitter = Some(framed::Splitter::new(form, self.options.clone()));
        } else if !head.is_empty() {
            let reader = self.reader.insert(self.detect(head, false)?.into_reader(&mark.columns, &self.options));
            mark.later_header.iter().for_each(|names| reader.resume_below(names, &self.options));
        }
        self.mark = mark;
        Ok(())
    }

    /// Says that the next push is the last, so that a short stream is read just as a file is.
    pub fn expect_end(&mut self) {
        self.has_ended = true;
        self.held.search_again();
    }

    /// The records that these bytes complete, or the first of them: see [`StreamTranscriber::has_more`].
    ///
    /// An error says that the stream is in no format that can be read.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Transcript, String> {
        self.held.bytes.extend_from_slice(bytes);
        self.has_more = false;
        if let Some(records) = self.split_records(false)? {
            return Ok(records);
        }
        let mut out = Transcript::default();
        if self.reader.is_none() && self.mark.lines == 0 && !self.held.learn_storage() {
            return Ok(out);
        }
        loop {
            if self.mark.is_skipping {
                let end = self.held.line_ends().next();
                self.held.remove(end.unwrap_or(self.held.whole_units()));
                self.mark.is_skipping = end.is_none();
            }
            // No more than the limit is looked at, so it is met at the same place however the pieces fall.
            let is_overfull = self.held_bytes() > self.most_bytes;
            if self.mark.is_skipping || !(self.held.has_new_line() || is_overfull) {
                return Ok(out);
            }
            let lines = self.held.whole_lines(self.most_bytes);
            if lines == 0 {
                out.append(Transcript::of_too_long(&self.held.bytes, self.most_bytes));
                self.mark.is_skipping = true;
                self.mark.is_weighing = false;
                self.mark.lines += 1;
                continue;
            }
            let needed = if is_overfull || self.has_ended {
                Confidence::Unfinished
            } else if self.reader.is_some() || self.has_waited() {
                Confidence::Open
            } else {
                Confidence::Certain
            };
            let sampled = if self.has_ended && !is_overfull { self.held_bytes() } else { lines };
            if !self.weigh(sampled, needed, &mut out)? {
                return Ok(out);
            }
            let whole = match self.whole_records(lines, false) {
                0 if is_overfull => lines,
                whole => whole,
            };
            let left = self.release_first(whole, PIECE_BYTES, &mut out);
            if left == 0 && !is_overfull {
                return Ok(out);
            }
            self.held.search_again();
            if left > 0 || out.json_lines.len() >= PIECE_BYTES {
                self.has_more = true;
                return Ok(out);
            }
        }
    }

    /// After a silence: first lines that waited for more, a record that further lines might have continued, or JSON
    /// that lacks only its line end. See [`StreamTranscriber::has_more`].
    pub fn settle(&mut self) -> Result<Transcript, String> {
        if let Some(records) = self.split_records(true)? {
            return Ok(records);
        }
        let mut out = Transcript::default();
        let takes_json = self.reader.as_ref().is_none_or(|reader| reader.is_json() || self.mark.is_weighing);
        let is_json = takes_json && self.holds_json();
        let lines = self.held.whole_lines(usize::MAX);
        let sampled = if is_json { self.held_bytes() } else { lines };
        if sampled > 0
            && self.weigh(sampled, if is_json { Confidence::Unfinished } else { Confidence::Open }, &mut out)?
        {
            let is_read_as_json = is_json && self.reader.as_ref().is_some_and(Reader::is_json);
            let whole = if is_read_as_json { sampled } else { self.whole_records(lines, true) };
            self.has_more = self.release_first(whole, PIECE_BYTES, &mut out) > 0;
            self.held.search_again();
        }
        Ok(out)
    }

    /// Ends the stream, and returns the records that were still held.
    pub fn finish(&mut self) -> Result<Transcript, String> {
        let mut out = Transcript::default();
        self.has_ended = true;
        let released = match self.split_records(true) {
            Ok(None) => self.release(if self.mark.is_skipping { 0 } else { self.held_bytes() }, &mut out),
            other => other.map(|records| out = self.with_remainder(records.unwrap_or_default())),
        };
        // A file that has been rotated away may still be written to.
        self.has_ended = false;
        released.map(|()| out)
    }

    /// When the stream breaks off: the whole lines that are held, and the half of one as unreadable.
    pub fn break_off(&mut self) -> Transcript {
        let mut out = self.settle().unwrap_or_default();
        if self.splitter.is_some() {
            return self.with_remainder(out);
        }
        _ = self.release(self.held.whole_lines(usize::MAX), &mut out);
        if !self.held.bytes.trim_ascii().is_empty() && !self.mark.is_skipping {
            out.append(Transcript::of_unreadable(&self.held.bytes, "the input broke off in the middle of this record"));
        }
        self.held.remove(self.held_bytes());
        out
    }

    fn has_waited(&self) -> bool {
        self.waiting_since.is_some_and(|since| since.elapsed() > self.longest_wait)
    }

    /// Whether what is held is one whole object, or a list of them.
    fn holds_json(&self) -> bool {
        let text = self.held.text(self.held_bytes());
        let text = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        match text.strip_prefix('[') {
            Some(rest) => rest.trim_start().starts_with('{') && json_object(&format!("{{\"\":{text}}}")).is_some(),
            None => json_object(text).is_some(),
        }
    }

    fn detect(&self, head: &[u8], is_whole: bool) -> Result<Verdict, String> {
        if let Some(format) = detect::binary_format(head, &self.options).map_err(|remark| remark.message)? {
            return Err(format!("{format} cannot be read as a stream"));
        }
        let text = repaired(&without_colours(self.held.decode(head).0.as_bytes()));
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        let sample = Sample { text, ending: self.ending.as_deref().unwrap_or_default(), is_whole, is_live: !is_whole };
        let reader = Reader::of(sample, &self.options)?;
        let confidence = detect::confidence(sample, &reader.layout, &self.options);
        Ok(Verdict { reader, confidence, is_full: sample.is_full(), head: text.to_owned(), is_whole })
    }

    /// Chooses the format from the lines given so far and the first `length` held bytes, unless it is fixed. False if
    /// they have to wait, because they don't bear it out as well as `needed`.
    fn weigh(&mut self, length: usize, needed: Confidence, out: &mut Transcript) -> Result<bool, String> {
        if self.reader.is_some() && !self.mark.is_weighing {
            return Ok(true);
        }
        if self.is_all_json && self.held.text(length).lines().all(is_object) {
            self.mark.is_weighing = self.mark.lines < LINES_SAMPLED as u64 && self.given.len() + length < HEAD_BYTES;
            if !self.mark.is_weighing {
                self.given = Vec::new();
            }
            return Ok(true);
        }
        let fresh = match self.held.whole_lines(HEAD_BYTES) {
            _ if length <= HEAD_BYTES => length,
            0 => self.held.line_ends().next().unwrap_or(length),
            lines => lines,
        };
        let head = [&self.given, &self.held.bytes[..fresh]].concat();
        let mut verdict = self.detect(&head, self.has_ended && self.given.is_empty() && fresh == self.held_bytes())?;
        let is_table = verdict.reader.layout.format == Format::Csv;
        // Each row repeats the header's names, so few bytes may be much JSON.
        let least_json = self.held.line_ends().next().unwrap_or(0).saturating_mul(self.held.line_ends().count());
        let has_enough = fresh < length
            || head.len() >= HEAD_BYTES
            || (verdict.is_full && (!is_table || self.ending.is_some() || self.reader.is_some()))
            || (is_table && least_json > 4 * PIECE_BYTES);
        if verdict.confidence < needed && !has_enough {
            self.waiting_since.get_or_insert_with(Instant::now);
            return Ok(false);
        }
        let is_document = matches!(verdict.reader.layout.body, Body::JsonDocument(_));
        let is_fixed =
            has_enough || self.has_ended || is_document || (is_table && verdict.confidence >= Confidence::Likely);
        self.is_all_json = verdict.reader.layout.format == Format::Jsonl && verdict.confidence == Confidence::Certain;
        if verdict.confidence == Confidence::Open && !self.given.is_empty() && !has_enough {
            // The first records after a long banner are outnumbered by it, but need not wait until they aren't.
            let alone = self.detect(&self.held.bytes[..fresh], false).ok();
            verdict = alone.filter(|alone| alone.confidence == Confidence::Certain).unwrap_or(verdict);
        }
        let format = verdict.reader.layout.format;
        if let Some(earlier) =
            self.reader.as_ref().map(|reader| reader.layout.format).filter(|earlier| *earlier != format)
        {
            let line = self.mark.lines + 1;
            let message = format!("the stream was read as `{earlier}`, and from line {line} on is read as `{format}`");
            out.warnings.push(Diagnostic::new("format", message).with_help("`format` settles it".to_owned()));
        }
        self.reader = Some(verdict.into_reader(&self.mark.columns, &self.options));
        self.mark.is_weighing = !is_fixed;
        if is_fixed {
            self.mark.head_bytes = head.len();
            self.given = Vec::new();
        }
        Ok(true)
    }

    /// How many of the first bytes, which are whole lines, are whole records.
    fn whole_records(&self, lines: usize, is_silent: bool) -> usize {
        let Some(Reader { layout, .. }) = &self.reader else { return 0 };
        let is_document = matches!(layout.body, Body::JsonDocument(_));
        let framing = layout.framing();
        let is_all = match &framing {
            Framing::Lines(RecordStart::EveryLine) => !is_document,
            Framing::Lines(RecordStart::AfterPieces(_)) | Framing::Csv(_) => false,
            // On the wire a syslog message is one line, written at once, and an alert should not wait for more.
            Framing::Lines(RecordStart::AtMargin) if self.ending.is_none() && self.held.bytes.starts_with(b"<") => {
                is_silent || lines == self.held_bytes()
            }
            Framing::Lines(_) => is_silent,
        };
        if is_all {
            return lines;
        }
        let text = self.held.text(lines);
        let whole = if is_document { whole_values(text.as_bytes()) } else { framing.whole_records(text.as_bytes()) };
        if whole == text.len() { lines } else { self.held.length_of(line_feeds(&text.as_bytes()[..whole])) }
    }

    /// Gives up all of the first `length` bytes at once, so the limit of a message applies.
    fn release(&mut self, length: usize, out: &mut Transcript) -> Result<(), String> {
        self.has_more = false;
        if length == 0 {
            return Ok(());
        }
        self.weigh(length, Confidence::Unfinished, out)?;
        let left = self.release_first(length, expanded_limit(self.most_bytes), out);
        if left > 0 {
            out.append(Transcript::of_too_large(&self.held.bytes[..left], self.most_bytes));
            self.mark.lines += self.held.line_ends().take_while(|end| *end <= left).count() as u64;
            self.held.remove(left);
        }
        Ok(())
    }

    /// Gives the records of the first `length` bytes until they fill `room`, and says how many of the bytes are left.
    fn release_first(&mut self, length: usize, room: usize, out: &mut Transcript) -> usize {
        let Some(reader) = self.reader.as_mut().filter(|_| length > 0) else { return 0 };
        let (text, has_invalid) = self.held.decode(&self.held.bytes[..length]);
        let piece = reader.transcribe(&text, self.mark.lines + 1, &self.options, room);
        let taken = piece.stopped_after.map_or(length, |lines| self.held.length_of(lines));
        self.mark.lines += piece.stopped_after.unwrap_or_else(|| line_feeds(text.as_bytes()));
        out.warnings.append(&mut self.warnings);
        out.append(piece.records);
        out.warnings.extend(has_invalid.then(super::invalid_bytes));
        if self.mark.is_weighing {
            self.given.extend_from_slice(&self.held.bytes[..taken]);
            self.mark.head_bytes = self.given.len();
        }
        self.held.remove(taken);
        length - taken
    }
}

/// The format that a stream's first lines suggest.
struct Verdict {
    reader: Reader,
    confidence: Confidence,
    /// Whether the verdict rests on as many lines as a file's format is detected from.
    is_full: bool,
    head: String,
    is_whole: bool,
}

impl Verdict {
    fn into_reader(mut self, columns: &[KnownColumn], options: &ReadOptions) -> Reader {
        self.reader.learn(&self.head, self.is_whole, options);
        self.reader.adopt(columns, options);
        self.reader
    }
}
