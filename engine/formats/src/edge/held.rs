//! The bytes of a stream that have arrived and are not yet records.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{
    stream::{encoding_of, has_lone_returns},
    text::repaired,
};

/// The kind of line ending is detected from this many bytes at the start of the stream.
const LINE_END_SAMPLE: usize = 64 << 10;

/// The bytes that are waiting to become records. They are kept exactly as they came, because a followed file is resumed
/// by counting them.
pub struct PendingBytes {
    pub bytes: Vec<u8>,
    /// How many of the bytes have been searched for line ends.
    searched: usize,
    encoding: Option<&'static Encoding>,
    has_lone_returns: bool,
}

impl PendingBytes {
    pub fn new(encoding: Option<&'static Encoding>) -> PendingBytes {
        PendingBytes { bytes: Vec::new(), searched: 0, encoding, has_lone_returns: false }
    }

    /// Detects the encoding and the kind of line ending from the bytes, which start the stream. Returns false if there
    /// are too few bytes to tell.
    pub fn learn_storage(&mut self) -> bool {
        if self.bytes.len() < 2 {
            return false;
        }
        self.encoding.get_or_insert_with(|| encoding_of(&self.bytes));
        let start = &self.bytes[..self.bytes.len().min(LINE_END_SAMPLE)];
        let has_lone_returns = !self.is_wide() && has_lone_returns(start);
        if std::mem::replace(&mut self.has_lone_returns, has_lone_returns) != has_lone_returns {
            self.search_again();
        }
        true
    }

    fn is_wide(&self) -> bool {
        self.encoding.is_some_and(|encoding| encoding == UTF_16LE || encoding == UTF_16BE)
    }

    /// How many bytes are held, not counting half a UTF-16 code unit at the end.
    pub fn whole_units(&self) -> usize {
        if self.is_wide() { self.bytes.len() & !1 } else { self.bytes.len() }
    }

    /// Whether a line has ended since this was last asked.
    pub fn has_new_line(&mut self) -> bool {
        let has_new_line = self.line_ends_from(self.searched).next().is_some();
        self.searched = self.whole_units();
        has_new_line
    }

    pub fn search_again(&mut self) {
        self.searched = 0;
    }

    /// The place after each line end.
    pub fn line_ends(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.line_ends_from(0)
    }

    fn line_ends_from(&self, from: usize) -> impl DoubleEndedIterator<Item = usize> {
        let other_end = if self.has_lone_returns { b'\r' } else { b'\n' };
        let wide_feed: &[u8] = if self.encoding == Some(UTF_16LE) { b"\n\0" } else { b"\0\n" };
        memchr::memchr2_iter(b'\n', other_end, &self.bytes[from..]).filter_map(move |at| {
            let at = from + at;
            match self.is_wide() {
                true => self.bytes[at & !1..].starts_with(wide_feed).then_some((at & !1) + 2),
                false => (!self.bytes[at..].starts_with(b"\r\n")).then_some(at + 1),
            }
        })
    }

    /// The length of the whole lines among the first `most` bytes.
    pub fn whole_lines(&self, most: usize) -> usize {
        self.line_ends().rfind(|end| *end <= most).unwrap_or(0)
    }

    /// The length in bytes of the first `lines` lines.
    pub fn length_of(&self, lines: u64) -> usize {
        (lines as usize).checked_sub(1).and_then(|last| self.line_ends().nth(last)).unwrap_or(0)
    }

    /// Any bytes of this stream as text with line feeds, and whether some were not valid in its encoding.
    pub fn decode<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
        let (text, has_invalid) = match self.encoding.filter(|encoding| *encoding != UTF_8) {
            Some(encoding) => encoding.decode_without_bom_handling(bytes),
            None => (simdutf8::basic::from_utf8(bytes).map_or_else(|_| repaired(bytes).into(), Cow::Borrowed), false),
        };
        (if self.has_lone_returns { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }, has_invalid)
    }

    pub fn text(&self, length: usize) -> Cow<'_, str> {
        self.decode(&self.bytes[..length]).0
    }

    pub fn remove(&mut self, length: usize) {
        self.bytes.drain(..length);
        self.searched = self.searched.saturating_sub(length);
    }
}
