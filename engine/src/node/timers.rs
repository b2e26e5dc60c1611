//! A queue of timers for an operator's state.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use crate::{
    event::Moment,
    pool::{push_in_place, warm},
};

/// Timers in the order they fire: by moment, then in the order they were set.
///
/// Most timers are set a fixed time ahead and so come in order; those cost no more than a queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timers<T> {
    in_order: VecDeque<(Place, T)>,
    others: BTreeMap<Place, T>,
    set_so_far: u64,
}

type Place = (Moment, u64);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Timers { in_order: VecDeque::new(), others: BTreeMap::new(), set_so_far: 0 }
    }
}

impl<T> Timers<T> {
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

    #[inline(never)]
    fn set_out_of_order(&mut self, place: Place, payload: T) {
        self.others.insert(place, payload);
    }

    #[inline]
    pub fn next(&self) -> Option<Moment> {
        if self.others.is_empty() {
            return self.in_order.front().map(|((moment, _), _)| *moment);
        }
        self.first_place().map(|(moment, _)| moment)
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
        let first = self.first_place().filter(|(due, _)| *due <= moment)?;
        match self.in_order.pop_front_if(|(place, _)| *place == first) {
            Some((_, payload)) => Some(payload),
            None => self.others.pop_first().map(|(_, payload)| payload),
        }
    }

    pub fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
    }

    /// Some of the timers that were set in order, counted from the first to fire.
    #[inline]
    pub fn queued(&self, places: Range<usize>) -> impl Iterator<Item = &T> {
        let len = self.in_order.len();
        self.in_order.range(places.start.min(len)..places.end.min(len)).map(|(_, payload)| payload)
    }

    /// Has the processor fetch these of the [queued](Self::queued) timers.
    #[inline]
    pub fn warm(&self, places: Range<usize>) {
        self.queued(places).for_each(warm);
    }

    /// Drops the timers that `stands` refuses, such as those that were cancelled.
    pub fn retain(&mut self, mut stands: impl FnMut(Moment, &T) -> bool) {
        self.in_order.retain(|((moment, _), payload)| stands(*moment, payload));
        self.others.retain(|(moment, _), payload| stands(*moment, payload));
    }

    #[inline(never)]
    fn first_place(&self) -> Option<Place> {
        let queued = self.in_order.front().map(|(place, _)| *place);
        queued.into_iter().chain(self.others.keys().next().copied()).min()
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
}
