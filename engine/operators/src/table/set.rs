//! The kinds `distinct` and `set`, which count how often each whole row is in their inputs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Batch, EventRef, GroupKey, GroupKeys, Micros, Schema, Value, time::format_instant},
    expr::Failures,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, Cause, Happening, Keys, Kind, MAIN, Output, StateTable, Takes,
    setting::Duration,
};

use super::{
    per_key::{self, Flush, PerKey},
    rows::{Gives, RowPort},
};

/// Keeps a table with each different row of its input once.
///
/// Its wire changes only if its input does.
#[derive(Deserialize, JsonSchema)]
pub struct Distinct {
    /// Forgets a row after this much silence.
    ttl: Option<Duration>,
}

impl Kind for Distinct {
    const NAME: &'static str = "distinct";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "unique duplicates";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "copy-simple";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "\
pairs: {kind: map, from: events, emit: {user: user, type: type}}
seen: {kind: distinct, from: pairs, ttl: 30s}
";

    fn summary(&self) -> String {
        "each row once".to_owned()
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        Set { operation: Operation::Union, all: false, ttl: self.ttl }.counting(cx)
    }
}

/// Keeps the union, the intersection or the difference of two tables.
///
/// `from` names two inputs with the same fields. Rows are compared whole, and null equals null.
#[derive(Deserialize, JsonSchema)]
pub struct Set {
    /// Which rows are in the result.
    operation: Operation,
    /// Keeps repeated rows, as SQL's `union all`, `intersect all` and `except all` do.
    #[serde(default)]
    all: bool,
    /// Forgets a row after this much silence.
    ttl: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    /// Those in either input.
    Union,
    /// Those in both.
    Intersect,
    /// Those in the first and not in the second.
    Except,
}

impl Kind for Set {
    const NAME: &'static str = "set";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Combine;
    const SEARCH_WORDS: &'static str = "union intersect except";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "intersect";
    const TAKES: Takes = Takes::Named;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "\
split: {kind: route, from: events, routes: {orders: type = 'Order', payments: type = 'Payment'}}
buyers: {kind: map, from: split.orders, emit: {user: user}}
payers: {kind: map, from: split.payments, emit: {user: user}}
owing: {kind: set, from: {a: buyers, b: payers}, operation: except, all: true, ttl: 1m}
";

    fn summary(&self) -> String {
        let operation = match self.operation {
            Operation::Union => "union",
            Operation::Intersect => "intersect",
            Operation::Except => "except",
        };
        format!("{operation}{}", if self.all { " all" } else { "" })
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let [left, right] = cx.inputs() else {
            cx.error("from", format!("a `set` takes two inputs, not {}", cx.inputs().len()))
                .help("name them as in `from: {a: orders, b: payments}`".to_owned());
            return None;
        };
        for (one, other) in [(left, right), (right, left)].into_iter().filter(|(_, other)| !other.schema.open) {
            if let Some((_, field)) =
                one.schema.row_fields().find(|(_, field)| other.schema.index_of(&field.name).is_none())
            {
                cx.error(
                    "from",
                    format!("`{}` has the field `{}`, and `{}` lacks it", one.name, field.name, other.name),
                )
                .help("give both the same fields, with `emit` in a `map` node".to_owned());
            }
        }
        self.counting(cx)
    }
}

impl Set {
    fn counting(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let schema = Arc::new(Schema::union(&cx.inputs().iter().map(|input| &*input.schema).collect::<Vec<_>>()));
        let gives =
            if schema.is_changing || self.operation == Operation::Except { Gives::Changes } else { Gives::Rows };
        let port = RowPort::declare(cx, &schema, &[], gives);
        let ttl = per_key::checked_ttl(cx, self.ttl, Some("the number of different rows"));
        let mut port = port?;
        port.layout = port.layout.by_value();
        port.describe_state(cx);
        Some(per_key::behaviour(Counting { operation: self.operation, all: self.all, schema, port }, ttl?))
    }
}

struct Counting {
    operation: Operation,
    all: bool,
    /// The fields of both inputs, in the types that hold the values of both.
    schema: Arc<Schema>,
    port: RowPort,
}

#[derive(Serialize, Deserialize)]
struct Group {
    /// How often the row is in each input, and in the result.
    counts: [u64; 2],
    shown: u64,
    first: EventRef,
}

impl Counting {
    fn wanted(&self, [left, right]: [u64; 2]) -> u64 {
        let count = match self.operation {
            Operation::Union => left + right,
            Operation::Intersect => left.min(right),
            Operation::Except if self.all => left.saturating_sub(right),
            Operation::Except => left * u64::from(right == 0),
        };
        if self.all { count } else { count.min(1) }
    }
}

impl PerKey for Counting {
    type Prepared = GroupKeys;
    type Group = Group;

    fn keys(&self) -> Keys {
        Keys::Shown
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, GroupKeys) {
        let rows = self.port.layout.encode(&Batch::merge(&self.schema, &[batch]));
        (rows.clone(), Failures::default(), rows)
    }

    fn new_group(&self, first: EventRef) -> Group {
        Group { counts: [0; 2], shown: 0, first }
    }

    fn apply(&self, group: &mut Group, rows: &GroupKeys, event: Arrival, sign: i64, out: &mut Output<'_>) -> bool {
        let before = self.wanted(group.counts);
        group.counts[event.input] = group.counts[event.input].saturating_add_signed(sign);
        let row = rows.get(event.row);
        if self.wanted(group.counts) == before {
            out.note(Happening::Dropped, || {
                let row = self.port.layout.describe(row);
                let [left, right] = group.counts;
                let since = format_instant(group.first.key.time);
                (
                    vec![event.id],
                    format!("the result is as it was: {row} has come {left} and {right} times since {since}"),
                )
            });
            return false;
        }
        if self.port.gives == Gives::Rows {
            group.shown += 1;
            self.port.emit(out, row, [], 1);
        }
        self.port.gives == Gives::Changes
    }

    fn flush(&self, group: &mut Group, flush: &Flush<'_>, out: &mut Output<'_>) {
        let wanted = self.wanted(group.counts);
        let sign = if wanted > group.shown { 1 } else { -1 };
        for _ in (0..wanted.abs_diff(group.shown)).filter(|_| self.port.gives == Gives::Changes) {
            flush.explain(self.port.emit(out, flush.key, [], sign), || match flush.events {
                Some([_, last]) if sign > 0 => vec![flush.stretch([group.first, last])],
                _ => vec![flush.reason(), Cause::Context { event: group.first, role: "the row that is withdrawn" }],
            });
        }
        group.shown = wanted;
    }

    fn is_empty(&self, group: &Group) -> bool {
        group.counts == [0; 2]
    }

    fn expire(&self, group: &mut Group, _: Micros) {
        group.counts = [0; 2];
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        let cells = |(row, counts): (GroupKey, Vec<_>)| [vec![self.port.layout.describe(row.bytes())], counts].concat();
        StateTable {
            columns: ["row", "in the first", "in the second"].map(str::to_owned).into(),
            rows: rows.into_iter().map(cells).collect(),
        }
    }

    fn describe(&self, group: &Group) -> Vec<Vec<Value<'static>>> {
        vec![group.counts.map(|count| Value::Int(count as i64)).into()]
    }
}
