//! Says when a checkpoint is due, and writes it while the run goes on.

use std::{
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
    journal::Streams,
    runtime::{InputHistory, Run},
};

/// A run works at least this many times longer than checkpoints hold it up.
const WORK_PER_CHECKPOINT: u32 = 10;
/// While no event moves, checkpoints only keep the journal short.
const QUIET_INTERVAL: Duration = Duration::from_secs(60);

/// Each live source's rank, and the first entry of its journal that a checkpoint needs, to go on or to rebuild a node.
type JournalNeeds = Vec<(u16, u64)>;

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
    needs: JournalNeeds,
}

impl Writer {
    fn write(&mut self, stored: &Stored, needs: JournalNeeds, streams: &Streams) -> Result<(), RunError> {
        self.folder.store(stored)?;
        // A recording keeps its whole journal.
        let spent = std::mem::replace(&mut self.needs, needs).into_iter().filter(|_| stored.about.epochs == 0);
        spent.into_iter().try_for_each(|(rank, entry)| streams.delete_before(rank, entry))
    }
}

impl Checkpointer {
    pub fn new(folder: StateFolder, interval: Duration) -> Checkpointer {
        Checkpointer {
            writer: Arc::new(Mutex::new(Writer { folder, needs: Vec::new() })),
            writing: None,
            interval,
            last: Instant::now(),
            pause: Duration::ZERO,
            events_then: 0,
        }
    }

    /// Fails if the last checkpoint could not be written.
    pub fn is_due(&mut self, run: &Run) -> Result<bool, RunError> {
        if self.writing.as_ref().is_some_and(|writing| !writing.is_finished()) {
            return Ok(false);
        }
        self.wait()?;
        let since = self.last.elapsed();
        let has_moved = run.events_handled() != self.events_then;
        Ok(since >= self.interval.max(self.pause * WORK_PER_CHECKPOINT) && (has_moved || since >= QUIET_INTERVAL))
    }

    /// Takes a checkpoint and begins to write it. A crash before that is done goes back to the one before it.
    pub fn begin(
        &mut self,
        run: &mut Run,
        about: &About,
        history: &InputHistory,
        phase: Phase,
        streams: &Arc<Streams>,
    ) -> Result<(), RunError> {
        self.wait()?;
        run.settle(&mut |_| {})?;
        let began = Instant::now();
        let checkpoint = run.checkpoint()?;
        let needs =
            checkpoint.journal_needs().map(|(rank, entry)| (rank, entry.min(history.first_entry(rank)))).collect();
        let sinks = run.save_sinks()?;
        let stored = Stored { phase, about: about.clone(), sinks, nodes: checkpoint.0, history: history.clone() };
        let writer = self.writer.clone();
        let streams = streams.clone();
        let write = move || lock(&writer).write(&stored, needs, &streams);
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
