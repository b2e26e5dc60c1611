//! Parquet and Arrow IPC.

mod parquet;
mod values;

use std::{
    fs::File,
    io::{self, Seek},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::DataType;
use jiff::tz::TimeZone;
use weir_core::event::{Column, Field, Schema, Slot, Type, Value, json, time_text::Evidence};

use super::{
    Format,
    chunks::{Chunk, Chunks, Content, Position},
    convert::converted_column,
    decoded::{Decoded, Draft, Findings, Placement, Rows},
    input::Input,
    json::nested_time,
    limits::COLUMNS,
    stamps::{Stamps, Timing},
    stream::{Peek, Storage},
    tally::Tallies,
};

type Reader = Box<dyn RecordBatchReader + Send>;

/// Turns a panic into an error, because Arrow's readers panic on some damaged files.
fn guarded<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(io::Error::other("the file is damaged")))
}

fn reader(mut file: File, format: Format, rows: usize) -> io::Result<Reader> {
    guarded(|| {
        if format == Format::Parquet {
            return Ok(Box::new(parquet::reader(file, rows).map_err(io::Error::other)?) as Reader);
        }
        let is_file = Peek::new(Box::new(file.try_clone()?)).first(6)? == b"ARROW1";
        file.rewind()?;
        Ok(if is_file {
            Box::new(FileReader::try_new_buffered(file, None).map_err(io::Error::other)?)
        } else {
            Box::new(StreamReader::try_new_buffered(file, None).map_err(io::Error::other)?)
        })
    })
}

pub fn fields(input: &Input, format: Format, storage: Storage) -> io::Result<Vec<Field>> {
    let schema = reader(input.unpacked(storage.compression.is_some())?.0, format, 1)?.schema();
    if schema.fields().len() > COLUMNS {
        return Err(io::Error::other(format!("there are more columns than the limit of {COLUMNS}")));
    }
    let mut names = foldhash::HashSet::default();
    let field = |field: &Arc<arrow_schema::Field>| {
        let refuse = |why: String| io::Error::other(format!("the column `{}` {why}", field.name()));
        if !names.insert(field.name().clone()) {
            return Err(refuse("occurs twice".to_owned()));
        }
        values::field_of(field, 0)
            .ok_or_else(|| refuse(format!("has the type {}, which cannot be read", field.data_type())))
    };
    schema.fields().iter().map(field).collect()
}

pub fn open(file: File, format: Format, rows: usize, from: Position) -> io::Result<Box<dyn Chunks>> {
    let reader = reader(file, format, rows)?;
    let mut chunks = RowChunks { reader, rest: None, rows_per_chunk: rows, rows_read: 0 };
    while chunks.rows_read < from.lines && chunks.take((from.lines - chunks.rows_read) as usize)?.is_some() {}
    Ok(Box::new(chunks))
}

struct RowChunks {
    reader: Reader,
    rest: Option<RecordBatch>,
    rows_per_chunk: usize,
    rows_read: u64,
}

impl RowChunks {
    fn take(&mut self, most: usize) -> io::Result<Option<RecordBatch>> {
        let next = match self.rest.take() {
            Some(rest) => Some(rest),
            None => guarded(|| self.reader.next().transpose().map_err(io::Error::other))?,
        };
        Ok(next.map(|rows| {
            let taken = rows.num_rows().min(most);
            self.rest = (taken < rows.num_rows()).then(|| rows.slice(taken, rows.num_rows() - taken));
            self.rows_read += taken as u64;
            rows.slice(0, taken)
        }))
    }
}

impl Chunks for RowChunks {
    fn next(&mut self) -> io::Result<Option<Chunk>> {
        let first_line = self.rows_read + 1;
        Ok(self.take(self.rows_per_chunk)?.map(|rows| Chunk { first_line, content: Content::Rows(rows) }))
    }

    fn position(&self) -> Position {
        Position { bytes: 0, lines: self.rows_read }
    }
}

struct Numbered<'a> {
    rows: &'a RecordBatch,
    first: u64,
}

impl Numbered<'_> {
    /// A timestamp without a zone is a reading of the clocks in `zone`.
    fn column(&self, index: usize, zone: &TimeZone) -> Column {
        values::column(self.rows.schema_ref().field(index), self.rows.column(index), zone)
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.rows.schema_ref().fields().iter().position(|field| field.name() == name)
    }

    fn stamps(&self, timing: &Timing, evidence: Option<&mut Evidence>) -> Stamps {
        let parts: Vec<Column> = timing.fields.iter().map(|name| self.time_column(name, timing)).collect();
        let value = |row, part: usize| parts[part].get(row);
        timing.stamps(self.rows.num_rows(), value, evidence)
    }

    fn time_column(&self, name: &str, timing: &Timing) -> Column {
        let Some(index) = self.index_of(name) else {
            let (outer, path) = name.split_once('.').unwrap_or_default();
            return match self.index_of(outer).map(|index| self.column(index, timing.reader.zone())) {
                Some(Column::Json(objects)) => Column::from_values(
                    Type::Json,
                    objects.iter().map(|object| nested_time(object.unwrap_or(""), path)),
                ),
                _ => Column::nulls(Type::Json, self.rows.num_rows()),
            };
        };
        let column = self.column(index, &TimeZone::UTC);
        if !matches!(self.rows.column(index).data_type(), DataType::Timestamp(_, None))
            || *timing.reader.zone() == TimeZone::UTC
        {
            return column;
        }
        // As text, a reading from the hour that repeats is settled by its neighbours.
        let local = |time: Value<'_>| (!time.is_null()).then(|| time.to_string().trim_end_matches('Z').to_owned());
        Column::from_values(Type::String, column.values().map(|time| local(time).into()))
    }
}

impl Rows for Numbered<'_> {
    fn line(&self, row: usize) -> u64 {
        self.first + row as u64
    }

    fn raw(&self, row: usize) -> String {
        let alone = Numbered { rows: &self.rows.slice(row, 1), first: 0 };
        let columns: Vec<Column> =
            (0..self.rows.num_columns()).map(|index| alone.column(index, &TimeZone::UTC)).collect();
        let names = self.rows.schema_ref().fields().iter().map(|field| field.name().as_str());
        json::object_of(names.zip(columns.iter().map(|column| column.get(0)))).to_string()
    }
}

pub fn decode(rows: &RecordBatch, first: u64, schema: &Arc<Schema>, timing: &Timing, place: Placement) -> Decoded {
    let numbered = Numbered { rows, first };
    let mut misfits = Vec::new();
    let mut text_bytes = 0;
    let slot = |(index, field): (usize, &Field)| {
        let same_place = rows.schema_ref().fields().get(index).filter(|known| *known.name() == field.name);
        let column = match same_place.map(|_| index).or_else(|| numbered.index_of(&field.name)) {
            Some(index) => numbered.column(index, timing.reader.zone()),
            None => Column::nulls(field.ty, rows.num_rows()),
        };
        if let Column::String(texts) | Column::Json(texts) = &column {
            text_bytes += texts.total_buffer_bytes_used();
        }
        Slot::Own(if column.ty() == field.ty {
            column
        } else {
            converted_column(column.values(), field, &timing.reader, &mut misfits)
        })
    };
    let slots = schema.fields.iter().enumerate().map(slot).collect();
    let draft =
        Draft { slots, raw: None, stamps: numbered.stamps(timing, None), misfits, unreadable: Vec::new(), text_bytes };
    draft.finish(schema, &numbered, place)
}

pub fn survey(rows: &RecordBatch, first: u64, timing: &Timing) -> Findings {
    let numbered = Numbered { rows, first };
    let mut evidence = Evidence::default();
    let stamps = numbered.stamps(timing, Some(&mut evidence));
    Findings::new(Tallies::default(), stamps, evidence, &numbered)
}
