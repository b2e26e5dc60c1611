//! Probabilities for people.

use std::fmt;

use super::Chance;

/// The chance that an uncertain event happened.
#[derive(Clone, Copy, Debug, PartialEq)]
#[warn(missing_docs)]
pub struct Probability {
    /// From 0 to 1.
    pub value: f64,
    /// The 95% confidence interval, if the value was estimated by sampling.
    pub interval: Option<[f64; 2]>,
}

/// A probability is never NaN.
impl Eq for Probability {}

impl From<&Chance> for Probability {
    fn from(chance: &Chance) -> Probability {
        Probability { value: chance.probability(), interval: chance.is_estimate().then(|| chance.interval()) }
    }
}

#[doc(hidden)]
impl Probability {
    /// The heading of the column that shows probabilities in a table.
    pub const COLUMN: &str = "probability()";

    pub fn exact(value: f64) -> Probability {
        Probability { value, interval: None }
    }

    /// An event's JSON object with the probability before its fields, for a table.
    pub fn before_fields(self, object: &str) -> String {
        let ends = self
            .interval
            .into_iter()
            .flat_map(|ends| ["probability_low()", "probability_high()"].into_iter().zip(ends));
        let named = [(Probability::COLUMN, self.value)].into_iter().chain(ends);
        let members: Vec<String> =
            named.map(|(name, value)| format!("\"{name}\":{}", format_probability(value))).collect();
        let fields = object.trim_start().strip_prefix('{').unwrap_or("}").trim_start();
        format!("{{{}{}{fields}", members.join(","), if fields.starts_with('}') { "" } else { "," })
    }
}

/// Writes an exact probability as `0.54`, and an estimate as `about 0.31 (0.296 to 0.324)`.
impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (format_probability(self.value), self.interval.map(|ends| ends.map(format_probability))) {
            (value, Some([low, high])) => write!(f, "about {value} ({low} to {high})"),
            (value, None) => f.write_str(&value),
        }
    }
}

/// Writes a probability with four significant digits. A value below 1 is never rounded up to 1.
pub fn format_probability(probability: f64) -> String {
    let rounded: f64 = format!("{probability:.3e}").parse().unwrap_or(probability);
    match rounded {
        1.0 if probability < 1.0 - 1e-12 => format!("{}", (probability * 1e9).floor() / 1e9),
        _ if rounded < 1e-4 && rounded > 0.0 => format!("{rounded:e}"),
        _ => rounded.to_string(),
    }
}
