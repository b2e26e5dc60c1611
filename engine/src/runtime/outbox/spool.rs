//! A sink's events on disk, in files that are each named after the number of their first event.
//!
//! Files are only added to, and are deleted once their events have been passed on. Nothing is ever cut back: a run
//! that resumes begins a new file, and a file counts only up to where the next begins, so that whatever a crash or a
//! full disk left at its end is never read.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Write},
    ops::Range,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use weir_core::{
    disk::{frames::Format, private, sync_folder_of},
    event::KeptBatch,
};
use weir_node::SinkFolder;

const FORMAT: Format = Format { magic: b"weir backlog", version: 2 };
const SEGMENT_BYTES: u64 = 8 << 20;
const SEGMENT_ENDING: &str = ".backlog";
/// An empty file that is named after a number. The events before it were passed on, and their files may be gone.
const MARK_ENDING: &str = ".sent";

/// A batch of consecutively numbered events.
#[derive(Serialize, Deserialize)]
pub struct NumberedBatch {
    /// The number of the first.
    pub first: u64,
    pub left_source: SystemTime,
    pub events: KeptBatch,
}

impl NumberedBatch {
    pub fn end(&self) -> u64 {
        self.first + self.events.0.len() as u64
    }

    /// Its events from this number on, if there are any.
    pub fn starting_at(&self, number: u64) -> Option<NumberedBatch> {
        let first = number.max(self.first);
        let rest = || self.events.0.slice((first - self.first) as usize..self.events.0.len());
        (first < self.end()).then(|| NumberedBatch { first, left_source: self.left_source, events: KeptBatch(rest()) })
    }
}

struct Segment {
    first: u64,
    path: PathBuf,
    bytes: u64,
    is_synced: bool,
}

struct Reader {
    /// The number of the first event in the file that is being read.
    segment: u64,
    next: u64,
    file: BufReader<File>,
}

#[derive(Default)]
pub struct Spool {
    pub folder: SinkFolder,
    segments: VecDeque<Segment>,
    /// The number after that of its last event.
    end: u64,
    bytes: u64,
    /// The last file, unless the next events are to begin a new one.
    writer: Option<File>,
    reader: Option<Reader>,
    mark: Option<PathBuf>,
}

fn name_of(number: u64, ending: &str) -> String {
    format!("{number:020}{ending}")
}

/// The files with this ending, in the order of their numbers.
fn numbered(folder: &Path, ending: &str) -> io::Result<Vec<(u64, PathBuf)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let number = |entry: &fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_suffix(ending)?.parse().ok().filter(|number| name == name_of(*number, ending))
    };
    let mut found: Vec<_> = entries.iter().filter_map(|entry| Some((number(entry)?, entry.path()))).collect();
    found.sort();
    Ok(found)
}

impl Spool {
    /// Takes up the events that a checkpoint says are here, and gives the number of the first that is still to be sent.
    pub fn open(folder: SinkFolder, kept: Range<u64>) -> io::Result<(Spool, u64)> {
        let mut spool = Spool { folder, end: kept.end, ..Spool::default() };
        let Some(folder) = spool.folder.path() else { return Ok((spool, kept.start)) };
        for (first, path) in numbered(&folder, SEGMENT_ENDING)? {
            if first >= kept.end {
                // These events came after the checkpoint, and will come again.
                fs::remove_file(path)?;
                continue;
            }
            let bytes = fs::metadata(&path)?.len();
            spool.bytes += bytes;
            spool.segments.push_back(Segment { first, path, bytes, is_synced: true });
        }
        let mut marks = numbered(&folder, MARK_ENDING)?;
        let Some((sent, mark)) = marks.pop() else { return Ok((spool, kept.start)) };
        marks.iter().try_for_each(|(_, older)| fs::remove_file(older))?;
        // The numbers after the checkpoint are about to be given out again.
        let sent = sent.min(kept.end);
        fs::rename(mark, spool.mark.insert(folder.join(name_of(sent, MARK_ENDING))))?;
        Ok((spool, sent.max(kept.start)))
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// The room that its files take.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The lot begins at [`Spool::end`] or, if the events in between have been passed on, later.
    pub fn append(&mut self, lot: &NumberedBatch) -> io::Result<()> {
        let bytes = FORMAT.encode(lot)?;
        let fits = lot.first == self.end && self.segments.back().is_some_and(|last| last.bytes < SEGMENT_BYTES);
        let mut file = match self.writer.take() {
            Some(file) if fits => file,
            _ => self.begin_segment(lot.first)?,
        };
        file.write_all(&bytes)?;
        if let Some(last) = self.segments.back_mut() {
            last.bytes += bytes.len() as u64;
            last.is_synced = false;
        }
        self.bytes += bytes.len() as u64;
        self.end = lot.end();
        self.writer = Some(file);
        Ok(())
    }

    fn begin_segment(&mut self, first: u64) -> io::Result<File> {
        // A file whose first write failed holds nothing of use.
        self.segments
            .pop_back_if(|last| last.first >= self.end)
            .iter()
            .for_each(|last| _ = fs::remove_file(&last.path));
        let (file, path) = self.folder.append_to(&name_of(first, SEGMENT_ENDING))?;
        self.segments.push_back(Segment { first, path, bytes: 0, is_synced: false });
        Ok(file)
    }

    /// Makes its events last through a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        for segment in self.segments.iter_mut().filter(|segment| !segment.is_synced) {
            File::options().append(true).open(&segment.path)?.sync_data()?;
            // The names of the file and of its folder must last too.
            segment.path.ancestors().take(2).for_each(sync_folder_of);
            segment.is_synced = true;
        }
        Ok(())
    }

    /// Reads some events from this number on, which must be before [`Spool::end`]. Damage is reported as `InvalidData`
    /// or `NotFound`.
    pub fn read(&mut self, number: u64) -> io::Result<NumberedBatch> {
        let place = self.segments.partition_point(|segment| segment.first <= number).checked_sub(1);
        let segment = &self.segments[place.ok_or(ErrorKind::NotFound)?];
        let mut reader = match self.reader.take() {
            Some(reader) if reader.segment == segment.first && reader.next <= number => reader,
            _ => {
                Reader { segment: segment.first, next: segment.first, file: BufReader::new(File::open(&segment.path)?) }
            }
        };
        loop {
            let lot: NumberedBatch = FORMAT.decode(&mut reader.file, |_, body| postcard::from_bytes(body))?;
            if lot.first != reader.next {
                return Err(io::Error::new(ErrorKind::InvalidData, "its events are out of order"));
            }
            reader.next = lot.end();
            if let Some(lot) = lot.starting_at(number) {
                self.reader = Some(reader);
                return Ok(lot);
            }
        }
    }

    /// Keeps a copy of the damaged file that has this event, and gives the number at which the next file begins.
    pub fn set_aside(&mut self, number: u64) -> u64 {
        let next = self.segments.partition_point(|segment| segment.first <= number);
        if let Some(Segment { path, .. }) = next.checked_sub(1).map(|place| &self.segments[place]) {
            // The damage may be that it is gone.
            _ = private::copy(path, &path.with_added_extension("damaged"));
        }
        self.writer = None;
        self.segments.get(next).map_or(self.end, |segment| segment.first.min(self.end))
    }

    /// Deletes the files that hold only events before this number.
    pub fn release(&mut self, first_needed: u64) {
        while self.segments.get(1).map_or(self.end, |next| next.first) <= first_needed {
            let Some(spent) = self.segments.pop_front() else { return };
            self.bytes -= spent.bytes;
            self.reader.take_if(|reader| reader.segment == spent.first);
            self.writer.take_if(|_| self.segments.is_empty());
            // A file that cannot be deleted only takes room.
            _ = self.delete(&spent.path, first_needed);
        }
    }

    fn delete(&mut self, spent: &Path, first_needed: u64) -> io::Result<()> {
        if self.folder.is_temporary() {
            return fs::remove_file(spent);
        }
        // The last checkpoint may still name its events, so it becomes the mark. That needs no room on a full disk.
        let mark = spent.with_file_name(name_of(first_needed, MARK_ENDING));
        fs::rename(spent, &mark)?;
        File::create(&mark)?;
        self.mark.replace(mark.clone()).filter(|older| *older != mark).map_or(Ok(()), fs::remove_file)
    }
}
