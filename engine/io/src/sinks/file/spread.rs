//! A sink that has many files, since its path has fields or times, or whose files go to an object store.

use std::{io, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use weir_core::{disk::private, event::Batch, fault::RunError};
use weir_node::{Encoded, SinkContext, SinkWriter};

use super::{FiniteWriter, PathTemplate, Plan, live::ManyLive, uploads};
use crate::s3;

/// The most files of a finite run, each of which holds a buffer until the end.
const MOST_FILES: usize = 20_000;

pub struct Spread {
    pub plan: Arc<Plan>,
    pub template: PathTemplate,
    pub store: Option<s3::Place>,
}

/// The events of a batch that go to one file.
pub struct Share {
    /// The file's path below the root.
    pub name: String,
    pub rows: Vec<u32>,
}

impl Share {
    /// What tells its file from the others. Some file systems take names that differ in case for one.
    pub fn key(&self) -> String {
        if cfg!(any(windows, target_os = "macos")) { self.name.to_lowercase() } else { self.name.clone() }
    }

    pub fn of(&self, events: &Batch, encoded: &Encoded) -> (Batch, Encoded) {
        let mut own = Encoded::default();
        for row in self.rows.iter().map(|row| *row as usize).filter(|_| !encoded.ends.is_empty()) {
            let start = row.checked_sub(1).map_or(0, |before| encoded.ends[before]);
            own.bytes.extend_from_slice(&encoded.bytes[start..encoded.ends[row]]);
            own.ends.push(own.bytes.len());
        }
        (events.take(&self.rows), own)
    }
}

impl Spread {
    pub fn open(self: &Arc<Self>, cx: SinkContext) -> io::Result<Box<dyn SinkWriter>> {
        if cx.is_live {
            return Ok(Box::new(ManyLive::open(self.clone(), cx)?));
        }
        let staging = self.store.as_ref().map(|_| private::scratch_folder()).transpose()?;
        let root = staging.as_ref().map_or(&*self.template.root, |folder| folder.path()).to_owned();
        let mut writer = ManyFinite { spread: self.clone(), cx, root, files: IndexMap::new(), _staging: staging };
        // As on disk, a run without events replaces what an earlier one wrote.
        if let Some(name) = self.template.only_name() {
            writer.file(&Share { name: name.to_owned(), rows: Vec::new() })?;
        }
        Ok(Box::new(writer))
    }

    pub fn shares(&self, events: &Batch) -> impl Iterator<Item = Share> + use<> {
        self.template.sort(events).into_iter().map(|(name, rows)| Share { name, rows })
    }
}

struct ManyFinite {
    spread: Arc<Spread>,
    cx: SinkContext,
    root: PathBuf,
    files: IndexMap<String, FiniteWriter>,
    _staging: Option<tempfile::TempDir>,
}

impl ManyFinite {
    fn file(&mut self, share: &Share) -> io::Result<&mut FiniteWriter> {
        let count = self.files.len();
        Ok(match self.files.entry(share.key()) {
            indexmap::map::Entry::Occupied(known) => known.into_mut(),
            _ if count == MOST_FILES => {
                return Err(io::Error::other(format!("its fields name more than the limit of {MOST_FILES} files")));
            }
            indexmap::map::Entry::Vacant(new) => new
                .insert(FiniteWriter::open(self.spread.plan.for_file(self.root.join(&share.name))?, self.cx.clone())?),
        })
    }
}

impl SinkWriter for ManyFinite {
    fn write(&mut self, events: &Batch, encoded: Encoded) -> Result<(), RunError> {
        let spread = self.spread.clone();
        spread.shares(events).try_for_each(|share| {
            let (events, encoded) = share.of(events, &encoded);
            self.file(&share).map_err(|error| spread.plan.failure(&error))?.write(&events, encoded)
        })
    }

    fn finish(mut self: Box<Self>) -> Result<(), RunError> {
        // No file replaces its target until all are complete.
        self.files
            .values_mut()
            .try_for_each(FiniteWriter::end_part)
            .map_err(|error| self.spread.plan.failure(&error))?;
        self.files.drain(..).try_for_each(|(_, file)| Box::new(file).finish())?;
        uploads::upload_all(&self.spread, &self.root).map_err(RunError::new)
    }
}
