//! Places on the Earth, in degrees.

use libm::{asin, atan2, cos, sin};
use serde_json::Value as Json;

use super::{Args, Definition, define};
use crate::{event::Value, expr::eval::quoted};

pub const MEAN_EARTH_RADIUS_METRES: f64 = 6_371_008.8;

pub const FUNCTIONS: &[Definition] = &[
    define(
        "distance|haversine|great_circle_distance(lat1: float, lon1: float, lat2: float, lon2: float) -> float",
        "The great-circle distance between two places, in metres.",
        "round(distance(51.5074, -0.1278, 48.8566, 2.3522) / 1000) → 344.0",
        |args| {
            let (from, to, east) = journey(args)?;
            let haversine = |angle: f64| sin(angle / 2.0) * sin(angle / 2.0);
            let chord = haversine(to - from) + cos(from) * cos(to) * haversine(east);
            Ok((2.0 * MEAN_EARTH_RADIUS_METRES * asin(chord.sqrt().clamp(0.0, 1.0))).into())
        },
    ),
    define(
        "bearing(lat1: float, lon1: float, lat2: float, lon2: float) -> float",
        "The direction in which the second place lies from the first, in degrees clockwise from north.",
        "bearing(0, 0, 0, -10) → 270.0",
        |args| {
            let (from, to, east) = journey(args)?;
            let angle = atan2(sin(east) * cos(to), cos(from) * sin(to) - sin(from) * cos(to) * cos(east));
            Ok(((angle.to_degrees() + 360.0) % 360.0).into())
        },
    ),
    define(
        "in_polygon|point_in_polygon(lat: float, lon: float, area: polygon) -> bool",
        "Whether a place is inside an area or on its edge. The area is a polygon or multipolygon in WKT or GeoJSON, or a list of `[lon, lat]` corners; all of these put the longitude first.",
        "in_polygon(1, 3, 'POLYGON((0 0, 4 0, 4 2, 0 2))') → true",
        |args| Ok(args.area().contains([args.float(1), args.float(0)]).into()),
    ),
];

/// The two latitudes and the difference in longitude, in radians.
fn journey(args: &Args<'_, '_>) -> Result<(f64, f64, f64), String> {
    if let Some(wrong) = [0, 2].into_iter().find(|index| args.float(*index).abs() > 90.0) {
        return Err(format!("{} is not a latitude", quoted(&args.values[wrong])));
    }
    Ok((
        args.float(0).to_radians(),
        args.float(2).to_radians(),
        (args.float(3) % 360.0 - args.float(1) % 360.0).to_radians(),
    ))
}

type Point = [f64; 2];
type Ring = Vec<Point>;

/// Polygons on a flat map, each an outline followed by its holes.
#[derive(Clone, Debug)]
pub struct Area(Vec<Vec<Ring>>);

impl Area {
    pub fn read(value: &Value<'_>) -> Result<Area, String> {
        let text = value.to_string();
        let tree =
            if text.trim_start().starts_with(['[', '{']) { serde_json::from_str(&text).ok() } else { wkt(&text) };
        let mut polygons = Vec::new();
        tree.and_then(|tree| gather(&tree, &mut polygons)).map(|()| Area(polygons)).ok_or_else(|| {
            format!(
                "{} is not a polygon; write it like POLYGON((0 0, 4 0, 4 2)), with three corners or more",
                quoted(value)
            )
        })
    }

    fn contains(&self, [x, y]: Point) -> bool {
        self.0.iter().any(|rings| {
            let mut is_inside = false;
            for ([x1, y1], [x2, y2]) in rings.iter().flat_map(|ring| ring.iter().zip(ring.iter().cycle().skip(1))) {
                let side = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
                if side == 0.0 && (x - x1) * (x - x2) <= 0.0 && (y - y1) * (y - y2) <= 0.0 {
                    return true;
                }
                // A ray to the east crosses the edge.
                is_inside ^= (*y1 > y) != (*y2 > y) && (side > 0.0) == (y2 > y1);
            }
            is_inside
        })
    }
}

/// WKT's coordinates as nested lists.
fn wkt(text: &str) -> Option<Json> {
    let (kind, body) = text.split_at(text.find('(')?);
    ["POLYGON", "MULTIPOLYGON"].iter().find(|known| known.eq_ignore_ascii_case(kind.trim()))?;
    let mut lists = String::new();
    for piece in body.trim_end().split_inclusive(['(', ')', ',']) {
        let (numbers, mark) = piece.split_at_checked(piece.len() - 1)?;
        let corner = numbers.split_whitespace().map(|number| number.parse().ok()).collect::<Option<Vec<f64>>>()?;
        if !corner.is_empty() {
            lists += &serde_json::to_string(&corner).ok()?;
        }
        lists += &mark.replace('(', "[").replace(')', "]");
    }
    serde_json::from_str(&lists).ok()
}

fn gather(tree: &Json, polygons: &mut Vec<Vec<Ring>>) -> Option<()> {
    if let Some(inner) = ["features", "geometry", "coordinates"].into_iter().find_map(|name| tree.get(name)) {
        return gather(inner, polygons);
    }
    let parts = tree.as_array().filter(|parts| !parts.is_empty())?;
    match ring(tree).map(|ring| vec![ring]).or_else(|| parts.iter().map(ring).collect()) {
        Some(rings) => polygons.push(rings),
        None => parts.iter().try_for_each(|part| gather(part, polygons))?,
    }
    Some(())
}

fn ring(tree: &Json) -> Option<Ring> {
    let corners = tree.as_array().filter(|corners| corners.len() >= 3)?;
    corners.iter().map(|corner| Some([corner.get(0)?.as_f64()?, corner.get(1)?.as_f64()?])).collect()
}
