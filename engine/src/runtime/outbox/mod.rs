//! An open sink, with the events that wait for it. None is lost over a checkpoint, a reload or a stop.
//!
//! A sink's events are numbered. Its writer has the first few thousand that are unsent. In a live run the others wait on
//! disk, so that one destination never holds up the rest. They are kept as events rather than as what would be sent, so
//! that an edit to the sink applies to them.

mod previous;
mod spool;
mod waiting;

use std::{
    ops::Range,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use weir_core::{
    event::{Batch, KeptBatch, Schema},
    fault::RunError,
    pool::Pool,
};
use weir_node::{Backlog, Backoff, Encoded, Link, SharedResources, Sink, SinkContext, SinkFolder, SinkWriter};

pub use self::previous::{PreviousSink, SavedSink};
use self::{
    previous::{Design, Details, Rest, Start},
    spool::NumberedBatch,
    waiting::Waiting,
};
use crate::plan::PlanNode;

/// Unless they can go to disk, the sources are held back once this many events wait for a sink that cannot be opened.
const MOST_WAITING: u64 = 50_000;
/// So many events that are just on their way are saved in a checkpoint itself, which spares the disk a file.
const MOST_IN_CHECKPOINT: u64 = 1000;
/// A full writer whose events are no older than this is only meeting a burst. Waiting for it is cheaper than the disk.
const BURST_TIME: Duration = Duration::from_millis(250);
const BETWEEN_DISK_TRIES: Duration = Duration::from_secs(1);

/// How all the sinks of a run are opened.
#[derive(Clone, Default)]
pub struct Terms {
    pub appends: bool,
    pub has_live_source: bool,
    /// See [`SinkContext::is_guest`].
    pub is_guest: bool,
    /// The folder in which checkpoints are kept, so that a later run may resume this one.
    pub state: Option<PathBuf>,
    /// Whether the run that saved the checkpoint may have written more after it.
    pub follows_crash: bool,
    /// Whether events wait for a sink that cannot be opened, since an edit may yet put it right.
    pub is_patient: bool,
    /// See [`SinkContext::all_or_nothing`].
    pub all_or_nothing: Option<SharedResources>,
    /// See [`SinkContext::pool`].
    pub pool: Option<Pool>,
}

pub struct Outbox {
    sink: Arc<dyn Sink>,
    schema: Arc<Schema>,
    design: Design,
    cx: SinkContext,
    is_patient: bool,
    /// The sink's writer, or `None` until it could be opened.
    writer: Option<Box<dyn SinkWriter>>,
    retry: (Instant, Backoff),
    waiting: Waiting,
    /// Whether the writer has fallen behind, so that new events wait.
    is_behind: bool,
    /// Whether the next events could not be read from disk.
    is_unreadable: bool,
    /// When events last failed to go to disk.
    disk_failed: Option<Instant>,
    /// The last warning about the backlog, which is not given twice in a row.
    warning: String,
    /// The numbers of the unsent events at the last two checkpoints, the older first.
    saved: [Range<u64>; 2],
}

impl Outbox {
    /// `sink` is the node's, and doesn't write to the standard output. `folder` names its folder among the state.
    pub fn open(
        node: &PlanNode,
        sink: &Arc<dyn Sink>,
        folder: &str,
        terms: Terms,
        previous: Option<PreviousSink>,
    ) -> Result<Outbox, RunError> {
        let design = Design::of(node);
        let schema = node.inputs[0].schema.clone();
        let appends = terms.appends || matches!(previous, Some(PreviousSink::Open(_)));
        let Start { stream_id, former_streams, waiting, writer } = match previous {
            Some(PreviousSink::Open(mut outbox)) if outbox.design == design => {
                outbox.sink = sink.clone();
                outbox.schema = schema;
                return Ok(*outbox);
            }
            Some(previous) => previous.into_start()?,
            None => Start::afresh(SinkFolder::of(folder, terms.state.as_deref()))?,
        };
        let cx = SinkContext {
            is_live: appends,
            has_live_source: terms.has_live_source,
            is_guest: terms.is_guest,
            is_durable: terms.state.is_some(),
            follows_crash: terms.follows_crash,
            all_or_nothing: terms.all_or_nothing.filter(|_| !appends),
            saved: writer.filter(|(saved_by, _)| *saved_by == design).map(|(_, writer)| writer),
            stream_id,
            former_streams,
            first_event: waiting.numbers().start,
            link: Link::default(),
            pool: terms.pool.filter(|_| !appends),
            folder: waiting.spool.folder.clone(),
        };
        let mut outbox = Outbox {
            sink: sink.clone(),
            is_patient: terms.is_patient,
            writer: None,
            retry: (Instant::now(), Backoff::default()),
            is_behind: false,
            is_unreadable: false,
            disk_failed: None,
            warning: String::new(),
            saved: [0..0, 0..0],
            schema,
            design,
            cx,
            waiting,
        };
        outbox.try_opening()?;
        outbox.refill()?;
        outbox.tell_figures();
        Ok(outbox)
    }

    fn try_opening(&mut self) -> Result<(), RunError> {
        match self.sink.open(self.cx.clone()) {
            Ok(writer) => self.writer = writer,
            Err(error) if self.is_patient => {
                self.cx.link.down(error.message());
                self.retry.0 = Instant::now() + self.retry.1.next_wait();
                return Ok(());
            }
            Err(error) => return Err(error),
        }
        if self.retry.1.has_failed() {
            self.cx.link.up("open");
        }
        Ok(())
    }

    pub fn write(&mut self, events: &Batch, encoded: Encoded, other_inputs: &[Batch]) -> Result<(), RunError> {
        self.write_since(Instant::now(), events, encoded, other_inputs)
    }

    /// Writes as [`Outbox::write`] does, for events that left their source at `left_source`.
    pub fn write_since(
        &mut self,
        left_source: Instant,
        events: &Batch,
        encoded: Encoded,
        other_inputs: &[Batch],
    ) -> Result<(), RunError> {
        let left_source = SystemTime::now() - left_source.elapsed();
        if let Some(writer) = &mut self.writer {
            (1..).zip(other_inputs).for_each(|(input, events)| writer.write_other(input, events));
        }
        match self.writer.as_mut().filter(|_| self.waiting.is_empty() && !self.is_behind) {
            Some(writer) => {
                self.waiting.pass(events.len());
                writer.write_since(left_source, events, encoded)?;
            }
            None => {
                self.waiting.push(events.clone(), left_source);
                self.overflow();
            }
        }
        self.tell_figures();
        Ok(())
    }

    /// Moves its events along, and says whether the sources must wait. It is to be called often.
    pub fn backlog(&mut self) -> Result<Backlog, RunError> {
        if self.writer.is_none() && Instant::now() >= self.retry.0 {
            self.try_opening()?;
        }
        if !self.waiting.is_empty() || self.waiting.spool.bytes() > 0 {
            self.refill()?;
            self.release();
            self.overflow();
            self.tell_figures();
        }
        let in_memory = self.waiting.in_memory();
        let has_room = self.cx.has_live_source && in_memory == 0 && self.has_room_on_disk();
        let Some(writer) = &mut self.writer else {
            return Ok(if in_memory < MOST_WAITING && self.has_room_on_disk() { Backlog::Some } else { Backlog::Full });
        };
        let own = writer.backlog()?;
        self.is_behind = own == Backlog::Full && has_room && writer.longest_wait() > BURST_TIME;
        Ok(match self.waiting.is_empty() {
            true if !self.is_behind => own,
            _ if has_room => Backlog::Some,
            _ => Backlog::Full,
        })
    }

    /// Gives the writer waiting events until it is full.
    fn refill(&mut self) -> Result<(), RunError> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        while !self.waiting.is_empty() && writer.backlog()? != Backlog::Full {
            // The writer's numbers have no gaps, so it sends what it has before any damage is passed over.
            self.is_unreadable &= writer.unsent_count() > 0;
            if self.is_unreadable {
                break;
            }
            match self.waiting.pop() {
                Ok(None) => break,
                Ok(Some(lot)) => {
                    let events = lot.events.fitted_to(&self.schema);
                    writer.write_since(lot.left_source, &events, self.sink.encode(&events)?)?;
                }
                Err(_) if writer.unsent_count() > 0 => {
                    self.is_unreadable = true;
                    writer.expect_gap();
                }
                Err(error) => {
                    let Some(loss) = self.waiting.pass_over_damage(&error) else {
                        self.cx.link.down(format!("cannot read the events that wait on disk: {error}"));
                        break;
                    };
                    self.cx.link.warn(loss);
                    writer.skip_to(self.waiting.numbers().start);
                }
            }
        }
        Ok(())
    }

    /// Frees the disk of the events that are no longer needed.
    fn release(&mut self) {
        // What is sent stays sent, whereas a restart cuts a file back to one of the last two checkpoints.
        let is_for_good = self.sink.backlog_limit().is_some() || !self.cx.is_durable;
        self.waiting.spool.release(if is_for_good { self.first_unsent() } else { self.saved[0].start });
    }

    fn has_room_on_disk(&self) -> bool {
        self.waiting.spool.bytes() < self.sink.backlog_limit().unwrap_or(SinkContext::USUAL_BACKLOG_LIMIT)
    }

    /// In a live run, moves the events that wait in memory to disk. Where that fails they stay, and hold the sources back.
    fn overflow(&mut self) {
        let has_just_failed = self.disk_failed.is_some_and(|failed| failed.elapsed() < BETWEEN_DISK_TRIES);
        if !self.cx.has_live_source || self.waiting.in_memory() == 0 || has_just_failed {
            return;
        }
        let spilled = self.spill();
        self.disk_failed = spilled.is_err().then(Instant::now);
        if spilled.is_ok() && !self.warning.is_empty() && self.has_room_on_disk() {
            return;
        }
        let folder = self.cx.folder.path().unwrap_or_else(std::env::temp_dir);
        let folder = folder.display();
        let warning = match spilled {
            Err(error) => format!("cannot keep its backlog in {folder}, so the sources wait for it: {error}"),
            Ok(()) if !self.has_room_on_disk() => {
                "its backlog has reached `max_backlog`, so the sources wait for it".to_owned()
            }
            Ok(()) if self.cx.is_durable => format!("it is behind, so its events wait in {folder}"),
            Ok(()) => format!(
                "it is behind, so its events wait in {folder}; only with --state would they be sent after a restart"
            ),
        };
        if warning != self.warning {
            self.cx.link.warn(&warning);
            self.warning = warning;
        }
    }

    /// Puts every unsent event on disk that is not there yet.
    fn spill(&mut self) -> std::io::Result<()> {
        let unsent = if self.waiting.has_passed_the_spool() { self.with_writer() } else { Vec::new() };
        self.waiting.spill(&unsent)
    }

    /// The unsent events that the writer has.
    fn with_writer(&self) -> Vec<NumberedBatch> {
        let unsent = self.writer.as_ref().map(|writer| writer.unsent()).unwrap_or_default();
        let mut next = self.waiting.numbers().start - unsent.iter().map(|(_, events)| events.len() as u64).sum::<u64>();
        let lot = |(left_source, events)| {
            let lot = NumberedBatch { first: next, left_source, events: KeptBatch(events) };
            next = lot.end();
            lot
        };
        unsent.into_iter().map(lot).collect()
    }

    fn first_unsent(&self) -> u64 {
        self.waiting.numbers().start - self.writer.as_ref().map_or(0, |writer| writer.unsent_count())
    }

    fn tell_figures(&self) {
        if self.sink.backlog_limit().is_some() {
            self.cx.link.tally(|tally| {
                tally.given = self.waiting.numbers().end;
                tally.backlog_bytes = self.waiting.spool.bytes();
            });
        }
    }

    pub fn link(&self) -> &Link {
        &self.cx.link
    }

    pub fn flush(&mut self) -> Result<(), RunError> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.flush())
    }

    /// See [`SinkWriter::wind_down`].
    pub fn wind_down(&mut self, has_input_ended: bool) {
        self.writer.iter_mut().for_each(|writer| writer.wind_down(has_input_ended));
    }

    /// Stops sending. If events are left, it gives a sentence that says what becomes of them.
    pub fn halt(&mut self) -> Option<String> {
        self.writer.iter_mut().for_each(|writer| writer.halt());
        self.leave_unsent()
    }

    fn leave_unsent(&mut self) -> Option<String> {
        self.release();
        let unsent = Some(self.waiting.numbers().end - self.first_unsent()).filter(|unsent| *unsent > 0)?;
        Some(match (self.cx.is_durable, self.cx.has_live_source) {
            (true, _) => format!("{unsent} events were not sent, and are kept for the next run"),
            (false, true) => {
                self.drop_writer();
                let unsent = self.waiting.numbers().count();
                format!("{unsent} events were not sent; {}", self.waiting.salvage())
            }
            // The input is still there to be read again.
            (false, false) => format!("{unsent} events were not sent"),
        })
    }

    fn drop_writer(&mut self) {
        let unsent = self.with_writer();
        self.waiting.take_back(unsent);
        self.writer = None;
    }

    pub fn save(&mut self) -> Result<SavedSink, RunError> {
        let writer = self.writer.as_mut().map(|writer| writer.save()).transpose()?.or_else(|| self.cx.saved.clone());
        let with_writer = self.with_writer();
        let Range { start: next, end } = self.waiting.numbers();
        let first_unsent = with_writer.first().map_or(next, |lot| lot.first);
        // Events that have waited since the last checkpoint may wait through many more, so they are written just once.
        let are_new = first_unsent >= self.saved[1].end.max(self.waiting.spool.end());
        let (unsent, spooled) = if are_new && end - first_unsent <= MOST_IN_CHECKPOINT {
            let unsent = with_writer.iter().chain(self.waiting.held()).map(|lot| lot.events.clone());
            (unsent.collect(), 0)
        } else {
            let kept = self.waiting.spill(&with_writer).and_then(|()| self.waiting.spool.sync());
            kept.map_err(|error| RunError::io("keep its backlog in the state folder", &error))?;
            (Vec::new(), end - first_unsent)
        };
        let former_streams = self.cx.former_streams.iter().filter(|(_, end)| *end >= first_unsent).cloned().collect();
        let rest = Rest::Full(Details { writer, spooled, former_streams });
        self.saved = [self.saved[1].clone(), first_unsent..end];
        Ok(SavedSink { stream_id: self.cx.stream_id.clone(), design: self.design.clone(), first_unsent, unsent, rest })
    }

    /// Closes it for good, and gives what its successor is to send.
    fn retire(mut self) -> Result<Start, RunError> {
        let is_drained = self.backlog() == Ok(Backlog::Empty);
        match self.writer.take_if(|_| is_drained) {
            Some(writer) => writer.finish()?,
            None => self.writer.iter_mut().for_each(|writer| writer.halt()),
        }
        self.drop_writer();
        self.release();
        Ok(Start {
            stream_id: self.cx.stream_id.clone(),
            former_streams: self.cx.former_streams.clone(),
            waiting: std::mem::take(&mut self.waiting),
            writer: None,
        })
    }

    pub fn finish(mut self) -> Result<(), RunError> {
        self.release();
        self.writer.take().map_or(Ok(()), SinkWriter::finish)
    }
}

impl Drop for Outbox {
    /// A run that fails has no checkpoint to leave its events in, unless it has a state folder.
    fn drop(&mut self) {
        if self.cx.has_live_source && !self.cx.is_durable {
            // What cannot be written now is among the unsent events.
            _ = self.flush();
            self.leave_unsent().into_iter().for_each(|warning| self.cx.link.warn(warning));
        }
    }
}
