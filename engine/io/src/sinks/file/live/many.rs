//! The writer of a live run whose sink has many files: one [`LiveWriter`] for each, with a write log of its own.
//!
//! They all count in the numbers of the sink's events, so each can tell which of those that come again it has.

use std::{
    collections::BTreeMap,
    fs, io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use weir_core::{disk, event::Batch, fault::RunError};
use weir_node::{Backlog, Encoded, SinkContext, SinkFolder, SinkWriter};
use xxhash_rust::xxh3::xxh3_128;

use super::{LiveWriter, Target, Waiting, ledger::Ledger};
use crate::sinks::file::{Spread, spread::Share, uploads::Uploads};

const TAG: &[u8] = b"ledgers 1";
/// The file in a writer's folder that says which of the sink's files it writes.
const NAME_FILE: &str = "name";
/// Each open file takes two or three descriptors.
const MOST_OPEN: usize = 200;
/// No recovery goes back this many checkpoints, so a file that has been closed for longer can be forgotten.
const CHECKPOINTS_REMEMBERED: u32 = 4;
const BETWEEN_TENDING: Duration = Duration::from_secs(1);
/// Unless the sink is rolled, objects are ended after this long or at this size.
const USUAL_OBJECT_TIME: Duration = Duration::from_secs(300);
const USUAL_OBJECT_BYTES: u64 = 1 << 30;

struct Entry {
    writer: LiveWriter,
    /// The number of the batch's first event when it was last written to, or `None` while it is closed.
    used: Option<u64>,
    checkpoints_closed: u32,
}

pub struct ManyLive {
    spread: Arc<Spread>,
    cx: SinkContext,
    root: PathBuf,
    files: BTreeMap<String, Entry>,
    next_event: u64,
    /// All events since the first that some file could not take.
    held: Vec<Batch>,
    /// The times in the path and the period of `roll_every`, as they were at the last event.
    period: Option<(String, i64)>,
    tended: Instant,
    uploads: Option<Uploads>,
    /// When the first event since the last upload was written, and how many bytes have been.
    unshipped: Option<(Instant, u64)>,
}

impl LiveWriter {
    /// Ends a Parquet part, and closes every file until more events come.
    fn rest(&mut self) -> io::Result<()> {
        self.wind_up()?;
        if let Target::Text(appender) = &mut self.target {
            appender.as_mut().map_or(Ok(()), super::Appender::close)?;
            *appender = None;
        }
        self.write_log.rest()
    }
}

impl ManyLive {
    pub fn open(spread: Arc<Spread>, cx: SinkContext) -> io::Result<ManyLive> {
        let uploads = spread.store.as_ref().map(|_| Uploads::start(spread.clone(), &cx)).transpose()?;
        let root = uploads.as_ref().map_or(&spread.template.root, |uploads| &uploads.staging).clone();
        let saved = cx.saved.as_deref().and_then(|saved| saved.strip_prefix(TAG));
        let ledgers: Option<BTreeMap<String, Vec<u8>>> =
            saved.map(postcard::from_bytes).transpose().map_err(io::Error::other)?;
        let mut many = ManyLive {
            root,
            files: BTreeMap::new(),
            next_event: cx.first_event,
            held: Vec::new(),
            period: None,
            tended: Instant::now(),
            unshipped: uploads.as_ref().map(|_| (Instant::now(), 0)),
            uploads,
            spread,
            cx,
        };
        for folder in many.state_folder().map(|state| disk::entries(&state.join("sinks"))).unwrap_or_default() {
            let Ok(name) = fs::read_to_string(folder.join(NAME_FILE)) else { continue };
            let share = Share { name, rows: Vec::new() };
            // A file that was begun after the checkpoint had nothing in it then.
            let empty = Ledger::new(&many.cx, None, 0).to_bytes()?;
            let saved = ledgers.as_ref().map(|ledgers| ledgers.get(&share.key()).cloned().unwrap_or(empty));
            many.add(&share, SinkContext { saved, ..many.cx.clone() })?;
        }
        Ok(many)
    }

    fn state_folder(&self) -> Option<PathBuf> {
        self.cx.folder.path().filter(|_| self.cx.is_durable)
    }

    fn add(&mut self, share: &Share, cx: SinkContext) -> io::Result<()> {
        let mut open: Vec<&mut Entry> = self.files.values_mut().filter(|entry| entry.used.is_some()).collect();
        if open.len() >= MOST_OPEN {
            open.sort_by_key(|entry| entry.used);
            open[..MOST_OPEN / 8]
                .iter_mut()
                .try_for_each(|entry| entry.rest())
                .map_err(|error| io::Error::other(error.message()))?;
            self.forget_closed();
        }
        let state = self.state_folder();
        let folder = SinkFolder::of(&format!("{:032x}", xxh3_128(share.key().as_bytes())), state.as_deref());
        if state.is_some() {
            disk::frames::replace_file(&folder.make()?.join(NAME_FILE), share.name.as_bytes())?;
        }
        let plan = self.spread.plan.for_file(self.root.join(&share.name))?;
        let writer = LiveWriter::open(plan, SinkContext { folder, ..cx })?;
        self.files.insert(share.key(), Entry { writer, used: Some(self.next_event), checkpoints_closed: 0 });
        Ok(())
    }

    fn forget_closed(&mut self) {
        let is_durable = self.cx.is_durable;
        let is_needed = |entry: &Entry| {
            let may_come_again =
                entry.checkpoints_closed < CHECKPOINTS_REMEMBERED || entry.writer.written_until > self.next_event;
            entry.used.is_some() || !self.held.is_empty() || is_durable && may_come_again
        };
        for (_, entry) in self.files.extract_if(.., |_, entry| !is_needed(entry)) {
            entry.writer.cx.folder.path().into_iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        }
    }

    /// Closes all files, and hands them to the object store if there is one.
    fn close_all(&mut self) -> Result<(), RunError> {
        self.files.values_mut().try_for_each(Entry::rest)?;
        self.forget_closed();
        self.unshipped = None;
        self.uploads.as_ref().map_or(Ok(()), Uploads::ship).map_err(|error| self.spread.plan.failure(&error))
    }

    fn write_share(&mut self, mut share: Share, events: &Batch, encoded: &Encoded) -> Result<(), RunError> {
        let plan = self.spread.plan.clone();
        let first = self.next_event;
        if !self.files.contains_key(&share.key()) {
            let cx = SinkContext { saved: None, follows_crash: false, first_event: first, ..self.cx.clone() };
            self.add(&share, cx).map_err(|error| plan.failure(&error))?;
        }
        let Some(Entry { writer, used, checkpoints_closed }) = self.files.get_mut(&share.key()) else { return Ok(()) };
        share.rows.retain(|row| first + u64::from(*row) >= writer.written_until);
        if share.rows.is_empty() {
            return Ok(());
        }
        (*used, *checkpoints_closed) = (Some(first), 0);
        let (events, encoded) = share.of(events, encoded);
        let rows = plan.rows(&events, encoded).map_err(|error| plan.failure(&error))?;
        let bytes = rows.span(&(0..events.len())).len();
        self.unshipped.get_or_insert((Instant::now(), 0)).1 += bytes as u64;
        writer.waiting_bytes += bytes;
        let numbers = Some(share.rows.iter().map(|row| first + u64::from(*row)).collect());
        writer.waiting.push_back(Waiting { events, rows, done: 0, numbers });
        writer.flush()
    }

    fn is_stuck(&self) -> bool {
        self.files.values().any(|entry| !entry.writer.waiting.is_empty())
    }

    fn ship_if_due(&mut self) -> Result<(), RunError> {
        let rolling = &self.spread.plan.rolling;
        let longest =
            rolling.period.map_or(USUAL_OBJECT_TIME, |period| Duration::from_micros(period as u64) + BETWEEN_TENDING);
        let is_due = |(since, bytes): (Instant, u64)| {
            since.elapsed() > longest || bytes >= rolling.bytes.unwrap_or(USUAL_OBJECT_BYTES)
        };
        if self.uploads.is_some() && self.unshipped.is_some_and(is_due) { self.close_all() } else { Ok(()) }
    }

    fn wind_up(&mut self) -> Result<(), RunError> {
        self.close_all()?;
        let uploaded = self.uploads.take().map_or(Ok(()), |uploads| uploads.await_all(&self.cx));
        uploaded.map_err(|error| RunError::new(error.to_string()))
    }
}

impl Entry {
    fn rest(&mut self) -> Result<(), RunError> {
        if self.used.is_some() {
            self.writer.attempt(LiveWriter::rest)?;
            self.used.take_if(|_| !self.writer.backoff.has_failed());
        }
        Ok(())
    }
}

impl SinkWriter for ManyLive {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        let Some(last) = events.len().checked_sub(1) else { return Ok(()) };
        let spread = self.spread.clone();
        // The files of a period that is over get no more events but late ones, and their readers are waiting.
        let period = |row| (spread.template.period(events.clock(row)), spread.plan.rolling.period_of(events, row));
        if self.period.replace(period(0)).is_some_and(|before| before != period(0)) {
            self.close_all()?;
        }
        spread.shares(events).try_for_each(|share| self.write_share(share, events, &encoded))?;
        self.next_event += events.len() as u64;
        if self.is_stuck() || !self.held.is_empty() {
            self.held.push(events.clone());
        }
        if self.period.replace(period(last)) != Some(period(last)) { self.close_all() } else { self.ship_if_due() }
    }

    fn flush(&mut self) -> Result<(), RunError> {
        if self.tended.elapsed() > BETWEEN_TENDING || !self.held.is_empty() {
            self.tended = Instant::now();
            self.files.values_mut().filter(|entry| entry.used.is_some()).try_for_each(|entry| entry.writer.flush())?;
            if !self.is_stuck() {
                self.held.clear();
            }
        }
        self.ship_if_due()
    }

    fn backlog(&mut self) -> Result<Backlog, RunError> {
        self.flush()?;
        // What is held would grow with the events of all other files too, so the sink takes no more.
        Ok(if self.held.is_empty() { Backlog::Empty } else { Backlog::Full })
    }

    fn unsent(&self) -> Vec<(SystemTime, Batch)> {
        self.held.iter().map(|events| (SystemTime::now(), events.clone())).collect()
    }

    fn skip_to(&mut self, number: u64) {
        self.next_event = number;
    }

    fn halt(&mut self) {
        if let Err(error) = self.wind_up() {
            self.cx.link.warn(error.message());
        }
        self.files.values_mut().for_each(|entry| entry.writer.is_halted = true);
    }

    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        self.flush()?;
        self.forget_closed();
        let mut ledgers = BTreeMap::new();
        for (key, entry) in &mut self.files {
            entry.checkpoints_closed += u32::from(entry.used.is_none());
            ledgers.insert(key, entry.writer.save()?);
        }
        postcard::to_extend(&ledgers, TAG.to_vec()).map_err(|error| RunError::new(error.to_string()))
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        self.wind_up()
    }
}

impl Drop for ManyLive {
    /// Without state, a live run's events cannot be had again, so they are uploaded even when the run fails.
    fn drop(&mut self) {
        if !self.cx.is_durable && self.uploads.is_some() {
            _ = self.wind_up();
        }
    }
}
