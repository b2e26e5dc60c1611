//! The rows that one side of a join of tables has under one key.

use std::collections::VecDeque;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use weir_core::event::{EventRef, GroupKey};

/// Among more rows than this, a row is found by its hash.
const MOST_SCANNED: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Held {
    pub row: GroupKey,
    pub id: EventRef,
    /// How often the table has this row.
    pub count: u32,
    /// How many different rows of the other side it pairs with.
    pub partners: u32,
}

/// A bag either merges equal rows, so that they can be withdrawn, or keeps all in order of arrival, so that they can
/// expire.
#[derive(Default, Serialize, Deserialize)]
pub struct Bag {
    pub rows: VecDeque<Held>,
    #[serde(skip)]
    index: Option<Box<HashTable<u32>>>,
}

impl Bag {
    /// The place of a row in a bag that merges equal rows.
    pub fn find(&mut self, row: &[u8]) -> Option<usize> {
        let rows = &self.rows;
        if self.index.is_none() && rows.len() <= MOST_SCANNED {
            return rows.iter().position(|held| held.row.is(row));
        }
        let index = self.index.get_or_insert_with(|| {
            let mut index = HashTable::with_capacity(2 * rows.len());
            (0..rows.len() as u32)
                .for_each(|place| _ = index.insert_unique(hash_at(rows, place), place, |place| hash_at(rows, *place)));
            Box::new(index)
        });
        index.find(GroupKey::seeded_hash(row), |place| rows[*place as usize].row.is(row)).map(|place| *place as usize)
    }

    #[inline]
    pub fn push(&mut self, held: Held) {
        // Most keys have one row on one of their sides.
        if self.rows.is_empty() {
            self.rows.reserve_exact(1);
        }
        self.rows.push_back(held);
        let rows = &self.rows;
        if let Some(index) = &mut self.index {
            let place = rows.len() as u32 - 1;
            index.insert_unique(hash_at(rows, place), place, |place| hash_at(rows, *place));
        }
    }

    /// Takes out a row that [`Bag::find`] has found.
    pub fn remove(&mut self, place: usize) -> Option<Held> {
        if let Some(index) = &mut self.index {
            let [place, last] = [place, self.rows.len() - 1].map(|place| place as u32);
            index.find_entry(hash_at(&self.rows, place), |known| *known == place).ok()?.remove();
            index
                .find_mut(hash_at(&self.rows, last), |known| *known == last)
                .into_iter()
                .for_each(|moved| *moved = place);
        }
        self.rows.swap_remove_back(place)
    }
}

fn hash_at(rows: &VecDeque<Held>, place: u32) -> u64 {
    GroupKey::seeded_hash(rows[place as usize].row.bytes())
}
