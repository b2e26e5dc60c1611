//! Kinds that talk to other programs: a folder for each protocol, and what they share.

mod clock;
mod hook_url;
mod http;
mod kafka;
mod mqtt;
mod net;
mod receiving;
mod secrets;
mod sending;
mod setup;
mod sql;
mod tcp;
mod template;
#[cfg(test)]
pub mod tests;
mod udp;
mod websocket;

pub use hook_url::secrets_in_path;
pub use kafka::{KafkaSink, KafkaSource};
pub use net::Tls;
pub use receiving::{DELIVERY_BYTES, Receiver, Receiving, Reception};
pub use setup::{Setup, shown_url};
pub use sql::{Database, PROGRESS_TABLE, read_snapshot};

use weir_node::NodeKind;

pub fn sources() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<clock::Clock>(),
        NodeKind::of::<tcp::TcpSource>(),
        NodeKind::of::<udp::UdpSource>(),
        NodeKind::of::<http::HttpSource>(),
        NodeKind::of::<websocket::WebSocketSource>(),
        NodeKind::of::<mqtt::MqttSource>(),
        NodeKind::of::<kafka::KafkaSource>(),
    ]
}

pub fn sinks() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<tcp::TcpSink>(),
        NodeKind::of::<udp::UdpSink>(),
        NodeKind::of::<http::HttpSink>(),
        NodeKind::of::<websocket::WebSocketSink>(),
        NodeKind::of::<mqtt::MqttSink>(),
        NodeKind::of::<kafka::KafkaSink>(),
        NodeKind::of::<sql::SqliteSink>(),
        NodeKind::of::<sql::PostgresSink>(),
    ]
}
