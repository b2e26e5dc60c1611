//! The studio's own folder: preferences, the examples' data, and copies of unsaved work.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use egui::Context;
use serde::{Deserialize, Serialize};
use weir_engine::Tests;

use super::{Tab, gallery::Example};
use crate::{
    command::Command,
    debugger::SavedDebugSetups,
    editor::{
        Consents, Editor,
        disk::{self, File},
    },
};

const MOST_RECENT: usize = 8;
/// Unsaved work is copied at most this often, in seconds.
const COPY_INTERVAL: f64 = 1.0;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    /// Whether the theme is dark. With `None`, it follows the system.
    pub is_dark: Option<bool>,
    pub shows_palette: bool,
    pub shows_inspector: bool,
    pub shows_dock: bool,
    pub shows_minimap: bool,
    pub snaps: bool,
    /// How large everything is drawn, 1 being the system's size.
    pub scale: f32,
    /// The width or height of each panel that the user has resized.
    pub panel_sizes: BTreeMap<String, f32>,
    pub recent: Vec<PathBuf>,
    pub open: Vec<PathBuf>,
    pub debugging: SavedDebugSetups,
    pub consents: Consents,
}

impl Default for Preferences {
    fn default() -> Self {
        Preferences {
            is_dark: None,
            shows_palette: true,
            shows_inspector: true,
            shows_dock: true,
            shows_minimap: true,
            snaps: true,
            scale: 1.0,
            panel_sizes: BTreeMap::new(),
            recent: Vec::new(),
            open: Vec::new(),
            debugging: SavedDebugSetups::default(),
            consents: Consents::default(),
        }
    }
}

impl Preferences {
    /// What a command switches on and off.
    pub fn switch(&mut self, command: Command) -> Option<&mut bool> {
        match command {
            Command::TogglePalette => Some(&mut self.shows_palette),
            Command::ToggleInspector => Some(&mut self.shows_inspector),
            Command::ToggleDock => Some(&mut self.shows_dock),
            Command::ToggleMinimap => Some(&mut self.shows_minimap),
            Command::ToggleSnap => Some(&mut self.snaps),
            _ => None,
        }
    }

    pub fn remember(&mut self, path: &Path) {
        self.recent.retain(|other| other != path);
        self.recent.insert(0, path.to_owned());
        self.recent.truncate(MOST_RECENT);
    }
}

#[derive(Serialize, Deserialize)]
struct Unsaved {
    path: Option<PathBuf>,
    folder: PathBuf,
    saved: String,
    text: String,
}

pub struct Home {
    folder: PathBuf,
    /// A temporary folder that stands in if the usual one can't be written to.
    _temporary: Option<tempfile::TempDir>,
    written_preferences: Option<Preferences>,
    /// This process's file of unsaved work, and the lock that tells other studios that it isn't abandoned.
    copy: Option<(PathBuf, fs::File)>,
    /// The revision of each tab in that file.
    copied: HashMap<u64, u64>,
    copied_at: f64,
    /// Files of unsaved work taken over from studios that have ended, which go once ours is written.
    adopted: Vec<(PathBuf, fs::File)>,
}

impl Home {
    pub fn new(folder: Option<PathBuf>) -> Home {
        let folder = folder.filter(|folder| fs::create_dir_all(folder).is_ok());
        let temporary = folder.is_none().then(tempfile::tempdir).and_then(Result::ok);
        let folder = folder
            .or(temporary.as_ref().map(|temporary| temporary.path().to_owned()))
            .unwrap_or_else(std::env::temp_dir);
        let (copied, adopted) = Default::default();
        Home {
            folder,
            _temporary: temporary,
            written_preferences: None,
            copy: None,
            copied,
            copied_at: f64::MIN,
            adopted,
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.folder)
    }

    pub fn preferences(&self) -> Preferences {
        let text = fs::read_to_string(self.folder.join("preferences.json")).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Writes out an example's data, and gives the folder that its paths start at.
    pub fn unpack(&self, example: &Example) -> Result<PathBuf, String> {
        let folder = self.folder.join("examples");
        let data = example.data.iter().map(|(name, contents)| (folder.join(name), *contents));
        for (path, contents) in data.chain([(Tests::file_of(&folder.join(example.file_name)), example.tests)]) {
            if fs::read(&path).ok().as_deref() != Some(contents.as_bytes()) {
                disk::write(&path, contents)?;
            }
        }
        Ok(folder)
    }

    /// The unsaved work of studios that ended without being asked about it.
    pub fn recover(&mut self) -> Vec<Editor> {
        let files = self.folder.join("unsaved").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut editors = Vec::new();
        for path in files.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
            let Ok(lock) = lock(&path) else { continue };
            let Ok(Ok(all)) = fs::read(&path).map(|bytes| serde_json::from_slice::<Vec<Unsaved>>(&bytes)) else {
                continue;
            };
            editors.extend(all.into_iter().map(|unsaved| {
                let mut file = File::untitled(unsaved.folder, &unsaved.saved);
                file.path = unsaved.path;
                let mut editor = Editor::new(unsaved.saved, file);
                editor.set_text(unsaved.text);
                editor
            }));
            self.adopted.push((path, lock));
        }
        editors
    }

    pub fn keep(&mut self, ctx: &Context, preferences: &Preferences, tabs: &[Tab]) -> Result<(), String> {
        if self.written_preferences.as_ref() != Some(preferences) {
            self.written_preferences = Some(preferences.clone());
            // Losing a preference isn't worth interrupting anyone.
            let _ = serde_json::to_string_pretty(preferences)
                .map(|text| disk::write(&self.folder.join("preferences.json"), &text));
        }
        let unsaved: Vec<_> = tabs.iter().filter(|tab| tab.editor.has_unsaved_changes()).collect();
        let revisions: HashMap<_, _> = unsaved.iter().map(|tab| (tab.id, tab.editor.document.revision())).collect();
        if revisions == self.copied && self.adopted.is_empty() {
            return Ok(());
        } else if revisions.len() == self.copied.len() && ctx.time() - self.copied_at < COPY_INTERVAL {
            ctx.request_repaint_after_secs(COPY_INTERVAL as f32);
            return Ok(());
        }
        self.copied = revisions;
        self.copied_at = ctx.time();
        let mut done_with = std::mem::take(&mut self.adopted);
        if unsaved.is_empty() {
            done_with.extend(self.copy.take());
        } else {
            self.write_copy(&unsaved)?;
        }
        for (path, _lock) in done_with {
            let _ = fs::remove_file(&path).and_then(|()| fs::remove_file(path.with_extension("lock")));
        }
        Ok(())
    }

    fn write_copy(&mut self, tabs: &[&Tab]) -> Result<(), String> {
        let (path, _) = match &self.copy {
            Some(copy) => copy,
            None => {
                let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
                let path = self.folder.join("unsaved").join(format!("{now}-{}.json", std::process::id()));
                let lock = lock(&path).map_err(|error| format!("Cannot write {}: {error}", path.display()))?;
                self.copy.insert((path, lock))
            }
        };
        let unsaved = |Tab { editor: Editor { file, document, .. }, .. }: &&Tab| Unsaved {
            path: file.path.clone(),
            folder: file.folder.clone(),
            saved: file.saved.clone(),
            text: document.text().to_owned(),
        };
        let text = serde_json::to_string(&tabs.iter().map(unsaved).collect::<Vec<_>>());
        disk::write(path, &text.map_err(|error| error.to_string())?)
    }
}

/// The lock is on a file of its own, since the copy is replaced each time that it is written.
fn lock(copy: &Path) -> std::io::Result<fs::File> {
    copy.parent().map(fs::create_dir_all).transpose()?;
    let file = fs::File::options().create(true).write(true).truncate(false).open(copy.with_extension("lock"))?;
    file.try_lock()?;
    Ok(file)
}
