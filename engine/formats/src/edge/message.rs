//! A message is read by itself: nothing that came before it bears on its format.

use std::{
    borrow::Cow,
    io::{Cursor, Read},
    sync::LazyLock,
};

use encoding_rs::UTF_8;
use regex::Regex;

use super::{
    invalid_bytes,
    reader::{Piece, Reader},
};
use crate::{
    Format, ReadOptions, Transcript, candidates,
    cells::{RecordStart, Splitter, Table},
    detect::{self, HEAD_BYTES, Sample},
    json::{has_time, json_object},
    layout::Body,
    records::{self, Form, xml},
    stream::{encoding_of, has_lone_returns, may_be_packed, unpack},
    text::{BYTE_ORDER_MARK, line_feeds, repaired, without_colours},
};

/// How many times `max_size` a message's events may take as JSON.
const MOST_EXPANSION: usize = 16;
/// A small `max_size` still allows this much, so that it refuses no ordinary message that fits it.
const LEAST_EXPANDED_LIMIT: usize = 16_000_000;
/// The least memory that a record is counted as taking. However short it is, it needs a key and columns, or an error
/// message.
const RECORD_OVERHEAD: usize = 128;

/// The most memory that the records of one message may take, given its `max_size`.
pub fn expanded_limit(most_bytes: usize) -> usize {
    most_bytes.saturating_mul(MOST_EXPANSION).clamp(LEAST_EXPANDED_LIMIT, i32::MAX as usize)
}

/// The records of a datagram, a request or a broker's message. What cannot be read is among them too.
pub fn transcribe_message(bytes: &[u8], options: &ReadOptions, most_bytes: usize) -> Transcript {
    let plain = match unpacked(bytes, most_bytes) {
        // Binary data may begin as compressed data does by chance.
        _ if options.format == Some(Format::Bytes) => Ok(bytes.into()),
        Err(_) if options.schema.is_some() => Ok(bytes.into()),
        plain => plain,
    };
    match plain {
        Ok(bytes) if bytes.len() > most_bytes => Transcript::of_too_long(&bytes, most_bytes),
        Ok(bytes) => read(&bytes, options, most_bytes).unwrap_or_else(|why| Transcript::of_unreadable(&bytes, why)),
        Err(error) => Transcript::of_unreadable(bytes, format!("the message cannot be unpacked: {error}")),
    }
}

/// Decompresses a message. It stops just beyond the limit, so that a compression bomb cannot fill the memory.
fn unpacked(bytes: &[u8], most_bytes: usize) -> std::io::Result<Cow<'_, [u8]>> {
    if !may_be_packed(bytes) {
        return Ok(bytes.into());
    }
    let mut plain = Vec::new();
    unpack(Box::new(Cursor::new(bytes.to_vec())))?.0.take(most_bytes as u64 + 1).read_to_end(&mut plain)?;
    Ok(plain.into())
}

fn read(bytes: &[u8], options: &ReadOptions, most_bytes: usize) -> Result<Transcript, String> {
    let is_file =
        || options.format.is_none() && options.schema.is_none() && detect::binary_format(bytes, options) != Ok(None);
    if !is_file()
        && let Some(records) = records::message::read(bytes, options, expanded_limit(most_bytes))
    {
        return records;
    }
    let encoding = options.encoding.or_else(|| xml::declared_encoding(bytes)).unwrap_or(if bytes.len() > 2 {
        encoding_of(bytes)
    } else {
        UTF_8
    });
    let (mut decoded, _, has_invalid) =
        if encoding == UTF_8 { (repaired(bytes).into(), UTF_8, false) } else { encoding.decode(bytes) };
    if has_lone_returns(decoded.as_bytes()) && !has_priority().is_match(&decoded) {
        decoded = decoded.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    let warnings = Vec::from_iter(has_invalid.then(invalid_bytes));
    // Programs in C send the zero that ends their string.
    let text = decoded.trim_start_matches(BYTE_ORDER_MARK).trim_end_matches(['\0', '\r', '\n']);
    let may_be_json = matches!(options.format, None | Some(Format::Json | Format::Jsonl)) && options.regex.is_none();
    if text.trim().is_empty() || (may_be_json && text.trim() == "[]") {
        return Ok(Transcript::default());
    }
    if let Some(found) = xml::find_records(Sample { text, ending: "", is_whole: true, is_live: false }, true, options) {
        let form = Form::Xml { name: found.name, is_windows: found.is_windows };
        let records = records::message::all(form, text.as_bytes(), options, expanded_limit(most_bytes))?;
        return if records.is_empty() { Err("the message has no XML record".to_owned()) } else { Ok(records) };
    }
    // An object is one event, unless the time is to be found only in a list inside it.
    let may_hold_events =
        |object: &str| !options.time.is_empty() && object.contains("[{") && !has_time(object, options);
    if let Some(object) = (may_be_json && options.records.is_none()).then(|| json_object(text)).flatten()
        && !may_hold_events(&object)
        && !candidates::is_record(Format::Docker, &object)
    {
        return Ok(Transcript { json_lines: object + "\n", warnings, ..Transcript::default() });
    }
    if let Some(format) = detect::binary_format(bytes, options).map_err(|remark| remark.message)? {
        return Err(format!("{format} cannot be read from a message"));
    }
    let room = expanded_limit(most_bytes);
    let most_lines = (room / RECORD_OVERHEAD) as u64;
    let too_many = || format!("the message has more than {most_lines} lines or records; send fewer at once");
    if line_feeds(text.as_bytes()) >= most_lines {
        return Err(too_many());
    }
    let head = repaired(&without_colours(&text.as_bytes()[..text.len().min(HEAD_BYTES)]));
    let is_syslog = has_priority().is_match(text) && options.record_start.is_none();
    // The lines between those with a priority are parts of messages, and say nothing about the format.
    let starts = || head.lines().filter(|line| has_priority().is_match(line)).collect::<Vec<_>>().join("\n");
    let head = if is_syslog { &starts() } else { &head };
    let sample = Sample { text: head, ending: "", is_whole: text.len() <= HEAD_BYTES, is_live: false };
    let mut reader = Reader::of(sample, options)?;
    let format = reader.layout.format;
    if let (Body::Cells(Table { splitter: Splitter::Lines(_, start), .. }), true) =
        (&mut reader.layout.body, is_syslog && format == Format::Syslog)
    {
        *start = RecordStart::WithSyslogHeader;
    }
    if text.contains('\n') {
        // Rows without a header are more likely a piece of a longer table than all of it.
        let has_header = reader.layout.frame().is_some_and(|frame| !frame.headers.is_empty());
        let plain = reader.layout.is_log().then(|| repaired(&without_colours(text.as_bytes())));
        reader.learn(plain.as_deref().unwrap_or(text), has_header, options);
    }
    let Piece { records: mut transcript, stopped_after: None } = reader.transcribe(text, 1, options, room) else {
        return Ok(Transcript::of_too_large(bytes, most_bytes));
    };
    if transcript.lines() > most_lines {
        return Err(too_many());
    }
    if format == Format::Csv && transcript.json_lines.trim().is_empty() && transcript.unreadable.is_empty() {
        return Err("the message has a header and no rows; if it is a row, set `header_line: 0`".to_owned());
    }
    transcript.warnings.extend(warnings);
    Ok(transcript)
}

/// How a syslog message begins. It may have line ends inside.
fn has_priority() -> &'static Regex {
    static PRIORITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^<[0-9]{1,3}>").expect("the regex is valid"));
    &PRIORITY
}
