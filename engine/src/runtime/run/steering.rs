//! What the debugger needs of a run beyond running it.

use std::time::Duration;

use weir_core::{event::Key, fault::RunError};
use weir_node::StateTable;

use super::{Observer, Run};
use crate::runtime::{Speed, stage::Memory};

impl Run {
    /// Handles every key up to and including `limit`.
    pub(crate) fn run_to(&mut self, limit: Key, observer: Observer<'_>) -> Result<(), RunError> {
        while !self.advance_to(limit, observer)? {}
        self.settle(observer)
    }

    /// Whether it has finished or failed.
    pub(crate) fn is_over(&self) -> bool {
        self.result.is_some()
    }

    /// The furthest key that any part has begun to handle; [`Key::MAX`] once the run is over.
    pub(crate) fn through(&self) -> Key {
        let furthest = self.clocks.iter().filter_map(|clock| clock.position.through).max();
        if self.is_over() { Key::MAX } else { furthest.unwrap_or(Key::MIN) }
    }

    /// Sets the speed, and starts the pacing afresh, so that a pause isn't made up for.
    pub(crate) fn set_speed(&mut self, speed: Option<Speed>) {
        self.speed = speed;
        self.clocks.iter_mut().for_each(|clock| clock.pace = Default::default());
    }

    /// No step may be under way.
    pub(crate) fn set_tracing(&mut self, is_tracing: bool) {
        debug_assert!(self.clocks.iter().all(|clock| clock.in_flight.is_empty()));
        self.is_tracing = is_tracing;
    }

    /// From now on, has nodes [keep trails](weir_node::Output::keeps_trails).
    pub(crate) fn keep_trails(&mut self) {
        self.keeps_trails = true;
    }

    /// About how long it would take to do again all that has been done.
    pub(crate) fn effort(&self) -> Duration {
        self.metrics.busy() / self.scheduler.pool.threads().min(2) as u32
    }

    /// `None` for a node without state.
    pub(crate) fn state_table(&self, node: usize) -> Option<StateTable> {
        match &*self.scheduler.memory(node) {
            Memory::Operator(state) => Some(state.table()),
            _ => None,
        }
    }
}
