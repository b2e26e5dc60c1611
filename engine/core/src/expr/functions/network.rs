//! IP addresses and URLs.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Args, Definition, EvalResult, define};
use crate::{
    event::{Value, json},
    expr::eval::quoted,
};

pub const FUNCTIONS: &[Definition] = &[
    define(
        "ip_in|ip_in_range|cidr_match(address: string, networks: networks) -> bool",
        "Whether an IPv4 or IPv6 address is in a network, or in any of a list. Each is `10.0.0.0/8`, one address, or `first-last`.",
        "ip_in('10.1.2.3', ['10.0.0.0/8', 'fc00::/7']) → true",
        |args| {
            let address = address(args.text(0))?;
            let ranges = args.ranges();
            Ok(ranges[..ranges.partition_point(|(first, _)| *first <= address)]
                .last()
                .is_some_and(|(_, last)| address <= *last)
                .into())
        },
    ),
    define(
        "is_ip(text: string) -> bool",
        "Whether the text is an IP address. The other functions fail on text that is not.",
        "is_ip('example.com') → false",
        |args| Ok(args.text(0).trim().parse::<IpAddr>().is_ok().into()),
    ),
    define(
        "is_private_ip(address: string) -> bool",
        "Whether the address is private, loopback or link-local.",
        "is_private_ip('172.20.0.1') → true",
        |args| {
            Ok(Value::Bool(match address(args.text(0))? {
                IpAddr::V4(ip) => ip.is_private() || ip.is_loopback() || ip.is_link_local(),
                IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback() || ip.is_unicast_link_local(),
            }))
        },
    ),
    define(
        "ip_version(address: string) -> int",
        "4 or 6. An IPv4 address written as `::ffff:1.2.3.4` counts as IPv4 everywhere.",
        "ip_version('2001:db8::1') → 6",
        |args| Ok(Value::Int(if address(args.text(0))?.is_ipv4() { 4 } else { 6 })),
    ),
    define(
        "ip_network|subnet(address: string, bits: int) -> string",
        "The network of this size that holds the address.",
        "ip_network('192.0.2.77', 24) → \"192.0.2.0/24\"",
        |args| {
            let address = address(args.text(0))?;
            let bits = args.int(1);
            let network = u8::try_from(bits).ok().and_then(|bits| IpNet::new(address, bits).ok());
            Ok(network.ok_or_else(|| format!("{address} has no network of {bits} bits"))?.trunc().to_string().into())
        },
    ),
    define(
        "url_host(url: string) -> string",
        "The host, without the port. Null if there is none.",
        "url_host('https://example.com:8080/a?b=1') → \"example.com\"",
        |args| Ok(args.part(|url, _| host(url))),
    ),
    define(
        "url_path(url: string) -> string",
        "The path, without the query.",
        "url_path('/search?q=weir') → \"/search\"",
        |args| Ok(args.part(|url, _| Some(authority_and_path(url).1))),
    ),
    define(
        "url_param|url_parameter(url: string, name: string) -> string",
        "The first value of a query parameter, decoded. Null if there is none.",
        "url_param('/search?q=a+b%21', 'q') → \"a b!\"",
        parameter,
    ),
    define(
        "url_decode(text: string) -> string",
        "With each `%XX` decoded.",
        "url_decode('caf%C3%A9') → \"café\"",
        |args| Ok(decoded(args.text(0)).into()),
    ),
    define(
        "url_encode(text: string) -> string",
        "With all but letters, digits and `-._~` written as `%XX`.",
        "url_encode('a b&c') → \"a%20b%26c\"",
        |args| {
            let encoded = args.text(0).bytes().fold(String::new(), |mut out, byte| {
                if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
                    out.push(byte.into())
                } else {
                    out += &format!("%{byte:02X}")
                }
                out
            });
            Ok(encoded.into())
        },
    ),
];

fn address(text: &str) -> Result<IpAddr, String> {
    let parsed = text.trim().parse::<IpAddr>().map(|address| address.to_canonical());
    parsed.map_err(|_| format!("{} is not an IP address", quoted(&text.into())))
}

/// Networks from a list or from text with commas, as ascending ranges that don't overlap.
pub fn read_ranges(networks: &Value<'_>) -> Result<Vec<(IpAddr, IpAddr)>, String> {
    let mut ranges = match networks {
        Value::Json(list) if list.starts_with('[') => json::elements(list)
            .map(|network| range(&json::value(network).to_string()))
            .collect::<Result<Vec<_>, _>>()?,
        other => other.to_string().split(',').map(range).collect::<Result<_, _>>()?,
    };
    ranges.sort_unstable();
    ranges.dedup_by(|later, kept| {
        let overlaps = later.0 <= kept.1;
        kept.1 = if overlaps { kept.1.max(later.1) } else { kept.1 };
        overlaps
    });
    Ok(ranges)
}

fn range(text: &str) -> Result<(IpAddr, IpAddr), String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let network = text.trim().parse::<IpNet>().ok().map(|network| (network.network(), network.broadcast()));
    let range = network.or_else(|| address(first).ok().zip(address(last).ok()));
    let is_ordered = |(first, last): &(IpAddr, IpAddr)| first <= last && first.is_ipv4() == last.is_ipv4();
    range
        .filter(is_ordered)
        .ok_or_else(|| format!("{} is not a network; write it like 10.0.0.0/8", quoted(&text.trim().into())))
}

fn authority_and_path(url: &str) -> (Option<&str>, &str) {
    let url = &url[..url.find(['?', '#']).unwrap_or(url.len())];
    match url.split_once("//") {
        Some((scheme, rest)) if scheme.is_empty() || (scheme.ends_with(':') && !scheme.contains('/')) => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (Some(authority), path)
        }
        _ => (None, url),
    }
}

fn host(url: &str) -> Option<&str> {
    let with_port = authority_and_path(url).0?.rsplit('@').next()?;
    match with_port.strip_prefix('[') {
        Some(ipv6) => ipv6.split(']').next(),
        None => with_port.split(':').next(),
    }
}

fn parameter<'a>(args: &mut Args<'a, '_>) -> EvalResult<'a> {
    let query = args.text(0).split('#').next().and_then(|url| url.split_once('?')).map_or("", |(_, query)| query);
    let form_decoded = |text: &str| decoded(&text.replace('+', " "));
    let mut pairs =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    Ok(pairs.find(|(name, _)| form_decoded(name) == args.text(1)).map(|(_, value)| form_decoded(value)).into())
}

/// A `%` that starts no escape stays, and bytes that are not UTF-8 become U+FFFD.
fn decoded(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some((first, after)) = rest.split_first() {
        let digit = |index: usize| char::from(*after.get(index)?).to_digit(16);
        let escaped = digit(0).zip(digit(1)).filter(|_| *first == b'%').map(|(high, low)| (high * 16 + low) as u8);
        bytes.push(escaped.unwrap_or(*first));
        rest = &after[if escaped.is_some() { 2 } else { 0 }..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
