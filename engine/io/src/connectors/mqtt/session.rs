//! One connection to a broker.
//!
//! It uses `rumqttc`'s packets and not its event loop, which hangs up on a message that is too large, so that the broker
//! sends it again for ever, and which cannot ping while its caller is held back.

use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use rumqttc::{
    Error, FixedHeader, Packet, Publish,
    v5::mqttbytes::v5::{ConnAckProperties, PubAckReason, PublishProperties},
};
use weir_core::event::Value;
use weir_node::LinkError;

use super::{
    LONGEST_TEXT,
    version5::{Version5, newer_message, properties_of, without_properties},
};
use crate::connectors::net::{PATIENCE, Remote, Socket};

pub const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// The most that a message is taken to have beside its payload: its topic, its id and its properties.
const ENVELOPE_BYTES: usize = 2 * (LONGEST_TEXT + 4);
/// How much may be read ahead of the messages that are being delivered.
const AHEAD_BYTES: usize = 64 << 20;

pub struct Session<'a> {
    socket: Socket,
    pub remote: &'a Remote,
    /// `None` under MQTT 3.1.1.
    version5: Option<Version5>,
    unread: BytesMut,
    /// What is still to come of a message that was cut off.
    to_skip: usize,
    most_bytes: usize,
    pinged: Instant,
    /// Since when an answer is owed.
    asked: Option<Instant>,
    /// If this is set, it gets the properties of each message that is read.
    pub properties: Option<Value<'static>>,
}

impl<'a> Session<'a> {
    pub fn open(
        remote: &'a Remote,
        version5: Option<Version5>,
        most_bytes: usize,
        should_stop: impl Fn() -> bool,
    ) -> Result<Session<'a>, LinkError> {
        let socket = remote.connect(should_stop)?;
        let unread = BytesMut::new();
        let now = Instant::now();
        Ok(Session {
            socket,
            remote,
            version5,
            unread,
            to_skip: 0,
            most_bytes,
            pinged: now,
            asked: Some(now),
            properties: None,
        })
    }

    /// The limits that a broker which speaks MQTT 5 has named.
    pub fn offer(&self) -> Option<&ConnAckProperties> {
        self.version5.as_ref()?.offer.as_ref()
    }

    /// Why the broker has refused the message that it acknowledged last under this id. MQTT 3.1.1 cannot refuse.
    pub fn take_refusal(&mut self, pkid: u16) -> Option<PubAckReason> {
        self.version5.as_mut()?.refusals.remove(&pkid)
    }

    /// With `is_final`, a broker that speaks MQTT 5 is told to drop the session.
    pub fn disconnect(&mut self, is_final: bool) {
        self.version5.iter_mut().filter(|_| is_final).for_each(Version5::end_session);
        _ = self.write([Packet::Disconnect], || true);
    }

    pub fn write(
        &mut self,
        packets: impl IntoIterator<Item = Packet>,
        should_stop: impl Fn() -> bool,
    ) -> Result<(), LinkError> {
        let mut bytes = BytesMut::new();
        for packet in packets {
            let written = match &self.version5 {
                Some(version5) => version5.write(packet, &mut bytes),
                None => packet.write(&mut bytes, usize::MAX).map_err(|error| error.to_string()),
            };
            written.map_err(LinkError::Fatal)?;
        }
        self.send(&bytes, should_stop)
    }

    pub fn speaks_5(&self) -> bool {
        self.version5.is_some()
    }

    /// Publishes messages under MQTT 5.
    pub fn write_with_properties(
        &mut self,
        messages: impl Iterator<Item = (Publish, PublishProperties)>,
        should_stop: impl Fn() -> bool,
    ) -> Result<(), LinkError> {
        let mut bytes = BytesMut::new();
        for (message, properties) in messages {
            newer_message(message, Some(properties))
                .write(&mut bytes, None)
                .map_err(|error| LinkError::Fatal(error.to_string()))?;
        }
        self.send(&bytes, should_stop)
    }

    fn send(&mut self, bytes: &[u8], should_stop: impl Fn() -> bool) -> Result<(), LinkError> {
        let sent = self.socket.set_waiting(true).and_then(|()| self.socket.send(bytes, should_stop));
        sent.map_err(|error| self.remote.lost(error))
    }

    pub fn ping_if_due(&mut self, should_stop: impl Fn() -> bool) -> Result<(), LinkError> {
        let demanded = self.offer().and_then(|offer| offer.server_keep_alive).filter(|seconds| *seconds > 0);
        let keep_alive = demanded.map_or(KEEP_ALIVE, |seconds| Duration::from_secs(seconds.into()).min(KEEP_ALIVE));
        if self.pinged.elapsed() < keep_alive / 3 {
            return Ok(());
        }
        self.pinged = Instant::now();
        self.asked.get_or_insert(self.pinged);
        self.write([Packet::PingReq], should_stop)
    }

    /// Takes in all that has arrived, since Mosquitto drops what a full socket does not take. The end of the connection
    /// is left for [`Session::read`] to find.
    pub fn read_ahead(&mut self) {
        let mut buffer = [0; 64 << 10];
        _ = self.socket.set_waiting(false);
        while self.unread.len() < AHEAD_BYTES
            && let Ok(Some(count @ 1..)) = self.socket.read_turn(&mut buffer)
        {
            self.asked = None;
            self.unread.extend_from_slice(&buffer[..count]);
        }
    }

    /// The next packet, if one is at hand or, with `waits`, comes within a turn.
    pub fn read(&mut self, waits: bool) -> Result<Option<Packet>, LinkError> {
        if let Some(packet) = self.next_at_hand()? {
            return Ok(Some(packet));
        }
        if waits {
            // Mosquitto by default holds small packets back until its earlier ones are acknowledged.
            self.socket.acknowledge_now();
        }
        let mut buffer = [0; 64 << 10];
        let read = self.socket.set_waiting(waits).and_then(|()| self.socket.read_turn(&mut buffer));
        match read.map_err(|error| self.remote.lost(error))? {
            Some(0) => Err(self.remote.lost("the broker closed it")),
            Some(count) => {
                self.asked = None;
                self.unread.extend_from_slice(&buffer[..count]);
                self.next_at_hand()
            }
            None if self.asked.is_some_and(|asked| asked.elapsed() > PATIENCE) => {
                Err(self.remote.lost("it does not answer"))
            }
            None => Ok(None),
        }
    }

    fn next_at_hand(&mut self) -> Result<Option<Packet>, LinkError> {
        let skipped = self.to_skip.min(self.unread.len());
        self.unread.advance(skipped);
        self.to_skip -= skipped;
        let longest = self.most_bytes + ENVELOPE_BYTES + 1;
        let remote = self.remote;
        let is_message = self.unread.first().is_some_and(|kind| kind >> 4 == 3);
        let malformed = |error: Error| remote.lost(format_args!("it does not speak MQTT ({error})"));
        let header = match rumqttc::check(self.unread.iter(), longest) {
            Err(Error::InsufficientBytes(_)) => return Ok(None),
            Err(Error::PayloadSizeLimitExceeded(length)) if is_message => {
                let length_bytes = 1 + self.unread[1..].iter().take_while(|byte| **byte >= 0x80).count();
                if self.unread.len() < 1 + length_bytes + longest {
                    return Ok(None);
                }
                self.to_skip = length - longest;
                FixedHeader::new(self.unread[0], length_bytes, longest)
            }
            other => other.map_err(malformed)?,
        };
        let mut frame = self.unread.split_to(header.frame_length());
        if !is_message {
            return match &mut self.version5 {
                Some(version5) => version5.read(frame).map(Some).map_err(|why| remote.lost(why)),
                None => Packet::read(&mut frame, longest).map(Some).map_err(malformed),
            };
        }
        if let Some(properties) = self.properties.as_mut().filter(|_| self.version5.is_some()) {
            *properties = properties_of(&frame);
        }
        let message = Publish::read(header, frame.freeze()).map_err(malformed)?;
        // A message that was cut off must still look too long, even if its properties are to blame.
        let is_usable = |bare: &Publish| self.to_skip == 0 || bare.payload.len() > self.most_bytes;
        let bare = self.version5.as_ref().and_then(|_| without_properties(&message)).filter(is_usable);
        Ok(Some(Packet::Publish(bare.unwrap_or(message))))
    }
}
