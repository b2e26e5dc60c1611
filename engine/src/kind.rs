//! What it takes to write a kind of node.

pub use weir_node::{Build, Kind};
