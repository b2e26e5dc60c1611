//! The `rank` kind.

use std::{collections::BTreeSet, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, Field, GroupKey, GroupKeys, Micros, Type, Value},
    expr::Failures,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, ERRORS, Grouping, Happening, Keys, Kind, MAIN, Output, Profile, StateTable,
    Takes,
    setting::{Duration, Expression, FieldName},
};

use super::{
    ordering::{Entry, Order, Sortable},
    per_key::{self, Flush, PerKey},
    rows::{Gives, RowPort},
};
use crate::keys::by_text;

/// Keeps a table of the best few rows so far.
///
/// A row is withdrawn when others overtake it, and comes back if they leave.
#[derive(Deserialize, JsonSchema)]
pub struct Rank {
    /// What to sort by, as in `total desc, route`. Nulls come last, unless `nulls first` is added.
    order: Option<Expression>,
    /// How many rows of each group to keep.
    limit: NonZeroU32,
    /// The fields whose values make a group. Each group is ranked on its own.
    #[serde(default)]
    by: Vec<FieldName>,
    /// What becomes of rows that are equal in `order`.
    #[serde(default)]
    #[schemars(extend("default" = "split"))]
    ties: Ties,
    /// A field to add for the rank, from 1. A row then also changes when its rank does.
    #[serde(rename = "as")]
    name: Option<String>,
    /// Withdraws and forgets a group after this much silence.
    ttl: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Ties {
    /// Each has a rank of its own, as with `row_number`: 1, 2, 3.
    #[default]
    Split,
    /// They share a rank, as with `rank`: 1, 1, 3.
    Share,
    /// They share a rank and none is skipped, as with `dense_rank`: 1, 1, 2.
    Dense,
}

impl Kind for Rank {
    const NAME: &'static str = "rank";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "top best leaderboard limit order";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "ranking";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "\
totals: {kind: aggregate, from: events, by: [user], aggregate: {total: sum(amount)}, ttl: 1h}
leaders: {kind: rank, from: totals, order: total desc, limit: 2, as: place}
";

    fn summary(&self) -> String {
        let order = self.order.iter().flat_map(|order| ["in"].into_iter().chain(order.split_whitespace()));
        format!("first {}{}{}", self.limit, order.flat_map(|word| [" ", word]).collect::<String>(), by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let input = cx.input();
        let added = Vec::from_iter(self.name.as_ref().map(|name| Field::new(name, Type::Int)));
        let port = RowPort::declare(cx, input, &added, Gives::Changes);
        let grouping = cx.grouping("by", &self.by, input);
        let order = Order::compile(cx, self.order.as_deref());
        let ttl = per_key::checked_ttl(cx, self.ttl, (!self.by.is_empty()).then_some("the number of groups"));
        let port = port?;
        port.describe_state(cx);
        let node = Ranking {
            grouping: grouping?,
            order: order?,
            limit: self.limit.get() as usize,
            ties: self.ties,
            is_numbered: self.name.is_some(),
            keeps_rest: input.is_changing,
            port,
        };
        Some(per_key::behaviour(node, ttl?))
    }
}

struct Ranking {
    grouping: Grouping,
    order: Order,
    limit: usize,
    ties: Ties,
    is_numbered: bool,
    /// Whether a row beyond the limit may yet move up, because others can be withdrawn.
    keeps_rest: bool,
    port: RowPort,
}

#[derive(Default, Serialize, Deserialize)]
struct Group {
    /// The rows within the limit, in order.
    top: Vec<Ranked>,
    rest: BTreeSet<Entry>,
    /// The rows that have left the top since the last flush, and are still to be withdrawn.
    gone: Vec<Ranked>,
    /// How many of the first rows are as they were at the last flush.
    unchanged: usize,
}

#[derive(Serialize, Deserialize)]
struct Ranked {
    entry: Entry,
    /// The rank that it was given out with, or 0 if it has not been.
    shown: usize,
}

impl Ranking {
    /// The rank of a row with this sort key that comes right after these rows.
    fn rank_after(&self, rows: &[Ranked], key: &[u8]) -> usize {
        let better = || &rows[..rows.partition_point(|row| row.entry.key() < key)];
        1 + match self.ties {
            Ties::Split => rows.len(),
            Ties::Share => better().len(),
            Ties::Dense => better().chunk_by(|a, b| a.entry.key() == b.entry.key()).count(),
        }
    }

    fn add(&self, group: &mut Group, rows: &Sortable, event: Arrival, out: &mut Output<'_>) -> bool {
        let key = rows.key(event.row);
        // On an append-only input, a row also comes after those that it ties with.
        let is_last = |last: &Ranked| last.entry.key() < key || (!self.keeps_rest && last.entry.key() == key);
        if group.top.last().is_some_and(is_last) && self.rank_after(&group.top, key) > self.limit {
            group.rest.extend(self.keeps_rest.then(|| rows.entry(event)));
            out.note(Happening::Dropped, || {
                let last = group.top.last().map(|last| self.port.layout.describe(last.entry.row())).unwrap_or_default();
                (vec![event.id], format!("it is not among the first {}; the last of those is {last}", self.limit))
            });
            return false;
        }
        let entry = rows.entry(event);
        let place = group.top.partition_point(|row| row.entry < entry);
        group.unchanged = group.unchanged.min(place);
        if group.top.is_empty() {
            group.top.reserve_exact(2);
        }
        group.top.insert(place, Ranked { entry, shown: 0 });
        while let Some((last, others)) = group.top.split_last()
            && self.rank_after(others, last.entry.key()) > self.limit
            && let Some(last) = group.top.pop()
        {
            group.rest.extend(self.keeps_rest.then(|| last.entry.clone()));
            group.gone.extend(Some(last).filter(|last| last.shown > 0));
        }
        true
    }

    fn withdraw(&self, group: &mut Group, mut entry: Entry) -> bool {
        // Of several equal rows, the one that came last is the last in the order.
        entry.id.arrival = u64::MAX;
        if let Some(found) = group.rest.range(..&entry).next_back().filter(|found| found.bytes() == entry.bytes()) {
            entry.id = found.id;
            group.rest.remove(&entry);
            return false;
        }
        let place = group.top.partition_point(|row| row.entry < entry).checked_sub(1);
        let Some(place) = place.filter(|place| group.top[*place].entry.bytes() == entry.bytes()) else { return false };
        group.unchanged = group.unchanged.min(place);
        group.gone.extend(Some(group.top.remove(place)).filter(|row| row.shown > 0));
        while group.rest.first().is_some_and(|next| self.rank_after(&group.top, next.key()) <= self.limit) {
            group.top.extend(group.rest.pop_first().map(|entry| Ranked { entry, shown: 0 }));
        }
        true
    }

    fn emit(&self, row: &Ranked, sign: i64, flush: &Flush<'_>, out: &mut Output<'_>) {
        let rank = self.is_numbered.then_some(Value::Int(row.shown as i64));
        flush.explain_row(self.port.emit(out, row.entry.row(), rank, sign), row.entry.id, sign);
    }
}

impl PerKey for Ranking {
    type Prepared = Sortable;
    type Group = Group;

    fn keys(&self) -> Keys {
        Profile::by(&self.grouping).keys
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, Sortable) {
        let (rows, failures) = self.order.prepare(batch, &self.port.layout, 0);
        (self.grouping.keys(batch), failures, rows)
    }

    fn new_group(&self, _: EventRef) -> Group {
        Group::default()
    }

    #[inline]
    fn apply(&self, group: &mut Group, rows: &Sortable, event: Arrival, sign: i64, out: &mut Output<'_>) -> bool {
        if sign > 0 {
            return self.add(group, rows, event, out);
        }
        let was_in_top = self.withdraw(group, rows.entry(event));
        if !was_in_top {
            out.note(Happening::Dropped, || {
                let row = self.port.layout.describe(rows.entry(event).row());
                (vec![event.id], format!("it withdraws {row}, which was not among the first {}", self.limit))
            });
        }
        was_in_top
    }

    fn flush(&self, group: &mut Group, flush: &Flush<'_>, out: &mut Output<'_>) {
        std::mem::take(&mut group.gone).iter().for_each(|row| self.emit(row, -1, flush, out));
        for place in std::mem::replace(&mut group.unchanged, group.top.len())..group.top.len() {
            let before = place.checked_sub(1).map(|before| &group.top[before]);
            let rank = match (before, self.ties) {
                _ if !self.is_numbered => 1,
                (Some(before), Ties::Share | Ties::Dense) if before.entry.key() == group.top[place].entry.key() => {
                    before.shown
                }
                (Some(before), Ties::Dense) => before.shown + 1,
                _ => place + 1,
            };
            let row = &mut group.top[place];
            if row.shown != rank {
                if row.shown > 0 {
                    self.emit(row, -1, flush, out);
                }
                row.shown = rank;
                self.emit(row, 1, flush, out);
            }
        }
    }

    fn is_empty(&self, group: &Group) -> bool {
        group.top.is_empty()
    }

    fn expire(&self, group: &mut Group, _: Micros) {
        group.gone.append(&mut group.top);
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        self.grouping.state_table(["rank", "row"], rows)
    }

    fn describe(&self, group: &Group) -> Vec<Vec<Value<'static>>> {
        let cells = |(place, row): (usize, &Ranked)| {
            let rank = self.rank_after(&group.top[..place], row.entry.key());
            vec![Value::Int(rank as i64), self.port.layout.describe(row.entry.row())]
        };
        group.top.iter().enumerate().map(cells).collect()
    }
}
