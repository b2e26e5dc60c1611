//! The journals and connectors of a pipeline's live sources. They outlast its runs, so a reload or a seek drops nothing.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering},
    },
};

use crossbeam::sync::Unparker;
use weir_core::{disk::escape_node_id, fault::RunError, pool::lock};
use weir_node::{Edge, Entry};

use super::{
    Journal, Journals,
    gate::OpenGate,
    log::Log,
    segments::{SEGMENT_BYTES, SegmentWriter},
    tape::{Reach, Tape, TapePosition},
};

/// Where journals are.
#[derive(Clone, Debug)]
pub enum Storage {
    Memory,
    /// Each journal is in a folder inside this one.
    Disk(PathBuf),
    /// Each journal is in a folder inside this one, and is only read.
    Recorded(PathBuf),
    /// Another run writes them, and they are only read. A run that `waits` goes on as they grow.
    Followed {
        journals: Arc<dyn Journals>,
        waits: bool,
    },
}

/// Tells a source from all others of its run, also from an earlier one with the same id.
#[derive(Clone, Copy)]
pub struct SourceName<'a> {
    pub id: &'a str,
    pub rank: u16,
    /// The rank that it had when its journal was written, if that is known.
    pub recorded_rank: Option<u16>,
    /// The hash of the source's settings. When it changes, the connector is restarted.
    pub meaning: u64,
}

pub struct Streams {
    pub answers: Arc<super::answers::AnswerLog>,
    storage: Storage,
    id: String,
    keeps: bool,
    is_patient: AtomicBool,
    is_guest: AtomicBool,
    is_closed: AtomicBool,
    file_bytes: AtomicU64,
    /// The stream of each source, by the source's rank.
    open: Mutex<HashMap<u16, Stream>>,
}

struct Stream {
    source: String,
    log: Arc<Log>,
    others: Arc<AtomicI64>,
    gate: Option<(u64, OpenGate)>,
}

impl SourceName<'_> {
    pub(super) fn folder_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{}", self.rank, self.spelled()))
    }

    /// An edited pipeline may rank its sources differently from the one that was recorded.
    fn recorded_folder_in(&self, folder: &Path) -> Option<PathBuf> {
        let is_own = |path: &PathBuf| {
            let name = path.file_name().and_then(|name| name.to_str()?.split_once('-'));
            name.is_some_and(|(_, id)| id == self.spelled())
        };
        let others = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let by_rank = || Journal::find(folder, self.recorded_rank?).map(|journal| journal.0);
        Some(self.folder_in(folder))
            .filter(|exact| exact.is_dir())
            .or_else(by_rank)
            .or_else(|| others.filter(is_own).min())
    }

    fn spelled(&self) -> String {
        escape_node_id(self.id).chars().take(200).collect()
    }
}

impl Streams {
    /// With `keeps`, entries stay in memory after they are read, for a debugger or for rebuilding a node.
    pub fn new(storage: Storage, id: String, keeps: bool) -> Arc<Streams> {
        Arc::new(Streams {
            answers: super::answers::AnswerLog::beside(&storage),
            storage,
            id,
            keeps,
            is_patient: false.into(),
            is_guest: false.into(),
            is_closed: false.into(),
            file_bytes: SEGMENT_BYTES.into(),
            open: Mutex::default(),
        })
    }

    /// Connectors started from now on never fail the run: an edit that is wrong can be put right by the next.
    pub fn be_patient(&self) {
        self.is_patient.store(true, Ordering::Relaxed);
    }

    /// Connectors started from now on take nothing from other runs: see [`weir_node::Inlet::is_guest`].
    pub fn be_guest(&self) {
        self.is_guest.store(true, Ordering::Relaxed);
    }

    /// Reads a source's journal. A run that reads [`Reach::Onwards`] has the source connect.
    pub fn tape(
        &self,
        name: SourceName<'_>,
        edge: &Edge,
        from: TapePosition,
        reach: Reach,
        waker: Unparker,
    ) -> Result<Tape, RunError> {
        let mut open = lock(&self.open);
        let stream = match open.remove(&name.rank) {
            Some(stream) => stream,
            None => Stream {
                source: name.id.to_owned(),
                log: Arc::new(self.log(name, from)?),
                others: Arc::new(i64::MIN.into()),
                gate: None,
            },
        };
        let stream = open.entry(name.rank).or_insert(stream);
        stream.log.look_again();
        if from.entries > stream.log.length() {
            return Err(RunError::new("its journal ends before the checkpoint, so part of the journal is lost"));
        }
        let reach = match (&self.storage, reach) {
            // Read without a limit, rather than up to the journal's length, so that damage at its end is reported.
            (Storage::Recorded(_), Reach::Onwards | Reach::SoFar) => Reach::Entries(u64::MAX),
            (Storage::Followed { waits: false, .. }, Reach::Onwards) => Reach::SoFar,
            _ => reach,
        };
        let is_current = stream.gate.as_ref().is_some_and(|(meaning, _)| *meaning == name.meaning);
        if reach == Reach::Onwards {
            name.id.clone_into(&mut stream.source);
        }
        if reach == Reach::Onwards
            && !is_current
            && !matches!(self.storage, Storage::Followed { .. })
            && !self.is_closed.load(Ordering::SeqCst)
            && !stream.log.summary().has_ended
        {
            // The old one goes first, as both may want the same port.
            stream.gate = None;
            let id = format!("{}-{}", self.id, name.rank);
            let is_patient = self.is_patient.load(Ordering::Relaxed);
            let is_guest = self.is_guest.load(Ordering::Relaxed);
            let gate = OpenGate::start(edge, stream.log.clone(), id, stream.others.clone(), is_patient, is_guest)?;
            stream.gate = Some((name.meaning, gate));
        }
        Ok(Tape::new(stream.log.clone(), stream.others.clone(), from, reach, waker))
    }

    fn log(&self, name: SourceName<'_>, from: TapePosition) -> Result<Log, RunError> {
        let opened = match &self.storage {
            Storage::Memory => Ok(Log::in_memory(from.entries, self.keeps)),
            Storage::Disk(folder) => {
                // The journal of a source that has been renamed keeps its old name.
                let found = Journal::find(folder, name.rank).map(|journal| journal.0);
                let file_bytes = self.file_bytes.load(Ordering::Relaxed);
                Log::on_disk(&found.unwrap_or_else(|| name.folder_in(folder)), self.keeps)
                    .inspect(|log| log.with_writer(|writer| writer.file_bytes = file_bytes))
            }
            Storage::Followed { journals, .. } => {
                let rank = name.recorded_rank.unwrap_or(name.rank);
                journals.length(rank).map(|length| match length {
                    Some(length) => Log::following(journals, rank, length),
                    // The other run has no such source, so it gives nothing.
                    None => {
                        let log = Log::in_memory(0, true);
                        _ = log.append(Entry::End);
                        log
                    }
                })
            }
            Storage::Recorded(folder) => {
                let missing = || RunError::new("the recording has no live source with this id");
                Log::recorded(&name.recorded_folder_in(folder).ok_or_else(missing)?)
            }
        };
        opened.map_err(|error| RunError::io("open the journal", &error))
    }

    /// Closes the connectors of the sources that are not `wanted`, by rank. Their journals can still be read.
    pub fn close_unless(&self, wanted: impl Fn(u16) -> bool) {
        let mut open = lock(&self.open);
        let unwanted = open.iter_mut().filter(|(rank, _)| !wanted(**rank));
        let mut gates: Vec<OpenGate> = unwanted.filter_map(|(_, stream)| Some(stream.gate.take()?.1)).collect();
        gates.iter_mut().for_each(OpenGate::begin_closing);
    }

    /// Closes every connector, and starts none again.
    pub fn close_for_good(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.close_unless(|_| false);
    }

    /// Each journal, with its source's rank and id.
    pub(super) fn logs(&self) -> Vec<(u16, String, Arc<Log>)> {
        lock(&self.open).iter().map(|(rank, stream)| (*rank, stream.source.clone(), stream.log.clone())).collect()
    }

    /// Closes every connector, and has every source let out what it holds back, as no later run will.
    pub fn stop_for_good(&self) {
        self.close_for_good();
        if !matches!(self.storage, Storage::Recorded(_)) {
            // A journal that cannot be written has failed the run already.
            lock(&self.open).values().for_each(|stream| _ = stream.log.append(Entry::Stop));
        }
    }

    /// Writes to a source's journal in place of its connector.
    #[cfg(test)]
    pub fn append(&self, rank: u16, entry: Entry) {
        lock(&self.open)[&rank].log.append(entry).unwrap();
    }

    pub fn bytes_in_memory(&self) -> usize {
        lock(&self.open).values().map(|stream| stream.log.bytes_in_memory()).sum()
    }

    /// How much has been received that no run has read.
    pub fn unread_bytes(&self) -> usize {
        lock(&self.open).values().map(|stream| stream.log.unread_bytes()).sum()
    }

    /// Makes the files of the journals that are opened from now on smaller than usual, so that less goes at a time.
    pub fn limit_files_to(&self, bytes: u64) {
        self.file_bytes.fetch_min(bytes, Ordering::Relaxed);
    }

    /// Has each journal on disk begin a new file, so that what it has so far can be compressed and deleted.
    pub fn end_files(&self) {
        self.logs().iter().for_each(|(.., log)| log.with_writer(SegmentWriter::end_file));
    }

    /// Adds an entry that means nothing to a source's journal, and gives the journal's length with it. `None` if the
    /// journal has ended or cannot be written.
    pub fn add_probe(&self, rank: u16) -> Option<u64> {
        let log = lock(&self.open).get(&rank)?.log.clone();
        let nothing = Entry::Shed { records: 0, cursors: Default::default() };
        (!log.summary().has_ended && log.append(nothing).is_ok()).then(|| log.length())
    }

    /// Frees the memory of a source's entries before this one.
    pub fn forget_before(&self, rank: u16, entry: u64) {
        lock(&self.open).get(&rank).into_iter().for_each(|stream| stream.log.forget_before(entry));
    }

    /// Deletes from the disk a source's entries before this one.
    pub fn delete_before(&self, rank: u16, entry: u64) -> Result<(), RunError> {
        let deleted = lock(&self.open).get(&rank).map_or(Ok(()), |stream| stream.log.delete_before(entry));
        deleted.map_err(|error| RunError::io("delete an old part of the journal", &error))
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.close_for_good();
    }
}
