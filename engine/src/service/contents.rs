//! What a state folder holds, for people to look at.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use indexmap::IndexMap;
use serde::Serialize;
use weir_core::{
    disk,
    event::{Micros, is_before_time},
    fault::RunError,
};

use super::{recovery::Phase, state_folder::newest_checkpoint};
use crate::runtime::{Checkpoint, Saved, SavedNode, SavedOperator, SavedState};

/// The newest checkpoint of a state folder, and the room that the folder takes.
#[derive(Debug)]
pub struct StateContents {
    /// The checkpoint's file.
    pub checkpoint: PathBuf,
    /// When that was written.
    pub saved_at: Option<SystemTime>,
    /// `running`, `stopped` or `finished`. A run that has crashed was last known to be running.
    pub phase: &'static str,
    /// The event time that the run had reached.
    pub time: Option<Micros>,
    /// Each node comes after those that feed it.
    pub nodes: Vec<NodeContents>,
    /// The bytes of each part of the folder.
    pub bytes: IndexMap<&'static str, u64>,
}

/// One node of a checkpoint.
#[derive(Debug, Serialize)]
pub struct NodeContents {
    /// Its key under `nodes:`.
    pub id: String,
    /// What its `kind:` says.
    pub kind: String,
    /// Whether it has state that can be reset.
    pub is_stateful: bool,
    /// An operator's keys, open windows, buffered events or partial matches. Unknown in a checkpoint of format 1.
    pub entries: Option<u64>,
    /// The events that a sink has yet to send.
    pub unsent: u64,
    /// The room that its state takes on disk.
    pub bytes: u64,
    /// The rows of each of its tables that has any.
    pub tables: IndexMap<String, u64>,
}

fn bytes_in(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => disk::entries(path).iter().map(|entry| bytes_in(entry)).sum(),
        found => found.map_or(0, |found| found.len()),
    }
}

impl NodeContents {
    fn of(node: &SavedNode, unsent: u64) -> NodeContents {
        let operator = match &node.state {
            SavedState::Operator(operator) => Some(operator),
            _ => None,
        };
        let mut tables = IndexMap::new();
        for table in operator.into_iter().flat_map(SavedOperator::tables).filter(|table| table.rows > 0) {
            *tables.entry(table.name.clone()).or_default() += table.rows;
        }
        let bytes = |operator: &SavedOperator| {
            operator.field_bytes() + operator.segments().map(|segment| segment.bytes()).sum::<usize>()
        };
        NodeContents {
            id: node.id.clone(),
            kind: node.kind.clone(),
            is_stateful: operator.is_some(),
            entries: operator.and_then(|operator| operator.entries),
            unsent,
            bytes: operator.map_or(0, bytes) as u64,
            tables,
        }
    }
}

fn time_reached(nodes: Saved) -> Option<Micros> {
    Some(Checkpoint(nodes).through().time).filter(|time| !is_before_time(*time) && *time < Micros::MAX)
}

impl StateContents {
    /// The event time of the newest checkpoint alone.
    pub(crate) fn time_of(folder: &Path) -> Option<Micros> {
        time_reached(newest_checkpoint(folder).ok()?.1.nodes)
    }

    /// Changes nothing, so a run may be using the folder.
    pub fn of(folder: &Path) -> Result<StateContents, RunError> {
        let (path, stored) = newest_checkpoint(folder)?;
        let unsent = |node: &SavedNode| stored.sinks.get(&node.id).map_or(0, |sink| sink.unsent_events());
        let nodes = stored.nodes.nodes.iter().map(|node| NodeContents::of(node, unsent(node))).collect();
        let is_checkpoint =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("checkpoint-"));
        let checkpoints: u64 =
            disk::entries(folder).into_iter().filter(is_checkpoint).map(|path| bytes_in(&path)).sum();
        let mut bytes = IndexMap::from([("checkpoints", checkpoints + bytes_in(&folder.join("records")))]);
        let parts = [
            ("journals", "sources"),
            ("history", "history"),
            ("sinks", "sinks"),
            ("lookups", "tables"),
            ("unhandled", "unhandled"),
        ];
        bytes.extend(parts.map(|(part, name)| (part, bytes_in(&folder.join(name)))));
        Ok(StateContents {
            saved_at: fs::metadata(&path).and_then(|file| file.modified()).ok(),
            checkpoint: path,
            phase: match stored.phase {
                Phase::Running => "running",
                Phase::Stopped => "stopped",
                Phase::Finished => "finished",
            },
            time: time_reached(stored.nodes),
            nodes,
            bytes,
        })
    }
}
