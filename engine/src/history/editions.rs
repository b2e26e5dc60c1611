//! Writes an edition into the history: its texts without their secrets, and copies of the files that it reads.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weir_core::{
    clock::wall_clock,
    disk::{self, private},
    event::time::format_instant,
    fault::RunError,
};
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Cause, HISTORY, KeptEdition, LogLine};
use crate::{
    export::{SpeltSecrets, without_secrets},
    journal::Epoch,
    plan::Pipeline,
    runtime::Fate,
    service::{Edit, EpochStart, copy_in},
};

/// What stands in the history for the value of a parameter that holds a secret.
const HIDDEN: &str = "hidden";

/// A pipeline's texts with no secret in them, as they cross a control socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    pub text: String,
    /// Each sub-pipeline's text, by its node.
    pub sub_pipelines: BTreeMap<String, String>,
    /// Values for parameters, beyond those that the run was started with.
    pub sets: Vec<(String, String)>,
}

/// What makes an edition one that was deployed, rather than read from the run's own file.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub sources: Sources,
    /// See [`KeptEdition::replaces`].
    pub replaces: u64,
}

/// How an edition comes to run.
#[derive(Clone, Debug)]
pub struct Arrival {
    pub cause: Cause,
    pub by: String,
    pub deployment: Option<Deployment>,
    /// For a rollback, the edition that a further one would go to.
    pub previous: Option<u64>,
    pub follows_crash: bool,
}

impl Arrival {
    pub fn new(cause: Cause, deployment: Option<Deployment>) -> Arrival {
        Arrival { cause, by: String::new(), deployment, previous: None, follows_crash: false }
    }
}

/// A hash of a pipeline's own text and those of its sub-pipelines.
pub fn texts_digest(pipeline: &Pipeline) -> u64 {
    xxh3_64(serde_json::json!([pipeline.loaded_from.text, pipeline.loaded_from.sub_pipelines]).to_string().as_bytes())
}

impl SpeltSecrets {
    pub(crate) fn are_in(&self, text: &str) -> bool {
        self.parts.iter().any(|secret| text.contains(secret))
    }

    /// Whether a parameter with this value gives a secret, or a long part of one.
    pub(crate) fn come_from(&self, value: &str) -> bool {
        const SHORTEST_PART: usize = 6;
        self.are_in(value) || value.len() >= SHORTEST_PART && self.parts.iter().any(|secret| secret.contains(value))
    }
}

/// The texts and parameters of a pipeline as the history has them.
pub(super) fn hidden_epoch(pipeline: &Pipeline, deployment: Option<&Deployment>) -> Result<Epoch, RunError> {
    let (mut text, mut sub_pipelines, secrets) = without_secrets(pipeline)?;
    // A deployed text names the variables by which the run knows its secrets, and those names must last.
    let sent = deployment.map(|deployment| &deployment.sources);
    if let Some(sent) =
        sent.filter(|sent| !sent.sub_pipelines.values().chain([&sent.text]).any(|text| secrets.are_in(text)))
    {
        text.clone_from(&sent.text);
        sub_pipelines.extend(sent.sub_pipelines.clone());
    }
    let mut params = pipeline.options.params.clone();
    params.iter_mut().filter(|(_, value)| secrets.come_from(value)).for_each(|(_, value)| HIDDEN.clone_into(value));
    Ok(Epoch { pipeline: text, sub_pipelines, params, ..Epoch::default() })
}

impl KeptEdition {
    pub(super) fn has_texts_of(&self, epoch: &Epoch) -> bool {
        (&self.epoch.pipeline, &self.epoch.sub_pipelines, &self.epoch.params)
            == (&epoch.pipeline, &epoch.sub_pipelines, &epoch.params)
    }

    pub fn sources(&self) -> Sources {
        Sources {
            text: self.epoch.pipeline.clone(),
            sub_pipelines: self.epoch.sub_pipelines.clone(),
            sets: self.sets.clone(),
        }
    }

    /// The edition that follows `last`, so far without its files. `edit` is `None` at the very start of a run.
    pub(super) fn after(
        last: Option<&KeptEdition>,
        (pipeline, digest): (&Pipeline, u64),
        arrival: Arrival,
        edit: Option<&Edit>,
    ) -> Result<KeptEdition, RunError> {
        let mut epoch = hidden_epoch(pipeline, arrival.deployment.as_ref())?;
        let first = EpochStart::first(&*pipeline.runnable_plan()?);
        let start = edit.map_or(first, |edit| edit.record.clone());
        epoch.ranks = start.ranks;
        epoch.edit = start.edit;
        let nodes = || edit.into_iter().flat_map(|edit| edit.carried.by_id());
        let kept = nodes().filter(|(_, node)| node.fate == Fate::Kept);
        let rebuilt = nodes().filter(|(_, node)| matches!(node.fate, Fate::Rebuilt | Fate::RebuiltSince(_)));
        let now = wall_clock();
        Ok(KeptEdition {
            log: LogLine {
                edition: last.map_or(1, |last| last.log.edition + 1),
                at: format_instant(now - now % 1_000_000),
                cause: arrival.cause,
                by: arrival.by,
                remarks: edit.map(Edit::summary).unwrap_or_default().trim_start_matches("; ").to_owned(),
            },
            previous: match last {
                _ if arrival.cause == Cause::Rollback => arrival.previous,
                Some(last) if last.has_texts_of(&epoch) => last.previous,
                last => last.map(|last| last.log.edition),
            },
            copies: Vec::new(),
            originals: Vec::new(),
            after: start.after,
            follows_crash: arrival.follows_crash,
            predecessors: kept.filter_map(|(id, node)| Some((id.to_owned(), node.predecessor.clone()?))).collect(),
            rebuilt: rebuilt.map(|(id, _)| id.to_owned()).collect(),
            digest,
            replaces: arrival.deployment.as_ref().map(|deployment| deployment.replaces),
            sets: arrival.deployment.map(|deployment| deployment.sources.sets).unwrap_or_default(),
            epoch,
        })
    }

    /// Copies the files and tables that the pipeline has read, as far as they fit in `room` bytes. Any other is named
    /// where it is.
    pub(super) fn copy_inputs(&mut self, pipeline: &Pipeline, state: &Path, mut room: u64) {
        let folder = state.join(HISTORY);
        let inside = |path: &Path| path.strip_prefix(&folder).unwrap_or(path).to_owned();
        let length = |path: &Path| path.metadata().map_or(0, |file| file.len());
        for node in pipeline.plan.iter().flat_map(|plan| &plan.nodes) {
            if let Some(table) =
                pipeline.loaded_from.stand_ins.get(&node.id).and_then(|stand_in| stand_in.table.as_ref())
            {
                // A table is named after its content.
                let copy = folder.join("tables").join(table.file_name().unwrap_or_default());
                let make = || {
                    private::create_folder(disk::folder_of(&copy))
                        .and_then(|()| std::fs::hard_link(table, &copy).or_else(|_| private::copy(table, &copy)))
                };
                if copy.is_file() || make().is_ok() {
                    self.epoch.tables.insert(node.id.clone(), inside(&copy));
                    self.copies.push(inside(&copy));
                }
            }
            let Some((location, files)) = &node.reads else { continue };
            let bytes: u64 = files.iter().map(|file| length(file)).sum();
            // The input of a finite run stays where it is, and can be read again.
            let is_wanted = bytes <= room && (pipeline.is_live() || node.source().is_none());
            let copy = || copy_in(&folder.join("files"), location, files, &pipeline.portion_of(&location.path)).ok();
            let place = match is_wanted.then(copy).flatten().map(|copy| inside(&copy)) {
                Some(copy) => {
                    room -= bytes;
                    let own: PathBuf = copy.iter().take(2).collect();
                    self.copies.extend(files_in(&folder.join(own)).iter().map(|file| inside(file)));
                    copy
                }
                None if location.is_secret => continue,
                None => {
                    self.originals.extend(files.iter().map(|file| (disk::real(file), length(file))));
                    std::path::absolute(&location.path).unwrap_or_default()
                }
            };
            self.epoch.files.insert(node.id.clone(), (location.shown.clone(), place));
        }
    }
}

/// All files in a folder and those below it.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    disk::entries(folder)
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .collect()
}

/// Adds a line to the log of deployments, which outlasts the history.
pub fn log(state: &Path, line: &impl Serialize) -> io::Result<()> {
    let mut file = private::options().append(true).create(true).open(state.join(HISTORY).join("deployments.jsonl"))?;
    file.write_all((serde_json::to_string(line)? + "\n").as_bytes()).and_then(|()| file.sync_data())
}
