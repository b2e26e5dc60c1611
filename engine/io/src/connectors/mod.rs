//! Kinds that talk to other programs: a folder for each protocol, and what they share.
// Each protocol uses only a part of what is shared, so a build without some of them leaves the rest unused.
#![cfg_attr(not(all(feature = "postgres", feature = "sqlite")), allow(dead_code, unused_imports))]

mod clock;
#[cfg(feature = "network")]
mod email;
mod hook_url;
#[cfg(feature = "network")]
pub(crate) mod http;
#[cfg(feature = "network")]
mod kafka;
#[cfg(feature = "network")]
mod mqtt;
#[cfg(feature = "network")]
pub(crate) mod net;
#[cfg(feature = "network")]
mod payload;
mod receiving;
pub(crate) mod secrets;
#[cfg(any(feature = "network", feature = "sqlite"))]
mod sending;
mod setup;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "network")]
mod tcp;
#[cfg(any(feature = "network", feature = "sqlite"))]
mod template;
#[cfg(test)]
pub mod tests;
#[cfg(feature = "network")]
mod udp;
#[cfg(feature = "network")]
mod websocket;

pub use hook_url::secrets_in_path;
#[cfg(feature = "network")]
pub use http::{Response, serve_pages};
#[cfg(feature = "network")]
pub use kafka::{KafkaSink, KafkaSource};
#[cfg(feature = "network")]
pub use net::{Line, Tls, call, serve_lines};
pub use receiving::{DELIVERY_BYTES, Receiver, Receiving, Reception};
pub use setup::{Setup, shown_url};
#[cfg(feature = "sqlite")]
pub use sql::PROGRESS_TABLE;
#[cfg(feature = "postgres")]
pub use sql::{Database, read_snapshot};

use weir_node::NodeKind;

/// The kinds that a build may leave out, by the Cargo feature that brings them. Each name is a source's or a sink's.
const OPTIONAL_KINDS: [(&str, &[&str]); 6] = [
    ("network", &["tcp", "udp", "http", "websocket", "mqtt"]),
    ("network", &["email", "slack", "teams", "pagerduty", "request"]),
    ("script", &["script"]),
    ("kafka", &["kafka"]),
    ("sqlite", &["sqlite"]),
    ("postgres", &["postgres"]),
];

/// The Cargo feature that a kind of this name needs, if it needs one.
pub fn feature_for(kind: &str) -> Option<&'static str> {
    OPTIONAL_KINDS.iter().find(|(_, kinds)| kinds.contains(&kind)).map(|(feature, _)| *feature)
}

/// The help for an error about something that this build lacks.
pub fn how_to_enable(feature: &str) -> String {
    format!("build with the Cargo feature `{feature}` of `weir-engine`")
}

pub fn sources() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<clock::Clock>(),
        #[cfg(feature = "network")]
        NodeKind::of::<tcp::TcpSource>(),
        #[cfg(feature = "network")]
        NodeKind::of::<udp::UdpSource>(),
        #[cfg(feature = "network")]
        NodeKind::of::<http::HttpSource>(),
        #[cfg(feature = "network")]
        NodeKind::of::<websocket::WebSocketSource>(),
        #[cfg(feature = "network")]
        NodeKind::of::<mqtt::MqttSource>(),
        #[cfg(feature = "network")]
        NodeKind::of::<kafka::KafkaSource>(),
    ]
}

/// The kinds that ask another program about each event.
pub fn operators() -> Vec<NodeKind> {
    vec![
        #[cfg(feature = "network")]
        NodeKind::of::<http::Request>(),
    ]
}

pub fn sinks() -> Vec<NodeKind> {
    vec![
        #[cfg(feature = "network")]
        NodeKind::of::<tcp::TcpSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<udp::UdpSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<http::HttpSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<websocket::WebSocketSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<mqtt::MqttSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<kafka::KafkaSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<email::EmailSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<http::SlackSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<http::TeamsSink>(),
        #[cfg(feature = "network")]
        NodeKind::of::<http::PagerDutySink>(),
        #[cfg(feature = "sqlite")]
        NodeKind::of::<sql::SqliteSink>(),
        #[cfg(feature = "postgres")]
        NodeKind::of::<sql::PostgresSink>(),
    ]
}

#[test]
fn every_connector_that_can_be_left_out_names_its_feature() {
    let kinds = sources().into_iter().chain(sinks());
    let always_built: Vec<&str> = kinds.map(|kind| kind.name).filter(|name| feature_for(name).is_none()).collect();
    assert_eq!(always_built, ["clock"]);
}
