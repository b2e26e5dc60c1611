//! The studio attached to a run: following it, going back through its editions, and deploying to it.

use std::{
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use weir_engine::{Keep, LoadOptions, Pipeline, StateFolder, Supervisor, SupervisorOptions, studio::ControlOptions};

use super::*;

const SERVED: &str = "\
weir: 1
nodes:
  events: {kind: file, path: orders.jsonl, follow: true, time: ts, time_format: epoch_ms, slack: 0s, idle: off}
  sums: {kind: window, from: events, type: tumbling, size: 10s, aggregate: {total: sum(amount)}}
  big: {kind: filter, from: sums, where: total > 100}
  out: {kind: file, from: big, path: out.jsonl}
";
const START: i64 = 1_700_000_000;

/// A run on a thread of its own. Dropping it is like a crash.
struct Server(Arc<AtomicBool>, Option<thread::JoinHandle<()>>);

impl Server {
    fn start(folder: &Path) -> Server {
        fs::write(folder.join("served.weir.yaml"), SERVED).unwrap();
        let mut options = SupervisorOptions::default();
        options.state = StateFolder::claim(folder.join("state")).unwrap();
        options.keep = Some(Keep::default());
        options.control = Some(ControlOptions::default());
        let pipeline = Pipeline::load(folder.join("served.weir.yaml"), &LoadOptions::default()).unwrap();
        let mut run = Supervisor::start(&pipeline, options).unwrap();
        let ends = Arc::new(AtomicBool::new(false));
        let is_ended = ends.clone();
        let serve = move || {
            while !is_ended.load(Ordering::Relaxed) {
                run.advance().unwrap();
            }
        };
        Server(ends, Some(thread::spawn(serve)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        _ = self.1.take().map(thread::JoinHandle::join);
    }
}

impl User {
    /// Each second has one order, whose amount is that second.
    fn send_orders(&self, seconds: std::ops::Range<i64>) {
        let mut file = fs::File::options().append(true).create(true).open(self.path("orders.jsonl")).unwrap();
        let lines: String =
            seconds.map(|second| format!("{{\"ts\":{},\"amount\":{second}}}\n", (START + second) * 1000)).collect();
        file.write_all(lines.as_bytes()).unwrap();
    }

    fn shows(&self, edition: u64, alerts: u64) -> bool {
        let run = &self.editor().run;
        run.attached.as_ref().unwrap().edition == edition
            && run.figures("big").is_some_and(|figures| figures.count("") == alerts)
    }

    fn editor_mut(&mut self) -> &mut Editor {
        &mut self.harness.state_mut().as_mut().unwrap().tab_mut().unwrap().editor
    }

    /// The lines behind the latest alert that is shown.
    fn lines_of_last_alert(&self) -> Vec<u64> {
        let session = self.editor().run.session().unwrap();
        let why = session.why(session.events("big", "").latest.last().unwrap().id, 0..100).unwrap();
        why.sources().iter().map(|link| link.origin.as_ref().unwrap().line).collect()
    }
}

#[test]
fn an_attached_studio_follows_deploys_and_explains_the_alerts_of_every_edition() {
    let mut user = User::new();
    let server = Server::start(user.folder.path());
    user.send_orders(0..25);
    let state = user.path("state");
    user.harness.state_mut().as_mut().unwrap().open(&state);
    user.wait_until(|user| user.editor().run.attached.is_some() && user.shows(1, 1));
    user.expect("Attached to edition 1");

    // Pausing the copy leaves the run going.
    user.editor_mut().run.toggle();
    user.send_orders(25..35);
    user.wait_until(|user| user.on_disk("out.jsonl").lines().count() == 2);
    user.editor_mut().set_text(SERVED.replace("> 100", "> 10"));
    user.wait_until(|user| {
        user.sees("Your edits are not running") && user.editor().run.attached.as_ref().unwrap().can_deploy()
    });
    user.poke("Apply…");
    user.wait_until(|user| user.sees("would have gained 1 result and lost 0"));
    user.poke("Deploy");
    user.wait_until(|user| user.shows(2, 2));
    assert!(user.text().contains("> 10}") && !user.editor().has_unsaved_changes());

    drop(server);
    let _server = Server::start(user.folder.path());
    user.send_orders(35..45);
    user.wait_until(|user| user.shows(2, 3));
    assert_eq!(user.lines_of_last_alert(), Vec::from_iter(31..=40));
    assert_eq!(user.editor().run.timeline().unwrap().buckets.iter().map(|bucket| bucket.firings).sum::<u64>(), 3);

    user.editor_mut().run.seek((START + 22) * 1_000_000);
    user.wait_until(|user| user.shows(1, 1) && !user.editor().run.is_playing());
    assert!(user.text().contains("> 100") && user.lines_of_last_alert() == Vec::from_iter(11..=20));
    user.poke("Go to the present");
    user.wait_until(|user| user.shows(2, 3));
}
