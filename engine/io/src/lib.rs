//! The kinds that read from and write to the world outside a pipeline: files, streams, networks and databases.

pub mod connectors;
pub mod embedded;
pub mod lookup;
mod message;
mod s3;
mod schemas;
pub mod sinks;
pub mod sources;
