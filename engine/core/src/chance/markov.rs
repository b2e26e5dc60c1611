//! Readings whose chance of having happened depends on whether the one before did.
//!
//! With two outcomes, what one reading says about a later one fades by a single factor at each step between them. So a
//! reading carries the running product of those factors, and never the chain's history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Chance, Form, Subject, Variable,
    diagram::{FALSE, Node, TRUE},
    worlds::Worlds,
};

/// Probabilities that should be 0 or 1 may miss by this much.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The `tie` of the order key of the event that this reading belongs to.
    pub tie: u64,
    probability: f64,
    /// The running product, as a fraction and a power of two, since it soon falls below any float.
    carry: (f64, i64),
    pub worlds: Worlds,
}

impl Reading {
    /// The probability that this reading happened, given whether an `earlier` reading of its chain did.
    pub fn given(&self, earlier: &Reading, has_happened: bool) -> f64 {
        let exponent = (self.carry.1 - earlier.carry.1).clamp(-2000, 2) as i32;
        let carried = libm::ldexp(self.carry.0 / earlier.carry.0, exponent);
        snapped(self.probability + (f64::from(has_happened) - earlier.probability) * carried, 1e-14)
    }
}

fn snapped(probability: f64, margin: f64) -> f64 {
    if probability < margin || probability > 1.0 - margin { probability.round().abs() } else { probability }
}

/// The latest reading of one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chain {
    variable: Variable,
    reading: Arc<Reading>,
}

impl Chain {
    /// Starts a chain at the event whose order key has this `time` and `tie`.
    pub fn start(time: i64, tie: u64, probability: f64) -> Chain {
        let variable = Variable::new(time, tie, Subject::Chain);
        let worlds = Worlds::below(variable, probability);
        Chain { variable, reading: Arc::new(Reading { tie, probability, carry: (1.0, 0), worlds }) }
    }

    pub fn probability(&self) -> f64 {
        self.reading.probability
    }

    /// The bounds on the probability that the next reading happened given that the latest one did, when the next
    /// reading's own probability is `probability`.
    pub fn bounds(&self, probability: f64) -> [f64; 2] {
        match self.probability() {
            0.0 => [0.0, 1.0],
            previous => [((probability + previous - 1.0) / previous).max(0.0), (probability / previous).min(1.0)],
        }
    }

    /// Extends the chain by an event whose probability is `given` if the latest reading happened. It returns `None` if
    /// `given` is outside [`Chain::bounds`].
    pub fn next(&self, time: i64, tie: u64, probability: f64, given: f64) -> Option<Chain> {
        let [least, most] = self.bounds(probability);
        let previous = self.probability();
        if given < least - ROUNDING || given > most + ROUNDING {
            return None;
        }
        let given = given.max(least).min(most);
        let is_open = |probability: f64| probability > 0.0 && probability < 1.0;
        let place = self.variable.place.checked_add(1);
        let Some(place) = place.filter(|_| is_open(previous) && is_open(probability) && given != probability) else {
            return Some(Chain::start(time, tie, probability));
        };
        let variable = Variable { place, ..self.variable };
        let otherwise = (probability - given * previous) / (1.0 - previous);
        let [after_one, after_none] = [given, otherwise].map(|cut| Worlds::below(variable, cut));
        let worlds = self.reading.worlds.clone().choose(&after_one, &after_none);
        let (fraction, exponent) = libm::frexp(self.reading.carry.0 * (given - probability) / (1.0 - previous));
        let carry = (fraction, self.reading.carry.1 + i64::from(exponent));
        Some(Chain { variable, reading: Arc::new(Reading { tie, probability, carry, worlds }) })
    }

    /// The chance that the chain's latest reading happened.
    pub fn chance(&self) -> Chance {
        let cut = self.probability();
        let reading = Some(self.reading.clone());
        if cut >= 1.0 {
            return Chance::CERTAIN;
        }
        let node = Node { variable: self.variable, cut, reading, below: TRUE, above: FALSE };
        Chance::checked(cut, Form::Diagram([node].into()))
    }
}
