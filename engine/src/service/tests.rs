mod damage;
mod edits;
mod large_state;
mod live_time;
mod simulation;
mod stored;
mod uncertain;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::{
    LoadOptions, Move, Pipeline, Session, SessionOptions, SessionState, Status, journal::RECORDED_PIPELINE,
    testing::sample,
};

const COUNTING: &str = "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, follow: true, format: jsonl, time: t, slack: 0s, idle: off}
  count: {kind: window, from: in, type: global, aggregate: {n: count(*)}}
  out: {kind: file, from: count, path: out.jsonl}
  big: {kind: filter, from: in, where: t > 100}
  other: {kind: file, from: big, path: other.jsonl}
";

struct Place(TempDir);

impl Place {
    fn with(pipeline: &str) -> Place {
        let place = Place(TempDir::new().unwrap());
        place.write("p.yaml", pipeline);
        place.write("in.jsonl", "");
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn edit(&self, from: &str, to: &str) {
        assert!(self.read("p.yaml").contains(from));
        self.write("p.yaml", &self.read("p.yaml").replace(from, to));
    }

    fn send(&self, times: impl IntoIterator<Item = i64>) {
        let lines: String = times.into_iter().map(|time| format!("{{\"t\":{time}}}\n")).collect();
        fs::File::options().append(true).open(self.path("in.jsonl")).unwrap().write_all(lines.as_bytes()).unwrap();
    }

    fn column(&self, name: &str, field: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].clone()).collect()
    }

    fn pipeline(&self, replay: Option<&str>) -> Pipeline {
        let options = LoadOptions { replay: replay.map(|name| self.path(name)), ..LoadOptions::default() };
        Pipeline::load(self.path("p.yaml"), &options).unwrap()
    }

    fn options(&self, flags: &[&str]) -> SupervisorOptions {
        SupervisorOptions {
            state: flags.contains(&"state").then(|| StateFolder::claim(self.path("state")).unwrap().unwrap()),
            record: flags.contains(&"record").then(|| self.path("recording")),
            watch: flags.contains(&"watch"),
            checkpoint_every: Some(Duration::ZERO),
            ..SupervisorOptions::default()
        }
    }

    fn start(&self, flags: &[&str]) -> Supervisor {
        Supervisor::start(&self.pipeline(None), self.options(flags)).unwrap()
    }

    fn replay(&self) {
        let mut run = Supervisor::start(&self.pipeline(Some("recording")), SupervisorOptions::default()).unwrap();
        while run.advance().unwrap() == Status::Running {}
    }

    #[track_caller]
    fn await_lines(&self, run: &mut Supervisor, name: &str, lines: usize) {
        eventually(|| run.advance().is_ok() && self.read(name).lines().count() >= lines);
    }
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn said(run: &mut Supervisor) -> String {
    format!("{:?}", run.take_notices())
}

#[track_caller]
fn await_notice(run: &mut Supervisor, words: &str) -> String {
    let mut all = String::new();
    eventually(|| {
        run.advance().unwrap();
        all += &said(run);
        all.contains(words)
    });
    all
}

#[test]
fn a_count_outlives_edits_elsewhere_and_a_wrong_edit_and_all_of_it_replays() {
    let place = Place::with(COUNTING);
    let mut run = place.start(&["watch", "record"]);
    place.send([1, 2, 3]);
    place.await_lines(&mut run, "out.jsonl", 3);
    place.edit("t > 100", "t > 2");
    place.write("p.yaml", &(place.read("p.yaml") + "layout: {count: [5, 5]}\n"));
    assert!(!await_notice(&mut run, "Reloaded").contains("afresh"));
    place.send([4]);
    place.await_lines(&mut run, "out.jsonl", 4);

    place.edit("t > 2", "t >");
    await_notice(&mut run, "Refused");
    place.send([5]);
    place.await_lines(&mut run, "out.jsonl", 5);

    place.edit("t >}", "t > 200}");
    place.edit("count(*)", "count(t)");
    await_notice(&mut run, "`count` is rebuilt");
    place.send([6]);
    place.await_lines(&mut run, "out.jsonl", 6);
    run.stop().unwrap();
    drop(run);
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(place.column("other.jsonl", "t"), [4, 5]);

    let written = ["out.jsonl", "other.jsonl"].map(|name| place.read(name));
    ["in.jsonl", "out.jsonl", "other.jsonl"].into_iter().for_each(|name| fs::remove_file(place.path(name)).unwrap());
    place.replay();
    assert_eq!(["out.jsonl", "other.jsonl"].map(|name| place.read(name)), written);
}

#[test]
fn events_wait_for_a_sink_until_its_path_is_put_right() {
    let place = Place::with(&COUNTING.replace("path: out.jsonl", "path: in.jsonl/out.jsonl"));
    let mut run = place.start(&["watch"]);
    place.send([101, 102]);
    assert!(await_notice(&mut run, "cannot write").contains("node `out`"));
    place.await_lines(&mut run, "other.jsonl", 2);
    place.edit("in.jsonl/out", "out");
    place.await_lines(&mut run, "out.jsonl", 2);
    assert_eq!(place.column("out.jsonl", "t"), [101, 102]);
}

#[test]
fn an_edited_table_is_swapped_in_and_recorded() {
    let named =
        "  named: {kind: lookup, from: in, path: names.csv, match: {t: id}}\n  count: {kind: window, from: named";
    let place = Place::with(&COUNTING.replace("  count: {kind: window, from: in", named));
    place.write("names.csv", "id,name\n1,old\n");
    let mut run = place.start(&["watch", "record"]);
    place.send([1]);
    place.await_lines(&mut run, "out.jsonl", 1);
    place.write("names.csv", "id,name,team\n1,newer,red\n");
    await_notice(&mut run, "Reloaded");
    place.send([1]);
    place.await_lines(&mut run, "out.jsonl", 2);
    drop(run);
    let written = place.read("out.jsonl");
    assert_eq!(
        (place.column("out.jsonl", "name"), place.column("out.jsonl", "n")),
        (vec!["old".into(), "newer".into()], vec![1.into(), 2.into()])
    );
    fs::remove_file(place.path("names.csv")).unwrap();
    place.replay();
    assert_eq!(place.read("out.jsonl"), written);
}

#[test]
fn in_silence_an_absence_fires_and_a_window_closes_and_the_replay_agrees() {
    let place = Place::with(
        "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, follow: true, format: jsonl, time: t, idle: 100ms}
  never: {kind: file, path: never.jsonl, follow: true, format: jsonl, time: t, idle: 100ms}
  unpaid:
    kind: pattern
    from: {Order: in, Payment: never}
    pattern: every o=Order -> (timer:interval(200 msec) and not Payment)
    emit: {order: o.t}
  count: {kind: window, from: in, type: tumbling, size: 300ms, aggregate: {n: count(*)}}
  out: {kind: file, from: [unpaid, count], path: out.jsonl}
",
    );
    place.write("never.jsonl", "");
    let mut run = place.start(&["record"]);
    place.send([3]);
    place.await_lines(&mut run, "out.jsonl", 2);
    run.stop().unwrap();
    drop(run);
    let written = place.read("out.jsonl");
    assert!(written.starts_with("{\"order\":3}\n") && written.ends_with("\"n\":1}\n"), "{written}");
    place.write("out.jsonl", "");
    place.replay();
    assert_eq!(place.read("out.jsonl"), written);
}

/// Every file that a sink wrote, unpacked. Parquet is cut into parts at checkpoints, so only its rows count.
fn outputs(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort_by_key(|path| path.file_stem().map(ToOwned::to_owned));
    let mut files = Vec::new();
    let mut rows = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        match path.extension().and_then(|ending| ending.to_str()) {
            Some("zst") => files.push((name, zstd::decode_all(fs::File::open(path).unwrap()).unwrap())),
            Some("parquet") => {
                let source = serde_json::json!({"kind": "file", "path": path});
                rows.extend(
                    crate::testing::Case::new("")
                        .node("p", source)
                        .node("o", serde_json::json!({"kind": "stdout", "from": "p"}))
                        .run()
                        .unwrap()
                        .0
                        .bytes(),
                );
            }
            _ => files.push((name, fs::read(path).unwrap())),
        }
    }
    files.push(("parquet".to_owned(), rows));
    files
}

const SUMS: &str = "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, time: ts}
  sums: {kind: window, from: in, type: sliding, size: 5s, by: [user], aggregate: {sum: sum(amount)}}
  plain: {kind: file, from: sums, path: out/plain.csv}
  packed: {kind: file, from: sums, path: out/packed.jsonl.zst, roll_every: 20s}
  sized: {kind: file, from: sums, path: out/sized.jsonl, roll_size: 3kB}
  table: {kind: file, from: sums, path: out/table.parquet}
  line: {kind: chart, from: sums, y: sum, by: [user], path: out/line.svg}
  bars: {kind: chart, type: bar, from: sums, x: user, y: sum, path: out/bars.svg}
  dots: {kind: chart, type: scatter, from: sums, x: id, y: sum, path: out/dots.svg}
";

#[test]
fn every_kind_of_file_is_written_exactly_once_through_crashes_and_stops() {
    let [steady, shaken] = [(); 2].map(|()| Place::with(SUMS));
    [&steady, &shaken].into_iter().for_each(|place| place.write("in.jsonl", &sample::events(1, 200)));
    let mut run = steady.start(&[]);
    while run.advance().unwrap() == Status::Running {}

    let mut random = fastrand::Rng::with_seed(9);
    let mut lives = 0;
    'lives: loop {
        let mut options = shaken.options(&["state"]);
        options.run.threads = Some(random.usize(1..4));
        options.run.batch_size = Some(random.usize(1..9));
        let mut run = Supervisor::start(&shaken.pipeline(None), options).unwrap();
        lives += 1;
        for _ in 0..random.usize(1..12) {
            if run.advance().unwrap() == Status::Finished {
                break 'lives;
            }
        }
        if random.bool() {
            run.stop().unwrap();
        }
    }
    assert!(lives > 5);
    let expected = outputs(&steady.path("out"));
    assert!(expected.len() > 6 && outputs(&shaken.path("out")) == expected);

    let mut again = shaken.start(&["state"]);
    while again.advance().unwrap() == Status::Running {}
    assert!(said(&mut again).contains("is complete") && outputs(&shaken.path("out")) == expected);
}

fn checkpoints(place: &Place) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        glob::glob(place.path("state/checkpoint-*[0-9]").to_str().unwrap()).unwrap().flatten().collect();
    found.reverse();
    found
}

#[test]
fn a_damaged_checkpoint_falls_back_loudly_and_never_to_nothing() {
    let place = Place::with(COUNTING);
    let mut run = place.start(&["state"]);
    assert!(StateFolder::claim(place.path("state")).unwrap().is_none());
    place.send([1, 2, 3]);
    place.await_lines(&mut run, "out.jsonl", 3);
    run.stop().unwrap();
    drop(run);
    let damage = |path: &PathBuf, at: usize| {
        let mut bytes = fs::read(path).unwrap();
        bytes[at] ^= 2;
        fs::write(path, bytes).unwrap();
    };
    damage(&checkpoints(&place)[0], 50);
    let mut run = place.start(&["state"]);
    assert!(said(&mut run).contains("is damaged (its checksum is wrong)"));
    place.send([4]);
    place.await_lines(&mut run, "out.jsonl", 4);
    drop(run);
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4]);

    let refusal = || Supervisor::start(&place.pipeline(None), place.options(&["state"])).err().unwrap().to_string();
    checkpoints(&place).iter().for_each(|path| damage(path, 50));
    assert!(refusal().contains("no checkpoint before it is sound"));
    damage(&checkpoints(&place)[0], 13);
    assert!(refusal().contains("install a newer Weir"));
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4]);
}

#[test]
fn state_is_refused_for_another_input_and_carried_to_an_edited_pipeline() {
    let place = Place::with(SUMS);
    place.write("in.jsonl", &sample::events(1, 200));
    place.start(&["state"]).stop().unwrap();
    place.write("in.jsonl", &sample::events(2, 200));
    let refusal = Supervisor::start(&place.pipeline(None), place.options(&["state"])).err().unwrap();
    assert!(refusal.node() == Some("in") && refusal.message().contains("has changed since"));

    let place = Place::with(&COUNTING.replace("slack: 0s", "slack: 10s"));
    let mut run = place.start(&["state"]);
    place.send([1, 20]);
    place.await_lines(&mut run, "out.jsonl", 1);
    run.stop().unwrap();
    drop(run);
    place.edit("slack: 10s", "slack: 0s, fields: {t: int}");
    let mut run = place.start(&["state"]);
    place.send([21]);
    place.await_lines(&mut run, "out.jsonl", 3);
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3]);
}

fn await_read(session: &Session, events: u64) {
    session.play();
    eventually(|| session.count("count", "") >= events);
    session.pause();
    session.wait();
}

#[test]
fn a_live_session_steps_back_explains_reloads_and_records() {
    let place = Place::with(COUNTING);
    let options = || {
        let mut options = SessionOptions { record: Some(place.path("recording")), ..SessionOptions::default() };
        options.run.muted = false;
        options
    };
    let session = Session::start(&place.pipeline(None), options());
    place.send([1, 2, 3]);
    await_read(&session, 3);
    let lines = |session: &Session| {
        let why = session.why(session.events("count", "").latest.last().unwrap().id, 0..10).unwrap();
        (
            why.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect::<Vec<_>>(),
            why.links[0].has_forgotten_inputs,
        )
    };
    assert_eq!(lines(&session), (vec![1, 2, 3], false));
    for _ in 0..2 {
        session.go(Move::PreviousEvent);
        session.wait();
    }
    assert_eq!(session.count("in", ""), 2);

    place.edit("t > 100", "t > 2");
    let reloaded = session.reload(&place.pipeline(None), options()).unwrap();
    drop(session);
    place.send([4]);
    await_read(&reloaded, 4);
    assert_eq!(lines(&reloaded), (vec![1, 2, 3, 4], false));
    reloaded.rewind();
    assert_eq!((reloaded.wait().state.clone(), reloaded.count("count", "")), (SessionState::Paused, 3));
    await_read(&reloaded, 4);
    drop(reloaded);
    assert_eq!((place.column("out.jsonl", "n").len(), place.column("other.jsonl", "t")), (4, vec![4.into()]));

    let recorded = Pipeline::load(place.path("recording").join(RECORDED_PIPELINE), &LoadOptions::default()).unwrap();
    let replay = Session::start(&recorded, SessionOptions::default());
    replay.play();
    assert_eq!((replay.wait().state.clone(), lines(&replay)), (SessionState::Finished, (vec![1, 2, 3, 4], false)));
}

#[test]
fn a_live_session_forgets_its_oldest_events_and_says_so() {
    let place = Place::with(COUNTING);
    let options =
        SessionOptions { journal_bytes: 2000, checkpoint_interval: Duration::ZERO, ..SessionOptions::default() };
    let session = Session::start(&place.pipeline(None), options);
    for round in 0..4 {
        place.send(round * 100..(round + 1) * 100);
        await_read(&session, (round as u64 + 1) * 100);
    }
    let events = session.events("count", "").latest;
    assert!(session.why(events[0].id, 0..10).unwrap_err().message().contains("no longer reaches"));
    session.go(Move::ContinueBackwards);
    assert!(session.wait().report.events_read >= 100);
}
