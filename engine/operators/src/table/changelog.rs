//! The `changelog` kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::time::format_instant,
    event::{Batch, Column, EventRef, GroupKey, GroupKeys, Micros, Schema, Value},
    expr::Failures,
};
use weir_node::{
    Arrival, Behaviour, Build, Category, ChangeUse, Forward, Grouping, Happening, Keys, Kind, MAIN, Output, Port,
    StateTable, Takes, Transform, setting::FieldName,
};

use super::{
    per_key::{self, Flush, PerKey},
    rows::{Gives, RowPort},
};
use crate::keys::by_text;

/// Makes an ordinary event of each change to a table, so that rules and windows can take it.
///
/// The field `_change` is 1 where a row was added, and -1 where one was withdrawn.
#[derive(Deserialize, JsonSchema)]
pub struct Changelog {
    /// The fields that name a row. An update is then one event with 1, and -1 means that the key is gone.
    #[serde(default)]
    key: Vec<FieldName>,
}

impl Kind for Changelog {
    const NAME: &'static str = "changelog";
    const SEARCH_WORDS: &'static str = "changes events updates";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "list-bullets";
    const TAKES: Takes = Takes::One;
    const TAKES_CHANGES: bool = true;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = "\
totals: {kind: aggregate, from: events, by: [user], aggregate: {total: sum(amount)}, ttl: 20s}
updates: {kind: changelog, from: totals, key: [user]}
";

    fn summary(&self) -> String {
        format!("changes as events{}", by_text(&self.key))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        cx.uses_changes(ChangeUse::Timed);
        let input = cx.input();
        if self.key.is_empty() {
            let port = cx.output_passing(MAIN, Schema { is_changing: false, ..input.changing() });
            return Some(Behaviour::transform(Logging(port)));
        }
        let port = RowPort::declare(cx, input, &[], Gives::Log);
        let grouping = cx.grouping("key", &self.key, input);
        if !input.is_changing {
            cx.error("key", "these events withdraw nothing, so there is no update to find")
                .help("remove `key`".to_owned());
        }
        let port = port?;
        cx.state().remembers(None);
        port.describe_state(cx);
        Some(per_key::behaviour(Updating { grouping: grouping?, port }, None))
    }
}

struct Logging(Port);

impl Transform for Logging {
    fn apply(&self, input: &Batch, out: &mut Forward<'_>) {
        let schema = self.0.schema();
        let signs = input.signs().cloned().unwrap_or_else(|| Column::Int(vec![1; input.len()].into()));
        let events =
            input.clone().with_columns(schema.clone(), schema.index_of(weir_core::event::CHANGE).zip(Some(signs)));
        out.send(&self.0, events, &(0..input.len() as u32).collect::<Vec<_>>());
    }
}

struct Updating {
    grouping: Grouping,
    port: RowPort,
}

#[derive(Default, Serialize, Deserialize)]
struct Group {
    /// The table's rows with this key. If there are several, the one that came last counts.
    rows: Vec<(GroupKey, EventRef)>,
    shown: Option<(GroupKey, EventRef)>,
}

impl PerKey for Updating {
    type Prepared = GroupKeys;
    type Group = Group;

    fn keys(&self) -> Keys {
        Keys::Shown
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, GroupKeys) {
        (self.grouping.keys(batch), Failures::default(), self.port.layout.encode(batch))
    }

    fn new_group(&self, _: EventRef) -> Group {
        Group::default()
    }

    fn apply(&self, group: &mut Group, rows: &GroupKeys, event: Arrival, sign: i64, out: &mut Output<'_>) -> bool {
        let row = rows.get(event.row);
        if sign > 0 {
            group.rows.push((GroupKey::from_bytes(row), event.id));
        } else if let Some(place) = group.rows.iter().position(|(known, _)| known.is(row)) {
            group.rows.remove(place);
            out.note(Happening::Dropped, || {
                let (row, time) = (self.port.layout.describe(row), format_instant(event.time()));
                (
                    vec![event.id],
                    format!("it withdraws {row}, which gives an event only if no row has its key after {time}"),
                )
            });
        }
        true
    }

    fn flush(&self, group: &mut Group, flush: &Flush<'_>, out: &mut Output<'_>) {
        let old = std::mem::replace(&mut group.shown, group.rows.last().cloned());
        let ((row, id), sign) = match (&old, &group.shown) {
            (Some((old, _)), Some((new, _))) if old == new => return,
            (_, Some(new)) => (new, 1),
            (Some(old), None) => (old, -1),
            (None, None) => return,
        };
        flush.explain_row(self.port.emit(out, row.bytes(), [], sign), *id, sign);
    }

    fn is_empty(&self, group: &Group) -> bool {
        group.rows.is_empty()
    }

    fn expire(&self, group: &mut Group, _: Micros) {
        group.rows.clear();
    }

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        self.grouping.state_table(["row"], rows)
    }

    fn describe(&self, group: &Group) -> Vec<Vec<Value<'static>>> {
        group.rows.iter().map(|(row, _)| vec![self.port.layout.describe(row.bytes())]).collect()
    }
}
