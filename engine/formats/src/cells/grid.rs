//! A chunk of text as rows of cells.

use std::{borrow::Cow, ops::Range};

use fearless_simd::Simd;
use weir_core::event::Type;

use super::{Dialect, LineForm, RecordStart, sections::Frame};
use crate::{
    decoded::{Rows, Unreadable},
    digits::{ShortNumber, int_at},
    words::word_at,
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

/// A range of bytes in the chunk's text. Offsets beyond the text's length refer to the grid's `own_text`.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

struct Row {
    /// The range of the row's cells in the grid's list of cells.
    cells: Span,
    raw: Span,
    /// How many lines of the chunk lie before it.
    index: u32,
}

pub struct Grid<'a> {
    pub(super) text: &'a str,
    pub(super) first_line: u64,
    /// The text of the cells that had to be unescaped, and so cannot be borrowed from the input.
    own_text: String,
    cells: Vec<Span>,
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
        let cells = Vec::with_capacity(text.len() / 6);
        let rows = Vec::with_capacity(text.len() / 40);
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
        for cell in &mut self.cells {
            let is_one = |text| texts.contains(&text) && !follows_quote(self.text, cell.start);
            if self.text.get(cell.start as usize..cell.end as usize).is_some_and(is_one) {
                cell.end = cell.start;
            }
        }
    }

    /// Moves each row's cells to the columns, of `width` in all, that `places` gives for its line. Surplus ones follow.
    pub(super) fn rearrange<'p>(&mut self, width: usize, places: impl Fn(u64) -> &'p [usize]) {
        let written = std::mem::take(&mut self.cells);
        for row in &mut self.rows {
            let start = self.cells.len();
            let places = places(self.first_line + u64::from(row.index));
            self.cells.resize(start + width, Span { start: 0, end: 0 });
            for (column, cell) in written[row.cells.start as usize..row.cells.end as usize].iter().enumerate() {
                match places.get(column) {
                    Some(place) => self.cells[start + place] = *cell,
                    None => self.cells.push(*cell),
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
        let Span { start, end } = self.cells[self.rows[row].cells.start as usize + column];
        match (start as usize).checked_sub(self.text.len()) {
            None => &self.text[start as usize..end as usize],
            Some(own) => &self.own_text[own..own + (end - start) as usize],
        }
    }

    /// A cell's [`Span`], if the row is long enough to have it.
    #[inline(always)]
    fn place(&self, row: &Row, column: usize) -> Option<Range<usize>> {
        let span = self.cells[row.cells.start as usize..row.cells.end as usize].get(column)?;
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
