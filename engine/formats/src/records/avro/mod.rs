//! Apache Avro.

pub mod container;
mod derive;
mod read;
mod schema;
mod write;

pub use schema::Schema;
