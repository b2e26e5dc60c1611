//! What defines an aggregate, and one use of it with its arguments checked.

use super::{
    Accumulator,
    accumulator::{Forgetting, Keep},
    fold::Fold,
    numeric::{Moments, PairMoments, Sum},
    quantile::Quantile,
    sketch::Sketch,
    tally::Tally,
    view::Ranked,
};
use crate::{
    event::{Plain, Type, Value, decimal, json},
    expr::without_time_key,
};

/// One aggregate, as the checker, completion and the reference know it.
#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    /// What other SQL dialects call it.
    pub aliases: &'static [&'static str],
    pub signature: &'static str,
    pub doc: &'static str,
    /// A call over `EXAMPLE_EVENTS`, and its result as JSON.
    pub example: (&'static str, &'static str),
    pub(super) method: Method,
}

/// How an aggregate is computed, which also settles what it takes and gives.
#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Count,
    Sum,
    Mean,
    Spread(fn(&Moments) -> Option<f64>),
    Relation(fn(&PairMoments) -> Option<f64>),
    Pick(Keep),
    /// `Pick` among conditions, where false is less than true.
    Logic(Keep),
    PickBy(Keep),
    Median,
    Percentile,
    DiscretePercentile,
    /// Worked out from each value's count. It takes values of the first type, or any, and gives one of the second.
    Counted(Option<Type>, Type, fn(&Tally) -> Value<'static>),
    /// Read from a summary that starts as this one. It takes and gives values of this type.
    Folded(Type, Fold, fn(&Fold) -> Value<'static>),
    /// The parser turns a right call into one of another aggregate.
    Shorthand,
    Mode,
    Collect,
    Concatenate,
    ApproxDistinct,
    ApproxMedian,
    ApproxPercentile,
    ApproxTop,
}

const MOST_TOP_VALUES: i64 = 1000;

/// What is known of an argument before the run.
#[derive(Clone, Debug)]
pub struct Argument {
    pub ty: Type,
    /// Its value, if that is the same for every event.
    pub constant: Option<Value<'static>>,
}

/// An aggregate whose arguments have been checked.
#[derive(Clone, Debug)]
pub struct Aggregate {
    definition: &'static Definition,
    ty: Type,
    /// The summary of no events, before `distinct` is considered.
    plain: Accumulator,
    /// Whether the distinct values are gathered first, and summarised only for a result.
    gathers_distinct: bool,
    /// The type of the distinct numbers, if they make a summary of a fixed size in which their order doesn't matter.
    pub(super) distinct_numbers: Option<Type>,
    separator: String,
    /// The fraction of an approximate percentile, or the length of a list of the commonest values.
    parameter: f64,
}

impl Definition {
    /// Checks a call. `count(*)` is the count of any argument that is never null.
    pub fn bind(&'static self, arguments: &[Argument], is_distinct: bool) -> Result<Aggregate, String> {
        self.check_arguments(arguments, is_distinct)?;
        let given = arguments[0].ty;
        let constant = arguments.get(1).map(|argument| &argument.constant);
        let mut separator = String::new();
        let mut parameter = 0.0;
        let sketch = |sketch| Accumulator::Sketch(Box::new(sketch));
        let (ty, plain) = match self.method {
            Method::Count if is_distinct => (Type::Int, Accumulator::Tally(Box::default())),
            Method::Count => (Type::Int, Accumulator::Count(0)),
            Method::Sum if given == Type::Decimal => (given, Accumulator::DecimalSum(Default::default())),
            Method::Mean if given == Type::Decimal => (Type::Float, Accumulator::DecimalSum(Default::default())),
            Method::Sum => (given, Accumulator::Sum(Default::default())),
            Method::Mean => (Type::Float, Accumulator::Sum(Default::default())),
            Method::Spread(_) => (Type::Float, Accumulator::Moments(Default::default())),
            Method::Relation(_) => (Type::Float, Accumulator::PairMoments(Box::default())),
            Method::Pick(keep) => (given, Accumulator::Kept(keep, Value::Null)),
            Method::Logic(keep) => (Type::Bool, Accumulator::Kept(keep, Value::Null)),
            Method::PickBy(keep) => (given, Accumulator::KeptBy(keep, None)),
            Method::Median => (Type::Float, Accumulator::Quantile(Box::new(Quantile::new(0.5)))),
            Method::Percentile => {
                (Type::Float, Accumulator::Quantile(Box::new(Quantile::new(self.fraction(&arguments[1])?))))
            }
            Method::ApproxDistinct => {
                (Type::Int, sketch(Sketch::distinct(self.error(arguments.get(1), 0.01, 0.001)?)?))
            }
            Method::ApproxMedian | Method::ApproxPercentile => {
                let is_median = matches!(self.method, Method::ApproxMedian);
                parameter = if is_median { 0.5 } else { self.fraction(&arguments[1])? };
                let error = self.error(arguments.get(if is_median { 1 } else { 2 }), 0.01, 0.0001)?;
                (Type::Float, sketch(Sketch::quantile(parameter, error)?))
            }
            Method::ApproxTop => {
                let Some(Value::Int(limit @ 1..=MOST_TOP_VALUES)) = *constant.unwrap_or(&Some(Value::Int(10))) else {
                    return Err(format!("how many values to list must be a constant from 1 to {MOST_TOP_VALUES}"));
                };
                parameter = limit as f64;
                (Type::Json, sketch(Sketch::frequent(limit as usize, self.error(arguments.get(2), 0.005, 0.0001)?)?))
            }
            Method::DiscretePercentile => {
                let descends = arguments.get(2).is_some_and(|argument| argument.constant == Some(true.into()));
                parameter = self.fraction(&arguments[1])? * if descends { -1.0 } else { 1.0 };
                (given, Accumulator::Tally(Box::default()))
            }
            Method::Counted(_, ty, _) => (ty, Accumulator::Tally(Box::default())),
            Method::Folded(ty, empty, _) => (ty, Accumulator::Fold(Box::new(empty))),
            Method::Shorthand => return Err(self.usage()),
            Method::Mode => (given, Accumulator::Tally(Box::default())),
            Method::Collect => (Type::Json, Accumulator::List(Vec::new())),
            Method::Concatenate => {
                let text = constant.map_or(Some(","), |constant| constant.as_ref()?.as_str());
                separator.push_str(text.ok_or("the separator must be constant text, such as ', '")?);
                (Type::String, Accumulator::List(Vec::new()))
            }
        };
        let gathers_distinct = is_distinct
            && !matches!(
                self.method,
                Method::Count | Method::ApproxDistinct | Method::Logic(_) | Method::Pick(Keep::Least | Keep::Greatest)
            );
        let is_arithmetic = matches!(plain, Accumulator::Sum(_) | Accumulator::Moments(_) | Accumulator::Fold(_));
        let distinct_numbers =
            (is_distinct && is_arithmetic && matches!(given, Type::Int | Type::Float)).then_some(given);
        Ok(Aggregate { definition: self, ty, plain, gathers_distinct, distinct_numbers, separator, parameter })
    }

    fn usage(&self) -> String {
        format!("`{}` is written {}", self.name, self.signature)
    }

    fn fraction(&self, argument: &Argument) -> Result<f64, String> {
        let fraction = argument.constant.as_ref().and_then(Value::as_f64);
        let refusal = || format!("`{}` needs a constant fraction from 0 to 1, such as 0.99 for the 99th", self.name);
        fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).ok_or_else(refusal)
    }

    /// The error that a sketch is allowed.
    fn error(&self, argument: Option<&Argument>, default: f64, least: f64) -> Result<f64, String> {
        const MOST: f64 = 0.2;
        let error = argument.map_or(Some(default), |argument| argument.constant.as_ref()?.as_f64());
        let refusal = || format!("`{}` needs a constant error from {least} to {MOST}: {}", self.name, self.signature);
        error.filter(|error| (least..=MOST).contains(error)).ok_or_else(refusal)
    }

    fn check_arguments(&self, arguments: &[Argument], is_distinct: bool) -> Result<(), String> {
        let (counts, wanted) = match self.method {
            Method::Relation(_) | Method::PickBy(_) | Method::Percentile => (2..=2, "two arguments"),
            Method::Concatenate | Method::ApproxDistinct | Method::ApproxMedian => (1..=2, "one or two arguments"),
            Method::Shorthand => return Err(self.usage()),
            Method::ApproxPercentile | Method::DiscretePercentile => (2..=3, "two or three arguments"),
            Method::ApproxTop => (1..=3, "one to three arguments"),
            _ => (1..=1, "one argument"),
        };
        if !counts.contains(&arguments.len()) {
            return Err(format!("`{}` takes {wanted}: {}", self.name, self.signature));
        }
        if is_distinct && self.reads_two() {
            return Err(format!("`{}` cannot take `distinct`", self.name));
        }
        let read = &arguments[..if self.reads_two() { 2 } else { 1 }];
        let fits = |ty: Type| match self.needs() {
            Some(Type::Float) => ty.is_number(),
            needed => needed.is_none_or(|needed| needed == ty),
        };
        match read.iter().find(|argument| argument.ty != Type::Json && !fits(argument.ty)) {
            Some(wrong) => Err(self.refusal(&wrong.ty.to_string())),
            None => Ok(()),
        }
    }

    fn reads_two(&self) -> bool {
        matches!(self.method, Method::Relation(_) | Method::PickBy(_))
    }

    /// The argument whose least or greatest value it seeks.
    pub(super) fn orders_by(&self) -> Option<usize> {
        match self.method {
            Method::Pick(Keep::Least | Keep::Greatest) => Some(0),
            Method::PickBy(_) => Some(1),
            _ => None,
        }
    }

    /// The type that the values must have, where `Float` stands for any number.
    pub(super) fn needs(&self) -> Option<Type> {
        match self.method {
            Method::Sum | Method::Mean | Method::Median | Method::Percentile => Some(Type::Float),
            Method::Spread(_) | Method::Relation(_) | Method::ApproxMedian | Method::ApproxPercentile => {
                Some(Type::Float)
            }
            Method::Logic(_) => Some(Type::Bool),
            Method::Counted(needed, ..) => needed,
            Method::Folded(needed, ..) => Some(needed),
            _ => None,
        }
    }

    fn refusal(&self, given: &str) -> String {
        let needed = match self.needs() {
            Some(Type::Bool) => "true or false",
            Some(Type::Int) => "ints",
            _ => "numbers",
        };
        format!("`{}` needs {needed}, not {given}", self.name)
    }
}

impl Aggregate {
    /// The type of the result.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// Whether each event gives two values, which go to [`Accumulator::add_pair`].
    pub fn reads_two(&self) -> bool {
        self.definition.reads_two()
    }

    /// Whether the summary grows with the events in it.
    #[inline]
    pub fn grows(&self) -> bool {
        self.forgetting() != Forgetting::Suffixes
    }

    #[inline]
    pub(super) fn forgetting(&self) -> Forgetting {
        if self.gathers_distinct { Forgetting::Refolding } else { self.plain.forgetting() }
    }

    /// Makes an approximate aggregate exact.
    pub(super) fn replace_sketch_by_values(&mut self) {
        self.plain = match self.definition.method {
            Method::ApproxDistinct | Method::ApproxTop => Accumulator::Tally(Box::default()),
            Method::ApproxMedian | Method::ApproxPercentile => {
                Accumulator::Quantile(Box::new(Quantile::new(self.parameter)))
            }
            _ => return,
        };
    }

    /// Refuses a value that can't be aggregated. Only a `json` argument can give one; adding it would skip it.
    pub fn check(&self, value: &Value<'_>) -> Result<(), String> {
        let fits = match self.definition.needs() {
            Some(Type::Float) => value.as_f64().is_some(),
            needed => needed.is_none() || needed == value.ty(),
        };
        if fits || value.is_null() { Ok(()) } else { Err(self.definition.refusal(&json::text_of(value))) }
    }

    /// What a rule adds for this value. Its lists keep their nulls, so that those of one match line up.
    pub fn of_match<'v>(&self, value: Value<'v>) -> Value<'v> {
        let is_list = matches!(self.definition.method, Method::Collect) && !self.gathers_distinct;
        if is_list && value.is_null() { Value::Json("null".into()) } else { value }
    }

    /// The summary of no events.
    #[inline(always)]
    pub fn empty(&self) -> Accumulator {
        match &self.plain {
            _ if self.gathers_distinct => Accumulator::Distinct(Box::default()),
            // These are made where they are wanted, which a call to `clone` would not do.
            Accumulator::Count(_) => Accumulator::Count(0),
            Accumulator::Sum(_) => Accumulator::Sum(Sum::default()),
            Accumulator::Kept(keep, _) => Accumulator::Kept(*keep, Value::Null),
            other => other.clone(),
        }
    }

    /// Like [`Aggregate::empty`], but one that [can remove](Accumulator::can_remove) values if the aggregate has such.
    pub fn empty_for_removing(&self) -> Accumulator {
        if self.distinct_numbers.is_some() { Accumulator::Tally(Box::default()) } else { self.empty() }
    }

    /// Whether [`Aggregate::result`] can fail, as a sum of ints can.
    pub fn can_fail(&self) -> bool {
        matches!(self.definition.method, Method::Sum)
    }

    /// What [`Aggregate::result`] gives, if that is a plain value that takes no work.
    #[inline(always)]
    pub fn plain_result(&self, summary: &Accumulator) -> Plain {
        match (summary, self.definition.method) {
            (Accumulator::Count(count), _) => Plain::int(*count),
            (Accumulator::Sum(sum), _) => self.of_sum(sum),
            (Accumulator::Kept(_, value), _) => Plain::of(value),
            (Accumulator::Moments(moments), Method::Spread(read)) => read(moments).map_or(Plain::NULL, Plain::float),
            (Accumulator::Tally(tally), Method::Count | Method::ApproxDistinct) => Plain::int(tally.distinct() as i64),
            _ => Plain::OTHER,
        }
    }

    /// The [plain result](Aggregate::plain_result) of a sum or a mean.
    #[inline(always)]
    pub fn of_sum(&self, sum: &Sum) -> Plain {
        match self.definition.method {
            Method::Sum => sum.plain_total(),
            _ => sum.mean().map_or(Plain::NULL, Plain::float),
        }
    }

    /// A tally holds a whole float as an int.
    fn retyped(&self, value: Value<'static>) -> Value<'static> {
        match value {
            Value::Int(whole) if self.ty == Type::Float => Value::Float(whole as f64),
            value if self.ty == Type::Decimal => decimal::of(&value).map_or(Value::Null, Value::Decimal),
            value => value,
        }
    }

    /// The aggregate of the events in a summary. Over no events a count is 0 and the others are null.
    pub fn result(&self, summary: &Accumulator) -> Result<Value<'static>, String> {
        let plain = self.plain_result(summary);
        Ok(match (self.definition.method, summary) {
            _ if !plain.is_other() => plain.value(),
            (_, Accumulator::Sum(sum)) => sum.total()?,
            (Method::Sum, Accumulator::DecimalSum(sum)) => sum.total()?,
            (_, Accumulator::DecimalSum(sum)) => sum.mean()?,
            (_, Accumulator::Kept(_, value)) => without_time_key(value.clone()),
            (_, Accumulator::KeptBy(_, Some(kept))) => kept.0.clone(),
            (Method::Relation(read), Accumulator::PairMoments(moments)) => read(moments).into(),
            (_, Accumulator::Sketch(sketch)) => sketch.result(),
            (Method::Folded(.., read), Accumulator::Fold(fold)) => read(fold),
            (_, Accumulator::Tally(tally)) if let Some(ty) = self.distinct_numbers => match (ty, &self.plain) {
                (Type::Int, Accumulator::Sum(_)) => self.result(&Accumulator::Sum(tally.sum_of_ints()))?,
                _ => self.result(&tally.summary_of_distinct(&self.plain, ty))?,
            },
            (Method::ApproxTop, Accumulator::Tally(tally)) => Ranked::list(&tally.commonest(self.parameter as usize)),
            (_, Accumulator::Tally(tally)) if tally.distinct() == 0 => Value::Null,
            (Method::Counted(.., read), Accumulator::Tally(tally)) => read(tally),
            (Method::DiscretePercentile, Accumulator::Tally(tally)) => {
                self.retyped(tally.by_ranks(|ranks| ranks.quantile(self.parameter)))
            }
            (_, Accumulator::Tally(tally)) => self.retyped(tally.commonest(1)[0].value().into_owned()),
            (_, Accumulator::Quantile(quantile)) => quantile.value().into(),
            (_, Accumulator::List(list)) if list.is_empty() => Value::Null,
            (Method::Collect, Accumulator::List(list)) => json::list_of(list.iter().map(Value::borrowed)),
            (_, Accumulator::List(list)) => {
                list.iter().map(Value::to_string).collect::<Vec<_>>().join(&self.separator).into()
            }
            (_, Accumulator::Distinct(values)) => values.read_folded(&self.plain, |folded| self.result(folded))?,
            (_, Accumulator::Lone(_)) => {
                let mut plain = self.plain.clone();
                plain.merge(summary);
                self.result(&plain)?
            }
            _ => Value::Null,
        })
    }
}
