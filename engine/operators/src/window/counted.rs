//! Tumbling and hopping windows that count each group's events.

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{GroupKey, Micros, Moment, Value},
    expr::Shortfall,
    fault::RunError,
};
use weir_node::{
    Arrival, Happening, Inputs, Operator, Output, Profile, StateTable, TimerUse, prefetch_keys, state::ExpiringTable,
};

use super::{
    contents::Slices,
    grid::Grid,
    report::{Heading, Prepared, Report, prepared_by_report},
};

pub struct Counted {
    pub report: Report,
    pub grid: Grid,
    pub ttl: Option<Micros>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Group {
    slices: Slices,
    seen: i64,
    latest: Micros,
}

impl Counted {
    fn note_unfilled(&self, key: &GroupKey, group: &Group, why: &str, out: &mut Output<'_>) {
        if let Some(latest) = group.slices.latest() {
            out.note_shortfall(Happening::WindowClosed, || {
                let missing = self.missing(group);
                let group = self.report.grouping.describe_key(key.bytes());
                let reason = format!("the window{group} was {missing} short of {} events when {why}", self.grid.size);
                let size = self.grid.size as f64;
                (vec![latest], Shortfall::of_number(reason, size - missing as f64, size))
            });
        }
    }

    /// How many more events the next result needs.
    fn missing(&self, group: &Group) -> i64 {
        self.grid.bounds(0.max(*self.grid.windows_at(group.seen).start())).end - group.seen
    }
}

impl Operator for Counted {
    type State = ExpiringTable<Group>;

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
        let group = groups.entry(key, || (Group::default(), self.ttl.map(|ttl| Moment::due(event.time() + ttl))));
        let windows = self.grid.windows_at(group.seen);
        group.seen += 1;
        group.latest = event.time();
        if windows.is_empty() {
            out.note(Happening::Dropped, || {
                (vec![event.id], format!("as event {} of its key, it came between two windows", group.seen))
            });
        } else {
            group.slices.slice_for(&self.report, event.id, *windows.end()).add(prepared, event);
            let oldest = *windows.start();
            if oldest >= 0 && self.grid.bounds(oldest).end == group.seen {
                group.slices.close(&self.report, oldest, |slices| self.report.emit(out, &Heading::of(key), slices));
            }
        }
        let is_as_new = self.grid.every >= self.grid.size && group.seen % self.grid.every == 0;
        if is_as_new && self.ttl.is_none() {
            groups.remove(key);
        }
        Ok(())
    }

    fn next_deadline(&self, groups: &Self::State) -> Option<Moment> {
        groups.next_deadline()
    }

    fn fire(&self, groups: &mut Self::State, moment: Moment, out: &mut Output<'_>) -> Result<(), RunError> {
        let ttl = self.ttl.unwrap_or_default();
        while let Some((key, group)) = groups.take_expired(moment, |group| Moment::due(group.latest + ttl)) {
            self.note_unfilled(&key, &group, "its time to live ran out", out);
        }
        Ok(())
    }

    fn finish(&self, groups: &mut Self::State, _: Micros, out: &mut Output<'_>) -> Result<(), RunError> {
        if out.is_tracing() {
            groups
                .sorted(Group::clone)
                .iter()
                .for_each(|(key, group)| self.note_unfilled(key, group, "the input ended", out));
        }
        Ok(())
    }

    fn table(&self, groups: &Self::State) -> StateTable {
        let cells =
            |group: &Group| [vec![Value::Int(self.missing(group))], group.slices.table_cells(&self.report)].concat();
        self.report.table(&["events to go"], groups.sorted(cells))
    }
}
