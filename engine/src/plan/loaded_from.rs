//! What a pipeline was loaded from, so that it can be loaded again: edited, with other tables, or from a recording.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use weir_node::StandIn;

use super::LoadOptions;
use crate::journal::{Epoch, Marks, RECORDED_PIPELINE, Recording};

#[derive(Clone, Default)]
pub struct LoadedFrom {
    pub text: String,
    pub options: LoadOptions,
    /// By node.
    pub stand_ins: BTreeMap<String, StandIn>,
    /// Each sub-pipeline's text, by its node. Those that are here before loading aren't read from their files.
    pub sub_pipelines: BTreeMap<String, String>,
    /// The pipeline's own file and its sub-pipelines'.
    pub files: Vec<PathBuf>,
    pub recording: Option<Arc<Recording>>,
    /// Set in a pipeline's tests.
    pub doubles: Option<Arc<dyn super::Doubles>>,
}

/// A recording that stands in for a plan's live sources.
#[derive(Clone)]
pub struct Replay {
    pub recording: Arc<Recording>,
    /// Which of the recorded pipelines this one is, if any.
    pub epoch: Option<usize>,
}

impl Replay {
    /// The rank under which the source with this id was recorded. A renamed source has kept its journal's old name.
    pub fn rank_of(&self, source: &str) -> Option<u16> {
        let epochs = &self.recording.epochs;
        let own = self.epoch.map(|epoch| &epochs[epoch]);
        own.into_iter().chain(epochs.iter().rev()).find_map(|epoch| epoch.ranks.get(source).copied())
    }

    /// Where the recorded run was stopped, if it ran this pipeline alone.
    pub fn stopped_at(&self) -> Option<&Marks> {
        let [only] = &self.recording.epochs[..] else { return None };
        self.epoch.and(only.ended_at.as_ref())
    }
}

impl LoadedFrom {
    /// Fails if a recording is named that cannot be read.
    pub fn new(text: &str, options: &LoadOptions) -> Result<LoadedFrom, String> {
        let loaded_from = LoadedFrom { text: text.to_owned(), options: options.clone(), ..LoadedFrom::default() };
        if let Some(kept) = &options.kept {
            return Ok(loaded_from.reading(kept.clone(), 0));
        }
        let own = options.path.as_deref().filter(|path| path.ends_with(RECORDED_PIPELINE)).and_then(Path::parent);
        let own = own.filter(|folder| Recording::is_in(folder));
        let Some(folder) = options.replay.as_deref().or(own) else { return Ok(loaded_from) };
        let recording =
            Recording::read(folder).map_err(|error| format!("cannot replay {}: {error}", folder.display()))?;
        let last = recording.epochs.len() - 1;
        let epoch = recording.epochs.iter().rposition(|epoch| epoch.pipeline == text).unwrap_or(last);
        let mut loaded_from = loaded_from.reading(Arc::new(recording), epoch);
        if own.is_none() {
            loaded_from.sub_pipelines.clear();
        }
        Ok(loaded_from)
    }

    /// The pipeline of one of its recording's epochs.
    pub fn of_epoch(&self, epoch: usize) -> Option<LoadedFrom> {
        let recording = self.recording.clone()?;
        let text = recording.epochs.get(epoch)?.pipeline.clone();
        Some(LoadedFrom { text, options: self.options.clone(), ..LoadedFrom::default() }.reading(recording, epoch))
    }

    fn reading(mut self, recording: Arc<Recording>, epoch: usize) -> LoadedFrom {
        let Epoch { sub_pipelines, files, tables, .. } = &recording.epochs[epoch];
        self.sub_pipelines.clone_from(sub_pipelines);
        for (id, (shown, copy)) in files {
            self.stand_ins.entry(id.clone()).or_default().file = Some((shown.clone(), recording.folder.join(copy)));
        }
        for (id, table) in tables {
            self.stand_ins.entry(id.clone()).or_default().table = Some(recording.folder.join(table));
        }
        LoadedFrom { recording: Some(recording), ..self }
    }

    /// The values that the recorded run was given, unless they are given anew.
    pub fn recorded_params(&self) -> impl Iterator<Item = &(String, String)> {
        let first = self.recording.iter().filter_map(|recording| recording.epochs.first());
        first.flat_map(|epoch| &epoch.params)
    }

    /// Where relative paths start. A recording's own pipeline has no folder of its own, and must not write over
    /// the recording's files.
    pub fn folder(&self) -> PathBuf {
        let folder = self.options.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let is_own = self.options.path.as_ref().is_some_and(|path| path.ends_with(RECORDED_PIPELINE));
        if is_own && Recording::is_in(folder) { PathBuf::new() } else { folder.to_owned() }
    }

    /// The folder that takes all files that sinks write, if they are to be kept from their usual places.
    ///
    /// A stretch that was cut from a history is always kept apart, as its files would replace the run's whole ones.
    pub fn outputs(&self) -> Option<PathBuf> {
        let is_apart = |recording: &&Arc<Recording>| self.options.writes_into_recording || recording.origin.is_some();
        let recording = self.recording.as_ref().filter(is_apart)?;
        Some(recording.folder.join("output"))
    }

    /// See [`StandIn::is_offline`].
    pub fn is_offline(&self) -> bool {
        self.options.is_offline || self.recording.as_ref().is_some_and(|recording| recording.is_from_history())
    }

    /// Once loaded.
    pub fn replay(&self) -> Option<Replay> {
        let recording = self.recording.clone()?;
        let is_same = |epoch: &Epoch| epoch.pipeline == self.text && epoch.sub_pipelines == self.sub_pipelines;
        Some(Replay { epoch: recording.epochs.iter().rposition(is_same), recording })
    }
}
