//! The `sqlite` and `postgres` sinks, and PostgreSQL's tables for `lookup`.
//!
//! A sink stores the number of its next event in the transaction that stores the events, and passes over those before
//! it. So whatever comes again, after a crash or a commit whose answer was lost, is written once. A finite
//! run that nothing can resume writes in one transaction instead, so that it can simply be run again if it fails.

#[cfg(feature = "postgres")]
mod catalog;
#[cfg(feature = "postgres")]
mod database;
#[cfg(feature = "postgres")]
mod insert;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod snapshot;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "postgres")]
mod ssl;
mod table;
#[cfg(feature = "postgres")]
mod whole_run;

#[cfg(feature = "sqlite")]
pub use self::sqlite::SqliteSink;
#[cfg(feature = "postgres")]
pub use self::{database::Database, postgres::PostgresSink, snapshot::read_snapshot};

/// Has a row for each sink that may resume: its stream's id, and the number of its next event.
pub const PROGRESS_TABLE: &str = "weir_progress";

/// A name that cannot be taken for anything else.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\"").replace('\0', ""))
}
