//! A stream of text that comes in pieces. It can be stopped between any two, and taken up again from a mark.

use std::{borrow::Cow, sync::Arc};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

use super::{expanded_limit, text_layout, transcribe};
use crate::formats::{
    ReadOptions, Transcript,
    cells::{Splitter, Table},
    detect::{self, HEAD_BYTES, Sample},
    json::{is_object, json_object},
    layout::{Body, Layout},
    stream::encoding_of,
    text::{BYTE_ORDER_MARK, line_feeds, repaired, without_colours},
    transcript::PIECE_BYTES,
};

/// What it takes, beside the stream's first bytes, to go on after the records that have been given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamMark {
    /// How many first bytes decided the format; 0 until they have.
    pub head_bytes: usize,
    pub lines: u64,
    /// Whether the rest of a line is being passed over.
    pub is_skipping: bool,
}

pub struct StreamTranscriber {
    options: Arc<ReadOptions>,
    most_bytes: usize,
    /// A file's, which hints at its format. `None` for a connection, whose format must not depend on how much has come.
    ending: Option<String>,
    encoding: Option<&'static Encoding>,
    layout: Option<Layout>,
    held: Vec<u8>,
    /// How many of those bytes have been searched for line ends.
    searched: usize,
    has_more: bool,
    mark: StreamMark,
}

impl StreamTranscriber {
    pub fn new(options: Arc<ReadOptions>, most_bytes: usize, ending: Option<String>) -> StreamTranscriber {
        let (encoding, mark) = (options.encoding, StreamMark::default());
        StreamTranscriber {
            options,
            most_bytes,
            ending,
            encoding,
            layout: None,
            held: Vec::new(),
            searched: 0,
            has_more: false,
            mark,
        }
    }

    pub fn mark(&self) -> StreamMark {
        self.mark
    }

    /// How many of the last bytes belong to records that have not been given.
    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// Whether whole records are held because the last push had no room for them. A push of no bytes gives the next.
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Goes on from a mark. `head` is the stream's first `head_bytes`.
    pub fn resume(&mut self, head: &[u8], mark: StreamMark) -> Result<(), String> {
        (self.held, self.searched, self.mark) = (Vec::new(), 0, mark);
        self.has_more = false;
        if !head.is_empty() {
            self.encoding.get_or_insert_with(|| encoding_of(head));
            self.layout = Some(self.detect(head)?);
        }
        Ok(())
    }

    /// The records that these bytes complete, or the first of them: see [`StreamTranscriber::has_more`].
    ///
    /// An error says that the stream is in no format that can be read.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Transcript, String> {
        self.held.extend_from_slice(bytes);
        self.has_more = false;
        let mut out = Transcript::default();
        if self.encoding.is_none() && self.held.len() < 2 {
            return Ok(out);
        }
        self.encoding.get_or_insert_with(|| encoding_of(&self.held));
        loop {
            if self.mark.is_skipping {
                let end = self.line_ends(0).next();
                self.remove(end.unwrap_or(self.whole_units(self.held.len())));
                self.mark.is_skipping = end.is_none();
            }
            // No more than the limit is looked at, so it is met at the same place however the pieces fall.
            let is_overfull = self.held.len() > self.most_bytes;
            let has_new_line = self.line_ends(self.searched).next().is_some();
            self.searched = self.whole_units(self.held.len());
            if self.mark.is_skipping || !(has_new_line || is_overfull) {
                return Ok(out);
            }
            let lines = self.line_ends(0).take_while(|end| *end <= self.most_bytes).last().unwrap_or(0);
            if lines == 0 {
                out.append(Transcript::of_too_long(&self.held, self.most_bytes));
                (self.mark.is_skipping, self.mark.lines) = (true, self.mark.lines + 1);
                continue;
            }
            let whole = match self.whole_records(lines)? {
                0 if is_overfull => lines,
                whole => whole,
            };
            let left = self.release_first(whole, PIECE_BYTES, &mut out)?;
            if left == 0 && !is_overfull {
                return Ok(out);
            }
            self.searched = 0;
            if left > 0 || out.json_lines.len() >= PIECE_BYTES {
                self.has_more = true;
                return Ok(out);
            }
        }
    }

    /// After a silence: a record that further lines might have continued, or JSON that lacks only its line end.
    pub fn settle(&mut self) -> Result<Transcript, String> {
        let text = self.decoded(&self.held);
        let text = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        let is_json = || match text.strip_prefix('[') {
            Some(rest) => rest.trim_start().starts_with('{') && json_object(&format!("{{\"\":{text}}}")).is_some(),
            None => json_object(text).is_some(),
        };
        let length = match self.layout.as_ref().map(|layout| &layout.body) {
            Some(Body::Cells(Table { splitter: Splitter::Lines(..), .. })) => self.line_ends(0).last().unwrap_or(0),
            None | Some(Body::JsonLines | Body::JsonDocument(_)) if is_json() => self.held.len(),
            _ => 0,
        };
        let mut out = Transcript::default();
        self.release(length, &mut out).map(|()| out)
    }

    /// At the end of the stream: whatever is held.
    pub fn finish(&mut self) -> Result<Transcript, String> {
        let mut out = Transcript::default();
        self.release(if self.mark.is_skipping { 0 } else { self.held.len() }, &mut out).map(|()| out)
    }

    /// When the stream breaks off: the whole lines that are held, and the half of one as unreadable.
    pub fn break_off(&mut self) -> Transcript {
        let mut out = self.settle().unwrap_or_default();
        _ = self.release(self.line_ends(0).last().unwrap_or(0), &mut out);
        if !self.held.trim_ascii().is_empty() && !self.mark.is_skipping {
            out.append(Transcript::of_unreadable(&self.held, "the input broke off in the middle of this record"));
        }
        self.remove(self.held.len());
        out
    }

    fn is_wide(&self) -> bool {
        self.encoding.is_some_and(|encoding| encoding == UTF_16LE || encoding == UTF_16BE)
    }

    fn whole_units(&self, length: usize) -> usize {
        if self.is_wide() { length & !1 } else { length }
    }

    /// The place after each line feed that is held.
    fn line_ends(&self, from: usize) -> impl Iterator<Item = usize> {
        memchr::memchr_iter(b'\n', &self.held[from..]).filter_map(move |at| {
            let (at, pair) = (from + at, (from + at) & !1);
            let feed: &[u8] = if self.encoding == Some(UTF_16LE) { b"\n\0" } else { b"\0\n" };
            if self.is_wide() { self.held[pair..].starts_with(feed).then_some(pair + 2) } else { Some(at + 1) }
        })
    }

    fn decoded<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        match self.encoding.filter(|encoding| *encoding != UTF_8) {
            Some(encoding) => encoding.decode_without_bom_handling(bytes).0,
            None => simdutf8::basic::from_utf8(bytes).map_or_else(|_| repaired(bytes).into(), Cow::Borrowed),
        }
    }

    /// The length in `held` of the lines that are `text` when decoded.
    fn length_of(&self, text: &[u8]) -> usize {
        self.length_of_lines(line_feeds(text))
    }

    fn length_of_lines(&self, lines: u64) -> usize {
        (lines as usize).checked_sub(1).and_then(|last| self.line_ends(0).nth(last)).unwrap_or(0)
    }

    fn remove(&mut self, length: usize) {
        self.held.drain(..length);
        self.searched = self.searched.saturating_sub(length);
    }

    fn detect(&self, head: &[u8]) -> Result<Layout, String> {
        if let Some(format) = detect::binary_format(head, &self.options).map_err(|remark| remark.message)? {
            return Err(format!("{format} cannot be read as a stream"));
        }
        let text = repaired(&without_colours(self.decoded(head).as_bytes()));
        let (text, ending) = (text.trim_start_matches(BYTE_ORDER_MARK), self.ending.as_deref().unwrap_or_default());
        let sample = Sample { text, ending, is_whole: false, is_live: true };
        text_layout(sample, &self.options)
    }

    fn decide(&mut self, head_bytes: usize) -> Result<(), String> {
        self.layout = Some(self.detect(&self.held[..head_bytes])?);
        self.mark.head_bytes = head_bytes;
        Ok(())
    }

    /// How many of the first bytes, which are whole lines, are whole records.
    fn whole_records(&mut self, lines: usize) -> Result<usize, String> {
        if self.layout.is_none() {
            let text = self.decoded(&self.held[..lines]);
            // A broken first line is not the start of a document, if a whole event follows it.
            let mut starts =
                text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
            let event = starts.find(|(_, line)| is_object(line.trim_end())).map(|(at, line)| at + line.len());
            let Some(least) = [detect::live_head(text.as_bytes(), &self.options), event].into_iter().flatten().min()
            else {
                return Ok(0);
            };
            let least = memchr::memchr(b'\n', &text.as_bytes()[least - 1..]).map_or(text.len(), |more| least + more);
            let at_hand = self.line_ends(0).take_while(|end| *end <= lines.min(HEAD_BYTES) && self.ending.is_some());
            self.decide(self.length_of(&text.as_bytes()[..least]).max(at_hand.last().unwrap_or(0)))?;
        }
        let text = self.decoded(&self.held[..lines]);
        let whole = match self.layout.as_ref().map(|layout| &layout.body) {
            Some(Body::Cells(Table { splitter: Splitter::Csv { dialect, .. }, .. })) => {
                dialect.whole_records(text.as_bytes())
            }
            Some(Body::Cells(Table { splitter: Splitter::Lines(_, start), .. })) => {
                start.whole_records(text.as_bytes())
            }
            Some(Body::JsonDocument(_)) => whole_values(text.as_bytes()),
            _ => text.len(),
        };
        Ok(if whole == text.len() { lines } else { self.length_of(&text.as_bytes()[..whole]) })
    }

    /// Gives up all of the first `length` bytes at once, so the limit of a message applies.
    fn release(&mut self, length: usize, out: &mut Transcript) -> Result<(), String> {
        let left = self.release_first(length, expanded_limit(self.most_bytes), out)?;
        if left > 0 {
            out.append(Transcript::of_too_large(&self.held[..left], self.most_bytes));
            self.mark.lines += self.line_ends(0).take_while(|end| *end <= left).count() as u64;
            self.remove(left);
        }
        Ok(())
    }

    /// Gives the records of the first `length` bytes until they fill `room`, and says how many of the bytes are left.
    fn release_first(&mut self, length: usize, room: usize, out: &mut Transcript) -> Result<usize, String> {
        if length > 0 && self.layout.is_none() {
            self.decide(length)?;
        }
        let Some(layout) = self.layout.as_ref().filter(|_| length > 0) else { return Ok(0) };
        let text = self.decoded(&self.held[..length]);
        let piece = transcribe(layout, &text, self.mark.lines + 1, &self.options, room);
        let taken = piece.stopped_after.map_or(length, |lines| self.length_of_lines(lines));
        self.mark.lines += piece.stopped_after.unwrap_or_else(|| line_feeds(text.as_bytes()));
        out.append(piece.records);
        self.remove(taken);
        Ok(length - taken)
    }
}

/// The length of the lines at whose end no JSON value is open.
fn whole_values(text: &[u8]) -> usize {
    let (mut whole, mut depth, mut is_in_string, mut is_escaped) = (0, 0_usize, false, false);
    for (at, byte) in text.iter().enumerate() {
        match (byte, is_in_string) {
            (b'\n', _) => (whole, is_in_string) = (if depth == 0 { at + 1 } else { whole }, false),
            (b'"', _) if !is_escaped => is_in_string = !is_in_string,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = is_in_string && *byte == b'\\' && !is_escaped;
    }
    whole
}
