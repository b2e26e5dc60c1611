//! The `tcp` source.

use std::time::Instant;

use schemars::JsonSchema;
use serde::Deserialize;

use super::counted::{Counted, is_counted};
use crate::{
    formats::{StreamTranscriber, Transcript},
    kinds::{
        connectors::{
            Setup,
            net::{Address, Listening, Remote, Server, Socket},
            receiving::{DELIVERY_BYTES, Gathered, Receiver, Receiving, Reception},
            shown_url,
        },
        sources::ordering,
    },
    node::{Behaviour, Build, Category, Kind, LinkError, Takes, setting::ConnectionText},
};

/// Receives lines or syslog over TCP.
///
/// It listens, or connects to a server that sends. Each connection is a stream of its own, whose format is detected
/// from its first lines, so each may start with a CSV header.
#[derive(Deserialize, JsonSchema)]
pub struct TcpSource {
    /// Where to listen: a port, which is on loopback, or `host:port`, such as `0.0.0.0:5140` for every network.
    listen: Option<ConnectionText>,
    /// In place of `listen`: the `host:port` to connect to.
    address: Option<ConnectionText>,
    /// Where a record ends.
    #[serde(default)]
    #[schemars(extend("default" = "auto"))]
    framing: Framing,
    /// Add the sender's address, under this name.
    peer_field: Option<String>,
    #[serde(flatten)]
    receiving: Receiving,
    #[serde(flatten)]
    listening: Listening,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Framing {
    /// Counted if the connection starts with a length and a syslog priority, and else lines.
    #[default]
    Auto,
    /// At a line end.
    Lines,
    /// After as many bytes as the number before it says, as in syslog's octet counting.
    Counted,
}

impl Kind for TcpSource {
    const NAME: &'static str = "tcp";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "plugs-connected";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "logs: {kind: tcp, listen: 5140, format: syslog}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(match (&self.listen, &self.address) {
            (None, Some(address)) => format!("TCP from {}", shown_url(address)),
            (listen, _) => format!("TCP on {}", listen.as_deref().unwrap_or("?")),
        })
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let end = match (&self.listen, &self.address) {
            (Some(listen), None) => self.listening.server(&mut setup, listen).map(End::Listens),
            (None, Some(address)) => {
                let (address, trust) =
                    (Address::of(&mut setup, "address", address), self.listening.tls.client(&mut setup, false));
                address.zip(trust).map(|(address, trust)| End::Connects(Remote { address, trust }))
            }
            _ => setup.refuse("listen", "give either `listen` or the `address` to connect to"),
        };
        self.receiving.source(setup, end.map(|end| Tcp { end, framing: self.framing, peer_field: self.peer_field }))
    }
}

enum End {
    Listens(Server),
    Connects(Remote),
}

struct Tcp {
    end: End,
    framing: Framing,
    peer_field: Option<String>,
}

impl Receiver for Tcp {
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let remote = match &self.end {
            End::Listens(server) => return server.serve(to, |socket, peer| self.read(socket, &peer.to_string(), to)),
            End::Connects(remote) => remote,
        };
        let socket = remote.connect(|| to.inlet.is_closed())?;
        to.up(format!("connected to {}", remote.address));
        match self.read(socket, &remote.address.to_string(), to) {
            Ok(()) => Err(remote.lost("the other side closed it")),
            Err(LinkError::Broken(why)) => Err(remote.lost(why)),
            other => other,
        }
    }
}

impl Tcp {
    fn read(&self, mut socket: Socket, peer: &str, to: &Reception<'_>) -> Result<(), LinkError> {
        let mut cutter = match self.framing {
            Framing::Auto => Cutter::Undecided(Vec::new()),
            Framing::Lines => Cutter::Lines(Box::new(to.stream(None))),
            Framing::Counted => Cutter::Counted(Counted::default()),
        };
        let (mut buffer, mut heard) = (vec![0; DELIVERY_BYTES], None::<Instant>);
        loop {
            to.check_open()?;
            let has_more = matches!(&cutter, Cutter::Lines(stream) if stream.has_more());
            let read =
                if has_more { Ok(None) } else { socket.read_turn(&mut buffer).map_err(|error| error.to_string()) };
            let mut records = Vec::new();
            let result = read.clone().and_then(|read| match read {
                None if has_more => cutter.push(&[], to, &mut records),
                Some(0) => cutter.finish(to, &mut records),
                Some(count) => {
                    heard = Some(Instant::now());
                    cutter.push(&buffer[..count], to, &mut records)
                }
                None if heard.take_if(|at| at.elapsed() > StreamTranscriber::SETTLING_TIME).is_some() => {
                    cutter.settle(&mut records)
                }
                None => Ok(()),
            });
            if result.is_err() {
                records.extend(cutter.break_off(to));
            }
            let mut gathered = Gathered::default();
            for records in records {
                gathered.add(records.labelled([(&self.peer_field, peer.into())]), to)?;
            }
            gathered.deliver(to)?;
            if result.is_err() || read == Ok(Some(0)) {
                return result.map_err(LinkError::Broken);
            }
        }
    }
}

/// Cuts one connection into records.
enum Cutter {
    Undecided(Vec<u8>),
    Lines(Box<StreamTranscriber>),
    Counted(Counted),
}

impl Cutter {
    fn push(&mut self, bytes: &[u8], to: &Reception<'_>, out: &mut Vec<Transcript>) -> Result<(), String> {
        match self {
            Cutter::Lines(stream) => stream.push(bytes).map(|records| out.push(records)),
            Cutter::Counted(counted) => counted.push(bytes, to, out),
            Cutter::Undecided(start) => {
                start.extend_from_slice(bytes);
                let Some(is_counted) = is_counted(start) else { return Ok(()) };
                let start = std::mem::take(start);
                *self = if is_counted {
                    Cutter::Counted(Counted::default())
                } else {
                    Cutter::Lines(Box::new(to.stream(None)))
                };
                self.push(&start, to, out)
            }
        }
    }

    fn settle(&mut self, out: &mut Vec<Transcript>) -> Result<(), String> {
        if let Cutter::Lines(stream) = self {
            out.push(stream.settle()?);
        }
        Ok(())
    }

    fn finish(&mut self, to: &Reception<'_>, out: &mut Vec<Transcript>) -> Result<(), String> {
        out.extend(if let Cutter::Lines(stream) = self { Some(stream.finish()?) } else { self.break_off(to) });
        Ok(())
    }

    fn break_off(&mut self, to: &Reception<'_>) -> Option<Transcript> {
        match self {
            Cutter::Undecided(start) => Some(to.message(start)),
            Cutter::Lines(stream) => Some(stream.break_off()),
            Cutter::Counted(counted) => counted.break_off(),
        }
    }
}
