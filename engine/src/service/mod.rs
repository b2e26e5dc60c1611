//! Keeps a pipeline running for months: checkpoints on disk, recovery, recording and reloading.

mod checkpointer;
mod contents;
mod context;
mod edit;
mod identity;
mod loader;
mod notices;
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
pub use edit::Edit;
pub use identity::{Stamp, stamps_of};
pub use notices::Notice;
pub use recorder::{EpochStart, Recorder};
pub use state_folder::StateFolder;
pub use supervisor::{Supervisor, SupervisorOptions};
