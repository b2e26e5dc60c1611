//! The `stdout` sink.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Batch, fault::RunError};
use weir_formats::encode::TextEncoder;
use weir_node::{Behaviour, Build, Category, Encoded, Kind, Sink, SinkContext, SinkWriter, Takes, WritesTo};

use super::{
    records::Records,
    spelling::{Finality, OutputFields, Spelling},
};

/// Prints events on the standard output.
#[derive(Deserialize, JsonSchema)]
pub struct Stdout {
    /// How events are written.
    #[serde(default)]
    #[schemars(extend("default" = "jsonl"))]
    format: Format,
    #[serde(flatten)]
    schema: crate::schemas::SchemaFile,
    #[serde(flatten)]
    finality: Finality,
    #[serde(flatten)]
    spelling: Spelling,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// One JSON object a line.
    #[default]
    Jsonl,
    /// A header, then one row an event.
    Csv,
    /// An Avro file, of the `schema` or of one that is made from the fields.
    Avro,
    /// Protobuf messages of the `schema`, each after its length.
    Protobuf,
    /// A MessagePack map an event.
    Msgpack,
    /// A CBOR map an event.
    Cbor,
    /// An XML element an event.
    Xml,
    /// A line in the Common Event Format an event.
    Cef,
    /// The field `payload` of each event, as it is.
    Bytes,
}

impl Format {
    fn general(self) -> weir_formats::Format {
        use weir_formats::Format::*;
        [Jsonl, Csv, Avro, Protobuf, Msgpack, Cbor, Xml, Cef, Bytes][self as usize]
    }
}

impl Kind for Stdout {
    const NAME: &'static str = "stdout";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "terminal-window";
    const SEARCH_WORDS: &'static str = "print console";
    const TAKES: Takes = Takes::One;
    const WRITES_TO: WritesTo = WritesTo::StandardOutput;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "print: {kind: stdout, from: events, time_field: at}";

    fn summary(&self) -> String {
        match self.format {
            Format::Jsonl => "Print as JSON Lines".to_owned(),
            Format::Csv => "Print as CSV".to_owned(),
            other => format!("Print as {}", other.general()),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = self.finality.preceded(cx) {
            return Some(preceded);
        }
        let shape = self.spelling.shape(cx);
        let encoder = match self.format {
            Format::Csv => self.spelling.csv(cx, &shape, b','),
            _ => self.spelling.json_lines(cx),
        };
        let records = Records::of(cx, Some(self.format.general()), &self.schema, &self.spelling, &shape.schema)?;
        Some(Behaviour::sink(Printer { shape, records, encoder: encoder? }))
    }
}

struct Printer {
    shape: OutputFields,
    encoder: TextEncoder,
    records: Option<Records>,
}

impl Sink for Printer {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        let lines = self.shape.encode(events, &self.encoder);
        match &self.records {
            Some(records) => records.encode(&lines, true),
            None => Ok(lines),
        }
    }

    fn open(&self, _: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Ok(None)
    }

    fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.shape.preview(events)
    }

    fn is_standard_output(&self) -> bool {
        true
    }

    fn preamble(&self) -> Vec<u8> {
        self.records
            .as_ref()
            .and_then(|records| records.avro.as_ref())
            .map_or_else(|| self.encoder.header(), |file| file.header())
    }
}
