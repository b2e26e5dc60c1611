//! The writer of a live run, or of one with state: it adds to its files, and keeps events while it cannot.

mod appender;
mod ledger;
mod many;
mod recent;
mod recovery;
mod spool;
mod tables;
#[cfg(test)]
mod tests;
mod write_log;

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    ops::Range,
    sync::Arc,
    time::{Instant, SystemTime},
};

use weir_core::{event::Batch, fault::RunError};
use weir_formats::encode::Compression;
use weir_node::{Backlog, Backoff, Encoded, SinkContext, SinkWriter};

use self::{
    appender::Appender,
    ledger::Ledger,
    tables::Tables,
    write_log::{Progress, WriteLog},
};
pub use self::{many::ManyLive, tables::salvage_rows};
use super::{
    Encoding, Plan,
    parts::{Part, Rows},
};

/// Events are written when the input pauses, or once they take this much.
const WRITE_BYTES: usize = 128 << 10;
/// Each write of compressed text is a frame of its own, and small frames compress poorly.
const FRAME_BYTES: usize = 4 << 20;
/// While the file cannot be written, the sink takes no more events once this many bytes are waiting.
const FULL_BYTES: usize = 16 << 20;
/// The same limit in batches, because even a batch of one event keeps alive the input that it was cut from.
const FULL_BATCHES: usize = 16 << 10;

#[expect(clippy::large_enum_variant, reason = "a sink has only one")]
enum Target {
    /// The file of the last part, once that has been opened.
    Text(Option<Appender>),
    Parquet(Tables),
}

struct Waiting {
    events: Batch,
    rows: Rows,
    /// How many of the events have been written.
    done: usize,
    /// Each one's number among the sink's events, if they are only those for one of its files.
    numbers: Option<Vec<u64>>,
}

pub struct LiveWriter {
    plan: Arc<Plan>,
    cx: SinkContext,
    write_log: WriteLog,
    target: Target,
    /// The last part that was written to.
    part: Option<Part>,
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    /// The number of the first event that waits.
    next_event: u64,
    /// Events before this number were written before a crash, where they cannot be taken back, so they are left out.
    written_until: u64,
    backoff: Backoff,
    retry_at: Instant,
    is_halted: bool,
}

impl LiveWriter {
    pub fn open(plan: Arc<Plan>, cx: SinkContext) -> io::Result<LiveWriter> {
        let (mut write_log, notes) = WriteLog::open(&cx, recovery::is_needed(&plan, &cx))?;
        let mut ledger = recovery::recover(&plan, &cx, &mut write_log, notes)?;
        let mut tables = Tables::new(&plan, &cx);
        tables.recover(&mut ledger, &mut write_log)?;
        let target = match *plan.encoding {
            Encoding::Text(_) => Target::Text(None),
            Encoding::Parquet(_) => tables.check_writable().map(|()| Target::Parquet(tables))?,
        };
        let mut writer = LiveWriter {
            part: ledger.part,
            next_event: cx.first_event,
            written_until: ledger.written_until,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            backoff: Backoff::default(),
            retry_at: Instant::now(),
            is_halted: false,
            plan,
            cx,
            write_log,
            target,
        };
        writer.open_text(ledger.unclaimed).map(|()| writer)
    }

    /// Opens the text file now, so that a wrong path or other columns stop the run before it takes any input.
    fn open_text(&mut self, unclaimed: Option<u64>) -> io::Result<()> {
        let Target::Text(appender) = &mut self.target else { return Ok(()) };
        let is_dated = self.plan.rolling.period.is_some();
        if self.part.is_none() && !is_dated && !self.plan.is_one_of_many {
            self.part = Some(self.plan.first_free(Part::new(0, 1)));
        }
        let Some(part) = &self.part else { return Ok(()) };
        let appender = appender.insert(Appender::new(&self.plan, part, self.cx.is_durable, unclaimed));
        // The part of an earlier period may have been archived, and is not made again for nothing.
        if self.plan.is_one_of_many || is_dated && !appender.path().exists() { Ok(()) } else { appender.begin() }
    }

    /// Writes all that waits, or as much as comes before a failure.
    fn write_waiting(&mut self) -> io::Result<()> {
        while let Some(first) = self.waiting.front() {
            let next = self.plan.rolling.next_part(self.part.as_ref(), &first.events, first.done);
            let Some(mut part) = next.map(|next| self.plan.first_free(next)).or(self.part) else { break };
            let mut taken: Vec<(&Rows, Range<usize>)> = Vec::new();
            let mut end = self.next_event;
            for Waiting { events, rows, done, numbers } in &self.waiting {
                let range = self.plan.rolling.fill(&mut part, events, rows, *done);
                end = numbers.as_ref().map_or(end + range.len() as u64, |numbers| {
                    numbers[range.clone()].last().map_or(end, |last| last + 1)
                });
                let is_whole = range.end == events.len();
                taken.push((rows, range));
                if !is_whole {
                    break;
                }
            }
            let count: usize = taken.iter().map(|(_, range)| range.len()).sum();
            let progress = Progress {
                part,
                events: first.numbers.as_ref().map_or(self.next_event, |numbers| numbers[first.done])..end,
            };
            match &mut self.target {
                Target::Parquet(tables) => tables.write(&taken, progress, &mut self.write_log)?,
                Target::Text(appender) => {
                    let text = text_of(&taken);
                    let text = match self.plan.avro() {
                        Some(file) => file.pack(count, &text)?,
                        None => text,
                    };
                    let path = self.plan.path(&part);
                    appender.take_if(|last| last.path() != path).map_or(Ok(()), |mut last| last.close())?;
                    appender.get_or_insert_with(|| Appender::new(&self.plan, &part, self.cx.is_durable, None)).append(
                        &text,
                        progress,
                        &mut self.write_log,
                    )?;
                }
            }
            self.part = Some(part);
            self.pass(count);
        }
        Ok(())
    }

    /// Lets go of the first events that wait.
    fn pass(&mut self, mut count: usize) {
        while let Some(first) = self.waiting.front_mut().filter(|_| count > 0) {
            let passed = first.done..first.events.len().min(first.done + count);
            self.waiting_bytes -= first.rows.span(&passed).len();
            self.next_event += passed.len() as u64;
            if let Some(numbers) = &first.numbers {
                self.next_event = numbers[passed.end - 1] + 1;
                // Another file may still wait for earlier events, so a checkpoint may give these again.
                self.written_until = self.next_event;
            }
            count -= passed.len();
            first.done = passed.end;
            self.waiting.pop_front_if(|first| first.done == first.events.len());
        }
    }

    /// Writes what waits, and sees to a file that was rotated or a Parquet part that is due.
    fn catch_up(&mut self) -> io::Result<()> {
        let is_idle = self.waiting.is_empty();
        self.write_waiting()?;
        match &mut self.target {
            Target::Text(Some(appender)) if is_idle => appender.tend(),
            Target::Parquet(tables) if tables.is_due() => self.close_table(),
            _ => Ok(()),
        }
    }

    fn close_table(&mut self) -> io::Result<()> {
        if let Target::Parquet(tables) = &mut self.target
            && let Some(published) = tables.publish(&mut self.write_log)?
        {
            self.part = Some(published);
        }
        Ok(())
    }

    /// Tries the job unless it is too soon after a failure. In a live run, a failure only makes events wait.
    fn attempt(&mut self, job: fn(&mut LiveWriter) -> io::Result<()>) -> Result<(), RunError> {
        if self.is_halted || self.backoff.has_failed() && Instant::now() < self.retry_at {
            return Ok(());
        }
        match job(self) {
            Ok(()) if self.backoff.has_failed() => {
                self.backoff.reset();
                self.cx.link.up(format!("writing {}", self.plan.location));
            }
            Ok(()) => {}
            Err(error) if self.cx.has_live_source && error.kind() != ErrorKind::BrokenPipe => {
                self.cx.link.down(self.plan.failure(&error).message());
                self.retry_at = Instant::now() + self.backoff.next_wait();
            }
            Err(error) => return Err(self.plan.failure(&error)),
        }
        Ok(())
    }

    /// Leaves nothing waiting, and no Parquet part open.
    fn wind_up(&mut self) -> io::Result<()> {
        self.catch_up()?;
        self.close_table()
    }

    fn take_stock(&mut self) -> io::Result<Ledger> {
        let mut ledger = Ledger::new(&self.cx, self.part, self.written_until);
        match &mut self.target {
            Target::Text(Some(appender)) => {
                ledger.anchor = appender.sync()?;
                ledger.unclaimed = appender.unclaimed();
            }
            Target::Text(None) => {}
            Target::Parquet(tables) => tables.sync()?,
        }
        self.write_log.turn_page()?;
        Ok(ledger)
    }

    fn complete(&mut self) -> io::Result<()> {
        self.wind_up()?;
        match &mut self.target {
            Target::Text(appender) => appender.as_mut().map_or(Ok(()), Appender::close),
            Target::Parquet(tables) if self.part.is_none() && self.next_event == 0 => tables.publish_empty(),
            Target::Parquet(_) => Ok(()),
        }
    }
}

fn text_of(taken: &[(&Rows, Range<usize>)]) -> Vec<u8> {
    let pieces = taken.iter().filter_map(|(rows, range)| match rows {
        Rows::Text(encoded) => Some(&encoded.bytes[rows.span(range)]),
        Rows::Parquet(_) => None,
    });
    pieces.collect::<Vec<_>>().concat()
}

impl SinkWriter for LiveWriter {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        if events.is_empty() {
            return Ok(());
        }
        let rows = self.plan.rows(events, encoded).map_err(|error| self.plan.failure(&error))?;
        self.waiting_bytes += rows.span(&(0..events.len())).len();
        self.waiting.push_back(Waiting { events: events.clone(), rows, done: 0, numbers: None });
        self.pass(self.written_until.saturating_sub(self.next_event) as usize);
        let enough = if self.plan.name.compression == Compression::None { WRITE_BYTES } else { FRAME_BYTES };
        if self.waiting_bytes >= enough { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), RunError> {
        self.attempt(LiveWriter::catch_up)
    }

    fn backlog(&mut self) -> Result<Backlog, RunError> {
        if self.backoff.has_failed() {
            self.flush()?;
        }
        let is_full = self.waiting_bytes >= FULL_BYTES || self.waiting.len() >= FULL_BATCHES;
        Ok(match self.backoff.has_failed() {
            true if is_full => Backlog::Full,
            // A live run must not end before it knows that the last events could be written.
            false if self.waiting.is_empty() || !self.cx.has_live_source => Backlog::Empty,
            _ => Backlog::Some,
        })
    }

    fn unsent(&self) -> Vec<(SystemTime, Batch)> {
        let rest = |Waiting { events, done, .. }: &Waiting| (SystemTime::now(), events.slice(*done..events.len()));
        self.waiting.iter().map(rest).collect()
    }

    fn unsent_count(&self) -> u64 {
        self.waiting.iter().map(|Waiting { events, done, .. }| (events.len() - done) as u64).sum()
    }

    fn skip_to(&mut self, number: u64) {
        self.next_event = number;
    }

    fn halt(&mut self) {
        if let Err(error) = self.wind_up() {
            self.cx.link.warn(self.plan.failure(&error).message());
        }
        // What is still here now counts as unsent, so it must not be written after all.
        self.is_halted = true;
    }

    fn save(&mut self) -> Result<Vec<u8>, RunError> {
        self.flush()?;
        self.take_stock().and_then(|ledger| ledger.to_bytes()).map_err(|error| self.plan.failure(&error))
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        self.complete().map_err(|error| self.plan.failure(&error))
    }
}

impl Drop for LiveWriter {
    /// Without state, a live run's events cannot be had again, so they are written even when the run fails.
    fn drop(&mut self) {
        if !self.cx.is_durable && !self.is_halted {
            _ = self.wind_up();
        }
    }
}
