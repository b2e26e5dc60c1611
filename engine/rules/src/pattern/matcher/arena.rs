//! Keeps the runs, and the links that make them a tree and index the waiting ones.

use std::{
    collections::VecDeque,
    ops::{Index, IndexMut},
};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{EventRef, GroupKey, Micros, Moment},
    pool::prefetch_at,
};

use super::{Alarm, Found, Matcher, distinct::Seen, index::Line};
use crate::pattern::{
    binding::Binding,
    plan::{NodeId, Op, Plan},
};

pub type RunId = u32;
pub const NO_RUN: RunId = RunId::MAX;
/// The time of a timer that isn't set.
pub const NEVER: Micros = Micros::MAX;

/// Names a run for as long as it lasts; its id alone may be given to another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Handle {
    pub id: RunId,
    pub serial: u64,
}

/// One running subexpression. It fills two lines of the processor's cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[repr(align(64))]
pub struct Run {
    pub node: NodeId,
    /// Whether it is in the middle of starting a child.
    pub is_starting: bool,
    pub parent: RunId,
    pub newest_child: RunId,
    pub newer_sibling: RunId,
    pub older_sibling: RunId,
    pub partition: u32,
    /// How many partial matches it stands for.
    pub weight: u32,
    /// The matches of its child that a repetition or a guard has counted.
    pub count: u32,
    /// Grows with every start; 0 in a free slot.
    pub serial: u64,
    pub started_at: Micros,
    /// When its own timer fires.
    pub due: Micros,
    /// When `within` ends the partial match that it holds.
    pub limit: Micros,
    /// What it started with.
    pub binding: Binding,
    pub memory: Memory,
    /// The keys it has seen, if its parent is an `every-distinct`.
    pub seen: Option<Box<Seen>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Memory {
    #[default]
    Nothing,
    /// A filter's place in the index.
    Waiting { line: Line, earlier: RunId, later: RunId },
    /// The sides of an `and`.
    Sides(Vec<Side>),
    /// A repetition's binding with all that it has gathered.
    Gathered(Binding),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Side {
    pub matches: VecDeque<Binding>,
    /// Whether it will give no more matches.
    pub is_done: bool,
}

impl Run {
    #[inline]
    pub fn next_waiting(&self) -> RunId {
        match self.memory {
            Memory::Waiting { later, .. } => later,
            _ => NO_RUN,
        }
    }

    pub fn has_children(&self) -> bool {
        self.newest_child != NO_RUN
    }

    pub fn is_only_child(&self) -> bool {
        self.newer_sibling == NO_RUN && self.older_sibling == NO_RUN
    }
}

/// The pattern of one key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partition {
    pub key: GroupKey,
    pub root: RunId,
    pub opened_by: Option<EventRef>,
    pub partial_matches: u64,
    /// Its key's own line in the index. A key that has a partition for each of several worlds shares it among them.
    pub line: Line,
}

/// Values at numbered places, which are used again once freed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Slab<T> {
    slots: Vec<T>,
    free: Vec<u32>,
}

impl<T: Default> Slab<T> {
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Free places too, which [`Slab::remove`] leaves at the default.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.iter()
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let Some(id) = self.free.pop() else {
            self.slots.push(value);
            return self.slots.len() as u32 - 1;
        };
        self[id] = value;
        id
    }

    #[inline]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.slots.get(id as usize)
    }

    /// Has the processor fetch a value, if there is one.
    #[inline]
    pub fn prefetch(&self, id: u32) {
        prefetch_at(&self.slots, id as usize);
    }

    #[inline]
    pub fn remove(&mut self, id: u32) -> T {
        self.free.push(id);
        std::mem::take(&mut self[id])
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.slots[id as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.slots[id as usize]
    }
}

impl Slab<Run> {
    /// A place that holds no binding, memory or keys. Its other fields must be set.
    #[inline]
    fn vacancy(&mut self) -> RunId {
        self.free.pop().unwrap_or_else(|| self.insert(Run::default()))
    }

    #[inline]
    pub fn is_running(&self, handle: Handle) -> bool {
        self[handle.id].serial == handle.serial
    }

    /// Whether an alarm set for `time` still stands.
    #[inline]
    fn is_pending(&self, alarm: Alarm, time: Micros) -> bool {
        match alarm {
            Alarm::Due(handle) | Alarm::Lapse(handle) => self.is_running(handle),
            Alarm::Limit(Handle { id, .. }) => self[id].serial != 0 && self[id].limit <= time,
        }
    }
}

impl Matcher {
    #[inline]
    pub(super) fn handle(&self, id: RunId) -> Handle {
        Handle { id, serial: self.runs[id].serial }
    }

    #[inline]
    pub(super) fn is_running(&self, handle: Handle) -> bool {
        self.runs.is_running(handle)
    }

    pub(super) fn found<'a>(&'a self, partition: u32, binding: &'a Binding) -> Found<'a> {
        let partition = &self.partitions[partition];
        Found { key: &partition.key, binding, key_opened_by: partition.opened_by }
    }

    /// Newest first.
    pub(super) fn children(&self, id: RunId) -> impl Iterator<Item = RunId> {
        let some = |id: RunId| (id != NO_RUN).then_some(id);
        std::iter::successors(some(self.runs[id].newest_child), move |child| some(self.runs[*child].older_sibling))
    }

    /// Adds a run that hasn't begun yet.
    #[inline]
    pub(super) fn add_run(&mut self, node: NodeId, parent: RunId, partition: u32, binding: Binding) -> RunId {
        self.last_serial += 1;
        let id = self.runs.vacancy();
        let older_sibling =
            if parent == NO_RUN { NO_RUN } else { std::mem::replace(&mut self.runs[parent].newest_child, id) };
        // Set in place: a whole run that is made first and then moved stalls the processor.
        let run = &mut self.runs[id];
        run.node = node;
        run.partition = partition;
        run.serial = self.last_serial;
        run.binding = binding;
        run.parent = parent;
        run.newest_child = NO_RUN;
        run.newer_sibling = NO_RUN;
        run.older_sibling = older_sibling;
        run.is_starting = false;
        run.count = 0;
        run.started_at = 0;
        run.due = NEVER;
        run.limit = NEVER;
        if older_sibling != NO_RUN {
            self.runs[older_sibling].newer_sibling = id;
        }
        id
    }

    /// Gives a finished step's slot to the next step, which so keeps its siblings and its time limit.
    #[inline]
    pub(super) fn replace_run(&mut self, plan: &Plan, id: RunId, node: NodeId, binding: Binding) {
        self.clear(plan, id);
        self.last_serial += 1;
        let run = &mut self.runs[id];
        run.node = node;
        run.binding = binding;
        run.serial = self.last_serial;
        run.count = 0;
        run.is_starting = false;
    }

    /// Ends a run and everything below it.
    pub(super) fn stop(&mut self, plan: &Plan, id: RunId) {
        self.clear(plan, id);
        self.cancel_limit(id);
        self.set_weight(id, 0);
        let run = &mut self.runs[id];
        let Run { parent, newer_sibling, older_sibling, partition, .. } = *run;
        self.spare_links.take_from(&mut run.binding);
        run.serial = 0;
        run.seen = None;
        self.runs.free.push(id);
        if older_sibling != NO_RUN {
            self.runs[older_sibling].newer_sibling = newer_sibling;
        }
        if newer_sibling != NO_RUN {
            self.runs[newer_sibling].older_sibling = older_sibling;
        } else if parent != NO_RUN {
            self.runs[parent].newest_child = older_sibling;
        } else {
            self.partitions[partition].root = NO_RUN;
        }
    }

    #[inline(always)]
    fn clear(&mut self, plan: &Plan, id: RunId) {
        while self.runs[id].has_children() {
            self.stop(plan, self.runs[id].newest_child);
        }
        let run = &mut self.runs[id];
        self.live_alarms -= u64::from(std::mem::replace(&mut run.due, NEVER) != NEVER);
        if let (&Memory::Waiting { line, earlier, later }, Op::Filter(filter)) = (&run.memory, &plan.node(run.node).op)
        {
            run.memory = Memory::Nothing;
            self.index.leave(line, *filter, earlier, later);
            self.link_in_queue(earlier, later);
        } else {
            run.memory = Memory::Nothing;
        }
    }

    #[inline]
    pub(super) fn set_weight(&mut self, id: RunId, weight: u32) {
        let run = &mut self.runs[id];
        let before = u64::from(std::mem::replace(&mut run.weight, weight));
        for total in [&mut self.partitions[run.partition].partial_matches, &mut self.partial_matches] {
            *total = *total + u64::from(weight) - before;
        }
    }

    #[inline]
    pub(super) fn join_queue(&mut self, line: Line, filter: usize, id: RunId) {
        if !self.crowds.is_empty() {
            self.crowds.join(line, filter, self.handle(id));
        }
        let earlier = self.index.join(line, filter, id);
        if let Some(Run { memory: Memory::Waiting { later, .. }, .. }) = self.runs.slots.get_mut(earlier as usize) {
            *later = id;
        }
        // It had none. Were that dropped, the new one would be made aside and copied in, which stalls the processor.
        let nothing = std::mem::replace(&mut self.runs[id].memory, Memory::Waiting { line, earlier, later: NO_RUN });
        debug_assert!(matches!(nothing, Memory::Nothing));
        std::mem::forget(nothing);
    }

    /// Makes two waiting runs neighbours. Either may be [`NO_RUN`].
    #[inline(always)]
    fn link_in_queue(&mut self, before: RunId, after: RunId) {
        if let Some(Run { memory: Memory::Waiting { later, .. }, .. }) = self.runs.slots.get_mut(before as usize) {
            *later = after;
        }
        if let Some(Run { memory: Memory::Waiting { earlier, .. }, .. }) = self.runs.slots.get_mut(after as usize) {
            *earlier = before;
        }
    }

    pub(super) fn set_timer(&mut self, id: RunId, due: Micros) {
        self.runs[id].due = due;
        self.live_alarms += 1;
        self.alarms.set(Moment::due(due), Alarm::Due(self.handle(id)));
    }

    /// Sets a timer again that has just rung.
    pub(super) fn move_timer(&mut self, id: RunId, due: Micros) {
        self.live_alarms -= 1;
        self.set_timer(id, due);
    }

    /// Sets a run's limit, unless it has one as early.
    #[inline]
    pub(super) fn set_limit(&mut self, id: RunId, limit: Micros) {
        let run = &mut self.runs[id];
        if limit < run.limit {
            self.live_alarms += u64::from(std::mem::replace(&mut run.limit, limit) == NEVER);
            let serial = if self.numbers_limits { self.number_limit(id, self.alarms.set_so_far()) } else { 0 };
            self.alarms.set(Moment::due(limit), Alarm::Limit(Handle { id, serial }));
        }
    }

    /// Notes which alarm rings a run's limit, by how many were set before it. Gives the number that it must bear.
    #[inline]
    pub(super) fn number_limit(&mut self, id: RunId, set_before: u64) -> u64 {
        if self.limit_numbers.len() <= id as usize {
            self.limit_numbers.resize(self.runs.slots.capacity(), 0);
        }
        self.limit_numbers[id as usize] = set_before + 1;
        set_before + 1
    }

    #[inline]
    pub(super) fn cancel_limit(&mut self, id: RunId) {
        self.live_alarms -= u64::from(std::mem::replace(&mut self.runs[id].limit, NEVER) != NEVER);
    }

    #[inline]
    pub(super) fn is_pending(&self, alarm: Alarm, time: Micros) -> bool {
        self.runs.is_pending(alarm, time)
            && match alarm {
                Alarm::Limit(Handle { id, serial }) => self.limit_numbers.get(id as usize).unwrap_or(&0) == &serial,
                Alarm::Due(_) | Alarm::Lapse(_) => true,
            }
    }

    /// Drops the cancelled alarms once they may be the most, so that a long limit costs no memory after its match;
    /// and likewise the index's empty lines.
    #[inline]
    pub(super) fn sweep(&mut self) {
        if self.alarms.len() > 2 * self.alarms_kept.max(self.live_alarms as usize) + 64 {
            self.drop_cancelled_alarms();
        }
        self.index.sweep();
        if !self.crowds.is_empty() {
            self.crowds.sweep(self.index.waiting());
        }
    }

    #[cold]
    fn drop_cancelled_alarms(&mut self) {
        self.alarms.retain(|moment, alarm| match *alarm {
            Alarm::Limit(Handle { id, .. }) if self.runs[id].limit != moment.time => false,
            alarm => self.runs.is_pending(alarm, moment.time),
        });
        self.alarms_kept = self.alarms.len();
    }
}
