//! Decides what a journal says of the time between deliveries. It is told the time, so a test can give it any.

use weir_core::event::{Micros, time::SECOND};
use weir_node::Entry;

/// A longer gap between two looks says nothing of the sender, as this program may have stood still.
const LONGEST_LOOK: Micros = SECOND / 2;
/// After a gap this long, such as a machine's sleep, the source has not been listening.
const STANDSTILL: Micros = 5 * SECOND;
/// How often the journal gets the time while there is no silence.
const TICK_INTERVAL: Micros = SECOND;

/// How a source stands at one moment.
#[derive(Clone, Copy)]
pub struct Look {
    pub now: Micros,
    pub is_up: bool,
    /// Whether records have come since the last look.
    pub has_heard: bool,
    /// Whether the run keeps the senders waiting.
    pub is_held_back: bool,
    pub goes_by_arrival: bool,
    /// How far the live sources that share its clock have come.
    pub others: Option<Micros>,
}

pub struct Watch {
    idle: Option<Micros>,
    /// Whether the connection was up, according to the journal's last entry about it.
    is_up: bool,
    looked_at: Micros,
    noted_at: Micros,
    quiet_for: Micros,
}

impl Watch {
    /// Starts watching, and returns the entry with which a connector's part of a journal begins.
    pub fn start(idle: Option<Micros>, now: Micros) -> (Watch, Entry) {
        let watch = Watch { idle, is_up: false, looked_at: now, noted_at: now, quiet_for: 0 };
        (watch, Entry::Listening { now, is_up: false })
    }

    /// The entry that says so, if the connection has changed.
    pub fn link(&mut self, now: Micros, is_up: bool) -> Option<Entry> {
        (std::mem::replace(&mut self.is_up, is_up) != is_up).then_some(Entry::Listening { now, is_up })
    }

    pub fn look(&mut self, look: Look) -> Vec<Entry> {
        let Look { now, is_up, has_heard, is_held_back, goes_by_arrival, others } = look;
        let gap = now - std::mem::replace(&mut self.looked_at, now);
        let mut entries = Vec::new();
        if gap >= STANDSTILL {
            entries.extend(self.link(now, false));
        }
        entries.extend(self.link(now, is_up));
        // What a source missed while it was cut off may still come, and must not be late then.
        let is_quiet = !has_heard && !is_held_back && (is_up || goes_by_arrival);
        let passed = gap.clamp(0, LONGEST_LOOK);
        self.quiet_for = if is_quiet { self.quiet_for + passed } else { 0 };
        match self.idle.filter(|idle| is_quiet && (self.quiet_for > *idle || goes_by_arrival)) {
            Some(idle) => {
                let length = (self.quiet_for - idle).clamp(0, passed);
                entries.push(Entry::Silence { now, length, others: others.map(|time| time - idle) });
            }
            None if !is_held_back && now - self.noted_at >= TICK_INTERVAL => entries.push(Entry::Tick { now, others }),
            None => {}
        }
        if !entries.is_empty() {
            self.noted_at = now;
        }
        entries
    }
}
