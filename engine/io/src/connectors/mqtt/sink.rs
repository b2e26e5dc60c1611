//! The `mqtt` sink.

use std::collections::BTreeMap;

use rumqttc::{Packet, Publish, QoS, v5::mqttbytes::v5::PubAckReason};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use super::{
    LONGEST_TEXT, Login,
    broker::{Broker, Keeping},
    session::Session,
};
use crate::connectors::{
    Setup,
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    template::{Place, Template},
};
use crate::message::{Body, Escape};

/// Hosted brokers take no more unacknowledged messages than this.
const MOST_IN_FLIGHT: u16 = 100;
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
    body: Body,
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
        self.sending
            .with_body(&mut setup, &self.body, Escape::Line)
            .or_batches_of(MOST_IN_FLIGHT.into())
            .sink(setup, target)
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
        let cx = &dispatch.cx;
        let (session, _) =
            self.broker.connect(&cx.stream_id, cx.is_guest, Keeping::Not, 0, || dispatch.should_stop())?;
        let lacks = |what: &str| Err(Failure::Fatal(format!("{} does not take {what}", self.name())));
        match session.offer() {
            Some(offer) if offer.max_qos == Some(0) && self.broker.qos != QoS::AtMostOnce => lacks("`qos: 1`"),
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
        // The topic's length, the packet's id and the length of its properties come with them, and then the header.
        let id = if self.publisher.broker.qos == QoS::AtMostOnce { 0 } else { 2 };
        let body = 2 + topic + id + 1 + parcel.payload().len();
        let size = 1 + (body.ilog2() as usize / 7 + 1) + body;
        let most =
            self.session.offer().and_then(|offer| offer.max_packet_size).map_or(LARGEST_PACKET, |most| most as usize);
        (size > most).then(|| format!("its packet has {size} bytes, and the broker takes at most {most}"))
    }

    /// Publishes the events, and notes the broker's answer to each.
    fn publish(&mut self, parcels: &[&Parcel<'_>], dispatch: &Dispatch) -> Result<(), Failure> {
        let Publisher { broker, retain } = self.publisher;
        let should_stop = || dispatch.should_stop();
        let message = |(parcel, pkid): (&&Parcel<'_>, u16)| {
            Packet::Publish(Publish {
                pkid,
                retain: *retain,
                ..Publish::new(parcel.labels[0], broker.qos, parcel.payload())
            })
        };
        self.session.write(parcels.iter().zip(1..).map(message), should_stop)?;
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
            if let Some(Packet::PubAck(receipt)) = self.session.read(true)?
                && let Some(number) = unanswered.remove(&receipt.pkid)
            {
                self.answers.insert(number, self.session.take_refusal(receipt.pkid));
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
