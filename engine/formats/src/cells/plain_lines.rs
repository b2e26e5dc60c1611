//! Splits separated values that are written by the book, all lines at once.
//!
//! Going record by record, the processor must wait for the end of one before it can load the next. Here it takes the
//! text in even strides, whatever they hold. Anything irregular is left to the splitter of single records.

use fearless_simd::Simd;

use super::{Dialect, grid::Grid};
use crate::{
    Quotes,
    limits::COLUMNS,
    words::{Load, STRIDE_BYTES, padded},
};

const BLOCK_STRIDES: usize = 64;

/// Follows a text from the start of a record, a stride at a time. Its masks have a bit for each byte of a stride.
struct Scanner {
    separator: u8,
    has_quotes: bool,
    /// Not 0 once there has been a carriage return that ends no line, a line feed inside quotes, or a quote that does
    /// not open or close a cell.
    irregular: u64,
    /// Whether a cell has had a doubled quote.
    doubled: u64,
    /// The last stride's masks.
    breaks: u64,
    returns: u64,
    inside: u64,
    closing: u64,
}

impl Scanner {
    /// `None` if the text may have quotes that are escaped in another way than by doubling.
    fn new(dialect: Dialect, bytes: &[u8]) -> Option<Scanner> {
        let has_quotes = dialect.quotes != Quotes::None && memchr::memchr(b'"', bytes).is_some();
        let separator = dialect.separator;
        let scanner = Scanner {
            separator,
            has_quotes,
            irregular: 0,
            doubled: 0,
            breaks: u64::MAX,
            returns: 0,
            inside: 0,
            closing: 0,
        };
        (dialect.is_plain() && (!has_quotes || dialect.quotes == Quotes::Doubled)).then_some(scanner)
    }

    /// The bytes of the next stride that end a cell, and those that end a line.
    #[inline(always)]
    fn step(&mut self, simd: impl Simd, stride: &[u8; STRIDE_BYTES]) -> (u64, u64) {
        let after = |mask: u64, last_mask: u64| mask << 1 | last_mask >> (STRIDE_BYTES - 1);
        let stride = stride.word(simd);
        let feeds = stride.equal(b'\n');
        let returns = stride.equal(b'\r');
        let mut breaks = stride.equal(self.separator) | feeds;
        self.irregular |= after(returns, self.returns) & !feeds;
        self.returns = returns;
        if self.has_quotes {
            let quotes = stride.equal(b'"');
            // A byte is inside quotes if an odd number of them stand at or before it.
            let odd = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |odd, shift| odd ^ odd << shift);
            self.inside = odd ^ (self.inside as i64 >> (STRIDE_BYTES - 1)) as u64;
            breaks &= !self.inside;
            let follow_closing = after(quotes & !self.inside, self.closing);
            self.irregular |= feeds & self.inside
                | quotes & self.inside & !(after(breaks, self.breaks) | follow_closing)
                | follow_closing & !(breaks | returns | quotes);
            self.doubled |= follow_closing & quotes;
            self.closing = quotes & !self.inside;
            self.breaks = breaks;
        }
        (breaks, feeds)
    }
}

/// Whether every line feed of a text that ends with one surely ends a record.
#[inline(always)]
pub(super) fn has_a_record_per_line(simd: impl Simd, dialect: Dialect, bytes: &[u8]) -> bool {
    let Some(mut scanner) = Scanner::new(dialect, bytes) else { return false };
    if !scanner.has_quotes {
        return true;
    }
    let (strides, rest) = bytes.as_chunks();
    for stride in strides.iter().chain([&padded(rest)]) {
        scanner.step(simd, stride);
    }
    scanner.irregular == 0
}

#[derive(Clone, Copy)]
pub(super) struct LineEnd {
    /// The place of the line feed.
    pub end: u32,
    /// How many cells this line and those before it have.
    pub cells: u32,
}

/// Adds the lines that end in some strides from byte `base` on, before which there are so many cells. Gives how many
/// there are after them.
#[inline(always)]
fn push_line_ends(lines: &mut Vec<LineEnd>, base: usize, mut cells: u32, breaks: &[u64], feeds: &[u64]) -> u32 {
    let first = lines.len();
    let added: usize = feeds.iter().map(|feeds| feeds.count_ones() as usize).sum();
    lines.resize(first + added + 1, LineEnd { end: 0, cells: 0 });
    let room = &mut lines[first..];
    let mut filled = 0;
    for ((base, breaks), mut feeds) in (base as u32..).step_by(STRIDE_BYTES).zip(breaks).zip(feeds.iter().copied()) {
        // A stride seldom has more than one line feed, but often has none. So one is written whether or not it counts.
        loop {
            let up_to_feed = feeds ^ feeds.wrapping_sub(1);
            room[filled] =
                LineEnd { end: base + feeds.trailing_zeros(), cells: cells + (breaks & up_to_feed).count_ones() };
            filled += usize::from(feeds != 0);
            feeds &= feeds.wrapping_sub(1);
            if feeds == 0 {
                break;
            }
        }
        cells += breaks.count_ones();
    }
    lines.truncate(first + added);
    cells
}

/// Adds to an empty grid the rows that `is_kept`, as far as the text has whole strides, unless it is irregular.
/// Gives how many bytes and lines it has read.
#[inline(always)]
pub(super) fn split_lines(
    simd: impl Simd,
    dialect: Dialect,
    grid: &mut Grid<'_>,
    is_kept: impl FnMut(u32, &str, usize) -> bool,
) -> (usize, u32) {
    let bytes = grid.text.as_bytes();
    let Some(mut scanner) = Scanner::new(dialect, bytes) else { return (0, 0) };
    let mut lines = Vec::with_capacity(bytes.len() / STRIDE_BYTES);
    let mut cells = 0;
    let blocks = bytes.as_chunks().0.chunks(BLOCK_STRIDES);
    // Each loop is short, so that it can keep all that it needs in registers.
    for (base, strides) in (0..).step_by(BLOCK_STRIDES * STRIDE_BYTES).zip(blocks) {
        let mut breaks = [0; BLOCK_STRIDES];
        let mut feeds = [0; BLOCK_STRIDES];
        let mut regular = 0;
        for ((stride, breaks), feeds) in strides.iter().zip(&mut breaks).zip(&mut feeds) {
            (*breaks, *feeds) = scanner.step(simd, stride);
            regular += usize::from(scanner.irregular == 0);
        }
        grid.push_ends(base, &breaks[..regular]);
        cells = push_line_ends(&mut lines, base, cells, &breaks[..regular], &feeds[..regular]);
        if scanner.irregular != 0 {
            break;
        }
    }
    let firsts = [0].into_iter().chain(lines.iter().map(|line| line.cells));
    let too_wide = lines.iter().zip(firsts).position(|(line, first)| (line.cells - first) as usize > COLUMNS);
    lines.truncate(too_wide.unwrap_or(usize::MAX));
    grid.add_rows(&lines, is_kept);
    if scanner.has_quotes {
        grid.take_off_quotes(scanner.doubled != 0);
    }
    (lines.last().map_or(0, |line| line.end as usize + 1), lines.len() as u32)
}
