//! What is kept for one key: its recent rows, and the partial matches over them.

use std::{collections::VecDeque, ops::Range};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, Micros, Value},
    pool::push_in_place,
};

use super::{
    automaton::{PlaceId, START},
    memory::Memory,
    rule::Pick,
    syntax::Variable,
};

/// One input's value for one row. A failure counts only if something reads it.
pub type Cell = Result<Value<'static>, String>;

/// A row, apart from its values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RowInfo {
    pub event: EventRef,
    pub time: Micros,
    /// When it began, if it is an interval; else its time.
    pub since: Micros,
    /// Any number that grows from row to row. [`super::Rule::leave`] names a row by it.
    pub serial: u64,
}

/// The rows that partial matches hold or `prev` may read, by their numbers in the partition.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Rows {
    first: u64,
    infos: VecDeque<RowInfo>,
    /// `width` for each row.
    cells: VecDeque<Cell>,
    width: usize,
}

impl Rows {
    #[inline]
    pub fn push(&mut self, info: RowInfo, width: usize, mut fill: impl FnMut(usize, &mut Cell)) {
        self.width = width;
        push_in_place(&mut self.infos, || info);
        for input in 0..width {
            fill(input, push_in_place(&mut self.cells, || Ok(Value::Null)));
        }
    }

    #[inline]
    pub fn numbers(&self) -> Range<u64> {
        self.first..self.first + self.infos.len() as u64
    }

    #[inline]
    pub fn info(&self, row: u64) -> &RowInfo {
        &self.infos[(row - self.first) as usize]
    }

    #[inline]
    pub fn cell(&self, row: u64, input: usize) -> &Cell {
        &self.cells[(row - self.first) as usize * self.width + input]
    }

    /// The row `back` before another, unless the partition has none.
    #[inline]
    pub fn before(&self, row: u64, back: u64) -> Option<u64> {
        row.checked_sub(back).filter(|row| *row >= self.first)
    }

    pub fn events(&self, rows: Range<u64>) -> Vec<EventRef> {
        rows.map(|row| self.info(row).event).collect()
    }

    #[inline]
    pub fn forget_before(&mut self, row: u64) {
        while self.first < row {
            self.first += 1;
            self.infos.pop_front();
            (0..self.width).for_each(|_| _ = self.cells.pop_front());
        }
    }
}

const NONE: u32 = u32::MAX;

/// Which variable took which row of a partial match: the newest run of one variable, and a link to the run before.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trail {
    from: u64,
    variable: Variable,
    before: u32,
}

impl Trail {
    /// That of an attempt which has been a [follower](super::followers).
    pub const LOST: Trail = Trail { from: 0, variable: NONE - 1, before: NONE };

    #[inline]
    pub fn is_lost(self) -> bool {
        self.variable == Trail::LOST.variable
    }
}

/// The finished runs of all a partition's trails. Partial matches that part ways share what came before.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Trails {
    runs: Vec<Trail>,
    /// How many were in use when last counted.
    in_use: usize,
}

impl Trails {
    #[inline]
    pub fn extended(&mut self, trail: Trail, variable: Variable, row: u64) -> Trail {
        match trail.variable {
            same if same == variable || trail.is_lost() => trail,
            NONE => Trail { from: row, variable, before: NONE },
            _ => {
                self.runs.push(trail);
                Trail { from: row, variable, before: self.runs.len() as u32 - 1 }
            }
        }
    }

    /// The runs of a trail whose last row comes just before `end`.
    pub fn runs(&self, mut trail: Trail, mut end: u64) -> Runs {
        let mut runs = SmallVec::new();
        while trail.variable != NONE {
            runs.push((trail.variable, trail.from..end));
            let Some(before) = self.runs.get(trail.before as usize) else { break };
            end = trail.from;
            trail = *before;
        }
        runs.reverse();
        Runs(runs)
    }

    /// Drops the runs that no attempt leads to, once they may be the greater part.
    #[inline]
    pub fn sweep(&mut self, attempts: &mut [Attempt], new_places: &mut Vec<u32>) {
        if attempts.is_empty() {
            self.runs.clear();
            self.in_use = 0;
        } else if self.runs.len() > 2 * self.in_use + attempts.len() + 16 {
            self.compact(attempts, new_places);
        }
    }

    fn compact(&mut self, attempts: &mut [Attempt], new_places: &mut Vec<u32>) {
        new_places.clear();
        new_places.resize(self.runs.len(), NONE);
        for attempt in &*attempts {
            let mut link = attempt.trail.before;
            while link != NONE && std::mem::replace(&mut new_places[link as usize], 0) == NONE {
                link = self.runs[link as usize].before;
            }
        }
        let moved = |link: u32, new_places: &[u32]| if link == NONE { NONE } else { new_places[link as usize] };
        self.in_use = 0;
        // A run links to an earlier one, which has been moved already.
        for index in 0..self.runs.len() {
            if new_places[index] != NONE {
                new_places[index] = self.in_use as u32;
                self.runs[self.in_use] =
                    Trail { before: moved(self.runs[index].before, new_places), ..self.runs[index] };
                self.in_use += 1;
            }
        }
        self.runs.truncate(self.in_use);
        attempts.iter_mut().for_each(|attempt| attempt.trail.before = moved(attempt.trail.before, new_places));
    }
}

/// A match's rows in order, as runs of one variable.
pub(super) struct Runs(pub SmallVec<[(Variable, Range<u64>); 8]>);

impl Runs {
    /// The rows of a variable, or all.
    pub fn rows(&self, variable: Option<Variable>) -> impl DoubleEndedIterator<Item = u64> {
        let runs = self.0.iter().filter(move |(own, _)| variable.is_none_or(|variable| variable == *own));
        runs.flat_map(|(_, rows)| rows.clone())
    }

    pub fn row(&self, pick: Pick) -> Option<u64> {
        let mut rows = self.rows(pick.variable);
        let offset = pick.offset as usize;
        if pick.from_end { rows.nth_back(offset) } else { rows.nth(offset) }
    }
}

/// One way to match the rows from `start` on: a partial match, or a whole one that waits to be reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub start: u64,
    pub stage: Stage,
    pub trail: Trail,
    pub memory: Option<Box<Memory>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    /// It holds every row so far, the newest at this place.
    At(PlaceId),
    /// It is whole, and its last row comes just before this one.
    Whole(u64),
    /// It is the last of its first row's attempts, and only lists the first rows of their [followers](super::followers).
    #[expect(clippy::box_collection, reason = "it keeps every attempt small")]
    Followers(Box<VecDeque<u64>>),
}

impl Attempt {
    #[inline]
    pub fn new(start: u64, memory: Option<Box<Memory>>) -> Attempt {
        Attempt { start, stage: Stage::At(START), trail: Trail { from: start, variable: NONE, before: NONE }, memory }
    }

    /// The number of the row after its last, if it is whole.
    #[inline]
    pub fn end(&self) -> Option<u64> {
        match self.stage {
            Stage::Whole(end) => Some(end),
            Stage::At(_) | Stage::Followers(_) => None,
        }
    }

    /// Whether both are at one stage, and remember the same rows.
    pub fn is_at_the_point_of(&self, other: &Attempt) -> bool {
        self.stage == other.stage
            && self.memory.as_deref().map(Memory::picks) == other.memory.as_deref().map(Memory::picks)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Partition {
    pub rows: Rows,
    /// By first row, then the preferred first. A whole match follows the partial ones that may yet replace it.
    pub attempts: Vec<Attempt>,
    pub trails: Trails,
    /// When the partition's one timer rings. Timers that say otherwise are stale.
    pub alarm: Option<Micros>,
}

impl Partition {
    /// Makes an idle partition as good as new, for another key, keeping its buffers.
    pub fn reset(&mut self) {
        debug_assert!(self.attempts.is_empty() && self.rows.infos.is_empty());
        self.rows.first = 0;
        self.alarm = None;
    }
}
