//! What it takes to make a test of a session's run.

use weir_core::{event::Key, fault::RunError};

use super::Session;
use crate::{
    debug::{EventId, explain},
    plan::Pipeline,
    runtime::{Run, Step},
};

impl Session {
    pub(crate) fn pipeline(&self) -> &Pipeline {
        &self.replays.pipeline
    }

    /// A muted replay from as far back as the session reaches, and the last key that the session has handled whole.
    pub(crate) fn replay(&self) -> Result<(Run, Key), RunError> {
        let whole = self.snapshot().position.map_or(Key::MIN, |position| position.through(usize::MAX));
        Ok((self.replays.run_short_of(Key::MIN, None)?, whole))
    }

    /// Replays from the start to `limit`, until `look` says that it has seen enough. True in that case.
    pub(crate) fn scan(&self, limit: Key, mut look: impl FnMut(&Step) -> bool + Send) -> Result<bool, RunError> {
        self.ask(|replays| {
            let mut run = replays.run_short_of(Key::MIN, None)?;
            let mut is_enough = explain::scan(&mut run, limit, &mut look)?;
            run.settle(&mut |step| is_enough = is_enough || look(step))?;
            Ok(is_enough)
        })
    }
}

impl EventId {
    /// The time at which the run came to it. That is later than its own if it came too late for its place.
    pub fn place(self) -> i64 {
        self.key.time
    }

    pub(crate) fn key(self) -> Key {
        self.key
    }
}
