//! Learns from a live source's dates whether the day or the month comes first, as a survey does from a whole file.

use serde::{Deserialize, Serialize};

use super::{ReadOptions, Transcript};
use crate::event::time_text::{DayOrder, Evidence};

/// What the dates so far have shown. It is saved in checkpoints, so new variants go at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShownOrder {
    #[default]
    Unknown,
    DayFirst,
    MonthFirst,
    YearFirst,
    /// Senders differ, so no date says anything about another.
    Mixed,
}

impl ShownOrder {
    /// Adds what these records show. Only the first is looked at, unless its date is of a kind that has an order.
    pub fn learn(&mut self, records: &Transcript, options: &ReadOptions) {
        let mut evidence = Evidence::default();
        for time in records.time_texts(options) {
            evidence.see(&time);
            if !evidence.has_ordered_dates() {
                return;
            }
        }
        for order in evidence.proven_orders() {
            let shown = match order {
                DayOrder::DayFirst => ShownOrder::DayFirst,
                DayOrder::MonthFirst => ShownOrder::MonthFirst,
                DayOrder::YearFirst => ShownOrder::YearFirst,
            };
            *self = if [ShownOrder::Unknown, shown].contains(self) { shown } else { ShownOrder::Mixed };
        }
    }

    pub(super) fn order(self) -> Option<DayOrder> {
        match self {
            ShownOrder::DayFirst => Some(DayOrder::DayFirst),
            ShownOrder::MonthFirst => Some(DayOrder::MonthFirst),
            ShownOrder::YearFirst => Some(DayOrder::YearFirst),
            ShownOrder::Unknown | ShownOrder::Mixed => None,
        }
    }
}
