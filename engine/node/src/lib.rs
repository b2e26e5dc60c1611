//! What a node kind implements, and what it is given to do so.
//!
//! A kind is a settings struct that implements [`Kind`]. Building it gives one of four behaviours: a [`Source`],
//! a stateless [`Transform`], a stateful [`Operator`] or a [`Sink`].
#![warn(missing_docs)]

mod asking;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod assemble;
mod build;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod changes;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
pub mod chart;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod connector;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod doubt;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod entry;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod erased;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod expansion;
mod expressions;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod files;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod folder;
pub mod form;
mod inputs;
mod kind;
mod link;
mod operator;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod outage;
mod output;
mod path;
mod port;
mod resources;
pub mod setting;
mod sink;
mod source;
mod spelling;
pub mod state;
mod state_shape;
mod tally;
mod timings;
mod trace;
mod trail;
mod transform;

pub use asking::{Answers, Asking};
pub use assemble::{Emitted, Outputs};
pub use build::{At, Build, Declared, Fetch, FileContext, Finding, Input, StandIn};
pub use changes::{ChangeUse, Feedback, Retiming, TimeField};
pub use connector::{Connector, Delivery, Inlet};
pub use doubt::{Belief, NoisyResults};
pub use entry::{Edge, Entries, Entry, Shed};
pub use erased::{AnyOperator, GroupState, PREFETCHED, StepTimes, Work};
pub use expansion::{Expansion, InnerNode, InnerWire};
pub use expressions::Grouping;
pub use files::{Extract, FileUses, OwnFiles, Reach, TableRead};
pub use folder::SinkFolder;
pub use form::Purpose;
pub use inputs::{Arrival, Inputs};
pub use kind::{Behaviour, Category, Extension, Kind, NodeKind, Takes, WritesTo};
pub use link::{Backoff, Link, LinkError, LinkStatus};
pub use operator::{Keyed, Keys, Operator, Profile, StateTable, TimerUse, prefetch_keys, prefetch_keys_and};
pub use outage::{Outage, Outages};
pub use output::{Made, Output};
pub use path::{Filled, Location, PathUse};
pub use port::{ERRORS, EXPIRED, LATE, MAIN, Port};
pub use resources::Resources;
pub use sink::{
    Backlog, Collector, DashboardItem, Encoded, LatestEvents, SharedResources, Sink, SinkContext, SinkWriter,
};
pub use source::{AtEnd, Feed, HeldBack, LiveStatus, Origin, Source, SourceContext, Supply};
pub use state_shape::{StateShape, StateSignature, meaning_of};
pub use tally::{SendingReport, SendingTally};
pub use timings::{Latency, Timings};
pub use trace::{Cause, Happening, Margin, Note};
pub use trail::Trail;
pub use transform::{Forward, LookupTable, Readers, Transform};
pub use weir_formats::Transcript;
