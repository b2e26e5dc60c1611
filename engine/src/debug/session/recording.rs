//! Beginning and ending a recording while the session goes on.

use std::path::{Path, PathBuf};

use weir_core::{event::Key, fault::RunError, pool::lock};

use super::Session;
use crate::{
    debug::recording::Recording,
    journal::{Mark, Marks},
};

impl Session {
    /// Records in a new folder all the input that the session still holds, and all that follows, for
    /// [`crate::LoadOptions::replay`]. It waits for files to be copied.
    pub fn record(&self, folder: &Path) -> Result<(), RunError> {
        let mut recording = lock(&self.replays.recording);
        if recording.is_some() {
            return Err(RunError::new("the run is being recorded already"));
        }
        *recording =
            Some(Recording::begin(folder, &self.replays.streams, &self.earlier, (&self.edition, &self.start))?);
        Ok(())
    }

    /// Ends the recording, if there is one, at the furthest that the session has come, and gives its folder.
    pub fn end_recording(&self) -> Result<Option<PathBuf>, RunError> {
        let Some(recording) = lock(&self.replays.recording).take() else { return Ok(None) };
        let folder = recording.folder().to_owned();
        recording.end(self.front()).map(|()| Some(folder))
    }

    /// How far each source has been played. The end of a recording needs no count of entries.
    fn front(&self) -> Marks {
        let history = lock(&self.history);
        let sources = self.replays.plan.nodes.iter().enumerate().filter(|(_, node)| node.source().is_some());
        let marks = sources.map(|(index, node)| {
            let through =
                history.furthest_of(index).max(self.began_at.get(&node.id).map_or(Key::MIN, |mark| mark.through));
            (node.id.clone(), Mark { through, entries: 0 })
        });
        marks.collect()
    }
}
