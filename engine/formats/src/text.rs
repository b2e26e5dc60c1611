//! A chunk's text, and string columns that point into it.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use arrow_array::StringViewArray;
use arrow_buffer::Buffer;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use regex::bytes::Regex;
use weir_core::event::TextViews;

use super::digits::nulls_at;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Makes the detector expect Windows-1252. Without it, a lone `£` or `µ` is taken for a Polish letter.
const WESTERN_DOMAIN: &[u8] = b"uk";

/// Valid UTF-8 in a buffer that columns can share.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    text: &'a str,
    buffer: &'a Buffer,
}

impl<'a> Text<'a> {
    /// Calls `read` with the bytes as text, and with the number of lines before the first that wasn't UTF-8.
    pub fn with<T>(bytes: Vec<u8>, read: impl FnOnce(Text<'_>, Option<u64>) -> T) -> T {
        let buffer = Buffer::from_vec(bytes);
        if let Ok(text) = simdutf8::basic::from_utf8(&buffer) {
            return read(Text { text, buffer: &buffer }, None);
        }
        let valid = buffer.utf8_chunks().next().map_or("", |piece| piece.valid());
        let lines_before = line_feeds(valid.as_bytes());
        let buffer = Buffer::from_vec(repaired(&buffer).into_bytes());
        let text = simdutf8::basic::from_utf8(&buffer).expect("the bytes were a string");
        read(Text { text, buffer: &buffer }, Some(lines_before))
    }

    #[inline]
    pub fn as_str(self) -> &'a str {
        self.text
    }

    /// The text in a form that owns its share of the buffer.
    pub fn keep(self) -> KeptText {
        let mut whole = Views::new(self, 1);
        whole.push(self.text);
        KeptText(whole.finish())
    }
}

/// A chunk's text as a column of one string, which remembers that the bytes have been checked.
pub struct KeptText(StringViewArray);

impl KeptText {
    pub fn text(&self) -> Text<'_> {
        // Even a text so short that the column has copied it lies at the start of the first buffer too.
        Text { text: self.0.value(0), buffer: &self.0.data_buffers()[0] }
    }
}

/// Bytes that nothing has named an encoding for, as text.
///
/// The detector is asked about each line by itself, so that one odd line doesn't decide for the others, and the text is
/// the same wherever chunks are cut or pieces of a stream fall.
pub fn repaired(bytes: &[u8]) -> String {
    // The detector takes any valid UTF-8 for UTF-8, only far more slowly.
    let text_of = |bytes| simdutf8::basic::from_utf8(bytes).map(Cow::Borrowed);
    let detected = |line| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(line, true);
        detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow).decode_without_bom_handling(line).0
    };
    let lines =
        bytes.split_inclusive(|byte| *byte == b'\n').map(|line| text_of(line).unwrap_or_else(|_| detected(line)));
    text_of(bytes).map_or_else(|_| lines.collect(), Cow::into_owned)
}

/// The text without the escape sequences that colour a terminal's output.
pub fn without_colours(text: &[u8]) -> Cow<'_, [u8]> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("the regex is valid"));
    if memchr::memchr(0x1b, text).is_some() { COLOUR.replace_all(text, b"") } else { Cow::Borrowed(text) }
}

/// The line without the byte order marks that it begins with.
#[inline]
pub fn without_mark(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
}

pub fn line_feeds(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// Builds a string column without copying the values that are pieces of a chunk's text.
pub struct Views<'a> {
    text: &'a str,
    views: TextViews<'a>,
    null_rows: Vec<usize>,
}

impl<'a> Views<'a> {
    pub fn new(text: Text<'a>, capacity: usize) -> Self {
        let views = TextViews::new(std::slice::from_ref(text.buffer), capacity);
        Views { text: text.text, views, null_rows: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &str) {
        self.views.push(value);
    }

    /// Adds pieces of the chunk's text.
    #[inline(always)]
    pub fn push_pieces(&mut self, places: impl ExactSizeIterator<Item = Range<usize>>) {
        self.views.push_pieces(self.text, places);
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.null_rows.push(self.views.len());
        self.views.fill_to(self.views.len() + 1);
    }

    pub fn finish(self) -> StringViewArray {
        let nulls = nulls_at(&self.null_rows, self.views.len());
        self.views.finish(nulls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_piece_of_a_text_or_of_another_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let letters: String = (0..random.usize(..40)).map(|_| ['a', 'é', '日', '\0'][random.usize(..4)]).collect();
            Text::with(letters.clone().into(), |text, _| {
                let cuts: Vec<usize> = (0..=letters.len()).filter(|at| letters.is_char_boundary(*at)).collect();
                let piece = |_| {
                    let [a, b] = [(); 2].map(|()| cuts[random.usize(..cuts.len())]);
                    &[text.as_str(), &letters][random.usize(..2)][a.min(b)..a.max(b)]
                };
                let mut pieces: Vec<&str> = (0..30).map(piece).collect();
                let mut views = Views::new(text, 0);
                pieces.iter().for_each(|piece| views.push(piece));
                views.push_pieces(cuts.windows(2).map(|pair| pair[0]..pair[1]));
                pieces.extend(letters.split_inclusive(|_| true));
                assert_eq!(views.finish().iter().flatten().collect::<Vec<_>>(), pieces);
            });
        }
    }
}
