//! Runs a learner with one model per key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weir_core::{
    event::{Column, EventRef, GroupKey, GroupKeys, Micros, Moment, Type, Value},
    expr::{Failures, Shortfall},
    fault::RunError,
};
use weir_node::{
    Arrival, Behaviour, Build, Cause, Grouping, Happening, Inputs, MAIN, Operator, Output, Port, Profile, StateTable,
    TimerUse,
    setting::{Duration, FieldName},
    state::ExpiringTable,
};

use super::readings::{Observation, Readings, added_fields};

pub const REST: &str = "rest";

/// The fixed part of a learning node.
pub trait Learner: Send + Sync + 'static {
    /// What one key has learned.
    type Model: Send + Serialize + DeserializeOwned + 'static;

    /// The state table's columns.
    const COLUMNS: &'static [&'static str];

    fn new_model(&self) -> Self::Model;

    /// Judges an event, then learns from it. An event that fails leaves the model as it was.
    fn observe<'m>(&self, model: &'m mut Self::Model, event: &Observation<'_>) -> Result<Verdict<'m>, String>;

    /// One or more rows of the state table.
    fn rows(&self, model: &Self::Model) -> Vec<Vec<Value<'static>>>;
}

/// What a learner makes of one event.
pub struct Verdict<'m> {
    added: [Value<'m>; 4],
    /// Why the event leaves by `rest`, if it does. The text is empty unless tracing is on.
    why_not: Option<Shortfall>,
    oldest: Option<EventRef>,
}

impl<'m> Verdict<'m> {
    /// The values of the added fields, of which there are at most four. Those left out at the end are null.
    #[inline]
    pub fn pass(added: impl IntoIterator<Item = Value<'m>>) -> Verdict<'m> {
        let mut added = added.into_iter().fuse();
        Verdict { added: std::array::from_fn(|_| added.next().unwrap_or_default()), why_not: None, oldest: None }
    }

    #[inline]
    pub fn set_aside<R: Into<Shortfall>>(mut self, event: &Observation<'_>, why: impl FnOnce() -> R) -> Verdict<'m> {
        self.why_not = Some(if event.is_tracing { why().into() } else { String::new().into() });
        self
    }

    /// Names the oldest event that the verdict rests on, where that isn't the key's first.
    #[inline]
    pub fn since(mut self, oldest: Option<EventRef>) -> Verdict<'m> {
        self.oldest = oldest;
        self
    }
}

// The settings that all learning nodes share.
#[derive(Deserialize, JsonSchema)]
pub struct Shared {
    /// The fields whose values each learn apart. With none, all events share one model.
    #[serde(default)]
    pub by: Vec<FieldName>,
    /// Forgets a key's model after this much silence. By default models are kept for ever.
    ttl: Option<Duration>,
    /// Goes before the name of each added field.
    #[serde(default)]
    #[schemars(title = "Name prefix", extend("x-group" = "Added fields"))]
    prefix: String,
}

impl Shared {
    /// Declares the ports even if the node's own settings were wrong, and `parts` is therefore `None`.
    pub fn build<L: Learner>(
        &self,
        added: &[(&str, Type)],
        has_rest: bool,
        parts: Option<(Readings, L)>,
        cx: &mut Build<'_>,
    ) -> Option<Behaviour> {
        let added = added_fields(&self.prefix, added, cx);
        let main = cx.output_extending(MAIN, &added);
        let rest = if has_rest { cx.output_extending(REST, &added) } else { main.clone() };
        let grouping = cx.grouping("by", &self.by, cx.input());
        let ttl = match self.ttl {
            Some(ttl) => Some(cx.positive("ttl", ttl)?),
            None => None,
        };
        if ttl.is_none() && !self.by.is_empty() {
            cx.warning("by", "every key's model is kept for ever, so memory grows with the number of keys")
                .help("set `ttl` to forget a key after that much silence".to_owned());
        }
        // Even with a `ttl`, a key that is never silent for so long has learned from all its events.
        cx.state().remembers(None).ignores(&["prefix"]);
        let (readings, learner) = parts?;
        Some(Behaviour::operator(PerKey { grouping: grouping?, ttl, readings, learner, main, rest }))
    }
}

struct PerKey<L> {
    grouping: Grouping,
    ttl: Option<Micros>,
    readings: Readings,
    learner: L,
    main: Port,
    rest: Port,
}

#[derive(Serialize, Deserialize)]
struct Learned<M> {
    model: M,
    first: EventRef,
    last_time: Micros,
}

impl<L> PerKey<L> {
    fn expiry(&self, last_time: Micros) -> Option<Moment> {
        self.ttl.map(|ttl| Moment::due(last_time + ttl))
    }
}

impl<L: Learner> Operator for PerKey<L> {
    type Prepared = (GroupKeys, (Vec<Column>, Failures));
    type State = ExpiringTable<Learned<L::Model>>;

    fn new_state(&self) -> Self::State {
        ExpiringTable::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Self::Prepared {
        let batch = &inputs.batches()[0];
        (self.grouping.keys(batch), self.readings.evaluate(batch))
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping).with_timers(TimerUse::Expire)
    }

    fn event(
        &self,
        state: &mut Self::State,
        (keys, (columns, failures)): &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Arrival { id, row, .. } = event;
        if let Some(reason) = failures.get(row) {
            out.fail(reason);
            return Ok(());
        }
        let key = keys.get(row);
        let Learned { model, first, last_time } = state.entry(key, || {
            (Learned { model: self.learner.new_model(), first: id, last_time: event.time() }, self.expiry(event.time()))
        });
        let observation = Observation { id, is_tracing: out.is_tracing(), names: &self.readings.names, columns, row };
        match self.learner.observe(model, &observation) {
            Ok(Verdict { added, why_not, oldest }) => {
                *last_time = event.time();
                let port = if why_not.is_some() { &self.rest } else { &self.main };
                out.pass(port, added).because(|| {
                    vec![Cause::Group { key: GroupKey::from_bytes(key), first: oldest.unwrap_or(*first), last: id }]
                });
                if let Some(reason) = why_not {
                    out.note_shortfall(Happening::Dropped, || (vec![id], reason));
                }
            }
            Err(reason) => out.fail(&reason),
        }
        Ok(())
    }

    fn next_deadline(&self, state: &Self::State) -> Option<Moment> {
        state.next_deadline()
    }

    fn fire(&self, state: &mut Self::State, moment: Moment, _: &mut Output<'_>) -> Result<(), RunError> {
        state.drop_expired(moment, |learned| self.expiry(learned.last_time).unwrap_or(moment));
        Ok(())
    }

    fn table(&self, state: &Self::State) -> StateTable {
        let rows_of = |learned: &Learned<L::Model>| {
            let mut rows = self.learner.rows(&learned.model);
            for cells in &mut rows {
                cells.resize(L::COLUMNS.len(), Value::Null);
                cells.push(Value::Timestamp(learned.last_time));
            }
            rows
        };
        let rows = state.sorted(rows_of).into_iter().flat_map(|(key, rows)| std::iter::repeat(key).zip(rows));
        self.grouping.state_table(L::COLUMNS.iter().copied().chain(["last event"]), rows)
    }
}
