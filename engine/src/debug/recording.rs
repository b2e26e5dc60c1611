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
    service::{EpochStart, Recorder},
};

/// A crash loses at most about this much of a recording.
const COPY_INTERVAL: Duration = Duration::from_millis(250);

pub struct Recording {
    recorder: Recorder,
    mirror: Mirror,
    /// Whether it goes back to the start of the run, so that its replay is that very run.
    is_whole: bool,
    copied_at: Instant,
    /// Nothing more is copied after a failure, as that would leave a hole.
    failure: Option<RunError>,
}

impl Recording {
    /// Begins with all that the session still has. `earlier` are the editions before `current`, each with how it began.
    pub fn begin(
        folder: &Path,
        streams: &Arc<Streams>,
        earlier: &[(Edition, EpochStart)],
        (current, start): (&Edition, &EpochStart),
    ) -> Result<Recording, RunError> {
        let id = new_stream_id();
        let mut recorder = Recorder::open(folder, &id, 0)?;
        let copied = current.copied_to(folder)?;
        let mut mirror = Mirror::new(streams.clone(), Contents::new(folder, id).journals());
        mirror.catch_up()?;
        // Earlier editions can only be followed from the very start. Otherwise the present one gets all the input.
        let is_whole =
            mirror.is_whole() && earlier.iter().all(|(edition, _)| edition.reader_of_changed_file().is_none());
        if is_whole {
            for (edition, start) in earlier {
                recorder.begin(&edition.copied_to(folder)?, start)?;
            }
            recorder.begin(&copied, start)?;
        } else {
            recorder.begin(&copied, &EpochStart { ranks: start.ranks.clone(), ..EpochStart::default() })?;
        }
        Ok(Recording { recorder, mirror, is_whole, copied_at: Instant::now(), failure: None })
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

    /// Notes that `copied`, which [`Edition::copied_to`] gave, runs from `start` on.
    pub fn go_on_with(&mut self, copied: &Pipeline, mut start: EpochStart) {
        self.catch_up();
        start.after = start.after.map(|marks| self.mirror.renumbered(marks));
        if !self.is_whole {
            start.rebuild_from_beginning();
        }
        if self.failure.is_none() {
            self.failure = self.recorder.begin(copied, &start).err();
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
