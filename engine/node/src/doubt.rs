//! What building a node has to do with uncertain events.

use std::sync::Arc;

use indexmap::IndexMap;
use weir_core::{
    chance::{Chance, Doubt, Noise, Subject, Variable, reaches},
    event::{Batch, Field, Noisiness, Schema, Timing, Type},
    expr::{Expr, NoisesOf, Noisy, Row, Scope},
};

use super::{Build, setting::Expression};

/// How far a rule's matches are believed.
#[derive(Clone, Copy, Debug)]
pub struct Belief {
    /// The chance that a match means what the rule says.
    pub confidence: f64,
    pub min_probability: f64,
    /// Tells this rule's matches from those of others.
    pub(super) seed: u64,
}

impl Belief {
    /// Whether a match of this probability, before the confidence, is worth giving.
    #[inline]
    pub fn admits(&self, probability: f64) -> bool {
        reaches(probability * self.confidence, self.min_probability)
    }

    /// The chance of a match with the confidence counted in. Its key and `ordinal` there name the match.
    pub fn weigh(&self, chance: &Chance, time: i64, tie: u64, ordinal: u64) -> Chance {
        let name = [tie, ordinal].map(u64::to_le_bytes);
        // The top bit puts it after the variables of the instant's events.
        let tie = xxhash_rust::xxh3::xxh3_64_with_seed(name.as_flattened(), self.seed) | 1 << 63;
        let variable = Variable::new(time, tie, Subject::Confidence);
        chance.and_independently(&Chance::of(variable, 0.0, self.confidence))
    }

    /// Weighs all that a port gave in one step, which never parts equal keys.
    pub(super) fn weigh_all(&self, matches: Batch) -> Batch {
        let keys = matches.keys();
        let mut ordinal = 0;
        let doubts = keys.iter().enumerate().map(|(row, key)| {
            ordinal = if row > 0 && keys[row - 1] == *key { ordinal + 1 } else { 0 };
            let Doubt { chance, noises } = matches.doubt(row);
            Doubt { chance: self.weigh(&chance, key.time, key.tie(), ordinal), noises }
        });
        let doubts = doubts.collect();
        matches.with_doubts(doubts)
    }
}

/// The computed fields of a node whose noise has a known distribution.
#[derive(Clone, Default)]
pub struct NoisyResults(Vec<(usize, Arc<str>, Noisy)>);

impl NoisyResults {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Marks a field as the expression `index` leaves it.
    pub fn add(&mut self, index: usize, field: &mut Field, expr: &Expr, noisy: Noisy) {
        field.noise = noisy.of_value(expr);
        if field.noise == Noisiness::Known {
            self.0.push((index, field.name.as_str().into(), noisy));
        }
    }

    /// The noise of each of those fields for one row.
    pub fn of_row<'s, 'a: 's>(
        &'s self,
        exprs: &'a [Expr],
        row: &'s dyn Row<'a>,
        noises: NoisesOf<'s>,
    ) -> impl Iterator<Item = (Option<Arc<str>>, Noise)> {
        self.0.iter().map(move |(index, name, noisy)| (Some(name.clone()), noisy.noise(&exprs[*index], row, noises)))
    }
}

#[doc(hidden)]
impl Build<'_> {
    /// Compiles expressions as [`Self::named_expressions`] does, for a node that passes noise on.
    pub fn noisy_expressions(
        &mut self,
        key: &str,
        entries: &IndexMap<String, Expression>,
        scope: &mut dyn Scope,
    ) -> (Vec<Field>, Option<Vec<Expr>>, NoisyResults) {
        let mut fields = Vec::new();
        let mut exprs = Vec::new();
        let mut results = NoisyResults::default();
        for (index, (name, text)) in entries.iter().enumerate() {
            let ast = self.parse((key, name), text);
            let ((expr, noisy), times) = self.checked((key, name), |checker| {
                let compiled = checker.with_noise(|checker| checker.compile(ast.as_ref()?, scope));
                (compiled, ast.and_then(|ast| checker.take_times(&ast.range)))
            });
            let ty = expr.as_ref().map_or(Type::Json, Expr::ty);
            let field = fields.push_mut(Field::new(name, ty).with_times(times));
            if let Some(expr) = exprs.push_mut(expr) {
                results.add(index, field, expr, noisy);
            }
        }
        (fields, exprs.into_iter().collect(), results)
    }

    pub fn has_uncertain_input(&self) -> bool {
        self.inputs().iter().any(|input| input.schema.is_uncertain())
    }

    /// The worst of the inputs' timings.
    pub fn timing(&self) -> Timing {
        self.inputs().iter().map(|input| input.schema.uncertainty.timing).max().unwrap_or_default()
    }

    /// The schema of results that are made from several input events.
    pub fn combined(&self, fields: Vec<Field>) -> Schema {
        let mut schema = Schema::closed(fields);
        schema.uncertainty.of_occurrence = self.has_uncertain_input();
        schema.uncertainty.timing = if self.timing() == Timing::Exact { Timing::Exact } else { Timing::Unknown };
        schema
    }

    /// Says that something cannot be done with uncertain events, as in "a session window".
    pub fn refuse_uncertain(&mut self, at: impl Into<super::At>, what: &str) {
        let schemas = || self.inputs().iter().map(|input| &input.schema);
        let events = match self.timing() {
            Timing::Within(_) => "events with a `time_error`",
            Timing::Unknown => "results that were made from events with a `time_error`",
            Timing::Exact if schemas().any(|schema| schema.uncertainty.of_occurrence) => {
                "events that may not have happened"
            }
            Timing::Exact => "events with noisy fields",
        };
        self.error(at, format!("{what} cannot take {events}"))
            .help("a `decide` node before it takes the likely events for certain".to_owned());
    }
}
