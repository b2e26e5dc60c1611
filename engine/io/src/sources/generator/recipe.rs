//! How the values of one generated field are made.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Number;
use weir_core::{
    event::{Column, ColumnBuilder, Field, GroupKey, Micros, Type, Value, json, time::DAY},
    fault::did_you_mean,
};
use weir_node::{At, Build, setting::Duration};

use super::{
    random::{MAX_EVENTS, Random},
    template::Template,
};

#[derive(Deserialize, JsonSchema)]
pub struct FieldSettings {
    /// How the values are made. It can be left out when the other settings show it.
    #[serde(rename = "type")]
    way: Option<Method>,
    /// The least value of a number.
    #[schemars(extend("x-when" = {"type": ["int", "float", "normal", "walk", "wave"]}))]
    min: Option<Number>,
    /// The greatest value of a number.
    #[schemars(extend("x-when" = {"type": ["int", "float", "normal", "walk", "wave"]}))]
    max: Option<Number>,
    /// The first value of a `sequence` (1) or `walk` (0, or halfway between the limits).
    #[schemars(extend("x-when" = {"type": ["sequence", "walk"]}))]
    start: Option<Number>,
    /// What a `sequence` adds for each event, or the standard deviation of a `walk`'s move for each. 1 by default.
    #[schemars(extend("x-when" = {"type": ["sequence", "walk"]}))]
    step: Option<Number>,
    /// The centre of a `normal` or `wave`. 0 by default.
    #[schemars(extend("x-when" = {"type": ["normal", "wave"]}))]
    mean: Option<f64>,
    /// The standard deviation of a `normal` (1), or of the noise on a `wave` (0).
    #[schemars(extend("x-when" = {"type": ["normal", "wave"]}))]
    stddev: Option<f64>,
    /// How far a `wave` swings to either side. 1 by default.
    #[schemars(extend("x-when" = {"type": ["wave"]}))]
    amplitude: Option<f64>,
    /// How long a `wave` takes to repeat. A day by default.
    #[schemars(extend("x-when" = {"type": ["wave"]}))]
    period: Option<Duration>,
    /// Round numbers to this many decimals. 2 by default; 0 makes the field an `int`.
    #[schemars(extend("x-when" = {"type": ["float", "normal", "walk", "wave"]}))]
    decimals: Option<u8>,
    /// An earlier field: each of its values has a `walk` of its own.
    #[schemars(extend("x-when" = {"type": ["walk"]}))]
    by: Option<String>,
    /// What a `choice` picks from.
    #[schemars(extend("items" = {"type": ["string", "number", "boolean", "null"]}))]
    #[schemars(extend("x-when" = {"type": ["choice"]}))]
    values: Option<Vec<serde_json::Value>>,
    /// How often each of the `values` is picked, relative to the others. Equal by default.
    #[schemars(extend("x-when" = {"type": ["choice"]}))]
    weights: Option<Vec<f64>>,
    /// A `text` with random parts: `{1-20}` is a number, `{GET|POST}` a choice, `{n}` the event's number.
    #[schemars(extend("x-when" = {"type": ["text"]}))]
    template: Option<String>,
    /// The share of events for which a `bool` is true. 0.5 by default.
    #[schemars(extend("x-when" = {"type": ["bool"]}))]
    chance: Option<f64>,
    /// The share of events for which the field is null.
    #[schemars(title = "Share of nulls", extend("x-group" = "Gaps"))]
    nulls: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    /// Counts from `start` by `step`.
    Sequence,
    /// A whole number from `min` (0) to `max` (100).
    Int,
    /// A number from `min` (0) to `max` (1).
    Float,
    /// Noise around `mean`.
    Normal,
    /// A random walk from `start`, which turns back at `min` and `max`.
    Walk,
    /// A sine wave over event time, perhaps with noise.
    Wave,
    /// One of the `values`.
    Choice,
    /// A filled-in `template`.
    Text,
    /// True or false.
    Bool,
}

impl Method {
    fn settings(self) -> &'static [&'static str] {
        match self {
            Method::Sequence => &["start", "step"],
            Method::Int => &["min", "max"],
            Method::Float => &["min", "max", "decimals"],
            Method::Normal => &["mean", "stddev", "min", "max", "decimals"],
            Method::Walk => &["start", "step", "min", "max", "by", "decimals"],
            Method::Wave => &["mean", "amplitude", "period", "stddev", "min", "max", "decimals"],
            Method::Choice => &["values", "weights"],
            Method::Text => &["template"],
            Method::Bool => &["chance"],
        }
    }
}

pub struct FieldGenerator {
    pub ty: Type,
    maker: ValueMaker,
    random: Random,
    nulls: f64,
}

enum ValueMaker {
    Sequence {
        start: i64,
        step: i64,
    },
    Int {
        min: i64,
        max: i64,
    },
    /// A number from `curve`, rounded to a multiple of `1 / scale` and kept between `min` and `max`.
    Number {
        curve: Curve,
        min: f64,
        max: f64,
        scale: f64,
    },
    /// Each value with the total of the weights up to and including its own.
    Choice(Vec<(Value<'static>, f64)>),
    Text(Template),
    Bool {
        chance: f64,
    },
}

enum Curve {
    Line { start: f64, step: f64 },
    Uniform,
    Wave { mean: f64, amplitude: f64, period: Micros, stddev: f64 },
    Walk { start: f64, step: f64, by: Option<usize> },
}

/// The key of a wrong setting, and what is wrong with it.
type Wrong = (&'static str, String);

fn require(holds: bool, key: &'static str, why: &str) -> Result<(), Wrong> {
    if holds { Ok(()) } else { Err((key, format!("`{key}` {why}"))) }
}

fn float(number: &Option<Number>) -> Option<f64> {
    number.as_ref().and_then(Number::as_f64)
}

/// `None` if the number is given and isn't whole.
fn whole_or(number: &Option<Number>, usual: i64) -> Option<i64> {
    number.as_ref().map_or(Some(usual), Number::as_i64)
}

impl FieldSettings {
    /// `earlier` are the fields that come before this one.
    pub fn recipe(&self, cx: &mut Build<'_>, at: &At, earlier: &[Field], random: Random) -> Option<FieldGenerator> {
        let way = self.way.unwrap_or_else(|| self.implied_way());
        for key in self.given().filter(|key| !way.settings().contains(key)) {
            let name = format!("{way:?}").to_lowercase();
            cx.error(at.clone().and(key), format!("a field of type `{name}` has no `{key}`"))
                .help(format!("it takes {} and nulls", way.settings().join(", ")));
        }
        let template = Template::parse(self.template.as_deref().unwrap_or("{n}"));
        let template = template.map_err(|error| cx.text_error(at.clone().and("template"), error)).ok()?;
        let made = self.check_limits().and_then(|()| self.maker(way, template, earlier));
        let (ty, maker) = made.map_err(|(key, why)| _ = cx.error(at.clone().and(key), why)).ok()?;
        Some(FieldGenerator { ty, maker, random, nulls: self.nulls.unwrap_or(0.0) })
    }

    fn given(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("min", self.min.is_some()),
            ("max", self.max.is_some()),
            ("start", self.start.is_some()),
            ("step", self.step.is_some()),
            ("mean", self.mean.is_some()),
            ("stddev", self.stddev.is_some()),
            ("amplitude", self.amplitude.is_some()),
            ("period", self.period.is_some()),
            ("decimals", self.decimals.is_some()),
            ("by", self.by.is_some()),
            ("values", self.values.is_some()),
            ("weights", self.weights.is_some()),
            ("template", self.template.is_some()),
            ("chance", self.chance.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_given)| is_given.then_some(key))
    }

    /// The simplest way that takes the most of the given settings.
    fn implied_way(&self) -> Method {
        use Method::*;
        let range = if whole_or(&self.min, 0).and(whole_or(&self.max, 0)).is_some() { Int } else { Float };
        let ways = [range, Float, Sequence, Normal, Walk, Wave, Choice, Text, Bool];
        let misfits = |way: &Method| self.given().filter(|key| !way.settings().contains(key)).count();
        ways.into_iter().min_by_key(misfits).unwrap_or(range)
    }

    fn check_limits(&self) -> Result<(), Wrong> {
        let is_share = |share: Option<f64>| share.is_none_or(|share| (0.0..=1.0).contains(&share));
        require(is_share(self.nulls), "nulls", "must be from 0 to 1")?;
        require(is_share(self.chance), "chance", "must be from 0 to 1")?;
        require(self.stddev.is_none_or(|stddev| stddev >= 0.0), "stddev", "cannot be negative")?;
        require(self.period.is_none_or(|period| period.0 > 0), "period", "must be more than zero")?;
        require(self.decimals.is_none_or(|decimals| decimals <= 15), "decimals", "must be at most 15")
    }

    fn maker(&self, way: Method, template: Template, earlier: &[Field]) -> Result<(Type, ValueMaker), Wrong> {
        let mut min = float(&self.min);
        let mut max = float(&self.max);
        let start = float(&self.start);
        let step = float(&self.step).unwrap_or(1.0);
        let wave = |amplitude, stddev| Curve::Wave {
            mean: self.mean.unwrap_or(0.0),
            amplitude: self.amplitude.unwrap_or(amplitude),
            period: self.period.map_or(DAY, |period| period.0),
            stddev: self.stddev.unwrap_or(stddev),
        };
        let curve = match way {
            Method::Text => return Ok((Type::String, ValueMaker::Text(template))),
            Method::Bool => return Ok((Type::Bool, ValueMaker::Bool { chance: self.chance.unwrap_or(0.5) })),
            Method::Choice => return self.choice(),
            Method::Int => return self.whole_range(),
            Method::Sequence => match whole_or(&self.start, 1).zip(whole_or(&self.step, 1)) {
                Some((start, step)) => return Ok((Type::Int, ValueMaker::Sequence { start, step })),
                None => Curve::Line { start: start.unwrap_or(1.0), step },
            },
            Method::Float => {
                let low = *min.get_or_insert(0.0);
                max.get_or_insert(low + 1.0);
                Curve::Uniform
            }
            Method::Normal => wave(0.0, 1.0),
            Method::Wave => wave(1.0, 0.0),
            Method::Walk => {
                let middle = min.zip(max).map_or(0.0, |(min, max)| min.midpoint(max));
                Curve::Walk { start: start.unwrap_or(middle), step, by: self.walker(earlier)? }
            }
        };
        let min = min.unwrap_or(f64::NEG_INFINITY);
        let max = max.unwrap_or(f64::INFINITY);
        require(min <= max, "max", "is less than `min`")?;
        let decimals = self.decimals.unwrap_or(if matches!(way, Method::Sequence) { 9 } else { 2 });
        let scale = 10_u64.pow(decimals.into()) as f64;
        Ok((if decimals == 0 { Type::Int } else { Type::Float }, ValueMaker::Number { curve, min, max, scale }))
    }

    fn whole_range(&self) -> Result<(Type, ValueMaker), Wrong> {
        let not_whole = |key| (key, format!("`{key}` of an `int` must be a whole number of 64 bits"));
        let min = whole_or(&self.min, 0).ok_or_else(|| not_whole("min"))?;
        let max = whole_or(&self.max, min.saturating_add(100)).ok_or_else(|| not_whole("max"))?;
        require(min <= max, "max", "is less than `min`")?;
        Ok((Type::Int, ValueMaker::Int { min, max }))
    }

    fn walker(&self, earlier: &[Field]) -> Result<Option<usize>, Wrong> {
        let names = || earlier.iter().map(|field| field.name.as_str());
        let find = |by: &str| {
            names().position(|name| name == by).ok_or_else(|| {
                let hint = did_you_mean(by, names()).map(|hint| format!("; {hint}")).unwrap_or_default();
                ("by", format!("no field `{by}` comes before this one{hint}"))
            })
        };
        self.by.as_deref().map(find).transpose()
    }

    fn choice(&self) -> Result<(Type, ValueMaker), Wrong> {
        let read = |value: &serde_json::Value| json::value(&value.to_string()).into_owned();
        let values: Vec<Value<'static>> = self.values.iter().flatten().map(read).collect();
        require(!values.is_empty(), "values", "must list what to pick from")?;
        let mut totals = self.weights.clone().unwrap_or_else(|| vec![1.0; values.len()]);
        require(totals.len() == values.len(), "weights", &format!("must list {}, one for each value", values.len()))?;
        require(totals.iter().all(|weight| *weight >= 0.0), "weights", "cannot be negative")?;
        require(totals.iter().any(|weight| *weight > 0.0), "weights", "cannot all be zero")?;
        (1..totals.len()).for_each(|index| totals[index] += totals[index - 1]);
        let both = |a: Type, b: Type| if a != b && a.is_number() && b.is_number() { Type::Float } else { a.union(b) };
        let ty = values.iter().filter_map(Value::ty).reduce(both).unwrap_or(Type::Json);
        Ok((ty, ValueMaker::Choice(values.into_iter().zip(totals).collect())))
    }
}

impl FieldGenerator {
    /// Whether a sequence would leave the range of an `int` within so many events.
    pub fn overflows(&self, count: u64) -> bool {
        let ValueMaker::Sequence { start, step } = self.maker else { return false };
        i64::try_from(i128::from(start) + i128::from(step) * i128::from(count.saturating_sub(1))).is_err()
    }

    pub fn column(&self, indices: Range<u64>, times: &[Micros], earlier: &[Column]) -> Column {
        let mut column = ColumnBuilder::new(self.ty, times.len());
        let mut text = String::new();
        for (row, index) in indices.enumerate() {
            let random = self.random.at(index);
            let value = match &self.maker {
                _ if self.nulls > 0.0 && random.at(MAX_EVENTS).share() < self.nulls => Value::Null,
                ValueMaker::Sequence { start, step } => Value::Int(start.wrapping_add(step.wrapping_mul(index as i64))),
                ValueMaker::Int { min, max } => Value::Int(random.between(*min, *max)),
                ValueMaker::Bool { chance } => Value::Bool(random.share() < *chance),
                ValueMaker::Text(template) => {
                    text.clear();
                    template.fill(random, index, &mut text);
                    text.as_str().into()
                }
                ValueMaker::Choice(values) => {
                    let last = values.len() - 1;
                    let drawn = random.share() * values[last].1;
                    values[values.partition_point(|(_, total)| *total <= drawn).min(last)].0.borrowed()
                }
                ValueMaker::Number { curve, min, max, scale } => {
                    let exact = match curve {
                        Curve::Line { start, step } => start + step * index as f64,
                        Curve::Uniform => min * (1.0 - random.share()) + max * random.share(),
                        Curve::Wave { mean, amplitude, period, stddev } => {
                            let turn = times[row].rem_euclid(*period) as f64 / *period as f64;
                            mean + amplitude * libm::sin(std::f64::consts::TAU * turn) + stddev * random.normal()
                        }
                        Curve::Walk { start, step, by } => {
                            let walker = GroupKey::of(by.map(|by| earlier[by].get(row)));
                            reflected(start + step * self.random.named(walker.bytes()).walk(index), *min, *max)
                        }
                    };
                    // Adding zero turns -0.0 into 0.0.
                    let rounded = ((exact * scale).round() / scale).clamp(*min, *max) + 0.0;
                    if self.ty == Type::Int { Value::Int(rounded as i64) } else { Value::Float(rounded) }
                }
            };
            column.push(&value);
        }
        column.finish()
    }
}

/// Where a walk stands if it turns back at its limits.
fn reflected(position: f64, min: f64, max: f64) -> f64 {
    let width = max - min;
    if width.is_finite() && width > 0.0 {
        max - ((position - min).rem_euclid(2.0 * width) - width).abs()
    } else if position < min {
        min + (min - position)
    } else if position > max {
        max - (position - max)
    } else {
        position
    }
}
