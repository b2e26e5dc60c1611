//! Items in time order.

use std::collections::VecDeque;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_core::event::{Moment, Phase};

use super::{
    AnyTable, Records, Stored, Timers,
    changes::{Changes, Order, decode},
    timers::{Place, SIGN, number_of},
    version1,
};

/// Items that are each due at a moment. They leave by moment, and then in the order they were set.
#[derive(Clone)]
pub struct Queue<T> {
    /// The items that were set since the last flush.
    recent: Timers<T>,
    /// The first items of the records, which have been taken out of those and decoded.
    decoded: VecDeque<(Place, T)>,
    /// The first of all the items that are not recent.
    first_older: Option<Place>,
    /// How many items are in the records.
    undecoded: u64,
    records: Records,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue::of_recent(Timers::default())
    }
}

const PHASES: [Phase; 3] = [Phase::Due, Phase::Event, Phase::End];

fn place_of(key: &[u8]) -> Place {
    let number = u128::from_be_bytes(key.try_into().unwrap_or_default());
    let moment = Moment { time: ((number >> 64) as u64 ^ SIGN) as i64, phase: PHASES[(number >> 62) as usize % 4 % 3] };
    (moment, number as u64 & u64::MAX >> 2)
}

impl<T> Queue<T> {
    fn of_recent(recent: Timers<T>) -> Self {
        let records = Records::new(Order::Bytes);
        Queue { recent, decoded: VecDeque::new(), first_older: None, undecoded: 0, records }
    }
}

impl<T: Stored> Queue<T> {
    /// How many items it has, in memory or not.
    pub fn len(&self) -> u64 {
        (self.recent.len() + self.decoded.len()) as u64 + self.undecoded
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an item.
    #[inline(always)]
    pub fn set(&mut self, moment: Moment, item: T) {
        self.recent.set(moment, item);
    }

    /// When the first item is due.
    #[inline]
    pub fn next(&self) -> Option<Moment> {
        match self.first_older {
            None => self.recent.next(),
            Some((older, _)) => Moment::earlier(Some(older), self.recent.next()),
        }
    }

    /// Takes the first item, if it is due at `moment` or earlier.
    #[inline]
    pub fn pop(&mut self, moment: Moment) -> Option<T> {
        match self.first_older {
            // Of two items for one moment, the older was set first.
            Some((older, _)) if older <= moment && self.recent.next().is_none_or(|recent| older <= recent) => {
                self.pop_older()
            }
            _ => self.recent.pop(moment),
        }
    }

    /// An item that will probably leave after about `others` others.
    #[inline]
    pub(super) fn coming(&self, others: usize) -> Option<&T> {
        self.decoded.get(others).map(|(_, item)| item).or_else(|| self.recent.queued(others..others + 1).next())
    }

    /// Removes every item.
    pub fn clear(&mut self) {
        self.records.clear();
        let records = std::mem::replace(&mut self.records, Records::new(Order::Bytes));
        *self = Queue { records, ..Queue::default() };
    }

    #[inline(never)]
    fn pop_older(&mut self) -> Option<T> {
        self.decode_first_chunk();
        let (_, item) = self.decoded.pop_front()?;
        self.decode_first_chunk();
        self.first_older = self.decoded.front().map(|(place, _)| *place);
        Some(item)
    }

    #[inline]
    fn decode_first_chunk(&mut self) {
        if self.decoded.is_empty() && !self.records.is_empty() {
            self.records.scan_chunk(0, |key, item| self.decoded.push_back((place_of(key), decode(item))));
            self.records.drop_first_chunk();
            self.undecoded -= self.decoded.len() as u64;
        }
    }
}

impl<T: Stored> AnyTable for Queue<T> {
    fn rows(&self) -> u64 {
        self.len()
    }

    fn decoded_rows(&self) -> u64 {
        self.len() - self.undecoded
    }

    /// An item is read only once more, so none stays decoded.
    fn flush(&mut self) {
        let mut changes = Changes::new(Order::Bytes);
        for (place, item) in self.decoded.drain(..).chain(self.recent.take_all()) {
            self.first_older = Some(self.first_older.map_or(place, |first| first.min(place)));
            self.undecoded += 1;
            changes.put(&number_of(place).to_be_bytes(), &item);
            if changes.is_full() {
                self.records.write(&mut changes);
            }
        }
        self.records.write(&mut changes);
    }

    fn drop_decoded(&mut self) {}

    fn records(&mut self) -> &mut Records {
        &mut self.records
    }
}

/// Among the fields of its state, a flushed queue is only its counts and its first place.
impl<T: Stored> Serialize for Queue<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if super::inline::is_on() {
            return self.recent.serialize(serializer);
        }
        (self.undecoded, self.recent.set_so_far(), self.first_older).serialize(serializer)
    }
}

impl<'de, T: Stored> Deserialize<'de> for Queue<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if version1::is_being_read() || super::inline::is_on() {
            return Timers::deserialize(deserializer).map(Queue::of_recent);
        }
        let (undecoded, set_so_far, first_older) = Deserialize::deserialize(deserializer)?;
        Ok(Queue { undecoded, first_older, ..Queue::of_recent(Timers::after(set_so_far)) })
    }
}
