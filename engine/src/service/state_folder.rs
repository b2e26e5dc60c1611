//! The folder of `--state`: a lock, the last two checkpoints with their records, and the journals since the older one.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io::{self, BufReader, ErrorKind, Write},
    path::{Path, PathBuf},
};

use weir_core::{
    disk::{
        self,
        frames::{Format, replace_file},
        kept, new_stream_id, private,
    },
    fault::RunError,
};

use super::{
    record_files::RecordFiles,
    recovery::{Phase, Stored},
};
use crate::{
    journal::Journal,
    runtime::{Checkpoint, SavedState},
};

const FORMAT: Format = Format { magic: b"weir state\0\0", version: 3 };
const CHECKPOINTS_KEPT: usize = 2;
/// The file with the number of the newest checkpoint, which shows when checkpoints have gone missing.
const LAST_CHECKPOINT: &str = "last-checkpoint";

/// A folder in which a run keeps its state. No other run can have it at the same time.
#[derive(Debug)]
pub struct StateFolder {
    path: PathBuf,
    records: RefCell<RecordFiles>,
    /// The files of records that the history needs.
    pub(super) kept_records: BTreeSet<u64>,
    /// The system releases it however the process ends.
    _lock: File,
}

/// Makes the folder if need be, and locks it. `None` if another process has it.
pub(super) fn lock_folder(path: &Path) -> io::Result<Option<File>> {
    private::create_folder(path)?;
    // Windows locks no handle that is open only for appending.
    let lock = private::options().create(true).truncate(false).open(path.join("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Reads a checkpoint without its records.
fn read_checkpoint(path: &Path) -> io::Result<Stored> {
    FORMAT.decode(&mut BufReader::new(File::open(path)?), Stored::decode)
}

/// The newest first.
fn checkpoints_in(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let number = entry.file_name().to_str().and_then(|name| name.strip_prefix("checkpoint-")?.parse().ok());
        found.extend(number.map(|number: u64| (number, entry.path())));
    }
    found.sort_by(|a, b| b.cmp(a));
    Ok(found)
}

/// The newest checkpoint that can be read, without its records. It needs no lock.
pub fn newest_checkpoint(folder: &Path) -> Result<(PathBuf, Stored), RunError> {
    let mut failure = RunError::new(format!("{} is no state folder, or has no checkpoint yet", folder.display()));
    for (_, path) in checkpoints_in(folder).unwrap_or_default() {
        match read_checkpoint(&path) {
            Ok(stored) => return Ok((path, stored)),
            Err(error) => failure = RunError::io(format_args!("read {}", path.display()), &error),
        }
    }
    Err(failure)
}

#[doc(hidden)]
/// Waits for a state folder that another run has, and meanwhile reads and checks each of that run's checkpoints. So
/// taking over costs only what has changed since the last, however large the state is.
#[derive(Debug)]
pub struct Standby {
    path: PathBuf,
    records: RecordFiles,
    /// The checkpoint that was read last, as [`LAST_CHECKPOINT`] names it.
    followed: Option<String>,
}

impl Standby {
    pub fn new(path: &Path) -> Standby {
        Standby { path: path.to_owned(), records: RecordFiles::of(path), followed: None }
    }

    /// The folder, once the other run has let go of it.
    pub fn take_over(&mut self) -> Result<Option<StateFolder>, RunError> {
        if let Some(mut folder) = StateFolder::claim(&self.path)? {
            std::mem::swap(folder.records.get_mut(), &mut self.records);
            return Ok(Some(folder));
        }
        let newest = fs::read_to_string(self.path.join(LAST_CHECKPOINT)).ok();
        if std::mem::replace(&mut self.followed, newest.clone()) != newest {
            // One that cannot be read now is looked at again when its turn has come.
            _ = newest_checkpoint(&self.path).map(|(_, stored)| self.records.open(stored.nodes.segments()));
        }
        Ok(None)
    }
}

impl StateFolder {
    /// Makes the folder if need be. `None` while another run has it.
    pub fn claim(path: impl AsRef<Path>) -> Result<Option<StateFolder>, RunError> {
        let path = path.as_ref().to_owned();
        let lock = lock_folder(&path).map_err(|error| RunError::io(format_args!("use {}", path.display()), &error))?;
        let Some(folder) = lock.map(|lock| StateFolder {
            records: RecordFiles::of(&path).into(),
            kept_records: crate::history::kept_records(&path),
            path,
            _lock: lock,
        }) else {
            return Ok(None);
        };
        // With its name, the folder is known for what it is to any pattern that reaches into it.
        folder.stream_id().map(|_| Some(folder))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn failure(&self, action: &str, error: &io::Error) -> RunError {
        RunError::io(format_args!("{action} in {}", self.path.display()), error)
    }

    /// The same for every run in this folder.
    pub(super) fn stream_id(&self) -> Result<String, RunError> {
        let path = self.path.join("stream");
        let id = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let id = new_stream_id();
                replace_file(&path, id.as_bytes()).map(|()| id)
            }
            Ok(id) if id.trim().is_empty() || !id.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Err(io::Error::other("its file `stream` is damaged, or is not Weir's"))
            }
            read => read,
        };
        id.map(|id| id.trim().to_owned()).map_err(|error| self.failure("name the run", &error))
    }

    fn last_checkpoint(&self) -> Option<u64> {
        // One that a power cut has emptied still says that there was a checkpoint.
        fs::read_to_string(self.path.join(LAST_CHECKPOINT)).ok().map(|number| number.trim().parse().unwrap_or(0))
    }

    /// Whether its checkpoints are all from the first release, which didn't note their numbers.
    pub(super) fn is_of_first_format(&self) -> bool {
        self.last_checkpoint().is_none()
    }

    /// Fails if all checkpoints are gone, as starting again would repeat what has been written.
    fn check_none_is_missing(&self, newest: Option<u64>, warn: &mut impl FnMut(String)) -> Result<(), RunError> {
        let folder = self.path.display();
        match (newest, self.last_checkpoint()) {
            (None, Some(_)) => {
                let why =
                    format!("the checkpoints in {folder} are missing; restore them, or remove {folder} to start again");
                return Err(RunError::new(why));
            }
            (None, None) if Journal::any_in(&self.path.join("sources")) => {
                warn(format!("{folder} has a journal and no checkpoint, so all of the journal goes through again"));
            }
            (Some(newest), Some(last)) if newest < last => {
                warn(format!("the newest checkpoint in {folder} is missing; going on from the one before it"));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_own(&self, entry: &Path) -> bool {
        let is_own_name = |path: &PathBuf| path.strip_prefix(&self.path).is_ok_and(kept::is_own_name);
        if entry.is_dir() { disk::entries(entry).iter().all(is_own_name) } else { is_own_name(&entry.to_owned()) }
    }

    /// The newest checkpoint that is sound. Those after it are set aside, and `warn` is told.
    pub(super) fn load(&self, mut warn: impl FnMut(String)) -> Result<Option<Stored>, RunError> {
        let mut damaged: Vec<(PathBuf, io::Error)> = Vec::new();
        let checkpoints = checkpoints_in(&self.path).map_err(|error| self.failure("find the checkpoints", &error))?;
        self.check_none_is_missing(checkpoints.first().map(|(number, _)| *number), &mut warn)?;
        // The first release left its files open to others. A folder that the user shares with Weir is not Weir's to close.
        if self.is_of_first_format() && disk::entries(&self.path).iter().all(|entry| self.is_own(entry)) {
            private::close_folder(&self.path);
        }
        for (_, path) in checkpoints {
            let with_records =
                |stored: Stored| self.records.borrow_mut().open(stored.nodes.segments()).map(|()| stored);
            match read_checkpoint(&path).and_then(with_records) {
                Ok(sound) => {
                    for (path, why) in damaged {
                        warn(format!("{} is damaged ({why}); going on from the checkpoint before it", path.display()));
                        let aside = fs::rename(&path, path.with_added_extension("damaged"));
                        aside.map_err(|error| self.failure("set a checkpoint aside", &error))?;
                    }
                    return Ok(Some(sound));
                }
                Err(error) if error.kind() == ErrorKind::InvalidData => damaged.push((path, error)),
                Err(error) => return Err(RunError::io(format_args!("read {}", path.display()), &error)),
            }
        }
        let Some((path, why)) = damaged.first() else { return Ok(None) };
        let folder = self.path.display();
        Err(RunError::new(format!(
            "{} is damaged ({why}), and no checkpoint before it is sound; remove {folder} to start again",
            path.display()
        )))
    }

    /// Empties one node's state, so that the next run starts it afresh. `warn` is told of damaged checkpoints.
    pub fn reset_node(&mut self, id: &str, warn: impl FnMut(String)) -> Result<(), RunError> {
        let folder = self.path.display().to_string();
        if self.is_of_first_format() {
            return Err(RunError::new(format!("run the pipeline on {folder} once with this Weir first")));
        }
        let mut stored = self.load(warn)?.ok_or_else(|| RunError::new(format!("{folder} has no checkpoint")))?;
        if stored.about.epochs > 0 {
            return Err(RunError::new("this state belongs to a recording, whose replay would no longer match the run"));
        }
        let mut checkpoint = Checkpoint(stored.nodes);
        if !checkpoint.start_afresh(id) {
            let stateful = checkpoint.0.nodes.iter().filter(|node| matches!(node.state, SavedState::Operator(_)));
            let ids: Vec<String> = stateful.map(|node| format!("`{}`", node.id)).collect();
            let others =
                if ids.is_empty() { String::new() } else { format!("; those with state are {}", ids.join(", ")) };
            return Err(RunError::new(format!("there is no node `{id}` with state{others}")));
        }
        stored.nodes = checkpoint.0;
        if stored.phase == Phase::Running {
            // What a crash has cut off will come out differently now, just as after an edit.
            stored.about.digest = 0;
        }
        // Twice, so that falling back from a damaged checkpoint never brings the state back.
        self.store(&stored).and_then(|()| self.store(&stored))
    }

    pub(super) fn store(&mut self, checkpoint: &Stored) -> Result<(), RunError> {
        let segments: Vec<_> = checkpoint.nodes.segments().collect();
        let mut store = || {
            self.records.get_mut().write(&segments)?;
            let earlier = checkpoints_in(&self.path)?;
            let number = earlier.first().map_or(1, |(number, _)| number + 1);
            replace_file(&self.path.join(format!("checkpoint-{number:010}")), &FORMAT.encode(checkpoint)?)?;
            let mut last = private::options().create(true).truncate(false).open(self.path.join(LAST_CHECKPOINT))?;
            last.write_all(format!("{number:010}\n").as_bytes())?;
            earlier.iter().skip(CHECKPOINTS_KEPT - 1).try_for_each(|(_, path)| fs::remove_file(path))
        };
        store().map_err(|error| self.failure("write a checkpoint", &error))?;
        self.records.get_mut().delete_unneeded(&segments, &self.kept_records);
        Ok(())
    }
}
