//! A journal on disk: a folder of files, each named after the number of its first entry.

use std::{
    collections::BTreeMap,
    fs::{self, File, OpenOptions},
    io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use weir_core::disk::frames::{self, Format, Frame, damaged, replace_file};
use weir_core::disk::private;
use weir_node::{Delivery, Entry};

use super::tally::EntryCount;

/// The first frame has the cursors so far, so that earlier files can be deleted. The others are entries, which since
/// version 2 have their numbers, so that those after a damaged stretch can be placed.
pub(super) const FORMAT: Format = Format { magic: b"weir journal", version: 2 };
pub(super) const SEGMENT_BYTES: u64 = 16 << 20;
/// The added ending of a file that has been compressed whole. No recovery needs such a file.
const COMPRESSED: &str = "zst";

pub type Cursors = BTreeMap<String, Vec<u8>>;

/// What a journal's entries add up to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub length: u64,
    pub cursors: Cursors,
    pub has_ended: bool,
}

impl Summary {
    pub fn add(&mut self, entry: &Entry) {
        self.length += 1;
        match entry {
            Entry::Records { delivery: Delivery { lane, cursor: Some(cursor), .. }, .. } => self.note(lane, cursor),
            Entry::Shed { cursors, .. } => cursors.iter().for_each(|(lane, cursor)| self.note(lane, cursor)),
            Entry::End => self.has_ended = true,
            _ => {}
        }
    }

    pub fn note(&mut self, lane: &str, cursor: &[u8]) {
        match cursor {
            [] => self.cursors.remove(lane),
            _ => self.cursors.insert(lane.to_owned(), cursor.to_owned()),
        };
    }
}

/// The last file of a journal, read to its last whole entry.
#[derive(Default)]
pub struct Tail {
    pub summary: Summary,
    /// The file and the length that is sound.
    file: Option<(PathBuf, u64)>,
    version: u32,
    /// A description of the damage, if the file ends in a way that a crash of the program cannot cause.
    pub damage: Option<String>,
}

pub(super) fn path_of(folder: &Path, first: u64) -> PathBuf {
    folder.join(format!("{first:020}.log"))
}

/// The file whose first entry has this number, be it compressed or not.
pub(super) fn file_of(folder: &Path, first: u64) -> PathBuf {
    let plain = path_of(folder, first);
    if plain.is_file() { plain } else { plain.with_added_extension(COMPRESSED) }
}

/// The compressed file is whole before the plain one goes, so a reader always finds one of them.
pub(super) fn compress(path: &Path) -> io::Result<()> {
    replace_file(&path.with_added_extension(COMPRESSED), &zstd::bulk::compress(&fs::read(path)?, 1)?)?;
    fs::remove_file(path)
}

/// The number of each file's first entry, in order.
pub(super) fn firsts(folder: &Path) -> io::Result<Vec<u64>> {
    let names = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?,
    };
    let first_of = |name: &str| name.strip_suffix(".log").or(name.strip_suffix(".log.zst"))?.parse().ok();
    let mut firsts: Vec<u64> = names.iter().filter_map(|name| first_of(name.to_str()?)).collect();
    firsts.sort_unstable();
    firsts.dedup();
    Ok(firsts)
}

/// One file of a journal, open for reading.
pub(super) struct Segment {
    file: Box<dyn Read + Send>,
    /// How many bytes come before the first entry.
    start_bytes: u64,
    version: u32,
    /// The connector's cursors as they stood before the file's first entry.
    cursors: Cursors,
}

impl Segment {
    fn open(path: &Path) -> io::Result<Segment> {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let file: Box<dyn Read + Send> = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Box::new(File::open(path.with_added_extension(COMPRESSED)).and_then(zstd::Decoder::new).map_err(named)?)
            }
            plain => Box::new(BufReader::with_capacity(64 << 10, plain.map_err(named)?)),
        };
        let mut file = file.take(u64::MAX);
        let start = FORMAT.decode(&mut file, |version, body| Ok((version, postcard::from_bytes(body)?)));
        let start_bytes = u64::MAX - file.limit();
        start
            .map(|(version, cursors)| Segment { file: file.into_inner(), start_bytes, version, cursors })
            .map_err(named)
    }

    fn frame(&mut self) -> io::Result<Frame> {
        frames::read(&mut self.file, self.version)
    }

    /// The entry in the frame, if it is sound and has this number.
    fn entry(&self, frame: &Frame, number: u64) -> Option<Entry> {
        let Frame::Whole(body, _) = frame else { return None };
        Segment::numbered(self.version, body, number).and_then(|(found, entry)| (found == number).then_some(entry))
    }

    /// The entry in a frame's body, and its number. In version 1 it has none, and is taken to be the `next`.
    pub(super) fn numbered(version: u32, body: &[u8], next: u64) -> Option<(u64, Entry)> {
        match version {
            1 => postcard::from_bytes(body).ok().map(|entry| (next, entry)),
            _ => postcard::from_bytes(body).ok(),
        }
    }
}

impl Tail {
    pub fn of(folder: &Path) -> io::Result<Tail> {
        // The tally is read first, as a run may be adding to the journal.
        let tally = EntryCount::read(folder).unwrap_or(0);
        let shortfall = |length: u64| {
            (length < tally)
                .then(|| format!("{} is damaged: it has lost its last {} entries", folder.display(), tally - length))
        };
        let Some(&first) = firsts(folder)?.last() else { return Ok(Tail { damage: shortfall(0), ..Tail::default() }) };
        let path = path_of(folder, first);
        let mut segment = Segment::open(&path)?;
        let mut summary = Summary { length: first, cursors: segment.cursors.clone(), ..Summary::default() };
        let mut sound = segment.start_bytes;
        let damage = loop {
            let frame = segment.frame()?;
            match (segment.entry(&frame, summary.length), frame) {
                (Some(entry), Frame::Whole(_, bytes)) => {
                    summary.add(&entry);
                    sound += bytes;
                }
                (_, Frame::End | Frame::Torn) => break shortfall(summary.length),
                _ => break Some(format!("{} is damaged from byte {sound} on", path.display())),
            }
        };
        Ok(Tail { summary, file: Some((path, sound)), version: segment.version, damage })
    }
}

pub struct SegmentWriter {
    folder: PathBuf,
    file: Option<(File, u64)>,
    tally: EntryCount,
    summary: Summary,
    /// A file that has reached this size takes no more entries.
    pub file_bytes: u64,
}

impl SegmentWriter {
    /// Goes on after the last whole entry. What was damaged is kept beside the file.
    pub fn after(folder: &Path, tail: &Tail) -> io::Result<SegmentWriter> {
        private::create_folder(folder)?;
        let reopen = |(path, sound): &(PathBuf, u64)| {
            if tail.damage.is_some() {
                private::copy(path, &path.with_added_extension("damaged"))?;
            }
            let mut file = private::options().open(path)?;
            file.set_len(*sound)?;
            file.sync_data()?;
            file.seek(SeekFrom::End(0)).map(|length| (file, length))
        };
        let file = tail.file.as_ref().map(reopen).transpose()?.filter(|_| tail.version == FORMAT.version);
        let tally = EntryCount::open(folder, tail.summary.length)?;
        Ok(SegmentWriter {
            folder: folder.to_owned(),
            file,
            tally,
            summary: tail.summary.clone(),
            file_bytes: SEGMENT_BYTES,
        })
    }

    /// Begins a journal whose first entry has this number.
    pub fn starting_at(folder: &Path, first: u64) -> io::Result<SegmentWriter> {
        SegmentWriter::after(
            folder,
            &Tail { summary: Summary { length: first, ..Summary::default() }, ..Tail::default() },
        )
    }

    /// The next entry begins a new file.
    pub fn end_file(&mut self) {
        self.file = None;
    }

    /// The entries are on the disk when this returns.
    pub fn append(&mut self, entries: &[Entry]) -> io::Result<()> {
        let (mut file, length) = match self.file.take() {
            Some((file, length)) if length < self.file_bytes => (file, length),
            _ => self.start_segment()?,
        };
        let mut bytes = Vec::with_capacity(entries.iter().map(Entry::bytes).sum());
        (self.summary.length..).zip(entries).try_for_each(|numbered| frames::push(&numbered, &mut bytes))?;
        file.write_all(&bytes)?;
        file.sync_data()?;
        entries.iter().for_each(|entry| self.summary.add(entry));
        self.file = Some((file, length + bytes.len() as u64));
        self.tally.set(self.summary.length)
    }

    fn start_segment(&self) -> io::Result<(File, u64)> {
        let path = path_of(&self.folder, self.summary.length);
        let start = FORMAT.encode(&self.summary.cursors)?;
        replace_file(&path, &start)?;
        Ok((OpenOptions::new().append(true).open(path)?, start.len() as u64))
    }
}

/// Deletes the files that hold only entries before `first_needed`.
pub fn delete_before(folder: &Path, first_needed: u64) -> io::Result<()> {
    let firsts = firsts(folder)?;
    let mut spent = firsts.windows(2).take_while(|pair| pair[1] <= first_needed);
    spent.try_for_each(|pair| fs::remove_file(file_of(folder, pair[0])))
}

/// Reads entries that are known to be there, in order.
pub struct SegmentReader {
    folder: PathBuf,
    path: PathBuf,
    segment: Segment,
    next: u64,
}

impl SegmentReader {
    pub fn at(folder: &Path, entry: u64) -> io::Result<SegmentReader> {
        let first = firsts(folder)?.into_iter().rfind(|first| *first <= entry);
        let first =
            first.ok_or_else(|| damaged(format!("{} has lost the file with entry {entry}", folder.display())))?;
        let path = path_of(folder, first);
        let mut reader = SegmentReader { folder: folder.to_owned(), segment: Segment::open(&path)?, path, next: first };
        while reader.next < entry {
            reader.next()?;
        }
        Ok(reader)
    }

    pub fn next(&mut self) -> io::Result<Entry> {
        let mut frame = self.segment.frame()?;
        if matches!(frame, Frame::End) {
            self.path = path_of(&self.folder, self.next);
            self.segment = Segment::open(&self.path)?;
            frame = self.segment.frame()?;
        }
        let Some(entry) = self.segment.entry(&frame, self.next) else {
            return Err(damaged(format!("{} is damaged at entry {}", self.path.display(), self.next)));
        };
        self.next += 1;
        Ok(entry)
    }
}
