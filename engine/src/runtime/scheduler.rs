//! Moves steps through the graph on the pool.
//!
//! A node's turn comes when all its wires are complete. The thread that completed the last one goes straight on, so a
//! chain of stateless nodes runs fused on one warm core. Nodes with memory take their steps in order, one at a time.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use crossbeam::channel::Sender;
use weir_core::{
    event::{Batch, Micros, Moment},
    fault::{RunError, guarded},
    pool::{Meter, Pool, lock},
};
use weir_node::Emitted;

use super::{
    Lineage, blame,
    stage::{self, Committed, Memory, Prepared},
    stateful::Turn,
    step::{NodeResult, Step},
};
use crate::plan::{Plan, SharedIndex};

/// A turn with fewer events than this is over sooner than another thread could pick it up.
const EVENTS_WORTH_A_THREAD: usize = 64;
/// This many small turns together are worth handing to another thread.
const SMALL_JOBS_WORTH_A_THREAD: usize = 64;

pub struct Scheduler {
    pub plan: Arc<Plan>,
    pub pool: Pool,
    /// The lineage of each node.
    pub lineages: Vec<Lineage>,
    lanes: Vec<Lane>,
    /// For each node, the node at the end of each wire that leaves it.
    consumers: Vec<Vec<usize>>,
    live_sources_upstream: Vec<Vec<usize>>,
    /// By node, whether it may hold its changes back until the input ends.
    pub defers_changes: Vec<bool>,
    is_muted: bool,
    step_finished: Sender<()>,
}

struct Lane {
    takes_turns: bool,
    queue: Mutex<Queue>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Queue {
    next: u64,
    waiting: BTreeMap<u64, Visit>,
    /// Once a node has failed, it does nothing in later steps.
    failure: Option<RunError>,
}

/// A step at a node, prepared.
struct Visit {
    step: Arc<Step>,
    node: usize,
    prepared: Result<Prepared, RunError>,
    events: usize,
    input_ended_at: Option<Micros>,
    arrived: Instant,
    busy: Duration,
}

/// A step at a node that has had its turn.
struct Departure {
    step: Arc<Step>,
    node: usize,
    committed: Committed,
    arrived: Instant,
}

enum Job {
    Prepare(Arc<Step>, usize),
    Commit(Box<Visit>),
    Depart(Box<Departure>),
}

impl Scheduler {
    /// `step_finished` gets a message whenever a step has passed its last node.
    pub fn new(
        plan: Arc<Plan>,
        pool: Pool,
        memories: Vec<Memory>,
        lineages: Vec<Lineage>,
        is_muted: bool,
        step_finished: Sender<()>,
    ) -> Self {
        let mut consumers = vec![Vec::new(); plan.nodes.len()];
        for (index, node) in plan.nodes.iter().enumerate() {
            node.wires().for_each(|wire| consumers[wire.node].push(index));
        }
        let lane = |memory: Memory| Lane {
            takes_turns: matches!(memory, Memory::Operator(_) | Memory::Writer(_)),
            queue: Mutex::default(),
            memory: Mutex::new(memory),
        };
        Scheduler {
            live_sources_upstream: plan.live_sources_upstream(),
            defers_changes: vec![false; plan.nodes.len()],
            plan,
            pool,
            lineages,
            lanes: memories.into_iter().map(lane).collect(),
            consumers,
            is_muted,
            step_finished,
        }
    }

    /// Waits if the node is in the middle of a step.
    pub fn memory(&self, node: usize) -> MutexGuard<'_, Memory> {
        lock(&self.lanes[node].memory)
    }

    /// `None` if the node is in the middle of a step.
    pub fn idle_memory(&self, node: usize) -> Option<MutexGuard<'_, Memory>> {
        self.lanes[node].memory.try_lock().ok()
    }

    /// Sends a step on its way, given what each source puts into it.
    pub fn launch(self: &Arc<Self>, step: &Arc<Step>, sources: Vec<(usize, NodeResult)>) {
        let is_unfed = |node: &&usize| {
            self.plan.nodes[**node].wires().next().is_none() && sources.iter().all(|(source, _)| source != *node)
        };
        let mut jobs: Vec<Job> =
            step.part.nodes.iter().filter(is_unfed).map(|node| Job::Prepare(step.clone(), *node)).collect();
        for (node, outcome) in sources {
            self.finish(step, node, outcome, &mut jobs);
        }
        // The launching thread is needed to read input, so it keeps only what is trivial.
        let is_large =
            |index: &SharedIndex| step.batch(index.wire).is_some_and(|all| all.len() >= EVENTS_WORTH_A_THREAD);
        if self.plan.indexes.iter().any(is_large) { self.give_away(jobs) } else { self.work(jobs, false) }
    }

    fn give_away(self: &Arc<Self>, jobs: Vec<Job>) {
        let scheduler = self.clone();
        self.pool.spawn(move || scheduler.work(jobs, true));
    }

    /// Does these jobs and those that they make ready, giving away all the large ones that it can't start at once.
    fn work(self: &Arc<Self>, mut jobs: Vec<Job>, takes_large: bool) {
        let mut small = Vec::new();
        loop {
            let mut large = None;
            for job in jobs.drain(..) {
                if self.events_in(&job) < EVENTS_WORTH_A_THREAD {
                    small.push(job);
                } else if takes_large && large.is_none() {
                    large = Some(job);
                } else {
                    self.give_away(vec![job]);
                }
            }
            while small.len() >= 2 * SMALL_JOBS_WORTH_A_THREAD && self.pool.threads() > 1 {
                self.give_away(small.split_off(small.len() - SMALL_JOBS_WORTH_A_THREAD));
            }
            let Some(job) = small.pop().or_else(|| large.take()) else { return };
            jobs.extend(large);
            match job {
                Job::Prepare(step, node) => self.prepare(step, node, &mut jobs),
                Job::Commit(visit) => self.commit(*visit, &mut jobs),
                Job::Depart(departure) => self.depart(*departure, &mut jobs),
            }
        }
    }

    /// How many events a job will handle. For a node that shares an index, this sorts the events into it if no other
    /// node has yet.
    fn events_in(&self, job: &Job) -> usize {
        let (step, node) = match job {
            Job::Prepare(step, node) => (step, *node),
            Job::Commit(visit) => (&visit.step, visit.node),
            Job::Depart(departure) => return departure.committed.emitted.as_ref().map_or(0, Emitted::rows),
        };
        // A panic will come again in the node's turn, which reports it.
        let selected = guarded(|| Ok(step.selected_for(&self.plan.nodes[node], &self.plan))).unwrap_or_default();
        selected.map_or_else(|| self.events_into(step, node), |(_, rows)| rows.len())
    }

    fn events_into(&self, step: &Step, node: usize) -> usize {
        self.plan.nodes[node].wires().filter_map(|wire| step.batch(wire)).map(Batch::len).sum()
    }

    fn prepare(&self, step: Arc<Step>, index: usize, jobs: &mut Vec<Job>) {
        let arrived = Instant::now();
        let node = &self.plan.nodes[index];
        let events = self.events_into(&step, index);
        let upstream = || node.wires().filter_map(|wire| step.outcome(wire.node));
        let input_ended_at = step.bounds.input_ended_at.and_then(|sources_ended| {
            upstream().try_fold(sources_ended, |latest, outcome| Some(latest.max(outcome.ended_at?)))
        });
        // A debugger may stop a step short of the end of that last instant.
        let input_ended_at = input_ended_at.filter(|time| Moment::end_of(*time).key() <= step.bounds.through);
        let prepared = match upstream().find_map(|outcome| outcome.failure.clone()) {
            Some(failure) => Err(failure),
            None => {
                guarded(|| stage::prepare(&step, &self.plan, index, events, self.is_muted || self.plan.mutes(node)))
                    .map_err(|error| {
                        let key = error.is_panic().then(|| blame::first_to_panic(&step, node)).flatten();
                        blame::place(error, key, &step, &self.plan)
                    })
            }
        };
        let visit = Visit { step, node: index, prepared, events, input_ended_at, arrived, busy: arrived.elapsed() };
        let lane = &self.lanes[index];
        if lane.takes_turns {
            let mut queue = lock(&lane.queue);
            if queue.next != visit.step.number {
                queue.waiting.insert(visit.step.number, visit);
                return;
            }
        }
        self.commit(visit, jobs);
    }

    fn commit(&self, visit: Visit, jobs: &mut Vec<Job>) {
        let Visit { step, node: index, prepared, events, input_ended_at, arrived, busy } = visit;
        let lane = &self.lanes[index];
        let node = &self.plan.nodes[index];
        let meter = Meter::default();
        let is_tracing = step.first_arrivals.is_some();
        let place = |error, key| blame::place(error, Some(key), &step, &self.plan);
        let pool = self.pool.metered(meter.clone());
        let bounds = step.bounds;
        let is_observed = step.is_observed;
        let outages = step.outages_of(&self.live_sources_upstream[index], self.lineages[index].missed_until);
        let turn = Turn {
            outages,
            node,
            bounds,
            arrivals: events,
            input_ended_at,
            is_tracing,
            keeps_trails: step.keeps_trails,
            is_observed,
            defers_changes: self.defers_changes[index],
            pool,
            place: &place,
        };
        let result = if lane.takes_turns {
            let earlier_failure = lock(&lane.queue).failure.clone();
            let commit = || meter.timing(|| self.memory(index).commit(prepared?, turn));
            let result = earlier_failure.map_or_else(|| guarded(commit), Err);
            let result = result.map_err(|error| blame::place(error, None, &step, &self.plan));
            let queue = &mut *lock(&lane.queue);
            queue.failure = result.as_ref().err().cloned();
            queue.next += 1;
            // First in the list, so that this thread stays with the state that it has in its cache.
            if let Some(next) = queue.waiting.remove(&queue.next) {
                jobs.insert(0, Job::Commit(Box::new(next)));
            }
            result
        } else {
            prepared.and_then(|prepared| Memory::None.commit(prepared, turn))
        };
        let Committed { result, emitted } = result.unwrap_or_else(|error| {
            NodeResult { failure: Some(error.in_node(&node.id)), ..NodeResult::default() }.into()
        });
        let result = NodeResult {
            events_in: events,
            ended_at: if result.entries.is_some() { result.ended_at } else { input_ended_at },
            busy: busy + meter.take(),
            ..result
        };
        let is_large = emitted.as_ref().is_some_and(|emitted| emitted.rows() >= EVENTS_WORTH_A_THREAD);
        let departure = Departure { step, node: index, committed: Committed { result, emitted }, arrived };
        // Another thread can put the results in order while this one gives the next step its turn.
        if is_large { jobs.push(Job::Depart(Box::new(departure))) } else { self.depart(departure, jobs) }
    }

    fn depart(&self, departure: Departure, jobs: &mut Vec<Job>) {
        let Departure { step, node: index, committed: Committed { mut result, emitted }, arrived } = departure;
        if let Some(emitted) = emitted {
            let began = Instant::now();
            let node = &self.plan.nodes[index];
            match guarded(|| Ok(emitted.assemble(&node.ports))) {
                Ok(outputs) => result.outputs = outputs,
                Err(error) => result.failure = Some(blame::place(error, None, &step, &self.plan).in_node(&node.id)),
            }
            result.busy += began.elapsed();
        }
        self.finish(&step, index, NodeResult { latency: arrived.elapsed(), age: step.began.elapsed(), ..result }, jobs);
    }

    fn finish(&self, step: &Arc<Step>, node: usize, outcome: NodeResult, jobs: &mut Vec<Job>) {
        if step.finish(node, outcome) {
            // The run may have been dropped, and then nobody waits.
            let _ = self.step_finished.send(());
        }
        let ready = self.consumers[node].iter().filter(|consumer| step.complete_wire_into(**consumer));
        jobs.extend(ready.map(|consumer| Job::Prepare(step.clone(), *consumer)));
    }
}
