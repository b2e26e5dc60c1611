//! One open pipeline's panels: the palette on the left, the inspector on the right, the replay bar and dock below.

mod attached;
mod banners;
mod panels;

use egui::{CentralPanel, Context, Frame, Ui, UiBuilder};

use super::Preferences;
use crate::{
    action::{Action, Reveal},
    canvas::{Canvas, Marks},
    command::Command,
    dashboard::Dashboard,
    debugger::Debugger,
    dock::{Dock, Page},
    editor::{Editor, commands, edits::nodes, selection},
    export::{
        flink::Verdicts,
        pipeline::{ExportFormat, PipelineExporter},
    },
    inspector::Inspector,
    palette::Palette,
    testing::draft,
    theme::tokens,
    yaml,
};

pub struct Tab {
    /// A number that no other tab of this process has had.
    pub id: u64,
    pub editor: Editor,
    pub canvas: Canvas,
    pub dock: Dock,
    pub dashboard: Dashboard,
    pub debugger: Debugger,
    pub flink: Verdicts,
    pub export: PipelineExporter,
    /// What was last asked to be shown, until a panel or the studio has shown it.
    pub reveal: Option<Reveal>,
    pub shows_yaml: bool,
    /// Whether the dashboard is shown in place of the canvas. The YAML text covers either.
    pub shows_dashboard: bool,
    pub panels: panels::Panels,
    inspector: Inspector,
    finder: crate::explore::why::EventFinder,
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
            debugger: Debugger::default(),
            flink: Verdicts::default(),
            export: PipelineExporter::default(),
            reveal: None,
            shows_dashboard: false,
            shows_yaml,
            panels: panels::Panels::default(),
            inspector: Inspector::default(),
            finder: Default::default(),
        }
    }

    /// Every recording's pipeline has the same file name, so it goes by its folder.
    pub fn title(&self) -> String {
        if let Some(attached) = &self.editor.run.attached {
            return attached.client.to_string();
        }
        match &self.editor.run.recorded {
            Some(recorded) => format!("Recording {}", recorded.folder.file_name().unwrap_or_default().display()),
            None => self.editor.title(),
        }
    }

    pub fn shows_canvas(&self) -> bool {
        !self.shows_yaml && !self.shows_dashboard
    }

    /// Goes back to the pipeline itself, if a sub-pipeline is open in place.
    pub fn leave_inside(&mut self) {
        if self.editor.inside().is_some() {
            self.editor.look_inside(None);
        }
    }

    /// Takes in what the background has finished and starts what is due. Called once a frame, even behind another tab.
    pub fn update(&mut self, ctx: &Context) {
        self.editor.update(ctx, &self.debugger.setup);
        self.export.update(&self.editor);
        self.dock.export.update(&self.editor);
        self.flink.update(ctx, &self.editor);
        self.finder.update(&self.editor);
        self.dock.tests.update(&self.editor, ctx);
        self.debugger.update(ctx, &self.editor, self.dock.tests.is_writing());
        self.apply_actions(ctx);
    }

    /// Whether work is under way that [`Tab::update`] alone will finish.
    pub fn is_busy(&self) -> bool {
        self.editor.is_busy()
            || self.debugger.is_busy()
            || self.export.is_busy()
            || self.dock.export.is_busy()
            || self.dock.tests.is_busy()
            || self.flink.is_busy()
            || self.finder.is_busy()
    }

    pub fn allows(&self, command: Command) -> bool {
        let is_under_way = match command {
            Command::SaveAsTest => self.dock.tests.is_writing(),
            _ => ExportFormat::of(command).is_some() && self.export.is_busy(),
        };
        !is_under_way && commands::allows(&self.editor, command)
    }

    pub fn run(&mut self, command: Command, ctx: &Context) {
        match command {
            Command::ToggleYaml => self.shows_yaml = !self.shows_yaml,
            Command::ToggleDashboard => {
                self.shows_dashboard = self.shows_yaml || !self.shows_dashboard;
                self.shows_yaml = false;
            }
            Command::ToggleFlink => self.flink.are_on_canvas = !self.flink.are_on_canvas,
            Command::SaveAsTest => draft::begin(&mut self.dock.tests, &self.editor, None),
            _ => {
                self.shows_yaml &= command != Command::AddNode;
                self.shows_dashboard &= command != Command::AddNode;
                // Each of these ignores the commands that aren't its own. The canvas comes after the editor, so that
                // it fits the view to the graph as `Arrange` has left it.
                commands::run(&mut self.editor, command, ctx);
                self.canvas.run(command, &self.editor, ctx);
                self.debugger.run(command, &self.editor);
            }
        }
        self.apply_actions(ctx);
    }

    /// Carries out the actions that have been sent, and any that those send in turn.
    pub fn apply_actions(&mut self, ctx: &Context) {
        while let Some(action) = self.editor.next_action() {
            self.apply(action, ctx);
            // Panels that were drawn before the action show its effect in the next frame.
            ctx.request_repaint();
        }
    }

    fn apply(&mut self, action: Action, ctx: &Context) {
        let editor = &mut self.editor;
        match action {
            Action::Edit(edit) => edit.apply(editor),
            Action::Typed { field, now, edit } => editor.typed(field, now, edit),
            Action::RenameNode { old, new } => {
                if nodes::rename(editor, &old, &new) {
                    self.debugger.setup.rename(&old, &new);
                }
            }
            Action::Select(items) => editor.select(items),
            Action::SelectWire(wire) => {
                editor.select([]);
                editor.selection.wire = Some(wire);
            }
            Action::Watch(outlet) => selection::watch(editor, outlet),
            Action::Enter(item) => selection::enter(editor, item),
            Action::LookInside(parent) => editor.look_inside(parent),
            Action::ShowNode(id) => selection::show_node(editor, &id),
            Action::ShowProblem { problem, in_text } => selection::show_problem(editor, &problem, in_text),
            Action::ScrollToSelection => self.canvas.scrolls_to_selection = true,
            Action::ScrollToFocus => self.canvas.scrolls_to_focus = true,
            Action::Reveal(reveal) => self.reveal = Some(reveal),
            Action::Seek(time) => editor.run.seek(time),
            Action::Step(how) => editor.run.go(how),
            Action::GoTo(event) => {
                if editor.is_run_stale() {
                    editor.run.stop();
                }
                editor.run.go_to(event);
            }
            Action::SetSpeed(speed) => editor.run.set_speed(speed),
            Action::SetLoop(range) => editor.run.set_loop(range),
            Action::ToggleSink(id) => editor.run.toggle_sinks(vec![id]),
            Action::MuteAll => editor.run.mute_all(),
            Action::Check => editor.checks.invalidate(),
            Action::Debug(action) => self.debugger.apply(action, editor),
            Action::Tune(action) => self.dock.tuner.apply(action, editor),
            Action::WhyLike(like) => self.finder.find(ctx, &mut self.debugger, editor, like),
            Action::SaveAsTest(event) => draft::begin(&mut self.dock.tests, editor, Some(event)),
            Action::Inform(text) => editor.inform(text),
            Action::Complain(text) => editor.complain(text),
        }
    }

    /// Opens the panel that has been asked to show something. Returns the bytes to select, if that is the YAML text.
    fn open_revealed(&mut self, preferences: &mut Preferences) -> Option<std::ops::Range<usize>> {
        let page = match self.reveal.take()? {
            Reveal::Changes => Page::Changes,
            Reveal::Debugger => Page::Debugger,
            Reveal::Tests => Page::Tests,
            Reveal::Exploring => Page::Explore,
            Reveal::Tuning => Page::Tune,
            Reveal::Problems => Page::Problems,
            Reveal::Text(span) => {
                self.shows_yaml = true;
                return Some(span);
            }
            field @ (Reveal::Name | Reveal::Setting(..)) => {
                self.inspector.reveal = Some(field).filter(|_| self.editor.selection.only_item().is_some());
                preferences.shows_inspector |= self.inspector.reveal.is_some();
                return None;
            }
            for_studio @ (Reveal::Export(_) | Reveal::File(_) | Reveal::Browse(..)) => {
                self.reveal = Some(for_studio);
                return None;
            }
        };
        self.dock.page = page;
        preferences.shows_dock = true;
        None
    }

    pub fn show(&mut self, ui: &mut Ui, preferences: &mut Preferences, palette: &mut Palette) {
        let revealed_text = self.open_revealed(preferences);
        preferences.debugging.keep(&mut self.debugger, &self.editor);
        preferences.consents.keep(&mut self.editor);
        if !self.shows_canvas() {
            self.leave_inside();
        }
        let t = tokens(ui);
        let revision = self.editor.document.revision();
        self.show_panels(ui, preferences, palette);
        banners::inside(ui, &self.editor);
        banners::unapplied_edits(ui, &self.editor);
        attached::banner(ui, &mut self.editor);
        banners::recording(ui, &self.editor);
        banners::obstacle(ui, &mut self.editor, &mut self.shows_yaml);
        CentralPanel::no_frame().frame(Frame::new().fill(t.canvas)).show(ui, |ui| {
            ui.scope_builder(UiBuilder::new().id_salt(self.id), |ui| match self.shows_yaml {
                true => yaml::show(ui, &self.editor, revealed_text),
                false if self.shows_dashboard => self.dashboard.show(ui, &self.editor),
                false => {
                    let input = self.canvas.take_pointer(ui, &self.editor, preferences);
                    self.apply_actions(ui);
                    let marks = Marks { debugger: &self.debugger, flink: &self.flink };
                    self.canvas.show(ui, input, &self.editor, marks, preferences);
                }
            });
        });
        self.apply_actions(ui);
        // Panels drawn before an edit show it in the next frame.
        if self.editor.document.revision() != revision || self.reveal.is_some() {
            ui.request_repaint();
        }
    }
}
