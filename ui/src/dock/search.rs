//! A search of the events on a port: among those that a table holds, or among all, by replaying.

use std::sync::Weak;

use serde_json::{Map, Value};
use weir_engine::{Event, Schema, Session};

use crate::{
    graph::Outlet,
    widgets::grid::rows::{Rows, Sort},
};

/// A table shows at most this many of the events that a replay finds.
pub const MOST_FOUND: usize = 10_000;

/// What a replay found.
#[derive(Default)]
pub struct Found {
    /// The first of them, in the order asked for.
    pub events: Vec<Event>,
    pub count: u64,
    /// How many events were looked at.
    pub searched: u64,
}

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

    /// Searches and sorts all events up to where the session stands. It gives up once `asker` is gone.
    pub fn replay(
        &self,
        session: &Session,
        outlet: &Outlet,
        sort: Option<&Sort>,
        asker: &Weak<()>,
    ) -> Result<Found, String> {
        let mut found = Found::default();
        let trim = |events: &mut Vec<Event>| {
            let first = Rows::of(events).sort(sort).shown.into_iter().take(MOST_FOUND);
            *events = first.map(|row| events[row].clone()).collect();
        };
        let look = |events: Vec<Event>| {
            let rows = self.among(&events).shown;
            found.searched += events.len() as u64;
            found.count += rows.len() as u64;
            if sort.is_some() || found.events.len() < MOST_FOUND {
                found.events.extend(rows.into_iter().map(|row| events[row].clone()));
            }
            if found.events.len() > 5 * MOST_FOUND {
                trim(&mut found.events);
            }
            asker.strong_count() == 0
        };
        session.read_through(&outlet.node, &outlet.port, look).map_err(|error| error.to_string())?;
        trim(&mut found.events);
        Ok(found)
    }
}
