//! A chart laid out as plain marks, and what lies under a pointer.

use jiff::tz::TimeZone;
use plotters::style::RGBColor;
use weir_core::event::{Field, Type, Value, json};

use super::{
    Colours,
    axis::{figure, spell_time},
    backend::points,
    draw::Area,
};

/// How to draw a chart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChartView {
    /// Width and height, in points.
    pub size: [f32; 2],
    /// Whether it goes on a dark background.
    pub is_dark: bool,
    pub shows_title: bool,
    /// The stretch of x to show, rather than all.
    pub zoom: Option<(f64, f64)>,
    /// The colours that its series have in other charts.
    pub colours: Colours,
}

/// One thing to paint. Places are in points from the top left, and colours are RGBA, not premultiplied.
#[derive(Clone, Debug, PartialEq)]
pub enum ChartMark {
    Line {
        points: Vec<[f32; 2]>,
        width: f32,
        colour: [u8; 4],
    },
    Rectangle {
        min: [f32; 2],
        max: [f32; 2],
        colour: [u8; 4],
    },
    /// A filled shape. A place is inside if a line from it crosses the outline an odd number of times.
    Polygon {
        points: Vec<[f32; 2]>,
        colour: [u8; 4],
    },
    Dot {
        centre: [f32; 2],
        radius: f32,
        colour: [u8; 4],
    },
    /// One line of text, vertically centred on `at`. `align` is the share of its width that is left of `at`.
    Text {
        at: [f32; 2],
        align: f32,
        size: f32,
        text: String,
        colour: [u8; 4],
    },
}

/// A chart that is ready to be painted.
#[derive(Clone, Debug, Default)]
pub struct Drawing {
    /// The marks, in painting order from back to front.
    pub marks: Vec<ChartMark>,
    /// The top left and the bottom right of the area inside the axes.
    pub plot: [[f32; 2]; 2],
    /// The values of x at the left and right of `plot`, if x can be zoomed.
    pub x_range: Option<(f64, f64)>,
    /// Whether x is the event time, in microseconds.
    pub x_is_event_time: bool,
    pub(super) size: [f32; 2],
    pub(super) background: [u8; 3],
    pub(super) zone: Option<TimeZone>,
    pub(super) layers: Vec<Layer>,
    /// The areas that can be pointed at, each as two corners or as an outline.
    pub(super) patches: Vec<(Vec<[f32; 2]>, ChartHover)>,
    /// The fields that name the series and the categories.
    pub(super) fields: [Option<Field>; 2],
}

/// The places of one series that can be pointed at.
#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub name: String,
    pub colour: [u8; 4],
    pub spots: Vec<Spot>,
}

#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub at: [f32; 2],
    /// How far down from `at` it reaches, as a bar or a marker does.
    pub reach: f32,
    pub x: f64,
    /// What to say in place of `x`.
    pub label: Option<String>,
    pub y: f64,
}

/// The value nearest to a pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct ChartHover {
    pub at: [f32; 2],
    pub colour: [u8; 4],
    pub series: String,
    pub x: String,
    pub y: String,
    /// The point's event time, if the x axis shows event time.
    pub time: Option<i64>,
    /// The fields that tell its series and its category, with their values.
    pub values: Vec<(String, Value<'static>)>,
    /// The numbers that were drawn, by which its event can be found.
    pub numbers: Vec<f64>,
}

impl Drawing {
    /// What is under the pointer, or else the point or the bar that is nearest to it.
    pub fn hover(&self, pointer: [f32; 2]) -> Option<ChartHover> {
        let away = |hover: &ChartHover| (hover.at[0] - pointer[0]).hypot(hover.at[1] - pointer[1]);
        let under = self.patches.iter().filter(|(outline, _)| encloses(outline, pointer)).map(|(_, hover)| hover);
        let mut hover =
            under.min_by(|a, b| away(a).total_cmp(&away(b))).cloned().or_else(|| self.nearest_spot(pointer))?;
        let is_pooled = |name: &str| name == "others" || name.ends_with(" others") || name.ends_with(" others or more");
        for (field, name) in self.fields.iter().zip([&hover.series, &hover.x]) {
            let Some(field) = field.as_ref().filter(|_| !is_pooled(name)) else { continue };
            let value = match field.ty {
                _ if name == "null" => Value::Null,
                Type::Int | Type::Float | Type::Bool | Type::Decimal => json::value(name).into_owned(),
                Type::Json
                    if serde_json::from_str::<serde_json::Number>(name).is_ok()
                        || ["true", "false"].contains(&name.as_str()) =>
                {
                    json::value(name).into_owned()
                }
                _ => name.clone().into(),
            };
            hover.values.push((field.name.clone(), value));
        }
        Some(hover)
    }

    /// Makes a part of `area` something to point at. `names` are those of its series and its category.
    pub(super) fn add_patch(
        &mut self,
        area: &Area<'_>,
        outline: &[[f32; 2]],
        RGBColor(red, green, blue): RGBColor,
        names: [&str; 2],
        y: f64,
    ) -> &mut ChartHover {
        let outline: Vec<[f32; 2]> = outline.iter().map(|place| in_drawing(area, *place)).collect();
        let at = [0, 1].map(|axis| outline.iter().map(|place| place[axis]).sum::<f32>() / outline.len() as f32);
        let [series, x] = names.map(str::to_owned);
        let colour = [red, green, blue, 255];
        let hover =
            ChartHover { at, colour, series, x, y: figure(y, 10), time: None, values: Vec::new(), numbers: vec![y] };
        &mut self.patches.push_mut((outline, hover)).1
    }

    pub(super) fn set_plot(&mut self, area: &Area<'_>, corners: [[f32; 2]; 2]) {
        self.plot = corners.map(|corner| in_drawing(area, corner));
    }

    fn nearest_spot(&self, pointer: [f32; 2]) -> Option<ChartHover> {
        // Height counts for less, so that moving along a line follows it.
        let distance = |spot: &Spot| {
            let top = spot.at[1] + spot.reach.min(0.0);
            let bottom = spot.at[1] + spot.reach.max(0.0);
            (spot.at[0] - pointer[0]).hypot((pointer[1].clamp(top, bottom) - pointer[1]) * 0.3)
        };
        let spots = self.layers.iter().flat_map(|layer| layer.spots.iter().map(move |spot| (layer, spot)));
        let (_, layer, spot) =
            spots.map(|(layer, spot)| (distance(spot), layer, spot)).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let x = spot.label.clone().unwrap_or_else(|| match &self.zone {
            Some(zone) => spell_time(spot.x as i64, "%Y-%m-%d %H:%M:%S%.f", zone),
            None => figure(spot.x, 10),
        });
        let time = self.x_is_event_time.then_some(spot.x as i64);
        Some(ChartHover {
            at: spot.at,
            colour: layer.colour,
            series: layer.name.clone(),
            x,
            y: figure(spot.y, 10),
            time,
            values: Vec::new(),
            numbers: vec![spot.x, spot.y],
        })
    }
}

fn in_drawing(area: &Area<'_>, [x, y]: [f32; 2]) -> [f32; 2] {
    let [left, top] = points(area.get_base_pixel());
    [left + x, top + y]
}

/// Where the edges of a polygon cross the horizontal line at `y`, from left to right.
fn crossings(outline: &[[f32; 2]], y: f32) -> Vec<f32> {
    let edges = outline.iter().zip(outline.iter().cycle().skip(1)).filter(|(a, b)| (a[1] <= y) != (b[1] <= y));
    let mut crossings: Vec<f32> = edges.map(|(a, b)| a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1])).collect();
    crossings.sort_by(f32::total_cmp);
    crossings
}

fn encloses(outline: &[[f32; 2]], [x, y]: [f32; 2]) -> bool {
    match outline {
        [min, max] => (min[0]..=max[0]).contains(&x) && (min[1]..=max[1]).contains(&y),
        _ => crossings(outline, y).iter().filter(|crossing| **crossing < x).count() % 2 == 1,
    }
}

/// A polygon as horizontal strips of this height, for painters that fill only convex shapes. Each strip is its top,
/// and its left and right end.
pub fn spans(outline: &[[f32; 2]], height: f32) -> Vec<(f32, [f32; 2])> {
    let rows = || outline.iter().map(|place| (place[1] / height).floor() as i32);
    let mut spans = Vec::new();
    for row in rows().min().unwrap_or(0)..=rows().max().unwrap_or(-1) {
        let top = row as f32 * height;
        let crossings = crossings(outline, top + height / 2.0);
        spans.extend(
            crossings.chunks_exact(2).filter(|ends| ends[1] - ends[0] > 0.01).map(|ends| (top, [ends[0], ends[1]])),
        );
    }
    spans
}
