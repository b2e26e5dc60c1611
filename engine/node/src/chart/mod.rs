//! Charts: what a `chart` sink gathers, in bounded memory, and the one routine that draws it.
//!
//! `plotters` lays a chart out as a [`Drawing`], a list of plain marks. PNG, SVG and the studio each paint that list,
//! so all three show the same picture.

mod axis;
mod backend;
mod bars;
mod cloud;
mod draw;
mod drawing;
pub mod font;
mod gaps;
mod gauge;
mod plot;
mod png;
mod prominence;
mod strip;
mod svg;
#[cfg(test)]
mod tests;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::event::{Micros, Value};

pub use self::drawing::{ChartHover, ChartMark, ChartView, Drawing};
use self::{bars::Bars, cloud::Cloud, gaps::Windows, prominence::Spread, strip::Strip};

/// This many series have a colour and a name in the legend. The others are grey.
const MOST_NAMED: usize = 10;
/// How many buckets or dots a series keeps. Beyond [`MOST_NAMED`] series, they share what that many would have.
const MOST_DETAIL: usize = 4096;
/// The largest number that is drawn. Larger numbers would overflow when an axis is measured.
const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Style {
    /// `y` against `x`, joined up.
    #[default]
    Line,
    /// A dot for each event.
    Scatter,
    /// A bar for each value of `x`.
    Bar,
    /// How often `x` falls in each range.
    Histogram,
    /// The latest `y`, on a dial.
    Gauge,
}

impl Style {
    /// Series after this many are pooled in one more. A bar chart holds a number for each of them in each bar.
    fn most_series(self) -> usize {
        if self == Style::Bar { 200 } else { 1000 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    /// The total.
    #[default]
    Sum,
    /// The mean.
    Avg,
    /// The smallest.
    Min,
    /// The largest.
    Max,
    /// The latest.
    Last,
}

/// What a chart's settings fix.
#[derive(Clone, Debug)]
pub struct Design {
    pub style: Style,
    pub title: String,
    pub x_name: String,
    /// The zone to show `x` in, if it is a time.
    pub x_zone: Option<TimeZone>,
    pub x_is_event_time: bool,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub combine: Combine,
    pub bins: usize,
    /// The names of the inputs whose events are drawn as markers.
    pub marker_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    x: f64,
    y: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Points {
    Strip(Strip),
    Cloud(Cloud),
    /// Kept for all series together, in [`Chart::bars`].
    Bars,
    Dial(gauge::Dial),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Series {
    name: String,
    points: Points,
    /// A summary of the series' y values.
    spread: Spread,
}

/// What a `chart` sink has gathered so far.
#[derive(Clone, Debug)]
pub struct Chart {
    design: Design,
    series: Vec<Series>,
    bars: Bars,
    markers: Vec<Strip>,
    skipped: u64,
    windows: Windows,
}

impl Chart {
    pub fn new(design: Design) -> Chart {
        let markers = design.marker_names.iter().map(|_| Strip::for_line()).collect();
        Chart { design, series: Vec::new(), bars: Bars::default(), markers, skipped: 0, windows: Windows::Unknown }
    }

    /// Encodes all that the chart has gathered. Checkpoints keep these bytes, so a change to their layout needs a
    /// migration.
    pub fn save(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(&(&self.series, &self.bars, &self.markers, self.skipped, &self.windows))
    }

    /// `design` is that of the chart that was saved.
    pub fn restored(design: Design, saved: &[u8]) -> postcard::Result<Chart> {
        let (series, bars, markers, skipped, windows) = postcard::from_bytes(saved)?;
        Ok(Chart { design, series, bars, markers, skipped, windows })
    }

    pub fn title(&self) -> &str {
        &self.design.title
    }

    /// Lays the chart out, ready to be painted.
    pub fn draw(&self, view: &ChartView) -> Drawing {
        draw::draw(self, view)
    }

    /// Starts a series and gives its number. All that come too late to have their own get the same.
    pub fn add_series(&mut self, name: impl FnOnce() -> String) -> usize {
        let number = self.series.len().min(self.design.style.most_series());
        if number == self.series.len() {
            let points = match self.design.style {
                // A line must never join the points of different series.
                Style::Line if self.is_pool(number) => Points::Cloud(Cloud::default()),
                Style::Line => Points::Strip(Strip::for_line()),
                Style::Histogram => Points::Strip(Strip::for_histogram()),
                Style::Scatter => Points::Cloud(Cloud::default()),
                Style::Bar => Points::Bars,
                Style::Gauge => Points::Dial(gauge::Dial::default()),
            };
            let name = if self.is_pool(number) { "others".to_owned() } else { name() };
            self.series.push(Series { name, points, spread: Spread::default() });
            self.share_detail();
        }
        number
    }

    /// Whether this is the series that holds all those which came too late to have their own.
    pub fn is_pool(&self, series: usize) -> bool {
        series == self.design.style.most_series()
    }

    fn share_detail(&mut self) {
        // A histogram's buckets widen tenfold at a time, and must stay finer than its bins.
        let least = if self.design.style == Style::Histogram { 512 } else { 64 };
        let share = (MOST_DETAIL * MOST_NAMED / self.series.len()).clamp(least, MOST_DETAIL);
        for series in self.series.iter_mut().take(self.design.style.most_series()) {
            match &mut series.points {
                Points::Strip(strip) => strip.limit_to(share),
                Points::Cloud(cloud) => cloud.limit_to(share),
                Points::Bars | Points::Dial(_) => {}
            }
        }
    }

    #[inline]
    pub fn add(&mut self, series: usize, x: &Value<'_>, y: &Value<'_>) {
        let Series { points, spread, .. } = &mut self.series[series];
        let Some(y) = number(y) else { return self.skipped += 1 };
        match (points, number(x)) {
            (Points::Bars, _) => self.bars.add(series, x, y, self.design.combine),
            (Points::Dial(dial), _) => dial.add(y),
            (Points::Strip(strip), Some(x)) => strip.add(Point { x, y }),
            (Points::Cloud(cloud), Some(x)) => cloud.add(Point { x, y }),
            _ => return self.skipped += 1,
        }
        spread.add(y);
    }

    /// Says that an event is the result of a window of this length.
    pub fn add_window(&mut self, length: Micros) {
        self.windows = self.windows.and(length);
    }

    pub fn add_marker(&mut self, input: usize, time: Micros) {
        self.markers[input].add(Point { x: time as f64, y: 0.0 });
    }
}

#[inline]
fn number(value: &Value<'_>) -> Option<f64> {
    let number = match value {
        Value::Timestamp(time) => *time as f64,
        Value::Bool(flag) => f64::from(*flag),
        other => other.as_f64()?,
    };
    // Adding zero turns -0 into 0, so that the two share a bucket.
    (number.abs() <= LARGEST).then_some(number + 0.0)
}
