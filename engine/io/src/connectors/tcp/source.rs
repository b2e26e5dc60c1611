//! The `tcp` source.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::Deserialize;
use weir_formats::{StreamTranscriber, Transcript};
use weir_node::{Behaviour, Build, Category, Kind, LinkError, Takes, setting::ConnectionText};

use super::counted::{Counted, is_counted};
use crate::{
    connectors::{
        Setup,
        net::{Address, Budget, Listening, Metered, Remote, Server, Socket},
        receiving::{DELIVERY_BYTES, Label, PARTING_TIME, Receiver, Receiving, Reception},
        shown_url,
    },
    sources::ordering,
};

/// How long a sender that is turned away is read, as it cannot be told which of its lines have arrived.
const DISMISSAL_TIME: Duration = Duration::from_secs(1);
/// A connection's buffer starts at this size and returns to it when it is quiet, as most connections are. For anything
/// larger, the allocator sets aside half a megabyte in each thread.
const LEAST_BUFFER_BYTES: usize = 4 << 10;

/// Receives lines or syslog over TCP.
///
/// It listens, or connects to a server that sends. Each connection is a stream of its own, whose format is detected
/// from its first lines, so each may start with a CSV header.
#[derive(Deserialize, JsonSchema)]
pub struct TcpSource {
    /// Where to listen: a port, which is on loopback, or `host:port`, such as `0.0.0.0:5140` for every network.
    #[schemars(title = "Listen on")]
    listen: Option<ConnectionText>,
    /// In place of `listen`: the `host:port` to connect to.
    #[schemars(title = "Or connect to")]
    address: Option<ConnectionText>,
    /// Where a record ends.
    #[serde(default)]
    #[schemars(extend("default" = "auto"))]
    framing: Framing,
    /// Add the sender's address, under this name.
    #[schemars(title = "Sender field", extend("x-group" = "Added fields"))]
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
                let address = Address::of(&mut setup, "address", address);
                let trust = self.listening.tls.client(&mut setup, false);
                address.zip(trust).map(|(address, trust)| End::Connects(Remote { address, trust }))
            }
            _ => setup.refuse("listen", "give one of `listen` and `address`"),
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
    const GETS_REPEATS: bool = false;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let remote = match &self.end {
            End::Listens(server) => {
                return server.serve(to, |socket, visit| {
                    let deadline = visit.is_turned_away.then(|| Instant::now() + DISMISSAL_TIME);
                    self.read(socket, &visit.peer.to_string(), deadline, visit.budget, to)
                });
            }
            End::Connects(remote) => remote,
        };
        let socket = remote.connect(|| to.inlet.is_closed())?;
        to.up(format!("connected to {}", remote.address));
        match self.read(socket, &remote.address.to_string(), None, &Arc::default(), to) {
            Ok(()) => Err(remote.lost("the other side closed it")),
            Err(LinkError::Broken(why)) => Err(remote.lost(why)),
            other => other,
        }
    }
}

impl Tcp {
    /// With a `deadline`, it reads only what the sender has ready, and for no longer than that.
    fn read(
        &self,
        mut socket: Socket,
        peer: &str,
        mut deadline: Option<Instant>,
        budget: &Arc<Budget>,
        to: &Reception<'_>,
    ) -> Result<(), LinkError> {
        let cut = match self.framing {
            Framing::Auto => Cut::Undecided(Vec::new()),
            Framing::Lines => Cut::Lines(Box::new(to.stream(None))),
            Framing::Counted => Cut::Counted(Counted::default()),
        };
        let mut cutter = Cutter { cut, labels: [(&self.peer_field, peer.into())], out: Metered::new(to, budget), to };
        let mut buffer = vec![0; LEAST_BUFFER_BYTES];
        let mut heard = None::<Instant>;
        let mut is_reading_on = false;
        loop {
            if deadline.is_none() && to.inlet.is_closed() {
                deadline = Some(Instant::now() + PARTING_TIME);
                _ = socket.set_waiting(false);
            }
            let read = socket.read_turn(&mut buffer).map_err(|error| LinkError::Broken(error.to_string()));
            let result = read.clone().and_then(|read| match read {
                Some(0) => cutter.finish(),
                Some(count) => {
                    heard = Some(Instant::now());
                    cutter.push(&buffer[..count])
                }
                None if heard.take_if(|at| at.elapsed() > StreamTranscriber::SETTLING_TIME).is_some() => {
                    cutter.settle()
                }
                None => Ok(()),
            });
            let is_dismissed = deadline.is_some_and(|deadline| read == Ok(None) || Instant::now() > deadline);
            if result.is_err() || is_dismissed {
                cutter.break_off()?;
            }
            // After a full read more has likely arrived, which can share the delivery if it is not waited for.
            let reads_on = result.is_ok() && deadline.is_none() && read == Ok(Some(DELIVERY_BYTES));
            let has_waited = !std::mem::replace(&mut is_reading_on, reads_on);
            if !reads_on || socket.set_waiting(false).is_err() {
                cutter.out.deliver()?;
            }
            if !reads_on && deadline.is_none() {
                _ = socket.set_waiting(true);
            }
            socket.holds_only(cutter.held_bytes());
            match read {
                _ if result.is_err() || is_dismissed => return result,
                Ok(Some(0)) => return Ok(()),
                Ok(Some(count)) if count == buffer.len() => buffer.resize((4 * count).min(DELIVERY_BYTES), 0),
                Ok(None) if has_waited && buffer.len() > LEAST_BUFFER_BYTES => buffer = vec![0; LEAST_BUFFER_BYTES],
                _ => {}
            }
        }
    }
}

/// Cuts one connection into records.
struct Cutter<'a> {
    cut: Cut,
    labels: [Label<'a>; 1],
    out: Metered<'a>,
    to: &'a Reception<'a>,
}

enum Cut {
    Undecided(Vec<u8>),
    Lines(Box<StreamTranscriber>),
    Counted(Counted),
}

impl Cutter<'_> {
    fn held_bytes(&self) -> usize {
        match &self.cut {
            Cut::Undecided(start) => start.len(),
            Cut::Lines(stream) => stream.held_bytes(),
            Cut::Counted(counted) => counted.held_bytes(),
        }
    }

    /// Adds the records that one step of a stream of lines gives, and those that it had no room for.
    fn step(
        &mut self,
        step: impl FnOnce(&mut StreamTranscriber) -> Result<Transcript, String>,
    ) -> Result<(), LinkError> {
        let Cut::Lines(stream) = &mut self.cut else { return Ok(()) };
        self.out.reserve_piece()?;
        let mut records = step(stream);
        loop {
            self.out.add(records.map_err(LinkError::Broken)?.labelled(self.labels.clone()))?;
            if !stream.has_more() {
                return Ok(());
            }
            self.out.reserve_piece()?;
            records = stream.push(&[]);
        }
    }

    fn push(&mut self, bytes: &[u8]) -> Result<(), LinkError> {
        match &mut self.cut {
            Cut::Lines(_) => self.step(|stream| stream.push(bytes)),
            Cut::Counted(counted) => {
                counted.push(bytes, self.to.most_bytes, |message| self.out.add_message(message, &self.labels))
            }
            Cut::Undecided(start) => {
                start.extend_from_slice(bytes);
                let Some(is_counted) = is_counted(start) else { return Ok(()) };
                let start = std::mem::take(start);
                self.cut = if is_counted {
                    Cut::Counted(Counted::default())
                } else {
                    Cut::Lines(Box::new(self.to.stream(None)))
                };
                self.push(&start)
            }
        }
    }

    fn settle(&mut self) -> Result<(), LinkError> {
        self.step(StreamTranscriber::settle)
    }

    fn finish(&mut self) -> Result<(), LinkError> {
        if let Cut::Lines(_) = self.cut { self.step(StreamTranscriber::finish) } else { self.break_off() }
    }

    fn break_off(&mut self) -> Result<(), LinkError> {
        match &mut self.cut {
            Cut::Undecided(start) => self.out.add_message(&std::mem::take(start), &self.labels),
            Cut::Lines(_) => self.step(|stream| Ok(stream.break_off())),
            Cut::Counted(counted) => counted.break_off().map_or(Ok(()), |half| self.out.add(half)),
        }
    }
}
