//! Timers that stay in memory.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use serde::{Deserialize, Serialize};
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
    others: BTreeMap<Place, T>,
    set_so_far: u64,
    /// When the first of `others` fires, if known. It is asked for before every event, and lies deep in their tree.
    #[serde(skip)]
    first_other: Option<Moment>,
}

/// A timer's moment, and how many were set before it.
pub type Place = (Moment, u64);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Timers { in_order: VecDeque::new(), others: BTreeMap::new(), set_so_far: 0, first_other: None }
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
        all.in_order.into_iter().chain(all.others)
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
        self.first_other = Moment::earlier(self.first_other(), Some(place.0));
        self.others.insert(place, payload);
    }

    #[inline]
    pub fn next(&self) -> Option<Moment> {
        let queued = self.in_order.front().map(|((moment, _), _)| *moment);
        if self.others.is_empty() { queued } else { Moment::earlier(queued, self.first_other()) }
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
        let other = self.others.first_entry()?;
        if let Some((_, payload)) = self.in_order.pop_front_if(|(place, _)| *place < *other.key()) {
            return Some(payload);
        }
        let payload = other.remove();
        self.first_other = self.seek_first_other();
        Some(payload)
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
        self.others.retain(|(moment, _), payload| stands(*moment, payload));
        self.first_other = None;
    }

    #[inline]
    fn first_other(&self) -> Option<Moment> {
        self.first_other.or_else(|| self.seek_first_other())
    }

    #[inline(never)]
    fn seek_first_other(&self) -> Option<Moment> {
        self.others.keys().next().map(|(moment, _)| *moment)
    }
}

#[cfg(test)]
mod tests {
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
