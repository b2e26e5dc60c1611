//! One open pipeline's panels: the palette on the left, the inspector on the right, the replay bar and dock below.

use egui::{CentralPanel, Context, Frame, Margin, Panel, Ui, UiBuilder};

use super::Preferences;
use crate::{
    canvas::Canvas,
    command::Command,
    dashboard::Dashboard,
    dock::{self, Dock, Page},
    editor::{Editor, Reveal},
    inspector::Inspector,
    palette::Palette,
    theme::{BODY, tokens},
    widgets, yaml,
};

pub struct Tab {
    /// Tells it from every other tab that this process has had.
    pub id: u64,
    pub editor: Editor,
    pub canvas: Canvas,
    pub dock: Dock,
    pub dashboard: Dashboard,
    pub shows_yaml: bool,
    /// In place of the canvas. The YAML text goes over either.
    pub shows_dashboard: bool,
    inspector: Inspector,
}

impl Tab {
    pub fn new(editor: Editor) -> Tab {
        static COUNT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        let id = COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let shows_yaml = !editor.document.is_yaml();
        Tab {
            id,
            editor,
            canvas: Canvas::default(),
            dock: Dock::default(),
            dashboard: Dashboard::default(),
            shows_dashboard: false,
            shows_yaml,
            inspector: Inspector::default(),
        }
    }

    /// Every recording's pipeline has the same file name, so it goes by its folder.
    pub fn title(&self) -> String {
        match &self.editor.run.recorded {
            Some(recorded) => format!("Recording {}", recorded.folder.file_name().unwrap_or_default().display()),
            None => self.editor.title(),
        }
    }

    pub fn shows_canvas(&self) -> bool {
        !self.shows_yaml && !self.shows_dashboard
    }

    pub fn run(&mut self, command: Command, ctx: &Context) {
        match command {
            Command::ToggleYaml => self.shows_yaml = !self.shows_yaml,
            Command::ToggleDashboard => {
                (self.shows_dashboard, self.shows_yaml) = (self.shows_yaml || !self.shows_dashboard, false)
            }
            _ => {
                self.shows_yaml &= command != Command::AddNode;
                self.shows_dashboard &= command != Command::AddNode;
                self.canvas.run(command, &mut self.editor, ctx);
            }
        }
    }

    pub fn show(&mut self, ui: &mut Ui, preferences: &mut Preferences, palette: &mut Palette) {
        self.open_what_is_needed(preferences);
        preferences.debugging.keep(&mut self.editor);
        preferences.consents.keep(&mut self.editor);
        let (t, room, revision) = (tokens(ui), ui.available_size(), self.editor.document.revision());
        let frame = |x: i8, y: i8| Frame::new().fill(t.panel).inner_margin(Margin::symmetric(x, y));
        let left = Panel::left("palette").frame(frame(8, 10)).default_size(170.0).size_range(140.0..=260.0);
        if let Some(Some(kind)) =
            left.show_collapsible(ui, &mut preferences.shows_palette, |ui| palette.show(ui)).map(|shown| shown.inner)
        {
            self.canvas.add_next(kind, &mut self.editor);
        }
        let right = Panel::right("inspector").frame(frame(0, 0)).default_size((room.x * 0.21).clamp(324.0, 400.0));
        right.size_range(300.0..=(room.x * 0.5).max(300.0)).show_collapsible(
            ui,
            &mut preferences.shows_inspector,
            |ui| {
                ui.push_id(self.id, |ui| self.inspector.show(ui, &mut self.editor));
            },
        );
        let bottom = Panel::bottom("dock").frame(frame(10, 6)).resizable(true).default_size((room.y * 0.27).round());
        bottom.size_range(130.0..=(room.y * 0.7).max(130.0)).show_collapsible(ui, &mut preferences.shows_dock, |ui| {
            ui.push_id(self.id, |ui| self.dock.show(ui, &mut self.editor, self.shows_yaml));
        });
        Panel::bottom("replay")
            .frame(frame(10, 0))
            .exact_size(dock::replay::HEIGHT)
            .show(ui, |ui| dock::replay::show(ui, &mut self.editor));
        self.unapplied_edits(ui);
        self.recording_bar(ui);
        self.banner(ui);
        CentralPanel::no_frame().frame(Frame::new().fill(t.canvas)).show(ui, |ui| {
            ui.scope_builder(UiBuilder::new().id_salt(self.id), |ui| match self.shows_yaml {
                true => yaml::show(ui, &mut self.editor),
                false if self.shows_dashboard => self.dashboard.show(ui, &mut self.editor),
                false => self.canvas.show(ui, &mut self.editor, preferences),
            });
        });
        // Panels drawn before an edit show it in the next frame.
        if self.editor.document.revision() != revision || self.editor.reveal.is_some() {
            ui.request_repaint();
        }
    }

    fn open_what_is_needed(&mut self, preferences: &mut Preferences) {
        match &self.editor.reveal {
            Some(Reveal::Name | Reveal::Setting(..)) if self.editor.only_selected().is_none() => {
                self.editor.reveal = None
            }
            Some(Reveal::Name | Reveal::Setting(..)) => preferences.shows_inspector = true,
            Some(Reveal::Text(_)) => self.shows_yaml = true,
            Some(Reveal::Changes) => {
                (self.editor.reveal, self.dock.page, preferences.shows_dock) = (None, Page::Changes, true)
            }
            Some(Reveal::Debugger) => {
                (self.editor.reveal, self.dock.page, preferences.shows_dock) = (None, Page::Debugger, true)
            }
            Some(Reveal::Tests) => {
                (self.editor.reveal, self.dock.page, preferences.shows_dock) = (None, Page::Tests, true)
            }
            Some(Reveal::Problems) => {
                (self.editor.reveal, self.dock.page, preferences.shows_dock) = (None, Page::Problems, true)
            }
            _ => {}
        }
    }

    /// The bar which says that the document is not what runs.
    fn unapplied_edits(&mut self, ui: &mut Ui) {
        if !self.editor.has_unapplied_edits() {
            return;
        }
        let t = tokens(ui);
        let obstacle = self.editor.obstacle_to_applying();
        let frame = Frame::new().fill(t.selected).inner_margin(Margin::symmetric(12, 6));
        Panel::bottom("unapplied").frame(frame).show(ui, |ui| {
            widgets::row_from_right(ui, |ui| {
                let button =
                    ui.add_enabled_ui(obstacle.is_none(), |ui| widgets::primary_button(ui, "check-circle", "Apply…"));
                if widgets::explain(button.inner, Command::Apply).clicked() {
                    Command::Apply.send(ui);
                }
                ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                    ui.colored_label(t.accent, crate::theme::icon("pencil-simple"));
                    let advice = obstacle.unwrap_or("The live run goes on as it was.");
                    ui.add(egui::Label::new(format!("Your edits are not running. {advice}")).truncate());
                });
            });
        });
    }

    /// The bar which says that the events are recorded ones, and whether the results are those that fired.
    fn recording_bar(&self, ui: &mut Ui) {
        let (t, Some(recorded)) = (tokens(ui), &self.editor.run.recorded) else { return };
        let fill = if recorded.was_edited { t.panel.lerp_to_gamma(t.late, 0.15) } else { t.selected };
        let frame = Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 6));
        Panel::bottom("recording").frame(frame).show(ui, |ui| {
            let mut text =
                "This is a recording. It sends nothing, and armed files go into its folder `output`.".to_owned();
            if recorded.was_edited {
                text += " The pipeline was edited during it. The version shown plays over all of it, so its results \
                    can differ from those that really fired; `weir run --replay` gives those.";
            }
            widgets::prose(ui, &text, BODY - 0.5, t.text);
        });
    }

    /// What must be dealt with before the document can be edited or saved as usual.
    fn banner(&mut self, ui: &mut Ui) {
        let text = match &self.editor.file.conflict {
            Some(conflict) => format!("The file on disk has other changes to `{}`.", conflict.places.join("`, `")),
            None if self.editor.document.is_yaml() || self.shows_yaml => return,
            None => "The YAML has a syntax error, so the canvas shows its last good state.".into(),
        };
        let t = tokens(ui);
        let frame = Frame::new().fill(t.panel.lerp_to_gamma(t.error, 0.08)).inner_margin(Margin::symmetric(12, 8));
        Panel::top("banner").frame(frame).show(ui, |ui| {
            widgets::row_from_right(ui, |ui| {
                if self.editor.file.conflict.is_none() {
                    self.shows_yaml = widgets::button(ui, "code", "Fix it in the text").clicked();
                } else if widgets::button(ui, "hard-drive", "Use the disk's")
                    .on_hover_text("Undo brings yours back")
                    .clicked()
                {
                    self.editor.settle_conflict(false);
                } else if widgets::button(ui, "pencil-simple", "Keep mine")
                    .on_hover_text("The next save replaces the file")
                    .clicked()
                {
                    self.editor.settle_conflict(true);
                }
                ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                    ui.colored_label(t.error, crate::theme::icon("x-circle"));
                    widgets::prose(ui, &text, BODY - 0.5, t.text);
                });
            });
        });
    }
}
