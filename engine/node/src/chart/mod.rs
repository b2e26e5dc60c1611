//! Charts: what a `chart` sink gathers, in bounded memory, and the one routine that draws it.
//!
//! `plotters` lays a chart out as a [`Drawing`], a list of plain marks. PNG, SVG and the studio each paint that list,
//! so all three show the same picture.

mod axis;
mod backend;
mod bars;
pub mod bins;
mod cloud;
mod colours;
mod draw;
mod drawing;
pub mod font;
mod gaps;
mod gauge;
mod heatmap;
mod map;
mod plot;
mod png;
mod prominence;
mod ranking;
mod single;
mod strip;
mod svg;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::event::{Field, Micros, Value};

pub use self::{
    axis::figure,
    colours::Colours,
    drawing::{ChartHover, ChartMark, ChartView, Drawing, spans},
    map::Region,
};
use self::{
    bars::{Bars, Category},
    bins::{Bins, Ladder},
    cloud::Cloud,
    gaps::Windows,
    prominence::Spread,
    strip::Strip,
};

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
    /// The largest few values of `x`, as horizontal bars.
    Top,
    /// The sum of `y`, or a count, in bins along `x`, with the series stacked.
    Area,
    /// The same bins as shaded cells, in a row for each series.
    Heatmap,
    /// One number, coloured by `thresholds`.
    Figure,
    /// Places by longitude `x` and latitude `y`, and the `regions` of a GeoJSON file.
    Map,
}

impl Style {
    /// Series after this many are pooled in one more. A bar chart holds a number for each of them in each bar.
    fn most_series(self) -> usize {
        match self {
            Style::Bar | Style::Top => 200,
            Style::Area | Style::Heatmap => 10_000,
            _ => 1000,
        }
    }

    /// Whether it sums its values in bins along x.
    pub fn has_bins(self) -> bool {
        matches!(self, Style::Area | Style::Heatmap)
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
    pub extras: Extras,
}

/// The settings that only some styles have.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// How many bars a ranking has.
    pub limit: usize,
    /// The width of the bins of time, if it is fixed.
    pub every: Option<Micros>,
    pub thresholds: Vec<f64>,
    pub regions: Arc<Vec<Region>>,
    /// Whether a map shades its regions. `x` is then a region's name, and `y` its value.
    pub shades_regions: bool,
    pub joins_places: bool,
    /// What a map calls the two numbers of a place.
    pub place_name: String,
    /// The field whose values are the categories, and the one whose values are the series, if it is a single field.
    pub x_field: Option<Field>,
    pub by_field: Option<Field>,
    pub x_is_whole: bool,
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
    /// Kept for all series together, in [`Chart::cells`].
    Cells,
    Track(map::Track),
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
    cells: Bins<Category>,
    markers: Vec<Strip>,
    skipped: u64,
    windows: Windows,
}

impl Chart {
    pub fn new(design: Design) -> Chart {
        let markers = design.marker_names.iter().map(|_| Strip::for_line()).collect();
        let ladder = match (&design.x_zone, design.extras.every) {
            (Some(_), Some(length)) => Ladder::Every(length),
            (Some(_), None) => Ladder::Times,
            (None, _) if design.extras.x_is_whole => Ladder::WholeNumbers,
            (None, _) => Ladder::Numbers,
        };
        let cells = Bins::new(ladder, MOST_DETAIL);
        Chart {
            design,
            series: Vec::new(),
            bars: Bars::default(),
            cells,
            markers,
            skipped: 0,
            windows: Windows::Unknown,
        }
    }

    /// Encodes all that the chart has gathered. Checkpoints keep these bytes, so a change to their layout needs a
    /// migration.
    pub fn save(&self) -> postcard::Result<Vec<u8>> {
        let saved = postcard::to_stdvec(&(&self.series, &self.bars, &self.markers, self.skipped, &self.windows))?;
        if self.design.style.has_bins() { postcard::to_extend(&self.cells, saved) } else { Ok(saved) }
    }

    /// `design` is that of the chart that was saved.
    pub fn restored(design: Design, saved: &[u8]) -> postcard::Result<Chart> {
        let ((series, bars, markers, skipped, windows), rest) = postcard::take_from_bytes(saved)?;
        let new = Chart::new(design);
        let cells = if new.design.style.has_bins() { postcard::from_bytes(rest)? } else { new.cells };
        Ok(Chart { design: new.design, series, bars, cells, markers, skipped, windows })
    }

    pub fn title(&self) -> &str {
        &self.design.title
    }

    /// Whether its horizontal axis is the event time, and can be zoomed.
    pub fn is_over_event_time(&self) -> bool {
        let style = self.design.style;
        self.design.x_is_event_time
            && (style.has_bins() || matches!(style, Style::Line | Style::Scatter | Style::Histogram))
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
                Style::Map if self.design.extras.shades_regions => Points::Bars,
                Style::Map if self.design.extras.joins_places && !self.is_pool(number) => {
                    Points::Track(map::Track::default())
                }
                Style::Scatter | Style::Map => Points::Cloud(Cloud::default()),
                Style::Bar | Style::Top | Style::Figure => Points::Bars,
                Style::Area | Style::Heatmap => Points::Cells,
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
        if self.design.style.has_bins() {
            return;
        }
        // A histogram's buckets widen tenfold at a time, and must stay finer than its bins.
        let least = if self.design.style == Style::Histogram { 512 } else { 64 };
        let share = (MOST_DETAIL * MOST_NAMED / self.series.len()).clamp(least, MOST_DETAIL);
        for series in self.series.iter_mut().take(self.design.style.most_series()) {
            match &mut series.points {
                Points::Strip(strip) => strip.limit_to(share),
                Points::Cloud(cloud) => cloud.limit_to(share),
                Points::Track(track) => track.limit_to(share),
                Points::Bars | Points::Cells | Points::Dial(_) => {}
            }
        }
    }

    #[inline]
    pub fn add(&mut self, series: usize, x: &Value<'_>, y: &Value<'_>) {
        let Series { points, spread, .. } = &mut self.series[series];
        let Some(y) = number(y) else { return self.skipped += 1 };
        let Design { style, combine, .. } = self.design;
        match (points, number(x)) {
            (Points::Bars, _) if style == Style::Figure => self.bars.add(series, &Value::Null, y, combine, 1),
            (Points::Bars, _) if style == Style::Bar => self.bars.add(series, x, y, combine, bars::MOST_CATEGORIES),
            (Points::Bars, _) => self.bars.add(series, x, y, combine, bars::MOST_RANKED),
            (_, Some(x)) if style == Style::Map && (x.abs() > 360.0 || y.abs() > 90.0) => return self.skipped += 1,
            (Points::Cells, Some(x)) => {
                self.cells.at(x, |a, b| a.absorb(b, combine)).add(series, y, self.bars.next_number(), combine);
            }
            (Points::Track(track), Some(x)) => track.add(Point { x, y }),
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
