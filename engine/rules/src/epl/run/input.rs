//! Turns the node's input events into events of declared streams.

use weir_core::{
    event::{Batch, Column, Field, GroupKeys, RowSet, Type, Value, json},
    expr::{EventExpr, Failures},
};
use weir_node::{Arrival, Keyed, Output};

use super::{Program, event::Event, provenance::Provenance, screen::Screening};
use crate::epl::{compile::DYNAMIC, plan::Stream};

/// Says which stream an input event belongs to.
pub enum Typing {
    /// The one that a field names.
    ByField(EventExpr),
    /// By input.
    ByInput(Vec<Option<usize>>),
}

/// One input's batch, taken apart by stream.
pub struct PreparedInput {
    parts: Vec<Part>,
    /// By row, its part and its row there; empty if the only part has all the rows.
    places: Vec<(u32, u32)>,
    /// The rows that are in a part.
    read: RowSet,
}

/// The events of one stream.
pub struct Part {
    pub stream: usize,
    batch: Batch,
    /// One for each field that the stream keeps.
    columns: Vec<Column>,
    /// The events whose values don't fit the stream's types.
    pub misfits: Failures,
    keys: GroupKeys,
    /// By reader of the stream.
    pub screenings: Vec<Screening>,
}

impl PreparedInput {
    pub fn new(batch: &Batch, input: usize, program: &Program) -> PreparedInput {
        let all = &program.plan.streams;
        let is_read = |stream: &usize| all[*stream].takes_input && !program.plan.global.audiences[*stream].is_empty();
        let mut prepared = PreparedInput { parts: Vec::new(), places: Vec::new(), read: RowSet::none(batch.len()) };
        match &program.typing {
            _ if batch.is_empty() => {}
            Typing::ByInput(streams) => {
                if let Some(stream) = streams[input].filter(is_read) {
                    prepared.parts.push(Part::new(stream, batch.clone(), program));
                    prepared.read.set_all(batch.len());
                }
            }
            Typing::ByField(field) => {
                let names = field.evaluate(batch).column;
                prepared.places.resize(batch.len(), (u32::MAX, 0));
                let mut own = RowSet::default();
                for stream in (0..all.len()).filter(is_read) {
                    own.set_all(batch.len());
                    own.keep_named(&names, &all[stream].name);
                    prepared.add_part(stream, batch, &own, program);
                }
            }
        }
        prepared
    }

    fn add_part(&mut self, stream: usize, batch: &Batch, own: &RowSet, program: &Program) {
        let rows: Vec<u32> = own.iter().map(|row| row as u32).collect();
        if !rows.is_empty() {
            (0..).zip(&rows).for_each(|(place, row)| self.places[*row as usize] = (self.parts.len() as u32, place));
            self.parts.push(Part::new(stream, batch.take(&rows), program));
            self.read.add_all(own);
        }
    }

    /// A row's part, and its row there; `None` if no statement reads events of its type.
    #[inline]
    pub fn find(&self, row: usize) -> Option<(&Part, usize)> {
        let (part, row) = self.places.get(row).map_or((0, row), |(part, row)| (*part as usize, *row as usize));
        Some((self.parts.get(part)?, row))
    }
}

impl Keyed for PreparedInput {
    #[inline]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.find(row).map_or(&[], |(part, row)| part.keys.get(row))
    }

    fn relevant_rows(&self, _: usize) -> Option<&RowSet> {
        Some(&self.read)
    }
}

impl Part {
    fn new(number: usize, batch: Batch, program: &Program) -> Part {
        let stream = &program.plan.streams[number];
        let mut misfits = Vec::new();
        let mut columns = Vec::new();
        // An expression over a `json` column would see only the text of a value such as a timestamp.
        let mut has_declared_types = true;
        for (index, field) in stream.schema.fields.iter().enumerate() {
            let name = field.name.trim_end_matches(DYNAMIC);
            let listed = batch.schema().index_of(name);
            let always_fits = matches!(field.ty, Type::Json | Type::String)
                || listed.is_some_and(|listed| batch.schema().fields[listed].ty == field.ty);
            let is_kept = stream.kept.place_of(index).is_some();
            if is_kept || !always_fits {
                let given = listed.map_or_else(|| batch.unlisted_column(name), |at| batch.column(at).clone());
                let column = fitted_column(stream, field, given, &mut misfits);
                has_declared_types &= !is_kept || column.ty() == field.ty;
                columns.extend(is_kept.then_some(column));
            }
        }
        let column = |field: usize| columns[stream.kept.place_of(field).expect("a field that is read is kept")].clone();
        let screening = |reader: &usize| match has_declared_types {
            true => Screening::new(&program.plan.statements[*reader], number, batch.len(), column),
            false => Screening::default(),
        };
        let screenings = stream.readers.iter().map(screening).collect();
        let keys = match stream.key {
            Some(field) => GroupKeys::of(&[column(field)], batch.len()),
            None => GroupKeys::of(&[], batch.len()),
        };
        Part { stream: number, batch, columns, misfits: Failures::new(misfits), keys, screenings }
    }

    /// Has the processor fetch an event's fields.
    #[inline]
    pub fn prefetch(&self, row: usize) {
        self.columns.iter().for_each(|column| column.prefetch(std::iter::once(row)));
    }

    #[inline]
    pub fn event(&self, stream: &Stream, row: usize, arrival: Arrival, out: &Output<'_>) -> Event {
        let values = self.columns.iter().map(|column| column.get(row));
        match Some(self.batch.start(row)).filter(|start| *start != arrival.time()) {
            None if !out.keeps_trails() => Event::of_input(stream.kept, &self.columns, row, arrival.id),
            start => Event::new(stream.kept, values, Provenance::of(arrival.id, start).trailed_if(out.keeps_trails())),
        }
    }
}

/// A field's values in its declared type. One that doesn't fit becomes null, and its row is added to `misfits`.
fn fitted_column(stream: &Stream, field: &Field, given: Column, misfits: &mut Vec<(u32, String)>) -> Column {
    if field.ty == given.ty() || field.ty == Type::Json {
        return given;
    }
    let fit = |(row, value)| fitted(stream, field, value).map_err(|why| misfits.push((row, why))).unwrap_or_default();
    Column::from_values(field.ty, (0..).zip(given.values()).map(fit))
}

/// A value in the type of its field.
#[inline]
pub fn fitted<'v>(stream: &Stream, field: &Field, value: Value<'v>) -> Result<Value<'v>, String> {
    converted(field.ty, value).map_err(|value| {
        format!("`{}` of `{}` is declared as {}, but is {}", field.name, stream.name, field.ty, json::text_of(&value))
    })
}

/// A value in a type, or as the error just the value if it doesn't fit.
#[inline]
pub fn converted(ty: Type, value: Value<'_>) -> Result<Value<'_>, Value<'_>> {
    match (ty, value) {
        (Type::Float, value) if let Some(number) = value.as_f64() => Ok(Value::Float(number)),
        (Type::Int, Value::Float(number)) if number as i64 as f64 == number && number.abs() < i64::MAX as f64 => {
            Ok(Value::Int(number as i64))
        }
        (Type::Int, Value::Timestamp(time)) => Ok(Value::Int(time.div_euclid(1000))),
        (ty, value) if value.is_null() || ty == Type::Json || value.ty() == Some(ty) => Ok(value),
        (Type::String, value) => Ok(value.to_string().into()),
        (_, value) => Err(value),
    }
}

/// The values of a stream's fields in a JSON object.
pub fn record_values(stream: &Stream, record: &str) -> Result<Vec<Value<'static>>, String> {
    let value = |field: &Field| {
        fitted(stream, field, json::member(record, field.name.trim_end_matches(DYNAMIC)).map(json::value).into())
            .map(Value::into_owned)
    };
    stream.schema.fields.iter().map(value).collect()
}
