//! Turns what a search found into results: one for all the worlds in which the very same result appears.

use smallvec::SmallVec;
use weir_core::{
    chance::{Chance, Doubt, Noises, format_probability, reaches},
    event::{GroupKey, Micros, Noisiness, Value},
};
use weir_node::{Cause, Happening, Output};

use super::UncertainPattern;
use crate::pattern::{Found, Reading, matcher::UncertainMatch};

type Values<'a> = SmallVec<[Value<'a>; 8]>;

struct Merged<'a> {
    /// They exclude one another.
    outcomes: SmallVec<[&'a UncertainMatch; 2]>,
    values: Values<'a>,
    noises: Noises,
}

impl UncertainMatch {
    fn reading<'a>(&'a self, now: Micros, chance: Option<&'a Chance>) -> Reading<'a> {
        Reading { key: Some(&self.key), chance, ..Reading::of(&self.binding, now) }
    }

    fn found(&self) -> Found<'_> {
        Found { key: &self.key, binding: &self.binding, key_opened_by: self.key_opened_by }
    }
}

impl UncertainPattern {
    /// `count` is how many results there have been.
    pub(super) fn give(&self, outcomes: &[UncertainMatch], count: &mut u64, out: &mut Output<'_>) {
        for merged in self.merge(outcomes, out) {
            let first = merged.outcomes[0];
            let now = out.time();
            let mut chance =
                merged.outcomes[1..].iter().fold(first.chance.clone(), |all, one| all.or_else(&one.chance));
            if !first.has_expired && self.belief.confidence < 1.0 {
                *count += 1;
                // Each key group counts for itself, so something must tell their results apart.
                let owner = match first.binding.first_event().filter(|_| self.certain.implied_key.is_some()) {
                    Some(event) => event.arrival,
                    None => GroupKey::stable_hash(first.key.bytes()),
                };
                chance = self.belief.weigh(&chance, now, owner, *count);
            }
            if !reaches(chance.probability(), self.belief.min_probability) {
                out.note(Happening::MatchKilled, || {
                    let probability = format_probability(chance.probability());
                    (first.binding.event_refs(), format!("its probability is {probability}, below `min_probability`"))
                });
                continue;
            }
            if !first.has_expired {
                out.note(Happening::MatchFired, || {
                    (
                        first.binding.event_refs(),
                        format!("all steps matched, with the probability {}", format_probability(chance.probability())),
                    )
                });
            }
            let asks = self.certain.emit.iter().any(|formula| formula.reads_probability());
            let again = asks.then(|| {
                let values = self.certain.values(&first.reading(now, Some(&chance)))?;
                Ok::<Values<'_>, String>(values.into_iter().map(|value| -> Value<'_> { value.into_owned() }).collect())
            });
            match again.unwrap_or(Ok(merged.values)) {
                Ok(values) => {
                    let port = if first.has_expired { &self.certain.expired } else { &self.certain.matches };
                    let mut made = out.emit(port, values);
                    self.certain.place(&mut made, first.found());
                    made.because(|| self.causes(&merged.outcomes))
                        .doubted(Doubt { chance: chance.clone(), noises: merged.noises });
                }
                Err(reason) => _ = self.certain.fail_result(first.found(), &reason, out).doubted(chance.clone().into()),
            }
        }
    }

    /// Two matches of one world stay two results, however alike they are.
    fn merge<'a>(&'a self, outcomes: &'a [UncertainMatch], out: &mut Output<'_>) -> SmallVec<[Merged<'a>; 2]> {
        let mut merged = SmallVec::<[Merged<'a>; 2]>::new();
        let mut alike = foldhash::HashMap::<_, SmallVec<[usize; 2]>>::default();
        for outcome in outcomes {
            let reading = outcome.reading(out.time(), None);
            let values = match self.certain.values(&reading) {
                Ok(values) => values,
                Err(reason) => {
                    self.certain.fail_result(outcome.found(), &reason, out).doubted(outcome.chance.clone().into());
                    continue;
                }
            };
            let fields = self.certain.emit.iter().zip(&self.certain.matches.schema().fields);
            let noisy = fields.filter(|(_, field)| field.noise == Noisiness::Known);
            let noises: Noises =
                noisy.map(|(formula, field)| (Some(field.name.as_str().into()), formula.noise(&reading))).collect();
            let is_twin = |known: &Merged<'a>| {
                let first = known.outcomes[0];
                (first.family, first.has_expired, &known.noises) == (outcome.family, outcome.has_expired, &noises)
                    && known.values == values
                    && first.binding.start() == outcome.binding.start()
                    && known.outcomes.iter().all(|other| other.branch != outcome.branch)
            };
            let twin = if outcomes.len() <= 8 {
                merged.iter().position(is_twin)
            } else {
                let known =
                    alike.entry((outcome.family, GroupKey::of(values.iter().map(Value::borrowed)))).or_default();
                let twin = known.iter().copied().find(|index| is_twin(&merged[*index]));
                known.extend(twin.is_none().then_some(merged.len()));
                twin
            };
            match twin {
                Some(index) => merged[index].outcomes.push(outcome),
                None => merged.push(Merged { outcomes: SmallVec::from_elem(outcome, 1), values, noises }),
            }
        }
        merged
    }

    fn causes(&self, outcomes: &[&UncertainMatch]) -> Vec<Cause> {
        let mut causes = Vec::new();
        for cause in outcomes.iter().flat_map(|outcome| outcome.binding.causes(&self.certain.plan)) {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        causes
    }
}
