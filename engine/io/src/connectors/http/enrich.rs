//! The `request` kind.

use std::{collections::HashMap, sync::Mutex};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Method;
use weir_core::{
    event::{Batch, Column, Field, Micros, Type, Value, json, time::MINUTE},
    pool::lock,
};
use weir_formats::encode::TimeStyle;
use weir_node::{
    Answers, Asking, Behaviour, Build, Category, ERRORS, Forward, Kind, MAIN, Port, Purpose, Takes, Transform,
    setting::{ConnectionText, Duration},
};
use xxhash_rust::xxh3::{Xxh3, xxh3_128_with_seed};

use super::{
    Access, Headers,
    fetch::{Fetcher, Question},
    sink::endpoint,
};
use crate::{
    connectors::{
        Setup, Tls, shown_url,
        template::{Place, Template},
    },
    message::{Body, Escape, Message, Target},
};

const USUAL_CONCURRENCY: usize = 8;
const USUAL_TIMEOUT: Duration = Duration(10_000_000);

/// Asks an HTTP service about each event, and adds the answer to it.
///
/// `{field}` in the URL or in a header stands for that field of the event, escaped. Answers are journalled, so a replay
/// or a recovery gets the same ones without the service. An event whose request fails leaves by `errors`.
#[derive(Deserialize, JsonSchema)]
pub struct Request {
    /// What to ask for. If a field in it is null, nothing is asked and the answer is null.
    url: ConnectionText,
    /// The field that gets the answer: its JSON, or else its text. It is null if the service answers 404.
    #[schemars(title = "Answer in field", extend("default" = "response"))]
    into: Option<String>,
    /// Events that ask the same within each such stretch of event time share one answer. `0s` turns that off.
    #[schemars(extend("default" = "1m"))]
    cache: Option<Duration>,
    /// The most requests that are under way at once.
    #[schemars(range(min = 1, max = 128), extend("default" = USUAL_CONCURRENCY))]
    concurrency: Option<usize>,
    /// How long one try may take. A request that may do better later is tried three times.
    #[schemars(extend("default" = "10s"))]
    timeout: Option<Duration>,
    /// The request's method. By default `get`, or `post` with a `body`.
    method: Option<Verb>,
    #[serde(flatten)]
    body: Body,
    /// Further headers to send.
    #[serde(default)]
    headers: Headers,
    #[serde(flatten)]
    access: Access,
    #[serde(flatten)]
    tls: Tls,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Get,
    Post,
}

impl Kind for Request {
    const NAME: &'static str = "request";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "globe";
    const PURPOSE: Purpose = Purpose::Combine;
    const SEARCH_WORDS: &'static str = "http api rest enrich fetch call service";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str =
        "known: {kind: request, from: events, url: 'https://crm.example/users/{user}', into: profile, cache: 10m}";

    fn summary(&self) -> String {
        format!("Ask {}", shown_url(&self.url))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let port = cx.output_extending(MAIN, &[Field::new(self.into.as_deref().unwrap_or("response"), Type::Json)]);
        let cache = self.cache.filter(|cache| cache.0 != 0).map(|cache| cx.positive("cache", cache));
        let cache = cache.unwrap_or(Some(if self.cache.is_some() { 1 } else { MINUTE }));
        let target =
            Target { schema: cx.input(), times: &TimeStyle::Rfc3339(None), plain: Escape::None, takes_forms: true };
        let body = self.body.compile(cx, target);
        let mut setup = Setup::new(cx);
        let timeout = setup.duration("timeout", self.timeout.unwrap_or(USUAL_TIMEOUT));
        // A replay of a server's history has the answers, and may lack what it would take to connect.
        let (service, templates) = if setup.cx.is_offline() {
            let url = Template::parse(&mut setup, "url", &self.url, Place::Url);
            let header = |(name, text): (&String, &ConnectionText)| {
                Template::parse(&mut setup, ("headers", name), text, Place::Header)
            };
            (None, [url].into_iter().chain(self.headers.iter().map(header)).collect::<Option<_>>()?)
        } else {
            let (client, names, templates) = endpoint(&mut setup, &self.url, &self.headers, &self.access, &self.tls)?;
            (Some((client, names)), templates)
        };
        let body = body?;
        let method = match (self.method, &body) {
            (Some(Verb::Get), Some(_)) => return setup.refuse("body", "a `get` request has no body"),
            (Some(Verb::Get) | None, None) => Method::GET,
            _ => Method::POST,
        };
        // A secret may have changed by the time of a replay, so only its name counts.
        let mut identity = Xxh3::new();
        for (name, text) in [(&method.to_string(), &self.url)].into_iter().chain(&self.headers) {
            identity.update(format!("{name} {}\n", setup.text("url", text)?).as_bytes());
        }
        let content_type = body.as_ref().map(Message::content_type);
        let concurrency = self.concurrency.unwrap_or(USUAL_CONCURRENCY);
        let timeout = timeout?;
        let fetcher = service.map(|(client, names)| {
            Mutex::new(Fetcher::new(client, names, (method, content_type), timeout, concurrency, setup.secrets))
        });
        Some(Behaviour::transform(Requesting {
            templates,
            body,
            identity: identity.digest(),
            cache: cache?,
            fetcher,
            port,
        }))
    }
}

struct Requesting {
    /// The URL's, and then each header's.
    templates: Vec<Template>,
    body: Option<Message>,
    /// A hash of the settings that shape a request.
    identity: u64,
    cache: Micros,
    /// One batch asks at a time, so that no question is asked twice and `concurrency` holds for the node.
    fetcher: Option<Mutex<Fetcher>>,
    port: Port,
}

/// Where the journal has an event's answer.
///
/// A success serves a whole stretch of time. A failure is kept only for the instant of the event that met it, so that
/// later events try again. Both follow from the event alone, so batches and threads don't change who gets which.
#[derive(Clone, Copy)]
struct Keys {
    success: u128,
    failure: u128,
}

/// An answer as JSON, or why there is none.
type Answer = Result<String, String>;

impl Requesting {
    fn keys(&self, columns: &[Vec<Column>], body: &str, row: usize, time: Micros) -> Keys {
        let values = columns.iter().flatten().map(|column| column.get(row));
        let asked = json::list_of(values.chain([body.into()]));
        let key =
            |what: &str, time: Micros| xxh3_128_with_seed(format!("{what} {time} {asked}").as_bytes(), self.identity);
        Keys { success: key("from", time - time.rem_euclid(self.cache)), failure: key("failed at", time) }
    }

    /// Fills in the answers that the journal has.
    fn look_up(waiting: &mut Vec<(usize, Keys)>, journal: &dyn Answers, answers: &mut [Answer]) {
        let mut read = HashMap::new();
        waiting.retain(|(row, keys)| {
            let success = || read.entry(keys.success).or_insert_with(|| journal.get(keys.success)).clone().map(Ok);
            journal.get(keys.failure).map(Err).or_else(success).map(|answer| answers[*row] = answer).is_none()
        });
    }

    fn answers(&self, input: &Batch, journal: &dyn Answers) -> Vec<Answer> {
        let columns: Vec<Vec<Column>> = self.templates.iter().map(|template| template.columns(input)).collect();
        let filling = self.body.as_ref().map(|body| body.over(input));
        let body = |row| filling.as_ref().map_or(Ok(String::new()), |filling| filling.text(row));
        let mut answers: Vec<Answer> = vec![Ok("null".to_owned()); input.len()];
        let mut waiting = Vec::new();
        for row in (0..input.len()).filter(|row| columns[0].iter().all(|column| !column.get(*row).is_null())) {
            match body(row) {
                Ok(body) => waiting.push((row, self.keys(&columns, &body, row, input.time(row)))),
                Err(why) => answers[row] = Err(why),
            }
        }
        Requesting::look_up(&mut waiting, journal, &mut answers);
        let fetcher = self.fetcher.as_ref().filter(|_| journal.why_not_ask().is_none() && !waiting.is_empty());
        let Some(fetcher) = fetcher else {
            let why = journal.why_not_ask().unwrap_or_default();
            let since = std::time::Instant::now();
            while !waiting.is_empty() && journal.wait_for_more(since) {
                Requesting::look_up(&mut waiting, journal, &mut answers);
            }
            waiting.drain(..).for_each(|(row, _)| answers[row] = Err(why.to_owned()));
            return answers;
        };
        let mut fetcher = lock(fetcher);
        // Another batch may have asked meanwhile.
        Requesting::look_up(&mut waiting, journal, &mut answers);
        let mut questions = IndexMap::new();
        for (row, keys) in &waiting {
            let label = |(template, columns): (&Template, &Vec<Column>)| {
                let mut text = String::new();
                template.write(columns, *row, &mut text);
                text
            };
            let labels = || self.templates.iter().zip(&columns).map(label).collect();
            questions
                .entry(keys.success)
                .or_insert_with(|| Question { labels: labels(), body: body(*row).unwrap_or_default() });
        }
        let fetched: HashMap<u128, Answer> =
            questions.keys().copied().zip(fetcher.ask(&questions.values().collect::<Vec<_>>())).collect();
        let mut new = IndexMap::new();
        for (row, keys) in waiting {
            answers[row] = fetched[&keys.success].clone();
            let (Ok(text) | Err(text)) = &answers[row];
            new.entry(if answers[row].is_ok() { keys.success } else { keys.failure }).or_insert_with(|| text.clone());
        }
        journal.keep(&Vec::from_iter(new));
        answers
    }
}

impl Asking for Requesting {
    fn apply(&self, input: &Batch, journal: &dyn Answers, out: &mut Forward<'_>) {
        let answers = self.answers(input, journal);
        let mut rows = Vec::new();
        for (row, answer) in (0..).zip(&answers) {
            match answer {
                Ok(_) => rows.push(row),
                Err(why) => out.fail(row, why),
            }
        }
        let values =
            answers.iter().flatten().map(|text| if text == "null" { Value::Null } else { Value::Json(text.into()) });
        out.send(&self.port, self.port.extend(input.take(&rows), vec![Column::from_values(Type::Json, values)]), &rows);
    }
}

impl Transform for Requesting {
    /// Only a run has answers, and it calls [`Asking::apply`].
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        (0..input.len() as u32).for_each(|row| out.fail(row, "no service is asked outside a run"));
    }

    fn asking(&self) -> Option<&dyn Asking> {
        Some(self)
    }
}
