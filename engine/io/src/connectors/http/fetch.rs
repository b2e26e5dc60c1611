//! Makes the requests of a `request` node, several at a time.

use std::{
    io::Read,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use ureq::{
    Agent,
    http::{HeaderName, Method, Request, StatusCode},
};
use weir_core::{
    event::{json, time_text::shortened},
    pool::lock,
};
use weir_node::Backoff;

use super::client::{Client, asked_wait, is_passing};
use crate::connectors::{secrets::Secrets, setup::split_login};

const TRIES: usize = 3;
/// A service that limits the rate is sure to answer in the end, so it gets more tries.
const TRIES_WHEN_LIMITED: usize = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const ANSWER_BYTES: u64 = 4 << 20;
/// After this many requests in a row have not reached the service, the next ones fail at once for a while.
const MOST_UNREACHED: usize = 8;
const PAUSE: Duration = Duration::from_secs(5);

/// One request.
pub struct Question {
    /// The URL, and then the value of each header.
    pub labels: Vec<String>,
    pub body: String,
}

pub struct Fetcher {
    client: Client,
    names: Vec<HeaderName>,
    method: Method,
    content_type: Option<&'static str>,
    timeout: Duration,
    concurrency: usize,
    secrets: Secrets,
    /// Those that no thread is using. Each keeps its connection open.
    agents: Mutex<Vec<Agent>>,
    /// How many requests in a row have not reached the service, and when and why the last did not.
    outage: Mutex<Option<(usize, Instant, String)>>,
}

/// Why one try gave no answer.
enum Setback {
    Unreached(String),
    /// With how many tries it is worth, and the wait that the service asked for.
    Status(String, usize, Option<Duration>),
}

impl Fetcher {
    pub fn new(
        client: Client,
        names: Vec<HeaderName>,
        (method, content_type): (Method, Option<&'static str>),
        timeout: Duration,
        concurrency: usize,
        secrets: Secrets,
    ) -> Fetcher {
        let (agents, outage) = Default::default();
        Fetcher { client, names, method, content_type, timeout, concurrency, secrets, agents, outage }
    }

    /// The answer to each question as JSON on one line, or why there is none.
    pub fn ask(&mut self, questions: &[&Question]) -> Vec<Result<String, String>> {
        let next = AtomicUsize::new(0);
        let answers = Mutex::new(vec![Err(String::new()); questions.len()]);
        let work = || {
            let idle = lock(&self.agents).pop();
            let agent = idle.map_or_else(|| self.client.agent(), Ok);
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for index in turns.take_while(|index| *index < questions.len()) {
                let answer =
                    agent.as_ref().map_err(String::clone).and_then(|agent| self.answer(agent, questions[index]));
                lock(&answers)[index] = answer.map_err(|why| self.secrets.hide(&why));
            }
            lock(&self.agents).extend(agent);
        };
        thread::scope(|scope| {
            for _ in 1..self.concurrency.min(questions.len()) {
                // With fewer threads it only takes longer.
                _ = thread::Builder::new().name("weir-request".to_owned()).spawn_scoped(scope, work);
            }
            work();
        });
        std::mem::take(&mut *lock(&answers))
    }

    fn answer(&self, agent: &Agent, question: &Question) -> Result<String, String> {
        if let Some((MOST_UNREACHED.., when, why)) = &*lock(&self.outage)
            && when.elapsed() < PAUSE
        {
            return Err(why.clone());
        }
        let mut backoff = Backoff::default();
        let mut tries = 0;
        loop {
            let result = self.try_once(agent, question);
            tries += 1;
            if !matches!(result, Err(Setback::Unreached(_))) {
                *lock(&self.outage) = None;
            }
            let asked = match result {
                Ok(answer) => return Ok(answer),
                Err(Setback::Status(why, most, _)) if tries >= most => return Err(why),
                Err(Setback::Status(_, _, asked)) => asked,
                Err(Setback::Unreached(why)) if tries >= TRIES => {
                    let mut outage = lock(&self.outage);
                    *outage = Some((outage.as_ref().map_or(1, |(count, ..)| count + 1), Instant::now(), why.clone()));
                    return Err(why);
                }
                Err(Setback::Unreached(_)) => None,
            };
            thread::sleep(backoff.next_wait().max(asked.unwrap_or_default()).min(LONGEST_WAIT));
        }
    }

    fn request(&self, question: &Question) -> Result<Request<()>, ureq::http::Error> {
        let (scheme, _, place) = split_login(question.labels[0].trim());
        let mut request = Request::builder().method(self.method.clone()).uri(format!("{scheme}{place}"));
        request = self.content_type.iter().fold(request, |request, name| request.header("content-type", *name));
        let mut request = request.header("accept", "application/json, */*;q=0.5").body(())?;
        request.headers_mut().extend(self.client.headers.clone());
        for (name, value) in self.names.iter().zip(&question.labels[1..]) {
            request.headers_mut().insert(name, value.parse()?);
        }
        Ok(request)
    }

    fn try_once(&self, agent: &Agent, question: &Question) -> Result<String, Setback> {
        let refused = |why: String| Setback::Status(why, 1, None);
        let request = self.request(question).map_err(|error| refused(format!("cannot make the request: {error}")))?;
        let timeout = Some(self.timeout);
        let sent = match self.method {
            Method::GET => agent.run(agent.configure_request(request).timeout_global(timeout).build()),
            _ => agent.run(agent.configure_request(request.map(|()| &question.body)).timeout_global(timeout).build()),
        };
        let unreached = |error| match error {
            ureq::Error::Timeout(_) => {
                Setback::Unreached(format!("{} gives no answer within `timeout`", self.client.url.address))
            }
            other => Setback::Unreached(self.client.unreachable(other)),
        };
        let mut response = sent.map_err(unreached)?;
        let mut bytes = Vec::new();
        let read = response.body_mut().as_reader().take(ANSWER_BYTES + 1).read_to_end(&mut bytes);
        read.map_err(|error| unreached(error.into()))?;
        let server = &self.client.url.address;
        match response.status() {
            StatusCode::NOT_FOUND => Ok("null".to_owned()),
            status if !status.is_success() => {
                // Hiding comes first, since shortening may cut a secret in two.
                let text = self.secrets.hide(&String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]));
                let why =
                    format!("{server} answers {status} {}", shortened(text.replace(char::is_control, " ").trim()));
                let tries = if status == StatusCode::TOO_MANY_REQUESTS { TRIES_WHEN_LIMITED } else { TRIES };
                Err(Setback::Status(
                    why.trim_end().to_owned(),
                    if is_passing(status) { tries } else { 1 },
                    asked_wait(&response),
                ))
            }
            _ if bytes.len() as u64 > ANSWER_BYTES => Err(refused(format!("{server} answers with more than 4 MiB"))),
            _ => as_json(&bytes).ok_or_else(|| refused(format!("{server} answers with bytes that are not UTF-8 text"))),
        }
    }
}

fn as_json(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    Some(match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Ok(_) => json::compact(text.trim()).into_owned(),
        Err(_) if text.is_empty() => "null".to_owned(),
        Err(_) => json::text_of(&text.trim_end_matches(['\r', '\n']).into()),
    })
}
