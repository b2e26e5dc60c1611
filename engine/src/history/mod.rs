//! The flight recorder: what a state folder keeps of the past, so that any of it can be replayed.
//!
//! The journals hold the input. Beside them are every edition of the pipeline, and a checkpoint now and then from which
//! a replay can start. The `recorder` writes these and `retention` bounds them. A [`History`] reads them, from the
//! folder or through a control socket, and never disturbs the run.

mod catalog;
mod compare;
mod cut;
mod editions;
mod recorder;
mod retention;

use std::{
    fmt::Debug,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub(crate) use catalog::{Catalog, HISTORY, KeptEdition, Results, Summary, journals_of, read_edition};
pub use catalog::{Cause, LogLine};
pub use compare::Comparison;
pub(crate) use compare::{Follower, ignore_time};
pub(crate) use editions::{Arrival, Deployment, Sources, log, texts_digest};
pub(crate) use recorder::{FlightRecorder, Needs, Shelf};
pub use retention::Keep;
use weir_core::{event::Micros, fault::RunError};

use self::catalog::{CHECKPOINTS, EDITIONS, REBUILDS, RESULTS, name_of};
use crate::{
    journal::{Journal, Journals, LocalJournals, Marks, Recording, Storage},
    plan::{LoadOptions, Pipeline},
    runtime::{Checkpoint, Rebuild, Rules, Saved, SavedState},
    service::RecordFiles,
};

/// A state folder on this machine, or a copy of one elsewhere whose files come as they are needed.
pub(crate) trait Store: Debug + Send + Sync {
    fn folder(&self) -> &Path;
    fn catalog(&self) -> io::Result<Catalog>;
    /// The number of the newest edition.
    fn latest(&self) -> io::Result<u64>;
    /// Makes sure that the folder has all that the file of this name has by now.
    fn fetch(&self, name: &Path) -> io::Result<()>;
    fn journals(&self) -> Arc<dyn Journals>;
}

#[derive(Debug)]
struct Local(PathBuf);

impl Store for Local {
    fn folder(&self) -> &Path {
        &self.0
    }

    fn catalog(&self) -> io::Result<Catalog> {
        Catalog::read_whole(&self.0)
    }

    fn latest(&self) -> io::Result<u64> {
        Ok(catalog::numbers_in(&self.0, EDITIONS).last().copied().unwrap_or(0))
    }

    fn fetch(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn journals(&self) -> Arc<dyn Journals> {
        Arc::new(LocalJournals(journals_of(&self.0)))
    }
}

/// What a state folder had kept at one moment.
#[derive(Clone, Debug)]
pub struct History {
    store: Arc<dyn Store>,
    catalog: Arc<Catalog>,
}

fn unreadable(error: &io::Error) -> RunError {
    RunError::io("read the history", error)
}

impl History {
    /// Whether a run has kept its state in this folder.
    pub fn is_state_folder(folder: &Path) -> bool {
        folder.join("stream").is_file() && folder.join("lock").is_file()
    }

    /// Reads a state folder, which a run may be using.
    pub fn open(folder: &Path) -> Result<History, RunError> {
        if !History::is_state_folder(folder) {
            return Err(RunError::new(format!("{} is not a state folder", folder.display())));
        }
        History::of(Arc::new(Local(std::path::absolute(folder).map_err(|error| unreadable(&error))?)))
    }

    pub(crate) fn of(store: Arc<dyn Store>) -> Result<History, RunError> {
        let catalog = store.catalog().map_err(|error| unreadable(&error))?;
        if catalog.editions.is_empty() {
            return Err(RunError::new(
                "the state folder has no history yet; that begins with the next `weir run` on it",
            ));
        }
        Ok(History { store, catalog: Arc::new(catalog) })
    }

    /// What the same folder has kept by now.
    pub fn read_again(&self) -> Result<History, RunError> {
        History::of(self.store.clone())
    }

    /// Whether an edition has begun since this was read.
    pub fn is_outdated(&self) -> Result<bool, RunError> {
        Ok(self.store.latest().map_err(|error| unreadable(&error))? > self.latest())
    }

    /// The number of the newest edition.
    pub fn latest(&self) -> u64 {
        self.catalog.editions.last().map_or(0, |last| last.log.edition)
    }

    /// The editions that are known, oldest first. The oldest may be kept only for a rollback.
    pub fn log(&self) -> impl Iterator<Item = &LogLine> {
        self.catalog.editions.iter().map(|edition| &edition.log)
    }

    /// The numbers of the editions that can be replayed, oldest first.
    pub fn kept_editions(&self) -> impl Iterator<Item = u64> {
        self.catalog.checkpoints.chunk_by(|a, b| a.edition == b.edition).map(|same| same[0].edition)
    }

    /// Fails if nothing can be replayed.
    pub fn first_kept(&self) -> Result<u64, RunError> {
        self.kept_editions()
            .next()
            .ok_or_else(|| RunError::new("no history is kept; see `--keep`, and the room on the disk"))
    }

    /// The edition that ran at an event time, or else the oldest that is kept.
    pub fn edition_at(&self, time: Micros) -> u64 {
        let has_begun = |edition: &u64| self.checkpoints_of(*edition)[0].through.time < time;
        self.kept_editions().take_while(has_begun).last().or(self.kept_editions().next()).unwrap_or(self.latest())
    }

    /// The event time after which everything is kept, or `None` if the history reaches back to the run's start.
    pub fn begins_at(&self) -> Option<Micros> {
        self.checkpoints().first().filter(|first| first.events_read > 0).map(|first| first.through.time)
    }

    pub(crate) fn present(&self) -> Option<Micros> {
        self.catalog.present
    }

    pub(crate) fn forgotten(edition: u64) -> RunError {
        RunError::new(format!("the history has no edition {edition}, or no longer"))
    }

    pub(crate) fn edition(&self, number: u64) -> Result<&KeptEdition, RunError> {
        self.catalog
            .editions
            .iter()
            .find(|edition| edition.log.edition == number)
            .ok_or_else(|| History::forgotten(number))
    }

    /// Where an edition gave way to the next.
    pub(crate) fn end_of(&self, edition: u64) -> Option<&Marks> {
        self.edition(edition + 1).ok()?.after.as_ref()
    }

    pub(crate) fn checkpoints(&self) -> &[Summary] {
        &self.catalog.checkpoints
    }

    pub(crate) fn checkpoints_of(&self, edition: u64) -> &[Summary] {
        let all = self.checkpoints();
        &all[all.partition_point(|one| one.edition < edition)..all.partition_point(|one| one.edition <= edition)]
    }

    /// The history as it would be had no edit followed a crash, if the checkpoint at `index` was the last before such
    /// a crash in which a sink had this `stream` of ids.
    pub(crate) fn with_crashed_edition_running_on(&self, index: usize, stream: &str) -> History {
        let edition = self.checkpoints()[index].edition;
        let goes_on = |later: &Summary| later.next_ids.values().any(|(own, _)| own == stream);
        let has_crashed = self.edition(edition + 1).is_ok_and(|next| next.follows_crash);
        let mut history = self.clone();
        if has_crashed && !self.checkpoints()[index + 1..].iter().any(goes_on) {
            Arc::make_mut(&mut history.catalog).editions.retain(|one| one.log.edition <= edition);
        }
        history
    }

    pub(crate) fn storage(&self, waits: bool) -> Storage {
        Storage::Followed { journals: self.store.journals(), waits }
    }

    fn file(&self, name: &Path) -> io::Result<PathBuf> {
        self.store.fetch(name).map(|()| self.store.folder().join(name))
    }

    pub(crate) fn checkpoint(&self, summary: &Summary) -> Result<Checkpoint, RunError> {
        let read = || {
            let saved: Saved = catalog::read_body(&self.file(&name_of(CHECKPOINTS, summary.number))?)?;
            summary.records.iter().try_for_each(|number| self.store.fetch(&RecordFiles::name_of(*number)))?;
            RecordFiles::of(self.store.folder()).open(saved.segments()).map(|()| Checkpoint(saved))
        };
        read().map_err(|error| RunError::io(format_args!("read checkpoint {} of the history", summary.number), &error))
    }

    pub(crate) fn results_before(&self, checkpoint: &Summary) -> io::Result<Results> {
        catalog::read_body(&self.file(&name_of(RESULTS, checkpoint.number))?)
    }

    pub(crate) fn rebuild(&self, edition: u64) -> io::Result<Rebuild> {
        catalog::read_body(&self.file(&name_of(REBUILDS, edition))?)
    }

    /// Whether the journals still have all that a replay from here needs.
    pub(crate) fn reaches(&self, start: &Checkpoint) -> bool {
        let journals = self.store.journals();
        let beginnings = start.ranks().into_values().map(|rank| (rank, 0));
        let needs: std::collections::BTreeMap<u16, u64> = beginnings.chain(start.journal_needs()).collect();
        needs.into_iter().filter(|(rank, _)| matches!(journals.length(*rank), Ok(Some(_)))).all(|(rank, entry)| {
            let journal = journals.fetch(rank, entry, false).ok().and_then(|folder| Journal::find(folder, rank));
            journal.is_some_and(|journal| journal.reaches_back_to(entry))
        })
    }

    /// An edition's text, and the options with which that, or an edit of it, reads what the edition read.
    pub fn source_of(&self, number: u64) -> Result<(String, LoadOptions), RunError> {
        let edition = self.edition(number)?;
        for name in &edition.copies {
            self.store.fetch(&Path::new(HISTORY).join(name)).map_err(|error| unreadable(&error))?;
        }
        let has_changed = |(path, length): &&(PathBuf, u64)| !path.metadata().is_ok_and(|file| file.len() >= *length);
        if let Some((path, _)) = edition.originals.iter().find(has_changed) {
            let why = format!(
                "edition {number} read {}, which the history has no copy of, and that is not here as it was",
                path.display()
            );
            return Err(RunError::new(why));
        }
        let mut recording = Recording::new(&self.store.folder().join(HISTORY), String::new());
        recording.epochs.push(edition.epoch.clone());
        recording.kept = Some((self.clone(), number));
        let path = Some(recording.folder.join(format!("edition-{number}")));
        Ok((
            edition.epoch.pipeline.clone(),
            LoadOptions { path, kept: Some(Arc::new(recording)), ..LoadOptions::default() },
        ))
    }

    /// An edition, ready to be replayed.
    pub fn pipeline(&self, number: u64) -> Result<Pipeline, RunError> {
        let (text, options) = self.source_of(number)?;
        let pipeline = Pipeline::parse(&text, &options);
        let unfit = |error| RunError::new(format!("cannot replay edition {number}: {error}"));
        pipeline.runnable_plan().map_err(unfit)?;
        // A replay must not ask a database, least of all with the variables of another machine than the run's.
        if pipeline.lacks_tables() {
            return Err(unfit(RunError::new("the history lacks a table that it read")));
        }
        Ok(pipeline)
    }
}

/// The files in a state folder's `records` that its history needs.
pub(crate) fn kept_records(state: &Path) -> std::collections::BTreeSet<u64> {
    Catalog::read(state).unwrap_or_default().checkpoints.into_iter().flat_map(|summary| summary.records).collect()
}

/// The checkpoint that a pipeline's replay begins with, if its recording doesn't go back to the start of the run.
pub(crate) fn origin_of(pipeline: &Pipeline) -> Result<Option<Checkpoint>, RunError> {
    let Some((plan, replay)) = pipeline.plan.as_ref().and_then(|plan| Some((plan, plan.replay.as_ref()?))) else {
        return Ok(None);
    };
    let recording = &replay.recording;
    let saved = match (&recording.kept, &recording.origin) {
        (Some((history, edition)), _) => {
            history.checkpoint(history.checkpoints_of(*edition).first().ok_or_else(|| History::forgotten(*edition))?)?
        }
        (None, Some(name)) => {
            let read = catalog::read_body(&recording.folder.join(name)).and_then(|saved: Saved| {
                RecordFiles::of(&recording.folder).open(saved.segments()).map(|()| Checkpoint(saved))
            });
            read.map_err(|error| RunError::io("read the checkpoint that the recording begins with", &error))?
        }
        (None, None) => return Ok(None),
    };
    let first = &recording.epochs[0];
    let mut origin = if first.pipeline == pipeline.loaded_from.text && pipeline.options.params.is_empty() {
        saved.fitted_to(plan)?
    } else {
        let mut carried = saved.carried_to(plan, Rules::Current);
        carried.note_missed_events();
        carried.checkpoint
    };
    // A sink that counts as new begins with its header.
    let sinks = origin.0.nodes.iter_mut().zip(&plan.nodes).filter(|(_, node)| node.ports.is_empty());
    sinks.for_each(|(saved, _)| saved.state = SavedState::New { rank: 0, joins_at: None });
    Ok(Some(origin))
}
