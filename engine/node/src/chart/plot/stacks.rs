//! Series that are summed in bins along x: for stacked areas here, and for heatmaps.

use weir_core::event::time::format_duration;

use super::shapes::{Geometry, Shapes, Trace, continuous};
use crate::chart::{
    Chart, Design, Point,
    axis::{figure, spell_time},
    bars::Category,
    prominence::LegendSplit,
};

/// The bins that are in view.
pub struct Binned {
    /// Each bin's two edges, and its tallies.
    pub bins: Vec<([f64; 2], Category)>,
    pub range: (f64, f64),
    width: f64,
}

/// About `most` bins across the zoom, as far as what was gathered is that fine.
pub fn binned(chart: &Chart, zoom: Option<(f64, f64)>, most: f32) -> Option<Binned> {
    let combine = chart.design.combine;
    let rounded = |most: f64| {
        let (width, bins) = chart.cells.rounded(most as usize, Category::is_in_use, |a, b| a.absorb(b, combine));
        let extent = (width.edge(*bins.first_key_value()?.0), width.edge(bins.last_key_value()?.0 + 1));
        Some((width, bins, extent))
    };
    let (mut width, mut bins, extent) = rounded(f64::from(most))?;
    let range = zoom.filter(|(from, to)| (to - from).is_finite() && from < to).unwrap_or(extent);
    if range != extent {
        (width, bins, _) = rounded(f64::from(most) * (extent.1 - extent.0) / (range.1 - range.0))?;
    }
    let with_edges = bins.into_iter().map(|(bin, tallies)| ([width.edge(bin), width.edge(bin + 1)], tallies));
    let bins = with_edges.filter(|([start, end], _)| *end > range.0 && *start < range.1).collect();
    Some(Binned { bins, range, width: width.length() })
}

impl Binned {
    pub fn per(&self, design: &Design) -> String {
        let width = if design.x_zone.is_some() { format_duration(self.width as i64) } else { figure(self.width, 6) };
        format!("per {width}")
    }

    pub fn label(&self, design: &Design, start: f64, end: f64) -> String {
        match &design.x_zone {
            Some(zone) => {
                let start = spell_time(start as i64, "%Y-%m-%d %H:%M:%S%.f", zone);
                format!("{} from {start}", format_duration(self.width as i64))
            }
            None => format!("{} to {}", figure(start, 10), figure(end, 10)),
        }
    }
}

/// One bin of one stacked series.
pub struct Slice {
    pub lower: Point,
    pub upper: Point,
    pub label: String,
}

pub fn areas(chart: &Chart, split: &LegendSplit, zoom: Option<(f64, f64)>, width: f32) -> Option<Shapes> {
    let design = &chart.design;
    let binned = binned(chart, zoom, width / 4.0)?;
    // What is below zero is stacked downwards, apart from the rest.
    let mut reached = vec![[0.0; 2]; binned.bins.len()];
    let mut series = Vec::new();
    for (place, (name, members)) in split.groups(chart).into_iter().enumerate() {
        let slice = |(([start, end], tallies), reached): (&([f64; 2], Category), &mut [f64; 2])| {
            let height = tallies.height(members, design.combine).unwrap_or(0.0);
            let base = &mut reached[usize::from(height < 0.0)];
            let x = start.midpoint(*end).clamp(binned.range.0, binned.range.1);
            let lower = Point { x, y: *base };
            *base += height;
            Slice { lower, upper: Point { x, y: *base }, label: binned.label(design, *start, *end) }
        };
        let slices = binned.bins.iter().zip(&mut reached).map(slice).collect();
        series.push(Trace { name, place, shape: Geometry::Band(slices) });
    }
    let (x_axis, mut footer) = continuous(design, binned.range, width);
    footer.notes.push(binned.per(design).replacen('p', "P", 1));
    Some(Shapes { x_axis, series, footer })
}
