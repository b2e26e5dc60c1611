//! Rotates, deletes and blocks a sink's files under it, and kills it at chosen moments.

use std::{
    fs,
    io::Write,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::RowAccessor,
};
use serde_json::json;
use tempfile::TempDir;
use weir_core::{
    disk,
    event::{
        Batch,
        time::{DAY, SECOND},
    },
};
use weir_formats::encode::Compression;
use weir_node::{Backlog, Sink, SinkContext, SinkFolder, SinkWriter};

use crate::sinks::file::{
    names::FileName,
    tests::{build, numbers, unpacked},
};

#[test]
fn files_that_a_path_names_get_each_event_once_through_kills_and_stops() {
    for path in ["{n}.csv", "{date}.csv.gz", "{day}.parquet"] {
        let mut rig = Rig::new(json!({"path": path}), true);
        rig.give_until(50);
        rig.checkpoint();
        rig.give_until(120);
        rig.give_until(290);
        rig.kill();
        rig.start();
        rig.give_until(80);
        rig.checkpoint();
        rig.kill();
        rig.start();
        rig.give_until(330);
        (0..6).for_each(|_| rig.checkpoint());
        rig.give_until(350);
        rig.stop();
        rig.start();
        rig.give_until(400);
        rig.stop();
        assert_eq!(rig.numbers(), Vec::from_iter(0..400), "{path}");
    }
}

/// A sink whose events are the numbers from 0, with the part of a supervisor that keeps its checkpoints.
struct Rig {
    folder: TempDir,
    sink: Arc<dyn Sink>,
    events: Batch,
    cx: SinkContext,
    writer: Option<Box<dyn SinkWriter>>,
    given: usize,
}

impl Rig {
    fn new(mut settings: serde_json::Value, has_state: bool) -> Rig {
        let folder = tempfile::tempdir().unwrap();
        settings["path"] = format!("out/{}", settings["path"].as_str().unwrap()).into();
        let events = numbers(400, DAY / 100);
        let sink = build(folder.path(), &settings, &events).0.unwrap();
        let cx = SinkContext {
            is_live: true,
            has_live_source: true,
            is_durable: has_state,
            stream_id: "stream".to_owned(),
            folder: SinkFolder::of("o", has_state.then_some(folder.path())),
            ..SinkContext::default()
        };
        let mut rig = Rig { folder, sink, events, cx, writer: None, given: 0 };
        rig.start();
        rig
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("out").join(name)
    }

    fn writer(&mut self) -> &mut dyn SinkWriter {
        self.writer.as_deref_mut().unwrap()
    }

    fn start(&mut self) {
        self.writer = self.sink.open(self.cx.clone()).unwrap();
        self.given = self.cx.first_event as usize;
        self.checkpoint();
        self.checkpoint();
    }

    fn checkpoint(&mut self) {
        if self.cx.is_durable {
            self.cx.saved = Some(self.writer().save().unwrap());
            self.cx.first_event = self.given as u64 - self.writer().unsent_count();
        }
    }

    /// Gives it the events up to this one, and a pause.
    fn give_until(&mut self, end: usize) {
        let batch = self.events.slice(self.given..end);
        let encoded = self.sink.encode(&batch).unwrap();
        self.writer().write(&batch, encoded).unwrap();
        self.writer().flush().unwrap();
        self.given = end;
    }

    fn kill(&mut self) {
        self.writer = None;
        self.cx.follows_crash = true;
    }

    fn stop(&mut self) {
        self.writer().halt();
        self.checkpoint();
        self.writer = None;
        self.cx.follows_crash = false;
    }

    fn add(&self, name: &str, text: &str) {
        let mut file = fs::File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        disk::entries(&self.path(""))
            .iter()
            .map(|path| path.file_name().unwrap().to_str().unwrap().to_owned())
            .collect()
    }

    /// The numbers in all files, in order. Each CSV must have its header once.
    fn numbers(&self) -> Vec<usize> {
        let archive = disk::entries(&self.folder.path().join("archive"));
        let mut all: Vec<usize> =
            [disk::entries(&self.path("")), archive].concat().iter().flat_map(|path| numbers_in(path)).collect();
        all.sort_unstable();
        all
    }

    fn warnings(&self) -> Vec<String> {
        self.cx.link.take_warnings()
    }
}

/// Rotated copies have a `~` and a number after their own name.
fn numbers_in(path: &Path) -> Vec<usize> {
    let own_name = path.file_name().unwrap().to_str().unwrap().split('~').next().unwrap();
    let name = FileName::of(Path::new(own_name)).unwrap();
    if name.format_ending == "parquet" {
        let table = SerializedFileReader::new(fs::File::open(path).unwrap()).unwrap();
        return table.get_row_iter(None).unwrap().map(|row| row.unwrap().get_long(0).unwrap() as usize).collect();
    }
    let bytes = fs::read(path).unwrap();
    let text = if bytes.is_empty() { String::new() } else { unpacked(name.compression, &bytes) };
    let rows = match name.format_ending.as_str() {
        "csv" if !text.is_empty() => text.strip_prefix("n\n").expect("it has its header"),
        _ => &text,
    };
    assert!(rows.is_empty() || rows.ends_with('\n'), "{path:?} ends in half a line");
    rows.lines().map(|line| line.trim_start_matches("{\"n\":").trim_end_matches('}').parse().unwrap()).collect()
}

fn all(range: Range<usize>) -> Vec<usize> {
    range.collect()
}

/// Does to each file what logrotate would, in one of its ways, or moves it to another folder.
fn rotate(rig: &Rig, way: u8, round: usize) {
    for name in rig.names().iter().filter(|name| !name.contains('~') && !name.starts_with('.')) {
        let path = rig.path(name);
        let copy = format!("{name}~{round}");
        match way {
            0 => fs::rename(&path, rig.path(&copy)).unwrap(),
            1 if !name.ends_with("parquet") => {
                fs::rename(&path, rig.path(&copy)).and_then(|()| fs::write(&path, "")).unwrap()
            }
            2 if !name.ends_with("parquet") => {
                fs::copy(&path, rig.path(&copy)).and_then(|_| fs::write(&path, "")).unwrap()
            }
            _ => {
                let archive = rig.folder.path().join("archive");
                fs::create_dir_all(&archive).and_then(|()| fs::rename(&path, archive.join(copy))).unwrap();
            }
        }
    }
}

#[test]
fn every_event_is_in_one_file_whatever_is_rotated_killed_or_stopped() {
    let sinks = [
        json!({"path": "o.jsonl"}),
        json!({"path": "o.csv"}),
        json!({"path": "o.csv.gz"}),
        json!({"path": "o.jsonl.zst", "roll_every": "1d"}),
        json!({"path": "o.csv", "roll_size": 60, "roll_every": "1d"}),
        json!({"path": "o.jsonl", "roll_size": 200}),
        json!({"path": "o.parquet"}),
        json!({"path": "o.parquet", "roll_size": 100, "roll_every": "1d"}),
    ];
    for (seed, settings) in (0..32).zip(sinks.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(settings.clone(), seed >= 8);
        let mut furthest = 0;
        for round in 0..40 {
            match random.u8(0..8) {
                0 => rig.checkpoint(),
                1 => rotate(&rig, random.u8(0..4), round),
                2 | 3 if rig.cx.is_durable => {
                    if random.u8(0..4) == 0 {
                        rig.stop()
                    } else {
                        rig.kill()
                    }
                    if random.bool() {
                        rotate(&rig, random.u8(0..4), round);
                    }
                    rig.start();
                }
                _ => rig.give_until(rig.given + random.usize(1..10)),
            }
            furthest = furthest.max(rig.given);
        }
        rig.give_until(furthest + 1);
        rig.stop();
        assert_eq!(rig.numbers(), all(0..furthest + 1), "{settings} with seed {seed}");
        assert_eq!(rig.warnings(), [""; 0], "{settings} with seed {seed}");
    }
}

#[test]
fn what_is_written_between_a_copy_and_its_truncation_is_written_again() {
    for name in ["o.csv", "o.csv.gz"] {
        let mut rig = Rig::new(json!({"path": name}), true);
        rig.give_until(3);
        fs::copy(rig.path(name), rig.path(&format!("{name}~1"))).unwrap();
        rig.give_until(5);
        fs::write(rig.path(name), "").unwrap();
        rig.writer().flush().unwrap();
        assert_eq!(numbers_in(&rig.path(name)), [3, 4]);
        rig.give_until(6);
        rig.kill();
        rig.start();
        rig.give_until(7);
        assert_eq!(rig.numbers(), all(0..7));
    }
}

#[test]
fn a_copy_that_is_compressed_at_once_is_made_up_for_too() {
    let mut rig = Rig::new(json!({"path": "o.csv"}), false);
    rig.give_until(3);
    let copy = Compression::Gzip.pack(fs::read(rig.path("o.csv")).unwrap()).unwrap();
    rig.give_until(5);
    fs::write(rig.path("o.csv"), "").and_then(|()| fs::write(rig.path("o.csv.1.gz"), copy)).unwrap();
    rig.give_until(6);
    assert_eq!(rig.text("o.csv"), "n\n3\n4\n5\n");
}

#[cfg(unix)]
#[test]
fn a_deleted_file_or_folder_is_made_again_and_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let mut rig = Rig::new(json!({"path": "o.csv"}), false);
    rig.give_until(1);
    fs::set_permissions(rig.path("o.csv"), fs::Permissions::from_mode(0o600)).unwrap();
    fs::remove_dir_all(rig.path("")).unwrap();
    rig.give_until(2);
    assert_eq!(rig.text("o.csv"), "n\n1\n");
    assert_eq!(fs::metadata(rig.path("o.csv")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn events_wait_while_the_file_cannot_be_written() {
    for settings in [json!({"path": "o.csv.gz"}), json!({"path": "o.parquet", "roll_size": 16})] {
        let mut rig = Rig::new(settings, true);
        let out = rig.folder.path().join("out");
        rig.give_until(3);
        fs::rename(&out, rig.folder.path().join("archive")).unwrap();
        fs::write(&out, "in the way").unwrap();
        rig.give_until(9);
        assert_eq!(rig.writer().backlog(), Ok(Backlog::Some));
        assert!(rig.cx.link.status().is_some_and(|status| !status.is_up && status.detail.contains("cannot write")));
        rig.checkpoint();
        assert!(rig.cx.first_event < 9);

        fs::remove_file(&out).unwrap();
        while rig.writer().backlog() != Ok(Backlog::Empty) {
            std::thread::yield_now();
        }
        assert!(rig.cx.link.status().is_some_and(|status| status.is_up));
        rig.stop();
        let drafts = disk::entries(&rig.folder.path().join("archive")).into_iter();
        drafts.filter(|path| path.extension().unwrap() == "tmp").for_each(|draft| fs::remove_file(draft).unwrap());
        assert_eq!(rig.numbers(), all(0..9));
    }
}

#[test]
fn a_recovery_leaves_what_others_wrote() {
    let mut rig = Rig::new(json!({"path": "o.csv", "roll_every": "1d"}), true);
    rig.give_until(1);
    rig.checkpoint();
    rig.give_until(2);
    rig.kill();
    rig.add("o-1970-01-01.csv", "mine\n");
    rig.add("o-2019-03-01.csv", "restored\n");
    rig.start();
    rig.give_until(3);
    assert_eq!([rig.text("o-1970-01-01.csv"), rig.text("o-2019-03-01.csv")], ["n\n0\n1\nmine\n2\n", "restored\n"]);

    let mut rig = Rig::new(json!({"path": "o.jsonl"}), true);
    rig.give_until(2);
    rig.kill();
    let other = "another and much longer file under the same name\n";
    fs::write(rig.path("o.jsonl"), other).unwrap();
    rig.start();
    rig.give_until(3);
    assert_eq!(rig.text("o.jsonl"), format!("{other}{{\"n\":2}}\n"));
}

/// Makes the files as a power cut may leave them: the last of the text, or of the notes, never reached the disk.
#[test]
fn after_a_power_cut_nothing_is_missing_or_repeated() {
    for (loses_notes, lost_bytes) in [(false, 3), (false, 16), (true, 0), (true, 3)] {
        let mut rig = Rig::new(json!({"path": "o.jsonl"}), true);
        rig.give_until(1);
        rig.checkpoint();
        rig.give_until(2);
        rig.give_until(3);
        rig.kill();
        if loses_notes {
            fs::remove_dir_all(rig.cx.folder.path().unwrap()).unwrap();
        }
        disk::cut(&rig.path("o.jsonl"), 24 - lost_bytes).unwrap();
        rig.start();
        rig.give_until(2);
        rig.give_until(4);
        assert_eq!(numbers_in(&rig.path("o.jsonl")), all(0..4), "{loses_notes} {lost_bytes}");
    }
}

#[test]
fn a_write_that_a_kill_cut_short_is_taken_out_of_the_rotated_file() {
    let mut rig = Rig::new(json!({"path": "o.csv"}), true);
    rig.give_until(10);
    rig.give_until(12);
    rig.kill();
    // The last note, which says that the write succeeded, is a frame with one byte.
    let page = disk::entries(&rig.cx.folder.path().unwrap()).pop().unwrap();
    for (path, bytes) in [(page, 25), (rig.path("o.csv"), 2)] {
        disk::cut(&path, fs::metadata(&path).unwrap().len() - bytes).unwrap();
    }
    rotate(&rig, 1, 1);
    rig.start();
    rig.give_until(13);
    assert_eq!((numbers_in(&rig.path("o.csv~1")), rig.text("o.csv")), (all(0..10), "n\n10\n11\n12\n".to_owned()));
}

#[test]
fn parquet_with_state_makes_one_file_a_day_through_checkpoints_and_kills() {
    let mut rig = Rig::new(json!({"path": "o.parquet", "roll_every": "1d"}), true);
    rig.add("o-2023-01-01.parquet", "");
    for round in 1..=25 {
        rig.give_until(round * 10 - 5);
        rig.checkpoint();
        rig.give_until(round * 10 + 1);
        rig.kill();
        rig.start();
    }
    rig.stop();
    fs::remove_file(rig.path("o-2023-01-01.parquet")).unwrap();
    assert_eq!(rig.names(), ["o-1970-01-01.parquet", "o-1970-01-02.parquet", "o-1970-01-03.parquet"]);
    assert_eq!(rig.numbers(), all(0..245));
}

#[test]
fn parquet_rows_outlast_a_kill_without_state_and_an_edit_with_it() {
    let mut rig = Rig::new(json!({"path": "o.parquet"}), false);
    rig.give_until(3);
    let left: Vec<_> = disk::entries(&rig.path("")).into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    rig.kill();
    fs::remove_file(rig.path("o.parquet")).unwrap();
    left.into_iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    rig.start();
    assert_eq!((rig.names(), rig.numbers()), (vec!["o.parquet".to_owned()], all(0..3)));

    let mut rig = Rig::new(json!({"path": "o.parquet"}), true);
    rig.give_until(3);
    rig.checkpoint();
    rig.give_until(4);
    rig.kill();
    rig.sink = build(rig.folder.path(), &json!({"path": "out/o.csv"}), &numbers(1, SECOND)).0.unwrap();
    rig.cx.saved = None;
    rig.start();
    rig.give_until(5);
    assert_eq!((numbers_in(&rig.path("o.parquet")), rig.text("o.csv")), (all(0..3), "n\n3\n4\n".to_owned()));
}

#[test]
fn a_ledger_of_format_1_is_resumed_after_a_crash_and_nothing_is_deleted() {
    let mut rig = Rig::new(json!({"path": "o.csv", "roll_size": 6}), true);
    rig.kill();
    rig.add("o-0001.csv", "0\n1\n2\n");
    rig.add("o-0002.csv", "n\n3\n");
    let lengths = std::collections::BTreeMap::from([(xxhash_rust::xxh3::xxh3_64(b"o-0001.csv"), 4_u64)]);
    rig.cx.saved = Some(postcard::to_stdvec(&(Some((0_i64, 1_u64, 2_u64)), lengths)).unwrap());
    rig.cx.first_event = 1;
    rig.start();
    rig.give_until(5);
    let texts = ["o-0001.csv", "o-0002.csv", "o-0002.csv.unproven"].map(|name| rig.text(name));
    assert_eq!(texts, ["n\n0\n1\n2\n", "n\n3\n4\n", "n\n3\n"]);
    assert_eq!(rig.warnings().len(), 1);
}
