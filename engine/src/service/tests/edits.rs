//! Edits to a live run, made by a reload, by a restart and in a session.

use weir_core::disk;

use super::*;

const SOURCE: &str = "weir: 1
nodes:
  in: {kind: file, path: in.jsonl, follow: true, format: jsonl, time: ts, slack: 0s, idle: off}
  seen: {kind: file, from: in, path: seen.jsonl}
  out: {kind: file, from: n, path: out.jsonl, time_field: at}
";
const WINDOW: &str = "n: {kind: window, from: in, type: tumbling, size: 1m, by: [user], aggregate: {s: sum(amount)}}";
/// The edit comes after so many of the sample's events.
const BEFORE: usize = 120;
const ALL: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Reload,
    Restart,
    /// A restart after a kill.
    Recovery,
    Session,
}

fn pipeline(nodes: &str) -> String {
    SOURCE.to_owned() + &nodes.lines().map(|line| format!("  {}\n", line.trim())).collect::<String>()
}

impl Place {
    fn append(&self, text: &str) {
        fs::File::options().append(true).open(self.path("in.jsonl")).unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send_sample(&self, lines: std::ops::Range<usize>) {
        self.append(
            &sample::events(3, ALL).split_inclusive('\n').take(lines.end).skip(lines.start).collect::<String>(),
        );
    }

    /// Has the run work through `count` events in all, and gives what it has written.
    fn settled(&self, run: &mut Supervisor, count: usize) -> String {
        self.await_lines(run, "seen.jsonl", count);
        run.catch_up(false).unwrap();
        assert_eq!(self.read("seen.jsonl").lines().count(), count, "no event is read twice");
        self.read("out.jsonl")
    }

    fn played(&self, session: &Session, count: usize) -> String {
        session.play();
        eventually(|| self.read("seen.jsonl").lines().count() >= count);
        session.pause();
        session.wait();
        self.read("out.jsonl")
    }
}

/// What is written after an edit from one text to another, and what is said about it. Recordings are replayed too.
fn after_edit(way: Way, before: &str, after: &str) -> (String, String) {
    let place = Place::with(before);
    place.write("users.csv", "user,team\nann,red\nbob,blue\n");
    place.send_sample(0..BEFORE);
    let (earlier, all, words);
    if way == Way::Session {
        let options = || {
            let mut options = SessionOptions { record: Some(place.path("recording")), ..SessionOptions::default() };
            options.run.muted = false;
            options
        };
        let session = Session::start(&place.pipeline(None), options());
        earlier = place.played(&session, BEFORE);
        place.write("p.yaml", after);
        words = format!("{:?}", session.preview_reload(&place.pipeline(None)).unwrap());
        let session = session.reload(&place.pipeline(None), options()).unwrap();
        place.send_sample(BEFORE..ALL);
        all = place.played(&session, ALL);
    } else {
        let flags = if way == Way::Reload { ["watch", "record"] } else { ["state", "record"] };
        let mut run = place.start(&flags);
        earlier = place.settled(&mut run, BEFORE);
        if way == Way::Reload {
            place.write("p.yaml", after);
            words = await_notice(&mut run, "Reloaded");
        } else {
            if way == Way::Restart { run.stop() } else { run.catch_up(true) }.unwrap();
            drop(run);
            place.write("p.yaml", after);
            run = place.start(&flags);
            words = said(&mut run);
        }
        place.send_sample(BEFORE..ALL);
        all = place.settled(&mut run, ALL);
        run.stop().unwrap();
    }
    place.write("out.jsonl", "");
    place.replay();
    assert_eq!(place.read("out.jsonl"), all, "the replay of {way:?} to {after}");
    (all.strip_prefix(&earlier).unwrap().to_owned(), words)
}

/// What a pipeline that had always been so writes after the moment of the edit.
fn as_if_always(text: &str) -> String {
    let place = Place::with(text);
    place.write("users.csv", "user,team\nann,red\nbob,blue\n");
    let mut run = place.start(&[]);
    place.send_sample(0..BEFORE);
    let earlier = place.settled(&mut run, BEFORE);
    place.send_sample(BEFORE..ALL);
    let later = place.settled(&mut run, ALL)[earlier.len()..].to_owned();
    assert!(!later.is_empty(), "{text} gives nothing to compare");
    later
}

/// Makes each edit, which is some nodes and what to replace in them, in one of the ways in turn.
fn check(edits: &[(&str, &str, &str)], ways: &[Way], is_rebuilt: bool) {
    for ((nodes, from, to), way) in edits.iter().zip(ways.iter().cycle()) {
        let before = pipeline(nodes);
        assert!(before.contains(from), "{from}");
        let after = before.replace(from, to);
        let (written, words) = after_edit(*way, &before, &after);
        let words = words.to_lowercase();
        assert!(!words.contains("afresh") && words.contains("rebuilt") == is_rebuilt, "{way:?} to {after}: {words}");
        assert_eq!(written, as_if_always(&after), "{way:?} to {after}");
    }
}

const WAYS: [Way; 4] = [Way::Reload, Way::Restart, Way::Session, Way::Recovery];

const HAVING: &str = "n: {kind: window, from: in, type: session, gap: 10s, by: user, aggregate: {s: sum(amount)}, \
                      having: s > 1 and count(*) > 1}";
const MAPPED: &str = "m: {kind: map, from: in, emit: {a: id, user: user, amount: amount}}
    n: {kind: window, from: m, type: hopping, size: 1m, every: 20s, by: user, aggregate: {s: sum(amount)}}";
const JOIN: &str = "o: {kind: filter, from: in, where: type = 'Order'}
    n: {kind: join, from: {o: o, p: in}, type: left, where: o.user = p.user, within: 20s, emit: {a: o.id, b: p.id}}";
const PATTERN: &str = "n: {kind: pattern, from: in, type_field: type, by: user, within: 1m, emit: {a: a.id, b: b.id}, \
                       pattern: 'every a=Order -> b=Payment(amount > 10) where timer:within(30 sec)'}";
const MATCH: &str = "n: {kind: match, from: in, by: user, pattern: A B+ C, within: 5m, emit: {top: A.amount + 1}, \
                     define: {B: amount < prev(amount), C: amount > prev(amount)}}";
const CORRELATE: &str = "n: {kind: correlate, from: {a: in, b: in}, when: a, by: user, with: {b: {within: 30s}}, \
                         having: b.id > 5, emit: {a: a.id, b: b.id}}";
const STATE: &str = "n: {kind: state, from: in, by: user, initial: {c: 0}, update: {c: c + 1}, set: {d: c * 2}}";
const EPL: &str = "e: {kind: epl, from: in, statements: \"create schema E(amount double); \
                   @name('x') select sum(amount) as s from E#time(30 sec)\"}\nn: {kind: filter, from: e.x, where: true}";

#[test]
fn a_node_keeps_its_state_if_what_shapes_it_means_the_same() {
    let edits = [
        (WINDOW, "size: 1m, by: [user]", "by: user, size: 60s, empty: false, offset: 0s"),
        (WINDOW, "{s: sum(amount)}", "{total: 'SUM( amount )', twice: 2 * sum(amount)}, having: total > 900"),
        (HAVING, "s > 1 and count(*) > 1", "s > 500 and count(*) > 2"),
        (MAPPED, "{a: id, user: user, amount: amount}", "{b: ok, amount: amount, user: user}"),
        (MAPPED, "from: m,", "from: in,"),
        (JOIN, "within: 20s, emit: {a: o.id,", "between: [-20s, 20000ms], emit: {c: o.id + 1,"),
        (PATTERN, "every a=Order -> b=Payment(amount > 10)", "EVERY a = Order->b=Payment( amount>10 )"),
        (PATTERN, "30 sec)'", "0.5 min)', consume: false, confidence: 1"),
        (PATTERN, "{a: a.id, b: b.id}", "{sum: a.id + b.id}"),
        (MATCH, "emit: {top: A.amount + 1}", "after_match: SKIP PAST LAST ROW, emit: {low: C.amount, n: count(*)}"),
        (CORRELATE, "{within: 30s}}, having: b.id > 5", "{select: last, within: 0.5m}}, having: b.id > 150"),
        (STATE, "{c: 0}, update: {c: c + 1}, set: {d: c * 2}", "{k: 0}, update: {k: k+1}, where: k > 3"),
        (EPL, "select sum(amount) as s from E#time(30 sec)", "SELECT SUM(amount) AS s FROM E#time(30 seconds);"),
        ("n: {kind: throttle, from: in, every: 1m, by: user}", "every: 1m", "every: 60s, keep: first, limit: 1"),
        ("n: {kind: cluster, from: in, features: id}", "features: id", "features: [id], prefix: c_, scale: true"),
    ];
    check(&edits, &WAYS, false);
}

#[test]
fn any_other_node_is_rebuilt_as_if_it_had_always_been_so() {
    let chain = "m: {kind: window, from: in, type: tumbling, size: 10s, aggregate: {c: count(*)}}
        n: {kind: window, from: m, type: tumbling, size: 2m, aggregate: {c: sum(c)}}";
    let rewired = "a: {kind: filter, from: in, where: ok}
        b: {kind: filter, from: in, where: not ok}
        n: {kind: window, from: a, type: global, aggregate: {c: count(*)}}";
    let held = "m: {kind: map, from: in, emit: {a: id, user: user}}
        n: {kind: throttle, from: m, every: 1m, keep: last, by: user}";
    let edits = [
        (WINDOW, "size: 1m", "size: 2m"),
        (WINDOW, "size: 1m", "size: 1m, early: 10s"),
        (WINDOW, "size: 1m", "size: 5s, empty: true"),
        (WINDOW, "by: [user]", "by: [type]"),
        (WINDOW, "sum(amount)}", "sum(amount)}, having: max(amount) > 500"),
        (HAVING, "count(*) > 1", "max(id) > 1"),
        (MAPPED, "amount: amount", "amount: 'cast(amount as float)'"),
        (chain, "size: 10s", "size: 30s"),
        (rewired, "from: a, type", "from: b, type"),
        (held, "{a: id, user: user}", "{user: user, a: id}"),
        ("n: {kind: filter, from: in, where: ok}", "n: {kind: filter, from: in, where: ok}", WINDOW),
        (JOIN, "b: p.id}", "b: p.amount}"),
        (PATTERN, "a: a.id", "a: a.amount"),
        (MATCH, "A.amount + 1", "A.id"),
        (CORRELATE, "b: b.id}", "b: b.amount}"),
        (STATE, "d: c * 2", "d: lag(id)"),
        (EPL, "30 sec", "50 sec"),
        ("n: {kind: dedup, from: in, by: user, within: 5s}", "5s", "50s"),
        ("n: {kind: anomaly, from: in, value: amount, threshold: 2}", "threshold: 2", "threshold: 1"),
    ];
    check(&edits, &WAYS, true);
}

#[test]
fn every_node_can_be_renamed_at_once_in_every_way() {
    let before = pipeline(MAPPED);
    let mut after = before.clone();
    for id in ["in", "seen", "out", "m", "n"] {
        after =
            after.replace(&format!(" {id}:"), &format!(" {id}2:")).replace(&format!(": {id},"), &format!(": {id}2,"));
    }
    let expected = as_if_always(&before);
    for way in WAYS {
        let (written, words) = after_edit(way, &before, &after);
        let is_quiet =
            ["afresh", "rebuilt", "again", "removed"].iter().all(|word| !words.to_lowercase().contains(word));
        assert!(is_quiet, "{way:?}: {words}");
        assert_eq!(written, expected, "{way:?}");
    }
}

#[test]
fn a_renamed_source_and_sink_survive_a_kill_and_the_recording_finds_the_source() {
    let place = Place::with(COUNTING);
    let options = SupervisorOptions {
        checkpoint_every: Some(Duration::from_secs(3600)),
        ..place.options(&["state", "record", "watch"])
    };
    let mut run = Supervisor::start(&place.pipeline(None), options).unwrap();
    place.send([1, 2]);
    place.await_lines(&mut run, "out.jsonl", 2);
    place.write("p.yaml", &COUNTING.replace(" in:", " z:").replace("from: in", "from: z").replace(" out:", " o:"));
    await_notice(&mut run, "Reloaded");
    place.send([3]);
    place.await_lines(&mut run, "out.jsonl", 3);
    drop(run);
    let mut run = place.start(&["state", "record"]);
    place.send([4]);
    place.await_lines(&mut run, "out.jsonl", 4);
    run.stop().unwrap();
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4]);

    let recorded = Pipeline::load(place.path("recording").join(RECORDED_PIPELINE), &LoadOptions::default()).unwrap();
    let replay = Session::start(&recorded, SessionOptions::default());
    replay.play();
    assert_eq!((replay.wait().state.clone(), replay.count("count", "")), (SessionState::Finished, 4));
}

#[test]
fn a_row_added_to_a_table_and_a_renamed_sub_pipeline_keep_the_open_window() {
    let place = Place::with(&pipeline(
        "teams: {kind: lookup, from: in, path: users.csv, match: {user: user}}
         part: {kind: pipeline, from: teams, path: part.yaml}
         n: {kind: filter, from: part, where: true}",
    ));
    let part = "w: {kind: window, from: events, type: global, aggregate: {c: count(*), t: count(team)}}";
    place.write("part.yaml", &format!("weir: 1\ninputs: [events]\noutputs: {{main: w}}\nnodes:\n  {part}\n"));
    place.write("users.csv", "user,team\nann,red\n");
    let mut run = place.start(&["watch"]);
    place.send_sample(0..BEFORE);
    place.settled(&mut run, BEFORE);
    place.write("users.csv", "user,team\nann,red\nzed,blue\n");
    assert!(await_notice(&mut run, "Reloaded").contains("\"Reloaded the pipeline\""));
    place.write("p.yaml", &place.read("p.yaml").replace("part:", "piece:").replace("from: part", "from: piece"));
    assert!(await_notice(&mut run, "Reloaded").contains("\"Reloaded the pipeline\""));
    place.send_sample(BEFORE..ALL);
    place.settled(&mut run, ALL);
    assert_eq!(place.column("out.jsonl", "c"), Vec::from_iter(1..=ALL));
}

#[test]
fn events_that_wait_for_a_sink_follow_it_through_a_rename_a_restart_and_a_change_of_path() {
    let place = Place::with(&COUNTING.replace("path: out.jsonl", "path: in.jsonl/out.jsonl"));
    let mut run = place.start(&["watch", "state"]);
    place.send(101..2101);
    place.await_lines(&mut run, "other.jsonl", 2000);
    // The other sink takes the old id, and must get neither the events nor the folder that they wait in.
    place.write("p.yaml", &place.read("p.yaml").replace(" out:", " first:").replace(" other:", " out:"));
    assert!(!await_notice(&mut run, "Reloaded").contains("removed"));
    drop(run);
    place.edit("in.jsonl/out", "out");
    let mut run = place.start(&["state"]);
    place.await_lines(&mut run, "out.jsonl", 2000);
    assert_eq!(place.column("out.jsonl", "n"), Vec::from_iter(1..=2000));
    assert_eq!(place.column("other.jsonl", "t"), Vec::from_iter(101..2101));
}

/// What is written after a restart with an edit that leaves nothing to rebuild from, and what is said about it.
fn after_edit_without_history(before: &str, after: &str) -> (String, String) {
    let place = Place::with(before);
    let mut run = place.start(&["state"]);
    place.send_sample(0..BEFORE);
    let earlier = place.settled(&mut run, BEFORE);
    run.forget_history();
    run.stop().unwrap();
    drop(run);
    place.write("p.yaml", after);
    let mut run = place.start(&["state"]);
    let words = said(&mut run);
    // What is withheld must stay so through another restart.
    run.stop().unwrap();
    drop(run);
    let mut run = place.start(&["state"]);
    place.send_sample(BEFORE..ALL);
    (place.settled(&mut run, ALL)[earlier.len()..].to_owned(), words)
}

#[test]
fn a_node_that_starts_afresh_gives_only_results_that_are_whole() {
    let sliding = "n: {kind: window, from: in, type: sliding, size: 20s, aggregate: {c: count(*)}, having: c > 0}";
    let chain = "m: {kind: window, from: in, type: tumbling, size: 10s, aggregate: {c: count(*)}}
        n: {kind: window, from: m, type: tumbling, size: 1m, aggregate: {c: sum(c)}}";
    let alone = "o: {kind: filter, from: in, where: type = 'Order'}
        j: {kind: join, from: {i: in, o: o}, type: left, where: i.user = o.user, between: [-20s, 0s], emit: {i: i.id, o: o.id}}
        n: {kind: filter, from: j, where: o is null}";
    let unless =
        "n: {kind: correlate, from: {a: in, b: in}, when: a, by: user, unless: {b: {within: 8s}}, emit: {a: a.id}}";
    for (nodes, from, to) in [
        (WINDOW, "sum(amount)", "sum(id)"),
        (WINDOW, "tumbling, size: 1m", "hopping, size: 1m, every: 10s"),
        (HAVING, "sum(amount)", "sum(id)"),
        (sliding, "20s", "30s"),
        (sliding, "20s", "9 events"),
        (chain, "count(*)", "count(id)"),
        (alone, "-20s", "-21s"),
        (unless, "8s", "9s"),
        ("n: {kind: most_likely, from: in, by: user, period: 30s}", "30s", "1m"),
        (EPL, "30 sec", "40 sec"),
    ] {
        let before = pipeline(nodes);
        let after = before.replace(from, to);
        let (written, words) = after_edit_without_history(&before, &after);
        assert!(words.contains("afresh") && words.contains("withheld"), "{after}: {words}");
        let whole = as_if_always(&after);
        assert!(written.lines().all(|line| whole.lines().any(|right| right == line)), "{after}: {written}");
        assert_eq!(written.lines().last(), whole.lines().last(), "{after}");
    }
}

#[test]
fn a_sliding_window_that_lacks_events_passes_them_on_with_nulls() {
    let before = pipeline("n: {kind: window, from: in, type: sliding, size: 20s, aggregate: {c: count(*)}}");
    let (written, _) = after_edit_without_history(&before, &before.replace("20s", "30s"));
    let lines: Vec<&str> = written.lines().collect();
    assert_eq!(lines.len(), ALL - BEFORE);
    assert!(lines[0].contains("\"c\":null") && !lines[lines.len() - 1].contains("\"c\":null"), "{written}");
}

#[test]
fn a_history_that_lacks_the_beginning_rebuilds_what_it_covers() {
    let both = format!("{}\nall: {{kind: window, from: in, type: global, aggregate: {{c: count(*)}}}}", WINDOW);
    let place = Place::with(&pipeline(&both));
    let mut run = place.start(&["watch", "record"]);
    place.send_sample(0..30);
    place.settled(&mut run, 30);
    run.forget_history();
    place.send_sample(30..BEFORE);
    let earlier = place.settled(&mut run, BEFORE);
    place.edit("size: 1m", "size: 2m");
    place.edit("count(*)", "count(id)");
    let mut words = String::new();
    eventually(|| {
        words += &await_notice(&mut run, "Reloaded");
        words.contains("`all` starts afresh from 2023-")
    });
    assert!(words.contains("`n` is rebuilt") && !words.contains("withheld"), "{words}");
    place.send_sample(BEFORE..ALL);
    let all = place.settled(&mut run, ALL);
    assert_eq!(all[earlier.len()..], as_if_always(&place.read("p.yaml")));
    run.stop().unwrap();
    drop(run);
    place.write("out.jsonl", "");
    place.replay();
    assert_eq!(place.read("out.jsonl"), all);
}

#[test]
fn a_source_that_would_give_other_events_in_a_replay_rebuilds_nothing() {
    let before = pipeline(WINDOW);
    let after = before.replace("slack: 0s", "slack: 0s, max_jump: 1h").replace("size: 1m", "size: 2m");
    assert!(after_edit(Way::Reload, &before, &after).1.contains("`n` is rebuilt"));

    let place = Place::with(&before);
    let mut run = place.start(&["watch"]);
    place.send_sample(0..BEFORE);
    place.settled(&mut run, BEFORE);
    place.write("p.yaml", &after.replace("slack: 0s", "slack: 1m"));
    assert!(await_notice(&mut run, "Reloaded").contains("`n` starts afresh"));
}

#[test]
fn a_recording_of_format_1_replays_its_edits_as_they_were_made() {
    let place = Place::with(COUNTING);
    let mut run = place.start(&["watch", "record"]);
    place.send([1, 2]);
    place.await_lines(&mut run, "out.jsonl", 2);
    place.edit("count(*)", "COUNT(*)");
    await_notice(&mut run, "Reloaded");
    place.send([3]);
    place.await_lines(&mut run, "out.jsonl", 3);
    run.stop().unwrap();
    drop(run);
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3]);

    let mut contents: Value = serde_json::from_str(&place.read("recording/recording.json")).unwrap();
    contents["weir_recording"] = 1.into();
    for epoch in contents["epochs"].as_array_mut().unwrap() {
        epoch.as_object_mut().unwrap().retain(|key, _| key != "ranks" && key != "edit");
    }
    place.write("recording/recording.json", &contents.to_string());
    place.replay();
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 1]);
}

fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let of =
        |path: PathBuf| if path.is_dir() { contents(&path) } else { vec![(path.clone(), fs::read(path).unwrap())] };
    let mut files: Vec<_> = disk::entries(folder).into_iter().flat_map(of).collect();
    files.sort();
    files
}

#[test]
fn an_unrelated_pipeline_is_refused_and_changes_nothing() {
    let place = Place::with(COUNTING);
    let mut run = place.start(&["state"]);
    place.send([1, 2, 3]);
    place.await_lines(&mut run, "out.jsonl", 3);
    run.stop().unwrap();
    drop(run);
    let saved = contents(&place.path("state"));
    for nodes in [
        "c: {kind: clock, every: 1s}\n  t: {kind: stdout, from: c}",
        "in: {kind: clock, every: 1s}\n  out: {kind: file, from: in, path: out.jsonl}",
        "in: {kind: file, path: other.jsonl, follow: true, format: jsonl}\n  out: {kind: file, from: in, path: b.jsonl}",
    ] {
        place.write("p.yaml", &format!("weir: 1\nnodes:\n  {nodes}\n"));
        let refusal = Supervisor::start(&place.pipeline(None), place.options(&["state"])).err().unwrap().to_string();
        assert!(refusal.contains("belongs to another pipeline, with the nodes `in`, `"), "{refusal}");
        assert!(contents(&place.path("state")) == saved);
    }
    assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3]);
}

#[test]
fn a_file_gets_each_event_once_through_a_crash_and_an_edit_of_its_fields_or_its_settings() {
    for (from, to) in
        [("{n: count(*)}", "{n: count(*), all: sum(t)}"), ("path: out.jsonl", "path: out.jsonl, time_field: at")]
    {
        let place = Place::with(COUNTING);
        let mut run = place.start(&["state"]);
        place.send([1, 2]);
        place.await_lines(&mut run, "out.jsonl", 2);
        run.stop().unwrap();
        drop(run);
        let options =
            SupervisorOptions { checkpoint_every: Some(Duration::from_secs(3600)), ..place.options(&["state"]) };
        let mut run = Supervisor::start(&place.pipeline(None), options).unwrap();
        place.send([3, 4]);
        place.await_lines(&mut run, "out.jsonl", 4);
        drop(run);

        place.edit(from, to);
        let mut run = place.start(&["state"]);
        place.send([5]);
        eventually(|| run.advance().is_ok() && place.read("out.jsonl").contains("\"t\":5"));
        assert_eq!(place.column("out.jsonl", "n"), [1, 2, 3, 4, 5], "{to}");
    }
}
