//! Finds, in a queue of events, those that meet all the bounds with a given one.

use std::{collections::VecDeque, ops::Range};

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use smallvec::SmallVec;

use crate::event::ones;

/// How many events are compared at once, and how many blocks one of the next tier sums up.
const BLOCK: usize = 32;
/// Comparing this many new events with every search costs less than sorting them sooner.
const MOST_UNSORTED: usize = 256;
/// Each run has more than this many times the events of the next.
const GROWTH: usize = 3;

pub type Found = SmallVec<[u64; 8]>;

/// The [measures](super::Bounds::measure) of a queue of events, which gains them at one end and loses them at the other.
///
/// The events lie in a few runs, from the oldest and largest to the newest. A run is sorted by the first measure, and
/// has tiers of blocks that hold the least of each measure in the blocks below, so a search enters few of them.
pub struct RangeIndex {
    width: usize,
    /// Event by event, oldest first.
    measures: VecDeque<f64>,
    /// How many events have left, which is the number of the oldest.
    oldest: u64,
    runs: Vec<Run>,
    /// The events after the runs, in their own order, and the number of the first.
    unsorted: Tier,
    first_unsorted: u64,
}

struct Run {
    /// The number of each event in the first tier. Some may have left.
    numbers: Vec<u64>,
    /// The number after that of its newest event.
    end: u64,
    tiers: Vec<Tier>,
}

/// Rows of measures. Each block of rows has one array per measure, filled up with NaN, which meets no bound.
#[derive(Default)]
struct Tier {
    arrays: Vec<[f64; BLOCK]>,
    rows: usize,
}

impl Tier {
    #[inline]
    fn push(&mut self, width: usize, measure: impl Fn(usize) -> f64) {
        if self.rows.is_multiple_of(BLOCK) {
            self.arrays.resize(self.arrays.len() + width, [f64::NAN; BLOCK]);
        }
        for (index, array) in self.arrays[self.rows / BLOCK * width..].iter_mut().enumerate() {
            array[self.rows % BLOCK] = measure(index);
        }
        self.rows += 1;
    }

    /// The least measures of each block.
    fn least(&self, width: usize) -> Tier {
        let mut least = Tier::default();
        for block in self.arrays.chunks(width) {
            least.push(width, |index| block[index].into_iter().fold(f64::INFINITY, f64::min));
        }
        least
    }

    /// The rows of one block that meet every bound with an event of these measures.
    #[inline(always)]
    fn meeting(&self, simd: impl Simd, block: usize, measures: &[f64]) -> impl Iterator<Item = usize> {
        let mut meeting = u32::MAX;
        for (array, measure) in self.arrays[block * measures.len()..].iter().zip(measures) {
            let mut bits = 0;
            for (part, own) in array.as_chunks::<8>().0.iter().enumerate() {
                bits |= (f64x8::from_slice(simd, own).simd_le(-measure).to_bitmask() as u32) << (8 * part);
            }
            meeting &= bits;
        }
        ones(meeting.into()).map(move |bit| block * BLOCK + bit)
    }
}

impl Run {
    #[inline(always)]
    fn search(&self, simd: impl Simd, measures: &[f64], found: &mut Found) {
        let mut pending = SmallVec::<[(usize, usize); 16]>::new();
        pending.push((self.tiers.len() - 1, 0));
        while let Some((tier, block)) = pending.pop() {
            for row in self.tiers[tier].meeting(simd, block, measures) {
                if tier == 0 { found.push(self.numbers[row]) } else { pending.push((tier - 1, row)) }
            }
        }
    }
}

impl RangeIndex {
    pub(super) fn new(width: usize) -> RangeIndex {
        let unsorted = Tier::default();
        RangeIndex { width, measures: VecDeque::new(), oldest: 0, runs: Vec::new(), unsorted, first_unsorted: 0 }
    }

    /// How many events it holds.
    #[inline]
    pub fn events(&self) -> usize {
        (self.end() - self.oldest) as usize
    }

    #[inline]
    fn end(&self) -> u64 {
        self.first_unsorted + self.unsorted.rows as u64
    }

    /// Adds the newest event.
    #[inline]
    pub fn push(&mut self, measures: &[f64]) {
        measures.iter().for_each(|measure| self.measures.push_back(*measure));
        self.unsorted.push(self.width, |index| measures[index]);
        if self.unsorted.rows == MOST_UNSORTED {
            self.sort_newest();
        }
    }

    /// Takes out the oldest event, if there is one.
    #[inline]
    pub fn pop(&mut self) {
        if self.events() > 0 {
            (0..self.width).for_each(|_| _ = self.measures.pop_front());
            self.oldest += 1;
            if self.runs.first().is_some_and(|run| run.end <= self.oldest) {
                self.runs.remove(0);
            }
        }
    }

    /// Makes one run of the unsorted events and the runs that are not much larger.
    fn sort_newest(&mut self) {
        let end = self.end();
        let mut numbers: Vec<u64> = (self.first_unsorted..end).collect();
        while let Some(run) = self.runs.pop_if(|run| run.numbers.len() <= GROWTH * numbers.len()) {
            numbers.extend(run.numbers);
        }
        numbers.retain(|number| *number >= self.oldest);
        let all = &*self.measures.make_contiguous();
        let of = |number: u64| &all[(number - self.oldest) as usize * self.width..];
        let mut sorted: Vec<(f64, u64)> = numbers.iter().map(|number| (of(*number)[0], *number)).collect();
        // The stable sort finds the runs that are in order already, and only merges them.
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut events = Tier::default();
        for (number, (_, next)) in numbers.iter_mut().zip(sorted) {
            *number = next;
            let measures = of(next);
            events.push(self.width, |index| measures[index]);
        }
        let above = |below: &Tier| (below.rows > BLOCK).then(|| below.least(self.width));
        self.runs.push(Run { numbers, end, tiers: std::iter::successors(Some(events), above).collect() });
        self.unsorted.arrays.clear();
        self.unsorted.rows = 0;
        self.first_unsorted = end;
    }

    /// The stretches of the queue that can be searched apart, oldest first. They are the runs and the unsorted events.
    pub fn stretches(&self) -> Range<usize> {
        0..self.runs.len() + 1
    }

    /// The places in the queue, in ascending order, of the events in these stretches that meet every bound with an event
    /// of the other side that has these measures.
    pub fn search(&self, stretches: Range<usize>, measures: &[f64]) -> Found {
        let unsorted = if stretches.contains(&self.runs.len()) { self.unsorted.rows } else { 0 };
        let mut found = Found::new();
        dispatch!(Level::new(), simd => {
            for run in &self.runs[stretches.start..stretches.end.min(self.runs.len())] {
                run.search(simd, measures, &mut found);
            }
            for block in 0..unsorted.div_ceil(BLOCK) {
                for row in self.unsorted.meeting(simd, block, measures) {
                    found.push(self.first_unsorted + row as u64);
                }
            }
        });
        found.retain(|number| number.checked_sub(self.oldest).map(|place| *number = place).is_some());
        found.sort_unstable();
        found
    }
}
