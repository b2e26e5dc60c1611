//! The `chart` sink: its settings and their checks. The drawing is in [`weir_node::chart`].

mod gather;
mod picture;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Type},
    expr::EventExpr,
    fault::RunError,
};
use weir_node::{
    At, Behaviour, Build, Category, Collector, Encoded, Kind, Sink, SinkContext, SinkWriter, Takes, WritesTo,
    chart::{ChartView, Combine, Design, Style},
    setting::{Expression, FieldName, FilePath, Zone},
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
    /// What goes along the bottom. By default the event time.
    #[schemars(title = "X axis")]
    x: Option<Expression>,
    /// The numbers to draw, each as a series. Without any, a bar chart counts events.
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
    /// Bar charts: what a bar shows when several events fall on it. By default their sum.
    #[schemars(extend("x-when" = {"type": ["bar"]}))]
    combine: Option<Combine>,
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
    const SEARCH_WORDS: &'static str = "plot graph gauge dashboard";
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
            (Style::Bar, Some(x)) => format!("{drawn} per {x}"),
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
        let mut x_at = At::from("x");
        if self.style == Style::Histogram && self.x.is_none() && self.y.len() == 1 {
            self.x = self.y.pop();
            x_at = At::from(("y", 0));
        }
        let x = match &self.x {
            Some(text) if self.style == Style::Bar => cx.expression(x_at, text, cx.input()),
            text => measure(cx, x_at, text.as_deref().unwrap_or("event_time()"), true),
        };
        let ys: Vec<_> = self.y.iter().enumerate().map(|(at, y)| measure(cx, ("y", at).into(), y, false)).collect();
        let by = cx.grouping("by", &self.by, cx.input());
        let x = x?;
        let is_time = x.ty() == Type::Timestamp;
        if cx.inputs().len() > 1 && !(is_time && matches!(self.style, Style::Line | Style::Scatter)) {
            cx.error("from", "markers need a line or scatter chart with a time along the bottom")
                .help("keep one input, or merge several with a list: from: [a, b]".to_owned());
            return None;
        }
        let design = Design {
            style: self.style,
            title,
            x_name: self.x.as_deref().unwrap_or_default().to_owned(),
            x_zone: is_time.then(|| self.timezone.clone().map_or(TimeZone::UTC, |zone| zone.0)),
            x_is_event_time: self.x.is_none(),
            min: self.min,
            max: self.max,
            combine: self.combine.unwrap_or_default(),
            bins: self.bins.unwrap_or(50),
            marker_names: cx.inputs()[1..].iter().map(|input| input.name.clone()).collect(),
        };
        let bounds = cx.input().index_of("window_start").zip(cx.input().index_of("window_end")).map(<[usize; 2]>::from);
        let draws_standing_rows = cx.input().is_changing && self.x.is_some();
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
        let idle = [
            ("x", self.x.is_some() && self.style == Style::Gauge, "on a gauge"),
            ("combine", self.combine.is_some() && self.style != Style::Bar, "except on a bar chart"),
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
