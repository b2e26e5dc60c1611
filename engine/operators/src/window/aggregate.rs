//! The `aggregate` kind, which is a window that never ends and corrects its results.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, GroupKey, GroupKeys, Micros, Schema, Value},
    expr::{
        Failures,
        aggregate::{self, Accumulator, Arguments, Removable},
    },
};
use weir_node::{
    Arrival, At, Behaviour, Build, Category, ERRORS, Keys, Kind, MAIN, Output, Profile, StateTable, Takes,
    setting::{Duration, Expression, FieldName},
};

use super::{
    binding::{self, Summary},
    changes::Shown,
    contents::{Contents, Span},
    coverage::Coverage,
    report::{Heading, Layout, Report, Source},
};
use crate::{
    keys::by_text,
    table::{
        per_key::{self, Flush, PerKey},
        rows::{Gives, RowPort},
    },
};

/// Keeps a table of counts, sums and other aggregates of everything so far, with a row for each group.
///
/// When a group's result changes, its row is withdrawn and the new one is added.
#[derive(Deserialize, JsonSchema)]
pub struct Aggregate {
    /// The fields whose values make a group. With none, the table has one row from the start.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The fields to compute, such as `total: sum(amount)`.
    #[serde(default)]
    aggregate: IndexMap<String, Expression>,
    /// Keeps a row only while this holds. It sees the names of `aggregate`, and may aggregate too.
    having: Option<Expression>,
    /// Withdraws and forgets a group after this much silence.
    ttl: Option<Duration>,
}

impl Kind for Aggregate {
    const NAME: &'static str = "aggregate";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Summarise;
    const SEARCH_WORDS: &'static str = "group by total count sum running table";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "sigma";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
totals:
  kind: aggregate
  from: events
  by: [user]
  aggregate: {orders: count(*), total: sum(amount)}
  having: orders > 1
  ttl: 20s
";

    fn summary(&self) -> String {
        let names = self.aggregate.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        format!("{}{}", if names.is_empty() { "groups" } else { &names }, by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let summary = Summary {
            by: &self.by,
            aggregate: &self.aggregate,
            having: self.having.as_ref(),
            coverage: Coverage::Bounds,
        };
        let mut port = None;
        let report =
            binding::bind(summary, Layout::PerWindow { has_bounds: false, is_marked: false }, cx, |cx, fields| {
                port = RowPort::declare(cx, &Schema::closed(fields), &[], Gives::Changes);
                port.as_ref().map(|port| [port.port.clone(), port.port.clone()])
            });
        let mut report = report?;
        if report.sources.iter().any(|source| matches!(source, Source::Time)) {
            cx.error(At::NODE, "a group has many events, so `event_time()` must be inside an aggregate")
                .help("write max(event_time())".to_owned());
        }
        let grows = report.aggregates().iter().any(aggregate::Aggregate::grows);
        let growth =
            if self.by.is_empty() { grows.then_some("the number of values") } else { Some("the number of groups") };
        let ttl = per_key::checked_ttl(cx, self.ttl, growth);
        let removes = cx.input().is_changing;
        if removes {
            report.calls.replace_sketches_by_values();
        }
        let port = port?;
        port.describe_state(cx);
        // The state has each group's row as it was given, so what is computed from the summaries counts too.
        cx.state().depends_on("results", Vec::from_iter(self.aggregate.keys()));
        Some(per_key::behaviour(Aggregating { report, port, removes }, ttl?))
    }
}

struct Aggregating {
    report: Report,
    port: RowPort,
    /// Whether the input changes, so that values must be taken out again.
    removes: bool,
}

#[derive(Serialize, Deserialize)]
struct Group {
    summaries: Summaries,
    rows: u64,
    span: Option<Span>,
    shown: Shown,
}

#[derive(Serialize, Deserialize)]
enum Summaries {
    Growing(Box<[Accumulator]>),
    Removable(Box<[Removable]>),
}

impl Contents for Group {
    fn span(&self) -> Option<Span> {
        self.span
    }

    fn result(&self, aggregates: &[aggregate::Aggregate], index: usize) -> Result<Value<'static>, String> {
        match &self.summaries {
            Summaries::Growing(summaries) => aggregates[index].result(&summaries[index]),
            Summaries::Removable(summaries) => aggregates[index].result_of_removable(&summaries[index]),
        }
    }
}

impl Aggregating {
    fn empty(&self) -> Group {
        let aggregates = self.report.aggregates().iter();
        let summaries = match self.removes {
            true => Summaries::Removable(aggregates.map(aggregate::Aggregate::empty_removable).collect()),
            false => Summaries::Growing(aggregates.map(aggregate::Aggregate::empty).collect()),
        };
        Group { summaries, rows: 0, span: None, shown: Shown::default() }
    }
}

impl PerKey for Aggregating {
    type Prepared = Arguments;
    type Group = Group;

    fn keys(&self) -> Keys {
        Profile::by(&self.report.grouping).keys
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, Arguments) {
        let mut prepared = self.report.prepare(batch);
        (prepared.keys, std::mem::take(&mut prepared.arguments.failures), prepared.arguments)
    }

    fn new_group(&self, _: EventRef) -> Group {
        self.empty()
    }

    fn standing_group(&self) -> Option<Group> {
        self.report.grouping.is_empty().then(|| self.empty())
    }

    #[inline]
    fn apply(&self, group: &mut Group, arguments: &Arguments, event: Arrival, sign: i64, _: &mut Output<'_>) -> bool {
        let Some(rows) = group.rows.checked_add_signed(sign) else { return false };
        group.rows = rows;
        group.span.get_or_insert(Span { first: event.id, last: event.id }).last = event.id;
        match &mut group.summaries {
            Summaries::Growing(summaries) => arguments.add_to_all(event.row, summaries),
            Summaries::Removable(summaries) => arguments.change_all(event.row, summaries, sign),
        }
        true
    }

    fn flush(&self, group: &mut Group, flush: &Flush<'_>, out: &mut Output<'_>) {
        let mut shown = std::mem::take(&mut group.shown);
        let contents = Some(&*group).filter(|group| !self.is_empty(group));
        self.report.update(&self.port, &mut shown, (&Heading::of(flush.key), contents), flush, out);
        group.shown = shown;
    }

    fn is_empty(&self, group: &Group) -> bool {
        group.rows == 0 && !self.report.grouping.is_empty()
    }

    fn expire(&self, group: &mut Group, _: Micros) {
        *group = Group { shown: std::mem::take(&mut group.shown), ..self.empty() };
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        self.report.table(&[], rows)
    }

    fn describe(&self, group: &Group) -> Vec<Vec<Value<'static>>> {
        vec![self.report.table_cells(group)]
    }
}
