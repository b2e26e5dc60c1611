//! Tumbling and hopping windows that stay open to late events after they have given their results.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment, Value},
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable,
    state::{self, Queue, Table, Tables},
};

use super::{
    changes::Shown,
    contents::Slice,
    grid::Calendar,
    report::{Heading, Prepared, Report, prepared_by_report},
};
use crate::table::{per_key::Flush, rows::RowPort};

pub struct Revising {
    pub report: Report,
    pub port: RowPort,
    pub calendar: Calendar,
    /// How long after its end a window takes events.
    pub revise: Micros,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// By the window's number followed by the group's key.
    windows: Table<Window>,
    /// When a window's result is due, and when the window is forgotten.
    results: Queue<GroupKey>,
    ends: Queue<GroupKey>,
}

#[derive(Serialize, Deserialize)]
struct Window {
    events: Slice,
    /// Its first event since its last result.
    changed_by: Option<EventRef>,
    shown: Shown,
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("windows", &mut self.windows);
        tables.add("results", &mut self.results);
        tables.add("ends", &mut self.ends);
    }

    fn entries(&self) -> u64 {
        self.windows.len()
    }

    fn is_settled(&self) -> bool {
        self.results.is_empty()
    }
}

/// The number of a window and the key of its group.
fn split(key: &[u8]) -> (i64, &[u8]) {
    key.split_first_chunk().map_or((0, key), |(number, group)| (i64::from_be_bytes(*number), group))
}

impl Operator for Revising {
    type State = State;

    prepared_by_report!();

    fn profile(&self) -> Profile {
        Profile::by(&self.report.grouping)
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let now = event.time();
        let time = prepared.displaced_from(event).unwrap_or(now);
        let last_moment = |number: i64| self.calendar.bounds(number).end - 1;
        let numbers = self.calendar.windows_at(time);
        if !numbers.is_empty() && last_moment(*numbers.start()).saturating_add(self.revise) < now {
            self.report.refuse(out, event, time);
            return Ok(());
        }
        let Some(group) = prepared.admit(event, out) else { return Ok(()) };
        for number in numbers {
            let mut key = GroupKey::from_bytes(&number.to_be_bytes());
            key.append(group);
            let window = state.windows.get_or_insert_with(key.bytes(), || {
                state.ends.set(Moment::end_of(last_moment(number).saturating_add(self.revise)), key.clone());
                Window { events: Slice::new(&self.report, event.id), changed_by: None, shown: Shown::default() }
            });
            window.events.add(prepared, event);
            if window.changed_by.is_none() {
                window.changed_by = Some(event.id);
                state.results.set(Moment::end_of(last_moment(number).max(now)), key);
            }
        }
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        Moment::earlier(state.results.next(), state.ends.next())
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some(key) = state.results.pop(moment) {
            let Some(Window { events, changed_by, shown }) = state.windows.get_mut(key.bytes()) else { continue };
            let (number, group) = split(key.bytes());
            let heading = Heading::of_time(group, self.calendar.bounds(number));
            let flush =
                Flush::of(group, [changed_by.take().unwrap_or(events.span.first), events.span.last], moment.time);
            if !self.report.coverage.is_partial(heading.bounds.as_ref(), events, out) {
                self.report.update(&self.port, shown, (&heading, Some(&*events)), &flush, out);
            }
        }
        while let Some(key) = state.ends.pop(moment) {
            state.windows.remove(key.bytes());
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let rows =
            state.windows.sorted(|window| self.report.table_cells(&window.events)).into_iter().map(|(key, cells)| {
                let (number, group) = split(key.bytes());
                let bounds = self.calendar.bounds(number);
                (
                    GroupKey::from_bytes(group),
                    [[bounds.start, bounds.end].map(Value::Timestamp).to_vec(), cells].concat(),
                )
            });
        self.report.table(&["window_start", "window_end"], rows)
    }
}
