//! The `latest` kind.

use arrow_buffer::BooleanBuffer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::{
    event::time::format_instant,
    event::{Batch, EventRef, GroupKey, GroupKeys, Micros, Value},
    expr::{Condition, Failures},
};
use weir_node::{
    Arrival, Behaviour, Build, Category, ERRORS, Grouping, Happening, Keys, Kind, MAIN, Output, Profile, StateTable,
    Takes,
    setting::{Duration, Expression, FieldName},
};

use super::{
    per_key::{self, Flush, PerKey},
    rows::{Gives, RowPort},
};
use crate::keys::by_text;

/// Keeps a table of each key's latest event.
///
/// A key's next event withdraws its row and adds the new one.
#[derive(Deserialize, JsonSchema)]
pub struct Latest {
    /// The fields that name a row.
    #[serde(default)]
    by: Vec<FieldName>,
    /// The condition under which an event only withdraws its key's row, as a tombstone does.
    delete: Option<Expression>,
    /// Withdraws and forgets a key after this much silence.
    ttl: Option<Duration>,
}

impl Kind for Latest {
    const NAME: &'static str = "latest";
    const PURPOSE: weir_node::Purpose = weir_node::Purpose::Select;
    const SEARCH_WORDS: &'static str = "upsert last current version tombstone";
    const CATEGORY: Category = Category::Operator;
    const ICON: &'static str = "arrows-clockwise";
    const TAKES: Takes = Takes::One;
    const PORTS: &'static [&'static str] = &[MAIN, ERRORS];
    const EXAMPLE: &'static str = "present: {kind: latest, from: events, by: [user], delete: not ok, ttl: 20s}\n";

    fn summary(&self) -> String {
        format!("latest{}", by_text(&self.by))
    }

    fn build(self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let port = RowPort::declare(cx, cx.input(), &[], Gives::Changes);
        let grouping = cx.grouping("by", &self.by, cx.input());
        let deletes = self.delete.as_ref().map(|text| cx.explained_condition("delete", text).ok_or(())).transpose();
        let ttl = per_key::checked_ttl(cx, self.ttl, (!self.by.is_empty()).then_some("the number of keys"));
        let deletes = deletes.ok()?;
        let read = move |batch: &Batch| read_events(batch, deletes.as_ref());
        Some(Upserting::behaviour(cx, grouping?, port?, Box::new(read), ttl?))
    }
}

fn read_events(batch: &Batch, deletes: Option<&Condition>) -> Upserts {
    let verdicts = deletes.map(|condition| condition.evaluate(batch));
    let deletes = verdicts.as_ref().map_or_else(|| BooleanBuffer::new_unset(batch.len()), |verdicts| verdicts.trues());
    Upserts { rows: batch.clone(), deletes, failures: verdicts.map(|verdicts| verdicts.failures).unwrap_or_default() }
}

/// What some events say of their keys.
pub struct Upserts {
    /// The row of each event, or for a delete at least its key.
    pub rows: Batch,
    pub deletes: BooleanBuffer,
    pub failures: Failures,
}

type Read = Box<dyn Fn(&Batch) -> Upserts + Send + Sync>;

pub struct Upserting {
    grouping: Grouping,
    port: RowPort,
    read: Read,
}

impl Upserting {
    pub fn behaviour(
        cx: &mut Build<'_>,
        grouping: Grouping,
        port: RowPort,
        read: Read,
        ttl: Option<Micros>,
    ) -> Behaviour {
        port.describe_state(cx);
        per_key::behaviour(Upserting { grouping, port, read }, ttl)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    shown: Option<(GroupKey, EventRef)>,
    /// What takes that row's place at the end of the instant.
    next: Option<(GroupKey, EventRef)>,
}

impl PerKey for Upserting {
    type Prepared = (GroupKeys, BooleanBuffer);
    type Group = Group;

    fn keys(&self) -> Keys {
        Profile::by(&self.grouping).keys
    }

    fn prepare(&self, _: usize, batch: &Batch) -> (GroupKeys, Failures, Self::Prepared) {
        let Upserts { rows, deletes, failures } = (self.read)(batch);
        (self.grouping.keys(&rows), failures, (self.port.layout.encode(&rows), deletes))
    }

    fn new_group(&self, _: EventRef) -> Group {
        Group::default()
    }

    fn apply(
        &self,
        group: &mut Group,
        (rows, deletes): &Self::Prepared,
        event: Arrival,
        _: i64,
        out: &mut Output<'_>,
    ) -> bool {
        let row = (!deletes.value(event.row)).then(|| (GroupKey::from_bytes(rows.get(event.row)), event.id));
        if row.is_none() && group.shown.is_none() {
            out.note(Happening::Dropped, || {
                let (row, time) = (self.port.layout.describe(rows.get(event.row)), format_instant(event.time()));
                (vec![event.id], format!("{row} deletes a row that the table lacks at {time}"))
            });
        }
        if let Some((replaced, id)) = std::mem::replace(&mut group.next, row) {
            out.note(Happening::Dropped, || {
                (
                    vec![id],
                    format!("{} was replaced within its own instant", self.port.layout.describe(replaced.bytes())),
                )
            });
        }
        true
    }

    fn flush(&self, group: &mut Group, flush: &Flush<'_>, out: &mut Output<'_>) {
        let next = group.next.take();
        if let Some((row, id)) =
            next.as_ref().filter(|(row, _)| group.shown.as_ref().is_some_and(|(shown, _)| shown == row))
        {
            let reason = || format!("the table has {} already", self.port.layout.describe(row.bytes()));
            return out.note(Happening::Dropped, || (vec![*id], reason()));
        }
        let old = std::mem::replace(&mut group.shown, next);
        for (row, sign) in [(&old, -1), (&group.shown, 1)] {
            row.iter().for_each(|(row, id)| flush.explain_row(self.port.emit(out, row.bytes(), [], sign), *id, sign));
        }
    }

    fn is_empty(&self, group: &Group) -> bool {
        group.shown.is_none()
    }

    fn expire(&self, _: &mut Group, _: Micros) {}

    fn table(&self, rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        self.grouping.state_table(["since", "row"], rows)
    }

    fn describe(&self, group: &Group) -> Vec<Vec<Value<'static>>> {
        let cells = |(row, id): &(GroupKey, EventRef)| {
            vec![Value::Timestamp(id.key.time), self.port.layout.describe(row.bytes())]
        };
        group.next.iter().chain(&group.shown).take(1).map(cells).collect()
    }
}
