//! Windows that end at each event.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, Micros, Moment, Value},
    expr::aggregate::AggregateQueue,
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, TimerUse, prefetch_keys_and,
    setting::Extent,
    state::ExpiringTable,
    state::{self, Tables},
};

use super::report::{Prepared, Report, prepared_by_report};

pub struct Sliding {
    pub report: Report,
    pub size: Extent,
    pub on_expiry: bool,
    /// How long a group outlives its last event: a window's duration, or the time to live of one that counts.
    pub lifetime: Option<Micros>,
}

type Events = AggregateQueue<EventRef>;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    groups: ExpiringTable<Events>,
    held: u64,
}

impl Sliding {
    /// Unless they are reported, expired events wait for the group's next event, and only its end needs a timer.
    fn deadline(&self, events: &Events) -> Moment {
        let decisive = if self.on_expiry { events.labels().front() } else { events.labels().back() };
        Moment::due(decisive.map_or(Micros::MIN, |event| event.key.time) + self.lifetime.unwrap_or_default())
    }

    /// Takes out the events that have left by `time`, making room for one more. Gives their number.
    fn expire(&self, events: &mut Events, time: Micros) -> u64 {
        let aggregates = self.report.aggregates();
        let before = events.labels().len() as u64;
        match self.size {
            Extent::Time(size) => events.pop_while(aggregates, |event| event.key.time <= time - size),
            Extent::Events(size) if before == size => _ = events.pop(aggregates),
            Extent::Events(_) => {}
        }
        before - events.labels().len() as u64
    }
}

impl state::State for State {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("groups", &mut self.groups);
    }

    fn entries(&self) -> u64 {
        self.held
    }

    fn is_settled(&self) -> bool {
        self.held == 0
    }
}

impl Operator for Sliding {
    type State = State;

    prepared_by_report!();

    fn profile(&self) -> Profile {
        Profile::by(&self.report.grouping).with_timers(if self.on_expiry {
            TimerUse::GiveResults
        } else {
            TimerUse::Expire
        })
    }

    #[inline]
    fn prefetch(&self, state: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys_and(&state.groups, prepared, events, Events::prefetch);
    }

    fn event(
        &self,
        state: &mut State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(key) = prepared.admit(event, out) else { return Ok(()) };
        if let (Some(time), Extent::Time(size)) = (prepared.displaced_from(event), self.size)
            && (event.time() - time).abs() >= size
        {
            self.report.refuse(out, event, time);
            return Ok(());
        }
        let aggregates = self.report.aggregates();
        let deadline = self.lifetime.map(|lifetime| Moment::due(event.time() + lifetime));
        let events = state.groups.entry(key, || (Events::new(aggregates), deadline));
        state.held = state.held + 1 - self.expire(events, event.time());
        events.push_event(aggregates, event.id, |index, summary| prepared.arguments.add(index, event.row, summary));
        self.report.pass(out, prepared, event, events);
        Ok(())
    }

    fn next_deadline(&self, state: &State) -> Option<Moment> {
        state.groups.next_deadline()
    }

    fn fire(&self, state: &mut State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        while let Some((key, mut events)) = state.groups.take_expired(moment, |events| self.deadline(events)) {
            if !self.on_expiry {
                state.held -= events.labels().len() as u64;
                continue;
            }
            let oldest = events.labels().front().copied();
            let leaving = events.labels().iter().take_while(|event| Some(event.key.time) == oldest.map(|e| e.key.time));
            let left: Vec<EventRef> = if out.is_tracing() { leaving.copied().collect() } else { Vec::new() };
            state.held -= self.expire(&mut events, moment.time);
            self.report.emit_expiry(out, key.bytes(), oldest, &left, &events);
            if !events.labels().is_empty() {
                let deadline = self.deadline(&events);
                state.groups.entry(key.bytes(), || (events, Some(deadline)));
            }
        }
        Ok(())
    }

    fn table(&self, state: &State) -> StateTable {
        let rows = state.groups.sorted(|events| {
            [vec![Value::Int(events.labels().len() as i64)], self.report.table_cells(events)].concat()
        });
        self.report.table(&["events"], rows)
    }
}
