//! A chart on screen: the engine's drawing, with values under the pointer, zoom, and the event clock.

use std::sync::Arc;

use egui::{Color32, Painter, Pos2, Rect, Response, RichText, Role, Sense, Stroke, Theme, Ui, WidgetInfo, vec2};
use weir_engine::studio::{
    Chart, ChartHover, ChartMark, ChartView, Drawing,
    explore::{Facet, sql_name},
};

use super::shared::Shared;
use crate::{
    action::Action,
    editor::Editor,
    explore::why::Likeness,
    theme::{self, BODY, tokens},
    widgets,
};

/// A shorter drag is a slip of the hand.
const SHORTEST_ZOOM: f32 = 6.0;

#[derive(Default)]
pub struct ChartCard {
    /// Its own zoom. Charts over event time share theirs.
    pub zoom: Option<(f64, f64)>,
    /// What its menu was opened on.
    pointed: Option<ChartHover>,
    /// The last drawing, which is laid out again only when the data or the view changes.
    drawn: Option<(Arc<Chart>, ChartView, Drawing)>,
    drag_start: Option<f32>,
}

/// The horizontal axis on screen.
struct Scale {
    plot: Rect,
    range: (f64, f64),
}

impl Scale {
    fn value(&self, x: f32) -> f64 {
        self.range.0
            + (self.range.1 - self.range.0) * f64::from(((x - self.plot.left()) / self.plot.width()).clamp(0.0, 1.0))
    }

    fn x(&self, value: f64) -> f32 {
        self.plot.left()
            + self.plot.width() * ((value - self.range.0) / (self.range.1 - self.range.0)).clamp(0.0, 1.0) as f32
    }
}

impl ChartCard {
    /// Draws the chart, and returns whether it marks where the event clock stands.
    pub fn show(
        &mut self,
        ui: &Ui,
        rect: Rect,
        (id, chart): (&str, &Arc<Chart>),
        editor: &Editor,
        shared: &mut Shared,
    ) -> bool {
        let run = &editor.run;
        let is_dark = ui.theme() == Theme::Dark;
        let zoom = if chart.is_over_event_time() { shared.times(editor) } else { self.zoom };
        let view = ChartView {
            size: rect.size().into(),
            is_dark,
            zoom,
            colours: shared.colours.clone(),
            ..ChartView::default()
        };
        let kept = self.drawn.take().filter(|(drawn, was, _)| Arc::ptr_eq(drawn, chart) && *was == view);
        let drawing = kept.map_or_else(|| chart.draw(&view), |(.., drawing)| drawing);
        let t = tokens(ui);
        let painter = ui.painter_at(rect);
        let place = |at: [f32; 2]| rect.min + at.into();
        drawing.marks.iter().for_each(|mark| paint(&painter, rect.min, mark));

        let plot = Rect::from_min_max(place(drawing.plot[0]), place(drawing.plot[1]));
        let response = ui.interact(rect, ui.scope_id().with("chart"), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Chart: {}", chart.title())));
        if let Some(scale) = drawing.x_range.map(|range| Scale { plot, range }) {
            if let Some(now) =
                run.clock().filter(|_| drawing.x_is_event_time && run.has_gone_back()).map(|now| scale.x(now as f64))
            {
                painter.rect_filled(plot.expand(3.5).with_min_x(now), 0, t.raised.gamma_multiply(0.65));
                painter.vline(now, plot.y_range(), Stroke::new(1.5, t.text));
            }
            let zoom = if chart.is_over_event_time() { &mut shared.range } else { &mut self.zoom };
            steer(ui, &response, &scale, &painter, zoom, &mut self.drag_start);
        }
        // A ranking, a figure and a map have no axes to be inside.
        let is_inside = |pointer: &Pos2| !plot.is_positive() || plot.expand(8.0).contains(*pointer);
        let pointer = response.hover_pos().filter(|pointer| is_inside(pointer) && self.drag_start.is_none());
        let hover = pointer.and_then(|pointer| drawing.hover((pointer - rect.min).into()));
        if response.secondary_clicked() {
            self.pointed.clone_from(&hover);
        }
        self.pointed.iter().for_each(|pointed| drop(response.context_menu(|ui| menu(ui, editor, id, pointed, shared))));
        if let Some(hover) = hover.filter(|_| !response.context_menu_opened()) {
            if plot.is_positive() {
                painter.vline(place(hover.at).x, plot.y_range(), Stroke::new(1.0, t.strong_line));
                painter.circle(place(hover.at), 4.0, colour(hover.colour), Stroke::new(1.5, t.raised));
            }
            let category = hover.values.last().filter(|_| drawing.x_range.is_none());
            if let Some((field, value)) = category.filter(|_| response.clicked()) {
                shared.narrow(field, Facet::of_value(&sql_name(field), value));
                ui.request_repaint();
            }
            let time = hover.time;
            time.filter(|_| response.clicked()).into_iter().for_each(|time| editor.send(Action::Seek(time)));
            egui::Tooltip::always_open(ui.ctx().clone(), ui.layer_id(), response.id, egui::PopupAnchor::Pointer)
                .gap(12.0)
                .show(|ui| {
                    ui.style_mut().wrap_mode = Some(egui::TextWrapMode::Extend);
                    ui.spacing_mut().item_spacing.y = 2.0;
                    ui.label(RichText::new(format!("{}: {}", hover.series, hover.y)).font(theme::strong(BODY)));
                    ui.label(RichText::new(&hover.x).size(12.0).color(t.weak));
                    let hint = match (drawing.x_range, time) {
                        (_, Some(_)) => "Drag to zoom, click to go here, right-click for why",
                        (Some(_), None) => "Drag to zoom, right-click for why",
                        _ if category.is_some() => "Click to keep only this, right-click for why",
                        _ => "Right-click for why",
                    };
                    ui.label(RichText::new(hint).small().weak());
                });
        }
        let shows_clock = drawing.x_is_event_time;
        self.drawn = Some((chart.clone(), view, drawing));
        shows_clock
    }
}

fn menu(ui: &mut Ui, editor: &Editor, id: &str, pointed: &ChartHover, shared: &mut Shared) {
    if widgets::menu_item(ui, "tree-view", "Why is it here?") {
        let named = pointed.values.iter().map(|(_, value)| value.clone());
        // A point's time tells its event. Without one, its numbers do, and of several such events the latest is taken.
        let numbers = pointed.numbers.iter().filter(|_| pointed.time.is_none()).map(|number| (*number).into());
        let values = named.chain(numbers).collect();
        editor.send(Action::WhyLike(Likeness { end: id.to_owned(), time: pointed.time.unwrap_or(i64::MAX), values }));
    }
    for (field, value) in &pointed.values {
        let facet = Facet::of_value(&sql_name(field), value);
        if widgets::menu_item(ui, "funnel", &format!("Keep only {:.60}", facet.title)) {
            shared.narrow(field, facet);
        } else if widgets::menu_item(ui, "funnel-x", &format!("Exclude {:.60}", facet.title)) {
            shared.narrow(field, facet.excluding());
        }
    }
}

/// Dragging picks a stretch; pinching, or the wheel with Ctrl, zooms about the pointer.
fn steer(
    ui: &Ui,
    response: &Response,
    scale: &Scale,
    painter: &Painter,
    zoom: &mut Option<(f64, f64)>,
    drag_start: &mut Option<f32>,
) {
    let before = *zoom;
    if response.drag_started_by(egui::PointerButton::Primary) {
        *drag_start = ui.input(|input| input.pointer.press_origin()).map(|origin| origin.x);
    }
    if let Some((start, pointer)) = drag_start.zip(ui.pointer_latest_pos()) {
        let left = start.min(pointer.x).max(scale.plot.left());
        let right = start.max(pointer.x).min(scale.plot.right());
        painter.rect_filled(scale.plot.with_min_x(left).with_max_x(right), 0, tokens(ui).accent.gamma_multiply(0.16));
        if response.drag_stopped() && right - left >= SHORTEST_ZOOM {
            *zoom = Some((scale.value(left), scale.value(right)));
        }
    }
    drag_start.take_if(|_| !response.dragged());
    let factor = f64::from(ui.input(|input| input.zoom_delta()));
    if let Some(about) = response.hover_pos().filter(|_| factor != 1.0).map(|pointer| scale.value(pointer.x)) {
        let zoomed = (about + (scale.range.0 - about) / factor, about + (scale.range.1 - about) / factor);
        *zoom = (factor > 1.0 || zoom.is_some()).then_some(zoomed);
    }
    if *zoom != before {
        ui.request_repaint();
    }
}

fn colour([red, green, blue, alpha]: [u8; 4]) -> Color32 {
    Color32::from_rgba_unmultiplied(red, green, blue, alpha)
}

fn paint(painter: &Painter, origin: Pos2, mark: &ChartMark) {
    let place = |at: &[f32; 2]| origin + vec2(at[0], at[1]);
    match mark {
        // Sharp turns would grow spikes at the joints of a thick line.
        ChartMark::Line { points, width, colour: ink } if *width < 3.0 => {
            points
                .windows(2)
                .for_each(|ends| _ = painter.line_segment([place(&ends[0]), place(&ends[1])], (*width, colour(*ink))));
        }
        ChartMark::Line { points, width, colour: ink } => {
            _ = painter.line(points.iter().map(place).collect(), (*width, colour(*ink)))
        }
        ChartMark::Rectangle { min, max, colour: ink } => {
            let rect = Rect::from_min_max(place(min), place(max));
            painter.rect_filled(rect.with_max_x(rect.right().max(rect.left() + 1.0)), 0, colour(*ink));
        }
        ChartMark::Polygon { points, colour: ink } => {
            // A mesh has no soft edges, so its strips meet without seams.
            let height = 1.0 / painter.pixels_per_point();
            let mut mesh = egui::Mesh::default();
            for (top, [left, right]) in weir_engine::studio::spans(points, height) {
                mesh.add_colored_rect(
                    Rect::from_min_max(place(&[left, top]), place(&[right, top + height])),
                    colour(*ink),
                );
            }
            painter.add(mesh);
        }
        ChartMark::Dot { centre, radius, colour: ink } => {
            _ = painter.circle_filled(place(centre), *radius, colour(*ink))
        }
        ChartMark::Text { at, align, size, text, colour: ink } => {
            let text = painter.layout_no_wrap(text.clone(), theme::regular(size.round()), colour(*ink));
            widgets::put(painter, place(at) - vec2(text.size().x * align, 0.0), egui::Align2::LEFT_CENTER, text);
        }
    }
}
