//! The row of steps that the builders of all rules have.

use egui::{RichText, Sense, Stroke, StrokeKind, Ui, vec2};

use crate::{
    theme::{self, icon, tokens},
    widgets,
};

struct DraggedStep(usize);

/// The steps as chips, which can be clicked to edit and dragged to reorder.
///
/// `waiting` says how many matches wait at each. It returns the places that a step was dragged from and to.
pub fn show(ui: &mut Ui, titles: &[String], waiting: &[u64], selected: &mut usize) -> Option<(usize, usize)> {
    let t = tokens(ui);
    ui.spacing_mut().item_spacing = vec2(3.0, 4.0);
    let mut moved = None;
    for (index, whole) in titles.iter().enumerate() {
        if index > 0 {
            ui.label(RichText::new(icon("arrow-right")).color(t.weak));
        }
        let title = widgets::one_line(ui.painter(), whole, theme::strong(12.0), t.text, 230.0);
        let size = vec2(title.size().x + 32.0, 28.0);
        let chip = widgets::surface(ui, size, &format!("Step {}", index + 1), Sense::click_and_drag(), false);
        let is_target = chip.dnd_hover_payload::<DraggedStep>().is_some_and(|dragged| dragged.0 != index);
        let (fill, line) = match () {
            _ if is_target => (t.selected, t.accent),
            _ if index == *selected => (t.tint(t.rule), t.rule),
            _ => (t.raised, t.strong_line),
        };
        ui.painter().rect(chip.rect, 6, fill, Stroke::new(1.0, line), StrokeKind::Inside);
        let grip = ui.painter().text(
            chip.rect.left_center() + vec2(5.0, 0.0),
            egui::Align2::LEFT_CENTER,
            icon("dots-six-vertical"),
            theme::regular(14.0),
            t.weak,
        );
        widgets::put(ui.painter(), grip.right_center() + vec2(3.0, 0.0), egui::Align2::LEFT_CENTER, title);
        crate::debugger::marks::waiting_badge(ui, chip.rect, index, waiting.get(index).copied().unwrap_or(0));
        chip.dnd_set_drag_payload(DraggedStep(index));
        moved = moved.or(chip.dnd_release_payload::<DraggedStep>().map(|dragged| (dragged.0, index)));
        if chip.clicked() || chip.drag_started() {
            *selected = index;
        }
        chip.on_hover_cursor(egui::CursorIcon::Grab).on_hover_text(whole);
    }
    moved.filter(|(from, _)| *from < titles.len())
}

/// Carries out what [`show`] returned.
pub fn reorder<T>(steps: &mut Vec<T>, moved: Option<(usize, usize)>, selected: &mut usize) {
    if let Some((from, to)) = moved {
        let step = steps.remove(from);
        steps.insert(to, step);
        *selected = to;
    }
}

/// A step's name: what it waits for, and its condition if it has one.
pub fn title(name: &str, condition: &str) -> String {
    let condition = condition.split_whitespace().collect::<Vec<_>>().join(" ");
    if condition.is_empty() { name.to_owned() } else { format!("{name}: {condition}") }
}
