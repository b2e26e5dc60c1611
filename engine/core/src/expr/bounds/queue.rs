//! A queue of events that indexes itself by ranges once it is long.

use std::{
    cell::Cell,
    collections::VecDeque,
    fmt,
    ops::{Deref, Range},
};

use serde::{Deserialize, Serialize};

use super::{
    Measures,
    index::{Found, RangeIndex},
};
use crate::pool::push_in_place;

/// Testing this many events one by one costs about as much as a search.
const MOST_SCANNED: usize = 24;
/// A search for the oldest or the newest match tries at least this many events before it asks the index.
const FEWEST_TRIED: usize = 2;

/// Which matches the caller wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seek {
    /// Every one, oldest first.
    All,
    /// A few, from the oldest on.
    Oldest,
    /// A few, from the newest back.
    Newest,
}

/// Events in the order they came. It is stored as a plain list, and the index is made again when it is needed.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct IndexedQueue<T> {
    events: VecDeque<T>,
    #[serde(skip)]
    index: Cell<Option<Box<Index>>>,
}

struct Index {
    /// Has the oldest events, up to those of the last search.
    ranges: RangeIndex,
    /// How many events the last search found.
    last_found: usize,
}

impl<T> IndexedQueue<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        VecDeque::with_capacity(capacity).into()
    }

    #[inline]
    pub fn push_back(&mut self, event: T) {
        self.events.push_back(event);
    }

    /// Like [`IndexedQueue::push_back`], for an event that is filled where it lies before the next search.
    #[inline(always)]
    pub fn push_with(&mut self, make: impl FnOnce() -> T) -> &mut T {
        push_in_place(&mut self.events, make)
    }

    #[inline]
    pub fn clear(&mut self) {
        *self.index.get_mut() = None;
        self.events.clear();
    }

    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        if let Some(index) = self.index.get_mut() {
            index.ranges.pop();
        }
        self.events.pop_front()
    }

    /// The index has to be made afresh after this.
    pub fn remove(&mut self, place: usize) -> Option<T> {
        *self.index.get_mut() = None;
        self.events.remove(place)
    }

    /// An event, for changing anything but what it is measured by.
    #[inline]
    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        self.events.get_mut(place)
    }

    /// Those of `places` whose events may match. The others miss a [bound](super::Bounds).
    ///
    /// `bounded` is asked only if the places are many. If the condition has bounds, it gives the measures of the event
    /// in hand, and the way to measure one of the queue, which must be the same at every call.
    #[inline]
    pub fn candidates<F: Fn(&T) -> Measures>(
        &self,
        places: Range<usize>,
        seek: Seek,
        bounded: impl FnOnce() -> Option<(Measures, F)>,
    ) -> Candidates<'_, T, F> {
        let bounded = if places.len() > MOST_SCANNED { bounded() } else { None };
        // Where matches are common, trying the events in turn finds one sooner than the index lists them all.
        let tries = match seek {
            _ if bounded.is_none() => usize::MAX,
            Seek::All => 0,
            Seek::Oldest | Seek::Newest => self.last_found().max(FEWEST_TRIED),
        };
        Candidates { queue: self, places, seek, tries, bounded, unsearched: usize::MAX, found: Found::new() }
    }

    fn last_found(&self) -> usize {
        let index = self.index.take();
        let found = index.as_ref().map_or(0, |index| index.last_found);
        self.index.set(index);
        found
    }

    /// Searches the stretches before `end`, and moves it to the first that was searched. A search for the newest stops
    /// at the first stretch that has a match, since the older ones are larger.
    #[inline(never)]
    fn search(&self, seek: Seek, end: &mut usize, sought: &[f64], measure: impl Fn(&T) -> Measures) -> Found {
        let new_index = || Box::new(Index { ranges: RangeIndex::new(sought.len()), last_found: 0 });
        let mut index = self.index.take().unwrap_or_else(new_index);
        for event in self.events.range(index.ranges.events()..) {
            index.ranges.push(&measure(event));
        }
        *end = index.ranges.stretches().end.min(*end);
        let mut found = Found::new();
        while found.is_empty() && *end > 0 {
            let start = if seek == Seek::Newest { *end - 1 } else { 0 };
            found = index.ranges.search(start..std::mem::replace(end, start), sought);
        }
        index.last_found = found.len();
        self.index.set(Some(index));
        found
    }
}

/// The places that [`IndexedQueue::candidates`] gives.
pub struct Candidates<'q, T, F> {
    queue: &'q IndexedQueue<T>,
    /// The places that have been neither tried nor searched.
    places: Range<usize>,
    seek: Seek,
    tries: usize,
    bounded: Option<(Measures, F)>,
    /// The index has yet to be searched up to this stretch.
    unsearched: usize,
    /// What the search found and has yet to give, with the next one last.
    found: Found,
}

impl<T, F: Fn(&T) -> Measures> Iterator for Candidates<'_, T, F> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        if self.tries > 0 {
            self.tries -= 1;
            return if self.seek == Seek::Newest { self.places.next_back() } else { self.places.next() };
        }
        while self.found.is_empty()
            && self.unsearched > 0
            && let Some((sought, measure)) = &self.bounded
        {
            self.found = self.queue.search(self.seek, &mut self.unsearched, sought, measure);
            self.found.retain(|place| self.places.contains(&(*place as usize)));
            if self.seek != Seek::Newest {
                self.found.reverse();
            }
        }
        self.found.pop().map(|place| place as usize)
    }
}

impl<T> From<VecDeque<T>> for IndexedQueue<T> {
    fn from(events: VecDeque<T>) -> Self {
        IndexedQueue { events, index: Cell::new(None) }
    }
}

impl<T> Default for IndexedQueue<T> {
    fn default() -> Self {
        VecDeque::new().into()
    }
}

impl<T: Clone> Clone for IndexedQueue<T> {
    fn clone(&self) -> Self {
        self.events.clone().into()
    }
}

impl<T: fmt::Debug> fmt::Debug for IndexedQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.events.fmt(f)
    }
}

impl<T> Deref for IndexedQueue<T> {
    type Target = VecDeque<T>;

    #[inline]
    fn deref(&self) -> &VecDeque<T> {
        &self.events
    }
}
