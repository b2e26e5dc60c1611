//! The YAML text of a pipeline: its tree, positions in it, and edits to it.

#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod edit;
mod problem;

pub use edit::Document;
pub use problem::{Problem, SourceText};
pub use weir_core::yaml::{Content, Entry, MAX_FILE_BYTES, Quoting, Yaml, parse, plain_value};
