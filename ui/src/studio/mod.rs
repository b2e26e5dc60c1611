//! The window's contents: open pipelines in tabs, the panels around the one in front, and what commands do to them.

mod apply_dialog;
mod attach_dialog;
mod bars;
mod consent_dialog;
mod deploy_dialog;
mod dialogs;
mod file_dialog;
mod flink_dialog;
pub mod gallery;
mod help;
mod home;
mod tab;
mod tab_strip;
mod welcome;

use std::path::{Path, PathBuf};

use egui::{Context, Event, FocusDirection, Key, Theme, Ui, ViewportCommand};

pub use dialogs::modal;
pub use home::Preferences;
pub use tab::Tab;

use crate::{
    action::Reveal,
    command::Command,
    editor::{
        Editor, Notice,
        disk::{self, File},
        edits::{data, excerpts},
        saving,
    },
    export::pipeline::{ExportFormat, can_export},
    palette::Palette,
    theme,
};
use dialogs::Dialog;
use file_dialog::Purpose;
use home::Home;

const EMPTY_PIPELINE: &str = "weir: 1\nnodes: {}\n";
const SCALES: [f32; 8] = [0.75, 0.9, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0];

/// The whole studio, which draws itself into any egui context.
pub struct Studio {
    pub(crate) tabs: Vec<Tab>,
    /// The index of the tab in front. `None` shows the welcome screen.
    pub(crate) active: Option<usize>,
    pub(crate) preferences: Preferences,
    pub(crate) uses_system_dialogs: bool,
    home: Home,
    palette: Palette,
    dialog: Option<Dialog>,
    /// A message for the status bar about something that concerns no open pipeline.
    notice: Option<Notice>,
    is_quitting: bool,
    /// Whether a control, a menu or a dialog had the keyboard when the last frame ended.
    keyboard_was_taken: bool,
    /// Whether the pointer has moved since the last key.
    is_pointing: bool,
    title: String,
}

impl Studio {
    /// A studio with nothing open. It keeps preferences, examples and unsaved work in the folder `home`.
    pub fn new(ctx: &Context, home: Option<PathBuf>) -> Studio {
        theme::install(ctx);
        let home = Home::new(home);
        let preferences = home.preferences();
        preferences.is_dark.into_iter().for_each(|is_dark| ctx.set_theme(Theme::from_dark_mode(is_dark)));
        ctx.set_zoom_factor(preferences.scale.clamp(SCALES[0], SCALES[SCALES.len() - 1]));
        Studio {
            tabs: Vec::new(),
            active: None,
            preferences,
            uses_system_dialogs: false,
            home,
            palette: Palette::default(),
            dialog: None,
            notice: None,
            is_quitting: false,
            keyboard_was_taken: false,
            is_pointing: false,
            title: String::new(),
        }
    }

    /// Brings back unsaved work, and opens `file`, or else what was open last time, or else the first example.
    pub fn start(&mut self, file: Option<&Path>) {
        for mut editor in self.home.recover() {
            saving::merge_from_disk(&mut editor);
            editor.inform("Unsaved work was recovered.");
            self.add_tab(editor);
        }
        let last_time = self.preferences.open.clone();
        match file {
            Some(file) => self.open(file),
            None if self.tabs.is_empty() => {
                last_time.iter().filter(|path| path.is_file()).for_each(|path| self.open(path))
            }
            None => {}
        }
        if self.tabs.is_empty() && file.is_none() {
            self.open_example(&gallery::EXAMPLES[0]);
        }
    }

    /// Whether checking, sampling or playing is under way in the pipeline in front.
    pub fn is_busy(&self) -> bool {
        self.tab().is_some_and(|tab| {
            tab.is_busy()
                || tab.shows_dashboard && tab.dashboard.is_busy()
                || self.preferences.shows_dock && tab.dock.is_busy()
        })
    }

    /// Draws one frame.
    pub fn show(&mut self, ui: &mut Ui) {
        let commands = self.take_input(ui);
        self.run_all(commands, ui);
        self.tabs.iter_mut().for_each(|tab| tab.update(ui));
        self.top_bar(ui);
        self.status_bar(ui);
        match self.active.and_then(|index| self.tabs.get_mut(index)) {
            Some(tab) => tab.show(ui, &mut self.preferences, &mut self.palette),
            None => self.welcome(ui),
        }
        self.show_dialog(ui);
        self.run_all(Command::take_sent(ui), ui);
        self.follow_requests(ui);
        self.keep(ui);
        self.keyboard_was_taken =
            self.dialog.is_some() || ui.any_popup_open() || ui.memory(|memory| memory.focused().is_some());
    }

    pub(crate) fn tab(&self) -> Option<&Tab> {
        self.tabs.get(self.active?)
    }

    pub(crate) fn tab_mut(&mut self) -> Option<&mut Tab> {
        self.tabs.get_mut(self.active?)
    }

    fn take_input(&mut self, ctx: &Context) -> Vec<Command> {
        if ctx.input(|input| input.viewport().close_requested()) && self.first_unsaved().is_some() {
            ctx.send_viewport_cmd(ViewportCommand::CancelClose);
            return vec![Command::Quit];
        } else if self.dialog.is_some() {
            return Vec::new();
        }
        ctx.input(|input| input.raw.dropped_files.clone()).iter().for_each(|file| self.receive(file.path()));
        self.leave_field_for_canvas(ctx);
        let is_taken = self.keyboard_was_taken;
        if let Some(tab) = self.tab_mut().filter(|tab| !is_taken && tab.shows_canvas()) {
            tab.canvas.take_keys(ctx, &tab.editor);
            tab.apply_actions(ctx);
            let pasted = |event: &Event| if let Event::Paste(text) = event { Some(text.clone()) } else { None };
            if let Some(text) = ctx.input(|input| input.events.iter().find_map(pasted))
                && tab.allows(Command::Paste)
            {
                excerpts::paste(&mut tab.editor, &text, tab.canvas.insertion_point());
            }
        }
        Command::from_keys(ctx, is_taken, self.tab().is_some_and(|tab| tab.shows_canvas() && tab.canvas.has_pointer()))
    }

    /// Tab adds a node even from a control, if the pointer has gone to the canvas since the last key.
    fn leave_field_for_canvas(&mut self, ctx: &Context) {
        let is_over_canvas = self.tab().is_some_and(|tab| tab.shows_canvas() && tab.canvas.awaits_gesture());
        let focused = ctx.memory(|memory| memory.focused()).filter(|_| is_over_canvas && !ctx.any_popup_open());
        let mut leaves = false;
        ctx.input_mut(|input| {
            input.events.retain(|event| {
                let is_tab =
                    matches!(event, Event::Key { key: Key::Tab, pressed: true, modifiers, .. } if modifiers.is_none());
                let is_ours = is_tab && self.is_pointing && focused.is_some();
                match event {
                    Event::PointerMoved(_) => self.is_pointing = true,
                    Event::Key { pressed: true, .. } | Event::Text(_) => self.is_pointing = false,
                    _ => {}
                }
                leaves |= is_ours;
                !is_ours
            });
        });
        if let Some(id) = focused.filter(|_| leaves) {
            ctx.memory_mut(|memory| {
                memory.surrender_focus(id);
                memory.move_focus(FocusDirection::None);
            });
            // The command runs at the end of the frame, by when a name that was being typed has taken effect.
            Command::AddNode.send(ctx);
        }
    }

    /// A dropped data file joins the pipeline in front.
    fn receive(&mut self, path: &Path) {
        match self.tab_mut().filter(|_| !disk::is_pipeline(path)) {
            Some(tab) => {
                tab.leave_inside();
                data::add_data(&mut tab.editor, path, tab.canvas.insertion_point());
            }
            None => self.open(path),
        }
    }

    fn add_tab(&mut self, editor: Editor) {
        self.tabs.push(Tab::new(editor));
        self.active = Some(self.tabs.len() - 1);
        self.notice = None;
    }

    fn add_untitled(&mut self, text: &str, folder: PathBuf) {
        self.add_tab(Editor::new(text.to_owned(), File::untitled(folder, text)));
    }

    /// Opens a pipeline, or starts a new one that reads a data file.
    pub fn open(&mut self, path: &Path) {
        if weir_engine::studio::Client::is_target(path) {
            self.dialog = Some(Dialog::Attach(attach_dialog::Attaching::to(&path.to_string_lossy())));
            return;
        }
        let path = disk::absolute(path);
        let real = path.canonicalize().ok();
        let is_same = |tab: &Tab| {
            tab.editor
                .file
                .path
                .as_ref()
                .is_some_and(|open| *open == path || real.is_some() && open.canonicalize().ok() == real)
        };
        if let Some(index) = self.tabs.iter().position(is_same) {
            self.active = Some(index);
        } else if !path.is_file() {
            self.complain(format!("Cannot open {}: there is no such file", path.display()));
        } else if !disk::is_pipeline(&path) {
            self.add_untitled(EMPTY_PIPELINE, path.parent().map(Path::to_owned).unwrap_or_default());
            self.receive(&path);
        } else {
            match disk::read(&path) {
                Ok(text) => self.add_tab(Editor::new(text.clone(), File::at(&path, &text))),
                Err(reason) => return self.complain(reason),
            }
            self.preferences.remember(&path);
        }
    }

    pub(crate) fn open_example(&mut self, example: &gallery::Example) {
        match self.home.unpack(example) {
            Ok(folder) => {
                self.add_tab(Editor::new(
                    example.text.to_owned(),
                    File::example(folder, example.file_name, example.text),
                ));
            }
            Err(reason) => self.complain(reason),
        }
    }

    fn complain(&mut self, text: String) {
        match self.tab_mut() {
            Some(tab) => tab.editor.complain(text),
            None => self.notice = Some(Notice { text, is_error: true }),
        }
    }

    fn allows(&self, command: Command) -> bool {
        use Command::*;
        let needs_no_tab =
            matches!(command, New | Open | Quit | NextTab | PreviousTab | ToggleTheme | Find | Welcome | Shortcuts)
                || matches!(command, AttachToRun | Manual | Functions | ScaleUp | ScaleDown | ResetScale);
        needs_no_tab || self.tab().is_some_and(|tab| tab.allows(command))
    }

    /// The state of a command that is a switch.
    fn is_on(&self, command: Command) -> Option<bool> {
        match command {
            Command::ToggleYaml => Some(self.tab().is_some_and(|tab| tab.shows_yaml)),
            Command::ToggleDashboard => Some(self.tab().is_some_and(|tab| tab.shows_dashboard && !tab.shows_yaml)),
            Command::SkipSilences => Some(self.tab().is_some_and(|tab| tab.editor.run.skips_silences())),
            Command::Loop => Some(self.tab().is_some_and(|tab| tab.editor.run.looped().is_some())),
            Command::Record => Some(self.tab().is_some_and(|tab| tab.editor.run.is_recording())),
            Command::ToggleFlink => Some(self.tab().is_some_and(|tab| tab.flink.are_on_canvas)),
            _ if self.tab().is_some_and(|tab| tab.panels.gives_way(command)) => Some(false),
            _ => self.preferences.clone().switch(command).copied(),
        }
    }

    fn run_all(&mut self, commands: Vec<Command>, ctx: &Context) {
        for command in commands {
            if self.allows(command) {
                self.run(command, ctx);
                ctx.request_repaint();
            }
        }
    }

    fn run(&mut self, command: Command, ctx: &Context) {
        // The welcome screen comes before the first tab.
        let places = self.tabs.len() + 1;
        let place = self.active.map_or(0, |index| index + 1);
        match command {
            Command::New => self.add_untitled(EMPTY_PIPELINE, disk::absolute(Path::new("."))),
            Command::Open => self.ask_for_file(Purpose::Open, ctx),
            Command::AttachToRun => self.dialog = Some(Dialog::Attach(attach_dialog::Attaching::to(""))),
            Command::Save => self.save(false, ctx),
            Command::SaveAs => self.ask_for_file(Purpose::Save { closes: false }, ctx),
            Command::AddData => self.ask_for_file(Purpose::Data, ctx),
            Command::Group => match self.tab().and_then(|tab| excerpts::group_refusal(&tab.editor)) {
                Some(reason) => self.complain(reason),
                None => self.ask_for_file(Purpose::Group, ctx),
            },
            Command::ExportFlink => {
                self.dialog = self.tab().is_some_and(|tab| can_export(&tab.editor)).then_some(Dialog::Flink);
            }
            _ if let Some(format) = ExportFormat::of(command) => {
                self.tab_mut().into_iter().for_each(Tab::leave_inside);
                if self.tab().is_some_and(|tab| can_export(&tab.editor)) {
                    self.ask_for_file(Purpose::ExportPipeline(format), ctx);
                }
            }
            Command::CloseTab => self.close_tab(),
            Command::NextTab => self.active = ((place + 1) % places).checked_sub(1),
            Command::PreviousTab => self.active = ((place + places - 1) % places).checked_sub(1),
            Command::Quit => self.is_quitting = true,
            Command::Welcome => self.active = None,
            Command::Find => self.dialog = Some(Dialog::Find(Default::default())),
            Command::Shortcuts => self.dialog = Some(Dialog::Shortcuts),
            Command::ToggleTheme => {
                let is_dark = ctx.theme() == Theme::Light;
                self.preferences.is_dark = Some(is_dark);
                ctx.set_theme(Theme::from_dark_mode(is_dark));
            }
            Command::Manual => self.dialog = Some(Dialog::Help(help::Help::of_manual())),
            Command::Functions => self.dialog = Some(Dialog::Help(help::Help::of_functions())),
            Command::ScaleUp | Command::ScaleDown | Command::ResetScale => self.scale(command, ctx),
            _ => match self.preferences.switch(command) {
                Some(is_on) => {
                    let tab = self.active.and_then(|index| self.tabs.get_mut(index));
                    tab.into_iter().for_each(|tab| tab.panels.toggle(command, is_on));
                }
                None => self.tab_mut().into_iter().for_each(|tab| tab.run(command, ctx)),
            },
        }
    }

    fn scale(&mut self, command: Command, ctx: &Context) {
        let now = self.preferences.scale;
        let scale = match command {
            Command::ScaleUp => SCALES.into_iter().find(|scale| *scale > now),
            Command::ScaleDown => SCALES.into_iter().rfind(|scale| *scale < now),
            _ => Some(1.0),
        };
        self.preferences.scale = scale.unwrap_or(now);
        ctx.set_zoom_factor(self.preferences.scale);
    }

    fn save(&mut self, closes: bool, ctx: &Context) {
        let purpose = Purpose::Save { closes };
        match self.tab().and_then(|tab| tab.editor.file.path.clone()) {
            Some(path) => self.use_file(&purpose, &path, ctx).unwrap_or_else(|reason| self.complain(reason)),
            None => self.ask_for_file(purpose, ctx),
        }
    }

    /// Closes the tab in front, asking first if it has unsaved changes.
    fn close_tab(&mut self) {
        let Some(index) = self.active else { return };
        if self.tabs[index].editor.has_unsaved_changes() {
            self.dialog = Some(Dialog::Unsaved);
        } else if !self.is_quitting {
            self.tabs.remove(index);
            self.active = self.tabs.len().checked_sub(1).map(|last| last.min(index));
        }
    }

    fn first_unsaved(&self) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.editor.has_unsaved_changes())
    }

    /// Does what the pipeline in front has asked for and cannot do itself, and takes the next step of quitting.
    fn follow_requests(&mut self, ctx: &Context) {
        self.tabs.iter_mut().for_each(|tab| tab.apply_actions(ctx));
        let is_for_studio =
            |reveal: &mut Reveal| matches!(reveal, Reveal::File(_) | Reveal::Browse(..) | Reveal::Export(..));
        match self.tab_mut().and_then(|tab| tab.reveal.take_if(is_for_studio)) {
            Some(Reveal::Export(name)) => self.ask_for_file(Purpose::ExportEvents(name), ctx),
            Some(Reveal::File(path)) => self.open(&path),
            Some(Reveal::Browse(node, setting)) => self.ask_for_file(Purpose::Setting(node, setting), ctx),
            _ => {}
        }
        if self.dialog.is_none() {
            self.open_waiting_dialog(ctx);
        }
        if self.is_quitting && self.dialog.is_none() {
            match self.first_unsaved() {
                Some(index) => (self.active, self.dialog) = (Some(index), Some(Dialog::Unsaved)),
                None => ctx.send_viewport_cmd(ViewportCommand::Close),
            }
            ctx.request_repaint();
        }
    }

    /// Keeps the window's title, the preferences and the copies of unsaved work up to date.
    fn keep(&mut self, ctx: &Context) {
        let title = self.tab().map_or("Weir".into(), |tab| format!("{} – Weir", tab.title()));
        if title != self.title {
            self.title = title.clone();
            ctx.send_viewport_cmd(ViewportCommand::Title(title));
        }
        self.preferences.open = self.tabs.iter().filter_map(|tab| tab.editor.file.path.clone()).collect();
        if let Err(reason) = self.home.keep(ctx, &self.preferences, &self.tabs) {
            self.complain(format!("Unsaved work would not survive a crash. {reason}"));
        }
    }
}
