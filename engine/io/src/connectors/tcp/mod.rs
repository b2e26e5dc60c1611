//! The `tcp` source and sink.

mod counted;
mod sink;
mod source;

pub use sink::TcpSink;
pub use source::TcpSource;
