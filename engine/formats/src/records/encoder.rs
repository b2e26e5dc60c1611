//! Writes events, which come as JSON objects, in the formats of this module and in CEF.

use std::sync::Arc;

use weir_core::event::{Schema, Type, json};

use super::{
    RecordSchema,
    avro::{self, container::Container},
    cbor,
    cursor::{Outcome, invalid, put_delimited, put_zigzag},
    msgpack,
    values::as_bytes,
    xml,
};
use crate::{Format, encode::Columns, logs::cef};

pub struct RecordEncoder {
    pub format: Format,
    schema: Option<RecordSchema>,
    columns: Columns,
    /// The field that gets the unlisted ones, in a schema that was derived from events that may have such.
    extra: Option<String>,
}

impl RecordEncoder {
    /// `fields` has the types that the events' JSON spells. Avro derives a schema from them if it is given none.
    pub fn new(format: Format, schema: Option<RecordSchema>, fields: Schema) -> Result<RecordEncoder, String> {
        let columns = Columns::new(Arc::new(fields));
        let mut encoder = RecordEncoder { format, schema, columns, extra: None };
        match (format, &encoder.schema) {
            (Format::Protobuf, None) => return Err("Protobuf needs a `schema`".to_owned()),
            (Format::Avro, None) => {
                let types = encoder.columns.schema.fields.iter().map(|field| field.ty).chain([Type::Json]);
                let fields: Vec<_> = encoder.columns.names().map(str::to_owned).zip(types).collect();
                encoder.schema = Some(RecordSchema::Avro(Arc::new(avro::Schema::derived(&fields)?)));
                encoder.extra.clone_from(&encoder.columns.extra);
            }
            _ => {}
        }
        Ok(encoder)
    }

    /// Appends one event as a message of its own.
    pub fn write(&self, event: &str, out: &mut Vec<u8>) -> Result<(), String> {
        self.encode(event, out).map_err(|fault| format!("it cannot be written as {}: {fault}", self.format))
    }

    fn encode(&self, event: &str, out: &mut Vec<u8>) -> Outcome {
        let fields = &self.columns.schema;
        let types = |name: &str| fields.index_of(name).map(|index| fields.fields[index].ty);
        match (&self.schema, self.format) {
            (Some(RecordSchema::Protobuf(schema)), _) => schema.write(event, out),
            (Some(RecordSchema::Avro(schema)), _) => {
                let mut unlisted = String::new();
                self.extra.iter().for_each(|_| self.columns.sort(event, |_, _| {}, &mut unlisted));
                match self.extra.as_deref().filter(|_| !unlisted.is_empty()) {
                    Some(name) => schema.write(&format!("{{\"{name}\":{unlisted},{}", &event.trim_start()[1..]), out),
                    None => schema.write(event, out),
                }
            }
            (_, Format::Msgpack) => msgpack::write(event, None, &types, out),
            (_, Format::Cbor) => cbor::write(event, None, &types, out),
            (_, Format::Xml) => xml::write("event", event, out),
            (_, Format::Cef) => {
                cef::write(event, out);
                Ok(())
            }
            _ => match json::member(event, "payload") {
                Some(payload) => as_bytes(payload).map(|payload| out.extend(payload)),
                None => invalid("it has no field `payload`"),
            },
        }
    }

    /// Appends one event of a file or a stream, so that a reader can tell where it ends.
    pub fn write_framed(&self, event: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        self.write(event, out)?;
        if self.format == Format::Protobuf {
            let record = out.split_off(start);
            put_delimited(&record, out);
        }
        out.extend(self.is_text().then_some(b'\n'));
        Ok(())
    }

    pub fn is_text(&self) -> bool {
        matches!(self.format, Format::Xml | Format::Cef)
    }

    /// What a file has around its records, if they are Avro.
    pub fn container(&self) -> Option<Container> {
        Some(Container::new(self.schema.as_ref()?.as_avro()?.clone()))
    }

    /// The schema's type and text, as a registry takes them.
    pub fn registration(&self) -> Option<(&'static str, &str)> {
        match self.schema.as_ref()? {
            RecordSchema::Avro(schema) => Some(("AVRO", &schema.text)),
            RecordSchema::Protobuf(schema) => Some(("PROTOBUF", schema.text.as_deref()?)),
        }
    }

    /// What Confluent's framing has before a record whose schema has this id.
    pub fn confluent_prefix(&self, id: u32) -> Vec<u8> {
        let mut prefix = [&[0], &id.to_be_bytes()[..]].concat();
        if let Some(RecordSchema::Protobuf(schema)) = &self.schema {
            let place = if schema.place == [0] { &[] } else { &schema.place[..] };
            [place.len()].iter().chain(place).for_each(|number| put_zigzag(*number as i64, &mut prefix));
        }
        prefix
    }
}
