//! Adds text to whichever file is at a path, while others rename, truncate or delete it.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use weir_core::disk::{self, read_at};
use weir_formats::encode::Compression;

use super::{
    ledger::{Anchor, text_before},
    recent::Recent,
    write_log::{Note, Progress, Stretch, WriteLog},
};
use crate::sinks::file::{Plan, parts::Part, place};

pub struct Appender {
    plan: Arc<Plan>,
    path: PathBuf,
    is_durable: bool,
    open: Option<Open>,
    /// The permissions of the last file, so that a file which is made again is open to no more people than it was.
    permissions: Option<Permissions>,
    /// Written bytes that a rotation has cut off and that its copy lacks.
    owed: Vec<u8>,
    /// Where text begins that a crashed run may have written. It counts as written for as long as it equals what is due.
    unclaimed: Option<u64>,
    anchor: Anchor,
}

struct Open {
    file: File,
    /// The file's id, or `None` for a device or a pipe.
    id: Option<u64>,
    length: u64,
    /// What must come before the next event: the header, or the end of a line that was cut short.
    lead: Vec<u8>,
    recent: Recent,
    /// Whether no events have been added through this handle.
    is_fresh: bool,
}

impl Appender {
    pub fn new(plan: &Arc<Plan>, part: &Part, is_durable: bool, unclaimed: Option<u64>) -> Appender {
        Appender {
            plan: plan.clone(),
            path: plan.path(part),
            is_durable,
            open: None,
            permissions: None,
            owed: Vec::new(),
            unclaimed,
            anchor: Anchor::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn unclaimed(&self) -> Option<u64> {
        self.unclaimed
    }

    fn compression(&self) -> Compression {
        self.plan.name.compression
    }

    /// Makes the file, with its header, or checks that the one which is there can be added to.
    pub fn begin(&mut self) -> io::Result<()> {
        self.with_file(|appender, open| {
            if open.length > 0 {
                return Ok(true);
            }
            // An empty file is not valid gzip, so even no header gets a frame.
            let header = appender.compression().pack(open.lead.clone())?;
            appender.put(open, header)
        })
    }

    /// Writes all of the text or none of it.
    pub fn append(&mut self, text: &[u8], progress: Progress, write_log: &mut WriteLog) -> io::Result<()> {
        self.with_file(|appender, open| {
            let (offset, had) = appender.claim(open, text)?;
            let is_first = open.is_fresh;
            let lead = if had > 0 { &[][..] } else { &open.lead };
            let mut bytes = appender.compression().pack([lead, text].concat())?;
            if let Some(id) = open.id.filter(|_| write_log.is_kept()) {
                write_log.note(&Note::Writing(
                    progress.clone(),
                    Stretch::of(&bytes, offset, id, appender.anchor, is_first),
                ))?;
                // Without its note, a new file or half a frame could not be put right after a power cut.
                if is_first || appender.compression() != Compression::None || appender.plan.is_binary() {
                    write_log.sync()?;
                }
            }
            if had == bytes.len() {
                appender.unclaimed = Some(offset + had as u64);
                return Ok(true);
            }
            bytes.drain(..had);
            let is_put = appender.put(open, bytes)?;
            open.is_fresh &= !is_put;
            Ok(is_put)
        })?;
        // A recovery that lacks this note looks for the text itself.
        _ = write_log.note(&Note::Written);
        Ok(())
    }

    /// Where the text goes, and how much of it is there already.
    fn claim(&self, open: &Open, text: &[u8]) -> io::Result<(u64, usize)> {
        if let Some(offset) = self.unclaimed.filter(|offset| *offset < open.length) {
            let found = read_at(&open.file, offset, text.len())?;
            if text.starts_with(&found) {
                return Ok((offset, found.len()));
            }
        }
        Ok((open.length, 0))
    }

    /// Lets go of a file that has been rotated away. A new one is made only when there is something to write, since
    /// whoever rotates may be about to make it.
    pub fn tend(&mut self) -> io::Result<()> {
        self.leave_if_rotated()?;
        if self.owed.is_empty() { Ok(()) } else { self.with_file(|_, _| Ok(true)) }
    }

    /// Makes what was written last through a power cut, and says how the file ends.
    pub fn sync(&mut self) -> io::Result<Anchor> {
        if let Some(open) = self.open.take() {
            let synced = self.sync_file(&open);
            self.open = Some(open);
            synced?;
        }
        Ok(self.anchor)
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.tend()?;
        self.sync().map(drop)
    }

    fn sync_file(&mut self, open: &Open) -> io::Result<()> {
        if self.is_durable && open.id.is_some() && self.anchor.length != open.length {
            open.file.sync_data()?;
            if self.anchor.length == 0 {
                disk::sync_folder_of(&self.path);
            }
            self.anchor = Anchor::at(&open.file, open.length)?;
        }
        Ok(())
    }

    /// Does the job on the file that is at the path now, until it says that no truncation came in between.
    fn with_file(&mut self, mut job: impl FnMut(&mut Appender, &mut Open) -> io::Result<bool>) -> io::Result<()> {
        loop {
            self.leave_if_rotated()?;
            let mut open = self.open.take().map_or_else(|| self.open_file(), Ok)?;
            let done = self.repay(&mut open).and_then(|is_repaid| Ok(is_repaid && job(self, &mut open)?));
            // A path that leads to a full device may be pointed elsewhere, and only opening it again shows that.
            self.open = Some(open).filter(|open| done.is_ok() || open.id.is_some());
            if done? {
                return Ok(());
            }
        }
    }

    fn repay(&mut self, open: &mut Open) -> io::Result<bool> {
        if self.owed.is_empty() {
            return Ok(true);
        }
        let bytes = [&self.compression().pack(open.lead.clone())?[..], &self.owed].concat();
        let is_put = self.put(open, bytes)?;
        if is_put {
            self.owed = Vec::new();
        }
        Ok(is_put)
    }

    /// False if the file was truncated just before. It is then empty, as its new text would have lacked the header.
    fn put(&mut self, open: &mut Open, bytes: Vec<u8>) -> io::Result<bool> {
        let offset = open.length;
        let count = bytes.len() as u64;
        let written = open.file.write_all(&bytes);
        if open.id.is_none() {
            open.length = offset + count;
            open.lead = Vec::new();
            return written.map(|()| true);
        }
        let end = open.file.stream_position()?;
        if written.is_ok() && offset > 0 && end == count {
            return disk::cut(&self.path, 0).map(|()| false);
        }
        open.length += count;
        // A recovery relies on the first events in a file being safe.
        if let Err(error) = written.and_then(|()| if open.is_fresh { self.sync_file(open) } else { Ok(()) }) {
            open.length = offset;
            self.take_back(open, &bytes)?;
            return Err(error);
        }
        open.lead.clear();
        open.recent.add(offset, bytes);
        self.unclaimed = None;
        Ok(true)
    }

    /// Removes what a write that failed has left, since all of it will be written again.
    fn take_back(&self, open: &Open, bytes: &[u8]) -> io::Result<()> {
        let left = read_at(&open.file, open.length, bytes.len() + 1)?;
        let is_in_place = fs::metadata(&self.path).is_ok_and(|found| Some(disk::file_id(&found)) == open.id);
        if is_in_place && !left.is_empty() && bytes.starts_with(&left) {
            disk::cut(&self.path, open.length)
        } else {
            Ok(())
        }
    }

    fn leave_if_rotated(&mut self) -> io::Result<()> {
        let Some(Open { id: Some(id), length, .. }) = self.open else { return Ok(()) };
        let found = fs::metadata(&self.path).ok().filter(|found| disk::file_id(found) == id).map(|found| found.len());
        let Some(open) = self.open.take_if(|_| found != Some(length)) else { return Ok(()) };
        self.permissions = open.file.metadata().ok().map(|found| found.permissions());
        self.anchor = Anchor::default();
        self.unclaimed = None;
        if found.is_some_and(|found| found < length) {
            let copies = || self.plan.name.namesakes(&self.path);
            let missing =
                open.recent.missing_from(copies, self.compression() != Compression::None || self.plan.is_binary());
            self.owed.extend(missing);
        }
        if self.is_durable { open.file.sync_data() } else { Ok(()) }
    }

    fn open_file(&mut self) -> io::Result<Open> {
        let header = self.plan.header();
        let is_new = !self.path.exists();
        if place::is_stream(&self.path) {
            let file = place::append(&self.path)?;
            return Ok(Open { file, id: None, length: 0, lead: header, recent: Recent::default(), is_fresh: true });
        }
        place::made_folder(&self.path)?;
        let file = File::options().read(true).append(true).create(true).open(&self.path)?;
        if let Some(permissions) = self.permissions.clone().filter(|_| is_new) {
            file.set_permissions(permissions)?;
        }
        let found = file.metadata()?;
        let mut open = Open {
            file,
            id: Some(disk::file_id(&found)),
            length: found.len(),
            lead: header,
            recent: Recent::default(),
            is_fresh: true,
        };
        if open.length > 0 {
            self.check_columns(&open.file, &open.lead)?;
            let ending = text_before(&open.file, open.length)?;
            let is_cut_short =
                self.compression() == Compression::None && !self.plan.is_binary() && !ending.ends_with(b"\n");
            open.lead = if is_cut_short { b"\n".to_vec() } else { Vec::new() };
            open.recent.add(open.length - ending.len() as u64, ending);
        }
        self.anchor = Anchor::default();
        self.sync_file(&open).map(|()| open)
    }

    fn check_columns(&self, file: &File, header: &[u8]) -> io::Result<()> {
        let mut found = Vec::new();
        self.compression().reader(file)?.take(header.len() as u64).read_to_end(&mut found)?;
        if found == header {
            return Ok(());
        }
        if self.plan.is_binary() {
            return Err(io::Error::other(
                "a live run adds to the file, but it has another schema; move it away or choose another path",
            ));
        }
        Err(io::Error::other(format!(
            "a live run adds to the file, but its columns are not {}; move it away or choose another path",
            String::from_utf8_lossy(header).trim_end()
        )))
    }
}
