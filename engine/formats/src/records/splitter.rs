//! Tells these formats from the first bytes of an input, and cuts it into records.

use std::{
    io::{self, Read},
    sync::Arc,
};

use weir_core::event::{bytes, json};

use super::{
    RecordSchema,
    avro::{
        self,
        container::{self, Container},
    },
    cbor,
    cursor::{Cursor, Fault, Outcome, invalid},
    evtx, mark_unreadable, msgpack, protobuf,
    xml::{self, Element},
};
use crate::{
    Diagnostic, Format, ReadOptions,
    detect::HEAD_BYTES,
    limits::UNPACKED_BYTES,
    stream::{Stream, read_some},
};

#[derive(Clone, Debug)]
pub enum Form {
    AvroFile(Container),
    /// Avro records one after another, with nothing around them.
    Avro(Arc<avro::Schema>),
    /// Protobuf messages, each after its length.
    Delimited(Arc<protobuf::Schema>),
    /// One Protobuf message, which is the whole input.
    Protobuf(Arc<protobuf::Schema>),
    Msgpack,
    Cbor,
    Xml {
        name: String,
        is_windows: bool,
    },
    Evtx,
    Bytes,
}

pub enum Sniffed {
    Found(Form),
    /// More bytes would tell.
    Unsure,
    Other,
}

/// The form of an input that begins with these bytes, unless it is text. `ending` is that of its file's name.
pub fn sniff(start: &[u8], is_whole: bool, ending: &str, options: &ReadOptions) -> Result<Sniffed, Diagnostic> {
    let has_seen_enough = is_whole || start.len() >= HEAD_BYTES;
    let given = options.format.or(options.schema.as_ref().map(RecordSchema::format));
    let may_be = |format| given.is_none_or(|given| given == format);
    let magics = [(container::MAGIC, Format::Avro), (evtx::MAGIC, Format::Evtx), (cbor::MAGIC, Format::Cbor)];
    let could_grow =
        |(magic, format): &(&[u8], Format)| may_be(*format) && magic.len() > start.len() && magic.starts_with(start);
    if !has_seen_enough && magics.iter().any(could_grow) {
        return Ok(Sniffed::Unsure);
    }
    let marked = magics.into_iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, format)| format);
    // A record of another format may begin with the three bytes of CBOR's mark by chance.
    let marked = marked.filter(|found| *found != Format::Cbor || may_be(Format::Cbor));
    let named = match ending {
        "msgpack" | "mpk" => Some(Format::Msgpack),
        "cbor" => Some(Format::Cbor),
        _ => None,
    };
    let refuse =
        |setting, message: String, help: &str| Err(Diagnostic::new(setting, message).with_help(help.to_owned()));
    let needs_schema =
        |format| refuse("path", format!("{format} cannot be read without its schema"), "name its file in `schema`");
    Ok(Sniffed::Found(match (given.or(marked).or(named), &options.schema) {
        (Some(Format::Bytes), _) => Form::Bytes,
        (Some(format), _) if let Some(found) = marked.filter(|found| *found != format) => {
            return refuse("format", format!("the data is not {format}"), &format!("it is {found}"));
        }
        (Some(Format::Avro), reader) if marked.is_some() => {
            let reader = reader.as_ref().and_then(RecordSchema::as_avro).map(Arc::as_ref);
            match Container::read(&mut Cursor::new(start), reader) {
                Ok(container) => Form::AvroFile(container),
                Err(Fault::Short) if !has_seen_enough => return Ok(Sniffed::Unsure),
                Err(fault) => return Err(Diagnostic::new("path", format!("in the Avro header, {fault}"))),
            }
        }
        (Some(Format::Avro), Some(RecordSchema::Avro(schema))) => Form::Avro(schema.clone()),
        (Some(Format::Protobuf), Some(RecordSchema::Protobuf(schema))) => {
            if has_seen_enough && is_one_message(schema, start, is_whole) {
                Form::Protobuf(schema.clone())
            } else {
                Form::Delimited(schema.clone())
            }
        }
        (Some(format @ (Format::Avro | Format::Protobuf)), _) => return needs_schema(format),
        (Some(Format::Evtx), _) if marked.is_none() => {
            return refuse("format", "the data is not evtx".to_owned(), "leave `format` out to have it detected");
        }
        (Some(Format::Evtx), _) => Form::Evtx,
        (Some(Format::Msgpack), _) => Form::Msgpack,
        (Some(Format::Cbor), _) => Form::Cbor,
        (None, _) if matches!(ending, "pb" | "binpb" | "protobuf") => return needs_schema(Format::Protobuf),
        (None, _) if options.encoding.is_none_or(|encoding| encoding == encoding_rs::UTF_8) => {
            let mut verdicts = [Form::Msgpack, Form::Cbor].map(|form| (has_maps(&form, start, is_whole), form));
            verdicts.sort_by_key(|(verdict, _)| *verdict != Some(true));
            match verdicts {
                [(Some(true), form), _] => form,
                [(None, _), _] | [_, (None, _)] if !has_seen_enough => return Ok(Sniffed::Unsure),
                _ => return Ok(Sniffed::Other),
            }
        }
        _ => return Ok(Sniffed::Other),
    }))
}

/// Whether the input is a bare message, as against several that each follow their length.
fn is_one_message(schema: &protobuf::Schema, start: &[u8], is_whole: bool) -> bool {
    const FRAMES_TRIED: usize = 3;
    let mut cursor = Cursor::new(start);
    let mut frames = 0;
    while frames < FRAMES_TRIED && cursor.delimited().is_ok_and(|record| schema.fits(record)) {
        if cursor.rest.is_empty() {
            return false;
        }
        frames += 1;
    }
    frames < FRAMES_TRIED && !start.is_empty() && if is_whole { schema.fits(start) } else { frames == 0 }
}

/// Whether the first records are maps whose first keys are plain names. `None` if the first one is not whole yet.
fn has_maps(form: &Form, start: &[u8], is_whole: bool) -> Option<bool> {
    const RECORDS_TRIED: usize = 8;
    // Text in ASCII is never a map, nor a list of them.
    if start.first().is_none_or(|first| !matches!(first, 0x80..=0xbf | 0xdc..=0xdf)) {
        return Some(false);
    }
    let is_named = |json: &[u8]| {
        json.starts_with(b"{\"")
            && json.get(2).is_some_and(|first| first.is_ascii_alphabetic() || b"_@$".contains(first))
    };
    let mut cursor = Cursor::new(start);
    let mut records = 0;
    while records < RECORDS_TRIED && !cursor.rest.is_empty() {
        let mut json = Vec::new();
        match self_describing(form, &mut cursor, &mut json) {
            Ok(()) if json.is_empty() => {}
            Ok(()) if is_named(&json) => records += 1,
            Err(Fault::Short) if records > 0 && (!is_whole || is_named(&json)) => break,
            Err(Fault::Short) if !is_whole && (json.len() < 3 || is_named(&json)) => return None,
            _ => return Some(false),
        }
    }
    (records > 0 || is_whole).then_some(records > 0)
}

/// Appends the next value of MessagePack or CBOR as JSON, or goes past the head of a list of records.
fn self_describing(form: &Form, cursor: &mut Cursor<'_>, out: &mut Vec<u8>) -> Outcome {
    match form {
        Form::Msgpack if !msgpack::enter_list(cursor)? => msgpack::read(cursor, 0, out),
        Form::Cbor if !cbor::enter_list(cursor)? => cbor::read(cursor, 0, out),
        _ => Ok(()),
    }
}

impl Form {
    pub fn format(&self) -> Format {
        match self {
            Form::AvroFile(_) | Form::Avro(_) => Format::Avro,
            Form::Delimited(_) | Form::Protobuf(_) => Format::Protobuf,
            Form::Msgpack => Format::Msgpack,
            Form::Cbor => Format::Cbor,
            Form::Xml { .. } => Format::Xml,
            Form::Evtx => Format::Evtx,
            Form::Bytes => Format::Bytes,
        }
    }

    pub fn has_own_time(&self) -> bool {
        matches!(self, Form::Evtx | Form::Xml { is_windows: true, .. })
    }
}

#[derive(Clone, Debug)]
pub struct Splitter {
    pub form: Form,
    options: Arc<ReadOptions>,
}

impl Splitter {
    pub fn new(form: Form, options: Arc<ReadOptions>) -> Splitter {
        Splitter { form, options }
    }

    /// Appends a line for each whole record at the start of `bytes`, until `out` is as long as `room`. Gives how many
    /// bytes that took, and why it stopped before their end. After an invalid record no further one can be found.
    pub fn split(&self, bytes: &[u8], has_ended: bool, room: usize, out: &mut Vec<u8>) -> (usize, Outcome) {
        let mut taken = 0;
        while taken < bytes.len() && out.len() < room {
            let mut cursor = Cursor::new(&bytes[taken..]);
            let written = out.len();
            if let Err(fault) = self.next(&mut cursor, has_ended, out) {
                out.truncate(written);
                return (taken, Err(fault));
            }
            taken = bytes.len() - cursor.rest.len();
        }
        (taken, Ok(()))
    }

    fn next(&self, cursor: &mut Cursor<'_>, has_ended: bool, out: &mut Vec<u8>) -> Outcome {
        let start = out.len();
        let all = cursor.rest;
        match &self.form {
            Form::Protobuf(_) | Form::Bytes if !has_ended => return Err(Fault::Short),
            Form::Bytes => {
                json::write_value(&json::object_of([("payload", bytes::value(cursor.take(all.len())?))]), out)
            }
            Form::Protobuf(schema) => schema.read(cursor.take(all.len())?, out)?,
            Form::Delimited(schema) => {
                let record = cursor.delimited()?;
                if let Err(fault) = schema.read(record, out) {
                    out.truncate(start);
                    mark_unreadable(&fault.to_string(), record, out);
                    return Ok(());
                }
            }
            Form::Avro(schema) => {
                schema.read(cursor, out)?;
                if cursor.rest.len() == all.len() {
                    return invalid("its schema has no data");
                }
            }
            // No block begins so, since its count would be negative.
            Form::AvroFile(_) if all[0] == container::MAGIC[0] => return Container::read(cursor, None).map(drop),
            Form::AvroFile(container) => {
                let (count, stored) = container.block(cursor)?;
                return read_block(container, count, stored, out).map_err(Fault::settled);
            }
            Form::Evtx => return evtx::read(cursor, &self.options, out),
            Form::Xml { name, .. } => {
                let Some(text) = xml::next_record(cursor, name)? else { return Ok(()) };
                match Element::parse(&text) {
                    (top, Ok(())) if top.children.len() == 1 => top.children[0].write_record(&self.options, out),
                    (_, outcome) => {
                        let fault = outcome.err().unwrap_or(Fault::Short);
                        mark_unreadable(&format!("not valid XML: {fault}"), text.as_bytes(), out);
                        return Ok(());
                    }
                }
            }
            Form::Msgpack | Form::Cbor => {
                self_describing(&self.form, cursor, out)?;
                match out.get(start) {
                    None => return Ok(()),
                    Some(b'{') => {}
                    Some(_) if out[start] == b'[' || has_ended && start == 0 && cursor.rest.is_empty() => {
                        out.splice(start..start, *br#"{"value":"#);
                        out.push(b'}');
                    }
                    Some(_) => {
                        let value = out.split_off(start);
                        mark_unreadable("a record must be a map or a list", &value, out);
                        return Ok(());
                    }
                }
            }
        }
        out.push(b'\n');
        Ok(())
    }

    /// The records of a whole input, as JSON Lines.
    pub fn rewritten(&self, input: Stream) -> Stream {
        let ready = io::Cursor::default();
        Box::new(Rewritten { splitter: self.clone(), input, held: Vec::new(), offset: 0, has_ended: false, ready })
    }
}

fn read_block(container: &Container, count: usize, stored: &[u8], out: &mut Vec<u8>) -> Outcome {
    let plain = container.unpack(stored)?;
    let mut cursor = Cursor::new(&plain);
    for _ in 0..count {
        container.schema.read(&mut cursor, out)?;
        out.push(b'\n');
        if out.len() as u64 > UNPACKED_BYTES {
            return invalid("a block is too large to be read from a stream");
        }
    }
    Ok(())
}

struct Rewritten {
    splitter: Splitter,
    input: Stream,
    held: Vec<u8>,
    /// How many bytes came before those that are held.
    offset: usize,
    has_ended: bool,
    ready: io::Cursor<Vec<u8>>,
}

impl Read for Rewritten {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const READ_BYTES: usize = 256 << 10;
        while self.ready.position() == self.ready.get_ref().len() as u64 && !(self.has_ended && self.held.is_empty()) {
            // Doubling what is held keeps a large record from being tried again and again.
            let wanted = READ_BYTES.max(2 * self.held.len());
            while !self.has_ended && self.held.len() < wanted {
                self.has_ended = read_some(&mut self.input, &mut self.held, READ_BYTES)? == 0;
            }
            let mut lines = Vec::new();
            let (taken, outcome) = self.splitter.split(&self.held, self.has_ended, usize::MAX, &mut lines);
            self.held.drain(..taken);
            self.offset += taken;
            let why = match outcome {
                Err(Fault::Short) if self.held.len() > crate::limits::RECORD_BYTES => {
                    Some(format!("a record is longer than the limit of {} MB", crate::limits::RECORD_BYTES >> 20))
                }
                Err(Fault::Short) if self.has_ended => {
                    mark_unreadable(&Fault::Short.to_string(), &std::mem::take(&mut self.held), &mut lines);
                    None
                }
                Err(Fault::Invalid(why)) => Some(why.into()),
                _ => None,
            };
            if let Some(why) = why {
                let format = self.splitter.form.format();
                return Err(io::Error::other(format!("the {format} after byte {} cannot be read: {why}", self.offset)));
            }
            self.ready = io::Cursor::new(lines);
        }
        self.ready.read(buffer)
    }
}
