//! One file that is open.

use std::{
    fs::File,
    io,
    time::{Duration, Instant, UNIX_EPOCH},
};

use weir_core::{disk::read_at, event::Micros};
use weir_formats::{ShownOrder, StreamMark, StreamTranscriber, Transcript};

use super::{
    bookmark::{Bookmark, FIRST_BYTES, LAST_BYTES, edges, hashes},
    listing::{ListedFile, ending_of},
};
use crate::connectors::{DELIVERY_BYTES, Reception};

/// After this much silence, a last line without an end is taken to be whole, if the file has been rotated away.
pub const RETIRING_TIME: Duration = Duration::from_secs(2);
/// How long a rotated file stays open, since a program writes to it until it is told to open the new one.
const LINGERING_TIME: Duration = Duration::from_secs(300);

/// A run of zeros counts as a hole from this length on. One zero is not enough, since UTF-16 text may begin with one.
const SHORTEST_HOLE: usize = 2;

pub struct Tail {
    pub lane: String,
    pub seen: ListedFile,
    file: File,
    ending: String,
    /// Where its text starts, after any hole of zeros.
    start: u64,
    /// How far it has been read, and the first and the last bytes of that.
    length: u64,
    edges: [Vec<u8>; 2],
    stream: StreamTranscriber,
    /// The first lines that the file had before it was truncated. They count unless it has a header again.
    pub inherited: Option<String>,
    /// Records that wait for their turn, and the time of the first.
    pub ready: Option<(Transcript, Option<Micros>)>,
    grew: Instant,
    is_settled: bool,
    /// When the file ceased to be at any followed path, if it has.
    pub gone: Option<Instant>,
    is_retired: bool,
    /// Whether its dates have been looked at for their order.
    knows_dates: bool,
    /// Whether `ready` is new and its time could not be read from the records alone.
    pub is_undated: bool,
}

pub enum ReadError {
    /// The file no longer has the bytes that were read from it.
    Truncated,
    Unreadable(io::Error),
    WrongFormat(String),
    /// The file's first bytes have arrived, and show that it is not text, so it must be read whole.
    NotText,
    /// The file must be read whole, and is not complete enough for that.
    Incomplete(String),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> ReadError {
        ReadError::Unreadable(error)
    }
}

impl Tail {
    pub fn open(
        lane: String,
        seen: &ListedFile,
        from: Option<&Bookmark>,
        to: &Reception<'_>,
    ) -> Result<Tail, ReadError> {
        let file = seen.open()?;
        let ending = from.map_or_else(|| ending_of(&seen.path), |from| from.ending.clone());
        let mut seen = seen.clone();
        let stream = to.stream(Some(ending.clone()));
        seen.refresh(&file)?;
        let edges = Default::default();
        let grew = Instant::now();
        let is_retired = from.is_some_and(|from| from.is_retired);
        let mut tail = Tail {
            lane,
            seen,
            file,
            ending,
            start: from.map_or(0, |from| from.start),
            length: 0,
            edges,
            stream,
            inherited: from.and_then(|from| from.inherited.clone()),
            ready: None,
            grew,
            is_settled: false,
            gone: None,
            is_retired,
            knows_dates: false,
            is_undated: false,
        };
        from.map_or(Ok(()), |from| tail.go_to(from.offset, from.mark.clone())).map(|()| tail)
    }

    fn go_to(&mut self, offset: u64, mark: StreamMark) -> Result<(), ReadError> {
        (self.length, self.edges) = (offset, edges(&self.file, offset)?);
        self.stream.resume(&self.head(&mark)?, mark).map_err(ReadError::WrongFormat)
    }

    /// The bytes that have decided its format.
    fn head(&self, mark: &StreamMark) -> io::Result<Vec<u8>> {
        match &self.inherited {
            Some(head) if mark.head_bytes > 0 => Ok(head.clone().into_bytes()),
            _ => read_at(&self.file, self.start, mark.head_bytes),
        }
    }

    /// A table's header and its first row. A program that writes one doesn't know of a truncation, and goes on with rows.
    pub fn legacy(&self) -> Option<String> {
        let lines = Some(self.stream.header_lines() as usize).filter(|lines| *lines > 0)?;
        let mark = Some(self.stream.mark()).filter(|mark| mark.later_header.is_none())?;
        let head = self.head(&mark).ok()?;
        let kept: Vec<&[u8]> = head.split_inclusive(|byte| *byte == b'\n').take(lines + 1).collect();
        String::from_utf8(kept.concat()).ok()
    }

    /// Reads the file as the rest of the table that it was, unless its first text is that table's header.
    fn take_up_legacy(&mut self, text: &[u8]) -> Result<(), ReadError> {
        let has_header = |head: &mut String| {
            let first_line = head.lines().next().unwrap_or_default();
            std::iter::zip(first_line.bytes(), text).all(|(old, new)| old == *new)
        };
        self.inherited.take_if(has_header);
        let Some(head) = &self.inherited else { return Ok(()) };
        let mark = StreamMark { head_bytes: head.len(), lines: head.lines().count() as u64, ..StreamMark::default() };
        self.stream.resume(head.as_bytes(), mark).map_err(ReadError::WrongFormat)
    }

    /// Passes over what the file holds, after learning its format from it.
    pub fn skip_to_end(&mut self) -> Result<(), ReadError> {
        let end = self.seen.stamp.length;
        while self.length < end && self.stream.mark().head_bytes == 0 && self.read_more()?.is_some() {}
        self.stream.settle().map_err(ReadError::WrongFormat)?;
        if self.length < end || self.stream.has_more() {
            let last = read_at(&self.file, end.saturating_sub(2), 2)?;
            let is_skipping = !last.ends_with(b"\n") && last != b"\n\0";
            self.go_to(end, StreamMark { is_skipping, is_weighing: false, ..self.stream.mark() })?;
        }
        Ok(())
    }

    /// Goes on in a copy of the file.
    pub fn move_to(&mut self, copy: &ListedFile) -> io::Result<()> {
        self.file = copy.open()?;
        self.seen = copy.clone();
        Ok(())
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            name: self.seen.name.clone(),
            id: self.seen.stamp.id,
            modified: self.seen.stamp.modified,
            start: self.start,
            offset: self.length - self.stream.held_bytes() as u64,
            seen: self.length,
            hashes: hashes(&self.edges),
            mark: self.stream.mark(),
            inherited: self.inherited.clone(),
            ending: self.ending.clone(),
            is_retired: self.is_retired,
        }
    }

    pub fn check(&mut self) -> Result<(), ReadError> {
        self.seen.refresh(&self.file)?;
        if edges(&self.file, self.length)? == self.edges { Ok(()) } else { Err(ReadError::Truncated) }
    }

    /// Whether the other file starts as this one does, as far as both go.
    pub fn starts_like(&self, other: &ListedFile) -> bool {
        let start = other.open().and_then(|file| read_at(&file, 0, self.edges[0].len()));
        start.is_ok_and(|start| self.edges[0].starts_with(&start))
    }

    /// The hashes of the edges of its first `length` bytes, if it has so many.
    pub fn hashes_up_to(&self, length: u64) -> Option<[u64; 2]> {
        edges(&self.file, length).ok().map(|edges| hashes(&edges))
    }

    /// Whether all that it held when last looked at has been delivered.
    pub fn is_caught_up(&self) -> bool {
        self.ready.is_none() && !self.stream.has_more() && self.length == self.seen.stamp.length
    }

    /// Whether it has records to give, now or once it has been quiet, that the other files' times must wait for.
    pub fn is_behind(&self) -> bool {
        matches!(self.ready, Some((_, Some(_)))) || (!self.is_settled && self.stream.holds_lines())
    }

    /// Whether nothing more is to be expected of it.
    pub fn is_over(&self) -> bool {
        #[cfg(unix)]
        let is_deleted = || self.file.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::nlink(&found) == 0);
        #[cfg(not(unix))]
        let is_deleted = || true;
        self.is_retired
            && self.gone.is_some()
            && self.is_caught_up()
            && (self.grew.elapsed() > LINGERING_TIME || self.seen.unpacked.is_some() || is_deleted())
    }

    /// `None` at the end. The last bytes are read again with the new ones, so that no truncation can slip between.
    fn read_more(&mut self) -> Result<Option<Transcript>, ReadError> {
        if self.stream.has_more() {
            return self.stream.push(&[]).map(Some).map_err(ReadError::WrongFormat);
        }
        let [first, last] = &mut self.edges;
        let bytes = read_at(&self.file, self.length - last.len() as u64, last.len() + DELIVERY_BYTES)?;
        let new = bytes.strip_prefix(&last[..]).ok_or(ReadError::Truncated)?;
        if new.is_empty() {
            return Ok(None);
        }
        first.extend(new.iter().take(FIRST_BYTES - first.len()));
        *last = bytes[bytes.len().saturating_sub(LAST_BYTES)..].to_vec();
        if self.length < FIRST_BYTES as u64 && weir_formats::is_read_whole(first) {
            return Err(ReadError::NotText);
        }
        // A program that doesn't append goes on at its old place after a truncation, which leaves zeros before its text.
        let zeros = new.iter().take_while(|byte| self.length == self.start && **byte == 0).count();
        let hole = if self.start > 0 || zeros >= SHORTEST_HOLE { zeros } else { 0 };
        if self.length == self.start && hole < new.len() {
            self.take_up_legacy(&new[hole..])?;
            if self.inherited.is_none() {
                self.stream.preview(|most| read_at(&self.file, self.start + hole as u64, most))?;
            }
        }
        self.start += hole as u64;
        self.length += new.len() as u64;
        self.grew = Instant::now();
        self.is_settled = false;
        self.is_retired = false;
        self.stream.push(&new[hole..]).map(Some).map_err(ReadError::WrongFormat)
    }

    /// Makes the next records ready, if there are any.
    pub fn fill(&mut self, to: &Reception<'_>) -> Result<(), ReadError> {
        let mut records = Transcript::default();
        self.seen.refresh(&self.file)?;
        while (self.length != self.seen.stamp.length || self.stream.has_more())
            && records.is_empty()
            && !to.inlet.is_closed()
            && let Some(more) = self.read_more()?
        {
            records = more;
        }
        if self.stream.has_more() {
            // A file is not quiet while records that have been read wait their turn.
            self.grew = Instant::now();
        }
        let quiet = self.grew.elapsed();
        let was_retired = self.is_retired;
        if !was_retired && self.gone.is_some_and(|gone| gone.elapsed().min(quiet) > RETIRING_TIME) {
            self.is_retired = true;
            records.append(self.stream.finish().map_err(ReadError::WrongFormat)?);
        } else if self.is_quiet() && !std::mem::replace(&mut self.is_settled, true) {
            records.append(self.stream.settle().map_err(ReadError::WrongFormat)?);
        }
        if !records.is_empty() || self.is_retired != was_retired {
            let time = records.first_time(to.options);
            self.ready = Some((records, time));
            self.is_undated = time.is_none();
        }
        Ok(())
    }

    /// What the dates on the disk show about their order. It is given once, when the first records are ready.
    pub fn day_order(&mut self, to: &Reception<'_>) -> ShownOrder {
        let mut shown = ShownOrder::Unknown;
        let Some((records, _)) = self.ready.as_ref().filter(|_| !self.knows_dates) else { return shown };
        let matters = ShownOrder::matters_to(records, to.options);
        self.knows_dates = matters.is_some();
        if matters != Some(true) {
            return shown;
        }
        shown.learn(records, to.options);
        if shown != ShownOrder::Unknown || self.inherited.is_some() {
            return shown;
        }
        let read = |offset, most| read_at(&self.file, self.start + offset, if to.inlet.is_closed() { 0 } else { most });
        // A failure to read is met again, and reported, when those bytes have their turn.
        self.stream.find_day_order(read).unwrap_or_default()
    }

    /// Whether it has been read to its end and left alone for a while. The last record of a file that was written long
    /// ago must not wait, or the other files' events would overtake it.
    fn is_quiet(&self) -> bool {
        let written = UNIX_EPOCH + Duration::from_micros(self.seen.stamp.modified);
        let quiet = written.elapsed().unwrap_or_default().max(self.grew.elapsed());
        quiet > StreamTranscriber::SETTLING_TIME && self.length == self.seen.stamp.length && !self.stream.has_more()
    }

    /// Returns all the records that have been read and not yet delivered.
    pub fn break_off(&mut self) -> Transcript {
        let mut records = self.ready.take().unwrap_or_default().0;
        records.append(self.stream.break_off());
        records
    }
}
