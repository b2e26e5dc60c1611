//! Decides about a file that is read whole: whether it is complete, and whether it is news or a followed file's copy.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use weir_core::pool::with_full_stack;
use weir_formats::{Diagnostic, Member, ReadOptions};
use weir_node::LinkError;

use super::{FollowedFiles, MOST_OPEN};
use crate::sources::file::follow::{
    listing::{ListedFile, rotated_from},
    packed::{Digest, may_come_from, plain_path},
    tail::{RETIRING_TIME, ReadError},
    whole::{Attempt, LANE_PREFIX, WholeCursor, has_stamp, quiet_time},
};

/// A file that cannot be read is taken to be still in the writing until it has been left alone for this long.
const WRITING_TIME: Duration = Duration::from_secs(10);
/// How often a long piece of work looks whether the run is stopping.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// After checking a file that is incomplete, the next check waits this many times as long as that check took.
const PATIENCE: u32 = 4;

impl FollowedFiles<'_> {
    /// Starts on a file if it is complete and has news. `number` is that of its lane, if it has one.
    pub(super) fn consider(&mut self, seen: &ListedFile, number: Option<u64>) -> Result<(), LinkError> {
        if number.is_some_and(|number| self.wholes[&number].is_in_hand(seen)) {
            return Ok(());
        }
        let earlier = self.attempts.get(&seen.stamp.id);
        let same = earlier.filter(|attempt| attempt.stamp == seen.stamp);
        let since = same.map_or_else(Instant::now, |attempt| attempt.since);
        let quiet = quiet_time(seen.stamp, since);
        match same.map(|attempt| attempt.failure.clone()) {
            Some(Some(why)) if quiet > WRITING_TIME => return self.pass_over(seen, ReadError::Incomplete(why)),
            Some(failure) if failure.is_some() || quiet <= RETIRING_TIME => return Ok(()),
            None if earlier.is_some_and(|attempt| attempt.not_before > Instant::now()) => return Ok(()),
            _ => {}
        }
        if self.wholes_in_progress() >= MOST_OPEN {
            self.has_waiting_wholes = true;
            return Ok(());
        }
        let began = Instant::now();
        let failure = match self.try_whole(seen, number, quiet > RETIRING_TIME)? {
            Ok(()) => {
                self.attempts.remove(&seen.stamp.id);
                return Ok(());
            }
            Err(failure) => failure.filter(|_| has_stamp(&seen.path, seen.stamp)),
        };
        let not_before = Instant::now() + began.elapsed() * PATIENCE;
        self.attempts.insert(seen.stamp.id, Attempt { stamp: seen.stamp, since, not_before, failure });
        Ok(())
    }

    /// The inner error says why the file cannot be read, or nothing if it is worth another try as it is.
    fn try_whole(
        &mut self,
        seen: &ListedFile,
        number: Option<u64>,
        is_quiet: bool,
    ) -> Result<Result<(), Option<String>>, LinkError> {
        let Some(receipt) = WholeCursor::of(seen) else { return Ok(Err(None)) };
        let known = number.map(|number| &self.wholes[&number]);
        let skipped = known.map_or(0, |whole| whole.receipt.skipped);
        let is_begun = known.is_some_and(|whole| !whole.receipt.is_skipped());
        let path = seen.path.clone();
        let text = match self.patiently(move || Digest::of(&path))? {
            Ok(text) => text,
            Err(remark) => return Ok(Err(Some(remark.to_string()))),
        };
        if !is_begun && text.as_ref().is_some_and(|text| text.length == 0 || self.is_copy(seen, text)) {
            return if has_stamp(&seen.path, seen.stamp) {
                self.skip_whole(number, seen).map(Ok)
            } else {
                Ok(Err(None))
            };
        }
        // Some programs compress in blocks that are each complete, and end anywhere in a line.
        if !is_quiet && text.is_some_and(|text| text.may_go_on()) {
            return Ok(Err(None));
        }
        let path = seen.path.clone();
        let name = seen.name.clone();
        let options = ReadOptions {
            sheet: self.follow.sheet.clone(),
            members: self.follow.members.clone(),
            ..(**self.to.options).clone()
        };
        let survey = move || -> Result<_, Diagnostic> {
            let skipped_lines = weir_formats::lines_packed_in(&path, skipped).unwrap_or(0);
            let (mut members, warnings) = Member::all_of(&path, &name, options)?;
            let texts = members.iter_mut().filter(|member| member.inner_name().is_none());
            texts.for_each(|member| member.skipped_lines = skipped_lines);
            Ok((members, warnings))
        };
        let (members, warnings) = match self.patiently(survey)? {
            Ok(found) if has_stamp(&seen.path, seen.stamp) => found,
            Ok(_) => return Ok(Err(None)),
            Err(remark) => return Ok(Err(Some(remark.to_string()))),
        };
        if !is_begun {
            warnings.iter().for_each(|remark| self.to.warn(format!("in {}, {remark}", seen.name)));
        }
        let number = self.note_whole(number, seen, WholeCursor { skipped, ..receipt })?;
        self.take_up(number, members);
        Ok(Ok(()))
    }

    /// Whether all of the text has been read from a followed file, or will be.
    fn is_copy(&self, seen: &ListedFile, text: &Digest) -> bool {
        let mut open =
            self.open.iter().filter(|tail| tail.gone.is_some() || may_come_from(&seen.path, &tail.seen.path));
        let named = |name: &str| seen.path.with_file_name(name.rsplit(['/', '\\']).next().unwrap_or(name));
        let shelved = self.shelved.iter().map(|file| &file.bookmark);
        let mut shelved = shelved.filter(|bookmark| may_come_from(&seen.path, &named(&bookmark.name)));
        self.finished.has_text(text.length, text.hashes)
            || open.any(|tail| tail.hashes_up_to(text.length) == Some(text.hashes))
            || shelved.any(|bookmark| (bookmark.seen, bookmark.hashes) == (text.length, text.hashes))
    }

    /// The first release kept no trace of the files that it had finished or skipped, and passed over compressed ones.
    pub(super) fn skip_what_may_have_been_read(&mut self) -> Result<(), LinkError> {
        let listed = self.list()?;
        let names = || listed.iter().map(|seen| &seen.path);
        for seen in listed.iter().filter(|seen| seen.is_read_whole()) {
            let is_followed = |from| names().any(|path| *path == from);
            let is_rotated = rotated_from(&plain_path(&seen.path), true).is_some_and(is_followed);
            let is_copy = is_rotated && Some(seen.stamp.modified) <= self.away_since;
            // The copy that a bookmark goes on in is still found by its text.
            if is_copy || (self.follow.skips_old && seen.stamp.modified <= self.known_until) {
                self.skip_whole(None, seen)?;
            }
        }
        Ok(())
    }

    /// Does long work on a thread of its own, so that the run can stop meanwhile. The work then ends by itself.
    fn patiently<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, LinkError> {
        let (sender, outcome) = mpsc::channel();
        let broken = |why: String| LinkError::Broken(format!("cannot look into a file: {why}"));
        let thread = thread::Builder::new().name("weir-survey".to_owned());
        thread.spawn(move || _ = sender.send(with_full_stack(work))).map_err(|error| broken(error.to_string()))?;
        loop {
            match outcome.recv_timeout(BETWEEN_LOOKS) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => self.to.check_open()?,
                Err(error) => return Err(broken(error.to_string())),
            }
            // No file is read meanwhile, which is no silence. A lane that has given nothing holds time still.
            self.await_lanes(vec![LANE_PREFIX.to_owned()])?;
        }
    }
}
