//! Writes a recording: each pipeline that ran, and a copy of every file that it read. Sources add their own journals.

use std::{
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
    journal::{Epoch, Marks, Recording, Storage},
    plan::{Basis, Pipeline, Portion},
};

pub struct Recorder {
    recording: Recording,
    _lock: File,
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
        let pipeline = pipeline.with_tables_in(&Recorder::tables(folder))?;
        let (plan, mut basis) = (pipeline.runnable_plan()?, Basis::clone(&pipeline.basis));
        let readers: Vec<_> = plan.nodes.iter().filter_map(|node| Some((node, node.reads.as_ref()?))).collect();
        for (node, (location, files)) in &readers {
            let copy = copy_in(&folder.join("files"), location, files, &pipeline.portion_of(&location.path));
            let copy = copy.map_err(|error| RunError::io(format_args!("copy {location} into the recording"), &error));
            let copy = copy.map_err(|error| error.in_node(&node.id))?;
            basis.stand_ins.entry(node.id.clone()).or_default().file = Some((location.shown.clone(), copy));
        }
        let copied = if readers.is_empty() { pipeline } else { Pipeline::of(basis) };
        copied.runnable_plan().map(|_| copied)
    }

    /// Says that from `marks` on, this pipeline runs. It must be one that [`Recorder::with_copies`] gave.
    pub fn begin(&mut self, pipeline: &Pipeline, marks: Option<Marks>) -> Result<(), RunError> {
        let Basis { text, options, stand_ins, sub_pipelines, .. } = &*pipeline.basis;
        let inside = |path: &Path| path.strip_prefix(self.folder()).unwrap_or(path).to_owned();
        let mut epoch = Epoch {
            pipeline: text.clone(),
            params: options.params.clone(),
            sub_pipelines: sub_pipelines.clone(),
            ..Epoch::default()
        };
        for (id, stand_in) in stand_ins {
            epoch.files.extend(stand_in.file.iter().map(|(shown, copy)| (id.clone(), (shown.clone(), inside(copy)))));
            epoch.tables.extend(stand_in.table.iter().map(|table| (id.clone(), inside(table))));
        }
        self.recording.epochs.last_mut().into_iter().for_each(|last| last.ended_at.clone_from(&marks));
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
fn copy_in(store: &Path, location: &Location, files: &[PathBuf], portion: &Portion) -> io::Result<PathBuf> {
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
    let is_secret_pattern = location.is_secret && !location.path.exists();
    Ok(folder.join(if is_secret_pattern { "*".into() } else { name(0, &location.path) }))
}
