//! Tumbling and hopping windows of time. They end at the same moment for every group, so they share one timer.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment, Value, time::format_instant},
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Operator, Output, Profile, StateTable, prefetch_keys,
    state::{self, Table, Tables},
};

use super::{
    contents::Slices,
    early::Early,
    grid::Calendar,
    provisional::Readings,
    report::{Heading, Prepared, Report},
};

pub struct Aligned {
    pub report: Report,
    pub calendar: Calendar,
    pub early: Option<Micros>,
    pub gives_empty: bool,
    pub ttl: Option<Micros>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub groups: Table<Group>,
    pub progress: Progress,
    early: Early,
    input_ended_at: Option<Micros>,
}

/// Where time stands among the windows.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// The oldest open window, while there are groups.
    pub closing: Option<Window>,
    current: Option<Stretch>,
}

impl Progress {
    #[inline]
    pub fn next_deadline(&self) -> Option<Moment> {
        self.closing.as_ref().map(|window| Moment::end_of(window.bounds.end - 1))
    }
}

/// An event that an open window holds.
pub struct Admitted<'p> {
    pub key: &'p [u8],
    last_window: i64,
    /// Whether it has come late, so that later windows than its last have begun.
    is_earlier: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Window {
    number: i64,
    pub bounds: Range<Micros>,
}

/// A stretch of time in which no window begins or ends.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stretch {
    first_window: i64,
    last_window: i64,
    until: Micros,
}

impl Stretch {
    /// Whether an event of another stretch can be counted now: in the oldest open window, and in none yet to begin.
    fn has_open_windows_of(self, own: Stretch) -> bool {
        own.first_window <= self.first_window && (self.first_window..=self.last_window).contains(&own.last_window)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Group {
    pub slices: Slices,
    /// Its last event before the latest window closed.
    latest: Option<EventRef>,
    has_changed: bool,
    #[serde(skip)]
    readings: Readings,
}

impl Aligned {
    fn window(&self, number: i64) -> Window {
        Window { number, bounds: self.calendar.bounds(number) }
    }

    fn stretch_at(&self, time: Micros) -> Stretch {
        let (first_window, last_window) = self.calendar.windows_at(time).into_inner();
        let until = self.calendar.bounds(first_window).end.min(self.calendar.bounds(last_window + 1).start);
        Stretch { first_window, last_window, until }
    }

    /// Finds an event's windows. `None` if it has none, or has failed, and has been dealt with.
    #[inline(always)]
    pub fn admit<'p>(
        &self,
        progress: &mut Progress,
        prepared: &'p Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Option<Admitted<'p>> {
        let time = event.time();
        let stretch = match progress.current {
            Some(stretch) if time < stretch.until => stretch,
            _ => *progress.current.insert(self.stretch_at(time)),
        };
        let own_time = prepared.displaced_from(event);
        let own = own_time.map_or(stretch, |time| self.stretch_at(time));
        if own.first_window > own.last_window {
            out.note(Happening::Dropped, || {
                let next = format_instant(own.until);
                (vec![event.id], format!("it came between two windows; the next begins at {next}"))
            });
            return None;
        }
        if let Some(time) = own_time.filter(|_| !stretch.has_open_windows_of(own)) {
            self.report.refuse(out, event, time);
            return None;
        }
        let key = prepared.admit(event, out)?;
        progress.closing.get_or_insert_with(|| self.window(stretch.first_window));
        Some(Admitted { key, last_window: own.last_window, is_earlier: own.last_window != stretch.last_window })
    }

    fn close(&self, state: &mut State, window: &Window, out: &mut Output<'_>) {
        // That nothing came is no result while the source was not listening.
        let may_be_empty = !out.outages().overlap(window.bounds.start, window.bounds.end - 1);
        state.progress.closing = Some(self.window(window.number + 1));
        self.drop_idle_groups(state, |key, group| {
            group.readings = Readings::default();
            group.latest = group.slices.latest().or(group.latest);
            let heading = Heading { rank: group.latest, ..Heading::of_time(key, window.bounds.clone()) };
            group.slices.close(&self.report, window.number, |slices| {
                if !window.bounds.is_empty() && (may_be_empty || slices.last_window().is_some()) {
                    self.report.emit(out, &heading, slices);
                }
            });
        });
    }

    /// Lets `update` change each group, and then keeps those that the oldest open window has a result for.
    fn drop_idle_groups(&self, state: &mut State, mut update: impl FnMut(&[u8], &mut Group)) {
        let Some(next) = &state.progress.closing else { return };
        let has_begun = state.input_ended_at.is_none_or(|end| next.bounds.start <= end);
        state.groups.retain(|key, group| {
            update(key, group);
            let is_alive = self.ttl.zip(group.latest).is_none_or(|(ttl, last)| next.bounds.start < last.key.time + ttl);
            group.slices.last_window().is_some() || (self.gives_empty && has_begun && is_alive)
        });
        if state.groups.is_empty() {
            state.progress.closing = None;
        }
    }

    /// The state table of groups that have these cells in the oldest open window.
    pub fn table_of(&self, progress: &Progress, mut rows: Vec<(GroupKey, Vec<Value<'static>>)>) -> StateTable {
        let bounds = progress.closing.iter().flat_map(|window| [window.bounds.start, window.bounds.end]);
        for (_, cells) in &mut rows {
            cells.splice(..0, bounds.clone().map(Value::Timestamp));
        }
        self.report.table(&["window_start", "window_end"], rows)
    }

    fn report_early(&self, state: &mut State, key: &GroupKey, out: &mut Output<'_>) {
        let Some((group, closing)) = state.groups.get_mut(key.bytes()).zip(state.progress.closing.as_ref()) else {
            return;
        };
        let Some(last_window) = group.slices.last_window().filter(|_| group.has_changed) else { return };
        group.has_changed = false;
        group.readings.read(&self.report, &group.slices, closing.number..=last_window, |number, so_far| {
            let bounds = self.calendar.bounds(number);
            self.report.emit(out, &Heading { is_provisional: true, ..Heading::of_time(key.bytes(), bounds) }, so_far);
        });
    }
}

#[inline(never)]
fn group_of<'g>(groups: &'g mut Table<Group>, key: &[u8]) -> &'g mut Group {
    groups.get_or_insert_with(key, Group::default)
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.groups.len()
    }

    fn is_settled(&self) -> bool {
        self.progress.closing.is_none()
    }
}

impl Operator for Aligned {
    type Prepared = Prepared;
    type State = State;

    fn new_state(&self) -> State {
        State::default()
    }

    fn prepare(&self, inputs: &Inputs) -> Prepared {
        let batch = &inputs.batches()[0];
        let prepared = self.report.prepare(batch);
        if self.early.is_some() { prepared } else { prepared.with_runs(batch, |time| self.stretch_at(time).until) }
    }

    fn profile(&self) -> Profile {
        let grid = self.calendar.grid;
        let tick = (self.gives_empty || grid.every < grid.size).then_some(self.calendar.shortest_step());
        Profile { tick, finishes_for_good: true, ..Profile::by(&self.report.grouping) }
    }

    fn start(&self, state: &mut State, time: Micros, _: &mut Output<'_>) -> Result<(), RunError> {
        if self.gives_empty {
            state.groups.insert(&[], Group::default());
            state.progress.closing = Some(self.window(*self.calendar.windows_at(time).start()));
        }
        Ok(())
    }

    #[inline]
    fn prefetch(&self, state: &mut State, prepared: &Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys(&state.groups, prepared, events);
    }

    #[inline]
    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(Admitted { key, last_window, is_earlier }) = self.admit(&mut state.progress, prepared, event, out)
        else {
            return Ok(());
        };
        let group = match state.groups.get_mut_at(event.guess, key) {
            Some(group) => group,
            None => group_of(&mut state.groups, key),
        };
        if is_earlier {
            group.slices.add_earlier(&self.report, prepared, event, last_window);
            group.readings = Readings::default();
        } else if let Some(run) = prepared.run_from(event, out) {
            group.slices.slice_for(&self.report, event.id, last_window).add_run(prepared, run, 0);
        } else {
            group.slices.slice_for(&self.report, event.id, last_window).add(prepared, event);
            group.readings.add(prepared, event.row, last_window);
        }
        state.early.note(self.early, key, event.time(), &mut group.has_changed);
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.early.or_sooner(state.progress.next_deadline())
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        match state.progress.closing.clone().filter(|window| window.bounds.end - 1 <= moment.time) {
            Some(window) => self.close(state, &window, out),
            None => state.early.take_due(moment).iter().for_each(|key| self.report_early(state, key, out)),
        }
        Ok(())
    }

    fn finish(&self, state: &mut State, time: Micros, _: &mut Output<'_>) -> Result<(), RunError> {
        state.input_ended_at = Some(time);
        if self.gives_empty {
            self.drop_idle_groups(state, |_, _| {});
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        self.table_of(&state.progress, state.groups.sorted(|group| group.slices.table_cells(&self.report)))
    }
}
