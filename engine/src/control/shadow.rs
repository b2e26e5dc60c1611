//! Runs an edition muted beside the real one, on the same journals, and counts how their results differ.
//!
//! It follows the run's checkpoints on disk: from each to the next, it replays both editions. So it can fall behind or
//! fail without the run noticing.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use weir_core::{
    clock::wall_clock,
    event::{Micros, time::format_instant},
    fault::{RunError, guarded},
    pool::{STACK_BYTES, lock},
};

use super::{ShadowStatus, Shared, deploy::keep_latest};
use crate::{
    history::{Follower, ignore_time, journals_of},
    journal::{LocalJournals, Storage, Streams},
    plan::Pipeline,
    runtime::{Checkpoint, Past, RunOptions},
    service::{Edit, RecordFiles, newest_checkpoint},
};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// Dropping it ends its thread.
pub struct Shadow(Arc<Mutex<ShadowStatus>>);

pub fn now() -> String {
    let now = wall_clock();
    format_instant(now - now % 1_000_000)
}

struct Following {
    shared: Arc<Shared>,
    streams: Arc<Streams>,
    /// The digest of the edition that `old` is.
    digest: u64,
    old: Follower,
    new: Follower,
    since: Micros,
}

impl Following {
    /// Takes the edition over from the newest checkpoint, as deploying it would.
    fn begin(shared: &Arc<Shared>, pipeline: Pipeline, notes: &mut Vec<String>) -> Result<Following, RunError> {
        let running = lock(&shared.running).clone();
        let (_, stored) = newest_checkpoint(&shared.state)?;
        if stored.about.digest != running.about.digest {
            return Err(RunError::new("another edition is being swapped in"));
        }
        RecordFiles::of(&shared.state)
            .open(stored.nodes.segments())
            .map_err(|error| RunError::io("read the checkpoint", &error))?;
        let journals = Arc::new(LocalJournals(journals_of(&shared.state)));
        let streams = Streams::new(Storage::Followed { journals, waits: false }, String::new(), false);
        let checkpoint = Checkpoint(stored.nodes);
        let options = RunOptions { threads: Some(1), ..RunOptions::default() };
        let edit = Edit::apply(
            &checkpoint,
            &pipeline,
            &Past { history: &stored.history, streams: &streams, options: &options, state: None },
        )?;
        let new = Follower { pipeline, checkpoint: edit.carried.checkpoint };
        notes.clear();
        let since = ignore_time(&new, notes)?;
        let old = Follower { pipeline: running.edition.pipeline, checkpoint };
        Ok(Following { shared: shared.clone(), streams, digest: stored.about.digest, old, new, since })
    }

    /// Goes on to the newest checkpoint.
    fn catch_up(&mut self, status: &mut ShadowStatus, is_wanted: impl Fn() -> bool) -> Result<(), RunError> {
        let (_, stored) = newest_checkpoint(&self.shared.state)?;
        if stored.about.digest != self.digest {
            *self = Following::begin(&self.shared, self.new.pipeline.clone(), &mut status.notes)?;
            return Ok(());
        }
        let newest = Checkpoint(stored.nodes);
        let until = Follower::places(&newest.marks(), &newest.ranks());
        if until == Follower::places(&self.old.checkpoint.marks(), &self.old.checkpoint.ranks()) {
            return Ok(());
        }
        let mut differences = VecDeque::from(status.differences.clone());
        Follower::compare(
            [&mut self.old, &mut self.new],
            (&self.streams, &until, Some(1)),
            (&mut status.tallies, self.since),
            |found| {
                keep_latest(&mut differences, found);
                is_wanted()
            },
        )?;
        status.differences = differences.into();
        Ok(())
    }
}

impl Shadow {
    pub(super) fn start(shared: &Arc<Shared>, pipeline: Pipeline, by: &str) -> Result<Shadow, RunError> {
        let mut status = ShadowStatus { since: now(), by: by.to_owned(), ..ShadowStatus::default() };
        let mut following = Following::begin(shared, pipeline, &mut status.notes)?;
        let shadow = Shadow(Arc::new(Mutex::new(status.clone())));
        let shown = Arc::downgrade(&shadow.0);
        let follow = move || {
            while shown.strong_count() > 0 {
                let followed = guarded(|| following.catch_up(&mut status, || shown.strong_count() > 0));
                status.failure = followed.err().map(|error| error.to_string());
                shown.upgrade().iter().for_each(|shown| lock(shown).clone_from(&status));
                thread::sleep(if status.failure.is_some() { 20 * LOOK_INTERVAL } else { LOOK_INTERVAL });
            }
        };
        let thread = thread::Builder::new().name("weir-shadow".to_owned()).stack_size(STACK_BYTES).spawn(follow);
        thread.map(|_| shadow).map_err(|error| RunError::io("start a thread", &error))
    }

    pub fn status(&self) -> ShadowStatus {
        lock(&self.0).clone()
    }
}
