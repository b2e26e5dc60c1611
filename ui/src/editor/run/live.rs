//! What only a live run has: edits that wait to be applied, and recording.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use egui::Context;
use serde_json::Value;
use weir_engine::{
    Pipeline, SessionState, format_instant,
    studio::{NodeEdit, RECORDED_PIPELINE},
};

use super::{Playback, Run, consent::Intent};
use crate::job::Job;

const RECORDINGS: &str = "recordings";

/// A pipeline that has just been checked.
#[derive(Clone, Copy)]
pub struct Edition<'a> {
    pub pipeline: &'a Pipeline,
    /// [`Pipeline::stamp`], as of the check.
    pub stamp: u64,
    pub logic: &'a Arc<Value>,
}

/// Edits that the user is looking over before they are applied.
#[derive(Default)]
pub struct Review {
    /// The pipeline that `edits` describe. Only this one is ever applied.
    subject: Option<(Pipeline, u64, Arc<Value>)>,
    job: Job<Result<Vec<NodeEdit>, String>>,
    /// What applying would do to each node, or `None` until that has been worked out.
    pub edits: Option<Result<Vec<NodeEdit>, String>>,
}

impl Playback {
    pub(super) fn is_under_way(&self) -> bool {
        // The copy of an attached run stands for that run, whatever becomes of the copy.
        self.pipeline.recorded().is_some() && self.is_live
            || matches!(self.snapshot.state, SessionState::Ready | SessionState::Playing | SessionState::Paused)
    }
}

/// Why a pipeline cannot take the place of a live one, if it can't.
pub fn obstacle(pipeline: &Pipeline) -> Option<&'static str> {
    match () {
        _ if !pipeline.is_runnable() => Some("They cannot be applied until their errors are fixed."),
        _ if !pipeline.is_live() && pipeline.recorded().is_none() => {
            Some("They leave no live source, so stop the run and play again.")
        }
        _ => None,
    }
}

impl Run {
    /// Whether a live run is going on, which no edit touches until it is applied.
    pub fn is_live_and_under_way(&self) -> bool {
        self.playback.as_ref().is_some_and(|playback| playback.is_live && playback.is_under_way())
    }

    /// Whether a live run is going on with another pipeline than the one of this stamp.
    pub fn differs_from(&self, stamp: u64) -> bool {
        self.is_live_and_under_way() && self.playback.as_ref().is_some_and(|playback| playback.stamp != stamp)
    }

    pub fn begin_review(&mut self) {
        self.review = Some(Review::default());
    }

    /// Keeps the review in line with the document, which may also change on disk while it is open.
    pub(super) fn follow_live(&mut self, ctx: &Context, Edition { pipeline, stamp, logic }: Edition<'_>) {
        let differs = self.differs_from(stamp);
        let Some(playback) = &mut self.playback else { return };
        if playback.stamp == stamp {
            playback.logic = logic.clone();
        }
        self.review.take_if(|_| !differs);
        let Some(review) = self.review.as_mut().filter(|_| self.consent.question.is_none()) else { return };
        if review.subject.as_ref().is_none_or(|(_, known, _)| *known != stamp) {
            *review = Review::default();
            if !self.consent.is_given(self.consent.lacking(pipeline, |id| self.armed.contains(id)), Intent::Review) {
                return;
            }
            review.subject = Some((pipeline.clone(), stamp, logic.clone()));
            let session = playback.session.clone();
            let pipeline = pipeline.clone();
            review.job.start(ctx, move || match obstacle(&pipeline) {
                Some(obstacle) => Err(obstacle.to_owned()),
                None => session.preview_reload(&pipeline).map_err(|error| error.to_string()),
            });
        } else if let Some(edits) = review.job.take() {
            review.edits = Some(edits);
        }
    }

    /// Whether the edit renames a sink that is writing now, and changes nothing else about it. Applying that keeps it armed.
    pub fn stays_armed(&self, edit: &NodeEdit) -> bool {
        let is_writing = |id: &String| self.playback.iter().any(|playback| playback.snapshot.armed.contains(id));
        edit.settings.is_empty() && edit.renamed_from.as_ref().is_some_and(is_writing)
    }

    /// Swaps in the edits that have been reviewed. If that fails, the run goes on as it was.
    pub fn apply(&mut self, ctx: &Context, setup: &crate::debugger::DebugSetup) -> Result<(), String> {
        let reviewed = self.review.take().filter(|review| matches!(review.edits, Some(Ok(_))));
        let edits = reviewed.iter().flat_map(|review| review.edits.iter().flatten().flatten());
        let renamed: Vec<String> = edits.filter(|edit| self.stays_armed(edit)).map(|edit| edit.node.clone()).collect();
        let (Some((pipeline, stamp, logic)), Some(old)) = (reviewed.and_then(|review| review.subject), &self.playback)
        else {
            return Err("there is nothing to apply".to_owned());
        };
        let was_playing = old.snapshot.state != SessionState::Paused;
        let mut options = self.options(ctx);
        options.armed.extend(renamed.iter().cloned());
        let session = old.session.reload(&pipeline, options).map_err(|error| error.to_string())?;
        self.armed.extend(renamed);
        let session = self.adopt(session, Edition { pipeline: &pipeline, stamp, logic: &logic });
        self.send_setup(setup);
        if was_playing {
            session.play()
        } else {
            session.rewind()
        }
        Ok(())
    }

    /// Records the run under way, or else the next, in a new folder beside the pipeline. It never starts one, as sinks
    /// may be armed.
    pub fn record(&mut self, folder: &Path, name: &str) -> Result<(), String> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64 * 1_000_000);
        let stem = format!("{name}-{}", format_instant(now).replace(':', "-"));
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut places = std::iter::once(stem.clone()).chain(numbered).map(|name| folder.join(RECORDINGS).join(name));
        let place = places.find(|place| !place.exists()).unwrap_or_default();
        match self.session().filter(|_| self.is_live_and_under_way()) {
            Some(session) => session.record(&place).map_err(|error| error.to_string())?,
            None => self.stop(),
        }
        self.recording = Some(place);
        Ok(())
    }

    pub fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    /// The recording's folder, as seen from the pipeline's.
    pub fn recording_place(&self) -> Option<String> {
        Some(format!("{RECORDINGS}/{}", self.recording.as_ref()?.file_name()?.display()))
    }

    /// Leaves the run going, and gives the file that opens the recording, if anything was recorded.
    pub fn end_recording(&mut self) -> Result<Option<PathBuf>, String> {
        self.recording = None;
        let ended = self.session().map_or(Ok(None), |session| session.end_recording());
        Ok(ended.map_err(|error| error.to_string())?.map(|folder| folder.join(RECORDED_PIPELINE)))
    }
}
