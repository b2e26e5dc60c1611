//! XML in which elements of one name are the records.

mod element;
mod find;
mod write;

use std::{borrow::Cow, sync::LazyLock};

pub use element::{Element, write_text};
use encoding_rs::Encoding;
pub use find::find_records;
use quick_xml::{Reader, events::Event};
use regex::bytes::Regex;
pub use write::write;

use super::cursor::{Cursor, Fault, Outcome, invalid};

fn reader(bytes: &[u8]) -> Reader<&[u8]> {
    let mut reader = Reader::from_reader(bytes);
    // Reading may begin anywhere in a document, and a record's own tags are checked when it is parsed.
    reader.config_mut().check_end_names = false;
    reader.config_mut().allow_unmatched_ends = true;
    reader.config_mut().allow_dangling_amp = true;
    reader
}

/// A name without its namespace's prefix.
fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The encoding that the declaration at the start of a document names.
pub fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^<\?xml[^>]*encoding\s*=\s*["']([-\w]+)"#).expect("the regex is valid"));
    let start = Some(start).filter(|start| start.starts_with(b"<?"))?;
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label(&DECLARATION.captures(start)?[1]).map(Encoding::output_encoding)
}

/// Goes past the next element of this name and gives its text, or past one thing that stands before it.
pub fn next_record<'a>(cursor: &mut Cursor<'a>, name: &str) -> Outcome<Option<Cow<'a, str>>> {
    let bytes = cursor.rest;
    if bytes.first() != Some(&b'<') {
        return cursor.take(memchr::memchr(b'<', bytes).unwrap_or(bytes.len())).map(|_| None);
    }
    let mut reader = reader(bytes);
    let mut depth = 0_usize;
    let mut is_record = false;
    while depth > 0 || reader.buffer_position() == 0 {
        match reader.read_event() {
            Ok(Event::Start(tag)) if local(tag.name().0) == name => {
                depth += 1;
                is_record = true;
            }
            Ok(Event::Empty(tag)) => is_record |= local(tag.name().0) == name,
            Ok(Event::End(tag)) if local(tag.name().0) == name => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => return Err(Fault::Short),
            // A piece of a stream may end inside a character.
            Err(_) if reader.buffer_position() as usize >= bytes.len() => return Err(Fault::Short),
            Err(error) => return invalid(error.to_string()),
            Ok(_) => {}
        }
    }
    let taken = cursor.take(reader.buffer_position() as usize)?;
    Ok(is_record.then(|| String::from_utf8_lossy(taken)))
}
