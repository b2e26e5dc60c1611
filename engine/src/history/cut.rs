//! Cuts a stretch out of a history, as a recording that stands by itself.

use std::{collections::BTreeMap, fs, io, path::Path};

use weir_core::{
    disk::{self, new_stream_id, private},
    event::{Key, Micros, Moment, is_before_time},
    fault::{RunError, guarded},
    pool::with_full_stack,
};

use super::{HISTORY, History, catalog};
use crate::{
    journal::{Journal, Reach, Recording, Streams},
    runtime::{Checkpoint, Run, RunOptions, Setting},
    service::RecordFiles,
};

const ORIGIN: &str = "origin";

impl History {
    /// The state of an edition just after a key, or as near to that as the edition is kept.
    fn state_at(&self, edition: u64, key: Key) -> Result<Checkpoint, RunError> {
        let pipeline = self.pipeline(edition)?;
        let own = self.checkpoints_of(edition);
        let start = own
            .iter()
            .rfind(|summary| summary.through <= key)
            .or(own.first())
            .ok_or_else(|| History::forgotten(edition))?;
        let checkpoint = self.checkpoint(start)?.fitted_to(&*pipeline.runnable_plan()?)?;
        let streams = Some(Streams::new(self.storage(false), String::new(), false));
        let setting =
            Setting { streams, reach: Reach::SoFar, pauses_at: self.end_of(edition).cloned(), ..Setting::default() };
        let mut run =
            Run::resume(&pipeline, RunOptions { muted: true, setting, ..RunOptions::default() }, &checkpoint)?;
        run.run_to(key, &mut |_| {})?;
        run.checkpoint()
    }

    /// Writes the event times from `from` to `to`, both included, as a recording in a new folder. It begins with the
    /// state that the run had then, so its replay gives the results that the run gave.
    pub fn cut(&self, from: Micros, to: Micros, folder: &Path) -> Result<(), RunError> {
        self.first_kept()?;
        if folder.symlink_metadata().is_ok() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(RunError::new(format!("{} exists already; remove it, or name a new folder", folder.display())));
        }
        // Parts that share no clock may stand at different times, and the stretch must be whole for the one behind too.
        let has_begun = |edition: &u64| {
            let mut times = self.checkpoints_of(*edition)[0].marks.values().map(|mark| mark.through.time);
            *edition <= self.edition_at(to) || times.any(|time| !is_before_time(time) && time < to)
        };
        let first = self.edition_at(from);
        let editions: Vec<u64> =
            self.kept_editions().filter(|edition| *edition >= first).take_while(has_begun).collect();
        let (Some(first), Some(last)) = (editions.first(), editions.last().filter(|_| from <= to)) else {
            return Err(RunError::new("the stretch ends before it begins"));
        };
        let start = if from == Micros::MIN { Key::MIN } else { Moment::due(from).key().before() };
        let end = if to == Micros::MAX { Key::MAX } else { Moment::end_of(to).key() };
        let (origin, end) =
            with_full_stack(|| guarded(|| Ok((self.state_at(*first, start)?, self.state_at(*last, end)?))))?;

        let failed = |error| RunError::io(format_args!("write {}", folder.display()), &error);
        private::create_folder(disk::folder_of(folder)).map_err(failed)?;
        let draft = private::scratch_folder_in(disk::folder_of(folder)).map_err(failed)?;
        let mut recording = Recording::new(draft.path(), new_stream_id());
        recording.origin = Some(ORIGIN.into());
        // By rank, a source's id and the entries of its journal that the replay reads.
        let mut needed = BTreeMap::<u16, (String, u64, u64)>::new();
        for number in &editions {
            let edition = self.edition(*number)?;
            let mut epoch = edition.epoch.clone();
            epoch.ended_at = if number == last { Some(end.marks()) } else { self.end_of(*number).cloned() };
            let mut starts: Vec<(u16, u64)> = match number == first {
                true => origin.journal_needs().collect(),
                false => self.checkpoints_of(*number)[0].entries.clone().into_iter().collect(),
            };
            if number == first {
                epoch.edit = None;
            } else if let Ok(rebuild) = self.rebuild(*number) {
                let start = Checkpoint(rebuild.start);
                starts.extend(
                    start
                        .ranks()
                        .into_values()
                        .map(|rank| (rank, start.journal_needs().find(|need| need.0 == rank).map_or(0, |need| need.1))),
                );
            }
            for (id, rank) in
                epoch.ranks.iter().filter(|(_, rank)| self.checkpoints_of(*number)[0].entries.contains_key(rank))
            {
                let (_, first, last) = needed.entry(*rank).or_insert((id.clone(), u64::MAX, 0));
                *first = starts.iter().filter(|start| start.0 == *rank).map(|start| start.1).fold(*first, u64::min);
                *last =
                    epoch.ended_at.as_ref().and_then(|marks| marks.get(id)).map_or(0, |mark| mark.entries).max(*last);
            }
            for name in &edition.copies {
                self.copy_out(&Path::new(HISTORY).join(name), &draft.path().join(name)).map_err(failed)?;
            }
            recording.epochs.push(epoch);
        }
        let write = || {
            for (rank, (id, first, last)) in &needed {
                let journal = recording.journals().join(format!("{rank}-{}", disk::escape_node_id(id)));
                Journal::copy(&*self.store.journals(), *rank, *first..*last, &journal)?;
            }
            let records: std::collections::BTreeSet<u64> =
                origin.0.segments().filter_map(|segment| segment.file_number()).collect();
            self.store.journals().fetch_answers()?;
            let answers = crate::journal::AnswerLog::files_in(self.store.folder());
            for name in records.into_iter().map(RecordFiles::name_of).chain(answers) {
                self.copy_out(&name, &draft.path().join(&name))?;
            }
            catalog::write(&draft.path().join(ORIGIN), &(), &origin.0)?;
            recording.write()?;
            private::create_file(&draft.path().join("lock"))?;
            fs::rename(draft.path(), folder)
        };
        write().map_err(failed)
    }

    fn copy_out(&self, name: &Path, to: &Path) -> io::Result<()> {
        private::create_folder(disk::folder_of(to))?;
        private::copy(&self.file(name)?, to)
    }
}
