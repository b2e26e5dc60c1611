//! Where one file's bytes are stored: on the disk, or unpacked from an archive.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use weir_core::pool::lock;

use super::{
    limits::{UNPACKED_BYTES, UNPACKED_RATIO},
    stream,
};

#[derive(Clone, Debug)]
pub enum Input {
    File(PathBuf),
    /// A stretch of a temporary file that has no name, so that nothing is left behind however the program ends.
    Member {
        name: String,
        spool: Arc<Mutex<File>>,
        range: Range<u64>,
    },
}

pub trait Stored: Read + Seek + Send {}

impl<T: Read + Seek + Send> Stored for T {}

/// Tells how far a file has been read.
pub struct ShareRead(Box<dyn Fn() -> u64 + Send + Sync>);

impl ShareRead {
    pub(super) fn counted_in(bytes: Arc<AtomicU64>) -> ShareRead {
        ShareRead(Box::new(move || bytes.load(Relaxed)))
    }

    pub fn bytes(&self) -> u64 {
        self.0()
    }
}

impl Input {
    pub fn open(&self) -> io::Result<Box<dyn Stored>> {
        Ok(self.open_watched()?.0)
    }

    pub fn open_watched(&self) -> io::Result<(Box<dyn Stored>, ShareRead)> {
        Ok(match self {
            Input::File(path) => {
                let file = File::open(path)?;
                let same = file.try_clone()?;
                (Box::new(file), ShareRead(Box::new(move || (&same).stream_position().unwrap_or(0))))
            }
            Input::Member { spool, range, .. } => {
                let at = Arc::new(AtomicU64::new(0));
                let stretch = Stretch { spool: spool.clone(), range: range.clone(), at: at.clone() };
                (Box::new(stretch), ShareRead::counted_in(at))
            }
        })
    }

    /// The bytes, unpacked, in a file of their own, for a format that is read out of order.
    pub fn unpacked(&self, is_compressed: bool) -> io::Result<File> {
        let mut file = match self {
            Input::File(path) if !is_compressed => File::open(path)?,
            _ => {
                let mut spool = Spool::for_packed(self.size()?)?;
                spool.add(&mut stream::unpack(self.open()?)?.0)?;
                spool.file
            }
        };
        file.rewind().map(|()| file)
    }

    pub fn size(&self) -> io::Result<u64> {
        match self {
            Input::File(path) => Ok(path.metadata()?.len()),
            Input::Member { range, .. } => Ok(range.end - range.start),
        }
    }

    /// The member's name inside its archive, or `None` for a plain file.
    pub fn member(&self) -> Option<&str> {
        match self {
            Input::File(_) => None,
            Input::Member { name, .. } => Some(name),
        }
    }

    /// The file's name without its folder, or the member's name.
    pub fn name(&self) -> String {
        match self {
            Input::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Input::Member { name, .. } => name.clone(),
        }
    }

    /// The extension of the input's name, in lower case. A compression's extension is skipped, so `a.csv.gz` gives
    /// `csv`.
    pub fn ending(&self) -> String {
        let name = self.name().to_lowercase();
        stream::unpacked_name(&name).rsplit('.').next().unwrap_or_default().to_owned()
    }
}

struct Stretch {
    spool: Arc<Mutex<File>>,
    range: Range<u64>,
    /// The read position, counted from the start of the range.
    at: Arc<AtomicU64>,
}

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.spool);
        let from = self.range.start.saturating_add(self.at.load(Relaxed));
        file.seek(SeekFrom::Start(from))?;
        let read = (&mut *file).take(self.range.end.saturating_sub(from)).read(buffer)?;
        self.at.fetch_add(read as u64, Relaxed);
        Ok(read)
    }
}

impl Seek for Stretch {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => (self.range.end - self.range.start).checked_add_signed(by),
            SeekFrom::Current(by) => self.at.load(Relaxed).checked_add_signed(by),
        };
        at.inspect(|at| self.at.store(*at, Relaxed)).ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }
}

/// A temporary file for decompressed data, with a limit on its size that guards against compression bombs.
pub struct Spool {
    pub file: File,
    len: u64,
    limit: u64,
}

impl Spool {
    pub fn for_packed(bytes: u64) -> io::Result<Spool> {
        Ok(Spool {
            file: tempfile::tempfile()?,
            len: 0,
            limit: UNPACKED_BYTES.max(bytes.saturating_mul(UNPACKED_RATIO)),
        })
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Fails unless there is room for `bytes` more bytes.
    pub fn expect(&self, bytes: u64) -> io::Result<()> {
        (self.len.saturating_add(bytes) <= self.limit).then_some(()).ok_or_else(|| {
            io::Error::other(format!(
                "it unpacks to more than the limit of {UNPACKED_RATIO} times its size; unpack it first"
            ))
        })
    }

    /// Appends bytes, and returns their range in the file.
    pub fn add(&mut self, bytes: &mut dyn Read) -> io::Result<Range<u64>> {
        let start = self.len;
        self.len += io::copy(&mut bytes.take(self.limit - start + 1), &mut self.file)?;
        self.expect(0).map(|()| start..self.len)
    }
}
