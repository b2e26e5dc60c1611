//! One or more files, with all that must be known about them before a run.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use weir_core::{
    event::{Schema, Type, Value, time_text::Calendar},
    pool::Pool,
};

use super::{
    DecimalMark, Decoder, Diagnostic, Guess, Position, ReadOptions, ShareRead, Span, chunks::Chunks, gathering,
    input::Input, layout::Layout, stamps::Timing, survey::Summary,
};

/// How much of the files is read beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the start of each file is read, which is enough to detect its layout.
    Head,
    /// The start of each large file is surveyed, and the rest is left to the run. See [`Guess`].
    Sample,
    Whole,
}

pub struct Dataset {
    pub schema: Arc<Schema>,
    pub files: Vec<DataFile>,
    pub warnings: Vec<Diagnostic>,
}

pub struct DataFile {
    /// The path of the file, or of the archive that holds it.
    pub path: PathBuf,
    /// The name to use for the file in messages.
    pub name: String,
    pub(super) input: Input,
    pub size: u64,
    pub layout: Layout,
    pub timing: Timing,
    /// The calendar as the earlier files have left it, from which this file's incomplete times are completed.
    pub calendar: Calendar,
    /// What the file holds, if it was read whole.
    pub summary: Option<Summary>,
    /// What its start suggests, if only that was surveyed.
    pub guess: Option<Arc<Guess>>,
    pub(super) marks: Vec<DecimalMark>,
    /// The types that a survey has found in a table's cells, as opposed to those that were given.
    pub(super) surveyed_types: foldhash::HashMap<String, Type>,
    /// The values that all its events get from its name, each with the index of its field.
    pub(super) labels: Vec<(usize, Value<'static>)>,
}

impl DataFile {
    /// The times of the events that were read beforehand, which are all of them unless the file has a guess.
    pub fn known_span(&self) -> Option<Span> {
        self.summary.as_ref().map_or_else(|| self.guess.as_ref()?.span, |summary| summary.span)
    }

    /// The file's chunks from a position on.
    pub fn open(&self, chunk_bytes: usize, from: Position) -> io::Result<(Box<dyn Chunks>, ShareRead)> {
        self.layout.open(&self.input, chunk_bytes, from)
    }
}

type SurveyResult = Result<Arc<Dataset>, Diagnostic>;

/// A cache of whole surveys, with the most recently used last. The studio checks a pipeline on every edit, and must not read
/// its files again each time.
static SURVEYED: Mutex<Vec<(String, SurveyResult)>> = Mutex::new(Vec::new());
const SURVEYS_KEPT: usize = 32;
/// Smaller files are not cached: they take no time to read, and can change within one tick of the file system's clock.
const SMALLEST_KEPT_BYTES: u64 = 256 << 10;

impl Dataset {
    pub fn of(paths: &[PathBuf], options: &ReadOptions, depth: Depth, pool: &Pool) -> Result<Arc<Dataset>, Diagnostic> {
        Dataset::named(paths, &vec![String::new(); paths.len()], options, depth, pool)
    }

    /// `names` are the paths as the user wrote them, in which folders such as `site=north` give fields.
    pub fn named(
        paths: &[PathBuf],
        names: &[String],
        options: &ReadOptions,
        depth: Depth,
        pool: &Pool,
    ) -> Result<Arc<Dataset>, Diagnostic> {
        let mut stamps = Vec::new();
        for (file, path) in paths.iter().enumerate() {
            stamps.push(size_and_age(path).map_err(|remark| Diagnostic { file, ..remark })?);
        }
        let read = || gathering::dataset(paths, names, options, depth, pool).map(Arc::new);
        if depth == Depth::Head || stamps.iter().map(|(size, _)| size).sum::<u64>() < SMALLEST_KEPT_BYTES {
            return read();
        }
        let key = format!("{paths:?} {names:?} {stamps:?} {options:?}");
        let surveyed = || SURVEYED.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = surveyed().iter().find(|(known, _)| *known == key).map(|(_, dataset)| dataset.clone());
        let dataset = kept.unwrap_or_else(read);
        if dataset.as_ref().is_ok_and(|dataset| dataset.is_guessed()) {
            return dataset;
        }
        // A file that couldn't be read may become readable without changing.
        if !dataset.as_ref().is_err_and(|remark| remark.setting == "path") {
            let mut surveyed = surveyed();
            surveyed.retain(|(known, _)| *known != key);
            surveyed.push((key, dataset.clone()));
            let surplus = surveyed.len().saturating_sub(SURVEYS_KEPT);
            surveyed.drain(..surplus);
        }
        dataset
    }

    /// Whether a run must find out if the start of a file was a true guide to the rest.
    pub fn is_guessed(&self) -> bool {
        self.files.iter().any(|file| file.guess.is_some())
    }

    pub fn has_time(&self) -> bool {
        self.files.iter().any(|file| !file.timing.fields.is_empty())
    }

    pub fn decoder(&self, file: &DataFile) -> Decoder {
        Decoder::new(file, &self.schema)
    }
}

fn size_and_age(path: &Path) -> Result<(u64, Option<std::time::SystemTime>), Diagnostic> {
    let metadata = fs::metadata(path)?;
    let refuse = |what: &str, help: &str| Err(Diagnostic::new("path", what).with_help(help.to_owned()));
    if metadata.is_dir() {
        refuse(
            "this is a folder",
            "to read the files in it, end the path with `/*`, or with `/**/*` for its folders too",
        )
    } else if !metadata.is_file() {
        refuse("this is a pipe or a device", "a `stdin` source reads a pipe")
    } else {
        Ok((metadata.len(), metadata.modified().ok()))
    }
}
