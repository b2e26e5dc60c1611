//! Turns what a chart has gathered into what is visible at one zoom and width.

use std::collections::BTreeMap;

use weir_core::event::{
    Value,
    time::{DAY, SECOND},
};

use super::stacks::{Slice, areas};
use crate::chart::{
    Chart, Design, MOST_NAMED, Point, Points, Style,
    axis::{Axis, figure, roomy, round_step, spell_time, time_format},
    bars::Category,
    draw::{Footer, LABEL},
    font, gaps,
    prominence::LegendSplit,
    strip::{Strip, cell_of},
};

pub struct Shapes {
    pub x_axis: Axis,
    /// The traces, in painting order from back to front.
    pub series: Vec<Trace>,
    pub footer: Footer,
}

pub struct Trace {
    pub name: String,
    /// Its place in the legend, which gives its colour.
    pub place: usize,
    pub shape: Geometry,
}

pub enum Geometry {
    /// Gaps part the `paths`, which also reach to the edges of the plot; `shown` has only real points.
    Line {
        paths: Vec<Vec<Point>>,
        shown: Vec<Point>,
    },
    Dots(Vec<Point>),
    Bars(Vec<Bar>),
    Band(Vec<Slice>),
}

pub struct Bar {
    pub left: f64,
    pub right: f64,
    pub height: f64,
    pub label: String,
}

impl Geometry {
    pub fn heights(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match self {
            Geometry::Line { paths, .. } => Box::new(paths.iter().flatten().map(|point| point.y)),
            Geometry::Dots(points) => Box::new(points.iter().map(|point| point.y)),
            Geometry::Bars(bars) => Box::new(bars.iter().map(|bar| bar.height)),
            Geometry::Band(slices) => Box::new(slices.iter().map(|slice| slice.upper.y)),
        }
    }
}

pub fn of(chart: &Chart, split: &LegendSplit, zoom: Option<(f64, f64)>, width: f32) -> Option<Shapes> {
    if chart.design.style == Style::Bar {
        return bars(chart, split, width);
    } else if chart.design.style == Style::Area {
        return areas(chart, split, zoom, width);
    }
    let extents = chart.series.iter().filter_map(|series| match &series.points {
        Points::Strip(strip) => strip.extent(),
        Points::Cloud(cloud) => cloud.dots().map(|dot| (dot.x, dot.x)).reduce(union),
        _ => None,
    });
    let extent = chart.markers.iter().filter_map(Strip::extent).fold(extents.reduce(union)?, union);
    let zoom = zoom.filter(|(from, to)| (to - from).is_finite() && from < to);
    let range = roomy(zoom.unwrap_or(extent), if chart.design.x_zone.is_some() { SECOND as f64 } else { 0.5 });
    if chart.design.style == Style::Histogram {
        return Some(histogram(chart, split, range, width));
    }
    let mut is_thinned = false;
    let mut shape = |points: &Points| match points {
        Points::Strip(strip) => {
            is_thinned |= strip.width > (range.1 - range.0) / f64::from(width);
            let is_over_time = chart.design.x_zone.is_some();
            line(
                strip,
                range,
                width,
                if is_over_time { gaps::longest_step(strip, chart.windows) } else { f64::INFINITY },
            )
        }
        Points::Cloud(cloud) => {
            is_thinned |= cloud.is_thinned();
            Geometry::Dots(cloud.dots().filter(|dot| (range.0..=range.1).contains(&dot.x)).collect())
        }
        _ => Geometry::Dots(Vec::new()),
    };
    let others = split.others.iter().map(|number| (MOST_NAMED, number));
    let trace = |(place, number): (usize, &usize)| {
        let series = &chart.series[*number];
        Trace { name: series.name.clone(), place, shape: shape(&series.points) }
    };
    let series = others.chain(split.named.iter().enumerate()).map(trace).collect();
    let (x_axis, mut footer) = continuous(&chart.design, range, width);
    footer.notes.extend(is_thinned.then(|| "Thinned, keeping the extremes".to_owned()));
    Some(Shapes { x_axis, series, footer })
}

fn union(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (a.0.min(b.0), a.1.max(b.1))
}

pub fn continuous(design: &Design, range: (f64, f64), width: f32) -> (Axis, Footer) {
    let Some(zone) = &design.x_zone else {
        return (Axis::of_numbers(range, width / 70.0, 0.0), Footer { axis: design.x_name.clone(), notes: Vec::new() });
    };
    let axis = spell_time(range.0 as i64, "from %Y-%m-%d %H:%M %Z", zone);
    (Axis::of_times(range, width / 75.0, zone), Footer { axis, notes: Vec::new() })
}

fn line(strip: &Strip, range: (f64, f64), width: f32, longest_step: f64) -> Geometry {
    // A gap that is too narrow to be seen would only cut the line into crumbs.
    let longest_step = longest_step.max((range.1 - range.0) / f64::from(width) * 2.0);
    let buckets = strip.thinned(range, f64::from(width));
    let mut paths = Vec::new();
    let mut shown = Vec::new();
    for stretch in buckets.chunk_by(|a, b| b.first.x - a.last.x <= longest_step) {
        let all: Vec<Point> = stretch.iter().flat_map(|bucket| bucket.points()).collect();
        let start = all.partition_point(|point| point.x < range.0);
        let end = all.partition_point(|point| point.x <= range.1);
        let crossing = |next: usize, x: f64| {
            let a = all.get(next.checked_sub(1)?)?;
            let b = all.get(next)?;
            Some(Point { x, y: a.y + (b.y - a.y) * ((x - a.x) / (b.x - a.x)) })
        };
        let inside = all[start..end].iter().copied();
        let path: Vec<Point> =
            crossing(start, range.0).into_iter().chain(inside.clone()).chain(crossing(end, range.1)).collect();
        paths.extend((!path.is_empty()).then_some(path));
        shown.extend(inside);
    }
    Geometry::Line { paths, shown }
}

/// The share of a slot one unit wide that a series takes, side by side with the others.
fn slot(series: usize, of: usize, filled: f64) -> (f64, f64) {
    let edge = |series: usize| (1.0 - filled) / 2.0 + filled * series as f64 / of as f64;
    (edge(series), edge(series + 1))
}

fn histogram(chart: &Chart, split: &LegendSplit, (from, to): (f64, f64), width: f32) -> Shapes {
    let strip_of =
        |number: usize| if let Points::Strip(strip) = &chart.series[number].points { Some(strip) } else { None };
    let strips = || (0..chart.series.len()).filter_map(strip_of);
    let groups = split.groups(chart);
    let is_whole = strips().flat_map(|strip| &strip.buckets).all(|bucket| bucket.first.x.fract() == 0.0);
    let finest = strips().map(|strip| strip.width).fold(f64::from(is_whole), f64::max);
    let step = round_step(((to - from) / chart.design.bins as f64).max(finest));
    let first = cell_of(from, step);
    let last = cell_of(to, step);
    let edge = |cell: f64| match &chart.design.x_zone {
        Some(zone) => spell_time((cell * step) as i64, "%Y-%m-%d %H:%M:%S", zone),
        None => figure(cell * step, 10),
    };
    let bars = |(place, (name, members)): (usize, &(String, &[usize]))| {
        let mut counts = BTreeMap::<i64, u64>::new();
        for bucket in members.iter().filter_map(|number| strip_of(*number)).flat_map(|strip| &strip.buckets) {
            let cell = cell_of(bucket.first.x, step);
            if (first..=last).contains(&cell) {
                *counts.entry((cell - first) as i64).or_default() += bucket.count;
            }
        }
        let (left, right) = slot(place, groups.len(), 0.9);
        let bar = |(index, count): (i64, u64)| {
            let cell = first + index as f64;
            let label = format!("{} to {}", edge(cell), edge(cell + 1.0));
            Bar { left: (cell + left) * step, right: (cell + right) * step, height: count as f64, label }
        };
        Trace { name: name.clone(), place, shape: Geometry::Bars(counts.into_iter().map(bar).collect()) }
    };
    let (x_axis, footer) = continuous(&chart.design, roomy((first * step, (last + 1.0) * step), 0.5), width);
    Shapes { x_axis, series: groups.iter().enumerate().map(bars).collect(), footer }
}

fn bars(chart: &Chart, split: &LegendSplit, width: f32) -> Option<Shapes> {
    let design = &chart.design;
    let groups = split.groups(chart);
    let mut footer = Footer { axis: design.x_name.clone(), notes: Vec::new() };
    let mut shown: Vec<&Category> = chart.bars.categories.iter().collect();
    let is_ordered = chart.bars.are_ordered();
    if is_ordered {
        shown.sort_by(|a, b| a.value.total_cmp(&b.value));
    } else {
        let size = |category: &Category| -> f64 {
            groups.iter().filter_map(|(_, members)| category.height(members, design.combine)).map(f64::abs).sum()
        };
        let mut sized: Vec<_> = shown.iter().map(|category| (size(category), *category)).collect();
        sized.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.value.total_cmp(&b.1.value)));
        shown = sized.into_iter().map(|(_, category)| category).collect();
        let longest = shown.iter().take(10).map(|category| font::width(&category.value.to_string(), LABEL));
        let room = ((width / (longest.fold(0.0, f32::max) + 10.0).clamp(30.0, 96.0)) as usize).max(2);
        if shown.len() > room {
            footer.notes.push(format!("The largest {room} of {}", figure(shown.len() as f64, 1)));
            shown.truncate(room);
        }
    }
    let times = (&shown.first()?.value, &shown.get(1).unwrap_or(&shown[0]).value);
    let step = if let (Value::Timestamp(a), Value::Timestamp(b)) = times { b.saturating_sub(*a) } else { DAY };
    let name = |category: &Category, format: &str| match (&category.value, &design.x_zone) {
        (Value::Timestamp(time), Some(zone)) => spell_time(*time, format, zone),
        (other, _) => other.to_string(),
    };
    let bars = |(place, (title, members)): (usize, &(String, &[usize]))| {
        let (left, right) = slot(place, groups.len(), 0.76);
        let bar = |(index, category): (usize, &&Category)| {
            let height = category.height(members, design.combine)?;
            let label = name(category, "%Y-%m-%d %H:%M:%S%.f");
            Some(Bar { left: index as f64 + left, right: index as f64 + right, height, label })
        };
        Trace { name: title.clone(), place, shape: Geometry::Bars(shown.iter().enumerate().filter_map(bar).collect()) }
    };
    let pitch = width / shown.len() as f32;
    let format = time_format(if step > 0 { step } else { SECOND });
    let widest =
        [0, shown.len() - 1].map(|at| font::width(&name(shown[at], format), LABEL)).into_iter().fold(0.0, f32::max);
    let every = if is_ordered { ((widest + 16.0) / pitch).ceil().max(1.0) } else { 1.0 };
    let tick = |(index, category): (usize, &&Category)| {
        (index as f64 + 0.5, font::fitted(&name(category, format), LABEL, pitch * every - 6.0))
    };
    let ticks = shown.iter().enumerate().step_by(every as usize).map(tick).collect();
    if let (Value::Timestamp(_), true) = (times.0, design.x_zone.is_some()) {
        footer.axis = name(shown[0], "from %Y-%m-%d %H:%M %Z");
    }
    Some(Shapes {
        x_axis: Axis { from: 0.0, to: shown.len() as f64, ticks },
        series: groups.iter().enumerate().map(bars).collect(),
        footer,
    })
}
