//! One source's journal: its recent entries in memory and, if it must last, all of them on disk.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, PoisonError, Weak},
    time::Duration,
};

use crossbeam::sync::Unparker;
use weir_core::{fault::RunError, pool::lock};
use weir_node::{Entry, Link, LinkError};

use super::{
    Journals,
    segments::{self, SegmentWriter, Summary, Tail},
};

/// A source is held back, or sheds events, once this many bytes are waiting for the run.
pub const ROOM_BYTES: usize = 4 << 20;
/// Beyond this, what waits for the run is only on disk, if the journal is.
const MEMORY_BYTES: usize = 4 * ROOM_BYTES;

pub struct Log {
    pub link: Link,
    pub folder: Option<PathBuf>,
    /// Set if another run writes it: that run's journals, and the rank of this one among them.
    pub followed: Option<(Arc<dyn Journals>, u16)>,
    /// Whether entries stay in memory once read, until they are trimmed.
    keeps: bool,
    rounds: Mutex<Rounds>,
    round_ended: Condvar,
    disk: Option<Mutex<SegmentWriter>>,
    state: Mutex<LogState>,
    has_room: Condvar,
}

/// The writes to the disk, numbered from 1. Each has one sync, and after a failure all later ones fail too.
#[derive(Default)]
struct Rounds {
    /// The entries for the next one.
    unwritten: Vec<Entry>,
    begun: u64,
    ended: u64,
    last_safe: u64,
}

#[derive(Default)]
struct LogState {
    summary: Summary,
    /// The most recent entries.
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
    /// The number of the first entry that no run has read. With a journal on disk, it may have left `entries`.
    first_unread: u64,
    unread_bytes: usize,
    /// Records that were shed, and that no run has been told of.
    unread_shed: u64,
    wakers: Vec<Weak<Unparker>>,
    failure: Option<RunError>,
}

/// Where an entry is.
pub enum EntryLocation {
    Here(Arc<Entry>),
    Earlier,
    NotYet,
}

impl Log {
    /// A journal in memory, whose first entry will have the number `first`.
    pub fn in_memory(first: u64, keeps: bool) -> Log {
        Log::new(Summary { length: first, ..Summary::default() }, None, None, keeps)
    }

    /// Goes on with what is in the folder.
    pub fn on_disk(folder: &Path, keeps: bool) -> io::Result<Log> {
        let tail = Tail::of(folder)?;
        let writer = SegmentWriter::after(folder, &tail)?;
        let log = Log::new(tail.summary, Some(folder), Some(writer), keeps);
        if let Some(damage) = tail.damage {
            log.link.warn(format!("{damage}; what follows is set aside, and is read again if the source still has it"));
        }
        Ok(log)
    }

    /// Opens a recorded journal, for reading only.
    pub fn recorded(folder: &Path) -> io::Result<Log> {
        let tail = Tail::of(folder)?;
        let log = Log::new(tail.summary, Some(folder), None, false);
        lock(&log.state).failure = tail.damage.map(RunError::new);
        Ok(log)
    }

    /// Reads a journal that another run writes.
    pub fn following(journals: &Arc<dyn Journals>, rank: u16, length: u64) -> Log {
        Log { followed: Some((journals.clone(), rank)), ..Log::in_memory(length, false) }
    }

    /// Learns how far a followed journal has grown. While its writer cannot be reached, it seems to stand still.
    pub fn look_again(&self) {
        if let Some(Ok(Some(length))) = self.followed.as_ref().map(|(journals, rank)| journals.length(*rank)) {
            let state = &mut *lock(&self.state);
            state.summary.length = state.summary.length.max(length);
            state.first_unread = state.summary.length;
        }
    }

    /// Changes how the files on disk are written, if there are any.
    pub fn with_writer(&self, change: impl FnOnce(&mut SegmentWriter)) {
        if let Some(disk) = &self.disk {
            change(&mut lock(disk));
        }
    }

    fn new(summary: Summary, folder: Option<&Path>, disk: Option<SegmentWriter>, keeps: bool) -> Log {
        Log {
            link: Link::default(),
            folder: folder.map(Path::to_owned),
            followed: None,
            keeps,
            rounds: Mutex::default(),
            round_ended: Condvar::new(),
            disk: disk.map(Mutex::new),
            state: Mutex::new(LogState { first_unread: summary.length, summary, ..LogState::default() }),
            has_room: Condvar::new(),
        }
    }

    /// No run sees the entry before it is safe, so that nothing is ever written that a recovery couldn't write again.
    pub fn append(&self, entry: Entry) -> Result<(), LinkError> {
        self.append_all(vec![entry])
    }

    /// Entries that come while the disk is busy wait for the next round, which one of their threads writes for all.
    pub fn append_all(&self, entries: Vec<Entry>) -> Result<(), LinkError> {
        let Some(disk) = &self.disk else { return self.publish(entries) };
        let mut rounds = lock(&self.rounds);
        rounds.unwritten.extend(entries);
        let own = rounds.begun + 1;
        let must_wait = |rounds: &mut Rounds| rounds.ended < own && rounds.ended < rounds.begun;
        rounds = self.round_ended.wait_while(rounds, must_wait).unwrap_or_else(PoisonError::into_inner);
        if rounds.ended >= own {
            return if rounds.last_safe >= own { Ok(()) } else { Err(LinkError::Closed) };
        }
        rounds.begun = own;
        let entries = std::mem::take(&mut rounds.unwritten);
        drop(rounds);
        let has_failed = lock(&self.state).failure.is_some();
        if !has_failed && let Err(error) = lock(disk).append(&entries) {
            let folder = self.folder.as_deref().unwrap_or(Path::new("")).display();
            self.fail(RunError::io(format_args!("write the journal in {folder}"), &error));
        }
        let published = self.publish(entries);
        let mut rounds = lock(&self.rounds);
        rounds.ended = own;
        if published.is_ok() {
            rounds.last_safe = own;
        }
        drop(rounds);
        self.round_ended.notify_all();
        published
    }

    fn publish(&self, entries: Vec<Entry>) -> Result<(), LinkError> {
        let state = &mut *lock(&self.state);
        if state.failure.is_some() {
            return Err(LinkError::Closed);
        }
        for entry in entries {
            state.summary.add(&entry);
            state.bytes += entry.bytes();
            state.unread_bytes += entry.bytes();
            state.entries.push_back(Arc::new(entry));
        }
        while self.disk.is_some() && !self.keeps && state.bytes > MEMORY_BYTES && state.forget_first() {}
        state.wake();
        Ok(())
    }

    /// Runs fail with this once they have read all that came before.
    pub fn fail(&self, error: RunError) {
        let state = &mut *lock(&self.state);
        state.failure.get_or_insert(error);
        state.wake();
    }

    pub fn wake_on_news(&self, waker: &Arc<Unparker>) {
        let wakers = &mut lock(&self.state).wakers;
        wakers.retain(|waker| waker.strong_count() > 0);
        wakers.push(Arc::downgrade(waker));
    }

    pub fn get(&self, number: u64) -> Result<EntryLocation, RunError> {
        let state = &mut *lock(&self.state);
        let Some(index) = number.checked_sub(state.first()) else { return Ok(EntryLocation::Earlier) };
        let Some(entry) = state.entries.get(index as usize).cloned() else {
            return state.failure.clone().map_or(Ok(EntryLocation::NotYet), Err);
        };
        self.count_as_read(state, number, &entry);
        if !self.keeps {
            state.forget_before(number + 1);
        }
        Ok(EntryLocation::Here(entry))
    }

    /// The entries in memory from this number on, and the number of the first. They don't count as read.
    pub fn kept_from(&self, number: u64) -> (u64, Vec<Arc<Entry>>) {
        let state = lock(&self.state);
        let first = number.max(state.first());
        (first, state.entries.iter().skip((first - state.first()) as usize).cloned().collect())
    }

    /// A run has taken this entry from the disk.
    pub fn note_read(&self, number: u64, entry: &Entry) {
        self.count_as_read(&mut lock(&self.state), number, entry);
    }

    fn count_as_read(&self, state: &mut LogState, number: u64, entry: &Entry) {
        if number != state.first_unread {
            return;
        }
        if state.unread_bytes >= ROOM_BYTES {
            self.has_room.notify_all();
        }
        state.first_unread += 1;
        state.unread_bytes -= entry.bytes();
        if let Entry::Shed { records, .. } = *entry {
            state.unread_shed -= records;
        }
    }

    /// Waits until less than `room` is unread. False if there is still more after `patience`.
    pub fn await_room(&self, room: usize, patience: Duration) -> bool {
        let is_full = |state: &mut LogState| state.unread_bytes >= room;
        let waited = self.has_room.wait_timeout_while(lock(&self.state), patience, is_full);
        !is_full(&mut waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    pub fn unread_bytes(&self) -> usize {
        lock(&self.state).unread_bytes
    }

    pub fn bytes_in_memory(&self) -> usize {
        lock(&self.state).bytes
    }

    pub fn summary(&self) -> Summary {
        lock(&self.state).summary.clone()
    }

    pub fn length(&self) -> u64 {
        lock(&self.state).summary.length
    }

    /// Counts records at once, though their entry may have to wait for room.
    pub fn count_shed(&self, records: u64) {
        lock(&self.state).unread_shed += records;
    }

    pub fn unread_shed(&self) -> u64 {
        lock(&self.state).unread_shed
    }

    pub fn forget_before(&self, first_needed: u64) {
        lock(&self.state).forget_before(first_needed);
    }

    pub fn delete_before(&self, first_needed: u64) -> io::Result<()> {
        self.folder.as_deref().map_or(Ok(()), |folder| segments::delete_before(folder, first_needed))
    }
}

impl LogState {
    fn first(&self) -> u64 {
        self.summary.length - self.entries.len() as u64
    }

    fn forget_before(&mut self, first_needed: u64) {
        while self.first() < first_needed.min(self.first_unread) && self.forget_first() {}
    }

    /// Drops the oldest entry from memory, and returns false if there was none.
    fn forget_first(&mut self) -> bool {
        self.entries.pop_front().inspect(|entry| self.bytes -= entry.bytes()).is_some()
    }

    fn wake(&self) {
        self.wakers.iter().filter_map(Weak::upgrade).for_each(|waker| waker.unpark());
    }
}
