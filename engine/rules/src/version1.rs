//! Reads the state of version 1 where its layout differs by more than the tables can read by themselves.
//!
//! The structs here describe a released format, so they must never change.

use std::collections::VecDeque;

use serde::Deserialize;
use weir_core::event::{GroupKey, Micros, Moment};
use weir_node::state::{Queue, Table, version1};

use crate::correlate::{Filed, Store, Stores};

#[derive(Deserialize)]
struct CorrelateStore {
    events: Table<Filed>,
    expiries: VecDeque<(Micros, GroupKey)>,
    held: u64,
}

/// The state of a `correlate` node.
pub fn correlate(stored: &[u8]) -> Option<Stores> {
    let migrate = |old: CorrelateStore| {
        let mut expiries = Queue::default();
        for (time, key) in old.expiries {
            expiries.set(Moment::due(time), key);
        }
        Store { events: old.events, expiries, held: old.held }
    };
    let stores: Vec<CorrelateStore> = version1::read(stored)?;
    Some(Stores(stores.into_iter().map(migrate).collect()))
}
