//! Slows a replay to a multiple of real time. It only delays steps, so it cannot change a result.

use std::time::{Duration, Instant};

use weir_core::event::Micros;

/// How often a paced run looks at the wall clock.
pub const PACE_INTERVAL: Duration = Duration::from_millis(5);

/// A silence is skipped to leave this much waiting.
const LONGEST_SILENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed {
    /// A multiple of real time.
    pub times: f64,
    pub skips_silences: bool,
}

#[derive(Default)]
pub struct Pace {
    /// A moment of wall time, and the event time that it stood for.
    anchor: Option<(Instant, Micros)>,
}

impl Pace {
    /// The event time that the replay may have reached by now. It stands at `reached`, and nothing happens before `next`.
    pub fn allowed(&mut self, speed: Speed, reached: Micros, next: Option<Micros>) -> Micros {
        let (began, from) = self.anchor.get_or_insert_with(|| (Instant::now(), reached));
        let in_event_time = |wall: Duration| (wall.as_micros() as f64 * speed.times) as Micros;
        let whole_intervals = began.elapsed().div_duration_f64(PACE_INTERVAL).floor();
        let allowed = from.saturating_add(in_event_time(PACE_INTERVAL.mul_f64(whole_intervals)));
        let near_next =
            next.filter(|_| speed.skips_silences).map(|next| next.saturating_sub(in_event_time(LONGEST_SILENCE)));
        let skipped = near_next.map_or(0, |near| near.saturating_sub(allowed).max(0));
        *from = from.saturating_add(skipped);
        allowed.saturating_add(skipped)
    }
}
