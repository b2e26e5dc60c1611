//! The settings that say how a sink spells its events, whatever it writes them to.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::{Batch, Column, Field, Schema, Type};
use weir_formats::encode::{CsvEncoder, TextEncoder, TimeStyle};
use weir_node::{Behaviour, Build, Encoded, InnerNode, setting::Zone};

use crate::message::{Body, Escape, Message, Target};

/// Which of a changing table's rows a sink writes.
#[derive(Deserialize, JsonSchema)]
pub struct Finality {
    /// For a changing table: write only its rows as they stand when the input ends, in place of each change with
    /// `_change`.
    #[serde(default, rename = "final")]
    is_final: bool,
}

impl Finality {
    /// What the sink is built as at first, if it needs a `final` node before it.
    pub fn preceded(&self, cx: &Build<'_>) -> Option<Behaviour> {
        let is_needed = self.is_final && (cx.input().is_changing || cx.inputs()[0].order.is_some());
        is_needed.then(|| Behaviour::Preceded(Box::new(InnerNode::before("final", serde_json::json!({}), "final"))))
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Times"))]
pub struct Spelling {
    #[serde(flatten)]
    pub body: Body,
    /// Also write each event's time, under this name.
    time_field: Option<String>,
    /// How timestamps are written: `rfc3339` (the default), `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, or a
    /// strftime format such as `%Y-%m-%d %H:%M`.
    #[schemars(extend("examples" = ["rfc3339", "epoch_s", "epoch_ms", "epoch_us"]))]
    pub time_format: Option<String>,
    /// The zone that times are written in. UTC by default.
    pub timezone: Option<Zone>,
    /// CSV only: what stands between cells. One of `,` (the default), `;`, `|` and `tab`.
    #[schemars(extend("x-group" = "Format details"))]
    #[schemars(extend("x-when" = {"format": ["csv"]}))]
    #[schemars(extend("examples" = [",", ";", "|", "tab"]))]
    separator: Option<String>,
    /// CSV only: put `'` before text that a spreadsheet would run as a formula.
    #[serde(default = "yes")]
    #[schemars(extend("x-group" = "Format details", "x-when" = {"format": ["csv"]}))]
    escape_formulas: bool,
}

fn yes() -> bool {
    true
}

impl Spelling {
    /// The settings of a sink that writes nothing but JSON.
    pub fn of_json(time_field: Option<String>, time_format: Option<String>, timezone: Option<Zone>) -> Spelling {
        Spelling { body: Body::default(), time_field, time_format, timezone, separator: None, escape_formulas: false }
    }

    pub fn shape(&self, cx: &mut Build<'_>) -> OutputFields {
        let with_time = |name| Arc::new(cx.input().with(&[Field::new(name, Type::Timestamp)]));
        let schema = self.time_field.as_ref().map_or_else(|| cx.input().clone(), with_time);
        let time_index = self.time_field.as_ref().and_then(|name| schema.index_of(name));
        // A wrong format is reported with the encoder.
        let times = TimeStyle::new(self.time_format.as_deref(), self.timezone.clone().map(|zone| zone.0));
        let times = times.unwrap_or(TimeStyle::Rfc3339(None));
        let target = Target { schema: &schema, times: &times, plain: Escape::Line, takes_forms: false };
        OutputFields { body: self.body.compile(cx, target).flatten(), schema, time_index }
    }

    /// Refuses a `body` for a format that is not lines of text.
    pub fn refuse_body(&self, cx: &mut Build<'_>, format: &str) {
        if self.body.body.is_some() {
            cx.error("body", format!("a `body` is written as a line of text, and not as {format}"))
                .help("set `format: jsonl`, or choose another ending such as .txt".to_owned());
        }
    }

    /// The fields, with the types that they are spelled in.
    pub fn as_spelled(&self, mut schema: Schema) -> Schema {
        for field in schema.fields.iter_mut().filter(|field| field.ty == Type::Timestamp) {
            field.ty = match self.time_format.as_deref() {
                None | Some("rfc3339") => Type::Timestamp,
                Some(format) if format.starts_with("epoch_") => Type::Int,
                Some(_) => Type::String,
            };
        }
        schema
    }

    pub fn times(&self, cx: &mut Build<'_>) -> Option<TimeStyle> {
        let style = TimeStyle::new(self.time_format.as_deref(), self.timezone.clone().map(|zone| zone.0));
        style.map_err(|why| _ = cx.error("time_format", why)).ok()
    }

    pub fn json_lines(&self, cx: &mut Build<'_>) -> Option<TextEncoder> {
        if self.separator.is_some() {
            cx.warning("separator", "only CSV has a separator").help("add `format: csv`".to_owned());
        }
        self.times(cx).map(TextEncoder::JsonLines)
    }

    pub fn csv(&self, cx: &mut Build<'_>, shape: &OutputFields, usual_separator: u8) -> Option<TextEncoder> {
        self.refuse_body(cx, "CSV with a header");
        let times = self.times(cx);
        let separator = match self.separator.as_deref() {
            None => usual_separator,
            Some("tab" | "\t" | "\\t") => b'\t',
            Some(sign @ ("," | ";" | "|")) => sign.as_bytes()[0],
            Some(other) => {
                cx.error("separator", format!("`{other}` is not a separator; write \",\", \";\", \"|\" or tab"));
                return None;
            }
        };
        Some(TextEncoder::Csv(CsvEncoder::new(shape.schema.clone(), separator, self.escape_formulas, times?)))
    }
}

/// The fields that a sink writes: those of its input, and perhaps the event time.
pub struct OutputFields {
    pub schema: Arc<Schema>,
    time_index: Option<usize>,
    /// The template that takes the place of the format.
    body: Option<Message>,
}

impl OutputFields {
    pub fn apply(&self, events: &Batch) -> Batch {
        let Some(index) = self.time_index else { return events.clone() };
        let times = Column::Timestamp(arrow_array::Int64Array::new(events.times(), None));
        events.clone().with_columns(self.schema.clone(), [(index, times)])
    }

    /// The first event's line, if there is a template.
    pub fn preview(&self, events: &Batch) -> Option<Result<String, String>> {
        self.body.as_ref().map(|body| body.over(&self.apply(events)).text(0))
    }

    pub fn encode(&self, events: &Batch, encoder: &TextEncoder) -> Encoded {
        if let Some(body) = &self.body {
            return body.lines(&self.apply(events));
        }
        let (bytes, ends) = encoder.encode(&self.apply(events));
        Encoded { bytes, ends }
    }
}

/// What a sink that keeps a row for each key is built as at first, if its input is a changing table. The node before it
/// then gives one event for each update, and one with `_change` as -1 for a key that is gone.
#[cfg(any(feature = "network", feature = "sqlite", feature = "postgres"))]
pub fn keyed_updates(cx: &Build<'_>, key: &[weir_node::setting::FieldName]) -> Option<Behaviour> {
    let settings = serde_json::json!({"key": key.iter().map(|name| &name.0).collect::<Vec<_>>()});
    (cx.input().is_changing && !key.is_empty())
        .then(|| Behaviour::Preceded(Box::new(InnerNode::before("changelog", settings, "key"))))
}
