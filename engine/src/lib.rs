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
mod layout;
mod plan;
#[cfg(test)]
mod reference;
mod runtime;
mod service;
#[doc(hidden)]
pub mod studio;
mod suite;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;
#[cfg(test)]
mod tests;

pub use debug::{
    Attempt, Breakpoint, Event, EventId, Events, Explanation, Factor, Focus, Journey, Link, Move, Session,
    SessionOptions, SessionState, Snapshot, Stage, Table, Target, Verb,
};
pub use document::Problem;
pub use embedded::{EmbedError, EmbeddedCheckpoint, EmbeddedRun};
pub use kinds::kinds;
pub use plan::{InputInfo, LoadOptions, NodeInfo, Pipeline, PortInfo, PortName, json_schema};
pub use runtime::{Checkpoint, NodeReport, PortReport, Report, Run, RunOptions, Status};
pub use service::{Notice, StateFolder, Supervisor, SupervisorOptions};
pub use suite::{Mismatch, TestOutcome, Tests};
pub use weir_core::chance::Probability;
pub use weir_core::event::{Field, Schema, Type, time::format_instant, time_text::parse_time};
pub use weir_core::fault::{RunError, Severity};
pub use weir_node::{
    Category, Happening, HeldBack, Latency, LinkStatus, NodeKind, Origin, SendingReport, Takes, setting::parse_size,
};

/// Runs the manual's example of the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/exporting.md")]
struct Manual;
