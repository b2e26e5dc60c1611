//! Tells whether a result is whole, in a window that started afresh while its run was under way.

use std::ops::Range;

use weir_core::event::Micros;
use weir_node::Output;

use super::contents::Contents;

/// Which events a window's result rests on.
#[derive(Clone, Copy)]
pub enum Coverage {
    /// Those between its bounds. A result without bounds claims no more than the events that the window has counted.
    Bounds,
    /// Those between its bounds, and the silence before them.
    Session { gap: Micros },
    /// Those of the last `size` microseconds.
    Recent { size: Micros },
    /// The group's last `count`, unless a silence of `ttl` came between them.
    Latest { count: u64, ttl: Micros },
}

impl Coverage {
    /// Whether a result that is due now may lack events that the node has missed.
    #[inline]
    pub fn is_partial(self, bounds: Option<&Range<Micros>>, contents: &impl Contents, out: &Output<'_>) -> bool {
        if out.outages().missed_until.is_none() {
            return false;
        }
        let within = |length: Micros, of: Micros| of.saturating_sub(length).saturating_add(1);
        let earliest = match self {
            Coverage::Bounds => bounds.map(|bounds| bounds.start),
            Coverage::Session { gap } => bounds.map(|bounds| within(gap, bounds.start)),
            Coverage::Recent { size } => Some(within(size, out.time())),
            Coverage::Latest { count, .. } if contents.events_held() == Some(count) => None,
            Coverage::Latest { ttl, .. } => contents.span().map(|span| within(ttl, span.first.key.time)),
        };
        earliest.is_some_and(|earliest| out.outages().misses_events_since(earliest))
    }
}
