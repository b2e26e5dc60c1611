//! Connections for a protocol of Weir's own, which are encrypted unless they stay on this machine.

use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

use weir_node::{LinkError, Location};

use super::{Address, Listener, Owner, Remote, Socket, TURN, Trust};

const MOST_CONNECTIONS: usize = 64;

/// A connection whose reads and writes give up after a moment with `WouldBlock`, and can then be tried again.
pub struct Line(Socket);

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The protocol bounds its own messages, so they don't count against the listener's budget.
        self.0.holds_only(0);
        self.0.read(buffer)
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn location(path: &Path) -> Location {
    Location { path: path.to_owned(), shown: path.display().to_string(), is_secret: false }
}

struct Until(Arc<dyn Fn() -> bool + Send + Sync>);

impl Owner for Until {
    fn is_closed(&self) -> bool {
        self.0()
    }

    fn pause(&self, length: Duration) -> Result<(), LinkError> {
        thread::sleep(length.min(TURN));
        if self.is_closed() { Err(LinkError::Closed) } else { Ok(()) }
    }
}

/// Serves each connection on a thread of its own until `is_closed`, and gives the address that it listens on.
/// `identity` is the PEM files of a certificate and its key.
pub fn serve_lines(
    address: SocketAddr,
    identity: Option<(&Path, &Path)>,
    is_closed: Arc<dyn Fn() -> bool + Send + Sync>,
    talk: impl Fn(Line, SocketAddr) + Send + Sync + 'static,
) -> io::Result<SocketAddr> {
    if identity.is_none() && !address.ip().to_canonical().is_loopback() {
        return Err(io::Error::other("other machines can reach it, so it needs a certificate and its key for TLS"));
    }
    let identity = identity.map(|(certificate, key)| (location(certificate), location(key)));
    let tls = identity.map(|identity| Trust { authorities: None, identity: Some(identity) }.server_config());
    let listener = Listener::bind(&[address], tls.transpose().map_err(io::Error::other)?, MOST_CONNECTIONS)?;
    let bound = listener.address;
    let serve = move || {
        listener.serve(&Until(is_closed), &|socket, visit| {
            if !visit.is_turned_away {
                talk(Line(socket), visit.peer);
            }
            Ok(())
        })
    };
    thread::Builder::new().name("weir-control".to_owned()).spawn(serve).map(|_| bound)
}

/// Connects to `host:port`. With TLS it trusts the PEM file `authorities`, or else those of the system.
pub fn call(address: &str, uses_tls: bool, authorities: Option<&Path>) -> io::Result<Line> {
    let wrong = || io::Error::other(format!("`{address}` is not an address; write host:port"));
    let address = Address::parse(address, address, None).ok_or_else(wrong)?;
    if !uses_tls && !address.is_loopback() {
        return Err(io::Error::other("the token would cross the network in the clear; write weirs:// for TLS"));
    }
    let trust = uses_tls.then(|| Trust { authorities: authorities.map(location), identity: None });
    Remote { address, trust }.connect(|| false).map(Line).map_err(|error| io::Error::other(error.to_string()))
}
