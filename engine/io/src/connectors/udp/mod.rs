//! The `udp` source and sink.

mod drops;
mod sink;
mod source;

pub use sink::UdpSink;
pub use source::UdpSource;
