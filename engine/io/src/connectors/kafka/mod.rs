//! The `kafka` source and sink. They are known in every build, and run only in one with the feature `kafka`.
#![cfg_attr(not(feature = "kafka"), allow(dead_code))]

#[cfg(feature = "kafka")]
mod bookmark;
#[cfg(feature = "kafka")]
mod client;
mod cluster;
#[cfg(feature = "kafka")]
mod consumer;
mod key;
#[cfg(feature = "kafka")]
mod partitions;
#[cfg(feature = "kafka")]
mod producer;
#[cfg(feature = "kafka")]
mod record;
#[cfg(feature = "kafka")]
mod topics;
#[cfg(not(feature = "kafka"))]
mod unbuilt;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::Type;
use weir_node::{
    Behaviour, Build, Category, Kind, Takes,
    setting::{ConnectionText, FieldName},
};

use self::{
    cluster::{Cluster, Login},
    key::KeyFormat,
};
use super::{
    Setup,
    payload::{Carrier, Payload},
    receiving::Receiving,
    sending::Sending,
    template::{Place, Template},
};
use crate::sources::ordering;

/// Reads all partitions of one or more Kafka topics.
///
/// How far each has been read is kept in the journal, with the events, so a run that resumes reads each record once.
/// Time waits for partitions that are behind.
#[derive(Deserialize, JsonSchema)]
pub struct KafkaSource {
    /// One or more brokers, as `host:port`.
    #[schemars(length(min = 1))]
    brokers: Vec<ConnectionText>,
    /// The topic, or several.
    #[schemars(length(min = 1))]
    topic: Vec<String>,
    #[serde(flatten)]
    reader: Reader,
    #[serde(flatten)]
    receiving: Receiving,
    #[serde(flatten)]
    login: Login,
}

#[derive(Deserialize, JsonSchema)]
struct Reader {
    /// A consumer group to start from and to commit to. Weir does not share the partitions with its other members.
    #[schemars(title = "Consumer group")]
    group: Option<String>,
    /// Where to start, if neither an earlier run nor the group says.
    #[serde(default)]
    #[schemars(extend("default" = "earliest"))]
    #[schemars(title = "Start from")]
    start: Start,
    /// Add each record's key, under this name. One that is not text is given as `\x` and its bytes in hexadecimal.
    #[schemars(extend("x-group" = "Added fields"))]
    key_field: Option<String>,
    /// How keys are written. With a `registry`, one that begins with a schema's id is read by that schema.
    #[serde(default)]
    #[schemars(extend("default" = "text", "x-group" = "Added fields"))]
    key_format: KeyFormat,
    /// Add each record's topic, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    topic_field: Option<String>,
    /// Add each record's headers as an object, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    headers_field: Option<String>,
    /// Add whether each record is a tombstone, under this name, for a `latest` node's `delete`.
    #[schemars(extend("x-group" = "Added fields"))]
    tombstone_field: Option<String>,
    /// Add each record's partition, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    partition_field: Option<String>,
    /// Add each record's offset, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    offset_field: Option<String>,
    /// Add each record's timestamp, under this name, which `time` may then name.
    #[schemars(extend("x-group" = "Added fields"))]
    timestamp_field: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Start {
    /// At the oldest record that is kept.
    #[default]
    Earliest,
    /// After the records that are there now.
    Latest,
}

/// Where a sink's records go, and what they have beside their values.
struct Producer {
    cluster: Cluster,
    /// With whether the key's field is text. The key is the first label, if there is one.
    key: Option<(KeyFormat, bool)>,
    /// The names of the other labels.
    headers: Vec<String>,
}

struct Subscription {
    /// One for each topic.
    clusters: Vec<Cluster>,
    reader: Reader,
}

impl Kind for KafkaSource {
    const NAME: &'static str = "kafka";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "queue";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "orders: {kind: kafka, brokers: 'kafka.example:9092', topic: orders, time: ts}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(format_args!("Kafka {}", self.topic.join(", ")))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let topics: indexmap::IndexSet<String> = self.topic.into_iter().collect();
        let clusters: Option<_> =
            topics.into_iter().map(|topic| self.login.cluster(&mut setup, &self.brokers, topic)).collect();
        self.receiving.source(setup, clusters.map(|clusters| Subscription { clusters, reader: self.reader }))
    }
}

/// Writes each event to a Kafka topic, as JSON or in another `format`.
///
/// A record counts as sent when all replicas in sync have it. Its header `weir-id` is the same whenever it is sent again.
#[derive(Deserialize, JsonSchema)]
pub struct KafkaSink {
    /// One or more brokers, as `host:port`.
    #[schemars(length(min = 1))]
    brokers: Vec<ConnectionText>,
    /// The topic.
    topic: String,
    /// The field that is the record's key. It picks the partition as Kafka's Java client would. A changing table
    /// then gives a record for each new row, and a tombstone for each key that is gone.
    key: Option<FieldName>,
    /// How the key is written. By default as text, or as bytes if its field is that.
    key_format: Option<KeyFormat>,
    /// Headers for each record, in which `{field}` stands for that field.
    #[serde(default)]
    #[schemars(extend("x-group" = "Advanced"))]
    headers: indexmap::IndexMap<String, ConnectionText>,
    #[serde(flatten)]
    payload: Payload,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    sending: Sending,
}

impl Kind for KafkaSink {
    const NAME: &'static str = "kafka";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "queue";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "produce: {kind: kafka, from: events, brokers: 'kafka.example:9092', topic: events, key: user}";

    fn summary(&self) -> String {
        format!("Kafka {}{}", self.topic, self.key.as_ref().map(|key| format!(" by {key}")).unwrap_or_default())
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        if let Some(preceded) = crate::sinks::spelling::keyed_updates(cx, self.key.as_slice()) {
            return Some(preceded);
        }
        let mut setup = Setup::new(cx);
        let key = setup.optional(&self.key, |setup, key| setup.cx.field("key", key, setup.cx.input()));
        let cluster = self.login.cluster(&mut setup, &self.brokers, self.topic.clone());
        let header =
            |(name, text): (&String, &ConnectionText)| Template::parse(&mut setup, ("headers", name), text, Place::Key);
        let headers: Vec<_> = self.headers.iter().map(header).collect();
        if self.key.is_none() {
            setup.only_for("key", [("key_format", self.key_format.is_some())]);
        }
        let target = key.zip(cluster).and_then(|(field, cluster)| {
            let key = field.as_ref().map(|field| {
                let usual = if field.ty() == Type::Bytes { KeyFormat::Bytes } else { KeyFormat::Text };
                (self.key_format.unwrap_or(usual), matches!(field.ty(), Type::String | Type::Timestamp | Type::Bytes))
            });
            let labels = field.map(Template::key).map(Some).into_iter().chain(headers).collect::<Option<_>>()?;
            Some((Producer { cluster, key, headers: self.headers.into_keys().collect() }, labels))
        });
        self.payload.sink(self.sending.in_bulk(), setup, Carrier::Topic(&self.topic), target)
    }
}
