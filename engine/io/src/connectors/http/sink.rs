//! The `http` sink.

use std::{error::Error, io::Read};

use super::services::Service;
use crate::message::{Body, Escape};
use schemars::JsonSchema;
use serde::Deserialize;
use ureq::{
    Agent,
    http::{HeaderName, Method, Request},
};
use weir_core::{event::time_text::shortened, fault::did_you_mean};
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

const LAYOUTS: [&str; 3] = ["jsonl", "list", "object"];
const JSON: &str = "application/json";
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
    /// How events are put into a request: `jsonl` for a JSON object a line, `list` for a JSON list of them, or `object`
    /// for one object, as most webhooks want. Anything else is a template for one request per event: text in which
    /// `{expression}` stands for a value, or a map or a list that is written as JSON.
    #[schemars(extend("type" = ["string", "number", "boolean", "object", "array", "null"], "format" = "template"))]
    #[schemars(extend("default" = "jsonl", "examples" = LAYOUTS))]
    body: Option<serde_json::Value>,
    /// How values are escaped in a template. By default JSON, forms and markup are recognised, and text stays as it is.
    #[schemars(title = "Escape values as", extend("x-when" = {"body": true}))]
    escape: Option<Escape>,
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

/// What a request's body is.
pub(super) enum Payload {
    /// One JSON object a line.
    Jsonl,
    /// A JSON list of objects.
    List,
    /// One event's JSON or its template's text, of this media type.
    One(&'static str),
    Service(Service),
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
    const SEARCH_WORDS: &'static str = "webhook post form notify api";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str =
        "notify: {kind: http, from: events, url: 'https://hooks.example/users/{user}', body: object}";

    fn summary(&self) -> String {
        format!("Post to {}", shown_url(&self.url))
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let mut setup = Setup::new(cx);
        let payload = self.payload(&mut setup);
        let method = match self.method {
            Verb::Post => Method::POST,
            Verb::Put => Method::PUT,
            Verb::Patch => Method::PATCH,
        };
        let target = endpoint(&mut setup, &self.url, &self.headers, &self.access, &self.tls).zip(payload);
        let target =
            target.map(|((client, names, labels), payload)| (Poster { client, names, method, payload }, labels));
        self.sending.or_batches_of(100).sink(setup, target)
    }
}

impl HttpSink {
    fn payload(&mut self, setup: &mut Setup<'_, '_>) -> Option<Payload> {
        let word = self.body.as_ref().map_or(Some(LAYOUTS[0]), serde_json::Value::as_str).unwrap_or_default();
        // The checker leaves parameters in a template, and one may name the layout.
        let named = word.strip_prefix("${").and_then(|rest| setup.cx.params().get(rest.strip_suffix('}')?)?.as_str());
        let layout = match named.unwrap_or(word) {
            "jsonl" => Some(Payload::Jsonl),
            "list" => Some(Payload::List),
            "object" => Some(Payload::One(JSON)),
            // A misspelt layout would send that word in place of every event.
            word if self.escape.is_none()
                && word.len() > "off".len()
                && word.bytes().all(|byte| byte.is_ascii_lowercase()) =>
            {
                let help = did_you_mean(word, LAYOUTS).unwrap_or_else(|| format!("choose {}.", LAYOUTS.join(", ")));
                let help = format!("{help} To send this very word, set `escape: none`");
                setup.cx.error("body", format!("`{word}` is not a choice for `body`")).help(help);
                return None;
            }
            _ => None,
        };
        if layout.is_some() {
            if self.escape.is_some() {
                setup.cx.error("escape", "`escape` applies only where `body` is a template");
            }
            return layout;
        }
        let content_type = self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let named =
            [("json", Escape::Json), ("urlencoded", Escape::Form), ("xml", Escape::Html), ("html", Escape::Html)];
        let by_type = content_type
            .and_then(|(_, text)| named.into_iter().find(|(name, _)| text.contains(name) && !text.contains("ndjson")));
        let body = Body { body: self.body.take(), escape: self.escape.or(by_type.map(|(_, escape)| escape)) };
        let message = self.sending.add_body(setup, &body, Escape::None, content_type.is_none())?;
        Some(Payload::One(message.content_type()))
    }
}

/// A client for a URL and headers that may have fields in them. With it come the names of those headers, and the
/// templates: the URL's, and then each header's.
pub(super) fn endpoint(
    setup: &mut Setup<'_, '_>,
    written: &str,
    headers: &Headers,
    access: &Access,
    tls: &Tls,
) -> Option<(Client, Vec<HeaderName>, Vec<Template>)> {
    let header = |(name, text): (&String, &ConnectionText)| {
        let key = header_name(setup, name, text)?;
        let template = Template::parse(setup, ("headers", name), text, Place::Header)?;
        header_value(setup, name, &template.sample()).map(|_| (key, template))
    };
    let further: Vec<_> = headers.iter().map(header).collect();
    let shown = setup.url("url", written)?.shown;
    let template = Template::parse(setup, "url", written, Place::Url)?;
    // Even a path of plain words may be all that keeps strangers from a hook, so messages name only the server.
    let shown = path_of(&shown).map_or(&*shown, |path| &shown[..path.start]);
    if template.before_fields().is_some_and(|start| !split_login(start).2.contains(['/', '?'])) {
        return setup
            .refuse("url", "an event cannot choose the server; a field may stand only in the path or the query");
    }
    let url = WebUrl::parse(&template.sample(), shown, "http").map_or_else(|why| setup.refuse("url", why), Some)?;
    access.check_cleartext(setup, (&url, written), headers, &[])?;
    let headers = access.headers(setup, Some(&url), &Headers::new());
    let trust = tls.for_scheme(setup, url.is_secure);
    let (names, mut templates): (Vec<_>, Vec<_>) = further.into_iter().collect::<Option<_>>()?;
    templates.insert(0, template);
    Some((Client { url, trust: trust?, headers: headers? }, names, templates))
}

pub(super) struct Poster {
    pub client: Client,
    /// Of the headers whose values are each parcel's labels after its URL.
    pub names: Vec<HeaderName>,
    pub method: Method,
    pub payload: Payload,
}

impl Destination for Poster {
    fn name(&self) -> String {
        self.client.url.address.to_string()
    }

    fn connect(&self, _: &Dispatch) -> Result<Box<dyn Channel + '_>, Failure> {
        Ok(Box::new(Posting { agent: self.client.agent().map_err(Failure::broken)?, poster: self }))
    }

    fn preview(&self, parcel: &Parcel<'_>) -> Result<String, String> {
        match self.payload {
            // People read a chat message, and not the JSON around it.
            Payload::Service(Service::Slack | Service::Teams) => Ok(parcel.texts.join("\n").trim().to_owned()),
            _ => self.body(std::slice::from_ref(parcel), "the event's id").map(|(_, body)| body),
        }
    }
}

impl Poster {
    /// The media type and the text of a request. `id` is that of the first event.
    fn body(&self, parcels: &[Parcel<'_>], id: &str) -> Result<(&'static str, String), String> {
        let objects: Vec<&str> = parcels.iter().map(Parcel::payload).collect();
        Ok(match &self.payload {
            Payload::Jsonl => ("application/x-ndjson", objects.join("\n") + "\n"),
            Payload::List => (JSON, format!("[{}]", objects.join(","))),
            Payload::One(content_type) => (content_type, objects.concat()),
            Payload::Service(service) => (JSON, service.payload(&parcels[0], id)?),
        })
    }

    fn request(&self, parcels: &[Parcel<'_>], dispatch: &Dispatch) -> Result<Request<String>, Box<dyn Error>> {
        let id = dispatch.id(&parcels[0]);
        let (content_type, body) = self.body(parcels, &id)?;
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
        let count = if matches!(self.poster.payload, Payload::Jsonl | Payload::List) { alike.count() } else { 1 };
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
