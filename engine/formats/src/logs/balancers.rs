//! The request logs of load balancers and proxies. What they share with a web server's log has the same name.

use std::borrow::Cow;

use weir_core::event::{
    Type::{self, Float, Int, String},
    time_text::is_spelled_time,
};

use super::{
    Cells, access::request_parts, cells, is_digits, quoted, syslog::Syslog, take_value, take_word, time, unless_dash,
    word,
};

#[rustfmt::skip]
pub const ELB: [(&str, Type); 35] = [
    ("time", String), ("balancer", String), ("client", String), ("client_port", Int), ("target", String),
    ("request_seconds", Float), ("target_seconds", Float), ("response_seconds", Float), ("status", Int),
    ("target_status", Int), ("received_bytes", Int), ("bytes", Int), ("method", String), ("url", String),
    ("path", String), ("protocol", String), ("type", String), ("user_agent", String), ("tls_cipher", String),
    ("tls_protocol", String), ("target_group", String), ("trace_id", String), ("domain", String),
    ("certificate", String), ("rule_priority", Int), ("request_time", String), ("actions", String),
    ("redirect_url", String), ("error_reason", String), ("targets", String), ("target_statuses", String),
    ("classification", String), ("classification_reason", String), ("connection_id", String), ("extra", String),
];

/// A line of Amazon's Classic or Application Load Balancer, as [`ELB`]. The latter starts with the request's type.
pub fn elb(mut line: &str) -> Option<Cells<'_>> {
    let rest = &mut line;
    let kind = if rest.starts_with(|first: char| first.is_ascii_lowercase()) { take_word(rest) } else { "" };
    let [time, balancer, client, target] = [(); 4].map(|()| take_word(rest));
    let (client, port) = address_and_port(client)?;
    let seconds = [(); 3].map(|()| take_word(rest));
    let counts = [(); 4].map(|()| take_word(rest));
    let is_right = seconds.iter().all(|seconds| seconds.parse::<f64>().is_ok())
        && counts.iter().all(|count| is_count(count))
        && rest.starts_with('"')
        && is_spelled_time(time);
    if !is_right {
        return None;
    }
    let [method, url, protocol] = request_parts(take_value(rest).trim_end());
    let path = url.split_once("://").and_then(|(_, rest)| Some(&rest[rest.find('/')?..])).unwrap_or_default();
    let mut cells = cells([time, balancer, client, port, target].map(unless_dash));
    cells.extend(seconds.into_iter().chain(counts).map(measured));
    cells.extend([method, url, path, protocol, kind].map(|part| unless_dash(part).into()));
    while cells.len() < ELB.len() - 1 && !rest.is_empty() {
        cells.push(measured(take_value(rest)));
    }
    cells.push(rest.trim().into());
    Some(cells)
}

#[rustfmt::skip]
pub const HAPROXY: [(&str, Type); 34] = [
    ("time", String), ("client", String), ("client_port", Int), ("frontend", String), ("backend", String),
    ("server", String), ("request_ms", Int), ("queue_ms", Int), ("connect_ms", Int), ("response_ms", Int),
    ("total_ms", Int), ("status", Int), ("bytes", Int), ("termination", String), ("connections", Int),
    ("frontend_connections", Int), ("backend_connections", Int), ("server_connections", Int), ("retries", Int),
    ("server_queue", Int), ("backend_queue", Int), ("method", String), ("path", String), ("protocol", String),
    ("request_cookie", String), ("response_cookie", String), ("headers", String), ("extra", String),
    ("host", String), ("app", String), ("pid", Int), ("message", String), ("facility", String), ("severity", String),
];

/// How many of [`HAPROXY`]'s columns come before those of syslog.
const HAPROXY_OWN: usize = 28;

/// A line of HAProxy's HTTP or TCP log, bare or through syslog, as [`HAPROXY`]. Other syslog lines are kept too,
/// since HAProxy reports its servers' health among its requests.
pub fn haproxy(line: &str) -> Option<Cells<'_>> {
    if let Some(cells) = haproxy_request(line) {
        return Some(cells);
    }
    let syslog = Syslog::parse(line)?;
    let mut cells = haproxy_request(syslog.message).unwrap_or_else(|| [syslog.time.clone()].into_iter().collect());
    cells.resize(HAPROXY_OWN, Cow::Borrowed(""));
    cells.push(syslog.host.clone());
    cells.extend([syslog.app, syslog.pid(), syslog.message, syslog.facility, syslog.severity].map(Cow::Borrowed));
    Some(cells)
}

pub fn is_haproxy_request(line: &str) -> bool {
    haproxy_request(line).or_else(|| haproxy_request(Syslog::parse(line)?.message)).is_some()
}

fn haproxy_request(mut line: &str) -> Option<Cells<'_>> {
    let rest = &mut line;
    let (client, port) = address_and_port(take_word(rest))?;
    let time = take_word(rest).strip_prefix('[')?.strip_suffix(']')?;
    let frontend = take_word(rest);
    let (backend, server) = take_word(rest).split_once('/')?;
    let timers = take_word(rest);
    let is_http = numbers::<5>(timers).is_some();
    let timers =
        numbers(timers).or_else(|| numbers(timers).map(|[queue, connect, total]| ["", queue, connect, "", total]))?;
    let mut take_if_http = |is_always: bool| if is_http || is_always { take_word(rest) } else { "" };
    let [status, bytes, request_cookie, response_cookie] = [false, true, false, false].map(&mut take_if_http);
    let termination = take_word(rest);
    let connections = numbers::<5>(take_word(rest))?;
    let queues = numbers::<2>(take_word(rest))?;
    let (headers, request) = rest.split_at(rest.find('"').unwrap_or(0));
    // A long request is cut off, and its closing quote with it.
    let (request, extra) = quoted(request).or_else(|| Some((request.strip_prefix('"')?, ""))).unwrap_or(("", request));
    let mut cells = cells([time, client, port, frontend, backend, server]);
    cells.extend(timers.into_iter().chain([status, bytes]).map(measured));
    cells.push(termination.into());
    cells.extend(connections.into_iter().chain(queues).map(measured));
    let texts =
        request_parts(request).into_iter().chain([request_cookie, response_cookie, headers.trim(), extra.trim()]);
    cells.extend(texts.map(|part| unless_dash(part).into()));
    Some(cells)
}

#[rustfmt::skip]
pub const ENVOY: [(&str, Type); 17] = [
    ("time", String), ("method", String), ("path", String), ("protocol", String), ("status", Int), ("flags", String),
    ("received_bytes", Int), ("bytes", Int), ("total_ms", Int), ("upstream_ms", Int), ("forwarded_for", String),
    ("user_agent", String), ("request_id", String), ("authority", String), ("upstream", String), ("details", String),
    ("extra", String),
];

/// A line in Envoy's default format, or in Istio's, as [`ENVOY`].
pub fn envoy(line: &str) -> Option<Cells<'_>> {
    let (time, rest) = time::leading(line).filter(|_| line.starts_with('['))?;
    let (request, mut rest) = quoted(rest.strip_prefix(' ')?)?;
    let status = Some(take_word(&mut rest)).filter(|status| is_digits(status))?;
    let flags = take_word(&mut rest);
    // Istio has up to three more values before the byte counts.
    let from_details = rest;
    for _ in 0..3 {
        if !is_digits(word(rest).0) {
            take_value(&mut rest);
        }
    }
    let details = from_details[..from_details.len() - rest.len()].trim_matches([' ', '-', '"']);
    let counts = [(); 4].map(|()| take_value(&mut rest));
    if !counts.iter().all(|count| is_count(count)) || !rest.trim_start().starts_with('"') {
        return None;
    }
    let [method, path, protocol] = request_parts(request);
    let texts = [(); 5].map(|()| take_value(&mut rest));
    let parts = [time, method, path, protocol, status, flags].into_iter().chain(counts).chain(texts);
    Some(cells(parts.chain([details, rest.trim()]).map(unless_dash)))
}

fn address_and_port(text: &str) -> Option<(&str, &str)> {
    let (address, port) = text.rsplit_once(':').filter(|(_, port)| is_digits(port))?;
    Some((address.trim_matches(['[', ']']), port))
}

fn is_count(text: &str) -> bool {
    text == "-" || is_digits(text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// Splits text that consists of exactly `COUNT` whole numbers with slashes between them.
fn numbers<const COUNT: usize>(text: &str) -> Option<[&str; COUNT]> {
    let mut parts = text.split('/');
    let numbers = [(); COUNT].map(|()| parts.next().unwrap_or_default());
    (parts.next().is_none() && numbers.iter().all(|number| is_count(number))).then_some(numbers)
}

/// Balancers write -1 for a step that never happened, which would spoil an average, and HAProxy a plus for "at least".
fn measured(text: &str) -> Cow<'_, str> {
    if text == "-1" { "" } else { unless_dash(text.strip_prefix('+').unwrap_or(text)) }.into()
}
