//! What the export says about each node.

use std::fmt;

/// What becomes of one node in Flink.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlinkVerdict {
    /// Inside a sub-pipeline, `parent/child`.
    pub node: String,
    pub status: FlinkStatus,
    /// Why it is refused, or each way in which it differs.
    pub reasons: Vec<FlinkReason>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FlinkStatus {
    /// Nothing that it gives is written anywhere, so the job has no need of it.
    LeftOut,
    /// Flink gives the same rows.
    Exact,
    /// Flink may give other rows, in a way that is named. It exports only if differences are allowed.
    Differs,
    Refused,
}

/// A refusal or a difference, and what the user can do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlinkReason {
    pub message: String,
    pub suggestion: String,
}

/// A translation, or why there is none.
pub type FlinkResult<T> = Result<T, FlinkReason>;

pub fn reason(message: impl Into<String>, suggestion: impl Into<String>) -> FlinkReason {
    FlinkReason { message: message.into(), suggestion: suggestion.into() }
}

pub fn refuse<T>(message: impl Into<String>, suggestion: impl Into<String>) -> FlinkResult<T> {
    Err(reason(message, suggestion))
}

/// The suggestion for whatever only Weir can do.
pub const KEEP_IN_WEIR: &str =
    "run this step in Weir, and let the Flink job read or write its events through Kafka or a file";

impl fmt::Display for FlinkReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.suggestion)
    }
}
