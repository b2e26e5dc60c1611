//! The panels around the canvas. Each gives way when it has nothing to show, and remembers the size that it was given.

use egui::{Frame, Margin, Panel, Rect, Ui};

use super::Tab;
use crate::{
    command::Command,
    dock::{Page, replay},
    editor::selection,
    palette::Palette,
    studio::Preferences,
    theme::{ROW, tokens},
};

/// Below this width there is no room for both side panels and a canvas.
const NARROW: f32 = 1150.0;
/// The least height that the dock leaves to the replay bar and the canvas.
const ABOVE_DOCK: f32 = 230.0;
/// The least height at which the debugger's list of pages shows whole, below the line that says why it has stopped.
const DEBUGGER_DOCK: f32 = 222.0;

/// Each panel goes by the command that switches it.
#[derive(Default)]
pub struct Panels {
    /// Those that have nothing to show, or no room.
    idle: Vec<Command>,
    /// Those that the user asked for while they were idle.
    insisted: Vec<Command>,
    is_dock_folded: bool,
}

impl Panels {
    pub fn gives_way(&self, panel: Command) -> bool {
        self.idle.contains(&panel) && !self.insisted.contains(&panel)
    }

    /// Shows what is hidden and hides what is shown. `is_on` is the preference behind the switch.
    pub fn toggle(&mut self, switch: Command, is_on: &mut bool) {
        *is_on = !*is_on || self.gives_way(switch);
        self.insisted.retain(|other| *other != switch);
        if *is_on && self.idle.contains(&switch) {
            self.insisted.push(switch);
        }
    }

    /// Shows a panel that can also be dragged open and shut.
    fn show(
        &mut self,
        ui: &mut Ui,
        panel: Panel,
        switch: Command,
        is_on: &mut bool,
        add: impl FnOnce(&mut Ui),
    ) -> Option<Rect> {
        let was_open = *is_on && !self.gives_way(switch);
        let mut is_open = was_open;
        let shown = panel.show_collapsible(ui, &mut is_open, add);
        if is_open != was_open {
            self.toggle(switch, is_on);
        }
        shown.map(|shown| shown.response.rect).filter(|_| is_open)
    }
}

impl Tab {
    /// Nothing moves while a button is held, since a drag on the canvas may be what selects a node.
    fn find_idle_panels(&mut self, ui: &Ui) {
        if ui.input(|input| input.pointer.any_down()) {
            return;
        }
        let editor = &self.editor;
        let is_cramped = ui.available_width() < NARROW || !self.shows_canvas();
        let has_subject = !editor.selection.items.is_empty() || editor.selection.wire.is_some();
        let palette = is_cramped.then_some(Command::TogglePalette);
        let inspector = (is_cramped && !has_subject).then_some(Command::ToggleInspector);
        self.panels.idle = palette.into_iter().chain(inspector).collect();
        self.panels.is_dock_folded = self.dock.page == Page::Events && selection::watched_outlet(editor).is_none();
    }

    pub(super) fn show_panels(&mut self, ui: &mut Ui, preferences: &mut Preferences, palette: &mut Palette) {
        self.find_idle_panels(ui);
        let t = tokens(ui);
        let room = ui.available_size();
        let frame = |x: i8, y: i8| Frame::new().fill(t.panel).inner_margin(Margin::symmetric(x, y));
        let sizes = &mut preferences.panel_sizes;
        let size = |name: &str, usual: f32| sizes.get(name).copied().unwrap_or(usual);
        let left = Panel::left("palette").frame(frame(8, 10)).default_size(size("palette", 156.0));
        let right = Panel::right("inspector").frame(frame(0, 0));
        let right = right.default_size(size("inspector", (room.x * 0.21).clamp(324.0, 400.0)));
        // While a wire is explored or a rule tuned, the work is in the dock, unless the dashboard is wanted.
        let is_tall = matches!(self.dock.page, Page::Explore | Page::Tune) && !self.shows_dashboard;
        let (dock, share) = if is_tall { ("tall dock", 0.56) } else { ("dock", 0.27) };
        let bottom = Panel::bottom(dock).frame(frame(10, 6)).resizable(true);
        let bottom = bottom.default_size(size(dock, (room.y * share).max(190.0).round()));

        let mut chosen = None;
        let left = left.size_range(140.0..=260.0);
        let left = self.panels.show(ui, left, Command::TogglePalette, &mut preferences.shows_palette, |ui| {
            chosen = ui.add_enabled_ui(self.editor.inside().is_none(), |ui| palette.show(ui)).inner;
        });
        chosen.into_iter().for_each(|kind| self.canvas.add_next(kind, &self.editor));
        self.apply_actions(ui);

        let right = right.size_range(300.0..=(room.x * 0.5).max(300.0));
        let right = self.panels.show(ui, right, Command::ToggleInspector, &mut preferences.shows_inspector, |ui| {
            ui.push_id(self.id, |ui| self.inspector.show(ui, &self.debugger, &self.editor));
        });
        self.apply_actions(ui);

        let is_folded = self.panels.is_dock_folded;
        let most = (room.y - ABOVE_DOCK).clamp(130.0, (room.y * 0.7).max(130.0));
        let least = if self.dock.page == Page::Debugger { DEBUGGER_DOCK.min(most) } else { 130.0 };
        let bottom = match is_folded {
            true => Panel::bottom("folded dock").frame(frame(10, 6)).resizable(false).exact_size(ROW + 13.0),
            false => bottom.size_range(least..=most),
        };
        let bottom = self.panels.show(ui, bottom, Command::ToggleDock, &mut preferences.shows_dock, |ui| {
            ui.push_id(self.id, |ui| self.dock.show(ui, &self.editor, &mut self.debugger, self.shows_yaml, is_folded));
        });
        self.apply_actions(ui);

        Panel::bottom("replay")
            .frame(frame(10, 0))
            .exact_size(replay::height(&self.debugger, &self.editor))
            .show(ui, |ui| ui.push_id(self.id, |ui| replay::show(ui, &self.debugger, &self.editor)));
        self.apply_actions(ui);

        let Some(pointer) = ui.pointer_latest_pos().filter(|_| ui.drag_stopped_id().is_some()) else { return };
        for (name, edge) in [
            ("palette", left.map(|rect| (rect.right() - pointer.x, rect.width()))),
            ("inspector", right.map(|rect| (rect.left() - pointer.x, rect.width()))),
            (dock, bottom.filter(|_| !is_folded).map(|rect| (rect.top() - pointer.y, rect.height()))),
        ] {
            if let Some((_, size)) = edge.filter(|(distance, _)| distance.abs() < 12.0) {
                sizes.insert(name.to_owned(), size);
            }
        }
    }
}
