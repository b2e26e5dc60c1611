//! Running aggregates over all of a group's events so far.

use weir_core::{
    event::{Micros, Moment},
    fault::RunError,
};
use weir_node::{
    Arrival, Inputs, Operator, Output, Profile, StateTable, TimerUse, prefetch_keys, state::ExpiringTable,
};

use super::{
    contents::Slice,
    report::{Prepared, Report, prepared_by_report},
};

pub struct Global {
    pub report: Report,
    pub ttl: Option<Micros>,
}

impl Operator for Global {
    type State = ExpiringTable<Slice>;

    prepared_by_report!();

    fn profile(&self) -> Profile {
        Profile::by(&self.report.grouping).with_timers(TimerUse::Expire)
    }

    #[inline]
    fn prefetch(&self, groups: &mut Self::State, prepared: &Self::Prepared, events: &mut [Arrival]) {
        prepared.prefetch(events);
        prefetch_keys(groups, prepared, events);
    }

    fn event(
        &self,
        groups: &mut Self::State,
        prepared: &Prepared,
        event: Arrival,
        out: &mut Output<'_>,
    ) -> Result<(), RunError> {
        let Some(key) = prepared.admit(event, out) else { return Ok(()) };
        let deadline = self.ttl.map(|ttl| Moment::due(event.time() + ttl));
        let events = groups.entry(key, || (Slice::new(&self.report, event.id), deadline));
        events.add(prepared, event);
        self.report.pass(out, prepared, event, events);
        Ok(())
    }

    fn next_deadline(&self, groups: &Self::State) -> Option<Moment> {
        groups.next_deadline()
    }

    fn fire(&self, groups: &mut Self::State, moment: Moment, _: &mut Output<'_>) -> Result<(), RunError> {
        groups.drop_expired(moment, |events| Moment::due(events.span.last.key.time + self.ttl.unwrap_or_default()));
        Ok(())
    }

    fn table(&self, groups: &Self::State) -> StateTable {
        self.report.table(&[], groups.sorted(|events| self.report.table_cells(events)))
    }
}
