//! Tumbling and hopping windows of time. They end at the same moment for every group, so they share one timer.

use std::{hash::BuildHasher, ops::Range};

use indexmap::{IndexMap, map::RawEntryApiV1};
use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, GroupKey, KeyRef, Micros, Moment, Value, time::format_instant},
    fault::RunError,
    pool::warm,
};
use weir_node::{Arrival, Happening, Inputs, Operator, Output, StateTable};

use super::{
    contents::Slices,
    early::Early,
    grid::Calendar,
    report::{Heading, Prepared, Report, keyed_by_report},
};

pub struct Aligned {
    pub report: Report,
    pub calendar: Calendar,
    pub early: Option<Micros>,
    pub gives_empty: bool,
    pub ttl: Option<Micros>,
}

/// In the order they appeared.
type Groups = IndexMap<GroupKey, Group, foldhash::fast::RandomState>;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    groups: Groups,
    /// The oldest open window, while there are groups.
    closing: Option<Window>,
    current: Option<Stretch>,
    early: Early,
    input_ended_at: Option<Micros>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Window {
    number: i64,
    bounds: Range<Micros>,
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
struct Group {
    slices: Slices,
    /// Its last event before the latest window closed.
    latest: Option<EventRef>,
    has_changed: bool,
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

    fn close(&self, state: &mut State, window: &Window, out: &mut Output<'_>) {
        // That nothing came is no result while the source was not listening.
        let may_be_empty = !out.outages().overlap(window.bounds.start, window.bounds.end - 1);
        for (key, group) in &mut state.groups {
            group.latest = group.slices.latest().or(group.latest);
            let heading = Heading { rank: group.latest, ..Heading::of_time(key, window.bounds.clone()) };
            group.slices.close(&self.report, window.number, |slices| {
                if !window.bounds.is_empty() && (may_be_empty || slices.last_window().is_some()) {
                    self.report.emit(out, &heading, slices);
                }
            });
        }
        state.closing = Some(self.window(window.number + 1));
        self.drop_idle_groups(state);
    }

    /// Keeps the groups that the next window has a result for.
    fn drop_idle_groups(&self, state: &mut State) {
        let Some(next) = &state.closing else { return };
        let has_begun = state.input_ended_at.is_none_or(|end| next.bounds.start <= end);
        state.groups.retain(|_, group| {
            let is_alive = self.ttl.zip(group.latest).is_none_or(|(ttl, last)| next.bounds.start < last.key.time + ttl);
            group.slices.last_window().is_some() || (self.gives_empty && has_begun && is_alive)
        });
        if state.groups.is_empty() {
            state.closing = None;
        }
    }

    fn report_early(&self, state: &mut State, key: &GroupKey, out: &mut Output<'_>) {
        let Some((group, closing)) = state.groups.get_mut(key).zip(state.closing.as_ref()) else { return };
        let Some(last_window) = group.slices.last_window().filter(|_| group.has_changed) else { return };
        group.has_changed = false;
        // A copy is read, so that the final results are the same as without `early`.
        let mut slices = group.slices.clone();
        for Window { number, bounds } in (closing.number..=last_window).map(|number| self.window(number)) {
            let heading = Heading { is_provisional: true, ..Heading::of_time(key, bounds) };
            slices.close(&self.report, number, |slices| self.report.emit(out, &heading, slices));
        }
    }
}

#[inline(never)]
fn group_of<'g>(groups: &'g mut Groups, key: &[u8]) -> &'g mut Group {
    let entry = groups.raw_entry_mut_v1().from_key(&KeyRef(key));
    entry.or_insert_with(|| (GroupKey::from_bytes(key), Group::default())).1
}

impl Operator for Aligned {
    type State = State;

    keyed_by_report!();

    fn start(&self, state: &mut State, time: Micros, _: &mut Output<'_>) -> Result<(), RunError> {
        if self.gives_empty {
            state.groups.insert(GroupKey::default(), Group::default());
            state.closing = Some(self.window(*self.calendar.windows_at(time).start()));
        }
        Ok(())
    }

    /// Searching for many keys together lets the searches overlap.
    #[inline]
    fn foresee(&self, State { groups, .. }: &mut State, prepared: &Prepared, events: &mut [Arrival]) {
        for event in events.iter_mut().take_while(|_| groups.len() > 1) {
            let hash = groups.hasher().hash_one(KeyRef(prepared.keys.get(event.row)));
            event.guess = groups.raw_entry_v1().index_from_hash(hash, |_| true).unwrap_or_default();
            if let Some((key, _)) = groups.get_index(event.guess) {
                warm(key);
            }
        }
    }

    #[inline]
    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let time = event.time();
        let stretch = match state.current {
            Some(stretch) if time < stretch.until => stretch,
            _ => *state.current.insert(self.stretch_at(time)),
        };
        let own_time = prepared.displaced_from(event);
        let own = own_time.map_or(stretch, |time| self.stretch_at(time));
        if own.first_window > own.last_window {
            out.note(Happening::Dropped, || {
                let next = format_instant(own.until);
                (vec![event.id], format!("it came between two windows; the next begins at {next}"))
            });
            return Ok(());
        }
        if let Some(time) = own_time.filter(|_| !stretch.has_open_windows_of(own)) {
            self.report.refuse(out, event, time);
            return Ok(());
        }
        let Some(key) = prepared.admit(event, out) else { return Ok(()) };
        let group = match state.groups.get_index_mut(event.guess) {
            Some((known, group)) if known.is(key) => group,
            _ => {
                state.closing.get_or_insert_with(|| self.window(stretch.first_window));
                group_of(&mut state.groups, key)
            }
        };
        if own.last_window == stretch.last_window {
            group.slices.add(&self.report, prepared, event, own.last_window);
        } else {
            group.slices.add_earlier(&self.report, prepared, event, own.last_window);
        }
        state.early.note(self.early, key, time, &mut group.has_changed);
        Ok(())
    }

    #[inline]
    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.early.or_sooner(state.closing.as_ref().map(|window| Moment::end_of(window.bounds.end - 1)))
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        match state.closing.clone().filter(|window| window.bounds.end - 1 <= moment.time) {
            Some(window) => self.close(state, &window, out),
            None => state.early.take_due(moment).iter().for_each(|key| self.report_early(state, key, out)),
        }
        Ok(())
    }

    fn tick(&self) -> Option<Micros> {
        let grid = self.calendar.grid;
        (self.gives_empty || grid.every < grid.size).then_some(self.calendar.shortest_step())
    }

    fn finish(&self, state: &mut State, time: Micros, _: &mut Output<'_>) -> Result<(), RunError> {
        state.input_ended_at = Some(time);
        self.drop_idle_groups(state);
        Ok(())
    }

    fn goes_on_after_finish(&self) -> bool {
        false
    }

    fn is_settled(&self, state: &State) -> bool {
        state.closing.is_none()
    }

    fn entries(&self, state: &State) -> u64 {
        state.groups.len() as u64
    }

    fn table(&self, state: &State) -> StateTable {
        let rows = state.closing.iter().flat_map(|Window { bounds, .. }| {
            let bounds = [bounds.start, bounds.end].map(Value::Timestamp);
            let cells = move |group: &Group| [&bounds[..], &group.slices.table_cells(&self.report)].concat();
            state.groups.iter().map(move |(key, group)| (key, cells(group)))
        });
        self.report.table(&["window_start", "window_end"], rows)
    }
}
