//! The bars along the top and the bottom of the window: menus, tabs and status.

use egui::{Align, Frame, Label, Layout, Margin, MenuBar, Panel, RichText, Sense, Ui};

use super::Studio;
use crate::{
    action::Reveal,
    command::{Command, MENUS},
    editor::selection,
    theme::{ROW, SMALL, icon, tokens},
    widgets::{self, figures},
};

/// A top bar that is narrower than this has its menus in one, to leave room for the tabs.
const WIDE_BAR: f32 = 1100.0;

impl Studio {
    pub(super) fn top_bar(&mut self, ui: &mut Ui) {
        let frame = Frame::new().fill(tokens(ui).panel).inner_margin(Margin::symmetric(8, 6));
        Panel::top("top bar").frame(frame).exact_size(ROW + 13.0).show(ui, |ui| {
            MenuBar::new().ui(ui, |ui| {
                ui.spacing_mut().item_spacing.x = 2.0;
                ui.spacing_mut().button_padding.x = 7.0;
                widgets::command_button(ui, Command::Welcome, self.active.is_none());
                if ui.available_width() < WIDE_BAR {
                    ui.menu_button("Menu", |ui| self.menus(ui));
                } else {
                    self.menus(ui);
                }
                ui.add(egui::Separator::default().spacing(12.0).shrink(4.0));
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    self.view_switches(ui);
                    ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                        self.tab_strip(ui);
                    });
                });
            });
        });
    }

    fn menus(&mut self, ui: &mut Ui) {
        for (title, groups) in MENUS {
            ui.menu_button(*title, |ui| self.menu(ui, groups));
        }
    }

    fn menu(&mut self, ui: &mut Ui, groups: &[&[Command]]) {
        ui.set_min_width(250.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        ui.spacing_mut().button_padding.x = 7.0;
        for (index, group) in groups.iter().enumerate() {
            if index > 0 {
                ui.separator();
            }
            group.iter().for_each(|command| command.menu_item(ui, self.allows(*command), self.is_on(*command)));
            if group.contains(&Command::Open) && !self.preferences.recent.is_empty() {
                ui.menu_button(
                    (RichText::new(icon("clock-counter-clockwise")).color(tokens(ui).weak), "Open recent"),
                    |ui| {
                        ui.set_width(420.0);
                        self.recent_files(ui);
                    },
                );
            }
        }
    }

    fn view_switches(&mut self, ui: &mut Ui) {
        widgets::command_button(ui, Command::ToggleTheme, false);
        widgets::command_button(ui, Command::Find, false);
        let Some(tab) = self.tab_mut() else { return };
        ui.add(egui::Separator::default().spacing(12.0).shrink(4.0));
        for command in [Command::ToggleInspector, Command::ToggleDock, Command::TogglePalette] {
            widgets::command_button(ui, command, false);
        }
        ui.add(egui::Separator::default().spacing(12.0).shrink(4.0));
        for (title, is_yaml, is_dashboard) in
            [("YAML", true, false), ("Dashboard", false, true), ("Canvas", false, false)]
        {
            let is_shown = tab.shows_yaml == is_yaml && (is_yaml || tab.shows_dashboard == is_dashboard);
            if widgets::chip(ui, title, is_shown).clicked() {
                tab.shows_yaml = is_yaml;
                tab.shows_dashboard = is_dashboard;
            }
        }
        ui.add_space(8.0);
    }

    pub(super) fn status_bar(&mut self, ui: &mut Ui) {
        let t = tokens(ui);
        let frame = Frame::new().fill(t.panel).inner_margin(Margin::symmetric(12, 0));
        Panel::bottom("status").frame(frame).exact_size(26.0).show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                self.problem_count(ui);
                let text = match self.tab().map_or(&self.notice, |tab| &tab.editor.notice) {
                    Some(notice) if notice.is_error => {
                        RichText::new(format!("{} {}", icon("x-circle"), notice.text)).color(t.error)
                    }
                    Some(notice) => RichText::new(format!("{} {}", icon("check"), notice.text)).color(t.text),
                    None => RichText::new(self.hint(ui)).color(t.faint),
                };
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.add(Label::new(text.size(SMALL)).truncate())
                });
            });
        });
    }

    fn problem_count(&mut self, ui: &mut Ui) {
        let (t, Some(tab)) = (tokens(ui), self.tab_mut()) else { return };
        let (glyph, text, colour) =
            match (tab.editor.checks.error_count() as u64, tab.editor.checks.problems().len() as u64) {
                (0, 0) => ("check-circle", "No problems".into(), t.weak),
                (0, warnings) => ("warning", figures::counted(warnings, "warning", "warnings"), t.text),
                (errors, _) => ("x-circle", figures::counted(errors, "error", "errors"), t.error),
            };
        let label =
            Label::new(RichText::new(format!("{} {text}", icon(glyph))).size(SMALL).color(colour)).sense(Sense::CLICK);
        if ui.add(label).on_hover_cursor(egui::CursorIcon::PointingHand).clicked() {
            tab.reveal = Some(Reveal::Problems);
        }
    }

    /// What can be done next.
    fn hint(&self, ui: &Ui) -> String {
        let key = |command: Command, does: &str| format!("{} {does}", command.shortcut_text(ui));
        let Some(tab) = self.tab() else { return "Drop a data file or a pipeline on this window to open it.".into() };
        let run = &tab.editor.run;
        let hints = match () {
            _ if let Some(place) = run.recording_place() => vec![match run.session() {
                None => "The recording begins when you play".to_owned(),
                Some(_) if run.is_live_and_under_way() => format!("Recording into {place}"),
                Some(_) => format!("The run has ended, and is recorded in {place}"),
            }],
            _ if tab.shows_yaml => vec![key(Command::ToggleYaml, "shows the canvas"), key(Command::Save, "saves")],
            _ if tab.shows_dashboard => {
                vec![key(Command::ToggleDashboard, "shows the canvas"), "Drag across a chart to zoom".into()]
            }
            _ if tab.editor.inside().is_some() => {
                vec![key(Command::LeaveInside, "goes back out"), key(Command::Play, "plays")]
            }
            _ if tab.editor.selection.wire.is_some() => {
                vec![key(Command::Delete, "removes the wire"), "Drop a node on it to insert that".into()]
            }
            _ if selection::selected_outlet(&tab.editor).is_some() => {
                vec![
                    key(Command::AddNode, "adds a node after this one"),
                    key(Command::Rename, "renames"),
                    key(Command::Bypass, "bypasses"),
                ]
            }
            _ => vec![
                key(Command::AddNode, "adds a node"),
                key(Command::Play, "plays"),
                "Scroll to zoom, right-drag to pan".into(),
            ],
        };
        hints.into_iter().chain([key(Command::Shortcuts, "lists every gesture")]).collect::<Vec<_>>().join("   ·   ")
    }
}
