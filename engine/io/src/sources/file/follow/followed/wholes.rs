//! The files that are read whole: which are known, and the turns of those that are being read.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use weir_core::event::Micros;
use weir_formats::{Diagnostic, Member};
use weir_node::{Delivery, LinkError};

use super::{FollowedFiles, MOST_OPEN};
use crate::{
    connectors::DELIVERY_BYTES,
    sources::file::follow::{
        listing::ListedFile,
        whole::{Attempt, LANE_PREFIX, Part, Whole, WholeCursor, has_stamp},
    },
};

/// A listing may miss a file that is just being renamed, so one that has gone is remembered for this long.
const MISSING_TIME: Duration = Duration::from_secs(10);

/// What is due first: the earliest events, and among those without a time the oldest file's.
pub type Turn = (Option<Micros>, u64);

fn lane_of(number: u64) -> String {
    format!("{LANE_PREFIX}{number}")
}

/// The files that the cursors tell of, by the numbers of their lanes.
pub fn resumed(cursors: &BTreeMap<String, Vec<u8>>) -> BTreeMap<u64, Whole> {
    let mut wholes = BTreeMap::new();
    // A file's lane sorts before those of its members.
    for (lane, cursor) in cursors {
        let Some(rest) = lane.strip_prefix(LANE_PREFIX) else { continue };
        let Some(Ok(number)) = rest.split('/').next().map(str::parse::<u64>) else { continue };
        if !rest.contains('/') {
            wholes.extend(serde_json::from_slice(cursor).ok().map(|receipt| (number, Whole::new(receipt))));
        } else if let Some(whole) = wholes.get_mut(&number) {
            whole.positions.extend(serde_json::from_slice(cursor).ok().map(|position| (lane.clone(), position)));
        }
    }
    wholes
}

impl FollowedFiles<'_> {
    /// Finds each known file among the listed ones. Gives the numbers of their lanes, by the files' ids.
    pub(super) fn check_wholes(&mut self, listed: &[ListedFile]) -> Result<HashMap<u64, u64>, LinkError> {
        let mut found = HashMap::new();
        let by_id: HashMap<u64, &ListedFile> = listed.iter().map(|seen| (seen.stamp.id, seen)).collect();
        let mut lost = Vec::new();
        for (number, whole) in self.wholes.iter_mut().rev() {
            let is_same = |seen: &&ListedFile| {
                whole.seen.as_ref().is_some_and(|known| known.stamp == seen.stamp)
                    || (whole.missing.is_none() && whole.receipt.fits(seen))
            };
            match by_id
                .get(&whole.receipt.id)
                .copied()
                .filter(|seen| !found.contains_key(&seen.stamp.id))
                .filter(is_same)
            {
                Some(seen) => {
                    found.insert(seen.stamp.id, *number);
                    whole.seen = Some(seen.clone());
                    whole.missing = None;
                }
                None => lost.push(*number),
            }
        }
        for number in lost {
            let Some(whole) = self.wholes.get_mut(&number) else { continue };
            // A file gets another id when it is replaced by its copy, or when its disk is mounted anew.
            let is_same = |seen: &&ListedFile| {
                whole.missing.is_none()
                    && !found.contains_key(&seen.stamp.id)
                    && (seen.name == whole.receipt.name || seen.stamp.length == whole.receipt.length)
                    && whole.receipt.fits(seen)
            };
            if let Some(seen) = listed.iter().find(is_same) {
                found.insert(seen.stamp.id, number);
                whole.receipt.id = seen.stamp.id;
                whole.seen = Some(seen.clone());
                self.save_receipt(number)?;
                continue;
            }
            let missing = *whole.missing.get_or_insert_with(Instant::now);
            // A file that this run has never seen was removed while the run was stopped.
            if whole.parts.is_empty() && (whole.seen.is_none() || missing.elapsed() > MISSING_TIME) {
                if !whole.receipt.is_done {
                    let name = &whole.receipt.name;
                    self.to.warn(format!("{name} was replaced or removed before it had been read to its end"));
                }
                let members: Vec<String> = whole.positions.keys().cloned().collect();
                self.wholes.remove(&number);
                members.iter().chain([&lane_of(number)]).try_for_each(|lane| self.to.set_cursor(lane, []))?;
            }
        }
        let present: HashSet<u64> = by_id.into_keys().collect();
        self.attempts.retain(|id, _| present.contains(id));
        Ok(found)
    }

    /// Notes a file's receipt, under the number that it has or else a new one.
    pub(super) fn note_whole(
        &mut self,
        number: Option<u64>,
        seen: &ListedFile,
        receipt: WholeCursor,
    ) -> Result<u64, LinkError> {
        let number = number.unwrap_or_else(|| self.wholes.last_key_value().map_or(1, |(last, _)| last + 1));
        let whole = self.wholes.entry(number).or_insert_with(|| Whole::new(receipt.clone()));
        whole.receipt = receipt;
        whole.seen = Some(seen.clone());
        self.save_receipt(number).map(|()| number)
    }

    /// Notes that nothing of what the file holds now is to be read.
    pub(super) fn skip_whole(&mut self, number: Option<u64>, seen: &ListedFile) -> Result<(), LinkError> {
        let Some(receipt) = WholeCursor::of(seen) else { return Ok(()) };
        self.note_whole(number, seen, WholeCursor { skipped: receipt.length, is_done: true, ..receipt }).map(drop)
    }

    fn save_receipt(&self, number: u64) -> Result<(), LinkError> {
        self.to.set_cursor(&lane_of(number), serde_json::to_vec(&self.wholes[&number].receipt).unwrap_or_default())
    }

    /// Gives the members of a file that has been noted their turns.
    pub(super) fn take_up(&mut self, number: u64, members: Vec<Member>) {
        let Some(whole) = self.wholes.get_mut(&number) else { return };
        whole.surveyed = whole.seen.clone();
        let mut lanes = HashSet::new();
        for mut member in members {
            let mut lane = format!("{}/{}", lane_of(number), member.inner_name().unwrap_or_default());
            // An archive may have two members of one name.
            while !lanes.insert(lane.clone()) {
                lane.push('/');
            }
            member.position = whole.positions.get(&lane).copied().unwrap_or_default();
            // What is open can be read though the file is deleted. A failure shows again when its turn comes.
            if member.inner_name().is_none() && !member.is_sheet() {
                _ = member.open(DELIVERY_BYTES);
                if !whole.seen.as_ref().is_some_and(|seen| has_stamp(&seen.path, seen.stamp)) {
                    return;
                }
            }
            whole.parts.push(Part { lane, time: member.span().map(|span| span.earliest), member });
        }
    }

    pub(super) fn wholes_in_progress(&self) -> usize {
        self.wholes.values().filter(|whole| !whole.parts.is_empty()).count()
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.wholes.values().flat_map(|whole| &whole.parts)
    }

    /// The part that is due first, by its file's number and its place among that file's parts.
    pub(super) fn earliest_part(&self) -> Option<(Turn, u64, usize)> {
        let turns = self.wholes.iter().flat_map(|(number, whole)| {
            let modified = whole.seen.as_ref().map_or(0, |seen| seen.stamp.modified);
            whole.parts.iter().enumerate().map(move |(index, part)| ((part.time, modified), *number, index))
        });
        turns.min()
    }

    /// The lanes that time must wait for. With `are_alone`, no other file has anything, so that those can be left
    /// out which start after the one that is due has ended.
    pub(super) fn parts_with_times(&self, are_alone: bool) -> Vec<String> {
        let timed = || self.parts().filter(|part| part.time.is_some());
        let due = timed().min_by_key(|part| part.time).and_then(|part| part.member.span());
        let horizon = due.filter(|_| are_alone).map_or(Micros::MAX, |span| span.latest);
        timed().filter(|part| part.time <= Some(horizon)).map(|part| part.lane.clone()).collect()
    }

    /// Delivers a part's next records, or lets go of it at its end.
    pub(super) fn deliver_part(&mut self, number: u64, index: usize) -> Result<(), LinkError> {
        let is_crowded = self.parts().filter(|part| part.member.is_open()).count() >= 2 * MOST_OPEN;
        let Some(whole) = self.wholes.get_mut(&number) else { return Ok(()) };
        let Part { lane, member, time } = &mut whole.parts[index];
        let is_there = || whole.surveyed.as_ref().is_some_and(|seen| has_stamp(&seen.path, seen.stamp));
        let was_open = member.is_open();
        let read = if was_open { Ok(()) } else { member.open(DELIVERY_BYTES) }.and_then(|()| member.read());
        let records = match read {
            Ok(Some(records)) if was_open || member.inner_name().is_some() || is_there() => records,
            Ok(None) if was_open || member.inner_name().is_some() || is_there() => {
                whole.parts.remove(index);
                whole.receipt.is_done = whole.parts.is_empty();
                return if whole.receipt.is_done { self.save_receipt(number) } else { Ok(()) };
            }
            // It is looked at again if it has changed since its survey, or once it does.
            other => {
                if let Some((error, seen)) = other.err().filter(|_| is_there()).zip(whole.surveyed.as_ref()) {
                    let failure = Some(Diagnostic::from(error).to_string());
                    let now = Instant::now();
                    self.attempts
                        .insert(seen.stamp.id, Attempt { stamp: seen.stamp, since: now, not_before: now, failure });
                }
                whole.parts.clear();
                return Ok(());
            }
        };
        if is_crowded && !was_open && member.inner_name().is_some() {
            member.close();
        }
        *time = time.map(|time| records.first_time(self.to.options).map_or(time, |first| first.max(time)));
        whole.positions.insert(lane.clone(), member.position);
        let records = records.labelled([(&self.follow.file_field, member.name().into())]);
        let cursor = serde_json::to_vec(&member.position).ok();
        self.to.inlet.deliver(Delivery { records, lane: lane.clone(), cursor })
    }
}
