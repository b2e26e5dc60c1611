//! What all live sources share: their settings for time and overload, and the turning of a journal into events.

mod delays;
mod feed;
mod listening;
mod lossless;
mod placer;
mod stream_clock;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, sync::Arc};

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use weir_core::{
    event::{
        Micros, Schema,
        time::{DAY, SECOND, parse_duration},
    },
    fault::RunError,
};
use weir_formats::{Format, ReadOptions};
use weir_node::{
    AtEnd, Behaviour, Build, Connector, Edge, Feed, LATE, Shed, Source, SourceContext,
    setting::{Duration, scalar_text},
};

use super::{
    ordering,
    reading::{Reading, stream_schema},
};

#[derive(Default, Deserialize, JsonSchema)]
pub struct Liveness {
    /// For a live source: after this much silence, time moves on with the clock, so that windows close and absences
    /// fire. By default 1s; `off` for never.
    #[schemars(title = "Move time on after", extend("x-group" = "Time and order", "x-when" = {"live": true}))]
    idle: Option<Idle>,
    /// For a live source: an event further than this ahead of the newest one goes to `errors`. By default it goes on
    /// with the others, and moves no time.
    #[schemars(title = "Largest jump ahead", extend("x-group" = "Time and order", "x-when" = {"live": true}))]
    max_jump: Option<Duration>,
    /// For a live source: what to drop when the pipeline cannot keep up: `newest`, `oldest`, or a share such as `50%`.
    /// By default nothing is dropped, and the sender is made to wait.
    #[schemars(title = "Under overload", extend("x-group" = "Limits", "x-when" = {"live": true}))]
    shed: Option<Shedding>,
}

impl Liveness {
    /// Each setting, and whether it is given.
    pub fn given(&self) -> [(&'static str, bool); 3] {
        [("idle", self.idle.is_some()), ("max_jump", self.max_jump.is_some()), ("shed", self.shed.is_some())]
    }
}

struct Idle(Option<Micros>);

impl JsonSchema for Idle {
    fn schema_name() -> Cow<'static, str> {
        "Idle".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": ["string", "number", "boolean"], "examples": ["1s", "1m", "off"]})
    }
}

impl<'de> Deserialize<'de> for Idle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match scalar_text(deserializer)?.as_str() {
            "off" | "never" | "false" => Ok(Idle(None)),
            text => match parse_duration(text) {
                Ok(..0) => Err(D::Error::custom("`idle` cannot be negative")),
                Ok(idle) => Ok(Idle(Some(idle))),
                Err(why) => Err(D::Error::custom(format!("`idle`: {why}, or `off`"))),
            },
        }
    }
}

struct Shedding(Shed);

impl JsonSchema for Shedding {
    fn schema_name() -> Cow<'static, str> {
        "Shedding".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({"type": ["string", "number"], "examples": ["newest", "oldest", "50%"]})
    }
}

impl<'de> Deserialize<'de> for Shedding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar_text(deserializer)?;
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().map(|percent: f64| percent / 100.0),
            None => text.parse().ok(),
        };
        match (text.as_str(), share) {
            ("newest", _) => Ok(Shedding(Shed::Newest)),
            ("oldest", _) => Ok(Shedding(Shed::Oldest)),
            (_, Some(share)) if share > 0.0 && share < 1.0 => Ok(Shedding(Shed::Share(share))),
            _ => Err(D::Error::custom(format!("`shed` is `newest`, `oldest` or a share such as 50%, not `{text}`"))),
        }
    }
}

/// Checks the settings, declares [`ordering::PORTS`], and makes a source of whatever the connector receives.
pub fn source<C: Connector>(
    cx: &mut Build<'_>,
    reading: &Reading,
    liveness: &Liveness,
    has_registry: bool,
    connector: impl FnOnce(ReadOptions) -> C,
) -> Option<Behaviour> {
    let options = reading.options(cx)?;
    let schema = stream_schema(cx, &options);
    ordering::declare_ports(cx, &schema);
    if let Some(format @ (Format::Parquet | Format::Arrow | Format::Xlsx)) = options.format {
        cx.error("format", format!("{format} cannot be read from a pipe or a live stream"))
            .help("use a `file` source".to_owned());
        return None;
    }
    if options.format == Some(Format::Protobuf) && options.schema.is_none() && !has_registry {
        cx.error("format", "Protobuf needs a `schema` or a `registry`");
        return None;
    }
    let max_jump = match liveness.max_jump {
        Some(jump) => Some(cx.positive("max_jump", jump)?),
        None => None,
    };
    let edge = Edge {
        connector: Arc::new(connector(options.clone())),
        idle: liveness.idle.as_ref().map_or(Some(SECOND), |idle| idle.0),
        shed: liveness.shed.as_ref().map_or(Shed::Nothing, |shed| shed.0),
        has_time_field: !options.time.is_empty(),
    };
    let schema = Arc::new(schema);
    let slack = reading.slack();
    let at_end = reading.at_end;
    let is_lossless = slack.is_none() && !cx.is_wired(LATE);
    Some(Behaviour::source(Live { is_lossless, schema, options, slack, max_jump, at_end, edge }))
}

/// Whether an event is news, allowing for a clock that is set to any zone, rather than part of a replay.
fn is_present(time: Micros, arrived: Micros) -> bool {
    arrived - time <= DAY
}

struct Live {
    /// Whether every event leaves by the main port. A user who sets a `slack` or wires `late` has chosen otherwise.
    is_lossless: bool,
    schema: Arc<Schema>,
    options: ReadOptions,
    slack: Option<Micros>,
    max_jump: Option<Micros>,
    at_end: AtEnd,
    edge: Edge,
}

impl Source for Live {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        Ok(Box::new(feed::LiveFeed::open(self, cx, saved)?))
    }

    fn at_end(&self) -> AtEnd {
        self.at_end
    }

    fn edge(&self) -> Option<&Edge> {
        Some(&self.edge)
    }
}
