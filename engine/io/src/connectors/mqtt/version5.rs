//! Translates between MQTT 5 on the wire and the packets of 3.1.1, in which the source and the sink are written.

use std::collections::BTreeMap;

use bytes::{Buf, BytesMut};
use rumqttc::{
    ConnAck, ConnectReturnCode, Packet, PubAck, PubComp, PubRec, PubRel, Publish, QoS, SubAck, SubscribeReasonCode,
    UnsubAck,
    v5::mqttbytes::{self, v5},
};

use weir_core::event::{
    Value,
    bytes::{of_text, text_or_spelled},
    json,
};

use super::broker::Keeping;

/// How many messages the broker may send ahead of their acknowledgements. Under 3.1.1 it chooses, and Mosquitto's 20
/// for each sync of the journal let a burst overflow its queue.
const RECEIVE_MAXIMUM: u16 = 32_768;
/// How long a session outlasts its connection if no later run will take it up.
const BRIEF_SECONDS: u32 = 3600;

/// What one connection in MQTT 5 knows beyond its packets' older forms.
pub struct Version5 {
    session_seconds: u32,
    /// What the broker has said that it takes.
    pub offer: Option<v5::ConnAckProperties>,
    /// Why it has refused messages, by their packet ids.
    pub refusals: BTreeMap<u16, v5::PubAckReason>,
}

impl Version5 {
    pub fn keeping(keeping: Keeping) -> Version5 {
        let session_seconds = match keeping {
            Keeping::Not => 0,
            Keeping::Briefly => BRIEF_SECONDS,
            Keeping::ForGood => u32::MAX,
        };
        Version5 { session_seconds, offer: None, refusals: BTreeMap::new() }
    }

    /// Has the next `Disconnect` tell the broker to drop the session.
    pub fn end_session(&mut self) {
        self.session_seconds = 0;
    }

    pub fn write(&self, packet: Packet, out: &mut BytesMut) -> Result<usize, String> {
        let newer = match packet {
            Packet::Connect(connect) => {
                let properties = v5::ConnectProperties {
                    session_expiry_interval: Some(self.session_seconds),
                    receive_maximum: Some(RECEIVE_MAXIMUM),
                    ..v5::ConnectProperties::new()
                };
                let head = v5::Connect {
                    keep_alive: connect.keep_alive,
                    client_id: connect.client_id,
                    clean_start: connect.clean_session,
                    properties: Some(properties),
                };
                v5::Packet::Connect(
                    head,
                    None,
                    connect.login.map(|login| v5::Login::new(login.username, login.password)),
                )
            }
            Packet::Publish(message) => newer_message(message, None),
            Packet::Subscribe(request) => {
                let filters = request.filters.into_iter().map(|old| v5::Filter::new(old.path, newer_qos(old.qos)));
                v5::Packet::Subscribe(v5::Subscribe {
                    pkid: request.pkid,
                    filters: filters.collect(),
                    properties: None,
                })
            }
            Packet::Unsubscribe(request) => v5::Packet::Unsubscribe(v5::Unsubscribe {
                pkid: request.pkid,
                filters: request.topics,
                properties: None,
            }),
            Packet::Disconnect if self.session_seconds == 0 => v5::Packet::Disconnect(v5::Disconnect {
                reason_code: v5::DisconnectReasonCode::NormalDisconnection,
                properties: Some(v5::DisconnectProperties {
                    session_expiry_interval: Some(0),
                    reason_string: None,
                    user_properties: Vec::new(),
                    server_reference: None,
                }),
            }),
            // The other packets are the same bytes in both versions.
            same => return same.write(out, usize::MAX).map_err(|error| error.to_string()),
        };
        newer.write(out, None).map_err(|error| error.to_string())
    }

    /// Reads a whole packet that is not a message. An error says why the connection is over.
    pub fn read(&mut self, mut frame: BytesMut) -> Result<Packet, String> {
        // An older broker refuses the version in its own form.
        if frame[..] == [0x20, 2, 0, 1] {
            return Ok(Packet::ConnAck(ConnAck::new(ConnectReturnCode::RefusedProtocolVersion, false)));
        }
        let is_parting = frame[0] >> 4 == 14;
        Ok(match v5::Packet::read(&mut frame, None) {
            Ok(v5::Packet::ConnAck(answer)) => {
                self.offer = answer.properties;
                Packet::ConnAck(ConnAck::new(older_code(answer.code), answer.session_present))
            }
            Ok(v5::Packet::SubAck(answer)) => {
                let older = |code| match code {
                    v5::SubscribeReasonCode::Success(qos) => {
                        SubscribeReasonCode::Success(rumqttc::qos(qos as u8).unwrap_or(QoS::AtMostOnce))
                    }
                    _ => SubscribeReasonCode::Failure,
                };
                Packet::SubAck(SubAck::new(answer.pkid, answer.return_codes.into_iter().map(older).collect()))
            }
            Ok(v5::Packet::PubAck(receipt)) => {
                match receipt.reason {
                    v5::PubAckReason::Success | v5::PubAckReason::NoMatchingSubscribers => {
                        self.refusals.remove(&receipt.pkid)
                    }
                    reason => self.refusals.insert(receipt.pkid, reason),
                };
                Packet::PubAck(PubAck::new(receipt.pkid))
            }
            Ok(v5::Packet::PubRec(receipt)) => {
                let reason = match receipt.reason {
                    v5::PubRecReason::Success | v5::PubRecReason::NoMatchingSubscribers => {
                        return Ok(Packet::PubRec(PubRec::new(receipt.pkid)));
                    }
                    v5::PubRecReason::TopicNameInvalid => v5::PubAckReason::TopicNameInvalid,
                    v5::PubRecReason::PayloadFormatInvalid => v5::PubAckReason::PayloadFormatInvalid,
                    v5::PubRecReason::NotAuthorized => v5::PubAckReason::NotAuthorized,
                    v5::PubRecReason::QuotaExceeded => v5::PubAckReason::QuotaExceeded,
                    _ => v5::PubAckReason::UnspecifiedError,
                };
                // A refusal ends the exchange, as it does under QoS 1.
                self.refusals.insert(receipt.pkid, reason);
                Packet::PubAck(PubAck::new(receipt.pkid))
            }
            Ok(v5::Packet::PubComp(done)) => Packet::PubComp(PubComp::new(done.pkid)),
            Ok(v5::Packet::PubRel(release)) => Packet::PubRel(PubRel::new(release.pkid)),
            Ok(v5::Packet::UnsubAck(answer)) => Packet::UnsubAck(UnsubAck::new(answer.pkid)),
            Ok(v5::Packet::PingResp(_)) => Packet::PingResp,
            Ok(v5::Packet::Disconnect(parting)) => {
                return Err(format!("the broker closed it: {:?}", parting.reason_code));
            }
            // The library cannot read the short forms of this packet.
            Err(_) if is_parting => return Err("the broker closed it".to_owned()),
            Ok(_) => return Err("it sends a packet that was not asked for".to_owned()),
            Err(error) => return Err(format!("it does not speak MQTT ({error})")),
        })
    }
}

/// Read in the older form, a message has its properties before its payload. `None` if they are cut off.
pub fn without_properties(message: &Publish) -> Option<Publish> {
    let length_bytes = 1 + message.payload.iter().take(4).position(|byte| *byte < 0x80)?;
    let digits = message.payload[..length_bytes].iter().rev();
    let skipped = length_bytes + digits.fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    let mut message = (skipped <= message.payload.len()).then(|| message.clone())?;
    message.payload.advance(skipped);
    Some(message)
}

pub fn newer_message(message: Publish, properties: Option<v5::PublishProperties>) -> v5::Packet {
    let Publish { dup, qos, retain, topic, pkid, payload } = message;
    v5::Packet::Publish(v5::Publish {
        dup,
        qos: newer_qos(qos),
        retain,
        topic: topic.into(),
        pkid,
        payload,
        properties,
    })
}

/// The properties of a whole message, as an object. The user's come after those of the protocol.
pub fn properties_of(frame: &[u8]) -> Value<'static> {
    let Ok(v5::Packet::Publish(message)) = v5::Packet::read(&mut frame.into(), None) else { return Value::Null };
    let all = message.properties.unwrap_or_default();
    let own = [
        ("content_type", all.content_type.map(Value::from)),
        ("response_topic", all.response_topic.map(Value::from)),
        ("correlation_data", all.correlation_data.map(|data| text_or_spelled(&data).into_owned().into())),
        ("expiry", all.message_expiry_interval.map(|seconds| Value::Int(seconds.into()))),
    ];
    let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let users = all.user_properties.iter().map(|(name, text)| (name.as_str(), text.as_str().into()));
    let mut members = indexmap::IndexMap::new();
    own.chain(users).for_each(|(name, value)| _ = members.entry(name).or_insert(value));
    json::object_of(members)
}

/// The properties of a message that is sent. Those with the protocol's names are its own, and the others the user's.
pub fn properties_from<'a>(named: impl Iterator<Item = (&'a String, &'a &'a str)>) -> v5::PublishProperties {
    let mut all = v5::PublishProperties::default();
    for (name, text) in named {
        let text = (*text).to_owned();
        match name.as_str() {
            "content_type" => all.content_type = Some(text),
            "response_topic" => all.response_topic = Some(text),
            "correlation_data" => all.correlation_data = Some(of_text(&text).into_owned().into()),
            "expiry" => all.message_expiry_interval = text.parse().ok(),
            _ => all.user_properties.push((name.clone(), text)),
        }
    }
    all
}

fn newer_qos(qos: QoS) -> mqttbytes::QoS {
    mqttbytes::qos(qos as u8).unwrap_or(mqttbytes::QoS::AtMostOnce)
}

fn older_code(code: v5::ConnectReturnCode) -> ConnectReturnCode {
    use v5::ConnectReturnCode::*;
    match code {
        Success => ConnectReturnCode::Success,
        BadUserNamePassword | NotAuthorized | Banned | BadAuthenticationMethod => ConnectReturnCode::NotAuthorized,
        BadClientId | ClientIdentifierNotValid => ConnectReturnCode::BadClientId,
        RefusedProtocolVersion | UnsupportedProtocolVersion | MalformedPacket | ProtocolError => {
            ConnectReturnCode::RefusedProtocolVersion
        }
        _ => ConnectReturnCode::ServiceUnavailable,
    }
}
