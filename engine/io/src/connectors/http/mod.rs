//! The `http` source and sink, and what WebSockets share with them.

mod access;
pub(crate) mod client;
mod events;
mod links;
mod poll;
mod proxy;
mod receive;
pub(crate) mod registry;
mod request;
mod resolver;
mod server;
mod sink;
mod source;
mod tls;

pub use access::{Access, Guard, Headers};
pub use server::{Response, serve_pages};
pub use sink::HttpSink;
pub use source::HttpSource;
