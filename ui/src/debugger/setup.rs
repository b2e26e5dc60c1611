//! A pipeline's breakpoints and watches, which are remembered in the studio's preferences rather than in its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_engine::{Breakpoint, Session, Target};

use super::Debugger;
use crate::editor::Editor;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DebugSetup {
    pub stops: Vec<Stop>,
    pub watches: Vec<String>,
    /// The nodes that have a lane on the timeline.
    pub lanes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub is_enabled: bool,
    pub breakpoint: Breakpoint,
}

impl DebugSetup {
    pub fn has(&self, target: &Target) -> bool {
        self.stops.iter().any(|stop| stop.breakpoint.on == *target)
    }

    pub fn add(&mut self, target: Target) {
        self.stops.push(Stop { is_enabled: true, breakpoint: Breakpoint::on(target) });
    }

    pub fn toggle(&mut self, target: Target) {
        if self.has(&target) { self.stops.retain(|stop| stop.breakpoint.on != target) } else { self.add(target) }
    }

    pub fn toggle_lane(&mut self, id: String) {
        if self.lanes.contains(&id) { self.lanes.retain(|other| *other != id) } else { self.lanes.push(id) }
    }

    /// The place in the list of the breakpoint that a session knows by this number.
    pub(super) fn place_of(&self, sent: usize) -> Option<usize> {
        (0..self.stops.len()).filter(|place| self.stops[*place].is_enabled).nth(sent)
    }

    /// Sends what differs from `sent`, which is what the session has.
    pub fn send(&self, session: &Session, sent: &mut DebugSetup) {
        if self.stops != sent.stops {
            let enabled = self.stops.iter().filter(|stop| stop.is_enabled);
            session.set_breakpoints(&enabled.map(|stop| stop.breakpoint.clone()).collect::<Vec<_>>());
        }
        if self.watches != sent.watches {
            session.set_watches(self.watches.clone());
        }
        if self != sent {
            sent.clone_from(self);
        }
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        self.lanes.iter_mut().filter(|id| *id == old).for_each(|id| *id = new.to_owned());
        for stop in &mut self.stops {
            let ids = match &mut stop.breakpoint.on {
                Target::Node(node) | Target::Port { node, .. } | Target::Happening { node, .. } => vec![node],
                Target::Wire { node, to, .. } => vec![node, to],
                _ => Vec::new(),
            };
            ids.into_iter().filter(|id| *id == old).for_each(|id| *id = new.to_owned());
        }
    }
}

/// Each pipeline's setup, by the path of its file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedDebugSetups(BTreeMap<String, DebugSetup>);

impl SavedDebugSetups {
    /// Gives a newly opened pipeline its setup, and notes any change to it.
    pub fn keep(&mut self, debugger: &mut Debugger, editor: &Editor) {
        let Some(path) = editor.file.path.as_ref().map(|path| path.to_string_lossy().into_owned()) else { return };
        let setup = &mut debugger.setup;
        let is_new = debugger.remembered_as.replace(path.clone()).is_none();
        match self.0.get(&path) {
            Some(kept) if is_new && *setup == DebugSetup::default() => setup.clone_from(kept),
            Some(kept) if kept == setup => {}
            _ if *setup == DebugSetup::default() => drop(self.0.remove(&path)),
            _ => drop(self.0.insert(path, setup.clone())),
        }
    }
}
