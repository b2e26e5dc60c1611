//! A session's recording. It copies the journals that the session keeps anyway, so the run never notices it.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use weir_core::{disk::new_stream_id, fault::RunError};

use super::edition::Edition;
use crate::{
    journal::{Marks, Mirror, Recording as Contents, Streams},
    plan::Pipeline,
    service::Recorder,
};

/// A crash loses at most about this much of a recording.
const COPY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Recording {
    recorder: Recorder,
    mirror: Mirror,
    copied_at: Instant,
    /// Nothing more is copied after a failure, as that would leave a hole.
    failure: Option<RunError>,
}

impl Recording {
    /// Begins with all that the session still has. `earlier` are the editions before `current`, and where each ended.
    pub fn begin(
        folder: &Path,
        streams: &Arc<Streams>,
        earlier: &[(Edition, Marks)],
        current: &Edition,
    ) -> Result<Recording, RunError> {
        let id = new_stream_id();
        let mut recorder = Recorder::open(folder, &id, 0)?;
        let copied = current.copied_to(folder)?;
        let mut mirror = Mirror::new(streams.clone(), Contents::new(folder, id).journals());
        mirror.catch_up()?;
        // Earlier editions can only be followed from the very start. Otherwise the present one gets all the input.
        let is_whole =
            mirror.is_whole() && earlier.iter().all(|(edition, _)| edition.reader_of_changed_file().is_none());
        let mut began_at = None;
        for (edition, ended_at) in earlier.iter().filter(|_| is_whole) {
            recorder.begin(&edition.copied_to(folder)?, began_at.replace(ended_at.clone()))?;
        }
        recorder.begin(&copied, began_at)?;
        Ok(Recording { recorder, mirror, copied_at: Instant::now(), failure: None })
    }

    pub fn folder(&self) -> &Path {
        self.recorder.folder()
    }

    pub fn failure(&self) -> Option<&RunError> {
        self.failure.as_ref()
    }

    pub fn catch_up(&mut self) {
        if self.failure.is_none() {
            self.failure = self.mirror.catch_up().err();
        }
        self.copied_at = Instant::now();
    }

    pub fn catch_up_if_due(&mut self) {
        if self.copied_at.elapsed() >= COPY_INTERVAL {
            self.catch_up();
        }
    }

    /// Notes that `copied`, which [`Edition::copied_to`] gave, runs from `marks` on.
    pub fn go_on_with(&mut self, copied: &Pipeline, marks: Marks) {
        self.catch_up();
        if self.failure.is_none() {
            self.failure = self.recorder.begin(copied, Some(self.mirror.renumbered(marks))).err();
        }
    }

    /// Its replay will stop at `marks`.
    pub fn end(mut self, marks: Marks) -> Result<(), RunError> {
        self.catch_up();
        self.failure.map_or(Ok(()), Err)?;
        self.mirror.finish()?;
        self.recorder.stop_at(Some(self.mirror.renumbered(marks)))
    }
}
