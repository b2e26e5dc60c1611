//! Types a table's cells row by row, for a stream, whose later rows cannot be waited for.
//!
//! It weighs the rows so far as a survey weighs a whole file. What they leave open stays text.

use std::borrow::Cow;

use super::{
    CellTally, Convention, Heading, Table,
    grid::Grid,
    is_missing,
    number::{guessed, is_plain_decimal, number},
    tally::MARKS,
    typed,
};
use crate::{
    event::{Type, Value, json},
    formats::{
        DecimalMark, ReadOptions,
        decoded::{Rows, Unreadable},
    },
};

/// What a stream's earlier rows mean for its later ones.
#[derive(Clone, Debug, Default)]
pub struct RowMemory {
    /// Those of the last header, if it is not the first.
    headings: Option<Vec<Heading>>,
    /// By column.
    tallies: Vec<CellTally>,
}

struct Columns {
    headings: Vec<Heading>,
    /// So many are written even for a short row.
    required: usize,
}

impl RowMemory {
    /// The stream's next whole records as JSON Lines. Each keeps its line, with empty ones where there is no record.
    ///
    /// It stops after the row that fills `room` bytes, and then gives the line of the next row.
    pub fn rows_as_json(
        &mut self,
        table: &Table,
        text: &str,
        first_line: u64,
        options: &ReadOptions,
        room: usize,
    ) -> (Vec<u8>, Vec<Unreadable>, Option<u64>) {
        let mut grid = table.split(text, first_line);
        let mut unreadable = std::mem::take(&mut grid.unreadable);
        let mut headers = table.headers_in(&grid).into_iter().peekable();
        let (mut out, mut line) = (Vec::with_capacity(text.len() * 2), first_line);
        let mut columns = self.columns(table, grid.width, options);
        let mut next_line = None;
        for row in 0..=grid.len() {
            let row_line = if row < grid.len() { grid.line(row) } else { u64::MAX };
            let mut is_header = false;
            while let Some(header) = headers.next_if(|header| header.line <= row_line) {
                is_header = header.line == row_line;
                self.change_headings(table, table.headings_below(&header, options));
                columns = self.columns(table, grid.width, options);
            }
            if row == grid.len() || is_header {
                continue;
            }
            if out.len() >= room {
                unreadable.retain(|record| record.line < row_line);
                next_line = Some(row_line);
                break;
            }
            out.resize(out.len() + (row_line - line) as usize, b'\n');
            line = row_line;
            let start = out.len();
            if let Err(reason) = self.write_row(&grid, row, &columns, (options.decimal, table.separator()), &mut out) {
                out.truncate(start);
                unreadable.push(grid.unreadable((row as u32, reason)));
            }
        }
        unreadable.sort_by_key(|record| record.line);
        (out, unreadable, next_line)
    }

    fn change_headings(&mut self, table: &Table, headings: Vec<Heading>) {
        if *self.headings.as_ref().unwrap_or(&table.headings) != headings {
            *self = RowMemory { headings: Some(headings), tallies: Vec::new() };
        }
    }

    /// The headings of at least `width` columns, with the declared types.
    fn columns(&self, table: &Table, width: usize, options: &ReadOptions) -> Columns {
        let named = self.headings.as_ref().unwrap_or(&table.headings);
        let column = |index| {
            let heading = Heading::among(named, index).into_owned();
            Heading { ty: options.declared(&heading.name).or(heading.ty), ..heading }
        };
        let required = named.iter().rposition(|heading| !heading.is_optional).map_or(0, |last| last + 1);
        Columns { headings: (0..width.max(named.len())).map(column).collect(), required }
    }

    fn write_row(
        &mut self,
        grid: &Grid<'_>,
        row: usize,
        Columns { headings: columns, required }: &Columns,
        (given, separator): (Option<DecimalMark>, Option<u8>),
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        if self.tallies.len() < columns.len() {
            self.tallies.resize_with(columns.len(), CellTally::default);
        }
        for ((tally, heading), cell) in self.tallies.iter_mut().zip(columns).zip(grid.row(row)) {
            if !is_text(heading) {
                tally.see(cell, || grid.line(row));
            }
        }
        let convention = std::cell::LazyCell::new(|| Convention::of(self.tallies.iter(), given, separator));
        out.push(b'{');
        let width = grid.row_width(row).max(*required);
        for (column, (heading, tally)) in columns.iter().zip(&self.tallies).enumerate().take(width) {
            let cell = grid.cell(row, column);
            if !(heading.is_optional && cell.is_empty()) {
                json::write_separator(out);
                json::write_string(&heading.name, out);
                out.push(b':');
                json::write_value(&value_of(cell, heading, tally, given, || *convention)?, out);
            }
        }
        out.push(b'}');
        Ok(())
    }
}

fn is_text(heading: &Heading) -> bool {
    matches!(heading.ty, Some(Type::String | Type::Timestamp))
}

/// A cell that doesn't fit its declared type stays text, for the decoder to refuse.
fn value_of<'a>(
    cell: &'a str,
    heading: &Heading,
    tally: &CellTally,
    given: Option<DecimalMark>,
    convention: impl Fn() -> Convention,
) -> Result<Value<'a>, String> {
    let (text, as_text) = (cell.trim(), Value::String(Cow::Borrowed(cell)));
    let is_free = heading.ty.is_none();
    if cell.is_empty() || (is_free && is_missing(text) && tally.has_typed_cells() && !tally.is_mostly_text()) {
        return Ok(Value::Null);
    }
    let is_version = || is_plain_decimal(text) && tally.spellings.is_another_version(text);
    if is_text(heading) || (is_free && (tally.is_mostly_text() || is_version())) {
        return Ok(as_text);
    }
    let may_have_comma = text.contains(',') || text.rsplit_once('.').is_some_and(|(_, rest)| rest.len() >= 3);
    let mark = match given {
        Some(mark) => mark,
        None if !may_have_comma => DecimalMark::Point,
        None => {
            let mut doubts = Vec::new();
            match MARKS.map(|mark| number(text, mark).is_some()) {
                [_, false] => DecimalMark::Point,
                [false, true] if !is_free => DecimalMark::Comma,
                [_, true] => match convention().mark_of_numbers(&heading.name, tally, &mut doubts) {
                    Ok(mark) if doubts.is_empty() || !is_free => mark,
                    Err(remark) if !is_free => return Err(remark.to_string()),
                    _ => return Ok(as_text),
                },
            }
        }
    };
    Ok(heading.ty.map_or_else(|| Some(guessed(cell, mark)), |ty| typed(cell, ty, mark)).unwrap_or(as_text))
}
