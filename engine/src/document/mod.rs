//! The YAML text of a pipeline: its tree, positions in it, and edits to it.

#[allow(missing_docs, reason = "only the studio and the command line use it")]
mod edit;
mod parse;
mod problem;
mod tree;

pub use edit::Document;
pub use parse::{MAX_FILE_BYTES, parse};
pub use problem::{Problem, SourceText};
pub use tree::{Content, Entry, Quoting, Yaml, plain_value};
