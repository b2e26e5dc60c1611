//! Parquet. Rows are regrouped into chunks that the data alone decides, since pages follow the cuts of their input.

use std::{
    io::{self, Write},
    ops::Range,
    sync::Arc,
};

use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch, TimestampMicrosecondArray,
    builder::StringViewBuilder, cast::AsArray, types,
};
use arrow_schema::{DataType, TimeUnit};
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::{self, LogicalType, Repetition},
    errors::ParquetError,
    file::properties::WriterProperties,
    schema::types::{SchemaDescriptor, Type as ParquetType},
};
use weir_core::event::{Batch, Column, Schema, Type, Value, json, time::format_instant};

use super::{TimeStyle, members::Columns};

const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 16 * CHUNK_ROWS;
const ROW_GROUP_BYTES: usize = 128 << 20;

/// How events of one schema become a Parquet table.
pub struct ParquetLayout {
    columns: Columns,
    /// How timestamps are written as text. With `None`, they have Parquet's own timestamp type.
    times: Option<TimeStyle>,
}

/// A batch as the columns of its layout.
pub struct ParquetRows {
    columns: Vec<Column>,
    /// The running total of the rows' sizes before encoding: 8 bytes a value, and the length of any text.
    pub ends: Vec<usize>,
}

impl ParquetRows {
    fn of(columns: Vec<Column>, count: usize) -> ParquetRows {
        let mut ends = vec![8 * columns.len(); count];
        for column in &columns {
            if let Column::String(texts) | Column::Json(texts) = column {
                ends.iter_mut().zip(texts).for_each(|(size, text)| *size += text.map_or(0, str::len));
            }
        }
        (1..ends.len()).for_each(|row| ends[row] += ends[row - 1]);
        ParquetRows { columns, ends }
    }

    /// The values of one column in these rows. JSON stays the text that it was.
    pub fn values(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = Value<'_>> {
        let column = &self.columns[column];
        rows.map(move |row| match column {
            Column::Json(texts) if texts.is_valid(row) => Value::Json(texts.value(row).into()),
            _ => column.get(row),
        })
    }

    /// Rebuilds rows from what [`ParquetRows::values`] gave for each column.
    pub fn of_values(types: &[Type], values: Vec<Vec<Value<'_>>>) -> ParquetRows {
        let count = values.first().map_or(0, Vec::len);
        ParquetRows::of(types.iter().zip(values).map(|(ty, values)| Column::from_values(*ty, values)).collect(), count)
    }
}

impl ParquetLayout {
    pub fn new(schema: Arc<Schema>, times: Option<TimeStyle>) -> ParquetLayout {
        ParquetLayout { columns: Columns::new(schema), times }
    }

    /// The name and the type of each column.
    pub fn columns(&self) -> Vec<(String, Type)> {
        let listed = self.columns.schema.fields.iter().map(|field| match (field.ty, &self.times) {
            (Type::Timestamp, Some(TimeStyle::Epoch(_))) => Type::Int,
            (Type::Timestamp, Some(_)) => Type::String,
            (ty, _) => ty,
        });
        self.columns.names().map(str::to_owned).zip(listed.chain([Type::Json])).collect()
    }

    pub fn rows(&self, events: &Batch) -> io::Result<ParquetRows> {
        let listed = (0..self.columns.schema.fields.len()).map(|index| self.with_time_style(events.column(index)));
        let mut columns = listed.collect::<io::Result<Vec<Column>>>()?;
        if self.columns.extra.is_some() {
            let mut objects = StringViewBuilder::with_capacity(events.len());
            let mut unlisted = String::new();
            for row in 0..events.len() {
                self.columns.sort(events.raw(row).unwrap_or_default(), |_, _| {}, &mut unlisted);
                objects.append_option(Some(&unlisted).filter(|object| !object.is_empty()));
            }
            columns.push(Column::Json(objects.finish()));
        }
        Ok(ParquetRows::of(columns, events.len()))
    }

    fn with_time_style(&self, column: &Column) -> io::Result<Column> {
        let (Column::Timestamp(times), Some(style)) = (column, &self.times) else { return Ok(column.clone()) };
        let TimeStyle::Epoch(nanos) = style else {
            let texts = times.iter().map(|time| time.map(|time| json::written(|out| style.write(time, out))));
            return Ok(Column::from_values(Type::String, texts.map(Value::from)));
        };
        let in_units = |time: i64| {
            i64::try_from((i128::from(time) * 1_000).div_euclid(i128::from(*nanos))).map_err(|_| {
                io::Error::other(format!("{} does not fit 64 bits as epoch_ns; use epoch_us", format_instant(time)))
            })
        };
        times.iter().map(|time| time.map(in_units).transpose()).collect::<io::Result<_>>().map(Column::Int)
    }
}

/// One Parquet file being written.
pub struct ParquetWriter<W: Write + Send> {
    writer: ArrowWriter<W>,
    schema: Arc<arrow_schema::Schema>,
    /// For each column, the slices that will make the next chunk.
    chunk: Vec<Vec<Column>>,
    chunk_rows: usize,
    chunk_bytes: usize,
    group_bytes: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    pub fn new(out: W, columns: &[(String, Type)]) -> io::Result<Self> {
        let named = || columns.iter().map(|(name, ty)| (name.as_str(), *ty));
        let fields: Vec<_> = named().map(|(name, ty)| arrow_schema::Field::new(name, arrow_type(ty), true)).collect();
        let schema = Arc::new(arrow_schema::Schema::new(fields));
        let leaves = named().map(|(name, ty)| parquet_leaf(name, ty).map(Arc::new)).collect::<Result<_, _>>()?;
        let root = ParquetType::group_type_builder("events").with_fields(leaves).build()?;
        let properties = WriterProperties::builder()
            .set_compression(basic::Compression::ZSTD(basic::ZstdLevel::default()))
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .build();
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_skip_arrow_metadata(true)
            .with_parquet_schema(SchemaDescriptor::new(Arc::new(root)));
        let writer = ArrowWriter::try_new_with_options(out, schema.clone(), options)?;
        let chunk = vec![Vec::new(); schema.fields().len()];
        Ok(ParquetWriter { writer, schema, chunk, chunk_rows: 0, chunk_bytes: 0, group_bytes: 0 })
    }

    pub fn write(&mut self, rows: &ParquetRows, range: Range<usize>) -> io::Result<()> {
        let mut start = range.start;
        for row in range.clone() {
            self.chunk_rows += 1;
            self.chunk_bytes += rows.ends[row] - row.checked_sub(1).map_or(0, |before| rows.ends[before]);
            let is_full = self.chunk_rows == CHUNK_ROWS || self.chunk_bytes >= CHUNK_BYTES;
            if is_full || row + 1 == range.end {
                for (slices, column) in self.chunk.iter_mut().zip(&rows.columns) {
                    slices.push(column.slice(start, row + 1 - start));
                }
                start = row + 1;
            }
            if is_full {
                self.write_chunk()?;
            }
        }
        Ok(())
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let arrays = self.chunk.iter_mut().map(|slices| joined(&std::mem::take(slices))).collect();
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), arrays).map_err(io::Error::other)?)?;
        self.group_bytes += std::mem::take(&mut self.chunk_bytes);
        self.chunk_rows = 0;
        if self.group_bytes >= ROW_GROUP_BYTES || self.writer.in_progress_rows() == 0 {
            self.group_bytes = 0;
            self.writer.flush()?;
        }
        Ok(())
    }

    /// Completes the file, and returns the writer that it was written to.
    pub fn finish(mut self) -> io::Result<W> {
        if self.chunk_rows > 0 {
            self.write_chunk()?;
        }
        let mut out = self.writer.into_inner()?;
        out.flush().map(|()| out)
    }
}

fn arrow_type(ty: Type) -> DataType {
    match ty {
        Type::Int => DataType::Int64,
        Type::Float => DataType::Float64,
        Type::Bool => DataType::Boolean,
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::String | Type::Json => DataType::LargeUtf8,
    }
}

fn parquet_leaf(name: &str, ty: Type) -> Result<ParquetType, ParquetError> {
    let (physical, logical) = match ty {
        Type::Int => (basic::Type::INT64, None),
        Type::Float => (basic::Type::DOUBLE, None),
        Type::Bool => (basic::Type::BOOLEAN, None),
        Type::Timestamp => (basic::Type::INT64, Some(LogicalType::timestamp(true, basic::TimeUnit::MICROS))),
        Type::String => (basic::Type::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Json => (basic::Type::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    let leaf = ParquetType::primitive_type_builder(name, physical);
    leaf.with_repetition(Repetition::OPTIONAL).with_logical_type(logical).build()
}

/// Copies one or more slices into a fresh array, which bears no mark of the buffers that they came in.
fn joined(slices: &[Column]) -> ArrayRef {
    let arrays = || slices.iter().map(Column::array);
    let ints = || arrays().flat_map(|array: &dyn Array| array.as_primitive::<types::Int64Type>());
    match slices[0].ty() {
        Type::Int => Arc::new(ints().collect::<Int64Array>()),
        Type::Timestamp => Arc::new(ints().collect::<TimestampMicrosecondArray>().with_timezone("UTC")),
        Type::Float => {
            Arc::new(arrays().flat_map(|array| array.as_primitive::<types::Float64Type>()).collect::<Float64Array>())
        }
        Type::Bool => {
            Arc::new(BooleanArray::from(arrays().flat_map(|array| array.as_boolean()).collect::<Vec<Option<bool>>>()))
        }
        Type::String | Type::Json => {
            Arc::new(LargeStringArray::from(arrays().flat_map(|array| array.as_string_view()).collect::<Vec<_>>()))
        }
    }
}
