//! Runs a `state` node.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use weir_core::{
    event::{Column, EventRef, GroupKey, GroupKeys, Micros, Moment, Plain, Value, json},
    expr::{Explained, Expr, Row, RowValues},
    fault::RunError,
};
use weir_node::{
    Arrival, Cause, Grouping, Happening, Inputs, Operator, Output, Port, Profile, StateTable, TimerUse, prefetch_keys,
    state::ExpiringTable,
};

use super::{
    binding::{Place, StateScope},
    trail::{Lagged, Trail},
};

pub struct Running {
    pub grouping: Grouping,
    pub scope: StateScope,
    pub initial: Vec<Value<'static>>,
    pub update: Vec<Expr>,
    pub set: Vec<Expr>,
    pub condition: Option<Explained>,
    pub ttl: Option<Micros>,
    pub kept: Port,
    pub rest: Port,
    pub is_rest_wired: bool,
}

/// What one key remembers.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    values: SmallVec<[Value<'static>; 1]>,
    /// One for each `lag`.
    trails: SmallVec<[Trail; 1]>,
    first: EventRef,
    last_time: Micros,
}

/// What one event gives, worked out in full before the memory is touched. In this order, it has each lag's default,
/// the updated values, the fields of `set`, and each lag's new value.
type Computed = RowValues<'static>;

#[derive(Clone, Copy)]
struct Slots<'a> {
    running: &'a Running,
    columns: &'a [Column],
    row: usize,
    memory: &'a Memory,
    so_far: &'a Computed,
}

/// Where a slot's value lies.
enum Found<'a> {
    InColumn(&'a Column),
    Held(&'a Value<'static>),
    Computed(usize),
}

impl<'a> Slots<'a> {
    #[inline(always)]
    fn find(&self, slot: usize) -> Found<'a> {
        let lags = self.running.scope.lags.len();
        match Place::of(slot) {
            (Place::Event, index) => Found::InColumn(&self.columns[index]),
            (Place::Before, index) => Found::Held(&self.memory.values[index]),
            (Place::After, index) => Found::Computed(lags + index),
            (Place::Set, index) => Found::Computed(lags + self.running.update.len() + index),
            (Place::Lag, index) => {
                self.running.lagged(self.memory, index).map_or(Found::Computed(index), |(value, _)| Found::Held(value))
            }
        }
    }

    /// Adds an expression's value to those so far. `name` is what its failure goes by.
    #[inline(always)]
    fn compute(self, name: &str, expr: &Expr, so_far: &mut Computed) -> Result<(), String> {
        let slots = Slots { so_far, ..self };
        match expr.eval_plainly(&slots) {
            other if other.is_other() => {
                let value = expr.eval(&slots).map_err(|reason| format!("{name}: {reason}"))?.into_owned();
                so_far.push(value);
            }
            plain => so_far.push_plain(plain),
        }
        Ok(())
    }
}

impl<'a> Row<'a> for Slots<'a> {
    #[inline]
    fn get(&self, slot: usize) -> Value<'a> {
        match self.find(slot) {
            Found::InColumn(column) => column.get(self.row),
            Found::Held(value) => value.borrowed(),
            Found::Computed(index) => self.so_far.get(index),
        }
    }

    #[inline]
    fn plain(&self, slot: usize) -> Plain {
        match self.find(slot) {
            Found::InColumn(column) => column.plain(self.row),
            Found::Held(value) => Plain::of(value),
            Found::Computed(index) => self.so_far.plain(index),
        }
    }
}

impl Running {
    #[inline]
    fn lagged<'m>(&self, memory: &'m Memory, index: usize) -> Option<&'m Lagged> {
        memory.trails[index].back_by(self.scope.lags[index].distance)
    }

    /// Fills `computed`, and says whether the event passes.
    #[inline]
    fn work_out(&self, slots: Slots<'_>, computed: &mut Computed) -> Result<bool, String> {
        for (index, lag) in self.scope.lags.iter().enumerate() {
            match lag.default.as_ref().filter(|_| self.lagged(slots.memory, index).is_none()) {
                Some(default) => slots.compute("lag", default, computed)?,
                None => computed.push_plain(Plain::NULL),
            }
        }
        for (value, expr) in self.scope.values.iter().zip(&self.update) {
            slots.compute(&value.name, expr, computed)?;
        }
        for (field, expr) in self.scope.set.iter().zip(&self.set) {
            slots.compute(&field.name, expr, computed)?;
        }
        let holds = |condition: &Explained| condition.expr.holds(&Slots { so_far: computed, ..slots });
        let passes = self.condition.as_ref().map_or(Ok(true), holds).map_err(|reason| format!("where: {reason}"))?;
        for lag in &self.scope.lags {
            slots.compute("lag", &lag.value, computed)?;
        }
        Ok(passes)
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
        prepared.1.iter().for_each(|column| column.prefetch(events.iter().map(|event| event.row)));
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
            let values = self.initial.iter().cloned().collect();
            let trails = smallvec![Trail::default(); self.scope.lags.len()];
            (Memory { values, trails, first: event.id, last_time: event.time() }, self.expiry(event.time()))
        });
        let mut computed = Computed::default();
        let nothing = Computed::default();
        let slots = Slots { running: self, columns, row: event.row, memory, so_far: &nothing };
        let passes = match self.work_out(slots, &mut computed) {
            Ok(passes) => passes,
            Err(reason) => {
                out.fail(&reason);
                return Ok(());
            }
        };
        let first_added = self.scope.lags.len();
        if passes || self.is_rest_wired || out.is_observed() {
            out.pass_row(if passes { &self.kept } else { &self.rest }, &computed, first_added)
                .because(|| self.causes(memory, key, event.id));
        } else {
            out.count(&self.rest);
        }
        if let Some(condition) = self.condition.as_ref().filter(|_| !passes) {
            let slots = Slots { so_far: &computed, ..slots };
            out.note_shortfall(Happening::Dropped, || (vec![event.id], condition.shortfall(&slots)));
        }
        memory.last_time = event.time();
        for (index, value) in (first_added..).zip(&mut memory.values) {
            computed.move_into(index, value);
        }
        let first_trailed = first_added + self.update.len() + self.set.len();
        for (index, (trail, lag)) in (first_trailed..).zip(memory.trails.iter_mut().zip(&self.scope.lags)) {
            computed.move_into(index, trail.push(lag.distance, event.id));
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
            let trails = memory
                .trails
                .iter()
                .map(|trail| json::list_of(trail.oldest_first().map(|(value, _)| value.borrowed())));
            memory.values.iter().cloned().chain(trails).chain([Value::Timestamp(memory.last_time)]).collect()
        };
        self.grouping.state_table(names.chain(["last event"]), state.sorted(cells))
    }
}
