//! Looks a journal over before a run goes on with it, and keeps what is sound around any damage.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    ops::Range,
    path::{Path, PathBuf},
};

use weir_core::disk::frames::{self, Format, Frame, damaged, replace_file};
use weir_core::disk::{self, private};
use weir_node::Entry;

use super::{
    segments::{Cursors, FORMAT, Segment, Tail, firsts, path_of},
    tally::EntryCount,
};

/// What a repair has found.
pub struct Damage {
    pub story: String,
    /// Whether entries are gone that the checkpoint had not taken in. The events after it then differ from the first time.
    pub changes_events: bool,
}

/// One source's journal in a state folder or a recording.
pub struct Journal(pub(super) PathBuf);

/// What can be recovered from one damaged file of a journal.
#[derive(Default)]
struct Salvage {
    /// The cursors at the start of the file, or `None` if the start is damaged.
    cursors: Option<Cursors>,
    entries: BTreeMap<u64, Entry>,
    /// The number that the next entry would have, counting one for damage at the end.
    end: u64,
    is_damaged: bool,
}

impl Journal {
    pub fn find(journals: &Path, rank: u16) -> Option<Journal> {
        let prefix = format!("{rank}-");
        let is_its =
            |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix));
        disk::entries(journals).into_iter().find(is_its).map(Journal)
    }

    /// Whether the files that hold this entry and the later ones have not been deleted.
    pub fn reaches_back_to(&self, entry: u64) -> bool {
        firsts(&self.0).is_ok_and(|firsts| firsts.first().is_none_or(|first| *first <= entry))
    }

    /// Whether any journal in this folder has received anything.
    pub fn any_in(journals: &Path) -> bool {
        disk::entries(journals).iter().any(|folder| firsts(folder).is_ok_and(|firsts| !firsts.is_empty()))
    }

    /// Removes it if its input has ended with the last of so many entries, so that the next input begins a new one.
    pub fn remove_if_ended_at(self, entries: u64) -> io::Result<()> {
        let summary = Tail::of(&self.0)?.summary;
        if summary.has_ended && summary.length == entries { fs::remove_dir_all(self.0) } else { Ok(()) }
    }

    /// Makes it readable from the entry `needed` on. Each damaged file is kept beside its repair.
    /// A journal of format 1 has no file until it has an entry, so it `may_be_bare`.
    pub fn repair(&self, needed: u64, may_be_bare: bool) -> io::Result<Option<Damage>> {
        let folder = &self.0;
        let tally = EntryCount::read(&self.0);
        let length = tally.unwrap_or(0).max(needed);
        let mut starts = firsts(folder)?;
        if starts.is_empty() {
            let is_sound = length == 0 && (tally.is_some() || may_be_bare);
            return if is_sound { Ok(None) } else { Err(damaged(format!("{} has lost its files", folder.display()))) };
        }
        match starts.iter().rposition(|first| *first <= needed) {
            Some(index) => _ = starts.drain(..index),
            None => starts.insert(0, needed),
        }

        let mut lost = Vec::new();
        let mut is_damaged = false;
        for (index, first) in starts.iter().copied().enumerate() {
            let path = path_of(folder, first);
            let salvage = Salvage::of(&path, first)?;
            let end = starts.get(index + 1).copied().unwrap_or(if tally.is_some() {
                length.max(salvage.last(first))
            } else {
                length.max(salvage.end)
            });
            if !salvage.is_damaged && salvage.entries.len() as u64 == end - first {
                continue;
            }
            is_damaged = true;
            if path.exists() {
                private::copy(&path, &path.with_added_extension("damaged"))?;
            }
            let gaps = || (first..end).filter(|number| !salvage.entries.contains_key(number));
            if let Some(gap) = gaps().find(|gap| *gap >= needed).filter(|gap| salvage.can_be_read_again(*gap)) {
                // The tally goes first, so that a crash in between shows no new loss.
                EntryCount::open(folder, gap)?;
                starts[index + 1..].iter().rev().try_for_each(|later| fs::remove_file(path_of(folder, *later)))?;
                salvage.write(&path, first..gap)?;
                let story =
                    format!("{} is damaged from entry {gap} on, so the source reads that again", path.display());
                return Ok(Some(Damage { story, changes_events: true }));
            }
            lost.extend(gaps());
            salvage.write(&path, first..end)?;
        }
        let unread = lost.iter().filter(|number| **number >= needed).count();
        let outcome = match unread {
            0 => "nothing that the run still needs is lost".to_owned(),
            _ => format!("{unread} of its entries are lost with any events in them, and the others are kept"),
        };
        let story = format!("the journal in {} is damaged; {outcome}", folder.display());
        Ok(is_damaged.then_some(Damage { story, changes_events: unread > 0 }))
    }
}

impl Salvage {
    fn of(path: &Path, first: u64) -> io::Result<Salvage> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut rest = &bytes[..];
        let start = FORMAT.decode(&mut rest, |version, body| Ok((version, postcard::from_bytes(body)?)));
        let (version, cursors) = match start {
            Ok((version, cursors)) => (version, Some(cursors)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                rest = bytes.get(Format::BYTES as usize + 1..).unwrap_or_default();
                (if bytes.get(12..16) == Some(&[1, 0, 0, 0]) { 1 } else { FORMAT.version }, None)
            }
            Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
        };
        let mut salvage = Salvage { is_damaged: cursors.is_none(), cursors, end: first, ..Salvage::default() };
        let mut is_at_start = salvage.cursors.is_none();
        while !rest.is_empty() {
            if let Some((body, after)) = frames::first_in(rest, version)
                && let Some((number, entry)) = Segment::numbered(version, body, salvage.end)
                && number >= salvage.last(first)
            {
                salvage.entries.insert(number, entry);
                salvage.end = number + 1;
                rest = after;
                is_at_start = false;
                continue;
            }
            let is_torn = matches!(frames::read(&mut &*rest, version)?, Frame::Torn);
            let next = (1..rest.len()).find(|at| frames::first_in(&rest[*at..], version).is_some());
            // In format 1, a wrong length looks like a torn end until a sound frame turns up after it.
            if is_torn && (version > 1 || next.is_none()) && !is_at_start {
                break;
            }
            salvage.is_damaged = true;
            salvage.end += u64::from(!is_at_start);
            rest = &rest[next.unwrap_or(rest.len())..];
        }
        Ok(salvage)
    }

    /// The number after that of its last sound entry.
    fn last(&self, first: u64) -> u64 {
        self.entries.last_key_value().map_or(first, |(number, _)| number + 1)
    }

    /// Whether the source keeps its place in files or partitions, so that forgetting all from this entry on loses nothing.
    fn can_be_read_again(&self, from: u64) -> bool {
        let deliveries = |numbers: Range<u64>| {
            self.entries.range(numbers).filter_map(|(_, entry)| match entry {
                Entry::Records { delivery, .. } => Some(delivery),
                _ => None,
            })
        };
        let has_place = |delivery: &weir_node::Delivery| !delivery.lane.is_empty() && delivery.cursor.is_some();
        self.cursors.as_ref().is_some_and(|cursors| {
            let has_lanes = cursors.keys().any(|lane| !lane.is_empty()) || deliveries(0..u64::MAX).any(has_place);
            has_lanes && deliveries(from..u64::MAX).all(|delivery| delivery.records.is_empty() || has_place(delivery))
        })
    }

    /// Entries go by their numbers, so one that does nothing takes the place of each that is lost.
    fn write(&self, path: &Path, numbers: Range<u64>) -> io::Result<()> {
        let nothing = Entry::Shed { records: 0, cursors: BTreeMap::new() };
        let mut bytes = FORMAT.encode(&self.cursors.clone().unwrap_or_default())?;
        for number in numbers {
            frames::push(&(number, self.entries.get(&number).unwrap_or(&nothing)), &mut bytes)?;
        }
        replace_file(path, &bytes)
    }
}
