//! Turns the node's input events into events of declared streams.

use weir_core::{
    event::{Batch, Column, Field, Type, Value, json},
    expr::EventExpr,
};
use weir_node::Arrival;

use super::row::{Event, Provenance};
use crate::epl::plan::Stream;

/// Says which stream an input event belongs to.
pub enum Typing {
    /// The one that a field names.
    ByField(EventExpr),
    /// By input.
    ByInput(Vec<Option<usize>>),
}

/// One input's batch, with the columns of the streams that occur in it.
pub struct PreparedInput {
    batch: Batch,
    /// By row.
    streams: Vec<Option<u32>>,
    /// By stream, by field.
    columns: Vec<Vec<Column>>,
}

impl PreparedInput {
    pub fn new(batch: &Batch, input: usize, typing: &Typing, all: &[Stream]) -> PreparedInput {
        let is_read = |stream: &usize| all[*stream].takes_input && !all[*stream].readers.is_empty();
        let streams: Vec<Option<u32>> = match typing {
            Typing::ByInput(streams) => vec![streams[input].filter(is_read).map(|stream| stream as u32); batch.len()],
            Typing::ByField(field) => {
                let read: Vec<usize> = (0..all.len()).filter(is_read).collect();
                let find =
                    |name: &str| read.iter().find(|stream| all[**stream].name == name).map(|stream| *stream as u32);
                field.evaluate(batch).column.values().map(|name| find(name.as_str()?)).collect()
            }
        };
        let column = |field: &Field| match batch.schema().index_of(&field.name) {
            Some(index) => batch.column(index).clone(),
            None => batch.unlisted_column(&field.name),
        };
        let mut columns = vec![Vec::new(); all.len()];
        for stream in streams.iter().flatten().map(|stream| *stream as usize) {
            if columns[stream].is_empty() {
                columns[stream] = all[stream].schema.fields.iter().map(column).collect();
            }
        }
        PreparedInput { batch: batch.clone(), streams, columns }
    }

    /// An event and its stream; `None` if no statement reads events of its type.
    pub fn event(&self, arrival: Arrival, all: &[Stream]) -> Option<Result<(usize, Event), String>> {
        let stream = self.streams[arrival.row]? as usize;
        let cells = self.columns[stream].iter().map(|column| column.get(arrival.row));
        let since = Some(self.batch.start(arrival.row)).filter(|start| *start != arrival.time());
        let event = |values| (stream, Event { values, origin: Provenance::of(arrival.id, since) });
        Some(fitted(&all[stream], cells).map(event))
    }
}

/// One value per field of a stream, each in that field's type.
pub fn fitted<'v>(stream: &Stream, values: impl Iterator<Item = Value<'v>>) -> Result<Vec<Value<'static>>, String> {
    let fit = |(value, field): (Value<'_>, &Field)| match (field.ty, value) {
        (Type::Float, value) if let Some(number) = value.as_f64() => Ok(Value::Float(number)),
        (Type::Int, Value::Float(number)) if number as i64 as f64 == number && number.abs() < i64::MAX as f64 => {
            Ok(Value::Int(number as i64))
        }
        (Type::Int, Value::Timestamp(time)) => Ok(Value::Int(time.div_euclid(1000))),
        (ty, value) if value.is_null() || ty == Type::Json || value.ty() == Some(ty) => Ok(value.into_owned()),
        (Type::String, value) => Ok(value.to_string().into()),
        (ty, value) => {
            Err(format!("`{}` of `{}` is declared as {ty}, but is {}", field.name, stream.name, json::text_of(&value)))
        }
    };
    values.zip(&stream.schema.fields).map(fit).collect()
}
