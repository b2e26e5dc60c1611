//! Weir's engine: checks a YAML pipeline and runs it on all cores, with the same bytes out for the same input.
//!
//! ```
//! use weir_engine::{LoadOptions, Pipeline, Run, RunOptions};
//!
//! let text = "
//! weir: 1
//! nodes:
//!   ticks: {kind: generator, count: 100}
//!   print: {kind: stdout, from: ticks}
//! ";
//! let pipeline = Pipeline::parse(text, &LoadOptions::default());
//! let report = Run::start(&pipeline, RunOptions::default())?.finish()?;
//! assert_eq!(report.events_read, 100);
//! # Ok::<(), weir_engine::RunError>(())
//! ```

mod debug;
mod document;
mod embedded;
mod export;
mod journal;
pub mod kind;
mod kinds;
mod plan;
#[cfg(test)]
mod reference;
mod runtime;
mod service;
mod suite;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use debug::{
    Attempt, Breakpoint, Bucket, Effect, Event, EventId, Events, Explanation, Factor, Focus, Journey, Link, Mark, Move,
    NodeEdit, Session, SessionOptions, SessionState, SettingEdit, Snapshot, Stage, Stopped, Table, Target, Timeline,
    Verb,
};
pub use document::{Document, Problem};
pub use embedded::{EmbedError, EmbeddedCheckpoint, EmbeddedRun};
pub use export::{Bundle, FlinkExport, FlinkReason, FlinkStatus, FlinkVerdict};
pub use journal::RECORDED_PIPELINE;
pub use kinds::{find_kind, kinds};
pub use plan::{
    Disclosure, InputInfo, LoadOptions, NodeInfo, Pipeline, PortInfo, PortName, Recorded, SinkEffect, json_schema,
};
pub use runtime::{Checkpoint, NodeReport, PortReport, Report, Run, RunOptions, Status};
pub use service::{Notice, StateFolder, Supervisor, SupervisorOptions};
pub use suite::{Changes, Difference, Excerpt, Mismatch, Tally, TestOutcome, Tests};
pub use weir_core::chance::Probability;
pub use weir_core::event::{
    Field, Schema, Type,
    time::{format_instant, parse_wall_duration as parse_duration},
    time_text::parse_time,
};
pub use weir_core::expression;
pub use weir_core::fault::{RunError, Severity, harmless, is_command};
pub use weir_formats::{Inspection, TimeRange, inspect};
pub use weir_node::chart::{Chart, ChartHover, ChartMark, ChartView, Drawing};
pub use weir_node::{
    Category, Exhibit, Happening, HeldBack, Latency, LatestEvents, LinkStatus, NodeKind, Origin, SendingReport, Takes,
};
pub use weir_rules::{PatternEvent, PatternStart, PatternStep, PatternSteps, describe_pattern};

/// What only Weir's own studio and command line need. It may change in any release.
#[doc(hidden)]
pub mod studio {
    #[cfg(feature = "network")]
    pub use weir_io::connectors::{Response, serve_pages};
}

/// Runs the manual's example of the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/exporting.md")]
struct Manual;
