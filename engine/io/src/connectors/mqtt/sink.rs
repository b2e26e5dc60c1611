//! The `mqtt` sink.

use std::collections::BTreeMap;

use rumqttc::{Packet, PubAck, PubComp, PubRel, Publish, QoS, v5::mqttbytes::v5::PubAckReason};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use super::{
    LONGEST_TEXT, Login,
    broker::{Broker, Keeping},
    session::Session,
    version5::properties_from,
};
use crate::connectors::{
    Setup,
    payload::{Carrier, Payload},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    template::{Place, Template},
};

/// Hosted brokers take no more unacknowledged messages than this.
const MOST_IN_FLIGHT: u16 = 100;
const LARGEST_PACKET: usize = 268_435_455;

/// Publishes each event to an MQTT broker, as JSON or in another `format`.
#[derive(Deserialize, JsonSchema)]
pub struct MqttSink {
    /// The broker: `host`, `host:port`, or `mqtts://host` for TLS.
    broker: ConnectionText,
    /// The topic. `{field}` stands for that field of the event, escaped so that it stays within one level.
    topic: ConnectionText,
    /// Have the broker keep each topic's last message for those who subscribe later.
    #[serde(default)]
    retain: bool,
    /// MQTT 5 properties, in which `{field}` stands for that field: `content_type`, `response_topic`, `correlation_data`,
    /// `expiry` in seconds, and any others as user properties.
    #[serde(default)]
    #[schemars(title = "Message properties", extend("x-group" = "Advanced"))]
    properties: indexmap::IndexMap<String, ConnectionText>,
    #[serde(flatten)]
    login: Login,
    #[serde(flatten)]
    payload: Payload,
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
        let property = |(name, text): (&String, &ConnectionText)| {
            Template::parse(&mut setup, ("properties", name), text, Place::Key)
        };
        let labels: Vec<_> = [topic].into_iter().chain(self.properties.iter().map(property)).collect();
        let publisher = broker.map(|broker| Publisher {
            broker,
            retain: self.retain,
            properties: self.properties.into_keys().collect(),
        });
        let target = publisher.zip(labels.into_iter().collect());
        self.payload.sink(self.sending.or_batches_of(MOST_IN_FLIGHT.into()), setup, Carrier::Messages, target)
    }
}

struct Publisher {
    broker: Broker,
    retain: bool,
    /// The names of the labels after the topic.
    properties: Vec<String>,
}

impl Destination for Publisher {
    fn name(&self) -> String {
        self.broker.remote.address.to_string()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        let cx = &dispatch.cx;
        let (session, _) =
            self.broker.connect(&cx.stream_id, cx.is_guest, Keeping::Not, 0, || dispatch.should_stop())?;
        let lacks = |what: &str| Err(Failure::Fatal(format!("{} does not take {what}", self.name())));
        match session.offer() {
            _ if !self.properties.is_empty() && !session.speaks_5() => lacks("`properties`, which need MQTT 5"),
            Some(offer) if offer.max_qos.is_some_and(|most| most < self.broker.qos as u8) => {
                lacks(&format!("`qos: {}`", self.broker.qos as u8))
            }
            Some(offer) if offer.retain_available == Some(0) && self.retain => lacks("`retain`"),
            _ => Ok(Box::new(Publishing { session, publisher: self, answers: BTreeMap::new() })),
        }
    }

    fn refuses_by_hanging_up(&self) -> bool {
        true
    }
}

struct Publishing<'a> {
    session: Session<'a>,
    publisher: &'a Publisher,
    /// By the numbers of the events that have not been reported on yet: why the broker refused each, if it did.
    answers: BTreeMap<u64, Option<PubAckReason>>,
}

impl Publishing<'_> {
    /// Why the event cannot be published, if that is plain beforehand.
    fn obstacle(&self, parcel: &Parcel<'_>) -> Option<String> {
        let topic = parcel.labels[0].len();
        if !(1..=LONGEST_TEXT).contains(&topic) {
            return Some("its topic is empty, or too long for MQTT".to_owned());
        }
        let named = || self.publisher.properties.iter().zip(&parcel.labels[1..]);
        if let Some((name, _)) = named().find(|(_, text)| text.len() > LONGEST_TEXT || text.contains(char::is_control))
        {
            return Some(format!("its property `{name}` is too long for MQTT, or has a control character"));
        }
        let properties: usize = named().map(|(name, text)| 6 + name.len() + text.len()).sum();
        // The topic's length, the packet's id and the length of its properties come with them, and then the header.
        let id = if self.publisher.broker.qos == QoS::AtMostOnce { 0 } else { 2 };
        let body = 2 + topic + id + 1 + properties + parcel.message().len();
        let size = 1 + (body.ilog2() as usize / 7 + 1) + body;
        let most =
            self.session.offer().and_then(|offer| offer.max_packet_size).map_or(LARGEST_PACKET, |most| most as usize);
        (size > most).then(|| format!("its packet has {size} bytes, and the broker takes at most {most}"))
    }

    /// Publishes the events, and notes the broker's answer to each.
    fn publish(&mut self, parcels: &[&Parcel<'_>], dispatch: &Dispatch) -> Result<(), Failure> {
        let Publisher { broker, retain, properties } = self.publisher;
        let should_stop = || dispatch.should_stop();
        let message = |(parcel, pkid): (&&Parcel<'_>, u16)| Publish {
            pkid,
            retain: *retain,
            ..Publish::new(parcel.labels[0], broker.qos, parcel.message())
        };
        let messages = parcels.iter().zip(1..).map(message);
        if properties.is_empty() {
            self.session.write(messages.map(Packet::Publish), should_stop)?;
        } else {
            let all = parcels.iter().map(|parcel| properties_from(properties.iter().zip(&parcel.labels[1..])));
            self.session.write_with_properties(messages.zip(all), should_stop)?;
        }
        let mut unanswered: BTreeMap<u16, u64> = (1..).zip(parcels.iter().map(|parcel| parcel.number)).collect();
        if broker.qos == QoS::AtMostOnce {
            self.answers.extend(unanswered.into_values().map(|number| (number, None)));
            return Ok(());
        }
        while !unanswered.is_empty() {
            if should_stop() {
                return Err(self.session.remote.lost("it does not answer").into());
            }
            self.session.ping_if_due(should_stop)?;
            match self.session.read(true)? {
                Some(Packet::PubRec(receipt)) => {
                    self.session.write([Packet::PubRel(PubRel::new(receipt.pkid))], should_stop)?
                }
                Some(Packet::PubAck(PubAck { pkid }) | Packet::PubComp(PubComp { pkid })) => {
                    self.answers
                        .extend(unanswered.remove(&pkid).map(|number| (number, self.session.take_refusal(pkid))));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn refusal(&self, reason: PubAckReason) -> Failure {
        let why = format!("{reason:?}");
        match reason {
            PubAckReason::TopicNameInvalid | PubAckReason::PayloadFormatInvalid => Failure::Refused(why, 1),
            // Its rules or its quotas may forbid one topic, or all of them for now.
            _ => Failure::Doubtful { story: format!("{} answers {why}", self.publisher.name()), why, count: 1 },
        }
    }
}

impl Channel for Publishing<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let first = parcels[0].number;
        if let Some(why) = self.obstacle(&parcels[0]) {
            return Err(Failure::Refused(why, 1));
        }
        if !self.answers.contains_key(&first) {
            let most = self.session.offer().and_then(|offer| offer.receive_max).unwrap_or(MOST_IN_FLIGHT);
            let is_new =
                |parcel: &&Parcel<'_>| !self.answers.contains_key(&parcel.number) && self.obstacle(parcel).is_none();
            let new: Vec<_> = parcels.iter().take(most.clamp(1, MOST_IN_FLIGHT).into()).take_while(is_new).collect();
            self.tend(dispatch)?;
            self.publish(&new, dispatch)?;
        }
        if let Some(Some(reason)) = self.answers.remove(&first) {
            return Err(self.refusal(reason));
        }
        let taken = parcels[1..].iter().take_while(|parcel| self.answers.get(&parcel.number) == Some(&None)).count();
        parcels[1..][..taken].iter().for_each(|parcel| _ = self.answers.remove(&parcel.number));
        Ok(1 + taken)
    }

    fn tend(&mut self, dispatch: &Dispatch) -> Result<(), Failure> {
        self.session.ping_if_due(|| dispatch.should_stop())?;
        Ok(self.session.read(false).map(drop)?)
    }

    fn close(&mut self, dispatch: &Dispatch) {
        _ = self.session.write([Packet::Disconnect], || dispatch.should_stop());
    }
}
