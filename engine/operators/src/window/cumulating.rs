//! Windows that all begin with their period, and end one step after another until it does.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, Value},
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable,
    state::{self, Table, Tables},
};

use super::{
    contents::Slice,
    grid::Calendar,
    report::{Heading, Prepared, Report, prepared_by_report},
};

pub struct Cumulating {
    pub report: Report,
    pub periods: Calendar,
    pub steps: Calendar,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    groups: Table<Slice>,
    /// The window that ends next, while there are groups.
    open: Option<Range<Micros>>,
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.groups.len()
    }
}

impl Cumulating {
    /// The first window to end of those that hold this time.
    fn window_at(&self, time: Micros) -> Range<Micros> {
        let [period, step] =
            [&self.periods, &self.steps].map(|calendar| calendar.bounds(*calendar.windows_at(time).end()));
        period.start..step.end.min(period.end)
    }
}

impl Operator for Cumulating {
    type State = State;

    prepared_by_report!();

    fn profile(&self) -> Profile {
        Profile { tick: Some(self.steps.shortest_step()), ..Profile::by(&self.report.grouping) }
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let open = state.open.clone().unwrap_or_else(|| self.window_at(event.time()));
        if let Some(time) = prepared.displaced_from(event).filter(|time| !open.contains(time)) {
            self.report.refuse(out, event, time);
        } else if let Some(key) = prepared.admit(event, out) {
            state.open = Some(open);
            state.groups.get_or_insert_with(key, || Slice::new(&self.report, event.id)).add(prepared, event);
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.open.as_ref().map(|window| Moment::end_of(window.end - 1))
    }

    fn fire(&self, state: &mut State, _: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let Some(window) = state.open.take() else { return Ok(()) };
        state.open = Some(self.window_at(window.end)).filter(|next| next.start == window.start);
        state.groups.retain(|key, events| {
            self.report.emit(out, &Heading::of_time(key, window.clone()), events);
            state.open.is_some()
        });
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let bounds = || state.open.iter().flat_map(|window| [window.start, window.end].map(Value::Timestamp));
        let rows = state.groups.sorted(|events| bounds().chain(self.report.table_cells(events)).collect());
        self.report.table(&["window_start", "window_end"], rows)
    }
}
