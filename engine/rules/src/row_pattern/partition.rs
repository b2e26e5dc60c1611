//! What is kept for one key: its recent rows, and the partial matches over them.

use std::{collections::VecDeque, ops::Range};

use serde::{Deserialize, Serialize, Serializer};
use smallvec::SmallVec;
use weir_core::{
    event::{EventRef, Micros, Record, Value},
    pool::push_in_place,
};

use super::{
    automaton::{Place, PlaceId, START},
    memory::Memory,
    rule::Pick,
    syntax::{RowPattern, Variable},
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
    /// The partition stores this.
    #[serde(skip)]
    pub progress: Progress,
}

/// How far an [ordered](super::ordered) search has come. For any other rule, all of it stays zero or empty.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// How many of the newest rows have yet to be offered to the partial matches.
    pub waiting: u64,
    /// How many matches have been reported.
    pub matches: u64,
    /// The rows before this one have been given out, in a match or as unmatched.
    pub given_until: u64,
    /// The event of each row, if the rule holds events.
    pub events: VecDeque<Record>,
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

    /// The number of the first row that the partial matches have not been offered.
    #[inline]
    pub fn offered(&self) -> u64 {
        self.numbers().end - self.progress.waiting
    }

    /// The row `back` before another, or after it if that is negative, unless the partition has none.
    #[inline]
    pub fn before(&self, row: u64, back: i64) -> Option<u64> {
        Some(row.wrapping_sub(back as u64)).filter(|row| self.numbers().contains(row))
    }

    pub fn held_event(&self, row: u64) -> Option<&Record> {
        self.progress.events.get((row - self.first) as usize)
    }

    pub fn events(&self, rows: Range<u64>) -> Vec<EventRef> {
        rows.map(|row| self.info(row).event).collect()
    }

    #[inline]
    pub fn forget_before(&mut self, row: u64) {
        while self.first < row {
            self.first += 1;
            self.infos.pop_front();
            self.progress.events.pop_front();
            (0..self.width).for_each(|_| _ = self.cells.pop_front());
        }
    }
}

const NONE: u32 = u32::MAX;
/// Set in a trail's variable for a run of rows that the pattern excludes.
const EXCLUDED: u32 = 1 << 30;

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
    pub fn extended(&mut self, trail: Trail, place: &Place, row: u64) -> Trail {
        let variable = if place.is_excluded { place.variable | EXCLUDED } else { place.variable };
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
            let is_excluded = trail.variable & EXCLUDED != 0;
            runs.push(Run { variable: trail.variable & !EXCLUDED, rows: trail.from..end, is_excluded });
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

/// Consecutive rows of one variable.
pub(super) struct Run {
    pub variable: Variable,
    pub rows: Range<u64>,
    pub is_excluded: bool,
}

/// A match's rows in order.
pub(super) struct Runs(pub SmallVec<[Run; 8]>);

impl Runs {
    /// The rows of a variable or a subset, or all.
    pub fn rows(&self, pattern: &RowPattern, named: Option<Variable>) -> impl DoubleEndedIterator<Item = u64> {
        self.0.iter().filter(move |run| pattern.covers(named, run.variable)).flat_map(|run| run.rows.clone())
    }

    pub fn row(&self, pattern: &RowPattern, pick: Pick) -> Option<u64> {
        let mut rows = self.rows(pattern, pick.variable);
        let offset = pick.offset as usize;
        if pick.from_end { rows.nth_back(offset) } else { rows.nth(offset) }
    }

    /// The run that holds a row, unless the row is outside the match.
    pub fn at(&self, row: u64) -> Option<&Run> {
        self.0.get(self.0.partition_point(|run| run.rows.end <= row)).filter(|run| run.rows.contains(&row))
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

#[derive(Debug, Default, Deserialize)]
#[serde(from = "(Rows, Vec<Attempt>, Trails, Extras<Progress>)")]
pub(super) struct Partition {
    pub rows: Rows,
    /// By first row, then the preferred first. A whole match follows the partial ones that may yet replace it.
    pub attempts: Vec<Attempt>,
    pub trails: Trails,
    /// When the partition's one timer rings. Timers that say otherwise are stale.
    pub alarm: Option<Micros>,
}

/// The last part of a stored partition. The first two variants are encoded as an `Option` is, so that only the
/// partitions of an ordered search differ from those of state version 1.
#[derive(Serialize, Deserialize)]
enum Extras<P> {
    None,
    Alarm(Micros),
    Ordered(Option<Micros>, P),
}

impl Serialize for Partition {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let extras = match &self.rows.progress {
            Progress { waiting: 0, matches: 0, given_until: 0, events } if events.is_empty() => {
                self.alarm.map_or(Extras::None, Extras::Alarm)
            }
            progress => Extras::Ordered(self.alarm, progress),
        };
        (&self.rows, &self.attempts, &self.trails, extras).serialize(to)
    }
}

impl From<(Rows, Vec<Attempt>, Trails, Extras<Progress>)> for Partition {
    fn from((mut rows, attempts, trails, extras): (Rows, Vec<Attempt>, Trails, Extras<Progress>)) -> Partition {
        let alarm = match extras {
            Extras::None => None,
            Extras::Alarm(time) => Some(time),
            Extras::Ordered(alarm, progress) => {
                rows.progress = progress;
                alarm
            }
        };
        Partition { rows, attempts, trails, alarm }
    }
}

impl Partition {
    /// Makes an idle partition as good as new, for another key, keeping its buffers.
    pub fn reset(&mut self) {
        debug_assert!(self.attempts.is_empty() && self.rows.infos.is_empty());
        self.rows.first = 0;
        self.rows.progress.given_until = 0;
        self.alarm = None;
    }
}
