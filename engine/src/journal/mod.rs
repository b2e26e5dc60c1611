//! Where all that is not a function of the input is written down: what live sources received, and when.
//!
//! A connector delivers to a `gate`, which appends to the source's `log`. Runs read the log through a `tape`, so a live
//! run, its recovery, its debugger and its replay all do the same thing.

mod answers;
mod followed;
mod gate;
mod log;
mod mirror;
mod recording;
mod repair;
mod segments;
mod shedding;
mod streams;
mod tally;
mod tape;
#[cfg(test)]
mod tests;
mod watch;

pub use answers::{AnswerLog, FOLDER as ANSWERS};
pub use followed::{Journals, LocalJournals};
pub use mirror::Mirror;
pub use recording::{Epoch, Mark, Marks, RECORDED_PIPELINE, RecordedEdit, Recording};
pub use repair::Journal;
pub use streams::{SourceName, Storage, Streams};
pub use tape::{Reach, Tape, TapePosition};
#[cfg(test)]
pub use watch::{Look, Watch};
