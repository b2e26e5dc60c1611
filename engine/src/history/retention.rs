//! Keeps the history within its limits: compresses the journals, and deletes what is oldest.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use weir_core::{clock::wall_clock, disk, event::time::parse_wall_duration, pool::lock};
use weir_node::setting::parse_size;

use super::{
    catalog::{EDITIONS, HISTORY, KeptEdition, REBUILDS, Summary, name_of, remove_checkpoint},
    editions::files_in,
    recorder::{Needs, Shelf},
};
use crate::{journal::Journal, service::RecordFiles};

/// The history leaves this much of a disk free, or a tenth of a small one.
const SPARE_BYTES: u64 = 1_000_000_000;
/// With this much waiting for it the run is behind, and needs the processor more than compressing does.
const BEHIND_BYTES: usize = 1 << 20;
/// This many rollbacks in a row stay possible, however old their editions are.
const ROLLBACKS: usize = 20;

/// How much history a state folder keeps. Whichever limit is reached first holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Keep {
    /// By the wall clock.
    pub age: Duration,
    /// The room on disk. With 0, only the texts of the editions are kept.
    pub bytes: u64,
}

impl Default for Keep {
    fn default() -> Keep {
        Keep { age: Duration::from_secs(7 * 86_400), bytes: 2_000_000_000 }
    }
}

impl Keep {
    /// At most half of the folder's disk. Files and stretches are sized by the limit, so they then suit a small disk too.
    pub(crate) fn on_disk_of(self, folder: &Path) -> Keep {
        Keep { bytes: disk_of(folder).map_or(self.bytes, |(_, all)| self.bytes.min(all / 2)), ..self }
    }
}

/// Reads `30d`, `500MB`, `30d,10GB` or `off`. A limit that is left out stays as usual.
impl FromStr for Keep {
    type Err = String;

    fn from_str(text: &str) -> Result<Keep, String> {
        let mut keep = Keep::default();
        for part in text.split(',').map(str::trim) {
            let size = parse_size(part).filter(|_| part.ends_with(['B', 'b']));
            match (size, parse_wall_duration(part)) {
                _ if ["off", "0"].contains(&part) => keep.bytes = 0,
                (Some(bytes), _) => keep.bytes = bytes,
                (None, Ok(age)) if !age.is_zero() => keep.age = age,
                _ => {
                    return Err("write a time such as 30d, a size such as 10GB, both as in 30d,10GB, or off".to_owned());
                }
            }
        }
        Ok(keep)
    }
}

/// The free bytes of a folder's disk, and all of them.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn disk_of(folder: &Path) -> Option<(u64, u64)> {
    // Some file systems give no size.
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    Some((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_blocks.saturating_mul(disk.f_frsize)))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn disk_of(_: &Path) -> Option<(u64, u64)> {
    None
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// The sizes of all that kept checkpoints may need.
#[derive(Default)]
struct Sizes {
    /// By rank, the entries and the bytes of each file of the journal that no recovery needs.
    journals: BTreeMap<u16, Vec<(Range<u64>, u64)>>,
    /// Those of the files in `records` that no recovery needs.
    records: BTreeMap<u64, u64>,
    /// By file in the history that an edition reads, its size and the last edition that does.
    copies: BTreeMap<PathBuf, (u64, u64)>,
    /// What no trimming can free.
    fixed: u64,
}

impl Sizes {
    /// The bytes that these checkpoints take themselves, and those that the history takes in all with them.
    fn with(&self, kept: &[(Summary, u64)]) -> (u64, u64) {
        let records: BTreeSet<&u64> = kept.iter().flat_map(|(summary, _)| &summary.records).collect();
        let records: u64 = records.into_iter().filter_map(|number| self.records.get(number)).sum();
        let state = records + kept.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let of_journal = |(rank, files): (&u16, &Vec<(Range<u64>, u64)>)| {
            let first = first_entry(kept, *rank).unwrap_or(u64::MAX);
            files.iter().filter(|(entries, _)| entries.end > first).map(|(_, bytes)| bytes).sum::<u64>()
        };
        let first = kept.first().map_or(u64::MAX, |(summary, _)| summary.edition);
        let copies: u64 = self.copies.values().filter(|(_, edition)| *edition >= first).map(|(bytes, _)| bytes).sum();
        (state, state + self.journals.iter().map(of_journal).sum::<u64>() + copies + self.fixed)
    }
}

fn first_entry(kept: &[(Summary, u64)], rank: u16) -> Option<u64> {
    kept.iter().find_map(|(summary, _)| summary.entries.get(&rank).copied())
}

/// The checkpoint that is missed least: the one whose neighbours are closest. An edition's first must stay.
fn least_needed(kept: &[(Summary, u64)]) -> Option<usize> {
    let inner = (1..kept.len().saturating_sub(1)).filter(|at| kept[at - 1].0.edition == kept[*at].0.edition);
    inner.min_by_key(|at| kept[at + 1].0.events_read.saturating_sub(kept[at - 1].0.events_read))
}

impl Shelf {
    /// How many more bytes the disk has room for.
    pub(super) fn room(&self) -> u64 {
        self.limit(0).1
    }

    /// The most that the history may take if it takes `used` now, and the most that the disk alone would allow.
    fn limit(&self, used: u64) -> (u64, u64) {
        let room = disk_of(&self.state)
            .map_or(u64::MAX, |(free, all)| (used + free).saturating_sub(SPARE_BYTES.min(all / 10)));
        (room.min(self.keep.bytes), room)
    }

    /// Compresses and deletes what is due. It ends early once `should_stop`.
    pub fn tidy(&self, should_stop: &dyn Fn() -> bool) {
        let mut was_cramped = lock(&self.was_cramped);
        let Some(needs) = lock(&self.needs).take() else { return };
        if let Err(error) = self.try_tidying(&needs, &mut was_cramped, should_stop) {
            self.warn(format!("cannot tidy the history in {}: {error}", self.state.display()));
        }
    }

    fn journals(&self, needs: &Needs) -> Vec<(u16, Journal)> {
        let folder = self.state.join("sources");
        let ranks = (0..needs.next_rank).filter(|_| self.owns_journals);
        ranks.filter_map(|rank| Some((rank, Journal::find(&folder, rank)?))).collect()
    }

    fn sizes(&self, needs: &Needs, journals: &[(u16, Journal)]) -> io::Result<Sizes> {
        let mut sizes = Sizes::default();
        for (rank, journal) in journals {
            let needed = needs.entries.get(rank).map_or(u64::MAX, |(to_go_on, _)| *to_go_on);
            for (path, entries) in journal.files()? {
                match entries.end <= needed && !entries.is_empty() {
                    true => sizes.journals.entry(*rank).or_default().push((entries, length(&path))),
                    false => sizes.fixed += length(&path),
                }
            }
        }
        // A long backlog must not cost all of the history.
        sizes.fixed = sizes.fixed.min(self.keep.bytes / 2);
        let spare = self.records().into_iter().filter(|number| !needs.records.contains(number));
        sizes.records = spare.map(|number| (number, length(&self.state.join(RecordFiles::name_of(number))))).collect();
        for edition in lock(&self.editions).iter() {
            let own = name_of(EDITIONS, edition.log.edition);
            for name in edition.copies.iter().map(|name| Path::new(HISTORY).join(name)).chain([own]) {
                let size = sizes.copies.entry(name).or_insert_with_key(|name| (length(&self.state.join(name)), 0));
                size.1 = edition.log.edition;
            }
        }
        Ok(sizes)
    }

    fn try_tidying(&self, needs: &Needs, was_cramped: &mut bool, should_stop: &dyn Fn() -> bool) -> io::Result<()> {
        let journals = self.journals(needs);
        let mut sizes = self.sizes(needs, &journals)?;
        let used = sizes.with(&lock(&self.checkpoints)).1;
        let (limit, room) = self.limit(used);
        let is_behind = || self.streams.upgrade().is_some_and(|streams| streams.unread_bytes() > BEHIND_BYTES);
        // On a disk that is full, compressing fails, and deleting must still go on.
        let mut compressed = Ok(false);
        let mut has_compressed = false;
        for (rank, journal) in journals.iter().filter(|_| self.keep.bytes > 0) {
            let needed = needs.entries.get(rank).map_or(u64::MAX, |(to_go_on, _)| *to_go_on);
            while !should_stop() && (used > limit / 4 * 3 || !is_behind()) {
                compressed = journal.compress_one_before(needed);
                if !matches!(compressed, Ok(true)) {
                    break;
                }
                has_compressed = true;
            }
        }
        if should_stop() {
            return Ok(());
        } else if has_compressed {
            sizes = self.sizes(needs, &journals)?;
        }

        let is_cramped = room < self.keep.bytes && sizes.with(&lock(&self.checkpoints)).1 > room;
        if is_cramped && !*was_cramped {
            self.warn(format!(
                "the disk of {} is nearly full, so the oldest history is deleted early",
                self.state.display()
            ));
        }
        *was_cramped |= is_cramped;
        let (firsts, first_edition) = self.trim(&sizes, limit);
        for (rank, journal) in &journals {
            let to_rebuild = needs.entries.get(rank).map(|(_, to_rebuild)| *to_rebuild);
            match to_rebuild.into_iter().chain(firsts.get(rank).copied()).min() {
                Some(entry) => journal.delete_before(entry)?,
                // Its source was removed before the history begins.
                None => fs::remove_dir_all(journal.folder())?,
            }
        }
        self.drop_editions_before(first_edition);
        compressed.map(drop)
    }

    /// Deletes checkpoints until the rest are within the limits. It gives the first entry of each journal that those
    /// need, and their first edition.
    fn trim(&self, sizes: &Sizes, limit: u64) -> (BTreeMap<u16, u64>, u64) {
        // The run's own checkpoints wait for this lock, so the sums are done on a copy.
        let mut kept = lock(&self.checkpoints).clone();
        let oldest = wall_clock().saturating_sub(self.keep.age.as_micros().try_into().unwrap_or(i64::MAX));
        let mut dropped = BTreeSet::new();
        while !kept.is_empty() {
            let (state, all) = sizes.with(&kept);
            let at = match kept.get(1) {
                Some((next, _)) if next.saved_at < oldest => 0,
                _ if all <= limit => break,
                // Large state is better kept less often than at the cost of the input.
                _ if state > limit / 2 => least_needed(&kept).unwrap_or(0),
                _ => 0,
            };
            dropped.insert(kept.remove(at).0.number);
        }
        let mut checkpoints = lock(&self.checkpoints);
        checkpoints.retain(|(summary, _)| !dropped.contains(&summary.number));
        dropped.iter().for_each(|number| remove_checkpoint(&self.state, *number));
        let entries = checkpoints.iter().rev().flat_map(|(summary, _)| summary.entries.clone()).collect();
        (entries, checkpoints.first().map_or(u64::MAX, |(first, _)| first.edition))
    }

    fn drop_editions_before(&self, first: u64) {
        let mut editions = lock(&self.editions);
        let first = first.min(editions.last().map_or(0, |last| last.log.edition));
        let is_spent = |edition: &KeptEdition| edition.log.edition < first;
        let previous =
            |edition: &&KeptEdition| editions.iter().find(|other| Some(other.log.edition) == edition.previous);
        let for_rollbacks: BTreeSet<u64> =
            std::iter::successors(editions.last(), previous).take(ROLLBACKS + 1).map(|one| one.log.edition).collect();
        // A file that stays only takes room.
        for edition in editions.iter().filter(|edition| is_spent(edition)) {
            _ = fs::remove_file(self.state.join(name_of(REBUILDS, edition.log.edition)));
            if !for_rollbacks.contains(&edition.log.edition) {
                _ = fs::remove_file(self.state.join(name_of(EDITIONS, edition.log.edition)));
            }
        }
        editions.retain(|edition| !is_spent(edition) || for_rollbacks.contains(&edition.log.edition));
        if first > 1 {
            let folder = self.state.join(HISTORY);
            let needed: BTreeSet<PathBuf> = editions
                .iter()
                .filter(|one| !is_spent(one))
                .flat_map(|one| &one.copies)
                .map(|name| folder.join(name))
                .collect();
            for copy in ["files", "tables"].into_iter().flat_map(|part| disk::entries(&folder.join(part))) {
                match copy.is_dir() {
                    true if !files_in(&copy).iter().any(|file| needed.contains(file)) => _ = fs::remove_dir_all(copy),
                    false if !needed.contains(&copy) => _ = fs::remove_file(copy),
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn a_limit_is_a_time_a_size_or_both() {
    let usual = Keep::default();
    let hour = Duration::from_secs(3600);
    assert_eq!("60m".parse(), Ok(Keep { age: hour, ..usual }));
    assert_eq!("60MB".parse(), Ok(Keep { bytes: 60_000_000, ..usual }));
    assert_eq!("5GB, 1h".parse(), Ok(Keep { age: hour, bytes: 5_000_000_000 }));
    assert_eq!("off".parse(), Ok(Keep { bytes: 0, ..usual }));
    assert!(["", "7", "soon", "-1d"].iter().all(|text| text.parse::<Keep>().is_err()));
}
