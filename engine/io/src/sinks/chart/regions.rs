//! Reads the shapes of a GeoJSON file.

use std::path::Path;

use serde_json::Value;
use weir_node::chart::Region;

/// Each feature as a region, named by `property`. The error says what is wrong without naming the file.
pub fn read(path: &Path, property: Option<&str>, needs_names: bool) -> Result<Vec<Region>, String> {
    let text = std::fs::read_to_string(path).map_err(|error| error.kind().to_string())?;
    let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let features = file["features"].as_array().map_or(std::slice::from_ref(&file), Vec::as_slice);
    let mut regions = Vec::new();
    for (number, feature) in (1..).zip(features) {
        let name = match &feature["properties"][property.unwrap_or("name")] {
            Value::Null if property.is_none() => &feature["id"],
            name => name,
        };
        let name =
            name.as_str().map_or_else(|| name.as_number().map(ToString::to_string), |name| Some(name.to_owned()));
        let mut region = Region { name: name.unwrap_or_default(), ..Region::default() };
        add(feature.get("geometry").unwrap_or(feature), &mut region)
            .map_err(|why| format!("feature {number} {why}"))?;
        regions.push(region);
    }
    if needs_names && regions.iter().all(|region| region.name.is_empty()) {
        let first = features.first().and_then(|feature| feature["properties"].as_object());
        let known: Vec<&str> = first.into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        let property = property.unwrap_or("name");
        return Err(format!("no feature has `{property}`; set `region_property` to one of: {}", known.join(", ")));
    }
    Ok(regions)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn add(geometry: &Value, region: &mut Region) -> Result<(), String> {
    let coordinates = &geometry["coordinates"];
    let (lines, into): (Vec<&Value>, _) = match geometry["type"].as_str() {
        Some("Polygon") => (items(coordinates).iter().collect(), &mut region.rings),
        Some("MultiPolygon") => (items(coordinates).iter().flat_map(items).collect(), &mut region.rings),
        Some("LineString") => (vec![coordinates], &mut region.lines),
        Some("MultiLineString") => (items(coordinates).iter().collect(), &mut region.lines),
        Some("GeometryCollection") => {
            return items(&geometry["geometries"]).iter().try_for_each(|part| add(part, region));
        }
        Some("Point" | "MultiPoint") => return Ok(()),
        None if geometry.is_null() => return Ok(()),
        _ => return Err("has no GeoJSON geometry".to_owned()),
    };
    let place = |position: &Value| match (position[0].as_f64(), position[1].as_f64()) {
        (Some(longitude), Some(latitude)) if longitude.abs() <= 360.0 && latitude.abs() <= 90.01 => {
            Ok([longitude, latitude])
        }
        _ => Err(format!("has the position {position:.60}, which is no longitude and latitude in degrees")),
    };
    for line in lines {
        into.push(items(line).iter().map(place).collect::<Result<_, _>>()?);
    }
    Ok(())
}
