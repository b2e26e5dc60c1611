//! What a run does when its files are lost or moved, and who else can read them.

use weir_core::disk;

use super::*;

/// It has written three events, all after its last checkpoint.
fn killed() -> Place {
    let place = Place::with(COUNTING);
    let options = SupervisorOptions { checkpoint_every: Some(Duration::from_secs(3600)), ..place.options(&["state"]) };
    let mut run = Supervisor::start(&place.pipeline(None), options).unwrap();
    for count in 1..=3 {
        place.send([count as i64]);
        place.await_lines(&mut run, "out.jsonl", count);
    }
    place
}

fn refusal(place: &Place) -> String {
    let refusal = Supervisor::start(&place.pipeline(None), place.options(&["state"])).err().unwrap();
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3]);
    refusal.to_string()
}

#[test]
fn without_its_checkpoints_or_its_journal_a_run_refuses_and_touches_nothing() {
    let place = killed();
    checkpoints(&place).iter().for_each(|path| fs::remove_file(path).unwrap());
    assert!(refusal(&place).contains("are missing"));

    let place = killed();
    disk::entries(&place.path("state/sources/0-in")).iter().for_each(|path| fs::remove_file(path).unwrap());
    assert!(refusal(&place).contains("has lost its files"));
    fs::remove_dir_all(place.path("state/sources")).unwrap();
    assert!(refusal(&place).contains("is missing"));
}

#[test]
fn a_lost_checkpoint_and_a_shortened_journal_are_reported_and_made_up_for() {
    let place = killed();
    fs::remove_file(&checkpoints(&place)[0]).unwrap();
    let journal = place.path(&format!("state/sources/0-in/{:020}.log", 0));
    disk::cut(&journal, fs::metadata(&journal).unwrap().len() * 3 / 4).unwrap();
    let mut run = place.start(&["state"]);
    let said = said(&mut run);
    assert!(said.contains("the newest checkpoint") && said.contains("reads that again"), "{said}");
    place.send([4]);
    place.await_lines(&mut run, "out.jsonl", 4);
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4]);
}

#[cfg(unix)]
#[test]
fn a_recording_and_a_state_are_private_and_hold_only_the_tables_that_were_read() {
    use std::os::unix::fs::PermissionsExt;
    let named = "  a: {kind: lookup, from: in, path: app.db, table: sites, match: {t: id}}
  b: {kind: lookup, from: a, path: app.db, table: teams, match: {t: id}}
  count: {kind: window, from: b";
    let place = Place::with(&COUNTING.replace("  count: {kind: window, from: in", named));
    let tables = "create table sites (id integer primary key, site text unique); insert into sites values (1, 'Oslo');
        create table logins (id, hash); insert into logins values (1, 'not-for-the-recording');
        create view teams as select id, 1.5 as share, x'ff' as code from logins";
    rusqlite::Connection::open(place.path("app.db")).unwrap().execute_batch(tables).unwrap();
    let mut run = place.start(&["state", "record"]);
    place.send([1]);
    place.await_lines(&mut run, "out.jsonl", 1);
    run.stop().unwrap();
    drop(run);

    let kept =
        ["state/**/*", "recording/**/*"].map(|pattern| glob::glob(place.path(pattern).to_str().unwrap()).unwrap());
    for path in kept.into_iter().flatten().flatten() {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).contains("not-for"), "{path:?}");
    }
    fs::remove_file(place.path("app.db")).unwrap();
    place.replay();
    assert_eq!(place.read("out.jsonl"), "{\"t\":1,\"site\":\"Oslo\",\"share\":1.5,\"code\":\"ff\",\"n\":1}\n");
}

#[test]
fn the_open_part_of_a_sink_that_is_removed_after_a_crash_is_saved() {
    let table = "  table: {kind: file, from: count, path: out.parquet}\n";
    let place = Place::with(&format!("{COUNTING}{table}"));
    let mut run = place.start(&["state"]);
    place.send([1, 2]);
    place.await_lines(&mut run, "out.jsonl", 2);
    drop(run);
    place.edit(table, "");
    assert!(said(&mut place.start(&["state"])).contains("its rows are in"));
    let saved = outputs(&place.path("state/sinks/table")).pop().unwrap().1;
    assert_eq!(String::from_utf8(saved).unwrap().lines().count(), 2);
}

#[test]
fn rejects_go_to_their_path_after_a_rotation() {
    let sink = "  rows: {kind: sqlite, from: in, path: o.db, table: t, rejects: rejects.jsonl}\n";
    let place = Place::with(&format!("{COUNTING}{sink}"));
    rusqlite::Connection::open(place.path("o.db")).unwrap().execute_batch("create table t (t check (t > 9))").unwrap();
    let mut run = place.start(&[]);
    for time in 1..=2 {
        place.send([time]);
        place.await_lines(&mut run, "rejects.jsonl", 1);
        assert_eq!(place.column("rejects.jsonl", "event"), [serde_json::json!({"t": time})]);
        fs::rename(place.path("rejects.jsonl"), place.path("rejects.jsonl.1")).unwrap();
    }
}
