//! How far a true value may be from its reading.

use std::{
    f64::consts::{SQRT_2, TAU},
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Chance, Form, Support, Variable,
    worlds::{self, LEVEL_BITS, WORLDS, Worlds},
};

/// A tail that is thinner than this counts as impossible, on whichever side it lies.
const THINNEST_TAIL: f64 = 1e-15;
const LEVELS: usize = 1 << LEVEL_BITS;

/// The distribution of an error whose scale is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    Normal,
    /// The error is spread evenly from -1 to 1.
    Uniform,
}

impl Distribution {
    fn share_below(self, error: f64) -> f64 {
        match self {
            Distribution::Normal => libm::erfc(-error / SQRT_2) / 2.0,
            Distribution::Uniform => ((error + 1.0) / 2.0).clamp(0.0, 1.0),
        }
    }

    fn quantile(self, share: f64) -> f64 {
        if self == Distribution::Uniform {
            return 2.0 * share - 1.0;
        }
        let halve = |(low, high): (f64, f64), _| match f64::midpoint(low, high) {
            middle if self.share_below(middle) < share => (middle, high),
            middle => (low, middle),
        };
        (0..56).fold((-9.0, 9.0), halve).0
    }

    /// The integral of the error's quantile function from 0 to `share`.
    fn integral(self, share: f64) -> f64 {
        match self {
            _ if share <= 0.0 || share >= 1.0 => 0.0,
            Distribution::Normal => -libm::exp(-self.quantile(share).powi(2) / 2.0) / TAU.sqrt(),
            Distribution::Uniform => share * share - share,
        }
    }

    /// The error at the midpoint of each level, where a level is one of the equal parts that a variable's range is
    /// sampled in.
    fn by_level(self) -> &'static [f64] {
        fn table(distribution: Distribution) -> Vec<f64> {
            (0..LEVELS).map(|level| distribution.quantile((level as f64 + 0.5) / LEVELS as f64)).collect()
        }
        static NORMAL: LazyLock<Vec<f64>> = LazyLock::new(|| table(Distribution::Normal));
        static UNIFORM: LazyLock<Vec<f64>> = LazyLock::new(|| table(Distribution::Uniform));
        if self == Distribution::Normal { &NORMAL } else { &UNIFORM }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct ErrorTerm {
    variable: Variable,
    distribution: Distribution,
    scale: f64,
}

/// A true value minus its reading: a sum of independent errors, by ascending variable. Empty for an exact value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noise(SmallVec<[ErrorTerm; 1]>);

impl Noise {
    pub fn new(variable: Variable, distribution: Distribution, scale: f64) -> Noise {
        Noise([ErrorTerm { variable, distribution, scale }].into()).times(1.0)
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn times(mut self, factor: f64) -> Noise {
        self.0.iter_mut().for_each(|error| error.scale *= factor);
        self.0.retain(|error| error.scale != 0.0);
        self
    }

    /// Adds a multiple of another. An error that both have stays one error, and may cancel out.
    pub fn plus(mut self, factor: f64, other: &Noise) -> Noise {
        for error in &other.0 {
            match self.0.binary_search_by_key(&error.variable, |own| own.variable) {
                Ok(index) => self.0[index].scale += factor * error.scale,
                Err(index) => self.0.insert(index, ErrorTerm { scale: factor * error.scale, ..*error }),
            }
        }
        self.times(1.0)
    }

    /// The chance that the error is less than `limit`.
    pub fn below(&self, limit: f64) -> Chance {
        if self.is_none() || !limit.is_finite() || self.0.iter().any(|error| !error.scale.is_finite()) {
            return (limit > 0.0).into();
        }
        match (&self.0[..], self.share_below(limit)) {
            (_, Some(..THINNEST_TAIL)) => Chance::IMPOSSIBLE,
            (_, Some(share)) if share > 1.0 - THINNEST_TAIL => Chance::CERTAIN,
            ([only], Some(share)) if only.scale > 0.0 => Chance::of(only.variable, 0.0, share),
            // The cut is computed as it is for the opposite test, so that the two meet exactly.
            ([only], Some(share)) => {
                let cut = only.distribution.share_below(limit / only.scale);
                Chance { probability: share, form: Form::Range(only.variable, cut, 1.0) }
            }
            (_, exact) => {
                let errors = self.in_worlds();
                Chance::sampled(Worlds::of(|world| errors[world] < limit), self.support().collect(), exact)
            }
        }
    }

    /// The chance that the error lies between `low` and `high`.
    pub fn between(&self, low: f64, high: f64) -> Chance {
        let too_low = self.below(low);
        let not_too_high = self.below(high);
        let both = not_too_high.and(&too_low.not());
        match &both.form {
            Form::Sampled(sample) if !too_low.is_estimate() && !not_too_high.is_estimate() => {
                let exact = not_too_high.probability - too_low.probability;
                Chance::sampled(sample.worlds.clone(), sample.support.clone(), Some(exact))
            }
            _ => both,
        }
    }

    /// The probability that the error is below `limit`, if there is a closed formula for it.
    fn share_below(&self, limit: f64) -> Option<f64> {
        let scales = || self.0.iter().map(|error| error.scale.abs());
        let are_all = |distribution| self.0.iter().all(|error| error.distribution == distribution);
        match self.0[..] {
            [only] => Some(only.distribution.share_below(limit / only.scale.abs())),
            _ if are_all(Distribution::Normal) => {
                Some(Distribution::Normal.share_below(limit / scales().fold(0.0, libm::hypot)))
            }
            _ if !are_all(Distribution::Uniform) => None,
            _ if limit.abs() >= scales().sum() => Some(f64::from(limit > 0.0)),
            [a, b] => {
                let narrow = a.scale.abs().min(b.scale.abs());
                let wide = a.scale.abs().max(b.scale.abs());
                let tail = match limit.abs() {
                    away if away <= wide - narrow => (wide - away) / (2.0 * wide),
                    away => (wide + narrow - away).powi(2) / (8.0 * wide * narrow),
                };
                Some(if limit < 0.0 { tail } else { 1.0 - tail })
            }
            _ => None,
        }
    }

    /// The error's value in each sampled world.
    pub fn in_worlds(&self) -> Vec<f64> {
        let mut sums = vec![0.0; WORLDS];
        for ErrorTerm { variable, distribution, scale } in &self.0 {
            let errors = distribution.by_level();
            let levels = worlds::levels(*variable);
            sums.iter_mut().zip(levels).for_each(|(sum, level)| *sum += scale * errors[usize::from(level)]);
        }
        sums
    }

    fn support(&self) -> impl Iterator<Item = (Variable, Variable)> {
        self.0.iter().map(|error| (error.variable, error.variable))
    }

    /// The error's mean over the worlds in which `chance` holds. A reading that passed `x > 50` is likelier too low
    /// than high.
    pub fn mean_given(&self, chance: &Chance) -> f64 {
        let Some(nodes) = chance.nodes() else { return self.sampled_mean_given(chance) };
        let of_error = |ErrorTerm { variable, distribution, scale }: &ErrorTerm| {
            let mut cuts: Vec<f64> =
                nodes.iter().filter(|node| node.variable == *variable).map(|node| node.cut).collect();
            cuts.extend([0.0, 1.0]);
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            let stretches = cuts.windows(2).map(|ends| {
                let stretch = Chance { probability: ends[1] - ends[0], form: Form::Range(*variable, ends[0], ends[1]) };
                match distribution.integral(ends[1]) - distribution.integral(ends[0]) {
                    0.0 => 0.0,
                    integral => integral * chance.and(&stretch).probability / stretch.probability,
                }
            });
            scale * stretches.sum::<f64>() / chance.probability
        };
        self.0.iter().map(of_error).sum()
    }

    fn sampled_mean_given(&self, chance: &Chance) -> f64 {
        let Form::Sampled(sample) = &chance.form else { return 0.0 };
        let matters =
            |error: &&ErrorTerm| sample.support.iter().any(|span| (span.0..=span.1).contains(&error.variable));
        let errors = Noise(self.0.iter().filter(matters).copied().collect()).in_worlds();
        let sum: f64 = (0..WORLDS).filter(|world| sample.worlds.contains(*world)).map(|world| errors[world]).sum();
        sum / (sample.worlds.share() * WORLDS as f64).max(1.0)
    }
}

impl Chance {
    /// Estimates a test on noisy values from its answer in each sampled world.
    pub fn of_worlds<'a>(noises: impl Iterator<Item = &'a Noise>, holds: impl FnMut(usize) -> bool) -> Chance {
        let mut support: Support = noises.flat_map(Noise::support).collect();
        support.sort_unstable();
        Chance::sampled(Worlds::of(holds), support, None)
    }
}

/// The noise of an event's fields by their names, and that of its time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noises(Option<Arc<Vec<Named>>>);

/// The noise of a field with the field's name, or the noise of the event's time with `None`.
type Named = (Option<Arc<str>>, Noise);

impl Noises {
    pub fn none() -> &'static Noises {
        static NONE: Noises = Noises(None);
        &NONE
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn of_field(&self, name: &str) -> Option<&Noise> {
        self.iter().find(|(own, _)| own.as_deref() == Some(name)).map(|(_, noise)| noise)
    }

    /// The noise of the event's time, in microseconds.
    pub fn of_time(&self) -> Option<&Noise> {
        self.iter().find(|(own, _)| own.is_none()).map(|(_, noise)| noise)
    }

    /// The noise of the event's time, and the noise of each field that `stays` accepts.
    pub fn kept(&self, stays: impl Fn(&str) -> bool) -> impl Iterator<Item = Named> {
        self.iter().filter(move |(name, _)| name.as_deref().is_none_or(&stays)).cloned()
    }

    fn iter(&self) -> impl Iterator<Item = &Named> {
        self.0.iter().flat_map(|named| named.iter())
    }
}

impl FromIterator<Named> for Noises {
    fn from_iter<I: IntoIterator<Item = Named>>(named: I) -> Noises {
        let named: Vec<Named> = named.into_iter().filter(|(_, noise)| !noise.is_none()).collect();
        Noises((!named.is_empty()).then(|| Arc::new(named)))
    }
}
