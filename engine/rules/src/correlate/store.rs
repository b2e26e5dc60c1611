//! The events that a `correlate` rule keeps for its triggers to find.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use weir_core::{event::GroupKey, expr::IndexedQueue};
use weir_node::state::{Queue, State, Table, Tables};

use super::{plan::Kept, sliding::Sliding};
use crate::version1;

/// A store for each party after the trigger.
#[derive(Serialize, Deserialize)]
pub struct Stores(pub Vec<Store>);

/// The events that one party may still use.
#[derive(Default, Serialize, Deserialize)]
pub struct Store {
    /// By the `by` fields and the own side of each equality, in order of arrival.
    pub events: Table<Filed>,
    /// Each event's key, at the time when the event grows too old. Consumed events stay listed.
    pub expiries: Queue<GroupKey>,
    /// How many events there are under all keys.
    pub held: u64,
}

/// The events of one key. It is stored as a plain list.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Filed {
    pub events: IndexedQueue<Kept>,
    /// Their aggregates as the last trigger read them, if there were many.
    #[serde(skip)]
    pub(super) sliding: Cell<Option<Box<Sliding>>>,
}

impl Filed {
    pub fn with_room_for_one() -> Filed {
        Filed { events: IndexedQueue::with_capacity(1), sliding: Cell::default() }
    }
}

impl Clone for Filed {
    fn clone(&self) -> Filed {
        Filed { events: self.events.clone(), sliding: Cell::default() }
    }
}

impl Store {
    /// Lets `remove` take events of one key, and forgets the key if none is left.
    pub fn retire(&mut self, key: &[u8], remove: impl FnOnce(&mut IndexedQueue<Kept>)) {
        let Some(Filed { events, .. }) = self.events.get_mut(key) else { return };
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
