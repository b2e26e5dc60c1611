//! Takes a chart's values out of batches.

use std::{cell::OnceCell, sync::Arc};

use weir_core::{
    event::{Batch, Column, GroupKey, GroupKeys, KeyMap, Standing, Type, Value},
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
    /// Whether it draws a changing table's rows as they stand. Over event time, it draws each row when it is added.
    pub draws_standing_rows: bool,
}

pub struct Gatherer {
    plan: Arc<Plan>,
    /// The chart so far. It is copied only if it changes while someone is drawing it.
    chart: Arc<Chart>,
    /// For each key that has a series of its own, the series of each `y`.
    series: KeyMap<Vec<usize>>,
    /// The series that all other keys share, once there is no room for more series.
    pooled: Option<Vec<usize>>,
    /// The values of each row of a changing table. They are not in `chart`, since nothing can be taken out of that.
    standing: Standing<()>,
    with_standing: OnceCell<Arc<Chart>>,
}

impl Gatherer {
    pub fn new(plan: &Arc<Plan>) -> Gatherer {
        let chart = Arc::new(Chart::new(plan.design.clone()));
        let (series, pooled, standing, with_standing) = Default::default();
        Gatherer { plan: plan.clone(), chart, series, pooled, standing, with_standing }
    }

    pub fn save(&self) -> postcard::Result<Vec<u8>> {
        let saved = postcard::to_stdvec(&(self.chart.save()?, &self.series, &self.pooled))?;
        if self.plan.draws_standing_rows { postcard::to_extend(&self.standing, saved) } else { Ok(saved) }
    }

    /// Goes on from what a gatherer of the same plan saved.
    pub fn restored(plan: &Arc<Plan>, saved: &[u8]) -> postcard::Result<Gatherer> {
        let ((chart, series, pooled), rest): ((Vec<u8>, _, _), _) = postcard::take_from_bytes(saved)?;
        let standing = if rest.is_empty() { Standing::default() } else { postcard::from_bytes(rest)? };
        Ok(Gatherer {
            chart: Arc::new(Chart::restored(plan.design.clone(), &chart)?),
            series,
            pooled,
            standing,
            ..Gatherer::new(plan)
        })
    }

    pub fn chart(&self) -> &Arc<Chart> {
        if !self.plan.draws_standing_rows {
            return &self.chart;
        }
        self.with_standing.get_or_init(|| {
            let mut rows: Vec<Vec<Value<'_>>> = self.standing.rows().map(|(key, ())| key.values().collect()).collect();
            rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
            let column =
                |(place, ty): (usize, Type)| Column::from_values(ty, rows.iter().map(|row| row[place].clone()));
            let mut drawn = Gatherer { chart: self.chart.clone(), ..Gatherer::new(&self.plan) };
            drawn.add(&self.plan.types().enumerate().map(column).collect::<Vec<_>>(), 0..rows.len());
            drawn.chart
        })
    }

    /// Draws some rows of the [plan's columns](Plan::columns).
    fn add(&mut self, columns: &[Column], rows: impl Iterator<Item = usize>) {
        let plan = &self.plan;
        let chart = Arc::make_mut(&mut self.chart);
        let (xs, (ys, by)) = (&columns[0], columns[1..].split_at(plan.ys.len()));
        let keys = GroupKeys::of(by, xs.len());
        for row in rows {
            let series = match self.series.get(keys.get(row)).or(self.pooled.as_ref()) {
                Some(series) => series,
                None => {
                    let start = |name: &String| chart.add_series(|| plan.series_name(name, by, row));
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
}

impl Plan {
    /// The values of `x`, of each `y` and of each field in `by`.
    fn columns(&self, events: &Batch) -> Vec<Column> {
        [&self.x]
            .into_iter()
            .chain(&self.ys)
            .map(|value| value.evaluate(events).column)
            .chain(self.by.columns(events))
            .collect()
    }

    fn types(&self) -> impl Iterator<Item = Type> {
        [&self.x].into_iter().chain(&self.ys).map(EventExpr::ty).chain(self.by.fields.iter().map(|field| field.ty))
    }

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
        self.with_standing.take();
        let plan = &self.plan;
        let chart = Arc::make_mut(&mut self.chart);
        let withdrawals = events.withdrawals();
        let added =
            (0..events.len()).filter(|row| !withdrawals.as_ref().is_some_and(|withdrawals| withdrawals.value(*row)));
        if input > 0 {
            return added.for_each(|row| chart.add_marker(input - 1, events.time(row)));
        }
        if let Some([starts, ends]) = plan.bounds.map(|bounds| bounds.map(|field| events.column(field))) {
            for row in 0..events.len() {
                if let (Value::Timestamp(start), Value::Timestamp(end)) = (starts.get(row), ends.get(row)) {
                    chart.add_window(end.saturating_sub(start));
                }
            }
        }
        let columns = plan.columns(events);
        if plan.draws_standing_rows {
            let rows = GroupKeys::of(&columns, events.len());
            return self.standing.apply_by(events, |row| GroupKey::from_bytes(rows.get(row)), drop);
        }
        self.add(&columns, added);
    }

    fn exhibit(&self) -> DashboardItem {
        DashboardItem::Chart(self.chart().clone())
    }
}
