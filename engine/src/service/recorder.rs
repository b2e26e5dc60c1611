//! Writes a recording: each pipeline that ran, and a copy of every file that it read. Sources add their own journals.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use weir_core::{
    disk::{self, kept::is_own_name, private},
    fault::RunError,
};
use weir_node::Location;
use xxhash_rust::xxh3::xxh3_64;

use super::{identity::stamps_of, state_folder::lock_folder};
use crate::{
    journal::{Epoch, Marks, RecordedEdit, Recording, Storage},
    plan::{LoadedFrom, Pipeline, Plan, Portion},
    runtime::InputHistory,
};

pub struct Recorder {
    recording: Recording,
    _lock: File,
}

/// How a pipeline came to run.
#[derive(Clone, Default)]
pub struct EpochStart {
    /// Where the pipeline before it ended, if there was one.
    pub after: Option<Marks>,
    /// Each source's rank, by its id.
    pub ranks: BTreeMap<String, u16>,
    pub edit: Option<RecordedEdit>,
}

impl EpochStart {
    /// That of the pipeline that a run begins with.
    pub fn first(plan: &Plan) -> EpochStart {
        let sources = plan.nodes.iter().enumerate().filter(|(_, node)| node.source().is_some());
        let ranks = sources.map(|(index, node)| (node.id.clone(), plan.first_rank(index))).collect();
        EpochStart { ranks, ..EpochStart::default() }
    }

    /// For a recording that lacks the start of its run. The places in the run's journals mean nothing in its own.
    pub fn rebuild_from_beginning(&mut self) {
        if let Some(RecordedEdit { history: Some(history), .. }) = &mut self.edit {
            *history = InputHistory::default().to_text();
        }
    }
}

fn failure(folder: &Path, error: &io::Error) -> RunError {
    RunError::io(format_args!("record in {}", folder.display()), error)
}

impl Recorder {
    /// Begins a recording, or goes on with that of the same stream after its first `epochs` pipelines.
    pub fn open(folder: &Path, stream_id: &str, epochs: usize) -> Result<Recorder, RunError> {
        let open = || {
            let mut recording = match Recording::is_in(folder) || epochs > 0 {
                true => Recording::read(folder)?,
                false => Recording::new(folder, stream_id.to_owned()),
            };
            if recording.stream_id != stream_id || recording.epochs.len() < epochs {
                return Err(io::Error::other("it holds the recording of another run; choose another folder"));
            }
            let is_foreign = |entry: fs::DirEntry| {
                let name = entry.file_name();
                let is_own = |path: &PathBuf| path.strip_prefix(folder).is_ok_and(is_own_name);
                match name.to_str() {
                    Some("lock" | "recording.json.draft") => false,
                    Some("files" | "tables") => !disk::entries(&entry.path()).iter().all(is_own),
                    _ => true,
                }
            };
            if recording.epochs.is_empty() && fs::read_dir(folder).into_iter().flatten().flatten().any(is_foreign) {
                return Err(io::Error::other("the folder is not empty"));
            }
            let lock = lock_folder(folder)?.ok_or_else(|| io::Error::other("another run is recording there"))?;
            private::close_folder(folder);
            recording.epochs.truncate(epochs);
            Ok(Recorder { recording, _lock: lock })
        };
        open().map_err(|error| failure(folder, &error))
    }

    pub fn folder(&self) -> &Path {
        &self.recording.folder
    }

    pub fn storage(&self) -> Storage {
        Storage::Disk(self.recording.journals())
    }

    pub fn epochs(&self) -> usize {
        self.recording.epochs.len()
    }

    pub fn tables(folder: &Path) -> PathBuf {
        folder.join("tables")
    }

    /// The pipeline reading copies in the recording, so that the run and its replay cannot see different files.
    pub fn with_copies(pipeline: &Pipeline, folder: &Path) -> Result<Pipeline, RunError> {
        let tables = Recorder::tables(folder);
        let pipeline = pipeline.with_tables_in(&tables)?;
        let plan = pipeline.runnable_plan()?;
        let mut loaded_from = LoadedFrom::clone(&pipeline.loaded_from);
        // A run that is recorded from midway has fetched its tables to another folder.
        let fetched = loaded_from.stand_ins.values_mut().filter_map(|stand_in| stand_in.table.as_mut());
        let mut has_moved_tables = false;
        for table in fetched.filter(|table| !table.starts_with(&tables)) {
            let copy = tables.join(table.file_name().unwrap_or_default());
            let copied = private::create_folder(&tables).and_then(|()| private::copy(table, &copy));
            copied.map_err(|error| RunError::io("copy a table into the recording", &error))?;
            *table = copy;
            has_moved_tables = true;
        }
        let readers: Vec<_> = plan.nodes.iter().filter_map(|node| Some((node, node.reads.as_ref()?))).collect();
        for (node, (location, files)) in &readers {
            let copy = copy_in(&folder.join("files"), location, files, &pipeline.portion_of(&location.path));
            let copy = copy.map_err(|error| RunError::io(format_args!("copy {location} into the recording"), &error));
            let copy = copy.map_err(|error| error.in_node(&node.id))?;
            loaded_from.stand_ins.entry(node.id.clone()).or_default().file = Some((location.shown.clone(), copy));
        }
        let copied = if readers.is_empty() && !has_moved_tables { pipeline } else { Pipeline::of(loaded_from) };
        copied.runnable_plan().map(|_| copied)
    }

    /// Says that from `start` on, this pipeline runs. It must be one that [`Recorder::with_copies`] gave.
    pub fn begin(&mut self, pipeline: &Pipeline, start: &EpochStart) -> Result<(), RunError> {
        let LoadedFrom { text, options, stand_ins, sub_pipelines, .. } = &*pipeline.loaded_from;
        let inside = |path: &Path| path.strip_prefix(self.folder()).unwrap_or(path).to_owned();
        let mut epoch = Epoch {
            pipeline: text.clone(),
            params: options.params.clone(),
            sub_pipelines: sub_pipelines.clone(),
            ranks: start.ranks.clone(),
            edit: start.edit.clone(),
            ..Epoch::default()
        };
        for (id, stand_in) in stand_ins {
            epoch.files.extend(stand_in.file.iter().map(|(shown, copy)| (id.clone(), (shown.clone(), inside(copy)))));
            epoch.tables.extend(stand_in.table.iter().map(|table| (id.clone(), inside(table))));
        }
        self.recording.epochs.last_mut().into_iter().for_each(|last| last.ended_at.clone_from(&start.after));
        self.recording.epochs.push(epoch);
        self.write()
    }

    /// Says where the run has stopped; `None` when it goes on again.
    pub fn stop_at(&mut self, marks: Option<Marks>) -> Result<(), RunError> {
        self.recording.epochs.last_mut().into_iter().for_each(|last| last.ended_at.clone_from(&marks));
        self.write()
    }

    fn write(&self) -> Result<(), RunError> {
        self.recording.write().map_err(|error| failure(self.folder(), &error))
    }
}

/// Copies the files unless they are there already, and gives the path or the pattern that names the copies.
pub fn copy_in(store: &Path, location: &Location, files: &[PathBuf], portion: &Portion) -> io::Result<PathBuf> {
    let stamps: Vec<_> = files.iter().flat_map(|file| stamps_of(file)).collect();
    let named =
        |more: String| store.join(format!("{:016x}", xxh3_64(format!("{location} {stamps:?}{more}").as_bytes())));
    let whole = named(String::new());
    // A recording of format 1 has the whole of a database, and goes on with that.
    let folder = match portion {
        Portion::Tables(_, tables) if !whole.is_dir() => named(format!("{tables:?}")),
        _ => whole,
    };
    let base = location.path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new(""));
    let name = |index: usize, file: &Path| match location.is_secret {
        true => PathBuf::from(format!("{index:05}")).with_extension(file.extension().unwrap_or_default()),
        false => file
            .strip_prefix(base)
            .unwrap_or(file)
            .components()
            .filter(|part| matches!(part, std::path::Component::Normal(_)))
            .collect(),
    };
    if !folder.is_dir() {
        let draft = folder.with_extension("draft");
        for (index, file) in files.iter().enumerate() {
            let copy = draft.join(name(index, file));
            private::create_folder(copy.parent().unwrap_or(&draft))?;
            portion.copy(file, &copy)?;
        }
        fs::rename(draft, &folder)?;
    }
    let is_secret_pattern = location.is_secret && !location.path.is_file();
    Ok(folder.join(if is_secret_pattern { "*".into() } else { name(0, &location.path) }))
}
