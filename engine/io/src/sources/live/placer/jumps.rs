//! Decides whether time has jumped, or only some clock is wrong.
//!
//! Time cannot go back, so believing a wrong clock does more harm than doubting a right one. A jump that stays behind
//! the arrival clock needs a majority of the recent events. One into the future needs the other senders to have fallen
//! silent as well, and the further it goes, the longer.

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros, is_before_time,
    time::{MINUTE, SECOND},
};

use super::{Arrival, CLOCK_TOLERANCE, LONGEST_DELAY, Newest, OPENING_RECORDS, Placer, Places, Rules, STEP};

/// A jump that stays behind the arrival clock is believed if nothing contradicts it for this long.
const JUMP_PATIENCE: Micros = SECOND;
/// The others must be silent for at least this long before a jump into the future is believed.
const SHORTEST_SILENCE: Micros = 2 * SECOND;
/// They must also be silent for this share of the jump: four seconds for a day, and half an hour for a year.
const JUMP_PER_SILENCE: Micros = 20_000;
/// A source that has shown a wrong clock is wary for this long.
const WARY_TIME: Micros = 10 * MINUTE;
/// An event that is ahead by less than this may be no more than disorder, and makes nobody wary.
const NOTABLE_LEAD: Micros = 5 * SECOND;
/// The limits on doubt: how long an event may wait to be judged, and how many events may wait.
const LONGEST_DOUBT: Micros = 5 * SECOND;
const MOST_DOUBTED: usize = 1 << 16;
/// This many events confirm a jump of more than a [`STEP`].
const FEWEST_WITNESSES: u64 = 3;
/// Until a source has heard a few sound events, other senders may just not have spoken yet. Events from the future then
/// wait this long, unless they are the only ones, and as many and as frequent as a fleet's.
const FIRST_PATIENCE: Micros = MINUTE;
const FLEET_EVENTS: u64 = 10;
const FLEET_SPACING: Micros = SECOND / 4;

/// A yes-or-no vote for each of the latest 64 events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Votes {
    bits: u64,
    cast: u32,
}

impl Votes {
    #[inline]
    pub fn add(&mut self, is_for: bool) {
        self.bits = self.bits << 1 | u64::from(is_for);
        self.cast = (self.cast + 1).min(u64::BITS);
    }

    /// Whether more than one in `parts` of the votes are yes.
    pub fn exceeds_one_in(self, parts: u32) -> bool {
        self.bits.count_ones() >= 2 && self.bits.count_ones() * parts > self.cast
    }
}

/// What is known of senders whose clocks are ahead of the arrival clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ahead {
    /// The furthest ahead that a believed event has been.
    lead: Micros,
    /// Which of the latest events were not ahead.
    votes: Votes,
}

impl Ahead {
    /// How far ahead an event may be without doubt. A replay may run ever further ahead, but a fleet that is a few
    /// seconds ahead says nothing for a clock that is hours ahead.
    pub fn limit(self) -> Micros {
        2 * STEP + 10 * self.lead
    }

    pub fn note(&mut self, lead: Micros) {
        self.lead = self.lead.max(lead);
        self.votes.add(lead <= CLOCK_TOLERANCE);
    }

    /// A quarter of the events are enough, since the arrival clock is on their side.
    pub fn is_outvoted(self) -> bool {
        self.votes.bits.count_ones() >= u64::BITS / 4
    }
}

/// The events from the future that have come since the last one from the present.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Future {
    events: u64,
    since: Micros,
    /// The least that any of them was ahead of the arrival clock.
    lead: Micros,
}

impl Future {
    /// Whether it is too far ahead to be mere disorder.
    pub fn is_notable(self) -> bool {
        self.lead > NOTABLE_LEAD
    }
}

/// The latest time that is no outlier among these, which are in ascending order: Tukey's outer fence.
pub fn fence(times: &[Micros]) -> Micros {
    let quartiles = times.get(times.len() / 4).zip(times.get(times.len() * 3 / 4));
    quartiles.map_or(Micros::MIN, |(lower, upper)| upper.saturating_add((upper - lower).saturating_mul(3) + STEP))
}

impl Placer {
    #[cold]
    pub(super) fn doubt_jump(&mut self, record: Arrival, time: Micros, rules: Rules, places: &mut Places) {
        self.waiting.push(record);
        self.jumps.add(true);
        // The arrival clock is a witness too.
        let parts = if (record.at - time).abs() <= STEP { 4 } else { 2 };
        if self.jumps.exceeds_one_in(parts) {
            self.confirm_jump(rules, places);
        }
    }

    #[cold]
    pub(super) fn doubt_future(&mut self, record: Arrival, time: Micros, rules: Rules, places: &mut Places) {
        self.waiting.push(record);
        let future = self.future.get_or_insert(Future { events: 0, since: record.at, lead: Micros::MAX });
        future.events += 1;
        future.lead = future.lead.min(time - record.at);
        if self.traffic.is_new() && future.events >= OPENING_RECORDS as u64 {
            self.confirm_future(rules, places);
        } else if !rules.needs_order || self.waiting.len() >= MOST_DOUBTED {
            self.reject(record.at, rules, places);
        }
    }

    /// The times of the waiting events that are not from the future.
    fn jumped_times(&self) -> Vec<Micros> {
        let now = self.waiting.last().map_or(Micros::MIN, |last| last.at);
        self.waiting_times(|time| !self.is_future(time, now))
    }

    fn confirm_jump(&mut self, rules: Rules, places: &mut Places) {
        self.believe_up_to(fence(&self.jumped_times()), rules, places);
    }

    fn confirm_future(&mut self, rules: Rules, places: &mut Places) {
        let was_live = self.newest.is_some_and(|newest| newest.arrived - newest.time <= LONGEST_DELAY);
        if was_live && !self.traffic.is_new() && self.future.is_some_and(|future| future.lead > STEP) {
            places.skipped = self.waiting_times(|_| true).first().map(|first| self.floor..*first);
        }
        self.ahead = self.future.take().map(|future| Ahead { lead: future.lead, votes: Votes::default() });
        self.confirm_jump(rules, places);
    }

    /// Judges the waiting records again, and doubts no time up to `trusted`.
    pub(super) fn believe_up_to(&mut self, trusted: Micros, rules: Rules, places: &mut Places) {
        self.jumps.bits = 0;
        self.future = None;
        // The floor stays where it is until all of them have their places, so they come out sorted.
        let rules_meanwhile = Rules { holds_floor: true, ..rules };
        for record in std::mem::take(&mut self.waiting) {
            self.judge(record, trusted, rules_meanwhile, places);
        }
        self.follow_newest(rules);
    }

    /// An event of this time, which is believed, has followed the doubted ones.
    #[cold]
    pub(super) fn contradict(&mut self, time: Micros, now: Micros, rules: Rules, places: &mut Places) {
        let is_notable = |doubted: Micros| {
            doubted > time + NOTABLE_LEAD && (doubted > now + NOTABLE_LEAD || doubted <= now + CLOCK_TOLERANCE)
        };
        if self.waiting.iter().filter_map(Arrival::time).any(is_notable) {
            self.contradicted_at = Some(now);
        }
        self.newest.get_or_insert(Newest { time, arrived: now });
        self.reject(now, rules, places);
    }

    /// Places the doubted records without moving time. An event that is only a little ahead waits for its own place.
    fn reject(&mut self, now: Micros, rules: Rules, places: &mut Places) {
        let newest = *self.newest.get_or_insert(Newest { time: now, arrived: now });
        for record in std::mem::take(&mut self.waiting) {
            let Some(time) = record.time() else {
                self.place_unreadable(record.at, places);
                continue;
            };
            let is_near = time <= newest.projected(now) + LONGEST_DELAY && !self.is_future(time - STEP, now);
            let place = if rules.needs_order && is_near { time } else { newest.time.min(rules.ceiling) };
            // An awaited lane that has had no event has no time yet.
            let place = if is_before_time(place) { newest.time } else { place };
            self.give(place.max(self.floor), places);
        }
        self.follow_newest(rules);
    }

    fn is_wary(&self, now: Micros) -> bool {
        self.contradicted_at.is_some_and(|then| now - then < WARY_TIME)
    }

    /// For how long the other senders must be silent before the events from the future are believed.
    fn silence_needed(&self, future: Future, now: Micros) -> Micros {
        let by_distance = future.lead / JUMP_PER_SILENCE;
        let is_a_fleet = future.events >= FLEET_EVENTS && now - future.since <= future.events as Micros * FLEET_SPACING;
        let by_history = match self.traffic.last {
            Some(_) if self.is_wary(now) => by_distance.max(WARY_TIME),
            None if is_a_fleet => by_distance.min(FIRST_PATIENCE),
            None if future.lead > STEP => FIRST_PATIENCE,
            Some(_) if future.lead > STEP && self.traffic.is_new() => by_distance.max(FIRST_PATIENCE),
            _ => by_distance,
        };
        by_history.max(3 * self.traffic.longest_gap()).max(self.longest_lag()).max(SHORTEST_SILENCE)
    }

    /// How far ahead of the arrival clock the events are that wait for other senders to speak.
    pub fn lead_in_doubt(&self) -> Option<Micros> {
        self.future.filter(|future| self.traffic.is_new() && future.events > 1).map(|future| future.lead)
    }

    /// Whether the events from the future are the bulk: one wrong clock sends far fewer than all the senders did.
    fn is_bulk(&self, future: Future, silence: Micros) -> bool {
        (future.events >= FEWEST_WITNESSES || future.lead <= STEP)
            && future.events * 2 >= self.traffic.expected_in(silence)
    }

    pub(super) fn settle_doubts(&mut self, now: Micros, rules: Rules, places: &mut Places) {
        let mut patience = JUMP_PATIENCE;
        if let Some(future) = self.future {
            let silence = now - self.traffic.last.unwrap_or(future.since);
            let needed = self.silence_needed(future, now);
            if silence >= needed && self.grace.is_none() && self.is_bulk(future, silence) {
                return self.confirm_future(rules, places);
            }
            patience = needed.min(if self.lead_in_doubt().is_some() { FIRST_PATIENCE } else { LONGEST_DOUBT });
        }
        if self.waiting.first().is_some_and(|first| now - first.at >= patience || !rules.needs_order) {
            if !self.is_wary(now) && !self.jumped_times().is_empty() {
                self.confirm_jump(rules, places);
            } else {
                self.reject(now, rules, places);
            }
        }
    }

    /// Decides about the events that are still in doubt at the end of the input, when nothing more can contradict or
    /// confirm a jump.
    pub(super) fn settle_last_doubts(&mut self, rules: Rules, places: &mut Places) {
        let Some(now) = self.waiting.last().map(|last| last.at) else { return };
        let is_confirmed =
            |future: Future| self.traffic.last.is_none() || future.events >= FEWEST_WITNESSES && !self.is_wary(now);
        if self.future.is_some_and(is_confirmed) {
            self.confirm_future(rules, places);
        }
        self.believe_up_to(now + CLOCK_TOLERANCE, rules, places);
        if !self.waiting.is_empty() {
            self.reject(now, rules, places);
        }
    }
}
