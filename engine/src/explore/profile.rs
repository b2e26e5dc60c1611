//! What the events of a wire hold, field by field.
//!
//! Each field's values are counted exactly until there are too many different ones. From then on its number of values
//! and its commonest are estimates, and are marked so. Nulls, ranges and histograms are always exact.

use std::{collections::hash_map::Entry, sync::Arc};

use datasketches::hll::{HllSketch, HllType};
use weir_core::{
    event::{Batch, CHANGE, Column, Field, Type, Value, is_before_time, json},
    fault::RunError,
    pool::{self, Pool},
};
use weir_node::chart::bins::{Bins, Ladder};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Replayable, replay::Branch, sql_name};

/// This many different values of a field are counted exactly.
const MOST_EXACT: usize = 1 << 17;
/// Beyond that, this many candidates for the commonest are counted, which fits in the processor's cache.
const MOST_CANDIDATES: usize = 1 << 12;
/// The number of different values is then estimated with a standard error of 0.4%.
const SKETCH_BITS: u8 = 16;
const COMMONEST: usize = 10;
const MOST_CELLS: usize = 8192;
const MOST_BINS: usize = 24;
const MOST_TIME_BINS: usize = 240;
/// Objects within objects are looked into this deep.
const DEEPEST: usize = 3;
const MOST_MEMBERS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub events: u64,
    /// When the events happened, unless they have no time.
    pub times: Option<Histogram>,
    pub fields: Vec<FieldProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FieldProfile {
    /// A member of an object has a dotted name.
    pub name: String,
    /// The field as an expression spells it.
    pub expression: String,
    pub ty: Type,
    pub nulls: u64,
    /// How many different values it has, apart from null.
    pub distinct: u64,
    /// The values that come most often, each with its count.
    pub commonest: Vec<(Value<'static>, u64)>,
    /// Whether `distinct` and `commonest` are estimates. The counts are then never too high.
    pub is_estimate: bool,
    /// The lowest and the highest value.
    pub range: Option<[Value<'static>; 2]>,
    /// Of its finite numbers, or its times.
    pub histogram: Option<Histogram>,
}

/// Counts in bins of one width, with no gaps between them.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    /// One more than there are bins. A bin has the values from its edge up to, and without, the next.
    pub edges: Vec<Value<'static>>,
    pub counts: Vec<u64>,
}

impl Histogram {
    fn of(bins: &Bins<u64>, most: usize, ty: Type) -> Option<Histogram> {
        let (width, counts) = bins.rounded(most, |count| *count > 0, add);
        let edge = |bin: i64| match width.edge(bin) {
            edge if ty == Type::Timestamp => Value::Timestamp(edge as i64),
            edge if edge.fract() == 0.0 && edge.abs() < 9e18 => Value::Int(edge as i64),
            edge => Value::Float(edge),
        };
        let edges = (*counts.first_key_value()?.0..=counts.last_key_value()?.0 + 1).map(edge).collect();
        Some(Histogram { edges, counts: counts.into_values().collect() })
    }
}

fn add(count: &mut u64, more: &u64) {
    *count += more;
}

/// A number that stands for a value. Two of the values that are counted exactly share one with a chance of 1 in 10⁹.
#[inline]
fn hash_of(value: &Value<'_>) -> u64 {
    match value {
        Value::Int(number) | Value::Timestamp(number) => xxh3_64_with_seed(&number.to_le_bytes(), 1),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
            xxh3_64_with_seed(&(*number as i64).to_le_bytes(), 1)
        }
        Value::Float(number) => xxh3_64_with_seed(&if number.is_nan() { f64::NAN } else { *number }.to_le_bytes(), 2),
        Value::String(text) => xxh3_64_with_seed(text.as_bytes(), 3),
        Value::Decimal(number) => xxh3_64_with_seed(number.normalize().to_string().as_bytes(), 4),
        other => xxh3_64_with_seed(other.to_string().as_bytes(), 5),
    }
}

struct Counter {
    /// The field's place in the schema, if that lists it, and the members that lead from there to the values.
    column: Option<usize>,
    members: Vec<String>,
    profile: FieldProfile,
    /// By hash. While estimating, a value is only copied once it has come twice, and is null until then.
    counts: foldhash::HashMap<u64, (u64, Value<'static>)>,
    sketch: Option<HllSketch>,
    /// Filled from the counts when they are given up, and from each value after that.
    bins: Bins<u64>,
}

#[inline]
fn place_of(value: &Value<'_>) -> Option<f64> {
    if let Value::Timestamp(time) = value {
        Some(*time as f64)
    } else {
        value.as_f64().filter(|number| number.abs() < 1e300)
    }
}

#[inline]
fn widen(range: &mut Option<[Value<'static>; 2]>, value: &Value<'_>) {
    match range {
        None => *range = Some([value.clone().into_owned(), value.clone().into_owned()]),
        Some([_, highest]) if value.total_cmp(highest).is_gt() => *highest = value.clone().into_owned(),
        Some([lowest, _]) if value.total_cmp(lowest).is_lt() => *lowest = value.clone().into_owned(),
        Some(_) => {}
    }
}

impl Counter {
    /// Adds the counters of a field and of its members.
    fn add_all(column: Option<usize>, path: &[&Field], counters: &mut Vec<Counter>) {
        let field = path[path.len() - 1];
        if !field.members.is_empty() && path.len() < DEEPEST {
            for member in field.members.iter().take(MOST_MEMBERS.saturating_sub(counters.len()).max(1)) {
                Counter::add_all(column, &[path, &[member]].concat(), counters);
            }
            return;
        }
        let names: Vec<String> = path.iter().map(|field| field.name.clone()).collect();
        let profile = FieldProfile {
            name: names.join("."),
            expression: names.iter().map(|name| sql_name(name)).collect::<Vec<_>>().join("."),
            ty: field.ty,
            nulls: 0,
            distinct: 0,
            commonest: Vec::new(),
            is_estimate: false,
            range: None,
            histogram: None,
        };
        let ladder = match field.ty {
            Type::Timestamp => Ladder::Times,
            Type::Int => Ladder::WholeNumbers,
            _ => Ladder::Numbers,
        };
        let bins = Bins::new(ladder, MOST_CELLS);
        counters.push(Counter {
            column,
            members: names[1..].to_vec(),
            profile,
            counts: Default::default(),
            sketch: None,
            bins,
        });
    }

    /// Adds a counter for each field that these events are the first to have. `earlier` events lacked it.
    fn add_unlisted(events: &Batch, earlier: u64, counters: &mut Vec<Counter>) {
        for (name, _) in (0..events.len()).filter_map(|row| events.raw(row)).flat_map(json::members) {
            let name = json::unquote(name);
            let is_known = counters.iter().any(|counter| counter.profile.name == name)
                || events.schema().index_of(&name).is_some();
            if !is_known && counters.len() < MOST_MEMBERS {
                Counter::add_all(None, &[&Field::new(name, Type::Json)], counters);
                counters.last_mut().into_iter().for_each(|counter| counter.profile.nulls = earlier);
            }
        }
    }

    fn count_all(&mut self, events: &Batch) {
        let members = std::mem::take(&mut self.members);
        match &self
            .column
            .map_or_else(|| events.unlisted_column(&self.profile.name), |index| events.column(index).clone())
        {
            Column::Json(texts) if !members.is_empty() => {
                for object in texts {
                    let member = object
                        .and_then(|object| members.iter().try_fold(object, |object, name| json::member(object, name)));
                    self.count(&member.map_or(Value::Null, json::value));
                }
            }
            column => column.values().for_each(|value| self.count(&value)),
        }
        self.members = members;
    }

    #[inline]
    fn count(&mut self, value: &Value<'_>) {
        if value.is_null() {
            return self.profile.nulls += 1;
        }
        let hash = hash_of(value);
        let is_estimate = self.sketch.is_some();
        if is_estimate && let Some(place) = place_of(value) {
            *self.bins.at(place, add) += 1;
        }
        match self.counts.entry(hash) {
            Entry::Occupied(known) => {
                let (count, kept) = known.into_mut();
                *count += 1;
                if kept.is_null() {
                    *kept = value.clone().into_owned();
                }
            }
            Entry::Vacant(new) => {
                new.insert((1, if is_estimate { Value::Null } else { value.clone().into_owned() }));
                widen(&mut self.profile.range, value);
                self.sketch.iter_mut().for_each(|sketch| sketch.update(hash.to_le()));
                if self.counts.len() > if is_estimate { MOST_CANDIDATES } else { MOST_EXACT } {
                    self.forget_rare_values();
                }
            }
        }
    }

    /// Sorts the counted values into bins. They go in the order of their hashes, since a map's own order varies.
    fn bin_counts(&mut self) -> Vec<u64> {
        let mut hashes: Vec<u64> = self.counts.keys().copied().collect();
        hashes.sort_unstable();
        for (count, value) in hashes.iter().map(|hash| &self.counts[hash]) {
            place_of(value).into_iter().for_each(|place| *self.bins.at(place, add) += count);
        }
        hashes
    }

    /// Keeps at most a quarter of the candidates: those that have come most often.
    #[cold]
    fn forget_rare_values(&mut self) {
        let is_first = self.sketch.is_none();
        if is_first {
            let mut sketch = HllSketch::new(SKETCH_BITS, HllType::Hll8).expect("the size is valid");
            self.bin_counts().into_iter().for_each(|hash| sketch.update(hash.to_le()));
            self.sketch = Some(sketch);
        }
        let mut counts: Vec<u64> = self.counts.values().map(|(count, _)| *count).collect();
        let least = *counts.select_nth_unstable_by(MOST_CANDIDATES / 4, |a, b| b.cmp(a)).1;
        self.counts = self.counts.drain().filter(|(_, (count, _))| *count > least).collect();
        self.counts.reserve(MOST_CANDIDATES);
    }

    fn finish(mut self, events: u64) -> FieldProfile {
        let is_estimate = self.sketch.is_some();
        let distinct = match &self.sketch {
            Some(sketch) => (sketch.estimate().round() as u64).min(events - self.profile.nulls),
            None => self.bin_counts().len() as u64,
        };
        let known = self.counts.into_values().filter(|(_, value)| !value.is_null());
        let mut commonest: Vec<_> = known.map(|(count, value)| (value, count)).collect();
        commonest.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.total_cmp(&b.0)));
        commonest.truncate(COMMONEST);
        // Values of one family sort together, so the two ends tell whether all are of it.
        match &self.profile.range {
            Some([Value::String(_), Value::String(_)]) if self.column.is_none() => self.profile.ty = Type::String,
            Some(ends) if self.column.is_none() && ends.iter().all(|end| end.as_f64().is_some()) => {
                self.profile.ty = Type::Float
            }
            _ => {}
        }
        let histogram = Histogram::of(&self.bins, MOST_BINS, self.profile.ty);
        FieldProfile { distinct, commonest, is_estimate, histogram, ..self.profile }
    }
}

impl Replayable {
    /// The profile of all the events of a wire that meet a condition.
    pub fn profile(&self, port: &str, condition: Option<&str>) -> Result<Profile, RunError> {
        self.ask(|this| {
            let branch = Branch::of(&this.pipeline, port)?.meeting(condition);
            let schema = branch.schema.clone();
            let has_times = branch.upstream().filter_map(|node| branch.plan.nodes[node].source()).any(|source| {
                source.edge().is_some()
                    || source.time_span().is_some_and(|(from, to)| from != 0 || to != 0)
                    || this.pipeline.rests_on_samples()
            });
            // A file's survey lists its fields. A live source, or text that is parsed `as` a format, may bring any.
            let brings_any = |node: &crate::plan::PlanNode| node.edge().is_some() || node.settings.get("as").is_some();
            let has_unlisted = schema.open && branch.upstream().any(|node| brings_any(&branch.plan.nodes[node]));
            let pool = Pool::new(pool::cores());
            let new = || {
                let mut counters = Vec::new();
                let fields =
                    schema.fields.iter().enumerate().filter(|(_, field)| !schema.is_changing || field.name != CHANGE);
                fields.for_each(|(column, field)| Counter::add_all(Some(column), &[field], &mut counters));
                (counters, Bins::<u64>::new(Ladder::Times, MOST_CELLS), 0)
            };
            let see = |(counters, times, seen): &mut (Vec<Counter>, Bins<u64>, u64), events: &Batch| {
                if has_unlisted {
                    Counter::add_unlisted(events, *seen, counters);
                }
                *seen += events.len() as u64;
                let shared = Arc::new(events.clone());
                *counters = pool.map(std::mem::take(counters), move |mut counter| {
                    counter.count_all(&shared);
                    counter
                });
                for same in events.times().chunk_by(|a, b| a == b).filter(|same| !is_before_time(same[0])) {
                    *times.at(same[0] as f64, add) += same.len() as u64;
                }
            };
            let (events, (counters, times, _)) = this.gather_one(branch, new, see)?;
            let times = Histogram::of(&times, MOST_TIME_BINS, Type::Timestamp);
            let is_timeless = |times: &Histogram| !has_times && times.edges[0] == Value::Timestamp(0);
            let fields = pool.map(counters, move |counter| counter.finish(events));
            Ok(Profile { events, times: times.filter(|times| !is_timeless(times)), fields })
        })
    }
}
