//! Which of many series are worth a name and a colour.

use serde::{Deserialize, Serialize};

use super::{Chart, MOST_NAMED, Points, Style};

/// A summary of some numbers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spread {
    count: u64,
    sum: f64,
    /// The lowest and the highest number.
    range: Option<(f64, f64)>,
}

impl Spread {
    #[inline]
    pub fn add(&mut self, value: f64) {
        let (lowest, highest) = self.range.unwrap_or((value, value));
        *self = Spread {
            count: self.count + 1,
            sum: self.sum + value,
            range: Some((lowest.min(value), highest.max(value))),
        };
    }
}

/// The numbers of a chart's series, split into those that the legend names and the others. Each list is in the order in
/// which the series were first seen.
pub struct LegendSplit {
    pub named: Vec<usize>,
    pub others: Vec<usize>,
}

impl LegendSplit {
    pub fn of(chart: &Chart) -> LegendSplit {
        let mut named: Vec<usize> = (0..chart.series.len()).collect();
        let mut others = Vec::new();
        if named.len() > MOST_NAMED {
            let weights = weights(chart);
            let weight = |number: &usize| if chart.is_pool(*number) { f64::NEG_INFINITY } else { weights[*number] };
            named.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            others = named.split_off(MOST_NAMED);
            named.sort_unstable();
            others.sort_unstable();
        }
        LegendSplit { named, others }
    }

    /// For bars and areas: each place in the legend, with its name and the series that it stands for.
    pub fn groups(&self, chart: &Chart) -> Vec<(String, &[usize])> {
        let named = self.named.chunks(1).map(|one| (chart.series[one[0]].name.clone(), one));
        named.chain((!self.others.is_empty()).then(|| (self.others_name(chart), &self.others[..]))).collect()
    }

    /// What the legend calls the others.
    pub fn others_name(&self, chart: &Chart) -> String {
        match &self.others[..] {
            [only] => chart.series[*only].name.clone(),
            [.., last] if chart.is_pool(*last) => format!("{} others or more", self.others.len()),
            all => format!("{} others", all.len()),
        }
    }
}

/// Bars and histograms go by size. Lines, dots and dials go by how far they stray from the usual level, up or down.
pub fn weights(chart: &Chart) -> Vec<f64> {
    let all = chart.series.iter();
    match chart.design.style {
        Style::Histogram | Style::Map => all.map(|series| series.spread.count as f64).collect(),
        Style::Area | Style::Heatmap => all.map(|series| series.spread.sum.abs()).collect(),
        Style::Bar | Style::Top | Style::Figure => chart.bars.sizes(chart.series.len(), chart.design.combine),
        Style::Gauge => {
            let latest = |points: &Points| if let Points::Dial(dial) = points { dial.latest } else { None };
            strays(&all.map(|series| latest(&series.points).map(|value| [value; 3])).collect::<Vec<_>>())
        }
        Style::Line | Style::Scatter => {
            let levels = |Spread { count, sum, range }| range.map(|(low, high)| [low, sum / count as f64, high]);
            strays(&all.map(|series| levels(series.spread)).collect::<Vec<_>>())
        }
    }
}

/// How far each series strays from the usual level of them all. A series is given as its lowest, usual and highest
/// value.
fn strays(series: &[Option<[f64; 3]>]) -> Vec<f64> {
    let mut usual: Vec<f64> = series.iter().flatten().map(|[_, usual, _]| *usual).collect();
    usual.sort_by(f64::total_cmp);
    let median = usual.get(usual.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
    series.iter().map(|levels| levels.map_or(-1.0, |[low, _, high]| (high - median).max(median - low))).collect()
}
