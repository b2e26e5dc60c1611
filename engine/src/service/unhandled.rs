//! Events that reach a `late` or `errors` port with no wire. They are reported while the run lasts, and kept in the
//! state folder if there is one.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use weir_core::{
    clock::wall_clock,
    disk::{escape_node_id, private},
    event::{Value, json, time::format_instant},
    fault::RunError,
};

use super::notices::Notices;
use crate::runtime::UnhandledEvents;

/// After the first report of a port, further events are summed up this seldom.
const REPORT_INTERVAL: Duration = Duration::from_secs(60);
/// A finite run ends with a summary, so it reports nothing unless it lasts this long.
const FINITE_SILENCE: Duration = Duration::from_secs(10);
/// A stream that cannot be read at all must not fill the disk, which would stop the rest of the pipeline.
const MOST_FILE_BYTES: u64 = 1_000_000_000;

pub struct Unhandled {
    /// `None` without a state folder.
    folder: Option<PathBuf>,
    /// Whether the files may have events that the run is about to meet again.
    follows_crash: bool,
    first_report: Instant,
    /// By name, as in `sensors.errors`.
    ports: BTreeMap<String, Port>,
}

struct Port {
    total: u64,
    unreported: u64,
    /// The first of the unreported events, and what was wrong with it.
    example: String,
    next_report: Instant,
    /// The file has the events up to this number already.
    written_through: u64,
    needs_sync: bool,
    is_full: bool,
}

impl Unhandled {
    pub fn new(state: Option<&Path>, follows_crash: bool, is_live: bool) -> Unhandled {
        Unhandled {
            folder: state.map(|state| state.join("unhandled")),
            follows_crash,
            first_report: Instant::now() + if is_live { Duration::ZERO } else { FINITE_SILENCE },
            ports: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, events: UnhandledEvents) -> Result<(), RunError> {
        let path = self.folder.as_deref().map(|folder| file_of(folder, &events.port));
        let failed =
            |error| RunError::io(format_args!("keep the events of `{}` in the state folder", events.port), &error);
        let written_through = match &path {
            Some(path) if self.follows_crash && !self.ports.contains_key(&events.port) => {
                last_number(path).map_err(failed)?
            }
            _ => 0,
        };
        let port = self.ports.entry(events.port.clone()).or_insert_with(|| Port {
            total: 0,
            unreported: 0,
            example: String::new(),
            next_report: self.first_report,
            written_through,
            needs_sync: false,
            is_full: false,
        });
        if port.unreported == 0 {
            port.example.clone_from(&events.example);
        }
        port.unreported += events.batch.len() as u64;
        port.total = events.earlier + events.batch.len() as u64;
        path.map_or(Ok(()), |path| port.write(&path, &events)).map_err(failed)
    }

    pub fn report(&mut self, notices: &mut Notices) {
        for (name, port) in self.ports.iter_mut().filter(|(_, port)| port.unreported > 0) {
            if Instant::now() < port.next_report {
                continue;
            }
            port.next_report = Instant::now() + REPORT_INTERVAL;
            let fate = match self.folder.as_deref().map(|folder| file_of(folder, name)) {
                Some(path) if port.is_full => format!("{} is full, so move it away to keep more", path.display()),
                Some(path) => format!("kept in {}", path.display()),
                None => format!(
                    "--state, or a sink with `from: {}`, keeps them",
                    crate::PortName::from(name.to_string().as_str()).as_wired()
                ),
            };
            let now = wall_clock();
            let count = std::mem::take(&mut port.unreported);
            let noun = |count| if count == 1 { "event" } else { "events" };
            notices.warn(format!(
                "{}: {count} {} reached `{name}`, which nothing is wired to ({} in all; {fate}): {}",
                format_instant(now - now % 1_000_000),
                noun(count),
                port.total,
                port.example,
            ));
        }
    }

    /// Makes what was written last, before a checkpoint says that these events have been dealt with.
    pub fn sync(&mut self) -> Result<(), RunError> {
        let Some(folder) = &self.folder else { return Ok(()) };
        for (name, port) in self.ports.iter_mut().filter(|(_, port)| port.needs_sync) {
            port.needs_sync = false;
            let path = file_of(folder, name);
            let synced = private::options().append(true).create(true).open(&path).and_then(|file| file.sync_data());
            synced.map_err(|error| RunError::io(format_args!("write {}", path.display()), &error))?;
        }
        Ok(())
    }
}

impl Port {
    /// The file is opened each time, so the user can move it away while the run goes on.
    fn write(&mut self, path: &Path, events: &UnhandledEvents) -> io::Result<()> {
        path.parent().map_or(Ok(()), private::create_folder)?;
        let mut file = private::options().append(true).create(true).open(path)?;
        self.is_full = file.metadata()?.len() >= MOST_FILE_BYTES;
        let mut lines = String::new();
        for (row, number) in (0..events.batch.len()).zip(events.earlier + 1..) {
            if number > self.written_through && !self.is_full {
                let line = json::object_of([
                    ("number", Value::Int(number as i64)),
                    ("time", Value::Timestamp(events.batch.time(row))),
                    ("event", Value::Json(events.batch.json(row).into())),
                ]);
                lines += &format!("{line}\n");
            }
        }
        self.needs_sync = true;
        file.write_all(lines.as_bytes())
    }
}

/// The file for a port's events. Dots stay as they are, so that `orders.late` is written to `orders.late.jsonl`.
fn file_of(folder: &Path, port: &str) -> PathBuf {
    let name = port.split('.').map(escape_node_id).collect::<Vec<_>>().join(".");
    folder.join(format!("{}.jsonl", &name[name.len().saturating_sub(200)..]))
}

/// The number of the last event in a file, after cutting off a line that a crash has left unfinished.
fn last_number(path: &Path) -> io::Result<u64> {
    let file = match File::options().read(true).write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        opened => opened?,
    };
    let mut reader = BufReader::new(&file);
    let mut line = Vec::new();
    let mut last = Vec::new();
    let mut whole_bytes = 0;
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        whole_bytes += line.len() as u64;
        last = std::mem::take(&mut line);
    }
    file.set_len(whole_bytes)?;
    Ok(json::member(&String::from_utf8_lossy(&last), "number").and_then(|number| number.parse().ok()).unwrap_or(0))
}
