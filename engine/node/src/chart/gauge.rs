//! Gauges: each series' latest value on a dial.

use std::f32::consts::PI;

use plotters::{prelude::*, style::text_anchor::HPos};

use serde::{Deserialize, Serialize};

use super::{
    Chart, Points,
    axis::{figure, round_step},
    backend::units,
    draw::{Area, Drawn, Footer, LABEL, Palette, size_of, write},
    prominence::LegendSplit,
};

/// The height of the two lines of text under a dial.
const CAPTION: f32 = 36.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dial {
    pub latest: Option<f64>,
    /// The lowest value so far. This and the highest start from zero, which a dial always includes.
    lowest: f64,
    highest: f64,
}

impl Dial {
    pub fn add(&mut self, value: f64) {
        *self = Dial { latest: Some(value), lowest: self.lowest.min(value), highest: self.highest.max(value) };
    }
}

pub fn draw(area: &Area<'_>, chart: &Chart, split: &LegendSplit, palette: &Palette) -> Drawn<Option<Footer>> {
    let dials = split.named.iter().enumerate().filter_map(|(place, number)| match chart.series[*number].points {
        Points::Dial(dial) => Some((place, dial.latest?, dial)),
        _ => None,
    });
    let dials: Vec<_> = dials.collect();
    let rounded = |value: f64| if value == 0.0 { 0.0 } else { round_step(value.abs()).copysign(value) };
    let from = chart.design.min.unwrap_or(rounded(dials.iter().map(|(.., dial)| dial.lowest).fold(0.0, f64::min)));
    let to = chart.design.max.unwrap_or(rounded(dials.iter().map(|(.., dial)| dial.highest).fold(0.0, f64::max)));
    let to = if to > from { to } else { from + from.abs().max(1.0) };

    let [width, height] = size_of(area);
    let rows = |columns: usize| dials.len().div_ceil(columns);
    let radius = |columns: usize| (width / columns as f32 * 0.4).min((height / rows(columns) as f32 - CAPTION) * 0.85);
    let Some(columns) = (1..=dials.len()).max_by(|a, b| radius(*a).total_cmp(&radius(*b))) else { return Ok(None) };
    for (cell, (place, value, _)) in area.split_evenly((rows(columns), columns)).iter().zip(&dials) {
        let [width, height] = size_of(cell);
        let radius = radius(columns).clamp(8.0, 160.0);
        let [x, y] = [width / 2.0, (height + radius * 1.1 - CAPTION) / 2.0];
        let share = ((value - from) / (to - from)).clamp(0.0, 1.0) as f32;
        arc(cell, [x, y], radius, 1.0, palette.grid)?;
        arc(cell, [x, y], radius, share, palette.series(*place))?;
        let large = (radius * 0.34).clamp(LABEL, 40.0);
        write(cell, &figure(*value, 4), [x, y - large * 0.45], (large, palette.text, HPos::Center), radius * 1.7)?;
        let below = y + radius * 0.08 + 11.0;
        for (end, side) in [(from, -radius), (to, radius)].into_iter().filter(|_| radius > 24.0) {
            write(cell, &figure(end, 4), [x + side, below], (LABEL, palette.weak, HPos::Center), width / 2.5)?;
        }
        let name = &chart.series[split.named[*place]].name;
        write(cell, name, [x, below + 15.0], (12.0, palette.text, HPos::Center), width - 8.0)?;
    }
    let left_out =
        (!split.others.is_empty()).then(|| format!("Nearer the middle, and left out: {}", split.others_name(chart)));
    Ok(Some(Footer { notes: Vec::from_iter(left_out), ..Footer::default() }))
}

/// The first `share` of a half circle, from the left, with round ends.
fn arc(area: &Area<'_>, [x, y]: [f32; 2], radius: f32, share: f32, colour: RGBColor) -> Drawn {
    const STEPS: u8 = 32;
    let at = |step: u8| {
        let angle = PI * share * f32::from(step) / f32::from(STEPS);
        (units(x - radius * libm::cosf(angle)), units(y - radius * libm::sinf(angle)))
    };
    let half = units(radius * 0.08);
    if share > 0.01 {
        area.draw(&PathElement::new((0..=STEPS).map(at).collect::<Vec<_>>(), colour.stroke_width(2 * half as u32)))?;
    }
    [0, STEPS].into_iter().try_for_each(|end| area.draw(&Circle::new(at(end), half, colour.filled())))
}
