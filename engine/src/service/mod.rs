//! Keeps a pipeline running for months: checkpoints on disk, recovery, recording and reloading.

mod checkpointer;
mod contents;
mod context;
#[allow(missing_docs, reason = "only the command line uses it")]
mod display;
mod edit;
mod identity;
mod launch;
mod loader;
mod notices;
#[allow(missing_docs, reason = "only the command line uses it")]
mod probe;
mod record_files;
mod recorder;
mod recovery;
mod state_folder;
mod supervisor;
#[cfg(test)]
mod tests;
mod unhandled;
mod version1;

pub use contents::{NodeContents, StateContents};
pub use display::{Exhibit, Gauge};
pub use edit::Edit;
pub use identity::{Stamp, stamps_of};
pub use launch::Launch;
pub use loader::InputStore;
pub use notices::Notice;
pub use probe::ProbeReport;
pub use record_files::RecordFiles;
pub use recorder::{EpochStart, Recorder, copy_in};
pub use recovery::About;
pub use state_folder::{Standby, StateFolder, newest_checkpoint};
pub use supervisor::{Supervisor, SupervisorOptions};
