//! The frame of every chart: its colours, title, legend and footnote.

use std::convert::Infallible;

use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{
    Chart, ChartView, Drawing, MOST_NAMED, Style,
    axis::figure,
    backend::{Recorder, units},
    font, gauge, heatmap, map, plot,
    prominence::LegendSplit,
    ranking, single,
};

pub const LABEL: f32 = 11.0;
const TITLE: f32 = 15.0;
const MARGIN: f32 = 12.0;
const LINE: f32 = 18.0;
const SMALLEST: [f32; 2] = [160.0, 110.0];

pub type Area<'a> = DrawingArea<Recorder<'a>, Shift>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<Infallible>>;

/// A chart's colours. No series is red or amber, which mean errors and lateness.
#[derive(Clone)]
pub struct Palette {
    background: u32,
    pub text: RGBColor,
    pub weak: RGBColor,
    pub grid: RGBColor,
    series: [u32; MOST_NAMED + 1],
    markers: [u32; 3],
    /// For a figure that is fine, near a limit, or past it.
    pub states: [RGBColor; 3],
}

const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const LIGHT: Palette = Palette {
    background: 0xffffff,
    text: rgb(0x1a1f28),
    weak: rgb(0x535c6b),
    grid: rgb(0xe3e6eb),
    series: [
        0x1a63c8, 0x0f9468, 0xc23fa6, 0x1aa5c4, 0x7d9a12, 0x283a7a, 0x93694f, 0x9a86e8, 0x0a5a55, 0xe58cb4, 0x9aa2af,
    ],
    markers: [0x7040d0, 0x1a1f28, 0x07718a],
    states: [rgb(0x0a7753), rgb(0xa86a00), rgb(0xc2262e)],
};

const DARK: Palette = Palette {
    background: 0x20242c,
    text: rgb(0xe7e9ee),
    weak: rgb(0xa3abb9),
    grid: rgb(0x323843),
    series: [
        0x6aa8ff, 0x4cd0a0, 0xe796d8, 0x6fe0f0, 0xb9d65c, 0xc9d3ff, 0xc9a58c, 0x8b7cf0, 0x2a9d94, 0xffc9de, 0x717b8c,
    ],
    markers: [0xb99aff, 0xe7e9ee, 0x5fd0e0],
    states: [rgb(0x4cd0a0), rgb(0xf2b84b), rgb(0xff7b7b)],
};

impl Palette {
    /// The colour for a place in the legend. The last place is grey.
    pub fn series(&self, place: usize) -> RGBColor {
        rgb(self.series[place])
    }

    /// A colour between the background and the first series', for a value between `low` and `high`.
    pub fn shade(&self, value: f64, low: f64, high: f64) -> RGBColor {
        let share = if high > low { 0.14 + 0.86 * ((value - low) / (high - low)).clamp(0.0, 1.0) } else { 0.7 };
        let [from, to] = [self.background, self.series[0]].map(rgb);
        let mix = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8;
        RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
    }

    pub fn marker(&self, number: usize) -> RGBColor {
        rgb(self.markers[number % self.markers.len()])
    }
}

/// Writes one line, centred on `at` from top to bottom, in at most `room`.
pub fn write(
    area: &Area<'_>,
    text: &str,
    at: [f32; 2],
    (size, colour, side): (f32, RGBColor, HPos),
    room: f32,
) -> Drawn {
    let style = lettering(size, colour).pos(Pos::new(side, VPos::Center));
    area.draw_text(&font::fitted(text, size, room), &style, (units(at[0]), units(at[1])))
}

pub fn fill(area: &Area<'_>, corners: [[f32; 2]; 2], colour: RGBColor) -> Drawn {
    area.draw(&Rectangle::new(corners.map(|[x, y]| (units(x), units(y))), colour.filled()))
}

pub fn lettering(size: f32, colour: RGBColor) -> TextStyle<'static> {
    ("sans-serif", units(size)).into_font().color(&colour)
}

pub fn size_of(area: &Area<'_>) -> [f32; 2] {
    let (width, height) = area.dim_in_pixel();
    super::backend::points((width as i32, height as i32))
}

/// Whether colour shows a value, rather than a series.
fn is_shaded(chart: &Chart) -> bool {
    chart.design.style == Style::Heatmap || chart.design.extras.shades_regions
}

pub fn draw(chart: &Chart, view: &ChartView) -> Drawing {
    let usual = if view.is_dark { &DARK } else { &LIGHT };
    let mut palette = usual.clone();
    if !is_shaded(chart) {
        let places = view.colours.places(chart, &LegendSplit::of(chart));
        places.into_iter().zip(&mut palette.series).for_each(|(place, colour)| *colour = usual.series[place]);
    }
    let palette = &palette;
    let size = [0, 1].map(|axis| view.size[axis].max(SMALLEST[axis]).min(16_384.0).floor());
    let RGBColor(red, green, blue) = rgb(palette.background);
    let mut drawing = Drawing { size, background: [red, green, blue], ..Drawing::default() };
    drawing.fields = [chart.design.extras.by_field.clone(), chart.design.extras.x_field.clone()];
    let mut marks = Vec::new();
    let root = Recorder { size, marks: &mut marks }.into_drawing_area();
    frame(&root, chart, view, palette, &mut drawing).expect("recording marks cannot fail");
    drop(root);
    Drawing { marks, ..drawing }
}

fn frame(root: &Area<'_>, chart: &Chart, view: &ChartView, palette: &Palette, drawing: &mut Drawing) -> Drawn {
    let [width, height] = drawing.size;
    let room = width - 2.0 * MARGIN;
    let mut top = 4.0;
    if view.shows_title {
        write(root, chart.title(), [MARGIN, 21.0], (TITLE, palette.text, HPos::Left), room)?;
        top = 36.0;
    }
    let split = LegendSplit::of(chart);
    top += legend(root, chart, &split, palette, top)?;
    let body = root.margin(units(top + 6.0), units(LINE + 2.0), units(MARGIN / 2.0), units(MARGIN / 2.0));
    let footer = match chart.design.style {
        Style::Gauge => gauge::draw(&body, chart, &split, palette)?,
        Style::Top => ranking::draw(&body, chart, &split, palette, drawing)?,
        Style::Heatmap => heatmap::draw(&body, chart, view, palette, drawing)?,
        Style::Figure => single::draw(&body, chart, &split, palette, drawing)?,
        Style::Map => map::draw(&body, chart, &split, palette, drawing)?,
        _ => plot::draw(&body, chart, &split, view, palette, drawing)?,
    };
    let Some(Footer { axis, mut notes }) = footer else {
        let words = if chart.skipped > 0 { "No event has a number to draw" } else { "No events yet" };
        return write(root, words, [width / 2.0, height / 2.0], (13.0, palette.weak, HPos::Center), room);
    };
    if chart.skipped > 0 {
        let lack = if chart.design.style == Style::Map && !is_shaded(chart) { "place" } else { "number" };
        notes.push(format!("{} without a {lack} left out", figure(chart.skipped as f64, 1)));
    }
    let baseline = height - LINE / 2.0 - 3.0;
    let axis = font::fitted(&axis, LABEL, room * 0.6);
    if !axis.is_empty() {
        write(root, &axis, [width - MARGIN, baseline], (LABEL, palette.weak, HPos::Right), room)?;
    }
    if !notes.is_empty() {
        let room = room - font::width(&axis, LABEL) - MARGIN;
        write(root, &notes.join(" · "), [MARGIN, baseline], (LABEL, palette.weak, HPos::Left), room)?;
    }
    Ok(())
}

/// What is written under a chart.
#[derive(Default)]
pub struct Footer {
    /// What the horizontal axis shows.
    pub axis: String,
    /// How the picture falls short of the data.
    pub notes: Vec<String>,
}

/// Draws the legend, and returns the height that it took.
fn legend(root: &Area<'_>, chart: &Chart, split: &LegendSplit, palette: &Palette, top: f32) -> Drawn<f32> {
    let is_needless = match chart.design.style {
        Style::Gauge | Style::Figure => true,
        Style::Top => chart.series.len() < 2 || chart.design.combine != super::Combine::Sum,
        Style::Map | Style::Area => chart.series.len() < 2 && chart.markers.is_empty(),
        _ => false,
    };
    if is_needless || is_shaded(chart) || chart.series.is_empty() {
        return Ok(0.0);
    }
    let others = (!split.others.is_empty()).then(|| split.others_name(chart));
    let names = split.named.iter().map(|number| &chart.series[*number].name).chain(&others);
    let series = names.enumerate().map(|(place, name)| (name, palette.series(place), 9.0));
    let markers =
        chart.design.marker_names.iter().enumerate().map(|(number, name)| (name, palette.marker(number), 2.0));
    let [width, height] = size_of(root);
    let mut x = MARGIN;
    let mut y = top + LINE / 2.0;
    for (name, colour, swatch) in series.chain(markers) {
        let name = font::fitted(name, LABEL, (width / 2.0).min(220.0));
        let length = swatch + 5.0 + font::width(&name, LABEL);
        if x + length > width - MARGIN {
            if y + LINE > height * 0.4 {
                write(root, "…", [x - 8.0, y], (LABEL, palette.weak, HPos::Left), width)?;
                break;
            }
            x = MARGIN;
            y += LINE;
        }
        root.draw(&Rectangle::new([(units(x), units(y - 4.5)), (units(x + swatch), units(y + 4.5))], colour.filled()))?;
        write(root, &name, [x + swatch + 5.0, y], (LABEL, palette.weak, HPos::Left), width)?;
        x += length + 14.0;
    }
    Ok(y + LINE / 2.0 - top)
}
