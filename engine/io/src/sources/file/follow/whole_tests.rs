use std::{fs, io::Write, path::Path};

use serde_json::{Value, json};
use weir_engine::testing::Case;
use weir_formats::encode::Compression;

use super::tests::{age, append, following, gzip};
use crate::connectors::tests::Running;

fn packed(text: &str) -> Vec<u8> {
    Compression::Gzip.pack(text.into()).unwrap()
}

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn add(path: impl AsRef<Path>, bytes: &[u8]) {
    fs::OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(bytes).unwrap();
}

fn lines(values: std::ops::Range<i64>) -> String {
    values.map(|value| format!("{{\"v\":{value}}}\n")).collect()
}

/// Drops a newer file, whose event shows that the run has looked at all that was there before.
fn values_after_marker(run: &Running, case: &Case, marker: i64, count: usize) -> Vec<i64> {
    let path = case.folder().join(format!("in/marker{marker}.gz"));
    let unseen = case.folder().join("marker");
    fs::write(&unseen, packed(&lines(marker..marker + 1))).unwrap();
    age(unseen.clone(), 100);
    fs::rename(unseen, path).unwrap();
    run.values(count)
}

#[test]
fn a_dropped_file_gives_the_events_of_a_finite_source() {
    let table = format!("v,code,price\n{}2,007,2.5\n", "1,12,3\n".repeat(200));
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(table.as_bytes()).unwrap();
    let dated = "time: ts, time_format: '%d.%m.%Y %H'";
    for (name, bytes, settings) in [
        ("a.csv.gz", packed(&table), ""),
        ("a.csv.zst", Compression::Zstd.pack(table.clone().into()).unwrap(), ""),
        ("a.csv.bz2", bzip2.finish().unwrap(), ""),
        ("a.csv.xz", include_bytes!("../../../../../testdata/tables/table.csv.xz").to_vec(), "time: t"),
        ("a.zip", zipped(&[("a.csv", &table), ("README", "Hello"), ("b.csv", &table)]), ""),
        ("b.zip", zipped(&[("a.csv", &table), ("b.txt", "Hello\n")]), "members: '*.csv'"),
        ("a.json.gz", packed("{\"rows\": [\n{\"v\":\n 1},\n {\"v\": 2}]}"), ""),
        ("no-ending", packed("v,w\n1,x\n2,y"), ""),
        ("syslog.gz", packed("Feb 13 10:00:00 host app[1]: one\nFeb 13 10:00:01 host app[1]: two\n"), ""),
        ("dated.csv.gz", packed("ts,v\n01.02.2024 10,1\n"), dated),
        ("typed.csv.gz", packed("ts,v\n2024-02-01 10:00,1\n"), "time: ts, fields: {ts: timestamp}"),
        ("a.parquet", include_bytes!("../../../../../testdata/tables/duckdb.parquet").to_vec(), ""),
    ] {
        let finite = Case::new(&format!("a: {{kind: file, path: 'in/*', {settings}}}"));
        let expected = finite.file(&format!("in/{name}"), &bytes).rows("a");
        let case = following(&format!("path: in, {settings}")).file("in/.keep", "");
        let run = Running::start(&case);
        run.status("log", "waiting for");
        fs::write(case.folder().join("in").join(name), bytes).unwrap();
        assert!(!expected.is_empty());
        assert_eq!(run.events(expected.len()), expected, "{name}");
    }
}

#[test]
fn a_file_that_is_still_being_written_is_read_when_it_is_complete() {
    let text = lines(0..3000);
    for bytes in [packed(&text), zipped(&[("a.jsonl", &text)])] {
        let case = following("path: in").file("in/a", "");
        let run = Running::durable(&case);
        let cuts = [0, 1, 20, bytes.len() / 2, bytes.len() - 1];
        for (marker, cut) in (1..).zip(cuts.windows(2)) {
            add(case.folder().join("in/a"), &bytes[cut[0]..cut[1]]);
            values_after_marker(&run, &case, -marker, marker as usize);
        }
        drop(run);
        let run = Running::durable(&case);
        add(case.folder().join("in/a"), &bytes[bytes.len() - 1..]);
        assert_eq!(run.values(3004), Vec::from_iter([-1, -2, -3, -4].into_iter().chain(0..3000)));
    }
}

#[test]
fn what_is_added_to_a_compressed_file_is_read_once_and_old_ones_can_be_skipped() {
    for (start, first) in [("earliest", &[1][..]), ("latest", &[])] {
        let case = following(&format!("path: in, start: {start}"))
            .file("in/a.csv.gz", packed("v,w\n1,x\n"))
            .file("in/empty.gz", packed(""));
        let run = Running::durable(&case);
        run.status("log", "following");
        add(case.folder().join("in/a.csv.gz"), &packed("2,x\n"));
        assert_eq!(run.values(first.len() + 1), [first, &[2]].concat());
        drop(run);
        fs::rename(case.folder().join("in/a.csv.gz"), case.folder().join("in/b.csv.gz")).unwrap();
        let run = Running::durable(&case);
        assert_eq!(values_after_marker(&run, &case, 3, first.len() + 2), [first, &[2, 3]].concat());
        assert_eq!(run.warnings(), [""; 0]);
    }
}

#[test]
fn stops_in_the_middle_of_a_file_lose_and_repeat_nothing() {
    let text: String = (0..30_000).map(|value| format!("{value},{:200}\n", "x")).collect();
    let (first, second) = text.split_at(text.find("\n15000,").unwrap() + 1);
    let archive = zipped(&[("a.csv", &format!("v,w\n{first}")), ("b.csv", &format!("v,w\n{second}"))]);
    for bytes in [packed(&format!("v,w\n{text}")), archive] {
        let case = following("path: in").file("in/a", bytes);
        for count in [1, 8000, 20_000] {
            Running::durable(&case).values(count);
        }
        let run = Running::durable(&case);
        run.values(30_000);
        assert_eq!(values_after_marker(&run, &case, 30_000, 30_001), Vec::from_iter(0..=30_000));
    }
}

#[test]
fn compressed_copies_of_followed_files_are_not_read_again() {
    let case = following("path: in").file("in/a.log.9.gz", packed(&lines(0..1)));
    let at = |name: &str| case.folder().join("in").join(name);
    let run = Running::durable(&case);
    run.values(1);
    append(at("a.log"), &lines(1..3));
    append(at("b.jsonl"), &lines(3..4));
    run.values(4);
    fs::rename(at("a.log"), at("a.log.1")).unwrap();
    gzip(at("a.log.1"), 5);
    fs::write(at("b.zip"), zipped(&[("b.jsonl", &lines(3..4))])).unwrap();
    fs::remove_file(at("b.jsonl")).unwrap();
    append(at("c.jsonl"), &lines(4..5));
    run.values(5);
    assert_eq!(values_after_marker(&run, &case, 5, 6), Vec::from_iter(0..6));
    drop(run);

    fs::rename(at("a.log.1.gz"), at("a.log.2.gz")).unwrap();
    append(at("c.jsonl"), &lines(6..7));
    gzip(at("c.jsonl"), 6);
    for marker in [7, 8] {
        let run = Running::durable(&case);
        run.values(7);
        assert_eq!(values_after_marker(&run, &case, marker, marker as usize + 1), Vec::from_iter(0..=marker));
        assert_eq!(run.warnings(), [""; 0]);
    }
}

#[test]
fn a_copy_that_lacks_the_last_lines_before_a_truncation_is_not_read_again() {
    let case = following("path: in").file("in/a.log", lines(0..3));
    let at = |name: &str| case.folder().join("in").join(name);
    let run = Running::start(&case);
    run.values(3);
    fs::write(at("a.log.1.gz"), packed(&lines(0..2))).unwrap();
    fs::write(at("a.log"), lines(3..4)).unwrap();
    run.values(4);
    assert_eq!(values_after_marker(&run, &case, 4, 5), Vec::from_iter(0..5));
}

#[test]
fn files_and_members_are_merged_by_time() {
    let table =
        |first: i64| (0..2000).fold("v,pad\n".to_owned(), |text, n| text + &format!("{},{:200}\n", first + 3 * n, "x"));
    let case = following("path: in, time: v, time_format: epoch_s, slack: 0s, idle: off, file_field: file")
        .file("in/a.csv.gz", packed(&table(0)))
        .file("in/b.zip", zipped(&[("x.csv", &table(1)), ("y.csv", &table(2))]));
    let run = Running::start(&case);
    assert_eq!(run.values(5990)[..5990], Vec::from_iter(0..5990));
    let files: Vec<Value> = run.events(3)[..3].iter().map(|event| event["file"].clone()).collect();
    assert_eq!(files, [json!("a.csv.gz"), json!("b.zip/x.csv"), json!("b.zip/y.csv")]);
}

#[test]
fn more_files_than_may_be_open_are_all_read() {
    let file = |case: Case, n: i64| case.file(&format!("in/f{n}.gz"), packed(&lines(n..n + 1)));
    let case = (0..200).fold(following("path: 'in/*.gz'"), file);
    let mut values = Running::start(&case).values(200);
    values.sort();
    assert_eq!(values, Vec::from_iter(0..200));
}

#[test]
fn dates_whose_order_shows_late_and_a_time_in_other_letters_lose_no_events() {
    let table = format!("TS,v\n{}13/02/2024 10:00,2\n", "01/02/2024 10:00,1\n".repeat(2000));
    let case = following("path: in, time: ts").file("in/a.csv.gz", packed(&table));
    let events = Running::start(&case).events(2001);
    assert_eq!(events[0], json!({"ts": "2024-02-01T10:00:00Z", "v": 1}));
    assert_eq!(events[2000], json!({"ts": "13/02/2024 10:00", "v": 2}));
}

#[test]
fn a_declared_timestamp_in_a_given_format_is_read() {
    let case = following("path: in, time: ts, time_format: '%d.%m.%Y %H', fields: {ts: timestamp}")
        .file("in/a.csv.gz", packed("ts,v\n01.02.2024 10,1\n"));
    assert_eq!(Running::start(&case).values(1), [1]);
}

/// The stored run followed `a.log` through a rotation, and had let go of the copy, which was then compressed.
#[test]
fn a_state_of_the_first_release_reads_what_was_passed_over_but_no_old_copy() {
    let stored = weir_engine::testing::data("followed-1");
    let mut case = following("path: in")
        .file("in/a.log", lines(1..2))
        .file("in/a.log.1.gz", packed(&lines(0..1)))
        .file("in/dropped-1.jsonl.gz", packed(&lines(2..3)));
    let log = "state/sources/0-log/00000000000000000000.log";
    for name in ["out/out.jsonl", "state/checkpoint-0000000004", "state/checkpoint-0000000005", "state/stream", log] {
        case = case.file(name, fs::read(stored.join(name)).unwrap());
    }
    for (name, time) in [("a.log.1.gz", 1_000), ("dropped-1.jsonl.gz", 2_000), ("a.log", 2_000_000_000)] {
        let file = fs::File::options().append(true).open(case.folder().join("in").join(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(time)).unwrap();
    }
    for marker in [3, 4] {
        let run = Running::durable(&case);
        run.values(3);
        assert_eq!(values_after_marker(&run, &case, marker, marker as usize + 1), Vec::from_iter(0..=marker));
    }
}

#[test]
fn a_file_that_was_empty_at_a_stop_and_is_then_compressed_misses_nothing() {
    let case = following("path: in").file("in/a.log", "");
    let at = |name: &str| case.folder().join("in").join(name);
    Running::durable(&case).status("log", "following");
    append(at("a.log"), &lines(0..1));
    fs::rename(at("a.log"), at("a.log.1")).unwrap();
    gzip(at("a.log.1"), 1);
    let run = Running::durable(&case);
    assert_eq!(values_after_marker(&run, &case, 1, 2), [0, 1]);
    assert_eq!(run.warnings(), [""; 0]);
}
