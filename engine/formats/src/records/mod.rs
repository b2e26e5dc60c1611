//! The formats whose records are not lines: Avro, Protobuf, MessagePack, CBOR, XML, EVTX and plain bytes.
//!
//! A [`Splitter`] rewrites their records as JSON Lines, for a file, a stream and a message alike. Only files of Avro
//! and Protobuf, whose schemas fix the types, go straight to columns instead (`columnar/records.rs`).

pub mod avro;
mod cbor;
pub mod cursor;
mod encoder;
mod evtx;
pub mod message;
mod msgpack;
pub mod protobuf;
mod schema;
mod splitter;
#[cfg(test)]
mod tests;
mod values;
mod windows;
pub mod xml;

pub use encoder::RecordEncoder;
pub use evtx::MAGIC as EVTX_MAGIC;
pub use schema::{RecordSchema, Registered, Registry};
pub use splitter::{Form, Sniffed, Splitter, sniff};
use weir_core::event::{Value, json};

use self::cursor::{Cursor, Outcome};

/// A key that is itself a map is written as escaped JSON, which doubles at each level, so it counts as this deep.
const KEY_DEPTH: usize = 25;

/// A format whose fields can be found in one pass over a record, and then be read one at a time.
pub trait Indexed: std::fmt::Debug + Send + Sync + 'static {
    /// Whether the cursor is at the next record even after [`Indexed::index`] has failed.
    const GOES_ON_AFTER_FAULT: bool = false;

    fn width(&self) -> usize;

    /// Checks the next record, notes where each member is in it, and gives its bytes.
    fn index<'a>(&self, cursor: &mut Cursor<'a>, places: &mut [u32]) -> Outcome<&'a [u8]>;

    fn value<'a>(&'a self, member: usize, record: &'a [u8], place: u32) -> Outcome<Value<'a>>;
}

/// Appends the line that stands for a record that cannot be read: `!`, and a list of the reason and the record.
fn mark_unreadable(reason: &str, record: &[u8], out: &mut Vec<u8>) {
    out.push(b'!');
    json::write_value(&json::list_of([reason.into(), crate::edge::glimpse(record).into()]), out);
    out.push(b'\n');
}

/// The reason and the record in a line of [`mark_unreadable`].
pub fn as_unreadable(line: &str) -> Option<(String, String)> {
    serde_json::from_str(line.strip_prefix('!')?).ok()
}
