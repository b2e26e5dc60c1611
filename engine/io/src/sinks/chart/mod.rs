//! The `chart` sink: its settings and their checks. The drawing is in [`weir_node::chart`].

mod gather;
mod picture;
mod regions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Field, Type},
    expr::EventExpr,
    fault::RunError,
};
use weir_node::{
    At, Behaviour, Build, Category, Collector, Encoded, Kind, Sink, SinkContext, SinkWriter, Takes, WritesTo,
    chart::{ChartView, Combine, Design, Extras, Style},
    setting::{Duration, Expression, FieldName, FilePath, Zone},
};

use self::{
    gather::{Gatherer, Plan},
    picture::{Picture, PictureWriter},
};

/// Draws events as a chart, on the dashboard and in a PNG or SVG file.
///
/// With named inputs, the first is drawn, and the events of each other one, such as a rule's firings, are markers.
#[derive(Deserialize, JsonSchema)]
pub struct ChartKind {
    /// What sort of chart.
    #[serde(default, rename = "type")]
    #[schemars(extend("default" = "line"))]
    style: Style,
    /// What goes along the bottom, by default the event time. For `top` it is what is ranked, and on a map the longitude.
    #[schemars(title = "X axis")]
    x: Option<Expression>,
    /// The numbers to draw, each as a series. Without any, events are counted. On a map it is the latitude.
    #[serde(default)]
    #[schemars(title = "Y axis")]
    y: Vec<Expression>,
    /// A series for each value of these fields. Of more than ten, those that stand out are named, and the rest are grey.
    #[serde(default)]
    #[schemars(title = "A series for each")]
    by: Vec<FieldName>,
    /// The heading. By default it says what is drawn.
    title: Option<String>,
    /// The bottom of the y axis, or the start of a gauge.
    #[schemars(title = "Minimum", extend("x-group" = "Axes"))]
    min: Option<f64>,
    /// The top of the y axis, or the end of a gauge.
    #[schemars(title = "Maximum", extend("x-group" = "Axes"))]
    max: Option<f64>,
    /// What a bar, a bin or a region shows when several events fall on it. By default their sum, but a figure shows the latest.
    #[schemars(extend("x-when" = {"type": ["bar", "top", "area", "heatmap", "figure", "map"]}))]
    combine: Option<Combine>,
    /// How many bars a `top` chart has. By default 10.
    #[schemars(title = "Bars", range(min = 1, max = 200), extend("x-when" = {"type": ["top"]}))]
    limit: Option<usize>,
    /// The length of a bin of time. By default it suits the width of the chart.
    #[schemars(title = "Bin length", extend("x-when" = {"type": ["area", "heatmap"]}))]
    every: Option<Duration>,
    /// The values from which a figure is amber, and red. If the second is the lower, low values are the bad ones.
    #[serde(default)]
    #[schemars(length(max = 2), extend("x-when" = {"type": ["figure"]}))]
    thresholds: Vec<f64>,
    /// Whether a map joins the places of each series into a path.
    #[serde(default)]
    #[schemars(extend("x-group" = "Map", "x-when" = {"type": ["map"]}))]
    paths: bool,
    /// A GeoJSON file, whose shapes a map draws.
    #[schemars(extend("x-group" = "Map", "x-when" = {"type": ["map"]}))]
    regions: Option<FilePath>,
    /// The name of an event's region. The map then shades each region by `y`, or by its number of events.
    #[schemars(extend("x-group" = "Map", "x-when" = {"type": ["map"]}))]
    region: Option<Expression>,
    /// The property in `regions` that has a region's name. By default `name`, or else the feature's `id`.
    #[schemars(extend("x-group" = "Map", "x-when" = {"type": ["map"]}))]
    region_property: Option<String>,
    /// Histograms: about the most bins, whose edges are round numbers. By default 50.
    #[schemars(range(min = 1, max = 400))]
    #[schemars(extend("x-when" = {"type": ["histogram"]}))]
    bins: Option<usize>,
    /// The zone that times are shown in. UTC by default.
    #[schemars(extend("x-group" = "Axes"))]
    timezone: Option<Zone>,
    /// A `.png` or `.svg` file to draw the chart in. A live run redraws it every few seconds.
    #[schemars(title = "File", extend("x-group" = "Picture file"))]
    path: Option<FilePath>,
    /// The file's width in pixels. By default 960.
    #[schemars(range(min = 200, max = 4096))]
    #[schemars(extend("x-group" = "Picture file"))]
    width: Option<u16>,
    /// The file's height in pixels. By default 540.
    #[schemars(range(min = 150, max = 4096))]
    #[schemars(extend("x-group" = "Picture file"))]
    height: Option<u16>,
}

impl Kind for ChartKind {
    const NAME: &'static str = "chart";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "chart-line";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Show;
    const SEARCH_WORDS: &'static str = "plot graph gauge dashboard heatmap area figure geojson";
    const TAKES: Takes = Takes::OneOrNamed;
    const WRITES_TO: WritesTo = WritesTo::Picture;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "refused: {kind: filter, from: events, where: not ok}
amounts:
  kind: chart
  from: {values: events, refused: refused}
  y: amount
  by: user
  path: amounts.svg";

    fn summary(&self) -> String {
        let drawn = self.drawn().join(", ");
        let x = self.x.as_deref();
        let what = match (self.style, x) {
            (Style::Histogram, _) => format!("Histogram of {}", x.or(self.y.first().map(|y| &**y)).unwrap_or("time")),
            (Style::Gauge, _) => format!("Latest {drawn}"),
            (Style::Figure, _) => drawn,
            (Style::Top, Some(x)) => format!("Top {x} by {drawn}"),
            (Style::Map, _) if let Some(region) = &self.region => format!("{drawn} per {region}"),
            (Style::Map, _) => "Places".to_owned(),
            (Style::Area | Style::Heatmap, None) if let Some(every) = self.every => format!("{drawn} per {every}"),
            (Style::Bar | Style::Area | Style::Heatmap, Some(x)) => format!("{drawn} per {x}"),
            (_, Some(x)) => format!("{drawn} against {x}"),
            (_, None) => format!("{drawn} over time"),
        };
        let by: Vec<&str> = self.by.iter().map(|name| &**name).collect();
        let whole = if by.is_empty() { what } else { format!("{what}, by {}", by.join(", ")) };
        whole.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let title = self.title.clone().unwrap_or_else(|| self.summary());
        let is_sound = self.check(cx);
        let picture = self.picture(cx);
        let regions = self.regions(cx);
        let mut x_at = At::from("x");
        if self.style == Style::Histogram && self.x.is_none() && self.y.len() == 1 {
            self.x = self.y.pop();
            x_at = At::from(("y", 0));
        }
        let shades_regions = self.style == Style::Map && self.region.is_some();
        if shades_regions {
            self.x = self.region.take();
            x_at = At::from("region");
        }
        let has_categories = shades_regions || matches!(self.style, Style::Bar | Style::Top);
        let x = match &self.x {
            Some(text) if has_categories => cx.expression(x_at, text, cx.input()),
            text => measure(cx, x_at, text.as_deref().unwrap_or("event_time()"), true),
        };
        let ys: Vec<_> = self.y.iter().enumerate().map(|(at, y)| measure(cx, ("y", at).into(), y, false)).collect();
        let by = cx.grouping("by", &self.by, cx.input());
        let x = x?;
        let is_time = x.ty() == Type::Timestamp;
        if cx.inputs().len() > 1 && !(is_time && matches!(self.style, Style::Line | Style::Scatter | Style::Area)) {
            cx.error("from", "markers need a line or scatter chart with a time along the bottom")
                .help("keep one input, or merge several with a list: from: [a, b]".to_owned());
            return None;
        }
        let x_name = self.x.as_deref().unwrap_or_default();
        let is_unlisted = cx.input().open && x_name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_field = has_categories && !is_time && (is_unlisted || cx.input().index_of(x_name).is_some());
        let only_by = by.as_ref().filter(|by| by.fields.len() == 1 && self.y.len() < 2);
        let every = match self.every {
            Some(_) if self.style.has_bins() && !is_time => {
                cx.error("every", "`every` is a length of time, and `x` is no time");
                return None;
            }
            Some(every) => Some(cx.positive("every", every)?),
            None => None,
        };
        let extras = Extras {
            limit: self.limit.unwrap_or(10),
            every,
            thresholds: self.thresholds.clone(),
            regions: Arc::new(regions?),
            shades_regions,
            joins_places: self.paths,
            place_name: format!("{}, {x_name}", self.drawn().join(", ")),
            x_field: is_field.then(|| Field::new(x_name, x.ty())),
            by_field: only_by.map(|by| by.fields[0].clone()),
            x_is_whole: x.ty() == Type::Int,
        };
        let shows_latest = self.style == Style::Figure && !self.y.is_empty();
        let design = Design {
            style: self.style,
            title,
            x_name: self.x.as_deref().unwrap_or_default().to_owned(),
            x_zone: is_time.then(|| self.timezone.clone().map_or(TimeZone::UTC, |zone| zone.0)),
            x_is_event_time: self.x.is_none(),
            min: self.min,
            max: self.max,
            combine: self.combine.unwrap_or(if shows_latest { Combine::Last } else { Combine::Sum }),
            extras,
            bins: self.bins.unwrap_or(50),
            marker_names: cx.inputs()[1..].iter().map(|input| input.name.clone()).collect(),
        };
        let bounds = cx.input().index_of("window_start").zip(cx.input().index_of("window_end")).map(<[usize; 2]>::from);
        let draws_standing_rows = cx.input().is_changing && (self.x.is_some() || self.style == Style::Figure);
        let plan = Plan {
            design,
            x,
            bounds,
            draws_standing_rows,
            ys: ys.into_iter().collect::<Option<_>>()?,
            y_names: self.drawn(),
            by: by?,
        };
        is_sound.then_some(Behaviour::sink(ChartSink { plan: Arc::new(plan), picture: picture? }))
    }
}

impl ChartKind {
    fn drawn(&self) -> Vec<String> {
        if self.y.is_empty() { vec!["events".to_owned()] } else { self.y.iter().map(|y| y.0.clone()).collect() }
    }

    /// Whether the settings suit the type of chart.
    fn check(&self, cx: &mut Build<'_>) -> bool {
        let combines = !matches!(self.style, Style::Line | Style::Scatter | Style::Histogram | Style::Gauge);
        let idle = [
            ("x", self.x.is_some() && self.style == Style::Gauge, "on a gauge"),
            ("combine", self.combine.is_some() && !combines, "on this type of chart"),
            ("limit", self.limit.is_some() && self.style != Style::Top, "except on a `top` chart"),
            ("every", self.every.is_some() && !self.style.has_bins(), "except on an area chart or a heatmap"),
            ("thresholds", !self.thresholds.is_empty() && self.style != Style::Figure, "except on a figure"),
            ("paths", self.paths && (self.style != Style::Map || self.region.is_some()), "except on a map of places"),
            ("regions", self.regions.is_some() && self.style != Style::Map, "except on a map"),
            ("region", self.region.is_some() && self.style != Style::Map, "except on a map"),
            ("bins", self.bins.is_some() && self.style != Style::Histogram, "except on a histogram"),
            ("width", self.width.is_some() && self.path.is_none(), "without `path`"),
            ("height", self.height.is_some() && self.path.is_none(), "without `path`"),
        ];
        for (name, _, when) in idle.into_iter().filter(|(_, is_idle, _)| *is_idle) {
            cx.warning(name, format!("`{name}` has no effect {when}"));
        }
        let (at, why) = match self.style {
            Style::Histogram if self.y.len() + usize::from(self.x.is_some()) > 1 => {
                ("y", "a histogram counts one value; give only `x`")
            }
            Style::Top if self.x.is_none() => ("x", "this chart needs `x`, whose values it ranks"),
            Style::Map if self.region.is_some() && self.regions.is_none() => {
                ("regions", "`region` needs `regions`, a GeoJSON file with their shapes")
            }
            Style::Map if self.region.is_some() && (self.x.is_some() || self.y.len() > 1) => {
                ("region", "a map shades its regions by one `y`, and then has no `x`")
            }
            Style::Map if self.region.is_none() && (self.x.is_none() || self.y.len() != 1) => {
                ("y", "a map needs the longitude as `x` and the latitude as `y`, or else `region`")
            }
            Style::Line | Style::Scatter | Style::Gauge if self.y.is_empty() => {
                ("y", "this chart needs `y`, the number to draw")
            }
            _ if self.min.zip(self.max).is_some_and(|(min, max)| min >= max) => {
                ("max", "`max` must be more than `min`")
            }
            _ if self.min.is_some_and(|min| min.abs() > 1e300) => ("min", "`min` is too large to draw"),
            _ if self.max.is_some_and(|max| max.abs() > 1e300) => ("max", "`max` is too large to draw"),
            _ => return true,
        };
        cx.error(at, why);
        false
    }

    /// The shapes that a map draws. `None` means that their file is wrong.
    fn regions(&self, cx: &mut Build<'_>) -> Option<Vec<weir_node::chart::Region>> {
        let Some(path) = self.regions.as_ref().filter(|_| self.style == Style::Map) else { return Some(Vec::new()) };
        let location = cx.path_to_read("regions", path)?;
        cx.reads_file(location.path.clone());
        let read = regions::read(&location.path, self.region_property.as_deref(), self.region.is_some());
        read.map_err(|why| cx.error("regions", format!("cannot read {location}: {why}"))).ok()
    }

    /// The picture file to write, if there is one. The outer `None` means that the path is wrong.
    fn picture(&self, cx: &mut Build<'_>) -> Option<Option<Picture>> {
        let Some(path) = &self.path else { return Some(None) };
        let location = cx.path("path", path)?;
        let ending = location.path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
        if !matches!(ending.as_deref(), Some("png" | "svg")) {
            cx.error("path", format!("a chart cannot be written to `{location}`"))
                .help("end the name with .png or .svg".to_owned());
            return None;
        }
        cx.writes_file("path", location.path.clone());
        let size = [self.width.unwrap_or(960), self.height.unwrap_or(540)].map(f32::from);
        let view = ChartView { size, shows_title: true, ..ChartView::default() };
        Some(Some(Picture { location, is_svg: ending.as_deref() == Some("svg"), view }))
    }
}

/// An expression that gives a place on an axis.
fn measure(cx: &mut Build<'_>, at: At, text: &str, may_be_time: bool) -> Option<EventExpr> {
    let expr = cx.expression(at.clone(), text, cx.input())?;
    let (is, help) = match expr.ty() {
        Type::String if may_be_time => ("text", "use `type: bar` for a bar per value, or cast it".to_owned()),
        Type::String => ("text", format!("write cast({text} as float), or put it in `by` for a series per value")),
        Type::Timestamp if !may_be_time => ("a time", format!("write epoch_ms({text})")),
        _ => return Some(expr),
    };
    cx.error(at, format!("a chart needs a number here, and this is {is}")).help(help);
    None
}

struct ChartSink {
    plan: Arc<Plan>,
    picture: Option<Picture>,
}

impl Sink for ChartSink {
    fn encode(&self, _: &Batch) -> Result<Encoded, RunError> {
        Ok(Encoded::default())
    }

    fn open(&self, cx: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        let Some(picture) = &self.picture else { return Ok(Some(Box::new(super::table::NullWriter))) };
        // Format 1 saved nothing of a chart.
        let gatherer = match cx.saved.as_deref().filter(|saved| !saved.is_empty()) {
            Some(saved) => {
                Gatherer::restored(&self.plan, saved).map_err(|_| RunError::new("the saved chart is damaged"))?
            }
            None => Gatherer::new(&self.plan),
        };
        Ok(Some(Box::new(PictureWriter::open(picture.clone(), gatherer, cx.is_live)?)))
    }

    fn writes_only_on_success(&self) -> bool {
        true
    }

    fn collector(&self) -> Option<Box<dyn Collector>> {
        Some(Box::new(Gatherer::new(&self.plan)))
    }
}
