//! What goes into a checkpoint on disk.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weir_core::fault::RunError;
use weir_io::sinks::salvage_rows;
use weir_node::SinkFolder;

use super::{
    StateFolder,
    identity::{Digests, Inputs},
    notices::Notices,
    version1,
};
use crate::{
    journal::Journal,
    plan::{Pipeline, Plan},
    runtime::{Checkpoint, InputHistory, Saved, SavedSink},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Sinks may have written more since.
    Running,
    Stopped,
    Finished,
}

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub phase: Phase,
    pub about: About,
    pub sinks: BTreeMap<String, SavedSink>,
    pub nodes: Saved,
    pub history: InputHistory,
}

impl Stored {
    /// Reads the body of a checkpoint in this version of the format.
    pub fn decode(version: u32, body: &[u8]) -> postcard::Result<Stored> {
        if version < 3 { version1::decode(body) } else { postcard::from_bytes(body) }
    }
}

/// What stays the same for as long as the pipeline does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct About {
    pub digest: u64,
    /// As `digest`, but the same after a rename or a change of spelling. Formats 1 and 2 have none.
    pub meaning: Option<u64>,
    pub inputs: Inputs,
    /// By lookup: its fingerprint, and the name of the file with its database's answer.
    pub tables: BTreeMap<String, (u64, String)>,
    /// How many pipelines the recording has had; 0 without one.
    pub epochs: usize,
}

impl About {
    pub fn of(pipeline: &Pipeline, epochs: usize) -> Result<About, RunError> {
        let plan = pipeline.runnable_plan()?;
        let tables = plan.nodes.iter().filter_map(|node| {
            let name = pipeline.loaded_from.stand_ins.get(&node.id)?.table.as_ref()?.file_name()?;
            Some((node.id.clone(), (node.fingerprint, name.to_string_lossy().into_owned())))
        });
        let Digests { as_written, meaning } = Digests::of(pipeline);
        Ok(About {
            digest: as_written,
            meaning: Some(meaning),
            inputs: Inputs::of(&plan),
            tables: tables.collect(),
            epochs,
        })
    }

    /// Whether the two pipelines turn the same input into the same events, whatever their nodes are called.
    pub fn does_the_same_as(&self, other: &About) -> bool {
        self.digest == other.digest || self.meaning.is_some() && self.meaning == other.meaning
    }

    /// The pipeline with the tables that it had, where it asks the same of the database.
    pub fn with_its_tables(&self, pipeline: &Pipeline, folder: &Path) -> Pipeline {
        let mut loaded_from = (*pipeline.loaded_from).clone();
        for node in pipeline.plan.iter().flat_map(|plan| &plan.nodes) {
            let same = self.tables.get(&node.id).filter(|(fingerprint, _)| *fingerprint == node.fingerprint);
            if let Some(table) = same.map(|(_, name)| folder.join(name)).filter(|table| table.is_file()) {
                loaded_from.stand_ins.entry(node.id.clone()).or_default().table = Some(table);
            }
        }
        if self.tables.is_empty() { pipeline.clone() } else { Pipeline::of(loaded_from) }
    }

    /// Deletes the tables that `before` had and this doesn't.
    pub fn delete_tables_of(&self, before: &About, folder: &Path) {
        let is_needed = |name: &String| self.tables.values().any(|(_, needed)| needed == name);
        let spent: Vec<PathBuf> =
            before.tables.values().filter(|(_, name)| !is_needed(name)).map(|(_, name)| folder.join(name)).collect();
        // One that stays only takes room.
        spent.iter().for_each(|table| _ = fs::remove_file(table));
    }
}

/// Makes the journals fit to go on from the checkpoint. True if damage has cost entries that it had yet to take in.
pub fn repair_journals(
    checkpoint: &Checkpoint,
    journals: &Path,
    folder: &StateFolder,
    notices: &mut Notices,
) -> Result<bool, RunError> {
    let mut changes_events = false;
    for (rank, needed) in checkpoint.journal_needs() {
        let missing = || io::Error::other(format!("that of source {rank} is missing from {}", journals.display()));
        let journal = Journal::find(journals, rank).ok_or_else(missing);
        let damage =
            journal.and_then(|journal| journal.repair(needed, folder.is_of_first_format())).map_err(|error| {
                let state = folder.path().display();
                RunError::new(format!(
                    "cannot go on with a journal: {error}; restore it, or remove {state} to start again"
                ))
            })?;
        if let Some(damage) = damage {
            changes_events |= damage.changes_events;
            notices.warn(damage.story);
        }
    }
    Ok(changes_events)
}

/// Saves the rows of Parquet parts that were open at a crash, and whose sinks the pipeline no longer has.
pub fn salvage_removed_sinks<'a>(
    sinks: impl Iterator<Item = (&'a String, SinkFolder)>,
    notices: &mut Notices,
) -> Result<(), RunError> {
    for (id, folder) in sinks {
        let made = folder.path().map_or(Ok(Vec::new()), |folder| salvage_rows(&folder));
        for file in made.map_err(|error| RunError::io("save the rows that it left", &error).in_node(id))? {
            notices.warn(format!("`{id}` was removed while a part was open; its rows are in {}", file.display()));
        }
    }
    Ok(())
}

/// Lets the sources that have new input in each process read on after their end. False if there is none.
pub fn reopen_sources(checkpoint: &mut Checkpoint, plan: &Plan, journals: &Path) -> Result<bool, RunError> {
    let spent = checkpoint.reopen(plan);
    for (rank, entries) in &spent {
        let removed = Journal::find(journals, *rank).map_or(Ok(()), |journal| journal.remove_if_ended_at(*entries));
        removed.map_err(|error| RunError::io("remove a journal that has been read to its end", &error))?;
    }
    Ok(!spent.is_empty())
}
