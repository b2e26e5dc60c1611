//! The tables in which operators keep their state, so that the runtime can save it and move it to disk.
//!
//! An operator works on decoded values in memory. A checkpoint encodes only those that have changed since the last
//! one, and adds them to the table's [`Records`] as immutable segments. Checkpoints share their segments with the
//! table and with each other, so a snapshot copies nothing and a restore decodes a key only when an event needs it.
//! When memory runs short, the segments move to disk and the decoded values are dropped. No result shows any of this.

mod changes;
mod expiring;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod file;
#[doc(hidden)]
pub mod inline;
mod pages;
mod queue;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod records;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod segment;
mod short_key;
mod table;
#[cfg(test)]
mod tests;
#[allow(missing_docs, reason = "only Weir's own crates use it")]
mod timers;
pub mod version1;

use serde::{Serialize, de::DeserializeOwned};

pub use self::{expiring::ExpiringTable, queue::Queue, table::Table, timers::Timers};
#[doc(hidden)]
pub use self::{
    file::{SegmentFile, SegmentWriter, Spill},
    records::Records,
    segment::Segment,
};

/// What an operator remembers for one key group.
///
/// Whatever grows with the input belongs in a [`Table`], an [`ExpiringTable`] or a [`Queue`], which
/// [`State::tables`] must declare. Every other field is written whole at each checkpoint, and stays in memory.
pub trait State: Send + Serialize + DeserializeOwned + 'static {
    /// The version of what is stored: the serde form of this type, and of the values in its tables.
    const VERSION: u32 = 2;

    /// Declares each table, always in the same order.
    fn tables(&mut self, tables: &mut Tables<'_>);

    /// How many things it holds: keys, open windows, buffered events or partial matches. It must be cheap.
    fn entries(&self) -> u64;

    /// Whether no timer that is still set can give a result. A run whose input has ended waits only for those that can.
    fn is_settled(&self) -> bool {
        false
    }

    /// Reads the state from what an earlier [`State::VERSION`] stored. `None` if that cannot be done.
    fn migrate(version: u32, stored: &[u8]) -> Option<Self> {
        (version == 1).then(|| version1::read(stored))?
    }
}

/// Takes the tables that a [`State`] declares.
pub struct Tables<'a>(&'a mut dyn FnMut(&str, &mut dyn AnyTable));

impl<'a> Tables<'a> {
    #[doc(hidden)]
    pub fn new(visit: &'a mut dyn FnMut(&str, &mut dyn AnyTable)) -> Self {
        Tables(visit)
    }

    /// Declares a table under the name that `weir state` shows.
    pub fn add(&mut self, name: &str, table: &mut impl Declare) {
        table.declare(name, self);
    }
}

/// A [`Table`], an [`ExpiringTable`] or a [`Queue`].
pub trait Declare {
    #[doc(hidden)]
    fn declare(&mut self, name: &str, tables: &mut Tables<'_>);
}

impl<T: AnyTable> Declare for T {
    fn declare(&mut self, name: &str, tables: &mut Tables<'_>) {
        (tables.0)(name, self);
    }
}

/// A value that a table can hold.
pub trait Stored: Send + Serialize + DeserializeOwned + 'static {}

impl<T: Send + Serialize + DeserializeOwned + 'static> Stored for T {}

/// What the runtime does with a table, whatever it holds.
#[doc(hidden)]
pub trait AnyTable {
    /// How many keys or items it has, wherever they are.
    fn rows(&self) -> u64;
    /// How many rows it holds decoded in memory, removals included.
    fn decoded_rows(&self) -> u64;
    /// Brings the records up to date.
    fn flush(&mut self);
    /// Drops the decoded rows. The records must be up to date.
    fn drop_decoded(&mut self);
    fn records(&mut self) -> &mut Records;
}

/// For an operator that remembers nothing.
impl State for () {
    fn tables(&mut self, _: &mut Tables<'_>) {}

    fn entries(&self) -> u64 {
        0
    }
}

impl<V: Stored> State for Table<V> {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("keys", self);
    }

    fn entries(&self) -> u64 {
        self.len()
    }
}

impl<V: Stored> State for ExpiringTable<V> {
    fn tables(&mut self, tables: &mut Tables<'_>) {
        tables.add("keys", self);
    }

    fn entries(&self) -> u64 {
        self.len()
    }
}
