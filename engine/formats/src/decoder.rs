//! Turns any format's chunks into events of one schema.

use std::{borrow::Cow, sync::Arc};

use weir_core::event::{Column, Schema, Type, Value};

use super::{
    DataFile, ReadOptions,
    cells::{self, CellDecoder},
    chunks::{Chunk, Content},
    columnar::{self, ColumnDecoder},
    decoded::{Decoded, Findings, Placement, Rejects, Unreadable},
    json::{self, JsonDecoder},
    layout::{Body, Layout},
    logs::{MemberForm, decimals::Decimals},
    stamps::Timing,
    text::{Text, without_colours},
};

/// Decodes the chunks of one input, on any thread and in any order.
pub struct Decoder {
    backend: Backend,
    is_log: bool,
    schema: Arc<Schema>,
    timing: Timing,
    /// The values that every event gets, each with the index of its field.
    labels: Vec<(usize, Value<'static>)>,
}

enum Backend {
    Json(JsonDecoder),
    Cells(CellDecoder),
    /// Records whose fields aren't known beforehand travel as JSON. The named fields are strings.
    ThroughJson(MemberForm, foldhash::HashSet<String>, JsonDecoder),
    Columns(ColumnDecoder),
}

impl Decoder {
    pub(super) fn new(file: &DataFile, schema: &Arc<Schema>) -> Decoder {
        let timing = Timing { gathers_evidence: file.guess.is_some(), ..file.timing.clone() };
        let json = || JsonDecoder::new(schema.clone(), timing.clone()).testing(file.guess.clone());
        let backend = match &file.layout.body {
            Body::JsonLines | Body::JsonDocument(_) => Backend::Json(json()),
            Body::Members(form) => {
                let strings = schema.fields.iter().filter(|field| field.ty == Type::String);
                Backend::ThroughJson(*form, strings.map(|field| field.name.clone()).collect(), json())
            }
            Body::Cells(table) => Backend::Cells(CellDecoder::new(table, file, schema, timing.clone())),
            Body::Columns(fields) => Backend::Columns(ColumnDecoder::new(fields, schema)),
        };
        Decoder { backend, is_log: file.layout.is_log(), schema: schema.clone(), timing, labels: file.labels.clone() }
    }

    pub fn decode(&self, chunk: Chunk, place: Placement) -> Decoded {
        let decoded = self.decode_records(chunk, place);
        let rows = decoded.events.len();
        let column = |(index, value): &(usize, Value<'static>)| {
            (*index, Column::from_values(self.schema.fields[*index].ty, std::iter::repeat_n(value.clone(), rows)))
        };
        Decoded { events: decoded.events.with_columns(self.schema.clone(), self.labels.iter().map(column)), ..decoded }
    }

    /// Lets the columns of a Parquet or Arrow file wait until they are read. Reading one may then raise a `RunError`.
    pub fn deferring(mut self) -> Decoder {
        if let Backend::Columns(columns) = &mut self.backend {
            columns.defers = true;
        }
        self
    }

    fn decode_records(&self, chunk: Chunk, place: Placement) -> Decoded {
        let first_line = chunk.first_line;
        let bytes = match chunk.content {
            Content::Rows(rows) => {
                let Backend::Columns(columns) = &self.backend else { unreachable!("only a columnar file gives rows") };
                return columns.decode(&rows, first_line, &self.schema, &self.timing, place);
            }
            Content::Text(bytes) => plain(bytes, self.is_log),
        };
        Text::with(bytes, |text, lines_in_utf8| {
            let mut decoded = self.decode_text(text, first_line, place);
            if let Some(lines) = lines_in_utf8.filter(|_| self.timing.gathers_evidence) {
                decoded.findings().first_line_not_utf8 = Some(first_line + lines);
            }
            decoded
        })
    }

    fn decode_text(&self, text: Text<'_>, first_line: u64, place: Placement) -> Decoded {
        match &self.backend {
            Backend::Json(json) => json.decode(text, first_line, place),
            Backend::Cells(cells) => cells.decode(text, first_line, place),
            Backend::ThroughJson(form, strings, json) => {
                let (objects, unreadable) = form.as_json(text.as_str(), first_line, |key, _| strings.contains(key));
                let decoded = Text::with(objects, |objects, _| json.decode(objects, first_line, place));
                as_written(decoded, unreadable, text.as_str(), first_line)
            }
            Backend::Columns(_) => unreachable!("a columnar file gives rows, not text"),
        }
    }
}

fn plain(bytes: Vec<u8>, is_log: bool) -> Vec<u8> {
    match is_log.then(|| without_colours(&bytes)) {
        Some(Cow::Owned(plain)) => plain,
        _ => bytes,
    }
}

/// Shows the records that failed as JSON in the way they were written, and adds those that never got so far.
fn as_written(mut decoded: Decoded, unreadable: Vec<Unreadable>, text: &str, first_line: u64) -> Decoded {
    let mut lines = text.lines().zip(first_line..);
    for record in &mut decoded.unreadable {
        if let Some((line, _)) = lines.find(|(_, number)| *number == record.line) {
            line.clone_into(&mut record.raw);
        }
    }
    decoded.unreadable.extend(unreadable);
    decoded.unreadable.sort_by_key(|record| record.line);
    decoded
}

pub(super) fn survey_chunk(
    chunk: Chunk,
    layout: &Layout,
    timing: &Timing,
    options: &ReadOptions,
    is_second_look: bool,
) -> Findings {
    let first_line = chunk.first_line;
    let bytes = match chunk.content {
        Content::Rows(rows) => return columnar::survey(&rows, first_line, timing),
        Content::Text(bytes) => plain(bytes, layout.is_log()),
    };
    Text::with(bytes, |text, lines_in_utf8| {
        let findings = match &layout.body {
            Body::Cells(table) => cells::survey(table, text.as_str(), first_line, timing, is_second_look),
            Body::Members(form) => {
                let mut decimals = Decimals::default();
                let (objects, unreadable) = form.as_json(text.as_str(), first_line, |key, value| {
                    decimals.see(key, value);
                    options.declared(key) == Some(Type::String)
                });
                let findings = Text::with(objects, |objects, _| json::survey(objects.as_str(), first_line, timing));
                Findings { malformed: Rejects::of(unreadable), decimals, ..findings }
            }
            _ => json::survey(text.as_str(), first_line, timing),
        };
        Findings { first_line_not_utf8: lines_in_utf8.map(|lines| first_line + lines), ..findings }
    })
}
