//! Parquet: how events become its columns.

mod column;
mod writer;

use std::{io, ops::Range, sync::Arc};

use arrow_array::{Array, builder::StringViewBuilder};
use weir_core::event::{Batch, Column, Schema, Type, Value, json, time::format_instant};

pub use self::writer::ParquetWriter;
use super::{TimeStyle, members::Columns};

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
            if let Column::String(texts) | Column::Json(texts) | Column::Bytes(texts) = column {
                let sizes = ends.iter_mut().zip(texts.lengths()).enumerate();
                sizes.filter(|(row, _)| texts.is_valid(*row)).for_each(|(_, (size, length))| *size += length as usize);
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
        let decimals = columns.iter().filter(|column| column.ty() == Type::Decimal);
        let misfit =
            decimals.flat_map(Column::values).find(|value| !value.is_null() && column::scaled(value).is_none());
        if let Some(misfit) = misfit {
            return Err(io::Error::other(format!(
                "{misfit} has more than 20 digits before the point or 18 after it; round it"
            )));
        }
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
