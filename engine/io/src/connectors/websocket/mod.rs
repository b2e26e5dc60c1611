//! The `websocket` source and sink, and the connection that both use.

mod sink;
mod source;

use std::time::Instant;

pub use sink::WebSocketSink;
pub use source::WebSocketSource;
use tungstenite::{
    Error, HandshakeError, Message, WebSocket, client::IntoClientRequest, handshake::HandshakeRole, http::HeaderMap,
    protocol::WebSocketConfig,
};
use weir_node::LinkError;

use super::{
    Setup, Tls,
    http::{Access, Headers},
    net::{PATIENCE, Remote, Socket, WebUrl, is_timeout},
};

fn limited_to(most_bytes: usize) -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().max_message_size(Some(most_bytes)).max_frame_size(Some(most_bytes)))
}

fn shake_hands<R: HandshakeRole>(
    mut attempt: Result<R::FinalResult, HandshakeError<R>>,
    should_stop: impl Fn() -> bool,
) -> Result<R::FinalResult, Error> {
    let began = Instant::now();
    loop {
        attempt = match attempt {
            Ok(done) => return Ok(done),
            Err(HandshakeError::Interrupted(half)) if began.elapsed() < PATIENCE && !should_stop() => half.handshake(),
            Err(HandshakeError::Interrupted(_)) => {
                return Err(std::io::Error::other("the handshake takes too long").into());
            }
            Err(HandshakeError::Failure(error)) => return Err(error),
        };
    }
}

/// A server's URL, and how to log in to it.
struct Site {
    remote: Remote,
    url: WebUrl,
    headers: HeaderMap,
}

impl Site {
    fn of(setup: &mut Setup<'_, '_>, written: &str, access: &Access, headers: &Headers, tls: &Tls) -> Option<Site> {
        let url = WebUrl::of(setup, written, "ws");
        let url = url.filter(|url| access.check_cleartext(setup, (url, written), headers, &[]).is_some());
        let headers = access.headers(setup, url.as_ref(), headers);
        let url = url?;
        let remote = Remote { address: url.address.clone(), trust: tls.for_scheme(setup, url.is_secure)? };
        Some(Site { remote, url, headers: headers? })
    }

    fn connect(&self, most_bytes: usize, should_stop: impl Fn() -> bool) -> Result<Connection, LinkError> {
        let failure = |error: Error| {
            let story = format!("cannot connect to {}: {error}", self.remote.address);
            let is_denied = matches!(&error, Error::Http(answer)
                if matches!(answer.status().as_u16(), 401 | 403) && !answer.headers().contains_key("retry-after"));
            if is_denied { LinkError::Fatal(story) } else { LinkError::Broken(story) }
        };
        let mut request = (&self.url.uri).into_client_request().map_err(failure)?;
        request.headers_mut().extend(self.headers.clone());
        let attempt = tungstenite::client::client_with_config(
            request,
            self.remote.connect(&should_stop)?,
            limited_to(most_bytes),
        );
        Ok(Connection::new(shake_hands(attempt, should_stop).map_err(failure)?.0))
    }
}

/// Its errors say only what went wrong, not with whom.
struct Connection {
    socket: WebSocket<Socket>,
    heard: Instant,
    pinged: Option<Instant>,
}

impl Connection {
    fn new(socket: WebSocket<Socket>) -> Connection {
        Connection { socket, heard: Instant::now(), pinged: None }
    }

    /// The next message, if one is at hand or, with `waits`, comes within a turn. A silent peer is pinged.
    fn read(&mut self, waits: bool) -> Result<Option<Message>, Error> {
        self.socket.get_ref().set_waiting(waits)?;
        match self.socket.read() {
            Ok(message) => {
                self.heard = Instant::now();
                self.pinged = None;
                Ok(Some(message))
            }
            Err(Error::Io(error)) if is_timeout(&error) => match self.pinged {
                Some(pinged) if pinged.elapsed() > PATIENCE => Err(std::io::Error::other("it does not answer").into()),
                None if self.heard.elapsed() > PATIENCE => {
                    self.pinged = Some(Instant::now());
                    self.write([Message::Ping(Default::default())], || true).map(|()| None)
                }
                _ => Ok(None),
            },
            Err(error) => Err(error),
        }
    }

    fn write(
        &mut self,
        messages: impl IntoIterator<Item = Message>,
        should_stop: impl Fn() -> bool,
    ) -> Result<(), Error> {
        self.socket.get_ref().set_waiting(true)?;
        // A message whose writing times out is kept, and goes with the next flush.
        for message in messages {
            if !is_done(self.socket.write(message))? {
                self.flush(&should_stop)?;
            }
        }
        self.flush(&should_stop)
    }

    fn flush(&mut self, should_stop: impl Fn() -> bool) -> Result<(), Error> {
        while !is_done(self.socket.flush())? {
            if should_stop() {
                return Err(std::io::Error::other("it reads too slowly").into());
            }
        }
        Ok(())
    }
}

fn is_done(written: Result<(), Error>) -> Result<bool, Error> {
    match written {
        Err(Error::Io(error)) if is_timeout(&error) => Ok(false),
        other => other.map(|()| true),
    }
}
