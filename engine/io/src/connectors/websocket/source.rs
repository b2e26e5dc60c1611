//! The `websocket` source.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::Deserialize;
use tungstenite::{
    Error, Message,
    handshake::server::{Callback, ErrorResponse, Request, Response},
    protocol::{CloseFrame, frame::coding::CloseCode},
};
use weir_formats::Transcript;
use weir_node::{Behaviour, Build, Category, Kind, LinkError, Takes, setting::ConnectionText};

use super::{Connection, Site, limited_to, shake_hands};
use crate::{
    connectors::{
        Setup,
        http::{Access, Guard, Headers},
        net::{Budget, Listening, Metered, Server},
        receiving::{PARTING_TIME, Receiver, Receiving, Reception},
        shown_url,
    },
    sources::ordering,
};

const MOST_AT_ONCE: usize = 16_384;
/// Each of a listener's many connections has a buffer of this size.
const READ_BYTES: usize = 8 << 10;
/// A server that closes with a complaint sooner than this has refused the connection rather than served it.
const SHORTEST_SERVICE: Duration = Duration::from_secs(60);

/// Receives the messages of a WebSocket.
///
/// It connects to a server, or listens for clients. Each message is read by itself, and may hold one record or several.
#[derive(Deserialize, JsonSchema)]
pub struct WebSocketSource {
    /// The `ws://` or `wss://` URL to connect to.
    url: Option<ConnectionText>,
    /// In place of `url`, where to listen: a port, which is on loopback, or `host:port`.
    #[schemars(title = "Or listen on")]
    listen: Option<ConnectionText>,
    /// For `url`: messages to send on each connecting, such as a subscription.
    #[serde(default)]
    #[schemars(title = "Send on connecting")]
    send: Vec<ConnectionText>,
    /// For `url`: further headers to send.
    #[serde(default)]
    #[schemars(extend("x-group" = "Login"))]
    headers: Headers,
    #[serde(flatten)]
    access: Access,
    /// Add the sender's address, under this name.
    #[schemars(title = "Sender field", extend("x-group" = "Added fields"))]
    peer_field: Option<String>,
    #[serde(flatten)]
    receiving: Receiving,
    #[serde(flatten)]
    listening: Listening,
}

impl Kind for WebSocketSource {
    const NAME: &'static str = "websocket";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "arrows-left-right";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "trades: {kind: websocket, url: 'wss://feed.example/trades', time: ts}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(match (&self.url, &self.listen) {
            (Some(url), _) => shown_url(url),
            (None, listen) => format!("WebSocket on {}", listen.as_deref().unwrap_or("?")),
        })
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let end = match (&self.url, &self.listen) {
            (Some(url), None) => {
                let site = Site::of(&mut setup, url, &self.access, &self.headers, &self.listening.tls);
                let site = site.filter(|site| {
                    self.access.check_cleartext(&mut setup, (&site.url, url), &self.headers, &self.send).is_some()
                });
                let greeting = |(index, text): (usize, &ConnectionText)| Some(setup.text(("send", index), text)?.real);
                let greetings = self.send.iter().enumerate().map(greeting).collect::<Option<_>>();
                site.zip(greetings).map(|(site, greetings)| End::Connects(Box::new(site), greetings))
            }
            (None, Some(listen)) => {
                setup.only_for("url", [("send", !self.send.is_empty()), ("headers", !self.headers.is_empty())]);
                let server = self.listening.server(&mut setup, listen);
                let guard = self.access.guard(&mut setup, server.as_ref());
                server.zip(guard).map(|(server, guard)| End::Listens(Box::new(server), guard))
            }
            _ => setup.refuse("url", "give one of `url` and `listen`"),
        };
        self.receiving.source(setup, end.map(|end| Messages { end, peer_field: self.peer_field }))
    }
}

enum End {
    Connects(Box<Site>, Vec<String>),
    Listens(Box<Server>, Guard),
}

struct Messages {
    end: End,
    peer_field: Option<String>,
}

impl Callback for &Guard {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let Err((status, why)) = self.admit(request.headers()) else { return Ok(response) };
        let mut refusal = ErrorResponse::new(Some(why.to_owned()));
        *refusal.status_mut() = status;
        Err(refusal)
    }
}

impl Receiver for Messages {
    const CAN_BE_REFUSED: bool = true;
    const GETS_REPEATS: bool = false;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        match &self.end {
            End::Connects(site, greetings) => self.follow(site, greetings, to),
            End::Listens(server, guard) => server.serve(to, |socket, visit| {
                if visit.is_turned_away {
                    return Ok(());
                }
                let config = limited_to(to.most_bytes).map(|config| config.read_buffer_size(READ_BYTES));
                let attempt = tungstenite::accept_hdr_with_config(socket, guard, config);
                let socket = shake_hands(attempt, || to.inlet.is_closed() || visit.has_overstayed())
                    .map_err(|error| LinkError::Broken(error.to_string()))?;
                match self.read(Connection::new(socket), &visit.peer.to_string(), visit.budget, to, || {})? {
                    Ending::Closed(frame) if !is_complaint(&frame) => Ok(()),
                    ending => Err(LinkError::Broken(ending.to_string())),
                }
            }),
        }
    }
}

/// What ended a connection.
enum Ending {
    /// The other side did, perhaps with a code and a reason.
    Closed(Option<CloseFrame>),
    Failed(Error),
}

fn is_complaint(frame: &Option<CloseFrame>) -> bool {
    frame.as_ref().is_some_and(|frame| !matches!(frame.code, CloseCode::Normal | CloseCode::Away | CloseCode::Restart))
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Ending::Failed(error) => error.fmt(f),
            Ending::Closed(None) => f.write_str("the other side closed it"),
            Ending::Closed(Some(CloseFrame { code, reason })) => {
                let reason = reason.replace(char::is_control, " ");
                write!(
                    f,
                    "the other side closed it with code {code}{}{reason}",
                    if reason.is_empty() { "" } else { ": " }
                )
            }
        }
    }
}

impl Messages {
    fn follow(&self, site: &Site, greetings: &[String], to: &Reception<'_>) -> Result<(), LinkError> {
        let is_closed = || to.inlet.is_closed();
        let address = &site.remote.address;
        let mut connection = site.connect(to.most_bytes, is_closed)?;
        connection.write(greetings.iter().map(Message::text), is_closed).map_err(|error| site.remote.lost(error))?;
        let began = Instant::now();
        let say_up = || to.up(format!("connected to {address}"));
        let ending = self.read(connection, &address.to_string(), &Arc::default(), to, say_up)?;
        let lost = site.remote.lost(&ending);
        if matches!(&ending, Ending::Closed(frame) if is_complaint(frame)) && began.elapsed() < SHORTEST_SERVICE {
            // The waits between attempts grow for as long as the link is down.
            to.down(lost.to_string());
        }
        Err(lost)
    }

    /// Calls `on_settled` once the connection has lasted beyond its first turn.
    fn read(
        &self,
        mut connection: Connection,
        peer: &str,
        budget: &Arc<Budget>,
        to: &Reception<'_>,
        on_settled: impl FnOnce(),
    ) -> Result<Ending, LinkError> {
        let mut out = Metered::new(to, budget);
        let labels = [(&self.peer_field, peer.into())];
        let mut on_settled = Some(on_settled);
        let mut parting: Option<Instant> = None;
        while parting.is_none_or(|since| since.elapsed() < PARTING_TIME) {
            if parting.is_none() && to.inlet.is_closed() {
                // What the other side has sent before it answers this is still read.
                parting = Some(Instant::now());
                let goodbye = CloseFrame { code: CloseCode::Away, reason: Default::default() };
                _ = connection.write([Message::Close(Some(goodbye))], || true);
            }
            for count in 0..MOST_AT_ONCE {
                match connection.read(count == 0) {
                    Ok(Some(message @ (Message::Text(_) | Message::Binary(_)))) => {
                        out.add_message(&message.into_data(), &labels)?;
                        connection.socket.get_mut().holds_only(0);
                    }
                    Ok(Some(Message::Close(frame))) => {
                        out.deliver()?;
                        // The answer tells the sender that all before it has arrived.
                        _ = connection.flush(|| true);
                        return Ok(Ending::Closed(frame));
                    }
                    // So does the answer to a ping, which goes out with the next read.
                    Ok(_) => break,
                    Err(error) => {
                        if let Error::Capacity(_) = error {
                            out.add(Transcript::of_too_long(b"", to.most_bytes))?;
                        }
                        return out.deliver().map(|()| Ending::Failed(error));
                    }
                }
                if out.is_full() {
                    break;
                }
            }
            on_settled.take().into_iter().for_each(|call| call());
            out.deliver()?;
        }
        Err(LinkError::Closed)
    }
}
