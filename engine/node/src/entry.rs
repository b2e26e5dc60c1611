//! A live source's journal, as the source reads it. Its events are a function of these entries alone.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{event::Micros, fault::RunError};

use super::{Connector, Delivery};

/// What a run needs in order to keep a live source's journal.
#[derive(Clone)]
pub struct Edge {
    pub connector: Arc<dyn Connector>,
    /// After this much silence, time moves on with the clock. `None` if it never does.
    pub idle: Option<Micros>,
    pub shed: Shed,
    /// Whether the settings name a field with the event time.
    pub has_time_field: bool,
}

/// What a source drops when the run cannot keep up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shed {
    /// Nothing: the sender is made to wait.
    #[default]
    Nothing,
    Newest,
    Oldest,
    /// Drops this share of the records, spread evenly.
    Share(f64),
}

/// One entry of a journal. Recordings store these, so a new variant must go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Records {
        arrived: Micros,
        delivery: Delivery,
    },
    /// Nothing has come for a while.
    Silence {
        now: Micros,
        /// How much more time has passed beyond `idle`.
        length: Micros,
        /// How far the live sources that share its clock have come, less `idle`.
        others: Option<Micros>,
    },
    /// Time waits for these lanes.
    Awaiting(Vec<String>),
    /// Records were dropped, and these lanes go on after them.
    Shed {
        records: u64,
        cursors: BTreeMap<String, Vec<u8>>,
    },
    End,
    /// The connector has begun or ceased to listen. Journals of format 1 have none, and were read with a `late` port.
    Listening {
        now: Micros,
        is_up: bool,
    },
    /// The arrival clock has moved, which ends the waits that have a limit.
    Tick {
        now: Micros,
        /// How far the live sources that share its clock have come.
        others: Option<Micros>,
    },
    /// The run was stopped and will never be resumed, so what is held back goes out.
    Stop,
}

pub trait Entries: Send + Sync {
    /// The next entry, or `None` if it has not been written yet.
    fn next(&self) -> Result<Option<Arc<Entry>>, RunError>;

    /// Tells the user of something that doesn't stop the run.
    fn warn(&self, message: String);
}

impl Entry {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let text = match self {
            Entry::Records { delivery: Delivery { records, .. }, .. } => {
                records.json_lines.len() + records.unreadable.iter().map(|record| record.raw.len()).sum::<usize>()
            }
            _ => 0,
        };
        text + size_of::<Entry>()
    }
}
