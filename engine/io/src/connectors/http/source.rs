//! The `http` source.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::event::time::MINUTE;
use weir_node::{
    Behaviour, Build, Category, Kind, Takes,
    setting::{ConnectionText, Duration},
};

use super::{Access, Headers, client::Client, poll::Poller, receive::Endpoint};
use crate::{
    connectors::{
        Setup,
        net::{Listening, WebUrl},
        receiving::Receiving,
        shown_url,
    },
    sources::ordering,
};

/// Receives events that are posted to it, or polls a URL.
///
/// A body may be one JSON object, a list of them, or lines in any text format, also compressed. A post is answered
/// once its events are in the journal.
#[derive(Deserialize, JsonSchema)]
pub struct HttpSource {
    /// Where to listen: a port, which is on loopback, or `host:port`, such as `0.0.0.0:8080` for every network.
    #[schemars(title = "Listen on")]
    listen: Option<ConnectionText>,
    /// In place of `listen`: the URL to poll. If it answers with server-sent events, they are read as they come.
    #[schemars(title = "Or poll a URL")]
    url: Option<ConnectionText>,
    /// For `url`: how often to ask. By default every minute.
    #[schemars(title = "Poll every")]
    every: Option<Duration>,
    /// For `url`: give the events of every answer, also of one that is the same as the last.
    #[serde(default)]
    keep_repeats: bool,
    /// For server-sent events: add each one's type, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    event_field: Option<String>,
    /// For server-sent events: add each one's id, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    id_field: Option<String>,
    /// For `url`: further headers to send.
    #[serde(default)]
    #[schemars(extend("x-group" = "Login"))]
    headers: Headers,
    #[serde(flatten)]
    access: Access,
    /// For `listen`: add the sender's address, under this name.
    #[schemars(title = "Sender field", extend("x-group" = "Added fields"))]
    peer_field: Option<String>,
    /// For `listen`: add the path that was posted to, under this name.
    #[schemars(extend("x-group" = "Added fields"))]
    path_field: Option<String>,
    #[serde(flatten)]
    receiving: Receiving,
    #[serde(flatten)]
    listening: Listening,
}

impl Kind for HttpSource {
    const NAME: &'static str = "http";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "globe";
    const SEARCH_WORDS: &'static str = "poll webhook rest api sse";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = ordering::PORTS;
    const EXAMPLE: &'static str = "posted: {kind: http, listen: 8080, time: ts}";

    fn summary(&self) -> String {
        self.receiving.reading.summary(match (&self.listen, &self.url) {
            (None, Some(url)) => format!("Poll {}", shown_url(url)),
            (listen, _) => format!("HTTP on {}", listen.as_deref().unwrap_or("?")),
        })
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        match (&self.listen, &self.url) {
            (None, Some(url)) => {
                setup.only_for(
                    "listen",
                    [("peer_field", self.peer_field.is_some()), ("path_field", self.path_field.is_some())],
                );
                let poller = self.poller(&mut setup, url);
                self.receiving.source(setup, poller)
            }
            (Some(listen), None) => {
                setup.only_for(
                    "url",
                    [
                        ("every", self.every.is_some()),
                        ("keep_repeats", self.keep_repeats),
                        ("event_field", self.event_field.is_some()),
                        ("id_field", self.id_field.is_some()),
                        ("headers", !self.headers.is_empty()),
                    ],
                );
                let server = self.listening.server(&mut setup, listen);
                let guard = self.access.guard(&mut setup, server.as_ref());
                let peer_field = self.peer_field;
                let path_field = self.path_field;
                let endpoint =
                    server.zip(guard).map(|(server, guard)| Endpoint { server, guard, peer_field, path_field });
                self.receiving.source(setup, endpoint)
            }
            _ => {
                let neither: Option<Poller> = setup.refuse("listen", "give one of `listen` and `url`");
                self.receiving.source(setup, neither)
            }
        }
    }
}

impl HttpSource {
    fn poller(&self, setup: &mut Setup<'_, '_>, written: &str) -> Option<Poller> {
        let url = WebUrl::of(setup, written, "http");
        let every = setup.duration("every", self.every.unwrap_or(Duration(MINUTE)));
        let headers = self.access.headers(setup, url.as_ref(), &self.headers);
        let url = url?;
        self.access.check_cleartext(setup, (&url, written), &self.headers, &[])?;
        let trust = self.listening.tls.for_scheme(setup, url.is_secure)?;
        Some(Poller {
            client: Client { url, trust, headers: headers? },
            every: every?,
            keeps_repeats: self.keep_repeats,
            event_field: self.event_field.clone(),
            id_field: self.id_field.clone(),
        })
    }
}
