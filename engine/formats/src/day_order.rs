//! Learns from a live source's dates whether the day or the month comes first, as a survey does from a whole file.

use serde::{Deserialize, Serialize};
use weir_core::event::time_text::{DayOrder, Evidence};

use super::{ReadOptions, Transcript};

/// What the dates so far have shown. It is saved in checkpoints, so new variants go at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShownOrder {
    #[default]
    Unknown,
    DayFirst,
    MonthFirst,
    YearFirst,
    /// Different senders use different orders, so no date says anything about another.
    Mixed,
}

impl ShownOrder {
    /// A source that has looked ahead delivers what it found as this lane's cursor, in JSON, so that a journal has it.
    pub const LANE: &str = "\0day order";

    /// Adds what a delivery's cursor says, if its lane is [`ShownOrder::LANE`].
    pub fn learn_from_cursor(&mut self, lane: &str, cursor: Option<&[u8]>) {
        if let Some(shown) = cursor.filter(|_| lane == Self::LANE).and_then(|json| serde_json::from_slice(json).ok()) {
            self.add(shown);
        }
    }

    pub fn add(&mut self, shown: ShownOrder) {
        if shown != ShownOrder::Unknown {
            *self = if [ShownOrder::Unknown, shown].contains(self) { shown } else { ShownOrder::Mixed };
        }
    }

    /// Whether dates like the first of these have an order that the settings don't give. `None` if there is none.
    pub fn matters_to(records: &Transcript, options: &ReadOptions) -> Option<bool> {
        let mut evidence = Evidence::default();
        evidence.see(&records.time_texts(options).next()?);
        Some(evidence.has_ordered_dates() && options.times.lacks_day_order())
    }

    /// The options with this order, if it is known.
    pub fn applied_to(self, options: &ReadOptions) -> Option<ReadOptions> {
        Some(ReadOptions { times: options.times.clone().or_in_order(self.order()?), ..options.clone() })
    }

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
            self.add(match order {
                DayOrder::DayFirst => ShownOrder::DayFirst,
                DayOrder::MonthFirst => ShownOrder::MonthFirst,
                DayOrder::YearFirst => ShownOrder::YearFirst,
            });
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
