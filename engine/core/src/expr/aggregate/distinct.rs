//! The values of an aggregate that takes each only once.

use std::sync::Mutex;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Accumulator;
use crate::{
    event::{GroupKey, Value},
    pool::lock,
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Distinct {
    /// In the order of first appearance.
    seen: IndexMap<GroupKey, Value<'static>, foldhash::fast::RandomState>,
    /// How many values there were when it was last read, and their summary, which the next reading goes on from.
    #[serde(skip)]
    folded: Mutex<Option<Box<(usize, Accumulator)>>>,
}

impl Distinct {
    pub fn add(&mut self, value: &Value<'_>) {
        self.seen.entry(GroupKey::of([value.borrowed()])).or_insert_with(|| value.clone().into_owned());
    }

    pub fn values(&self) -> impl Iterator<Item = &Value<'static>> {
        self.seen.values()
    }

    /// Lets `read` see the summary of the values. `empty` is the same at every call.
    pub fn read_folded<T>(&self, empty: &Accumulator, read: impl FnOnce(&Accumulator) -> T) -> T {
        let mut folded = lock(&self.folded);
        let (count, summary) = &mut **folded.get_or_insert_with(|| Box::new((0, empty.clone())));
        self.seen[*count..].values().for_each(|value| summary.add(value));
        *count = self.seen.len();
        read(summary)
    }
}

impl Clone for Distinct {
    fn clone(&self) -> Distinct {
        Distinct { seen: self.seen.clone(), folded: Mutex::default() }
    }
}
