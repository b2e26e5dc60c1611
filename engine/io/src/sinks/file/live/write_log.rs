//! A sink's notes, in the state folder, of what it has written since the last checkpoints.
//!
//! They are the proof that a recovery needs before it cuts a file back. They also tell it which events went into a file
//! that has since been rotated away, and so must not be written again.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weir_core::disk::{
    self,
    frames::{self, Format, Frame},
    private,
};
use weir_node::SinkContext;
use xxhash_rust::xxh3::xxh3_64;

use super::ledger::Anchor;
use crate::sinks::file::parts::Part;

const FORMAT: Format = Format { magic: b"weir written", version: 2 };
const PREFIX: &str = "written-";
/// How many checkpoints back the log must reach. A recovery may have to start from the checkpoint before the last,
/// while a third is being taken.
const CHECKPOINTS_COVERED: usize = 3;
const OPENING_BYTES: usize = 32;

/// The numbers of the events in one write, and the state of their part once they are in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub part: Part,
    pub events: Range<u64>,
}

/// The bytes of one write to a text file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub file_id: u64,
    pub anchor: Anchor,
    /// The first write after a file is opened is synced before it counts as done, so no power cut takes it.
    pub is_first: bool,
    pub bytes: Range<u64>,
    pub hash: u64,
    /// The first few bytes of the write, by which a write that was cut short is recognised.
    pub opening: Vec<u8>,
}

impl Stretch {
    pub fn of(bytes: &[u8], offset: u64, file_id: u64, anchor: Anchor, is_first: bool) -> Stretch {
        let opening = bytes[..bytes.len().min(OPENING_BYTES)].to_vec();
        Stretch { file_id, anchor, is_first, bytes: offset..offset + bytes.len() as u64, hash: xxh3_64(bytes), opening }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Note {
    /// A write is about to be made. It is logged beforehand, so that there is proof even if the process is killed
    /// during it.
    Writing(Progress, Stretch),
    /// The write of the note before has succeeded.
    Written,
    /// A recovery is about to take back the writes from this event on.
    TakingBack(u64),
    /// A Parquet part is in its place.
    Published(Progress),
}

/// What the notes say of one write.
pub struct LoggedWrite {
    pub progress: Progress,
    /// The bytes that were written, or `None` for a Parquet part.
    pub stretch: Option<Stretch>,
    pub is_done: bool,
    /// Whether its numbers stand for the same events as this run's.
    pub is_of_this_stream: bool,
}

/// A file sink's write-ahead log. It records nothing in a run without state.
#[derive(Default)]
pub struct WriteLog {
    folder: Option<PathBuf>,
    stream_id: String,
    /// The current file of the log. Each checkpoint begins a new one, called a page.
    page: Option<File>,
    next_page: u64,
    /// The first page after each of the latest checkpoints of this run.
    checkpoints: VecDeque<u64>,
    first_page: u64,
}

fn path_of(folder: &Path, page: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{page}"))
}

impl WriteLog {
    /// Opens the log, and also returns the writes that earlier runs recorded in it, oldest first.
    pub fn open(cx: &SinkContext, keeps_notes: bool) -> io::Result<(WriteLog, Vec<LoggedWrite>)> {
        let folder = cx.folder.path().filter(|_| cx.is_durable);
        let paths = folder.iter().flat_map(|folder| disk::entries(folder));
        let mut pages: Vec<(u64, PathBuf)> = paths
            .filter_map(|path| Some((path.file_name()?.to_str()?.strip_prefix(PREFIX)?.parse().ok()?, path)))
            .collect();
        pages.sort();
        let mut writes = Vec::new();
        for (_, path) in &pages {
            if keeps_notes { read(path, &cx.stream_id, &mut writes)? } else { fs::remove_file(path)? }
        }
        let write_log = WriteLog {
            folder,
            stream_id: cx.stream_id.clone(),
            page: None,
            next_page: pages.last().map_or(0, |(page, _)| page + 1),
            checkpoints: VecDeque::new(),
            first_page: pages.first().map_or(0, |(page, _)| *page),
        };
        Ok((write_log, writes))
    }

    pub fn is_kept(&self) -> bool {
        self.folder.is_some()
    }

    /// The note outlasts the process at once, but a power cut only after [`WriteLog::sync`].
    pub fn note(&mut self, note: &Note) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let mut bytes = Vec::new();
        // After a failure the page may end in half a note, so it is given up.
        let mut page = match self.page.take() {
            Some(page) => page,
            None => {
                private::create_folder(folder)?;
                bytes = FORMAT.encode(&self.stream_id)?;
                self.next_page += 1;
                private::create_file(&path_of(folder, self.next_page - 1))?
            }
        };
        frames::push(note, &mut bytes)?;
        page.write_all(&bytes)?;
        self.page = Some(page);
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.page.as_ref().map_or(Ok(()), File::sync_data)
    }

    /// Closes its file. The next note begins another.
    pub fn rest(&mut self) -> io::Result<()> {
        self.sync().map(|()| self.page = None)
    }

    /// Says that a checkpoint is being taken, and deletes the pages that no recovery can need.
    pub fn turn_page(&mut self) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        self.page = None;
        self.checkpoints.push_back(self.next_page);
        if self.checkpoints.len() < CHECKPOINTS_COVERED {
            return Ok(());
        }
        let needed = self.checkpoints.pop_front().unwrap_or_default();
        for page in std::mem::replace(&mut self.first_page, needed)..needed {
            match fs::remove_file(path_of(folder, page)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Adds a page's writes. What cannot be read proves nothing, so it is left out.
fn read(path: &Path, stream_id: &str, writes: &mut Vec<LoggedWrite>) -> io::Result<()> {
    let mut file = BufReader::new(File::open(path)?);
    let is_of_this_stream = match FORMAT.decode(&mut file, |_, body| postcard::from_bytes::<String>(body)) {
        Ok(found) => found == stream_id,
        Err(error) if error.kind() == ErrorKind::InvalidData => return Ok(()),
        Err(error) => return Err(error),
    };
    let first = writes.len();
    while let Frame::Whole(body, _) = frames::read(&mut file, FORMAT.version)?
        && let Ok(note) = postcard::from_bytes(&body)
    {
        match note {
            Note::Writing(progress, stretch) => {
                writes.push(LoggedWrite { progress, stretch: Some(stretch), is_done: false, is_of_this_stream });
            }
            Note::Written => writes[first..].last_mut().into_iter().for_each(|last| last.is_done = true),
            Note::TakingBack(from) => {
                let undone = writes.iter_mut().filter(|write| write.progress.events.start >= from);
                undone.for_each(|write| write.is_done = false);
            }
            Note::Published(progress) => {
                writes.push(LoggedWrite { progress, stretch: None, is_done: true, is_of_this_stream });
            }
        }
    }
    Ok(())
}
