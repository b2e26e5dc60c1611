//! The runs of one key as a record that names no place in the arena, and the way from the arena to it and back.
//!
//! Serials and the alarms' numbers are kept, so after a round trip everything happens in the same order as without one.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_core::event::{EventRef, GroupKey, Micros, Moment};

use super::{
    Alarm, FINISHED, Matcher,
    arena::{Handle, Memory, NEVER, NO_RUN, Partition, Run, RunId, Side},
    distinct::Seen,
    index::Line,
    offer::fill_index_key,
};
use crate::pattern::{
    binding::{Binding, Extension},
    formula::Reading,
    plan::{NodeId, Op, Plan},
};

const KEYS_PREFETCHED: usize = 24;
const LEVELS_PREFETCHED: usize = 7;

/// All that a pattern holds for one key. A key whose pattern has ended has a record without runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    opened_by: Option<EventRef>,
    partial_matches: u64,
    /// A parent comes before its children, and an older sibling before a newer one.
    runs: Vec<StoredRun>,
    alarms: SmallVec<[StoredAlarm; 2]>,
    /// If matches consume their events: a run's place in `runs`, and the arrival number of an event that it holds.
    holds: Vec<(u32, u64)>,
    /// The time for which the key is listed among the deadlines. None of its alarms is earlier.
    pub wakes_at: Option<Micros>,
}

/// A [`Run`]. Its serial, start and binding are given relative to its parent's, which makes them short.
#[derive(Clone, Serialize, Deserialize)]
struct StoredRun {
    node: NodeId,
    /// Its parent's place among the record's runs.
    parent: Option<u32>,
    weight: u32,
    count: u32,
    serial: u64,
    started_at: Micros,
    due: Option<Micros>,
    limit: Option<Micros>,
    binding: Extension,
    memory: StoredMemory,
    seen: Option<Box<Seen>>,
}

/// A [`Memory`], whose bindings are relative to the run's own.
#[derive(Clone, Serialize, Deserialize)]
enum StoredMemory {
    Nothing,
    /// Its place in the index follows from its binding.
    Waiting,
    /// By side, its matches and whether it is done.
    Sides(Vec<(Vec<Extension>, bool)>),
    Gathered(Extension),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct StoredAlarm {
    /// A place among the record's runs.
    run: u32,
    kind: AlarmKind,
    time: Micros,
    /// Orders the alarms of one instant, across all keys.
    number: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum AlarmKind {
    Due,
    Limit,
    Lapse,
}

impl Record {
    pub fn first_alarm(&self) -> Option<Micros> {
        self.alarms.iter().map(|alarm| alarm.time).min()
    }
}

impl StoredMemory {
    fn of(run: &Run) -> StoredMemory {
        let of_side = |side: &Side| (side.matches.iter().map(|one| one.beyond(&run.binding)).collect(), side.is_done);
        match &run.memory {
            Memory::Nothing => StoredMemory::Nothing,
            Memory::Waiting { .. } => StoredMemory::Waiting,
            Memory::Sides(sides) => StoredMemory::Sides(sides.iter().map(of_side).collect()),
            Memory::Gathered(gathered) => StoredMemory::Gathered(gathered.beyond(&run.binding)),
        }
    }

    /// A run that waits gets its memory only when it joins its queue.
    fn restore(self, binding: &Binding) -> Memory {
        let side = |(matches, is_done): (Vec<Extension>, bool)| Side {
            matches: matches.into_iter().map(|one| one.onto(binding)).collect(),
            is_done,
        };
        match self {
            StoredMemory::Nothing | StoredMemory::Waiting => Memory::Nothing,
            StoredMemory::Sides(sides) => Memory::Sides(sides.into_iter().map(side).collect()),
            StoredMemory::Gathered(gathered) => Memory::Gathered(gathered.onto(binding)),
        }
    }
}

/// An arena that has been taken out of its matcher, to be made into records.
pub struct Export {
    arena: Matcher,
    /// Sorted by run, and then in the order they ring. Here `run` is still a place in the arena.
    alarms: Vec<StoredAlarm>,
    /// Sorted by run.
    holds: Vec<(RunId, u64)>,
}

/// The entries that belong to one run, out of a list that is sorted by run.
fn of_run<T>(sorted: &[T], id: RunId, run: impl Fn(&T) -> RunId) -> impl Iterator<Item = &T> {
    sorted[sorted.partition_point(|entry| run(entry) < id)..].iter().take_while(move |entry| run(entry) == id)
}

impl Export {
    /// Leaves the matcher without runs. Its totals go on counting those that were taken.
    pub fn take_from(matcher: &mut Matcher) -> Export {
        let mut alarms = Vec::new();
        for ((Moment { time, .. }, number), alarm) in matcher.alarms.take_all() {
            let kind = match alarm {
                Alarm::Due(_) => AlarmKind::Due,
                Alarm::Limit(_) => AlarmKind::Limit,
                Alarm::Lapse(_) => AlarmKind::Lapse,
            };
            if matcher.is_pending(alarm, time) {
                alarms.push(StoredAlarm { run: alarm.run(), kind, time, number });
            }
        }
        alarms.sort_unstable_by_key(|alarm| (alarm.run, alarm.time, alarm.number));
        let running = matcher.holders.all().filter(|(handle, _)| matcher.is_running(*handle));
        let mut holds: Vec<_> = running.map(|(handle, arrival)| (handle.id, arrival)).collect();
        holds.sort_unstable();
        let emptied = Matcher {
            index: matcher.index.emptied(),
            alarms: std::mem::take(&mut matcher.alarms),
            live_alarms: matcher.live_alarms,
            last_serial: matcher.last_serial,
            partial_matches: matcher.partial_matches,
            numbers_limits: matcher.numbers_limits,
            ..Matcher::default()
        };
        Export { arena: std::mem::replace(matcher, emptied), alarms, holds }
    }

    /// Gives the record of each key of `by`.
    pub fn by_partition(&self, mut take: impl FnMut(&[u8], Record)) {
        for keys in self.arena.keys.sorted().chunks(KEYS_PREFETCHED) {
            self.prefetch_trees(keys.iter().map(|(_, partition)| **partition));
            for &(key, partition) in keys {
                let record = match self.arena.partitions.get(*partition) {
                    Some(partition) => self.of_partition(partition, |_| true),
                    None => Record::default(),
                };
                take(key.bytes(), record);
            }
        }
    }

    /// Fetches the first runs of several partitions side by side, since each run is found only through the one before.
    fn prefetch_trees(&self, partitions: impl Iterator<Item = u32> + Clone) {
        let Matcher { runs, partitions: all, .. } = &self.arena;
        partitions.clone().for_each(|partition| all.prefetch(partition));
        let mut level: Vec<RunId> = partitions.filter_map(|partition| Some(all.get(partition)?.root)).collect();
        for _ in 0..LEVELS_PREFETCHED {
            level.retain(|id| *id != NO_RUN);
            level.iter().for_each(|id| runs.prefetch(*id));
            let next = level.iter().map(|id| &runs[*id]).flat_map(|run| {
                run.binding.prefetch();
                [run.newest_child, run.older_sibling]
            });
            level = next.collect();
        }
    }

    /// Gives a record for each value of an implied key, which a partial match's first event keeps at `place`.
    /// The runs that hold no event belong to all keys, and are given under the empty key.
    pub fn by_first_event(&self, place: usize, mut take: impl FnMut(&[u8], Record)) {
        let Some(partition) = self.arena.partitions.get(0) else { return };
        take(&[], self.of_partition(partition, |run| run.binding.events().next().is_none()));
        let with_key = |id: RunId| {
            let first = self.arena.runs[id].binding.events().next()?;
            Some((GroupKey::of([first.values[place].borrowed()]), id))
        };
        let mut steps: Vec<_> = self.arena.children(partition.root).filter_map(with_key).collect();
        steps.sort_by(|a, b| a.0.cmp(&b.0));
        for of_key in steps.chunk_by(|a, b| a.0 == b.0) {
            take(of_key[0].0.bytes(), self.of_trees(of_key.iter().map(|(_, id)| *id), |_| true));
        }
    }

    fn of_partition(&self, partition: &Partition, includes: impl Fn(&Run) -> bool) -> Record {
        let root = Some(partition.root).filter(|root| *root != NO_RUN);
        let record = self.of_trees(root.into_iter(), includes);
        Record { opened_by: partition.opened_by, partial_matches: partition.partial_matches, ..record }
    }

    /// The record of `tops`, which come newest first, and of the runs below them that `includes` accepts.
    fn of_trees(&self, tops: impl Iterator<Item = RunId>, includes: impl Fn(&Run) -> bool) -> Record {
        let runs = &self.arena.runs;
        let nothing = Run::default();
        let mut record = Record::default();
        let mut stored = SmallVec::<[StoredRun; 16]>::new();
        let mut coming: SmallVec<[(RunId, Option<u32>); 16]> = tops.map(|id| (id, None)).collect();
        while let Some((id, parent)) = coming.pop() {
            let run = &runs[id];
            let base = if parent.is_some() { &runs[run.parent] } else { &nothing };
            let place = stored.len() as u32;
            stored.push(StoredRun {
                node: run.node,
                parent,
                weight: run.weight,
                count: run.count,
                serial: run.serial.wrapping_sub(base.serial),
                started_at: run.started_at.wrapping_sub(base.started_at),
                due: Some(run.due).filter(|due| *due != NEVER),
                limit: Some(run.limit).filter(|limit| *limit != NEVER),
                binding: run.binding.beyond(&base.binding),
                memory: StoredMemory::of(run),
                seen: run.seen.clone(),
            });
            let alarms = of_run(&self.alarms, id, |alarm| alarm.run);
            record.alarms.extend(alarms.map(|alarm| StoredAlarm { run: place, ..*alarm }));
            record.holds.extend(of_run(&self.holds, id, |hold| hold.0).map(|(_, arrival)| (place, *arrival)));
            let children = self.arena.children(id).filter(|child| includes(&runs[*child]));
            coming.extend(children.map(|child| (child, Some(place))));
        }
        // Gathering them aside first costs one allocation of the right size.
        Record { runs: stored.into_vec(), ..record }
    }
}

impl Matcher {
    /// Puts a key's record back into the arena. That of an implied key needs the empty key's to be there.
    pub(super) fn import(&mut self, plan: &Plan, key: &[u8], record: Record) {
        if record.runs.is_empty() {
            return self.keys.insert(key, FINISHED);
        }
        if !plan.policy.is_keyed && !key.is_empty() {
            self.import_runs(plan, record, 0, self.partitions[0].root);
            return;
        }
        let partition = self.partitions.insert(Partition {
            key: GroupKey::from_bytes(key),
            root: NO_RUN,
            opened_by: record.opened_by,
            partial_matches: record.partial_matches,
            line: if plan.policy.is_keyed { self.index.lend() } else { Line::COMMON },
        });
        self.keys.insert(key, partition);
        self.partitions[partition].root = self.import_runs(plan, record, partition, NO_RUN);
    }

    /// Adds a record's runs below the run `above`, and gives the first of them.
    fn import_runs(&mut self, plan: &Plan, record: Record, partition: u32, above: RunId) -> RunId {
        let nothing = Run::default();
        let last_serial = self.last_serial;
        let mut ids = SmallVec::<[RunId; 16]>::new();
        let mut waiting = SmallVec::<[RunId; 16]>::new();
        for stored in record.runs {
            let parent = stored.parent.map(|place| ids[place as usize]);
            let base = parent.map_or(&nothing, |parent| &self.runs[parent]);
            let serial = stored.serial.wrapping_add(base.serial);
            let started_at = stored.started_at.wrapping_add(base.started_at);
            let binding = stored.binding.onto(&base.binding);
            let id = self.add_run(stored.node, parent.unwrap_or(above), partition, binding);
            ids.push(id);
            if matches!(stored.memory, StoredMemory::Waiting) {
                waiting.push(id);
            }
            let run = &mut self.runs[id];
            run.serial = serial;
            run.started_at = started_at;
            run.weight = stored.weight;
            run.count = stored.count;
            run.due = stored.due.unwrap_or(NEVER);
            run.limit = stored.limit.unwrap_or(NEVER);
            run.memory = stored.memory.restore(&run.binding);
            run.seen = stored.seen;
        }
        // The runs have their old serials, so none of those that `add_run` drew is in use.
        self.last_serial = last_serial;
        waiting.sort_unstable_by_key(|id| self.runs[*id].serial);
        waiting.into_iter().for_each(|id| self.wait_again(plan, id));
        // Version 1 could leave several alarms for one limit. The first must count, so it is numbered last.
        for stored in record.alarms.iter().rev() {
            self.import_alarm(stored, ids[stored.run as usize]);
        }
        for (place, arrival) in record.holds {
            self.holders.add(self.handle(ids[place as usize]), arrival);
        }
        ids[0]
    }

    fn import_alarm(&mut self, stored: &StoredAlarm, id: RunId) {
        let alarm = match stored.kind {
            AlarmKind::Due => Alarm::Due(self.handle(id)),
            AlarmKind::Limit => Alarm::Limit(Handle { id, serial: self.number_limit(id, stored.number) }),
            AlarmKind::Lapse => Alarm::Lapse(self.handle(id)),
        };
        self.alarms.put_back((Moment::due(stored.time), stored.number), alarm);
    }

    /// Puts a run into the queue that it joined when it started.
    fn wait_again(&mut self, plan: &Plan, id: RunId) {
        let run = &self.runs[id];
        let Op::Filter(filter) = plan.node(run.node).op else { unreachable!("only a filter waits") };
        let equalities = &plan.filters[filter].equalities;
        let mut line = self.partitions[run.partition].line;
        if !equalities.is_empty() {
            let mut values = GroupKey::default();
            let earlier = equalities.iter().map(|(_, earlier)| earlier);
            let is_filled =
                fill_index_key(&mut values, plan, line, earlier, &Reading::of(&run.binding, run.started_at));
            debug_assert_eq!(is_filled, Ok(true), "these values were computed when the run started");
            line = self.index.find_or_add(values.bytes());
        }
        self.join_queue(line, filter, id);
        self.index.uncount(filter);
    }
}
