//! Points, paths and regions by longitude and latitude. It is drawn from the data alone, so it needs no tiles.

use plotters::{prelude::*, style::text_anchor::HPos};
use serde::{Deserialize, Serialize};

use super::{
    Chart, Drawing, MOST_NAMED, Point, Points,
    axis::{Axis, figure, roomy},
    backend::units,
    draw::{Area, Drawn, Footer, Palette, size_of, write},
    prominence::LegendSplit,
};

/// A feature of a GeoJSON file.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub name: String,
    /// The outlines of its parts and of their holes, as longitudes and latitudes.
    pub rings: Vec<Vec<[f64; 2]>>,
    /// Lines that enclose nothing, such as roads.
    pub lines: Vec<Vec<[f64; 2]>>,
}

/// The places of one series in the order of time. When it is full, every other place is dropped.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Track {
    places: Vec<Point>,
    latest: Option<Point>,
    seen: u64,
    halvings: u32,
    most_places: usize,
}

impl Track {
    pub fn add(&mut self, place: Point) {
        if self.seen.is_multiple_of(1 << self.halvings) {
            self.places.push(place);
        }
        self.seen += 1;
        self.latest = Some(place);
        self.limit_to(self.most_places);
    }

    pub fn limit_to(&mut self, most_places: usize) {
        self.most_places = most_places;
        while self.places.len() > most_places.max(2) {
            self.places = self.places.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}

fn places_of(points: &Points) -> Vec<[f64; 2]> {
    match points {
        Points::Cloud(cloud) => cloud.dots().map(|dot| [dot.x, dot.y]).collect(),
        Points::Track(track) => track.places.iter().chain(&track.latest).map(|place| [place.x, place.y]).collect(),
        _ => Vec::new(),
    }
}

/// An equirectangular projection that is true to scale at the middle latitude.
struct Projection {
    middle: [f64; 2],
    points_per_degree: [f64; 2],
    size: [f32; 2],
}

impl Projection {
    fn around(places: impl Iterator<Item = [f64; 2]> + Clone, size: [f32; 2]) -> Option<Projection> {
        let range = |axis: usize| {
            let values = places.clone().map(|place| place[axis]);
            Some(roomy((values.clone().reduce(f64::min)?, values.reduce(f64::max)?), 0.01))
        };
        let [(west, east), (south, north)] = [range(0)?, range(1)?];
        let narrowing = libm::cos(south.midpoint(north).to_radians()).max(0.1);
        let scale = 0.94 * (f64::from(size[0]) / ((east - west) * narrowing)).min(f64::from(size[1]) / (north - south));
        let middle = [west.midpoint(east), south.midpoint(north)];
        Some(Projection { middle, points_per_degree: [scale * narrowing, -scale], size })
    }

    fn at(&self, place: [f64; 2]) -> [f32; 2] {
        [0, 1].map(|axis| {
            self.size[axis] / 2.0 + ((place[axis] - self.middle[axis]) * self.points_per_degree[axis]) as f32
        })
    }

    /// A line on the map, without the places that are too close together to be told apart.
    fn line(&self, places: &[[f64; 2]]) -> Vec<[f32; 2]> {
        let mut line: Vec<[f32; 2]> = places.iter().map(|place| self.at(*place)).collect();
        let last = line.pop();
        line.dedup_by(|next, kept| (next[0] - kept[0]).abs() + (next[1] - kept[1]).abs() < 0.6);
        line.extend(last);
        line
    }
}

fn in_units(line: &[[f32; 2]]) -> Vec<(i32, i32)> {
    line.iter().map(|[x, y]| (units(*x), units(*y))).collect()
}

fn graticule(area: &Area<'_>, projection: &Projection, palette: &Palette) -> Drawn {
    let [width, height] = projection.size;
    for (axis, limit, sides) in [(0, 180.0, ["W", "E"]), (1, 90.0, ["S", "N"])] {
        let reach = (f64::from(projection.size[axis]) / 2.0 / projection.points_per_degree[axis]).abs();
        let range = ((projection.middle[axis] - reach).max(-limit), (projection.middle[axis] + reach).min(limit));
        for (degrees, label) in Axis::of_numbers(range, projection.size[axis] / 90.0, 0.0).ticks {
            let at = projection.at([degrees; 2])[axis];
            let ends = if axis == 0 { [[at, 0.0], [at, height]] } else { [[0.0, at], [width, at]] };
            area.draw(&PathElement::new(in_units(&ends), palette.grid.stroke_width(units(1.0) as u32)))?;
            let side = if degrees == 0.0 { "" } else { sides[usize::from(degrees > 0.0)] };
            let label = format!("{}°{side}", label.trim_start_matches('-'));
            let place = if axis == 0 { [at + 3.0, height - 7.0] } else { [3.0, at - 7.0] };
            if place[0] < width - 50.0 && (axis == 0 || (7.0..height - 20.0).contains(&place[1])) {
                write(area, &label, place, (10.0, palette.weak, HPos::Left), 80.0)?;
            }
        }
    }
    Ok(())
}

/// Draws the regions, and says how they are shaded.
fn regions(
    area: &Area<'_>,
    chart: &Chart,
    projection: &Projection,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Vec<String>> {
    let design = &chart.design;
    let all: Vec<usize> = (0..chart.series.len()).collect();
    let valued =
        chart.bars.categories.iter().filter_map(|one| Some((one.value.to_string(), one.height(&all, design.combine)?)));
    let mut values: std::collections::BTreeMap<String, f64> = valued.collect();
    let named = values.len();
    let known: foldhash::HashSet<&str> = design.extras.regions.iter().map(|region| region.name.as_str()).collect();
    values.retain(|name, _| known.contains(name.as_str()));
    let low = design.min.unwrap_or(values.values().copied().fold(f64::MAX, f64::min));
    let high = design.max.unwrap_or(values.values().copied().fold(f64::MIN, f64::max));
    let border = palette.weak.mix(0.6).stroke_width(units(0.75) as u32);
    for region in design.extras.regions.iter() {
        let rings: Vec<_> =
            region.rings.iter().map(|ring| projection.line(ring)).filter(|ring| ring.len() > 2).collect();
        // Going back to one place after each ring makes one polygon of them all, in which holes stay empty.
        let home = rings.first().map(|ring| ring[0]);
        let outline: Vec<[f32; 2]> =
            rings.iter().flat_map(|ring| ring.iter().copied().chain([ring[0]]).chain(home)).collect();
        let value = values.get(&region.name).copied();
        let colour = value.map_or(palette.grid, |value| palette.shade(value, low, high));
        if !outline.is_empty() {
            area.draw(&Polygon::new(in_units(&outline), colour.mix(if value.is_some() { 1.0 } else { 0.6 })))?;
        }
        for line in rings.into_iter().chain(region.lines.iter().map(|line| projection.line(line))) {
            area.draw(&PathElement::new(in_units(&line), border))?;
        }
        if let Some(value) = value.filter(|_| !outline.is_empty()) {
            drawing.add_patch(area, &outline, colour, [&chart.series[0].name, &region.name], value);
        }
    }
    let shading = (!values.is_empty()).then(|| format!("Shaded from {} to {}", figure(low, 3), figure(high, 3)));
    let strays =
        (named > values.len()).then(|| format!("{} of the {named} names match no region", named - values.len()));
    Ok(shading.into_iter().chain(strays).collect())
}

pub fn draw(
    area: &Area<'_>,
    chart: &Chart,
    split: &LegendSplit,
    palette: &Palette,
    drawing: &mut Drawing,
) -> Drawn<Option<Footer>> {
    let ordered = split.others.iter().map(|number| (MOST_NAMED, number)).chain(split.named.iter().enumerate());
    let series: Vec<_> = ordered.map(|(place, number)| (place, &chart.series[*number])).collect();
    let places: Vec<Vec<[f64; 2]>> = series.iter().map(|(_, series)| places_of(&series.points)).collect();
    let outlines = chart.design.extras.regions.iter().flat_map(|region| region.rings.iter().chain(&region.lines));
    let everything = places.iter().chain(outlines).flatten().copied();
    let Some(projection) = Projection::around(everything, size_of(area)) else { return Ok(None) };
    graticule(area, &projection, palette)?;
    let mut notes = regions(area, chart, &projection, palette, drawing)?;
    let radius = if places.iter().map(Vec::len).sum::<usize>() > 600 { 1.75 } else { 3.0 };
    for ((place, series), places) in series.iter().zip(&places) {
        let colour = palette.series(*place);
        let is_track = matches!(series.points, Points::Track(_));
        // A path that crosses the date line leaves by one edge, and comes back by the other.
        for stretch in places.chunk_by(|a, b| (a[0] - b[0]).abs() < 180.0).filter(|_| is_track) {
            area.draw(&PathElement::new(in_units(&projection.line(stretch)), colour.stroke_width(units(1.5) as u32)))?;
        }
        for (index, [longitude, latitude]) in places.iter().enumerate() {
            let [x, y] = projection.at([*longitude, *latitude]);
            if !is_track || index + 1 == places.len() {
                let (radius, ink) = if is_track { (3.5, 1.0) } else { (radius, 0.7) };
                area.draw(&Circle::new((units(x), units(y)), units(radius), colour.mix(ink).filled()))?;
            }
            let corners = [[x - 5.0, y - 5.0], [x + 5.0, y + 5.0]];
            let patch = drawing.add_patch(area, &corners, colour, [&series.name, &chart.design.extras.place_name], 0.0);
            patch.y = format!("{}, {}", figure(*latitude, 8), figure(*longitude, 8));
            patch.numbers = vec![*longitude, *latitude];
        }
    }
    let is_thinned = |points: &Points| match points {
        Points::Cloud(cloud) => cloud.is_thinned(),
        Points::Track(track) => track.halvings > 0,
        _ => false,
    };
    notes.extend(chart.series.iter().any(|series| is_thinned(&series.points)).then(|| "Thinned".to_owned()));
    Ok(Some(Footer { notes, ..Footer::default() }))
}
