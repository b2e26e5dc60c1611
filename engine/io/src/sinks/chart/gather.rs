//! Takes a chart's values out of batches.

use std::sync::Arc;

use weir_core::{
    event::{Batch, Column, GroupKeys, KeyMap, Value},
    expr::EventExpr,
};
use weir_node::{
    Collector, DashboardItem, Grouping,
    chart::{Chart, Design},
};

pub struct Plan {
    pub design: Design,
    pub x: EventExpr,
    /// The expressions whose values are drawn. If there are none, each event counts as 1.
    pub ys: Vec<EventExpr>,
    /// The name of each value that is drawn. There is always at least one.
    pub y_names: Vec<String>,
    pub by: Grouping,
    /// The places of `window_start` and `window_end` among the fields, if it draws the results of windows.
    pub bounds: Option<[usize; 2]>,
}

pub struct Gatherer {
    plan: Arc<Plan>,
    /// The chart so far. It is copied only if it changes while someone is drawing it.
    pub chart: Arc<Chart>,
    /// For each key that has a series of its own, the series of each `y`.
    series: KeyMap<Vec<usize>>,
    /// The series that all other keys share, once there is no room for more series.
    pooled: Option<Vec<usize>>,
}

impl Gatherer {
    pub fn new(plan: &Arc<Plan>) -> Gatherer {
        let chart = Arc::new(Chart::new(plan.design.clone()));
        Gatherer { plan: plan.clone(), chart, series: KeyMap::default(), pooled: None }
    }

    pub fn save(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(&(self.chart.save()?, &self.series, &self.pooled))
    }

    /// Goes on from what a gatherer of the same plan saved.
    pub fn restored(plan: &Arc<Plan>, saved: &[u8]) -> postcard::Result<Gatherer> {
        let (chart, series, pooled): (Vec<u8>, _, _) = postcard::from_bytes(saved)?;
        Ok(Gatherer {
            plan: plan.clone(),
            chart: Arc::new(Chart::restored(plan.design.clone(), &chart)?),
            series,
            pooled,
        })
    }
}

impl Plan {
    fn series_name(&self, y_name: &str, by: &[Column], row: usize) -> String {
        let key = by.iter().map(|column| column.get(row).to_string());
        let y_name = (by.is_empty() || self.y_names.len() > 1).then(|| y_name.to_owned());
        key.chain(y_name).collect::<Vec<_>>().join(", ")
    }
}

impl Collector for Gatherer {
    fn collect(&mut self, input: usize, events: &Batch) {
        if events.is_empty() {
            return;
        }
        let plan = &self.plan;
        let chart = Arc::make_mut(&mut self.chart);
        if input > 0 {
            return (0..events.len()).for_each(|row| chart.add_marker(input - 1, events.time(row)));
        }
        if let Some([starts, ends]) = plan.bounds.map(|bounds| bounds.map(|field| events.column(field))) {
            for row in 0..events.len() {
                if let (Value::Timestamp(start), Value::Timestamp(end)) = (starts.get(row), ends.get(row)) {
                    chart.add_window(end.saturating_sub(start));
                }
            }
        }
        let xs = plan.x.evaluate(events).column;
        let by = plan.by.columns(events);
        let ys: Vec<Column> = plan.ys.iter().map(|y| y.evaluate(events).column).collect();
        let keys = GroupKeys::of(&by, events.len());
        for row in 0..events.len() {
            let series = match self.series.get(keys.get(row)).or(self.pooled.as_ref()) {
                Some(series) => series,
                None => {
                    let start = |name: &String| chart.add_series(|| plan.series_name(name, &by, row));
                    let started: Vec<usize> = plan.y_names.iter().map(start).collect();
                    match chart.is_pool(started[0]) {
                        true => self.pooled.insert(started),
                        false => self.series.get_or_insert_with(keys.get(row), || started),
                    }
                }
            };
            let x = xs.get(row);
            for (index, series) in series.iter().enumerate() {
                chart.add(*series, &x, &ys.get(index).map_or(Value::Int(1), |y| y.get(row)));
            }
        }
    }

    fn exhibit(&self) -> DashboardItem {
        DashboardItem::Chart(self.chart.clone())
    }
}
