//! Asks a URL again and again, and reads each of its pages that has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use ureq::{
    Agent,
    http::{HeaderMap, Request, StatusCode},
};
use weir_node::{Backoff, Delivery, LinkError};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    client::{Client, asked_wait, is_misdirected, is_passing},
    events,
    links::{follow, is_same_server, next_page},
    receive::why_no_event,
};
use crate::connectors::{
    net::{PATIENCE, WebUrl, unless_stopped},
    receiving::{Receiver, Reception},
};

/// The headers that name a version of the answer, and those that say which version one has.
const VALIDATORS: [(&str, &str); 2] = [("etag", "if-none-match"), ("last-modified", "if-modified-since")];
const MOST_REDIRECTS: usize = 10;
const MOST_PAGES: usize = 10_000;
/// A server that filters its pages may leave a few in a row empty.
const MOST_EMPTY_PAGES: usize = 20;

type Versions = [Option<String>; 2];

pub struct Poller {
    pub client: Client,
    pub every: Duration,
    pub keeps_repeats: bool,
    /// For server-sent events.
    pub event_field: Option<String>,
    pub id_field: Option<String>,
}

/// The cursor of a page's lane, as JSON. Format 1 has only the list of the versions, which reads as the first two fields.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Known {
    tag: Option<String>,
    date: Option<String>,
    /// Of the body.
    #[serde(default)]
    hash: Option<u64>,
}

struct Answer {
    /// Where it came from, after any redirects.
    url: WebUrl,
    status: StatusCode,
    asked_wait: Option<Duration>,
    headers: HeaderMap,
    body: Vec<u8>,
    /// In place of the body, if that is server-sent events: those, and the agent that can break them off.
    events: Option<(ureq::Body, Agent)>,
}

impl Receiver for Poller {
    const CAN_BE_REFUSED: bool = true;

    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let known = |(lane, cursor): (String, Vec<u8>)| Some((lane, serde_json::from_slice(&cursor).ok()?));
        let saved = to.inlet.cursors().remove("").unwrap_or_default();
        let mut polling = Polling {
            plan: self,
            to,
            agent: self.client.agent().map_err(LinkError::Broken)?,
            known: to.inlet.cursors().into_iter().filter_map(known).collect(),
            backoff: Backoff::default(),
            last_id: String::from_utf8_lossy(saved.strip_prefix(events::CURSOR_PREFIX).unwrap_or_default())
                .into_owned(),
            is_streaming: false,
        };
        loop {
            let began = Instant::now();
            polling.read_pages()?;
            if !polling.is_streaming {
                to.inlet.pause(self.every.saturating_sub(began.elapsed()))?;
            }
        }
    }
}

struct Polling<'a> {
    plan: &'a Poller,
    to: &'a Reception<'a>,
    agent: Agent,
    /// By lane.
    known: BTreeMap<String, Known>,
    backoff: Backoff,
    /// The id of the last server-sent event.
    last_id: String,
    /// Whether the last answer was such events, which are asked for again as soon as they end.
    is_streaming: bool,
}

fn lane_of(page: usize) -> String {
    if page == 1 { String::new() } else { format!("page {page}") }
}

impl Polling<'_> {
    fn read_pages(&mut self) -> Result<(), LinkError> {
        let mut url = self.plan.client.url.clone();
        let mut visited = BTreeSet::new();
        let home = &self.plan.client.url.address;
        let mut empty_pages = 0;
        for page in 1..=MOST_PAGES {
            visited.insert(xxh3_64(url.uri.to_string().as_bytes()));
            let Some(mut answer) = self.ask_patiently(&url, page)? else { return Ok(()) };
            self.is_streaming = answer.events.is_some();
            if let Some((body, agent)) = answer.events.take() {
                return events::read(body, self.plan, &mut self.last_id, self.to).inspect_err(|_| agent.shutdown());
            }
            let next = next_page(&answer.headers).map(|reference| follow(&answer.url, reference));
            let is_empty = answer.status.is_success() && self.take(&answer, page, next.is_some())?;
            empty_pages = if is_empty { empty_pages + 1 } else { 0 };
            match next {
                Some(Err(what)) => {
                    self.to.down(format!("the next page of {home} is at {what}"));
                    return Ok(());
                }
                // A feed that is still growing links on from its empty end, or back to the same page.
                Some(Ok(next))
                    if empty_pages < MOST_EMPTY_PAGES
                        && !visited.contains(&xxh3_64(next.uri.to_string().as_bytes())) =>
                {
                    url = next
                }
                _ => return self.forget_after(page),
            }
        }
        self.to.down(format!("{home} has more than {MOST_PAGES} pages, and the rest is not read"));
        Ok(())
    }

    /// `None` if this round cannot go on. The link then says why.
    fn ask_patiently(&mut self, url: &WebUrl, page: usize) -> Result<Option<Answer>, LinkError> {
        let home = &self.plan.client.url.address;
        let versions = self.known.get(&lane_of(page)).map(|known| [known.tag.clone(), known.date.clone()]);
        let versions = versions.filter(|_| !self.plan.keeps_repeats).unwrap_or_default();
        loop {
            let answer = self.ask(url, &versions)?;
            if answer.status.is_success() || answer.status == StatusCode::NOT_MODIFIED {
                self.backoff.reset();
                if answer.status == StatusCode::NOT_MODIFIED {
                    self.to.up(format!("polling {home}"));
                }
                return Ok(Some(answer));
            }
            let story = format!("{home} answers {}", answer.status);
            if is_misdirected(answer.status) && answer.asked_wait.is_none() {
                return Err(LinkError::Fatal(story));
            }
            self.to.down(story);
            self.to.inlet.pause(self.backoff.next_wait().max(answer.asked_wait.unwrap_or_default()))?;
            // Unless it says when, a server in trouble is not asked for its first page more often than a healthy one.
            // A later page is tried again at once, or a rate limit might never let a round reach the end.
            if answer.asked_wait.is_none() && (page == 1 || !is_passing(answer.status)) {
                return Ok(None);
            }
        }
    }

    fn ask(&self, url: &WebUrl, versions: &Versions) -> Result<Answer, LinkError> {
        let home = &self.plan.client.url.address;
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.fetch(url, versions)?;
            let is_redirect = matches!(answer.status.as_u16(), 301 | 302 | 303 | 307 | 308);
            let location = answer.headers.get("location").and_then(|value| value.to_str().ok());
            let Some(location) = location.filter(|_| is_redirect) else { return Ok(answer) };
            url = follow(&answer.url, location)
                .map_err(|what| LinkError::Fatal(format!("{home} redirects to {what}")))?;
        }
        Err(LinkError::Broken(format!("{home} redirects more than {MOST_REDIRECTS} times in a row")))
    }

    fn fetch(&self, url: WebUrl, versions: &Versions) -> Result<Answer, LinkError> {
        let client = &self.plan.client;
        let mut request = Request::new(());
        *request.uri_mut() = url.uri.clone();
        // Any of the headers may be a secret, so no other server gets them.
        let is_home = is_same_server(&client.url, &url);
        if is_home {
            request.headers_mut().clone_from(&client.headers);
        }
        for ((_, name), version) in VALIDATORS.iter().zip(versions) {
            if let Some(version) = version.as_ref().and_then(|text| text.parse().ok()) {
                request.headers_mut().insert(*name, version);
            }
        }
        if let Some(id) = self.last_id.parse().ok().filter(|_| !self.last_id.is_empty()) {
            request.headers_mut().insert("last-event-id", id);
        }
        if self.plan.event_field.is_some() || self.plan.id_field.is_some() {
            request.headers_mut().entry("accept").or_insert(ureq::http::HeaderValue::from_static(events::MEDIA_TYPE));
        }
        let agent = match is_home && url.is_secure == client.url.is_secure {
            true => self.agent.clone(),
            false => client.agent_for(&url).map_err(LinkError::Broken)?,
        };
        let own_agent = agent.clone();
        let most_bytes = self.to.most_bytes as u64;
        // Server-sent events never end, so the time for an ordinary body is measured here instead.
        let request = agent
            .configure_request(request)
            .timeout_global(None)
            .timeout_per_read(Some(events::LONGEST_SILENCE))
            .build();
        let began = Instant::now();
        let fetch = move || {
            let mut response = own_agent.run(request)?;
            let is_events = response.status().is_success() && events::is_event_stream(response.headers());
            let mut body = Vec::new();
            if !is_events {
                response.body_mut().as_reader().take(most_bytes + 1).read_to_end(&mut body)?;
            }
            let status = response.status();
            let asked_wait = asked_wait(&response);
            let (head, rest) = response.into_parts();
            Ok(Answer {
                url,
                status,
                asked_wait,
                headers: head.headers,
                body,
                events: is_events.then_some((rest, own_agent)),
            })
        };
        let answer = match unless_stopped(|| self.to.inlet.is_closed() || began.elapsed() > PATIENCE, fetch)
            .inspect_err(|_| agent.shutdown())
        {
            Err(LinkError::Closed) if !self.to.inlet.is_closed() => Err(ureq::Error::Timeout(ureq::Timeout::Global)),
            other => other?,
        };
        answer.map_err(|error| LinkError::Broken(client.unreachable(error)))
    }

    /// Delivers a page unless it is as it was the last time, and says whether it is without records.
    fn take(&mut self, answer: &Answer, page: usize, has_next: bool) -> Result<bool, LinkError> {
        let lane = lane_of(page);
        let hash = Some(xxh3_64(&answer.body));
        // "Not modified" need not repeat the link to the next page, so only an answer of one page is asked for in that way.
        let version =
            |name| Some(answer.headers.get(name)?.to_str().ok()?.to_owned()).filter(|_| page == 1 && !has_next);
        let records = self.to.message(&answer.body);
        let trouble = why_no_event(&records);
        // The link stays down for as long as the answer is one that cannot be read.
        let [tag, date] = VALIDATORS.map(|(name, _)| version(name).filter(|_| trouble.is_none()));
        let known = Known { tag, date, hash };
        let before = self.known.insert(lane.clone(), known.clone()).unwrap_or_default();
        let home = &self.plan.client.url.address;
        let is_empty = records.json_lines.trim().is_empty();
        match trouble {
            Some(why) => self.to.down(format!("the answer of {home} cannot be read: {why}")),
            None => self.to.up(format!("polling {home}")),
        }
        let is_news = self.plan.keeps_repeats || before.hash != hash;
        if is_news || before != known {
            let records = if is_news { records } else { Default::default() };
            self.to.inlet.deliver(Delivery { records, lane, cursor: serde_json::to_vec(&known).ok() })?;
        }
        Ok(is_empty)
    }

    fn forget_after(&mut self, last_page: usize) -> Result<(), LinkError> {
        let mut gone = (last_page + 1..).map(lane_of).take_while(|lane| self.known.remove(lane).is_some());
        gone.try_for_each(|lane| self.to.set_cursor(&lane, Vec::new()))
    }
}

#[test]
fn a_cursor_of_format_1_is_read() {
    let known: Known = serde_json::from_str(r#"["\"a\"",null]"#).unwrap();
    assert_eq!((known.tag.as_deref(), known.date, known.hash), (Some("\"a\""), None, None));
}
