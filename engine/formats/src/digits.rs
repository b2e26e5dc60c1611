//! Reads the commonest spellings of numbers, sixteen digits at a time, and gathers numbers into columns.

use std::ops::Range;

use arrow_array::{ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use fearless_simd::{Level, dispatch, prelude::*, u8x16, u16x8, u32x4, u64x2};

use super::words::{Load, WORD_BYTES};

const POWERS_OF_TEN: [f64; WORD_BYTES] = {
    let mut powers = [1.0; WORD_BYTES];
    let mut exponent = 1;
    while exponent < WORD_BYTES {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// Fewer than sixteen characters: an optional minus, digits with no needless zero in front, and optional decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortNumber {
    pub len: usize,
    pub decimals: u8,
}

impl ShortNumber {
    /// Reads the number that `bytes` begin with.
    #[inline(always)]
    pub fn starting<S: Simd>(simd: S, bytes: &[u8; WORD_BYTES]) -> Option<ShortNumber> {
        let (point, others) = whole_part(simd, bytes)?;
        let (len, decimals) = match bytes[point] {
            b'.' => Some((others & (others - 1)).trailing_zeros() as usize)
                .filter(|end| *end > point + 1)
                .map(|end| (end, end - point - 1))?,
            _ => (point, 0),
        };
        (bytes.get(len)? | 0x20 != b'e').then_some(ShortNumber { len, decimals: decimals as u8 })
    }

    /// The length of the sign and digits that these bytes begin with, whatever follows.
    #[inline(always)]
    pub fn whole_len<S: Simd>(simd: S, bytes: &[u8; WORD_BYTES]) -> Option<usize> {
        Some(whole_part(simd, bytes)?.0)
    }
}

/// Where the first digits end, and a bit for each byte from there on that is no digit.
#[inline(always)]
fn whole_part<S: Simd>(simd: S, bytes: &[u8; WORD_BYTES]) -> Option<(usize, u64)> {
    let sign = usize::from(bytes[0] == b'-');
    let others = bytes.word(simd).other_than_digits() ^ sign as u64;
    let end = others.trailing_zeros() as usize;
    // Lone zeros are common, so the test for a needless one must not branch on them.
    let most_digits = if bytes[sign] == b'0' { 1 } else { WORD_BYTES };
    (end < WORD_BYTES && end.wrapping_sub(sign + 1) < most_digits).then_some((end, others))
}

/// A table of masks: the sixteen bytes from offset `n` keep the last `n` bytes of a vector.
const LAST_BYTES: [u8; 2 * WORD_BYTES] = {
    let mut mask = [0; 2 * WORD_BYTES];
    let mut place = WORD_BYTES;
    while place < mask.len() {
        mask[place] = 0xff;
        place += 1;
    }
    mask
};

#[inline(always)]
fn last_bytes<S: Simd>(simd: S, count: usize) -> u8x16<S> {
    u8x16::from_slice(simd, &LAST_BYTES[count..][..WORD_BYTES])
}

/// The value of the last `count` characters, which are digits; a minus counts as 0.
#[inline(always)]
fn size<S: Simd>(simd: S, characters: u8x16<S>, count: usize) -> i64 {
    let ones = characters.saturating_sub(b'0') & last_bytes(simd, count);
    let pairs = (ones.bitcast::<u16x8<S>>() * (10 << 8 | 1)) >> 8;
    let fours = (pairs.bitcast::<u32x4<S>>() * (100 << 16 | 1)) >> 16;
    let fours = fours.bitcast::<u64x2<S>>();
    let eights = (fours & 0xffff_ffff) * 10_000 + (fours >> 32);
    (eights[0] * 100_000_000 + eights[1]) as i64
}

/// The seventeen bytes before `end`. What stands before a number is read too, and ignored.
#[inline(always)]
fn ending_at(text: &[u8], end: usize) -> Option<&[u8; WORD_BYTES + 1]> {
    text.get(..end)?.last_chunk()
}

/// The value of digits with an optional minus, which must fit 64 bits.
#[inline(always)]
pub fn int_at<S: Simd>(simd: S, text: &[u8], place: Range<usize>) -> i64 {
    match (ending_at(text, place.end), place.end.wrapping_sub(place.start)) {
        (Some([_, last @ ..]), len @ 1..=WORD_BYTES) => {
            let size = size(simd, u8x16::from_slice(simd, last), len);
            if last[WORD_BYTES - len] == b'-' { -size } else { size }
        }
        _ => any_int_at(text, place),
    }
}

/// Like [`int_at`], for one number alone.
#[inline(never)]
pub fn any_int_at(text: &[u8], place: Range<usize>) -> i64 {
    let is_negative = text[place.start] == b'-';
    let digits = &text[place];
    let (first, last) = digits.split_at(digits.len() - digits.last_chunk::<WORD_BYTES>().map_or(0, |last| last.len()));
    let add = |size: i64, digit: &u8| size.wrapping_mul(10).wrapping_add(digit.saturating_sub(b'0').into());
    let mut total = first.iter().fold(0, add);
    if !last.is_empty() {
        let low = dispatch!(Level::baseline(), simd => size(simd, u8x16::from_slice(simd, last), WORD_BYTES));
        total = total.wrapping_mul(10_i64.pow(WORD_BYTES as u32)).wrapping_add(low);
    }
    if is_negative { total.wrapping_neg() } else { total }
}

/// The value of a [`ShortNumber`] that has decimals. Both sides of the division are exact, so it rounds correctly.
#[inline(always)]
pub fn decimal_at<S: Simd>(simd: S, text: &[u8], place: Range<usize>, decimals: u8) -> f64 {
    let (Some(last), len @ 3..WORD_BYTES) = (ending_at(text, place.end), place.end.wrapping_sub(place.start)) else {
        return any_float_at(text, place);
    };
    // The digits before the point move up by one, over it.
    let decimals = usize::from(decimals) % WORD_BYTES;
    let moved = u8x16::from_slice(simd, &last[..WORD_BYTES]);
    let unmoved = u8x16::from_slice(simd, &last[1..]);
    let digits = moved ^ ((moved ^ unmoved) & last_bytes(simd, decimals));
    let size = size(simd, digits, len - 1) as f64 / POWERS_OF_TEN[decimals];
    f64::from_bits(size.to_bits() | u64::from(last[last.len() - len] == b'-') << 63)
}

/// The value of any JSON number.
#[inline(never)]
pub fn any_float_at(text: &[u8], place: Range<usize>) -> f64 {
    fast_float2::parse(&text[place]).unwrap_or(f64::NAN)
}

/// Arrow's validity bitmap for `len` rows, of which `rows` are null. It is `None` if no row is.
pub fn nulls_at(rows: &[usize], len: usize) -> Option<NullBuffer> {
    (!rows.is_empty()).then(|| {
        let mut known = BooleanBufferBuilder::new(len);
        known.append_n(len, true);
        rows.iter().for_each(|row| known.set_bit(*row, false));
        known.finish().into()
    })
}

/// Builds a column of numbers.
pub struct Numbers<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    null_rows: Vec<usize>,
}

impl<T: ArrowPrimitiveType> Numbers<T> {
    pub fn new(capacity: usize) -> Self {
        Numbers { values: Vec::with_capacity(capacity), null_rows: Vec::new() }
    }

    /// Adds the number of each item. `None` is null.
    #[inline(always)]
    pub fn extend<Item>(
        &mut self,
        items: impl ExactSizeIterator<Item = Item>,
        mut number: impl FnMut(Item) -> Option<T::Native>,
    ) {
        let first = self.values.len();
        self.values.resize(first + items.len(), T::Native::default());
        for (row, (value, item)) in self.values[first..].iter_mut().zip(items).enumerate() {
            match number(item) {
                Some(number) => *value = number,
                None => self.null_rows.push(first + row),
            }
        }
    }

    pub fn has_nulls(&self) -> bool {
        !self.null_rows.is_empty()
    }

    pub fn finish(self) -> PrimitiveArray<T> {
        let nulls = nulls_at(&self.null_rows, self.values.len());
        PrimitiveArray::new(self.values.into(), nulls)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::levels;

    #[test]
    fn ints_of_any_length_are_read_wherever_they_stand() {
        let mut random = fastrand::Rng::with_seed(1);
        for number in (0..5_000).map(|_| random.i64(..) >> random.u8(..64)).chain([i64::MIN, i64::MAX]) {
            for before in ["", "9", "98765432109876543210"] {
                let text = format!("{before}{number}");
                let bytes = text.as_bytes();
                let place = before.len()..text.len();
                let read = levels().map(|level| dispatch!(level, simd => int_at(simd, bytes, place.clone())));
                assert_eq!((read, any_int_at(bytes, place)), ([number; 2], number));
            }
        }
    }

    #[test]
    fn short_numbers_are_json_numbers_and_have_the_nearest_float() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut decimals_seen = 0;
        for level in levels().into_iter().cycle().take(30_000) {
            let text: Vec<u8> = (0..32).map(|_| random.choice(*b"0012345678901234567899..-,e").unwrap()).collect();
            let start = random.usize(..=16);
            let Some(ShortNumber { len, decimals }) =
                dispatch!(level, simd => ShortNumber::starting(simd, text[start..].first_chunk().unwrap()))
            else {
                continue;
            };
            let expected: f64 = serde_json::from_slice(&text[start..start + len]).unwrap();
            assert!(!text[start + len].is_ascii_digit() && text[start + len] != b'e');
            if decimals == 0 {
                assert_eq!(dispatch!(level, simd => int_at(simd, &text, start..start + len)) as f64, expected);
            } else {
                let read = dispatch!(level, simd => decimal_at(simd, &text, start..start + len, decimals));
                assert_eq!(read.to_bits(), expected.to_bits());
                decimals_seen += 1;
            }
        }
        assert!(decimals_seen > 3_000);
    }
}
