//! The rows of an open Parquet part. Parquet can be read only once it is complete, so until then they are kept here too.

use std::{
    fs::{File, TryLockError},
    io::{self, BufReader, ErrorKind, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use weir_core::{
    disk::{
        frames::{self, Format, Frame},
        private,
    },
    event::{Type, Value},
};
use weir_formats::encode::ParquetRows;

use super::write_log::Progress;

const FORMAT: Format = Format { magic: b"weir rows\0\0\0", version: 2 };

/// A spool's first frame.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub columns: Vec<(String, Type)>,
    pub stream_id: String,
    /// When the part was opened, in seconds since 1970.
    pub began: u64,
}

#[derive(Serialize, Deserialize)]
enum Entry<'a> {
    /// A batch of rows, with the values listed column by column.
    Rows(Progress, Vec<Vec<Value<'a>>>),
    /// The part's draft is complete. If that is gone, it has become the part.
    Sealed,
}

pub struct Spool {
    pub path: PathBuf,
    pub head: Head,
    /// The events that the spool holds, or `None` while it has no rows.
    pub progress: Option<Progress>,
    /// The spool's file. It is locked, so that no other run takes it for an orphan.
    file: File,
    /// The range of bytes in the file that holds the rows.
    rows: Range<u64>,
}

/// How a spool of an earlier run ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Open,
    Sealed,
    Damaged,
}

impl Spool {
    pub fn create(path: PathBuf, head: Head) -> io::Result<Spool> {
        let mut file = private::options().read(true).create_new(true).open(&path)?;
        let start = FORMAT.encode(&head)?;
        let written = file.lock().and_then(|()| file.write_all(&start));
        written.inspect_err(|_| _ = std::fs::remove_file(&path))?;
        Ok(Spool { path, head, progress: None, file, rows: start.len() as u64..start.len() as u64 })
    }

    /// Takes over the spool of a run that is gone. `None` if a run has it, or it doesn't start as a spool does.
    pub fn adopt(path: &Path) -> io::Result<Option<(Spool, Ending)>> {
        let file = File::options().read(true).write(true).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let mut reader = BufReader::new(&file);
        let head = match FORMAT.decode(&mut reader, |_, body| postcard::from_bytes(body)) {
            Err(error) if error.kind() == ErrorKind::InvalidData => return Ok(None),
            head => head?,
        };
        let start = reader.stream_position()?;
        let mut spool = Spool { path: path.to_owned(), head, progress: None, file, rows: start..start };
        spool.keep_before(u64::MAX).map(|ending| Some((spool, ending)))
    }

    /// Counts only the rows before the event with this number. [`Spool::trim`] then removes the others.
    pub fn keep_before(&mut self, event: u64) -> io::Result<Ending> {
        let mut all = None;
        let mut end = self.rows.start;
        let ending = self.walk(|progress, _, bytes| {
            if progress.events.start < event {
                extend(&mut all, progress);
                end += bytes;
            }
            Ok(())
        })?;
        self.progress = all;
        self.rows.end = end;
        Ok(ending)
    }

    /// Gives each batch of rows to `take`, in order.
    pub fn read(&mut self, mut take: impl FnMut(&ParquetRows) -> io::Result<()>) -> io::Result<()> {
        let types: Vec<Type> = self.head.columns.iter().map(|(_, ty)| *ty).collect();
        match self.walk(|_, values, _| take(&ParquetRows::of_values(&types, values)))? {
            Ending::Damaged => Err(frames::damaged("the rows that wait for their part are damaged")),
            _ => Ok(()),
        }
    }

    fn walk(
        &mut self,
        mut visit: impl FnMut(Progress, Vec<Vec<Value<'static>>>, u64) -> io::Result<()>,
    ) -> io::Result<Ending> {
        self.file.seek(SeekFrom::Start(self.rows.start))?;
        let mut reader = BufReader::with_capacity(64 << 10, &self.file);
        loop {
            match frames::read(&mut reader, FORMAT.version)? {
                Frame::End | Frame::Torn => return Ok(Ending::Open),
                Frame::Damaged => return Ok(Ending::Damaged),
                Frame::Whole(body, bytes) => match postcard::from_bytes(&body) {
                    Ok(Entry::Rows(progress, values)) => visit(progress, values, bytes)?,
                    Ok(Entry::Sealed) => return Ok(Ending::Sealed),
                    Err(_) => return Ok(Ending::Damaged),
                },
            }
        }
    }

    /// Adds all of the rows or none.
    pub fn append(&mut self, progress: Progress, values: Vec<Vec<Value<'_>>>) -> io::Result<()> {
        self.rows.end += self.put(&Entry::Rows(progress.clone(), values))?;
        extend(&mut self.progress, progress);
        Ok(())
    }

    pub fn seal(&mut self) -> io::Result<()> {
        self.put(&Entry::Sealed).and_then(|_| self.sync())
    }

    /// Removes whatever follows its rows, such as a seal.
    pub fn trim(&mut self) -> io::Result<()> {
        self.file.set_len(self.rows.end)?;
        self.sync()
    }

    /// It reads through its own handle, since Windows lets no other read a file that is locked.
    pub fn copy_to(&mut self, path: &Path) -> io::Result<()> {
        self.file.rewind()?;
        io::copy(&mut self.file, &mut private::create_file(path)?).map(drop)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn put(&mut self, entry: &Entry<'_>) -> io::Result<u64> {
        let mut bytes = Vec::new();
        frames::push(entry, &mut bytes)?;
        self.file.seek(SeekFrom::Start(self.rows.end))?;
        self.file.write_all(&bytes).inspect_err(|_| _ = self.file.set_len(self.rows.end))?;
        Ok(bytes.len() as u64)
    }
}

fn extend(all: &mut Option<Progress>, more: Progress) {
    let start = all.as_ref().map_or(more.events.start, |all| all.events.start);
    *all = Some(Progress { part: more.part, events: start..more.events.end });
}
