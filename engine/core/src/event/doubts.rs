//! What is uncertain about a batch's events. A batch of certain events holds none of it.

use std::{ops::Range, sync::Arc};

use arrow_buffer::ScalarBuffer;

use super::{Batch, Key};
use crate::{
    chance::{Chance, Doubt, Noises, Probability, Subject, Variable},
    pool::prefetch,
};

#[derive(Clone, Debug)]
pub enum Doubts {
    /// The probabilities of independent source events, whose keys name their variables.
    Independent(ScalarBuffer<f64>),
    /// A doubt for each event. The batch's first event has the doubt at this index.
    Each(Arc<Vec<Doubt>>, usize),
}

impl Doubts {
    pub fn slice(&self, rows: Range<usize>) -> Doubts {
        match self {
            Doubts::Independent(each) => Doubts::Independent(each.slice(rows.start, rows.len())),
            Doubts::Each(each, first) => Doubts::Each(each.clone(), first + rows.start),
        }
    }

    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Doubts {
        match self {
            Doubts::Independent(each) => Doubts::Independent(rows.map(|row| each[row]).collect()),
            Doubts::Each(each, first) => Doubts::Each(Arc::new(rows.map(|row| each[first + row].clone()).collect()), 0),
        }
    }
}

impl Key {
    /// The variable about `subject` that belongs to the source event with this key.
    #[inline]
    pub fn variable(self, subject: Subject) -> Variable {
        Variable::new(self.time, self.tie(), subject)
    }
}

#[doc(hidden)]
impl Batch {
    #[inline]
    pub fn has_doubts(&self) -> bool {
        self.doubts.is_some()
    }

    /// The chance that the event in `row` happened.
    #[inline]
    pub fn chance(&self, row: usize) -> Chance {
        match &self.doubts {
            None => Chance::CERTAIN,
            Some(Doubts::Independent(each)) => {
                Chance::of(self.keys()[row].variable(Subject::Occurrence), 0.0, each[row])
            }
            Some(Doubts::Each(each, first)) => each[first + row].chance.clone(),
        }
    }

    /// Prefetches the chances of these rows into the processor's cache.
    #[inline]
    pub fn prefetch_chances(&self, rows: impl Iterator<Item = usize>) {
        match &self.doubts {
            None => {}
            Some(Doubts::Independent(each)) => rows.for_each(|row| prefetch(&each[row])),
            Some(Doubts::Each(each, first)) => rows.for_each(|row| prefetch(&each[first + row])),
        }
    }

    #[inline]
    pub fn noises(&self, row: usize) -> &Noises {
        match &self.doubts {
            Some(Doubts::Each(each, first)) => &each[first + row].noises,
            _ => Noises::none(),
        }
    }

    #[inline]
    pub fn doubt(&self, row: usize) -> Doubt {
        Doubt { chance: self.chance(row), noises: self.noises(row).clone() }
    }

    /// The event's probability, for display. It is `None` on a port whose events are all certain to have happened.
    pub fn probability(&self, row: usize) -> Option<Probability> {
        self.schema().uncertainty.of_occurrence.then(|| (&self.chance(row)).into())
    }

    /// The same source events, independent and with these probabilities.
    pub fn with_probabilities(mut self, probabilities: ScalarBuffer<f64>) -> Batch {
        debug_assert_eq!(probabilities.len(), self.len());
        self.doubts = Some(Doubts::Independent(probabilities));
        self
    }

    pub fn with_doubts(mut self, doubts: Vec<Doubt>) -> Batch {
        debug_assert_eq!(doubts.len(), self.len());
        self.doubts = Some(Doubts::Each(Arc::new(doubts), 0));
        self
    }

    /// The same events, treated as certain to have happened and as free of noise.
    pub fn without_doubts(mut self) -> Batch {
        self.doubts = None;
        self
    }

    /// The same events, with the noise of only those fields that `stays` accepts.
    pub fn with_noise_of(self, stays: impl Fn(&str) -> bool) -> Batch {
        if (0..self.len()).all(|row| self.noises(row).is_empty()) {
            return self;
        }
        let doubt = |row| Doubt { chance: self.chance(row), noises: self.noises(row).kept(&stays).collect() };
        let doubts = (0..self.len()).map(doubt).collect();
        self.with_doubts(doubts)
    }
}
