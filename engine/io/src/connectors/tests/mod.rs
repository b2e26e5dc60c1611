//! Whole pipelines against real servers, which each test starts for itself on loopback.

mod alerts;
mod backlogs;
#[cfg(unix)]
mod databases;
mod driven;
mod formats;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod limits;
mod listeners;
#[cfg(unix)]
mod mail;
mod mqtt;
mod polling;
mod refusals;
mod requests;
pub(super) mod servers;
mod settings;
mod sockets;
#[cfg(unix)]
mod sql;

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use serde_json::Value;
use weir_engine::{Notice, StateFolder, Status, Supervisor, SupervisorOptions, testing::Case};

/// Tests cannot set variables, so one that Cargo sets plays the secret.
const SECRET: &str = "'${env.CARGO_PKG_NAME}'";
const SECRET_VALUE: &str = env!("CARGO_PKG_NAME");
/// Writes what the source `in` gives where [`Running::events`] looks.
const OUT: &str = "out: {kind: file, from: [in, in.errors], path: out/out.jsonl}";

#[track_caller]
fn wait_for<T>(what: impl Fn() -> String, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "waited in vain for {}", what());
        thread::sleep(Duration::from_millis(20));
    }
}

fn numbered(values: impl IntoIterator<Item = i64>) -> String {
    values.into_iter().map(|value| format!("{{\"v\":{value}}}\n")).collect()
}

/// Appends events to `feed.jsonl`, which [`fed`] follows.
fn feed(case: &Case, values: impl IntoIterator<Item = i64>) {
    let file = std::fs::File::options().append(true).open(case.folder().join("feed.jsonl"));
    std::io::Write::write_all(&mut file.unwrap(), numbered(values).as_bytes()).unwrap();
}

/// These nodes beside the live source `feed`.
fn fed(nodes: &str) -> Case {
    Case::new(&format!("feed: {{kind: file, path: feed.jsonl, follow: true, fields: {{v: int}}}}\n{nodes}"))
        .file("feed.jsonl", "")
}

#[derive(Debug, Default)]
struct Said {
    /// Each as `node: detail`.
    statuses: Vec<String>,
    /// The nodes whose links are down.
    down: Vec<String>,
    warnings: Vec<String>,
    failure: Option<String>,
}

/// A run on a thread of its own. Dropping it is like a crash.
pub struct Running {
    out: PathBuf,
    said: Arc<Mutex<Said>>,
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Running {
    pub fn start(case: &Case) -> Running {
        Running::with(case, None)
    }

    /// As with `--state`, though with no checkpoint but the first, so that a later run does all again from the journal.
    pub fn durable(case: &Case) -> Running {
        Running::with(
            case,
            Some(wait_for(|| "the folder".to_owned(), || StateFolder::claim(case.folder().join("state")).unwrap())),
        )
    }

    fn with(case: &Case, state: Option<StateFolder>) -> Running {
        let pipeline = case.pipeline();
        let said = Arc::new(Mutex::new(Said::default()));
        let is_over = Arc::new(AtomicBool::new(false));
        let mut options = SupervisorOptions::default();
        options.state = state;
        options.checkpoint_every = Some(Duration::from_secs(3600));
        options.run.threads = Some(1);
        let own_said = said.clone();
        let own_is_over = is_over.clone();
        let (started, has_started) = std::sync::mpsc::channel();
        let thread = thread::spawn(move || {
            let mut run = Supervisor::start(&pipeline, options).unwrap();
            started.send(()).unwrap();
            let mut status = Ok(Status::Running);
            while status == Ok(Status::Running) && !own_is_over.load(Relaxed) {
                status = run.advance();
                let mut said = own_said.lock().unwrap();
                let links = run.report().nodes.into_iter().filter_map(|node| Some((node.id, node.link?)));
                let links: Vec<_> = links.collect();
                said.down = links.iter().filter(|(_, link)| !link.is_up).map(|(id, _)| id.clone()).collect();
                said.statuses = links.into_iter().map(|(id, link)| format!("{id}: {}", link.detail)).collect();
                let warning = |notice| if let Notice::Warning(text) = notice { Some(text) } else { None };
                said.warnings.extend(run.take_notices().into_iter().filter_map(warning));
                said.failure = status.as_ref().err().map(ToString::to_string);
            }
        });
        has_started.recv().expect("the run starts");
        Running { out: case.folder().join("out/out.jsonl"), said, is_over, thread: Some(thread) }
    }

    #[track_caller]
    fn until<T>(&self, what: &str, found: impl FnMut() -> Option<T>) -> T {
        let out = || std::fs::read_to_string(&self.out).unwrap_or_default().chars().take(600).collect::<String>();
        wait_for(|| format!("{what}; the run has said {:?} and written {}", self.said.lock().unwrap(), out()), found)
    }

    /// Waits for at least so many.
    #[track_caller]
    pub fn events(&self, count: usize) -> Vec<Value> {
        let is_enough = |text: &String| text.ends_with('\n') && text.lines().count() >= count;
        let text = self.until(&format!("{count} events"), || std::fs::read_to_string(&self.out).ok().filter(is_enough));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each event's `v`, or -1.
    #[track_caller]
    pub fn values(&self, count: usize) -> Vec<i64> {
        self.events(count).iter().map(|event| event["v"].as_i64().unwrap_or(-1)).collect()
    }

    /// Waits for a node's status to have these words, and gives what follows them.
    #[track_caller]
    pub fn status(&self, node: &str, words: &str) -> String {
        let rest = |status: &String| Some(status.strip_prefix(node)?.split_once(words)?.1.to_owned());
        self.until(words, || self.said.lock().unwrap().statuses.iter().find_map(rest))
    }

    /// Waits for a node's link to be down with these words.
    #[track_caller]
    fn down(&self, node: &str, words: &str) {
        let has_words = |status: &String| status.starts_with(node) && status.contains(words);
        let is_down = |said: &Said| said.down.iter().any(|id| id == node) && said.statuses.iter().any(has_words);
        self.until(words, || is_down(&self.said.lock().unwrap()).then_some(()));
    }

    #[track_caller]
    pub fn warning(&self, words: &str) -> String {
        self.until(words, || self.warnings().into_iter().find(|warning| warning.contains(words)))
    }

    pub fn warnings(&self) -> Vec<String> {
        self.said.lock().unwrap().warnings.clone()
    }

    #[track_caller]
    fn failure(&self) -> String {
        self.until("a failure", || self.said.lock().unwrap().failure.clone())
    }
}

/// Plays a pipeline as the studio does, until its source `in` has given so many events.
fn play_until(case: &Case, count: u64, once_up: impl FnOnce()) {
    let session = weir_engine::Session::start(&case.pipeline(), weir_engine::SessionOptions::default());
    session.play();
    let source = || session.snapshot().report.nodes.iter().find(|node| node.id == "in").cloned();
    wait_for(|| format!("{:?}", source()), || source()?.link.filter(|link| link.is_up));
    once_up();
    wait_for(|| format!("{:?}", source()), || (session.count("in", weir_node::MAIN) >= count).then_some(()));
}

impl Drop for Running {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}
