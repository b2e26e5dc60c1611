//! The `stdout` sink.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Batch, fault::RunError};
use weir_formats::encode::TextEncoder;
use weir_node::{Behaviour, Build, Category, Encoded, Kind, Sink, SinkContext, SinkWriter, Takes, WritesTo};

use super::spelling::{Finality, OutputFields, Spelling};

/// Prints events on the standard output.
#[derive(Deserialize, JsonSchema)]
pub struct Stdout {
    /// How events are written.
    #[serde(default)]
    #[schemars(extend("default" = "jsonl"))]
    format: Format,
    #[serde(flatten)]
    finality: Finality,
    #[serde(flatten)]
    spelling: Spelling,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// One JSON object a line.
    #[default]
    Jsonl,
    /// A header, then one row an event.
    Csv,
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
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = self.finality.preceded(cx) {
            return Some(preceded);
        }
        let shape = self.spelling.shape(cx);
        let encoder = match self.format {
            Format::Jsonl => self.spelling.json_lines(cx),
            Format::Csv => self.spelling.csv(cx, &shape, b','),
        };
        Some(Behaviour::sink(Printer { shape, encoder: encoder? }))
    }
}

struct Printer {
    shape: OutputFields,
    encoder: TextEncoder,
}

impl Sink for Printer {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        Ok(self.shape.encode(events, &self.encoder))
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
        self.encoder.header()
    }
}
