//! A histogram in which a bar, or a stretch of bars, can be picked.

use std::ops::Range;

use egui::{Align2, Popup, PopupAnchor, Rect, Role, Sense, Ui, WidgetInfo, pos2, vec2};
use weir_engine::studio::{
    explore::{FieldValue, Histogram},
    figure,
};

use crate::{
    theme::{self, tokens},
    widgets::{figures, one_line, put},
};

const AXIS: f32 = 15.0;

pub fn edge_text(edge: &FieldValue<'_>) -> String {
    match edge {
        FieldValue::Timestamp(time) => figures::clock(*time),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| figure(number, 6)),
    }
}

/// Draws the bars. A click or a drag opens `menu`, which is given the two ends of what was picked.
pub fn show(
    ui: &mut Ui,
    name: &str,
    histogram: &Histogram,
    height: f32,
    menu: impl FnOnce(&mut Ui, [&FieldValue<'static>; 2]),
) {
    let t = tokens(ui);
    let Histogram { edges, counts } = histogram;
    let (rect, response) = ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, name));
    let plot = rect.with_max_y(rect.bottom() - AXIS);
    let pitch = plot.width() / counts.len() as f32;
    let bin_at = |x: f32| (((x - plot.left()) / pitch).max(0.0) as usize).min(counts.len() - 1);
    let mut picked: Option<Range<usize>> =
        ui.data(|data| data.get_temp(response.id)).filter(|bins: &Range<usize>| bins.end <= counts.len());
    let (origin, pointer) = ui.input(|input| (input.pointer.press_origin(), input.pointer.latest_pos()));
    if let Some(pointer) = pointer.filter(|_| response.dragged() || response.clicked()) {
        let [start, end] = [origin.unwrap_or(pointer).x, pointer.x].map(bin_at);
        ui.data_mut(|data| data.insert_temp(response.id, picked.insert(start.min(end)..start.max(end) + 1).clone()));
    }
    let opens = response.clicked() || response.drag_stopped();
    let popup = Popup::menu(&response)
        .anchor(PopupAnchor::PointerFixed)
        .open_memory(opens.then_some(egui::SetOpenCommand::Bool(true)));
    let is_open =
        picked.as_ref().and_then(|bins| popup.show(|ui| menu(ui, [&edges[bins.start], &edges[bins.end]]))).is_some();
    let hovered = response.hover_pos().map(|pointer| bin_at(pointer.x)).map(|bin| bin..bin + 1);
    let lit = picked.filter(|_| is_open || response.dragged()).or(hovered);
    let painter = ui.painter();
    let left = |bin: usize| (plot.left() + pitch * bin as f32).round();
    if let Some(bins) = &lit {
        painter.rect_filled(plot.with_min_x(left(bins.start)).with_max_x(left(bins.end)), 0, t.selected);
    }
    let tallest = counts.iter().copied().max().unwrap_or(1).max(1) as f32;
    for (bin, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        let top = plot.bottom() - (plot.height() * *count as f32 / tallest).max(1.5);
        let right = left(bin + 1) - if pitch >= 3.0 { 1.0 } else { 0.0 };
        let colour =
            if lit.as_ref().is_some_and(|bins| bins.contains(&bin)) { t.accent } else { t.accent.gamma_multiply(0.6) };
        painter.rect_filled(Rect::from_min_max(pos2(left(bin), top), pos2(right, plot.bottom())), 0, colour);
    }
    painter.hline(plot.x_range(), plot.bottom() + 0.5, (1.0, t.strong_line));
    for (edge, at, anchor) in
        [(0, rect.left_bottom(), Align2::LEFT_BOTTOM), (counts.len(), rect.right_bottom(), Align2::RIGHT_BOTTOM)]
    {
        put(
            painter,
            at,
            anchor,
            one_line(painter, &edge_text(&edges[edge]), theme::regular(10.5), t.faint, rect.width() / 2.0),
        );
    }
    if let Some(bins) = lit.filter(|_| !is_open) {
        let count = figures::counted(counts[bins.clone()].iter().sum(), "event", "events");
        response.on_hover_text_at_pointer(format!(
            "{count}\n{} to {}",
            edge_text(&edges[bins.start]),
            edge_text(&edges[bins.end])
        ));
    }
}
