//! A document's file: saved whole or not at all, and watched for changes made by others.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, unbounded};
use egui::Context;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde_json::Value;
use weir_engine::{LoadOptions, Tests};

use crate::graph::edit;

pub const ENDING: &str = ".weir.yaml";
const MAX_BYTES: u64 = 16 << 20;
/// Other programs save in several steps, so a change is read once the folder has been still for this long.
const SETTLING: Duration = Duration::from_millis(120);

pub struct File {
    /// The file's path, or `None` until the document is first saved.
    pub path: Option<PathBuf>,
    /// For an example that has not been saved yet, its file name. Its tests are in `folder`.
    example: Option<&'static str>,
    /// Where relative paths start.
    pub folder: PathBuf,
    /// The text that was last read or written.
    pub saved: String,
    pub conflict: Option<Conflict>,
    /// Set if the document is an edition of an attached run, and reads what that read.
    pub kept: Option<LoadOptions>,
    watch: Watch,
    changed_at: Option<Instant>,
}

enum Watch {
    NotStarted,
    /// The folder cannot be watched, so changes are noticed when the window gets the focus, and before each save.
    Unavailable,
    Running {
        _watcher: RecommendedWatcher,
        changes: Receiver<()>,
    },
}

/// Changes on disk that clash with unsaved ones.
pub struct Conflict {
    pub places: Vec<String>,
    /// The text that is on disk.
    pub(super) theirs: String,
}

impl File {
    pub fn untitled(folder: PathBuf, text: &str) -> File {
        let saved = text.to_owned();
        File {
            path: None,
            example: None,
            folder,
            saved,
            conflict: None,
            kept: None,
            watch: Watch::NotStarted,
            changed_at: None,
        }
    }

    pub fn example(folder: PathBuf, file_name: &'static str, text: &str) -> File {
        File { example: Some(file_name), ..File::untitled(folder, text) }
    }

    pub fn may_have_tests(&self) -> bool {
        self.path.is_some() || self.example.is_some()
    }

    /// Gives an example's tests to the pipeline at `path`, unless that has some.
    pub(super) fn hand_on_tests(&self, path: &Path) -> Result<(), String> {
        match self.example.filter(|_| !Tests::file_of(path).exists()) {
            Some(name) => write(&Tests::file_of(path), &read(&Tests::file_of(&self.folder.join(name)))?),
            None => Ok(()),
        }
    }

    pub fn at(path: &Path, text: &str) -> File {
        File { path: Some(path.to_owned()), ..File::untitled(folder_of(path), text) }
    }

    pub fn load_options(&self) -> LoadOptions {
        if let Some(kept) = &self.kept {
            return kept.clone();
        }
        let mut options = LoadOptions::default();
        let name = || self.example.map_or_else(|| format!("untitled{ENDING}"), str::to_owned);
        options.path = Some(self.path.clone().unwrap_or_else(|| self.folder.join(name())));
        options.writes_into_recording = true;
        options
    }

    /// A path as this pipeline should name it.
    pub fn written_path(&self, path: &Path) -> String {
        relative(path, &self.folder)
    }

    /// Changes the paths in a pipeline so that they name the same files from a pipeline at `path`.
    pub fn move_paths(&self, file: &mut Value, path: &Path) {
        let folder = folder_of(path);
        if folder != self.folder {
            edit::change_paths(file, |old| match Path::new(old) {
                fixed if fixed.is_absolute() && self.path.is_some() => old.to_owned(),
                old => relative(&self.folder.join(old), &folder),
            });
        }
    }

    /// Changes the paths in nodes that come from a pipeline in `folder` so that they name the same files from this one.
    pub fn adopt_paths(&self, part: &mut Value, folder: &Path) {
        if folder != absolute(&self.folder) {
            edit::change_paths(part, |old| match Path::new(old) {
                fixed if fixed.is_absolute() => old.to_owned(),
                old => self.written_path(&folder.join(old)),
            });
        }
    }

    /// Whether this file, or a sub-pipeline beside it, may have changed since last asked.
    pub(super) fn has_news(&mut self, ctx: &Context) -> bool {
        match (&self.watch, &self.path) {
            (Watch::NotStarted, Some(path)) => self.watch = watch(path, ctx.clone()).unwrap_or(Watch::Unavailable),
            (Watch::Running { changes, .. }, _) if changes.try_iter().count() > 0 => {
                self.changed_at = Some(Instant::now())
            }
            _ => {}
        }
        let has_settled = self.changed_at.take_if(|then| then.elapsed() >= SETTLING).is_some();
        if self.changed_at.is_some() {
            ctx.request_repaint_after(SETTLING);
        }
        has_settled || ctx.input(|input| input.events.contains(&egui::Event::WindowFocused(true)))
    }
}

/// Watches the folder, since most editors replace a file rather than write into it.
fn watch(path: &Path, ctx: Context) -> notify::Result<Watch> {
    let (sender, changes) = unbounded();
    let own = path.canonicalize().unwrap_or(path.to_owned());
    let folder = folder_of(&own);
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let matters = |path: &PathBuf| *path == own || has_yaml_ending(path);
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(matters))
            && sender.send(()).is_ok()
        {
            ctx.request_repaint();
        }
    })?;
    watcher.watch(&folder, RecursiveMode::NonRecursive)?;
    Ok(Watch::Running { _watcher: watcher, changes })
}

pub fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let refuse = |reason: &dyn std::fmt::Display| format!("Cannot open {}: {reason}", path.display());
    fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(&error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse(&format!("a pipeline file may be at most {} MiB", MAX_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| refuse(&"it is not UTF-8 text; save it as UTF-8"))
}

/// Writes beside the file and renames, keeping the file's permissions and any link to it.
pub fn write(path: &Path, text: &str) -> Result<(), String> {
    let attempt = || -> io::Result<()> {
        let target = path.canonicalize().unwrap_or(path.to_owned());
        let permissions = fs::metadata(&target).ok().map(|metadata| metadata.permissions());
        if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::Error::other("the file is read-only"));
        }
        fs::create_dir_all(folder_of(&target))?;
        // Opened as any new file is, rather than for its owner alone.
        let mut temporary = tempfile::Builder::new().make_in(folder_of(&target), |path| fs::File::create_new(path))?;
        permissions.map(|permissions| temporary.as_file().set_permissions(permissions)).transpose()?;
        temporary.write_all(text.as_bytes())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&target)?;
        Ok(())
    };
    attempt().map_err(|error| format!("Cannot save {}: {error}", path.display()))
}

fn has_yaml_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
}

/// Whether a file is a pipeline rather than data.
pub fn is_pipeline(path: &Path) -> bool {
    let says_so = |text: String| serde_json::from_str::<Value>(&text).is_ok_and(|file| file.get("weir").is_some());
    has_yaml_ending(path) || path.extension().is_some_and(|ending| ending == "json") && read(path).is_ok_and(says_so)
}

/// A file's name without its endings.
pub fn bare_name(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().map(Path::to_owned).unwrap_or_default()
}

/// The path from the root, without `.` or `..`.
pub fn absolute(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => {
                whole = whole.canonicalize().unwrap_or(whole);
                whole.pop();
            }
            other => whole.push(other),
        }
    }
    whole
}

/// `path` as seen from `folder`, unless they are so far apart that it reads better whole.
fn relative(path: &Path, folder: &Path) -> String {
    let path = absolute(path);
    let folder = absolute(folder);
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let climb = folder.components().count() - shared;
    if shared <= 1 || climb > 2 {
        return path.to_string_lossy().into_owned();
    }
    let rest = path.components().skip(shared).map(|component| component.as_os_str().to_string_lossy());
    std::iter::repeat_n("..".into(), climb).chain(rest).collect::<Vec<_>>().join("/")
}
