//! Timers that stay in memory.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, VecDeque},
    ops::Range,
};

use serde::{Deserialize, Serialize, Serializer};
use weir_core::{
    event::Moment,
    pool::{prefetch, push_in_place},
};

/// Timers in the order they fire: by moment, then in the order they were set.
///
/// Most timers are set a fixed time ahead and so come in order; those cost no more than a queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timers<T> {
    in_order: VecDeque<(Place, T)>,
    #[serde(serialize_with = "in_order_of_firing")]
    others: BinaryHeap<Timer<T>>,
    set_so_far: u64,
}

/// The timer that fires first is the greatest.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Timer<T>(Place, T);

impl<T> Ord for Timer<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        number_of(other.0).cmp(&number_of(self.0))
    }
}

impl<T> PartialOrd for Timer<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Timer<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Timer<T> {}

fn in_order_of_firing<T: Serialize, S: Serializer>(heap: &BinaryHeap<Timer<T>>, to: S) -> Result<S::Ok, S::Error> {
    let mut timers = Vec::from_iter(heap);
    timers.sort_unstable_by_key(|timer| timer.0);
    timers.serialize(to)
}

/// A timer's moment, and how many were set before it.
pub type Place = (Moment, u64);

pub(super) const SIGN: u64 = 1 << 63;

/// A number that sorts as places do, and is compared without a branch.
#[inline(always)]
pub(super) fn number_of((moment, serial): Place) -> u128 {
    u128::from(moment.time as u64 ^ SIGN) << 64 | (moment.phase as u128) << 62 | u128::from(serial)
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Timers { in_order: VecDeque::new(), others: BinaryHeap::new(), set_so_far: 0 }
    }
}

impl<T> Timers<T> {
    /// No timers, going on from where this many had been set.
    pub(super) fn after(set_so_far: u64) -> Self {
        Timers { set_so_far, ..Timers::default() }
    }

    /// How many timers have been set, which is the number that the next one gets.
    #[inline]
    pub fn set_so_far(&self) -> u64 {
        self.set_so_far
    }

    /// Takes out every timer with its moment and its number, in no particular order.
    pub fn take_all(&mut self) -> impl Iterator<Item = (Place, T)> + use<T> {
        let all = std::mem::replace(self, Timers::after(self.set_so_far));
        all.in_order.into_iter().chain(all.others.into_iter().map(|Timer(place, payload)| (place, payload)))
    }

    #[inline(always)]
    pub fn set(&mut self, moment: Moment, payload: T) {
        let place = (moment, self.set_so_far);
        self.set_so_far += 1;
        if self.in_order.back().is_none_or(|(last, _)| *last < place) {
            push_in_place(&mut self.in_order, || (place, payload));
        } else {
            self.set_out_of_order(place, payload);
        }
    }

    /// Sets a timer again that [`Timers::take_all`] gave, so that it fires in its old turn.
    pub fn put_back(&mut self, place: Place, payload: T) {
        self.set_out_of_order(place, payload);
    }

    #[inline(never)]
    fn set_out_of_order(&mut self, place: Place, payload: T) {
        self.others.push(Timer(place, payload));
    }

    #[inline]
    pub fn next(&self) -> Option<Moment> {
        let queued = self.in_order.front().map(|((moment, _), _)| *moment);
        self.others.peek().map_or(queued, |Timer((other, _), _)| Moment::earlier(queued, Some(*other)))
    }

    /// Takes the first timer, if it is set for `moment` or earlier.
    #[inline]
    pub fn pop(&mut self, moment: Moment) -> Option<T> {
        if self.others.is_empty() {
            return self.in_order.pop_front_if(|((due, _), _)| *due <= moment).map(|(_, payload)| payload);
        }
        self.pop_from_either(moment)
    }

    #[inline(never)]
    fn pop_from_either(&mut self, moment: Moment) -> Option<T> {
        self.next().filter(|due| *due <= moment)?;
        let other = self.others.peek()?.0;
        match self.in_order.pop_front_if(|(place, _)| *place < other) {
            Some((_, payload)) => Some(payload),
            None => self.others.pop().map(|timer| timer.1),
        }
    }

    pub fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of the timers that were set in order, counted from the first to fire.
    #[inline]
    pub fn queued(&self, places: Range<usize>) -> impl Iterator<Item = &T> {
        let len = self.in_order.len();
        self.in_order.range(places.start.min(len)..places.end.min(len)).map(|(_, payload)| payload)
    }

    /// Has the processor fetch these of the [queued](Self::queued) timers.
    #[inline]
    pub fn prefetch(&self, places: Range<usize>) {
        self.queued(places).for_each(prefetch);
    }

    /// Drops the timers that `stands` refuses, such as those that were cancelled.
    pub fn retain(&mut self, mut stands: impl FnMut(Moment, &T) -> bool) {
        self.in_order.retain(|((moment, _), payload)| stands(*moment, payload));
        self.others.retain(|Timer((moment, _), payload)| stands(*moment, payload));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn timers_fire_by_moment_then_by_age() {
        let mut timers = Timers::default();
        for (name, time) in [('a', 5), ('b', 9), ('c', 5), ('d', 1), ('e', 9)] {
            timers.set(Moment::due(time), name);
        }
        assert_eq!(timers.next(), Some(Moment::due(1)));
        assert_eq!(std::iter::from_fn(|| timers.pop(Moment::due(5))).collect::<String>(), "dac");
        assert_eq!(std::iter::from_fn(|| timers.pop(Moment::due(9))).collect::<String>(), "be");
    }

    #[test]
    fn timers_keep_their_order_through_sweeps_and_restores() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut timers = Timers::default();
        let mut plain = BTreeMap::new();
        for name in 0..3_000 {
            let moment = Moment::due(name / 4 + random.i64(0..20));
            match random.u8(..20) {
                0 => timers = postcard::from_bytes(&postcard::to_stdvec(&timers).unwrap()).unwrap(),
                1 => {
                    timers.retain(|_, other| other % 3 != name % 3);
                    plain.retain(|_, other| *other % 3 != name % 3);
                }
                2 => timers.take_all().for_each(|(place, name)| timers.put_back(place, name)),
                3..9 => {
                    let due = plain.first_entry().filter(|first| *first.key() <= (moment, name));
                    assert_eq!(timers.pop(moment), due.map(|first| first.remove()));
                }
                _ => {
                    timers.set(moment, name);
                    plain.insert((moment, name), name);
                }
            }
            assert_eq!(timers.next(), plain.keys().next().map(|(moment, _)| *moment));
        }
    }
}
