//! Gives each series one colour in all the charts of a dashboard.

use std::collections::BTreeMap;

use super::{Chart, MOST_NAMED, prominence::LegendSplit};

/// Each series' place in the palette, by its name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Colours(BTreeMap<String, usize>);

fn names_in<'c>(chart: &'c Chart, split: &LegendSplit) -> Vec<&'c str> {
    split.named.iter().map(|number| chart.series[*number].name.as_str()).collect()
}

impl Colours {
    /// Gives a colour to each series that has none yet, other than those of the series that it is drawn with.
    /// Series keep the colours that they have, so that nothing flickers as a run goes on.
    pub fn cover<'c>(&mut self, charts: impl IntoIterator<Item = &'c Chart>) {
        let legends: Vec<_> = charts.into_iter().map(|chart| names_in(chart, &LegendSplit::of(chart))).collect();
        self.0.retain(|name, _| legends.iter().any(|legend| legend.contains(&name.as_str())));
        for name in legends.iter().flatten() {
            let neighbours = legends.iter().filter(|legend| legend.contains(name)).flatten();
            let taken: Vec<usize> = neighbours.filter_map(|other| self.0.get(*other).copied()).collect();
            if let Some(free) = (0..MOST_NAMED).find(|place| !taken.contains(place)) {
                self.0.entry((*name).to_owned()).or_insert(free);
            }
        }
    }

    /// The place in the palette of each place in a chart's legend. Telling a chart's own series apart comes first.
    pub(super) fn places(&self, chart: &Chart, split: &LegendSplit) -> Vec<usize> {
        let mut places = Vec::new();
        for name in names_in(chart, split) {
            places.push(self.0.get(name).copied().filter(|place| !places.contains(&Some(*place))));
        }
        let mut free = (0..MOST_NAMED).filter(|place| !places.contains(&Some(*place)));
        places.iter().map(|place| place.or_else(|| free.next()).unwrap_or(MOST_NAMED)).collect()
    }
}
