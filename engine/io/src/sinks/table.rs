//! The `table` sink.

use std::{cell::OnceCell, sync::Arc};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{Batch, Direction, GroupKey, GroupKeys, Micros, Schema, Standing, row_of_change},
    expr::{Dialect, EventExpr, Parser},
    fault::RunError,
};
use weir_node::{
    Behaviour, Build, Category, Collector, DashboardItem, Encoded, Grouping, Kind, LatestEvents, Sink, SinkContext,
    SinkWriter, Takes, WritesTo, setting::FieldName,
};

/// Shows the latest events as a table on the dashboard.
///
/// Of a changing table it shows the rows as they stand. It writes nothing, so a run without the studio only counts its events.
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
        let order = if cx.input().is_changing { Some(self.order_of_rows(cx)?) } else { None };
        let title = if order.is_some() && self.title.is_none() { "The rows as they stand".to_owned() } else { title };
        Some(Behaviour::sink(Plan { title, columns, shown, by: by?, limit: self.limit, order }))
    }
}

impl Table {
    /// A changing table goes by `by`, or else in the order that its query gives it.
    fn order_of_rows(&self, cx: &mut Build<'_>) -> Option<Vec<(EventExpr, Direction)>> {
        let Some(text) = cx.inputs()[0].order.as_deref().filter(|_| self.by.is_empty()) else {
            return self
                .by
                .iter()
                .map(|name| Some((cx.field("by", name, cx.input())?, Direction::default())))
                .collect();
        };
        let input = cx.input();
        let keys = Parser::new(text, Dialect::Sql, cx.params()).sort_keys().ok()?;
        cx.checked("from", |checker| {
            keys.iter().map(|key| Some((EventExpr::sort_key(&key.value, input, checker)?, key.direction()))).collect()
        })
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
    /// `Some` for a changing table.
    order: Option<Vec<(EventExpr, Direction)>>,
}

impl Plan {
    /// The events with only the fields that are shown.
    fn narrowed(&self, events: Batch) -> Batch {
        if self.columns.is_empty() {
            events
        } else {
            events.clone().with_only(self.shown.clone(), self.columns.columns(&events))
        }
    }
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
        if self.order.is_some() {
            return Some(Box::new(StandingRows { plan: self.clone(), rows: Standing::default(), total: 0 }));
        }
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
        let kept = events.take(&newest.values().copied().collect::<Vec<_>>());
        let probabilities: Vec<_> = (0..kept.len()).map(|row| kept.probability(row)).collect();
        let kept = plan.narrowed(kept);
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

struct StandingRows {
    plan: Plan,
    rows: Standing<(Micros, Arc<str>)>,
    total: u64,
}

impl Collector for StandingRows {
    fn collect(&mut self, _: usize, changes: &Batch) {
        let order =
            self.plan.order.iter().flatten().map(|(value, direction)| (value.evaluate(changes).column, *direction));
        let shown = self.plan.narrowed(changes.clone());
        self.rows.apply(changes, order.collect(), |row| (shown.time(row), row_of_change(&shown.json(row)).1.into()));
        self.total += changes.len() as u64;
    }

    fn exhibit(&self) -> DashboardItem {
        let mut rows = self.rows.rows().map(|(_, row)| row.clone());
        let shown = rows.by_ref().take(self.plan.limit).collect();
        let title = self.plan.title.clone();
        DashboardItem::Table(Arc::new(LatestEvents {
            title,
            rows: shown,
            total: self.total,
            is_partial: rows.next().is_some(),
        }))
    }
}
