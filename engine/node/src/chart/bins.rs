//! Values sorted into bins with round edges, in one pass and bounded memory.
//!
//! The range is not known beforehand, so the cells start narrow and widen as it grows. Each width is a whole multiple
//! of the one before, so no value ever has to be moved across an edge, and counts stay exact.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros,
    time::{DAY, HOUR, MINUTE, SECOND},
};

/// The widths of cells of time from a second up. Below and beyond these, they go by tens.
const TIME_WIDTHS: [Micros; 9] =
    [SECOND, 5 * SECOND, 30 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE, HOUR, 6 * HOUR, DAY];
/// The widths of bins of time that are not 1, 2 or 5 times a cell, but that people count in.
const OTHER_TIME_STEPS: [Micros; 5] = [15 * SECOND, 15 * MINUTE, 3 * HOUR, 12 * HOUR, 7 * DAY];
/// A float tells apart the cells that are at most this far from zero.
const FURTHEST_CELL: f64 = 4e15;

/// The widths that cells may have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ladder {
    Numbers,
    WholeNumbers,
    Times,
    /// This length of time, doubled as often as the range demands.
    Every(Micros),
}

impl Ladder {
    fn width(self, level: i32) -> f64 {
        let tens = |level: i32| libm::pow(10.0, f64::from(level));
        let last = TIME_WIDTHS.len() as i32 + 5;
        match self {
            Ladder::Times if level > last => DAY as f64 * tens(level - last),
            Ladder::Times if level >= 6 => TIME_WIDTHS[level as usize - 6] as f64,
            Ladder::Every(length) => libm::ldexp(length as f64, level),
            _ => tens(level),
        }
    }
}

/// The width of a bin, and where its edges lie.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BinWidth {
    /// The width is this fraction. Dividing last makes the third edge of tenths 0.3, and not 0.30000000000000004.
    times: f64,
    over: f64,
}

impl BinWidth {
    fn of(ladder: Ladder, level: i32) -> BinWidth {
        match level {
            ..0 => BinWidth { times: 1.0, over: ladder.width(-level) },
            _ => BinWidth { times: ladder.width(level), over: 1.0 },
        }
    }

    pub fn length(self) -> f64 {
        self.times / self.over
    }

    /// Where the bin of this number begins.
    pub fn edge(self, bin: i64) -> f64 {
        bin as f64 * self.times / self.over
    }

    #[inline]
    fn bin_of(self, x: f64) -> f64 {
        let place = x * self.over / self.times;
        let nearest = place.round();
        if (place - nearest).abs() > 1e-3 && place.abs() < 1e11 {
            return place.floor();
        }
        nearest - f64::from(x < nearest * self.times / self.over)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bins<T> {
    ladder: Ladder,
    level: i32,
    width: BinWidth,
    /// The number of the first cell, counted from zero on the axis.
    first: i64,
    cells: VecDeque<T>,
    most_cells: usize,
}

impl<T: Default + Clone> Bins<T> {
    pub fn new(ladder: Ladder, most_cells: usize) -> Bins<T> {
        let level = if ladder == Ladder::Numbers { -22 } else { 0 };
        Bins { ladder, level, width: BinWidth::of(ladder, level), first: 0, cells: VecDeque::new(), most_cells }
    }

    /// The cell of `x`, which must be finite. `merge` adds a cell to its neighbour when cells have to widen.
    #[inline]
    pub fn at(&mut self, x: f64, merge: impl Fn(&mut T, &T)) -> &mut T {
        loop {
            let cell = self.width.bin_of(x);
            let index = cell - self.first as f64;
            if (0.0..self.cells.len() as f64).contains(&index) {
                return &mut self.cells[index as usize];
            }
            self.reach(cell, &merge);
        }
    }

    #[cold]
    fn reach(&mut self, cell: f64, merge: &impl Fn(&mut T, &T)) {
        let last = self.first + self.cells.len() as i64 - 1;
        let span = if self.cells.is_empty() { 0.0 } else { cell.max(last as f64) - cell.min(self.first as f64) };
        if cell.abs() < FURTHEST_CELL && span < self.most_cells as f64 {
            let cell = cell as i64;
            if self.cells.is_empty() {
                self.first = cell;
            }
            (cell..self.first).for_each(|_| self.cells.push_front(T::default()));
            self.first = self.first.min(cell);
            let length = self.cells.len().max((cell - self.first + 1) as usize);
            return self.cells.resize(length, T::default());
        }
        let factor = (self.ladder.width(self.level + 1) / self.ladder.width(self.level)).round() as i64;
        let merged = self.merged(factor, merge);
        self.first = self.first.div_euclid(factor);
        self.cells = merged.into_values().collect();
        self.level += 1;
        self.width = BinWidth::of(self.ladder, self.level);
    }

    fn merged(&self, factor: i64, merge: &impl Fn(&mut T, &T)) -> BTreeMap<i64, T> {
        let mut merged = BTreeMap::<i64, T>::new();
        for (number, cell) in (self.first..).zip(&self.cells) {
            merge(merged.entry(number.div_euclid(factor)).or_default(), cell);
        }
        merged
    }

    /// Every bin from the lowest value to the highest, by its number. They are as narrow as leaves about `most` bins,
    /// but no narrower than the beat of the cells that are `in_use`, so that hourly results aren't drawn as spikes.
    pub fn rounded(
        &self,
        most: usize,
        in_use: impl Fn(&T) -> bool,
        merge: impl Fn(&mut T, &T),
    ) -> (BinWidth, BTreeMap<i64, T>) {
        let used: Vec<usize> = (0..self.cells.len()).filter(|cell| in_use(&self.cells[*cell])).collect();
        let beat = used.windows(2).map(|pair| pair[1] - pair[0]).min().filter(|_| self.ladder == Ladder::Times);
        let least = self.cells.len().div_ceil(most.max(1)).max(beat.unwrap_or(1)) as i64;
        let factor = match self.ladder {
            Ladder::Every(_) => 1,
            _ => self.round_factors().filter(|factor| *factor >= least).min().unwrap_or(least),
        };
        (BinWidth { times: self.width.times * factor as f64, ..self.width }, self.merged(factor, &merge))
    }

    /// The numbers of cells that make a bin of a round width.
    fn round_factors(&self) -> impl Iterator<Item = i64> {
        let is_time = self.ladder == Ladder::Times;
        let widths = (self.level..self.level + 12).map(|level| self.ladder.width(level));
        let multiples = widths.flat_map(|width| [width, 2.0 * width, 5.0 * width]);
        // A bin of five hours would begin at another time each day.
        let fits_a_day = move |width: &f64| !is_time || DAY as f64 % width == 0.0 || width % DAY as f64 == 0.0;
        let others = OTHER_TIME_STEPS.into_iter().filter(move |_| is_time).map(|step| step as f64);
        let factors = multiples.chain(others).filter(fits_a_day).map(|width| width / self.width.length());
        let is_odd_time =
            move |factor: &f64| is_time && [25e6, 150e6, 15e8, 9e9].contains(&(factor * self.width.times));
        let whole = factors.filter(move |factor| (factor - factor.round()).abs() < 1e-6 && !is_odd_time(factor));
        whole.map(|factor| factor.round() as i64).filter(|factor| *factor > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bin_holds_exactly_the_values_between_its_edges() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..200 {
            let ladder = [Ladder::Numbers, Ladder::WholeNumbers, Ladder::Times, Ladder::Every(7)][round % 4];
            let reach = 10_i64.pow(random.u32(0..14));
            let scale = if ladder == Ladder::Numbers { 10_f64.powi(random.i32(0..5)) } else { 1.0 };
            let values: Vec<f64> = (0..200).map(|_| random.i64(-reach..=3 * reach) as f64 / scale).collect();
            let add = |sum: &mut usize, more: &usize| *sum += more;
            let mut bins = Bins::new(ladder, 300);
            values.iter().for_each(|value| *bins.at(*value, add) += 1);
            let (width, counts) = bins.rounded(20, |count| *count > 0, add);
            assert_eq!(counts.values().sum::<usize>(), values.len());
            for (bin, count) in counts {
                let range = width.edge(bin)..width.edge(bin + 1);
                assert_eq!(values.iter().filter(|value| range.contains(value)).count(), count, "{ladder:?} {range:?}");
            }
        }
    }
}
