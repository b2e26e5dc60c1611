//! Writes records as JSON Lines, for input whose fields are not known before the run.
//!
//! Each record keeps its line number, with empty lines where the input had no record.

use super::{Table, number::guessed, typed};
use crate::{
    event::{Type, Value, json},
    formats::{
        DecimalMark, ReadOptions,
        decoded::{Rows, Unreadable},
    },
};

/// A text's cells, each typed by itself unless its type is fixed or declared.
///
/// It stops after the row that fills `room` bytes, and then gives the line of the next row.
pub fn first_rows_as_json(
    table: &Table,
    text: &str,
    first_line: u64,
    options: &ReadOptions,
    room: usize,
) -> (Vec<u8>, Vec<Unreadable>, Option<u64>) {
    let mut grid = table.split(text, first_line);
    let headings: Vec<_> = (0..grid.width.max(table.headings.len())).map(|column| table.heading(column)).collect();
    let types: Vec<_> = headings.iter().map(|heading| options.declared(&heading.name).or(heading.ty)).collect();
    let (mut out, mut line) = (Vec::with_capacity(text.len() * 2), first_line);
    let required = headings.iter().rposition(|heading| !heading.is_optional).map_or(0, |last| last + 1);
    for row in 0..grid.len() {
        if out.len() >= room {
            let next_line = grid.line(row);
            grid.unreadable.retain(|record| record.line < next_line);
            return (out, grid.unreadable, Some(next_line));
        }
        out.resize(out.len() + (grid.line(row) - line) as usize, b'\n');
        line = grid.line(row);
        out.push(b'{');
        for (column, heading) in headings.iter().enumerate().take(required.max(grid.row_width(row))) {
            let cell = grid.cell(row, column);
            if !(heading.is_optional && cell.is_empty()) {
                json::write_separator(&mut out);
                json::write_string(&heading.name, &mut out);
                out.push(b':');
                json::write_value(&lone_value(cell, types[column], options.decimal), &mut out);
            }
        }
        out.push(b'}');
    }
    (out, grid.unreadable, None)
}

/// A cell's value without its column to go by. What is unclear or doesn't fit stays text.
fn lone_value(cell: &str, ty: Option<Type>, mark: Option<DecimalMark>) -> Value<'_> {
    let read = |mark| ty.map_or_else(|| Some(guessed(cell, mark)), |ty| typed(cell, ty, mark)).unwrap_or(cell.into());
    let value = read(mark.unwrap_or_default());
    if mark.is_some() || !cell.contains(',') {
        return value;
    }
    match (value, read(DecimalMark::Comma)) {
        (Value::String(_), only) | (only, Value::String(_)) => only,
        _ => cell.into(),
    }
}
