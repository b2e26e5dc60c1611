//! What becomes of one record.

use std::borrow::Cow;

use rdkafka::{Message, message::BorrowedMessage};
use weir_core::event::{Value, time::MILLISECOND};
use weir_formats::Transcript;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Reader;
use crate::connectors::receiving::Reception;

pub fn transcribe(message: &BorrowedMessage<'_>, reader: &Reader, to: &Reception<'_>) -> Transcript {
    let records = match message.payload() {
        // That its key is deleted is all that a tombstone says.
        None if reader.key_field.is_some() || reader.tombstone_field.is_some() => {
            Transcript { json_lines: "{}\n".to_owned(), ..Transcript::default() }
        }
        payload => to.message(payload.unwrap_or_default()),
    };
    let time = message.timestamp().to_millis().and_then(|time| time.checked_mul(MILLISECOND));
    let key = message.key().filter(|_| reader.key_field.is_some());
    let labels = [
        (&reader.key_field, key.map_or(Value::Null, |key| Value::String(key_text(key)))),
        (&reader.tombstone_field, Value::Bool(message.payload().is_none())),
        (&reader.partition_field, Value::Int(message.partition().into())),
        (&reader.offset_field, Value::Int(message.offset())),
        (&reader.timestamp_field, time.map_or(Value::Null, Value::Timestamp)),
    ];
    to.labelled(records, &labels)
}

/// Bookmarks store this, so what goes into it must stay as it is.
pub fn hash_of(message: &BorrowedMessage<'_>) -> u64 {
    let time = message.timestamp().to_millis().unwrap_or_default() as u64;
    let parts = [message.key(), message.payload()];
    parts.into_iter().fold(time, |hash, part| xxh3_64_with_seed(part.unwrap_or_default(), hash))
}

/// No two keys give the same text: one that itself starts like the hexadecimal form is given in that form too.
fn key_text(key: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(key) {
        Ok(text) if !text.contains('\0') && !text.starts_with("\\x") => text.into(),
        _ => key.iter().fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}")).into(),
    }
}

#[test]
fn keys_that_are_not_text_stay_distinct() {
    let keys: [&[u8]; 6] = ["é 1".as_bytes(), &5_u64.to_be_bytes(), &128_u64.to_be_bytes(), b"\x80", br"\x80", b"0x80"];
    let expected = ["é 1", r"\x0000000000000005", r"\x0000000000000080", r"\x80", r"\x5c783830", "0x80"];
    assert_eq!(keys.map(key_text), expected);
}
