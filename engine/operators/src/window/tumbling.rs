//! Windows of time that don't overlap, with a few simple aggregates. These are the commonest windows and have the most
//! keys, so each group is packed into little memory.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_core::{
    event::{Moment, Plain, Value},
    expr::aggregate::{Aggregate, Packed},
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, prefetch_keys,
    state::{self, Table, Tables, version1},
};

use super::{
    aligned::{self, Aligned, Progress},
    contents::{Contents, Slice, Span},
    report::{Heading, Prepared, Run},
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
    groups: Table<Group<N>>,
    progress: Progress,
}

/// One key's events in the open window. It is stored as a [`Slice`], whatever its form in memory.
enum Group<const N: usize> {
    Packed(Span, Packed<N>),
    /// A summary has outgrown its packed form, as a sum of both whole numbers and fractions does.
    Unpacked(Box<Slice>),
}

impl<const N: usize> Group<N> {
    fn of(slice: Slice) -> Self {
        match Packed::of(&slice.summaries) {
            Some(packed) => Group::Packed(slice.span, packed),
            None => Group::Unpacked(Box::new(slice)),
        }
    }

    #[inline]
    fn with_slice<T>(&self, read: impl FnOnce(&Slice) -> T) -> T {
        match self {
            Group::Packed(span, packed) => read(&Slice { span: *span, summaries: packed.summaries().collect() }),
            Group::Unpacked(slice) => read(slice),
        }
    }

    #[inline(always)]
    fn add(&mut self, prepared: &Prepared, event: Arrival) {
        match self {
            Group::Packed(span, packed) => {
                span.last = event.id;
                if let Err(unfit) = prepared.arguments.add_to_packed(event.row, packed) {
                    self.unpack_and_add(prepared, Run { rows: &[event.row as u32], last: event.id }, unfit);
                }
            }
            Group::Unpacked(slice) => slice.add(prepared, event),
        }
    }

    fn add_run(&mut self, prepared: &Prepared, run: Run<'_>) {
        match self {
            Group::Packed(span, packed) => {
                span.last = run.last;
                if let Err(unfit) = prepared.arguments.add_rows_to_packed(run.rows, packed) {
                    self.unpack_and_add(prepared, run, unfit);
                }
            }
            Group::Unpacked(slice) => slice.add_run(prepared, run, 0),
        }
    }

    /// Adds the events to the aggregates from `first` on, as those before have had them.
    #[cold]
    fn unpack_and_add(&mut self, prepared: &Prepared, run: Run<'_>, first: usize) {
        let mut slice = self.with_slice(Slice::clone);
        slice.add_run(prepared, run, first);
        *self = Group::Unpacked(Box::new(slice));
    }
}

impl<const N: usize> Contents for Group<N> {
    #[inline]
    fn span(&self) -> Option<Span> {
        match self {
            Group::Packed(span, _) => Some(*span),
            Group::Unpacked(slice) => slice.span(),
        }
    }

    fn result(&self, aggregates: &[Aggregate], index: usize) -> Result<Value<'static>, String> {
        self.with_slice(|slice| slice.result(aggregates, index))
    }

    #[inline]
    fn plain_result(&self, aggregates: &[Aggregate], index: usize) -> Plain {
        match self {
            Group::Packed(_, packed) => packed.plain_result(aggregates, index),
            Group::Unpacked(slice) => slice.plain_result(aggregates, index),
        }
    }
}

impl<const N: usize> Serialize for Group<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_slice(|slice| slice.serialize(serializer))
    }
}

impl<'de, const N: usize> Deserialize<'de> for Group<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Slice::deserialize(deserializer).map(Group::of)
    }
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
            group.slices.into_open().into_iter().for_each(|slice| groups.insert(key, Group::of(slice)));
        });
        Some(State { groups, progress: old.progress })
    }
}

impl<const N: usize> Tumbling<N> {
    #[inline(never)]
    fn group_of<'s>(&self, groups: &'s mut Table<Group<N>>, key: &[u8], event: Arrival) -> &'s mut Group<N> {
        groups.get_or_insert_with(key, || Group::Packed(Span { first: event.id, last: event.id }, self.empty))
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
            None => self.group_of(&mut state.groups, admitted.key, event),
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
        state.groups.drain(|key, group| report.emit(out, &Heading::of_time(key, window.bounds.clone()), &group));
        Ok(())
    }

    fn table(&self, state: &State<N>) -> StateTable {
        let cells = |group: &Group<N>| self.windows.report.table_cells(group);
        self.windows.table_of(&state.progress, state.groups.sorted(cells))
    }
}
