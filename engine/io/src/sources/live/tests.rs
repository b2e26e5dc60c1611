use std::{
    collections::VecDeque,
    io::{self, Read},
    sync::Mutex,
};

use crossbeam::sync::Parker;
use weir_core::{event::Key, pool::Pool};
use weir_engine::testing::Case;
use weir_formats::{Transcript, Transcripts};
use weir_node::{Delivery, Entries, Entry, Supply};

use super::*;

#[derive(Default)]
struct Script {
    entries: Mutex<VecDeque<Entry>>,
    warnings: Mutex<Vec<String>>,
}

impl Entries for Script {
    fn next(&self) -> Result<Option<Arc<Entry>>, RunError> {
        Ok(self.entries.lock().unwrap().pop_front().map(Arc::new))
    }

    fn warn(&self, message: String) {
        self.warnings.lock().unwrap().push(message);
    }
}

/// A live source that is saved and restored after every entry.
struct Stream {
    source: Arc<dyn Source>,
    script: Arc<Script>,
    saved: Option<Vec<u8>>,
    through: Key,
}

impl Stream {
    fn new(settings: &str) -> Stream {
        let case = Case::new(&format!("live: {{kind: stdin, {settings}}}"));
        let Behaviour::Source(source) = case.behaviour("live") else { panic!() };
        Stream { source, script: Arc::default(), saved: None, through: Key::MIN }
    }

    /// What the entry lets out, each event after its port's number.
    fn give(&mut self, entry: Entry) -> Vec<String> {
        self.script.entries.lock().unwrap().push_back(entry);
        let pool = Pool::new(1);
        let waker = Parker::new().unparker().clone();
        let cx = SourceContext {
            keeps_late_times: false,
            rank: 0,
            pool,
            waker,
            batch_size: 100,
            journal: Some(self.script.clone()),
            joins_at: None,
            needs_order: vec![true, false, false],
        };
        let mut feed = self.source.open(cx, self.saved.as_deref()).unwrap();
        let mut events = Vec::new();
        while let Supply::Events { ports, through } = feed.poll().unwrap() {
            for (port, batch) in ports.iter().enumerate() {
                events.extend((0..batch.len()).map(|row| (batch.keys()[row], format!("{port} {}", batch.json(row)))));
            }
            self.through = through;
        }
        self.saved = Some(feed.save().unwrap());
        events.sort();
        events.into_iter().map(|(_, event)| event).collect()
    }

    fn times(&mut self, lane: &str, times: &[i64]) -> Vec<String> {
        let json_lines = times.iter().map(|time| format!("{{\"t\":{time}}}\n")).collect();
        let records = Transcript { json_lines, ..Transcript::default() };
        self.give(Entry::Records { arrived: 0, delivery: Delivery { records, lane: lane.to_owned(), cursor: None } })
    }

    fn silence(&mut self, seconds: i64) -> Vec<String> {
        self.give(Entry::Silence { now: 77 * SECOND, length: seconds * SECOND, others: Some(55 * SECOND) })
    }

    fn text(&mut self, bytes: Vec<u8>, piece: usize, arrived: Micros) -> Vec<String> {
        let options = ReadOptions { time: vec!["ts".to_owned()], ..ReadOptions::default() };
        let mut transcripts =
            Transcripts::of_stream(Box::new(Pieces(io::Cursor::new(bytes), piece)), &options).unwrap();
        let deliveries = std::iter::from_fn(|| transcripts.next_records().unwrap());
        let entries =
            deliveries.map(|records| Entry::Records { arrived, delivery: Delivery { records, ..Default::default() } });
        entries.chain([Entry::End]).flat_map(|entry| self.give(entry)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.script.warnings.lock().unwrap().clone()
    }
}

struct Pieces(io::Cursor<Vec<u8>>, usize);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1);
        self.0.read(&mut buffer[..length])
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn every_format_gives_the_same_events_however_the_stream_is_chunked() {
    let expected = [r#"0 {"ts":1,"é":2.5}"#, r#"0 {"ts":2,"é":1.5}"#];
    for text in [
        "{\"ts\":1,\"é\":2.5}\r\n{\"ts\":2,\"é\":1.5}",
        "[\n {\"ts\": 1, \"é\": 2.5},\n {\"ts\": 2, \"é\": 1.5}\n]\n",
        "{\"rows\":[{\"ts\":1,\"é\":2.5},{\"ts\":2,\"é\":1.5}]}\n",
        "\u{feff}ts,\"é\"\n1,2.5\n\n2,1.5\n",
        "TS;é\n1;2,5\n2;1,5\n",
        "ts=1 é=2.5\nts=2 é=1.5\n",
    ] {
        let packed = zstd::encode_all(text.as_bytes(), 1).unwrap();
        for (bytes, size) in [(Vec::from(text), 1), (text.into(), 7), (text.into(), 999), (packed, 3)] {
            assert_eq!(Stream::new("time: ts").text(bytes, size, 0), expected, "{text} in pieces of {size}");
        }
    }
}

#[test]
fn an_unreadable_record_keeps_its_line() {
    for size in [1, 999] {
        let events = Stream::new("time: ts").text("ts=1 v=2\n\n\"\nts=2 v=3\n".into(), size, 0);
        assert!(events.len() == 3 && events[1].starts_with(r#"2 {"raw":"\"","file":null,"line":3,"#), "{events:?}");
    }
}

#[test]
fn a_record_is_given_without_waiting_for_the_next() {
    struct Stalls;
    impl Read for Stalls {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            loop {
                std::thread::park();
            }
        }
    }
    for (text, event) in
        [("{\"v\":1}\n{", r#"{"v":1}"#), ("a,b\n\n1,x\n2", r#"{"a":1,"b":"x"}"#), ("hello\n", r#"{"line":"hello"}"#)]
    {
        let stream = Pieces(io::Cursor::new(text.into()), 5).chain(Stalls);
        let mut transcripts = Transcripts::of_stream(Box::new(stream), &ReadOptions::default()).unwrap();
        let first = std::iter::from_fn(|| transcripts.next_records().unwrap())
            .find(|records| !records.json_lines.trim().is_empty());
        assert_eq!(first.unwrap().json_lines.trim(), event);
    }
}

#[test]
fn the_slack_adapts_to_the_disorder_seen() {
    let mut stream = Stream::new("time: t");
    assert_eq!(stream.times("", &[10, 8, 20, 19]), [r#"0 {"t":10}"#, r#"1 {"t":8}"#]);
    assert_eq!(stream.give(Entry::End), [r#"0 {"t":19}"#, r#"0 {"t":20}"#]);
}

#[test]
fn a_wild_time_goes_to_errors_or_is_named() {
    let mut guarded = Stream::new("time: t, max_jump: 1h");
    let events = guarded.times("", &[0, 60, 86400, 120, 180]);
    assert_eq!([&events[1], &events[3], &events[4]], [r#"0 {"t":60}"#, r#"0 {"t":120}"#, r#"0 {"t":180}"#]);
    assert!(events[2].starts_with("2 ") && events[2].contains(r#""line":3"#) && events[2].contains("max_jump"));
    assert_eq!(guarded.warnings(), NOTHING);

    let mut unguarded = Stream::new("time: t");
    assert_eq!(unguarded.times("", &[0, 60, 86400, 120, 180])[3..], [r#"1 {"t":120}"#, r#"1 {"t":180}"#]);
    assert!(
        matches!(&unguarded.warnings()[..], [only] if only.starts_with("line 3 moved time 23h 59m ahead")),
        "{:?}",
        unguarded.warnings()
    );
}

#[test]
fn time_that_really_passed_is_no_jump() {
    let mut stream = Stream::new("time: t, max_jump: 1m");
    stream.times("", &[0]);
    let records = Transcript { json_lines: "{\"t\":86400}\n".to_owned(), ..Transcript::default() };
    let next_day = Entry::Records { arrived: 86400 * SECOND, delivery: Delivery { records, ..Delivery::default() } };
    assert_eq!(stream.give(next_day), [r#"0 {"t":86400}"#]);
}

#[test]
fn silence_lets_out_what_the_slack_holds() {
    let mut stream = Stream::new("time: t, slack: 5s");
    assert_eq!((stream.silence(1), stream.through.time), (vec![], 50 * SECOND), "it keeps up with the others");
    assert_eq!([stream.times("", &[100]), stream.silence(4)].concat(), NOTHING);
    assert_eq!(stream.silence(3), [r#"0 {"t":100}"#]);
    assert_eq!(stream.through.time, 102 * SECOND);
    stream.times("", &[101]);
    assert!(stream.warnings()[0].contains("`idle: off`"));

    let mut untimed = Stream::new("");
    untimed.times("", &[1]);
    untimed.silence(0);
    assert_eq!(untimed.through.time, 77 * SECOND);
}

#[test]
fn time_waits_for_a_lane_that_is_behind() {
    let mut stream = Stream::new("time: t, slack: 0s");
    stream.give(Entry::Awaiting(vec!["a".into(), "b".into()]));
    assert_eq!([stream.times("a", &[10, 30, 50]), stream.silence(100)].concat(), NOTHING);
    assert_eq!(stream.times("b", &[5, 20]), [r#"0 {"t":5}"#, r#"0 {"t":10}"#, r#"0 {"t":20}"#]);
    assert_eq!(stream.give(Entry::Awaiting(Vec::new())), [r#"0 {"t":30}"#, r#"0 {"t":50}"#]);
}

#[test]
fn a_time_without_a_year_takes_that_of_its_arrival() {
    let time = |text: &str| weir_core::event::time_text::parse_time(text).unwrap();
    for (written, arrived, meant) in [
        ("Dec 31 23:59:59", "2025-01-01T00:00:01Z", "2024-12-31T23:59:59Z"),
        ("Jan  1 00:00:01", "2024-12-31T23:59:59Z", "2025-01-01T00:00:01Z"),
        ("Jun 14 15:16:01", "2024-12-25T00:00:00Z", "2024-06-14T15:16:01Z"),
    ] {
        let mut stream = Stream::new("time: ts");
        stream.text(format!("{{\"ts\":\"{written}\"}}\n").into(), 999, time(arrived));
        assert_eq!(stream.through.time, time(meant));
    }
}

#[test]
fn checking_accepts_any_field_and_names_wrong_settings() {
    let nodes = "piped: {kind: stdin, idle: off, shed: 50%}\nbig: {kind: filter, from: piped, where: v > 1}\nout: {kind: stdout, from: big}";
    assert_eq!(Case::new(nodes).problems(), NOTHING);
    for (settings, problem) in [
        ("format: xlsx", "cannot be read from a pipe"),
        ("shed: 100%", "`shed` is"),
        ("idle: soon", "`idle`"),
        ("max_jump: 0s", "more than zero"),
    ] {
        assert!(
            Case::new(&format!("piped: {{kind: stdin, {settings}}}")).problems()[0].contains(problem),
            "{settings}"
        );
    }
}
