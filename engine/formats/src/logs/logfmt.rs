//! Lines of `key=value` pairs.

use std::borrow::Cow;

use smallvec::SmallVec;
use weir_core::event::json;

use super::quoted;
use crate::json::is_valid;

/// The value of a key.
pub enum Setting<'a> {
    /// The key stands alone.
    Flag,
    Bare(&'a str),
    Quoted(Cow<'a, str>),
}

/// How many bytes come before the first white space, or the first byte that `ends`.
#[inline]
fn length_before(text: &str, ends: impl Fn(u8) -> bool) -> usize {
    // Characters are decoded only from the first byte that is not printable ASCII.
    let plain = text.bytes().take_while(|byte| byte.is_ascii_graphic() && !ends(*byte)).count();
    let is_end = |c: char| c.is_whitespace() || (c.is_ascii() && ends(c as u8));
    text[plain..].find(is_end).map_or(text.len(), |length| plain + length)
}

/// The pairs of a line. It must start with a pair and consist mostly of pairs.
pub fn pairs(line: &str) -> Option<SmallVec<[(&str, Setting<'_>); 16]>> {
    let mut pairs = SmallVec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let (key, after) = rest.split_at(length_before(rest, |byte| matches!(byte, b'=' | b'"')));
        let (value, after) = match after.strip_prefix('=') {
            _ if key.is_empty() => return None,
            Some(value) if value.starts_with('"') => {
                let (inside, after) = quoted(value)?;
                (Setting::Quoted(json::unquote(&value[..inside.len() + 2])), after)
            }
            Some(value) => {
                let (bare, after) = value.split_at(length_before(value, |_| false));
                (Setting::Bare(bare), after)
            }
            None if pairs.is_empty() => return None,
            None => (Setting::Flag, after),
        };
        pairs.push((key, value));
        rest = after.trim_start();
    }
    let flags = pairs.iter().filter(|(_, value)| matches!(value, Setting::Flag)).count();
    (!pairs.is_empty() && flags * 2 <= pairs.len()).then_some(pairs)
}

/// A logfmt line as a JSON object. Unquoted numbers and truth values are taken as such, unless `is_text`
/// says otherwise of the key and the value.
pub fn logfmt_object(line: &str, is_text: impl FnMut(&str, &str) -> bool) -> Option<String> {
    let mut is_pairs = false;
    let object = json::written(|out| is_pairs = write_object(line, is_text, out).is_some());
    is_pairs.then_some(object)
}

/// Appends what [`logfmt_object`] gives, if that is anything.
pub fn write_object(line: &str, mut is_text: impl FnMut(&str, &str) -> bool, out: &mut Vec<u8>) -> Option<()> {
    let pairs = pairs(line)?;
    out.push(b'{');
    for (key, value) in &pairs {
        json::write_separator(out);
        json::write_string(key, out);
        out.push(b':');
        match value {
            Setting::Flag => out.extend_from_slice(b"true"),
            Setting::Bare("") => out.extend_from_slice(b"null"),
            Setting::Bare(text) if is_json_value(text) && !is_text(key, text) => out.extend_from_slice(text.as_bytes()),
            Setting::Bare(text) => json::write_string(text, out),
            Setting::Quoted(text) => json::write_string(text, out),
        }
    }
    out.push(b'}');
    Some(())
}

/// A hash such as `12e45678` is spelled like a number, but programs write a point or a sign with an exponent.
fn is_json_value(text: &str) -> bool {
    let is_like_hash = || text.bytes().all(|byte| byte.is_ascii_hexdigit()) && text.contains(['e', 'E']);
    is_valid(text) && !is_like_hash()
}
