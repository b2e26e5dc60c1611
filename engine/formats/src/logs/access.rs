//! The common and combined logs of web servers.

use std::net::IpAddr;

use memchr::memchr_iter;
use weir_core::event::Type::{self, Int, String};

use super::{Cells, cells, is_digits, quoted, split_at_first, split_at_last, unless_dash, word};

#[rustfmt::skip]
pub const COLUMNS: [(&str, Type); 15] = [
    ("time", String), ("client", String), ("user", String), ("method", String), ("path", String), ("protocol", String),
    ("status", Int), ("bytes", Int), ("referer", String), ("user_agent", String), ("extra", String),
    ("virtual_host", String), ("forwarded_for", String), ("identity", String), ("prefix", String),
];

/// Splits a line into the cells that [`COLUMNS`] names.
pub fn record(line: &str) -> Option<Cells<'_>> {
    // A search for one character needs no set-up, which a search for a string would repeat on every line.
    let (front, rest) = line.split_at(memchr_iter(b']', line.as_bytes()).find(|at| line[*at..].starts_with("] \""))?);
    let (who, time) = split_at_last(front, b'[')?;
    let who = who.strip_suffix(' ')?;
    let rest = &rest["] ".len()..];
    // Old servers don't escape the quotes in a request.
    let has_status = |(_, rest): &(&str, &str)| rest.starts_with(' ') && is_digits(word(rest).0);
    let (request, rest) = quoted(rest).filter(has_status).or_else(|| rest.strip_prefix('"')?.split_once("\" "))?;
    let (status, rest) = word(rest);
    let (bytes, mut rest) = word(rest);
    if status.len() != 3 || !is_digits(status) || !(is_digits(bytes) || bytes == "-") {
        return None;
    }
    let (addresses, identity, user) = split_user(who)?;
    let Front { prefix, virtual_host, client, forwarded_for } = Front::of(addresses);
    let [method, path, protocol] = request_parts(request);
    let [referer, user_agent] = [(); 2].map(|()| {
        let part;
        (part, rest) = quoted(rest.trim_start()).unwrap_or(("", rest));
        part
    });
    let usual = [time, client, user, method, path, protocol, status, bytes, referer, user_agent, rest.trim()];
    Some(cells(usual.into_iter().chain([virtual_host, forwarded_for, identity, prefix]).map(unless_dash)))
}

/// The method, the path and the protocol.
pub(super) fn request_parts(request: &str) -> [&str; 3] {
    let (method, target) = split_at_first(request, b' ').unwrap_or(("", request));
    let is_protocol = |last: &str| last.starts_with("HTTP/") || last == "-";
    let (path, protocol) = split_at_last(target, b' ').filter(|(_, last)| is_protocol(last)).unwrap_or((target, ""));
    [method, path, protocol]
}

/// The addresses, the identity and the user. A user's name may have spaces, and the identity is nearly always a dash.
fn split_user(who: &str) -> Option<(&str, &str, &str)> {
    let (rest, user) = split_at_last(who, b' ')?;
    let (addresses, identity) = split_at_last(rest, b' ')?;
    match Some(who).filter(|_| identity != "-").and_then(|who| who.rsplit_once(" - ")) {
        Some((addresses, user)) if !is_address(word(user).0) => Some((addresses, "", user)),
        _ => Some((addresses, identity, user)),
    }
}

fn is_address(word: &str) -> bool {
    first_address(word).parse::<IpAddr>().is_ok()
}

/// Forwarded addresses may be listed with commas, and stand in quotes or brackets.
fn first_address(text: &str) -> &str {
    text.split([' ', ',']).next().unwrap_or_default().trim_matches(['"', '(', ')', '[', ']'])
}

/// What stands before the identity.
#[derive(Default)]
struct Front<'a> {
    /// What another program has put before the line, such as syslog's header.
    prefix: &'a str,
    virtual_host: &'a str,
    client: &'a str,
    /// All the addresses, if proxies have added theirs to the client's.
    forwarded_for: &'a str,
}

impl<'a> Front<'a> {
    fn of(text: &'a str) -> Front<'a> {
        if !text.bytes().any(|byte| matches!(byte, b' ' | b',')) {
            return Front { client: text, ..Front::default() };
        }
        let start_of = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
        let is_client = |word: &&str| is_address(word) || word.ends_with(',');
        // The addresses are the last run of them. A server that looks names up has a name in their place.
        let run =
            text.rsplit(' ').filter(|word| *word != "-").skip_while(|word| !is_client(word)).take_while(is_client);
        let (start, end) = match (run.clone().last(), run.clone().next()) {
            (Some(first), Some(last)) => (start_of(first), start_of(last) + last.len()),
            _ => (text.rfind(' ').map_or(0, |space| space + 1), text.len()),
        };
        let addresses = &text[start..end];
        let client = first_address(addresses);
        let forwarded_for = if addresses.contains([' ', ',']) { addresses } else { "" };
        let before = text[..start].trim_end_matches([' ', '-']);
        let after = text[end..].trim_matches([' ', '-']);
        match (before.contains(' ') || before.ends_with(':'), after) {
            (false, "") => Front { prefix: "", virtual_host: before, client, forwarded_for },
            _ => Front { prefix: before, virtual_host: after, client, forwarded_for },
        }
    }
}
