//! Reads HTTP/1.1 requests from one connection, bounded in size and in time.

use std::time::{Duration, Instant};

use httparse::Status;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

use crate::connectors::net::{PATIENCE, Socket, Visit};

const HEAD_BYTES: usize = 16 << 10;
const BODY_TIME: Duration = Duration::from_secs(120);
/// While a newcomer waits for a place: how long a connection may go without a whole head, and pause within a body.
const HASTY_HEAD: Duration = Duration::from_millis(500);
const HASTY_PAUSE: Duration = Duration::from_secs(3);
const TOO_LARGE: Stop = Stop::Answer(StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than `max_size`");
const MALFORMED: Stop = Stop::Answer(StatusCode::BAD_REQUEST, "this is not well-formed HTTP/1.1");

/// Why a connection ends.
pub enum Stop {
    Answer(StatusCode, &'static str),
    /// There is nobody to tell, or nothing.
    Silently,
}

pub struct Head {
    pub method: String,
    /// Without the query, where people put secrets.
    pub path: String,
    pub headers: HeaderMap,
    pub is_last: bool,
}

impl Head {
    pub fn says(&self, name: &str, value: &str) -> bool {
        self.headers.get(name).is_some_and(|own| own.as_bytes().eq_ignore_ascii_case(value.as_bytes()))
    }
}

pub struct Requests<'a> {
    pub socket: Socket,
    visit: &'a Visit<'a>,
    unread: Vec<u8>,
    deadline: Instant,
    /// When the wait for the current head began. `None` within a body.
    head_began: Option<Instant>,
}

impl<'a> Requests<'a> {
    pub fn new(socket: Socket, visit: &'a Visit<'a>) -> Requests<'a> {
        Requests { socket, visit, unread: Vec::new(), deadline: Instant::now(), head_began: None }
    }

    fn read_more(&mut self) -> Result<(), Stop> {
        let mut buffer = [0; 16 << 10];
        let gives_way_at = self.head_began.map_or_else(|| Instant::now() + HASTY_PAUSE, |began| began + HASTY_HEAD);
        while !self.visit.owner.is_closed() && Instant::now() < self.deadline {
            let read = self.socket.read_turn(&mut buffer);
            // A request that has only just begun to arrive may go on.
            let is_starting = self.unread.is_empty() && matches!(read, Ok(Some(_)));
            if is_starting {
                self.head_began = self.head_began.map(|_| Instant::now());
            } else if self.visit.is_crowded() && Instant::now() > gives_way_at {
                break;
            }
            match read {
                Ok(Some(0)) | Err(_) => break,
                Ok(Some(count)) => {
                    self.unread.extend_from_slice(&buffer[..count]);
                    return Ok(());
                }
                Ok(None) => {}
            }
        }
        Err(Stop::Silently)
    }

    /// Reads until `parse` has enough, and drops the bytes that it says it used.
    fn parse<T>(&mut self, parse: impl Fn(&[u8]) -> Option<Status<(usize, T)>>) -> Result<T, Stop> {
        loop {
            match parse(&self.unread[..self.unread.len().min(HEAD_BYTES)]).ok_or(MALFORMED)? {
                Status::Complete((used, parsed)) => {
                    self.unread.drain(..used);
                    return Ok(parsed);
                }
                Status::Partial if self.unread.len() >= HEAD_BYTES => {
                    return Err(Stop::Answer(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the headers are too long"));
                }
                Status::Partial => self.read_more()?,
            }
        }
    }

    pub fn head(&mut self) -> Result<Head, Stop> {
        self.deadline = Instant::now() + PATIENCE;
        self.head_began = Some(Instant::now());
        self.unread.shrink_to(HEAD_BYTES);
        self.socket.holds_only(self.unread.len());
        self.parse(|bytes| {
            let mut room = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut room);
            let Status::Complete(used) = request.parse(bytes).ok()? else { return Some(Status::Partial) };
            let headers = request.headers.iter().map(|header| {
                Some((HeaderName::try_from(header.name).ok()?, HeaderValue::from_bytes(header.value).ok()?))
            });
            let method = request.method?.to_owned();
            let path = request.path?.split('?').next()?.to_owned();
            let head = Head { method, path, headers: headers.collect::<Option<_>>()?, is_last: false };
            Some(Status::Complete((
                used,
                Head { is_last: request.version? == 0 || head.says("connection", "close"), ..head },
            )))
        })
    }

    pub fn body(&mut self, head: &Head, most_bytes: usize) -> Result<Vec<u8>, Stop> {
        self.deadline = Instant::now() + BODY_TIME;
        self.head_began = None;
        let lengths: Vec<_> = head.headers.get_all("content-length").iter().collect();
        let length = match (&lengths[..], head.headers.get_all("transfer-encoding").iter().count()) {
            ([], 0) => Some(0),
            ([length], 0) => Some(length.to_str().ok().and_then(|text| text.parse::<u64>().ok()).ok_or(MALFORMED)?),
            ([], 1) if head.says("transfer-encoding", "chunked") => None,
            _ => return Err(MALFORMED),
        };
        if length.is_some_and(|length| length > most_bytes as u64) {
            return Err(TOO_LARGE);
        }
        if head.says("expect", "100-continue") {
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        match length {
            Some(length) => self.take(length as usize),
            None => self.chunks(most_bytes),
        }
    }

    fn take(&mut self, length: usize) -> Result<Vec<u8>, Stop> {
        while self.unread.len() < length {
            self.read_more()?;
        }
        let rest = self.unread.split_off(length);
        Ok(std::mem::replace(&mut self.unread, rest))
    }

    fn chunks(&mut self, most_bytes: usize) -> Result<Vec<u8>, Stop> {
        let mut body = Vec::new();
        while let length @ 1.. = self.parse(|bytes| httparse::parse_chunk_size(bytes).ok())? {
            if length > (most_bytes - body.len()) as u64 {
                return Err(TOO_LARGE);
            }
            body.extend_from_slice(self.take(length as usize + 2)?.strip_suffix(b"\r\n").ok_or(MALFORMED)?);
        }
        self.parse(|trailers| match httparse::parse_headers(trailers, &mut [httparse::EMPTY_HEADER; 100]).ok()? {
            Status::Complete((used, _)) => Some(Status::Complete((used, ()))),
            Status::Partial => Some(Status::Partial),
        })?;
        Ok(body)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Stop> {
        let began = Instant::now();
        let owner = self.visit.owner;
        self.socket.send(bytes, || owner.is_closed() || began.elapsed() > PATIENCE).map_err(|_| Stop::Silently)
    }
}
