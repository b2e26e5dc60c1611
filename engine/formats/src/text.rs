//! A chunk's text, and string columns that point into it.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use arrow_array::{StringViewArray, builder::make_view};
use arrow_buffer::Buffer;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use regex::bytes::Regex;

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

/// Arrow keeps a text up to this long in its view.
const INLINE_BYTES: usize = 12;

/// For each length of a short text, the bits of an Arrow string view that hold the text inline.
const INLINE_MASKS: [u128; INLINE_BYTES + 1] = {
    let mut masks = [0; INLINE_BYTES + 1];
    let mut len = 0;
    while len <= INLINE_BYTES {
        masks[len] = ((1 << (8 * len)) - 1) << 32;
        len += 1;
    }
    masks
};

/// `head` reads on past a short text's end, which lets its view be put together in registers.
#[inline(always)]
fn view_of(head: &[u8; 16], offset: usize, len: usize) -> u128 {
    match u128::from_le_bytes(*head) {
        head if len <= INLINE_BYTES => head << 32 & INLINE_MASKS[len] | len as u128,
        head => (offset as u128) << 96 | (head & 0xffff_ffff) << 32 | len as u128,
    }
}

/// Builds a string column without copying the values that are pieces of a chunk's text.
pub struct Views<'a> {
    text: Text<'a>,
    views: Vec<u128>,
    copied: Vec<u8>,
    null_rows: Vec<usize>,
}

impl<'a> Views<'a> {
    pub fn new(text: Text<'a>, capacity: usize) -> Self {
        Views { text, views: Vec::with_capacity(capacity), copied: Vec::new(), null_rows: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &str) {
        let whole = self.text.text.as_bytes();
        let offset = value.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let view = match whole.get(offset..).filter(|rest| value.len() <= rest.len()).and_then(<[u8]>::first_chunk) {
            Some(head) => view_of(head, offset, value.len()),
            None => self.copy(value),
        };
        self.views.push(view);
    }

    /// Adds pieces of the chunk's text.
    #[inline(always)]
    pub fn push_pieces(&mut self, places: impl ExactSizeIterator<Item = Range<usize>>) {
        let text = self.text.text;
        let mut views = std::mem::take(&mut self.views);
        views.extend(places.map(|place| {
            let piece = &text[place.clone()];
            let head = text.as_bytes()[place.start..].first_chunk();
            head.map_or_else(|| self.copy(piece), |head| view_of(head, place.start, piece.len()))
        }));
        self.views = views;
    }

    #[cold]
    fn copy(&mut self, value: &str) -> u128 {
        let view = make_view(value.as_bytes(), 1, self.copied.len() as u32);
        self.copied.extend_from_slice(value.as_bytes());
        view
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.null_rows.push(self.views.len());
        self.views.push(0);
    }

    /// Checking every value again would take an eighth of a replay's time, so only debug builds do.
    #[allow(unsafe_code)]
    pub fn finish(self) -> StringViewArray {
        let nulls = nulls_at(&self.null_rows, self.views.len());
        let buffers = vec![self.text.buffer.clone(), Buffer::from_vec(self.copied)];
        if cfg!(debug_assertions) || buffers.iter().any(|buffer| buffer.len() > i32::MAX as usize) {
            return StringViewArray::new(self.views.into(), buffers, nulls);
        }
        // SAFETY: each view is empty, or was made from a `str` that is inlined or lies in the buffer that it names,
        // and the buffers are short enough for every offset and length to fit.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) }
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
