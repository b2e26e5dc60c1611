//! Copies a branch's runs, and tells whether two branches stand alike.

use smallvec::SmallVec;
use weir_core::event::Moment;
use xxhash_rust::xxh3::xxh3_128;

use crate::pattern::{
    binding::{Binding, Link},
    matcher::{
        Alarm, Matcher,
        arena::{Handle, Memory, NEVER, NO_RUN, RunId},
    },
    plan::{Op, Plan},
};

type Bytes = SmallVec<[u8; 256]>;

impl Matcher {
    /// A partition's runs, oldest first. That puts each parent before its children.
    fn runs_of(&self, partition: u32) -> SmallVec<[RunId; 8]> {
        let mut ids = SmallVec::from_elem(self.partitions[partition].root, 1);
        let mut next = 0;
        while let Some(&id) = ids.get(next) {
            ids.extend(self.children(id));
            next += 1;
        }
        ids.sort_unstable_by_key(|id| self.runs[*id].serial);
        ids
    }

    fn place_among(&self, ids: &[RunId], id: RunId) -> Option<usize> {
        (id != NO_RUN).then(|| ids.partition_point(|other| self.runs[*other].serial < self.runs[id].serial))
    }

    /// Gives an empty partition the runs of another, each as old as it is there. `handles` then name the copies.
    pub(super) fn copy_runs(&mut self, plan: &Plan, from: u32, to: u32, handles: &mut [Handle]) {
        let originals = self.runs_of(from);
        let mut copies = SmallVec::<[RunId; 8]>::new();
        for original in &originals {
            let run = &self.runs[*original];
            let parent = self.place_among(&originals, run.parent).map_or(NO_RUN, |place| copies[place]);
            let memory = run.memory.clone();
            let seen = run.seen.clone();
            let kept = (run.serial, run.count, run.started_at);
            let node = run.node;
            let weight = run.weight;
            let due = run.due;
            let id = self.add_run(node, parent, to, run.binding.clone());
            copies.push(id);
            let copy = &mut self.runs[id];
            (copy.serial, copy.count, copy.started_at) = kept;
            copy.seen = seen;
            match (memory, &plan.node(node).op) {
                (Memory::Waiting { line, .. }, Op::Filter(filter)) => self.join_queue(line, *filter, id),
                (memory, _) => copy.memory = memory,
            }
            self.set_weight(id, weight);
            if due != NEVER {
                self.set_timer(id, due);
            }
            if let Some(lapse) = self.runs[id].seen.as_ref().and_then(|seen| seen.last_lapse()) {
                self.alarms.set(Moment::due(lapse), Alarm::Lapse(self.handle(parent)));
            }
        }
        originals.iter().zip(&copies).for_each(|(original, copy)| self.set_limit(*copy, self.runs[*original].limit));
        self.partitions[to].root = copies[0];
        for handle in handles {
            handle.id = self.place_among(&originals, handle.id).map_or(NO_RUN, |place| copies[place]);
        }
    }

    /// A hash of all that a partition's future depends on.
    pub(super) fn print(&self, plan: &Plan, partition: u32) -> u128 {
        let ids = self.runs_of(partition);
        let mut bytes = Bytes::new();
        for run in ids.iter().map(|id| &self.runs[*id]) {
            let parent = self.place_among(&ids, run.parent).unwrap_or_default() as i64;
            // A guard without a most counts matches that nothing asks about.
            let counts = matches!(plan.node(run.node).op, Op::Repeat { .. } | Op::Within { max: Some(_), .. });
            add(
                &mut bytes,
                [parent << 16 | i64::from(run.node), i64::from(counts) * i64::from(run.count), run.due, run.limit],
            );
            add_binding(&mut bytes, plan, &run.binding);
            match &run.memory {
                Memory::Nothing | Memory::Waiting { .. } => {}
                Memory::Gathered(gathered) => add_binding(&mut bytes, plan, gathered),
                Memory::Sides(sides) => sides.iter().for_each(|side| {
                    add(&mut bytes, [side.is_done.into(), side.matches.len() as i64]);
                    side.matches.iter().for_each(|binding| add_binding(&mut bytes, plan, binding));
                }),
            }
            bytes.extend(run.seen.iter().flat_map(|seen| postcard::to_stdvec(seen).unwrap_or_default()));
        }
        xxh3_128(&bytes)
    }
}

fn add<const N: usize>(bytes: &mut Bytes, numbers: [i64; N]) {
    bytes.extend_from_slice(numbers.map(i64::to_le_bytes).as_flattened());
}

/// Which event a step took matters only if it is the first, or an expression reads it.
fn add_binding(bytes: &mut Bytes, plan: &Plan, binding: &Binding) {
    add(bytes, [binding.len() as i64]);
    if let Some((first, start)) = binding.first_event().zip(binding.start()) {
        let limit = plan.policy.within.map(|within| first.key.time.saturating_add(within));
        add(bytes, [first.arrival as i64, start, (limit.is_some() && binding.last_time() >= limit).into()]);
    }
    for link in binding.links() {
        let Link::Event(taken) = link else {
            add(bytes, [-2]);
            continue;
        };
        let is_read = taken.tag.is_some_and(|tag| plan.tags[usize::from(tag)].is_read);
        add(bytes, [taken.tag.map_or(-1, i64::from), if is_read { taken.id.arrival as i64 } else { -1 }]);
    }
}
