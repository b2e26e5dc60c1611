//! A chart laid out as plain marks, and what lies under a pointer.

use jiff::tz::TimeZone;

use super::axis::{figure, spell_time};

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
}

impl Drawing {
    pub fn hover(&self, pointer: [f32; 2]) -> Option<ChartHover> {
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
        })
    }
}
