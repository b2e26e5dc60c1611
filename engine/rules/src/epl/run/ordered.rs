//! Things in the order of their numbers, which mostly come at one end and go at the other.

use std::collections::VecDeque;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeSeq};
use weir_core::pool::prefetch;

/// Something that knows its place in an [`Ordered`].
pub trait Numbered {
    type Number: Copy + Ord;

    fn number(&self) -> Self::Number;
}

/// A queue from whose middle things can be taken too. They leave a gap, until the gaps are the greater part.
#[derive(Clone)]
pub struct Ordered<T: Numbered> {
    /// Neither end is a gap.
    places: VecDeque<Place<T>>,
    gaps: usize,
}

#[derive(Clone)]
enum Place<T: Numbered> {
    Taken(T),
    Gap(T::Number),
}

impl<T: Numbered> Place<T> {
    #[inline]
    fn number(&self) -> T::Number {
        match self {
            Place::Taken(thing) => thing.number(),
            Place::Gap(number) => *number,
        }
    }

    #[inline]
    fn thing(&self) -> Option<&T> {
        if let Place::Taken(thing) = self { Some(thing) } else { None }
    }

    #[inline]
    fn into_thing(self) -> Option<T> {
        if let Place::Taken(thing) = self { Some(thing) } else { None }
    }
}

impl<T: Numbered> Default for Ordered<T> {
    fn default() -> Self {
        Ordered { places: VecDeque::new(), gaps: 0 }
    }
}

impl<T: Numbered> Ordered<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.places.len() - self.gaps
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.places.iter().filter_map(Place::thing)
    }

    #[inline]
    pub fn first(&self) -> Option<&T> {
        self.places.front()?.thing()
    }

    #[inline]
    pub fn last(&self) -> Option<&T> {
        self.places.back()?.thing()
    }

    /// The one that is `distance` before the last.
    pub fn before_last(&self, distance: usize) -> Option<&T> {
        match self.gaps {
            0 => self.places.iter().nth_back(distance)?.thing(),
            _ => self.iter().nth_back(distance),
        }
    }

    /// It takes the place of anything that has its number.
    #[inline]
    pub fn insert(&mut self, thing: T) {
        if self.places.back().is_none_or(|last| last.number() < thing.number()) {
            // Many keys never have a second thing.
            if self.places.capacity() == 0 {
                self.places.reserve_exact(1);
            }
            self.places.push_back(Place::Taken(thing));
        } else {
            self.insert_before_last(thing);
        }
    }

    #[inline(never)]
    fn insert_before_last(&mut self, thing: T) {
        match self.places.binary_search_by_key(&thing.number(), Place::number) {
            Ok(index) => {
                self.gaps -= usize::from(self.places[index].thing().is_none());
                self.places[index] = Place::Taken(thing);
            }
            Err(index) => self.places.insert(index, Place::Taken(thing)),
        }
    }

    #[inline]
    pub fn remove(&mut self, number: T::Number) -> Option<T> {
        if self.places.front()?.number() != number {
            return self.remove_after_first(number);
        }
        // Things mostly leave in order, and long after they were last touched.
        self.places.get(3).into_iter().for_each(prefetch);
        let first = self.places.pop_front()?.into_thing();
        if self.gaps > 0 {
            self.close_gaps();
        }
        first
    }

    #[inline(never)]
    fn remove_after_first(&mut self, number: T::Number) -> Option<T> {
        let index = self.places.binary_search_by_key(&number, Place::number).ok()?;
        let thing = std::mem::replace(&mut self.places[index], Place::Gap(number)).into_thing()?;
        self.gaps += 1;
        self.close_gaps();
        Some(thing)
    }

    #[inline]
    pub fn remove_last(&mut self) {
        self.places.pop_back();
        if self.gaps > 0 {
            self.close_gaps();
        }
    }

    #[inline(never)]
    fn close_gaps(&mut self) {
        let is_gap = |place: &mut Place<T>| place.thing().is_none();
        while self.places.pop_front_if(is_gap).is_some() || self.places.pop_back_if(is_gap).is_some() {
            self.gaps -= 1;
        }
        if 2 * self.gaps > self.places.len() {
            self.places.retain(|place| place.thing().is_some());
            self.gaps = 0;
        }
    }

    /// Takes out all, in order.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.gaps = 0;
        self.places.drain(..).filter_map(Place::into_thing)
    }
}

/// It is stored as a map from the numbers.
impl<T: Numbered<Number: Serialize> + Serialize> Serialize for Ordered<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = serializer.serialize_seq(Some(self.len()))?;
        self.iter().try_for_each(|thing| all.serialize_element(&(thing.number(), thing)))?;
        all.end()
    }
}

impl<'de, T: Numbered<Number: Deserialize<'de>> + Deserialize<'de>> Deserialize<'de> for Ordered<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = Vec::<(T::Number, T)>::deserialize(deserializer)?;
        Ok(Ordered { places: all.into_iter().map(|(_, thing)| Place::Taken(thing)).collect(), gaps: 0 })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    impl Numbered for u32 {
        type Number = u32;

        fn number(&self) -> u32 {
            *self
        }
    }

    #[test]
    fn it_agrees_with_a_sorted_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ordered = Ordered::default();
        let mut set = BTreeSet::new();
        for round in 0..5_000 {
            let number = random.u32(..40) + round / 100;
            match random.u8(..9) {
                0..4 => {
                    ordered.insert(number);
                    set.insert(number);
                }
                4..8 => assert_eq!(ordered.remove(number), set.take(&number)),
                _ => {
                    ordered.remove_last();
                    set.pop_last();
                }
            }
            assert!(ordered.iter().eq(&set));
            assert_eq!((ordered.len(), ordered.first(), ordered.last()), (set.len(), set.first(), set.last()));
            assert_eq!(ordered.before_last(3), set.iter().nth_back(3));
        }
    }
}
