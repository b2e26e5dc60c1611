//! Finds the rows of a table that never changes by their keys.

use arrow_array::{Array, Int64Array};
use hashbrown::HashTable;

use super::{Column, GroupKey, GroupKeys};
use crate::pool::prefetch_at;

/// Ints that span at most this many times their number are places in a list, which takes less room than hashing them.
const MOST_SPAN_PER_ROW: usize = 6;
const PREFETCHED: usize = 64;

/// The rows of each key, in the table's order. A key with a null has none.
pub struct KeyIndex {
    firsts: Firsts,
    /// By row, the next with the same key. It is empty if no key repeats.
    next: Vec<u32>,
}

/// The first row of each key.
enum Firsts {
    Listed { least: i64, rows: Vec<u32> },
    Hashed { keys: GroupKeys, rows: HashTable<u32> },
}

impl KeyIndex {
    /// Stands for no row.
    pub const NONE: u32 = u32::MAX;

    /// Indexes a table of `len` rows by these columns.
    pub fn of(columns: &[Column], len: usize) -> KeyIndex {
        let mut next = Vec::new();
        let mut take_first_place = |first: &mut u32, row: usize| {
            if *first != KeyIndex::NONE {
                next.resize(len, KeyIndex::NONE);
                next[row] = *first;
            }
            *first = row as u32;
        };
        let nulls: Vec<_> = columns.iter().filter_map(|column| column.array().nulls()).collect();
        let last_to_first = (0..len).rev().filter(|row| nulls.iter().all(|nulls| nulls.is_valid(*row)));
        let firsts = if let [Column::Int(ints)] = columns
            && let Some((least, span)) = narrow_span(ints)
        {
            let mut rows = vec![KeyIndex::NONE; span];
            last_to_first.for_each(|row| take_first_place(&mut rows[(ints.value(row) - least) as usize], row));
            Firsts::Listed { least, rows }
        } else {
            let keys = GroupKeys::of(columns, len);
            let key_of = |row: &u32| keys.get(*row as usize);
            let mut rows = HashTable::with_capacity(len);
            for row in last_to_first {
                let key = keys.get(row);
                let hash_of = |known: &u32| GroupKey::seeded_hash(key_of(known));
                let entry = rows.entry(GroupKey::seeded_hash(key), |known| key_of(known) == key, hash_of);
                take_first_place(entry.or_insert(KeyIndex::NONE).into_mut(), row);
            }
            Firsts::Hashed { keys, rows }
        };
        KeyIndex { firsts, next }
    }

    /// The first row whose key an earlier row has too.
    pub fn first_repeat(&self) -> Option<usize> {
        self.next.iter().min().map(|row| *row as usize)
    }

    /// Whether no two rows have one key.
    pub fn is_unique(&self) -> bool {
        self.next.is_empty()
    }

    /// `first`, and the later rows that have its key.
    #[inline]
    pub fn rows_from(&self, first: u32) -> impl Iterator<Item = u32> {
        let next = |row: &u32| self.next.get(*row as usize).copied().filter(|row| *row != KeyIndex::NONE);
        std::iter::successors(Some(first), next)
    }

    /// For each of the `len` keys in these columns, the first row that has it.
    pub fn first_rows(&self, columns: &[Column], len: usize) -> Vec<u32> {
        match &self.firsts {
            Firsts::Listed { least, rows } => {
                let place = |int: i64| usize::try_from(int.wrapping_sub(*least).cast_unsigned()).ok();
                let row_of = |int: Option<i64>| *int.and_then(|int| rows.get(place(int)?)).unwrap_or(&KeyIndex::NONE);
                match columns {
                    [Column::Int(ints)] if ints.null_count() == 0 => {
                        ints.values().iter().map(|int| row_of(Some(*int))).collect()
                    }
                    _ => {
                        let sought = GroupKeys::of(columns, len);
                        (0..len).map(|row| row_of(GroupKey::int_in(sought.get(row)))).collect()
                    }
                }
            }
            Firsts::Hashed { keys, rows } => hashed_rows(keys, rows, &GroupKeys::of(columns, len), len),
        }
    }
}

/// The least of some ints, and how many places reach from it to the greatest, if those are few.
fn narrow_span(ints: &Int64Array) -> Option<(i64, usize)> {
    let widen = |(least, greatest): (i64, i64), int: i64| (least.min(int), greatest.max(int));
    let (least, greatest) = ints.iter().flatten().fold((i64::MAX, i64::MIN), widen);
    let span = usize::try_from(greatest.checked_sub(least)?).ok()?;
    (span / MOST_SPAN_PER_ROW <= ints.len()).then(|| (least, span + 1))
}

/// Goes by the hashes alone at first, so that the keys of many rows are fetched from memory at once.
fn hashed_rows(keys: &GroupKeys, rows: &HashTable<u32>, sought: &GroupKeys, len: usize) -> Vec<u32> {
    let mut found = vec![KeyIndex::NONE; len];
    for (first, found) in (0..).step_by(PREFETCHED).zip(found.chunks_mut(PREFETCHED)) {
        for (event, found) in (first..).zip(&mut *found) {
            *found = *rows.find(GroupKey::seeded_hash(sought.get(event)), |_| true).unwrap_or(&KeyIndex::NONE);
        }
        for row in found.iter().filter(|row| **row != KeyIndex::NONE) {
            match keys {
                GroupKeys::Short(keys) => prefetch_at(keys, *row as usize),
                _ => prefetch_at(keys.get(*row as usize), 0),
            }
        }
        for (event, found) in (first..).zip(found).filter(|(_, found)| **found != KeyIndex::NONE) {
            let key = sought.get(event);
            let has_key = |row: &u32| super::are_same_bytes(keys.get(*row as usize), key);
            if !has_key(found) {
                *found = *rows.find(GroupKey::seeded_hash(key), has_key).unwrap_or(&KeyIndex::NONE);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Type, Value};

    #[test]
    fn an_index_finds_the_rows_that_a_scan_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for (own, sought, step) in [
            (Type::Int, Type::Int, 1),
            (Type::Int, Type::Float, 1),
            (Type::Int, Type::Int, i64::MAX / 200),
            (Type::String, Type::String, 1 << 40),
        ] {
            let mut column = |ty, reach: i64| {
                let mut value = |_| Value::from((random.u8(..9) > 0).then(|| random.i64(-reach..reach) * step));
                [Column::from_values(ty, (0..300).map(&mut value))]
            };
            let table = column(own, 150);
            let events = column(sought, 200);
            let index = KeyIndex::of(&table, 300);
            for (value, first) in events[0].values().zip(index.first_rows(&events, 300)) {
                let has_it = |row: &u32| table[0].get(*row as usize).compare(&value).is_some_and(|order| order.is_eq());
                let found = index.rows_from(first).filter(|row| *row != KeyIndex::NONE);
                assert_eq!(Vec::from_iter(found), Vec::from_iter((0..300).filter(has_it)), "{value}");
            }
        }
    }
}
