//! Nodes that remember.

use weir_core::{
    event::{GroupKeys, Micros, Moment, RowSet, Value},
    expr::Interest,
    fault::RunError,
};

use super::{
    Arrival, Grouping, Inputs, Output,
    state::{State, Stored, Table},
};

/// A stateful node. `self` is its fixed plan, and all that changes is in its [`State`], which the runtime owns.
///
/// The runtime interleaves [`event`](Self::event) and [`fire`](Self::fire) in key order and stamps the results.
/// An operator never sees where batches are cut, reads no clock or random number, and lets no hash order show.
pub trait Operator: Send + Sync + 'static {
    /// Whatever can be computed over whole columns: keys, arguments, conditions on one event.
    type Prepared: Keyed;
    /// The state of one key group, which holds many keys. It copies what it keeps, and never holds a batch.
    type State: State;

    /// What the runtime must know of the node. It is asked once.
    fn profile(&self) -> Profile;

    /// The state before any event.
    fn new_state(&self) -> Self::State;

    /// Runs on any thread, before the state is ready for this step. It is not called for a step without events.
    fn prepare(&self, inputs: &Inputs) -> Self::Prepared;

    /// Is shown the next few events, so that it can bring their state into the processor's cache all at once.
    /// It changes nothing that a result or a checkpoint shows.
    fn prefetch(&self, _state: &mut Self::State, _prepared: &Self::Prepared, _events: &mut [Arrival]) {}

    /// Time begins, just before the run's first event, whether or not that reaches this node. It is called only for
    /// a node without keys.
    fn start(&self, _state: &mut Self::State, _time: Micros, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// Handles one event.
    fn event(
        &self,
        state: &mut Self::State,
        prepared: &Self::Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError>;

    /// The earliest timer. It is asked before every event, so it must be cheap. One in the past fires at once.
    fn next_deadline(&self, _state: &Self::State) -> Option<Moment> {
        None
    }

    /// Handles one or more of the timers set for `moment`. It is called again while that is the next deadline.
    fn fire(&self, _state: &mut Self::State, _moment: Moment, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// No input will come after the instant `time`. Timers then go on firing until the state
    /// [is settled](State::is_settled). It is not called under `at_end: hold`.
    fn finish(&self, _state: &mut Self::State, _time: Micros, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// For a node without keys whose whole input comes in one step, as a table does that was held back to the end: all
    /// that [`Operator::event`] and [`Operator::finish`] would give, if it can make that faster from whole columns. They
    /// are the columns of its first port, and the others are then not called.
    #[doc(hidden)]
    fn all_at_once(&self, _prepared: &Self::Prepared) -> Option<Vec<weir_core::event::Column>> {
        None
    }

    /// Named counts beyond the node's own, such as each statement's. Key groups' counts are added up.
    fn figures(&self, _state: &Self::State) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// The state as people want to see it.
    fn table(&self, state: &Self::State) -> StateTable;
}

/// The facts about an operator that never change.
#[derive(Clone, Default)]
pub struct Profile {
    /// Whether its events are spread over key groups.
    pub keys: Keys,
    /// What its timers do.
    pub timers: TimerUse,
    /// The shortest period at which it can go on emitting with no input, so that steps can be kept small.
    pub tick: Option<Micros>,
    /// Whether [`Operator::finish`] leaves its state unfit for the input that a later process may bring.
    pub finishes_for_good: bool,
    /// The heading under which the dashboard shows [`Operator::table`], if it is to.
    pub dashboard_title: Option<&'static str>,
    /// By field of the only input, the values without which an event has no effect. It may then be left out.
    #[doc(hidden)]
    pub interests: Vec<Interest>,
}

impl Profile {
    /// That of a node with this `by`, which may be empty.
    pub fn by(grouping: &Grouping) -> Profile {
        Profile { keys: if grouping.is_empty() { Keys::None } else { Keys::Shown }, ..Profile::default() }
    }

    /// The same, with timers that do this.
    pub fn with_timers(self, timers: TimerUse) -> Profile {
        Profile { timers, ..self }
    }
}

/// Whether events of different keys never meet, so that the keys can be handled in parallel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keys {
    /// All events share one state.
    #[default]
    None,
    /// The user has named the keys, so the debugger speaks of them.
    Shown,
    /// The node has worked the keys out, and they would mean nothing to the user.
    Hidden,
}

/// What an operator's timers do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimerUse {
    /// They may give results, so a run whose input has ended waits for them.
    #[default]
    GiveResults,
    /// They give no result, but what they forget changes later ones.
    Expire,
    /// No result depends on when they fire. Unless the run is traced, they fire only every few events and at the end
    /// of a step, and [`Operator::fire`] is given the last moment of those that are due.
    FreeMemory,
}

/// What an operator has prepared for one step, as far as the runtime reads it.
pub trait Keyed: Send + Sync + 'static {
    /// The bytes of an event's group key. It is called only if the node has keys.
    fn key(&self, _input: usize, _row: usize) -> &[u8] {
        &[]
    }

    /// For a join, whether an event could be a partner at all, going by its own fields.
    #[doc(hidden)]
    fn can_pair(&self, _input: usize, _row: usize) -> bool {
        true
    }

    /// The rows of an input that may have an effect, unless all may. The others are left out, unless the run is traced.
    #[doc(hidden)]
    fn relevant_rows(&self, _input: usize) -> Option<&RowSet> {
        None
    }
}

impl Keyed for () {}

impl Keyed for GroupKeys {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.get(row)
    }
}

/// The keys of a node's only input, and whatever else it needs.
impl<T: Send + Sync + 'static> Keyed for (GroupKeys, T) {
    #[inline(always)]
    fn key(&self, _: usize, row: usize) -> &[u8] {
        self.0.get(row)
    }
}

/// What has been prepared for each input.
impl<T: Keyed> Keyed for Vec<T> {
    #[inline(always)]
    fn key(&self, input: usize, row: usize) -> &[u8] {
        self[input].key(input, row)
    }

    #[inline]
    fn relevant_rows(&self, input: usize) -> Option<&RowSet> {
        self[input].relevant_rows(input)
    }
}

/// Does [`Operator::prefetch`] for a state that has a table by the events' own keys.
#[inline]
pub fn prefetch_keys<V: Stored>(table: &Table<V>, prepared: &impl Keyed, events: &mut [Arrival]) {
    if table.len() > 1 {
        events.iter_mut().for_each(|event| event.guess = table.prefetch(prepared.key(event.input, event.row)));
    }
}

/// Like [`prefetch_keys`], for values that hold memory of their own, which `prefetch_parts` has the processor fetch.
#[inline]
#[doc(hidden)]
pub fn prefetch_keys_and<V: Stored>(
    table: &Table<V>,
    prepared: &impl Keyed,
    events: &mut [Arrival],
    prefetch_parts: impl Fn(&V),
) {
    if table.len() > 1 {
        prefetch_keys(table, prepared, events);
        events.iter().filter_map(|event| table.seen_at(event.guess)).for_each(prefetch_parts);
    }
}

/// An operator's state, for display. The columns are the same for every state of one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateTable {
    /// The columns' headings.
    pub columns: Vec<String>,
    /// Each row has a value for each column.
    pub rows: Vec<Vec<Value<'static>>>,
}
