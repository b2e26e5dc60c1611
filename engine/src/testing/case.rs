//! A pipeline and its files in a scratch folder.

use std::{
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_core::fault::RunError;
use weir_node::Behaviour;

use crate::{Checkpoint, LoadOptions, Pipeline, Report, Run, RunOptions, Status};

/// One way to run a pipeline. None may change a byte.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub threads: usize,
    pub batch_size: usize,
    /// Every so many turns the run is checkpointed, dropped and resumed on another number of threads.
    pub restore_every: Option<usize>,
    /// With a limit that no process can meet, state goes to disk again and again.
    pub memory: Option<u64>,
}

impl Schedule {
    pub const PLAIN: Schedule = Schedule { threads: 2, batch_size: 8192, restore_every: None, memory: None };

    pub const VARIED: [Schedule; 3] = [
        Schedule { threads: 1, batch_size: 1, restore_every: Some(13), memory: None },
        Schedule { threads: 4, batch_size: 7, restore_every: None, memory: None },
        Schedule { threads: 2, batch_size: 11, restore_every: Some(40), memory: Some(0) },
    ];
}

pub struct Case {
    folder: TempDir,
    nodes: serde_json::Map<String, Value>,
    /// Entries of `nodes:` that aren't valid YAML, or whose positions matter, are kept as written.
    written: String,
}

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Case {
    /// `nodes` holds entries of `nodes:`, indented alike or not at all.
    pub fn new(nodes: &str) -> Case {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let margin = nodes.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
        let written = nodes.lines().map(|line| format!("  {}\n", line.get(margin..).unwrap_or_default())).collect();
        Case { folder: tempfile::tempdir().unwrap(), nodes: Default::default(), written }
    }

    /// Adds a `file` source of JSON Lines whose time is `ts`, in epoch milliseconds if it is a number.
    pub fn events(self, id: &str, lines: impl AsRef<str>) -> Case {
        let lines: Vec<&str> = lines.as_ref().lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let first: Value = lines.first().and_then(|line| serde_json::from_str(line).ok()).unwrap_or_default();
        let mut source = json!({"kind": "file", "path": format!("{id}.jsonl"), "format": "jsonl", "time": "ts"});
        if !first["ts"].is_string() {
            source["time_format"] = "epoch_ms".into();
        }
        self.file(&format!("{id}.jsonl"), lines.join("\n")).node(id, source)
    }

    pub fn node(mut self, id: &str, settings: Value) -> Case {
        self.nodes.insert(id.to_owned(), settings);
        self
    }

    pub fn file(self, name: &str, bytes: impl AsRef<[u8]>) -> Case {
        let path = self.folder().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn pipeline(&self) -> Pipeline {
        self.pipeline_with("")
    }

    fn pipeline_with(&self, sink: &str) -> Pipeline {
        let added: String = self.nodes.iter().map(|(id, settings)| format!("  {id}: {settings}\n")).collect();
        let options =
            LoadOptions { path: Some(self.folder().join("case.yaml")), threads: Some(1), ..Default::default() };
        Pipeline::parse(&format!("weir: 1\nnodes:\n{}{added}{sink}", self.written), &options)
    }

    /// What a node was built as.
    pub fn behaviour(&self, id: &str) -> Behaviour {
        let plan = self.pipeline().runnable_plan().unwrap();
        plan.nodes[plan.index_of(id).unwrap()].behaviour.clone()
    }

    /// The checker's errors and warnings, each as `message` or `message; help`.
    pub fn problems(&self) -> Vec<String> {
        let pipeline = self.pipeline();
        let texts = pipeline.problems().iter().map(|problem| [Some(&problem.message), problem.help.as_ref()]);
        texts.map(|parts| parts.into_iter().flatten().cloned().collect::<Vec<_>>().join("; ")).collect()
    }

    /// The events on a port, the same under every schedule.
    #[track_caller]
    pub fn rows(&self, port: &str) -> Vec<Value> {
        parse_lines(&self.text(port))
    }

    /// As `rows`, with each event's time in `_time`, and all timestamps in epoch milliseconds.
    #[track_caller]
    pub fn timed_rows(&self, port: &str) -> Vec<Value> {
        parse_lines(&self.printed(&format!("from: {port}, time_field: _time, time_format: epoch_ms")).0)
    }

    /// The events on a port as JSON Lines, the same under every schedule.
    #[track_caller]
    pub fn text(&self, port: &str) -> String {
        self.printed(&format!("from: {port}")).0
    }

    /// What a `stdout` sink with these settings prints under every schedule, and the report of a plain run.
    #[track_caller]
    pub fn printed(&self, sink_settings: &str) -> (String, Report) {
        let pipeline = self.pipeline_with(&format!("  case_sink: {{kind: stdout, {sink_settings}}}\n"));
        let plain = Schedule::PLAIN.run(&pipeline).unwrap();
        for schedule in Schedule::VARIED {
            assert_eq!(schedule.run(&pipeline).unwrap().0, plain.0, "other bytes under {schedule:?}");
        }
        plain
    }

    /// Runs the nodes as they are, once: what they print, and the report.
    pub fn run(&self) -> Result<(String, Report), RunError> {
        Schedule::PLAIN.run(&self.pipeline())
    }
}

impl Schedule {
    /// What the pipeline prints while tracing is on.
    pub fn run_traced(self, pipeline: &Pipeline) -> String {
        let printed = Captured::default();
        let stdout = Some(Box::new(printed.clone()) as _);
        let batch_size = Some(self.batch_size);
        let options = RunOptions { stdout, batch_size, is_tracing: true, ..RunOptions::default() };
        Run::start(pipeline, options).unwrap().finish().unwrap();
        String::from_utf8(printed.0.lock().unwrap().clone()).unwrap()
    }

    /// What the pipeline prints, and its report.
    pub fn run(self, pipeline: &Pipeline) -> Result<(String, Report), RunError> {
        self.run_from(pipeline, None)
    }

    /// The same, going on from a checkpoint if one is given.
    pub fn run_from(self, pipeline: &Pipeline, from: Option<&Checkpoint>) -> Result<(String, Report), RunError> {
        let printed = Captured::default();
        let options = |threads| RunOptions {
            threads: Some(threads),
            batch_size: Some(self.batch_size),
            stdout: Some(Box::new(printed.clone())),
            memory: self.memory,
            skips_unseen_changes: self.restore_every.is_none(),
            ..RunOptions::default()
        };
        let mut run = match from {
            Some(checkpoint) => Run::resume(pipeline, options(self.threads), checkpoint)?,
            None => Run::start(pipeline, options(self.threads))?,
        };
        let mut turns = 0;
        let mut restores = 0;
        while run.advance()? == Status::Running {
            turns += 1;
            // Ever further apart, so that a long input isn't mostly saving and restoring.
            if self.restore_every.is_some_and(|every| turns >= every << (restores / 3)) {
                turns = 0;
                restores += 1;
                run = Run::resume(pipeline, options(1 + restores % 2), &run.checkpoint()?)?;
            }
        }
        let text = String::from_utf8(printed.0.lock().unwrap().clone()).unwrap();
        Ok((text, run.report()))
    }
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
