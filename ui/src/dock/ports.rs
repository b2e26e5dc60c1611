//! The choice of whose events a table shows: the selected node's ports, and those that feed it.

use egui::{ComboBox, Ui};

use crate::{
    action::Action,
    editor::{Editor, selection},
    graph::Outlet,
    inspector::caret,
    theme, widgets,
};

/// What a chip takes beyond its text.
const CHIP_MARGIN: f32 = 20.0;

/// Draws the ports as chips, or as a drop-down list if they don't all fit.
pub fn show(ui: &mut Ui, editor: &Editor, watched: &Outlet) {
    let name = |outlet: &Outlet| match editor.selection.only_node() {
        Some(id) if outlet.node != id => format!("from {outlet}"),
        Some(_) if !outlet.port.is_empty() => outlet.port.clone(),
        _ => outlet.to_string(),
    };
    let outlets = editor.selection.only_node().map_or(vec![watched.clone()], |id| selection::outlets_of(editor, id));
    let width = |outlet| {
        let font = theme::regular(12.5);
        widgets::one_line(ui.painter(), &name(outlet), font, egui::Color32::WHITE, f32::INFINITY).size().x + CHIP_MARGIN
    };
    let fits = outlets.iter().map(width).sum::<f32>() <= ui.available_width();
    let mut chosen = None;
    let mut offer = |ui: &mut Ui| {
        for outlet in &outlets {
            let name = name(outlet);
            let is_watched = outlet == watched;
            let item = if fits { widgets::chip(ui, &name, is_watched) } else { ui.selectable_label(is_watched, name) };
            if item.accessible_name(format!("Events of {outlet}")).clicked() {
                chosen = Some(outlet.clone());
            }
        }
    };
    if fits {
        offer(ui);
    } else {
        let list = ComboBox::from_id_salt("ports").width(ui.available_width().min(180.0)).truncate().icon(caret);
        list.selected_text(name(watched)).show_ui(ui, offer).response.accessible_name("Port");
    }
    chosen.into_iter().for_each(|outlet| editor.send(Action::Watch(outlet)));
}
