//! Runs a plan in steps.
//!
//! A step is a contiguous stretch of the order, pushed through the whole graph. The `clock` cuts steps from what the
//! sources supply, the `scheduler` moves several at once through the nodes on the pool, and the `run` retires them in
//! order. Where the cuts fall never shows in a result.

mod asking;
mod blame;
mod carry;
mod checkpoint;
mod clock;
mod input_history;
mod intake;
mod loops;
mod memory_limit;
mod metrics;
mod outbox;
mod pace;
mod parts;
mod predecessors;
mod printer;
mod rebuild;
mod reopen;
mod report;
mod run;
mod saved_operator;
mod scheduler;
#[cfg(test)]
mod shortcut_tests;
mod stage;
mod stateful;
mod step;
mod stride;
#[cfg(test)]
mod tests;

pub use carry::{Carried, Fate, Rules};
pub use checkpoint::{Checkpoint, Lineage, Saved, SavedNode, SavedSource, SavedState};
pub use clock::Position;
pub use input_history::InputHistory;
pub use metrics::SavedMetrics;
pub use outbox::{Outbox, PreviousSink, SavedSink, Terms};
pub use pace::Speed;
pub use printer::Printer;
pub use rebuild::{Past, Rebuild};
pub use report::{NodeReport, PortReport, Report};
pub use run::{Observer, Onlooker, Run, RunOptions, Setting, Status, UnhandledEvents, storage_of};
pub use saved_operator::{SavedGroup, SavedOperator};
pub use stateful::Tally;
pub use step::Step;
