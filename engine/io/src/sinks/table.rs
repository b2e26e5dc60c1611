//! The `table` sink.

use std::{cell::OnceCell, sync::Arc};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, GroupKey, GroupKeys, Micros, Schema},
    fault::RunError,
};
use weir_node::{
    Behaviour, Build, Category, Collector, DashboardItem, Encoded, Grouping, Kind, LatestEvents, Sink, SinkContext,
    SinkWriter, Takes, WritesTo, setting::FieldName,
};

/// Shows the latest events as a table on the dashboard.
///
/// It writes nothing, so a run without the studio only counts its events.
#[derive(Deserialize, JsonSchema)]
pub struct Table {
    /// The fields to show. By default all.
    #[serde(default)]
    columns: Vec<FieldName>,
    /// Keep one row for each value of these fields: its latest event.
    #[serde(default)]
    #[schemars(title = "One row for each")]
    by: Vec<FieldName>,
    /// The most rows. Those that were updated longest ago make room.
    #[serde(default = "usual_limit")]
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(title = "Most rows")]
    limit: usize,
    /// The heading. By default it says what is shown.
    title: Option<String>,
}

fn usual_limit() -> usize {
    100
}

impl Kind for Table {
    const NAME: &'static str = "table";
    const CATEGORY: Category = Category::Sink;
    const ICON: &'static str = "table";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Show;
    const SEARCH_WORDS: &'static str = "dashboard view";
    const TAKES: Takes = Takes::One;
    const WRITES_TO: WritesTo = WritesTo::Dashboard;
    const PORTS: &'static [&'static str] = &[];
    const EXAMPLE: &'static str = "latest: {kind: table, from: events, by: user, columns: [user, type, amount]}";

    fn summary(&self) -> String {
        match &self.by.iter().map(|name| &**name).collect::<Vec<_>>()[..] {
            [] if self.limit == 1 => "The latest event".to_owned(),
            [] => format!("The latest {} events", self.limit),
            by => format!("The latest event of each {}", by.join(", ")),
        }
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let columns = cx.grouping("columns", &self.columns, cx.input());
        let by = cx.grouping("by", &self.by, cx.input());
        let columns = columns?;
        let title = self.title.clone().unwrap_or_else(|| self.summary());
        let shown = Arc::new(Schema::closed(columns.fields.clone()));
        Some(Behaviour::sink(Plan { title, columns, shown, by: by?, limit: self.limit }))
    }
}

#[derive(Clone)]
struct Plan {
    title: String,
    columns: Grouping,
    /// The schema of `columns`.
    shown: Arc<Schema>,
    by: Grouping,
    limit: usize,
}

impl Sink for Plan {
    fn encode(&self, _: &Batch) -> Result<Encoded, RunError> {
        Ok(Encoded::default())
    }

    fn open(&self, _: SinkContext) -> Result<Option<Box<dyn SinkWriter>>, RunError> {
        Ok(Some(Box::new(NullWriter)))
    }

    fn writes_only_on_success(&self) -> bool {
        true
    }

    fn collector(&self) -> Option<Box<dyn Collector>> {
        let (rows, exhibit) = Default::default();
        Some(Box::new(LatestRows { plan: self.clone(), rows, total: 0, is_partial: false, exhibit }))
    }
}

/// The writer of a sink that only the studio shows.
pub struct NullWriter;

impl SinkWriter for NullWriter {
    fn write(&mut self, _: &Batch, _: Encoded) -> Result<(), RunError> {
        Ok(())
    }

    fn flush(&mut self) -> Result<(), RunError> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<(), RunError> {
        Ok(())
    }
}

struct LatestRows {
    plan: Plan,
    /// The latest row of each key, newest first. Without `by`, an event's key is its number.
    rows: IndexMap<GroupKey, (Micros, Arc<str>)>,
    total: u64,
    is_partial: bool,
    exhibit: OnceCell<Arc<LatestEvents>>,
}

impl Collector for LatestRows {
    fn collect(&mut self, _: usize, events: &Batch) {
        let plan = &self.plan;
        if events.is_empty() {
            return;
        }
        let keys = GroupKeys::of(&plan.by.columns(events), events.len());
        let key = |row: usize| match plan.by.is_empty() {
            true => GroupKey::from_bytes(&(self.total + row as u64).to_le_bytes()),
            false => GroupKey::from_bytes(keys.get(row)),
        };
        // One more than the limit tells whether any row is pushed out.
        let mut newest: IndexMap<GroupKey, u32, foldhash::fast::RandomState> = IndexMap::default();
        for row in (0..events.len()).rev() {
            newest.entry(key(row)).or_insert(row as u32);
            if newest.len() > plan.limit {
                break;
            }
        }
        let mut kept = events.take(&newest.values().copied().collect::<Vec<_>>());
        let probabilities: Vec<_> = (0..kept.len()).map(|row| kept.probability(row)).collect();
        if !plan.columns.is_empty() {
            kept = kept.clone().with_only(plan.shown.clone(), plan.columns.columns(&kept));
        }
        let shown = |row: usize| probabilities[row].iter().fold(kept.json(row), |json, own| own.before_fields(&json));
        let new_rows = newest.into_keys().enumerate().map(|(row, key)| (key, (kept.time(row), shown(row).into())));
        for (key, row) in std::mem::replace(&mut self.rows, new_rows.collect()) {
            self.rows.entry(key).or_insert(row);
        }
        self.is_partial |= self.rows.len() > plan.limit;
        self.rows.truncate(plan.limit);
        self.total += events.len() as u64;
        self.exhibit.take();
    }

    fn exhibit(&self) -> DashboardItem {
        let make = || {
            let mut rows: Vec<_> = self.rows.iter().collect();
            if !self.plan.by.is_empty() {
                rows.sort_by(|(a, _), (b, _)| {
                    let mut orders = a.values().zip(b.values()).map(|(a, b)| a.total_cmp(&b));
                    orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
                });
            }
            let rows = rows.into_iter().map(|(_, row)| row.clone()).collect();
            Arc::new(LatestEvents {
                title: self.plan.title.clone(),
                rows,
                total: self.total,
                is_partial: self.is_partial,
            })
        };
        DashboardItem::Table(self.exhibit.get_or_init(make).clone())
    }
}
