//! Keeps track of when a live source was listening, and lists the outages between.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros,
    time::{MAX_DURATION, SECOND},
};
use weir_node::Outage;

use super::is_present;

/// Older outages are forgotten, so that a connection that flaps for months fills no memory.
const MOST_OUTAGES: usize = 4096;
/// Senders that back off are commonly back within this time.
const LONGEST_GRACE: Micros = 10 * SECOND;

/// Where a source's time stands.
#[derive(Clone, Copy)]
pub struct TimeStatus {
    pub floor: Micros,
    /// The time and the arrival of its newest event.
    pub newest: Option<(Micros, Micros)>,
    pub goes_by_arrival: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Listening {
    /// The latest reading of the arrival clock in the journal.
    now: Micros,
    /// When the source stopped listening, if it is not listening now.
    down_since: Option<Micros>,
    outages: Arc<Vec<Outage>>,
}

impl Listening {
    pub fn note(&mut self, now: Micros) {
        self.now = self.now.max(now);
    }

    pub fn now(&self) -> Micros {
        self.now
    }

    pub fn outages(&self) -> &Arc<Vec<Outage>> {
        &self.outages
    }

    /// After a restart this comes at the end of the outage, which began with the journal's entry before it.
    pub fn go_down(&mut self, now: Micros, status: TimeStatus) {
        let Some((_, arrived)) = status.newest.filter(|_| self.down_since.is_none()) else { return };
        self.down_since = Some(self.now.max(arrived));
        // Such a source's time goes on while it is down, so its outage must be known from the start.
        if status.goes_by_arrival {
            self.add(Outage { from: status.floor, known_until: now, until: Micros::MAX, grace: 0 });
        }
    }

    /// Gives the length of the outage that has ended, which is zero before the first event.
    pub fn come_up(&mut self, now: Micros, status: TimeStatus) -> Micros {
        let Some((since, (time, arrived))) = self.down_since.take().zip(status.newest) else { return 0 };
        if let Some(open) = Arc::make_mut(&mut self.outages).last_mut().filter(|last| last.until == Micros::MAX) {
            open.until = now.max(status.floor);
            // Events without times of their own cannot fill the gap, so the wait for their senders is a part of it.
            open.grace = (now - since).clamp(0, LONGEST_GRACE);
        } else if is_present(time, arrived) {
            let until = time + (now - arrived);
            self.add(Outage { from: status.floor, known_until: until, until, grace: 0 });
        }
        (now - since).max(0)
    }

    /// The senders' clocks have jumped over this time, so nobody was silent in it.
    pub fn skip(&mut self, skipped: Range<Micros>) {
        self.add(Outage { from: skipped.start, known_until: skipped.end, until: skipped.end, grace: 0 });
    }

    /// The source will never listen again, so no silence after `floor` counts.
    pub fn stop(&mut self, floor: Micros) {
        self.add(Outage { from: floor, known_until: floor.saturating_add(MAX_DURATION), until: Micros::MAX, grace: 0 });
    }

    fn add(&mut self, outage: Outage) {
        let outages = Arc::make_mut(&mut self.outages);
        outages.drain(..outages.len().saturating_sub(MOST_OUTAGES));
        outages.push(outage);
    }
}
