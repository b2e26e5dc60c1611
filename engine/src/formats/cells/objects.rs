//! Writes records as JSON Lines, for input whose fields are not known before the run.
//!
//! Each record keeps its line number, with empty lines where the input had no record.

use super::{
    Table,
    logs::{self, Setting},
    number::guessed,
    typed,
};
use crate::{
    event::{Type, Value, json},
    formats::{
        DecimalMark, ReadOptions,
        decoded::{Rows, Unreadable},
        json::is_valid,
        text::BYTE_ORDER_MARK,
    },
};

/// A text's cells, each typed by itself unless its type is fixed or declared.
pub fn rows_as_json(table: &Table, text: &str, first_line: u64, options: &ReadOptions) -> (Vec<u8>, Vec<Unreadable>) {
    let (objects, unreadable, _) = first_rows_as_json(table, text, first_line, options, usize::MAX);
    (objects, unreadable)
}

/// Like [`rows_as_json`], but stops after the row that fills `room` bytes, and then gives the line of the next row.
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

/// A logfmt line as a JSON object. Unquoted numbers and truth values are taken as such, except in declared strings.
pub fn logfmt_object(line: &str, is_string: impl Fn(&str) -> bool) -> Option<String> {
    let pairs = logs::logfmt(line)?;
    Some(json::written(|out| {
        out.push(b'{');
        for (key, value) in pairs {
            json::write_separator(out);
            json::write_string(key, out);
            out.push(b':');
            match value {
                Setting::Flag => out.extend_from_slice(b"true"),
                Setting::Bare("") => out.extend_from_slice(b"null"),
                Setting::Bare(text) if is_valid(text) && !is_string(key) => out.extend_from_slice(text.as_bytes()),
                Setting::Bare(text) => json::write_string(text, out),
                Setting::Quoted(text) => json::write_string(&text, out),
            }
        }
        out.push(b'}');
    }))
}

pub fn logfmt_as_json(text: &str, first_line: u64, options: &ReadOptions) -> (Vec<u8>, Vec<Unreadable>) {
    let (mut out, mut unreadable) = (Vec::with_capacity(text.len() * 2), Vec::new());
    for (line, number) in text.lines().zip(first_line..) {
        let line = line.trim_start_matches(BYTE_ORDER_MARK);
        match logfmt_object(line, |key| options.declared(key) == Some(Type::String)) {
            Some(object) => out.extend_from_slice(object.as_bytes()),
            None if line.trim().is_empty() => {}
            None => unreadable.push(Unreadable {
                line: number,
                raw: line.to_owned(),
                reason: "not key=value pairs".to_owned(),
            }),
        }
        out.push(b'\n');
    }
    (out, unreadable)
}
