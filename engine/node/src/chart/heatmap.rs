//! A row of shaded cells for each series.

use plotters::style::text_anchor::HPos;

use super::{
    Chart, ChartView, Drawing,
    axis::{Axis, figure},
    draw::{Area, Drawn, Footer, LABEL, Palette, fill, size_of, write},
    font,
    plot::{binned, continuous},
};

const LOWEST_ROW: f32 = 13.0;
const AXIS_HEIGHT: f32 = 20.0;

pub fn draw(
    area: &Area<'_>,
    chart: &Chart,
    view: &ChartView,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Option<Footer>> {
    let design = &chart.design;
    let [width, height] = size_of(area);
    let Some(binned) = binned(chart, view.zoom, width / 7.0) else { return Ok(None) };
    let value = |series: usize, bin: usize| binned.bins[bin].1.height(&[series], design.combine);
    let values = |series: usize| (0..binned.bins.len()).filter_map(move |bin| value(series, bin));
    let mut rows: Vec<(f64, usize)> =
        super::prominence::weights(chart).into_iter().zip(0..).filter(|(_, series)| !chart.is_pool(*series)).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    let bottom = height - AXIS_HEIGHT;
    rows.truncate(((bottom / LOWEST_ROW) as usize).max(1));
    let mut rows: Vec<usize> = rows.into_iter().map(|(_, series)| series).collect();
    // Rows that are numbers, such as hours, have an order of their own.
    let number = |series: &usize| chart.series[*series].name.parse::<f64>().ok();
    if rows.iter().all(|series| number(series).is_some()) {
        rows.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    }
    let shown = || rows.iter().flat_map(|series| values(*series));
    let low = design.min.unwrap_or(shown().fold(f64::MAX, f64::min));
    let high = design.max.unwrap_or(shown().fold(f64::MIN, f64::max));
    let names = rows.iter().map(|series| font::width(&chart.series[*series].name, LABEL));
    let left = names.fold(0.0, f32::max).min(width * 0.3) + 15.0;
    let right = width - 8.0;
    let (from, to) = binned.range;
    let x = |value: f64| left + (right - left) * ((value - from) / (to - from)).clamp(0.0, 1.0) as f32;
    let pitch = bottom / rows.len() as f32;
    for (row, series) in rows.iter().enumerate() {
        let top = pitch * row as f32;
        let name = &chart.series[*series].name;
        write(area, name, [left - 8.0, top + pitch / 2.0], (LABEL, palette.weak, HPos::Right), left - 14.0)?;
        for (bin, ([start, end], _)) in binned.bins.iter().enumerate() {
            let Some(value) = value(*series, bin) else { continue };
            let colour = palette.shade(value, low, high);
            let seam = if x(*end) - x(*start) > 5.0 { 1.0 } else { 0.0 };
            let corners = [[x(*start), top], [x(*end) - seam, top + pitch - 1.0]];
            fill(area, corners, colour)?;
            let label = binned.label(design, *start, *end);
            drawing.add_patch(area, &corners, colour, [name, &label], value).time =
                design.x_is_event_time.then_some(start.midpoint(*end) as i64);
        }
    }
    let (Axis { ticks, .. }, mut footer) = continuous(design, binned.range, right - left);
    for (at, label) in ticks.iter().filter(|(at, label)| x(*at) + font::width(label, LABEL) / 2.0 < width) {
        write(area, label, [x(*at), bottom + 11.0], (LABEL, palette.weak, HPos::Center), width)?;
    }
    if low <= high {
        footer.notes.push(format!("Shaded from {} to {}, {}", figure(low, 3), figure(high, 3), binned.per(design)));
    }
    if rows.len() < chart.series.len() {
        footer.notes.push(format!("the largest {} of {}", rows.len(), chart.series.len()));
    }
    drawing.set_plot(area, [[left, 0.0], [right, bottom]]);
    drawing.x_range = Some(binned.range);
    drawing.x_is_event_time = design.x_is_event_time;
    Ok(Some(footer))
}
