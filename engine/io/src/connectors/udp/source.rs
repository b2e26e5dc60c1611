//! The `udp` source.

use std::{io::ErrorKind, net::UdpSocket, time::Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use socket2::SockRef;
use weir_node::{Behaviour, Build, Category, Kind, LinkError, Takes, setting::ConnectionText};

use super::drops::Drops;
use crate::{
    connectors::{
        Setup,
        net::{Address, TURN, bind, is_timeout},
        receiving::{Gathered, PARTING_TIME, Receiver, Receiving, Reception},
    },
    sources::ordering,
};

/// Asked of the system, which may grant less. It holds what comes while a delivery is under way.
const BUFFER_BYTES: usize = 8 << 20;
const MOST_AT_ONCE: usize = 4096;

/// Receives datagrams, such as syslog's.
///
/// Each is read by itself, and may hold one record or several. UDP cannot make a sender wait, so the system drops
/// what comes while the pipeline is far behind.
#[derive(Deserialize, JsonSchema)]
pub struct UdpSource {
    /// Where to listen: a port, which is on loopback, or `host:port`, such as `0.0.0.0:514` for every network.
    #[schemars(title = "Listen on")]
    listen: ConnectionText,
    /// Add the sender's address, under this name.
    #[schemars(title = "Sender field", extend("x-group" = "Added fields"))]
    peer_field: Option<String>,
    #[serde(flatten)]
    receiving: Receiving,
}

impl Kind for UdpSource {
    const NAME: &'static str = "udp";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "broadcast";
    const SEARCH_WORDS: &'static str = "syslog";
    const TAKES: Takes = Takes::Nothing;
    const LISTENS_ON: &'static str = "udp";
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "logs: {kind: udp, listen: 5140, format: syslog}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(format_args!("UDP on {}", self.listen))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let address = Address::of(&mut setup, "listen", &self.listen);
        self.receiving.source(setup, address.map(|address| Udp { address, peer_field: self.peer_field }))
    }
}

struct Udp {
    address: Address,
    peer_field: Option<String>,
}

impl Receiver for Udp {
    const GETS_REPEATS: bool = false;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let (own, socket) = bind(&self.address, to, |addresses| {
            let socket = UdpSocket::bind(addresses)?;
            _ = SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
            socket.set_read_timeout(Some(TURN))?;
            Ok((socket.local_addr()?, socket))
        })?;
        let broken = |error| LinkError::Broken(format!("cannot receive on {}: {error}", self.address));
        let mut buffer = vec![0; 1 << 16];
        let mut gathered = Gathered::default();
        let mut drops = Drops::at(own);
        let mut parting: Option<Instant> = None;
        while parting.is_none_or(|since| since.elapsed() < PARTING_TIME) {
            parting = parting.or_else(|| to.inlet.is_closed().then(Instant::now));
            if let Some(count) = drops.news() {
                let advice = "on Linux, `net.core.rmem_max` bounds the buffer";
                to.warn(format!("the system dropped {count} datagrams that came faster than they were read; {advice}"));
            }
            for count in 0..MOST_AT_ONCE {
                // Only the first is waited for.
                if count < 2 {
                    socket.set_nonblocking(count == 1).map_err(broken)?;
                }
                match socket.recv_from(&mut buffer) {
                    Ok((length, peer)) => {
                        let peer = self.peer_field.as_ref().map(|_| peer.to_string());
                        let labels = [(&self.peer_field, peer.into())];
                        gathered.add(to.labelled(to.message(&buffer[..length]), &labels), to)?;
                    }
                    Err(error) if is_timeout(&error) || error.kind() == ErrorKind::ConnectionReset => break,
                    Err(error) => return gathered.deliver(to).and(Err(broken(error))),
                }
                if gathered.is_full() {
                    break;
                }
            }
            gathered.deliver(to)?;
        }
        Err(LinkError::Closed)
    }
}
