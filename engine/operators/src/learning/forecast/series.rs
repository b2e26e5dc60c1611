//! Turns a key's events into the steps of a series, and gathers what Holt-Winters needs to begin.

use serde::{Deserialize, Serialize};
use weir_core::{event::Micros, expr::aggregate::Moments};
use weir_node::{
    Build,
    setting::{Duration, Extent},
};

use super::holt_winters::{HoltWinters, Rates};

/// The minutes of a week.
const MOST_STEPS: u64 = 10_080;
/// A season is cut no finer than this unless `step` says so: a week in steps of five minutes.
const MOST_INFERRED_STEPS: f64 = 2016.0;
/// The step is the median of this many gaps between events.
const GAPS_TIMED: usize = 9;

/// How a node's series are smoothed.
pub struct Smoothing {
    pub rates: Vec<Rates>,
    season: Option<Extent>,
    step: Option<Micros>,
    /// Whether steps are stretches of time, rather than events.
    is_timed: bool,
}

impl Smoothing {
    /// A step per event, and no season.
    pub fn plain(rates: Vec<Rates>) -> Smoothing {
        Smoothing { rates, season: None, step: None, is_timed: false }
    }

    /// Checks the settings `season` and `step`.
    pub fn new(
        rates: Vec<Rates>,
        season: Option<Extent>,
        step: Option<Duration>,
        needs_time: bool,
        cx: &mut Build<'_>,
    ) -> Option<Smoothing> {
        let step = match step {
            Some(step) => Some(cx.positive("step", step)?),
            None => None,
        };
        let steps = match (season, step) {
            (Some(Extent::Events(count)), _) => Some(count),
            (Some(Extent::Time(length)), Some(step)) => Some((length / step) as u64),
            _ => None,
        };
        if let Some(steps) = steps.filter(|steps| !(2..=MOST_STEPS).contains(steps)) {
            cx.error("season", format!("a season must have from 2 to {MOST_STEPS} steps, not {steps}"));
            return None;
        }
        let is_timed = needs_time || step.is_some() || matches!(season, Some(Extent::Time(_)));
        Some(Smoothing { rates, season, step, is_timed })
    }

    pub fn has_season(&self) -> bool {
        self.season.is_some()
    }

    /// A season of time is cut into a whole number of steps, so that they never slip against it.
    fn grid(&self, origin: Micros, step: Option<Micros>) -> Grid {
        let (step, season) = match (self.season, step) {
            (Some(Extent::Time(length)), Some(step)) => {
                let most = if self.step.is_some() { f64::MAX } else { MOST_INFERRED_STEPS };
                let steps = (length as f64 / step as f64).round().clamp(2.0, most);
                (Some(length as f64 / steps), steps as usize)
            }
            (Some(Extent::Events(count)), _) => (step.map(|step| step as f64), count as usize),
            _ => (step.map(|step| step as f64), 0),
        };
        Grid { origin, step, season, events: 0 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Grid {
    origin: Micros,
    /// `None` if each event is a step.
    step: Option<f64>,
    /// The length of a season in steps, or 0 if there is no season.
    season: usize,
    events: i64,
}

impl Grid {
    /// The nearest step, so that events a little early or late keep their place.
    fn position(&self, time: Micros) -> i64 {
        self.step.map_or(self.events, |step| ((time - self.origin) as f64 / step).round() as i64)
    }
}

/// One key's series.
#[derive(Default, Serialize, Deserialize)]
pub struct Series(Stage);

#[derive(Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    Empty,
    /// The first instants and their values, until the step is known.
    Timing(Vec<(Micros, Moments)>),
    /// The values of each step of the first two seasons.
    Gathering(Grid, Vec<Moments>),
    Running(Grid, HoltWinters),
}

impl Series {
    /// The smoothed series once it has begun, and the position of an event at `time`.
    pub fn at(&self, time: Micros) -> Option<(&HoltWinters, i64)> {
        let Stage::Running(grid, smoothed) = &self.0 else { return None };
        Some((smoothed, grid.position(time)))
    }

    pub fn smoothed(&self) -> Option<&HoltWinters> {
        if let Stage::Running(_, smoothed) = &self.0 { Some(smoothed) } else { None }
    }

    /// The length of a step, if it is one of time and is known.
    pub fn step(&self) -> Option<f64> {
        if let Stage::Gathering(grid, _) | Stage::Running(grid, _) = &self.0 { grid.step } else { None }
    }

    pub fn learn(&mut self, plan: &Smoothing, time: Micros, value: f64) {
        match &mut self.0 {
            Stage::Empty => {
                let is_step_known = plan.step.is_some() || !plan.is_timed;
                self.0 = match is_step_known {
                    true => Stage::Gathering(plan.grid(time, plan.step), Vec::new()),
                    false => Stage::Timing(Vec::new()),
                };
                self.learn(plan, time, value);
            }
            Stage::Timing(instants) => {
                if instants.last().is_none_or(|(last, _)| *last < time) {
                    instants.push((time, Moments::default()));
                }
                instants.last_mut().into_iter().for_each(|(_, values)| values.add(value));
                if instants.len() > GAPS_TIMED {
                    let instants = std::mem::take(instants);
                    let mut gaps: Vec<Micros> = instants.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
                    gaps.sort_unstable();
                    self.0 = Stage::Gathering(plan.grid(instants[0].0, Some(gaps[GAPS_TIMED / 2])), Vec::new());
                    instants.iter().for_each(|(time, values)| self.learn(plan, *time, values.mean()));
                }
            }
            Stage::Gathering(grid, _) if grid.season == 0 => {
                let smoothed = HoltWinters::from_value(&plan.rates, grid.position(time), value);
                self.0 = Stage::Running(Grid { events: 1, ..*grid }, smoothed);
            }
            Stage::Gathering(grid, steps) => {
                let position = grid.position(time) as usize;
                let wanted = 2 * grid.season;
                steps.resize(wanted.min(position + 1), Moments::default());
                if position < wanted {
                    steps[position].add(value);
                    grid.events += 1;
                }
                if steps.len() == wanted {
                    let values: Vec<_> = steps.iter().map(|step| (step.count() > 0.0).then(|| step.mean())).collect();
                    self.0 = Stage::Running(*grid, HoltWinters::from_seasons(&plan.rates, &values));
                    if position >= wanted {
                        self.learn(plan, time, value);
                    }
                }
            }
            Stage::Running(grid, smoothed) => {
                let is_stable = smoothed.learn(&plan.rates, grid.position(time), value);
                grid.events += 1;
                if !is_stable {
                    self.0 = Stage::Empty;
                }
            }
        }
    }

    /// An event without a value still takes its step, so that a season of events stays in phase.
    pub fn pass_over(&mut self) {
        if let Stage::Gathering(grid, _) | Stage::Running(grid, _) = &mut self.0 {
            grid.events += 1;
        }
    }

    /// See [`HoltWinters::doubt`].
    pub fn doubt(&mut self, plan: &Smoothing, time: Micros, value: f64, limit: f64) {
        if let Stage::Running(grid, smoothed) = &mut self.0 {
            smoothed.doubt(&plan.rates, grid.position(time), value, limit);
            grid.events += 1;
        }
    }
}
