//! Half-space trees (Tan, Ting and Liu, 2011): each halves a box around the data again and again, and counts the
//! previous window's events in every part. An event whose part is large and empty is unusual.
//!
//! The trees are grown anew from each window, so fields need no scaling and may wander. A score is given in standard
//! deviations from the scores of that window's own events.

use serde::{Deserialize, Serialize};
use weir_core::expr::Shortfall;
use weir_core::{
    event::{EventRef, Value},
    expr::aggregate::Moments,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::learning::{
    per_key::{Learner, Verdict},
    readings::Observation,
};

pub const SHORTEST_WINDOW: u64 = 30;
const TREES: usize = 25;
const DEEPEST: u32 = 15;
/// A part with no more than one in this many of the window's events isn't halved.
const SMALLEST_PART: usize = 30;
/// The spread of scores, in bits, below which it means nothing. Events that are all alike have none.
const LEAST_SPREAD: f64 = 0.1;

pub struct HalfSpace {
    pub window: usize,
    pub threshold: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Windows {
    /// The numbers of the window that is filling, event after event.
    filling: Vec<f64>,
    held: usize,
    first: Option<EventRef>,
    finished: u64,
    forest: Option<Forest>,
}

#[derive(Serialize, Deserialize)]
struct Forest {
    trees: Vec<Tree>,
    own_emptiness: Moments,
    first: EventRef,
}

#[derive(Serialize, Deserialize)]
struct Tree {
    bounds: Vec<(f64, f64)>,
    /// Each halved part is followed by its lower half.
    parts: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
enum Part {
    Halved { feature: u32, at: f64, upper: u32 },
    Whole { events: u32, depth: u32 },
}

/// Numbers that look random, and are the same on every run.
struct Draws(u64);

impl Draws {
    /// A random number that is at least 0 and less than 1.
    fn share(&mut self) -> f64 {
        self.0 += 1;
        (xxh3_64(&self.0.to_le_bytes()) >> 11) as f64 / (1_u64 << 53) as f64
    }
}

impl Tree {
    fn new(points: &mut [&[f64]], ranges: &[(f64, f64)], draws: &mut Draws) -> Tree {
        let around = |&(least, greatest): &(f64, f64)| {
            let centre = least + (greatest - least) * draws.share();
            // A field that never varied still needs some width, for any other value to fall outside.
            let reach = (2.0 * (centre - least).max(greatest - centre)).max(1e-9 * centre.abs()).max(1e-200);
            (centre - reach, centre + reach)
        };
        let mut bounds: Vec<_> = ranges.iter().map(around).collect();
        let mut tree = Tree { bounds: bounds.clone(), parts: Vec::new() };
        tree.grow(points.len() / SMALLEST_PART, points, &mut bounds, 0, draws);
        tree
    }

    fn grow(&mut self, few: usize, points: &mut [&[f64]], bounds: &mut [(f64, f64)], depth: u32, draws: &mut Draws) {
        let index = self.parts.len();
        self.parts.push(Part::Whole { events: points.len() as u32, depth });
        if points.len() <= few || depth == DEEPEST {
            return;
        }
        let feature = (draws.share() * bounds.len() as f64) as usize;
        let (low, high) = bounds[feature];
        let at = low.midpoint(high);
        let mut below = 0;
        for point in 0..points.len() {
            if points[point][feature] < at {
                points.swap(point, below);
                below += 1;
            }
        }
        bounds[feature] = (low, at);
        self.grow(few, &mut points[..below], bounds, depth + 1, draws);
        self.parts[index] = Part::Halved { feature: feature as u32, at, upper: self.parts.len() as u32 };
        bounds[feature] = (at, high);
        self.grow(few, &mut points[below..], bounds, depth + 1, draws);
        bounds[feature] = (low, high);
    }

    /// The events in a point's part, and how often the box was halved to give that part.
    fn part_of(&self, point: &[f64]) -> (u32, u32) {
        if point.iter().zip(&self.bounds).any(|(value, (low, high))| value < low || value > high) {
            return (0, 0);
        }
        let mut index = 0;
        loop {
            index = match self.parts[index] {
                Part::Halved { feature, at, .. } if point[feature as usize] < at => index + 1,
                Part::Halved { upper, .. } => upper as usize,
                Part::Whole { events, depth } => return (events, depth),
            };
        }
    }
}

impl Forest {
    fn new(numbers: &[f64], features: usize, first: EventRef, mut draws: Draws) -> Forest {
        let mut points: Vec<&[f64]> = numbers.chunks(features).collect();
        let range = |feature: usize| {
            let values = points.iter().map(|point| point[feature]);
            values.fold((f64::MAX, f64::MIN), |(least, greatest), value| (least.min(value), greatest.max(value)))
        };
        let ranges: Vec<_> = (0..features).map(range).collect();
        let trees = (0..TREES).map(|_| Tree::new(&mut points, &ranges, &mut draws)).collect();
        let mut forest = Forest { trees, own_emptiness: Moments::default(), first };
        for point in numbers.chunks(features) {
            let emptiness = forest.emptiness(point, 1);
            forest.own_emptiness.add(emptiness);
        }
        forest
    }

    /// Minus the mean logarithm of the density around a point. `own` is 1 if the point itself was counted.
    fn emptiness(&self, point: &[f64], own: u32) -> f64 {
        let density =
            |(events, depth): (u32, u32)| (f64::from(events.saturating_sub(own)) + 0.5) * f64::from(1 << depth);
        // Each density is below 2^32, so the product fits a float.
        -libm::log2(self.trees.iter().map(|tree| density(tree.part_of(point))).product()) / TREES as f64
    }

    fn spread(&self) -> f64 {
        self.own_emptiness.sample_variance().unwrap_or(0.0).sqrt().max(LEAST_SPREAD)
    }

    fn score(&self, point: &[f64]) -> f64 {
        (self.emptiness(point, 0) - self.own_emptiness.mean()) / self.spread()
    }
}

impl Learner for HalfSpace {
    type Model = Windows;

    const COLUMNS: &'static [&'static str] =
        &["windows learned", "events towards the next", "compared with events since"];

    fn new_model(&self) -> Windows {
        Windows::default()
    }

    fn observe<'m>(&self, windows: &'m mut Windows, event: &Observation<'_>) -> Result<Verdict<'m>, String> {
        let unscored = Verdict::pass([false.into()]).since(Some(event.id));
        let Some(point) = event.numbers()? else { return Ok(unscored.set_aside(event, || event.lack())) };
        let scored = windows.forest.as_ref().map(|forest| (forest.score(&point), forest.first));
        let first = *windows.first.get_or_insert(event.id);
        windows.filling.extend_from_slice(&point);
        windows.held += 1;
        if windows.held == self.window {
            windows.forest = Some(Forest::new(&windows.filling, point.len(), first, Draws(windows.finished << 24)));
            windows.filling.clear();
            windows.held = 0;
            windows.first = None;
            windows.finished += 1;
        }
        let HalfSpace { window, threshold } = self;
        let Some((score, oldest)) = scored else {
            return Ok(unscored.set_aside(event, || format!("not scored: the first {window} events are for learning")));
        };
        let verdict = Verdict::pass([(score > *threshold).into(), score.into()]).since(Some(oldest));
        let why = || {
            let reason = format!(
                "it scores {score:.2} against the previous {window} events; an anomaly is more than {threshold}"
            );
            Shortfall::of_number(reason, score, *threshold)
        };
        Ok(if score > *threshold { verdict } else { verdict.set_aside(event, why) })
    }

    fn rows(&self, windows: &Windows) -> Vec<Vec<Value<'static>>> {
        let since = windows.forest.as_ref().map_or(Value::Null, |forest| Value::Timestamp(forest.first.key.time));
        vec![vec![Value::Int(windows.finished as i64), Value::Int(windows.held as i64), since]]
    }
}
