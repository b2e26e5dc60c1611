//! Tells a bad event from a failing destination, where the answer could mean either, as a 404 can.
//!
//! The event is tried a few more times. Then later events are tried ahead of their turn. If one of them is taken, the
//! destination works, and the event is to blame if it is refused once more. If none is, they all wait.

use std::collections::{BTreeSet, HashSet};

use super::Parcel;

/// How often an event is tried before others go ahead of it. A short outage thus changes nothing in the order.
const PATIENT_TRIES: u32 = 4;
/// How many later events are tried in a round while the destination is probably failing.
const FEW_PROBES: usize = 8;
/// And while it is known to pick and choose, or the run would otherwise fail.
const MANY_PROBES: usize = 100;

#[derive(Default)]
pub struct Doubts {
    /// How often the first event that waits has had such an answer.
    tries: u32,
    /// How many later events have been tried since, so that each round tries others.
    probed: usize,
    /// Whether the destination has given this answer for some events while it took others.
    is_selective: bool,
    /// The events before this number are to blame if they get the answer again.
    blamed_until: u64,
    /// The numbers of the events that were delivered ahead of their turn.
    ahead: BTreeSet<u64>,
}

pub enum Verdict {
    /// The answer stands for a refusal.
    Blame,
    TryAgain,
    Probe,
}

impl Doubts {
    /// The events from this number on have had such an answer.
    pub fn judge(&mut self, first: u64) -> Verdict {
        self.tries += 1;
        if first < self.blamed_until {
            self.is_selective = true;
            return Verdict::Blame;
        }
        if self.is_selective || self.tries > PATIENT_TRIES { Verdict::Probe } else { Verdict::TryAgain }
    }

    /// The later events to try in this round, and whether they are all that there are.
    pub fn probes<'p, 'a>(&mut self, waiting: &'p [Parcel<'a>], is_last_chance: bool) -> (Vec<&'p Parcel<'a>>, bool) {
        let later = waiting[1..].iter().filter(|parcel| !self.ahead.contains(&parcel.number));
        // The first event for each other URL or topic tells the most, and sending it keeps the order at that place.
        let mut places = HashSet::from([&waiting[0].labels]);
        let mut candidates: Vec<_> = later.clone().filter(|parcel| places.insert(&parcel.labels)).collect();
        if candidates.is_empty() {
            candidates = later.collect();
        }
        let most = if self.is_selective || is_last_chance { MANY_PROBES } else { FEW_PROBES };
        if candidates.len() < most {
            return (candidates, true);
        }
        let round = candidates.iter().cycle().skip(self.probed % candidates.len()).take(most).copied().collect();
        self.probed += most;
        (round, false)
    }

    /// Not one event of a full round was taken, which looks like an outage.
    pub fn note_failed_round(&mut self) {
        self.is_selective = false;
    }

    pub fn note_taken_ahead(&mut self, number: u64) {
        self.ahead.insert(number);
        self.blame_until(number);
    }

    pub fn blame_until(&mut self, number: u64) {
        self.blamed_until = number;
    }

    /// The events before this number are done with.
    pub fn note_settled(&mut self, end: u64, were_taken: bool) {
        self.tries = 0;
        self.probed = 0;
        self.ahead.retain(|number| *number >= end);
        if were_taken {
            self.blamed_until = 0;
        }
    }

    /// The next event that must not be sent again.
    pub fn next_ahead(&self) -> Option<u64> {
        self.ahead.first().copied()
    }
}
