//! Expressions over a partial match, and over the event that is offered to it.

use std::cell::Cell;

use weir_core::{
    chance::{Chance, Noise, Noises},
    event::{Column, GroupKey, Micros, Type, Value, json},
    expr::{Estimate, Evaluated, Expr, Noisy, aggregate::Aggregate},
};

use super::{
    Candidate,
    binding::{Binding, Taken},
};

/// An expression, and where each of its slots is read.
pub struct Formula {
    pub(super) expr: Expr,
    pub(super) sources: Vec<Source>,
    /// Whether its value is just that of its only source.
    pub(super) is_bare: bool,
    pub(super) noisy: Noisy,
}

pub(super) enum Source {
    /// A slot of the offered event.
    Offered(usize),
    /// One of the values that a tag keeps.
    Kept(Choice, usize),
    /// Tagged events as JSON objects: each field's name, and where the tag keeps it.
    Whole(Choice, Vec<(String, usize)>),
    /// When the chosen events began, or the whole match.
    Start(Option<Choice>),
    End(Choice),
    /// How many events a tag has, or the whole match.
    Count(Option<u16>),
    /// Esper's `countOf()`, which is null for no events.
    CountOrNull(u16),
    Aggregate(Box<TagAggregate>),
    /// One of the `by` fields.
    Key(usize),
    /// One of the values that the host gives, such as a variable of EPL.
    Outside(usize),
    Now,
    NowInMilliseconds,
    /// Of the result.
    Probability(Estimate),
}

/// Some of a tag's events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Choice {
    pub tag: u16,
    pub which: Which,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Which {
    /// Counted from 0, or back from -1.
    Nth(i64),
    /// The one that an aggregate has come to.
    Aggregated,
    All,
}

pub(super) struct TagAggregate {
    pub aggregate: Aggregate,
    pub tag: u16,
    pub arguments: Vec<Formula>,
    pub filter: Option<Formula>,
}

/// All that a formula may read.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub binding: &'a Binding,
    pub event: Option<&'a dyn Candidate>,
    pub key: Option<&'a GroupKey>,
    pub aggregated: Option<&'a Taken>,
    pub outside: &'a [Value<'static>],
    pub now: Micros,
    /// The result's, unless it is certain.
    pub chance: Option<&'a Chance>,
}

impl<'a> Reading<'a> {
    #[inline]
    pub fn of(binding: &'a Binding, now: Micros) -> Reading<'a> {
        Reading { binding, event: None, key: None, aggregated: None, outside: &[], now, chance: None }
    }

    #[inline(always)]
    fn one(&self, choice: Choice) -> Option<&'a Taken> {
        match choice.which {
            Which::Nth(0) => self.binding.tagged(choice.tag).next(),
            Which::Nth(index @ 0..) => self.binding.tagged(choice.tag).nth(index as usize),
            Which::Nth(index) => self.binding.tagged(choice.tag).nth_back(!index as usize),
            Which::Aggregated => self.aggregated,
            Which::All => None,
        }
    }

    fn chosen(&self, choice: Choice) -> impl Iterator<Item = &'a Taken> {
        let all = (choice.which == Which::All).then(|| self.binding.tagged(choice.tag));
        all.into_iter().flatten().chain(self.one(choice))
    }

    #[inline]
    pub(super) fn read(&self, source: &'a Source) -> Result<Value<'a>, String> {
        match source {
            Source::Offered(slot) => Ok(self.event.map_or(Value::Null, |event| event.field(*slot))),
            Source::Kept(choice, index) => {
                Ok(self.one(*choice).map_or(Value::Null, |one| one.values[*index].borrowed()))
            }
            _ => self.compute(source),
        }
    }

    fn compute(&self, source: &'a Source) -> Result<Value<'a>, String> {
        let instant = |time: Option<Micros>| time.map_or(Value::Null, Value::Timestamp);
        Ok(match source {
            Source::Offered(_) | Source::Kept(..) => return self.read(source),
            Source::Whole(choice, fields) => {
                let mut objects = self.chosen(*choice).map(|event| {
                    let members = fields.iter().map(|(name, index)| (name.as_str(), event.values[*index].borrowed()));
                    json::object_of(members.filter(|(_, value)| !value.is_null()))
                });
                if choice.which == Which::All { json::list_of(objects) } else { objects.next().unwrap_or_default() }
            }
            Source::Start(Some(choice)) => instant(self.chosen(*choice).map(|event| event.start).min()),
            Source::Start(None) => instant(self.binding.start().or(Some(self.now))),
            Source::End(choice) => instant(self.chosen(*choice).map(|event| event.id.key.time).max()),
            Source::Count(tag) => {
                Value::Int(self.binding.events().filter(|event| tag.is_none() || event.tag == *tag).count() as i64)
            }
            Source::CountOrNull(tag) => Some(self.binding.tagged(*tag).count() as i64).filter(|n| *n > 0).into(),
            Source::Aggregate(aggregate) => self.aggregate(aggregate)?,
            Source::Key(index) => self.key.and_then(|key| key.values().nth(*index)).unwrap_or_default(),
            Source::Outside(index) => self.outside.get(*index).map_or(Value::Null, Value::borrowed),
            Source::Now => Value::Timestamp(self.now),
            Source::NowInMilliseconds => Value::Int(self.now.div_euclid(1000)),
            Source::Probability(estimate) => Value::Float(self.chance.map_or(1.0, |chance| estimate.of(chance))),
        })
    }

    fn noises(&self, source: &Source) -> Option<&'a Noises> {
        match source {
            Source::Offered(_) => self.event.map(Candidate::noises),
            Source::Kept(choice, _) => self.one(*choice).map(Taken::noises),
            _ => None,
        }
    }

    fn aggregate(&self, call: &'a TagAggregate) -> Result<Value<'static>, String> {
        let mut summary = call.aggregate.empty();
        for event in self.binding.tagged(call.tag) {
            let reading = Reading { aggregated: Some(event), ..*self };
            if call.filter.as_ref().map_or(Ok(Some(true)), |filter| filter.holds(&reading))? != Some(true) {
                continue;
            }
            let argument = |index: usize| call.arguments.get(index).map_or(Ok(Value::Null), |one| one.value(&reading));
            let value = argument(0)?;
            call.aggregate.check(&value)?;
            summary.add_pair(&call.aggregate.of_match(value), &argument(1)?);
        }
        call.aggregate.result(&summary)
    }
}

impl Formula {
    pub fn ty(&self) -> Type {
        self.expr.ty()
    }

    #[inline]
    pub fn value<'a>(&'a self, reading: &Reading<'a>) -> Result<Value<'a>, String> {
        if self.is_bare {
            return reading.read(&self.sources[0]);
        }
        let failure = Cell::new(None);
        let value = self.expr.eval(&|slot: usize| {
            reading.read(&self.sources[slot]).unwrap_or_else(|reason| {
                failure.set(Some(reason));
                Value::Null
            })
        });
        failure.into_inner().map_or(value, Err)
    }

    /// Appends its value to a key, and says whether it is other than null. A bare field is read where it lies.
    #[inline(always)]
    pub fn extend_key(&self, key: &mut GroupKey, reading: &Reading<'_>) -> Result<bool, String> {
        let computed;
        let value = match (self.bare_source(), reading.event) {
            (Some(Source::Kept(choice, index)), _) if let Some(one) = reading.one(*choice) => &one.values[*index],
            (Some(Source::Offered(slot)), Some(event)) => return Ok(event.extend_key(*slot, key)),
            _ => {
                computed = self.value(reading)?;
                &computed
            }
        };
        key.push(value);
        Ok(!value.is_null())
    }

    /// A condition's truth; `None` for null.
    #[inline]
    pub fn holds(&self, reading: &Reading<'_>) -> Result<Option<bool>, String> {
        Ok(match self.value(reading)? {
            Value::Bool(truth) => Some(truth),
            _ => None,
        })
    }

    /// That a condition on noisy fields holds.
    pub fn chance(&self, reading: &Reading<'_>) -> Result<Chance, String> {
        let values = self.sources.iter().map(|source| reading.read(source)).collect::<Result<Vec<_>, _>>()?;
        self.noisy
            .chance(&self.expr, &|slot: usize| values[slot].borrowed(), &|slot| reading.noises(&self.sources[slot]))
    }

    /// The error of a value whose noise is known.
    pub fn noise(&self, reading: &Reading<'_>) -> Noise {
        let values = |slot: usize| reading.read(&self.sources[slot]).unwrap_or_default();
        self.noisy.noise(&self.expr, &values, &|slot| reading.noises(&self.sources[slot]))
    }

    pub fn reads_probability(&self) -> bool {
        self.sources.iter().any(|source| matches!(source, Source::Probability(_)))
    }

    #[inline]
    pub(super) fn bare_source(&self) -> Option<&Source> {
        self.sources.first().filter(|_| self.is_bare)
    }

    /// Whether it is just a field, and so cannot fail.
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.bare_source(), Some(Source::Offered(_) | Source::Kept(..)))
    }

    pub(super) fn offered_slots(&self) -> Vec<usize> {
        let of_source = |source: &Source| match source {
            Source::Offered(slot) => vec![*slot],
            Source::Aggregate(call) => {
                call.arguments.iter().chain(&call.filter).flat_map(Formula::offered_slots).collect()
            }
            _ => Vec::new(),
        };
        self.sources.iter().flat_map(of_source).collect()
    }

    /// The values for a whole batch of a formula that reads only the offered event. `columns` are its scope's.
    pub fn over_columns(&self, rows: usize, columns: &[Column]) -> Evaluated {
        self.expr.eval_columns(rows, &|slot: usize| match self.sources[slot] {
            Source::Offered(slot) => columns[slot].clone(),
            _ => unreachable!("only conditions on the event alone are evaluated over columns"),
        })
    }

    pub(super) fn reads_only_offered(&self) -> bool {
        self.sources.iter().all(|source| matches!(source, Source::Offered(_)))
    }

    /// Whether its value is settled once a step has begun to wait.
    pub(super) fn reads_only_earlier(&self) -> bool {
        self.sources.iter().all(|source| match source {
            Source::Offered(_) | Source::Outside(_) | Source::Now | Source::NowInMilliseconds => false,
            Source::Aggregate(call) => call.arguments.iter().chain(&call.filter).all(Formula::reads_only_earlier),
            _ => true,
        })
    }
}
