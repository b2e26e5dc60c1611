//! Gives a source's events their doubts.

use std::sync::Arc;

use arrow_array::Array;
use serde::{Deserialize, Serialize};
use weir_core::{
    chance::{Chain, Chance, Distribution, Doubt, Noise, Subject, Variable, format_probability},
    event::{Batch, Column, GroupKey, GroupKeys, Key, KeyMap, Micros, Moment, Value},
    expr::{Evaluated, EventExpr, quoted},
};
use weir_node::state::Timers;

/// Alternatives may miss a total of 1 by this much.
const ROUNDING: f64 = 1e-9;

/// A source's settings about uncertainty, checked.
pub struct Marking {
    pub probability: Option<EventExpr>,
    pub dependence: Dependence,
    pub related_within: Option<Micros>,
    pub noise: Vec<NoisyField>,
    pub time_error: Option<Micros>,
}

pub enum Dependence {
    None,
    Alternatives(EventExpr),
    /// A Markov chain for each key, with the fields that make the key.
    Markov(Vec<EventExpr>, Strength),
}

pub enum Strength {
    Given(EventExpr),
    Persistence(f64),
}

pub struct NoisyField {
    pub index: usize,
    pub name: Arc<str>,
    pub shape: Distribution,
    pub scale: f64,
}

/// What earlier events mean for later ones.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// What is known of each key, with the time of its latest event.
    related: KeyMap<(Micros, Related)>,
    /// A timer for each key, if keys expire.
    lapses: Timers<GroupKey>,
}

#[derive(Serialize, Deserialize)]
enum Related {
    /// The variable of some alternatives, and how much of its range they have taken.
    Alternatives(Variable, f64),
    Chain(Chain),
}

/// What was computed over the columns of one batch.
pub struct Columns<'a> {
    batch: &'a Batch,
    probabilities: Option<Evaluated>,
    given: Option<Evaluated>,
    related_by: Vec<Column>,
    keys: GroupKeys,
}

impl Marking {
    /// The batch with its doubts, if its events are independent, exact, and have a probability each.
    pub fn mark_simply(&self, batch: &Batch) -> Option<Batch> {
        if !matches!(self.dependence, Dependence::None) || !self.noise.is_empty() || self.time_error.is_some() {
            return None;
        }
        let Column::Float(each) = self.probability.as_ref()?.evaluate(batch).column else { return None };
        let are_right = each.null_count() == 0 && each.values().iter().all(|one| (0.0..=1.0).contains(one));
        are_right.then(|| batch.clone().with_probabilities(each.values().clone()))
    }

    pub fn columns<'a>(&self, batch: &'a Batch) -> Columns<'a> {
        let (by, given) = match &self.dependence {
            Dependence::None => (&[][..], None),
            Dependence::Alternatives(field) => (std::slice::from_ref(field), None),
            Dependence::Markov(by, Strength::Given(given)) => (&by[..], Some(given.evaluate(batch))),
            Dependence::Markov(by, Strength::Persistence(_)) => (&by[..], None),
        };
        let related_by: Vec<Column> = by.iter().map(|field| field.evaluate(batch).column).collect();
        let probabilities = self.probability.as_ref().map(|probability| probability.evaluate(batch));
        Columns { batch, probabilities, given, keys: GroupKeys::of(&related_by, batch.len()), related_by }
    }

    /// Events must come in key order. One that is wrong leaves no trace in the memory.
    pub fn doubt(&self, memory: &mut Memory, columns: &Columns<'_>, row: usize) -> Result<Doubt, String> {
        let key = columns.batch.keys()[row];
        let mut noises = Vec::new();
        for NoisyField { index, name, shape, scale } in &self.noise {
            match columns.batch.column(*index).get(row) {
                Value::Null => {}
                reading if reading.as_f64().is_none() => {
                    return Err(format!("noise: {name} is {}, not a number", quoted(&reading)));
                }
                _ => noises.push((
                    Some(name.clone()),
                    Noise::new(key.variable(Subject::Field(*index as u16)), *shape, *scale),
                )),
            }
        }
        noises.extend(
            self.time_error
                .map(|error| (None, Noise::new(key.variable(Subject::Time), Distribution::Uniform, error as f64))),
        );
        let chance = match &columns.probabilities {
            Some(each) => {
                let probability = share(each, row, "probability")?.ok_or("probability: it is missing")?;
                self.chance(memory, columns, row, probability)?
            }
            None => Chance::CERTAIN,
        };
        Ok(Doubt { chance, noises: noises.into_iter().collect() })
    }

    fn chance(
        &self,
        memory: &mut Memory,
        columns: &Columns<'_>,
        row: usize,
        probability: f64,
    ) -> Result<Chance, String> {
        let key = columns.batch.keys()[row];
        let group = columns.keys.get(row);
        if let Some(within) = self.related_within {
            memory.forget(key.time, within);
        }
        let earlier = memory.related.get(group).map(|(_, related)| related);
        let (chance, related) = match &self.dependence {
            Dependence::Markov(_, strength) => {
                let chain = next_reading(earlier, strength, columns, row, probability)?;
                (chain.chance(), Related::Chain(chain))
            }
            Dependence::Alternatives(_) if !columns.related_by[0].get(row).is_null() => {
                next_alternative(earlier, key, probability).map_err(|total| {
                    let value = quoted(&columns.related_by[0].get(row));
                    format!(
                        "alternatives: with this event, those of {value} would add up to {}",
                        (total * 1e9).round() / 1e9
                    )
                })?
            }
            _ => return Ok(Chance::of(key.variable(Subject::Occurrence), 0.0, probability)),
        };
        if let Some(within) = self.related_within.filter(|_| earlier.is_none()) {
            memory.lapses.set(lapse(key.time, within), GroupKey::from_bytes(group));
        }
        memory.related.insert(group, (key.time, related));
        Ok(chance)
    }
}

fn lapse(latest: Micros, within: Micros) -> Moment {
    Moment::end_of(latest.saturating_add(within))
}

impl Memory {
    fn forget(&mut self, now: Micros, within: Micros) {
        while let Some(key) = self.lapses.pop(Moment::due(now)) {
            match self.related.get(key.bytes()).map(|(latest, _)| lapse(*latest, within)) {
                Some(later) if later > Moment::due(now) => self.lapses.set(later, key),
                _ => _ = self.related.remove(key.bytes()),
            }
        }
    }
}

/// A number from 0 to 1, or null.
fn share(values: &Evaluated, row: usize, setting: &str) -> Result<Option<f64>, String> {
    match values.get(row).map_err(|why| format!("{setting}: {why}"))? {
        Value::Null => Ok(None),
        value => match value.as_f64() {
            Some(share @ 0.0..=1.0) => Ok(Some(share)),
            _ => Err(format!("{setting}: {} is not from 0 to 1", quoted(&value))),
        },
    }
}

/// The error is a total of more than 1.
fn next_alternative(earlier: Option<&Related>, key: Key, probability: f64) -> Result<(Chance, Related), f64> {
    let (variable, taken) = match earlier {
        Some(Related::Alternatives(variable, taken)) => (*variable, *taken),
        _ => (key.variable(Subject::Alternatives), 0.0),
    };
    let length = match taken + probability {
        total if total > 1.0 + ROUNDING => return Err(total),
        total if total > 1.0 - ROUNDING => 1.0 - taken,
        _ => probability,
    };
    Ok((Chance::of(variable, taken, length), Related::Alternatives(variable, taken + length)))
}

fn next_reading(
    earlier: Option<&Related>,
    strength: &Strength,
    columns: &Columns<'_>,
    row: usize,
    probability: f64,
) -> Result<Chain, String> {
    let key = columns.batch.keys()[row];
    let written = columns.given.as_ref().map_or(Ok(None), |given| share(given, row, "markov.given"))?;
    let Some(Related::Chain(chain)) = earlier else { return Ok(Chain::start(key.time, key.tie(), probability)) };
    let bounds = chain.bounds(probability);
    let given = match strength {
        Strength::Given(_) => written.unwrap_or(probability),
        Strength::Persistence(persistence) => probability + persistence * (bounds[1] - probability),
    };
    chain.next(key.time, key.tie(), probability, given).ok_or_else(|| {
        let [least, most] = bounds.map(format_probability);
        let previous = format_probability(chain.probability());
        format!("markov.given: for a probability of {probability} after one of {previous}, it must be from {least} to {most}, not {given}")
    })
}
