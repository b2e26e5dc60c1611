//! The `http` source and sink, and what WebSockets share with them.

mod access;
pub(crate) mod client;
mod enrich;
mod events;
mod fetch;
mod links;
mod poll;
mod proxy;
mod receive;
pub(crate) mod registry;
mod request;
mod resolver;
mod server;
mod services;
mod sink;
mod source;
mod tls;

pub use access::{Access, Guard, Headers};
pub use enrich::Request;
pub use server::{Response, serve_pages};
pub use services::{PagerDutySink, SlackSink, TeamsSink};
pub use sink::HttpSink;
pub use source::HttpSource;
