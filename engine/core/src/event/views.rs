//! Builds columns of text that point into buffers which exist already.

use std::ops::Range;

use arrow_array::StringViewArray;
use arrow_buffer::{Buffer, NullBuffer};

/// Arrow keeps a text up to this long in its view.
pub const INLINE_BYTES: usize = 12;

/// Among more buffers than this, copying a text is quicker than finding where it lies.
const MOST_SEARCHED: usize = 8;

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
fn view_of(head: &[u8; 16], buffer: usize, offset: usize, len: usize) -> u128 {
    match u128::from_le_bytes(*head) {
        head if len <= INLINE_BYTES => head << 32 & INLINE_MASKS[len] | len as u128,
        head => (offset as u128) << 96 | (buffer as u128) << 64 | (head & 0xffff_ffff) << 32 | len as u128,
    }
}

/// The view of a short text, from reads that overlap where they must.
#[inline(always)]
fn inline_view(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    let text = match (bytes.first_chunk(), bytes.last_chunk(), bytes) {
        (Some(first), Some(last), _) => {
            let word = |four: &[u8; 4]| u128::from(u32::from_le_bytes(*four));
            let middle = bytes[4..].first_chunk().map_or(0, word);
            word(first) | middle << 32 | word(last) << (8 * (len - 4))
        }
        (.., []) => 0,
        _ => [0, len / 2, len - 1].into_iter().fold(0, |text, at| text | u32::from(bytes[at]) << (8 * at)).into(),
    };
    text << 32 | len as u128
}

/// Builds a string column without copying the values that lie in some shared buffers, which become its first ones.
pub struct TextViews<'a> {
    shared: &'a [Buffer],
    /// The shared buffer in which the last value lay, and its number.
    likely: (&'a [u8], usize),
    views: Vec<u128>,
    copied: Vec<u8>,
}

impl<'a> TextViews<'a> {
    pub fn new(shared: &'a [Buffer], capacity: usize) -> Self {
        let shared = if shared.len() > MOST_SEARCHED { &[] } else { shared };
        let likely = (shared.first().map_or(&[][..], Buffer::as_slice), 0);
        TextViews { shared, likely, views: Vec::with_capacity(capacity), copied: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, value: &str) {
        let view = view_within(self.likely, value).unwrap_or_else(|| self.view_elsewhere(value));
        self.views.push(view);
    }

    /// Adds pieces of a text.
    #[inline(always)]
    pub fn push_pieces(&mut self, text: &str, places: impl ExactSizeIterator<Item = Range<usize>>) {
        if !std::ptr::eq(text.as_bytes(), self.likely.0) {
            return places.for_each(|place| self.push(&text[place]));
        }
        let buffer = self.likely.1;
        let mut views = std::mem::take(&mut self.views);
        views.extend(places.map(|place| {
            let piece = &text[place.clone()];
            let head = text.as_bytes()[place.start..].first_chunk();
            head.map_or_else(|| self.view_elsewhere(piece), |head| view_of(head, buffer, place.start, piece.len()))
        }));
        self.views = views;
    }

    /// Adds empty texts until there are this many values.
    #[inline(always)]
    pub fn fill_to(&mut self, len: usize) {
        if self.views.len() < len {
            self.views.resize(len, 0);
        }
    }

    #[inline(never)]
    fn view_elsewhere(&mut self, value: &str) -> u128 {
        let bytes = value.as_bytes();
        if bytes.len() <= INLINE_BYTES {
            return inline_view(bytes);
        }
        for place in self.shared.iter().map(Buffer::as_slice).zip(0..) {
            if let Some(view) = view_within(place, value) {
                self.likely = place;
                return view;
            }
        }
        let mut head = [0; 16];
        head[..4].copy_from_slice(&bytes[..4]);
        let view = view_of(&head, self.shared.len(), self.copied.len(), bytes.len());
        self.copied.extend_from_slice(bytes);
        view
    }

    /// Checking every value again would take an eighth of a replay's time, so only debug builds do.
    #[allow(unsafe_code)]
    pub fn finish(self, nulls: Option<NullBuffer>) -> StringViewArray {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        let buffers: Vec<Buffer> = self.shared.iter().cloned().chain([Buffer::from_vec(self.copied)]).collect();
        if cfg!(debug_assertions) || buffers.iter().any(|buffer| buffer.len() > i32::MAX as usize) {
            return StringViewArray::new(self.views.into(), buffers, nulls);
        }
        // SAFETY: each view is empty, or was made from a `str` that is inlined or lies in the buffer that it names,
        // and the buffers are short enough for every offset and length to fit.
        unsafe { StringViewArray::new_unchecked(self.views.into(), buffers.into(), nulls) }
    }
}

#[inline(always)]
fn view_within((whole, buffer): (&[u8], usize), value: &str) -> Option<u128> {
    let offset = value.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    let head = whole.get(offset..).filter(|rest| value.len() <= rest.len())?.first_chunk()?;
    Some(view_of(head, buffer, offset, value.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_of_every_length_come_back_wherever_they_lay() {
        let text = "abcdefghijklmnopqrstuvwxyz0123456789";
        let shared = [text, text].map(|text| Buffer::from_vec(text.as_bytes().to_vec()));
        let homes = [text, str::from_utf8(&shared[1]).unwrap(), str::from_utf8(&shared[0]).unwrap()];
        let pieces =
            || (0..20).flat_map(|len| homes.into_iter().flat_map(move |home| [&home[..len], &home[36 - len..]]));
        let mut views = TextViews::new(&shared, 0);
        pieces().for_each(|piece| views.push(piece));
        assert!(views.finish(None).iter().flatten().eq(pieces()));
    }
}
