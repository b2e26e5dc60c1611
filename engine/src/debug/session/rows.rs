//! A changing table's rows as they stand.

use weir_core::{
    event::{GroupKey, Standing, row_of_change},
    fault::RunError,
};

use super::Session;
use crate::{Event, Events};

fn apply(rows: &mut Standing<Event>, changes: impl IntoIterator<Item = Event>) {
    for change in changes {
        let (is_withdrawal, row) = row_of_change(&change.json);
        rows.change(
            GroupKey::from_bytes(row.as_bytes()),
            (!is_withdrawal).then(|| Event { json: row.into(), ..change.clone() }),
        );
    }
}

/// Each row as the event that added it, in the order in which they came.
fn listed(rows: &Standing<Event>) -> Events {
    let mut latest: Vec<Event> = rows.rows().map(|(_, row)| row.clone()).collect();
    latest.sort_by_key(|row| row.id);
    Events { total: latest.len() as u64, latest }
}

impl Events {
    /// The rows that stand after these changes, if they are all of a port's.
    #[doc(hidden)]
    pub fn standing_rows(&self) -> Option<Events> {
        (self.latest.len() as u64 == self.total).then(|| {
            let mut rows = Standing::default();
            apply(&mut rows, self.latest.iter().cloned());
            listed(&rows)
        })
    }
}

impl Session {
    /// The rows of a changing port where the session stands. It replays if there have been more changes than are kept,
    /// and gives up once `is_wanted` says so.
    pub fn standing_rows(
        &self,
        node: &str,
        port: &str,
        is_wanted: impl Fn() -> bool + Sync,
    ) -> Result<Events, RunError> {
        if let Some(rows) = self.events(node, port).standing_rows() {
            return Ok(rows);
        }
        let mut rows = Standing::default();
        self.read_through(node, port, |changes| {
            apply(&mut rows, changes);
            !is_wanted()
        })?;
        Ok(listed(&rows))
    }
}
