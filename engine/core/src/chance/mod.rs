//! In which of the possible worlds something is true, and how probable that is.
//!
//! Whatever is uncertain goes back to independent [`Variable`]s, each a number drawn evenly from 0 to 1. An event
//! with probability 0.6 happened if its number is below 0.6, alternatives share out the range of one number, and a
//! reading's error is that quantile of its distribution. A [`Chance`] is a formula over such tests, so an event that
//! reaches a result twice counts once.
//!
//! A formula is a decision diagram while it is small, and beyond that its truth in a fixed sample of worlds.

mod diagram;
mod factors;
mod markov;
mod noise;
mod shown;
#[cfg(test)]
mod tests;
mod variable;
mod worlds;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::{
    diagram::{Connective, Node, Nodes},
    worlds::Worlds,
};
pub use self::{
    factors::{Factor, Requirement},
    markov::Chain,
    noise::{Distribution, Noise, Noises},
    shown::{Probability, format_probability},
    variable::{Subject, Variable},
    worlds::WORLDS,
};

/// A diagram with more nodes than this is replaced by a sample.
const MOST_NODES: usize = 256;
/// A sample remembers this many separate stretches of variables.
const MOST_SPANS: usize = 16;

/// A formula over variables, and its probability.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chance {
    probability: f64,
    form: Form,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Form {
    Always,
    Never,
    /// The variable is at least the first number and below the second. This takes no allocation.
    Range(Variable, f64, f64),
    Diagram(Arc<[Node]>),
    Sampled(Arc<Sample>),
}

/// The variables that a formula may depend on, as ascending ranges from a first variable to a last.
type Support = SmallVec<[(Variable, Variable); 4]>;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    worlds: Worlds,
    support: Support,
    /// Whether the probability is exact although the formula is sampled, because it was built from parts that were
    /// independent or mutually exclusive.
    is_exact: bool,
}

/// All that is uncertain about one event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    /// The chance that the event happened.
    pub chance: Chance,
    pub noises: Noises,
}

impl From<Chance> for Doubt {
    fn from(chance: Chance) -> Doubt {
        Doubt { chance, noises: Noises::default() }
    }
}

impl Default for Chance {
    fn default() -> Chance {
        Chance::CERTAIN
    }
}

impl From<bool> for Chance {
    fn from(is_true: bool) -> Chance {
        if is_true { Chance::CERTAIN } else { Chance::IMPOSSIBLE }
    }
}

impl Chance {
    pub const CERTAIN: Chance = Chance { probability: 1.0, form: Form::Always };
    pub const IMPOSSIBLE: Chance = Chance { probability: 0.0, form: Form::Never };

    /// The chance that `variable` lies between `from` and `from + length`.
    #[inline]
    pub fn of(variable: Variable, from: f64, length: f64) -> Chance {
        match length {
            ..=0.0 => Chance::IMPOSSIBLE,
            1.0.. => Chance::CERTAIN,
            _ => Chance { probability: length, form: Form::Range(variable, from, (from + length).min(1.0)) },
        }
    }

    #[inline]
    pub fn probability(&self) -> f64 {
        self.probability
    }

    #[inline]
    pub fn is_certain(&self) -> bool {
        matches!(self.form, Form::Always)
    }

    #[inline]
    pub fn is_impossible(&self) -> bool {
        matches!(self.form, Form::Never)
    }

    /// Whether the probability is the share of sampled worlds.
    pub fn is_estimate(&self) -> bool {
        matches!(&self.form, Form::Sampled(sample) if !sample.is_exact)
    }

    /// Wilson's 95% confidence interval for an estimate; the probability twice if it is exact.
    pub fn interval(&self) -> [f64; 2] {
        const Z: f64 = 1.959_963_984_540_054;
        let share = self.probability;
        let count = WORLDS as f64;
        if !self.is_estimate() {
            return [share; 2];
        }
        let reach = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
        [-reach, reach].map(|reach| ((share + Z * Z / (2.0 * count) + reach) / (1.0 + Z * Z / count)).clamp(0.0, 1.0))
    }

    pub fn not(&self) -> Chance {
        let form = match &self.form {
            Form::Always => Form::Never,
            Form::Never => Form::Always,
            Form::Range(variable, 0.0, to) => Form::Range(*variable, *to, 1.0),
            Form::Range(variable, from, 1.0) => Form::Range(*variable, 0.0, *from),
            Form::Range(..) | Form::Diagram(_) => {
                Form::Diagram(self.nodes().expect("it is no sample").iter().map(Node::negated).collect())
            }
            Form::Sampled(sample) => {
                let exact = sample.is_exact.then_some(1.0 - self.probability);
                return Chance::sampled(sample.worlds.not(), sample.support.clone(), exact);
            }
        };
        Chance::checked(1.0 - self.probability, form)
    }

    #[inline]
    pub fn and(&self, other: &Chance) -> Chance {
        match (&self.form, &other.form) {
            (Form::Always, _) | (_, Form::Never) => other.clone(),
            (_, Form::Always) | (Form::Never, _) => self.clone(),
            _ => self.join(Connective::And, other, None),
        }
    }

    pub fn or(&self, other: &Chance) -> Chance {
        self.or_knowing(other, None)
    }

    /// The same as [`Self::or`], for two chances that are never true together, so that their probabilities add up.
    pub fn or_else(&self, other: &Chance) -> Chance {
        self.or_knowing(other, Some(self.probability + other.probability))
    }

    /// The same as [`Self::and`], for an `other` that shares no variable with this chance, so that their probabilities
    /// multiply.
    pub fn and_independently(&self, other: &Chance) -> Chance {
        match self.form {
            Form::Sampled(_) if !other.is_certain() => {
                self.join(Connective::And, other, Some(self.probability * other.probability))
            }
            _ => self.and(other),
        }
    }

    /// The same formula, judged by the sampled worlds alone. It is impossible if it holds in none.
    pub fn estimated(&self) -> Chance {
        match self.form {
            Form::Always | Form::Never => self.clone(),
            _ => Chance::sampled(self.worlds(), self.support(), None),
        }
    }

    fn or_knowing(&self, other: &Chance, known: Option<f64>) -> Chance {
        match (&self.form, &other.form) {
            (Form::Never, _) | (_, Form::Always) => other.clone(),
            (_, Form::Never) | (Form::Always, _) => self.clone(),
            _ => self.join(Connective::Or, other, known),
        }
    }

    /// `known` is the result's probability, if the caller can tell it from those of the two.
    fn join(&self, connective: Connective, other: &Chance, known: Option<f64>) -> Chance {
        let if_independent = connective.of_independent(self.probability, other.probability);
        if let Some((own, others)) = self.nodes().zip(other.nodes()) {
            if let Some(nodes) = diagram::concatenate(connective, &own, &others) {
                return Chance::of_diagram(nodes, if_independent);
            }
            match diagram::apply(connective, &own, &others) {
                Some(Ok(nodes)) => return Chance::of_diagram(nodes.clone(), diagram::probability(&nodes)),
                Some(Err(truth)) => return truth.into(),
                None => {}
            }
        }
        let mut support: Support = self.support().into_iter().chain(other.support()).collect();
        support.sort_unstable();
        let are_independent = support.windows(2).all(|pair| pair[0].1 < pair[1].0);
        let exact = known.or(are_independent.then_some(if_independent));
        let exact = exact.filter(|_| !self.is_estimate() && !other.is_estimate());
        Chance::sampled(self.worlds().joined(connective, &other.worlds()), support, exact)
    }

    fn of_diagram(nodes: Arc<[Node]>, probability: f64) -> Chance {
        if nodes.len() > MOST_NODES {
            return Chance::sampled(diagram::worlds(&nodes), diagram::support(&nodes), Some(probability));
        }
        Chance::checked(probability, Form::Diagram(nodes))
    }

    /// `support` is sorted, and may overlap.
    fn sampled(worlds: Worlds, mut support: Support, exact: Option<f64>) -> Chance {
        let is_crowded = support.len() > MOST_SPANS;
        support.dedup_by(|later, earlier| {
            let merges = is_crowded || later.0 <= earlier.1;
            if merges {
                earlier.1 = earlier.1.max(later.1);
            }
            merges
        });
        let probability = exact.unwrap_or_else(|| worlds.share());
        Chance::checked(probability, Form::Sampled(Arc::new(Sample { worlds, support, is_exact: exact.is_some() })))
    }

    #[inline]
    fn checked(probability: f64, form: Form) -> Chance {
        if probability > 0.0 { Chance { probability: probability.min(1.0), form } } else { Chance::IMPOSSIBLE }
    }

    #[inline]
    fn nodes(&self) -> Option<Nodes<'_>> {
        match &self.form {
            Form::Range(variable, from, to) => Some(Nodes::of_range(*variable, *from, *to)),
            Form::Diagram(nodes) => Some(Nodes::Shared(nodes)),
            _ => None,
        }
    }

    fn worlds(&self) -> Worlds {
        match (&self.form, self.nodes()) {
            (Form::Sampled(sample), _) => sample.worlds.clone(),
            (_, Some(nodes)) => diagram::worlds(&nodes),
            _ => Worlds::all_or_none(self.is_certain()),
        }
    }

    fn support(&self) -> Support {
        match &self.form {
            Form::Sampled(sample) => sample.support.clone(),
            _ => self.nodes().map(|nodes| diagram::support(&nodes)).unwrap_or_default(),
        }
    }
}

/// Whether a probability meets a threshold. A probability that misses the threshold only by rounding counts as meeting
/// it.
#[inline]
pub fn reaches(probability: f64, least: f64) -> bool {
    probability > 0.0 && probability >= least * (1.0 - 1e-12)
}
