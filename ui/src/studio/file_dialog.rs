//! Choosing a file: in the system's dialog if there is one, and else in our own, where a path can be typed.

use std::{
    path::{MAIN_SEPARATOR, Path, PathBuf},
    time::{Duration, Instant},
};

use egui::{Context, Id, Key, ScrollArea, Sense, Ui};

use super::{
    Studio,
    dialogs::{Dialog, modal},
};
use crate::{
    editor::{
        disk::{self, ENDING},
        edits::{data, excerpts, settings},
        saving,
    },
    export::pipeline::ExportFormat,
    graph::value::identifier,
    job::Job,
    theme::{self, CODE, ROW, tokens},
    widgets::{self, ListRow, draft},
};

/// The system's dialog gives no answer both when it is cancelled and when there is none. Nobody cancels this fast.
const INSTANT_REFUSAL: Duration = Duration::from_millis(500);

pub enum Purpose {
    Open,
    Save {
        closes: bool,
    },
    Data,
    Group,
    /// What the events are called.
    ExportEvents(String),
    ExportPipeline(ExportFormat),
    /// A node, and the keys of one of its settings.
    Setting(String, Vec<String>),
}

pub struct FileDialog {
    purpose: Purpose,
    /// Whether the file is to be written, and so need not exist.
    is_output: bool,
    system: Job<(Option<PathBuf>, Duration)>,
    /// What a relative path starts at.
    folder: PathBuf,
    typed: String,
    /// The folder that is listed, and its entries: whether each is a file, and its name.
    listing: (PathBuf, Vec<(bool, String)>),
    error: Option<String>,
    /// The existing file that the user has been warned about.
    replaces: Option<PathBuf>,
    needs_focus: bool,
}

impl Purpose {
    fn title(&self) -> &'static str {
        match self {
            Purpose::Open => "Open a pipeline or a data file",
            Purpose::Save { .. } => "Save the pipeline",
            Purpose::Data => "Add a data file",
            Purpose::Group => "Save the sub-pipeline",
            Purpose::ExportEvents(..) => "Export events as .jsonl, .csv or .parquet",
            Purpose::ExportPipeline(format) => format.title(),
            Purpose::Setting(..) => "Choose a file",
        }
    }

    fn exports(&self) -> bool {
        matches!(self, Purpose::ExportEvents(..) | Purpose::ExportPipeline(_))
    }

    fn writes_pipeline(&self) -> bool {
        matches!(self, Purpose::Save { .. } | Purpose::Group)
    }
}

impl Studio {
    pub(super) fn ask_for_file(&mut self, purpose: Purpose, ctx: &Context) {
        let editor = self.tab().map(|tab| &tab.editor);
        let folder = editor.map(|editor| editor.file.folder.clone()).filter(|folder| !self.home.holds(folder));
        let folder = folder.unwrap_or_else(|| disk::absolute(Path::new(".")));
        let name = match (&purpose, editor) {
            (Purpose::Save { .. }, Some(editor)) if editor.file.path.is_some() => editor.title(),
            (Purpose::Save { .. }, Some(editor)) => editor.file_stem() + ENDING,
            (Purpose::ExportPipeline(format), Some(editor)) => editor.file_stem() + format.ending(),
            (Purpose::ExportEvents(name), _) => format!("{}-events.jsonl", identifier(name)),
            (Purpose::Group, _) => format!("group{ENDING}"),
            _ => String::new(),
        };
        let is_of_sink = |node: &str| {
            editor.and_then(|editor| editor.graph.node(node)?.category()) == Some(weir_engine::Category::Sink)
        };
        let is_output = purpose.writes_pipeline()
            || purpose.exports()
            || matches!(&purpose, Purpose::Setting(node, _) if is_of_sink(node));
        let mut system = Job::default();
        if self.uses_system_dialogs {
            let dialog = rfd::FileDialog::new().set_title(purpose.title()).set_directory(&folder).set_file_name(&name);
            let began = Instant::now();
            system
                .start(ctx, move || (if is_output { dialog.save_file() } else { dialog.pick_file() }, began.elapsed()));
        }
        let typed = folder.join(name).display().to_string();
        let listing = Default::default();
        let dialog = FileDialog {
            purpose,
            is_output,
            system,
            folder,
            typed,
            listing,
            error: None,
            replaces: None,
            needs_focus: true,
        };
        self.dialog = Some(Dialog::File(dialog));
    }

    pub(super) fn use_file(&mut self, purpose: &Purpose, path: &Path, ctx: &Context) -> Result<(), String> {
        let is_open = |(index, tab): (usize, &super::Tab)| {
            Some(index) != self.active && tab.editor.file.path.as_deref() == Some(path)
        };
        if purpose.writes_pipeline() && self.tabs.iter().enumerate().any(is_open) {
            return Err("That file is open in another tab. Close it first.".into());
        }
        match (purpose, self.tab_mut()) {
            (Purpose::Open, _) | (_, None) => self.open(path),
            (Purpose::Save { closes }, Some(tab)) => {
                saving::save_to(&mut tab.editor, path)?;
                self.preferences.remember(path);
                if *closes {
                    self.close_tab();
                }
            }
            (Purpose::Data, Some(tab)) => data::add_data(&mut tab.editor, path, tab.canvas.insertion_point()),
            (Purpose::ExportEvents(_), Some(tab)) => tab.dock.export.start(&tab.editor, ctx, path),
            (Purpose::ExportPipeline(format), Some(tab)) => tab.export.start(&tab.editor, ctx, *format, path),
            (Purpose::Group, Some(tab)) => excerpts::group(&mut tab.editor, path)?,
            (Purpose::Setting(node, keys), Some(tab)) => {
                let written = tab.editor.file.written_path(path);
                settings::set_setting(&mut tab.editor, node, keys, written.into());
            }
        }
        Ok(())
    }

    /// Draws the dialog, and returns whether it stays open.
    pub(super) fn file_dialog(&mut self, ctx: &Context, dialog: &mut FileDialog) -> bool {
        let answer = match dialog.system.take() {
            Some((Some(path), _)) => Some(Some(path)),
            Some((None, took)) if took > INSTANT_REFUSAL => None,
            _ if dialog.system.is_running() => modal(ctx, dialog.purpose.title(), 360.0, |ui| {
                if ui.button("Type a path instead").clicked() {
                    dialog.system = Job::default();
                }
                None
            }),
            _ => modal(ctx, dialog.purpose.title(), 560.0, |ui| dialog.show(ui)).flatten(),
        };
        match answer {
            Some(Some(path)) => {
                dialog.error = self.use_file(&dialog.purpose, &path, ctx).err();
                dialog.error.is_some()
            }
            Some(None) => true,
            None => {
                self.is_quitting = false;
                false
            }
        }
    }
}

impl FileDialog {
    /// Draws the dialog. Returns `None` if it is cancelled, `Some(None)` while it is open, and the file once one is
    /// chosen.
    fn show(&mut self, ui: &mut Ui) -> Option<Option<PathBuf>> {
        let id = Id::unique("typed path");
        if !ui.is_sizing_pass() && std::mem::take(&mut self.needs_focus) {
            let (folder, name) = self.split();
            let start = folder.chars().count();
            draft::focus(ui, id, start..start + name.trim_end_matches(ENDING).chars().count());
        }
        let field =
            ui.add(draft::line(ui, id, &mut self.typed, "Path").font(theme::mono(CODE))).accessible_name("Path");
        if field.changed() {
            self.error = None;
            self.replaces = None;
        }
        let mut confirms = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        confirms |= widgets::card(ui).fill(tokens(ui).sunken).inner_margin(4).show(ui, |ui| self.list(ui)).inner;
        if let Some(error) = &self.error {
            widgets::remark(ui, ("x-circle", tokens(ui).error), error);
        } else if self.replaces.is_some() {
            widgets::remark(ui, ("warning", tokens(ui).text), "There is already a file of that name.");
        }
        ui.add_space(4.0);
        let action = match () {
            _ if self.replaces.is_some() => "Replace",
            _ if self.purpose.writes_pipeline() => "Save",
            _ if self.purpose.exports() => "Export",
            _ => "Choose",
        };
        let (confirmed, cancelled) = widgets::row_from_right(ui, |ui| {
            (widgets::primary_button(ui, "check", action).clicked(), ui.button("Cancel").clicked())
        });
        (!cancelled).then(|| (confirms || confirmed).then(|| self.confirm()).flatten())
    }

    /// The typed folder with its last separator, and the name after it.
    fn split(&self) -> (&str, &str) {
        self.typed.split_at(self.typed.rfind(['/', MAIN_SEPARATOR]).map_or(0, |at| at + 1))
    }

    fn resolve(&self, typed: &str) -> PathBuf {
        let in_home = typed.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        disk::absolute(&in_home.unwrap_or_else(|| self.folder.join(typed)))
    }

    /// Draws the folder's entries, and returns whether a file was double-clicked.
    fn list(&mut self, ui: &mut Ui) -> bool {
        let folder = self.resolve(self.split().0);
        let name = self.split().1.to_owned();
        if folder != self.listing.0 {
            let entries = folder.read_dir().into_iter().flatten().flatten().take(20_000);
            let mut entries: Vec<_> = entries
                .map(|entry| (!entry.path().is_dir(), entry.file_name().to_string_lossy().into_owned()))
                .collect();
            entries.retain(|(_, name)| !name.starts_with('.'));
            entries.extend(folder.parent().map(|_| (false, "..".to_owned())));
            entries.sort_by_key(|(is_file, name)| (*is_file, name.to_lowercase()));
            self.listing = (folder.clone(), entries);
        }
        let narrows = !self.is_output && self.listing.1.iter().all(|(_, other)| *other != name);
        let shown: Vec<_> = self
            .listing
            .1
            .iter()
            .filter(|(_, other)| !narrows || other.to_lowercase().contains(&name.to_lowercase()))
            .collect();
        let mut is_chosen = false;
        ui.spacing_mut().item_spacing.y = 0.0;
        let area = ScrollArea::vertical()
            .id_salt(&folder)
            .auto_shrink(false)
            .max_height(10.0 * ROW)
            .min_scrolled_height(10.0 * ROW);
        area.show_rows(ui, ROW, shown.len(), |ui, range| {
            for (is_file, entry) in &shown[range] {
                let row = ListRow {
                    icon: if *is_file { "file" } else { "folder" },
                    colour: tokens(ui).weak,
                    name: entry,
                    remark: "",
                };
                let response = row.show(ui, entry, Sense::CLICK, *entry == name);
                if response.clicked() {
                    let kept = if self.is_output { name.as_str() } else { "" };
                    let path = disk::absolute(&folder.join(entry));
                    self.typed = if *is_file { path } else { path.join(kept) }.display().to_string();
                    self.error = None;
                    self.replaces = None;
                    self.needs_focus = true;
                    is_chosen = *is_file && *entry == name && response.double_clicked();
                }
            }
        });
        is_chosen
    }

    fn confirm(&mut self) -> Option<PathBuf> {
        let mut path = self.resolve(self.typed.trim());
        self.needs_focus = true;
        if matches!(self.purpose, Purpose::ExportPipeline(format) if format.is_folder()) {
            let is_free = !path.exists() || path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
            self.error = (!is_free).then(|| "That name is taken. Type the name of a new folder.".into());
            return is_free.then_some(path);
        } else if path.is_dir() {
            self.typed = path.join("").display().to_string();
            return None;
        } else if !self.is_output && !path.is_file() {
            self.error = Some("There is no such file.".into());
            return None;
        } else if self.purpose.writes_pipeline() && path.extension().is_none() {
            path.as_mut_os_string().push(ENDING);
        }
        let writes_now = self.purpose.writes_pipeline() || self.purpose.exports();
        let needs_warning = writes_now && path.exists() && self.replaces.replace(path.clone()).is_none();
        (!needs_warning).then_some(path)
    }
}
