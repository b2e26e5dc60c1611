//! Loads a pipeline anew, on a thread of its own, when its files change or a table is due to be fetched again.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use weir_core::fault::{RunError, Severity, guarded};

use super::{
    Launch, Notice, Recorder,
    identity::{Stamp, side_files, stamps_of},
    recovery::About,
};
use crate::{
    history::{Deployment, texts_digest},
    plan::Pipeline,
};

/// Looking at a few files also catches what file events miss: a replaced link, or a folder on a network.
const LOOK_INTERVAL: Duration = Duration::from_millis(150);

/// Where what a pipeline reads from outside is kept.
#[derive(Clone)]
pub struct InputStore {
    pub tables: PathBuf,
    pub recording: Option<PathBuf>,
}

impl InputStore {
    /// The pipeline with its tables fetched, and its files copied if it is being recorded.
    pub fn fetch(&self, pipeline: &Pipeline) -> Result<Pipeline, RunError> {
        match &self.recording {
            Some(folder) => Recorder::with_copies(pipeline, folder),
            None => pipeline.with_tables_in(&self.tables),
        }
    }
}

/// A pipeline, and its deployment unless it is the one in the run's own file.
pub type Loaded = (Pipeline, Option<Deployment>);

/// Dropping it ends the thread.
pub struct Loader {
    pub news: Receiver<Result<Loaded, Notice>>,
    _keep_going: Sender<()>,
}

struct Loading {
    /// The last that had no errors, as it is on disk.
    source: Pipeline,
    launch: Launch,
    /// Set while `source` is not the one in the file.
    deployment: Option<Deployment>,
    about: About,
    input_store: InputStore,
    /// Empty unless watching.
    files: Vec<PathBuf>,
    /// By lookup.
    fetched: BTreeMap<String, Instant>,
    news: Sender<Result<Loaded, Notice>>,
}

impl Loader {
    /// `None` if nothing could ever change. `about` describes the pipeline that runs.
    pub fn start(
        (source, deployment): &Loaded,
        launch: &Launch,
        about: &About,
        input_store: &InputStore,
        watches: bool,
    ) -> Result<Option<Loader>, RunError> {
        let plan = source.runnable_plan()?;
        let refreshes = plan.nodes.iter().any(|node| node.fetch.as_ref().is_some_and(|fetch| fetch.refresh.is_some()));
        if plan.replay.is_some() || !watches && !refreshes {
            return Ok(None);
        }
        let (keep_going, going) = bounded(0);
        let (sender, news) = bounded(0);
        let loading = Loading {
            files: if watches { files_of(source) } else { Vec::new() },
            source: source.clone(),
            launch: launch.clone(),
            deployment: deployment.clone(),
            about: about.clone(),
            input_store: input_store.clone(),
            fetched: BTreeMap::new(),
            news: sender,
        };
        let thread = thread::Builder::new().name("weir-loader".to_owned()).spawn(move || loading.serve(&going));
        thread.map_err(|error| RunError::io("start a thread", &error))?;
        Ok(Some(Loader { news, _keep_going: keep_going }))
    }
}

fn files_of(pipeline: &Pipeline) -> Vec<PathBuf> {
    pipeline.loaded_from.files.iter().chain(pipeline.plan.iter().flat_map(|plan| side_files(plan))).cloned().collect()
}

impl Loading {
    fn serve(mut self, going: &Receiver<()>) {
        // The files may have changed since they were first read, so the first look counts as a change.
        let (mut seen, mut loaded): (Vec<Stamp>, Vec<Stamp>) = Default::default();
        while going.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let before = std::mem::replace(&mut seen, self.files.iter().flat_map(|file| stamps_of(file)).collect());
            // A file that is still being written is left until it stands still.
            let news = if seen == before && seen != loaded {
                loaded.clone_from(&seen);
                self.reload()
            } else {
                self.refresh()
            };
            let news = news.transpose().map(|news| news.map(|pipeline| (pipeline, self.deployment.clone())));
            if news.is_some_and(|news| self.news.send(news).is_err()) {
                return;
            }
        }
    }

    fn reload(&mut self) -> Result<Option<Pipeline>, Notice> {
        let options = &self.launch.options;
        let mut edited = match &options.path {
            Some(path) => Pipeline::load(path, options).map_err(|error| {
                Notice::Warning(format!("cannot read {}: {error}; it runs on as it was", path.display()))
            })?,
            None => Pipeline::parse(&self.source.loaded_from.text, options),
        };
        let deployment = self.deployment.clone().filter(|deployment| deployment.replaces == texts_digest(&edited));
        if let Some(deployment) = &deployment {
            // The file is as it was, so only a table of the deployed edition can have changed.
            let deployed = self.launch.deployed(&deployment.sources);
            edited = deployed.map_err(|error| Notice::Warning(format!("{error}; it runs on as it was")))?;
        }
        // What the running pipeline reads stays watched, as a broken table hides its own path.
        let fresh: Vec<PathBuf> = files_of(&edited).into_iter().filter(|file| !self.files.contains(file)).collect();
        self.files.extend(fresh);
        if !edited.is_runnable() {
            let errors = edited.problems().iter().filter(|problem| problem.severity == Severity::Error);
            return Err(Notice::Refused(errors.cloned().collect()));
        }
        let changed = self.fetch_if_changed(&edited, &self.about.clone())?;
        self.source = edited;
        self.deployment = deployment;
        Ok(changed)
    }

    fn refresh(&mut self) -> Result<Option<Pipeline>, Notice> {
        let mut still_fresh = self.about.clone();
        for node in self.source.plan.iter().flat_map(|plan| &plan.nodes) {
            let Some(refresh) = node.fetch.as_ref().and_then(|fetch| fetch.refresh) else { continue };
            let fetched = self.fetched.entry(node.id.clone()).or_insert_with(Instant::now);
            if fetched.elapsed().as_micros() >= refresh as u128 {
                *fetched = Instant::now();
                still_fresh.tables.remove(&node.id);
            }
        }
        if still_fresh.tables.len() == self.about.tables.len() {
            return Ok(None);
        }
        self.fetch_if_changed(&self.source.clone(), &still_fresh)
    }

    /// `None` if it would do just what the running pipeline does.
    fn fetch_if_changed(&mut self, source: &Pipeline, keeping: &About) -> Result<Option<Pipeline>, Notice> {
        let fetched = guarded(|| {
            let pipeline = self.input_store.fetch(&keeping.with_its_tables(source, &self.input_store.tables))?;
            Ok((About::of(&pipeline, 0)?, pipeline))
        });
        let (about, pipeline) = fetched.map_err(|error| Notice::Warning(format!("{error}; it runs on as it was")))?;
        let has_changed = about.digest != self.about.digest;
        self.about = about;
        Ok(has_changed.then_some(pipeline))
    }
}
