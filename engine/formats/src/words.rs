//! Searches text many bytes at a time.
//!
//! A loop over many values runs with the widest vector instructions that the processor has, chosen at run time. One
//! search alone uses those that all processors have, as choosing would cost more than it gains.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x32, u8x64};

pub const WORD_BYTES: usize = 16;

/// A vector register of text bytes. Each test gives one bit per byte, the first byte's being the lowest.
#[derive(Clone, Copy)]
pub struct Word<V>(V);

macro_rules! words {
    ($($vector:ident has $bytes:literal),*) => {$(
        // Not every width needs every test.
        #[allow(dead_code)]
        impl<S: Simd> Word<$vector<S>> {
            #[inline(always)]
            pub fn same_as(self, other: Self) -> u64 {
                self.0.simd_eq(other.0).to_bitmask()
            }

            #[inline(always)]
            pub fn equal(self, byte: u8) -> u64 {
                self.0.simd_eq(byte).to_bitmask()
            }

            /// Quotes, backslashes and control characters.
            #[inline(always)]
            pub fn special_in_json_string(self) -> u64 {
                // Flipping this bit moves the quote next to the control characters, and the space away.
                ((self.0 ^ 2).simd_le(0x20) | self.0.simd_eq(b'\\')).to_bitmask()
            }

            /// The bits beyond the last byte are set too.
            #[inline(always)]
            pub fn other_than_digits(self) -> u64 {
                !(self.0 ^ b'0').simd_le(9).to_bitmask()
            }
        }

        impl<S: Simd> Load<S> for [u8; $bytes] {
            type Vector = $vector<S>;

            #[inline(always)]
            fn word(&self, simd: S) -> Word<$vector<S>> {
                Word($vector::from_slice(simd, self))
            }
        }
    )*};
}

words!(u8x16 has 16, u8x32 has 32, u8x64 has 64);

pub trait Load<S: Simd> {
    type Vector;

    fn word(&self, simd: S) -> Word<Self::Vector>;
}

/// The first `BYTES` of `bytes`, padded with zeros if there are fewer.
pub fn padded<const BYTES: usize>(bytes: &[u8]) -> [u8; BYTES] {
    let mut padded = [0; BYTES];
    let kept = bytes.len().min(BYTES);
    padded[..kept].copy_from_slice(&bytes[..kept]);
    padded
}

/// The word of bytes at `at`, or `None` if that is too near the end.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> Option<&[u8; WORD_BYTES]> {
    bytes.get(at..)?.first_chunk()
}

/// The place of the first byte from `at` on that `marks` marks, or the length.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, marks: impl Fn(&[u8; WORD_BYTES]) -> u64) -> usize {
    while let Some(word) = word_at(bytes, at) {
        match marks(word) as u16 {
            0 => at += WORD_BYTES,
            marked => return at + marked.trailing_zeros() as usize,
        }
    }
    let rest = padded(bytes.get(at..).unwrap_or_default());
    (at + marks(&rest).trailing_zeros() as usize).min(bytes.len())
}

#[inline(always)]
pub fn find_either(bytes: &[u8], at: usize, a: u8, b: u8) -> usize {
    find(bytes, at, |word| dispatch!(Level::baseline(), simd => word.word(simd).equal(a) | word.word(simd).equal(b)))
}

/// Finds a quote, a backslash or a control character.
#[inline(always)]
pub fn find_in_json_string(bytes: &[u8], at: usize) -> usize {
    find(bytes, at, |word| dispatch!(Level::baseline(), simd => word.word(simd).special_in_json_string()))
}

#[inline(always)]
pub fn skip_digits(bytes: &[u8], at: usize) -> usize {
    find(bytes, at, |word| dispatch!(Level::baseline(), simd => word.word(simd).other_than_digits()))
}

/// Lines are found in blocks of this many.
pub const BLOCK_LINES: usize = 64;
pub const STRIDE_BYTES: usize = 64;

/// Finds where lines begin, a block at a time, so that they are still in the fastest cache when they are read.
pub struct LineStarts<'a> {
    bytes: &'a [u8],
    searched: usize,
    /// The line starts found so far. There is spare room, because one stride may overshoot a block and two offsets are
    /// always written, whether or not they count.
    found: [u32; BLOCK_LINES + STRIDE_BYTES + 2],
    count: usize,
}

impl<'a> LineStarts<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        // A line feed at the very end does not start another line.
        let count = usize::from(!bytes.is_empty());
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        LineStarts { bytes, searched: 0, found: [0; _], count }
    }

    /// Sets the starts of the next lines, and says how many there are.
    pub fn next_block(&mut self, level: Level, starts: &mut [u32; BLOCK_LINES]) -> usize {
        dispatch!(level, simd => self.search(simd));
        let taken = self.count.min(BLOCK_LINES);
        starts.copy_from_slice(&self.found[..BLOCK_LINES]);
        self.found.copy_within(taken..self.count, 0);
        self.count -= taken;
        taken
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S) {
        let bytes = self.bytes;
        let mut at = self.searched;
        let mut count = self.count;
        while count < BLOCK_LINES && at < bytes.len() {
            let mut feeds = match bytes[at..].first_chunk::<STRIDE_BYTES>() {
                Some(stride) => stride.word(simd).equal(b'\n'),
                None => padded::<STRIDE_BYTES>(&bytes[at..]).word(simd).equal(b'\n'),
            };
            let after = count + feeds.count_ones() as usize;
            // The processor cannot predict how many line feeds there are, so two offsets are written without a branch.
            loop {
                for start in &mut self.found[count..count + 2] {
                    *start = at as u32 + 1 + feeds.trailing_zeros();
                    feeds &= feeds.wrapping_sub(1);
                }
                count += 2;
                if feeds == 0 {
                    break;
                }
            }
            at += STRIDE_BYTES;
            count = after;
        }
        self.searched = at;
        self.count = count;
    }
}

/// Every set of vector instructions that tests can try on this processor.
#[cfg(test)]
pub fn levels() -> [Level; 2] {
    [Level::baseline(), Level::new()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_starts(level: Level, bytes: &[u8]) -> Vec<u32> {
        let mut lines = LineStarts::new(bytes);
        let mut block = [0; BLOCK_LINES];
        let mut all = Vec::new();
        while let count @ 1.. = lines.next_block(level, &mut block) {
            all.extend(&block[..count]);
        }
        all
    }

    #[test]
    fn every_line_is_found_however_short() {
        let mut random = fastrand::Rng::with_seed(1);
        for usual_length in (1..200).step_by(7) {
            let byte = |_| if random.usize(..usual_length) == 0 { b'\n' } else { b'x' };
            let bytes: Vec<u8> = (0..(usual_length * 97) % 1_500 + 700).map(byte).collect();
            let expected = (0..bytes.len() as u32).filter(|at| *at == 0 || bytes[*at as usize - 1] == b'\n');
            assert_eq!(
                levels().map(|level| line_starts(level, &bytes)),
                [(); 2].map(|()| Vec::from_iter(expected.clone()))
            );
        }
        assert!(line_starts(Level::new(), b"").is_empty());
    }

    #[test]
    fn words_agree_with_going_byte_by_byte() {
        const LENGTH: usize = 37;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let byte = |_| if random.u8(..16) == 0 { random.u8(..) } else { random.u8(b'0'..=b'9') };
            let bytes: Vec<u8> = (0..LENGTH).map(byte).collect();
            let at = random.usize(..=LENGTH);
            let plainly = |is_found: fn(u8) -> bool| (at..LENGTH).find(|at| is_found(bytes[*at])).unwrap_or(LENGTH);
            assert_eq!(skip_digits(&bytes, at), plainly(|byte| !byte.is_ascii_digit()));
            assert_eq!(find_either(&bytes, at, b'7', 0xff), plainly(|byte| byte == b'7' || byte == 0xff));
            assert_eq!(find_in_json_string(&bytes, at), plainly(|byte| matches!(byte, ..0x20 | b'"' | b'\\')));
        }
    }
}
