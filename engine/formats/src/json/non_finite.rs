//! `NaN`, `Infinity` and `-Infinity`, which JSON lacks but Python's `json` module and others write.
//!
//! They are respelled before a line is read, since an event is written out with the text that it came with.

use std::borrow::Cow;

use memchr::memmem;

use super::is_object;
use crate::text::BYTE_ORDER_MARK;

/// `1e999` is valid JSON, and is read as infinity, so that it still compares as the largest value.
const SPELLINGS: [(&str, &str); 4] =
    [("NaN", "null"), ("-NaN", "null"), ("Infinity", "1e999"), ("-Infinity", "-1e999")];

fn mentions_any(text: &str) -> bool {
    ["NaN", "Infinity"].iter().any(|word| memmem::find(text.as_bytes(), word.as_bytes()).is_some())
}

/// The lines with `NaN` and `Infinity` respelled as valid JSON. A line that is also broken in another way stays as it
/// is.
pub fn with_valid_numbers(lines: &str) -> Cow<'_, str> {
    if !mentions_any(lines) {
        return lines.into();
    }
    let mut mended = String::with_capacity(lines.len() + lines.len() / 16);
    for line in lines.split_inclusive('\n') {
        let valid = respelled(line).filter(|line| is_object(line.trim_start_matches(BYTE_ORDER_MARK).trim()));
        mended.push_str(valid.as_deref().unwrap_or(line));
    }
    if mended == lines { lines.into() } else { mended.into() }
}

/// The line with its non-finite numbers respelled, or `None` if it has none outside its strings.
fn respelled(line: &str) -> Option<String> {
    let bytes = line.as_bytes();
    let mut out = String::new();
    let mut copied = 0;
    let mut at = 0;
    let mut is_in_string = false;
    while let Some(byte) = bytes.get(at) {
        match (byte, is_in_string) {
            (b'"', _) => is_in_string = !is_in_string,
            (b'\\', true) => at += 1,
            (b'N' | b'I' | b'-', false)
                if let Some((word, valid)) = SPELLINGS.iter().find(|(word, _)| line[at..].starts_with(word))
                    && line[..at].trim_end().ends_with([':', ',', '[']) =>
            {
                out.extend([&line[copied..at], valid]);
                copied = at + word.len();
                at = copied - 1;
            }
            _ => {}
        }
        at += 1;
    }
    (copied > 0).then(|| out + &line[copied..])
}
