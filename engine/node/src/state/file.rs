//! The files that segments are kept in: lasting ones for checkpoints, and temporary ones for when memory is short.

use std::{
    fs::File,
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use weir_core::{fault::RunError, pool::lock};

use super::Segment;

/// A temporary file is deleted only when all its segments are, so none grows past this.
const SPILL_FILE_BYTES: u64 = 256 << 20;

/// Segments one after another, with nothing between them.
#[derive(Debug)]
pub struct SegmentFile {
    file: File,
    /// How checkpoints name it. A temporary file has no number.
    number: Option<u64>,
}

impl SegmentFile {
    pub fn lasting(file: File, number: u64) -> Arc<SegmentFile> {
        Arc::new(SegmentFile { file, number: Some(number) })
    }

    pub fn number(&self) -> Option<u64> {
        self.number
    }

    /// Several threads may read at once, so it doesn't rely on the file's cursor.
    pub(super) fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        positioned_io::ReadAt::read_exact_at(&self.file, offset, bytes)
    }
}

/// Adds segments to the end of a file.
#[derive(Debug)]
pub struct SegmentWriter {
    file: Arc<SegmentFile>,
    len: u64,
}

impl SegmentWriter {
    /// The file must be empty.
    pub fn new(file: Arc<SegmentFile>) -> SegmentWriter {
        SegmentWriter { file, len: 0 }
    }

    pub fn file(&self) -> &Arc<SegmentFile> {
        &self.file
    }

    pub fn bytes_written(&self) -> u64 {
        self.len
    }

    /// Copies a segment here. From then on it is read from here, and takes no memory.
    pub fn take(&mut self, segment: &Segment) -> io::Result<()> {
        let bytes = segment.read_all()?;
        positioned_io::WriteAt::write_all_at(&mut self.file.file.try_clone()?, self.len, &bytes)?;
        segment.move_to(self.file.clone(), self.len);
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.file.sync_data()
    }
}

/// Where a run puts the segments that it has no memory for. Its files have no names, and vanish with the process.
pub struct Spill {
    folder: PathBuf,
    writer: Mutex<Option<SegmentWriter>>,
}

impl Spill {
    pub fn new(folder: PathBuf) -> Arc<Spill> {
        Arc::new(Spill { folder, writer: Mutex::new(None) })
    }

    pub(super) fn take(&self, segment: &Segment) {
        if let Err(error) = self.try_take(segment) {
            RunError::io(format_args!("move its state from memory to {}", self.folder.display()), &error).raise();
        }
    }

    fn try_take(&self, segment: &Segment) -> io::Result<()> {
        if segment.bytes_in_memory() == 0 {
            return Ok(());
        }
        let mut writer = lock(&self.writer);
        match writer.as_mut().filter(|writer| writer.len < SPILL_FILE_BYTES) {
            Some(writer) => writer.take(segment),
            None => {
                let file = SegmentFile { file: tempfile::tempfile_in(&self.folder)?, number: None };
                writer.insert(SegmentWriter::new(Arc::new(file))).take(segment)
            }
        }
    }
}
