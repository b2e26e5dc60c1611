//! The `generator` source. Each event is a pure function of the seed and its index, so any stretch of events can be
//! made on any thread, and a position is one number.

mod random;
mod recipe;
mod template;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, ops::Range, sync::Arc};

use indexmap::IndexMap;
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;
use weir_core::{
    event::{
        Batch, Column, Field, Key, Micros, Schema, Type,
        time::{SECOND, format_duration},
    },
    fault::RunError,
    pool::Task,
};
use weir_node::{
    At, AtEnd, Behaviour, Build, Category, Feed, Kind, MAIN, Source, SourceContext, Supply, Takes, setting::Duration,
};

use self::{
    random::{MAX_EVENTS, Random},
    recipe::{FieldGenerator, FieldSettings},
};

/// Makes up events, the same ones on every run.
///
/// With no settings it gives a thousand sensor readings, a second apart.
#[derive(Deserialize, JsonSchema)]
pub struct Generator {
    /// How many events to make.
    #[serde(default = "usual_count")]
    count: u64,
    /// The time from one event to the next. 1s unless `rate` is given.
    every: Option<Duration>,
    /// Events per second of event time, in place of `every`.
    rate: Option<f64>,
    /// Each event is delayed at random by up to this much. At most the time between events.
    #[schemars(extend("x-group" = "Time and order"))]
    jitter: Option<Duration>,
    /// The time of the first event.
    #[serde(default = "usual_start")]
    #[schemars(extend("x-group" = "Time and order"))]
    start: String,
    /// The name of the field that holds each event's time.
    #[serde(default = "usual_time_field")]
    #[schemars(title = "Time field", extend("x-group" = "Time and order"))]
    time: String,
    /// Each field's name, and how its values are made. By default `id`, `sensor`, `temperature` and `status`.
    fields: Option<IndexMap<String, FieldSettings>>,
    /// Another seed gives other values.
    #[serde(default)]
    seed: i64,
    /// What happens to time after the last event.
    #[serde(default)]
    #[schemars(title = "When the input ends", extend("x-group" = "Time and order"))]
    at_end: AtEnd,
}

fn usual_count() -> u64 {
    1000
}

fn usual_start() -> String {
    "2025-01-01T00:00:00Z".to_owned()
}

fn usual_time_field() -> String {
    "ts".to_owned()
}

fn usual_fields() -> IndexMap<String, FieldSettings> {
    let fields = serde_json::json!({
        "id": {"type": "sequence"},
        "sensor": {"template": "sensor-{1-5}"},
        "temperature": {"type": "walk", "start": 20, "step": 0.4, "min": 0, "max": 45, "by": "sensor", "decimals": 1},
        "status": {"values": ["ok", "warning", "fault"], "weights": [90, 8, 2]},
    });
    serde_json::from_value(fields).expect("the usual fields are well formed")
}

impl Kind for Generator {
    const NAME: &'static str = "generator";
    const CATEGORY: Category = Category::Source;
    const ICON: &'static str = "dice-five";
    const SEARCH_WORDS: &'static str = "random fake test data";
    const TAKES: Takes = Takes::Nothing;
    const PORTS: &'static [&'static str] = &[MAIN];
    const EXAMPLE: &'static str = r#"logins:
  kind: generator
  count: 200
  every: 2s
  jitter: 1s
  fields:
    id: {type: sequence}
    ip: {template: "10.0.0.{1-20}"}
    outcome: {values: [success, failure], weights: [4, 1]}
    port: {min: 1024, max: 65535}
    took: {mean: 120, stddev: 30, min: 1, decimals: 0}"#;

    fn summary(&self) -> String {
        match self.rate {
            Some(rate) => format!("{} events, {rate} a second", self.count),
            None => format!("{} events, one every {}", self.count, self.every.unwrap_or(Duration(SECOND))),
        }
    }

    fn build(mut self, cx: &mut Build<'_>) -> Option<Behaviour> {
        let random = Random::new(self.seed);
        let clock = self.clock(cx, random);
        let mut fields = vec![Field::new(&self.time, Type::Timestamp)];
        let mut recipes = Vec::new();
        for (name, settings) in self.fields.take().unwrap_or_else(usual_fields) {
            let at = At::from(("fields", &name));
            if name == self.time {
                let help = "give the time field another name with `time`".to_owned();
                cx.error(at, format!("`{name}` holds the event's time already")).help(help);
                recipes.push(None);
                continue;
            }
            let recipe = settings.recipe(cx, &at, &fields, random.named(&name));
            if recipe.as_ref().is_some_and(|recipe| recipe.overflows(self.count)) {
                cx.error(at, "this sequence would outgrow 64 bits");
            }
            fields.push(Field::new(name, recipe.as_ref().map_or(Type::Json, |recipe| recipe.ty)));
            recipes.push(recipe);
        }
        let schema = cx.output(MAIN, Schema::closed(fields)).schema().clone();
        let recipes = recipes.into_iter().collect::<Option<_>>()?;
        let plan = Plan { schema, clock: clock?, recipes, count: self.count, at_end: self.at_end };
        Some(Behaviour::source(Generated(Arc::new(plan))))
    }
}

impl Generator {
    fn clock(&self, cx: &mut Build<'_>, random: Random) -> Option<Clock> {
        let start = self.start.parse().or_else(|_| TimeZone::UTC.to_timestamp(self.start.parse::<DateTime>()?));
        if start.is_err() {
            cx.error("start", format!("`{}` is not a time; write it like 2025-01-01 or {}", self.start, usual_start()));
        }
        let pace = match (self.every, self.rate) {
            (Some(_), Some(_)) => Err("give `every` or `rate`, not both"),
            (_, Some(rate)) if rate <= 0.0 => Err("the rate must be more than zero"),
            (_, Some(rate)) => Ok(Pace::Rate(rate)),
            (every, None) => Ok(Pace::Every(cx.positive("every", every.unwrap_or(Duration(SECOND)))?)),
        };
        let pace = pace.map_err(|why| _ = cx.error("rate", why)).ok()?;
        let clock = Clock { start: start.ok()?.as_microsecond(), pace, jitter: self.jitter.map_or(0, |d| d.0), random };
        let (at, why) = if !(0..=pace.elapsed(1)).contains(&clock.jitter) {
            ("jitter", format!("jitter must be from 0s to the {} between events", format_duration(pace.elapsed(1))))
        } else if self.count > MAX_EVENTS {
            ("count", format!("a generator makes at most {MAX_EVENTS} events"))
        } else if clock.start.saturating_add(pace.elapsed(self.count)) > Timestamp::MAX.as_microsecond() {
            ("count", "so many events, so far apart, would run past the year 9999".to_owned())
        } else {
            return Some(clock);
        };
        cx.error(at, why);
        None
    }
}

#[derive(Clone, Copy)]
enum Pace {
    Every(Micros),
    /// Events a second.
    Rate(f64),
}

impl Pace {
    fn elapsed(self, events: u64) -> Micros {
        match self {
            Pace::Every(interval) => interval.saturating_mul(events as i64),
            Pace::Rate(rate) => (events as f64 * SECOND as f64 / rate) as Micros,
        }
    }
}

struct Clock {
    start: Micros,
    pace: Pace,
    jitter: Micros,
    random: Random,
}

impl Clock {
    fn time(&self, index: u64) -> Micros {
        let delay = if self.jitter > 0 { self.random.at(index).below(self.jitter as u64) as Micros } else { 0 };
        // Rounding a rate may bring two events closer than the jitter.
        self.start + (self.pace.elapsed(index) + delay).min(self.pace.elapsed(index + 1))
    }
}

struct Plan {
    schema: Arc<Schema>,
    clock: Clock,
    recipes: Vec<FieldGenerator>,
    count: u64,
    at_end: AtEnd,
}

impl Plan {
    fn events(&self, indices: Range<u64>, rank: u16) -> Batch {
        let times: Vec<Micros> = indices.clone().map(|index| self.clock.time(index)).collect();
        let keys = times.iter().zip(indices.clone()).map(|(time, index)| Key::of_event(*time, rank, index + 1));
        let mut columns = vec![Column::Timestamp(times.clone().into())];
        for recipe in &self.recipes {
            columns.push(recipe.column(indices.clone(), &times, &columns));
        }
        Batch::new(self.schema.clone(), keys.collect(), columns)
    }
}

struct Generated(Arc<Plan>);

impl Source for Generated {
    fn open(&self, cx: SourceContext, saved: Option<&[u8]>) -> Result<Box<dyn Feed>, RunError> {
        let saved = saved.map(|bytes| bytes.try_into().map(u64::from_le_bytes)).transpose();
        let supplied = saved.map_err(|_| RunError::new("the saved position is not a generator's"))?.unwrap_or(0);
        Ok(Box::new(GeneratorFeed { plan: self.0.clone(), cx, supplied, ordered: supplied, ahead: VecDeque::new() }))
    }

    fn at_end(&self) -> AtEnd {
        self.0.at_end
    }
}

struct GeneratorFeed {
    plan: Arc<Plan>,
    cx: SourceContext,
    supplied: u64,
    /// The events before this index are supplied or being made.
    ordered: u64,
    ahead: VecDeque<Task<Batch>>,
}

impl Feed for GeneratorFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        while self.ahead.len() < self.cx.pool.threads() && self.ordered < self.plan.count {
            let size = self.cx.batch_size.clamp(1, 1 << 16) as u64;
            let indices = self.ordered..self.plan.count.min(self.ordered + size);
            self.ordered = indices.end;
            let plan = self.plan.clone();
            let rank = self.cx.rank;
            self.ahead.push_back(self.cx.pool.spawn_ahead(move || plan.events(indices, rank)));
        }
        let Some(batch) = self.ahead.pop_front().map(Task::wait) else { return Ok(Supply::Ended) };
        self.supplied += batch.len() as u64;
        Ok(Supply::Events { through: batch.keys()[batch.len() - 1], ports: vec![batch] })
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        Ok(self.supplied.to_le_bytes().to_vec())
    }

    fn progress(&self) -> Option<f64> {
        Some(self.supplied as f64 / self.plan.count.max(1) as f64)
    }
}
