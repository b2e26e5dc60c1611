//! Shows a run on the canvas: counts, width and motion on wires, and the mark of the bottleneck.

use egui::{Align2, Painter, Pos2, Rect, Stroke, StrokeKind, vec2};

use super::{
    line::{self, along},
    node::{DETAIL_ZOOM, zoomed},
};
use crate::{
    editor::{Figures, Run},
    graph::Outlet,
    theme::{self, icon, tokens},
    widgets::{figures, one_line, put},
};

/// The distance between the dots that move along a wire, and how far they go in a second, both at full size.
const DOT_SPACING: f32 = 22.0;
const DOT_SPEED: f64 = 44.0;

/// Some node is always the slowest, which matters only once it has taken this long.
const NOTICEABLE: std::time::Duration = std::time::Duration::from_millis(500);

/// What is on one wire.
pub struct Flow {
    count: u64,
    rate: f64,
    is_moving: bool,
    /// Whether the dots ask for frames of their own. A run that goes flat out has better use for the processor.
    is_smooth: bool,
}

impl Flow {
    pub fn of(run: &Run, outlet: &Outlet) -> Option<Flow> {
        let figures = run.figures(&outlet.node)?;
        let rate = figures.port_rate(&outlet.port);
        let is_moving = rate > 0.0 && run.is_playing();
        let is_smooth = run.is_live() || run.speed().is_some();
        Some(Flow { count: figures.count(&outlet.port), rate, is_moving, is_smooth })
    }

    /// The wire's width, as a multiple of the usual one. It grows with each tenfold increase in the rate.
    pub fn width(&self) -> f32 {
        if self.count == 0 { 0.6 } else { (1.0 + 0.2 * self.rate.max(1.0).log10() as f32).min(2.4) }
    }

    /// Paints over a wire that has been drawn `width` wide.
    pub fn paint(&self, painter: &Painter, line: &[Pos2], width: f32, zoom: f32) {
        if zoom < DETAIL_ZOOM {
            return;
        }
        let t = tokens(painter.ctx());
        let length = line::length(line);
        if self.is_moving {
            let first = (painter.ctx().time() * DOT_SPEED % f64::from(DOT_SPACING)) as f32;
            let distances =
                (0..200).map(|dot| (first + dot as f32 * DOT_SPACING) * zoom).take_while(|distance| *distance < length);
            distances
                .filter_map(|distance| along(line, distance))
                .for_each(|at| _ = painter.circle_filled(at, width / 2.0 + zoom, t.accent));
            if self.is_smooth {
                painter.ctx().request_repaint_after_secs(1.0 / 30.0);
            }
        }
        let ink = if self.count == 0 { t.faint } else { t.weak };
        let count = one_line(painter, &figures::compact(self.count), zoomed(theme::regular, 10.5, zoom), ink, 80.0);
        if let Some(middle) = along(line, length / 2.0).filter(|_| count.size().x + 18.0 * zoom < length) {
            let pill = Rect::from_center_size(middle, count.size() + vec2(8.0, 2.0) * zoom);
            painter.rect(pill, 8.0 * zoom, t.canvas, Stroke::new(1.0, t.line), StrokeKind::Inside);
            put(painter, middle, Align2::CENTER_CENTER, count);
        }
    }
}

/// Badges along a node's top edge. Close up, its ports show errors and late events themselves.
pub fn paint_badges(painter: &Painter, node: Rect, figures: &Figures, zoom: f32) {
    let t = tokens(painter.ctx());
    let is_far = zoom < DETAIL_ZOOM;
    let badges = [
        (is_far && figures.count("errors") > 0, "x-circle", t.error),
        (is_far && figures.count("late") > 0, "clock-countdown", t.late),
        (figures.is_bottleneck && figures.busy >= NOTICEABLE, "hourglass-medium", t.text),
    ];
    let mut right = node.right_top() - vec2(10.0, 1.5) * zoom;
    let zoom = zoom.max(0.8);
    for (_, glyph, colour) in badges.into_iter().filter(|(is_shown, ..)| *is_shown) {
        let words = if is_far { String::new() } else { format!(" slowest · {:.0}%", figures.share * 100.0) };
        let text =
            one_line(painter, &format!("{}{words}", icon(glyph)), zoomed(theme::regular, 10.5, zoom), colour, 200.0);
        let pill = Align2::RIGHT_CENTER.anchor_size(right, text.size() + vec2(10.0, 3.0) * zoom);
        painter.rect(pill, 8.0 * zoom, t.hover, Stroke::new(1.0, t.strong_line), StrokeKind::Outside);
        put(painter, pill.center(), Align2::CENTER_CENTER, text);
        right.x = pill.left() - 4.0;
    }
}
