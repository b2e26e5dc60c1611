//! The `mqtt` sink.

use std::collections::BTreeSet;

use rumqttc::{Packet, Publish, QoS};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{LONGEST_TEXT, Login, broker::Broker, session::Session};
use crate::{
    kinds::connectors::{
        Setup,
        sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
        template::{Place, Template},
    },
    node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText},
};

/// Hosted brokers take no more unacknowledged messages than this.
const MOST_IN_FLIGHT: usize = 100;
const LARGEST_PACKET: usize = 268_435_455;

/// Publishes each event to an MQTT broker, as JSON.
#[derive(Deserialize, JsonSchema)]
pub struct MqttSink {
    /// The broker: `host`, `host:port`, or `mqtts://host` for TLS.
    broker: ConnectionText,
    /// The topic. `{field}` stands for that field of the event, escaped so that it stays within one level.
    topic: ConnectionText,
    /// Have the broker keep each topic's last message for those who subscribe later.
    #[serde(default)]
    retain: bool,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    sending: Sending,
}

impl Kind for MqttSink {
    const NAME: &'static str = "mqtt";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "cell-tower";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "publish: {kind: mqtt, from: events, broker: broker.example, topic: 'users/{user}'}";

    fn summary(&self) -> String {
        format!("Publish to {}", self.topic)
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let broker = self.login.broker(&mut setup, &self.broker);
        let topic = Template::parse(&mut setup, "topic", &self.topic, Place::Topic).and_then(|topic| {
            let sample = topic.sample();
            match sample.is_empty() || !rumqttc::valid_topic(&sample) || sample.contains(char::is_control) {
                true => setup.refuse("topic", "a topic to publish to needs a name, without `+` or `#`"),
                false => Some(topic),
            }
        });
        let target = broker.zip(topic).map(|(broker, topic)| (Publisher { broker, retain: self.retain }, vec![topic]));
        self.sending.sink(setup, target)
    }
}

struct Publisher {
    broker: Broker,
    retain: bool,
}

impl Destination for Publisher {
    fn name(&self) -> String {
        self.broker.remote.address.to_string()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let (session, _) = self.broker.connect(&dispatch.cx.stream_id, false, 0, || dispatch.should_stop())?;
        Ok(Box::new(Publishing { session, publisher: self }))
    }
}

struct Publishing<'a> {
    session: Session<'a>,
    publisher: &'a Publisher,
}

impl Channel for Publishing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let (Publisher { broker, retain }, should_stop) = (self.publisher, || dispatch.should_stop());
        let fits = |parcel: &&Parcel<'_>| {
            (1..=LONGEST_TEXT).contains(&parcel.labels[0].len())
                && parcel.json.len() + 2 * LONGEST_TEXT < LARGEST_PACKET
        };
        let count = parcels.iter().take(MOST_IN_FLIGHT).take_while(fits).count();
        if count == 0 {
            return Err(Failure::Refused("its topic is empty, or it is too long for MQTT".to_owned(), 1));
        }
        let message = |(parcel, pkid): (&Parcel<'_>, u16)| {
            Packet::Publish(Publish {
                pkid,
                retain: *retain,
                ..Publish::new(parcel.labels[0], broker.qos, &*parcel.json)
            })
        };
        self.tend(dispatch)?;
        self.session.write(parcels[..count].iter().zip(1..).map(message), should_stop)?;
        let mut unanswered: BTreeSet<u16> = (1..=count as u16).filter(|_| broker.qos != QoS::AtMostOnce).collect();
        while !unanswered.is_empty() {
            if should_stop() {
                return Err(self.session.remote.lost("it does not answer").into());
            }
            self.session.ping_if_due(should_stop)?;
            if let Some(Packet::PubAck(receipt)) = self.session.read(true)? {
                unanswered.remove(&receipt.pkid);
            }
        }
        Ok(count)
    }

    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.session.ping_if_due(|| dispatch.should_stop())?;
        Ok(self.session.read(false).map(drop)?)
    }

    fn close(&mut self, dispatch: &Dispatch) {
        _ = self.session.write([Packet::Disconnect], || dispatch.should_stop());
    }
}
