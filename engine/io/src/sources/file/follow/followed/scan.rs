//! Looks at the files that there are now, and works out which is which.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    time::Instant,
};

use weir_core::clock::wall_clock;
use weir_formats::Transcript;
use weir_node::LinkError;

use super::{ClosedFile, FollowedFiles, MOST_OPEN};
use crate::sources::file::follow::{
    Follow,
    bookmark::Bookmark,
    listing::{FileStat, ListedFile, neighbours, rotated_from},
    packed::{is_packed, may_come_from, plain_path, unpacked},
    tail::{ReadError, Tail},
};

/// How long after it was last written a copy may wait for its original to be truncated, in microseconds.
const COPYING_TIME: u64 = 2_000_000;

/// What one scan has found.
struct Scan {
    listed: Vec<ListedFile>,
    /// The other files in the same folders. They are listed only when a followed file has gone.
    neighbours: Option<Vec<ListedFile>>,
    claimed: HashSet<u64>,
    /// The known files that are read whole: the numbers of their lanes, by id.
    wholes: HashMap<u64, u64>,
    /// Files that have left the followed paths, as of when, and from where if that is known.
    rotations: Vec<(u64, Option<PathBuf>)>,
}

impl FollowedFiles<'_> {
    pub fn scan(&mut self) -> Result<(), LinkError> {
        let listed = self.list()?;
        let wholes = self.check_wholes(&listed)?;
        // One that has been skipped may yet be the copy that a truncated file goes on in.
        let read = wholes.iter().filter(|(_, number)| !self.wholes[number].receipt.is_skipped()).map(|(id, _)| *id);
        let claimed = self.open.iter().map(|tail| tail.seen.stamp.id).chain(read).collect();
        let mut scan = Scan { listed, neighbours: None, claimed, wholes, rotations: Vec::new() };
        self.is_crowded = false;
        self.has_waiting_wholes = false;
        self.check_open(&mut scan)?;
        self.check_shelved(&mut scan)?;
        scan.claimed.extend(scan.wholes.keys());
        let mut new_wholes = HashSet::new();
        for seen in self.rotated_unread(&mut scan).iter().chain(&scan.listed) {
            if scan.claimed.contains(&seen.stamp.id) || self.may_be_a_copy(seen) {
                continue;
            }
            scan.claimed.insert(seen.stamp.id);
            if seen.is_read_whole() {
                new_wholes.insert(seen.stamp.id);
            } else {
                self.start_on(seen)?;
            }
        }
        self.start_on_wholes(&scan, new_wholes)?;
        let present: HashSet<_> = scan.listed.iter().map(|seen| (seen.stamp.id, seen.path.clone())).collect();
        self.warned.retain(|file| present.contains(file));
        self.in_wrong_format.retain(|file| present.contains(file));
        let words = if scan.listed.is_empty() { "waiting for" } else { "following" };
        self.to.up(format!("{words} {}", self.follow.location));
        Ok(())
    }

    /// Starts on the files that are read whole. They come last, since any of them may be a copy of a file that has just
    /// been opened.
    fn start_on_wholes(&mut self, scan: &Scan, mut new: HashSet<u64>) -> Result<(), LinkError> {
        let mut known = scan.wholes.clone();
        for seen in &scan.listed {
            let FileStat { id, modified, .. } = seen.stamp;
            let number = known.remove(&id);
            let is_its_text = |tail: &Tail| {
                tail.seen.unpacked.is_some() && (tail.seen.stamp.id, tail.seen.stamp.modified) == (id, modified)
            };
            if number.is_some() || new.remove(&id) {
                self.consider(seen, number)?;
            } else if !scan.wholes.contains_key(&id) && self.open.iter().any(is_its_text) {
                self.skip_whole(None, seen)?;
            }
        }
        Ok(())
    }

    fn check_open(&mut self, scan: &mut Scan) -> Result<(), LinkError> {
        for index in (0..self.open.len()).rev() {
            if let Err(ReadError::Truncated) = self.open[index].check() {
                let bookmark = self.open[index].bookmark();
                let seen = self.open[index].seen.clone();
                scan.claimed.remove(&bookmark.id);
                let copy =
                    self.find_by_content(&bookmark, scan).filter(|copy| rotated_from(&copy.path, true).is_some());
                if let Some(copy) = copy.filter(|copy| self.open[index].move_to(copy).is_ok()) {
                    scan.claimed.insert(copy.stamp.id);
                    scan.rotations.push((copy.stamp.modified, Some(seen.path)));
                    self.legacies.extend(self.open[index].legacy().map(|head| (bookmark.id, head)));
                } else {
                    self.to.warn(format!(
                        "{} was truncated, and is read again from its start; lines written just before may be missing",
                        seen.name
                    ));
                    let mut tail = self.open.remove(index);
                    self.skip_short_copies(&tail, scan)?;
                    let records = tail.break_off();
                    self.deliver(&tail, records, false)?;
                }
            }
        }
        let by_id: HashMap<u64, &ListedFile> = scan.listed.iter().map(|seen| (seen.stamp.id, seen)).collect();
        for tail in &mut self.open {
            let found = by_id.get(&tail.seen.stamp.id).filter(|_| tail.seen.unpacked.is_none());
            if tail.gone.is_none() && found.is_none_or(|found| found.path != tail.seen.path) {
                scan.rotations.push((tail.seen.stamp.modified, Some(tail.seen.path.clone())));
            }
            match found {
                Some(found) => {
                    tail.seen.path = found.path.clone();
                    tail.seen.name = found.name.clone();
                    tail.gone = None;
                }
                None => _ = tail.gone.get_or_insert_with(Instant::now),
            }
        }
        Ok(())
    }

    /// The lines that were written between a file's copy and its truncation may have been read, and all others with them.
    fn skip_short_copies(&mut self, tail: &Tail, scan: &mut Scan) -> Result<(), LinkError> {
        let read = tail.bookmark().seen;
        for seen in &scan.listed {
            let id = seen.stamp.id;
            let is_new = !scan.claimed.contains(&id) && !scan.wholes.contains_key(&id);
            if !is_new || rotated_from(&seen.path, true).as_ref() != Some(&tail.seen.path) {
                continue;
            }
            let text = if is_packed(&seen.path) { unpacked(seen) } else { Some(seen.clone()) };
            if text.is_some_and(|text| (1..read).contains(&text.stamp.length) && tail.starts_like(&text)) {
                self.skip(seen)?;
                // A text is claimed when its bookmark is checked.
                scan.claimed.extend(is_packed(&seen.path).then_some(id));
            }
        }
        Ok(())
    }

    fn check_shelved(&mut self, scan: &mut Scan) -> Result<(), LinkError> {
        let by_id: HashMap<u64, ListedFile> = scan.listed.iter().map(|seen| (seen.stamp.id, seen.clone())).collect();
        let mut lost = Vec::new();
        for file in std::mem::take(&mut self.shelved) {
            let id = file.bookmark.id;
            let found = by_id.get(&id).cloned();
            if found.as_ref().is_some_and(|seen| Some(seen.stamp) == file.stamp) {
                scan.claimed.insert(id);
                self.shelved.push(file);
                continue;
            }
            let found = found.or_else(|| scan.neighbours(self.follow).iter().find(|seen| seen.stamp.id == id).cloned());
            match found.filter(|seen| !scan.claimed.contains(&id) && file.bookmark.fits(seen)) {
                // Too little of it had been written to tell.
                Some(seen) if seen.is_read_whole() => self.to.set_cursor(&file.lane, [])?,
                Some(seen) => self.go_on(file, &seen, scan)?,
                None => lost.push(file),
            }
        }
        for file in lost {
            let name = &file.bookmark.name;
            let lines = file.bookmark.mark.lines;
            match self.find_by_content(&file.bookmark, scan) {
                Some(seen) => {
                    if rotated_from(&seen.path, true).is_none() && seen.unpacked.is_none() {
                        let new = &seen.name;
                        self.to.warn(format!(
                            "{new} starts as the former {name} did, so it is read from after line {lines}"
                        ));
                    }
                    let id = file.bookmark.id;
                    self.go_on(file, &seen, scan)?;
                    let copy = self.open.last().filter(|tail| tail.seen.path == seen.path && by_id.contains_key(&id));
                    self.legacies.extend(copy.and_then(Tail::legacy).map(|head| (id, head)));
                }
                None => {
                    let was_tidied_away = file.stamp.is_some() && !by_id.contains_key(&file.bookmark.id);
                    // Nothing tells a file that was empty, but a later copy under its name is read from its start.
                    let is_its_copy = |seen: &ListedFile| {
                        seen.stamp.modified >= file.bookmark.modified
                            && may_come_from(Path::new(&seen.name), Path::new(name))
                    };
                    let has_copy = file.bookmark.seen == 0
                        && scan.listed.iter().any(|seen| is_packed(&seen.path) && is_its_copy(seen));
                    if !file.bookmark.is_retired && !was_tidied_away && !has_copy {
                        self.to.warn(format!(
                            "{name} was truncated, replaced or removed while it was not being read; any lines after {lines} are missing"
                        ));
                    }
                    // What starts in the same way is a copy that was made before all had been written.
                    let copies = scan.neighbours(self.follow).iter().filter(|seen| {
                        file.bookmark.seen > 0
                            && rotated_from(&seen.path, true).is_some()
                            && file.bookmark.compare(seen)[0]
                    });
                    let copies: Vec<u64> = copies.map(|seen| seen.stamp.id).collect();
                    scan.claimed.extend(copies);
                    scan.rotations.push((file.bookmark.modified, None));
                    self.to.set_cursor(&file.lane, [])?;
                }
            }
        }
        Ok(())
    }

    /// Finds a followed or rotated file that has the same content as the file which the bookmark was made for.
    fn find_by_content(&self, bookmark: &Bookmark, scan: &mut Scan) -> Option<ListedFile> {
        let rotated = scan.rotated(self.follow, true);
        let is_its_copy = |seen: &&ListedFile| {
            rotated_from(&seen.path, true).is_some() || may_come_from(Path::new(&seen.name), Path::new(&bookmark.name))
        };
        let packed = packed_only(scan.listed.iter().filter(is_its_copy).chain(&rotated));
        // An older file of a rotated table has the same header.
        let is_likely = |seen: &&ListedFile| {
            !scan.claimed.contains(&seen.stamp.id) && seen.stamp.modified + COPYING_TIME >= bookmark.modified
        };
        let plain = rotated.iter().chain(&scan.listed).filter(is_likely).cloned();
        let mut files = plain.chain(packed.iter().filter(is_likely).filter_map(unpacked));
        files.find(|seen| (1..=seen.stamp.length).contains(&bookmark.seen) && bookmark.fits(seen))
    }

    fn go_on(&mut self, mut file: ClosedFile, seen: &ListedFile, scan: &mut Scan) -> Result<(), LinkError> {
        scan.claimed.insert(seen.stamp.id);
        file.bookmark.id = seen.stamp.id;
        let is_listed = seen.unpacked.is_none() && scan.listed.iter().any(|listed| listed.stamp.id == seen.stamp.id);
        if !is_listed {
            scan.rotations.push((seen.stamp.modified, None));
        }
        if self.open.len() >= MOST_OPEN && is_listed {
            file.stamp = Some(seen.stamp).filter(|stamp| stamp.length == file.bookmark.offset);
            self.is_crowded |= file.stamp.is_none();
            self.shelved.push(file);
            return Ok(());
        }
        match Tail::open(file.lane.clone(), seen, Some(&file.bookmark), self.to) {
            Ok(tail) => self.open.push_mut(tail).gone = (!is_listed).then(Instant::now),
            Err(trouble) => {
                self.pass_over(seen, trouble)?;
                self.shelved.push(file);
            }
        }
        Ok(())
    }

    /// Files that came and were rotated away between two looks.
    fn rotated_unread(&mut self, scan: &mut Scan) -> Vec<ListedFile> {
        let away_since = self.away_since.take();
        let rotations = std::mem::take(&mut scan.rotations);
        if away_since.is_none() && rotations.is_empty() {
            return Vec::new();
        }
        // Only a rotation that has been seen makes it likely that `data-2.csv` was once `data.csv`.
        let mut files = scan.rotated(self.follow, !rotations.is_empty());
        files.retain(|seen| !is_packed(&seen.path));
        // While the run lasts, it has each file open before that can be compressed.
        if away_since.is_some() {
            // Compressed files that match the followed path are left out here, since they are read whole.
            files.extend(packed_only(scan.rotated(self.follow, !rotations.is_empty()).iter()));
            files.sort_by_key(|seen| seen.stamp.modified);
        }
        files.retain(|seen| {
            let is_its = |from: &Option<PathBuf>| from.is_none() || *from == rotated_from(&seen.path, true);
            let since = away_since.or(rotations.iter().filter(|(_, from)| is_its(from)).map(|(time, _)| *time).max());
            since.is_some_and(|since| seen.stamp.modified > since.max(self.known_until))
        });
        let text_of = |seen: ListedFile| match is_packed(&seen.path) {
            true => unpacked(&seen).filter(|text| !self.finished.has(text)),
            false => Some(seen),
        };
        files.into_iter().filter(|seen| !scan.claimed.contains(&seen.stamp.id)).filter_map(text_of).collect()
    }

    /// Rotating by copying makes the copy first, and then truncates the original.
    fn may_be_a_copy(&self, seen: &ListedFile) -> bool {
        let Some(original) = rotated_from(&seen.path, true) else { return false };
        seen.stamp.modified.abs_diff(wall_clock() as u64) < COPYING_TIME
            && self.open.iter().any(|tail| tail.gone.is_none() && tail.seen.path == original && tail.starts_like(seen))
    }

    fn start_on(&mut self, seen: &ListedFile) -> Result<(), LinkError> {
        if self.in_wrong_format.contains(&(seen.stamp.id, seen.path.clone())) {
            return Ok(());
        }
        if self.open.len() >= MOST_OPEN {
            self.is_crowded = true;
            return Ok(());
        }
        match Tail::open(self.new_lane(), seen, None, self.to) {
            // The path has passed to another file since it was listed.
            Ok(tail) if tail.seen.stamp.id != seen.stamp.id => Ok(()),
            Ok(mut tail) => {
                tail.inherited = self.legacies.remove(&seen.stamp.id);
                self.deliver(&tail, Transcript::default(), true).map(|()| self.open.push(tail))
            }
            Err(trouble) => self.pass_over(seen, trouble),
        }
    }
}

impl Scan {
    fn neighbours(&mut self, follow: &Follow) -> &[ListedFile] {
        self.neighbours.get_or_insert_with(|| neighbours(&follow.location, &self.listed))
    }

    /// The neighbours that are named like rotated copies of followed files.
    fn rotated(&mut self, follow: &Follow, or_inside: bool) -> Vec<ListedFile> {
        let mut files = self.neighbours(follow).to_vec();
        let followed: BTreeSet<&Path> =
            self.listed.iter().map(|seen| &*seen.path).chain([&*follow.location.path]).collect();
        files.retain(|seen| rotated_from(&seen.path, or_inside).is_some_and(|from| followed.contains(&*from)));
        files.retain(|seen| follow.own_files.get().is_none_or(|is_own| !is_own(&seen.path)));
        files
    }
}

/// The compressed ones among the files, unless they are still there as text too.
fn packed_only<'a>(files: impl Iterator<Item = &'a ListedFile>) -> Vec<ListedFile> {
    files.filter(|seen| is_packed(&seen.path) && !plain_path(&seen.path).exists()).cloned().collect()
}
