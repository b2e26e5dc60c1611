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
//!
//! | to | start at |
//! | --- | --- |
//! | check a pipeline | [`Pipeline`], [`LoadOptions`] |
//! | run it to its end | [`Run`] |
//! | push events in and take results out | [`EmbeddedRun`] |
//! | run it for long, with checkpoints on disk, recording and reloading | [`Supervisor`] |
//! | step through it, and ask why | [`Session`] |
//! | run its saved tests | [`Tests`] |
//! | add a kind of node | [`kind`] |
//!
//! The Cargo features `network`, `sqlite` and `postgres` are on by default, and `kafka` and `onnx` are not. The manual's
//! page `docs/embedding.md` has whole examples.
#![warn(missing_docs)]

#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod control;
mod debug;
mod document;
mod embedded;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod explore;
mod export;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod history;
mod journal;
pub mod kind;
mod kinds;
mod layout;
mod messages;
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
    Attempt, Breakpoint, Event, EventId, Events, Explanation, Factor, Focus, Journey, Link, Mark, Miss, Misses, Move,
    Progress, Session, SessionOptions, SessionState, Snapshot, Stage, Table, Target,
};
pub use document::Problem;
pub use embedded::{EmbedError, EmbeddedCheckpoint, EmbeddedRun};
pub use history::Keep;
pub use kinds::kinds;
pub use plan::{InputInfo, LoadOptions, NodeInfo, Pipeline, PortInfo, PortName, json_schema};
pub use runtime::{Checkpoint, NodeReport, PortReport, Report, Run, RunOptions, Status};
pub use schemars;
pub use serde;
pub use serde_json;
pub use service::{Notice, StateFolder, Supervisor, SupervisorOptions};
pub use suite::{Mismatch, TestOutcome, Tests};
pub use weir_core::chance::Probability;
pub use weir_core::event::{Field, Schema, Type, time::format_instant, time_text::parse_time};
pub use weir_core::fault::{RunError, Severity};
pub use weir_node::{
    Category, Happening, HeldBack, Latency, LinkStatus, NodeKind, Origin, Purpose, SendingReport, Takes,
};

/// Runs the manual's examples of the library.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
