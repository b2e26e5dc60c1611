//! A chunk of text as rows of cells.

use std::{borrow::Cow, ops::Range};

use fearless_simd::Simd;
use weir_core::event::{Selection, Type, ones};

use super::{
    Dialect, LineForm, RecordStart,
    plain_lines::LineEnd,
    sections::Frame,
    spans::{Span, Spans},
};
use crate::{
    decoded::{Rows, Unreadable},
    digits::{ShortNumber, int_at},
    text::{BYTE_ORDER_MARK, KeptText, Text},
    words::{Load, WORD_BYTES, word_at},
};

/// How a file's text becomes named cells.
#[derive(Clone, Debug)]
pub struct Table {
    pub splitter: Splitter,
    pub headings: Vec<Heading>,
}

#[derive(Clone, Debug)]
pub enum Splitter {
    Csv { dialect: Dialect, frame: Frame },
    Lines(LineForm, RecordStart),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    pub name: String,
    /// The type, if the format fixes it.
    pub ty: Option<Type>,
    /// Whether the column is left out of a file where it is always empty.
    pub is_optional: bool,
}

impl Heading {
    /// The heading of the column at `index`, when no header names it.
    pub fn unnamed(index: usize) -> Heading {
        Heading { name: format!("column_{}", index + 1), ty: None, is_optional: true }
    }

    /// The heading of the column at `index`. A column beyond the `named` ones gets a made-up name that none of them
    /// has.
    pub(super) fn among(named: &[Heading], index: usize) -> Cow<'_, Heading> {
        named.get(index).map(Cow::Borrowed).unwrap_or_else(|| {
            let mut heading = Heading::unnamed(index);
            while named.iter().any(|known| known.name == heading.name) {
                heading.name.push('_');
            }
            Cow::Owned(heading)
        })
    }
}

impl Table {
    pub fn heading(&self, index: usize) -> Cow<'_, Heading> {
        Heading::among(&self.headings, index)
    }

    pub fn separator(&self) -> Option<u8> {
        match &self.splitter {
            Splitter::Csv { dialect, .. } => Some(dialect.separator),
            Splitter::Lines(..) => None,
        }
    }

    pub fn split<'a>(&self, text: &'a str, first_line: u64) -> Grid<'a> {
        let mut grid = Grid::new(text, first_line);
        match &self.splitter {
            Splitter::Csv { dialect, frame } => frame.split(*dialect, self.headings.len(), &mut grid),
            Splitter::Lines(form, start) => form.split(start, &mut grid),
        }
        grid
    }
}

#[derive(Clone, Copy)]
struct Row {
    /// The range of the row's cells in the grid's list of cells.
    cells: Span,
    raw: Span,
    /// How many lines of the chunk lie before it.
    index: u32,
}

impl Row {
    /// `None` if the row is too short to have this column.
    #[inline(always)]
    fn cell(&self, all: &Spans, column: usize) -> Option<Span> {
        let index = self.cells.start as usize + column;
        (index < self.cells.end as usize).then(|| all.get(index))
    }
}

pub struct Grid<'a> {
    pub(super) text: &'a str,
    pub(super) first_line: u64,
    /// The text of the cells that had to be unescaped, and so cannot be borrowed from the input.
    own_text: String,
    cells: Spans,
    rows: Vec<Row>,
    /// The most cells in a row.
    pub(super) width: usize,
    pub(super) unreadable: Vec<Unreadable>,
    /// The lines that were passed over as headers, with their text.
    pub(super) headers: Vec<(u64, String)>,
    /// Whether a quoted cell is text and any other has a decimal point, as in a workbook's sheet.
    pub(super) is_typed: bool,
}

impl<'a> Grid<'a> {
    pub(super) fn new(text: &'a str, first_line: u64) -> Self {
        Grid::with_capacity(text, first_line, text.len() / 64, text.len() / 6)
    }

    fn with_capacity(text: &'a str, first_line: u64, rows: usize, cells: usize) -> Self {
        let cells = Spans::with_capacity(cells);
        let rows = Vec::with_capacity(rows);
        let (own_text, unreadable, headers) = Default::default();
        Grid { text, first_line, own_text, cells, rows, width: 0, unreadable, headers, is_typed: false }
    }

    #[inline]
    pub(super) fn push_span(&mut self, start: usize, end: usize) {
        self.cells.push(Span { start: start as u32, end: end as u32 });
    }

    /// Adds any text as a cell; a piece of the chunk is not copied.
    pub(super) fn push(&mut self, cell: &str) {
        let mut start = cell.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if start >= self.text.len() {
            start = self.text.len() + self.own_text.len();
            self.own_text.push_str(cell);
        }
        self.push_span(start, start + cell.len());
    }

    /// Adds a cell for each bit of `ends`, which stands for the bytes from `base` on. The first begins at `start`, and
    /// each other one byte after the end of the last. Gives the place where the next would begin.
    #[inline(always)]
    pub(super) fn push_spans(&mut self, start: usize, base: usize, ends: u64) -> usize {
        ones(ends).fold(start, |start, end| {
            self.push_span(start, base + end);
            base + end + 1
        })
    }

    /// A faster [`Grid::push_spans`], for a grid that is filled only in this way, from the start of its text.
    #[inline(always)]
    pub(super) fn push_ends(&mut self, base: usize, ends: &[u64]) {
        self.cells.push_ends(base, ends);
    }

    #[inline]
    fn first_loose_cell(&self) -> usize {
        self.rows.last().map_or(0, |row| row.cells.end as usize)
    }

    /// How many cells have been pushed since the last row.
    #[inline]
    pub(super) fn loose_cells(&self) -> usize {
        self.cells.len() - self.first_loose_cell()
    }

    /// Makes a row of the loose cells.
    #[inline]
    pub(super) fn end_row(&mut self, start: usize, end: usize, index: u32) {
        self.width = self.width.max(self.loose_cells());
        let cells = Span { start: self.first_loose_cell() as u32, end: self.cells.len() as u32 };
        self.rows.push(Row { cells, raw: Span { start: start as u32, end: end as u32 }, index });
    }

    /// Makes a row of each of the first `lines` that `is_kept`, given its index, its text and how many cells it has.
    /// The grid must have just their cells.
    #[inline(always)]
    pub(super) fn add_rows(&mut self, lines: &[LineEnd], mut is_kept: impl FnMut(u32, &str, usize) -> bool) {
        let bytes = self.text.as_bytes();
        let mut before = (0, 0);
        let mut rows = std::mem::take(&mut self.rows);
        rows.resize(lines.len(), Row { cells: Span::EMPTY, raw: Span::EMPTY, index: 0 });
        let mut kept = 0;
        for (index, line) in (0..).zip(lines) {
            let (mut start, first_cell) = std::mem::replace(&mut before, (line.end + 1, line.cells));
            let mut end = line.end;
            if bytes[start as usize..].starts_with(BYTE_ORDER_MARK.as_bytes()) {
                start += BYTE_ORDER_MARK.len() as u32;
                self.cells.set(first_cell as usize, Span { start, ..self.cells.get(first_cell as usize) });
            }
            if bytes[..end as usize].ends_with(b"\r") {
                end -= 1;
                let last_cell = line.cells as usize - 1;
                self.cells.set(last_cell, Span { end, ..self.cells.get(last_cell) });
            }
            let width = (line.cells - first_cell) as usize;
            if is_kept(index, &self.text[start as usize..end as usize], width) {
                self.width = self.width.max(width);
                rows[kept] =
                    Row { cells: Span { start: first_cell, end: line.cells }, raw: Span { start, end }, index };
                kept += 1;
            }
        }
        rows.truncate(kept);
        self.rows = rows;
        self.drop_loose_cells();
    }

    /// Takes the quotes off each cell that begins with one, and so must end with one too.
    pub(super) fn take_off_quotes(&mut self, has_doubled: bool) {
        let text = self.text;
        self.cells.change_all(|cell| {
            let is_quoted = u32::from(text.as_bytes()[cell.start as usize] == b'"');
            Span { start: cell.start + is_quoted, end: cell.end - is_quoted }
        });
        if !has_doubled {
            return;
        }
        self.cells.change_all(|cell| {
            let written = &text[cell.start as usize..cell.end as usize];
            if !(follows_quote(text, cell.start) && written.contains('"')) {
                return cell;
            }
            let start = (text.len() + self.own_text.len()) as u32;
            self.own_text.push_str(&written.replace("\"\"", "\""));
            Span { start, end: (text.len() + self.own_text.len()) as u32 }
        });
    }

    pub(super) fn drop_loose_cells(&mut self) {
        self.cells.truncate(self.first_loose_cell());
    }

    pub(super) fn refuse(&mut self, raw: &str, index: u32, reason: impl Into<String>) {
        self.drop_loose_cells();
        let line = self.first_line + u64::from(index);
        self.unreadable.push(Unreadable { line, raw: raw.to_owned(), reason: reason.into() });
    }

    /// Empties the cells that are one of these texts, unless they are quoted.
    pub(super) fn blank_out(&mut self, texts: &[&str]) {
        self.cells.change_all(|cell| {
            let is_one = |text| texts.contains(&text) && !follows_quote(self.text, cell.start);
            let is_blank = self.text.get(cell.start as usize..cell.end as usize).is_some_and(is_one);
            if is_blank { Span { end: cell.start, ..cell } } else { cell }
        });
    }

    /// Moves each row's cells to the columns, of `width` in all, that `places` gives for its line. Surplus ones follow.
    pub(super) fn rearrange<'p>(&mut self, width: usize, places: impl Fn(u64) -> &'p [usize]) {
        let room = Spans::with_capacity(self.cells.len());
        let written = std::mem::replace(&mut self.cells, room);
        for row in &mut self.rows {
            let start = self.cells.len();
            let places = places(self.first_line + u64::from(row.index));
            (0..width).for_each(|_| self.cells.push(Span::EMPTY));
            for (column, cell) in (row.cells.start..row.cells.end).map(|cell| written.get(cell as usize)).enumerate() {
                match places.get(column) {
                    Some(place) => self.cells.set(start + place, cell),
                    None => self.cells.push(cell),
                }
            }
            row.cells = Span { start: start as u32, end: self.cells.len() as u32 };
            self.width = self.width.max(self.cells.len() - start);
        }
    }

    pub(super) fn is_quoted(&self, row: usize, column: usize) -> bool {
        let place = self.place(&self.rows[row], column);
        place.is_some_and(|place| place.end > self.text.len() || follows_quote(self.text, place.start as u32))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn row_width(&self, row: usize) -> usize {
        let cells = self.rows[row].cells;
        (cells.end - cells.start) as usize
    }

    /// A cell's text. It is empty beyond the end of a short row.
    #[inline(always)]
    pub fn cell(&self, row: usize, column: usize) -> &str {
        if column >= self.row_width(row) {
            return "";
        }
        let Span { start, end } = self.cells.get(self.rows[row].cells.start as usize + column);
        match (start as usize).checked_sub(self.text.len()) {
            None => &self.text[start as usize..end as usize],
            Some(own) => &self.own_text[own..own + (end - start) as usize],
        }
    }

    /// A cell's [`Span`], if the row is long enough to have it.
    #[inline(always)]
    fn place(&self, row: &Row, column: usize) -> Option<Range<usize>> {
        let span = row.cell(&self.cells, column)?;
        Some(span.start as usize..span.end as usize)
    }

    /// Where some rows of a column lie in the text. `None` if any is empty or had to be unescaped.
    #[inline(always)]
    pub(super) fn filled_places(
        &self,
        rows: Range<usize>,
        column: usize,
    ) -> Option<impl ExactSizeIterator<Item = Range<usize>>> {
        let places = self.rows[rows].iter().map(move |row| self.place(row, column).unwrap_or_default());
        places.clone().all(|place| !place.is_empty() && place.end <= self.text.len()).then_some(places)
    }

    /// The place in the text, and the decimals, of a cell that is just a [`ShortNumber`].
    #[inline(always)]
    pub(super) fn short_number<S: Simd>(&self, simd: S, row: usize, column: usize) -> Option<(Range<usize>, u8)> {
        let place = self.place(&self.rows[row], column)?;
        let number = ShortNumber::starting(simd, word_at(self.text.as_bytes(), place.start)?)?;
        (number.len == place.len()).then_some((place, number.decimals))
    }

    /// Sums up the cells that some rows of a column begin with, as far as each is empty or just a [`ShortNumber`].
    /// It also stops at a decimal that `is_counted` refuses.
    #[inline(always)]
    pub(super) fn leading_numbers<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        column: usize,
        is_counted: impl Fn(&[u8]) -> bool,
    ) -> LeadingNumbers {
        let rows = if self.is_typed { &[] } else { &self.rows[rows] };
        // Columns of plain digits are so common that they get a loop of their own.
        // It is written out because an iterator's closure would be compiled without the vector instructions.
        let mut ints = 0;
        for row in rows {
            let Span { start, end } = row.cell(&self.cells, column).unwrap_or(Span::EMPTY);
            let Some(word) = word_at(self.text.as_bytes(), start as usize) else { break };
            let digits = word.word(simd).other_than_digits().trailing_zeros();
            let is_padded = (word[0] == b'0') & (digits > 1);
            if (digits != end - start) | !(1..WORD_BYTES as u32).contains(&digits) | is_padded {
                break;
            }
            ints += 1;
        }
        let mut plain = LeadingNumbers { rows: ints, numbers: ints as u64, ..LeadingNumbers::default() };
        for row in &rows[ints..] {
            let place = self.place(row, column).unwrap_or_default();
            if !place.is_empty() {
                let Some(word) = word_at(self.text.as_bytes(), place.start) else { break };
                let number = ShortNumber::starting(simd, word);
                let Some(ShortNumber { len, decimals }) = number else { break };
                if len != place.len() || (decimals > 0 && !is_counted(&word[..len])) {
                    break;
                }
                plain.numbers += 1;
                plain.decimals += u64::from(decimals > 0);
                plain.lengths |= 1 << decimals & !1;
                plain.has_padding |= (decimals > 1) & (word[(len - 1) % word.len()] == b'0');
            }
            plain.rows += 1;
        }
        plain
    }

    /// Where each of a column's cells ends in the text.
    pub(super) fn cell_ends(&self, column: usize) -> impl Iterator<Item = usize> {
        self.rows.iter().filter_map(move |row| Some(self.place(row, column)?.end))
    }

    /// The bytes of each of a column's cells, with none for a cell that had to be unescaped.
    pub(super) fn column_bytes(&self, column: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        self.rows
            .iter()
            .map(move |row| self.text.as_bytes().get(self.place(row, column).unwrap_or_default()).unwrap_or(&[]))
    }

    /// About how much memory it takes beside its text.
    pub(super) fn bytes(&self) -> usize {
        self.own_text.capacity() + self.cells.bytes() + self.rows.capacity() * size_of::<Row>()
    }

    /// The grid in a form that outlives the chunk's decoding. `text` is the text that it was split from.
    pub(super) fn keep(self, text: Text<'_>) -> KeptGrid {
        let Grid { first_line, own_text, cells, rows, is_typed, .. } = self;
        KeptGrid { text: text.keep(), first_line, own_text, cells, rows, is_typed }
    }

    /// The value of a cell that is just a [`ShortNumber`] without decimals.
    #[inline(always)]
    pub(super) fn short_int<S: Simd>(&self, simd: S, row: usize, column: usize) -> Option<i64> {
        match self.short_number(simd, row, column) {
            Some((place, 0)) => Some(int_at(simd, self.text.as_bytes(), place)),
            _ => None,
        }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &str> + Clone {
        (0..self.row_width(row)).map(move |column| self.cell(row, column))
    }
}

/// What [`Grid::leading_numbers`] has found.
#[derive(Default)]
pub(super) struct LeadingNumbers {
    pub rows: usize,
    pub numbers: u64,
    /// How many of the numbers have a point.
    pub decimals: u64,
    /// A bit for each number of digits after the point, and whether a zero ends any with more than one.
    pub lengths: u32,
    pub has_padding: bool,
}

/// A [`Grid`] that shares the ownership of its text.
pub(super) struct KeptGrid {
    text: KeptText,
    first_line: u64,
    own_text: String,
    cells: Spans,
    rows: Vec<Row>,
    is_typed: bool,
}

impl KeptGrid {
    pub fn text(&self) -> Text<'_> {
        self.text.text()
    }

    /// Some rows of one column, as a grid of their own.
    pub fn column(&self, column: usize, rows: &Selection) -> Grid<'_> {
        let text = self.text().as_str();
        let mut grid =
            Grid { is_typed: self.is_typed, width: 1, ..Grid::with_capacity(text, 0, rows.len(), rows.len()) };
        for index in 0..rows.len() {
            let row = self.rows[rows.row(index)];
            match row.cell(&self.cells, column).unwrap_or(Span::EMPTY) {
                Span { start, end } if start as usize >= text.len() => {
                    grid.push(&self.own_text[start as usize - text.len()..end as usize - text.len()]);
                }
                span => grid.cells.push(span),
            }
            grid.rows.push(Row { cells: Span { start: index as u32, end: index as u32 + 1 }, ..row });
        }
        grid
    }
}

impl Rows for KeptGrid {
    #[inline]
    fn line(&self, row: usize) -> u64 {
        self.first_line + u64::from(self.rows[row].index)
    }

    fn raw(&self, row: usize) -> String {
        let Span { start, end } = self.rows[row].raw;
        self.text().as_str()[start as usize..end as usize].to_owned()
    }
}

fn follows_quote(text: &str, start: u32) -> bool {
    text.as_bytes()[..start as usize].ends_with(b"\"")
}

impl Rows for Grid<'_> {
    #[inline]
    fn line(&self, row: usize) -> u64 {
        self.first_line + u64::from(self.rows[row].index)
    }

    fn raw(&self, row: usize) -> String {
        let Span { start, end } = self.rows[row].raw;
        self.text[start as usize..end as usize].to_owned()
    }
}
