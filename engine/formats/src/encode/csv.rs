//! CSV as RFC 4180 has it, with line feeds. Null is an empty cell, and empty text is `""`.

use std::sync::Arc;

use arrow_array::Array;
use weir_core::event::{
    Batch, Column, Schema, json,
    writing::{ShortText, write_float, write_int},
};

use super::{TimeStyle, members::Columns};

pub struct CsvEncoder {
    columns: Columns,
    separator: u8,
    escapes_formulas: bool,
    times: TimeStyle,
}

impl CsvEncoder {
    pub fn new(schema: Arc<Schema>, separator: u8, escapes_formulas: bool, times: TimeStyle) -> CsvEncoder {
        CsvEncoder { columns: Columns::new(schema), separator, escapes_formulas, times }
    }

    pub(super) fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for name in self.columns.names() {
            self.write_text(name, &mut out);
            out.push(self.separator);
        }
        out.pop();
        out.push(b'\n');
        out
    }

    pub(super) fn rows_of<'a>(&'a self, events: &'a Batch) -> CsvRows<'a> {
        let members = vec![None; self.columns.schema.fields.len()];
        let is_ever_written = |index| (0..events.len()).any(|row| events.is_written(index, row));
        let columns = (0..members.len()).map(|index| is_ever_written(index).then(|| events.column(index))).collect();
        CsvRows { encoder: self, events, columns, members, unlisted: String::new(), time: Vec::new() }
    }

    #[inline]
    fn write_text(&self, text: &str, out: &mut Vec<u8>) {
        let is_special = |byte: u8| (byte == self.separator) | matches!(byte, b'"' | b'\n' | b'\r');
        // No early exit, so that the scan is vectorised.
        let is_quoted = text.bytes().fold(false, |found, byte| found | is_special(byte))
            || text.is_empty()
            || text.starts_with(' ')
            || text.ends_with(' ');
        let guard: &[u8] = if self.escapes_formulas && is_formula(text) { b"'" } else { b"" };
        if !is_quoted {
            out.extend_from_slice(guard);
            return out.extend_from_slice(text.as_bytes());
        }
        out.push(b'"');
        out.extend_from_slice(guard);
        for piece in text.split('"') {
            out.extend_from_slice(piece.as_bytes());
            out.extend_from_slice(b"\"\"");
        }
        out.pop();
    }

    /// `time` is room in which to spell a timestamp.
    #[inline(always)]
    fn write_cell(&self, column: &Column, row: usize, time: &mut Vec<u8>, out: &mut Vec<u8>) {
        match column {
            Column::Int(ints) if ints.is_valid(row) => write_int(ints.values()[row], out),
            Column::Float(floats) if floats.is_valid(row) => write_float(floats.values()[row], out),
            Column::String(texts) if texts.is_valid(row) => match (texts.value(row), ShortText::of(texts, row)) {
                (text, Some(short)) if has_plain_ends(text) && !short.has_control_or([b'"', self.separator]) => {
                    short.write(out);
                }
                (text, _) => self.write_text(text, out),
            },
            Column::Decimal(digits) | Column::Bytes(digits) if digits.is_valid(row) => {
                out.extend_from_slice(digits.value(row).as_bytes())
            }
            Column::Json(texts) if texts.is_valid(row) => self.write_json(texts.value(row), out),
            Column::Timestamp(times) if times.is_valid(row) && matches!(self.times, TimeStyle::Strftime(..)) => {
                time.clear();
                self.times.write(times.values()[row], time);
                self.write_text(&String::from_utf8_lossy(time), out);
            }
            Column::Timestamp(times) if times.is_valid(row) => self.times.write(times.values()[row], out),
            Column::Bool(bools) if bools.is_valid(row) => json::write_value(&bools.value(row).into(), out),
            _ => {}
        }
    }

    /// Numbers keep their digits, strings lose their JSON quotes, and objects and lists stay JSON.
    #[inline]
    fn write_json(&self, text: &str, out: &mut Vec<u8>) {
        match text.as_bytes().first() {
            None | Some(b'n') => {}
            Some(b'"') => self.write_text(&json::unquote(text), out),
            Some(b'{' | b'[') => self.write_text(text, out),
            _ => out.extend_from_slice(text.as_bytes()),
        }
    }
}

/// Whether the text is surely no formula, and has no space at either end.
#[inline(always)]
fn has_plain_ends(text: &str) -> bool {
    let is_letter_or_digit = |byte: &u8| byte.is_ascii_digit() | (byte | 0x20).is_ascii_lowercase();
    text.as_bytes().first().is_some_and(is_letter_or_digit) && !text.ends_with(' ')
}

/// Whether a spreadsheet would run this cell. A signed number and a lone sign are only data.
#[inline]
fn is_formula(text: &str) -> bool {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    let mut chars = text.trim_start().chars();
    match chars.next() {
        Some('=' | '@' | '＝' | '＠' | '＋' | '－') => true,
        Some('+' | '-') => {
            let rest = chars.as_str();
            let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') && rest.parse::<f64>().is_ok();
            !rest.is_empty() && !is_number
        }
        _ => text.starts_with(['\t', '\r']),
    }
}

/// Writes the rows of one batch.
pub(super) struct CsvRows<'a> {
    encoder: &'a CsvEncoder,
    events: &'a Batch,
    /// The columns that some row's cell is taken from.
    columns: Vec<Option<&'a Column>>,
    /// For each column, the raw JSON of the current row's member.
    members: Vec<Option<&'a str>>,
    unlisted: String,
    time: Vec<u8>,
}

impl CsvRows<'_> {
    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) {
        let encoder = self.encoder;
        let start = out.len();
        self.unlisted.clear();
        if let Some(raw) = self.events.raw(row) {
            encoder.columns.sort(raw, |index, text| self.members[index] = Some(text), &mut self.unlisted);
        }
        for (index, (column, member)) in self.columns.iter().zip(&mut self.members).enumerate() {
            match (column, member.take()) {
                (Some(column), _) if self.events.is_written(index, row) => {
                    encoder.write_cell(column, row, &mut self.time, out);
                }
                (_, Some(text)) => encoder.write_json(text, out),
                (_, None) => {}
            }
            out.push(encoder.separator);
        }
        if encoder.columns.extra.is_some() {
            encoder.write_json(&self.unlisted, out);
        } else if !self.members.is_empty() {
            out.pop();
        }
        // Readers skip blank lines.
        if out.len() == start {
            out.extend_from_slice(b"\"\"");
        }
    }
}
