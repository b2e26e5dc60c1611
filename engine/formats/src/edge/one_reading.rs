//! The same bytes give the same events from a file, a followed file, a connection, a pipe and a message.

use std::{
    io::{self, Cursor, Read},
    path::Path,
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use weir_core::{
    event::{Schema, time_text::Calendar},
    pool::Pool,
};

use super::*;
use crate::{CHUNK_BYTES, Dataset, Decoded, Depth, Placement, Position, ShownOrder, TranscriptDecoder, settle};

const MOST_BYTES: usize = 1 << 20;

/// Each event with its time, and the line of each record that gave none.
#[derive(Debug, Default, PartialEq)]
struct EventsAndErrors {
    events: Vec<(Micros, Value)>,
    errors: Vec<u64>,
}

impl EventsAndErrors {
    fn add(&mut self, decoded: Decoded, calendar: &mut Calendar, options: &ReadOptions) {
        let mut times: Vec<Micros> = decoded.events.keys().iter().map(|key| key.time).collect();
        settle(&mut times, &decoded.open_times, calendar, &options.times);
        for (row, time) in times.into_iter().enumerate() {
            let mut event: Value = serde_json::from_str(&decoded.events.json(row)).unwrap();
            // An expression cannot tell a field that is null from one that is left out.
            event.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            self.events.push((time, event));
        }
        self.errors.extend(decoded.unreadable.iter().map(|record| record.line));
    }

    fn of_file(path: &Path, options: &ReadOptions) -> EventsAndErrors {
        let dataset = Dataset::of(&[path.to_owned()], options, Depth::Whole, &Pool::new(1)).unwrap();
        let file = &dataset.files[0];
        let (mut chunks, _) = file.open(CHUNK_BYTES, Position::default()).unwrap();
        let mut outcome = EventsAndErrors::default();
        let mut calendar = Calendar::default();
        while let Some(chunk) = chunks.next().unwrap() {
            outcome.add(dataset.decoder(file).decode(chunk, Placement::default()), &mut calendar, options);
        }
        outcome
    }

    fn of_transcripts(transcripts: Vec<Transcript>, options: &ReadOptions) -> EventsAndErrors {
        let decoder = TranscriptDecoder::new(&Arc::new(Schema::open(Vec::new())), options);
        let mut outcome = EventsAndErrors::default();
        let mut calendar = Calendar::default();
        let mut lines = 0;
        let mut order = ShownOrder::default();
        for records in transcripts {
            let decoded = decoder.decode(&records, lines + 1, Placement::default());
            let decoded = decoder.with_dates_in_order(decoded, (&records, lines + 1), Placement::default(), &mut order);
            outcome.add(decoded, &mut calendar, options);
            lines += records.lines();
        }
        outcome
    }
}

/// Pushes the bytes in random pieces, and now and then starts again from the mark.
fn pushed(bytes: &[u8], ending: Option<&str>, options: &ReadOptions, seed: u64) -> Vec<Transcript> {
    let start = || {
        let mut stream = StreamTranscriber::new(Arc::new(options.clone()), MOST_BYTES, ending.map(str::to_owned));
        stream.longest_wait = Duration::MAX;
        stream
    };
    let mut random = fastrand::Rng::with_seed(seed);
    let mut stream = start();
    let mut all = Vec::new();
    let mut at = 0;
    while at < bytes.len() {
        let end = bytes.len().min(at + random.usize(1..=4 << (2 * (seed % 5))));
        all.push(stream.push(&bytes[at..end]).unwrap());
        at = end;
        if random.usize(..bytes.len()) < 2 {
            let mark = stream.mark();
            at -= stream.held_bytes();
            stream = start();
            stream.resume(&bytes[..mark.head_bytes], mark).unwrap();
        }
    }
    if bytes.ends_with(b"\n") {
        all.push(stream.settle().unwrap());
    }
    all.push(stream.finish().unwrap());
    all
}

struct Pieces(Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1.usize(1..200));
        self.0.read(&mut buffer[..length])
    }
}

fn piped(bytes: &[u8], options: &ReadOptions, seed: u64) -> Vec<Transcript> {
    let pieces = Pieces(Cursor::new(bytes.to_vec()), fastrand::Rng::with_seed(seed));
    let mut pipe = Transcripts::of_stream(Box::new(pieces), options).unwrap();
    std::iter::from_fn(|| pipe.next_records().unwrap()).collect()
}

/// The ways of reading that differ from the file's.
fn differences(name: &str, bytes: &[u8], options: &ReadOptions) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    let of_file = EventsAndErrors::of_file(&path, options);
    assert!(!of_file.events.is_empty(), "{name} has no events");
    let mut ways = vec![("a message".to_owned(), vec![transcribe_message(bytes, options, MOST_BYTES)])];
    for seed in 0..5 {
        ways.push((format!("a followed file, seed {seed}"), pushed(bytes, name.rsplit('.').next(), options, seed)));
        ways.push((format!("a connection, seed {seed}"), pushed(bytes, None, options, seed)));
    }
    ways.push(("a pipe".to_owned(), piped(bytes, options, 0)));
    let outcomes =
        ways.into_iter().map(|(way, transcripts)| (way, EventsAndErrors::of_transcripts(transcripts, options)));
    let different = outcomes.filter(|(_, outcome)| *outcome != of_file).take(1);
    different.map(|(way, outcome)| format!("{name} as {way}:\n{outcome:?}\nbut as a file:\n{of_file:?}")).collect()
}

fn timed_by(time: Option<&str>) -> ReadOptions {
    ReadOptions { time: Vec::from_iter(time.map(str::to_owned)), ..ReadOptions::default() }
}

#[test]
fn every_sample_gives_the_same_events_however_it_arrives() {
    let mut found = Vec::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/logs");
    let samples: serde_json::Map<String, Value> =
        serde_yaml::from_str(&std::fs::read_to_string(folder.join("expected.yaml")).unwrap()).unwrap();
    for (index, (name, expected)) in samples.into_iter().enumerate() {
        let path = folder.join(name);
        let text = std::fs::read_to_string(&path).unwrap();
        let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let other = match index % 4 {
            0 => as_on_windows.into_bytes(),
            1 => as_on_windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            2 => text.trim_end().into(),
            _ => text.replace('\n', "\r").into_bytes(),
        };
        let name = path.file_name().unwrap().to_str().unwrap();
        for bytes in [text.into_bytes(), other] {
            found.extend(differences(name, &bytes, &timed_by(expected["time"].as_str())));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n\n"));
}

/// A table whose columns are of random kinds, each with a cell somewhere that shows what it holds.
fn random_table(random: &mut fastrand::Rng) -> String {
    let separator = [",", ";", "\t", "|"][random.usize(..4)];
    let has_commas = separator != "," && random.bool();
    let decimals: &[&str] = if has_commas { &["1.234,5", "2.500", "7", "0,25"] } else { &["1234.5", "2.500", "7", ""] };
    let kinds: [&[&str]; 7] = [
        decimals,
        &["1", "NA", "-20", ""],
        &["007", "12", "12", "30"],
        &["ann", "12", "NA", "true"],
        &["true", "FALSE", ""],
        &["\"two\nlines\"", "\"a \"\"b\"\"\"", "c"],
        &["12345678901234567890123", "5"],
    ];
    let times: [&dyn Fn(usize) -> String; 4] = [
        &|row| (1_700_000_000 + row).to_string(),
        &|row| format!("2024-03-15 14:30:{row:02}"),
        &|row| format!("{:02}/{:02}/2024", if row == 0 { 31 } else { row }, if row == 0 { 3 } else { 4 }),
        &|row| format!("04/{:02}/2024 10:00", row + 5),
    ];
    let time = times[random.usize(..times.len())];
    let columns: Vec<(&[&str], usize)> =
        (0..3).map(|_| (kinds[random.usize(..kinds.len())], random.usize(..12))).collect();
    let title = if random.bool() { "Readings of plant 7\n\n" } else { "" };
    let mut text = format!("{title}{}\n", ["T", "a", "b", "c"].join(separator));
    for row in 0..12 {
        let cell = |(cells, telling): &(&[&str], usize)| {
            cells[if row == *telling { 0 } else { random.usize(..cells.len()) }].to_owned()
        };
        let cells: Vec<String> = [time(row)].into_iter().chain(columns.iter().map(cell)).collect();
        text += &(cells.join(separator) + "\n");
    }
    text
}

#[test]
fn any_table_gives_the_same_events_however_it_arrives() {
    for seed in 0..40 {
        let text = random_table(&mut fastrand::Rng::with_seed(seed));
        let found = differences("table", text.as_bytes(), &timed_by(Some("T")));
        assert!(found.is_empty(), "seed {seed}:\n{text}\n{}", found[0]);
    }
}

/// Each line comes after a silence, and the stream is resumed from its mark before each.
fn trickled(text: &str, options: &ReadOptions) -> Transcript {
    let mut all = Transcript::default();
    let mut mark = StreamMark::default();
    let mut given = 0;
    for (feed, _) in text.match_indices('\n') {
        let mut stream = StreamTranscriber::new(Arc::new(options.clone()), MOST_BYTES, Some("log".to_owned()));
        stream.resume(&text.as_bytes()[..mark.head_bytes], mark).unwrap();
        all.append(stream.push(&text.as_bytes()[given..=feed]).unwrap());
        all.append(stream.settle().unwrap());
        given = feed + 1 - stream.held_bytes();
        mark = stream.mark();
    }
    all
}

#[test]
fn what_a_stream_cannot_know_yet_stays_text_and_is_named() {
    let all = trickled("t;amount;id\n1;2,500;12\n2;1.234,5;007\n", &timed_by(Some("t")));
    let rows = [r#"{"t":1,"amount":"2,500","id":12}"#, r#"{"t":2,"amount":1234.5,"id":"007"}"#];
    assert_eq!(all.json_lines.trim(), rows.join("\n"));
    assert_eq!(Vec::from_iter(all.warnings.iter().map(|warning| warning.setting)), ["decimal", "fields"]);
}

#[test]
fn a_number_whose_point_may_group_thousands_is_refused() {
    let all = trickled("t;n\n1;950\n2;1.200\n3;1.234,5\n", &timed_by(Some("t")));
    assert!(!all.json_lines.contains("1.2") && all.json_lines.contains(r#""n":1234.5"#), "{}", all.json_lines);
    assert_eq!(all.unreadable.len(), 1);
    assert!(all.unreadable[0].reason.contains("set `decimal`"));
}

#[test]
fn a_resumed_table_keeps_to_its_last_header() {
    let text = "#Fields: time a b\n10:00:01 1 2\n#Fields: time b\n10:00:02 3\n10:00:03 4\n";
    assert_eq!(trickled(text, &timed_by(Some("time"))).json_lines.lines().last(), Some(r#"{"time":"10:00:03","b":4}"#));
}

#[test]
fn a_date_is_read_in_the_order_that_earlier_ones_have_shown_unless_senders_differ() {
    let options = timed_by(Some("t"));
    let dates = ["01/03/2024", "31/03/2024", "01/04/2024", "04/13/2024", "02/05/2024"];
    let messages =
        dates.map(|date| transcribe_message(format!(r#"{{"t":"{date}"}}"#).as_bytes(), &options, MOST_BYTES));
    let outcome = EventsAndErrors::of_transcripts(messages.into(), &options);
    let times = Vec::from_iter(outcome.events.iter().map(|(time, _)| *time));
    assert_eq!(
        times,
        ["2024-03-31", "2024-04-01", "2024-04-13"].map(|date| weir_core::event::time_text::parse_time(date).unwrap())
    );
    assert_eq!(outcome.errors, [1, 5]);
}

#[test]
fn plain_lines_before_a_silence_do_not_fix_the_format() {
    let mut stream = StreamTranscriber::new(Arc::default(), MOST_BYTES, None);
    let mut all = stream.push("starting\n".repeat(20).as_bytes()).unwrap();
    all.append(stream.settle().unwrap());
    assert_eq!(all.json_lines, "{\"line\":\"starting\"}\n".repeat(20));
    let first = stream.push(b"{\"n\":1}\n").unwrap();
    assert_eq!(first.json_lines, "{\"n\":1}\n");
    assert!(first.warnings[0].message.contains("from line 21 on is read as `jsonl`"));
}

#[test]
fn a_record_waits_for_its_stack_trace_until_a_silence() {
    let mut stream = StreamTranscriber::new(Arc::default(), MOST_BYTES, None);
    assert!(stream.push(b"2024-03-15 14:30:01 ERROR boom\n").unwrap().is_empty());
    assert!(stream.push(b"\tat a.B.c\n").unwrap().is_empty());
    assert!(stream.settle().unwrap().json_lines.contains(r#""message":"boom\n\tat a.B.c""#));
    assert_eq!(stream.push(b"\tat late\n").and_then(|_| stream.settle()).unwrap().unreadable[0].raw, "\tat late");
}

#[test]
fn json_that_trickles_in_is_given_at_once_and_its_format_fixed_in_the_end() {
    let mut stream = StreamTranscriber::new(Arc::default(), MOST_BYTES, None);
    for number in 0..110 {
        let line = format!("{{\"n\":{number}}}\n");
        assert_eq!(stream.push(line.as_bytes()).unwrap().json_lines, line);
    }
    assert!(!stream.mark().is_weighing);
}

#[test]
fn a_pipe_gives_up_the_record_that_it_holds_when_it_is_hurried() {
    let (reader, mut writer) = io::pipe().unwrap();
    io::Write::write_all(&mut writer, b"2024-03-15 14:30:01 INFO first\n2024-03-15 14:30:02 INFO last\n").unwrap();
    let (hurry, hurried) = crossbeam::channel::bounded(1);
    let mut pipe = Transcripts::of_stream(Box::new(reader), &ReadOptions::default()).unwrap().hurried_by(hurried);
    assert!(!pipe.next_records().unwrap().unwrap().json_lines.contains("last"));
    hurry.send(()).unwrap();
    assert!(pipe.next_records().unwrap().unwrap().json_lines.contains("last"));
    assert!(hurry.is_empty(), "it waited for a silence");
}

#[test]
fn nothing_waits_where_every_line_is_a_record() {
    let every_line = ReadOptions { record_start: "".parse().ok(), ..ReadOptions::default() };
    for (options, line) in [(every_line, "2024-03-15 14:30:01 INFO up\n"), (ReadOptions::default(), "<14>a b: up\n")] {
        let mut stream = StreamTranscriber::new(Arc::new(options), MOST_BYTES, None);
        assert!(stream.push(line.as_bytes()).unwrap().json_lines.contains(r#""message":"up""#));
    }
}
