//! ArcSight's Common Event Format, by itself or after a syslog header.

use std::borrow::Cow;

use weir_core::event::json;

use super::{syslog::Syslog, time};
use crate::json::is_valid;

pub const HEADER: [&str; 7] = ["cef_version", "vendor", "product", "version", "signature_id", "name", "severity"];
/// The keys whose values the standard declares to be numbers. All others are text.
const NUMBERS: &str = "cnt cn1 cn2 cn3 cfp1 cfp2 cfp3 cfp4 spt dpt spid dpid dvcpid in out fsize oldFileSize type \
    deviceDirection sourceTranslatedPort destinationTranslatedPort flexNumber1 flexNumber2 slat slong dlat dlong eventId \
    cef_version severity";

pub struct Record<'a> {
    prefix: &'a str,
    header: [&'a str; 7],
    extension: &'a str,
}

/// The offsets of a mark, except where a backslash escapes it.
fn unescaped(text: &str, mark: u8) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(mark, text.as_bytes())
        .filter(|at| text[..*at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 0)
}

/// A backslash before any other character stands for itself, since many devices don't escape their paths.
fn unescape<'a>(text: &'a str, escaped: &str) -> Cow<'a, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut letters = text.chars().peekable();
    let next = || {
        let letter = letters.next()?;
        Some(match letters.next_if(|next| letter == '\\' && escaped.contains(*next)) {
            Some('n') => '\n',
            Some('r') => '\r',
            other => other.unwrap_or(letter),
        })
    };
    std::iter::from_fn(next).collect()
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> Option<Record<'a>> {
        let (prefix, rest) = line.split_once("CEF:")?;
        let mut header = [""; 7];
        let mut bars = unescaped(rest, b'|');
        let mut start = 0;
        for (index, part) in header.iter_mut().enumerate() {
            // Some devices leave out the last bar if there is no extension.
            let end = bars.next().or((index == 6).then_some(rest.len()))?;
            *part = rest[start..end].trim();
            start = end + 1;
        }
        let is_inside_other = prefix.starts_with('{') || prefix.ends_with(['"', ',', '=']);
        (header[0].starts_with(|first: char| first.is_ascii_digit()) && !is_inside_other).then(|| Record {
            prefix,
            header,
            extension: rest.get(start..).unwrap_or_default(),
        })
    }

    /// A value goes on, spaces and all, until the next key.
    fn pairs(&self) -> Vec<(&'a str, &'a str)> {
        let text = self.extension;
        let key_before = |equals: usize| {
            let is_of_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-[]".contains(byte);
            let start = equals - text[..equals].bytes().rev().take_while(is_of_key).count();
            (start < equals && (start == 0 || text[..start].ends_with([' ', '\t']))).then_some((start, equals))
        };
        let keys: Vec<(usize, usize)> = unescaped(text, b'=').filter_map(key_before).collect();
        let ends = keys.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
        keys.iter()
            .zip(ends)
            .map(|((start, equals), end)| (&text[*start..*equals], text[equals + 1..end].trim_end()))
            .collect()
    }

    /// When the device says that it happened, or else when syslog says that it was sent.
    pub fn time(&self) -> Option<Cow<'a, str>> {
        let own =
            self.pairs().into_iter().find(|(key, value)| *key == "rt" && !value.is_empty()).map(|(_, value)| value);
        let after_priority = self.prefix.split_once('>').map_or(self.prefix, |(_, rest)| rest);
        own.map(Cow::Borrowed).or_else(|| Some(time::find(after_priority, after_priority.len())?.text))
    }

    pub fn write_object(&self, out: &mut Vec<u8>) {
        let sender = format!("{}CEF: -", self.prefix);
        let host = Syslog::parse(&sender).map(|parts| parts.host).filter(|host| !host.starts_with("CEF"));
        let mut fields = indexmap::IndexMap::<Cow<'_, str>, Cow<'_, str>>::new();
        fields.extend(self.time().map(|time| ("time".into(), time)));
        fields.extend(host.map(|host| ("host".into(), host)));
        fields.extend(HEADER.into_iter().zip(self.header).map(|(name, text)| (name.into(), unescape(text, "|\\"))));
        let own = fields.len();
        for (key, value) in self.pairs() {
            let is_taken = fields.get_index_of(key).is_some_and(|index| index < own);
            fields.insert(if is_taken { format!("{key}_").into() } else { key.into() }, unescape(value, "=\\|nr"));
        }
        out.push(b'{');
        for (name, text) in fields.iter().filter(|(_, text)| !text.is_empty()) {
            json::write_separator(out);
            json::write_string(name, out);
            out.push(b':');
            let is_number =
                text.ends_with(|last: char| last.is_ascii_digit()) && NUMBERS.split(' ').any(|key| key == name);
            if is_number && is_valid(text) {
                out.extend_from_slice(text.as_bytes())
            } else {
                json::write_string(text, out)
            }
        }
        out.push(b'}');
    }
}

/// Appends an event, which is a JSON object. The fields with the header's names fill it, and the others follow.
pub fn write(event: &str, out: &mut Vec<u8>) {
    const USUAL: [&str; 7] = ["0", "Weir", "Weir", "1", "event", "event", "5"];
    let text_of = |value| Some(json::value(value)).filter(|value| !value.is_null()).map(|value| value.to_string());
    out.extend_from_slice(b"CEF:");
    for (name, usual) in HEADER.into_iter().zip(USUAL) {
        let text = json::member(event, name).and_then(text_of).unwrap_or(usual.to_owned());
        out.extend(text.replace('\\', r"\\").replace('|', r"\|").replace(['\r', '\n'], " ").bytes().chain([b'|']));
    }
    let mut space = "";
    for (name, value) in json::members(event).map(|(name, value)| (json::unquote(name), value)) {
        let Some(text) = text_of(value).filter(|_| !HEADER.contains(&&*name)) else { continue };
        let key = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "_");
        let text = text.replace('\\', r"\\").replace('=', r"\=").replace('\n', r"\n").replace('\r', r"\r");
        out.extend([space, &key, "=", &text].concat().bytes());
        space = " ";
    }
}
