//! Lines of `key=value` pairs.

use std::borrow::Cow;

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

/// The pairs of a line. It must start with a pair and consist mostly of pairs.
pub fn pairs(line: &str) -> Option<Vec<(&str, Setting<'_>)>> {
    let mut pairs = Vec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let (key, after) =
            rest.split_at(rest.find(|c: char| c == '=' || c == '"' || c.is_whitespace()).unwrap_or(rest.len()));
        let (value, after) = match after.strip_prefix('=') {
            _ if key.is_empty() => return None,
            Some(value) if value.starts_with('"') => {
                let (inside, after) = quoted(value)?;
                (Setting::Quoted(json::unquote(&value[..inside.len() + 2])), after)
            }
            Some(value) => {
                let (bare, after) = value.split_at(value.find(char::is_whitespace).unwrap_or(value.len()));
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
pub fn logfmt_object(line: &str, mut is_text: impl FnMut(&str, &str) -> bool) -> Option<String> {
    let pairs = pairs(line)?;
    Some(json::written(|out| {
        out.push(b'{');
        for (key, value) in pairs {
            json::write_separator(out);
            json::write_string(key, out);
            out.push(b':');
            match value {
                Setting::Flag => out.extend_from_slice(b"true"),
                Setting::Bare("") => out.extend_from_slice(b"null"),
                Setting::Bare(text) if is_json_value(text) && !is_text(key, text) => {
                    out.extend_from_slice(text.as_bytes())
                }
                Setting::Bare(text) => json::write_string(text, out),
                Setting::Quoted(text) => json::write_string(&text, out),
            }
        }
        out.push(b'}');
    }))
}

/// A hash such as `12e45678` is spelled like a number, but programs write a point or a sign with an exponent.
fn is_json_value(text: &str) -> bool {
    let is_like_hash = text.contains(['e', 'E']) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid(text) && !is_like_hash
}
