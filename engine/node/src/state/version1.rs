//! Reads state of version 1, in which every table stood whole among the other fields of its state.
//!
//! A table was its keys and values, and a queue was [`Timers`](super::Timers). Their `Deserialize` implementations ask
//! here which form to expect, because serde cannot pass that down through the fields around them.

use std::cell::Cell;

use serde::de::DeserializeOwned;

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// Reads a state of version 1 whose fields are still the same, or a copy of the fields that it had.
pub fn read<T: DeserializeOwned>(stored: &[u8]) -> Option<T> {
    struct Reading;

    impl Drop for Reading {
        fn drop(&mut self) {
            IS_READING.set(false);
        }
    }

    IS_READING.set(true);
    let _reading = Reading;
    postcard::from_bytes(stored).ok()
}

pub(super) fn is_being_read() -> bool {
    IS_READING.get()
}

/// For `#[serde(deserialize_with)]` on a field that version 1 didn't have.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    if is_being_read() { Ok(T::default()) } else { T::deserialize(deserializer) }
}
