//! A small graph without axes.

use egui::{Color32, Mesh, Painter, Pos2, Rect, Stroke, pos2};

/// Fills `area` from zero to the largest value. Fewer than three values show no trend, and draw nothing.
pub fn paint(painter: &Painter, area: Rect, values: &[f64], fill: Color32, outline: Stroke) {
    let most = values.iter().copied().fold(0.0, f64::max);
    if values.len() < 3 || most <= 0.0 {
        return;
    }
    let place = |(index, value): (usize, &f64)| {
        area.lerp_inside(egui::vec2(index as f32 / (values.len() - 1) as f32, 1.0 - (value / most) as f32))
    };
    let line: Vec<Pos2> = values.iter().enumerate().map(place).collect();
    let mut under = Mesh::default();
    for (index, point) in (0..).step_by(2).zip(&line) {
        [*point, pos2(point.x, area.bottom())].into_iter().for_each(|at| under.colored_vertex(at, fill));
        if index > 0 {
            under.add_triangle(index - 2, index - 1, index);
            under.add_triangle(index - 1, index, index + 1);
        }
    }
    painter.add(under);
    painter.line(line, outline);
}
