//! State that is too large to stand in a checkpoint itself.

use weir_core::disk;

use super::*;

const KEYS: i64 = 12_000;
const ONCE: &str = "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, follow: true, format: jsonl, time: t, slack: 0s, idle: off}
  keyed: {kind: map, from: in, set: {k: t % 12000}}
  once: {kind: dedup, from: keyed, by: [k]}
  out: {kind: file, from: once, path: out.jsonl}
  repeats: {kind: file, from: once.duplicates, path: repeats.jsonl}
";

/// A folder whose stopped run has seen every key once.
fn with_every_key() -> Place {
    let place = Place::with(ONCE);
    let mut run = place.start(&["state"]);
    place.send(0..KEYS);
    place.await_lines(&mut run, "out.jsonl", KEYS as usize);
    run.stop().unwrap();
    place
}

fn record_files(place: &Place) -> Vec<PathBuf> {
    disk::entries(&place.path("state/records"))
}

fn once(place: &Place) -> NodeContents {
    StateContents::of(&place.path("state")).unwrap().nodes.into_iter().find(|node| node.id == "once").unwrap()
}

#[test]
fn a_later_run_knows_every_key_and_does_not_write_them_again() {
    let place = with_every_key();
    assert_eq!((once(&place).entries, once(&place).tables["keys"]), (Some(KEYS as u64), KEYS as u64));
    let sizes = || Vec::from_iter(record_files(&place).iter().map(|file| file.metadata().unwrap().len()));
    let mut before = None;
    for round in 1..=3 {
        let mut options = place.options(&["state"]);
        options.run.memory = (round == 2).then_some(0);
        let mut run = Supervisor::start(&place.pipeline(None), options).unwrap();
        place.send((round * KEYS..(round + 1) * KEYS).step_by(40));
        place.await_lines(&mut run, "repeats.jsonl", 300 * round as usize);
        // Dropping it is like a crash.
        drop(run);
        assert!(!sizes().is_empty() && *before.get_or_insert_with(sizes) == sizes());
    }
    assert_eq!(place.read("out.jsonl").lines().count(), KEYS as usize);
}

#[test]
fn damaged_or_missing_records_are_never_used() {
    let damages: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| disk::cut(file, 100).unwrap(),
        |file| fs::write(file, Vec::from_iter(fs::read(file).unwrap().iter().map(|byte| byte ^ 1))).unwrap(),
    ];
    for damage in damages {
        let place = with_every_key();
        // Both checkpoints then need the records.
        drop(place.start(&["state"]));
        record_files(&place).iter().for_each(|file| damage(file));
        let error = Supervisor::start(&place.pipeline(None), place.options(&["state"])).err().unwrap();
        assert!(error.message().contains("is damaged (its records in file"), "{error}");
    }
}

#[test]
fn a_node_that_is_reset_forgets_its_keys_and_their_files_go() {
    let place = with_every_key();
    let reset = |id| StateFolder::claim(place.path("state")).unwrap().unwrap().reset_node(id, |said| panic!("{said}"));
    assert_eq!(reset("onse").unwrap_err().message(), "there is no node `onse` with state; those with state are `once`");
    reset("once").unwrap();
    assert_eq!((once(&place).bytes, record_files(&place)), (0, Vec::new()));
    let mut run = place.start(&["state"]);
    place.send([KEYS, KEYS + 1, 2 * KEYS]);
    place.await_lines(&mut run, "repeats.jsonl", 1);
    place.await_lines(&mut run, "out.jsonl", KEYS as usize + 2);
    assert_eq!(place.column("repeats.jsonl", "t"), [2 * KEYS]);
}
