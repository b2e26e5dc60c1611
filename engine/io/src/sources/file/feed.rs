//! Reads a source's files side by side, always going on with the one that is furthest behind in time.
//!
//! What it saves is small however many events wait to be sorted: for each file, the last place before which all
//! events have been supplied. A restored feed reads on from there and drops those that it supplied before.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    io,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{Key, Micros},
    fault::RunError,
};
use weir_formats::{Ahead, CHUNK_BYTES, DataFile, Decoded, Diagnostic, Placement, Position, ShareRead, Span};
use weir_node::{Feed, SourceContext, Supply};

use super::{Files, guessing::Guessing};
use crate::sources::ordering::{Hold, Progress, Sequencer, TimeFrom};

/// More files than this are read by closing the one that was opened first.
const MOST_OPEN_FILES: usize = 128;
/// A sort supplies no events for a long time, so it returns after this many chunks in case the run is to stop.
const CHUNKS_PER_POLL: usize = 64;
/// A chunk has this many bytes for each event that a step may take, so that it seldom needs two steps.
const SHORT_RECORD_BYTES: usize = 48;
const MOST_CHUNK_BYTES: usize = 32 * CHUNK_BYTES;

/// With this slack no event is late. A run on a guess chooses its watermark apart from the sequencer.
const ENDLESS_SLACK: Micros = Micros::MAX / 4;

/// A place between two chunks of a file.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    /// The position in the file, or `None` at its end.
    position: Option<Position>,
    progress: Progress,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    through: Key,
    events_supplied: u64,
    marks: Vec<Mark>,
}

/// One file being read.
struct Lane {
    place: Placement,
    sequencer: Sequencer,
    position: Position,
    reader: Option<(Ahead<Decoded>, ShareRead)>,
    bytes_read: u64,
    /// All events before this mark have been supplied.
    safe: Mark,
    /// Later marks, each with the last key before it.
    marks: VecDeque<(Key, Mark)>,
    /// Set if only the start of the file was surveyed.
    guessing: Option<Guessing>,
}

impl Lane {
    /// No record with this key or an earlier one is expected any more.
    fn watermark(&self) -> Key {
        self.guessing.as_ref().and_then(Guessing::watermark).unwrap_or_else(|| self.sequencer.watermark())
    }

    /// The number of marks before which everything up to `through` has been supplied.
    fn passed_marks(&self, through: Key) -> usize {
        self.marks.partition_point(|(last_key, _)| *last_key <= through)
    }

    fn mark(&mut self, position: Option<Position>, through: Key) {
        if let Some(last_key) = self.sequencer.last_key() {
            self.marks.push_back((last_key, Mark { position, progress: self.sequencer.progress() }));
        }
        let passed = self.passed_marks(through);
        self.safe = self.marks.drain(..passed).next_back().map_or(self.safe, |(_, mark)| mark);
    }
}

pub struct FileFeed {
    files: Arc<Files>,
    cx: SourceContext,
    lanes: Vec<Lane>,
    /// The lanes that have not ended, by watermark.
    unfinished: BinaryHeap<Reverse<(Key, usize)>>,
    open: VecDeque<usize>,
    hold: Hold,
    events_supplied: u64,
}

impl FileFeed {
    pub fn open(files: Arc<Files>, cx: SourceContext, saved: Option<&[u8]>) -> Result<FileFeed, RunError> {
        let saved = match saved {
            Some(bytes) => {
                postcard::from_bytes::<Saved>(bytes).ok().filter(|saved| saved.marks.len() == files.names.len())
            }
            None => Some(Saved { through: Key::MIN, events_supplied: 0, marks: first_marks(&files, cx.rank) }),
        };
        let saved = saved.ok_or_else(|| RunError::new("the saved state belongs to another set of files"))?;
        let lane = |(index, mark): (usize, &Mark)| {
            let file = &files.dataset.files[index];
            let place = placement(&files, index, cx.rank);
            Lane {
                place,
                sequencer: Sequencer::new(
                    mark.progress,
                    place,
                    file.timing.reader.clone(),
                    Some(files.names[index].clone()),
                )
                .for_run(&cx),
                position: mark.position.unwrap_or_default(),
                reader: None,
                bytes_read: if mark.position.is_none() { file.size } else { 0 },
                safe: *mark,
                marks: VecDeque::new(),
                guessing: Guessing::of(&files, file, place),
            }
        };
        let lanes: Vec<Lane> = saved.marks.iter().enumerate().map(lane).collect();
        let unfinished = lanes.iter().enumerate().filter(|(_, lane)| lane.safe.position.is_some());
        Ok(FileFeed {
            unfinished: unfinished.map(|(index, lane)| Reverse((lane.watermark(), index))).collect(),
            hold: Hold::new(&files.dataset.schema, &cx.pool, saved.through).scaled_to(cx.batch_size),
            files,
            cx,
            lanes,
            open: VecDeque::new(),
            events_supplied: saved.events_supplied,
        })
    }

    /// Reads the next chunk of a file that is out of the queue, and puts it back unless it has ended.
    fn advance(&mut self, index: usize) -> io::Result<()> {
        let (mut ahead, share) = self.lanes[index].reader.take().map_or_else(|| self.open_reader(index), Ok)?;
        let lane = &mut self.lanes[index];
        let file = &self.files.dataset.files[index];
        let Some((mut decoded, position)) = ahead.next(ahead.full_depth().div_ceil(self.open.len()))? else {
            lane.guessing.iter().try_for_each(|guessing| guessing.finish(lane.sequencer.progress()))?;
            lane.sequencer.finish(&mut self.hold);
            lane.mark(None, self.hold.through());
            lane.bytes_read = file.size;
            self.open.retain(|open| *open != index);
            return Ok(());
        };
        if let Some(line) = decoded.unknown_header {
            let help = "without `slack` or `fields`, the file is read beforehand and its headers are followed";
            return Err(io::Error::other(format!("the header changes at line {line}; {help}")));
        }
        let time_from = if file.timing.fields.is_empty() { TimeFrom::Count } else { TimeFrom::Field };
        lane.guessing.iter_mut().try_for_each(|guessing| guessing.test_types(&mut decoded, position))?;
        let decoded = lane.sequencer.settle_times(decoded, time_from);
        lane.guessing.iter_mut().try_for_each(|guessing| guessing.test_order(&decoded, self.hold.through()))?;
        lane.sequencer.place(decoded, &mut self.hold);
        lane.mark(Some(position), self.hold.through());
        lane.position = position;
        lane.bytes_read = share.bytes();
        lane.reader = Some((ahead, share));
        self.unfinished.push(Reverse((lane.watermark(), index)));
        Ok(())
    }

    fn open_reader(&mut self, index: usize) -> io::Result<(Ahead<Decoded>, ShareRead)> {
        if self.open.len() == MOST_OPEN_FILES {
            self.open.pop_front().into_iter().for_each(|oldest| self.lanes[oldest].reader = None);
        }
        self.open.push_back(index);
        let dataset = &self.files.dataset;
        let lane = &self.lanes[index];
        let file = &dataset.files[index];
        let place = lane.place;
        let chunk_bytes = self.cx.batch_size.saturating_mul(SHORT_RECORD_BYTES).min(MOST_CHUNK_BYTES);
        let (chunks, share) = file.open(chunk_bytes, lane.position)?;
        let decoder = dataset.decoder(file).deferring();
        Ok((Ahead::new(chunks, &self.cx.pool, move |chunk| decoder.decode(chunk, place)), share))
    }
}

fn placement(files: &Files, index: usize, rank: u16) -> Placement {
    Placement { rank, base: (index as u64) << files.line_bits }
}

/// The starting mark of each file. With `slack: auto`, each file's slack is the disorder that its survey found.
fn first_marks(files: &Files, rank: u16) -> Vec<Mark> {
    let spans = || files.dataset.files.iter().map(DataFile::known_span);
    let earliest = spans().flatten().map(|span| span.earliest).min();
    let mut events_before = 0;
    let mark = |(index, (file, span)): (usize, (&DataFile, Option<Span>))| {
        let (slack, start) = if file.timing.fields.is_empty() {
            (0, Some(events_before))
        } else {
            let disorder = if file.guess.is_some() { Some(ENDLESS_SLACK) } else { span.map(|span| span.disorder) };
            (files.slack.or(disorder).unwrap_or(0), span.map(|span| span.first).or(earliest))
        };
        events_before += file.summary.as_ref().map_or(0, |summary| summary.events as i64);
        let progress = Progress::new(file.calendar, Some(slack), start, placement(files, index, rank));
        let progress =
            span.filter(|_| file.guess.is_none()).map_or(progress, |span| progress.none_before(span.earliest));
        Mark { position: Some(Position::default()), progress }
    };
    files.dataset.files.iter().zip(spans()).enumerate().map(mark).collect()
}

impl Feed for FileFeed {
    fn poll(&mut self) -> Result<Supply, RunError> {
        for _ in 0..CHUNKS_PER_POLL {
            let watermark = self.unfinished.peek().map_or(Key::MAX, |Reverse((watermark, _))| *watermark);
            if let Some(supply) = self.hold.release(watermark)? {
                if let Supply::Events { ports, .. } = &supply {
                    self.events_supplied += ports.iter().map(|port| port.len() as u64).sum::<u64>();
                }
                return Ok(supply);
            }
            let Some(Reverse((_, index))) = self.unfinished.pop() else { return Ok(Supply::Ended) };
            self.advance(index).map_err(|error| {
                RunError::new(format!("cannot read {}: {}", self.files.names[index], Diagnostic::from(error)))
            })?;
        }
        self.cx.waker.unpark();
        Ok(Supply::Waiting)
    }

    fn save(&self) -> Result<Vec<u8>, RunError> {
        let through = self.hold.through();
        let mark = |lane: &Lane| lane.passed_marks(through).checked_sub(1).map_or(lane.safe, |last| lane.marks[last].1);
        let saved =
            Saved { through, events_supplied: self.events_supplied, marks: self.lanes.iter().map(mark).collect() };
        postcard::to_stdvec(&saved)
            .map_err(|error| RunError::new(format!("cannot save the place in the file: {error}")))
    }

    fn progress(&self) -> Option<f64> {
        let files = &self.files.dataset.files;
        let (done, all) = match files.iter().map(|file| Some(file.summary.as_ref()?.events)).sum::<Option<u64>>() {
            Some(events) => (self.events_supplied, events),
            None => (self.lanes.iter().map(|lane| lane.bytes_read).sum(), files.iter().map(|file| file.size).sum()),
        };
        Some((done as f64 / all.max(1) as f64).min(1.0))
    }
}
