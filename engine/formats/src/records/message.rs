//! Reads a message that is not lines of text.

use std::sync::Arc;

use super::{
    Form, RecordSchema, Registry, Sniffed, Splitter,
    cursor::{Cursor, Fault, Outcome, invalid},
    sniff,
};
use crate::{Format, ReadOptions, Transcript, json::json_object, logs::MemberForm};

/// Avro's single-object encoding has these bytes and a fingerprint of the schema before the record.
const SINGLE_OBJECT: &[u8] = b"\xc3\x01";
const FINGERPRINT_BYTES: usize = 8;

/// The message's records, or `None` if it is text. They may take up to `room` bytes as JSON.
pub fn read(bytes: &[u8], options: &ReadOptions, room: usize) -> Option<Result<Transcript, String>> {
    if bytes.is_empty() && options.format == Some(Format::Bytes) {
        // An empty message says something too, such as that a retained value is gone.
        return Some(Ok(transcript(&Form::Bytes, b"{\"payload\":\"\"}\n")));
    }
    if let (Some(registry), Some((id, rest))) = (&options.registry, Registry::id_in(bytes)) {
        return Some(registered(registry, id, rest, options));
    }
    if options.registry.is_some() && options.schema.is_none() && options.format.is_some_and(Format::has_schema) {
        return (!bytes.is_empty()).then(|| Err("the message does not begin with the id of a schema".to_owned()));
    }
    let advice =
        if Registry::id_in(bytes).is_some() { "; if it begins with a schema's id, set `registry`" } else { "" };
    let records = match (sniff(bytes, true, "", options), &options.schema) {
        (Err(remark), _) => Err(remark.to_string()),
        (Ok(Sniffed::Found(Form::Avro(_) | Form::Protobuf(_) | Form::Delimited(_))), Some(schema)) => {
            let marked = bytes.strip_prefix(SINGLE_OBJECT).and_then(|rest| rest.get(FINGERPRINT_BYTES..));
            let marked = marked.filter(|_| schema.format() == Format::Avro);
            one(schema, bytes).or_else(|why| marked.map_or(Err(why), |rest| one(schema, rest)))
        }
        (Ok(Sniffed::Found(form)), _) => all(form, bytes, options, room),
        _ if is_binary(bytes, options) => {
            Err("the message is binary; set its `format` or `schema`, or `format: bytes` to take it as it is"
                .to_owned())
        }
        _ => return None,
    };
    Some(records.map_err(|why| why + advice))
}

/// Whether nothing says that the bytes are text, and they don't look it.
fn is_binary(bytes: &[u8], options: &ReadOptions) -> bool {
    let is_known =
        options.encoding.is_some() || encoding_rs::Encoding::for_bom(bytes).is_some() || options.format.is_some();
    !is_known && options.regex.is_none() && looks_binary(bytes)
}

pub fn looks_binary(bytes: &[u8]) -> bool {
    /// An encoding cannot be told from so few bytes.
    const SHORT_BYTES: usize = 16;
    if matches!(bytes, [b'{', b'"', ..] | [b'<', b'0'..=b'9', ..]) {
        return false;
    }
    // Programs in C send the zero that ends their string.
    let text = bytes.strip_suffix(b"\0").filter(|text| text.len() > 1).unwrap_or(bytes);
    let controls = text.iter().filter(|byte| byte.is_ascii_control() && !b"\t\n\r\x0c\x1b".contains(byte)).count();
    let foreign = text.iter().filter(|byte| !byte.is_ascii()).count();
    controls * 50 > text.len()
        || str::from_utf8(text).is_err() && (controls > 0 || text.len() <= SHORT_BYTES && foreign * 3 > text.len())
}

/// All the records of an input that is whole.
pub fn all(form: Form, bytes: &[u8], options: &ReadOptions, room: usize) -> Result<Transcript, String> {
    let splitter = Splitter::new(form, Arc::new(options.clone()));
    let mut lines = Vec::new();
    match splitter.split(bytes, true, room, &mut lines) {
        (_, Err(fault)) => Err(format!("not valid {}: {fault}", splitter.form.format())),
        (taken, _) if taken < bytes.len() => Err(format!("the message's events take more than {room} bytes as JSON")),
        _ => Ok(transcript(&splitter.form, &lines)),
    }
}

/// The lines that a [`Splitter`] has written.
pub fn transcript(form: &Form, lines: &[u8]) -> Transcript {
    let has_own_time = form.has_own_time();
    let (objects, unreadable) =
        MemberForm::Rewritten { is_timed: has_own_time }.as_json(&String::from_utf8_lossy(lines), 1, |_, _| false);
    Transcript {
        json_lines: String::from_utf8_lossy(&objects).into_owned(),
        unreadable,
        has_own_time,
        warnings: Vec::new(),
    }
}

fn one(schema: &RecordSchema, bytes: &[u8]) -> Result<Transcript, String> {
    let mut line = Vec::with_capacity(4 * bytes.len());
    let mut cursor = Cursor::new(bytes);
    let read = match schema {
        RecordSchema::Protobuf(schema) => schema.read(bytes, &mut line),
        RecordSchema::Avro(schema) => schema.read(&mut cursor, &mut line).and_then(|()| match cursor.rest.len() {
            0 => Ok(()),
            left => invalid(format!("{left} bytes are left over")),
        }),
    };
    read.map_err(|fault| format!("the message does not fit the {} schema: {fault}", schema.format()))?;
    line.push(b'\n');
    Ok(Transcript { json_lines: String::from_utf8(line).map_err(|error| error.to_string())?, ..Transcript::default() })
}

fn registered(registry: &Registry, id: u32, rest: &[u8], options: &ReadOptions) -> Result<Transcript, String> {
    let found = registry.find(id)?;
    let mut cursor = Cursor::new(rest);
    let place = match found.kind.as_str() {
        "JSON" => {
            let text = String::from_utf8_lossy(rest);
            let object = json_object(&text).or_else(|| json_object(&format!(r#"{{"value":{text}}}"#)));
            return Ok(Transcript { json_lines: object.ok_or("not valid JSON")? + "\n", ..Transcript::default() });
        }
        "PROTOBUF" => message_place(&mut cursor).map_err(|fault| fault.to_string())?,
        _ => Vec::new(),
    };
    one(&registry.compiled((id, place), &found, options.schema.as_ref())?, cursor.rest)
}

/// Which message of its file a record is. An empty list stands for the first.
fn message_place(cursor: &mut Cursor<'_>) -> Outcome<Vec<usize>> {
    match cursor.zigzag()? {
        0 => Ok(vec![0]),
        count @ 1..=100 => (0..count).map(|_| cursor.zigzag().map(|index| index as usize)).collect(),
        _ => Err(Fault::Invalid("the message does not say which type of its schema it is".into())),
    }
}
