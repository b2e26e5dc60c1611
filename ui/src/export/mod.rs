//! What the studio writes for use elsewhere: a table's events, and the pipeline as a bundle, a Flink job or a picture.

pub mod events;
pub mod flink;
pub mod pipeline;
