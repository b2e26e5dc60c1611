//! Nodes that remember.

use serde::{Serialize, de::DeserializeOwned};
use weir_core::{
    event::{Micros, Moment, RowSet, Value},
    expr::Interest,
    fault::RunError,
};

use super::{Arrival, Inputs, Output};

/// A stateful node. `self` is its fixed plan; all that changes is in `State`, so saving and restoring come free.
///
/// The runtime interleaves [`event`](Self::event) and [`fire`](Self::fire) in key order and stamps the results.
/// An operator never sees where batches are cut, reads no clock or random number, and lets no hash order show.
pub trait Operator: Send + Sync + 'static {
    /// Whatever can be computed over whole columns: keys, arguments, conditions on one event.
    type Prepared: Send + Sync + 'static;
    /// The state of one key group, which holds many keys. It copies what it keeps, and never holds a batch.
    type State: Send + Serialize + DeserializeOwned + 'static;

    fn new_state(&self) -> Self::State;

    /// Runs on any thread, before the state is ready for this step. Not called for a step without events.
    fn prepare(&self, inputs: &Inputs) -> Self::Prepared;

    /// Whether events of different keys never meet, so that the keys can be spread over key groups.
    fn is_keyed(&self) -> bool;

    /// The bytes of an event's group key. Called only if keyed.
    fn key<'p>(&self, prepared: &'p Self::Prepared, input: usize, row: usize) -> &'p [u8];

    /// Whether its keys are the user's `by`, and so mean something to a person who asks why.
    fn shows_keys(&self) -> bool {
        self.is_keyed()
    }

    /// By field of the only input, the values without which an event has no effect. It may then be left out.
    fn interests(&self) -> Vec<Interest> {
        Vec::new()
    }

    /// The rows of an input that may have an effect, unless all may. The others are left out, unless the run is traced.
    fn heeded<'p>(&self, _prepared: &'p Self::Prepared, _input: usize) -> Option<&'p RowSet> {
        None
    }

    /// Is shown the next few events, so that it can bring their state into the processor's cache all at once.
    /// It changes nothing that a result or a checkpoint shows.
    fn foresee(&self, _state: &mut Self::State, _prepared: &Self::Prepared, _events: &mut [Arrival]) {}

    /// Time begins, just before the run's first event, whether or not that reaches this node. Only if not keyed.
    fn start(&self, _state: &mut Self::State, _time: Micros, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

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

    /// Whether no result depends on when the timers fire. Unless the run is traced, they then fire only every few
    /// events and at the end of a step, and [`fire`](Self::fire) is given the last moment of those that are due.
    fn timers_only_free_memory(&self) -> bool {
        false
    }

    /// Handles one or more of the timers set for `moment`. It is called again while that is the next deadline.
    fn fire(&self, _state: &mut Self::State, _moment: Moment, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// The shortest period at which the node can go on emitting with no input, so that steps can be kept small.
    fn tick(&self) -> Option<Micros> {
        None
    }

    /// No input will come after the instant `time`. Timers then go on firing until the state is settled.
    /// Not called under `at_end: hold`.
    fn finish(&self, _state: &mut Self::State, _time: Micros, _out: &mut Output<'_>) -> Result<(), RunError> {
        Ok(())
    }

    /// Whether its state is still fit for more input after [`Operator::finish`], which a later process may bring.
    fn goes_on_after_finish(&self) -> bool {
        true
    }

    /// Whether no pending timer can give a result. Timers that only free memory don't keep a finished run going.
    fn is_settled(&self, state: &Self::State) -> bool {
        self.next_deadline(state).is_none()
    }

    /// How many things the state holds: keys, open windows, buffered events or partial matches. It must be cheap.
    fn entries(&self, state: &Self::State) -> u64;

    /// Named counts beyond the node's own, such as each statement's. Key groups' counts are added up.
    fn figures(&self, _state: &Self::State) -> Vec<(String, u64)> {
        Vec::new()
    }

    /// The state as people want to see it.
    fn table(&self, state: &Self::State) -> StateTable;
}

/// An operator's state, for display. The columns are the same for every state of one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateTable {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value<'static>>>,
}
