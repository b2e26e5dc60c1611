//! JSON: lines of objects, and documents that hold a list of them.

mod columns;
mod decode;
mod document;
mod lines;
mod non_finite;
mod records;
mod scan;
mod short;
mod template;
#[cfg(test)]
mod tests;
mod times;

pub use decode::{JsonDecoder, survey};
pub use document::{DocumentChunks, whole_values};
pub use non_finite::with_valid_numbers;
pub use records::{find_records, find_records_in_all, has_time};
pub use scan::{Classes, LONG, is_object, is_valid, type_of};
pub use times::nested_time;

/// Whether a line is an object that the decoder reads.
pub fn is_event(line: &str) -> bool {
    is_object(line) || (line.starts_with('{') && is_object(&with_valid_numbers(line)))
}

/// If `text` is a JSON object, that object written on one line.
pub fn json_object(text: &str) -> Option<String> {
    // A carriage return is blank between values and invalid in a string, just like the line feed that it replaces.
    let text = text.trim();
    let line = if text.contains('\n') { text.replace('\n', "\r").into() } else { std::borrow::Cow::Borrowed(text) };
    let compact = |line: &str| is_object(line).then(|| weir_core::event::json::compact(line).into_owned());
    compact(&line).or_else(|| compact(&with_valid_numbers(&line)))
}
