//! How much event time one step may span.
//!
//! Timers give results without any input, so a jump in time could make one giant batch. The stride shrinks when a
//! step's results are too many, and grows while steps that it cut short turn out small.

use weir_core::event::{
    Micros,
    time::{MAX_DURATION, MILLISECOND, SECOND},
};

use super::step::Bounds;

/// A step this large is no burden, however small the batch size.
const COMFORTABLE_EVENTS: usize = 32_768;
/// How often a node that emits without input may do so in one step.
const MAX_TICKS: Micros = 1024;

pub struct Stride {
    length: Micros,
    longest: Micros,
}

impl Stride {
    /// `tick` is the shortest period of any node that emits without input.
    pub fn new(tick: Option<Micros>) -> Stride {
        let longest = tick.map_or(MAX_DURATION, |tick| tick.saturating_mul(MAX_TICKS).clamp(1, MAX_DURATION));
        Stride { length: SECOND.min(longest), longest }
    }

    pub fn length(&self) -> Micros {
        self.length
    }

    /// Learns from a finished step: how many events its sources gave, and the most results or timers that any node had.
    pub fn adapt(&mut self, bounds: &Bounds, source_events: usize, most_events: usize) {
        let spanned = bounds.through.time.saturating_sub(bounds.from);
        let wanted = if most_events > COMFORTABLE_EVENTS.max(4 * source_events) {
            self.length.min(spanned / 2)
        } else if source_events > COMFORTABLE_EVENTS / 32 && !bounds.is_cut_by_time {
            // Dense input sets many timers close together.
            spanned.saturating_mul(4).max(SECOND)
        } else if bounds.is_cut_by_time && most_events < COMFORTABLE_EVENTS / 4 {
            self.length.max(spanned.saturating_mul(2))
        } else {
            self.length
        };
        self.length = wanted.max(MILLISECOND).min(self.longest);
    }
}
