//! The `http` sink.

use std::io::Read;

use schemars::JsonSchema;
use serde::Deserialize;
use ureq::{
    Agent,
    http::{HeaderName, Method, Request},
};
use weir_core::event::time_text::shortened;
use weir_node::{Behaviour, Build, Category, Kind, Takes, setting::ConnectionText};

use super::{
    Access, Headers,
    access::{header_name, header_value},
    client::{Client, asked_wait, is_misdirected, is_passing},
};
use crate::connectors::{
    Setup, Tls,
    hook_url::path_of,
    net::WebUrl,
    sending::{Channel, Destination, Dispatch, Failure, Parcel, Sending},
    setup::split_login,
    shown_url,
    template::{Place, Template},
};

/// An answer that is read to its end leaves the connection fit for the next request.
const ANSWER_BYTES: u64 = 64 << 10;

/// Posts events to a URL, in batches, and tries again until they are taken.
///
/// `{field}` in the URL or in a header stands for that field of the event, escaped. Only neighbouring events that agree
/// in these share a request.
#[derive(Deserialize, JsonSchema)]
pub struct HttpSink {
    /// Where to post.
    url: ConnectionText,
    /// How events are put into a request.
    #[serde(default)]
    #[schemars(extend("default" = "jsonl"))]
    body: BodyLayout,
    /// The request's method.
    #[serde(default)]
    #[schemars(extend("default" = "post"))]
    method: Verb,
    /// Further headers to send.
    #[serde(default)]
    headers: Headers,
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    sending: Sending,
    #[serde(flatten)]
    tls: Tls,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum BodyLayout {
    /// One JSON object a line.
    #[default]
    Jsonl,
    /// A JSON list of objects.
    List,
    /// One JSON object, so that each event has a request of its own, as most webhooks want.
    Object,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    #[default]
    Post,
    Put,
    Patch,
}

impl Kind for HttpSink {
    const NAME: &'static str = "http";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "globe";
    const SEARCH_WORDS: &'static str = "webhook post slack notify api";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "notify: {kind: http, from: events, url: 'https://hooks.example/users/{user}', body: object}";

    fn summary(&self) -> String {
        format!("Post to {}", shown_url(&self.url))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let target = self.poster(&mut setup);
        self.sending.or_batches_of(100).sink(setup, target)
    }
}

impl HttpSink {
    /// The templates are the URL's, and then each header's.
    fn poster(&self, setup: &mut Setup<'_, '_>) -> Option<(Poster, Vec<Template>)> {
        let header = |(name, text): (&String, &ConnectionText)| {
            let key = header_name(setup, name, text)?;
            let template = Template::parse(setup, ("headers", name), text, Place::Header)?;
            header_value(setup, name, &template.sample()).map(|_| (key, template))
        };
        let further: Vec<_> = self.headers.iter().map(header).collect();
        let shown = setup.url("url", &self.url)?.shown;
        let template = Template::parse(setup, "url", &self.url, Place::Url)?;
        // Even a path of plain words may be all that keeps strangers from a hook, so messages name only the server.
        let shown = path_of(&shown).map_or(&*shown, |path| &shown[..path.start]);
        if template.before_fields().is_some_and(|start| !split_login(start).2.contains(['/', '?'])) {
            return setup
                .refuse("url", "an event cannot choose the server; a field may stand only in the path or the query");
        }
        let url = WebUrl::parse(&template.sample(), shown, "http").map_or_else(|why| setup.refuse("url", why), Some)?;
        self.access.check_cleartext(setup, (&url, &self.url), &self.headers, &[])?;
        let headers = self.access.headers(setup, Some(&url), &Headers::new());
        let trust = self.tls.for_scheme(setup, url.is_secure);
        let (names, mut templates): (Vec<_>, Vec<_>) = further.into_iter().collect::<Option<_>>()?;
        templates.insert(0, template);
        let method = match self.method {
            Verb::Post => Method::POST,
            Verb::Put => Method::PUT,
            Verb::Patch => Method::PATCH,
        };
        Some((
            Poster { client: Client { url, trust: trust?, headers: headers? }, names, method, shape: self.body },
            templates,
        ))
    }
}

struct Poster {
    client: Client,
    /// Of the headers whose values are each parcel's labels after its URL.
    names: Vec<HeaderName>,
    method: Method,
    shape: BodyLayout,
}

impl Destination for Poster {
    fn name(&self) -> String {
        self.client.url.address.to_string()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Posting { agent: self.client.agent().map_err(Failure::broken)?, poster: self }))
    }
}

impl Poster {
    fn request(&self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<Request<String>, ureq::http::Error> {
        let objects: Vec<&str> = parcels.iter().map(|parcel| &*parcel.json).collect();
        let (content_type, body) = match self.shape {
            BodyLayout::Jsonl => ("application/x-ndjson", objects.join("\n") + "\n"),
            BodyLayout::List => ("application/json", format!("[{}]", objects.join(","))),
            BodyLayout::Object => ("application/json", objects.concat()),
        };
        let id = dispatch.id(&parcels[0]);
        let labels = &parcels[0].labels;
        let (scheme, _, place) = split_login(labels[0].trim());
        let mut request = Request::builder()
            .method(self.method.clone())
            .uri(format!("{scheme}{place}"))
            .header("content-type", content_type)
            .header("idempotency-key", format!("{id}+{}", parcels.len()))
            .header("weir-id", id)
            .body(body)?;
        request.headers_mut().extend(self.client.headers.clone());
        for (name, value) in self.names.iter().zip(&labels[1..]) {
            request.headers_mut().insert(name, value.parse()?);
        }
        Ok(request)
    }
}

struct Posting<'a> {
    agent: Agent,
    poster: &'a Poster,
}

impl Channel for Posting<'_> {
    fn send(&mut self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<usize, Failure> {
        let alike = parcels.iter().take_while(|parcel| parcel.labels == parcels[0].labels);
        let count = if self.poster.shape == BodyLayout::Object { 1 } else { alike.count() };
        let request =
            self.poster.request(&parcels[..count], dispatch).map_err(|error| Failure::Refused(error.to_string(), 1))?;
        let mut response =
            self.agent.run(request).map_err(|error| Failure::broken(self.poster.client.unreachable(error)))?;
        let status = response.status();
        let mut text = Vec::new();
        _ = response.body_mut().as_reader().take(ANSWER_BYTES).read_to_end(&mut text);
        let story = || format!("{} answers {status}", self.poster.name());
        // A server says these of one user or one body, and also of everything while its hook is switched off.
        let is_doubtful = matches!(status.as_u16(), 403 | 404 | 410);
        match status {
            _ if status.is_success() => Ok(count),
            // Some servers tell of a limit on the rate with a 403.
            _ if is_passing(status) || is_doubtful && asked_wait(&response).is_some() => {
                Err(Failure::Broken(story(), asked_wait(&response)))
            }
            _ if is_misdirected(status) && !is_doubtful => Err(Failure::Fatal(story())),
            _ => {
                // Hiding comes first, since shortening may cut a secret in two.
                let text = dispatch.hide(&String::from_utf8_lossy(&text)).replace(char::is_control, " ");
                let why = format!("{status} {}", shortened(text.trim())).trim_end().to_owned();
                Err(if is_doubtful {
                    Failure::Doubtful { story: story(), why, count }
                } else {
                    Failure::Refused(why, count)
                })
            }
        }
    }

    fn is_connected(&self) -> bool {
        false
    }
}
