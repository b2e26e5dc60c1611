//! For `#[serde(with)]` on a value that has tables of its own and is itself held in a table.
//!
//! Such tables are never declared, so each is written whole where it stands.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_on() -> bool {
    IS_ON.get()
}

fn while_on<T>(work: impl FnOnce() -> T) -> T {
    struct Before(bool);

    impl Drop for Before {
        fn drop(&mut self) {
            IS_ON.set(self.0);
        }
    }

    let _before = Before(IS_ON.replace(true));
    work()
}

/// Writes a value with all that its tables hold.
pub fn serialize<T: Serialize, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    while_on(|| value.serialize(serializer))
}

/// Reads what [`serialize`] wrote.
pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    while_on(|| T::deserialize(deserializer))
}
