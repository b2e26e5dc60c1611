//! Saves a table's events: all of them, and not only those that it shows, each with its event time.
//!
//! They go through the `file` sink, so they can be written in any of its formats.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use egui::Context;
use serde_json::{Value, json};
use weir_engine::{
    Event, Events, LoadOptions, Pipeline, Run, RunOptions, Session, SessionOptions, SessionState, Severity,
    format_instant,
};

use crate::{
    action::{Action, Reveal},
    dock::search::Search,
    editor::{END, Editor},
    graph::{Outlet, value::unused_name},
    job::Job,
    widgets::{
        figures,
        grid::rows::{Rows, Sort},
    },
};

/// Where all of a table's events can be had.
pub enum Source {
    /// The events of the run, as far as it has come.
    Run(Arc<Session>),
    /// The table is a preview, so this is run to its end, muted.
    Preview(Box<Pipeline>),
    /// What is left of a live run that has been stopped.
    Kept(Arc<Events>),
}

pub struct Export {
    pub outlet: Outlet,
    pub source: Source,
    pub search: Search,
    pub sort: Option<Sort>,
    /// The names of the table's columns.
    pub columns: Vec<String>,
}

struct Written {
    path: PathBuf,
    written: u64,
    /// How many of the port's events could no longer be had.
    missing: u64,
}

/// The export that waits for a file to be chosen, and the one under way.
#[derive(Default)]
pub struct EventExporter {
    ready: Option<Export>,
    job: Job<Result<Written, String>>,
}

impl EventExporter {
    pub fn offer(&mut self, editor: &Editor, export: Export) {
        editor.send(Reveal::Export(export.outlet.to_string()));
        self.ready = Some(export);
    }

    /// The file's ending picks the format.
    pub fn start(&mut self, editor: &Editor, ctx: &Context, path: &Path) {
        let (Some(export), path) = (self.ready.take(), path.to_owned()) else { return };
        editor.send(Action::Inform("Exporting…".to_owned()));
        self.job.start(ctx, move || export.write(path));
    }

    /// Reports an export that has finished. Called once a frame.
    pub fn update(&mut self, editor: &Editor) {
        match self.job.take() {
            Some(Ok(Written { path, written, missing })) => {
                let wrote = format!("Wrote {} to {}", figures::counted(written, "event", "events"), path.display());
                match figures::exact(missing) {
                    _ if missing == 0 => editor.send(Action::Inform(format!("{wrote}."))),
                    missing => editor.send(Action::Complain(format!(
                        "Not complete: {missing} of the live run's events are no longer kept. {wrote}."
                    ))),
                }
            }
            Some(Err(reason)) => editor.send(Action::Complain(format!("Not exported: {reason}"))),
            None => {}
        }
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }
}

impl Export {
    fn write(self, path: PathBuf) -> Result<Written, String> {
        let is_taken = |name: &str| {
            self.search.schema.fields.iter().any(|field| field.name == name)
                || self.columns.iter().any(|column| column == name)
        };
        let time_field = unused_name("event_time", is_taken);
        let cannot_write = |error: io::Error| format!("cannot write a scratch file: {error}");
        let scratch = tempfile::NamedTempFile::new().map_err(cannot_write)?;
        let mut lines =
            Lines { file: BufWriter::new(scratch.as_file()), time_field: &time_field, count: 0, result: Ok(()) };
        let mut unsorted = Vec::new();
        let missing = self.read(|events| {
            let rows = self.search.among(&events);
            let found = rows.shown.iter().map(|row| rows.all[*row].clone());
            if self.sort.is_some() {
                unsorted.extend(found)
            } else {
                found.for_each(|row| lines.add(&row))
            }
            lines.result.is_err()
        })?;
        let sorted = Rows::new(unsorted).sort(self.sort.as_ref());
        sorted.shown.iter().for_each(|row| lines.add(&sorted.all[*row]));
        lines.result.and_then(|()| lines.file.flush()).map_err(cannot_write)?;
        match convert(scratch.path(), &time_field, &path)? {
            written if written == lines.count => Ok(Written { path, written, missing }),
            written => Err(format!("only {written} of {} events could be written to {}", lines.count, path.display())),
        }
    }

    /// Hands `look` the events, some at a time, until it returns true. Gives how many could no longer be had.
    fn read(&self, mut look: impl FnMut(Vec<Event>) -> bool + Send) -> Result<u64, String> {
        let session = match &self.source {
            Source::Kept(events) => {
                look(events.latest.clone());
                return Ok(events.total.saturating_sub(events.latest.len() as u64));
            }
            Source::Run(session) => session.clone(),
            Source::Preview(pipeline) => {
                let session = Session::start(pipeline, SessionOptions::default());
                session.seek(END);
                if let SessionState::Failed(error) = &session.wait().state {
                    return Err(error.to_string());
                }
                Arc::new(session)
            }
        };
        let Outlet { node, port } = &self.outlet;
        let mut missing = session.count(node, port);
        let read = session.read_through(node, port, |events| {
            missing = missing.saturating_sub(events.len() as u64);
            look(events)
        });
        read.map(|()| missing).map_err(|error| error.to_string())
    }
}

/// Writes events as JSON Lines, with the event time as their first field.
struct Lines<'a, W> {
    file: W,
    time_field: &'a str,
    count: u64,
    result: io::Result<()>,
}

impl<W: Write> Lines<'_, W> {
    fn add(&mut self, (time, json): &(i64, Arc<str>)) {
        let members = json.trim_start().strip_prefix('{').unwrap_or("}").trim_start();
        let comma = if members.starts_with('}') { "" } else { "," };
        if self.result.is_ok() {
            self.result =
                writeln!(self.file, "{{\"{}\":\"{}\"{comma}{members}", self.time_field, format_instant(*time));
            self.count += 1;
        }
    }
}

/// Converts a JSON Lines file to the format of `target` by running a small pipeline, and returns how many events it
/// wrote.
fn convert(lines: &Path, time_field: &str, target: &Path) -> Result<u64, String> {
    let file: Value = json!({
        "weir": 1,
        "params": {"rows": "", "target": ""},
        "nodes": {
            "rows": {"kind": "file", "path": "${rows}", "format": "jsonl", "fields": {time_field: "timestamp"}},
            "target": {"kind": "file", "from": "rows", "path": "${target}"},
        },
    });
    let mut options = LoadOptions::default();
    options.params =
        vec![("rows".into(), lines.display().to_string()), ("target".into(), target.display().to_string())];
    let pipeline = Pipeline::parse(&file.to_string(), &options);
    if let Some(problem) = pipeline.problems().iter().find(|problem| problem.severity == Severity::Error) {
        return Err(problem.message.clone());
    }
    let report = Run::start(&pipeline, RunOptions::default()).and_then(Run::finish);
    Ok(report.map_err(|error| error.message().to_owned())?.nodes.last().map_or(0, |sink| sink.events_in))
}
