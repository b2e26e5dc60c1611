//! JSON: lines of objects, and documents that hold a list of them.

mod columns;
mod decode;
mod document;
mod lines;
mod scan;
mod shape;
mod short;
#[cfg(test)]
mod tests;
mod times;

pub use decode::{JsonDecoder, survey};
pub use document::{DocumentChunks, find_records};
pub use scan::{Classes, LONG, is_object, is_valid, type_of};
pub use times::nested_time;

/// The text on one line, if it is a JSON object.
pub fn json_object(text: &str) -> Option<String> {
    let text = text.trim();
    // A carriage return is blank between values and invalid in a string, just like the line feed that it replaces.
    let is_valid = if text.contains('\n') { is_object(&text.replace('\n', "\r")) } else { is_object(text) };
    is_valid.then(|| crate::event::json::compact(text).into_owned())
}
