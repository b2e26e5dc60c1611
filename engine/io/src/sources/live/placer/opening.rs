//! A source's first records, which are judged together since nothing is known of their senders yet.

use weir_core::event::{
    Micros,
    time::{DAY, SECOND},
};

use super::{Arrival, CLOCK_TOLERANCE, LONGEST_DELAY, Placer, Places, Rules, Stamp, jumps};

const YEAR: Micros = 365 * DAY;

/// The first records wait until there are this many, or until the time below has passed.
pub const OPENING_RECORDS: usize = 1000;
pub const OPENING_TIME: Micros = SECOND;

impl Placer {
    /// Returns false if the record has been added to the source's first records, which wait to be judged together.
    #[cold]
    pub(super) fn opens_with(&mut self, record: Arrival, rules: Rules, places: &mut Places) -> bool {
        match record.stamp {
            Stamp::Unreadable if self.waiting.is_empty() => return true,
            Stamp::Own(_) | Stamp::Unreadable if rules.needs_order && self.waiting.len() < OPENING_RECORDS => {
                self.waiting.push(record);
                return false;
            }
            _ => self.open(rules, places),
        }
        true
    }

    /// Places the first records. They are all known, so they come out sorted.
    pub(super) fn open(&mut self, rules: Rules, places: &mut Places) {
        self.is_opening = false;
        let Some(now) = self.waiting.last().map(|last| last.at) else { return };
        let times = self.waiting_times(|time| time <= now + CLOCK_TOLERANCE);
        let recent = &times[times.partition_point(|time| now - time > LONGEST_DELAY)..];
        // Among senders that live in the present, a wrong clock must not start time. One that is years behind has been
        // reset. One that is hours behind is told from a backlog by coming after newer events.
        let is_live = recent.len() * 4 >= times.len();
        let is_old = |time: &Micros| now - time > LONGEST_DELAY;
        let is_mixed = self.waiting.iter().filter_map(Arrival::time).skip_while(is_old).any(|time| is_old(&time));
        let is_apart = recent
            .first()
            .zip(times[..times.len() - recent.len()].last())
            .is_some_and(|(new, old)| new - old > LONGEST_DELAY);
        let oldest_believed = if is_mixed && is_apart { LONGEST_DELAY } else { YEAR };
        let believed = &times[times.partition_point(|time| is_live && now - time > oldest_believed)..];
        if let Some(oldest) = believed.first() {
            self.floor = self.floor.max(*oldest);
            if believed.len() == recent.len() {
                // They may be one flush of a sender that will take as long over the next.
                self.delay.note(believed[believed.len() - 1] - oldest, now);
            }
        }
        self.believe_up_to(jumps::fence(believed), rules, places);
    }
}
