//! The files that are being followed, and their turns.

mod arrivals;
mod scan;
mod wholes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::ErrorKind,
    path::PathBuf,
};

use weir_core::clock::wall_clock;
use weir_formats::{Partitions, ShownOrder, Transcript};
use weir_node::{Delivery, LinkError};

use super::{
    Follow,
    bookmark::Bookmark,
    listing::{FileStat, ListedFile, list},
    packed::Finished,
    tail::{ReadError, Tail},
    whole::{Attempt, Whole},
};
use crate::connectors::Reception;

/// The lane whose cursor holds a time: rotated files that are older than that are not new input.
const OWN_LANE: &str = "";
const FINISHED_LANE: &str = "finished";
/// A lane that has a cursor if the files that are read whole are being tracked. Older journals lack it.
const TRACKING_LANE: &str = "tracking";

/// How many files are open at once, since a process may have only so many. Further files take turns.
const MOST_OPEN: usize = 128;

/// A file that has been read from, and is not open.
struct ClosedFile {
    lane: String,
    bookmark: Bookmark,
    /// The file's metadata when this run found that it has nothing new.
    stamp: Option<FileStat>,
}

pub struct FollowedFiles<'a> {
    follow: &'a Follow,
    to: &'a Reception<'a>,
    /// The files that are open, in the order in which they were found.
    open: Vec<Tail>,
    shelved: Vec<ClosedFile>,
    /// Files that have been warned of, since they cannot be read.
    warned: HashSet<(u64, PathBuf)>,
    in_wrong_format: HashSet<(u64, PathBuf)>,
    finished: Finished,
    /// The headers of the files that were just copied and truncated, by file id. See [`Tail::legacy`].
    legacies: HashMap<u64, String>,
    next_lane: u64,
    known_until: u64,
    /// Until the first scan of a run that resumes: when the files were last known to have been written.
    away_since: Option<u64>,
    is_crowded: bool,
    /// The files that are read whole, by the numbers of their lanes.
    wholes: BTreeMap<u64, Whole>,
    /// The failed attempts at files that are to be read whole, by file id.
    attempts: HashMap<u64, Attempt>,
    /// Whether such files wait because too many are being read.
    has_waiting_wholes: bool,
    /// The lanes that time waits for.
    awaited: Vec<String>,
    partitions: Partitions,
    day_order: ShownOrder,
}

impl<'a> FollowedFiles<'a> {
    pub fn resume(follow: &'a Follow, to: &'a Reception<'a>) -> Result<FollowedFiles<'a>, LinkError> {
        let mut cursors = to.inlet.cursors();
        let known_until = cursors.remove(OWN_LANE).and_then(|cursor| serde_json::from_slice(&cursor).ok());
        let finished = cursors.remove(FINISHED_LANE).and_then(|cursor| serde_json::from_slice(&cursor).ok());
        let is_tracking = cursors.remove(TRACKING_LANE).is_some();
        let mut day_order = ShownOrder::Unknown;
        day_order.learn_from_cursor(ShownOrder::LANE, cursors.remove(ShownOrder::LANE).as_deref());
        let wholes = wholes::resumed(&cursors);
        let shelve = |(lane, cursor): (String, Vec<u8>)| {
            Some(ClosedFile { lane, bookmark: serde_json::from_slice(&cursor).ok()?, stamp: None })
        };
        let mut shelved: Vec<ClosedFile> = cursors.into_iter().filter_map(shelve).collect();
        let number = |file: &ClosedFile| file.lane.parse::<u64>().unwrap_or(0);
        shelved.sort_by_key(number);
        let mut followed = FollowedFiles {
            follow,
            to,
            open: Vec::new(),
            warned: HashSet::new(),
            in_wrong_format: HashSet::new(),
            legacies: HashMap::new(),
            finished: finished.unwrap_or_default(),
            next_lane: shelved.last().map_or(0, number) + 1,
            known_until: known_until.unwrap_or(wall_clock() as u64),
            away_since: known_until.map(|time| shelved.iter().map(|file| file.bookmark.modified).fold(time, u64::max)),
            is_crowded: false,
            wholes,
            attempts: HashMap::new(),
            has_waiting_wholes: false,
            awaited: Vec::new(),
            partitions: Partitions::default(),
            day_order,
            shelved,
        };
        if !is_tracking {
            if known_until.is_some() {
                followed.skip_what_may_have_been_read()?;
            }
            to.set_cursor(TRACKING_LANE, "true")?;
        }
        if known_until.is_none() {
            if follow.skips_old {
                followed.skip_old()?;
            }
            to.set_cursor(OWN_LANE, followed.known_until.to_string())?;
        }
        Ok(followed)
    }

    fn skip_old(&mut self) -> Result<(), LinkError> {
        let known: HashSet<u64> = self.shelved.iter().map(|file| file.bookmark.id).collect();
        for seen in self.list()?.iter().filter(|seen| !known.contains(&seen.stamp.id)) {
            self.skip(seen)?;
        }
        Ok(())
    }

    /// Passes over what a file holds now.
    fn skip(&mut self, seen: &ListedFile) -> Result<(), LinkError> {
        if seen.is_read_whole() {
            return self.skip_whole(None, seen);
        }
        let tail =
            Tail::open(self.new_lane(), seen, None, self.to).and_then(|mut tail| tail.skip_to_end().map(|()| tail));
        if let Ok(tail) = tail {
            self.deliver(&tail, Transcript::default(), true)?;
            self.shelved.push(ClosedFile { bookmark: tail.bookmark(), lane: tail.lane, stamp: None });
        }
        Ok(())
    }

    fn list(&mut self) -> Result<Vec<ListedFile>, LinkError> {
        let listed = list(&self.follow.location).map_err(LinkError::Broken)?;
        for name in listed.iter().filter_map(|seen| seen.partitioned_name(&self.follow.location)) {
            self.partitions.see(&name, self.to.options);
        }
        Ok(listed)
    }

    fn with_partitions(&self, records: Transcript, seen: &ListedFile) -> Transcript {
        match seen.partitioned_name(&self.follow.location) {
            Some(name) => self.partitions.label(records, &name, self.to.options),
            None => records,
        }
    }

    /// Tells the run the order of the files' dates, and finds the times that it or a folder's name makes readable.
    fn date_records(&mut self) -> Result<(), LinkError> {
        let known = self.day_order;
        self.open.iter_mut().for_each(|tail| self.day_order.add(tail.day_order(self.to)));
        if self.day_order != known {
            self.to.set_cursor(ShownOrder::LANE, serde_json::to_vec(&self.day_order).unwrap_or_default())?;
        }
        for index in 0..self.open.len() {
            let tail = &mut self.open[index];
            let is_undated = std::mem::take(&mut tail.is_undated) && !self.to.options.time.is_empty();
            if let Some((records, _)) = tail.ready.take_if(|_| is_undated) {
                let records = self.with_partitions(records, &self.open[index].seen);
                let time =
                    records.first_time(self.day_order.applied_to(self.to.options).as_ref().unwrap_or(self.to.options));
                self.open[index].ready = Some((records, time));
            }
        }
        Ok(())
    }

    fn new_lane(&mut self) -> String {
        self.next_lane += 1;
        (self.next_lane - 1).to_string()
    }

    fn deliver(&self, tail: &Tail, records: Transcript, is_kept: bool) -> Result<(), LinkError> {
        let records = self.with_partitions(records, &tail.seen);
        let records = records.labelled([(&self.follow.file_field, tail.seen.name.as_str().into())]);
        let cursor = if is_kept { serde_json::to_vec(&tail.bookmark()).ok() } else { Some(Vec::new()) };
        self.to.inlet.deliver(Delivery { records, lane: tail.lane.clone(), cursor })
    }

    /// Reads on in each file. True if it is time to scan.
    pub fn read(&mut self) -> Result<bool, LinkError> {
        let mut must_scan = false;
        for index in (0..self.open.len()).rev() {
            let tail = &mut self.open[index];
            match if tail.ready.is_none() { tail.fill(self.to) } else { Ok(()) } {
                Err(ReadError::Truncated) => must_scan = true,
                Err(ReadError::Unreadable(error)) => {
                    return Err(LinkError::Broken(format!("cannot read {}: {error}", tail.seen.name)));
                }
                Err(trouble) => {
                    let tail = self.open.remove(index);
                    must_scan |= matches!(trouble, ReadError::NotText) && tail.seen.unpacked.is_none();
                    self.pass_over(&tail.seen, trouble)?;
                    self.deliver(&tail, Transcript::default(), false)?;
                }
                Ok(()) if tail.is_over() => {
                    let tail = self.open.remove(index);
                    self.known_until = self.known_until.max(tail.seen.stamp.modified);
                    self.to.set_cursor(OWN_LANE, self.known_until.to_string())?;
                    self.finished.add(&tail.bookmark());
                    self.to.set_cursor(FINISHED_LANE, serde_json::to_vec(&self.finished).unwrap_or_default())?;
                    self.deliver(&tail, Transcript::default(), false)?;
                }
                Ok(()) => {}
            }
        }
        self.date_records()?;
        let is_spare = |tail: &Tail| tail.is_caught_up() && tail.gone.is_none();
        if self.is_crowded && self.open.iter().filter(|tail| is_spare(tail)).count() * 2 > self.open.len() {
            let spare = self.open.extract_if(.., |tail| is_spare(tail));
            self.shelved.extend(spare.map(|tail| ClosedFile {
                bookmark: tail.bookmark(),
                stamp: Some(tail.seen.stamp),
                lane: tail.lane,
            }));
            must_scan = true;
        }
        Ok(must_scan || (self.has_waiting_wholes && self.wholes_in_progress() <= MOST_OPEN / 2))
    }

    /// A file that has more must not find that time has gone on without it.
    pub fn hold_time_back(&mut self) -> Result<(), LinkError> {
        let mut behind: Vec<_> =
            self.open.iter().filter(|tail| tail.is_behind()).map(|tail| tail.lane.clone()).collect();
        behind.extend(self.parts_with_times(behind.is_empty()));
        let is_race = behind.len() > 1 || behind.iter().any(|lane| self.awaited.contains(lane));
        self.await_lanes(if is_race { behind } else { Vec::new() })
    }

    fn await_lanes(&mut self, lanes: Vec<String>) -> Result<(), LinkError> {
        if lanes != self.awaited {
            self.to.inlet.await_lanes(lanes.clone())?;
            self.awaited = lanes;
        }
        Ok(())
    }

    /// The file that is furthest behind goes first, so that little has to be held back. False if none has anything.
    pub fn deliver_earliest(&mut self) -> Result<bool, LinkError> {
        let times = self.open.iter().enumerate().filter_map(|(index, tail)| Some((tail.ready.as_ref()?.1, index)));
        let earliest = times.min();
        let tail_turn = earliest.map(|(time, index)| (time, self.open[index].seen.stamp.modified));
        if let Some((_, number, index)) =
            self.earliest_part().filter(|(turn, ..)| tail_turn.is_none_or(|other| *turn < other))
        {
            return self.deliver_part(number, index).map(|()| true);
        }
        let Some((_, index)) = earliest else { return Ok(false) };
        let records = self.open[index].ready.take().unwrap_or_default().0;
        self.deliver(&self.open[index], records, true).map(|()| true)
    }

    /// Among several files, one that cannot be read costs only a warning.
    fn pass_over(&mut self, seen: &ListedFile, trouble: ReadError) -> Result<(), LinkError> {
        let file = (seen.stamp.id, seen.path.clone());
        let why = match trouble {
            ReadError::Unreadable(error) if error.kind() != ErrorKind::NotFound => error.to_string(),
            ReadError::WrongFormat(why) if seen.path == self.follow.location.path => {
                return Err(LinkError::Fatal(format!("cannot follow {}: {why}", seen.name)));
            }
            ReadError::WrongFormat(why) => {
                self.in_wrong_format.insert(file.clone());
                why
            }
            ReadError::Incomplete(why) => why,
            ReadError::Unreadable(_) | ReadError::Truncated | ReadError::NotText => return Ok(()),
        };
        if self.warned.insert(file) {
            self.to.warn(format!("{} is not read: {why}", seen.name));
        }
        Ok(())
    }
}
