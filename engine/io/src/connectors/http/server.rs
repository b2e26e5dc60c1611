//! Weir's one HTTP server, which the `http` source and the pages of metrics and health both use.

use std::{io, net::SocketAddr, thread, time::Duration};

use ureq::http::StatusCode;
use weir_node::LinkError;

use super::request::{Head, Requests, Stop};
use crate::connectors::net::{Listener, Owner, Socket, Visit};

const FULL: Stop = Stop::Answer(StatusCode::SERVICE_UNAVAILABLE, "all connections are in use");
/// Pages are for a few scrapers and health checks.
const MOST_PAGE_CONNECTIONS: usize = 32;

/// An answer to a request.
pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    /// An answer in plain text.
    pub fn new(status: u16, body: impl Into<String>) -> Response {
        Response { status, content_type: "text/plain; charset=utf-8", body: body.into() }
    }
}

/// What a server does with its requests.
pub(super) trait Handler {
    /// The methods that it takes, as the header `Allow` lists them.
    const METHODS: &'static str;
    /// Whether a connection may stay open for another request.
    const KEEPS_ALIVE: bool;

    /// Reads the body from `requests` if it wants one.
    fn respond(&self, head: &Head, requests: &mut Requests<'_>, visit: &Visit<'_>) -> Result<Response, Stop>;
}

/// Answers the requests of one connection, until either side ends it.
pub(super) fn serve_connection<H: Handler>(handler: &H, socket: Socket, visit: &Visit<'_>) -> Result<(), LinkError> {
    let mut requests = Requests::new(socket, visit);
    let mut outcomes = std::iter::repeat_with(|| answer_request(handler, &mut requests, visit));
    let stop = if visit.is_turned_away { Some(FULL) } else { outcomes.find_map(Result::err) };
    let Some(Stop::Answer(status, why)) = stop else { return Ok(()) };
    let refusal = Response::new(status.as_u16(), format!("{why}\n"));
    _ = requests.write((head_of::<H>(&refusal, true) + &refusal.body).as_bytes());
    requests.socket.close_gently(|| visit.owner.is_closed());
    Err(LinkError::Broken(format!("its request was answered with {status}")))
}

fn answer_request<H: Handler>(handler: &H, requests: &mut Requests<'_>, visit: &Visit<'_>) -> Result<(), Stop> {
    let head = requests.head()?;
    let response = handler.respond(&head, requests, visit)?;
    // A busy client gives its place to one that waits, and joins the queue itself.
    let is_last = !H::KEEPS_ALIVE || head.is_last || visit.is_crowded();
    let body = if head.method == "HEAD" { "" } else { &response.body };
    requests.write((head_of::<H>(&response, is_last) + body).as_bytes())?;
    if is_last { Err(Stop::Silently) } else { Ok(()) }
}

fn head_of<H: Handler>(response: &Response, is_last: bool) -> String {
    let status = StatusCode::from_u16(response.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let advice = match status {
        StatusCode::UNAUTHORIZED => "WWW-Authenticate: Bearer\r\n".to_owned(),
        StatusCode::METHOD_NOT_ALLOWED => format!("Allow: {}\r\n", H::METHODS),
        StatusCode::SERVICE_UNAVAILABLE => "Retry-After: 1\r\n".to_owned(),
        _ => String::new(),
    };
    let parting = if is_last { "Connection: close\r\n" } else { "" };
    let content_type = response.content_type;
    let length = response.body.len();
    format!("HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n{advice}{parting}\r\n")
}

/// Answers GET and HEAD, on threads of its own, until the program ends. `page` is given each request's path.
///
/// It gives the address that it listens on, whose port the system picks if `address` has port 0.
pub fn serve_pages(
    address: SocketAddr,
    page: impl Fn(&str) -> Response + Send + Sync + 'static,
) -> io::Result<SocketAddr> {
    let listener = Listener::bind(&[address], None, MOST_PAGE_CONNECTIONS)?;
    let bound = listener.address;
    let pages = Pages(page);
    let serve = move || listener.serve(&pages, &|socket, visit| serve_connection(&pages, socket, visit));
    thread::Builder::new().name("weir-pages".to_owned()).spawn(serve).map(|_| bound)
}

struct Pages<F>(F);

impl<F: Fn(&str) -> Response> Handler for Pages<F> {
    const METHODS: &'static str = "GET, HEAD";
    const KEEPS_ALIVE: bool = false;

    fn respond(&self, head: &Head, _: &mut Requests<'_>, _: &Visit<'_>) -> Result<Response, Stop> {
        match head.method.as_str() {
            "GET" | "HEAD" => Ok(self.0(&head.path)),
            _ => Err(Stop::Answer(StatusCode::METHOD_NOT_ALLOWED, "ask for a page with GET")),
        }
    }
}

impl<F: Sync> Owner for Pages<F> {
    fn is_closed(&self) -> bool {
        false
    }

    fn pause(&self, length: Duration) -> Result<(), LinkError> {
        thread::sleep(length);
        Ok(())
    }
}
