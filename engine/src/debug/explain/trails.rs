//! Finds out which events of a stretch contributed, where a node stores only the stretch's ends.

use std::{collections::HashSet, sync::Arc};

use weir_core::{event::Key, fault::RunError};
use weir_node::{Cause, Trail};

use crate::{
    debug::{
        EventId, progress,
        replay::{Replays, Slice},
    },
    runtime::{Run, Step},
};

/// Replays in which nodes keep trails.
pub struct Trails {
    replays: Arc<Replays>,
    /// The last one, which may serve a later result too, and the key from which it has kept them.
    run: Option<(Run, Key)>,
}

/// What a traced step says of one of its events.
pub fn causes_of(step: &Step, id: EventId) -> &[Cause] {
    let of_port = step.outcome(id.wire.node).and_then(|outcome| outcome.outputs.causes.get(id.wire.port));
    of_port.zip(id.locate(step)).and_then(|(causes, (_, row))| causes.get(row)).map_or(&[], Vec::as_slice)
}

impl Trails {
    pub fn new(replays: Arc<Replays>) -> Trails {
        Trails { replays, run: None }
    }

    /// An event's causes, with each [`Cause::Among`] resolved as far as the history reaches.
    pub fn resolve(&mut self, id: EventId, causes: &[Cause]) -> Result<Vec<Cause>, RunError> {
        let mut causes = causes.to_vec();
        let mut kept_from = Key::MAX;
        // A stretch may turn out to rest on values that are older still.
        while let Some(from) = self.earliest_unresolved(&causes).filter(|from| *from < kept_from) {
            let mut run = match self.run.take() {
                Some((run, since)) if since <= from && run.through() < id.key => {
                    kept_from = since;
                    run
                }
                _ => {
                    kept_from = from;
                    self.replays.run_short_of(from, None)?
                }
            };
            run.set_tracing(false);
            run.keep_trails();
            while !progress::advance(&mut run, id.key.before(), &mut |_| {})? {}
            run.settle(&mut |_| {})?;
            let slice = Slice::take(&mut run, id.key)?;
            let found = slice.step_of(id.wire.node).map_or(&[][..], |step| causes_of(step, id));
            causes = Trail::unfold(found, &mut HashSet::new());
            self.run = Some((run, kept_from));
        }
        Ok(causes)
    }

    fn earliest_unresolved(&self, causes: &[Cause]) -> Option<Key> {
        let horizon = self.replays.horizon();
        let first = |cause: &Cause| match cause {
            Cause::Among { first, last } if last.key > horizon => Some(first.key),
            _ => None,
        };
        causes.iter().filter_map(first).min()
    }
}
