//! Finds all the cells of a chunk that are plain numbers, many cells at a time.
//!
//! A wide table has far more cells than a pipeline reads, and all of them decide its types. So they are not read one by
//! one. Each test of a window of text gives one bit for each byte, and arithmetic on those bits follows all its cells
//! together: adding a bit to a run of digits carries it to the end of the run.

use fearless_simd::{Level, Simd, dispatch};

use super::grid::Grid;
use crate::words::{Load, STRIDE_BYTES, WORD_BYTES, padded};

/// Windows overlap by the length of the longest plain number and the separator before it.
const STEP_BYTES: usize = STRIDE_BYTES - WORD_BYTES;

/// A set of spellings, each of which includes the one before it. An empty cell belongs to all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Plain {
    Ints,
    /// Also decimals, unless a zero ends one that has several.
    Unpadded,
    Decimals,
}

/// Whether every cell of these columns is of a set. False may also mean that the text is too odd to tell.
///
/// It counts such cells in the whole text, and looks only at those of the other columns.
pub(super) fn are_all(set: Plain, grid: &Grid<'_>, separator: u8, is_meant: impl Fn(usize) -> bool) -> bool {
    let found = PlainCells::of(Level::new(), grid.text.as_bytes(), separator, set);
    // Any other separator or line end, such as one inside quotes, could make a piece of text look like a cell.
    if found.breaks != grid.len() * grid.width || (0..grid.len()).any(|row| grid.row_width(row) != grid.width) {
        return false;
    }
    let others = (0..grid.width).filter(|column| !is_meant(*column));
    let elsewhere: usize = others.clone().map(|column| found.count_at(grid.cell_ends(column))).sum();
    found.count == elsewhere + (grid.width - others.count()) * grid.len()
}

/// The unquoted cells of a text that are of one set.
struct PlainCells {
    /// A bit for each byte at which one ends.
    ends: Vec<u8>,
    count: usize,
    /// How many separators and line feeds the text has.
    breaks: usize,
}

impl PlainCells {
    fn of(level: Level, text: &[u8], separator: u8, set: Plain) -> PlainCells {
        let windows = text.len().div_ceil(STEP_BYTES);
        let mut bits = vec![0; (windows * STEP_BYTES + STRIDE_BYTES) / 8];
        let (count, breaks) = dispatch!(level, simd => {
            let mut counts = (0, 0);
            for start in (0..text.len()).step_by(STEP_BYTES) {
                let (ends, breaks) = match text[start..].first_chunk() {
                    Some(window) => plain_ends(simd, window, separator, start == 0, set),
                    None => plain_ends(simd, &padded(&text[start..]), separator, start == 0, set),
                };
                // The cells that end early in a window may begin before it, so the window before has judged them.
                let skipped = if start == 0 { 0 } else { WORD_BYTES };
                bits[(start + skipped) / 8..][..8].copy_from_slice(&(ends >> skipped).to_le_bytes());
                counts.0 += (ends >> skipped).count_ones() as usize;
                counts.1 += (breaks >> skipped).count_ones() as usize;
            }
            counts
        });
        PlainCells { ends: bits, count, breaks }
    }

    /// How many of them end at these bytes.
    fn count_at(&self, ends: impl Iterator<Item = usize>) -> usize {
        ends.map(|end| self.ends.get(end / 8).map_or(0, |byte| usize::from(byte >> (end % 8) & 1))).sum()
    }
}

/// The bytes of a window at which a cell of the set ends, and those that are separators or line feeds.
#[inline(always)]
fn plain_ends<S: Simd>(
    simd: S,
    window: &[u8; STRIDE_BYTES + 1],
    separator: u8,
    is_first: bool,
    set: Plain,
) -> (u64, u64) {
    let [window @ .., next] = window;
    let is_before_feed = *next == b'\n';
    let window = window.word(simd);
    let digits = !window.other_than_digits();
    let zeros = window.equal(b'0');
    let points = window.equal(b'.');
    let minuses = window.equal(b'-');
    let feeds = window.equal(b'\n');
    let breaks = window.equal(separator) | feeds;
    let ends = breaks | window.equal(b'\r') & (feeds >> 1 | u64::from(is_before_feed) << 63);
    let past_digits = |from: u64| from.wrapping_add(digits) & !digits;

    let starts = breaks << 1 | u64::from(is_first);
    let first_digits = (starts | (starts & minuses) << 1) & digits;
    let whole_ends = (first_digits & zeros) << 1 | past_digits(first_digits & !zeros);
    let decimal_ends = past_digits((whole_ends & points) << 1 & digits);
    let padded_ends = zeros << 1 & !(points << 2);
    let is_short = [1, 2, 4, 8].into_iter().fold(starts, |near, shift| near | near << shift);
    let decimals = match set {
        Plain::Ints => 0,
        Plain::Unpadded => decimal_ends & !padded_ends,
        Plain::Decimals => decimal_ends,
    };
    ((starts | whole_ends | decimals) & ends & is_short, breaks)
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
            let pieces = ["0", "7", "25", "123456", ".", ".", "-", ",", ",", "\n", "\r", "x"];
            let text = (0..200).map(|_| pieces[random.usize(..12)]).collect::<String>() + "\n";
            for set in [Plain::Ints, Plain::Unpadded, Plain::Decimals] {
                let mut ends = Vec::new();
                let mut start = 0;
                for (end, mark) in text.match_indices([',', '\n']) {
                    let cell = &text[std::mem::replace(&mut start, end + 1)..end];
                    let plain = cell.strip_suffix('\r').filter(|_| mark == "\n").unwrap_or(cell);
                    let is_padded = plain.ends_with('0') && !plain.ends_with(".0");
                    let may_have_point = set == Plain::Decimals || (set == Plain::Unpadded && !is_padded);
                    let is_decimal = may_have_point && is_plain_decimal(plain) && !plain.ends_with('.');
                    if (plain.is_empty() || plain_int(plain).is_some() || is_decimal) && plain.len() < WORD_BYTES {
                        ends.push(end - cell.len() + plain.len());
                    }
                }
                let cells = PlainCells::of(level, text.as_bytes(), b',', set);
                assert_eq!((cells.count, cells.count_at(ends.iter().copied())), (ends.len(), ends.len()), "{text:?}");
                assert_eq!(cells.breaks, text.matches([',', '\n']).count());
                found[set as usize] += ends.len();
            }
        }
        assert!(found[0] < found[1] && found[1] < found[2], "{found:?}");
    }
}
