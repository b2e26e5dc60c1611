//! The total order of a run.

use serde::{Deserialize, Serialize};

use super::{Micros, time::DAY};

/// The parts of one instant, in the order they happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    /// Timers and expiries, before any event of the instant.
    Due,
    /// The events of the instant.
    Event,
    /// Whatever needs the whole instant, such as a window closing on its last microsecond.
    End,
}

/// No event is earlier than this, which is about 4,000 years before the year 1.
pub const TIME_BEGINS: Micros = -2_200_000 * DAY;

/// The place of a record that could not be read, and arrived before its source had any event to take a time from.
/// Such places come before [`TIME_BEGINS`], so the record leaves at once and any time may follow it.
pub fn before_time(arrived: Micros) -> Micros {
    const CENTURIES: Micros = 400_000 * DAY;
    TIME_BEGINS - CENTURIES + arrived.clamp(0, CENTURIES - 1)
}

/// Whether this is a place from [`before_time`].
pub fn is_before_time(place: Micros) -> bool {
    place < TIME_BEGINS
}

/// When a record with a place from [`before_time`] arrived.
pub(super) fn arrival_of(place: Micros) -> Micros {
    place - before_time(0)
}

const OFFSET_BITS: u32 = 48;
const PHASE_SHIFT: u32 = 62;

/// Places an event: by time, then phase, then source, then offset in that source.
///
/// A result inherits the key of the event that caused it, so keys repeat. A step never parts equal keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// In microseconds since 1970.
    pub time: Micros,
    tie: u64,
}

impl Key {
    /// Before every event.
    pub const MIN: Key = Key { time: Micros::MIN, tie: 0 };
    /// After every event.
    pub const MAX: Key = Key { time: Micros::MAX, tie: u64::MAX };

    /// `source` is the source's rank by node id and has 14 bits. `offset` grows with arrival and has 48 bits.
    #[inline]
    pub fn of_event(time: Micros, source: u16, offset: u64) -> Key {
        debug_assert!(offset >> OFFSET_BITS == 0);
        Key { time, tie: (Phase::Event as u64) << PHASE_SHIFT | u64::from(source) << OFFSET_BITS | offset }
    }

    /// The part of the key that breaks ties between equal times: the phase, the source and the offset.
    #[inline]
    #[doc(hidden)]
    pub fn tie(self) -> u64 {
        self.tie
    }

    /// The source's rank and the offset in the [`Self::tie`] of an event's key.
    #[doc(hidden)]
    pub fn place_in(tie: u64) -> (u16, u64) {
        (((tie & ((1 << PHASE_SHIFT) - 1)) >> OFFSET_BITS) as u16, Key { time: 0, tie }.offset())
    }

    /// The event's offset in its source.
    pub fn offset(self) -> u64 {
        self.tie & ((1 << OFFSET_BITS) - 1)
    }

    /// The greatest key that sorts before this one.
    pub fn before(self) -> Key {
        match self.tie.checked_sub(1) {
            Some(tie) => Key { tie, ..self },
            None => self.time.checked_sub(1).map_or(Key::MIN, |time| Key { time, tie: u64::MAX }),
        }
    }
}

/// When a timer fires: at the start or at the end of an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Moment {
    /// In microseconds since 1970.
    pub time: Micros,
    /// Where in that instant.
    pub phase: Phase,
}

impl Moment {
    /// The earlier of two optional moments. If only one is given, that one is returned.
    #[inline]
    pub fn earlier(one: Option<Moment>, other: Option<Moment>) -> Option<Moment> {
        match (one, other) {
            (Some(one), Some(other)) => Some(if other < one { other } else { one }),
            _ => one.or(other),
        }
    }

    /// The moment before the events of `time`, at which timers that are due fire.
    pub fn due(time: Micros) -> Moment {
        Moment { time, phase: Phase::Due }
    }

    /// The moment after the last event of `time`.
    pub fn end_of(time: Micros) -> Moment {
        Moment { time, phase: Phase::End }
    }

    /// The key of the results that this moment causes.
    #[inline]
    pub fn key(self) -> Key {
        Key { time: self.time, tie: (self.phase as u64) << PHASE_SHIFT }
    }

    /// Whether a node handles this moment before an input event of `time`, whatever caused that event.
    #[inline]
    #[doc(hidden)]
    pub fn precedes_events_of(self, time: Micros) -> bool {
        self < Moment { time, phase: Phase::Event }
    }
}

/// Identifies one input event of a node, and is the same in every run. An operator keeps these in its state so that it
/// can say which events made a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventRef {
    /// The event's place in the order.
    pub key: Key,
    /// How many events reached the node before this one, over all its inputs.
    pub arrival: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_then_sources_then_the_end_of_the_instant() {
        let keys = [
            Moment::end_of(-1).key(),
            Moment::due(0).key(),
            Key::of_event(0, 0, 9),
            Key::of_event(0, 1, 1),
            Moment::end_of(0).key(),
            Moment::due(1).key(),
        ];
        assert!(keys.windows(2).all(|pair| pair[0] <= pair[1].before() && pair[1].before() < pair[1]));
        assert!(Moment::due(5).precedes_events_of(5) && !Moment::end_of(5).precedes_events_of(5));
    }
}
