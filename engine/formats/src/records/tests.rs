//! Reads what the reference writers have written, as a file, a stream and a message. See `scripts/formats/samples.py`.

use std::{
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Value as Json, json};
use weir_core::{
    event::{Field, Schema, Type, json as json_text},
    pool::Pool,
};

use super::{RecordEncoder, RecordSchema};
use crate::{Format, ReadOptions, StreamTranscriber, Transcript, read_table, stream::unpack, transcribe_message};

const MOST_BYTES: usize = 1 << 20;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/formats").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    unpack(Box::new(std::fs::File::open(path(name)).unwrap())).unwrap().0.read_to_end(&mut bytes).unwrap();
    bytes
}

fn by(schema: &str) -> ReadOptions {
    let schema = (!schema.is_empty()).then(|| RecordSchema::load(&path(schema), None).unwrap());
    ReadOptions { schema, ..ReadOptions::default() }
}

fn given(format: Format) -> ReadOptions {
    ReadOptions { format: Some(format), ..ReadOptions::default() }
}

fn parsed(lines: &str) -> Vec<Json> {
    lines.lines().filter(|line| !line.is_empty()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn expected(name: &str) -> Vec<Json> {
    parsed(str::from_utf8(&bytes(&format!("{name}.jsonl"))).unwrap())
}

fn of_file(bytes: &[u8], options: &ReadOptions) -> Result<Vec<Json>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let table = read_table(file.path(), options, &Pool::new(1)).map_err(|remark| remark.to_string())?;
    let row = |row| json_text::object_of(table.schema.names().zip(table.columns.iter().map(|column| column.get(row))));
    let rows = table.columns.first().map_or(0, |column| column.len());
    Ok((0..rows).map(|index| serde_json::from_str(&row(index).to_string()).unwrap()).collect())
}

fn of_stream(bytes: &[u8], options: &ReadOptions, size: usize) -> Result<Transcript, String> {
    let mut stream = StreamTranscriber::new(Arc::new(options.clone()), MOST_BYTES, None);
    let mut all = Transcript::default();
    for piece in bytes.chunks(size) {
        all.append(stream.push(piece)?);
        while stream.has_more() {
            all.append(stream.push(&[])?);
        }
    }
    all.append(stream.finish()?);
    Ok(all)
}

#[track_caller]
fn of_message(bytes: &[u8], options: &ReadOptions) -> Vec<Json> {
    let records = transcribe_message(bytes, options, MOST_BYTES);
    assert_eq!(records.unreadable, []);
    parsed(&records.json_lines)
}

/// Each sample, the schema that it is read by, and the name of its events.
fn samples() -> Vec<(String, &'static str, &'static str)> {
    let avro = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
        .map(|codec| (format!("avro.{codec}.avro"), "", "avro"));
    let others = [
        ("avro.null.avro", "later.avsc", "later"),
        ("msgpack.bin", "", "msgpack"),
        ("cbor.bin", "", "cbor"),
        ("xml.xml", "", "xml"),
        ("evtx.evtx.gz", "", "evtx"),
        #[cfg(feature = "protobuf")]
        ("protobuf.pb", "order.proto", "protobuf"),
        #[cfg(feature = "protobuf")]
        ("protobuf.pb", "order.desc", "protobuf"),
    ];
    avro.into_iter().chain(others.map(|(name, schema, events)| (name.to_owned(), schema, events))).collect()
}

#[test]
fn a_file_a_stream_in_any_pieces_and_a_message_give_what_the_reference_writer_was_given() {
    for (name, schema, events) in samples() {
        let bytes = bytes(&name);
        let options = by(schema);
        assert_eq!(of_file(&bytes, &options), Ok(expected(events)), "{name}");
        for size in [1, 7, 1000, MOST_BYTES].into_iter().filter(|size| bytes.len() / size < 2000) {
            assert_eq!(
                parsed(&of_stream(&bytes, &options, size).unwrap().json_lines),
                expected(events),
                "{name} {size}"
            );
        }
        if events != "protobuf" {
            assert_eq!(of_message(&bytes, &options), expected(events), "{name}");
        }
    }
    assert_eq!(of_message(&bytes("avro.datum"), &by("order.avsc")), expected("avro")[..1]);
}

#[test]
fn a_stream_is_taken_up_again_from_its_mark() {
    for (name, schema, events) in samples() {
        let bytes = bytes(&name);
        let new = || StreamTranscriber::new(Arc::new(by(schema)), MOST_BYTES, None);
        let mut first = new();
        let cut = bytes.len() - 30;
        let mut all = first.push(&bytes[..cut]).unwrap();
        let mut second = new();
        second.resume(&bytes[..first.mark().head_bytes], first.mark()).unwrap();
        all.append(second.push(&bytes[cut - first.held_bytes()..]).unwrap());
        all.append(second.finish().unwrap());
        assert_eq!(parsed(&all.json_lines), expected(events), "{name}");
    }
}

#[test]
fn damaged_data_gives_valid_json_or_a_reason_and_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, schema, _) in samples() {
        let options = by(schema);
        let sound = bytes(&name);
        // The end of an event log's chunk is unused.
        let used = sound.iter().rposition(|byte| *byte != 0).unwrap();
        for round in 0..30 {
            let mut bytes = sound.clone();
            (0..=round % 3).for_each(|_| bytes[random.usize(used.saturating_sub(1200)..used)] = random.u8(..));
            _ = of_file(&bytes, &options);
            if let Ok(records) = of_stream(&bytes, &options, MOST_BYTES) {
                let is_text = matches!(super::sniff(&bytes, true, "", &options), Ok(super::Sniffed::Other));
                assert!(is_text || parsed(&records.json_lines).iter().all(Json::is_object), "{name}");
            }
        }
        assert!(of_file(&sound[..sound.len() - 30], &options).is_err(), "{name}");
    }
}

#[test]
fn a_binary_message_is_never_taken_for_text() {
    for message in [&b"\x08\x96\x01"[..], b"\x00\xe7\x41", b"\xde\xad\xbe\xef", b"\x01", b"\n\x05hello\x10\x01"] {
        let records = transcribe_message(message, &ReadOptions::default(), MOST_BYTES);
        let spelled = weir_core::event::bytes::spelled(message);
        assert_eq!((records.json_lines.trim(), &records.unreadable[0].raw), ("", &spelled));
        assert_eq!(of_message(message, &given(Format::Bytes)), [json!({"payload": spelled})]);
    }
    assert_eq!(of_message(b"21 \xb0C", &ReadOptions::default()), [json!({"line": "21 °C"})]);
    assert_eq!(of_message(b"<info> started", &ReadOptions::default()), [json!({"line": "<info> started"})]);
}

#[test]
fn the_records_of_xml_are_found_or_named() {
    let read = |text: &str| json!(of_file(text.as_bytes(), &ReadOptions::default()).unwrap());
    assert_eq!(read("<e a='1'/>\n<e a='2'/>"), json!([{"a": 1}, {"a": 2}]));
    assert_eq!(read("<orders><order><a>1</a></order></orders>"), json!([{"a": 1}]));
    let feed = "<rss><channel><title>t</title><item><a>1</a></item><item><a>2</a></item></channel></rss>";
    assert_eq!(read(feed), json!([{"a": 1}, {"a": 2}]));
    let order = b"<order><id>1</id><line n='1'/><line n='2'/></order>";
    assert_eq!(of_message(order, &ReadOptions::default()), [json!({"id": 1, "line": [{"n": 1}, {"n": 2}]})]);
    let named = ReadOptions { records: Some("order.line".to_owned()), ..ReadOptions::default() };
    assert_eq!(of_message(order, &named), [json!({"n": 1}), json!({"n": 2})]);
    let entity = b"<?xml version='1.0'?><!DOCTYPE e [<!ENTITY x 'y'>]><e><a>&x;</a></e>";
    assert!(of_file(entity, &ReadOptions::default()).unwrap_err().contains("the entity &x;"));
}

#[test]
fn cef_is_read_after_a_syslog_header_and_written_back() {
    let line =
        r"<134>Mar 14 09:00:00 fw1 CEF:0|A\|B|Wall|1.10|100|a=b|10|spt=80 msg=a \= b\nc filePath=C:\temp x cs1=007";
    let event = json!({
        "time": "Mar 14 09:00:00", "host": "fw1", "cef_version": 0, "vendor": "A|B", "product": "Wall", "version": "1.10",
        "signature_id": "100", "name": "a=b", "severity": 10, "spt": 80, "msg": "a = b\nc", "filePath": "C:\\temp x", "cs1": "007",
    });
    assert_eq!(of_message(line.as_bytes(), &ReadOptions::default()), std::slice::from_ref(&event));
    let mut written = Vec::new();
    RecordEncoder::new(Format::Cef, None, Schema::unknown()).unwrap().write(&event.to_string(), &mut written).unwrap();
    assert_eq!(of_message(&written, &ReadOptions::default()), [event]);
}

#[test]
fn what_is_written_by_a_schema_is_what_the_reference_writer_gives() {
    let encoder = RecordEncoder::new(Format::Avro, by("order.avsc").schema, Schema::unknown()).unwrap();
    let mut event = expected("avro").remove(0);
    let mut written = Vec::new();
    encoder.write(&event.to_string(), &mut written).unwrap();
    assert_eq!(written, bytes("avro.datum"));
    event["lines"][0]["next"]["item"] = Json::Null;
    assert!(encoder.write(&event.to_string(), &mut written).unwrap_err().contains("in `lines.next.item`"));
}

#[test]
fn an_empty_message_is_an_event_of_no_bytes() {
    assert_eq!(of_message(b"", &given(Format::Bytes)), [json!({"payload": ""})]);
}

#[cfg(feature = "protobuf")]
#[test]
fn a_null_measurement_does_not_become_zero_in_protobuf() {
    let encoder = RecordEncoder::new(Format::Protobuf, by("order.proto").schema, Schema::unknown()).unwrap();
    let mut message = Vec::new();
    encoder.write(r#"{"id":1,"amount":null,"weight":null}"#, &mut message).unwrap();
    let read = &of_message(&message, &by("order.proto"))[0];
    assert_eq!([&read["id"], &read["amount"], &read["weight"]], [&json!(1), &Json::Null, &Json::Null]);
}

#[test]
fn a_derived_avro_schema_loses_no_field() {
    let fields = Schema::open(vec![Field::new("unit price", Type::Float), Field::new("any", Type::Json)]);
    let encoder = RecordEncoder::new(Format::Avro, None, fields).unwrap();
    let mut record = Vec::new();
    encoder.write(r#"{"any":[1,"a"],"new":true,"unit price":2}"#, &mut record).unwrap();
    let file = encoder.container().unwrap();
    let read = of_file(&[file.header(), file.pack(1, &record).unwrap()].concat(), &ReadOptions::default());
    assert_eq!(read, Ok(vec![json!({"unit_price": 2.0, "any": [1, "a"], "_extra": {"new": true}})]));
}

#[cfg(feature = "protobuf")]
#[test]
fn sparkplug_and_otlp_are_read_and_a_registry_names_a_nested_message() {
    assert_eq!(of_message(&bytes("sparkplug.pb"), &by("sparkplug.proto")), expected("sparkplug"));
    assert_eq!(of_file(&bytes("sparkplug.pb"), &by("sparkplug.proto")), Ok(expected("sparkplug")));
    let schema = RecordSchema::load(&path("otlp.desc"), Some("ExportLogsServiceRequest")).ok();
    let request = of_message(&bytes("otlp.pb"), &ReadOptions { schema, ..ReadOptions::default() });
    assert_eq!(
        request[0]["resource_logs"][0]["scope_logs"][0]["log_records"][0]["body"],
        json!({"string_value": "slow"})
    );

    let line = RecordSchema::load(&path("order.proto"), Some("Order.Line")).ok();
    let encoder = RecordEncoder::new(Format::Protobuf, line, Schema::unknown()).unwrap();
    let mut message = encoder.confluent_prefix(7);
    assert_eq!(message, [0, 0, 0, 0, 7, 4, 0, 0]);
    encoder.write(r#"{"item":"tea","change":-1}"#, &mut message).unwrap();
    let text = encoder.registration().unwrap().1.to_owned();
    let found = Arc::new(super::Registered { kind: "PROTOBUF".to_owned(), text, references: Vec::new() });
    let registry = Some(Arc::new(super::Registry::new(move |_| Ok(found.clone()))));
    let read = of_message(&message, &ReadOptions { registry, ..ReadOptions::default() });
    assert_eq!(read, [json!({"item": "tea", "change": -1, "parts": []})]);
}
