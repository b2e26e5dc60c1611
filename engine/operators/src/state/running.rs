//! Runs a `state` node.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::{
    event::{Column, EventRef, GroupKey, GroupKeys, Micros, Moment, Value, json},
    expr::{Expr, Row},
    fault::RunError,
};
use weir_node::{
    Arrival, Cause, Grouping, Happening, Inputs, Operator, Output, Port, Profile, StateTable, TimerUse, prefetch_keys,
    state::ExpiringTable,
};

use super::binding::{Place, StateScope};

pub struct Running {
    pub grouping: Grouping,
    pub scope: StateScope,
    pub initial: Vec<Value<'static>>,
    pub update: Vec<Expr>,
    pub set: Vec<Expr>,
    pub condition: Option<Expr>,
    pub condition_text: String,
    pub ttl: Option<Micros>,
    pub kept: Port,
    pub rest: Port,
}

/// What one key remembers.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    values: Vec<Value<'static>>,
    /// For each `lag`, its value on the latest events, oldest first.
    trails: Vec<VecDeque<(Value<'static>, EventRef)>>,
    first: EventRef,
    last_time: Micros,
}

type Values = SmallVec<[Value<'static>; 4]>;

/// What one event gives, worked out in full before the memory is touched.
#[derive(Default)]
struct Computed {
    defaults: Values,
    after: Values,
    set: Values,
    passes: bool,
    trailed: Values,
}

#[derive(Clone, Copy)]
struct Slots<'a> {
    running: &'a Running,
    columns: &'a [Column],
    row: usize,
    memory: &'a Memory,
    so_far: &'a Computed,
}

impl<'a> Row<'a> for Slots<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        match Place::of(slot) {
            (Place::Event, index) => self.columns[index].get(self.row),
            (Place::Before, index) => self.memory.values[index].borrowed(),
            (Place::After, index) => self.so_far.after[index].borrowed(),
            (Place::Set, index) => self.so_far.set[index].borrowed(),
            (Place::Lag, index) => {
                let lagged = self.running.lagged(self.memory, index);
                lagged.map_or(&self.so_far.defaults[index], |(value, _)| value).borrowed()
            }
        }
    }
}

impl<'a> Slots<'a> {
    /// The values of some expressions, each with the name that its failure goes by.
    fn all(self, exprs: impl Iterator<Item = (&'a str, Option<&'a Expr>)>) -> Result<Values, String> {
        let mut values = Values::new();
        for (name, expr) in exprs {
            let value = expr.map_or(Ok(Value::Null), |expr| expr.eval(&self));
            values.push(value.map_err(|reason| format!("{name}: {reason}"))?.into_owned());
        }
        Ok(values)
    }
}

impl Running {
    #[inline]
    fn lagged<'m>(&self, memory: &'m Memory, index: usize) -> Option<&'m (Value<'static>, EventRef)> {
        let trail = &memory.trails[index];
        trail.front().filter(|_| trail.len() == self.scope.lags[index].distance)
    }

    fn work_out(&self, memory: &Memory, columns: &[Column], row: usize) -> Result<Computed, String> {
        let mut outcome = Computed::default();
        let nothing = Computed::default();
        let slots = Slots { running: self, columns, row, memory, so_far: &nothing };
        let lags = || self.scope.lags.iter();
        let defaults =
            lags().enumerate().map(|(n, lag)| lag.default.as_ref().filter(|_| self.lagged(memory, n).is_none()));
        outcome.defaults = slots.all(defaults.map(|default| ("lag", default)))?;
        let updates = self.scope.values.iter().zip(&self.update).map(|(value, expr)| (&*value.name, Some(expr)));
        outcome.after = Slots { so_far: &outcome, ..slots }.all(updates)?;
        let set = self.scope.set.iter().zip(&self.set).map(|(field, expr)| (&*field.name, Some(expr)));
        outcome.set = Slots { so_far: &outcome, ..slots }.all(set)?;
        let slots = Slots { so_far: &outcome, ..slots };
        let passes = self.condition.as_ref().map_or(Ok(true), |condition| condition.holds(&slots));
        let passes = passes.map_err(|reason| format!("where: {reason}"))?;
        let trailed = slots.all(lags().map(|lag| ("lag", Some(&lag.value))))?;
        Ok(Computed { passes, trailed, ..outcome })
    }

    fn causes(&self, memory: &Memory, key: &[u8], event: EventRef) -> Vec<Cause> {
        if !self.update.is_empty() {
            return vec![Cause::Group { key: GroupKey::from_bytes(key), first: memory.first, last: event }];
        }
        let mut earlier: Vec<_> = (0..memory.trails.len()).filter_map(|n| Some(self.lagged(memory, n)?.1)).collect();
        earlier.sort_unstable();
        earlier.dedup();
        let context = earlier.into_iter().map(|event| Cause::Context { event, role: "an earlier event that lag read" });
        [Cause::Event(event)].into_iter().chain(context).collect()
    }

    fn why_not(&self, outcome: &Computed) -> String {
        let names = self.scope.values.iter().map(|value| &value.name).chain(self.scope.set.iter().map(|set| &set.name));
        let values = names.zip(outcome.after.iter().chain(&outcome.set));
        let values: String =
            values.map(|(name, value)| format!("; {name} is {}", weir_core::expr::quoted(value))).collect();
        format!("`{}` is not true{values}", self.condition_text.trim())
    }

    fn expiry(&self, last_time: Micros) -> Option<Moment> {
        self.ttl.map(|ttl| Moment::due(last_time + ttl))
    }
}

impl Operator for Running {
    type Prepared = (GroupKeys, Vec<Column>);
    type State = ExpiringTable<Memory>;

    fn new_state(&self) -> Self::State {
        ExpiringTable::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Self::Prepared {
        let batch = &inputs.batches()[0];
        (self.grouping.keys(batch), self.scope.event.columns(batch))
    }

    fn profile(&self) -> Profile {
        Profile::by(&self.grouping).with_timers(TimerUse::Expire)
    }

    #[inline]
    fn prefetch(&self, state: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prefetch_keys(state, prepared, events);
    }

    fn event(
        &self,
        state: &mut Self::State,
        (keys, columns): &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let key = keys.get(event.row);
        let memory = state.entry(key, || {
            let values = self.initial.clone();
            let trails = vec![VecDeque::new(); self.scope.lags.len()];
            (Memory { values, trails, first: event.id, last_time: event.time() }, self.expiry(event.time()))
        });
        let outcome = match self.work_out(memory, columns, event.row) {
            Ok(outcome) => outcome,
            Err(reason) => {
                out.fail(&reason);
                return Ok(());
            }
        };
        let added = outcome.after.iter().chain(&outcome.set).map(Value::borrowed);
        out.pass(if outcome.passes { &self.kept } else { &self.rest }, added)
            .because(|| self.causes(memory, key, event.id));
        if !outcome.passes {
            out.note(Happening::Dropped, || (vec![event.id], self.why_not(&outcome)));
        }
        memory.last_time = event.time();
        memory.values.iter_mut().zip(outcome.after).for_each(|(value, updated)| *value = updated);
        for ((trail, lag), value) in memory.trails.iter_mut().zip(&self.scope.lags).zip(outcome.trailed) {
            if trail.len() == lag.distance {
                trail.pop_front();
            }
            trail.push_back((value, event.id));
        }
        Ok(())
    }

    fn next_deadline(&self, state: &Self::State) -> Option<Moment> {
        state.next_deadline()
    }

    fn fire(&self, state: &mut Self::State, moment: Moment, _: &mut Output<'_>) -> Result<(), RunError> {
        state.drop_expired(moment, |memory| self.expiry(memory.last_time).unwrap_or(moment));
        Ok(())
    }

    fn table(&self, state: &Self::State) -> StateTable {
        let lag_names: Vec<String> =
            (1..=self.scope.lags.len()).map(|number| format!("kept for lag {number}")).collect();
        let names = self.scope.values.iter().map(|value| &value.name).chain(&lag_names).map(String::as_str);
        let cells = |memory: &Memory| {
            let trails =
                memory.trails.iter().map(|trail| json::list_of(trail.iter().map(|(value, _)| value.borrowed())));
            memory.values.iter().cloned().chain(trails).chain([Value::Timestamp(memory.last_time)]).collect()
        };
        self.grouping.state_table(names.chain(["last event"]), state.sorted(cells))
    }
}
