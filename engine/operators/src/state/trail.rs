//! What a `lag` remembers of one key.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use weir_core::event::{EventRef, Value};

pub type Lagged = (Value<'static>, EventRef);

/// A value for each of the latest events. One is the usual number, and takes no memory of its own.
#[derive(Clone, Default)]
pub struct Trail {
    ring: SmallVec<[Lagged; 1]>,
    oldest: usize,
}

impl Trail {
    /// The value of `distance` events ago, if there have been so many.
    #[inline]
    pub fn back_by(&self, distance: usize) -> Option<&Lagged> {
        self.ring.get(self.oldest).filter(|_| self.ring.len() == distance)
    }

    /// Gives the place for the newest event's value, and forgets any that is further back than `distance`.
    #[inline]
    pub fn push(&mut self, distance: usize, event: EventRef) -> &mut Value<'static> {
        let place = if self.ring.len() < distance {
            self.ring.push((Value::Null, event));
            self.ring.len() - 1
        } else {
            let next = if self.oldest + 1 == distance { 0 } else { self.oldest + 1 };
            std::mem::replace(&mut self.oldest, next)
        };
        let (value, own_event) = &mut self.ring[place];
        *own_event = event;
        value
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Lagged> {
        self.ring[self.oldest..].iter().chain(&self.ring[..self.oldest])
    }
}

impl Serialize for Trail {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.oldest_first())
    }
}

impl<'de> Deserialize<'de> for Trail {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Trail, D::Error> {
        Ok(Trail { ring: SmallVec::deserialize(deserializer)?, oldest: 0 })
    }
}
