use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};
use weir_engine::testing::Case;
use weir_formats::encode::Compression;

use super::{bookmark::Bookmark, listing::rotated_from};
use crate::connectors::tests::Running;

pub fn following(settings: &str) -> Case {
    Case::new(&format!(
        "log: {{kind: file, follow: true, {settings}}}\nout: {{kind: file, from: log, path: out/out.jsonl}}"
    ))
}

pub fn append(path: impl AsRef<Path>, text: &str) {
    fs::OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Files that are written one right after another may get the same time.
pub fn age(path: PathBuf, seconds_from_now: u64) {
    let time = SystemTime::now() + Duration::from_secs(seconds_from_now);
    fs::File::options().append(true).open(path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_half_written_line_is_one_event() {
    let case = following("path: a.log").file("a.log", "{\"v\":0}\n{\"v\":");
    let run = Running::start(&case);
    assert_eq!(run.values(1), [0]);
    append(case.folder().join("a.log"), "1}\n");
    assert_eq!(run.values(2), [0, 1]);
    assert_eq!(run.warnings(), [""; 0]);
}

#[test]
fn a_table_that_is_made_again_truncated_or_rotated_gives_each_line_once() {
    let case = following("path: a.csv").file("a.csv", "v,w\n1,x\n");
    let run = Running::start(&case);
    let at = |name: &str| case.folder().join(name);
    run.values(1);
    fs::remove_file(at("a.csv")).unwrap();
    append(at("a.csv"), "v,w\n2,x\n");
    run.values(2);
    assert_eq!(run.warnings(), [""; 0]);

    // It is longer than before by the time that it is looked at.
    fs::write(at("a.csv"), "v,w\n3,x\n4,x\n").unwrap();
    run.values(4);
    run.warning("a.csv was truncated");

    fs::rename(at("a.csv"), at("a.csv.1")).unwrap();
    append(at("a.csv"), "v,w\n5,x\n");
    run.values(5);
    append(at("a.csv.1"), "6,x");
    assert_eq!(run.values(6), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn what_is_rotated_while_stopped_is_read_once() {
    for (path, by_copying) in [("a.log", false), ("a.log", true), ("'a.log*'", false), ("'a.log*'", true)] {
        let case = following(&format!("path: {path}")).file("a.log", "{\"v\":1}\n");
        let at = |name: &str| case.folder().join(name);
        Running::durable(&case).values(1);
        for (value, name) in [(2, "a.log.2"), (3, "a.log.1")] {
            append(at("a.log"), &format!("{{\"v\":{value}}}\n"));
            if by_copying {
                fs::copy(at("a.log"), at(name)).unwrap();
                fs::write(at("a.log"), "").unwrap();
            } else {
                fs::rename(at("a.log"), at(name)).unwrap();
            }
            age(at(name), value);
        }
        append(at("a.log"), "{\"v\":4}\n");
        age(at("a.log"), 4);
        let run = Running::durable(&case);
        assert_eq!(run.values(4), [1, 2, 3, 4], "{path} {by_copying}");
        assert_eq!(run.warnings(), [""; 0]);
        drop(run);
        append(at("a.log"), "{\"v\":5}\n");
        assert_eq!(Running::durable(&case).values(5), [1, 2, 3, 4, 5], "{path} {by_copying}");
    }
}

#[test]
fn a_file_that_is_replaced_while_stopped_is_read_from_its_start_with_a_warning() {
    let case = following("path: a.csv").file("a.csv", "v,w\n1,x\n");
    Running::durable(&case).values(1);
    fs::remove_file(case.folder().join("a.csv")).unwrap();
    append(case.folder().join("a.csv"), "v,w\n2,x\n3,x\n");
    let run = Running::durable(&case);
    assert_eq!(run.values(3), [1, 2, 3]);
    run.warning("any lines after 2 are missing");
}

#[test]
fn a_folder_is_merged_by_time_and_takes_in_new_files() {
    let lines = |first: i64| {
        (0..2000).map(|n| format!("{{\"v\":{},\"pad\":\"{:200}\"}}\n", first + 2 * n, "")).collect::<String>()
    };
    let case = following("path: logs, time: v, time_format: epoch_s, slack: 0s, idle: off, file_field: file")
        .file("logs/a.log", lines(0))
        .file("logs/b.log", lines(1))
        .file("logs/old.log.gz", [0x1f, 0x8b, 8, 0]);
    fs::File::options()
        .append(true)
        .open(case.folder().join("logs/old.log.gz"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    let run = Running::start(&case);
    run.events(3990);
    append(case.folder().join("logs/c.log"), "{\"v\":4000}\n{\"v\":4001}\n");
    assert_eq!(run.values(4001)[..4001], Vec::from_iter(0..=4000));
    assert_eq!(run.events(4001)[4000]["file"], "c.log");
    run.warning("old.log.gz is not read: the data is cut short");
}

#[test]
fn more_files_than_may_be_open_take_turns() {
    let case = (0..300)
        .fold(following("path: 'in/*.log'"), |case, n| case.file(&format!("in/f{n}.log"), format!("{{\"v\":{n}}}\n")));
    let run = Running::start(&case);
    run.values(300);
    append(case.folder().join("in/f0.log"), "{\"v\":300}\n");
    let mut values = run.values(301);
    values.sort();
    assert_eq!(values, Vec::from_iter(0..=300));
}

#[test]
fn starting_at_the_latest_still_reads_the_header() {
    let case = following("path: a.csv, start: latest").file("a.csv", format!("v,w\n{}", "1,x\n".repeat(70_000)));
    let run = Running::start(&case);
    run.status("log", "following a.csv");
    append(case.folder().join("a.csv"), "2,x\n");
    assert_eq!(run.values(1), [2]);
}

#[test]
fn rotated_names_and_stored_bookmarks_are_understood() {
    for name in ["web-1.log.1", "web-1.log-20240501", "web-1.log.2.gz"] {
        assert_eq!(rotated_from(Path::new(name), false), Some("web-1.log".into()), "{name}");
    }
    assert_eq!(rotated_from(Path::new("app-2024-05-01.log"), true), Some("app.log".into()));
    assert_eq!(rotated_from(Path::new("app-2024-05-01.log"), false), None);
    let stored = r#"{"name":"a.csv","id":7,"modified":1,"offset":8,"seen":9,"hashes":[1,2],
        "mark":{"head_bytes":8,"lines":2,"is_skipping":false},"ending":"csv","is_retired":false}"#;
    assert_eq!(serde_json::from_str::<Bookmark>(stored).unwrap().offset, 8);
}

pub fn gzip(path: PathBuf, seconds_from_now: u64) {
    let packed = path.with_added_extension("gz");
    fs::write(&packed, Compression::Gzip.pack(fs::read(&path).unwrap()).unwrap()).unwrap();
    fs::remove_file(path).unwrap();
    age(packed, seconds_from_now);
}

#[test]
fn what_is_rotated_and_compressed_while_stopped_is_read_once() {
    for path in ["a.log", "'a.log*'"] {
        let case = following(&format!("path: {path}")).file("a.log", "{\"v\":1}\n");
        let at = |name: &str| case.folder().join(name);
        Running::durable(&case).values(1);
        for (value, name) in [(2, "a.log.2"), (3, "a.log.1")] {
            append(at("a.log"), &format!("{{\"v\":{value}}}\n"));
            fs::rename(at("a.log"), at(name)).unwrap();
            gzip(at(name), value);
        }
        append(at("a.log"), "{\"v\":4}\n");
        age(at("a.log"), 4);
        let run = Running::durable(&case);
        assert_eq!(run.values(4), [1, 2, 3, 4], "{path}");
        assert_eq!(run.warnings(), [""; 0]);
        drop(run);
        append(at("a.log"), "{\"v\":5}\n");
        assert_eq!(Running::durable(&case).values(5), [1, 2, 3, 4, 5], "{path}");
    }
}

#[test]
fn the_lines_after_a_hole_of_zeros_are_read() {
    let case = following("path: a.log").file("a.log", "{\"v\":1}\n");
    let path = case.folder().join("a.log");
    let run = Running::durable(&case);
    run.values(1);
    fs::write(&path, "\0".repeat(300_000) + "{\"v\":2}\n").unwrap();
    assert_eq!(run.values(2), [1, 2]);
    drop(run);
    append(&path, "{\"v\":3}\n");
    assert_eq!(Running::durable(&case).values(3), [1, 2, 3]);
}

#[test]
fn neither_the_state_nor_an_output_named_like_a_rotated_copy_is_followed() {
    let case = following("path: '**/*.log'").file("a.log", "{\"v\":1}\n");
    Running::durable(&case).values(1);
    append(case.folder().join("a.log"), "{\"v\":2}\n");
    let run = Running::durable(&case);
    assert_eq!((run.values(2), run.warnings()), (vec![1, 2], vec![]));

    let sink = serde_json::json!({"kind": "file", "from": "log", "path": "a-500.log"});
    let case = following("path: a.log").node("errors", sink).file("a.log", "{\"v\":1}\n");
    let at = |name: &str| case.folder().join(name);
    let run = Running::start(&case);
    run.values(1);
    append(at("a-500.log"), "{\"v\":500}\n");
    age(at("a-500.log"), 5);
    fs::rename(at("a.log"), at("a.log.1")).unwrap();
    append(at("a.log"), "{\"v\":2}\n");
    run.values(2);
    append(at("a.log"), "{\"v\":3}\n");
    assert_eq!(run.values(3), [1, 2, 3]);
}

#[test]
fn a_table_that_is_copied_and_truncated_keeps_its_header() {
    let case = following("path: a.csv").file("a.csv", "v,w\n1,x\n");
    let at = |name: &str| case.folder().join(name);
    let rotate = |copy: &str, rows: &str| fs::copy(at("a.csv"), at(copy)).and_then(|_| fs::write(at("a.csv"), rows));
    let run = Running::durable(&case);
    run.values(1);
    rotate("a.csv.1", "2,x\n").unwrap();
    assert_eq!(run.values(2), [1, 2]);
    drop(run);
    rotate("a.csv.2", "3,x\n").unwrap();
    let run = Running::durable(&case);
    assert_eq!(run.values(3), [1, 2, 3]);
    rotate("a.csv.3", "v,w\n4,x\n").unwrap();
    assert_eq!(run.values(4), [1, 2, 3, 4]);
}

#[test]
fn folders_give_their_fields_as_they_do_without_following() {
    let case = following("path: 'site=north/**/*.csv', time: date, slack: 0s")
        .file("site=north/date=2024-10-01/month=10/n=2/a.csv", "v,site\n2,own\n")
        .file("site=north/date=2024-09-01/month=09/n=1/a.csv", "v,w\n1,x\n");
    let events = Running::start(&case).events(2);
    let fields: Vec<_> = events.iter().map(|event| json!([event["site"], event["month"], event["n"]])).collect();
    assert_eq!(fields, [json!(["north", "09", 1]), json!(["own", "10", 2])]);
}

#[test]
fn rows_on_the_disk_settle_the_types_of_those_before_them_for_good() {
    let rows = format!("1,1.9,12,950,{:4000}x\n", "").repeat(100);
    let text = format!("v,version,code,amount,pad\n{rows}2,1.10,007,\"1,200\",x\n");
    let case = following("path: a.csv").file("a.csv", text);
    let fields = |event: &Value| json!([event["version"], event["code"], event["amount"]]);
    let run = Running::durable(&case);
    let events = run.events(101);
    assert_eq!([fields(&events[0]), fields(&events[100])], [json!(["1.9", "12", 950]), json!(["1.10", "007", 1200])]);
    run.warning("the column `version` is read as text");
    drop(run);
    append(case.folder().join("a.csv"), "3,1.2,13,\"2,500\",x\n");
    assert_eq!(fields(&Running::durable(&case).events(102)[101]), json!(["1.2", "13", 2500]));
}

#[test]
fn a_date_far_ahead_or_in_another_file_shows_the_order_of_the_first() {
    let row = |v: i64, day: i64| format!("01/{day:02}/2024 10:00,{v},{:4000}x\n", "");
    let rows: String = (1..200).map(|v| row(v, 3)).chain([row(200, 13)]).collect();
    let case = following("path: '*.csv', time: t, slack: 0s, idle: off")
        .file("a.csv", format!("t,v,pad\n{rows}"))
        .file("b.csv", format!("t,v,pad\n{}", row(0, 2)));
    let run = Running::start(&case);
    assert_eq!(run.values(201), Vec::from_iter(0..=200));
    assert_eq!(run.events(201)[1]["t"], "01/03/2024 10:00");
}
