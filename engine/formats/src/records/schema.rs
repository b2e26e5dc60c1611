//! The schemas that records are read and written by, from a file or from a registry.

use std::{fmt, path::Path, sync::Arc};

use weir_core::event::Field;

use super::{
    avro,
    protobuf::{self, Choice, Source},
};
use crate::{Format, text::BYTE_ORDER_MARK};

#[derive(Clone, Debug)]
pub enum RecordSchema {
    Avro(Arc<avro::Schema>),
    Protobuf(Arc<protobuf::Schema>),
}

impl RecordSchema {
    /// Reads an Avro schema, a `.proto` file or a descriptor set. `message` chooses among Protobuf's messages.
    pub fn load(path: &Path, message: Option<&str>) -> Result<RecordSchema, String> {
        let bytes = std::fs::read(path).map_err(|error| crate::Diagnostic::from(error).message)?;
        let text = str::from_utf8(&bytes).unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK);
        // A descriptor set begins with a line feed and a length, which may look like a brace.
        let is_json = text.trim_start().starts_with(['{', '[', '"']) && !text.contains('\x12');
        if is_json || path.extension().is_some_and(|ending| ending == "avsc") {
            return Ok(RecordSchema::Avro(Arc::new(avro::Schema::parse(text, &[])?)));
        }
        Ok(RecordSchema::Protobuf(Arc::new(protobuf::compile(Source::File(path), Choice::Named(message))?)))
    }

    pub fn format(&self) -> Format {
        match self {
            RecordSchema::Avro(_) => Format::Avro,
            RecordSchema::Protobuf(_) => Format::Protobuf,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        match self {
            RecordSchema::Avro(schema) => schema.fields().into_iter().map(|(_, field)| field).collect(),
            RecordSchema::Protobuf(schema) => schema.fields(),
        }
    }

    pub(crate) fn as_avro(&self) -> Option<&Arc<avro::Schema>> {
        if let RecordSchema::Avro(schema) = self { Some(schema) } else { None }
    }
}

/// A schema as a registry has it.
pub struct Registered {
    /// `AVRO`, `PROTOBUF` or `JSON`.
    pub kind: String,
    pub text: String,
    /// The name and the text of each schema that it refers to, each after those that it refers to itself.
    pub references: Vec<(String, String)>,
}

/// A schema's id, and the place of a Protobuf message in it.
type SchemaKey = (u32, Vec<usize>);

/// The schemas that messages in Confluent's framing name by an id, compiled when they are first needed.
pub struct Registry {
    find: Box<dyn Fn(u32) -> Result<Arc<Registered>, String> + Send + Sync>,

    compiled: std::sync::Mutex<foldhash::HashMap<SchemaKey, Result<RecordSchema, String>>>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Registry")
    }
}

impl Registry {
    /// `find` is asked for every message, so it should remember its answers.
    pub fn new(find: impl Fn(u32) -> Result<Arc<Registered>, String> + Send + Sync + 'static) -> Registry {
        Registry { find: Box::new(find), compiled: Default::default() }
    }

    /// The id that a message in Confluent's framing begins with, and the rest of it.
    pub fn id_in(message: &[u8]) -> Option<(u32, &[u8])> {
        let (id, rest) = message.strip_prefix(&[0])?.split_first_chunk()?;
        Some((u32::from_be_bytes(*id), rest))
    }

    pub(super) fn find(&self, id: u32) -> Result<Arc<Registered>, String> {
        (self.find)(id)
    }

    /// An Avro schema is changed to give what `reader` expects.
    pub(super) fn compiled(
        &self,
        key: SchemaKey,
        found: &Registered,
        reader: Option<&RecordSchema>,
    ) -> Result<RecordSchema, String> {
        const MOST_KEPT: usize = 10_000;
        let compile = |(id, place): &SchemaKey| {
            let compiled = if found.kind == "PROTOBUF" {
                protobuf::compile(Source::Text(&found.text, &found.references), Choice::At(place))
                    .map(|schema| RecordSchema::Protobuf(Arc::new(schema)))
            } else {
                let referenced: Vec<&str> = found.references.iter().map(|(_, text)| text.as_str()).collect();
                let mut reader = reader.and_then(RecordSchema::as_avro).into_iter();
                avro::Schema::parse(&found.text, &referenced)
                    .and_then(|own| reader.try_fold(own, |own, reader| own.read_as(reader)))
                    .map(|schema| RecordSchema::Avro(Arc::new(schema)))
            };
            compiled.map_err(|why| format!("with schema {id}, {why}"))
        };
        let mut compiled = weir_core::pool::lock(&self.compiled);
        if compiled.len() > MOST_KEPT {
            compiled.clear();
        }
        compiled.entry(key).or_insert_with_key(compile).clone()
    }
}
