//! Writes whole events as JSON objects.

use arrow_array::Array;

use super::{Batch, Column, Micros, Slot, Value, json};

/// Writes the events of one batch. An event that nothing changed comes out as the text it came in with.
pub struct JsonWriter<'a> {
    batch: &'a Batch,
    own: Vec<OwnField<'a>>,
    write_time: &'a dyn Fn(Micros, &mut Vec<u8>),
}

struct OwnField<'a> {
    name: &'a str,
    /// The quoted name and its colon.
    label: Vec<u8>,
    slot: &'a Slot,
    column: &'a Column,
}

impl<'a> JsonWriter<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let own = batch.slots.iter().zip(batch.schema().names()).enumerate().filter_map(|(index, (slot, name))| {
            let column = (!matches!(slot, Slot::InRaw { .. })).then(|| batch.column(index))?;
            let mut label = Vec::new();
            json::write_string(name, &mut label);
            label.push(b':');
            Some(OwnField { name, label, slot, column })
        });
        JsonWriter {
            batch,
            own: own.collect(),
            write_time: &|time, out| json::write_value(&Value::Timestamp(time), out),
        }
    }

    /// `write_time` appends a timestamp as a JSON value, in place of RFC 3339.
    pub fn with_times(self, write_time: &'a dyn Fn(Micros, &mut Vec<u8>)) -> Self {
        JsonWriter { write_time, ..self }
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let written = || self.own.iter().filter(|field| field.slot.is_written(row));
        let Some(raw) = self.batch.raw(row) else {
            out.push(b'{');
            written().for_each(|field| self.write_field(field, row, out));
            return out.push(b'}');
        };
        if written().next().is_none() {
            return out.extend_from_slice(raw.as_bytes());
        }
        // A field that replaces a raw member takes its place; new ones go last.
        let mut placed = smallvec::SmallVec::<[&str; 8]>::new();
        out.push(b'{');
        for (quoted, text) in json::members(raw) {
            let name = json::unquote(quoted);
            match written().find(|field| field.name == name) {
                Some(field) if placed.contains(&field.name) => {}
                Some(field) => {
                    placed.push(field.name);
                    self.write_field(field, row, out);
                }
                None => {
                    json::write_separator(out);
                    [quoted, ":", text].iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
                }
            }
        }
        written().filter(|field| !placed.contains(&field.name)).for_each(|field| self.write_field(field, row, out));
        out.push(b'}');
    }

    #[inline]
    fn write_field(&self, field: &OwnField<'_>, row: usize, out: &mut Vec<u8>) {
        json::write_separator(out);
        out.extend_from_slice(&field.label);
        match field.column {
            Column::Json(texts) if texts.is_valid(row) => out.extend_from_slice(texts.value(row).as_bytes()),
            Column::Timestamp(times) if times.is_valid(row) => (self.write_time)(times.value(row), out),
            column => json::write_value(&column.get(row), out),
        }
    }
}
