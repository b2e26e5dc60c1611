//! Holt-Winters smoothing of a level, a trend and a season.
//!
//! Several choices of rates run side by side, and the one that has lately missed least speaks.

use serde::{Deserialize, Serialize};

/// About how many of the latest misses a mean of misses covers.
const MEMORY: u64 = 200;
/// One miss counts for at most this many typical ones, so that a spike doesn't hide the next.
const WORST_MISS: f64 = 6.0;
/// After this many misses in a row beyond that, or among the first this many, the typical miss is what is wrong.
const PATIENCE: u64 = 10;
/// Differences below this share of the values' size come from rounding.
pub const ROUNDING: f64 = 1e-12;
/// Some rates are unstable with long seasons. A mean squared miss beyond this is about to overflow.
const DIVERGED: f64 = 1e250;

/// How quickly the level, the trend and the season follow the values, each from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    alpha: f64,
    beta: f64,
    gamma: f64,
}

impl Rates {
    /// The choices that leave the given rates as they are.
    pub fn choices(alpha: Option<f64>, beta: Option<f64>, gamma: Option<f64>) -> Vec<Rates> {
        let alphas = alpha.map_or(vec![0.05, 0.2, 0.5, 0.9], |alpha| vec![alpha]);
        let betas = beta.map_or(vec![0.01, 0.2], |beta| vec![beta]);
        let gamma = gamma.unwrap_or(0.2);
        alphas.iter().flat_map(|&alpha| betas.iter().map(move |&beta| Rates { alpha, beta, gamma })).collect()
    }

    /// The shares of a miss that go to the level and the trend at the `n`th value. They begin as those of a
    /// least-squares fit, so that the first value doesn't linger.
    fn gains(self, n: f64) -> (f64, f64) {
        if self.beta == 0.0 {
            return (self.alpha.max(1.0 / n), 0.0);
        }
        let pairs = n * (n + 1.0);
        (self.alpha.max((4.0 * n - 2.0) / pairs), (self.alpha * self.beta).max(6.0 / pairs))
    }

    fn season_gain(self) -> f64 {
        self.gamma * (1.0 - self.alpha)
    }
}

/// The state under one choice of rates.
#[derive(Clone, Serialize, Deserialize)]
struct Track {
    level: f64,
    trend: f64,
    /// What each step of the season adds. Empty without one.
    season: Vec<f64>,
    squared_miss: f64,
}

impl Track {
    fn slot(&self, position: i64) -> Option<usize> {
        position.checked_rem_euclid(self.season.len() as i64).map(|slot| slot as usize)
    }

    fn expect(&self, position: i64, elapsed: f64) -> f64 {
        self.level + elapsed * self.trend + self.slot(position).map_or(0.0, |slot| self.season[slot])
    }
}

/// A series, whose values come at positions that count steps and never fall.
#[derive(Serialize, Deserialize)]
pub struct HoltWinters {
    tracks: Vec<Track>,
    best: usize,
    position: i64,
    values: u64,
    misses: Misses,
}

/// How far the values have been from what was expected.
#[derive(Default, Serialize, Deserialize)]
struct Misses {
    count: u64,
    mean_square: f64,
    value_size: f64,
    wild_in_a_row: u64,
}

impl Misses {
    fn add(&mut self, value: f64, miss: f64) {
        self.wild_in_a_row = if miss.abs() > WORST_MISS * self.typical() { self.wild_in_a_row + 1 } else { 0 };
        self.count += 1;
        let miss = miss.abs().min(self.limit());
        let share = 1.0 / self.count.min(MEMORY) as f64;
        self.mean_square += (miss * miss - self.mean_square) * share;
        self.value_size += (value.abs() - self.value_size) * share;
    }

    /// The most that one miss counts for.
    fn limit(&self) -> f64 {
        let is_trusted = self.count > PATIENCE && self.wild_in_a_row <= PATIENCE && self.mean_square > 0.0;
        if is_trusted { WORST_MISS * self.typical() } else { f64::INFINITY }
    }

    fn typical(&self) -> f64 {
        self.mean_square.sqrt().max(ROUNDING * self.value_size)
    }
}

impl HoltWinters {
    /// Begins a series without a season at its first value.
    pub fn from_value(rates: &[Rates], position: i64, value: f64) -> HoltWinters {
        let track = Track { level: value, trend: 0.0, season: Vec::new(), squared_miss: 0.0 };
        HoltWinters { tracks: vec![track; rates.len()], best: 0, position, values: 1, misses: Misses::default() }
    }

    /// Begins after two whole seasons from position 0. Steps may lack a value, but not all may.
    pub fn from_seasons(rates: &[Rates], values: &[Option<f64>]) -> HoltWinters {
        let length = values.len() / 2;
        let rises = (0..length).filter_map(|step| Some((values[step + length]? - values[step]?) / length as f64));
        let has_trend = rates.iter().any(|rates| rates.beta > 0.0);
        let trend = mean(rises).filter(|_| has_trend).unwrap_or(0.0);
        let last = values.len() - 1;
        let as_if_last = |step: usize| Some(values[step]? + trend * (last - step) as f64);
        let known = (0..length).map(|step| mean([step, step + length].into_iter().filter_map(as_if_last)));
        let mut season = bridge_gaps(&known.collect::<Vec<_>>());
        let level = mean(season.iter().copied()).unwrap_or(0.0);
        season.iter_mut().for_each(|step| *step -= level);
        let tracks = vec![Track { level, trend, season, squared_miss: 0.0 }; rates.len()];
        let values = values.iter().flatten().count() as u64;
        HoltWinters { tracks, best: 0, position: last as i64, values, misses: Misses::default() }
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn expect(&self, position: i64) -> f64 {
        self.tracks[self.best].expect(position, (position - self.position) as f64)
    }

    /// The root mean square of the recent misses, and how many there have been in all.
    pub fn typical_miss(&self) -> (f64, u64) {
        (self.misses.typical(), self.misses.count)
    }

    /// How many times the typical miss a forecast this many steps ahead is expected to miss by.
    pub fn widening(&self, rates: &[Rates], steps: i64) -> f64 {
        let rates = rates[self.best];
        let length = self.tracks[self.best].season.len() as i64;
        let level = rates.alpha;
        let trend = rates.alpha * rates.beta;
        let season = rates.season_gain();
        let h = steps as f64;
        let seasons = (steps - 1).checked_div(length).unwrap_or(0) as f64;
        let by_steps = (h - 1.0) * (level * level + level * trend * h + trend * trend * h * (2.0 * h - 1.0) / 6.0);
        let by_seasons = season * seasons * (2.0 * level + season + trend * length as f64 * (seasons + 1.0));
        (1.0 + by_steps + by_seasons).sqrt()
    }

    /// The level, the trend per step, and the `alpha` and `beta` in use.
    pub fn describe(&self, rates: &[Rates]) -> [f64; 4] {
        let track = &self.tracks[self.best];
        let rates = rates[self.best];
        [track.level, track.trend, rates.alpha, rates.beta]
    }

    /// False if the series has to begin again.
    pub fn learn(&mut self, rates: &[Rates], position: i64, value: f64) -> bool {
        let elapsed = self.advance(position, value);
        self.values += 1;
        let limit = self.misses.limit();
        let share = 1.0 / self.misses.count.clamp(1, MEMORY) as f64;
        for (track, rates) in self.tracks.iter_mut().zip(rates) {
            let miss = value - track.expect(position, elapsed);
            let (level_gain, trend_gain) = rates.gains(self.values as f64);
            track.squared_miss += (miss * miss - track.squared_miss) * share;
            track.level += elapsed * track.trend + level_gain * miss;
            // A jump belongs to the level. In the trend or the season it would linger for long.
            let miss = miss.min(limit).max(-limit);
            if elapsed > 0.0 {
                track.trend += trend_gain * miss / elapsed;
            }
            if let Some(slot) = track.slot(position) {
                track.season[slot] += rates.season_gain() * miss;
            }
        }
        let misses = self.tracks.iter().map(|track| track.squared_miss).enumerate();
        let Some((best, _)) = misses.filter(|(_, miss)| *miss < DIVERGED).min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return false;
        };
        self.best = best;
        for index in 0..self.tracks.len() {
            if self.tracks[index].squared_miss >= DIVERGED {
                self.tracks[index] = self.tracks[best].clone();
            }
        }
        true
    }

    /// Passes over what may be a lone spike. Only the season learns, by a miss of at most `limit`, in case it recurs.
    pub fn doubt(&mut self, rates: &[Rates], position: i64, value: f64, limit: f64) {
        let elapsed = self.advance(position, value);
        for (track, rates) in self.tracks.iter_mut().zip(rates) {
            let miss = value - track.expect(position, elapsed);
            track.level += elapsed * track.trend;
            if let Some(slot) = track.slot(position) {
                track.season[slot] += rates.season_gain() * miss.min(limit).max(-limit);
            }
        }
    }

    /// Notes the miss, and gives the steps since the last value.
    fn advance(&mut self, position: i64, value: f64) -> f64 {
        // One value gives no trend, so the second one's miss says little.
        if self.values > 1 {
            self.misses.add(value, value - self.expect(position));
        }
        (position - std::mem::replace(&mut self.position, position)) as f64
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}

/// Joins the known steps of a cycle by straight lines.
fn bridge_gaps(cycle: &[Option<f64>]) -> Vec<f64> {
    let known: Vec<(usize, f64)> = cycle.iter().enumerate().filter_map(|(at, value)| Some((at, (*value)?))).collect();
    let mut filled = vec![0.0; cycle.len()];
    for (&(from, start), &(to, end)) in known.iter().zip(known.iter().cycle().skip(1)) {
        let span = (to + cycle.len() - from - 1) % cycle.len() + 1;
        (0..span).for_each(|n| filled[(from + n) % cycle.len()] = start + (end - start) * n as f64 / span as f64);
    }
    filled
}
