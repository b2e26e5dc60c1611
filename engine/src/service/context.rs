//! Sets up what outlasts each run of a supervisor, and picks up where an earlier process left off.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::TempDir;
use weir_core::{
    disk::{new_stream_id, private},
    event::{is_before_time, time::format_instant},
    fault::RunError,
};
use weir_node::SinkFolder;

use super::{
    Edit, Recorder, StateFolder, SupervisorOptions,
    display::Display,
    loader::InputStore,
    notices::Notices,
    recovery::{About, Phase, Stored, reopen_sources, repair_journals, salvage_removed_sinks},
};
use crate::{
    history::{Arrival, Cause, Deployment, FlightRecorder},
    journal::{Journal, Storage, Streams},
    plan::{Pipeline, Plan, PlanNode},
    runtime::{Checkpoint, InputHistory, Past, PreviousSink, Run, RunOptions, SavedState, Setting, Terms, storage_of},
};

/// The most of the live sources' journals that is kept for rebuilding nodes.
const HISTORY_BYTES_ON_DISK: u64 = 1 << 30;
const HISTORY_BYTES_IN_MEMORY: u64 = 256 << 20;

/// What the runs of one supervisor share.
pub struct RunContext {
    pub options: RunOptions,
    terms: Terms,
    pub streams: Arc<Streams>,
    pub history: InputHistory,
    /// `None` if no edit can come, so that no history is kept.
    pub history_bytes: Option<u64>,
    pub recorder: Option<Recorder>,
    /// Set if the state folder keeps a history.
    pub flight: Option<FlightRecorder>,
    /// Set unless the pipeline is the one in the run's own file.
    pub deployment: Option<Deployment>,
    pub display: Display,
    pub input_store: InputStore,
    pub pipeline: Pipeline,
    /// The recorded pipeline that runs, if the recording is being followed through its reloads.
    pub epoch: Option<usize>,
    _scratch: Option<TempDir>,
}

impl RunContext {
    pub fn open(
        source: &Pipeline,
        options: &SupervisorOptions,
        stored: Option<&Stored>,
        deployment: Option<Deployment>,
    ) -> Result<RunContext, RunError> {
        let plan = source.runnable_plan()?;
        let state = options.state.as_ref();
        if plan.replay.is_some() && (state.is_some() || options.record.is_some()) {
            return Err(RunError::new("a replay cannot be recorded or keep state"));
        }
        state
            .map(StateFolder::path)
            .into_iter()
            .chain(options.record.as_deref())
            .try_for_each(|folder| source.check_folder(folder))?;
        stored.zip(state).map_or(Ok(()), |(stored, state)| check_is_related(stored, &plan, state.path()))?;
        let epochs = stored.map_or(0, |stored| stored.about.epochs);
        if stored.is_some() && (epochs > 0) != options.record.is_some() {
            let began = if epochs > 0 { "with" } else { "without" };
            return Err(RunError::new(format!("this state was begun {began} a recording, and must go on that way")));
        }
        let id = state.map_or_else(|| Ok(new_stream_id()), StateFolder::stream_id)?;
        let recorder = options.record.as_deref().map(|folder| Recorder::open(folder, &id, epochs)).transpose()?;
        let mut scratch = None;
        let (storage, tables) = match (&recorder, state) {
            (Some(recorder), _) => (recorder.storage(), Recorder::tables(recorder.folder())),
            (_, Some(state)) => (Storage::Disk(state.path().join("sources")), state.path().join("tables")),
            _ if options.watch || plan.nodes.iter().any(|node| node.fetch.is_some()) => {
                let folder =
                    private::scratch_folder().map_err(|error| RunError::io("make a temporary folder", &error))?;
                (storage_of(&plan), scratch.insert(folder).path().to_owned())
            }
            _ => (storage_of(&plan), PathBuf::new()),
        };
        let input_store = InputStore { tables, recording: options.record.clone() };
        let is_reloaded =
            plan.replay.as_ref().is_some_and(|replay| replay.epoch.is_some() && replay.recording.epochs.len() > 1);
        let pipeline = match (source.loaded_from.of_epoch(0).filter(|_| is_reloaded), stored) {
            (Some(first), _) => Pipeline::of(first),
            // What a crash made it lose must come out the same again.
            (_, Some(stored)) if stored.phase != Phase::Stopped => {
                stored.about.with_its_tables(source, &input_store.tables)
            }
            _ => source.clone(),
        };
        let keep = state.zip(options.keep).map(|(state, keep)| keep.on_disk_of(state.path()));
        let history_bytes = match storage {
            Storage::Disk(_) => {
                let limit = keep.filter(|keep| keep.bytes > 0 && recorder.is_none()).map(|keep| keep.bytes);
                Some(HISTORY_BYTES_ON_DISK.min(limit.unwrap_or(u64::MAX)))
            }
            Storage::Memory if options.watch => Some(HISTORY_BYTES_IN_MEMORY),
            _ => None,
        };
        let keeps_in_memory = options.watch && matches!(storage, Storage::Memory);
        // A deployed edition that cannot connect must still start, or it could not be rolled back.
        let is_patient = options.watch || deployment.is_some();
        let recorded = recorder.as_ref().map(|recorder| recorder.folder().join("sources"));
        let streams = Streams::new(storage, id, keeps_in_memory);
        if deployment.is_some() {
            streams.be_patient();
        }
        let open =
            |(state, keep): (&StateFolder, _)| FlightRecorder::open(state.path(), keep, recorded.as_deref(), &streams);
        let flight = state.zip(keep).filter(|_| !options.run.muted).map(open).transpose()?;
        let pipeline = input_store.fetch(&pipeline)?;
        let display = Display::new(pipeline.runnable_plan()?, options.has_dashboard, flight.is_some());
        Ok(RunContext {
            options: options.run.copy(),
            terms: Terms {
                appends: state.is_some(),
                state: state.map(|state| state.path().to_owned()),
                is_patient,
                ..Terms::default()
            },
            streams,
            flight,
            deployment,
            display,
            history: InputHistory::default(),
            history_bytes,
            pipeline,
            epoch: is_reloaded.then_some(0),
            _scratch: scratch,
            recorder,
            input_store,
        })
    }

    pub fn setting(&self) -> Setting {
        let mut setting = Setting {
            streams: Some(self.streams.clone()),
            terms: self.terms.clone(),
            onlooker: self.display.onlooker(),
            ..Setting::default()
        };
        if let Some((epoch, recording)) = self.epoch.zip(self.pipeline.loaded_from.recording.as_ref()) {
            let is_last = epoch + 1 == recording.epochs.len();
            let marks = Some(recording.epochs[epoch].ended_at.clone().unwrap_or_default());
            *(if is_last { &mut setting.ends_at } else { &mut setting.pauses_at }) = marks;
        }
        setting
    }

    /// Takes the run over to an edited pipeline, or in a replay to the next recorded one, and records that.
    pub fn edit(&mut self, checkpoint: Checkpoint, edited: Pipeline) -> Result<Edit, RunError> {
        let past = self.past(&self.streams);
        let edit = match self.epoch.zip(edited.loaded_from.recording.as_ref()) {
            Some((epoch, recording)) => {
                Edit::repeat(checkpoint, &edited, recording.epochs[epoch].edit.as_ref(), &past)?
            }
            None => Edit::apply(&checkpoint, &edited, &past)?,
        };
        self.history.follow(&edit.carried.checkpoint, &*edited.runnable_plan()?);
        self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.begin(&edited, &edit.record))?;
        self.display.follow(edited.runnable_plan()?, &edit);
        self.pipeline = edited;
        Ok(edit)
    }

    /// From now on, events wait for a sink that cannot be opened, since a rollback can put it right.
    pub fn be_patient(&mut self) {
        self.terms.is_patient = true;
    }

    /// Keeps as much of what the run has read as rebuilding its nodes may need, and frees the memory of the rest.
    pub fn extend_history(&mut self, run: &mut Run) -> Result<(), RunError> {
        let Some(most_bytes) = self.history_bytes else { return Ok(()) };
        let bytes = run.extend_history(&mut self.history, most_bytes)?;
        self.flight.iter_mut().for_each(|flight| flight.count_journal(bytes));
        self.history.first_entries().for_each(|(rank, entry)| self.streams.forget_before(rank, entry));
        Ok(())
    }

    /// Goes on from a checkpoint, whether or not the pipeline is still the same.
    pub fn resume(
        &mut self,
        stored: Stored,
        folder: &StateFolder,
        about: &About,
        mut options: RunOptions,
        notices: &mut Notices,
    ) -> Result<Run, RunError> {
        let plan = self.pipeline.runnable_plan()?;
        let place = folder.path().display();
        let is_edited = stored.about.digest != about.digest;
        let has_crashed = stored.phase == Phase::Running;
        let checkpoint = Checkpoint(stored.nodes);
        stored.about.inputs.check(&checkpoint, &plan, folder.path())?;
        let complete = format!("the run in {place} is complete; remove that folder to start again");
        let may_reopen = |node: &PlanNode| node.edge().is_some_and(|edge| edge.connector.is_new_in_each_process());
        if stored.phase == Phase::Finished && is_edited && !plan.nodes.iter().any(may_reopen) {
            // This spares reading all the input again to rebuild nodes that will never run.
            return Err(RunError::new(complete));
        }
        let journals = self.recorder.as_ref().map_or(folder.path(), Recorder::folder).join("sources");
        self.history = stored.history;
        let mut edit = self.edit_at_restart(&checkpoint, &journals)?;
        // A recording ends with its input, so nothing can be added to it.
        let is_reopened = self.recorder.is_none() && reopen_sources(&mut edit.carried.checkpoint, &plan, &journals)?;
        let carried = &edit.carried.checkpoint;
        self.history.follow(carried, &plan);
        let is_altered =
            repair_journals(carried, &journals, folder, notices)? || !about.does_the_same_as(&stored.about);
        if stored.phase == Phase::Finished && !is_reopened {
            if is_edited {
                return Err(RunError::new(complete));
            }
            notices.warn(complete);
            options.muted = true;
            self.options.muted = true;
            self.flight = None;
            return Run::resume(&self.pipeline, options, carried);
        }
        let at = Some(checkpoint.through())
            .filter(|key| !is_before_time(key.time))
            .map(|key| format!(" at {}", format_instant(key.time)));
        notices.info(format!("Going on from the checkpoint in {place}{}", at.unwrap_or_default()));
        edit.warning.iter().for_each(|warning| notices.warn(warning));
        let summary = edit.summary();
        if is_edited || !summary.is_empty() {
            notices.warn(format!("the pipeline or a table has changed since the checkpoint{summary}"));
        }

        let mut sinks = stored.sinks;
        let folder_of = |id: &String| {
            let saved = checkpoint.0.nodes.iter().find(|node| node.id == *id);
            SinkFolder::of(saved.map_or(id, |node| &node.lineage.folder), Some(folder.path()))
        };
        let is_removed = |id: &&String| edit.carried.nodes.iter().all(|node| node.predecessor.as_ref() != Some(id));
        salvage_removed_sinks(sinks.keys().filter(is_removed).map(|id| (id, folder_of(id))), notices)?;
        if is_altered && has_crashed {
            // The same numbers may now stand for other events, which a database would skip.
            sinks.values_mut().for_each(|sink| sink.begin_new_stream());
            notices.warn("the last run was cut off, so databases and brokers may get its last events again");
        }
        options.setting.terms.follows_crash = has_crashed;
        for (id, sink) in sinks {
            let sink = PreviousSink::Saved(sink, folder_of(&id));
            options.setting.previous_sinks.insert(id, sink);
        }
        edit.pass_sinks_on(&mut options.setting.previous_sinks)?.into_iter().for_each(|warning| notices.warn(warning));
        if let Some(flight) = &mut self.flight {
            let is_reset = carried
                .0
                .nodes
                .iter()
                .zip(&plan.nodes)
                .any(|(saved, node)| node.state.is_some() && matches!(saved.state, SavedState::New { .. }));
            let pipeline = (&self.pipeline, about.digest);
            if is_reopened {
                flight.forget();
            }
            if is_edited
                || is_altered
                || is_reopened
                || is_reset
                || !flight.has_edition(pipeline, self.deployment.as_ref())
            {
                let arrival =
                    Arrival { follows_crash: has_crashed, ..Arrival::new(Cause::Restart, self.deployment.clone()) };
                flight.begin(pipeline, arrival, Some(&edit))?;
            }
        }
        match &mut self.recorder {
            Some(recorder) if is_edited => recorder.begin(&self.pipeline, &edit.record)?,
            Some(recorder) => recorder.stop_at(None)?,
            None => {}
        }
        Run::resume(&self.pipeline, options, carried)
    }

    fn edit_at_restart(&mut self, checkpoint: &Checkpoint, journals: &Path) -> Result<Edit, RunError> {
        let reaches =
            |rank: u16, entry: u64| Journal::find(journals, rank).is_some_and(|one| one.reaches_back_to(entry));
        let ranks = checkpoint.journal_needs().map(|(rank, _)| rank);
        let lost: Vec<u16> = ranks.filter(|rank| !reaches(*rank, self.history.first_entry(*rank))).collect();
        self.history.begin_at(checkpoint, |rank| lost.contains(&rank));
        // The journals are only read here, since they are yet to be repaired.
        let streams = Streams::new(Storage::Recorded(journals.to_owned()), String::new(), false);
        Edit::apply(checkpoint, &self.pipeline, &self.past(&streams))
    }

    fn past<'a>(&'a self, streams: &'a Arc<Streams>) -> Past<'a> {
        Past { history: &self.history, streams, options: &self.options, state: self.terms.state.as_deref() }
    }
}

/// Fails if the state is that of an unrelated pipeline, which going on would wipe out.
fn check_is_related(stored: &Stored, plan: &Plan, folder: &Path) -> Result<(), RunError> {
    const MOST_NAMED: usize = 5;
    if stored.nodes.is_related_to(plan) {
        return Ok(());
    }
    let nodes = &stored.nodes.nodes;
    let ids: Vec<&str> = nodes.iter().take(MOST_NAMED).map(|node| node.id.as_str()).collect();
    let more = if nodes.len() > MOST_NAMED { " and others" } else { "" };
    let folder = folder.display();
    Err(RunError::new(format!(
        "the state in {folder} belongs to another pipeline, with the nodes `{}`{more}; \
         give this one a folder of its own, or remove {folder} to start again",
        ids.join("`, `")
    )))
}
