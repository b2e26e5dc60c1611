//! A single figure for each series, coloured by the thresholds that it has reached.

use plotters::style::text_anchor::HPos;

use super::{
    Chart, Drawing,
    axis::figure,
    draw::{Area, Drawn, Footer, LABEL, Palette, size_of, write},
    font,
    prominence::LegendSplit,
};

/// Which of the palette's three states a value is in. Thresholds that fall mean that lower is worse.
fn state(value: f64, thresholds: &[f64]) -> Option<usize> {
    match *thresholds {
        [only] => Some(2 * usize::from(value >= only)),
        [first, second] if first <= second => Some(usize::from(value >= first) + usize::from(value >= second)),
        [first, second] => Some(usize::from(value <= first) + usize::from(value <= second)),
        _ => None,
    }
}

pub fn draw(
    area: &Area<'_>,
    chart: &Chart,
    split: &LegendSplit,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Option<Footer>> {
    let design = &chart.design;
    let thresholds = &design.extras.thresholds;
    let value_of = |series: &usize| Some((*series, chart.bars.categories.first()?.height(&[*series], design.combine)?));
    let values: Vec<(usize, f64)> = split.named.iter().filter_map(value_of).collect();
    let [width, height] = size_of(area);
    let widest = values.iter().map(|(_, value)| font::width(&figure(*value, 4), 1.0)).fold(0.5, f32::max);
    let rows = |columns: usize| values.len().div_ceil(columns);
    let size = |columns: usize| (width / columns as f32 * 0.8 / widest).min(height / rows(columns) as f32 * 0.5);
    let Some(columns) = (1..=values.len()).max_by(|a, b| size(*a).total_cmp(&size(*b))) else { return Ok(None) };
    let size = size(columns).clamp(LABEL, 84.0).floor();
    for (cell, (series, value)) in area.split_evenly((rows(columns), columns)).iter().zip(&values) {
        let [width, height] = size_of(cell);
        let state = state(*value, thresholds);
        let colour = state.map_or(palette.text, |state| palette.states[state]);
        let middle = height / 2.0 - 8.0;
        write(cell, &figure(*value, 4), [width / 2.0, middle], (size, colour, HPos::Center), width)?;
        let name = &chart.series[*series].name;
        // Colour alone would say nothing to those who cannot tell it.
        let caption =
            match state.filter(|state| *state > 0).map(|state| thresholds[(state - 1).min(thresholds.len() - 1)]) {
                Some(limit) if *value >= limit => format!("{name} · at or above {}", figure(limit, 4)),
                Some(limit) => format!("{name} · below {}", figure(limit, 4)),
                None => name.clone(),
            };
        write(cell, &caption, [width / 2.0, middle + size * 0.55 + 10.0], (12.0, palette.weak, HPos::Center), width)?;
        drawing.add_patch(cell, &[[0.0, 0.0], [width, height]], colour, [name, ""], *value);
    }
    let left_out = (!split.others.is_empty()).then(|| format!("Smaller, and left out: {}", split.others_name(chart)));
    Ok(Some(Footer { notes: Vec::from_iter(left_out), ..Footer::default() }))
}
