//! The events that a `correlate` rule keeps for its triggers to find.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_core::event::GroupKey;
use weir_node::state::{Queue, State, Table, Tables};

use super::plan::Kept;
use crate::version1;

/// A store for each party after the trigger.
#[derive(Serialize, Deserialize)]
pub struct Stores(pub Vec<Store>);

/// The events that one party may still use.
#[derive(Default, Serialize, Deserialize)]
pub struct Store {
    /// By the `by` fields and the own side of each equality, in order of arrival.
    pub events: Table<VecDeque<Kept>>,
    /// Each event's key, at the time when the event grows too old. Consumed events stay listed.
    pub expiries: Queue<GroupKey>,
    /// How many events there are under all keys.
    pub held: u64,
}

impl Store {
    /// Lets `remove` take events of one key, and forgets the key if none is left.
    pub fn retire(&mut self, key: &[u8], remove: impl FnOnce(&mut VecDeque<Kept>)) {
        let Some(events) = self.events.get_mut(key) else { return };
        let before = events.len();
        remove(events);
        self.held -= (before - events.len()) as u64;
        if events.is_empty() {
            self.events.remove(key);
        }
    }
}

impl State for Stores {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        for store in &mut self.0 {
            tables.add("events", &mut store.events);
            tables.add("deadlines", &mut store.expiries);
        }
    }

    fn entries(&self) -> u64 {
        self.0.iter().map(|store| store.held).sum()
    }

    fn migrate(version: u32, stored: &[u8]) -> Option<Stores> {
        (version == 1).then(|| version1::correlate(stored))?
    }
}
