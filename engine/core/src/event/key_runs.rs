//! Gathers the rows of a batch by their keys, where the keys are few.

use std::{
    hash::{BuildHasher, Hash},
    ops::Range,
};

use super::{GroupKeys, RowSet};

const MOST_SLOTS: usize = 1 << 14;
/// Shorter runs than this, on average, don't pay for their gathering.
const LEAST_MEAN_LENGTH: usize = 4;
/// Until the keys have begun to repeat, runs seem short. This many are let pass.
const TRIAL_RUNS: usize = 2048;

/// A batch's rows in runs. A run has successive events of one key, all from one stretch of the batch.
pub struct KeyRuns {
    firsts: RowSet,
    /// By row, its run.
    numbers: Vec<u16>,
    /// The rows run by run, and where each run ends among them.
    rows: Vec<u32>,
    ends: Vec<u32>,
}

impl KeyRuns {
    /// `stretch_end` gives the row after the stretch that begins at a row. `None` if the runs would be short.
    pub fn of(keys: &GroupKeys, rows: usize, stretch_end: impl Fn(usize) -> usize) -> Option<KeyRuns> {
        match keys {
            GroupKeys::Empty => KeyRuns::by(rows, stretch_end, |_| ()),
            GroupKeys::Short(keys) => KeyRuns::by(rows, stretch_end, |row| u128::from_le_bytes(keys[row])),
            GroupKeys::Any { .. } => KeyRuns::by(rows, stretch_end, |row| keys.get(row)),
        }
    }

    fn by<K: Copy + Eq + Hash>(
        rows: usize,
        stretch_end: impl Fn(usize) -> usize,
        key_of: impl Fn(usize) -> K,
    ) -> Option<KeyRuns> {
        let mut numbering = Numbering {
            slots: vec![u16::MAX; (4 * rows).next_power_of_two().clamp(2, MOST_SLOTS)],
            keys: Vec::new(),
            lengths: Vec::new(),
            numbers: vec![0; rows],
            firsts: RowSet::none(rows),
        };
        let mut start = 0;
        while start < rows {
            let end = stretch_end(start).clamp(start + 1, rows);
            numbering.number(start..end, &key_of)?;
            start = end;
        }
        let Numbering { numbers, firsts, lengths: mut ends, .. } = numbering;
        (ends.len() * LEAST_MEAN_LENGTH <= rows).then_some(())?;
        ends.iter_mut().fold(0, |start, length| start + std::mem::replace(length, start));
        let mut gathered = vec![0; rows];
        for (row, number) in (0..).zip(&numbers) {
            let end = &mut ends[usize::from(*number)];
            gathered[*end as usize] = row;
            *end += 1;
        }
        Some(KeyRuns { firsts, numbers, rows: gathered, ends })
    }

    /// The first row of each run.
    pub fn firsts(&self) -> &RowSet {
        &self.firsts
    }

    /// The rows of the run that has this row, in ascending order.
    #[inline]
    pub fn run_of(&self, row: usize) -> &[u32] {
        let number = usize::from(self.numbers[row]);
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.rows[start as usize..self.ends[number] as usize]
    }
}

struct Numbering<K> {
    /// The latest runs, two for each hash. A run that is pushed out has ended, and its key will begin another.
    slots: Vec<u16>,
    /// By run.
    keys: Vec<K>,
    lengths: Vec<u32>,
    numbers: Vec<u16>,
    firsts: RowSet,
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    fn number(&mut self, stretch: Range<usize>, key_of: &impl Fn(usize) -> K) -> Option<()> {
        let first_run = self.keys.len();
        let mask = self.slots.len() - 2;
        for row in stretch {
            let key = key_of(row);
            let slot = foldhash::fast::FixedState::default().hash_one(key) as usize & mask;
            let is_its_run = |run: u16| usize::from(run) >= first_run && self.keys.get(usize::from(run)) == Some(&key);
            let run = match (self.slots[slot], self.slots[slot + 1]) {
                (run, _) if is_its_run(run) => run,
                (_, run) if is_its_run(run) => run,
                _ => self.begin_run(slot, key, row)?,
            };
            self.lengths[usize::from(run)] += 1;
            self.numbers[row] = run;
        }
        Some(())
    }

    #[inline(never)]
    fn begin_run(&mut self, slot: usize, key: K, row: usize) -> Option<u16> {
        let run = self.keys.len();
        (run < (TRIAL_RUNS + row / LEAST_MEAN_LENGTH).min(u16::MAX.into())).then_some(())?;
        self.slots[slot + 1] = std::mem::replace(&mut self.slots[slot], run as u16);
        self.keys.push(key);
        self.lengths.push(0);
        self.firsts.add(row);
        Some(run as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{Column, Type, Value};

    #[test]
    fn runs_hold_each_keys_rows_in_order_and_stay_within_their_stretches() {
        let mut random = fastrand::Rng::with_seed(1);
        let rows = 20_000;
        for (distinct, width, stretch) in [(1, 0, 70), (5, 1, 300), (2_000, 1, rows), (30, 2, 9_000)] {
            let mut column = || Column::from_values(Type::Int, (0..rows).map(|_| Value::Int(random.i64(0..distinct))));
            let keys = GroupKeys::of(&Vec::from_iter((0..width).map(|_| column())), rows);
            let runs = KeyRuns::of(&keys, rows, |start| start + stretch).unwrap();
            let cell = |row: &u32| (*row as usize / stretch, keys.get(*row as usize));
            let mut gathered = Vec::new();
            for first in runs.firsts().iter() {
                assert!(runs.run_of(first).iter().all(|row| cell(row) == cell(&(first as u32))));
                gathered.extend_from_slice(runs.run_of(first));
            }
            let mut expected = Vec::from_iter(0..rows as u32);
            [&mut gathered, &mut expected].into_iter().for_each(|rows| rows.sort_by_key(cell));
            assert!(gathered == expected, "{distinct}");
        }
        let all_differ = GroupKeys::of(&[Column::from_values(Type::Int, (0..100).map(Value::Int))], 100);
        assert!(KeyRuns::of(&all_differ, 100, |_| 100).is_none());
    }
}
