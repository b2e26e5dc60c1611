//! The rows that stand after some changes, for those who show a table rather than compute with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Batch, Direction, GroupKey, GroupKeys, RowLayout, sort_keys};

/// Something of each row, in the order of the rows' keys. Of equal rows, the one that came first is withdrawn first.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing<T> {
    rows: BTreeMap<GroupKey, Vec<T>>,
}

impl<T> Default for Standing<T> {
    fn default() -> Self {
        Standing { rows: BTreeMap::new() }
    }
}

impl<T> Standing<T> {
    /// Applies changes to rows that these keys tell apart.
    pub fn apply_by(&mut self, changes: &Batch, key: impl Fn(usize) -> GroupKey, mut kept: impl FnMut(usize) -> T) {
        let withdrawals = changes.withdrawals();
        for row in 0..changes.len() {
            let is_withdrawal = withdrawals.as_ref().is_some_and(|withdrawals| withdrawals.value(row));
            self.change(key(row), (!is_withdrawal).then(|| kept(row)));
        }
    }

    /// Adds a row, or with `None` withdraws one.
    pub fn change(&mut self, key: GroupKey, added: Option<T>) {
        if let Some(added) = added {
            self.rows.entry(key).or_default().push(added);
        } else if let Some(equal) = self.rows.get_mut(&key) {
            equal.remove(0);
            if equal.is_empty() {
                self.rows.remove(&key);
            }
        }
    }

    /// Applies changes to whole rows, which are sorted by `order` and then by their fields.
    pub fn apply(&mut self, changes: &Batch, mut order: Vec<(super::Column, Direction)>, kept: impl FnMut(usize) -> T) {
        let fields = changes.schema().row_fields().map(|(index, _)| changes.column(index).clone());
        order.extend(fields.map(|column| (column, Direction::default())));
        let parts: [GroupKeys; 2] =
            [sort_keys(&order, changes.len()), RowLayout::of(changes.schema(), &[]).encode(changes)];
        self.apply_by(changes, |row| GroupKey::from_bytes(&[parts[0].get(row), parts[1].get(row)].concat()), kept);
    }

    pub fn rows(&self) -> impl Iterator<Item = (&GroupKey, &T)> {
        self.rows.iter().flat_map(|(key, equal)| equal.iter().map(move |row| (key, row)))
    }
}
