//! The stretches of event time in which a live source was not listening, so that silence in them means nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{Micros, time::SECOND};

/// How often a wait looks again at an outage whose end was not known when it began.
const RECHECK_INTERVAL: Micros = SECOND;

/// A source announces an outage before its time passes `from`, and ends it before its time passes `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub from: Micros,
    /// How long it was known to last when it was announced. A node may look ahead this far and no further, because
    /// whether the source has read of its end yet depends on the schedule.
    pub known_until: Micros,
    /// `Micros::MAX` while it lasts.
    pub until: Micros,
    /// A wait that began before its end also leaves this long for senders to come back.
    pub grace: Micros,
}

/// The stretches in which events could not reach one node.
#[derive(Clone, Default)]
pub struct Outages {
    /// The outages of each live source that feeds it, in order.
    pub of_sources: SmallVec<[Arc<Vec<Outage>>; 1]>,
    /// Set if it started afresh in a run that was under way: it has missed events of this time and earlier.
    pub missed_until: Option<Micros>,
}

impl Outages {
    /// Whether the node started too late to have seen every event from `start` on. A result that rests on all of those
    /// events, such as a total or an absence, would then be wrong.
    #[inline]
    pub fn misses_events_since(&self, start: Micros) -> bool {
        self.missed_until.is_some_and(|until| start <= until)
    }

    fn between(&self, start: Micros, now: Micros) -> impl Iterator<Item = &Outage> {
        let recent =
            self.of_sources.iter().flat_map(move |list| list.iter().rev().take_while(move |one| one.until > start));
        recent.filter(move |one| one.from < now)
    }

    /// Whether some source was not listening at any moment from `start` to `now`.
    pub fn overlap(&self, start: Micros, now: Micros) -> bool {
        self.between(start, now).next().is_some()
    }

    /// How much longer a wait that began at `start` must last to make up for outages, as far as can be told at `now`.
    /// If that puts its end after `now`, the caller asks again then.
    pub fn lost_since(&self, start: Micros, now: Micros) -> Micros {
        let seen_until = |one: &Outage| match one.until < now {
            true => one.until + one.grace,
            false if now < one.known_until => one.known_until,
            false => now + RECHECK_INTERVAL,
        };
        let mut stretches: SmallVec<[(Micros, Micros); 4]> =
            self.between(start, now).map(|one| (one.from, seen_until(one))).collect();
        stretches.sort_unstable();
        let mut counted_until = start;
        let mut lost = 0;
        for (from, until) in stretches {
            lost += (until - from.max(counted_until)).max(0);
            counted_until = counted_until.max(until);
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_outages_count_once_and_an_open_one_is_not_foreseen() {
        let closed = |from, until| Outage { from, known_until: until, until, grace: 0 };
        let of = |lists: &[Vec<Outage>]| Outages {
            of_sources: lists.iter().cloned().map(Arc::new).collect(),
            missed_until: None,
        };
        let both = of(&[vec![closed(10, 20), closed(50, 60)], vec![closed(15, 30)]]);
        assert_eq!([10, 12, 40, 55].map(|now| both.lost_since(0, now)), [0, 10, 20, 30]);
        assert_eq!(both.lost_since(25, 70), 15);

        let lost = |until| of(&[vec![Outage { from: 10, known_until: 12, until, grace: 5 }]]).lost_since(0, 15);
        assert_eq!(lost(Micros::MAX), lost(18));
    }
}
