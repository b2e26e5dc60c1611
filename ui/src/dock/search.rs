//! A search of the events on a port: among those that a table holds, or among all, by replaying.

use std::sync::Weak;

use serde_json::{Map, Value};
use weir_engine::{Event, Schema, Session};

use crate::{graph::Outlet, widgets::grid::rows::Rows};

/// A replay ends when it has found this many.
pub const MOST_FOUND: usize = 10_000;

#[derive(Clone)]
pub struct Search {
    pub text: String,
    pub schema: Schema,
    pub params: Map<String, Value>,
}

impl Search {
    pub fn among(&self, events: &[Event]) -> Rows {
        Rows::of(events).search(&self.text, &self.schema, &self.params)
    }

    /// The first that are found, up to where the session stands. It gives up once `asker` is gone.
    pub fn replay(&self, session: &Session, outlet: &Outlet, asker: &Weak<()>) -> Result<Vec<Event>, String> {
        let mut found = Vec::new();
        let look = |events: Vec<Event>| {
            found.extend(self.among(&events).shown.into_iter().map(|row| events[row].clone()));
            found.len() >= MOST_FOUND || asker.strong_count() == 0
        };
        session.read_through(&outlet.node, &outlet.port, look).map_err(|error| error.to_string())?;
        found.truncate(MOST_FOUND);
        Ok(found)
    }
}
