//! Joins the steps of two windows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_core::event::GroupKey;
use weir_node::state::{Table, Tables};

use super::{
    row::{Item, Row, RowId, Step},
    turn::Turn,
};
use crate::epl::plan::Join;

/// By side, the events in its window: by join key, then by number.
#[derive(Default, Serialize, Deserialize)]
pub struct JoinState([Table<BTreeMap<u64, Item>>; 2]);

/// Rows by id, so that a pair found from both sides counts once.
type Rows = BTreeMap<RowId, Row>;

fn key_of(join: &Join, side: usize, item: &Item, turn: &Turn<'_, '_>) -> GroupKey {
    // If a key fails, so does the condition that it came from, and that is reported.
    turn.try_key(&join.keys[side], &Row::of(side, item.clone())).unwrap_or_default()
}

impl JoinState {
    pub fn declare_tables(&mut self, tables: &mut Tables<'_>) {
        let [left, right] = &mut self.0;
        tables.add("left of join", left);
        tables.add("right of join", right);
    }

    /// The rows that enter and leave, and the null-padded ones that have found a partner and so no longer count.
    pub fn apply(&mut self, join: &Join, steps: &[Step<Item>; 2], turn: &mut Turn<'_, '_>) -> (Step<Row>, Vec<Row>) {
        let triggers = |side: &usize| join.unidirectional.is_none_or(|only| only == *side);
        let mut entering = Rows::new();
        let mut leaving = Rows::new();
        for side in (0..2).filter(triggers) {
            steps[side].leaving.iter().for_each(|item| self.pair(join, side, item, false, &mut leaving, turn));
        }
        for side in (0..2).filter(|side| join.unidirectional != Some(*side)) {
            self.update(join, side, &steps[side], turn);
        }
        for side in (0..2).filter(triggers) {
            steps[side].entering.iter().for_each(|item| self.pair(join, side, item, true, &mut entering, turn));
        }
        let pairs = entering.values().filter(|row| row.0.iter().all(Option::is_some));
        let outer = |row: &Row| {
            [0, 1].map(|side| row.0[side].clone().filter(|_| join.is_outer[side]).map(|item| Row::of(side, item)))
        };
        let partnered = pairs.flat_map(outer).flatten().collect();
        (Step { entering: entering.into_values().collect(), leaving: leaving.into_values().collect() }, partnered)
    }

    fn update(&mut self, join: &Join, side: usize, step: &Step<Item>, turn: &Turn<'_, '_>) {
        let table = &mut self.0[side];
        for item in &step.leaving {
            let key = key_of(join, side, item, turn);
            if let Some(items) = table.get_mut(key.bytes())
                && items.remove(&item.number).is_some()
                && items.is_empty()
            {
                table.remove(key.bytes());
            }
        }
        for item in &step.entering {
            let items = table.get_or_insert_with(key_of(join, side, item, turn).bytes(), BTreeMap::new);
            items.insert(item.number, item.clone());
        }
    }

    /// Adds the rows that an event makes with the other side's window. Failures are reported only if it is new.
    fn pair(&mut self, join: &Join, side: usize, item: &Item, is_new: bool, rows: &mut Rows, turn: &mut Turn<'_, '_>) {
        let key = key_of(join, side, item, turn);
        let others = self.0[1 - side].get(key.bytes()).filter(|_| !key.values().any(|value| value.is_null()));
        let alone = Row::of(side, item.clone());
        let mut has_partner = false;
        for other in others.into_iter().flat_map(BTreeMap::values) {
            let mut row = alone.clone();
            row.0[1 - side] = Some(other.clone());
            let fits = match &join.on {
                Some(on) if is_new => turn.holds(on, &turn.inputs(&row)),
                on => turn.still_holds(on.as_ref(), &row),
            };
            if fits {
                has_partner = true;
                rows.insert(row.id(), row);
            }
        }
        if !has_partner && join.is_outer[side] {
            rows.insert(alone.id(), alone);
        }
    }

    /// All that the two windows make now.
    pub fn rows(&mut self, join: &Join, turn: &mut Turn<'_, '_>) -> Vec<Row> {
        let mut rows = Rows::new();
        for side in (0..2).filter(|_| join.unidirectional.is_none()) {
            for item in self.0[side].sorted(BTreeMap::clone).iter().flat_map(|(_, items)| items.values()) {
                self.pair(join, side, item, false, &mut rows, turn);
            }
        }
        rows.into_values().collect()
    }
}
