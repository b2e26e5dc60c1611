//! A client of Confluent's schema registry, and of the others that have its interface.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request, StatusCode};
use weir_core::{event::time_text::shortened, pool::lock};
use weir_formats::Registered;
use weir_node::{
    Backoff,
    setting::{ConnectionText, FilePath},
};

use super::client::Client;
use crate::connectors::{
    Setup,
    net::{Trust, WebUrl, unless_stopped},
    receiving::Reception,
};

/// An id that the registry doesn't know is asked for again after this long.
const BETWEEN_ASKING: Duration = Duration::from_secs(30);
const MOST_REFERENCES: usize = 200;
const MOST_KEPT: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = weir_node::form::Group("Schema registry"))]
pub struct RegistrySettings {
    /// The URL of a schema registry, for messages that begin with a schema's id. A login goes in it, as
    /// `https://user:${env.NAME}@host`.
    #[schemars(title = "Registry URL")]
    registry: Option<ConnectionText>,
    /// A PEM file with the authorities to trust for the registry, in place of the system's.
    #[schemars(title = "Registry authority")]
    registry_ca: Option<FilePath>,
}

impl RegistrySettings {
    pub fn is_given(&self) -> bool {
        self.registry.is_some()
    }

    pub fn client(&self, setup: &mut Setup<'_, '_>) -> Option<Option<Arc<RegistryClient>>> {
        let authorities = setup.optional(&self.registry_ca, |setup, path| setup.path("registry_ca", path))?;
        setup.optional(&self.registry, |setup, written| {
            let filled = setup.url("registry", written)?;
            let url = WebUrl::parse(&filled.real, &filled.shown, "http")
                .map_or_else(|why| setup.refuse("registry", why), Some)?;
            if url.login.is_some() && !url.is_secure && !url.address.is_loopback() {
                return setup.refuse("registry", "this would send a login without TLS; use https://");
            }
            let client = Client { url, trust: Some(Trust { authorities, identity: None }), headers: HeaderMap::new() };
            Some(Arc::new(RegistryClient { client, known: Mutex::default() }))
        })
    }
}

/// A schema, or since when and why there is none.
type Known = Result<Arc<Registered>, (Instant, String)>;

pub struct RegistryClient {
    client: Client,
    known: Mutex<BTreeMap<u32, Known>>,
}

pub enum Trouble {
    /// The registry has answered, and asking again would not help.
    Refused(String),
    Unavailable(String),
}

fn escaped(subject: &str) -> String {
    utf8_percent_encode(subject, NON_ALPHANUMERIC)
        .to_string()
        .replace("%2D", "-")
        .replace("%2E", ".")
        .replace("%5F", "_")
}

impl RegistryClient {
    fn ask(&self, path: &str, posted: Option<Value>) -> Result<Value, Trouble> {
        let Client { url, .. } = &self.client;
        let target = format!("{}/{path}", url.uri.to_string().trim_end_matches('/'));
        let request = url
            .login
            .iter()
            .fold(Request::builder().uri(target), |request, login| request.header("authorization", login));
        let agent = self.client.agent().map_err(Trouble::Unavailable)?;
        let exchange = || {
            let mut response = match posted {
                Some(body) => {
                    let request =
                        request.method("POST").header("content-type", "application/vnd.schemaregistry.v1+json");
                    agent.run(request.body(body.to_string())?)?
                }
                None => agent.run(request.body(())?)?,
            };
            Ok((response.status(), response.body_mut().read_to_string()?))
        };
        let (status, text) = exchange().map_err(|error| Trouble::Unavailable(self.client.unreachable(error)))?;
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        let said = answer["message"].as_str().map_or_else(|| shortened(text.trim()).to_string(), str::to_owned);
        let story = format!("the registry at {} answers {status}: {said}", url.address);
        match status {
            _ if status.is_success() && answer.is_object() => Ok(answer),
            // A wrong URL gives 404 too, but without the registry's code, and must not cost any message.
            StatusCode::NOT_FOUND if answer["error_code"].as_u64().is_none_or(|code| code < 1000) => {
                Err(Trouble::Unavailable(story))
            }
            StatusCode::NOT_FOUND | StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => {
                Err(Trouble::Refused(story))
            }
            _ => Err(Trouble::Unavailable(story)),
        }
    }

    fn fetch(&self, id: u32) -> Result<Registered, Trouble> {
        let answer = self.ask(&format!("schemas/ids/{id}"), None)?;
        let text = answer["schema"]
            .as_str()
            .ok_or_else(|| Trouble::Unavailable("the registry's answer has no schema".to_owned()))?;
        let mut references = Vec::new();
        self.add_references(&answer, &mut Vec::new(), &mut references)?;
        Ok(Registered {
            kind: answer["schemaType"].as_str().unwrap_or("AVRO").to_owned(),
            text: text.to_owned(),
            references,
        })
    }

    fn add_references(
        &self,
        of: &Value,
        seen: &mut Vec<String>,
        all: &mut Vec<(String, String)>,
    ) -> Result<(), Trouble> {
        for reference in of["references"].as_array().into_iter().flatten() {
            let [name, subject] = ["name", "subject"].map(|key| reference[key].as_str().unwrap_or_default());
            if seen.len() < MOST_REFERENCES && !seen.iter().any(|known| known == name) {
                seen.push(name.to_owned());
                let version = reference["version"].as_i64().unwrap_or(-1);
                let answer = self.ask(&format!("subjects/{}/versions/{version}", escaped(subject)), None)?;
                self.add_references(&answer, seen, all)?;
                all.push((name.to_owned(), answer["schema"].as_str().unwrap_or_default().to_owned()));
            }
        }
        Ok(())
    }

    /// What [`RegistryClient::await_schema`] has found.
    pub fn known(&self, id: u32) -> Result<Arc<Registered>, String> {
        match lock(&self.known).get(&id) {
            Some(known) => known.clone().map_err(|(_, why)| format!("there is no schema {id}: {why}")),
            None => Err(format!("schema {id} has not been fetched")),
        }
    }

    /// Waits until the registry has answered or the run stops, so that its outage sends no message to `errors`.
    pub fn await_schema(self: &Arc<Self>, id: u32, to: &Reception<'_>) {
        let is_fresh = |known: &Known| known.as_ref().err().is_none_or(|(since, _)| since.elapsed() < BETWEEN_ASKING);
        let mut backoff = Backoff::default();
        while !lock(&self.known).get(&id).is_some_and(is_fresh) {
            let own = self.clone();
            let found = match unless_stopped(|| to.inlet.is_closed(), move || own.fetch(id)) {
                Ok(Ok(schema)) => Ok(Arc::new(schema)),
                Ok(Err(Trouble::Refused(why))) => Err((Instant::now(), to.hide(&why))),
                trouble => {
                    if let Ok(Err(Trouble::Unavailable(why))) = trouble {
                        to.down(format!("waiting for schema {id}: {why}"));
                    }
                    if to.inlet.pause(backoff.next_wait()).is_err() {
                        return;
                    }
                    continue;
                }
            };
            let mut known = lock(&self.known);
            if known.len() > MOST_KEPT {
                known.retain(|_, known| known.is_ok());
            }
            known.insert(id, found);
            if backoff.has_failed() {
                to.up(format!("reading, with schemas from {}", self.client.url.address));
            }
        }
    }

    /// The schema's id under this subject. It is registered unless it is there, which takes fewer rights to find out.
    pub fn register(&self, subject: &str, (kind, text): (&str, &str)) -> Result<u32, Trouble> {
        let body = if kind == "AVRO" { json!({"schema": text}) } else { json!({"schema": text, "schemaType": kind}) };
        let path = format!("subjects/{}", escaped(subject));
        let answer =
            self.ask(&path, Some(body.clone())).or_else(|_| self.ask(&format!("{path}/versions"), Some(body)))?;
        let id = answer["id"].as_u64().and_then(|id| id.try_into().ok());
        id.ok_or_else(|| Trouble::Unavailable("the registry's answer has no id".to_owned()))
    }
}
