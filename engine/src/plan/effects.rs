//! What running a pipeline would do outside, for the studio and the command line to know beforehand.

use std::path::PathBuf;

use weir_node::{Behaviour, WritesTo};

use super::{NodeInfo, Pipeline, PlanNode};
use crate::journal::Epoch;

/// The recording that a pipeline replays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    pub folder: PathBuf,
    /// Whether the pipeline, or a table that it read, changed while it was being recorded.
    pub was_edited: bool,
}

/// What a sink does once it is armed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SinkEffect {
    /// Nothing, as a replay never sends.
    Withheld,
    /// It writes files.
    Files {
        /// Its path as it may be shown.
        shown: String,
        /// The files that it writes anew, whether or not they exist. It is empty if the sink appends.
        replaced: Vec<PathBuf>,
    },
    /// It prints or sends.
    Other,
}

#[doc(hidden)]
impl Pipeline {
    /// The recording that stands in for its live sources, if one does.
    pub fn recorded(&self) -> Option<Recorded> {
        let recording = self.loaded_from.recording.as_ref()?;
        let differ = |a: &Epoch, b: &Epoch| {
            (&a.pipeline, &a.params, &a.sub_pipelines, &a.files, &a.tables)
                != (&b.pipeline, &b.params, &b.sub_pipelines, &b.files, &b.tables)
        };
        let was_edited = recording.epochs.windows(2).any(|pair| differ(&pair[0], &pair[1]));
        Some(Recorded { folder: recording.folder.clone(), was_edited })
    }

    /// Whether a file's types and order were guessed from its start, as [`LoadOptions::samples_files`] allows.
    ///
    /// A run of such a pipeline fails if the guess proves wrong, and what it has given out until then may be wrong too.
    /// If it gets to its end, its results are those of a pipeline whose files were surveyed whole.
    ///
    /// [`LoadOptions::samples_files`]: super::LoadOptions::samples_files
    pub fn rests_on_samples(&self) -> bool {
        self.nodes().iter().any(|node| node.rests_on_sample)
    }

    /// Whether a run that fails has had no effect outside, apart from what it has printed.
    pub fn can_be_taken_back(&self) -> bool {
        let is_harmless = |node: &PlanNode| match &node.behaviour {
            Behaviour::Sink(sink) => sink.is_standard_output() || sink.writes_only_on_success(),
            other => node.fetch.is_none() && !other.asks(),
        };
        self.plan.as_ref().is_some_and(|plan| !plan.is_live() && plan.nodes.iter().all(is_harmless))
    }

    /// Whether it has a sink on the standard output.
    pub fn prints(&self) -> bool {
        let mut nodes = self.plan.iter().flat_map(|plan| &plan.nodes);
        nodes.any(|node| matches!(&node.behaviour, Behaviour::Sink(sink) if sink.is_standard_output()))
    }

    /// What arming one of its sinks would do.
    pub fn effect_of(&self, sink: &NodeInfo) -> SinkEffect {
        match (sink.kind, sink.files.paths.first()) {
            _ if self.options.kept.is_some() => SinkEffect::Withheld,
            (Some(kind), _) if kind.writes_to == Some(WritesTo::Program) && self.loaded_from.recording.is_some() => {
                SinkEffect::Withheld
            }
            // A chart without a picture file may still have a path: that of its map.
            (Some(kind), _) if kind.writes_to == Some(WritesTo::Picture) && sink.files.written.is_empty() => {
                SinkEffect::Other
            }
            (Some(kind), Some(path)) if kind.writes_files() => {
                // A pipeline with errors has no plan to ask.
                let has_live_source = || self.nodes().iter().any(|node| node.is_live && node.inputs.is_empty());
                let is_live = self.plan.as_ref().map_or_else(has_live_source, |plan| plan.is_live());
                let appends = is_live && kind.writes_to == Some(WritesTo::Files);
                let replaced = if appends { Vec::new() } else { sink.files.written.clone() };
                SinkEffect::Files { shown: path.location.shown.clone(), replaced }
            }
            _ => SinkEffect::Other,
        }
    }
}
