//! Windows that silence ends.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Micros, Moment, Value},
    expr::aggregate::Packed,
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, prefetch_keys,
    state::ExpiringTable,
    state::{self, Tables},
};

use super::{
    contents::Span,
    early::Early,
    packed::PackedSlice,
    report::{Heading, Prepared, Report, prepared_by_report},
};

const PACKED_AGGREGATES: usize = 3;

pub struct Sessions {
    pub report: Report,
    /// The summaries of no events, if they can be packed.
    pub empty: Option<Packed<PACKED_AGGREGATES>>,
    pub gap: Micros,
    pub max_length: Option<Micros>,
    pub early: Option<Micros>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    open: ExpiringTable<Session>,
    early: Early,
}

#[derive(Serialize, Deserialize)]
struct Session {
    events: PackedSlice<PACKED_AGGREGATES>,
    has_changed: bool,
}

impl Sessions {
    /// Where a session lies if no more events come.
    fn bounds(&self, session: &Session) -> Range<Micros> {
        let Span { first, last } = session.events.events();
        let silent = last.key.time + self.gap;
        first.key.time..self.max_length.map_or(silent, |longest| silent.min(first.key.time + longest))
    }

    fn deadline(&self, session: &Session) -> Moment {
        Moment::end_of(self.bounds(session).end - 1)
    }
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("sessions", &mut self.open);
    }

    fn entries(&self) -> u64 {
        self.open.len()
    }

    fn is_settled(&self) -> bool {
        self.open.is_empty()
    }
}

impl Operator for Sessions {
    type State = State;

    prepared_by_report!();

    fn profile(&self) -> Profile {
        Profile::by(&self.report.grouping)
    }

    #[inline]
    fn prefetch(&self, state: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys(&state.open, prepared, events);
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(key) = prepared.admit(event, out) else { return Ok(()) };
        if let Some(time) = prepared.displaced_from(event).filter(|time| (event.time() - time).abs() >= self.gap) {
            let holds_it = |session: &Session| (session.events.events().first.key.time..event.time()).contains(&time);
            if !state.open.get(key).is_some_and(holds_it) {
                self.report.refuse(out, event, time);
                return Ok(());
            }
        }
        let session = state.open.entry(key, || {
            let events = PackedSlice::new(&self.report, self.empty.as_ref(), event.id);
            let length = self.max_length.map_or(self.gap, |longest| longest.min(self.gap));
            (Session { events, has_changed: false }, Some(Moment::end_of(event.time() + length - 1)))
        });
        session.events.add(prepared, event);
        state.early.note(self.early, key, event.time(), &mut session.has_changed);
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.early.or_sooner(state.open.next_deadline())
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((key, session)) = state.open.take_expired(moment, |session| self.deadline(session)) {
            self.report.emit(out, &Heading::of_time(key.bytes(), self.bounds(&session)), &session.events);
        }
        for key in state.early.take_due(moment) {
            if let Some(session) = state.open.get_mut(key.bytes()).filter(|session| session.has_changed) {
                session.has_changed = false;
                let heading = Heading { is_provisional: true, ..Heading::of_time(key.bytes(), self.bounds(session)) };
                self.report.emit(out, &heading, &session.events);
            }
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let rows = state.open.sorted(|session| {
            let Range { start, end } = self.bounds(session);
            [&[start, end].map(Value::Timestamp)[..], &self.report.table_cells(&session.events)].concat()
        });
        self.report.table(&["window_start", "window_end"], rows)
    }
}
