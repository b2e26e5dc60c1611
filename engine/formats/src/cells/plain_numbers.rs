//! Finds all the cells of a chunk that are plain numbers, many cells at a time.
//!
//! A wide table has far more cells than a pipeline reads, and all of them decide its types. So they are not read one by
//! one. Each test of a window of text gives one bit for each byte, and arithmetic on those bits follows all its cells
//! together: adding a bit to a run of digits carries it to the end of the run.

use fearless_simd::{Level, Simd, dispatch};

use crate::words::{Load, STRIDE_BYTES, WORD_BYTES, padded};

/// Windows overlap by the length of the longest plain number and the separator before it.
const STEP_BYTES: usize = STRIDE_BYTES - WORD_BYTES;

/// A set of spellings, each of which includes the one before it. An empty cell belongs to all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Ints,
    /// Also decimals, unless a zero ends one that has several.
    Unpadded,
    Decimals,
}

/// For each of the sets of [`Plain`], a bit for each byte of a text at which an unquoted cell of that set ends.
pub(super) struct PlainNumbers([Vec<u8>; 3]);

impl PlainNumbers {
    pub fn of(level: Level, text: &[u8], separator: u8) -> PlainNumbers {
        let windows = text.len().div_ceil(STEP_BYTES);
        let mut bits = [(); 3].map(|()| vec![0; (windows * STEP_BYTES + STRIDE_BYTES) / 8]);
        dispatch!(level, simd => for start in (0..text.len()).step_by(STEP_BYTES) {
            let ends = match text[start..].first_chunk() {
                Some(window) => plain_ends(simd, window, separator, start == 0),
                None => plain_ends(simd, &padded(&text[start..]), separator, start == 0),
            };
            // The cells that end early in a window may begin before it, so the window before has judged them.
            let skipped = if start == 0 { 0 } else { WORD_BYTES };
            for (bits, ends) in bits.iter_mut().zip(ends) {
                bits[(start + skipped) / 8..][..8].copy_from_slice(&(ends >> skipped).to_le_bytes());
            }
        });
        PlainNumbers(bits)
    }

    /// Whether all the cells that end at these bytes are of a set.
    #[inline]
    pub fn has_all(&self, set: Plain, ends: impl Iterator<Item = usize>) -> bool {
        let bits = &self.0[set as usize][..];
        ends.fold(1, |all, end| all & bits.get(end / 8).map_or(0, |byte| byte >> (end % 8))) == 1
    }
}

#[inline(always)]
fn plain_ends<S: Simd>(simd: S, window: &[u8; STRIDE_BYTES], separator: u8, is_first: bool) -> [u64; 3] {
    let window = window.word(simd);
    let digits = !window.other_than_digits();
    let zeros = window.equal(b'0');
    let points = window.equal(b'.');
    let minuses = window.equal(b'-');
    let feeds = window.equal(b'\n');
    let breaks = window.equal(separator) | feeds;
    let ends = breaks | window.equal(b'\r');
    let past_digits = |from: u64| from.wrapping_add(digits) & !digits;

    let starts = breaks << 1 | u64::from(is_first);
    let first_digits = (starts | (starts & minuses) << 1) & digits;
    let whole_ends = (first_digits & zeros) << 1 | past_digits(first_digits & !zeros);
    let decimal_ends = past_digits((whole_ends & points) << 1 & digits);
    let padded_ends = zeros << 1 & !(points << 2);
    let is_short = [1, 2, 4, 8].into_iter().fold(starts, |near, shift| near | near << shift);
    let ints = starts | whole_ends;
    [ints, ints | decimal_ends & !padded_ends, ints | decimal_ends].map(|cells| cells & ends & is_short)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cells::number::{is_plain_decimal, plain_int},
        words::levels,
    };

    #[test]
    fn the_cells_found_are_those_that_are_plain_one_by_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = [0; 3];
        for level in levels().into_iter().cycle().take(600) {
            let piece = |_| ["0", "7", "25", "123456", ".", ".", "-", ",", ",", "\n", "x", " "][random.usize(..12)];
            let text = (0..200).map(piece).collect::<String>() + "\n";
            let numbers = PlainNumbers::of(level, text.as_bytes(), b',');
            let mut start = 0;
            for (end, _) in text.match_indices([',', '\n']) {
                let cell = &text[std::mem::replace(&mut start, end + 1)..end];
                let is_int = cell.is_empty() || plain_int(cell).is_some();
                let is_decimal = is_plain_decimal(cell) && !cell.ends_with('.');
                let is_padded = cell.ends_with('0') && !cell.ends_with(".0");
                let expected = [is_int, is_int || (is_decimal && !is_padded), is_int || is_decimal];
                for (set, expected) in [Plain::Ints, Plain::Unpadded, Plain::Decimals].into_iter().zip(expected) {
                    let expected = expected && cell.len() < WORD_BYTES;
                    assert_eq!(numbers.has_all(set, [end].into_iter()), expected, "{cell:?} as {set:?}");
                    found[set as usize] += u32::from(expected);
                }
            }
        }
        assert!(found[0] < found[1] && found[1] < found[2], "{found:?}");
    }
}
