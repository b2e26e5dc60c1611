//! The debugger: playing, seeking and stepping in both directions, and asking why.
//!
//! A run is a pure function of its input, so going back is restoring a checkpoint and replaying, and an explanation is
//! a replay with tracing on. These runs are always muted: the `outlet` feeds the real sinks each event once.

mod breakpoint;
mod debugger;
mod descent;
mod edition;
mod explain;
mod filter;
mod focus;
mod history;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod kept;
#[cfg(test)]
mod live_tests;
mod outlet;
mod position;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod preview;
mod progress;
#[cfg(test)]
mod provenance_tests;
#[cfg(test)]
mod question_tests;
mod recording;
mod replay;
mod session;
mod shown_state;
mod tap;
#[cfg(test)]
mod tests;
#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod timeline;
mod trigger;

pub use breakpoint::{Breakpoint, Target};
pub(crate) use edition::Edition;
pub use explain::{Attempt, Explanation, Factor, Journey, Link, Mark, Miss, Misses, Stage};
pub use focus::Focus;
pub use kept::{Found, Query, Start};
pub use position::{Event, EventId};
pub use preview::{Effect, NodeEdit, SettingEdit, Verb};
pub(crate) use preview::{edits, keeps_its_fields};
pub use progress::Progress;
pub use session::{Move, Session, SessionOptions, SessionState, Snapshot, Stopped, Table};
pub(crate) use shown_state::exhibits as shown_state;
pub use tap::Events;
pub(crate) use timeline::Density;
pub use timeline::{Bucket, Timeline};
pub(crate) use trigger::{firing_ports, result_ports};
