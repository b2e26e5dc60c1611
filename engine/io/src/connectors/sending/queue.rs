//! The events between a run and the thread that sends: the part of a backlog that is in memory.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use weir_core::{event::Batch, fault::RunError};
use weir_node::{Backlog, Encoded, Link, SinkContext, SinkWriter};

use super::{Plan, worker};

const FULL_EVENTS: usize = 16_384;
const FULL_BYTES: usize = 16 << 20;
/// Even a chunk of one event keeps alive the input that it was cut from.
const FULL_CHUNKS: usize = 1024;
const HALT_PATIENCE: Duration = Duration::from_secs(5);

/// The events of one `write`.
pub struct Chunk {
    pub events: Batch,
    text: String,
    ends: Vec<usize>,
    pub first_number: u64,
    came: Instant,
    left_source: SystemTime,
}

impl Chunk {
    pub fn text(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    /// The rows from the event with this number on.
    pub fn rows_from(&self, number: u64) -> Range<usize> {
        number.saturating_sub(self.first_number) as usize..self.ends.len()
    }
}

#[derive(Default)]
pub struct State {
    pub chunks: VecDeque<Arc<Chunk>>,
    /// The numbers of the events that wait.
    pub waiting: Range<u64>,
    bytes: usize,
    /// The numbers of the batch that was last sent.
    pub attempted: Range<u64>,
    pub is_sending: bool,
    /// Whether no more events are expected, so that none lingers.
    pub is_winding_down: bool,
    pub has_input_ended: bool,
    pub halted: Option<Instant>,
    pub has_finished: bool,
    pub failure: Option<String>,
}

impl State {
    pub fn len(&self) -> usize {
        (self.waiting.end - self.waiting.start) as usize
    }

    pub fn is_full(&self, batch: usize) -> bool {
        self.len() >= FULL_EVENTS.max(2 * batch) || self.bytes >= FULL_BYTES || self.chunks.len() >= FULL_CHUNKS
    }

    pub fn longest_wait(&self) -> Option<Duration> {
        self.chunks.front().map(|chunk| chunk.came.elapsed())
    }

    /// The batch that the other side may or may not have. It goes again as it was, so that it can be told for a repeat.
    pub fn in_doubt(&self) -> Option<Range<u64>> {
        Some(self.attempted.clone()).filter(|numbers| numbers.start == self.waiting.start && !numbers.is_empty())
    }

    /// Takes off the first events, which were delivered or else rejected.
    pub fn remove(&mut self, count: usize, were_taken: bool, link: &Link) {
        let first = self.waiting.start;
        let end = first + count as u64;
        let now = SystemTime::now();
        link.tally(|tally| {
            for chunk in self.chunks.iter().take_while(|chunk| were_taken && chunk.first_number < end) {
                let events = chunk.rows_from(first).len() - chunk.rows_from(end).len();
                tally.latency.record(now.duration_since(chunk.left_source).unwrap_or_default(), events);
            }
            while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.rows_from(end).is_empty()) {
                self.bytes -= chunk.text.len();
            }
            *(if were_taken { &mut tally.delivered } else { &mut tally.rejected }) += count as u64;
            tally.settled = end;
            tally.oldest = self.chunks.front().map(|chunk| chunk.left_source);
            tally.trying_since = None;
        });
        self.waiting.start = end;
    }
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    pub changed: Condvar,
}

impl Queue {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    /// Waits until the state is as wanted, or the time is up.
    pub fn wait(&self, longest: Duration, is_wanted: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_timeout_while(self.state(), longest, |state| !is_wanted(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

pub struct Writer {
    queue: Arc<Queue>,
    batch: usize,
    is_remote: bool,
    link: Link,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(plan: Arc<Plan>, cx: SinkContext) -> Result<Writer, RunError> {
        let queue = Arc::new(Queue::default());
        let batch = plan.batch;
        let is_remote = plan.destination.is_remote();
        let link = cx.link.clone();
        link.tally(|tally| tally.settled = cx.first_event);
        queue.change(|state| {
            state.waiting = cx.first_event..cx.first_event;
            // The first release saved nothing here.
            state.attempted = cx.saved.as_deref().and_then(|saved| postcard::from_bytes(saved).ok()).unwrap_or(0..0);
        });
        let shared = queue.clone();
        let spawned = thread::Builder::new().name("weir-send".to_owned()).spawn(move || worker::work(plan, shared, cx));
        Ok(Writer {
            queue,
            batch,
            is_remote,
            link,
            thread: Some(spawned.map_err(|error| RunError::io("start a thread", &error))?),
        })
    }

    fn ask_to_stop(&self) {
        self.queue.change(|state| _ = state.halted.get_or_insert_with(Instant::now));
    }
}

impl SinkWriter for Writer {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        self.write_since(SystemTime::now(), events, encoded)
    }

    fn write_since(&mut self, left_source: SystemTime, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        let Encoded { bytes, ends } = encoded;
        let text = String::from_utf8(bytes).map_err(|_| RunError::new("an event is not UTF-8"))?;
        if !events.is_empty() {
            self.queue.change(|state| {
                let first_number = state.waiting.end;
                state.waiting.end += events.len() as u64;
                state.bytes += text.len();
                let chunk =
                    Chunk { events: events.clone(), text, ends, first_number, came: Instant::now(), left_source };
                if state.chunks.is_empty() {
                    self.link.tally(|tally| tally.oldest = Some(left_source));
                }
                state.chunks.push_back(Arc::new(chunk));
            });
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), RunError> {
        Ok(())
    }

    fn backlog(&mut self) -> Result<Backlog, RunError> {
        let state = self.queue.state();
        match &state.failure {
            Some(failure) => Err(RunError::new(failure)),
            None if state.waiting.is_empty() => Ok(Backlog::Empty),
            None if state.is_full(self.batch) => Ok(Backlog::Full),
            None => Ok(Backlog::Some),
        }
    }

    fn unsent(&self) -> Vec<(SystemTime, Batch)> {
        let state = self.queue.state();
        let rest = |chunk: &Chunk| chunk.events.slice(chunk.rows_from(state.waiting.start));
        state.chunks.iter().map(|chunk| (chunk.left_source, rest(chunk))).collect()
    }

    fn unsent_count(&self) -> u64 {
        self.queue.state().len() as u64
    }

    fn longest_wait(&self) -> Duration {
        self.queue.state().longest_wait().unwrap_or_default()
    }

    fn expect_gap(&mut self) {
        // A batch that was tried before cannot go again as it was if some of its events are lost.
        self.queue.change(|state| state.attempted.end = state.attempted.end.min(state.waiting.end));
    }

    fn skip_to(&mut self, number: u64) {
        self.queue.state().waiting = number..number;
        self.link.tally(|tally| tally.settled = number);
    }

    fn wind_down(&mut self, has_input_ended: bool) {
        let mut state = self.queue.state();
        state.has_input_ended = has_input_ended;
        if !std::mem::replace(&mut state.is_winding_down, true) {
            self.queue.changed.notify_all();
        }
    }

    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        let in_doubt = self.queue.state().in_doubt().unwrap_or(0..0);
        postcard::to_stdvec(&in_doubt).map_err(|error| RunError::new(error.to_string()))
    }

    fn halt(&mut self) {
        self.ask_to_stop();
        // What a silent server may or may not have counts as unsent, as it would after a crash.
        while self.queue.wait(HALT_PATIENCE, |state| !state.is_sending).is_sending && !self.is_remote {}
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        let is_over = |state: &State| state.waiting.is_empty() || state.failure.is_some();
        while !is_over(&self.queue.wait(Duration::from_secs(1), is_over)) {}
        self.queue.state().has_finished = true;
        self.ask_to_stop();
        _ = self.thread.take().map(JoinHandle::join);
        self.backlog().map(drop)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.ask_to_stop();
        // A file on this machine is left tidy before the process ends.
        _ = self.thread.take().filter(|_| !self.is_remote).map(JoinHandle::join);
    }
}
