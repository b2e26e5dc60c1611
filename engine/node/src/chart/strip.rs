//! A series of any length in a bounded number of buckets along x.
//!
//! A bucket keeps its first, last, lowest and highest point, so a line through the buckets reaches every spike.
//! Points are taken one at a time, so batch cuts cannot matter.

use serde::{Deserialize, Serialize};

use super::{MOST_DETAIL, Point, axis::power};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    cell: f64,
    pub count: u64,
    pub first: Point,
    pub last: Point,
    pub lowest: Point,
    pub highest: Point,
}

impl Bucket {
    #[inline]
    pub fn absorb(&mut self, later: &Bucket) {
        self.count += later.count;
        if later.first.x < self.first.x {
            self.first = later.first;
        }
        if later.last.x >= self.last.x {
            self.last = later.last;
        }
        if later.lowest.y < self.lowest.y {
            self.lowest = later.lowest;
        }
        if later.highest.y > self.highest.y {
            self.highest = later.highest;
        }
    }

    /// Its distinct points, from left to right.
    pub fn points(&self) -> impl Iterator<Item = Point> + use<> {
        let a = self.lowest;
        let b = self.highest;
        let all = if a.x <= b.x { [self.first, a, b, self.last] } else { [self.first, b, a, self.last] };
        (0..all.len()).filter(move |at| *at == 0 || all[*at] != all[at - 1]).map(move |at| all[at])
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Strip {
    /// The buckets, in ascending order of x.
    pub buckets: Vec<Bucket>,
    /// The width of a bucket. It is a power of `growth`, so that old buckets nest in new ones, and zero while each x
    /// has its own bucket.
    pub width: f64,
    growth: f64,
    most_buckets: usize,
}

impl Strip {
    pub fn for_line() -> Strip {
        Strip { buckets: Vec::new(), width: 0.0, growth: 2.0, most_buckets: MOST_DETAIL }
    }

    /// A strip for a histogram. Its buckets nest in bins with round edges, so a bin's count is exact.
    pub fn for_histogram() -> Strip {
        Strip { growth: 10.0, ..Strip::for_line() }
    }

    #[inline]
    pub fn add(&mut self, point: Point) {
        let cell = cell_of(point.x, self.width);
        let bucket = Bucket { cell, count: 1, first: point, last: point, lowest: point, highest: point };
        let at = match self.buckets.last() {
            Some(last) if last.cell == cell => self.buckets.len() - 1,
            Some(last) if last.cell < cell => self.buckets.len(),
            _ => self.buckets.partition_point(|other| other.cell < cell),
        };
        match self.buckets.get_mut(at) {
            Some(found) if found.cell == cell => found.absorb(&bucket),
            _ => self.buckets.insert(at, bucket),
        }
        self.limit_to(self.most_buckets);
    }

    #[inline]
    pub fn limit_to(&mut self, most_buckets: usize) {
        self.most_buckets = most_buckets;
        while self.buckets.len() > most_buckets {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.width = if self.width > 0.0 {
            self.width * self.growth
        } else {
            let gaps = self.buckets.windows(2).map(|pair| pair[1].first.x - pair[0].first.x);
            power(self.growth, gaps.fold(f64::MAX, f64::min))
        };
        self.buckets.iter_mut().for_each(|bucket| bucket.cell = cell_of(bucket.first.x, self.width));
        self.buckets.dedup_by(|later, kept| (later.cell == kept.cell).then(|| kept.absorb(later)).is_some());
    }

    pub fn extent(&self) -> Option<(f64, f64)> {
        Some((self.buckets.first()?.first.x, self.buckets.last()?.last.x))
    }

    /// The buckets that touch a range, merged into at most `columns`, with one more on each side.
    pub fn thinned(&self, (from, to): (f64, f64), columns: f64) -> Vec<Bucket> {
        let start = self.buckets.partition_point(|bucket| bucket.last.x < from).saturating_sub(1);
        let end = (self.buckets.partition_point(|bucket| bucket.first.x <= to) + 1).min(self.buckets.len());
        let column = |bucket: &Bucket| ((bucket.first.x - from) / (to - from) * columns).floor();
        let mut thinned = self.buckets[start..end].to_vec();
        thinned.dedup_by(|later, kept| (column(later) == column(kept)).then(|| kept.absorb(later)).is_some());
        thinned
    }
}

/// Which stretch of this width holds `x`. The nudge keeps 0.3 out of the stretch that ends at 3 × 0.1.
#[inline]
pub fn cell_of(x: f64, width: f64) -> f64 {
    if width > 0.0 { (x / width + 1e-9).floor() } else { x }
}
