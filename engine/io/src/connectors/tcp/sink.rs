//! The `tcp` sink.

use std::io;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use crate::connectors::{
    Setup, Tls,
    net::{Address, Remote, Socket},
    payload::{Carrier, Payload},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    shown_url,
};

/// Sends events over TCP, as JSON lines or in another `format`.
///
/// Nothing is acknowledged, so lines that are on their way when the connection breaks may be lost or sent twice.
#[derive(Deserialize, JsonSchema)]
pub struct TcpSink {
    /// The `host:port` to connect to.
    address: ConnectionText,
    #[serde(flatten)]
    payload: Payload,
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    tls: Tls,
}

impl Kind for TcpSink {
    const NAME: &'static str = "tcp";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "plugs-connected";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "forward: {kind: tcp, from: events, address: 'collector.example:9000'}";

    fn summary(&self) -> String {
        format!("TCP to {}", shown_url(&self.address))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let address = Address::of(&mut setup, "address", &self.address);
        let trust = self.tls.client(&mut setup, false);
        self.payload.sink(
            self.sending,
            setup,
            Carrier::Stream,
            address.zip(trust).map(|(address, trust)| (Lines(Remote { address, trust }), Vec::new())),
        )
    }
}

struct Lines(Remote);

impl Destination for Lines {
    fn name(&self) -> String {
        self.0.address.to_string()
    }

    fn connect(&self, dispatch: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Connection { socket: self.0.connect(|| dispatch.should_stop())?, remote: &self.0 }))
    }
}

struct Connection<'a> {
    socket: Socket,
    remote: &'a Remote,
}

impl Connection<'_> {
    /// The first write to a connection that the other side has closed succeeds, and is lost.
    fn check_open(&mut self) -> io::Result<()> {
        self.socket.set_waiting(false)?;
        for _ in 0..64 {
            match self.socket.read_turn(&mut [0; 16 << 10])? {
                Some(0) => return Err(io::Error::other("the other side closed it")),
                Some(_) => {}
                None => break,
            }
        }
        self.socket.set_waiting(true)
    }
}

impl Channel for Connection<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let lines = parcels.iter().map(Parcel::framed).collect::<Vec<_>>().concat();
        self.tend(dispatch)?;
        self.socket.send(&lines, || dispatch.should_stop()).map_err(|error| self.remote.lost(error))?;
        Ok(parcels.len())
    }

    fn tend(&mut self, _: &Dispatch) -> Result<(), Failure> {
        Ok(self.check_open().map_err(|error| self.remote.lost(error))?)
    }

    fn close(&mut self, dispatch: &Dispatch) {
        self.socket.close_gently(|| dispatch.should_stop());
    }
}
