//! The `mqtt` source.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use super::{LONGEST_TEXT, Login, subscriber::Subscriber};
use crate::{
    connectors::{Setup, receiving::Receiving},
    sources::ordering,
};

/// Subscribes to topics of an MQTT broker.
///
/// A message is acknowledged once it is in the journal. With `--state` or a `client_id`, the broker keeps what is
/// published between runs.
#[derive(Deserialize, JsonSchema)]
pub struct MqttSource {
    /// The broker: `host`, `host:port`, or `mqtts://host` for TLS.
    broker: ConnectionText,
    /// The topics, in which `+` stands for one level and `#` for all the rest.
    #[schemars(length(min = 1))]
    topic: Vec<String>,
    /// Add each message's topic, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    topic_field: Option<String>,
    /// Add each message's MQTT 5 properties as an object, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    properties_field: Option<String>,
    /// The field that is true in a retained message, which the broker kept from before the subscription.
    #[serde(default = "usual_retained_field")]
    #[schemars(extend("x-group" = "Added fields"))]
    retained_field: String,
    #[serde(flatten)]
    receiving: Receiving,
    #[serde(flatten)]
    login: Login,
}

fn usual_retained_field() -> String {
    "mqtt_retained".to_owned()
}

impl Kind for MqttSource {
    const NAME: &'static str = "mqtt";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "cell-tower";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str =
        "sensors: {kind: mqtt, broker: broker.example, topic: sensors/+/temperature, time: ts}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(format_args!("MQTT {}", self.topic.join(", ")))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let mut broker = self.login.broker(&mut setup, &self.broker);
        for (index, topic) in self.topic.iter().enumerate() {
            if !rumqttc::valid_filter(topic) || topic.len() > LONGEST_TEXT || topic.contains(char::is_control) {
                broker =
                    setup.refuse(("topic", index), "this is not a topic; `+` must be a whole level, and `#` the last");
            }
        }
        let topics = self.topic;
        let topic_field = self.topic_field;
        let retained_field = Some(self.retained_field);
        let subscriber = broker.map(|broker| Subscriber {
            broker,
            topics,
            topic_field,
            properties_field: self.properties_field,
            retained_field,
            last_messages: Default::default(),
        });
        self.receiving.source(setup, subscriber)
    }
}
