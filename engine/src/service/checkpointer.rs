//! Says when a checkpoint is due, and writes it while the run goes on.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use weir_core::{fault::RunError, pool::lock};

use super::{
    StateFolder,
    recovery::{About, Phase, Stored},
};
use crate::{
    history::{Needs, Results, Shelf, Summary},
    journal::Streams,
    runtime::{Checkpoint, InputHistory, Run, SavedSink},
};

/// A run works at least this many times longer than checkpoints hold it up.
const WORK_PER_CHECKPOINT: u32 = 10;
/// While no event moves, checkpoints only keep the journal short.
const QUIET_INTERVAL: Duration = Duration::from_secs(60);

/// A checkpoint that only the history wants comes no sooner than this, nor than so many times its own pause.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(200);
const WORK_PER_KEPT_CHECKPOINT: u32 = 30;

/// Dropping it waits for the checkpoint that is being written, so that the folder is free afterwards.
pub struct Checkpointer {
    writer: Arc<Mutex<Writer>>,
    writing: Option<JoinHandle<Result<(), RunError>>>,
    interval: Duration,
    last: Instant,
    /// How long the last checkpoint held the run up.
    pause: Duration,
    events_then: u64,
}

struct Writer {
    folder: StateFolder,
    /// Those of the last checkpoint. The next may turn out damaged, so that much of each journal is kept.
    needs: Option<Needs>,
    /// The history, which then decides what is deleted.
    shelf: Option<Arc<Shelf>>,
}

impl Writer {
    fn write(
        &mut self,
        stored: &Stored,
        mut needs: Needs,
        kept: Option<(Summary, Results)>,
        streams: &Streams,
    ) -> Result<(), RunError> {
        self.shelf.iter().for_each(|shelf| self.folder.kept_records = shelf.records());
        self.folder.store(stored)?;
        needs.records = stored.nodes.segments().filter_map(|segment| segment.file_number()).collect();
        let before = self.needs.replace(needs);
        match &self.shelf {
            Some(shelf) => {
                kept.into_iter().for_each(|kept| shelf.keep(kept, &stored.nodes));
                before.into_iter().for_each(|needs| shelf.note(needs));
                Ok(())
            }
            // A recording keeps its whole journal.
            None if stored.about.epochs > 0 => Ok(()),
            None => {
                let mut spent = before.into_iter().flat_map(|needs| needs.entries);
                spent.try_for_each(|(rank, (_, entry))| streams.delete_before(rank, entry))
            }
        }
    }
}

impl Checkpointer {
    pub fn new(folder: StateFolder, interval: Duration, shelf: Option<Arc<Shelf>>) -> Checkpointer {
        Checkpointer {
            writer: Arc::new(Mutex::new(Writer { folder, needs: None, shelf })),
            writing: None,
            interval,
            last: Instant::now(),
            pause: Duration::ZERO,
            events_then: 0,
        }
    }

    /// Fails if the last checkpoint could not be written. One that `is_wanted` by the history may come early.
    pub fn is_due(&mut self, run: &Run, is_wanted: impl FnOnce() -> bool) -> Result<bool, RunError> {
        if self.writing.as_ref().is_some_and(|writing| !writing.is_finished()) {
            return Ok(false);
        }
        self.wait()?;
        let since = self.last.elapsed();
        let has_moved = run.events_handled() != self.events_then;
        if since >= SHORTEST_INTERVAL.max(self.pause * WORK_PER_KEPT_CHECKPOINT) && is_wanted() {
            return Ok(true);
        }
        Ok(since >= self.interval.max(self.pause * WORK_PER_CHECKPOINT) && (has_moved || since >= QUIET_INTERVAL))
    }

    /// Takes a checkpoint and begins to write it. A crash before that is done goes back to the one before it.
    /// The history keeps it if `summary` gives one.
    pub fn begin(
        &mut self,
        run: &mut Run,
        (about, history, phase): (&About, &InputHistory, Phase),
        streams: &Arc<Streams>,
        summary: impl FnOnce(&Run, &Checkpoint, &BTreeMap<String, SavedSink>) -> Option<(Summary, Results)>,
    ) -> Result<(), RunError> {
        self.wait()?;
        run.settle(&mut |_| {})?;
        let began = Instant::now();
        let checkpoint = run.checkpoint()?;
        let entries =
            checkpoint.journal_needs().map(|(rank, entry)| (rank, (entry, entry.min(history.first_entry(rank)))));
        let needs = Needs { entries: entries.collect(), next_rank: checkpoint.0.next_rank, ..Needs::default() };
        let sinks = run.save_sinks()?;
        let kept = summary(run, &checkpoint, &sinks);
        let stored = Stored { phase, about: about.clone(), sinks, nodes: checkpoint.0, history: history.clone() };
        let writer = self.writer.clone();
        let streams = streams.clone();
        let write = move || lock(&writer).write(&stored, needs, kept, &streams);
        let thread = thread::Builder::new().name("weir-checkpoint".to_owned()).spawn(write);
        self.writing = Some(thread.map_err(|error| RunError::io("start a thread", &error))?);
        self.last = Instant::now();
        self.pause = began.elapsed();
        self.events_then = run.events_handled();
        Ok(())
    }

    /// Waits until the last checkpoint is on disk.
    pub fn wait(&mut self) -> Result<(), RunError> {
        let Some(writing) = self.writing.take() else { return Ok(()) };
        writing.join().unwrap_or_else(|_| Err(RunError::new("a fault in Weir stopped the writing of a checkpoint")))
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        // A checkpoint that has failed leaves the folder as a crash would.
        _ = self.wait();
    }
}
