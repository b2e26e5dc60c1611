//! The events that a session leaves behind, without its sources, its sinks or its journals.

use std::sync::{Arc, Mutex};

use crossbeam::channel::{Receiver, bounded};
use weir_core::pool::lock;

use super::{Session, Snapshot, player::Command};
use crate::{
    debug::{Events, history::History, position::Position},
    plan::Pipeline,
};

/// The latest events on each port of a session that has been stopped.
pub struct Stopped {
    pipeline: Pipeline,
    history: Arc<Mutex<History>>,
    snapshot: Arc<Mutex<Arc<Snapshot>>>,
    /// Its sender is dropped once the steps that were under way are done.
    rested: Receiver<()>,
}

impl Session {
    /// Pauses without waiting, and gives what outlasts the session, which may be dropped at once.
    #[doc(hidden)]
    pub fn stop(&self) -> Stopped {
        let (reply, rested) = bounded(1);
        self.pause();
        self.send(Command::ReportRest(reply));
        Stopped {
            pipeline: self.replays.pipeline.clone(),
            history: self.history.clone(),
            snapshot: self.snapshot.clone(),
            rested,
        }
    }
}

impl Stopped {
    /// A port's events up to the furthest that the session came. Blocks until it has come to rest.
    pub fn events(&self, node: &str, port: &str) -> Events {
        let _ = self.rested.recv();
        let wires = self.pipeline.port(node, port).map_or(&[][..], |port| &port.wires);
        let taps = lock(&self.history).taps(wires);
        let latest = taps.latest(Position::END);
        // The counts are those of where it stood, which is earlier if it had gone back.
        let total = lock(&self.snapshot).count(wires).max(latest.len() as u64);
        Events { latest, total }
    }
}
