//! Splits separated values.
//!
//! A cell is quoted only if a quote opens it and another closes it just before a separator or a line end. Any other
//! quote is text, so that one stray quote spoils at most its own row and not the rest of the file.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd, dispatch};
use memchr::{memchr, memrchr, memrchr_iter};
use regex::Regex;

use super::{
    grid::Grid,
    plain_lines::{has_a_record_per_line, split_lines},
};
use crate::{
    Quotes,
    limits::COLUMNS,
    text::{BYTE_ORDER_MARK, line_feeds},
    words::{Load, STRIDE_BYTES, find_either},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub separator: u8,
    /// Whether spaces around a cell are layout and not text.
    pub is_padded: bool,
    pub quotes: Quotes,
    /// Whether `quotes` was told from the first rows, so that a later cell may prove to be an exception.
    pub is_guessed: bool,
    /// How many separators most lines have; 0 if that is unknown.
    pub usual_separators: usize,
}

enum Quoted {
    /// The closing quote's place, and that of the separator or line end after it.
    Closed { quote: usize, end: usize, escapes: Quotes },
    /// A quote inside the cell, at this byte, that fails to close it.
    Stray(usize),
    /// The text ends before it is clear what the quote is.
    Unknown,
}

impl Dialect {
    pub fn guessed(separator: u8) -> Dialect {
        let is_padded = separator == b' ';
        Dialect { separator, is_padded, quotes: Quotes::Doubled, is_guessed: true, usual_separators: 0 }
    }

    /// What the quote at `opening` is. With `is_whole`, nothing more will follow `bytes`.
    #[inline]
    fn quoted(self, bytes: &[u8], opening: usize, is_whole: bool) -> Quoted {
        let found = match self.closing(bytes, opening, is_whole, self.quotes != Quotes::Doubled) {
            found if !self.is_guessed => return found,
            Quoted::Stray(quote) if bytes[quote - 1] == b'\\' => self.closing(bytes, opening, is_whole, true),
            found => found,
        };
        let reach = match found {
            _ if self.separator != b'\t' || self.usual_separators == 0 => return found,
            Quoted::Closed { quote, .. } => quote,
            Quoted::Stray(_) => return found,
            Quoted::Unknown => bytes.len(),
        };
        match memchr(b'\n', &bytes[opening..reach]).map(|length| self.parts_rows(bytes, opening + length, is_whole)) {
            Some(Some(true)) => Quoted::Stray(opening),
            Some(None) => Quoted::Unknown,
            _ => found,
        }
    }

    #[inline(always)]
    fn closing(self, bytes: &[u8], opening: usize, is_whole: bool, has_backslashes: bool) -> Quoted {
        let mut at = opening + 1;
        let mut escapes = Quotes::None;
        loop {
            let quote = find_either(bytes, at, b'"', if has_backslashes { b'\\' } else { b'"' });
            if quote == bytes.len() {
                return Quoted::Unknown;
            }
            if bytes[quote] == b'\\' || bytes.get(quote + 1) == Some(&b'"') {
                at = (quote + 2).min(bytes.len());
                escapes = if has_backslashes { Quotes::Backslash } else { Quotes::Doubled };
                continue;
            }
            let blanks = bytes[quote + 1..].iter().take_while(|b| matches!(b, b' ' | b'\r') && **b != self.separator);
            let end = quote + 1 + blanks.count();
            return match bytes.get(end) {
                None if !is_whole => Quoted::Unknown,
                Some(byte) if *byte != self.separator && *byte != b'\n' => Quoted::Stray(quote),
                _ => Quoted::Closed { quote, end, escapes },
            };
        }
    }

    /// Whether the lines on both sides of a line feed are full rows. Most programs that write tabs quote nothing, so a
    /// quote that is open there is text. `None` until the second line is whole.
    #[cold]
    fn parts_rows(self, bytes: &[u8], feed: usize, is_whole: bool) -> Option<bool> {
        let is_full = |line: &[u8]| memchr::memchr_iter(self.separator, line).count() == self.usual_separators;
        if !is_full(&bytes[memrchr(b'\n', &bytes[..feed]).unwrap_or(0)..feed]) {
            return Some(false);
        }
        let next = &bytes[feed + 1..];
        let next = &next[..memchr(b'\n', next).or(is_whole.then_some(next.len()))?];
        // The lines of a stack trace begin with a tab.
        Some(is_full(next) && next.first() != Some(&self.separator))
    }

    /// Whether a backslash keeps the separator or line feed at this place in its cell.
    #[inline]
    fn is_escaped(self, bytes: &[u8], at: usize) -> bool {
        self.quotes == Quotes::Escaped && bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
    }

    /// Whether a cell starts right after `before`, but for spaces.
    fn starts_cell(self, before: &[u8]) -> bool {
        let spaces = before.iter().rev().take_while(|byte| **byte == b' ' && self.separator != b' ').count();
        let before = &before[..before.len() - spaces];
        match before.strip_suffix(BYTE_ORDER_MARK.as_bytes()) {
            Some(before) => matches!(before, [] | [.., b'\n']),
            None => before.last().is_none_or(|byte| {
                (*byte == self.separator || *byte == b'\n') && !self.is_escaped(before, before.len() - 1)
            }),
        }
    }

    /// The length of the whole records at the start of `bytes`.
    pub fn whole_records(self, bytes: &[u8]) -> usize {
        let lines = &bytes[..memrchr(b'\n', bytes).map_or(0, |feed| feed + 1)];
        if dispatch!(Level::new(), simd => has_a_record_per_line(simd, self, lines)) {
            return lines.len();
        }
        self.whole_records_quote_by_quote(bytes)
    }

    fn whole_records_quote_by_quote(self, bytes: &[u8]) -> usize {
        let mut whole = 0;
        let mut at = 0;
        loop {
            let quote = (self.quotes != Quotes::None).then(|| memchr(b'"', &bytes[at..])).flatten();
            let quote = quote.map_or(bytes.len(), |distance| at + distance);
            whole = memrchr_iter(b'\n', &bytes[at..quote])
                .map(|distance| at + distance)
                .find(|feed| !self.is_escaped(bytes, *feed))
                .map_or(whole, |feed| feed + 1);
            if quote == bytes.len() {
                return whole;
            }
            at = match self.starts_cell(&bytes[..quote]).then(|| self.quoted(bytes, quote, false)) {
                Some(Quoted::Closed { end, .. }) => end,
                Some(Quoted::Unknown) => return whole,
                Some(Quoted::Stray(_)) | None => quote + 1,
            };
        }
    }

    /// Adds the rows that `is_data` accepts, given their line and text. Rows of nothing but separators are left out.
    pub(super) fn split(self, grid: &mut Grid<'_>, has_comments: bool, mut is_data: impl FnMut(u64, &str) -> bool) {
        dispatch!(Level::new(), simd => self.split_with(simd, grid, has_comments, &mut is_data));
    }

    #[inline(always)]
    fn split_with(
        self,
        simd: impl Simd,
        grid: &mut Grid<'_>,
        has_comments: bool,
        mut is_data: impl FnMut(u64, &str) -> bool,
    ) {
        let text = grid.text;
        let first_line = grid.first_line;
        let mut is_kept = |index: u32, raw: &str, cells: usize| {
            let is_empty =
                raw.bytes().all(|b| matches!(b, b',' | b';' | b' ' | b'\t' | b'"' | 0x1a) || b == self.separator);
            let is_comment = has_comments && cells == 1 && is_remark(raw);
            !is_empty && !is_comment && is_data(first_line + u64::from(index), raw)
        };
        let (mut next, mut next_index) = split_lines(simd, self, grid, &mut is_kept);
        while next < text.len() {
            let start = next + if text[next..].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
            let index = next_index;
            let (end, has_open_quote) = self.record(simd, grid, start, &mut next_index);
            next = end + 1;
            next_index += 1;
            let raw = text[start..end].trim_end_matches('\r');
            if !is_kept(index, raw, grid.loose_cells()) {
                grid.drop_loose_cells();
            } else if has_open_quote && self.separator != b'\t' {
                grid.refuse(raw, index, "a quote opens a cell and never closes it");
            } else if grid.loose_cells() > COLUMNS {
                grid.refuse(raw, index, format!("the row has more cells than the limit of {COLUMNS}"));
            } else {
                grid.end_row(start, start + raw.len(), index);
            }
        }
    }

    /// Whether the separators alone tell the cells where there is no quote. They don't where spaces have a meaning.
    pub(super) fn is_plain(self) -> bool {
        !self.is_padded && self.separator != b' ' && self.quotes != Quotes::Escaped
    }

    /// Pushes one record's cells and counts the line feeds inside them. Gives its end, and whether a quote is left open.
    #[inline(always)]
    fn record(self, simd: impl Simd, grid: &mut Grid<'_>, start: usize, lines: &mut u32) -> (usize, bool) {
        let bytes = grid.text.as_bytes();
        let mut at = start;
        let mut cell = start;
        let is_plain = self.is_plain();
        while is_plain && let Some(stride) = bytes[at..].first_chunk::<STRIDE_BYTES>() {
            let stride = stride.word(simd);
            let stops = stride.equal(b'\n') | stride.equal(b'\r') | stride.equal(b'"');
            cell = grid.push_spans(cell, at, stride.equal(self.separator) & stops.wrapping_sub(1) & !stops);
            if stops == 0 {
                at += STRIDE_BYTES;
                continue;
            }
            at += stops.trailing_zeros() as usize;
            let end = match bytes[at..] {
                [b'\n', ..] => at,
                [b'\r', b'\n', ..] => at + 1,
                _ => break,
            };
            grid.push_span(cell, at);
            return (end, false);
        }
        self.cells_one_by_one(grid, cell, lines)
    }

    /// Like [`Dialect::record`], from the start of any cell on.
    #[inline(never)]
    fn cells_one_by_one(self, grid: &mut Grid<'_>, mut at: usize, lines: &mut u32) -> (usize, bool) {
        let text = grid.text;
        let bytes = grid.text.as_bytes();
        let mut has_open_quote = false;
        loop {
            let mut first = at;
            while bytes.get(first) == Some(&b' ') {
                first += 1;
            }
            let is_opened = bytes.get(first) == Some(&b'"') && self.quotes != Quotes::None;
            let quoted = is_opened.then(|| self.quoted(bytes, first, true));
            let end = if let Some(Quoted::Closed { quote, end, escapes }) = quoted {
                let cell = &text[first + 1..quote];
                *lines += if memchr(b'\n', cell.as_bytes()).is_some() { line_feeds(cell.as_bytes()) as u32 } else { 0 };
                match escapes {
                    Quotes::None => grid.push_span(first + 1, quote),
                    Quotes::Doubled => grid.push(&cell.replace("\"\"", "\"")),
                    Quotes::Backslash | Quotes::Escaped => grid.push(&self.without_backslashes(cell)),
                }
                end
            } else {
                let mut end = find_either(bytes, first, self.separator, b'\n');
                while end < bytes.len() && self.is_escaped(bytes, end) {
                    *lines += u32::from(bytes[end] == b'\n');
                    end = find_either(bytes, end + 1, self.separator, b'\n');
                }
                if quoted.is_some() {
                    has_open_quote |= !bytes[first + 1..end].contains(&b'"');
                }
                let start = if self.is_padded { first } else { at };
                let mut last = end;
                while last > start && (bytes[last - 1] == b'\r' || (self.is_padded && bytes[last - 1] == b' ')) {
                    last -= 1;
                }
                match (self.quotes == Quotes::Escaped).then(|| &text[start..last]) {
                    Some(cell) if cell != "\\N" && cell.contains('\\') => grid.push(&self.without_backslashes(cell)),
                    _ => grid.push_span(start, last),
                }
                end
            };
            if bytes.get(end) != Some(&self.separator) {
                return (end, has_open_quote);
            }
            at = end + 1;
        }
    }

    /// Undoes the escapes that keep a cell whole. Any other backslash is text.
    fn without_backslashes(self, cell: &str) -> String {
        let is_escape = |pair| match pair {
            ('\\', '"' | '\\' | '\n') | ('"', '"') => true,
            (first, next) => first == '\\' && next == char::from(self.separator) && self.quotes == Quotes::Escaped,
        };
        let mut text = String::with_capacity(cell.len());
        let mut characters = cell.chars().peekable();
        while let Some(character) = characters.next() {
            text.push(characters.next_if(|next| is_escape((character, *next))).unwrap_or(character));
        }
        text
    }
}

/// Whether a line is drawn across a table, as a database's shell or Markdown does.
pub(super) fn is_rule(line: &str) -> bool {
    line.contains("--") && line.bytes().all(|byte| b"-+=|:,; \t".contains(&byte))
}

/// Whether a line without separators is a comment, a rule, or the count of rows with which a database's shell ends.
fn is_remark(line: &str) -> bool {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\([0-9]+ rows?( affected)?\)$|[0-9]+ rows? (in set|selected))").expect("the regex is valid")
    });
    line.starts_with('#') || line == "```" || is_rule(line) || (line.contains(" row") && COUNT.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decoded::Rows, words::levels};

    #[test]
    fn a_chunk_that_is_split_as_a_whole_has_the_rows_that_are_found_record_by_record() {
        let mut random = fastrand::Rng::with_seed(1);
        for level in levels().into_iter().cycle().take(2_000) {
            let dialect = Dialect::guessed(b',');
            let oddities = random.usize(20..400);
            let cells = ["a", "12", "é", " ", "", "\"\"", "\"x,y\"", "\"say \"\"x\"\"\"", "\"\"\"\""];
            let kinds = random.choice([5, 7, 9]).unwrap();
            let piece = |_| match random.usize(..oddities) {
                0 => ["\r", "\r\r\n", "\n\u{feff}", "\n#", "\"", " ", "\"a\nb\","][random.usize(..7)].to_owned(),
                _ => cells[random.usize(..kinds)].to_owned() + [",", ",", "\n", "\r\n"][random.usize(..4)],
            };
            let text: String = (0..100).map(piece).collect();
            let read = |first_line: &str| {
                let text = format!("{first_line}\n{text}");
                let mut grid = Grid::new(&text, 1);
                dispatch!(level, simd => dialect.split_with(simd, &mut grid, true, |line, _| line != 3));
                let row = |row| (grid.line(row), grid.raw(row), grid.row(row).map(str::to_owned).collect::<Vec<_>>());
                ((0..grid.len()).map(row).collect::<Vec<_>>(), grid.unreadable.clone())
            };
            // Neither first line gives a row, but the irregular one makes the rest be split record by record.
            assert_eq!(read("  "), read("\r\r"), "{text:?}");
            let start = &text.as_bytes()[..random.usize(..text.len())];
            assert_eq!(dialect.whole_records(start), dialect.whole_records_quote_by_quote(start), "{text:?}");
        }
    }

    #[test]
    fn a_record_has_the_cells_that_are_found_one_by_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for level in levels().into_iter().cycle().take(4_000) {
            let dialect = Dialect::guessed(random.choice(*b",,\t ").unwrap());
            let dialect = Dialect { is_padded: random.u8(..8) == 0, ..dialect };
            let oddities = random.usize(2..100);
            let piece = |_| match random.usize(..oddities) {
                0 => ["\"", "\"\"", "\r", "\r\n", "\n", "\n"][random.usize(..6)],
                _ => ["a", "12", "é", ",", "\t", " "][random.usize(..6)],
            };
            let text: String = (0..150).map(piece).collect();
            let read = |record: &dyn Fn(&mut Grid<'_>, &mut u32) -> (usize, bool)| {
                let mut grid = Grid::new(&text, 1);
                let mut lines = 0;
                let ending = record(&mut grid, &mut lines);
                grid.end_row(0, ending.0, 0);
                (grid.row(0).map(str::to_owned).collect::<Vec<_>>(), ending, lines)
            };
            assert_eq!(
                read(&|grid, lines| dispatch!(level, simd => dialect.record(simd, grid, 0, lines))),
                read(&|grid, lines| dialect.cells_one_by_one(grid, 0, lines)),
                "{text:?}"
            );
        }
    }
}
