//! Tells whether a pipeline, and the files that it reads, are still the ones that they were.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use weir_core::fault::RunError;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{
    plan::{Pipeline, Plan, PlanInput, PlanNode},
    runtime::{Checkpoint, Fate, Rules},
};

/// This much of the start of a data file tells it from another.
const HEAD_BYTES: u64 = 64 << 10;

/// The files of its lookup tables and models.
pub fn side_files(plan: &Plan) -> impl Iterator<Item = &PathBuf> {
    let reading = plan.nodes.iter().filter(|node| node.source().is_none());
    reading.filter_map(|node| node.reads.as_ref()).flat_map(|(_, files)| files)
}

impl Pipeline {
    /// Changes when an edit changes what it does, or a file of its sub-pipelines or lookup tables is written. Layout and
    /// comments don't count. It means nothing to another release.
    pub fn stamp(&self) -> u64 {
        let Some(plan) = &self.plan else { return 0 };
        let files = self.loaded_from.files.iter().filter(|file| Some(*file) != self.loaded_from.options.path.as_ref());
        let stamps: Vec<_> = files.chain(side_files(plan)).flat_map(|file| stamps_of(file)).collect();
        let mut digest = logic_of(plan);
        digest.update(format!("{stamps:?}").as_bytes());
        digest.digest()
    }
}

pub type Stamp = Option<(u64, Option<SystemTime>)>;

/// The size and the time of writing of a file, and of its write-ahead log if it is a database.
pub fn stamps_of(file: &Path) -> [Stamp; 2] {
    [file, &write_ahead_log(file)].map(|file| fs::metadata(file).ok().map(|found| (found.len(), found.modified().ok())))
}

fn logic_of(plan: &Plan) -> Xxh3 {
    let mut digest = Xxh3::new();
    for node in &plan.nodes {
        let wires = node.inputs.iter().map(|input| input.wires.iter().map(|wire| plan.name_of(*wire).to_string()));
        let wires: Vec<Vec<String>> = wires.map(Iterator::collect).collect();
        digest.update(serde_json::json!([node.id, node.fingerprint, wires]).to_string().as_bytes());
    }
    digest
}

/// Hashes that are the same for two pipelines that turn the same input into the same output.
#[derive(Default)]
pub struct Digests {
    /// This one also counts the nodes' ids and the spelling of their settings. Checkpoints of every format store it.
    pub as_written: u64,
    pub meaning: u64,
}

impl Digests {
    pub fn of(pipeline: &Pipeline) -> Digests {
        let Some(plan) = &pipeline.plan else { return Digests::default() };
        let mut as_written = logic_of(plan);
        let mut parts = meanings_of(plan);
        let tables = pipeline.loaded_from.stand_ins.values().filter_map(|stand_in| stand_in.table.as_ref());
        for file in side_files(plan).chain(tables).flat_map(|file| [file.clone(), write_ahead_log(file)]) {
            let contents = fs::read(file).unwrap_or_default();
            as_written.update(&contents);
            parts.push(xxh3_64(&contents));
        }
        parts.sort_unstable();
        Digests { as_written: as_written.digest(), meaning: xxh3_64(format!("{parts:?}").as_bytes()) }
    }
}

/// By node, a hash of what it does and of all that feeds it.
fn meanings_of(plan: &Plan) -> Vec<u64> {
    let mut meanings: Vec<u64> = Vec::new();
    for node in &plan.nodes {
        let feeding = |input: &PlanInput| -> Vec<(u64, usize)> {
            input.wires.iter().map(|wire| (meanings[wire.node], wire.port)).collect()
        };
        let inputs: Vec<_> = node.inputs.iter().map(|input| (&input.name, feeding(input))).collect();
        meanings.push(xxh3_64(format!("{} {} {inputs:?}", node.kind.name, node.meaning).as_bytes()));
    }
    meanings
}

/// Where SQLite may keep a database's latest changes.
fn write_ahead_log(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    path.into()
}

/// By source: its fingerprint, and the length and the start of each file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inputs(BTreeMap<String, (u64, Vec<(u64, u64)>)>);

fn head(path: &Path, length: u64) -> Option<u64> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(length.min(HEAD_BYTES)).read_to_end(&mut bytes).ok()?;
    Some(xxh3_64(&bytes))
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |found| found.len())
}

fn data_files(plan: &Plan) -> impl Iterator<Item = (&PlanNode, &[PathBuf])> {
    let sources = plan.nodes.iter().filter(|node| node.source().is_some());
    sources.filter_map(|node| Some((node, &node.reads.as_ref()?.1[..])))
}

impl Inputs {
    pub fn of(plan: &Plan) -> Inputs {
        let note = |path: &PathBuf| (length(path), head(path, length(path)).unwrap_or(0));
        let sources = data_files(plan)
            .map(|(node, files)| (node.id.clone(), (node.fingerprint, files.iter().map(note).collect())));
        Inputs(sources.collect())
    }

    /// A source can go on in a file that has grown, but not in another one.
    pub fn check(&self, checkpoint: &Checkpoint, plan: &Plan, folder: &Path) -> Result<(), RunError> {
        let carried = checkpoint.carried_to(plan, Rules::Current);
        let noted = carried.take_inherited(&mut self.0.clone());
        let goes_on =
            |node: &PlanNode| carried.by_id().any(|(id, carried)| id == node.id && carried.fate == Fate::Kept);
        for (node, files) in data_files(plan).filter(|(node, _)| goes_on(node)) {
            let Some((_, then)) = noted.get(&node.id) else { continue };
            let is_same =
                |(path, (was, hash)): (&PathBuf, &(u64, u64))| length(path) >= *was && head(path, *was) == Some(*hash);
            if files.len() != then.len() || !files.iter().zip(then).all(is_same) {
                let why = format!(
                    "its input has changed since the state was saved; remove {} to start again",
                    folder.display()
                );
                return Err(RunError::new(why).in_node(&node.id));
            }
        }
        Ok(())
    }
}
