//! Windows of time that don't overlap, with a few simple aggregates. These are the commonest windows and have the most
//! keys, so each group is packed into little memory.

use serde::{Deserialize, Serialize};
use weir_core::{event::Moment, expr::aggregate::Packed, fault::RunError};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, prefetch_keys,
    state::{self, Table, Tables, version1},
};

use super::{
    aligned::{self, Aligned, Progress},
    packed::PackedSlice,
    report::{Heading, Prepared},
};

/// Has room for `N` aggregates.
pub struct Tumbling<const N: usize> {
    windows: Aligned,
    empty: Packed<N>,
}

impl<const N: usize> Tumbling<N> {
    /// Gives the windows back if they need more than a packed group can hold.
    pub fn new(windows: Aligned) -> Result<Self, Box<Aligned>> {
        let grid = windows.calendar.grid;
        let is_simple = grid.every >= grid.size && windows.early.is_none() && !windows.gives_empty;
        match Packed::empty(windows.report.aggregates()).filter(|_| is_simple) {
            Some(empty) => Ok(Tumbling { windows, empty }),
            None => Err(Box::new(windows)),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct State<const N: usize> {
    groups: Table<PackedSlice<N>>,
    progress: Progress,
}

impl<const N: usize> state::State for State<N> {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.groups.len()
    }

    /// Version 1 stored these windows as it did all others of time.
    fn migrate(version: u32, stored: &[u8]) -> Option<Self> {
        let mut old: aligned::State = version1::read(stored).filter(|_| version == 1)?;
        let mut groups = Table::default();
        old.groups.drain(|key, group| {
            group.slices.into_open().into_iter().for_each(|slice| groups.insert(key, PackedSlice::of(slice)));
        });
        Some(State { groups, progress: old.progress })
    }
}

impl<const N: usize> Operator for Tumbling<N> {
    type Prepared = Prepared;
    type State = State<N>;

    fn profile(&self) -> Profile {
        self.windows.profile()
    }

    fn new_state(&self) -> State<N> {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        self.windows.prepare(inputs)
    }

    #[inline]
    fn prefetch(&self, state: &mut State<N>, prepared: &Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys(&state.groups, prepared, events);
    }

    #[inline]
    fn event(
        &self,
        state: &mut State<N>,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(admitted) = self.windows.admit(&mut state.progress, prepared, event, out) else { return Ok(()) };
        let group = match state.groups.get_mut_at(event.guess, admitted.key) {
            Some(group) => group,
            None => state.groups.get_or_insert_with(admitted.key, || {
                PackedSlice::new(&self.windows.report, Some(&self.empty), event.id)
            }),
        };
        match prepared.run_from(event, out) {
            Some(run) => group.add_run(prepared, run),
            None => group.add(prepared, event),
        }
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &State<N>) -> Option<Moment> {
        state.progress.next_deadline()
    }

    fn fire(&self, state: &mut State<N>, _: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let Some(window) = state.progress.closing.take() else { return Ok(()) };
        let report = &self.windows.report;
        state
            .groups
            .read_and_clear(|key, group| report.emit(out, &Heading::of_time(key, window.bounds.clone()), group));
        Ok(())
    }

    fn table(&self, state: &State<N>) -> StateTable {
        let cells = |group: &PackedSlice<N>| self.windows.report.table_cells(group);
        self.windows.table_of(&state.progress, state.groups.sorted(cells))
    }
}
