//! The files in a state folder that hold its checkpoints' segments.
//!
//! A checkpoint writes only the segments that no earlier one has written, and names the places of the others. Files are
//! only ever added to, so a crash cannot harm what an earlier checkpoint needs.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, btree_map::Entry},
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use weir_core::disk::{self, frames::damaged, private};
use weir_node::state::{Segment, SegmentFile, SegmentWriter};

/// With fewer new bytes than this, segments stand in the checkpoint itself, which then needs no second sync.
const FEWEST_BYTES: usize = 128 << 10;
const SMALLEST_FILE_BYTES: u64 = 16 << 20;
/// Files grow with the state, so that about this many hold it. Each stays open.
const FILES_PER_STATE: u64 = 32;
/// When the files are this many times as large as what they hold, the emptiest is copied out and deleted.
const MOST_WASTE: u64 = 3;

#[derive(Debug)]
pub struct RecordFiles {
    folder: PathBuf,
    writer: Option<SegmentWriter>,
    /// The files that the last checkpoint of this process needs.
    needed: Option<BTreeSet<u64>>,
    /// The segments of the checkpoint that was opened last, which need not be checked again.
    checked: HashSet<(u64, u64, u64)>,
}

impl RecordFiles {
    pub fn of(state: &Path) -> RecordFiles {
        RecordFiles { folder: state.join("records"), writer: None, needed: None, checked: HashSet::new() }
    }

    /// The path of one of the files within its state folder.
    pub fn name_of(number: u64) -> PathBuf {
        Path::new("records").join(format!("{number:010}"))
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number:010}"))
    }

    fn numbers(&self) -> impl Iterator<Item = u64> + use<> {
        disk::entries(&self.folder).into_iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok())
    }

    /// Makes the segments of a checkpoint that has been read usable, and checks them.
    pub fn open<'a>(&mut self, segments: impl Iterator<Item = &'a Arc<Segment>>) -> io::Result<()> {
        let mut files = BTreeMap::new();
        let mut checked = HashSet::new();
        for (number, segment) in segments.filter_map(|segment| Some((segment.file_number()?, segment))) {
            let file = match files.entry(number) {
                Entry::Occupied(open) => open.into_mut(),
                Entry::Vacant(place) => match File::open(self.path(number)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => {
                        return Err(damaged(format!("its records in file {number} are missing")));
                    }
                    file => place.insert(SegmentFile::lasting(file?, number)),
                },
            };
            match segment.identity().is_some_and(|identity| self.checked.contains(&identity)) {
                true => segment.reopen(file),
                false => segment.open(file)?,
            }
            checked.extend(segment.identity());
        }
        self.checked = checked;
        Ok(())
    }

    /// Makes the segments that are in no file yet last through a power cut, unless they are few.
    pub fn write(&mut self, segments: &[&Arc<Segment>]) -> io::Result<()> {
        let mut held = BTreeMap::<Option<u64>, u64>::new();
        segments.iter().for_each(|segment| *held.entry(segment.file_number()).or_default() += segment.bytes() as u64);
        let state_bytes: u64 = held.values().sum();
        let wasteful = self.most_wasteful(&held, state_bytes);
        let is_due = |segment: &&&Arc<Segment>| segment.file_number().is_none_or(|file| Some(file) == wasteful);
        let due: Vec<_> = segments.iter().filter(is_due).collect();
        if wasteful.is_none() && due.iter().map(|segment| segment.bytes()).sum::<usize>() < FEWEST_BYTES {
            return Ok(());
        }
        let file_bytes = SMALLEST_FILE_BYTES.max(state_bytes / FILES_PER_STATE);
        for segment in due {
            if let Some(full) = self.writer.take_if(|writer| writer.bytes_written() >= file_bytes) {
                full.sync()?;
            }
            let writer = self.writer.take().map_or_else(|| self.create(), Ok)?;
            self.writer.insert(writer).take(segment)?;
        }
        self.writer.as_ref().map_or(Ok(()), SegmentWriter::sync)
    }

    fn most_wasteful(&self, held: &BTreeMap<Option<u64>, u64>, state_bytes: u64) -> Option<u64> {
        let size = |number: u64| fs::metadata(self.path(number)).map_or(0, |file| file.len());
        let full =
            held.iter().filter_map(|(file, bytes)| Some((file.filter(|file| Some(*file) != self.current())?, *bytes)));
        let files: Vec<(u64, u64, u64)> = full.map(|(file, bytes)| (file, bytes, size(file))).collect();
        let total: u64 = files.iter().map(|(_, _, size)| size).sum();
        let emptiest = files.into_iter().min_by_key(|(_, bytes, size)| bytes * 1000 / size.max(&1));
        emptiest.map(|(file, ..)| file).filter(|_| total > MOST_WASTE * state_bytes + SMALLEST_FILE_BYTES)
    }

    fn current(&self) -> Option<u64> {
        self.writer.as_ref()?.file().number()
    }

    fn create(&self) -> io::Result<SegmentWriter> {
        private::create_folder(&self.folder)?;
        let number = self.numbers().max().map_or(1, |last| last + 1);
        let file = private::options().read(true).create_new(true).open(self.path(number))?;
        disk::sync_folder_of(&self.path(number));
        disk::sync_folder_of(&self.folder);
        Ok(SegmentWriter::new(SegmentFile::lasting(file, number)))
    }

    /// Deletes the files that neither the checkpoint with these segments needs, nor the one before it, and that are not `kept`.
    pub fn delete_unneeded(&mut self, segments: &[&Arc<Segment>], kept: &BTreeSet<u64>) {
        let needed: BTreeSet<u64> = segments.iter().filter_map(|segment| segment.file_number()).collect();
        // What the checkpoint of an earlier process needs is not known.
        if let Some(before) = self.needed.take() {
            let is_needed = |file: &u64| needed.contains(file) || before.contains(file);
            self.writer.take_if(|writer| !writer.file().number().iter().any(is_needed));
            // One that stays only takes room, and the next checkpoint tries again.
            self.numbers()
                .filter(|file| !is_needed(file) && !kept.contains(file))
                .for_each(|file| _ = fs::remove_file(self.path(file)));
        }
        self.needed = Some(needed);
    }
}
