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
    /// By row, its run and its place in that.
    places: Vec<(u32, u32)>,
    /// The rows run by run, and where each run begins among them.
    rows: Vec<u32>,
    starts: Vec<u32>,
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
            places: vec![(0, 0); rows],
            firsts: RowSet::none(rows),
        };
        let mut start = 0;
        while start < rows {
            let end = stretch_end(start).clamp(start + 1, rows);
            numbering.number(start..end, &key_of)?;
            start = end;
        }
        let Numbering { places, firsts, lengths: mut starts, .. } = numbering;
        (starts.len() * LEAST_MEAN_LENGTH <= rows).then_some(())?;
        let total = starts.iter_mut().fold(0, |start, length| start + std::mem::replace(length, start));
        starts.push(total);
        let mut gathered = vec![0; rows];
        for (row, (run, place)) in (0..).zip(&places) {
            gathered[(starts[*run as usize] + place) as usize] = row;
        }
        Some(KeyRuns { firsts, places, rows: gathered, starts })
    }

    /// The first row of each run.
    pub fn firsts(&self) -> &RowSet {
        &self.firsts
    }

    /// The rows of the run that has this row, in ascending order.
    #[inline]
    pub fn run_of(&self, row: usize) -> &[u32] {
        let run = self.places[row].0 as usize;
        &self.rows[self.starts[run] as usize..self.starts[run + 1] as usize]
    }
}

struct Numbering<K> {
    /// The latest runs, two for each hash. A run that is pushed out has ended, and its key will begin another.
    slots: Vec<u16>,
    /// By run.
    keys: Vec<K>,
    lengths: Vec<u32>,
    places: Vec<(u32, u32)>,
    firsts: RowSet,
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    fn number(&mut self, stretch: Range<usize>, key_of: &impl Fn(usize) -> K) -> Option<()> {
        let first_run = self.keys.len();
        let mask = self.slots.len() - 2;
        let mut row = stretch.start;
        while row < stretch.end {
            // The inner loop begins no run, so that it can keep these in registers.
            let (slots, keys, lengths) = (&self.slots[..], &self.keys[..], &mut self.lengths[..]);
            let slot_of = |key: K| foldhash::fast::FixedState::default().hash_one(key) as usize & mask;
            for place in &mut self.places[row..stretch.end] {
                let key = key_of(row);
                let is_its_run = |run: &usize| *run >= first_run && keys.get(*run) == Some(&key);
                let Some(run) = slots[slot_of(key)..][..2].iter().map(|run| usize::from(*run)).find(is_its_run) else {
                    break;
                };
                *place = (run as u32, lengths[run]);
                lengths[run] += 1;
                row += 1;
            }
            if row < stretch.end {
                self.begin_run(slot_of(key_of(row)), key_of(row), row)?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn begin_run(&mut self, slot: usize, key: K, row: usize) -> Option<()> {
        let run = self.keys.len();
        (run < (TRIAL_RUNS + row / LEAST_MEAN_LENGTH).min(u16::MAX.into())).then_some(())?;
        self.slots[slot + 1] = std::mem::replace(&mut self.slots[slot], run as u16);
        self.keys.push(key);
        self.lengths.push(0);
        self.firsts.add(row);
        Some(())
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
