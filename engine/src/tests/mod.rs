//! Tests that need several of the engine's crates at once.

pub mod conformance;
mod duckdb;
mod edits;
mod functions;
mod harness;
mod kind_names;
mod live_twin;
mod operator_memory;
mod sql;
