//! What a live source has learnt of its senders: how far they run behind, and how often they speak.

use serde::{Deserialize, Serialize};
use weir_core::event::{
    Micros,
    time::{HOUR, MINUTE},
};

/// Time waits no longer than this for any sender. It leaves room for one that flushes every five minutes.
pub const LONGEST_DELAY: Micros = 6 * MINUTE;

/// A peak is remembered for at least this long and this many samples, so that few later samples exceed it.
const MEMORY: Micros = 10 * MINUTE;
const SAMPLES_REMEMBERED: u32 = 2000;
/// A quiet source forgets after this long, however few samples it has had.
const LONGEST_MEMORY: Micros = 6 * HOUR;

/// The largest of the recent samples of some duration.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peak {
    current: Micros,
    previous: Micros,
    since: Micros,
    samples: u32,
}

impl Peak {
    #[inline]
    pub fn note(&mut self, sample: Micros, now: Micros) {
        let age = now - self.since;
        if age >= MEMORY && (self.samples >= SAMPLES_REMEMBERED || age >= LONGEST_MEMORY) {
            *self = Peak { current: 0, previous: self.current, since: now, samples: 0 };
        }
        self.current = self.current.max(sample);
        self.samples = self.samples.saturating_add(1);
    }

    #[inline]
    pub fn seen(&self) -> Micros {
        self.current.max(self.previous)
    }

    /// A quarter more than was seen, as the next sample may be a little larger than any before it.
    #[inline]
    pub fn with_margin(&self) -> Micros {
        self.seen() + self.seen() / 4
    }
}

/// When the events arrived that agree with a source's time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// The last arrival.
    pub last: Option<Micros>,
    /// With `span`, the recent rate: this many events came in that much time. Both are halved now and then, so that old
    /// traffic fades.
    events: u64,
    span: Micros,
    gaps: Peak,
}

impl Traffic {
    #[inline]
    pub fn note(&mut self, arrived: Micros) {
        self.events += 1;
        let last = *self.last.get_or_insert(arrived);
        if arrived > last {
            self.last = Some(arrived);
            self.gaps.note(arrived - last, arrived);
            self.span += arrived - last;
            if self.span > 2 * MEMORY {
                self.events = self.events.div_ceil(2);
                self.span /= 2;
            }
        }
    }

    /// Whether too few events have come to tell how often they do.
    pub fn is_new(&self) -> bool {
        self.events < 3
    }

    pub fn longest_gap(&self) -> Micros {
        self.gaps.seen()
    }

    /// How many events would have come in this time, though no more than have come at all.
    pub fn expected_in(&self, length: Micros) -> u64 {
        (self.events as f64 * (length as f64 / self.span.max(1) as f64).clamp(0.0, 1.0)) as u64
    }
}
