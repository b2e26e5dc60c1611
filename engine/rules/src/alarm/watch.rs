//! What an alarm knows of one key, and what it has told of that.
//!
//! Events and timers change the [`Situation`]. Results are the difference between it and the situation that was last
//! told, so a mute only has to put off the comparison.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{EventRef, Micros, Record};
use weir_node::Outages;

use super::quiet::QuietHours;

pub struct Timing {
    pub hold: Option<Micros>,
    pub stale: Option<Micros>,
    pub remind: Option<Micros>,
    pub mute: Micros,
    pub quiet: QuietHours,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Raised,
    Escalated,
    Cleared,
    Stale,
    Resumed,
    Reminder,
    Acknowledged,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Status::Raised => "raised",
            Status::Escalated => "escalated",
            Status::Cleared => "cleared",
            Status::Stale => "stale",
            Status::Resumed => "resumed",
            Status::Reminder => "reminder",
            Status::Acknowledged => "acknowledged",
        }
    }
}

/// A stretch in which an alarm is raised.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Episode {
    /// The first event for which `raise` held.
    pub cause: EventRef,
    /// An index into the severities, which never falls.
    pub level: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Situation {
    pub raised: Option<Episode>,
    /// When the silence began, if the key is stale.
    pub stale: Option<Micros>,
}

/// One result to give, and the episode that it is about.
pub type Change = (Status, Option<Episode>);

impl Situation {
    pub fn is_open(&self) -> bool {
        self.raised.is_some() || self.stale.is_some()
    }

    /// The results that lead from this situation to a later one.
    pub fn changes_to(&self, later: &Situation) -> SmallVec<[Change; 2]> {
        let resumed = (self.stale.is_some() && later.stale.is_none()).then_some((Status::Resumed, None));
        let limit = match (self.raised, later.raised) {
            (None, Some(_)) => Some((Status::Raised, later.raised)),
            (Some(_), None) => Some((Status::Cleared, self.raised)),
            (Some(before), Some(now)) if now.level > before.level => Some((Status::Escalated, later.raised)),
            _ => None,
        };
        let stale = (self.stale.is_none() && later.stale.is_some()).then_some((Status::Stale, None));
        [resumed, limit, stale].into_iter().flatten().collect()
    }
}

/// What one event says about the limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// `raise` holds, at this level of severity.
    Raising(usize),
    Clearing,
    /// `raise` is false, and `clear` doesn't hold.
    Between,
    /// `raise` is null or has failed, and `clear` doesn't hold.
    Unknown,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    pub situation: Situation,
    pub told: Situation,
    /// Set while `raise` holds, but not yet for long enough.
    pub pending: Option<Episode>,
    /// The event that results pass on.
    pub event: Option<(EventRef, Record)>,
    pub last_heard: Option<Micros>,
    /// When the last result was given, from which a reminder is counted.
    pub told_at: Micros,
    pub is_acknowledged: bool,
    pub muted_until: Option<Micros>,
    /// When its timer rings. Timers that say otherwise are left over.
    pub timer: Option<Micros>,
}

impl Watch {
    pub fn read(&mut self, reading: Reading, event: EventRef, timing: &Timing) {
        self.last_heard = Some(event.key.time);
        self.situation.stale = None;
        match (reading, &mut self.situation.raised) {
            (Reading::Raising(level), Some(episode)) => episode.level = episode.level.max(level),
            (Reading::Raising(level), raised) => {
                let episode = Episode { cause: self.pending.take().map_or(event, |pending| pending.cause), level };
                *(if timing.hold.is_some() { &mut self.pending } else { raised }) = Some(episode);
            }
            (Reading::Clearing, raised) => {
                *raised = None;
                self.pending = None;
            }
            (Reading::Between, _) => self.pending = None,
            (Reading::Unknown, _) => {}
        }
    }

    /// When the key goes stale and when the pending alarm is raised. Time in which nothing could be heard doesn't count.
    fn waits(&self, timing: &Timing, outages: &Outages, now: Micros) -> [Option<Micros>; 2] {
        let end = |(start, length): (Micros, Micros)| start + length + outages.lost_since(start, now);
        let silence = self.last_heard.zip(timing.stale).filter(|_| self.situation.stale.is_none());
        let hold = self.pending.map(|pending| (pending.cause.key.time, timing.hold.unwrap_or(0)));
        [silence.map(end), hold.map(end)]
    }

    /// Applies whatever the passing of time has brought about.
    pub fn wait_until(&mut self, now: Micros, timing: &Timing, outages: &Outages) {
        let [is_stale, has_held] = self.waits(timing, outages, now).map(|end| end.is_some_and(|end| end <= now));
        if has_held {
            self.situation.raised = self.pending.take();
        }
        if is_stale {
            self.situation.stale = self.last_heard;
        }
        self.muted_until = self.muted_until.filter(|until| *until > now);
    }

    /// When results may be given again, if they are held back now.
    pub fn silenced_until(&self, now: Micros, timing: &Timing) -> Option<Micros> {
        self.muted_until.filter(|until| *until > now).or_else(|| timing.quiet.until(now))
    }

    pub fn reminder_at(&self, timing: &Timing) -> Option<Micros> {
        timing.remind.filter(|_| self.told.is_open() && !self.is_acknowledged).map(|every| self.told_at + every)
    }

    /// The next time at which something may happen without an event.
    pub fn next_deadline(&self, now: Micros, timing: &Timing, outages: &Outages) -> Option<Micros> {
        let reminder = self.reminder_at(timing);
        let is_held_back = self.told != self.situation || reminder.is_some_and(|due| due <= now);
        let telling = if is_held_back { self.silenced_until(now, timing).or(Some(now)) } else { reminder };
        self.waits(timing, outages, now).into_iter().chain([telling, self.muted_until]).flatten().min()
    }

    /// Whether there is nothing to show of it.
    pub fn is_normal(&self) -> bool {
        !self.situation.is_open() && !self.told.is_open() && self.pending.is_none() && self.muted_until.is_none()
    }
}
