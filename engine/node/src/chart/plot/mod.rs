//! Charts with two axes: lines, dots, bars and markers on a grid.

mod shapes;
mod stacks;

use plotters::prelude::*;

use self::shapes::{Geometry, Shapes, Trace};
pub use self::{shapes::continuous, stacks::binned};
use super::{
    Chart, ChartView, Drawing, MOST_NAMED, Point, Style,
    axis::{Axis, roomy},
    backend::{Recorder, points, rgba, units},
    draw::{Area, Drawn, Footer, LABEL, Palette, lettering, size_of},
    drawing::{Layer, Spot},
    font,
    prominence::LegendSplit,
};

type Plot<'a, 'b> = ChartContext<'a, Recorder<'b>, Cartesian2d<Axis, Axis>>;

/// Draws a chart that has two axes. It returns `None` if there is nothing to draw.
pub fn draw(
    area: &Area<'_>,
    chart: &Chart,
    split: &LegendSplit,
    view: &ChartView,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Option<Footer>> {
    let [width, height] = size_of(area);
    let Some(Shapes { x_axis, series, footer }) = shapes::of(chart, split, view.zoom, width - 60.0) else {
        return Ok(None);
    };
    let y_axis = y_axis(chart, &series, height);
    let widest = |axis: &Axis| axis.ticks.iter().map(|(_, label)| font::width(label, LABEL)).fold(0.0, f32::max);
    let x_range = (x_axis.from, x_axis.to);
    let mut plot = ChartBuilder::on(area)
        .margin_right(units((widest(&x_axis) / 2.0).clamp(8.0, 22.0)))
        .y_label_area_size(units((widest(&y_axis) + 14.0).min(width / 2.0)))
        .x_label_area_size(units(20.0))
        .build_cartesian_2d(x_axis, y_axis)?;
    plot.configure_mesh()
        .disable_x_mesh()
        .bold_line_style(palette.grid.stroke_width(units(1.0) as u32))
        .axis_style(TRANSPARENT)
        .set_all_tick_mark_size(units(3.5))
        .label_style(lettering(LABEL, palette.weak))
        .draw()?;

    for Trace { name, place, shape } in series {
        let colour = palette.series(place);
        let spots = draw_shape(&mut plot, &shape, colour, place == MOST_NAMED, chart.series.len() == 1)?;
        drawing.layers.push(Layer { name, colour: rgba(colour.to_backend_color()), spots });
    }
    for (number, (strip, name)) in chart.markers.iter().zip(&chart.design.marker_names).enumerate() {
        let buckets = strip.thinned(x_range, f64::from(width / 4.0));
        let within = buckets.iter().filter(|bucket| (x_range.0..=x_range.1).contains(&bucket.first.x));
        let counts: Vec<Point> = within.map(|bucket| Point { x: bucket.first.x, y: bucket.count as f64 }).collect();
        let colour = palette.marker(number);
        let spots = draw_markers(&mut plot, &counts, colour)?;
        drawing.layers.push(Layer { name: name.clone(), colour: rgba(colour.to_backend_color()), spots });
    }
    let (xs, ys) = plot.plotting_area().get_pixel_range();
    drawing.plot = [points((xs.start, ys.start)), points((xs.end, ys.end))];
    if chart.design.style != Style::Bar {
        drawing.x_range = Some(x_range);
        drawing.x_is_event_time = chart.design.x_is_event_time;
        drawing.zone = chart.design.x_zone.clone();
    }
    Ok(Some(footer))
}

fn y_axis(chart: &Chart, series: &[Trace], height: f32) -> Axis {
    let design = &chart.design;
    let has_bars = matches!(design.style, Style::Bar | Style::Histogram | Style::Area);
    let heights = || series.iter().flat_map(|trace| trace.shape.heights()).chain(has_bars.then_some(0.0));
    let low = heights().reduce(f64::min).unwrap_or(0.0);
    let high = heights().reduce(f64::max).unwrap_or(1.0);
    let (low, high) = roomy((low, high), 1.0);
    let margin = |end: f64| if has_bars && end == 0.0 { 0.0 } else { (high - low) * 0.06 };
    let min = design.min;
    let max = design.max;
    let from = min.unwrap_or((low - margin(low)).min(max.map_or(f64::MAX, |max| max - (high - low))));
    let to = max.unwrap_or((high + margin(high)).max(from + (high - low) * 0.1));
    let is_whole = heights().all(|y| y.fract() == 0.0) && to - from >= 1.0;
    Axis::of_numbers(roomy((from, to), 1.0), (height - 20.0) / 30.0, f64::from(is_whole))
}

fn draw_shape(
    plot: &mut Plot<'_, '_>,
    shape: &Geometry,
    colour: RGBColor,
    is_faint: bool,
    is_alone: bool,
) -> Drawn<Vec<Spot>> {
    let (shown, radius, ink) = match shape {
        Geometry::Bars(bars) => {
            let corners = |bar: &shapes::Bar| [(bar.left, bar.height), (bar.right, 0.0)];
            plot.draw_series(bars.iter().map(|bar| Rectangle::new(corners(bar), colour.mix(0.9).filled())))?;
            let spot = |bar: &shapes::Bar| {
                let x = bar.left.midpoint(bar.right);
                let [at, foot] = [bar.height, 0.0].map(|y| points(plot.backend_coord(&(x, y))));
                Spot { at, reach: foot[1] - at[1], x, label: Some(bar.label.clone()), y: bar.height }
            };
            return Ok(bars.iter().map(spot).collect());
        }
        Geometry::Band(slices) => {
            let upper = || slices.iter().map(|slice| (slice.upper.x, slice.upper.y));
            let lower = slices.iter().rev().map(|slice| (slice.lower.x, slice.lower.y));
            plot.draw_series([Polygon::new(
                upper().chain(lower).collect::<Vec<_>>(),
                colour.mix(if is_alone { 0.35 } else { 0.85 }),
            )])?;
            // In a stack, the lines of thin series would hide what is below them.
            if slices.len() == 1 {
                plot.draw_series(upper().map(|place| Circle::new(place, units(3.0), colour.filled())))?;
            } else if is_alone {
                plot.draw_series([PathElement::new(
                    upper().collect::<Vec<_>>(),
                    colour.stroke_width(units(1.25) as u32),
                )])?;
            }
            let spot = |stacks::Slice { lower, upper, label }: &stacks::Slice| {
                let [at, foot] = [upper, lower].map(|end| points(plot.backend_coord(&(end.x, end.y))));
                Spot { at, reach: foot[1] - at[1], x: upper.x, label: Some(label.clone()), y: upper.y - lower.y }
            };
            return Ok(slices.iter().filter(|slice| slice.upper != slice.lower).map(spot).collect());
        }
        Geometry::Line { paths, shown } => {
            let ink = colour.mix(if is_faint { 0.5 } else { 1.0 });
            let width = if is_faint || shown.len() > 600 { 1.0 } else { 1.75 };
            let has_dots = shown.len() <= 40 && !is_faint;
            for path in paths {
                let places: Vec<_> = path.iter().map(|point| (point.x, point.y)).collect();
                // Between two gaps, a stretch may be too short to be seen as a line.
                let [first, last] = [0, places.len() - 1].map(|end| points(plot.backend_coord(&places[end]))[0]);
                if !has_dots && last - first < 1.0 {
                    plot.draw_series([Circle::new(places[0], units(1.75), ink.filled())])?;
                }
                if places.len() > 1 {
                    plot.draw_series([PathElement::new(places, ink.stroke_width(units(width) as u32))])?;
                }
            }
            (shown, has_dots.then_some(2.5), ink)
        }
        Geometry::Dots(dots) if is_faint => (dots, Some(1.75), colour.mix(0.5)),
        Geometry::Dots(dots) => (dots, Some(if dots.len() > 600 { 1.75 } else { 2.75 }), colour.mix(0.7)),
    };
    if let Some(radius) = radius {
        plot.draw_series(shown.iter().map(|point| Circle::new((point.x, point.y), units(radius), ink.filled())))?;
    }
    let spot =
        |&Point { x, y }: &Point| Spot { at: points(plot.backend_coord(&(x, y))), reach: 0.0, x, label: None, y };
    Ok(shown.iter().map(spot).collect())
}

/// Draws markers. Each of `counts` is a time, and how many events the marker there stands for.
fn draw_markers(plot: &mut Plot<'_, '_>, counts: &[Point], colour: RGBColor) -> Drawn<Vec<Spot>> {
    let ys = plot.y_range();
    let rule = colour.mix(if counts.len() > 40 { 0.18 } else { 0.55 }).stroke_width(units(1.0) as u32);
    plot.draw_series(counts.iter().map(|at| PathElement::new([(at.x, ys.start), (at.x, ys.end)], rule)))?;
    plot.draw_series(counts.iter().map(|at| Circle::new((at.x, ys.end), units(3.0), colour.filled())))?;
    let spot =
        |&Point { x, y }: &Point| Spot { at: points(plot.backend_coord(&(x, ys.end))), reach: 12.0, x, label: None, y };
    Ok(counts.iter().map(spot).collect())
}
