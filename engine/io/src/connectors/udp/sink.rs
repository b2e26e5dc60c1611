//! The `udp` sink.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket},
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use crate::connectors::{
    Setup,
    net::Address,
    payload::{Carrier, Payload},
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    shown_url,
};

const LARGEST_DATAGRAM: usize = 65_507;
/// How long the first datagram is given to come back as undeliverable, before others follow it.
const ECHO_TIME: Duration = Duration::from_millis(50);

/// Sends each event as a datagram with one line of JSON, or in another `format`.
///
/// Nothing is acknowledged, so a datagram that goes astray is lost. Events wait while the other machine says that
/// nothing listens.
#[derive(Deserialize, JsonSchema)]
pub struct UdpSink {
    /// The `host:port` to send to.
    address: ConnectionText,
    #[serde(flatten)]
    payload: Payload,
    #[serde(flatten)]
    sending: Sending,
}

impl Kind for UdpSink {
    const NAME: &'static str = "udp";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "broadcast";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "forward: {kind: udp, from: events, address: 'collector.example:9000'}";

    fn summary(&self) -> String {
        format!("UDP to {}", shown_url(&self.address))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let address = Address::of(&mut setup, "address", &self.address);
        self.payload.sink(
            self.sending,
            setup,
            Carrier::Messages,
            address.map(|address| (Datagrams(address), Vec::new())),
        )
    }
}

struct Datagrams(Address);

impl Datagrams {
    fn open(&self) -> io::Result<UdpSocket> {
        // Nothing tells which of a name's addresses is listened on, and IPv4 is the likelier.
        let target = self.0.resolve()?.into_iter().min_by_key(|address| address.is_ipv6());
        let target = target.ok_or_else(|| io::Error::other("the name has no address"))?;
        let any: IpAddr = if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind((any, 0))?;
        socket.connect(target).map(|()| socket)
    }

    fn failure(&self, error: io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::ConnectionRefused => Failure::broken(format!("nothing listens at {}", self.0)),
            _ => Failure::broken(format!("cannot send to {}: {error}", self.0)),
        }
    }
}

impl Destination for Datagrams {
    fn name(&self) -> String {
        self.0.to_string()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Sender { socket: self.open().map_err(|error| self.failure(error))?, to: self, is_heard: false }))
    }
}

struct Sender<'a> {
    socket: UdpSocket,
    to: &'a Datagrams,
    /// Whether a datagram has gone without coming back as undeliverable.
    is_heard: bool,
}

impl Sender<'_> {
    /// An error may be news of the datagram before, which nothing can send again.
    fn send_one(&mut self, line: &[u8]) -> io::Result<()> {
        self.socket.send(line)?;
        if !self.is_heard {
            std::thread::sleep(ECHO_TIME);
        }
        self.socket.take_error()?.map_or(Ok(()), Err)
    }
}

impl Channel for Sender<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], _: &Dispatch) -> Result<usize, Failure> {
        let mut sent = 0;
        for line in parcels.iter().map(Parcel::framed) {
            if line.len() > LARGEST_DATAGRAM {
                break;
            }
            let result = self.send_one(&line);
            self.is_heard = result.is_ok();
            match result {
                Ok(()) => sent += 1,
                Err(_) if sent > 0 => break,
                Err(error) => return Err(self.to.failure(error)),
            }
        }
        match sent {
            0 => Err(Failure::Refused(format!("a datagram holds at most {LARGEST_DATAGRAM} bytes"), 1)),
            _ => Ok(sent),
        }
    }

    fn is_connected(&self) -> bool {
        false
    }
}
