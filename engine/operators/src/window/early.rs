//! When provisional results are due, and for which groups.

use serde::{Deserialize, Serialize};
use weir_core::event::{GroupKey, Micros, Moment};

/// The groups that got events in the current period. Periods are aligned to the epoch, so one timer serves all.
#[derive(Default, Serialize, Deserialize)]
pub struct Early {
    due: Option<Moment>,
    changed: Vec<GroupKey>,
}

impl Early {
    /// Notes an event. `has_changed` is the group's own flag, which whoever reports the group clears.
    #[inline]
    pub fn note(&mut self, period: Option<Micros>, key: &[u8], time: Micros, has_changed: &mut bool) {
        if let Some(period) = period.filter(|_| !*has_changed) {
            *has_changed = true;
            self.list(period, key, time);
        }
    }

    #[inline(never)]
    fn list(&mut self, period: Micros, key: &[u8], time: Micros) {
        self.changed.push(GroupKey::from_bytes(key));
        self.due.get_or_insert(Moment::end_of(time - time.rem_euclid(period) + period - 1));
    }

    /// The earlier of this timer and another.
    #[inline]
    pub fn or_sooner(&self, other: Option<Moment>) -> Option<Moment> {
        self.due.map_or(other, |due| Some(other.map_or(due, |other| other.min(due))))
    }

    /// The groups to report at `moment`. A group may be listed twice, or have closed since.
    pub fn take_due(&mut self, moment: Moment) -> Vec<GroupKey> {
        self.due.take_if(|due| *due <= moment).map(|_| std::mem::take(&mut self.changed)).unwrap_or_default()
    }
}
