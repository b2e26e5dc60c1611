//! A scatter of any size as a bounded set of dots: one for each cell of a grid that grows coarser as it fills.
//!
//! A point far from the others has a cell to itself, so outliers stay.

use foldhash::HashSet;

use serde::{Deserialize, Serialize};

use super::{MOST_DETAIL, Point, axis::power, strip::cell_of};

/// About how many cells span the points when the grid is first laid.
const FINEST: f64 = 1024.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cloud {
    dots: Vec<Point>,
    taken: HashSet<[u64; 2]>,
    /// The width and height of a cell. They are zero while each distinct point has its own dot.
    cell: [f64; 2],
    /// The lowest and the highest point, which are kept exactly.
    extremes: Option<[Point; 2]>,
    most_dots: usize,
}

impl Default for Cloud {
    fn default() -> Cloud {
        Cloud { dots: Vec::new(), taken: HashSet::default(), cell: [0.0; 2], extremes: None, most_dots: MOST_DETAIL }
    }
}

impl Cloud {
    #[inline]
    pub fn add(&mut self, point: Point) {
        let [lowest, highest] = self.extremes.get_or_insert([point; 2]);
        if point.y < lowest.y {
            *lowest = point;
        } else if point.y > highest.y {
            *highest = point;
        }
        if self.taken.insert(place(point, self.cell)) {
            self.dots.push(point);
        }
        self.limit_to(self.most_dots);
    }

    #[inline]
    pub fn limit_to(&mut self, most_dots: usize) {
        self.most_dots = most_dots;
        while self.dots.len() > most_dots {
            self.coarsen();
        }
    }

    /// Widens the cells on the axis that has more of them.
    fn coarsen(&mut self) {
        let span = |of: fn(&Point) -> f64| {
            let values = || self.dots.iter().map(of);
            values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
        };
        let spans = [span(|dot| dot.x), span(|dot| dot.y)];
        if self.is_thinned() {
            let fuller = usize::from(spans[1] / self.cell[1] > spans[0] / self.cell[0]);
            self.cell[fuller] *= 2.0;
        } else {
            self.cell = spans.map(|span| power(2.0, span / FINEST));
        }
        self.taken.clear();
        self.dots.retain(|dot| self.taken.insert(place(*dot, self.cell)));
    }

    pub fn is_thinned(&self) -> bool {
        self.cell[0] > 0.0
    }

    pub fn dots(&self) -> impl Iterator<Item = Point> {
        self.dots.iter().chain(self.extremes.iter().flatten().filter(|_| self.is_thinned())).copied()
    }
}

#[inline]
fn place(point: Point, cell: [f64; 2]) -> [u64; 2] {
    [cell_of(point.x, cell[0]).to_bits(), cell_of(point.y, cell[1]).to_bits()]
}
