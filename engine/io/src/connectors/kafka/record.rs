//! What becomes of one record.

use rdkafka::{
    Message,
    message::{BorrowedMessage, Headers},
};
use weir_core::event::{Value, bytes::text_or_spelled, json, time::MILLISECOND};
use weir_formats::{ReadOptions, Registry, Transcript};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{KeyFormat, Reader};
use crate::connectors::receiving::Reception;

pub fn transcribe(message: &BorrowedMessage<'_>, reader: &Reader, to: &Reception<'_>) -> Transcript {
    let records = match message.payload() {
        // That its key is deleted is all that a tombstone says.
        None if reader.key_field.is_some() || reader.tombstone_field.is_some() => {
            Transcript { json_lines: "{}\n".to_owned(), ..Transcript::default() }
        }
        None => Transcript::default(),
        Some(payload) => to.message(payload),
    };
    let time = message.timestamp().to_millis().and_then(|time| time.checked_mul(MILLISECOND));
    let key = message.key().filter(|_| reader.key_field.is_some());
    let labels = [
        (&reader.key_field, key.map_or(Value::Null, |key| key_value(key, reader, to))),
        (&reader.topic_field, message.topic().into()),
        (&reader.headers_field, reader.headers_field.as_ref().map_or(Value::Null, |_| headers_of(message))),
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

/// A key in Confluent's framing is read by its schema. One that is no record is given as its one value.
fn key_value<'k>(key: &'k [u8], reader: &Reader, to: &Reception<'_>) -> Value<'k> {
    if reader.key_format == KeyFormat::Text && to.options.registry.is_some() && Registry::id_in(key).is_some() {
        let read = to.message_as(key, &ReadOptions { registry: to.options.registry.clone(), ..ReadOptions::default() });
        let object = read.json_lines.trim();
        match json::members(object).collect::<Vec<_>>()[..] {
            [] => {}
            [("\"value\"", only)] => return json::value(only).into_owned(),
            _ => return Value::Json(object.to_owned().into()),
        }
    }
    reader.key_format.read(key)
}

/// Of headers that share a name, the last counts, as it does in Kafka's own client.
fn headers_of(message: &BorrowedMessage<'_>) -> Value<'static> {
    let all = message.headers().into_iter().flat_map(|headers| headers.iter());
    let named =
        all.map(|header| (header.key, header.value.map_or(Value::Null, |value| Value::String(text_or_spelled(value)))));
    json::object_of(named.collect::<indexmap::IndexMap<_, _>>())
}
