//! The independent choices that make a possible world.

use serde::{Deserialize, Serialize};

/// A number drawn evenly from 0 to 1. Variables are ordered by when they arose, which keeps diagrams narrow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// With `tie`, the order key of the event that introduced the variable.
    pub time: i64,
    pub tie: u64,
    pub subject: Subject,
    /// The number of the reading, if the variable is part of a Markov chain. The other fields then identify the chain's
    /// first reading.
    pub(super) place: u32,
}

/// What a variable decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// Whether the event happened.
    Occurrence,
    /// The variable decides which of a group of mutually exclusive events happened. It belongs to the group's first
    /// event.
    Alternatives,
    /// Whether a reading of a Markov chain happened.
    Chain,
    /// The variable is the error in the event's time.
    Time,
    /// The error in a field, by its place in the source's schema.
    Field(u16),
    /// Whether a match means what its rule says. Its `tie` is a hash.
    Confidence,
}

impl Variable {
    #[inline]
    pub fn new(time: i64, tie: u64, subject: Subject) -> Variable {
        Variable { time, tie, subject, place: 0 }
    }

    /// Variables are independent unless they have the same origin.
    #[inline]
    pub(super) fn origin(self) -> Variable {
        Variable { place: 0, ..self }
    }

    /// The seed of this variable's values in the sampled worlds. It is the same on every machine.
    pub(super) fn seed(self) -> u64 {
        let subject = match self.subject {
            Subject::Occurrence => 0,
            Subject::Alternatives => 1,
            Subject::Chain => 2,
            Subject::Time => 3,
            Subject::Confidence => 4,
            Subject::Field(index) => 5 + u64::from(index),
        };
        let parts = [self.time as u64, self.tie, subject << 32 | u64::from(self.place)];
        xxhash_rust::xxh3::xxh3_64(parts.map(u64::to_le_bytes).as_flattened())
    }
}
