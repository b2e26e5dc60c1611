//! The ranges and distances in a step's conditions.

use weir_core::expr::{Bounds, Measures};

use super::formula::{Formula, Reading, Source};

const EARLIER: usize = 0;
const OFFERED: usize = 1;

/// What the offered event and the events that a partial match has taken must meet.
pub struct Ranges {
    /// The conditions, joined by `and`.
    condition: Formula,
    bounds: Bounds,
}

impl Ranges {
    /// `None` if the condition has no bounds, or reads an outside value or an aggregate, whose failure must be reported for
    /// every event.
    pub fn of(condition: Formula) -> Option<Ranges> {
        if condition.sources.iter().any(|source| matches!(source, Source::Aggregate(_) | Source::Outside(_))) {
            return None;
        }
        let side_of = |slot: usize| match condition.sources[slot] {
            Source::Offered(_) => Some(OFFERED),
            Source::Kept(..) | Source::Start(Some(_)) | Source::End(_) => Some(EARLIER),
            _ => None,
        };
        Some(Ranges { bounds: Bounds::of(&condition.expr, &side_of)?, condition })
    }

    pub fn of_offered(&self, reading: &Reading<'_>) -> Measures {
        self.measure(OFFERED, reading)
    }

    /// What a partial match measures, or one that has stopped waiting.
    pub fn of_earlier(&self, reading: Option<Reading<'_>>) -> Measures {
        reading.map_or_else(|| self.bounds.of_nothing(), |reading| self.measure(EARLIER, &reading))
    }

    fn measure<'a>(&'a self, side: usize, reading: &Reading<'a>) -> Measures {
        self.bounds.measure(side, &|slot: usize| reading.read(&self.condition.sources[slot]).unwrap_or_default())
    }
}
