//! The tabs in the top bar. They narrow as they crowd, and those that still don't fit are in a list.

use egui::{Align2, Color32, Id, Popup, Rect, Role, Sense, Ui, WidgetInfo, vec2};

use super::{Studio, Tab};
use crate::{
    command::Command,
    theme::{self, BODY, ROW, icon, tokens},
    widgets::{self, ListRow},
};

const NARROWEST: f32 = 120.0;
const WIDEST: f32 = 300.0;

/// An icon, its colour and its meaning. A run goes on behind other tabs, and may be writing.
fn state_of(ui: &Ui, tab: &Tab) -> Option<(&'static str, Color32, &'static str)> {
    let t = tokens(ui);
    let run = &tab.editor.run;
    let is_running = run.is_playing() || run.is_live_and_under_way();
    match () {
        _ if is_running && run.armed_count() > 0 => Some(("export", t.sink, "running and sending")),
        _ if is_running => Some(("play-circle", t.source, "running")),
        _ => run.recorded.as_ref().map(|_| ("record", t.weak, "a recording")),
    }
}

impl Studio {
    pub(super) fn tab_strip(&mut self, ui: &mut Ui) {
        let gap = ui.spacing().item_spacing.x;
        let room = ui.available_width() - 2.0 * (ROW + gap);
        let count = ((room / (NARROWEST + gap)) as usize).max(1).min(self.tabs.len());
        let first = (self.active.unwrap_or(0) + 1).saturating_sub(count);
        let width = (room / count.max(1) as f32 - gap).clamp(60.0, WIDEST);
        (first..self.tabs.len()).take(count).for_each(|index| self.tab_button(ui, index, width));
        if count < self.tabs.len() {
            Popup::menu(&widgets::icon_button(ui, "caret-down", "All tabs")).show(|ui| self.tab_list(ui));
        }
        widgets::command_button(ui, Command::New, false);
    }

    fn tab_list(&mut self, ui: &mut Ui) {
        ui.set_width(320.0);
        ui.spacing_mut().item_spacing.y = 0.0;
        for (index, tab) in self.tabs.iter().enumerate() {
            let (icon, colour, remark) = state_of(ui, tab).unwrap_or(("file", tokens(ui).weak, ""));
            let name = &tab.title();
            let row = ListRow { icon, colour, name, remark };
            if row.show(ui, &format!("Go to {name}"), Sense::click(), self.active == Some(index)).clicked() {
                self.active = Some(index);
            }
        }
    }

    fn tab_button(&mut self, ui: &mut Ui, index: usize, widest: f32) {
        let t = tokens(ui);
        let tab = &self.tabs[index];
        let title = tab.title();
        let is_active = self.active == Some(index);
        let state = state_of(ui, tab);
        let indent = if state.is_some() { 28.0 } else { 10.0 };
        let colour = if is_active { t.text } else { t.weak };
        let name = widgets::one_line(ui.painter(), &title, theme::regular(BODY), colour, widest - indent - 28.0);
        let remark = state.map(|(_, _, meaning)| format!(", {meaning}")).unwrap_or_default();
        let size = vec2(name.size().x + indent + 28.0, ROW);
        let response = widgets::surface(ui, size, &format!("Tab {title}{remark}"), Sense::click(), is_active);
        let left = response.rect.left_center();
        widgets::put(ui.painter(), left + vec2(indent, 0.0), Align2::LEFT_CENTER, name);
        if let Some((glyph, colour, _)) = state {
            ui.painter().text(left + vec2(15.0, 0.0), Align2::CENTER_CENTER, icon(glyph), theme::regular(15.0), colour);
        }
        let spot = Rect::from_center_size(response.rect.right_center() - vec2(14.0, 0.0), vec2(20.0, 20.0));
        let close = ui.interact(spot, Id::unique(("close tab", tab.id)), Sense::CLICK);
        close.widget_info(|| WidgetInfo::labeled(Role::Button, true, format!("Close {title}")));
        if tab.editor.has_unsaved_changes() && !close.hovered() {
            ui.painter().circle_filled(spot.center(), 3.5, t.text);
        } else {
            let colour = if close.hovered() { t.text } else { t.faint };
            ui.painter().text(spot.center(), Align2::CENTER_CENTER, icon("x"), theme::regular(12.0), colour);
        }
        if response.clicked() || close.clicked() || response.middle_clicked() {
            self.active = Some(index);
        }
        if close.clicked() || response.middle_clicked() {
            Command::CloseTab.send(ui);
        }
        let path = tab.editor.file.path.as_ref().map_or("Not saved yet".into(), |path| path.display().to_string());
        response.on_hover_text(path + &remark);
    }
}
