//! Which sinks may write. Each is armed by itself, while the run goes on.

use weir_engine::{Category, NodeInfo, Pipeline, SessionState, studio::SinkEffect};

use super::{Run, consent::Intent};

/// A sink that could write somewhere outside the studio.
#[derive(Clone)]
pub struct Sink {
    /// The sink's id. Inside a sub-pipeline it is `parent/child`.
    pub id: String,
    /// Where it writes.
    summary: String,
    effect: SinkEffect,
    is_of_recording: bool,
}

impl Sink {
    pub fn can_be_armed(&self) -> bool {
        self.effect != SinkEffect::Withheld
    }

    /// What it does when armed. This looks at the disk, since the last run may have made its file.
    pub fn remark(&self) -> String {
        let place = if self.is_of_recording { " in the recording" } else { "" };
        match &self.effect {
            SinkEffect::Withheld => "A recording never sends".to_owned(),
            SinkEffect::Files { shown, replaced } if replaced.iter().any(|file| file.is_file()) => {
                format!("Replace {shown}{place}")
            }
            SinkEffect::Files { shown, .. } if self.is_of_recording => format!("Write {shown}{place}"),
            _ => self.summary.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ArmState {
    Muted,
    Armed,
    /// Armed, but too late for the run under way.
    ArmedForNextRun,
}

/// The sinks that can be armed. A sink that only fills the dashboard has nothing to mute, and is left out.
pub fn sinks_of(pipeline: &Pipeline) -> Vec<Sink> {
    let is_of_recording = pipeline.recorded().is_some();
    let sink = |node: &NodeInfo| {
        let kind = node.kind.filter(|kind| kind.category == Category::Sink && !node.is_bypassed)?;
        let writes = !kind.is_on_dashboard() || node.names_a_file();
        writes.then(|| Sink {
            id: node.id.clone(),
            summary: node.summary.clone(),
            effect: pipeline.effect_of(node),
            is_of_recording,
        })
    };
    pipeline.nodes().iter().filter_map(sink).collect()
}

impl Run {
    /// The sinks of a live run, whatever has been edited since; otherwise those of the document.
    pub fn sinks(&self) -> &[Sink] {
        self.playback.as_ref().filter(|_| self.is_live_and_under_way()).map_or(&self.drawn_sinks, |live| &live.sinks)
    }

    /// Takes in a newly checked document. A sink that is gone is muted, so that none is ever born armed.
    pub fn learn_sinks(&mut self, pipeline: &Pipeline) {
        // Saved elsewhere, a recording's pipeline writes to other places than those that were armed.
        let before = std::mem::replace(&mut self.recorded, pipeline.recorded());
        if before.is_some() != self.recorded.is_some() {
            self.mute_all();
        }
        self.drawn_sinks = sinks_of(pipeline);
        self.mute_what_is_gone();
    }

    pub(super) fn mute_what_is_gone(&mut self) {
        let running =
            self.playback.iter().filter(|playback| playback.is_under_way()).flat_map(|playback| &playback.sinks);
        let known: Vec<&Sink> = running.chain(&self.drawn_sinks).collect();
        self.armed.retain(|id| known.iter().any(|sink| sink.id == *id));
    }

    pub fn arm_state(&self, sink: &str) -> ArmState {
        let is_left_out = self.snapshot().is_some_and(|snapshot| {
            matches!(snapshot.state, SessionState::Playing | SessionState::Paused)
                && !snapshot.armed.iter().any(|id| id == sink)
        });
        match self.armed.contains(sink) {
            true if is_left_out && !self.is_live() => ArmState::ArmedForNextRun,
            true => ArmState::Armed,
            false => ArmState::Muted,
        }
    }

    pub fn armed_count(&self) -> usize {
        self.sinks().iter().filter(|sink| self.armed.contains(&sink.id)).count()
    }

    /// The sinks that a node on the canvas is or holds.
    pub fn sinks_in(&self, node: &str) -> Vec<String> {
        let ids = self.sinks().iter().map(|sink| &sink.id);
        ids.filter(|id| *id == node || crate::editor::inside::within(id, node).is_some()).cloned().collect()
    }

    /// Mutes these sinks if any of them is armed, and else arms them.
    pub fn toggle_sinks(&mut self, sinks: Vec<String>) {
        if sinks.iter().any(|id| self.armed.contains(id)) { self.mute(&sinks) } else { self.arm(sinks) }
    }

    pub(super) fn arm(&mut self, mut sinks: Vec<String>) {
        sinks.retain(|id| self.sinks().iter().all(|sink| sink.id != *id || sink.can_be_armed()));
        if let Some(playback) = self.playback.as_ref() {
            let mut lacking = self.consent.lacking(&playback.pipeline, |id| sinks.contains(id));
            lacking.retain(|one| one.is_sink);
            if !self.consent.is_given(lacking, Intent::Arm(sinks.clone())) {
                return;
            }
            sinks.iter().for_each(|id| playback.session.set_armed(id, true));
        }
        self.armed.extend(sinks);
    }

    pub fn mute(&mut self, sinks: &[String]) {
        for id in sinks {
            self.armed.remove(id);
            self.session().into_iter().for_each(|session| session.set_armed(id, false));
        }
    }

    pub fn mute_all(&mut self) {
        self.mute(&Vec::from_iter(self.armed.clone()));
    }
}
