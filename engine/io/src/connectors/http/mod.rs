//! The `http` source and sink, and what WebSockets share with them.

mod access;
mod client;
mod links;
mod poll;
mod proxy;
mod receive;
mod request;
mod sink;
mod source;

pub use access::{Access, Guard, Headers};
pub use sink::HttpSink;
pub use source::HttpSource;
