//! The `sqlite` and `postgres` sinks, and PostgreSQL's tables for `lookup`.
//!
//! A sink stores the number of its next event in the transaction that stores the events, and passes over those before
//! it. So whatever comes again, after a crash or a commit whose answer was lost, is written once. A finite
//! run that nothing can resume writes in one transaction instead, so that it can simply be run again if it fails.

mod catalog;
mod database;
mod postgres;
mod snapshot;
mod sqlite;
mod ssl;
mod table;
mod whole_run;

pub use database::Database;
pub use snapshot::read_snapshot;

pub use self::{postgres::PostgresSink, sqlite::SqliteSink};

/// Has a row for each sink that may resume: its stream's id, and the number of its next event.
pub const PROGRESS_TABLE: &str = "weir_progress";

/// A name that cannot be taken for anything else.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace('\0', ""))
}
