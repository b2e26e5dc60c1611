//! Takes events that are posted, and answers only once they are in the journal.

use serde::de::IgnoredAny;
use ureq::http::StatusCode;
use weir_formats::{Format, ReadOptions, Transcript, json_object, transcribe_message};
use weir_node::LinkError;

use super::{
    Guard,
    request::{Head, Requests, Stop},
    server::{Handler, Response, serve_connection},
};
use crate::connectors::{
    net::{Metered, Server, Visit},
    receiving::{Receiver, Reception},
};

const STOPPED: Stop = Stop::Answer(StatusCode::SERVICE_UNAVAILABLE, "the run has stopped");

pub struct Endpoint {
    pub server: Server,
    pub guard: Guard,
    pub peer_field: Option<String>,
    pub path_field: Option<String>,
}

impl Receiver for Endpoint {
    fn receive(&self, to: &Reception<'_>) -> Result<(), LinkError> {
        let posts = Posts { endpoint: self, to };
        self.server.serve(to, |socket, visit| serve_connection(&posts, socket, visit))
    }
}

struct Posts<'a> {
    endpoint: &'a Endpoint,
    to: &'a Reception<'a>,
}

impl Handler for Posts<'_> {
    const METHODS: &'static str = "POST, PUT";
    const KEEPS_ALIVE: bool = true;

    fn respond(&self, head: &Head, requests: &mut Requests<'_>, visit: &Visit<'_>) -> Result<Response, Stop> {
        let Posts { endpoint, to } = *self;
        endpoint.guard.admit(&head.headers).map_err(|(status, why)| Stop::Answer(status, why))?;
        if !matches!(head.method.as_str(), "POST" | "PUT") {
            return Err(Stop::Answer(StatusCode::METHOD_NOT_ALLOWED, "send events with POST"));
        }
        let packing = ["identity", "gzip", "x-gzip", "zstd"];
        if head.headers.contains_key("content-encoding")
            && !packing.iter().any(|name| head.says("content-encoding", name))
        {
            return Err(Stop::Answer(StatusCode::UNSUPPORTED_MEDIA_TYPE, "only gzip and zstd can be unpacked"));
        }
        let body = requests.body(head, to.most_bytes)?;
        let peer = visit.peer.to_string();
        let labels = [(&endpoint.peer_field, peer.as_str().into()), (&endpoint.path_field, head.path.as_str().into())];
        let mut out = Metered::new(to, visit.budget);
        out.reserve_message(&body, &labels).map_err(|_| STOPPED)?;
        let records = to.labelled(transcribe_body(head, &body, to), &labels);
        drop(body);
        // No event comes of such a body, so the sender must not be told that it was taken.
        let refusal = why_no_event(&records);
        out.add(records).and_then(|()| out.deliver()).map_err(|_| STOPPED)?;
        Ok(match refusal {
            Some(why) => Response::new(StatusCode::UNPROCESSABLE_ENTITY.as_u16(), why + "\n"),
            None => Response::new(StatusCode::OK.as_u16(), "ok\n"),
        })
    }
}

/// Broken JSON must not pass for lines of text. Nor may a broken document give its first records, which would come again
/// when the sender has mended it.
fn transcribe_body(head: &Head, body: &[u8], to: &Reception<'_>) -> Transcript {
    let media_type = head.headers.get("content-type").and_then(|value| value.to_str().ok()?.split(';').next());
    let claims_json = media_type.is_some_and(|name| name.trim().to_ascii_lowercase().ends_with("json"));
    let may_be_json = matches!(to.options.format, None | Some(Format::Json))
        && to.options.regex.is_none()
        && to.options.schema.is_none();
    let mut marks = body.iter().filter(|byte| !byte.is_ascii_whitespace());
    let start = (marks.next(), marks.next());
    let is_list = start == (Some(&b'['), Some(&b'{'));
    let is_object = start == (Some(&b'{'), Some(&b'"'));
    if !may_be_json || !(claims_json || is_list || is_object) {
        return to.message(body);
    }
    match serde_json::Deserializer::from_slice(body).into_iter::<IgnoredAny>().next() {
        Some(Err(error)) if is_list || error.is_eof() => {
            Transcript::of_unreadable(body, format!("not valid JSON: {error}"))
        }
        // It may yet be packed, or be lines of JSON of which only the first is broken.
        Some(Err(_)) if !is_object => {
            let options = ReadOptions { format: Some(Format::Json), ..ReadOptions::clone(to.options) };
            transcribe_message(body, &options, to.most_bytes)
        }
        _ => to.message(body),
    }
}

/// What is wrong with a message that has records, none of which can be read.
pub fn why_no_event(records: &Transcript) -> Option<String> {
    let mut lines = records.json_lines.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    let first = lines.peek().copied();
    if lines.any(|line| json_object(line).is_some()) {
        return None;
    }
    let fault = |line| match serde_json::from_str::<IgnoredAny>(line) {
        Err(error) => format!("not valid JSON: {error}"),
        Ok(_) => "an event must be a JSON object".to_owned(),
    };
    records.unreadable.first().map(|record| record.reason.clone()).or_else(|| first.map(fault))
}
