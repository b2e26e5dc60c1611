//! What other programs have answered to a run's nodes, kept beside the journals of its sources.
//!
//! The answers are appended to numbered files of checksummed frames. Memory holds only where each one is.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{self, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tempfile::TempDir;
use weir_core::{
    disk::{
        self,
        frames::{self, Frame, damaged},
        private,
    },
    fault::RunError,
    pool::lock,
};
use weir_node::Answers;

use super::{Journals, Recording, Storage};

pub const FOLDER: &str = "answers";
/// The version of the frames.
const VERSION: u32 = 2;
const FILE_BYTES: u64 = 32 << 20;
/// Only a recording keeps more files than this.
const FILES_KEPT: usize = 8;
/// A copy that follows a run can come to an event before the run has its answer, and waits for that up to this long.
const PATIENCE: Duration = Duration::from_secs(35);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// The answers of all the runs that share some journals. Nothing is opened or made until a node needs an answer.
pub struct AnswerLog {
    /// `None` if the journals are in memory. The answers then go to a temporary folder.
    folder: Option<PathBuf>,
    /// Set if the folder is only read, as a recording's or another run's is. New answers then stay here.
    unwritten: Option<Mutex<HashMap<u128, String>>>,
    /// Set if another run writes them, with whether this one follows it as it goes on.
    followed: Option<(Arc<dyn Journals>, bool)>,
    open: Mutex<Option<Files>>,
}

struct Files {
    folder: PathBuf,
    by_number: BTreeMap<u64, File>,
    /// How far each file has been read.
    read_to: HashMap<u64, u64>,
    /// By question, the number of a file and the place of a frame in it.
    places: HashMap<u128, (u64, u64)>,
    /// The file that this process appends to. It never adds to another's, which may end in half a frame.
    last: Option<(u64, u64)>,
    scratch: Option<TempDir>,
}

/// One run's use of the log.
struct Access {
    log: Arc<AnswerLog>,
    why_not_ask: Option<&'static str>,
    has_waited_in_vain: AtomicBool,
}

impl AnswerLog {
    pub fn beside(storage: &Storage) -> Arc<AnswerLog> {
        let folder = match storage {
            Storage::Memory => None,
            Storage::Disk(journals) | Storage::Recorded(journals) => Some(journals.with_file_name(FOLDER)),
            Storage::Followed { journals, .. } => Some(journals.state_folder().join(FOLDER)),
        };
        let unwritten = matches!(storage, Storage::Recorded(_) | Storage::Followed { .. }).then(Mutex::default);
        let followed =
            if let Storage::Followed { journals, waits } = storage { Some((journals.clone(), *waits)) } else { None };
        Arc::new(AnswerLog { folder, unwritten, followed, open: Mutex::default() })
    }

    /// The log as a run's nodes see it.
    pub fn access(self: &Arc<Self>, why_not_ask: Option<&'static str>) -> Arc<dyn Answers> {
        // The run that writes the folder may have gone on since it was last read.
        if self.unwritten.is_some() {
            self.catch_up();
        }
        Arc::new(Access { log: self.clone(), why_not_ask, has_waited_in_vain: false.into() })
    }

    /// Reads what another run has added, and says whether there was any.
    fn catch_up(&self) -> bool {
        self.with_files(|files| {
            let known = files.places.len();
            self.followed.iter().try_for_each(|(journals, _)| journals.fetch_answers())?;
            files.catch_up().map(|()| files.places.len() > known)
        })
    }

    /// The names of the files of answers in a state folder, relative to that.
    pub fn files_in(state: &Path) -> Vec<PathBuf> {
        let names = disk::entries(&state.join(FOLDER)).into_iter();
        names.filter_map(|path| Some(Path::new(FOLDER).join(path.file_name()?))).collect()
    }

    /// Brings a copy of the log up to date. The copy is beside the journals in this folder.
    pub fn copy_beside(&self, journals: &Path) -> io::Result<()> {
        let folder = journals.with_file_name(FOLDER);
        for (number, mut file) in lock(&self.open).iter().flat_map(|files| &files.by_number) {
            private::create_folder(&folder)?;
            let mut copy = private::options().create(true).truncate(false).open(path_of(&folder, *number))?;
            file.seek(SeekFrom::Start(copy.seek(SeekFrom::End(0))?))?;
            io::copy(&mut file, &mut copy)?;
        }
        Ok(())
    }

    /// A failure ends the run, since going on without an answer would give other results than a replay.
    fn with_files<T>(&self, job: impl FnOnce(&mut Files) -> io::Result<T>) -> T {
        let mut open = lock(&self.open);
        let files = open.take().map_or_else(|| Files::open(self.folder.as_deref()), Ok);
        let result = files.and_then(|files| job(open.insert(files)));
        drop(open);
        result.unwrap_or_else(|error| RunError::io("use the journal of answers", &error).raise())
    }
}

fn path_of(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:010}"))
}

/// A question and its answer, with the length of their frame. `None` at the end, or where a crash cut the file short.
fn read_frame(file: &mut impl io::Read) -> io::Result<Option<((u128, String), u64)>> {
    match frames::read(file, VERSION)? {
        Frame::Whole(body, length) => Ok(Some((postcard::from_bytes(&body).map_err(io::Error::other)?, length))),
        Frame::End | Frame::Torn | Frame::Damaged => Ok(None),
    }
}

impl Files {
    fn open(folder: Option<&Path>) -> io::Result<Files> {
        let scratch = folder.is_none().then(private::scratch_folder).transpose()?;
        let folder = folder.or(scratch.as_ref().map(TempDir::path)).map(Path::to_owned).unwrap_or_default();
        let (by_number, read_to, places) = Default::default();
        let mut files = Files { folder, by_number, read_to, places, last: None, scratch };
        files.catch_up().map(|()| files)
    }

    /// Notes where the answers are that have not been read yet.
    fn catch_up(&mut self) -> io::Result<()> {
        for path in disk::entries(&self.folder) {
            let Some(number) = path.file_name().and_then(|name| name.to_str()?.parse().ok()) else { continue };
            let mut file = BufReader::new(File::open(path)?);
            let place = self.read_to.entry(number).or_default();
            file.seek(SeekFrom::Start(*place))?;
            while let Some(((question, _), length)) = read_frame(&mut file)? {
                self.places.insert(question, (number, *place));
                *place += length;
            }
            self.by_number.insert(number, file.into_inner());
        }
        Ok(())
    }

    fn get(&self, question: u128) -> io::Result<Option<String>> {
        let Some((number, place)) = self.places.get(&question) else { return Ok(None) };
        let mut file = &self.by_number[number];
        file.seek(SeekFrom::Start(*place))?;
        let ((_, answer), _) = read_frame(&mut file)?.ok_or_else(|| damaged("an answer is damaged"))?;
        Ok(Some(answer))
    }

    fn append(&mut self, answers: &[(u128, String)]) -> io::Result<()> {
        let (number, length) =
            self.last.filter(|(_, length)| *length < FILE_BYTES).map_or_else(|| self.begin_file(), Ok)?;
        let mut bytes = Vec::new();
        let mut places = Vec::new();
        for answer in answers {
            places.push((answer.0, (number, length + bytes.len() as u64)));
            frames::push(answer, &mut bytes)?;
        }
        let mut file = &self.by_number[&number];
        file.seek(SeekFrom::Start(length))?;
        file.write_all(&bytes)?;
        if self.scratch.is_none() {
            file.sync_data()?;
        }
        self.last = Some((number, length + bytes.len() as u64));
        self.places.extend(places);
        Ok(())
    }

    fn begin_file(&mut self) -> io::Result<(u64, u64)> {
        self.drop_old_files()?;
        let number = self.by_number.last_key_value().map_or(1, |(last, _)| last + 1);
        let path = path_of(&self.folder, number);
        private::create_folder(&self.folder)?;
        self.by_number.insert(number, private::options().read(true).create_new(true).open(&path)?);
        disk::sync_folder_of(&path);
        disk::sync_folder_of(&self.folder);
        Ok((number, 0))
    }

    fn drop_old_files(&mut self) -> io::Result<()> {
        let bytes =
            |files: &Files| files.by_number.values().flat_map(File::metadata).map(|found| found.len()).sum::<u64>();
        while !Recording::is_in(disk::folder_of(&self.folder))
            && bytes(self) > FILES_KEPT as u64 * FILE_BYTES
            && let Some((oldest, file)) = self.by_number.pop_first()
        {
            drop(file);
            self.places.retain(|_, (number, _)| *number != oldest);
            fs::remove_file(path_of(&self.folder, oldest))?;
        }
        Ok(())
    }
}

impl Answers for Access {
    fn get(&self, question: u128) -> Option<String> {
        let unwritten = self.log.unwritten.as_ref().and_then(|unwritten| lock(unwritten).get(&question).cloned());
        unwritten.or_else(|| self.log.with_files(|files| files.get(question)))
    }

    fn keep(&self, answers: &[(u128, String)]) {
        if let Some(unwritten) = &self.log.unwritten {
            lock(unwritten).extend(answers.iter().cloned());
        } else if !answers.is_empty() {
            self.log.with_files(|files| files.append(answers));
        }
    }

    fn why_not_ask(&self) -> Option<&str> {
        self.why_not_ask
    }

    fn wait_for_more(&self, since: Instant) -> bool {
        let Some((_, true)) = &self.log.followed else { return false };
        // A pipeline that asks other questions than the run would otherwise wait in every step.
        let has_patience = since.elapsed() < PATIENCE && !self.has_waited_in_vain.load(Ordering::Relaxed);
        let has_more = self.log.catch_up();
        self.has_waited_in_vain.store(!has_patience, Ordering::Relaxed);
        if has_patience && !has_more {
            std::thread::sleep(LOOK_INTERVAL);
        }
        has_patience || has_more
    }
}
