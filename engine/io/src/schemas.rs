//! The settings that name a schema, and the formats in which a sink writes by one or without.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::Schema;
use weir_formats::{Format, RecordSchema, encode::RecordEncoder};
use weir_node::{Build, setting::FilePath};

#[derive(Deserialize, JsonSchema)]
pub struct SchemaFile {
    /// For Avro and Protobuf: an `.avsc` file, a `.proto` file or a descriptor set.
    #[schemars(title = "Schema file", extend("x-when" = {"format": ["avro", "protobuf"]}))]
    schema: Option<FilePath>,
    /// For Protobuf: the records' type of message, if the schema has several.
    #[schemars(title = "Message type", extend("x-when" = {"format": ["protobuf"]}))]
    message: Option<String>,
}

impl SchemaFile {
    #[cfg(feature = "network")]
    pub fn is_given(&self) -> bool {
        self.schema.is_some()
    }

    /// The outer `None` is for a wrong setting, the inner for one that is left out.
    pub fn load(&self, cx: &mut Build<'_>, format: Option<Format>) -> Option<Option<RecordSchema>> {
        let loaded = match &self.schema {
            Some(path) => {
                let location = cx.path("schema", path)?;

                let schema = RecordSchema::load(&location.path, self.message.as_deref());
                let schema = schema.map_err(|why| cx.error("schema", format!("cannot use {location}: {why}"))).ok()?;
                // The files that a source says it reads are taken for its data.
                if !cx.inputs().is_empty() {
                    cx.reads_file(location.path.clone());
                }
                Some(schema)
            }
            None => None,
        };
        let own = loaded.as_ref().map(RecordSchema::format);
        match own.zip(format) {
            Some((own, format)) if own != format => {
                cx.error("schema", format!("this schema is for {own}, not {format}"))
            }
            _ if self.message.is_some() && own != Some(Format::Protobuf) => {
                cx.error("message", "`message` applies only with a Protobuf `schema`")
            }
            _ => return Some(loaded),
        };
        None
    }

    /// How a sink writes events with these fields. The inner `None` is for JSON, CSV and Parquet.
    pub fn encoder(&self, cx: &mut Build<'_>, format: Option<Format>, fields: Schema) -> Option<Option<RecordEncoder>> {
        let schema = self.load(cx, format)?;
        let format = match format.or(schema.as_ref().map(RecordSchema::format)) {
            None | Some(Format::Json | Format::Jsonl | Format::Csv | Format::Parquet) => return Some(None),
            Some(format) => format,
        };
        if let Some(known) = schema.as_ref().map(RecordSchema::fields) {
            // Protobuf takes `unitPrice` for `unit_price` too.
            let is_json_name = |own: &str, name: &str| {
                format == Format::Protobuf && own.contains('_') && own.replace('_', "").eq_ignore_ascii_case(name)
            };
            let is_known = |name: &str| known.iter().any(|field| field.name == name || is_json_name(&field.name, name));
            let lost: Vec<&str> =
                fields.names().filter(|name| !is_known(name) && *name != weir_core::event::CHANGE).collect();
            if !lost.is_empty() {
                cx.warning("schema", format!("the schema has no place for `{}`, which is left out", lost.join("`, `")));
            }
        }
        if format == Format::Bytes && !fields.open && fields.index_of("payload").is_none() {
            cx.error("format", "`format: bytes` writes the field `payload`, which these events lack");
            return None;
        }
        RecordEncoder::new(format, schema, fields).map(Some).map_err(|why| cx.error("format", why)).ok()
    }
}
