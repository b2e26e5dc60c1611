//! Checks an edit against the run, says what it would do, and hands it to the run.

use std::{
    collections::{BTreeMap, VecDeque},
    fs,
    sync::Arc,
    time::Duration,
};

use crossbeam::channel::{RecvTimeoutError, bounded};
use serde_json::{Value, json};
use weir_core::{
    fault::{RunError, Severity},
    pool::lock,
};
use xxhash_rust::xxh3::Xxh3;

use super::{
    Order, Running, Shared,
    protocol::{Change, Preview, Reply, Request, Wanted, hash_of},
    shadow::Shadow,
    version_of,
};
use crate::{
    debug::edits,
    export::{SpeltSecrets, without_secrets},
    history::{self, Arrival, Cause, Comparison, Deployment, History, Sources, read_edition},
    plan::Pipeline,
    runtime::Checkpoint,
    service::{About, Launch, Notice, newest_checkpoint},
    suite::Difference,
};

/// A preview and a shadow list this many of the latest differences, and count them all.
const MOST_LISTED: usize = 200;

/// By node, a hash of the tables, rules and models that it reads.
fn files_of(pipeline: &Pipeline) -> BTreeMap<String, u64> {
    let readers = pipeline
        .nodes()
        .iter()
        .filter(|node| !node.inputs.is_empty() && !node.is_sub_pipeline() && !node.outputs.is_empty());
    let hash = |files: &[std::path::PathBuf]| {
        let mut hash = Xxh3::new();
        files.iter().try_for_each(|file| fs::read(file).map(|bytes| hash.update(&bytes))).ok().map(|()| hash.digest())
    };
    readers
        .filter(|node| !node.files.read.is_empty())
        .filter_map(|node| Some((node.id.clone(), hash(&node.files.read)?)))
        .collect()
}

impl Change {
    /// To run this pipeline, which need not be runnable on this machine. Its secrets are not sent.
    pub fn to(pipeline: &Pipeline) -> Result<Change, RunError> {
        let (text, sub_pipelines, secrets) = without_secrets(pipeline)?;
        let mut sets = pipeline.options.params.clone();
        // An edit of a kept edition has the parameters that were set when that was deployed.
        if let Some((history, edition)) = pipeline.options.kept.as_ref().and_then(|recording| recording.kept.as_ref()) {
            sets.clone_from(&history.edition(*edition)?.sets);
        }
        sets.retain(|(_, value)| !secrets.come_from(value));
        Ok(Change(Wanted::Pipeline {
            sources: Sources { text, sub_pipelines, sets },
            secrets: secrets.values.iter().map(|(name, value)| (name.clone(), hash_of(value))).collect(),
            files: if pipeline.options.kept.is_some() { BTreeMap::new() } else { files_of(pipeline) },
        }))
    }

    /// To go back to this edition, or by default to the one before the last deployment.
    pub fn back(edition: Option<u64>) -> Change {
        Change(Wanted::Edition(edition))
    }
}

pub(super) fn keep_latest(kept: &mut VecDeque<Difference>, found: Vec<Difference>) {
    kept.extend(found);
    kept.drain(..kept.len().saturating_sub(MOST_LISTED));
}

/// An edit that the run could take.
struct Checked {
    pipeline: Pipeline,
    arrival: Arrival,
    goes_back_to: Option<u64>,
    notes: Vec<String>,
}

struct Deploying<'a> {
    shared: &'a Arc<Shared>,
    running: Running,
    launch: Launch,
    by: String,
}

fn hide(value: &mut Value, secrets: &[SpeltSecrets]) {
    match value {
        Value::String(text) => {
            for secrets in secrets {
                secrets
                    .values
                    .iter()
                    .for_each(|(name, value)| *text = text.replace(value, &format!("${{env.{name}}}")));
                secrets.parts.iter().for_each(|part| *text = text.replace(part, "…"));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::Object(members) => members.values_mut().for_each(|member| hide(member, secrets)),
        _ => {}
    }
}

/// The reply to a request that only a deploying client may make, as a line with no secret in it.
pub(super) fn reply(
    request: Request,
    by: String,
    shared: &Arc<Shared>,
    is_wanted: &(dyn Fn() -> bool + Sync),
) -> Result<String, RunError> {
    let running = lock(&shared.running).clone();
    let deploying = Deploying { launch: shared.launch.as_on_disk()?, shared, running, by };
    let secrets = [deploying.launch.secrets.clone(), without_secrets(&deploying.running.edition.pipeline)?.2];
    let reply = match request {
        Request::Preview(change) => deploying.preview(change, is_wanted),
        Request::Apply { change, over } => deploying.apply(change, over),
        Request::Shadow(change) => deploying.shadow(change),
        _ => Ok(Reply::Done),
    };
    let mut reply = json!(reply.unwrap_or_else(|error| Reply::Refused(error.to_string())));
    // Only these parts quote settings. A short secret could also be found in the names that the others are made of.
    let quoting = |edit: &mut Value| edit.get_mut("settings").into_iter().for_each(|settings| hide(settings, &secrets));
    reply.pointer_mut("/Preview/edits").and_then(Value::as_array_mut).into_iter().flatten().for_each(quoting);
    for place in ["/Refused", "/Preview/comparison/notes"] {
        reply.pointer_mut(place).into_iter().for_each(|value| hide(value, &secrets));
    }
    Ok(reply.to_string())
}

impl Deploying<'_> {
    fn check(&self, Change(wanted): Change) -> Result<Checked, RunError> {
        let state = &self.shared.state;
        let edition = |number: u64| read_edition(state, number).map_err(|_| History::forgotten(number));
        let mut arrival = Arrival { by: self.by.clone(), ..Arrival::new(Cause::Deploy, None) };
        let mut goes_back_to = None;
        let (sources, files) = match wanted {
            Wanted::Pipeline { sources, secrets, files } => {
                let is_known = |(name, hash): &(&String, &String)| {
                    // A bundle has the secret in its environment, under the same name.
                    let own = self.launch.secrets.values.get(*name).cloned().or_else(|| std::env::var(name).ok());
                    own.is_some_and(|own| hash_of(&own) == **hash)
                };
                if let Some((name, _)) = secrets.iter().find(|secret| !is_known(secret)) {
                    return Err(RunError::new(format!(
                        "the pipeline spells out a secret that the run lacks, and secrets are never sent; \
                         put it in the run's environment, and write ${{env.{name}}} in its place"
                    )));
                }
                (sources, files)
            }
            Wanted::Edition(number) => {
                let earlier = number.or(edition(self.running.number)?.previous);
                let target =
                    edition(earlier.ok_or_else(|| RunError::new("there is no earlier edition to go back to"))?)?;
                arrival.cause = Cause::Rollback;
                arrival.previous = target.previous;
                goes_back_to = Some(target.log.edition);
                (target.sources(), BTreeMap::new())
            }
        };
        let pipeline = self.launch.deployed(&sources)?;
        let errors = pipeline.problems().iter().filter(|problem| problem.severity == Severity::Error);
        let errors: Vec<String> = errors.map(|problem| problem.to_string()).collect();
        if !errors.is_empty() {
            return Err(RunError::new(format!("it cannot run there:\n{}", errors.join("\n"))));
        } else if !pipeline.is_live() {
            return Err(RunError::new("it has no live source, so it would end the run"));
        }
        [state]
            .into_iter()
            .chain(&self.shared.input_store.recording)
            .try_for_each(|folder| pipeline.check_folder(folder))?;
        if !newest_checkpoint(state)?.1.nodes.is_related_to(&*pipeline.runnable_plan()?) {
            return Err(RunError::new(
                "it has nothing in common with the pipeline that runs there, whose state would be lost",
            ));
        }
        let own_files = files_of(&pipeline);
        let differing = files.iter().filter(|(node, hash)| own_files.get(*node).is_some_and(|own| own != *hash));
        let mut notes: Vec<String> = differing
            .map(|(node, _)| {
                format!("`{node}` reads the run's own file, which differs from yours. Only pipelines are sent.")
            })
            .collect();
        notes.extend(pipeline.problems().iter().map(|warning| format!("Warning: {warning}")));
        arrival.deployment = Some(Deployment { sources, replaces: self.launch.digest });
        Ok(Checked { pipeline, arrival, goes_back_to, notes })
    }

    /// With the tables that the run has, where it asks the same of the database.
    fn with_known_tables(&self, pipeline: &Pipeline) -> Pipeline {
        self.running.about.with_its_tables(pipeline, &self.shared.input_store.tables)
    }

    fn preview(&self, change: Change, is_wanted: &(dyn Fn() -> bool + Sync)) -> Result<Reply, RunError> {
        let Checked { pipeline, goes_back_to, notes, .. } = self.check(change)?;
        let pipeline = self.with_known_tables(&pipeline).with_tables_in(&self.shared.input_store.tables)?;
        let (_, stored) = newest_checkpoint(&self.shared.state)?;
        let edits = edits(&self.running.edition, &pipeline, &Checkpoint(stored.nodes), &stored.history)?;
        let is_same = version_of(&pipeline) == self.running.version()
            && About::of(&pipeline, 0)?.digest == self.running.about.digest;
        let mut differences = VecDeque::new();
        let compare = |history: History| {
            let _turn = lock(&self.shared.previewing);
            history.compare([None, Some(&pipeline)], Some(1), |found| {
                keep_latest(&mut differences, found);
                is_wanted()
            })
        };
        // A history that cannot be replayed must not stand in the way of the edit that puts things right.
        let compared =
            if is_same { Ok(Comparison::default()) } else { History::open(&self.shared.state).and_then(compare) };
        let mut comparison = compared.unwrap_or_else(|error| {
            differences.clear();
            Comparison {
                notes: vec![format!("Its results are not compared with the past ones: {error}.")],
                ..Comparison::default()
            }
        });
        comparison.notes.extend(notes);
        Ok(Reply::Preview(Box::new(Preview {
            edition: self.running.number,
            over: self.running.version(),
            differences: differences.into(),
            goes_back_to,
            is_same,
            edits,
            comparison,
        })))
    }

    fn apply(&self, change: Change, over: u64) -> Result<Reply, RunError> {
        const LOOK_INTERVAL: Duration = Duration::from_millis(200);
        let Checked { pipeline, arrival, .. } = self.check(change)?;
        let fetched = self.shared.input_store.fetch(&self.with_known_tables(&pipeline))?;
        let (done, outcome) = bounded(1);
        _ = self.shared.orders.send(Order {
            loaded: pipeline,
            fetched,
            launch: self.launch.clone(),
            arrival,
            over,
            done,
        });
        let number = loop {
            match outcome.recv_timeout(LOOK_INTERVAL) {
                Ok(outcome) => break outcome?,
                Err(RecvTimeoutError::Timeout) if !self.shared.is_closed() => {}
                Err(_) => return Err(RunError::new("the run has ended")),
            }
        };
        lock(&self.shared.shadow).take();
        Ok(Reply::Applied(read_edition(&self.shared.state, number).map_err(|_| History::forgotten(number))?.log))
    }

    fn shadow(&self, change: Option<Change>) -> Result<Reply, RunError> {
        let start = |change| {
            let pipeline = self
                .with_known_tables(&self.check(change)?.pipeline)
                .with_tables_in(&self.shared.input_store.tables)?;
            Shadow::start(self.shared, pipeline, &self.by)
        };
        let shadow = change.map(start).transpose()?;
        let (cause, verb) = if shadow.is_some() { ("shadow", "begun") } else { ("end of shadow", "ended") };
        if std::mem::replace(&mut *lock(&self.shared.shadow), shadow).is_none() && verb == "ended" {
            return Err(RunError::new("no shadow is running"));
        }
        let line = json!({"edition": self.running.number, "at": super::shadow::now(), "cause": cause, "by": self.by});
        history::log(&self.shared.state, &line)
            .map_err(|error| RunError::io("add to the log of deployments", &error))?;
        self.shared.tell(Notice::Info(format!("A shadow was {verb} by {}", self.by)));
        Ok(Reply::Done)
    }
}
