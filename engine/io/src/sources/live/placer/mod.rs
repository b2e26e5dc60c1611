//! Gives each record of a live source its place in the order, when the user has chosen no policy.
//!
//! The **floor** is the earliest place left. It follows the newest event that is believed, less the disorder that the
//! source has shown. An event before the floor takes the floor as its place. An event far ahead is **doubted**: it
//! waits until the records after it, or a short silence, show whether time has really jumped.
//!
//! Records are placed one by one and in the order that they came, so where a stream is cut changes nothing.

mod behind;
mod jumps;
mod opening;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros, before_time, is_before_time,
    time::{MINUTE, SECOND},
};

use self::{
    behind::Flush,
    jumps::{Ahead, Future, Votes},
    opening::{OPENING_RECORDS, OPENING_TIME},
};
use super::delays::{LONGEST_DELAY, Peak, Traffic};

/// Clocks that are set well differ by less than this.
const CLOCK_TOLERANCE: Micros = SECOND;
/// A step of this length, forwards or back, is no surprise.
const STEP: Micros = MINUTE;

/// After an outage, time stands still for as long as the outage lasted, within these bounds. A sender that backs off
/// exponentially is back by then.
const SHORTEST_GRACE: Micros = 2 * SECOND;
const LONGEST_GRACE: Micros = 30 * SECOND;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Arrival {
    pub stamp: Stamp,
    pub at: Micros,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stamp {
    /// The time that the event states.
    Own(Micros),
    /// The time that an event without one was given as it arrived.
    Given(Micros),
    Unreadable,
}

/// What the placer must know of the pipeline and of the source's lanes.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether anything downstream depends on the order of the events. If not, none is held back.
    pub needs_order: bool,
    pub idle: Option<Micros>,
    /// The time of the slowest lane that is awaited, or `Micros::MAX`.
    pub ceiling: Micros,
    /// Whether the floor must stay where it is, as it does while records that have waited are judged together.
    holds_floor: bool,
}

impl Rules {
    pub fn new(needs_order: bool, idle: Option<Micros>, ceiling: Micros) -> Rules {
        Rules { needs_order, idle, ceiling, holds_floor: false }
    }
}

/// The places that have been decided, each list in the order of arrival.
#[derive(Default)]
pub struct Places {
    pub events: Vec<Micros>,
    pub unreadable: Vec<Micros>,
    /// The time that the senders' clocks have jumped over.
    pub skipped: Option<Range<Micros>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Newest {
    time: Micros,
    arrived: Micros,
}

impl Newest {
    /// The time that its sender's clock shows at `now`.
    fn projected(self, now: Micros) -> Micros {
        self.time + (now - self.arrived).max(0)
    }
}

/// The wait for senders' backlogs after an outage.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Grace {
    /// When it ends, by the arrival clock.
    until: Micros,
    /// The event time at which the source listened again.
    resumed_at: Micros,
    /// How long the source was away, with the outages before if senders had no time to return between them.
    outage: Micros,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Placer {
    floor: Micros,
    /// The latest place that has been given.
    furthest: Micros,
    newest: Option<Newest>,
    /// How far events have come behind the newest one.
    disorder: Peak,
    /// How far events have come behind the clock of the newest one's sender.
    delay: Peak,
    traffic: Traffic,
    grace: Option<Grace>,
    /// Whether the first records are still being gathered in `waiting`.
    is_opening: bool,
    /// The records that have no place yet: the first one whose time is in doubt, and all that came after it.
    waiting: Vec<Arrival>,
    /// Which of the latest events were doubted though they were not in the future.
    jumps: Votes,
    future: Option<Future>,
    /// When an event that was far ahead was last followed by one that wasn't.
    contradicted_at: Option<Micros>,
    /// Set once the senders' clocks have proved to be ahead of the arrival clock.
    ahead: Option<Ahead>,
    flush: Option<Flush>,
    /// Which of the latest events were far behind, though not too far to wait for.
    far_behind: Votes,
    /// Where time stood when it was last seen to be behind that of other sources.
    pace: Option<Newest>,
    /// When `pass_silence` last looked at the clock.
    looked_at: Micros,
    goes_by_arrival: bool,
}

impl Default for Placer {
    fn default() -> Placer {
        Placer {
            floor: Micros::MIN,
            furthest: Micros::MIN,
            newest: None,
            disorder: Peak::default(),
            delay: Peak::default(),
            traffic: Traffic::default(),
            grace: None,
            is_opening: true,
            waiting: Vec::new(),
            jumps: Votes::default(),
            future: None,
            contradicted_at: None,
            ahead: None,
            flush: None,
            far_behind: Votes::default(),
            pace: None,
            looked_at: 0,
            goes_by_arrival: false,
        }
    }
}

impl Placer {
    /// Goes on from where another policy has taken the source: its floor, its slack, and its newest time and arrival.
    pub fn after(floor: Micros, slack: Micros, newest: Option<(Micros, Micros)>) -> Placer {
        let mut placer = Placer { floor, is_opening: newest.is_none(), ..Placer::default() };
        if let Some((time, arrived)) = newest {
            placer.newest = Some(Newest { time, arrived });
            placer.furthest = time;
            placer.traffic.note(arrived);
            placer.disorder.note(slack.min(LONGEST_DELAY), arrived);
        }
        placer
    }

    pub fn floor(&self) -> Micros {
        self.floor
    }

    /// The time and the arrival of the newest event that is believed.
    pub fn newest(&self) -> Option<(Micros, Micros)> {
        self.newest.map(|newest| (newest.time, newest.arrived))
    }

    pub fn goes_by_arrival(&self) -> bool {
        self.goes_by_arrival
    }

    #[inline]
    pub fn take(&mut self, record: Arrival, rules: Rules, places: &mut Places) {
        if self.is_opening && !self.opens_with(record, rules, places) {
            return;
        }
        self.judge(record, Micros::MIN, rules, places);
    }

    /// Places an event unless it is to be doubted. No time up to `trusted` is.
    #[inline]
    fn judge(&mut self, record: Arrival, trusted: Micros, rules: Rules, places: &mut Places) {
        let time = match record.stamp {
            Stamp::Unreadable if self.waiting.is_empty() => return self.place_unreadable(record.at, places),
            Stamp::Unreadable => return self.waiting.push(record),
            Stamp::Own(time) if self.is_future(time, record.at) => {
                return self.doubt_future(record, time, rules, places);
            }
            Stamp::Own(time) if time > trusted && self.is_jump(time, record.at, rules) => {
                return self.doubt_jump(record, time, rules, places);
            }
            Stamp::Own(time) | Stamp::Given(time) => time,
        };
        if !self.waiting.is_empty() {
            self.contradict(time, record.at, rules, places);
        }
        self.jumps.add(false);
        self.believe(record, time, rules);
        self.give(time.max(self.floor), places);
        self.follow_newest(rules);
    }

    #[inline]
    fn is_future(&self, time: Micros, arrived: Micros) -> bool {
        time > arrived + self.ahead.map_or(CLOCK_TOLERANCE, Ahead::limit)
    }

    /// Backlogs and lanes come side by side, so while they are awaited no step between events is a surprise.
    #[inline]
    fn is_jump(&self, time: Micros, arrived: Micros, rules: Rules) -> bool {
        let is_far = |newest: Newest| time > newest.projected(arrived) + STEP + self.longest_lag();
        rules.needs_order && self.newest.is_some_and(is_far) && !self.awaits_backlog(rules)
    }

    #[inline]
    fn awaits_backlog(&self, rules: Rules) -> bool {
        self.grace.is_some() || rules.ceiling != Micros::MAX
    }

    #[inline]
    fn longest_lag(&self) -> Micros {
        self.delay.with_margin().max(self.disorder.with_margin())
    }

    /// Learns from an event that is not doubted.
    #[inline]
    fn believe(&mut self, record: Arrival, time: Micros, rules: Rules) {
        let arrived = record.at;
        let mut newest = self.newest.unwrap_or(Newest { time, arrived });
        let behind = newest.time - time;
        let is_in_step = behind <= STEP.max(self.disorder.with_margin());
        if let Some(grace) = &mut self.grace {
            if (self.floor..grace.resumed_at).contains(&time) {
                grace.until = grace.until.max(arrived + SHORTEST_GRACE);
            }
        } else if rules.ceiling == Micros::MAX
            && record.stamp == Stamp::Own(time)
            && let Some(disorder) = self.disorder_shown(time, behind, arrived)
        {
            self.disorder.note(disorder, arrived);
            match newest.projected(arrived) - newest.time + disorder {
                delay @ ..=LONGEST_DELAY => self.delay.note(delay, arrived),
                // The sender has paused with its clock, as a replay does.
                _ => newest.arrived = arrived,
            }
        }
        if is_in_step || (arrived - time).abs() <= STEP {
            self.traffic.note(arrived);
            if self.future.take().is_some_and(Future::is_notable) {
                self.contradicted_at = Some(arrived);
            }
            self.goes_by_arrival = record.stamp == Stamp::Given(time);
        }
        if let Some(ahead) = &mut self.ahead {
            ahead.note(time - arrived);
            // The clocks have been put right, so time waits for the arrival clock to catch up.
            self.ahead.take_if(|ahead| ahead.is_outvoted());
        }
        self.newest = Some(if behind <= 0 { Newest { time, arrived } } else { newest });
    }

    #[inline]
    fn give(&mut self, place: Micros, places: &mut Places) {
        self.furthest = self.furthest.max(place);
        places.events.push(place);
    }

    fn place_unreadable(&mut self, arrived: Micros, places: &mut Places) {
        self.floor = self.floor.max(before_time(arrived));
        places.unreadable.push(self.floor);
    }

    #[inline]
    fn follow_newest(&mut self, rules: Rules) {
        let Some(newest) = self.newest else { return };
        if !rules.needs_order {
            self.floor = self.floor.max(self.furthest);
        } else if self.grace.is_none() && !rules.holds_floor {
            self.floor = self.floor.max(newest.time.min(rules.ceiling).saturating_sub(self.disorder.with_margin()));
        }
    }

    /// Ends the waits that have lasted long enough by `now`. It follows every entry of the journal.
    pub fn settle(&mut self, now: Micros, rules: Rules, places: &mut Places) {
        self.grace.take_if(|grace| grace.until <= now);
        let has_waited = |first: &Arrival| now - first.at >= OPENING_TIME || !rules.needs_order;
        if self.is_opening && self.waiting.first().is_some_and(has_waited) {
            self.open(rules, places);
        }
        if !self.is_opening {
            self.settle_doubts(now, rules, places);
        }
        if is_before_time(self.floor) {
            self.floor = self.floor.max(before_time(now));
        }
        self.follow_newest(rules);
    }

    /// Moves time on with the clock, if no event that agrees with it has come for longer than `idle`.
    pub fn pass_silence(&mut self, now: Micros, rules: Rules) {
        let Some((newest, idle)) = self.newest.zip(rules.idle) else { return };
        let lag = self.wait(rules);
        let passed = (now - std::mem::replace(&mut self.looked_at, now)).clamp(0, SHORTEST_GRACE);
        if self.ahead.is_none() && self.floor > now + STEP {
            // Time has followed wrong clocks and cannot go back. At half speed, rules still see it pass, and the right
            // clocks catch up with it.
            self.floor += passed / 2;
        } else if self.goes_by_arrival && self.grace.is_none() {
            self.floor = self.floor.max(now - lag);
        } else if !self.awaits_backlog(rules) && self.traffic.last.is_none_or(|last| now - last > idle) {
            let by_senders = newest.projected(now) - idle - lag;
            let by_arrival = if self.ahead.is_some() { Micros::MAX } else { now - idle };
            let doubted = self.waiting.first().and_then(|first| first.time()).unwrap_or(Micros::MAX);
            self.floor = self.floor.max(by_senders.min(by_arrival).min(doubted));
        }
    }

    /// Moves the floor of a source that has had no event, so that it holds no other source back.
    pub fn keep_up(&mut self, time: Micros) {
        if self.newest.is_none() && self.waiting.is_empty() {
            self.floor = self.floor.max(time);
        }
    }

    /// The source has ceased to listen. Time stands still until it has been back for a while.
    pub fn await_return(&mut self) {
        if self.newest.is_some() && !self.goes_by_arrival {
            let outage = self.grace.map_or(0, |grace| grace.outage);
            self.grace = Some(Grace { until: Micros::MAX, resumed_at: Micros::MIN, outage });
        }
    }

    /// The source listens again, after an outage of this length. If it `reads_on` from a cursor, no sender must return.
    pub fn resume(&mut self, now: Micros, outage: Micros, reads_on: bool) {
        let lag = self.longest_lag();
        let all_outages = outage + self.grace.take().map_or(0, |grace| grace.outage);
        let Some(newest) = self.newest.as_mut().filter(|_| !self.goes_by_arrival) else { return };
        if !super::is_present(newest.time, newest.arrived) {
            // Old events are being replayed, and no time has passed for them.
            newest.arrived += outage;
        }
        let resumed_at = newest.projected(now);
        let length = if reads_on { SHORTEST_GRACE } else { all_outages.clamp(SHORTEST_GRACE, LONGEST_GRACE) };
        let until = now + length + if reads_on { 0 } else { lag };
        self.grace = Some(Grace { until, resumed_at, outage: all_outages });
        self.traffic.last = Some(now);
        self.future = None;
    }

    /// Places every record that waits, since none will follow.
    pub fn finish(&mut self, rules: Rules, places: &mut Places) {
        if self.is_opening {
            self.open(rules, places);
        }
        self.settle_last_doubts(rules, places);
        self.follow_newest(rules);
    }

    /// How far time is kept behind the senders' clocks.
    pub fn wait(&self, rules: Rules) -> Micros {
        if rules.needs_order { self.longest_lag() } else { 0 }
    }

    /// The latest place that any record has.
    pub fn furthest(&self) -> Micros {
        self.furthest.max(self.floor)
    }

    /// The times of the waiting events that pass a test, in ascending order.
    fn waiting_times(&self, is_wanted: impl Fn(Micros) -> bool) -> Vec<Micros> {
        let mut times: Vec<Micros> =
            self.waiting.iter().filter_map(Arrival::time).filter(|time| is_wanted(*time)).collect();
        times.sort_unstable();
        times
    }
}

impl Arrival {
    fn time(&self) -> Option<Micros> {
        match self.stamp {
            Stamp::Own(time) | Stamp::Given(time) => Some(time),
            Stamp::Unreadable => None,
        }
    }
}
