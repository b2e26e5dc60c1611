//! The `pull` sink.

use std::sync::{Arc, Mutex, MutexGuard};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{event::Batch, fault::RunError, pool::lock};
use weir_formats::encode::TextEncoder;
use weir_node::{Behaviour, Build, Category, Encoded, Kind, Sink, SinkContext, SinkWriter, Takes, setting::Zone};

use super::{Exchange, not_embedded};
use crate::sinks::spelling::{OutputFields, Spelling};

/// Keeps events until the Rust program that embeds Weir takes them.
#[derive(Deserialize, JsonSchema)]
pub struct Pull {
    /// Also give each event's time, under this name.
    time_field: Option<String>,
    /// How timestamps are written: `rfc3339` (the default), `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, or a
    /// strftime format such as `%Y-%m-%d %H:%M`.
    time_format: Option<String>,
    /// The zone that times are written in. UTC by default.
    timezone: Option<Zone>,
}

impl Kind for Pull {
    const NAME: &'static str = "pull";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "sign-out";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];

    fn summary(&self) -> String {
        "Taken by the program".to_owned()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let spelling = Spelling::of_json(self.time_field, self.time_format, self.timezone);
        let results = cx.resource::<Exchange>().map(|exchange| exchange.results.of(cx.id()));
        Some(Behaviour::sink(Pulled { shape: spelling.shape(cx), encoder: spelling.json_lines(cx)?, results }))
    }
}

/// The events that have reached a `pull` sink and have not been taken.
#[derive(Default)]
pub struct Results(Mutex<String>);

impl Results {
    /// One JSON object a line.
    pub fn lines(&self) -> MutexGuard<'_, String> {
        lock(&self.0)
    }
}

struct Pulled {
    shape: OutputFields,
    encoder: TextEncoder,
    /// `None` if no program is there to take them.
    results: Option<Arc<Results>>,
}

impl Sink for Pulled {
    fn encode(&self, events: &Batch) -> Result<Encoded, RunError> {
        Ok(self.shape.encode(events, &self.encoder))
    }

    fn open(&self, _: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Ok(Some(Box::new(Writer(self.results.clone().ok_or_else(|| not_embedded(Pull::NAME))?))))
    }
}

struct Writer(Arc<Results>);

impl SinkWriter for Writer {
    fn write(&mut self, _: &Batch, encoded: Encoded) -> Result<(), RunError> {
        let lines = simdutf8::basic::from_utf8(&encoded.bytes).expect("JSON is written in UTF-8");
        self.0.lines().push_str(lines);
        Ok(())
    }
}
