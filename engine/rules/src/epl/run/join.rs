//! Joins the steps of two windows.

use serde::{Deserialize, Serialize};
use weir_core::event::GroupKey;
use weir_node::state::{Table, Tables};

use super::{
    ordered::Ordered,
    row::{Item, Row, RowRef, Step},
    turn::Turn,
};
use crate::epl::plan::{Aggregation, Join};

/// By side, the events in its window by join key.
#[derive(Default, Serialize, Deserialize)]
pub struct JoinState([Table<Ordered<Item>>; 2]);

/// Fills an empty key with an event's values.
#[inline]
fn fill_key(key: &mut GroupKey, join: &Join, side: usize, item: &Item, turn: &Turn<'_, '_>) {
    // If a key fails, so does the condition that it came from, and that is reported.
    if turn.try_fill_key(key, &join.keys[side], RowRef::of(side, item)).is_err() {
        *key = GroupKey::default();
    }
}

/// Orders rows by id. A pair that was found from both sides counts once.
#[inline]
fn put_in_order(rows: &mut Vec<Row>) {
    if rows.len() > 1 {
        rows.sort_by_key(|row| row.borrowed().id());
        rows.dedup_by_key(|row| row.borrowed().id());
    }
}

impl JoinState {
    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        let [left, right] = &mut self.0;
        tables.add("left of join", left);
        tables.add("right of join", right);
    }

    /// Fills `rows` with those that enter and leave. The null-padded ones that have found a partner are retracted.
    pub fn apply(&mut self, join: &Join, steps: [&Step<Item>; 2], rows: &mut Step<Row>, turn: &mut Turn<'_, '_>) {
        let select = &turn.statement.select;
        let triggers = |side: &usize| join.unidirectional.is_none_or(|only| only == *side);
        let aggregates = select.shape != Aggregation::Plain;
        let heeds_leaving = turn.statement.heeds_leaving();
        for side in (0..2).filter(triggers).filter(|_| heeds_leaving) {
            steps[side].leaving.iter().for_each(|item| self.pair(join, side, item, false, &mut rows.leaving, turn));
        }
        for side in (0..2).filter(|side| join.unidirectional != Some(*side)) {
            self.update(join, side, steps[side], turn);
        }
        for side in (0..2).filter(triggers) {
            steps[side].entering.iter().for_each(|item| self.pair(join, side, item, true, &mut rows.entering, turn));
        }
        put_in_order(&mut rows.leaving);
        put_in_order(&mut rows.entering);
        for row in rows.entering.iter().filter(|row| aggregates && row.0.iter().all(Option::is_some)) {
            let outer = (0..2).filter(|side| join.is_outer[*side]);
            rows.retracted.extend(outer.filter_map(|side| Some(Row::of(side, row.0[side].clone()?))));
        }
    }

    fn update(&mut self, join: &Join, side: usize, step: &Step<Item>, turn: &Turn<'_, '_>) {
        let table = &mut self.0[side];
        let passing = step.leaving.iter().map(|item| item.number);
        let passing: Option<std::collections::BTreeSet<u64>> =
            turn.statement.has_passing_rows.then(|| passing.collect());
        for item in &step.leaving {
            let mut key = GroupKey::default();
            fill_key(&mut key, join, side, item, turn);
            if let Some(items) = table.get_mut(key.bytes())
                && items.remove(item.number).is_some()
                && items.is_empty()
            {
                table.remove(key.bytes());
            }
        }
        for item in step.entering.iter().filter(|item| passing.as_ref().is_none_or(|all| !all.contains(&item.number))) {
            let mut key = GroupKey::default();
            fill_key(&mut key, join, side, item, turn);
            table.get_or_insert_with(key.bytes(), Ordered::default).insert(item.clone());
        }
    }

    /// Adds the rows that an event makes with the other side's window. Failures are reported only if it is new.
    fn pair(
        &mut self,
        join: &Join,
        side: usize,
        item: &Item,
        is_new: bool,
        rows: &mut Vec<Row>,
        turn: &mut Turn<'_, '_>,
    ) {
        let mut key = GroupKey::default();
        fill_key(&mut key, join, side, item, turn);
        let others = self.0[1 - side].get(key.bytes()).filter(|_| !key.values().any(|value| value.is_null()));
        let alone = RowRef::of(side, item);
        let before = rows.len();
        for other in others.into_iter().flat_map(Ordered::iter) {
            let mut row = alone;
            row.0[1 - side] = Some(other);
            let fits = match &join.on {
                Some(on) if is_new => turn.holds(on, &turn.inputs(row)),
                on => turn.still_holds(on.as_ref(), row),
            };
            if fits {
                rows.push(row.to_row());
            }
        }
        if rows.len() == before && join.is_outer[side] {
            rows.push(alone.to_row());
        }
    }

    /// All that the two windows make now.
    pub fn rows(&mut self, join: &Join, turn: &mut Turn<'_, '_>) -> Vec<Row> {
        let mut rows = Vec::new();
        for side in (0..2).filter(|_| join.unidirectional.is_none()) {
            for item in self.0[side].sorted(Ordered::clone).iter().flat_map(|(_, items)| items.iter()) {
                self.pair(join, side, item, false, &mut rows, turn);
            }
        }
        put_in_order(&mut rows);
        rows
    }
}
