//! Reads server-sent events, which is what a polled URL may turn out to answer with.

use std::{
    io::Read,
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{RecvTimeoutError, bounded};
use ureq::{Body, http::HeaderMap};
use weir_formats::Transcript;
use weir_node::LinkError;

use super::poll::Poller;
use crate::connectors::{
    net::TURN,
    receiving::{Gathered, Reception},
};

pub const MEDIA_TYPE: &str = "text/event-stream";
/// A connection that has been silent for this long is taken to be dead.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(300);
/// The cursor is this, and the id of the last event.
pub const CURSOR_PREFIX: &[u8] = b"last-event-id:";
const USUAL_RETRY: Duration = Duration::from_secs(1);

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let media_type = headers.get("content-type").and_then(|value| value.to_str().ok());
    media_type.is_some_and(|name| name.trim().to_ascii_lowercase().starts_with(MEDIA_TYPE))
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Event {
    kind: String,
    data: Vec<u8>,
    id: Option<String>,
}

/// Cuts a stream into events, as the HTML standard says.
#[derive(Default)]
struct Parser {
    line: Vec<u8>,
    follows_return: bool,
    event: Event,
    retry: Option<Duration>,
    /// A line or an event is cut off somewhat beyond this.
    most_bytes: usize,
}

impl Parser {
    fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if std::mem::replace(&mut self.follows_return, piece.ends_with(b"\r")) && piece == b"\n" {
                continue;
            }
            let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            if self.line.len() <= self.most_bytes + "data: ".len() {
                self.line.extend_from_slice(text.unwrap_or(piece));
            }
            if text.is_some() {
                events.extend(self.end_line());
            }
        }
        events
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = std::mem::take(&mut self.line);
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let (name, value) =
            memchr::memchr(b':', line).map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match name {
            _ if line.is_empty() => return Some(std::mem::take(&mut self.event)),
            b"data" if self.event.data.len() <= self.most_bytes + 1 => {
                self.event.data.extend(value.iter().chain(b"\n"))
            }
            b"event" => self.event.kind = text(),
            b"id" if !value.contains(&0) => self.event.id = Some(text()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis).or(self.retry),
            _ => {}
        }
        None
    }
}

/// Delivers the events of one connection, and waits until it is time for the next. `last_id` goes with that.
pub fn read(body: Body, plan: &Poller, last_id: &mut String, to: &Reception<'_>) -> Result<(), LinkError> {
    let home = &plan.client.url.address;
    let (sender, pieces) = bounded(4);
    let read_all = move || {
        let mut reader = body.into_reader();
        let mut buffer = vec![0; 64 << 10];
        loop {
            let piece = reader.read(&mut buffer).map(|count| buffer[..count].to_vec());
            let is_last = !piece.as_ref().is_ok_and(|piece| !piece.is_empty());
            if sender.send(piece).is_err() || is_last {
                break;
            }
        }
    };
    let spawned = thread::Builder::new().name("weir-events".to_owned()).spawn(read_all);
    spawned.map_err(|error| LinkError::Broken(format!("cannot start a thread: {error}")))?;
    to.up(format!("receiving events from {home}"));
    let mut parser = Parser { most_bytes: to.most_bytes, ..Parser::default() };
    let began = Instant::now();
    loop {
        to.check_open()?;
        let piece = match pieces.recv_timeout(TURN) {
            Err(RecvTimeoutError::Timeout) => continue,
            Ok(Err(error)) => return Err(LinkError::Broken(format!("the events of {home} broke off: {error}"))),
            Ok(Ok(piece)) if !piece.is_empty() => piece,
            // Servers end a stream as a matter of course.
            _ => {
                return to.inlet.pause(
                    parser.retry.unwrap_or(USUAL_RETRY.saturating_sub(began.elapsed())).clamp(TURN, LONGEST_SILENCE),
                );
            }
        };
        let mut gathered = Gathered::default();
        for Event { kind, data, id } in parser.push(&piece) {
            let records = data.strip_suffix(b"\n").map_or_else(Transcript::default, |data| to.message(data));
            let kind = if kind.is_empty() { "message" } else { &kind };
            let has_id = id.map(|id| *last_id = id).is_some();
            let labels = [
                (&plan.event_field, kind.into()),
                (&plan.id_field, Some(last_id.as_str()).filter(|id| !id.is_empty()).into()),
            ];
            gathered.add(to.labelled(records, &labels), to)?;
            if has_id {
                gathered.0.cursor = Some([CURSOR_PREFIX, last_id.as_bytes()].concat());
            }
        }
        gathered.deliver(to)?;
    }
}

#[test]
fn events_are_the_same_wherever_the_pieces_fall() {
    let stream = "\u{feff}data: a\r\n: note\r\ndata:b\r\n\r\nevent: x\rid: 7\rretry: 20\rdata\r\rdata: cut".as_bytes();
    let event = |kind: &str, data: &str, id: Option<&str>| Event {
        kind: kind.into(),
        data: data.into(),
        id: id.map(Into::into),
    };
    for size in 1..stream.len() {
        let mut parser = Parser { most_bytes: 100, ..Parser::default() };
        let events: Vec<_> = stream.chunks(size).flat_map(|piece| parser.push(piece)).collect();
        assert_eq!(events, [event("", "a\nb\n", None), event("x", "\n", Some("7"))]);
        assert_eq!(parser.retry, Some(Duration::from_millis(20)));
    }
}
