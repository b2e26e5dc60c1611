//! What a source does about events that are far behind the others, and about being far behind other sources itself.

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros,
    time::{MINUTE, SECOND},
};

use super::{LONGEST_DELAY, Newest, Placer, Rules, STEP};

/// The events of one flush are no further apart than this, and arrive within this time of one another.
const FLUSH_SPACING: Micros = 45 * SECOND;
const FLUSH_TIME: Micros = SECOND;
/// Other sources are live if their time is this close to the arrival clock.
const LIVE_LAG: Micros = 10 * MINUTE;
/// A source that is behind live ones is left behind after this much silence, or this long at the pace of real time.
const SHORTEST_SILENCE: Micros = 2 * SECOND;
const PACE_TIME: Micros = 5 * SECOND;

/// Events in a row that began far behind, and have climbed since.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Flush {
    first: Micros,
    last: Micros,
    arrived: Micros,
}

impl Placer {
    /// The disorder to learn from an event that is `behind` the newest. One wrong clock must not delay everybody, so
    /// over a [`STEP`] counts only from a flush that reaches the present, or if most events are like that.
    #[inline]
    pub(super) fn disorder_shown(&mut self, time: Micros, behind: Micros, arrived: Micros) -> Option<Micros> {
        let is_far = behind > STEP;
        self.far_behind.add(is_far && behind <= LONGEST_DELAY);
        if !is_far && self.flush.is_none() {
            return Some(behind);
        }
        let goes_on =
            |flush: &Flush| (0..=FLUSH_SPACING).contains(&(time - flush.last)) && arrived - flush.arrived <= FLUSH_TIME;
        let first = self.flush.take().filter(goes_on).map_or(time, |flush| flush.first);
        if is_far {
            self.flush = Some(Flush { first, last: time, arrived });
            return Some(behind).filter(|_| behind <= LONGEST_DELAY && self.far_behind.exceeds_one_in(2));
        }
        Some(behind + (time - first)).filter(|whole| *whole <= LONGEST_DELAY).or(Some(behind))
    }

    /// Goes on from the time of the other sources, if they are live and this one is behind them and not catching up. An
    /// old message, or a lone sender with a slow clock, would otherwise hold them back for good.
    pub fn follow_others(&mut self, others: Micros, now: Micros, rules: Rules) {
        let may_follow = rules.idle.is_some() && !self.awaits_backlog(rules) && (now - others).abs() <= LIVE_LAG;
        let Some(newest) = self.newest.filter(|newest| may_follow && newest.projected(now) < others - STEP) else {
            self.pace = None;
            return;
        };
        let patience = SHORTEST_SILENCE.max(3 * self.traffic.longest_gap());
        let is_silent = self.traffic.last.is_none_or(|last| now - last >= patience);
        let began = *self.pace.get_or_insert(Newest { time: newest.projected(now), arrived: now });
        let mut is_stuck = false;
        if now - began.arrived >= PACE_TIME {
            self.pace = None;
            let gained = newest.projected(now) - began.projected(now);
            is_stuck = gained.abs() <= (now - began.arrived) / 5 && now - newest.projected(now) > LONGEST_DELAY;
        }
        if (is_silent && self.waiting.is_empty()) || is_stuck {
            self.newest = Some(Newest { time: others.min(now), arrived: now });
            self.follow_newest(rules);
        }
    }
}
