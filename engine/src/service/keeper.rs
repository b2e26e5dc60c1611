//! Sets up what outlasts each run of a supervisor, and picks up where an earlier process left off.

use std::{path::PathBuf, sync::Arc};

use tempfile::TempDir;
use weir_core::{
    disk::{new_stream_id, private},
    event::{is_before_time, time::format_instant},
    fault::RunError,
};

use super::{
    Recorder, StateFolder, SupervisorOptions,
    loader::Pantry,
    notices::Notices,
    recovery::{About, Phase, Stored, reopen_sources, repair_journals, salvage_removed_sinks},
};
use crate::{
    journal::{Storage, Streams},
    plan::Pipeline,
    runtime::{Checkpoint, Legacy, Run, RunOptions, Setting, Terms, storage_of},
};

pub struct Keeper {
    pub options: RunOptions,
    terms: Terms,
    pub streams: Arc<Streams>,
    pub recorder: Option<Recorder>,
    pub pantry: Pantry,
    pub pipeline: Pipeline,
    /// The recorded pipeline that runs, if the recording is being followed through its reloads.
    pub epoch: Option<usize>,
    _scratch: Option<TempDir>,
}

/// The end of a sentence about an edit.
pub fn afresh(nodes: &[String]) -> String {
    match nodes {
        [] => String::new(),
        [only] => format!("; `{only}` starts afresh"),
        _ => format!("; `{}` start afresh", nodes.join("`, `")),
    }
}

impl Keeper {
    pub fn open(source: &Pipeline, options: &SupervisorOptions, stored: Option<&Stored>) -> Result<Keeper, RunError> {
        let (plan, state) = (source.runnable_plan()?, options.state.as_ref());
        if plan.replay.is_some() && (state.is_some() || options.record.is_some()) {
            return Err(RunError::new("a replay cannot be recorded or keep state"));
        }
        state
            .map(StateFolder::path)
            .into_iter()
            .chain(options.record.as_deref())
            .try_for_each(|folder| source.check_folder(folder))?;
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
        let pantry = Pantry { tables, recording: options.record.clone() };
        let is_reloaded =
            plan.replay.as_ref().is_some_and(|replay| replay.epoch.is_some() && replay.recording.epochs.len() > 1);
        let pipeline = match (source.basis.of_epoch(0).filter(|_| is_reloaded), stored) {
            (Some(first), _) => Pipeline::of(first),
            // What a crash made it lose must come out the same again.
            (_, Some(stored)) if stored.phase != Phase::Stopped => stored.about.with_its_tables(source, &pantry.tables),
            _ => source.clone(),
        };
        Ok(Keeper {
            options: options.run.copy(),
            terms: Terms {
                appends: state.is_some(),
                state: state.map(|state| state.path().to_owned()),
                is_patient: options.watch,
                ..Terms::default()
            },
            streams: Streams::new(storage, id, false),
            pipeline: pantry.stock(&pipeline)?,
            epoch: is_reloaded.then_some(0),
            _scratch: scratch,
            recorder,
            pantry,
        })
    }

    pub fn setting(&self) -> Setting {
        let mut setting =
            Setting { streams: Some(self.streams.clone()), terms: self.terms.clone(), ..Setting::default() };
        if let Some((epoch, recording)) = self.epoch.zip(self.pipeline.basis.recording.as_ref()) {
            let is_last = epoch + 1 == recording.epochs.len();
            let marks = Some(recording.epochs[epoch].ended_at.clone().unwrap_or_default());
            *(if is_last { &mut setting.ends_at } else { &mut setting.pauses_at }) = marks;
        }
        setting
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
        let (plan, place) = (self.pipeline.runnable_plan()?, folder.path().display());
        let (is_edited, has_crashed) = (stored.about.digest != about.digest, stored.phase == Phase::Running);
        stored.about.inputs.check(&plan, folder.path())?;
        let checkpoint = Checkpoint(stored.nodes);
        let mut carried = checkpoint.carried_to(&plan);
        let journals = self.recorder.as_ref().map_or(folder.path(), Recorder::folder).join("sources");
        // A recording ends with its input, so nothing can be added to it.
        let is_reopened = self.recorder.is_none() && reopen_sources(&mut carried.checkpoint, &plan, &journals)?;
        let is_altered = repair_journals(&carried.checkpoint, &journals, folder, notices)? || is_edited;
        if stored.phase == Phase::Finished && !is_reopened {
            let done = format!("the run in {place} is complete; remove that folder to start again");
            if is_edited {
                return Err(RunError::new(done));
            }
            notices.warn(done);
            (options.muted, self.options.muted) = (true, true);
            return Run::resume(&self.pipeline, options, &carried.checkpoint);
        }
        let at = Some(checkpoint.through())
            .filter(|key| !is_before_time(key.time))
            .map(|key| format!(" at {}", format_instant(key.time)));
        notices.info(format!("Going on from the checkpoint in {place}{}", at.unwrap_or_default()));
        if is_edited || !carried.reset.is_empty() {
            notices.warn(format!("the pipeline or a table has changed since the checkpoint{}", afresh(&carried.reset)));
        }
        let mut sinks = stored.sinks;
        salvage_removed_sinks(sinks.keys(), &plan, folder.path(), notices)?;
        if is_altered && has_crashed {
            // The same numbers may now stand for other events, which a database would skip.
            sinks.values_mut().for_each(|sink| sink.begin_new_stream());
            notices.warn("the last run was cut off, so databases and brokers may get its last events again");
        }
        options.setting.terms.follows_crash = has_crashed;
        options.setting.legacies =
            sinks.into_iter().map(|(id, sink)| (id, Legacy::Saved(sink, folder.path().to_owned()))).collect();
        Legacy::retire_removed(&mut options.setting.legacies, &plan)?
            .into_iter()
            .for_each(|warning| notices.warn(warning));
        match &mut self.recorder {
            Some(recorder) if is_edited => recorder.begin(&self.pipeline, Some(stored.marks))?,
            Some(recorder) => recorder.stop_at(None)?,
            None => {}
        }
        Run::resume(&self.pipeline, options, &carried.checkpoint)
    }
}
