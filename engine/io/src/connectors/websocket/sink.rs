//! The `websocket` sink.

use std::time::Instant;

use schemars::JsonSchema;
use serde::Deserialize;
use tungstenite::{Error, Message};
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use super::{Connection, Site};
use crate::connectors::{
    Setup, Tls,
    http::{Access, Headers},
    payload::{Carrier, Payload},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    shown_url,
};

/// What the server says is read only to be dropped.
const ANSWER_BYTES: usize = 16 << 20;

/// Sends each event to a WebSocket server, as a message of JSON or a binary one in another `format`.
///
/// A batch counts as sent when the server has answered the ping that follows it.
#[derive(Deserialize, JsonSchema)]
pub struct WebSocketSink {
    /// The `ws://` or `wss://` URL to connect to.
    url: ConnectionText,
    /// Further headers to send.
    #[serde(default)]
    headers: Headers,
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    payload: Payload,
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    tls: Tls,
}

impl Kind for WebSocketSink {
    const NAME: &'static str = "websocket";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "arrows-left-right";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "push: {kind: websocket, from: events, url: 'wss://board.example/events'}";

    fn summary(&self) -> String {
        format!("Send to {}", shown_url(&self.url))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let site = Site::of(&mut setup, &self.url, &self.access, &self.headers, &self.tls);
        self.payload.sink(self.sending, setup, Carrier::Messages, site.map(|site| (site, Vec::new())))
    }
}

impl Destination for Site {
    fn name(&self) -> String {
        self.remote.address.to_string()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Sender { connection: Site::connect(self, ANSWER_BYTES, || dispatch.should_stop())?, site: self }))
    }

    fn refuses_by_hanging_up(&self) -> bool {
        true
    }
}

struct Sender<'a> {
    connection: Connection,
    site: &'a Site,
}

impl Sender<'_> {
    fn send_and_confirm(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<(), Error> {
        let mark = parcels[0].number.to_string();
        let messages = parcels
            .iter()
            .map(|parcel| parcel.packed.clone().map_or_else(|| Message::text(parcel.payload()), Message::binary));
        self.connection.write(messages.chain([Message::Ping(mark.clone().into())]), || dispatch.should_stop())?;
        self.connection.pinged = Some(Instant::now());
        while !dispatch.should_stop() {
            if matches!(self.connection.read(true)?, Some(Message::Pong(answer)) if answer == mark) {
                return Ok(());
            }
            self.connection.pinged.get_or_insert_with(Instant::now);
        }
        Err(std::io::Error::other("it does not answer").into())
    }
}

impl Channel for Sender<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        self.send_and_confirm(parcels, dispatch).map_err(|error| self.site.remote.lost(error))?;
        Ok(parcels.len())
    }

    fn tend(&mut self, _: &Dispatch) -> Result<(), Failure> {
        for _ in 0..4096 {
            if self.connection.read(false).map_err(|error| self.site.remote.lost(error))?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn close(&mut self, _: &Dispatch) {
        _ = self.connection.write([Message::Close(None)], || true);
    }
}
