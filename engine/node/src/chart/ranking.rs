//! The largest few categories as horizontal bars, which leave room for long names.

use plotters::style::text_anchor::HPos;

use super::{
    Chart, Combine, Drawing,
    axis::figure,
    bars::{Category, MOST_RANKED},
    draw::{Area, Drawn, Footer, LABEL, Palette, fill, size_of, write},
    font,
    prominence::LegendSplit,
};

const LOWEST_ROW: f32 = 15.0;
const TALLEST_ROW: f32 = 34.0;

pub fn draw(
    area: &Area<'_>,
    chart: &Chart,
    split: &LegendSplit,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Option<Footer>> {
    let design = &chart.design;
    let all: Vec<usize> = (0..chart.series.len()).collect();
    let whole = |category: &Category| category.height(&all, design.combine).unwrap_or(0.0);
    let categories = &chart.bars.categories;
    let mut ranked: Vec<_> = categories.iter().take(MOST_RANKED).map(|category| (whole(category), category)).collect();
    let is_shared_out = design.combine == Combine::Sum && ranked.iter().all(|(size, _)| *size >= 0.0);
    let total: f64 = categories.iter().map(whole).sum();
    let [width, height] = size_of(area);
    let count = design.extras.limit.min((height / LOWEST_ROW) as usize).max(1);
    let order = |a: &(f64, &Category), b: &(f64, &Category)| b.0.total_cmp(&a.0).then(a.1.value.total_cmp(&b.1.value));
    if count < ranked.len() {
        ranked.select_nth_unstable_by(count, order);
        ranked.truncate(count);
    }
    ranked.sort_by(order);
    if ranked.is_empty() {
        return Ok(None);
    }
    let caption = |size: f64| match is_shared_out && total > 0.0 {
        true => format!("{}  ·  {:.1}%", figure(size, 4), size / total * 100.0),
        false => figure(size, 4),
    };
    let widest = |texts: Vec<String>| texts.iter().map(|text| font::width(text, LABEL)).fold(0.0, f32::max);
    let names = widest(ranked.iter().map(|(_, category)| category.value.to_string()).collect()).min(width * 0.42);
    let captions = widest(ranked.iter().map(|(size, _)| caption(*size)).collect());
    let left = names + 15.0;
    let room = (width - left - captions - 14.0).max(10.0);
    let lowest = ranked.iter().map(|(size, _)| *size).fold(0.0, f64::min);
    let span = (ranked[0].0.max(0.0) - lowest).max(f64::MIN_POSITIVE);
    let x = |value: f64| left + room * ((value - lowest) / span) as f32;
    let pitch = (height / ranked.len() as f32).min(TALLEST_ROW);
    // Only sums can be stacked: the parts of a mean don't add up to it.
    let groups = if is_shared_out { split.groups(chart) } else { vec![(chart.series[0].name.clone(), &all[..])] };
    for (row, (size, category)) in ranked.iter().enumerate() {
        let middle = pitch * (row as f32 + 0.5);
        let name = category.value.to_string();
        write(area, &name, [left - 8.0, middle], (LABEL, palette.text, HPos::Right), names + 1.0)?;
        let mut reached = 0.0;
        for (place, (series, members)) in groups.iter().enumerate() {
            let Some(part) = category.height(members, design.combine) else { continue };
            let from = x(reached).min(x(reached + part));
            let to = x(reached).max(x(reached + part)).max(from + 1.0);
            reached += part;
            let colour = palette.series(place);
            fill(area, [[from, middle - pitch * 0.34], [to, middle + pitch * 0.34]], colour)?;
            let sides = if groups.len() == 1 { [0.0, width] } else { [from, to] };
            let corners = [[sides[0], middle - pitch / 2.0], [sides[1], middle + pitch / 2.0]];
            drawing.add_patch(area, &corners, colour, [series, &name], part);
        }
        write(area, &caption(*size), [x(size.max(0.0)) + 6.0, middle], (LABEL, palette.weak, HPos::Left), width)?;
    }
    let mut notes = Vec::new();
    if categories.len() > MOST_RANKED {
        notes.push(format!("The largest {} of the first {}", ranked.len(), figure(MOST_RANKED as f64, 1)));
    } else if categories.len() > ranked.len() {
        notes.push(format!("The largest {} of {}", ranked.len(), figure(categories.len() as f64, 1)));
    }
    Ok(Some(Footer { axis: String::new(), notes }))
}
