//! What can go wrong when a program pushes events or takes them.

use std::fmt;

use weir_core::fault::RunError;

/// Why a call of an [`EmbeddedRun`](super::EmbeddedRun) did nothing. Only [`EmbedError::Run`] ends the run.
#[derive(Debug)]
#[non_exhaustive]
pub enum EmbedError {
    /// The run has failed. The results from before the failure can still be taken.
    Run(RunError),
    /// The pipeline has no `push` source, or no `pull` sink, of this id.
    NoSuchNode {
        /// What was asked for.
        id: String,
        /// The ids that would have done.
        known: Vec<String>,
    },
    /// An event cannot be written as a JSON object, or a result doesn't fit the type that was asked for.
    Json(serde_json::Error),
    /// The run stands still until the results of this sink are taken.
    ResultsFull {
        /// The `pull` sink's id.
        sink: String,
    },
    /// This source is too far ahead of another. Push to the others, or advance the time.
    SourceAhead {
        /// The `push` source's id.
        source: String,
    },
    /// The time is not one of the years -9999 to 9999, so it is probably not in microseconds.
    TimeOutOfRange,
    /// The run has been finished, so it takes no more events.
    Finished,
}

impl fmt::Display for EmbedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            EmbedError::Run(error) => error.fmt(f),
            EmbedError::NoSuchNode { id, known } if known.is_empty() => {
                write!(f, "`{id}` cannot be used here: events go into a `push` node and come out of a `pull` node")
            }
            EmbedError::NoSuchNode { id, known } => {
                write!(f, "`{id}` cannot be used here; the nodes that can are: {}", known.join(", "))
            }
            EmbedError::Json(error) => write!(f, "cannot convert an event: {error}"),
            EmbedError::ResultsFull { sink } => write!(f, "the run waits until the results of `{sink}` are taken"),
            EmbedError::SourceAhead { source } => {
                write!(f, "the events of `{source}` wait for other sources; push to those, or advance the time")
            }
            EmbedError::TimeOutOfRange => f.write_str("the time is out of range; give microseconds since 1970"),
            EmbedError::Finished => f.write_str("the run has been finished, and takes no more events"),
        }
    }
}

impl std::error::Error for EmbedError {}

impl From<RunError> for EmbedError {
    fn from(error: RunError) -> EmbedError {
        EmbedError::Run(error)
    }
}

impl From<serde_json::Error> for EmbedError {
    fn from(error: serde_json::Error) -> EmbedError {
        EmbedError::Json(error)
    }
}
