//! A recording's table of contents: which pipelines ran, on which files, and from where to where.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weir_core::disk::frames::{damaged, replace_file};
use weir_core::event::Key;

use super::Storage;
use crate::history::History;

const VERSION: u32 = 2;
const CONTENTS: &str = "recording.json";
/// A copy of the last pipeline. Opening it opens the recording.
pub const RECORDED_PIPELINE: &str = "pipeline.weir.yaml";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    weir_recording: u32,
    #[serde(skip)]
    pub folder: PathBuf,
    pub stream_id: String,
    /// One epoch for the start of the run, and one more for each reload.
    pub epochs: Vec<Epoch>,
    /// Where in the recording the checkpoint is that it begins with, if it was cut out of a longer run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<PathBuf>,
    /// Set if it stands for one edition of a state folder's history, which has this number.
    #[serde(skip)]
    pub kept: Option<(History, u64)>,
}

/// A stretch of a run with one pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Epoch {
    pub pipeline: String,
    pub params: Vec<(String, String)>,
    /// Each sub-pipeline's text, by its node.
    pub sub_pipelines: BTreeMap<String, String>,
    /// For each node that reads a file: the path that it was given, and where in the recording the file's copy is.
    pub files: BTreeMap<String, (String, PathBuf)>,
    /// For each node that queries a database: where in the recording the answer is.
    pub tables: BTreeMap<String, PathBuf>,
    /// Where this epoch gave way to the next one, or was stopped. `None` if it finished or was killed.
    pub ended_at: Option<Marks>,
    /// Each source's rank, which names its journal, by its id. Format 1 has none.
    #[serde(default)]
    pub ranks: BTreeMap<String, u16>,
    /// How it took over from the epoch before it. `None` in the first, and in those written in format 1.
    #[serde(default)]
    pub edit: Option<RecordedEdit>,
}

/// All about an edit that a replay cannot work out from the two pipelines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedEdit {
    /// Where in the journals the nodes were rebuilt from, encoded. `None` if nothing was replayed.
    pub history: Option<String>,
    /// Whether it was made at a restart on a checkpoint of format 1 or 2, which tells less about each node.
    pub follows_old_checkpoint: bool,
}

/// The position of each source, by its id.
pub type Marks = BTreeMap<String, Mark>;

/// Where one source stands between two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The last key that its part has handled.
    pub through: Key,
    /// How many entries of its journal it has read, which may be further.
    pub entries: u64,
}

impl Recording {
    pub fn new(folder: &Path, stream_id: String) -> Recording {
        Recording {
            weir_recording: VERSION,
            folder: folder.to_owned(),
            stream_id,
            epochs: Vec::new(),
            origin: None,
            kept: None,
        }
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(CONTENTS).is_file()
    }

    pub fn read(folder: &Path) -> io::Result<Recording> {
        if !Recording::is_in(folder) {
            return Err(io::Error::other(format!("it has no {CONTENTS}, so it is not a recording")));
        }
        let wrong = |error: serde_json::Error| damaged(format!("{CONTENTS} is damaged: {error}"));
        let contents: serde_json::Value = serde_json::from_slice(&fs::read(folder.join(CONTENTS))?).map_err(wrong)?;
        if let Some(newer) = contents["weir_recording"].as_u64().filter(|version| *version > VERSION.into()) {
            let why = format!("it is in format {newer}, and this Weir reads format {VERSION}; install a newer Weir");
            return Err(io::Error::other(why));
        }
        let read: Recording = serde_json::from_value(contents).map_err(wrong)?;
        let recording = Recording { weir_recording: VERSION, folder: folder.to_owned(), ..read };
        if recording.epochs.is_empty() {
            return Err(damaged(format!("{CONTENTS} lists no pipeline")));
        }
        Ok(recording)
    }

    pub fn write(&self) -> io::Result<()> {
        replace_file(&self.folder.join(CONTENTS), &serde_json::to_vec_pretty(self)?)?;
        let last = self.epochs.last().map_or("", |epoch| &epoch.pipeline);
        replace_file(&self.folder.join(RECORDED_PIPELINE), last.as_bytes())
    }

    /// Where a replay finds the journals.
    pub fn storage(&self) -> Storage {
        self.kept.as_ref().map_or_else(|| Storage::Recorded(self.journals()), |(history, _)| history.storage(false))
    }

    /// Whether it comes from a state folder, and so may be read far from the environment that the run had.
    pub fn is_from_history(&self) -> bool {
        self.kept.is_some() || self.origin.is_some()
    }

    pub fn journals(&self) -> PathBuf {
        self.folder.join("sources")
    }
}
