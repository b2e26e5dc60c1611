//! YAML with positions, in which pipelines, their tests and Sigma rules are written.

mod parse;
mod tree;

pub use parse::{MAX_FILE_BYTES, parse};
pub use tree::{Content, Entry, Quoting, Yaml, plain_value};
