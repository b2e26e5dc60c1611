//! A destination that fails holds up nothing else, and loses nothing.

use std::{fs, path::Path};

use tempfile::TempDir;

use super::{
    driven::{Driven, Hook, objects_in},
    *,
};

/// More than a sink holds in memory.
const MANY: i64 = 30_000;

/// Events go to the hook and to a file. The feed is in `place`, so that an edited pipeline can go on with it.
fn posting(place: &Path, hook: &Hook, settings: &str) -> Case {
    Case::new(&format!(
        "feed: {{kind: file, path: '{}', follow: true, fields: {{v: int}}}}
history: {{kind: table, from: feed}}
out: {{kind: http, from: feed, url: '{}', batch: 5000, id_field: id, {settings}}}",
        place.join("feed.jsonl").display(),
        hook.url
    ))
}

fn place_with(events: i64) -> TempDir {
    let place = TempDir::new().unwrap();
    fs::write(place.path().join("feed.jsonl"), numbered(0..events)).unwrap();
    place
}

fn history(run: &Driven) -> i64 {
    run.run.report().nodes.iter().find(|node| node.id == "history").unwrap().events_in as i64
}

fn files(place: &Path, pattern: &str) -> Vec<PathBuf> {
    glob::glob(place.join(pattern).to_str().unwrap()).unwrap().flatten().collect()
}

#[test]
fn the_others_go_on_while_a_hook_fails_and_it_gets_everything_afterwards() {
    let place = place_with(MANY);
    let hook = Hook::failing("401 Unauthorized");
    let mut run = Driven::start(&posting(place.path(), &hook, ""));
    run.until("the history", |run| history(run) == MANY && run.warnings().contains("its events wait in"));
    let sending = run.sending();
    assert!(sending.backlog == MANY as u64 && sending.backlog_bytes > 0, "{sending:?}");
    hook.recover();
    run.until("the backlog to go", |run| run.sending().backlog == 0 && run.sending().backlog_bytes == 0);
    assert_eq!(hook.values(), Vec::from_iter(0..MANY));
    let latency = run.sending().latency.unwrap();
    assert!(latency.events == MANY as u64 && latency.max >= sending.backlog_age.mul_f32(0.9), "{latency:?}");
}

#[test]
fn a_backlog_outlasts_crashes_stops_and_an_edit_and_is_written_once() {
    let place = place_with(MANY);
    let state = place.path().join("state");
    let gone = Hook::failing("404 Not Found");
    let case = posting(place.path(), &gone, "");
    let mut run = Driven::durable(&case, &state);
    run.until("some of the history", |run| history(run) > MANY / 2);
    drop(run);

    let mut run = Driven::durable(&case, &state);
    run.until("the history", |run| history(run) == MANY && gone.tries() > 0);
    run.run.stop().unwrap();
    assert!(run.warnings().contains("30000 events were not sent, and are kept"), "{}", run.warnings());
    drop(run);
    let spool = || files(&state, "sinks/out/*.backlog").iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = spool();
    assert!(files(&state, "checkpoint-*").last().unwrap().metadata().unwrap().len() < 20_000);
    Driven::durable(&case, &state).run.stop().unwrap();
    assert!(!before.is_empty() && spool() == before);

    let mended = Hook::refusing(|_| None);
    let mut run = Driven::durable(&posting(place.path(), &mended, ""), &state);
    run.until("the backlog to go", |run| run.sending().backlog == 0 && spool().is_empty());
    assert_eq!(mended.values(), Vec::from_iter(0..MANY));
    let first_try = gone.requests.lock().unwrap()[0].clone();
    assert!(first_try.contains(&mended.taken()[0]["id"].to_string()));
    assert!(mended.taken().iter().all(|event| event["id"].as_str().unwrap().ends_with(&format!("-{}", event["v"]))));

    // The last checkpoint may still name the files that have been deleted since.
    drop(run);
    let mut run = Driven::durable(&posting(place.path(), &mended, ""), &state);
    run.run.stop().unwrap();
    assert_eq!((run.warnings().as_str(), mended.values().len()), ("", MANY as usize));
}

#[test]
fn a_damaged_backlog_is_reported_and_later_events_keep_their_ids() {
    let place = place_with(3000);
    let state = place.path().join("state");
    let hook = Hook::failing("503 Busy");
    // The events linger, so the batch that is tried has some of those that will be damaged.
    let case = posting(place.path(), &hook, "linger: 1s");
    let mut run = Driven::durable(&case, &state);
    run.until("the history", |run| history(run) == 3000 && hook.tries() > 0);
    run.run.stop().unwrap();
    drop(run);
    let file = &files(&state, "sinks/out/*.backlog")[0];
    let mut bytes = fs::read(file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(file, bytes).unwrap();

    hook.recover();
    fs::write(place.path().join("feed.jsonl"), numbered(0..3001)).unwrap();
    let mut run = Driven::durable(&case, &state);
    run.until("the new event", |run| hook.values().contains(&3000) && run.warnings().contains("to 3000 are lost"));
    assert!(hook.taken().last().unwrap()["id"].as_str().unwrap().ends_with("-3000"));
    assert_eq!(files(&state, "sinks/out/*.damaged").len(), 1);
}

#[test]
fn events_that_no_run_will_send_are_left_in_a_private_file() {
    let left_behind = |run: &mut Driven| {
        let warnings = run.warnings();
        let file = PathBuf::from(warnings.split_once("they are in ").expect(&warnings).1.lines().next().unwrap());
        #[cfg(unix)]
        for path in file.ancestors().take(2) {
            assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
        }
        let values: Vec<i64> = objects_in(&file).iter().map(|event| event["v"].as_i64().unwrap()).collect();
        fs::remove_dir_all(file.parent().unwrap()).unwrap();
        values
    };
    let place = place_with(MANY);
    let hook = Hook::failing("503 Busy");
    let mut run = Driven::start(&posting(place.path(), &hook, ""));
    run.until("the history", |run| history(run) == MANY);
    run.run.stop().unwrap();
    assert_eq!(left_behind(&mut run), Vec::from_iter(0..MANY));

    let place = place_with(5);
    let mut run = Driven::start(&posting(place.path(), &hook, "give_up_after: 500ms"));
    assert!(run.finish().unwrap_err().contains("gave up"));
    assert_eq!(left_behind(&mut run), [0, 1, 2, 3, 4]);

    let state = place.path().join("state");
    let mut run = Driven::durable(&posting(place.path(), &hook, ""), &state);
    run.until("the history", |run| history(run) == 5);
    run.run.stop().unwrap();
    drop(run);
    let feed = serde_json::json!({"kind": "file", "path": place.path().join("feed.jsonl"), "follow": true, "fields": {"v": "int"}});
    let without_it = Case::new("history: {kind: table, from: feed}").node("feed", feed);
    assert_eq!(left_behind(&mut Driven::durable(&without_it, &state)), [0, 1, 2, 3, 4]);
}

#[test]
fn the_sources_wait_once_a_backlog_has_reached_its_limit() {
    let place = place_with(2 * MANY);
    let hook = Hook::failing("503 Busy");
    let mut run = Driven::start(&posting(place.path(), &hook, "max_backlog: 10kB"));
    run.until("the limit", |run| run.warnings().contains("has reached `max_backlog`"));
    (0..200).for_each(|_| _ = run.run.advance().unwrap());
    assert!(history(&run) < MANY);
    hook.recover();
    run.until("all events", |run| run.sending().delivered == 2 * MANY as u64);
    assert_eq!(hook.values(), Vec::from_iter(0..2 * MANY));
}

#[test]
fn a_batch_is_tried_again_as_it_was_though_more_events_have_come() {
    let hook = Hook::failing("503 Busy");
    let case = fed(&format!("out: {{kind: http, from: feed, url: '{}'}}", hook.url));
    let state = case.folder().join("state");
    feed(&case, 0..3);
    let mut run = Driven::durable(&case, &state);
    run.until("a try", |_| hook.tries() > 0);
    feed(&case, 3..9);
    run.until("more events", |run| run.sending().backlog == 9);
    run.run.stop().unwrap();
    drop(run);
    hook.recover();
    Driven::durable(&case, &state).until("all events", |_| hook.values().len() == 9);
    let mut requests = hook.requests.lock().unwrap().clone();
    requests.pop();
    assert!(requests.len() > 2 && requests.iter().all(|request| *request == requests[0]), "{requests:?}");
    assert!(requests[0].contains("idempotency-key: "));
}

/// The first release wrote the sample, and was stopped while it could not reach the URL.
#[test]
fn the_unsent_events_in_a_checkpoint_of_the_first_release_are_sent_under_their_ids() {
    let sample = weir_engine::testing::data("unsent/1");
    let place = TempDir::new().unwrap();
    for file in files(&sample, "**/*").iter().filter(|path| path.is_file()) {
        let copy = place.path().join(file.strip_prefix(&sample).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
    let hook = Hook::refusing(|_| None);
    let mut run = Driven::durable(&posting(place.path(), &hook, ""), &place.path().join("state"));
    run.until("the events", |_| hook.values().len() >= 3);
    let expected = (0..3).map(|v| serde_json::json!({"v": v, "id": format!("4ba185b78cba89e0-{v}")}));
    assert_eq!(hook.taken()[..3], Vec::from_iter(expected));
}

#[test]
fn waiting_events_keep_their_ids_when_a_crash_is_followed_by_an_edit() {
    let place = place_with(3);
    let state = place.path().join("state");
    let gone = Hook::failing("404 Not Found");
    let mut run = Driven::durable(&posting(place.path(), &gone, ""), &state);
    run.until("a try", |run| history(run) == 3 && gone.tries() > 0);
    (0..100).for_each(|_| _ = run.run.advance().unwrap());
    drop(run);
    let mended = Hook::failing("503 Busy");
    let edited = posting(place.path(), &mended, "");
    Driven::durable(&edited, &state).run.stop().unwrap();

    fs::write(place.path().join("feed.jsonl"), numbered(0..5)).unwrap();
    mended.recover();
    Driven::durable(&edited, &state).until("all events", |_| mended.values().len() == 5);
    let first_try = gone.requests.lock().unwrap()[0].clone();
    let is_old = |event: &Value| first_try.contains(event["id"].as_str().unwrap().split_once('-').unwrap().0);
    assert_eq!(mended.taken().iter().map(is_old).collect::<Vec<_>>(), [true, true, true, false, false]);
}
