//! A run that a program pushes events into and takes results from.
//!
//! The caller's own calls drive the run, so nothing depends on the clock, and no call waits for another thread of the
//! caller's. A queue that is full is therefore an error, where a channel would block.

mod error;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Serialize, de::DeserializeOwned, ser::Error as _};
use weir_core::fault::RunError;
use weir_io::embedded::{Exchange, Inbox, Results};

pub use self::error::EmbedError;
use crate::{
    plan::{LoadedFrom, Pipeline},
    runtime::{Checkpoint, Report, Run, RunOptions, Status},
};

/// A push runs the pipeline once this much waits in its source, so that events are handled in batches.
const BATCH_BYTES: usize = 256 << 10;
/// How much may wait in one source or one sink before the caller is told to attend to it.
const QUEUE_BYTES: usize = if cfg!(test) { 1 << 20 } else { 16 << 20 };

/// A run whose `push` sources are fed, and whose `pull` sinks are emptied, by the program that holds it.
///
/// The same pushes give the same results, however often they are taken. Dropping it stops the run.
pub struct EmbeddedRun {
    run: Run,
    inboxes: BTreeMap<String, Arc<Inbox>>,
    results: BTreeMap<String, Arc<Results>>,
}

/// An [`EmbeddedRun`] at one moment: its state, the pushed events that wait, and the results that have not been taken.
/// It is held in memory.
pub struct EmbeddedCheckpoint {
    run: Checkpoint,
    /// By sink.
    results: BTreeMap<String, String>,
}

impl EmbeddedRun {
    /// Opens the sources and sinks. Each run of one pipeline has queues of its own.
    pub fn start(pipeline: &Pipeline, options: RunOptions) -> Result<EmbeddedRun, RunError> {
        EmbeddedRun::open(pipeline, options, Run::start)
    }

    /// Goes on from a checkpoint of the same pipeline. Push only the events that came after it.
    pub fn resume(
        pipeline: &Pipeline,
        options: RunOptions,
        from: &EmbeddedCheckpoint,
    ) -> Result<EmbeddedRun, RunError> {
        let resumed =
            EmbeddedRun::open(pipeline, options, |pipeline, options| Run::resume(pipeline, options, &from.run))?;
        for (sink, results) in &resumed.results {
            *results.lines() = from.results.get(sink).cloned().unwrap_or_default();
        }
        Ok(resumed)
    }

    fn open(
        pipeline: &Pipeline,
        mut options: RunOptions,
        open: impl FnOnce(&Pipeline, RunOptions) -> Result<Run, RunError>,
    ) -> Result<EmbeddedRun, RunError> {
        pipeline.runnable_plan()?;
        let exchange = Arc::new(Exchange::default());
        let mut loaded_from = LoadedFrom::clone(&pipeline.loaded_from);
        loaded_from.options.provide(exchange.clone());
        let connected = Pipeline::of(loaded_from);
        let inboxes = exchange.inboxes.all();
        // Pushes may go on for ever, so files and databases cannot wait for the end to be written.
        options.setting.terms.appends |= !inboxes.is_empty();
        Ok(EmbeddedRun { run: open(&connected, options)?, inboxes, results: exchange.results.all() })
    }

    /// Gives one event to a `push` source. It must serialise as a JSON object. After an error, it has not been taken.
    pub fn push(&mut self, source: &str, event: &impl Serialize) -> Result<(), EmbedError> {
        let line = serde_json::to_string(event)?;
        if !line.starts_with('{') {
            return Err(serde_json::Error::custom("an event must be a struct or a map").into());
        }
        // Only raw JSON can hold a line feed, and there it is white space.
        self.push_lines(source, &if line.contains('\n') { line.replace('\n', " ") } else { line })
    }

    /// Gives whole lines of JSON to a `push` source. A line that is not an object leaves by the source's `errors` port.
    pub fn push_lines(&mut self, source: &str, json_lines: &str) -> Result<(), EmbedError> {
        let inbox = find(&self.inboxes, source)?;
        self.check_open()?;
        if inbox.bytes() >= BATCH_BYTES {
            self.catch_up()?;
        }
        if inbox.bytes() >= QUEUE_BYTES {
            return Err(self.check_room().err().unwrap_or(EmbedError::SourceAhead { source: source.to_owned() }));
        }
        inbox.push(json_lines);
        Ok(())
    }

    /// Promises that no source will be pushed an event before this time, in microseconds since 1970.
    ///
    /// Windows that end by then close, and timers fire. An earlier event that does follow is late.
    pub fn advance_time(&mut self, micros: i64) -> Result<(), EmbedError> {
        self.check_open()?;
        jiff::Timestamp::from_microsecond(micros).map_err(|_| EmbedError::TimeOutOfRange)?;
        self.inboxes.values().for_each(|inbox| inbox.advance_time(micros));
        Ok(self.catch_up()?)
    }

    /// Handles all that has been pushed, and takes the events that have reached a `pull` sink.
    ///
    /// If one of them doesn't fit `T`, none is taken.
    pub fn take<T: DeserializeOwned>(&mut self, sink: &str) -> Result<Vec<T>, EmbedError> {
        let results = self.results_of(sink)?;
        let mut lines = results.lines();
        let events = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        lines.clear();
        Ok(events)
    }

    /// As [`EmbeddedRun::take`], with each event as a line of JSON.
    pub fn take_lines(&mut self, sink: &str) -> Result<String, EmbedError> {
        Ok(std::mem::take(&mut *self.results_of(sink)?.lines()))
    }

    /// Ends the input, runs to the end and closes the sinks. Their last results can be taken afterwards.
    ///
    /// It holds however many results that gives, and waits for any other source to end.
    pub fn finish(&mut self) -> Result<Report, RunError> {
        // Time must first reach what was promised, or where it stops would depend on when results were last taken.
        while !self.run.advance_without_waiting()? {}
        self.inboxes.values().for_each(|inbox| inbox.end());
        while self.run.advance()? == Status::Running {}
        Ok(self.report())
    }

    /// Whether the run has come to its end or has failed. A pipeline without a `push` source ends with its input.
    pub fn is_finished(&self) -> bool {
        self.run.is_over()
    }

    /// The figures so far. [`Report::unhandled`] tells of late and faulty events that no node has read.
    pub fn report(&self) -> Report {
        self.run.report()
    }

    /// Saves all that it takes to go on from here.
    pub fn checkpoint(&mut self) -> Result<EmbeddedCheckpoint, RunError> {
        let run = self.run.checkpoint()?;
        let results = self.results.iter().map(|(sink, results)| (sink.clone(), results.lines().clone())).collect();
        Ok(EmbeddedCheckpoint { run, results })
    }

    fn check_open(&mut self) -> Result<(), EmbedError> {
        if self.run.is_over() {
            // A run that has failed says why each time that it is asked.
            self.run.advance()?;
            return Err(EmbedError::Finished);
        }
        Ok(())
    }

    fn check_room(&self) -> Result<(), EmbedError> {
        match self.results.iter().find(|(_, results)| results.lines().len() >= QUEUE_BYTES) {
            Some((sink, _)) => Err(EmbedError::ResultsFull { sink: sink.clone() }),
            None => Ok(()),
        }
    }

    /// Works until more input is needed, or until a sink is full.
    fn catch_up(&mut self) -> Result<(), RunError> {
        while self.check_room().is_ok() {
            if self.run.advance_without_waiting()? {
                return Ok(());
            }
        }
        // Steps that are under way would go on adding results behind the caller's back.
        self.run.settle(&mut |_| {})
    }

    /// A sink that has results gives them first, and tells of a failure or of another sink that is full once it has none.
    fn results_of(&mut self, sink: &str) -> Result<Arc<Results>, EmbedError> {
        let results = find(&self.results, sink)?;
        let worked = self.catch_up();
        let is_empty = results.lines().is_empty();
        if is_empty {
            worked?;
        }
        if is_empty && !self.run.is_over() {
            self.check_room()?;
        }
        Ok(results)
    }
}

fn find<T>(queues: &BTreeMap<String, Arc<T>>, id: &str) -> Result<Arc<T>, EmbedError> {
    let missing = || EmbedError::NoSuchNode { id: id.to_owned(), known: queues.keys().cloned().collect() };
    queues.get(id).cloned().ok_or_else(missing)
}
