//! Reads the state of versions 1 and 2, which lacked some of today's fields and were otherwise the same.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use weir_node::state::version1;

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

pub fn migrate<T: DeserializeOwned>(version: u32, stored: &[u8]) -> Option<T> {
    IS_READING.set(true);
    let state = match version {
        1 => version1::read(stored),
        2 => postcard::from_bytes(stored).ok(),
        _ => None,
    };
    IS_READING.set(false);
    state
}

/// For `#[serde(deserialize_with)]` on a field that came with version 3. It must not be in a table's value.
pub fn since_version3<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    if IS_READING.get() { Ok(T::default()) } else { T::deserialize(from) }
}
