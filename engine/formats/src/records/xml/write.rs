//! Writes JSON as XML.

use crate::records::{
    cursor::Outcome,
    values::{as_list, as_object, as_text},
};

/// Appends a JSON value as an element, on one line. A list is one element for each item, and null is none.
pub fn write(name: &str, value: &str, out: &mut Vec<u8>) -> Outcome {
    if value == "null" {
        return Ok(());
    }
    if value.starts_with('[') {
        return as_list(value)?.into_iter().try_for_each(|item| write(name, item, out));
    }
    let mut tag = name.replace(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter), "_");
    if !tag.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
        tag.insert(0, '_');
    }
    out.extend(["<", &tag, ">"].concat().bytes());
    if value.starts_with('{') {
        as_object(value)?.into_iter().try_for_each(|(name, value)| write(&name, value, out))?;
    } else {
        // XML has no way to write most control characters.
        let is_forbidden =
            |letter| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
        let text = as_text(value).replace(is_forbidden, "\u{fffd}");
        out.extend(quick_xml::escape::partial_escape(text).replace('\n', "&#10;").replace('\r', "&#13;").bytes());
    }
    out.extend(["</", &tag, ">"].concat().bytes());
    Ok(())
}
