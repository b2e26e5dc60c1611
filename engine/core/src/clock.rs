//! The system clock. Only code that deals with the outside reads it: no operator's result may depend on it.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::event::Micros;

/// The time now, in microseconds since 1970. A clock that is set earlier than that reads 0.
pub fn wall_clock() -> Micros {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as Micros)
}
