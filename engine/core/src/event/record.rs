//! One whole event, copied out of its batch.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Batch, Column, Demand, Field, Key, Micros, Schema, Slot, Type, Value, json};
use crate::chance::Doubt;

/// A whole event that state can keep and save without pinning the batch it came in.
///
/// Keep one only to pass the event on later; to remember a few fields, keep their values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    key: Key,
    start: Micros,
    raw: Option<String>,
    cells: Vec<Cell>,
    rarities: Extras,
}

/// The parts of a record that few events have. The first two variants are encoded as an `Option` is, so that records
/// stored in format 1 still load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Extras {
    None,
    Doubt(Box<Doubt>),
    /// The event's own time differs from the time in its order key.
    Displaced(Micros, Option<Box<Doubt>>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Cell {
    InRaw,
    Held { value: Value<'static>, written: bool },
}

impl Record {
    /// An event known only as a JSON object. It fits any schema whose fields the object agrees with.
    pub fn of_json(key: Key, object: String) -> Record {
        Record { key, start: key.time, raw: Some(object), cells: Vec::new(), rarities: Extras::None }
    }

    /// The same event, with its times and doubts, whose fields are known only as this JSON object.
    pub(super) fn with_only_json(self, object: String) -> Record {
        Record { raw: Some(object), cells: Vec::new(), ..self }
    }

    fn time(&self) -> Micros {
        if let Extras::Displaced(time, _) = self.rarities { time } else { self.key.time }
    }

    fn doubt(&self) -> Option<&Doubt> {
        match &self.rarities {
            Extras::None => None,
            Extras::Doubt(doubt) => Some(doubt),
            Extras::Displaced(_, doubt) => doubt.as_deref(),
        }
    }

    fn cell(&self, index: usize) -> &Cell {
        self.cells.get(index).unwrap_or(&Cell::InRaw)
    }

    fn value(&self, index: usize, field: &Field) -> Value<'_> {
        if let Cell::Held { value, .. } = self.cell(index) {
            return value.borrowed();
        }
        match self.raw.as_deref().and_then(|raw| json::member(raw, &field.name)) {
            None | Some("null") => Value::Null,
            Some(text) if field.ty == Type::Json => Value::Json(text.into()),
            Some(text) => json::value_for(text, field.ty),
        }
    }
}

#[doc(hidden)]
impl Batch {
    pub fn record(&self, row: usize) -> Record {
        let cell = |(index, slot): (usize, &Slot)| match slot {
            Slot::InRaw { .. } => Cell::InRaw,
            _ => {
                let column = self.column(index);
                // A `json` value keeps its exact text, so that 1.50 comes out as 1.50 whether it was held or not.
                let value = match (column, column.get(row)) {
                    (Column::Json(texts), value) if !value.is_null() => Value::Json(texts.value(row).into()),
                    (_, value) => value,
                };
                Cell::Held { value: value.into_owned(), written: slot.is_written(row) }
            }
        };
        let key = self.keys()[row];
        let doubt = self.has_doubts().then(|| Box::new(self.doubt(row)));
        Record {
            key,
            start: self.start(row),
            raw: self.raw(row).map(str::to_owned),
            cells: self.slots.iter().enumerate().map(cell).collect(),
            rarities: match self.time(row) {
                time if time != key.time => Extras::Displaced(time, doubt),
                _ => doubt.map_or(Extras::None, Extras::Doubt),
            },
        }
    }

    /// The records as a batch of the schema that they came from.
    pub fn from_records(schema: &Arc<Schema>, records: &[Record]) -> Batch {
        let slots = schema.fields.iter().enumerate().map(|(index, field)| {
            if records.iter().all(|record| *record.cell(index) == Cell::InRaw) {
                return Slot::InRaw { decoded: OnceLock::new(), demand: Demand::default() };
            }
            let column = Column::from_values(field.ty, records.iter().map(|record| record.value(index, field)));
            let written =
                || records.iter().map(|record| matches!(record.cell(index), Cell::Held { written: true, .. }));
            if written().all(|is_written| is_written) {
                Slot::Own(column)
            } else {
                Slot::Mixed { column, written: written().collect() }
            }
        });
        let raws = || records.iter().map(|record| record.raw.as_deref());
        let raw = raws().any(|raw| raw.is_some()).then(|| raws().collect());
        let keys = records.iter().map(|record| record.key).collect();
        let mut batch = Batch::from_slots(schema.clone(), keys, slots.collect(), raw);
        if records.iter().any(|record| record.doubt().is_some()) {
            batch = batch.with_doubts(records.iter().map(|one| one.doubt().cloned().unwrap_or_default()).collect());
        }
        if records.iter().any(|record| record.time() != record.key.time) {
            batch = batch.with_own_times(records.iter().map(Record::time));
        }
        if records.iter().all(|record| record.start == record.time()) {
            return batch;
        }
        batch.with_starts(records.iter().map(|record| record.start).collect())
    }
}
