//! What exploring needs of a session: its input so far, and the event behind something on a dashboard.

use weir_core::{
    event::{Key, Value},
    fault::RunError,
};

use super::Session;
use crate::{
    debug::EventId,
    explore::{Replayable, leaves},
};

#[doc(hidden)]
impl Session {
    /// Its pipeline, with all that its live sources have received so far.
    pub fn replayable(&self) -> Result<Replayable, RunError> {
        if self.replays.horizon() > Key::MIN {
            return Err(RunError::new(
                "this run has been edited, or its start forgotten; restart it, or use a recording",
            ));
        }
        let streams = self.replays.plan.is_live().then(|| self.replays.streams.clone());
        Ok(Replayable::reading(self.replays.pipeline.clone(), streams))
    }

    /// The event into a sink, or out of a port, that has most of these values. Of those it is the nearest to `time`.
    pub fn event_like(&self, end: &str, time: i64, values: &[Value<'static>]) -> Result<EventId, RunError> {
        let wires = crate::suite::End::named(self.pipeline(), end).map(|end| end.wires).unwrap_or_default();
        let mut best: Option<(usize, u64, EventId)> = None;
        self.scan(Key::MAX, |step| {
            for (wire, batch) in wires.iter().filter_map(|wire| Some((*wire, step.batch(*wire)?))) {
                let withdrawals = batch.withdrawals();
                let mut rows: Vec<usize> = (0..batch.len())
                    .rev()
                    .filter(|row| !withdrawals.as_ref().is_some_and(|rows| rows.value(*row)))
                    .collect();
                rows.sort_by_key(|row| batch.time(*row).abs_diff(time));
                for row in rows {
                    let distance = batch.time(row).abs_diff(time);
                    if best.is_some_and(|(lacking, nearest, _)| lacking == 0 && nearest <= distance) {
                        break;
                    }
                    let json = batch.json(row);
                    let own = leaves(&json);
                    let is_same =
                        |a: &Value<'_>, b: &Value<'_>| a == b || a.compare(b).is_some_and(|order| order.is_eq());
                    let lacking = values.iter().filter(|value| !own.iter().any(|(_, own)| is_same(own, value))).count();
                    if best.is_none_or(|(fewest, nearest, _)| (lacking, distance) < (fewest, nearest)) {
                        best = Some((lacking, distance, EventId::of(wire, batch, row)));
                    }
                }
            }
            best.is_some_and(|(lacking, nearest, _)| lacking == 0 && nearest == 0)
        })?;
        best.map(|(.., event)| event).ok_or_else(|| RunError::new("no event has come here"))
    }
}
