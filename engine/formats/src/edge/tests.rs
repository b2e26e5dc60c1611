use std::{io::Cursor, sync::Arc};

use super::*;
use crate::Format;

/// The events, and then each unreadable record after `!`.
fn shown(transcript: &Transcript) -> Vec<String> {
    let events = transcript.json_lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned);
    events.chain(transcript.unreadable.iter().map(|record| format!("!{}", record.reason))).collect()
}

#[test]
fn a_message_may_have_any_shape() {
    let wide: Vec<u8> = "\u{feff}{\"a\":1}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = zstd::encode_all(&b"{\"a\":1}"[..], 1).unwrap();
    let bomb = zstd::encode_all(&[b'a'; 9999][..], 1).unwrap();
    let cases: [(&[u8], &[&str]); 13] = [
        (b"{\"a\":1}\0", &[r#"{"a":1}"#]),
        (b"{\n  \"a\": [\n {\"b\": 1}\n ]\n}\n", &[r#"{"a":[{"b":1}]}"#]),
        (b"[{\"a\":1},\n {\"a\":2}]", &[r#"{"a":1}"#, r#"{"a":2}"#]),
        (b"{\"a\":1}\r\n{\"a\":2}", &[r#"{"a":1}"#, r#"{"a":2}"#]),
        (b"[]", &[]),
        (b"21.5", &[r#"{"line":"21.5"}"#]),
        (b"caf\xe9, open", &[r#"{"line":"café, open"}"#]),
        (b"a,b\n1,x\n2,y\n", &[r#"{"a":1,"b":"x"}"#, r#"{"a":2,"b":"y"}"#]),
        (b"a=1 b=x", &[r#"{"a":1,"b":"x"}"#]),
        (&wide, &[r#"{"a":1}"#]),
        (&packed, &[r#"{"a":1}"#]),
        (&bomb, &["!the record is longer than the limit of 100 bytes"]),
        (
            b"\x01\x02\x03\x04",
            &["!the message is binary; set its `format` or `schema`, or `format: bytes` to take it as it is"],
        ),
    ];
    for (message, expected) in cases {
        assert_eq!(shown(&transcribe_message(message, &ReadOptions::default(), 100)), expected);
    }
    let syslog = transcribe_message(b"<11>1 2024-05-01T00:00:00Z web app 7 - - one\ntwo", &ReadOptions::default(), 100);
    assert!(
        syslog.has_own_time && shown(&syslog).len() == 1 && syslog.json_lines.contains(r#""one\ntwo""#),
        "{syslog:?}"
    );
}

#[test]
fn a_label_replaces_the_senders_field_and_leaves_broken_lines_alone() {
    let lines =
        Transcript { json_lines: "{\"peer\":\"x\",\"a\":1}\n{}\n\n{\"a\":\n".to_owned(), ..Transcript::default() };
    let labelled = lines.labelled([(&Some("peer".to_owned()), "\"".into()), (&None, Value::Null)]);
    assert_eq!(labelled.json_lines, "{\"a\":1,\"peer\":\"\\\"\"}\n{\"peer\":\"\\\"\"}\n\n{\"a\":\n");
}

/// Pushes the bytes in random pieces, and now and then starts again from the mark.
fn streamed(bytes: &[u8], options: &ReadOptions, seed: u64) -> Vec<String> {
    let start = || StreamTranscriber::new(Arc::new(options.clone()), 80, None);
    let mut stream = start();
    let mut all = Transcript::default();
    let mut at = 0;
    let mut random = fastrand::Rng::with_seed(seed);
    while at < bytes.len() {
        let end = bytes.len().min(at + random.usize(1..=1 << (seed % 9)));
        all.append(stream.push(&bytes[at..end]).unwrap());
        at = end;
        if random.u8(..100) == 0 {
            let mark = stream.mark();
            at -= stream.held_bytes();
            stream = start();
            stream.resume(&bytes[..mark.head_bytes], mark).unwrap();
        }
    }
    all.append(stream.finish().unwrap());
    shown(&all)
}

#[test]
fn a_stream_gives_the_same_records_however_it_is_cut_and_resumed() {
    let plain = ReadOptions::default();
    let both = [r#"{"t":1,"v":"é"}"#, r#"{"t":2,"v":"a\nb"}"#];
    let csv = "\u{feff}t,v\r\n1,é\r\n2,\"a\nb\"\r\n";
    let wide: Vec<u8> = csv.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let long = format!("{{\"t\":1}}\n{{\"t\":\"{}\"}}\n{{\"t\":2}}", "x".repeat(200));
    let joined = ReadOptions { format: Some(Format::Lines), record_start: "^>".parse().ok(), ..plain.clone() };
    let cases: [(&[u8], &ReadOptions, &[&str]); 6] = [
        (csv.as_bytes(), &plain, &both),
        (&wide, &plain, &both),
        ("{\n \"t\": 1,\n \"v\": \"é\"\n}\n{\n \"t\": 2, \"v\": \"a\\nb\"\n}\n".as_bytes(), &plain, &both),
        (b"{\"t\":\n{\"t\":2}\n{\"t\":3}\n", &plain, &[r#"{"t":"#, r#"{"t":2}"#, r#"{"t":3}"#]),
        (long.as_bytes(), &plain, &[r#"{"t":1}"#, r#"{"t":2}"#, "!the record is longer than the limit of 80 bytes"]),
        (b">a\n b\n>c\n", &joined, &[r#"{"line":">a\n b"}"#, r#"{"line":">c"}"#]),
    ];
    for (bytes, options, expected) in cases {
        for seed in 0..45 {
            assert_eq!(streamed(bytes, options, seed), expected, "seed {seed}");
        }
    }
}

#[test]
fn silence_lets_out_whole_json_but_never_half_a_line() {
    let mut stream = StreamTranscriber::new(Arc::default(), 80, None);
    assert!(stream.push(b"{\"v\":").unwrap().is_empty() && stream.settle().unwrap().is_empty());
    assert!(stream.push(b"1}").unwrap().is_empty());
    assert_eq!(shown(&stream.settle().unwrap()), [r#"{"v":1}"#]);
    assert_eq!(shown(&stream.push(b"\n{\"v\":2}\n{\"v\"").unwrap()), [r#"{"v":2}"#]);
    assert_eq!(shown(&stream.break_off()), ["!the input broke off in the middle of this record"]);
}

/// Rows of a few bytes, each of which takes 6 kB as JSON.
fn table_with_long_names(rows: usize) -> String {
    let rows: String = (0..rows).map(|row| format!("{row},\"x\ny\"\n")).collect();
    format!("{},{}\n{rows}", "a".repeat(3000), "b".repeat(3000))
}

#[test]
fn a_message_is_refused_whole_if_its_events_would_take_too_much_memory() {
    let read = |text: &str| shown(&transcribe_message(text.as_bytes(), &ReadOptions::default(), 1_000_000));
    assert_eq!(read(&table_with_long_names(2000)).len(), 2000);
    for (text, expected) in [
        (table_with_long_names(50_000), "!the message's events take more than 16000000 bytes as JSON"),
        ("x\n".repeat(200_000), "!the message has more than 125000 lines or records"),
        (format!("[{}{{}}]", "{},".repeat(200_000)), "!the message has more than 125000 lines or records"),
    ] {
        let records = read(&text);
        assert!(records.len() == 1 && records[0].starts_with(expected), "{}", records.len());
    }
}

#[test]
fn a_stream_that_grows_as_json_comes_whole_in_small_pieces() {
    let text = table_with_long_names(1000);
    let options = ReadOptions { format: Some(Format::Csv), ..ReadOptions::default() };
    let mut stream = StreamTranscriber::new(Arc::new(options.clone()), 1_000_000, None);
    let mut pushed = vec![stream.push(text.as_bytes()).unwrap()];
    while stream.has_more() {
        pushed.push(stream.push(&[]).unwrap());
    }
    let mut pipe = Transcripts::of_stream(Box::new(Cursor::new(text.clone())), &options).unwrap();
    let piped = std::iter::from_fn(|| pipe.next_records().unwrap()).collect();
    let whole = transcribe_message(text.as_bytes(), &options, 1_000_000);
    for pieces in [pushed, piped] {
        assert!(pieces.iter().all(|piece| piece.json_lines.len() < stream::PIECE_BYTES + 7000));
        assert!(pieces.iter().map(|piece| &*piece.json_lines).collect::<String>() == whole.json_lines);
    }
}
