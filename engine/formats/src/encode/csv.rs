//! CSV as RFC 4180 has it, with line feeds. Null is an empty cell, and empty text is `""`.

use std::sync::Arc;

use arrow_array::Array;
use weir_core::event::{Batch, Column, Schema, Value, json};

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
        CsvRows { encoder: self, events, members, unlisted: String::new(), time: Vec::new() }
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
        for index in 0..self.members.len() {
            let member = self.members[index].take();
            if self.events.is_written(index, row) {
                self.write_cell(self.events.column(index), row, out);
            } else if let Some(text) = member {
                encoder.write_json(text, out);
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

    #[inline]
    fn write_cell(&mut self, column: &Column, row: usize, out: &mut Vec<u8>) {
        if let Column::Json(texts) = column {
            return self.encoder.write_json(if texts.is_valid(row) { texts.value(row) } else { "" }, out);
        }
        match column.get(row) {
            Value::Null => {}
            Value::String(text) => self.encoder.write_text(&text, out),
            Value::Float(float) => out.extend_from_slice(ryu::Buffer::new().format(float).as_bytes()),
            Value::Timestamp(time) if matches!(self.encoder.times, TimeStyle::Strftime(..)) => {
                self.time.clear();
                self.encoder.times.write(time, &mut self.time);
                self.encoder.write_text(&String::from_utf8_lossy(&self.time), out);
            }
            Value::Timestamp(time) => self.encoder.times.write(time, out),
            other => json::write_value(&other, out),
        }
    }
}
