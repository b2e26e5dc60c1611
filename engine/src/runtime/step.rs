//! One stretch of the order on its way through the graph.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use weir_core::{
    event::{Batch, Key, Micros, Moment},
    fault::RunError,
};
use weir_node::{Encoded, Outage, Outages, Outputs};

use crate::plan::{Buckets, Plan, PlanInput, PlanNode, Wire};

/// Nodes that share a clock, because wires or the standard output connect them.
pub struct Part {
    /// The indices of the nodes, in the plan's order.
    pub nodes: Vec<usize>,
}

/// Where a step stands in its part's time.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The event time at which it begins.
    pub from: Micros,
    /// The step holds every key after the previous step's, up to and including this one.
    pub through: Key,
    /// The time of the first event, in the first step.
    pub starts_at: Option<Micros>,
    /// The input's last instant, in every step that lets time run on after it.
    pub input_ended_at: Option<Micros>,
    /// Whether it was cut for the time it spans, rather than for its events.
    pub is_cut_by_time: bool,
}

pub struct Step {
    pub(super) part: Arc<Part>,
    /// Counts this part's steps since the run was started or resumed.
    pub(super) number: u64,
    pub(super) bounds: Bounds,
    pub(super) began: Instant,
    /// How many events had reached each node of the plan; known only when tracing, when steps don't overlap.
    pub(super) first_arrivals: Option<Vec<u64>>,
    pub(super) keeps_trails: bool,
    /// Whether anyone may look at the events of ports that have no wire.
    pub(super) is_observed: bool,
    /// Set if a node of the plan asks another program.
    pub(super) answers: Option<Arc<dyn weir_node::Answers>>,
    /// The outages of each source that has had any, with the index of its node.
    pub(super) outages: Vec<(usize, Arc<Vec<Outage>>)>,
    /// This step's events as each of the plan's shared indexes sorts them. Each is made by the first node that needs
    /// it.
    buckets: Vec<OnceLock<Buckets>>,
    /// A cell for each node of the plan, though only those of this step's part are used.
    cells: Vec<Cell>,
    unfinished: AtomicUsize,
}

struct Cell {
    unfinished_wires: AtomicUsize,
    outcome: OnceLock<Box<NodeResult>>,
}

/// What one node did in one step.
#[derive(Default)]
pub struct NodeResult {
    pub outputs: Outputs,
    pub events_in: usize,
    /// Once the node will never emit again: the last instant at which it could.
    pub ended_at: Option<Micros>,
    pub next_deadline: Option<Moment>,
    pub entries: Option<u64>,
    /// How often its timers fired.
    pub firings: usize,
    pub busy: Duration,
    /// The time from when the node's input was complete until its output was.
    pub latency: Duration,
    /// The time from the step's beginning until the node was done.
    pub age: Duration,
    /// The events that the node has for the standard output, and their bytes.
    pub printed: Option<(Batch, Encoded)>,
    /// The node's own failure, or one upstream or in an earlier step, after which the node does nothing.
    pub failure: Option<RunError>,
}

impl Step {
    pub(super) fn new(plan: &Plan, part: Arc<Part>, number: u64, bounds: Bounds) -> Step {
        let cell = |wires: usize| Cell { unfinished_wires: AtomicUsize::new(wires), outcome: OnceLock::new() };
        Step {
            unfinished: AtomicUsize::new(part.nodes.len()),
            cells: plan.nodes.iter().map(|node| cell(node.wires().count())).collect(),
            part,
            number,
            bounds,
            began: Instant::now(),
            first_arrivals: None,
            keeps_trails: false,
            is_observed: true,
            answers: None,
            outages: Vec::new(),
            buckets: plan.indexes.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// A node's only input and the rows of it that matter, if an index knows them. A trace is about the others too.
    pub(super) fn selected_for(&self, node: &PlanNode, plan: &Plan) -> Option<(&Batch, &[u32])> {
        let selection = node.selection.as_ref().filter(|_| self.first_arrivals.is_none())?;
        let index = &plan.indexes[selection.index];
        let events = self.batch(index.wire)?;
        Some((events, selection.rows(self.buckets[selection.index].get_or_init(|| index.sort(events)))))
    }

    pub(super) fn outages_of(&self, sources: &[usize], missed_until: Option<Micros>) -> Outages {
        let lists = self.outages.iter().filter(|(source, _)| sources.contains(source));
        Outages { of_sources: lists.map(|(_, list)| list.clone()).collect(), missed_until }
    }

    /// Records a node's outcome. True if it was the last node.
    pub(super) fn finish(&self, node: usize, outcome: NodeResult) -> bool {
        self.cells[node].outcome.get_or_init(|| Box::new(outcome));
        self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1
    }

    /// Notes that one wire into `node` is complete. True if it was the last.
    pub(super) fn complete_wire_into(&self, node: usize) -> bool {
        self.cells[node].unfinished_wires.fetch_sub(1, Ordering::AcqRel) == 1
    }

    pub(super) fn is_finished(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }

    /// `None` for a node that hasn't finished, or is in another part.
    pub fn outcome(&self, node: usize) -> Option<&NodeResult> {
        self.cells[node].outcome.get().map(Box::as_ref)
    }

    /// The finished nodes, in the plan's order.
    pub fn outcomes(&self) -> impl Iterator<Item = (usize, &NodeResult)> {
        self.part.nodes.iter().filter_map(|node| Some((*node, self.outcome(*node)?)))
    }

    pub fn through(&self) -> Key {
        self.bounds.through
    }

    /// The arrival number of the node's first event in this step. Zero unless tracing.
    pub fn first_arrival(&self, node: usize) -> u64 {
        self.first_arrivals.as_ref().map_or(0, |arrivals| arrivals[node])
    }

    pub fn batch(&self, wire: Wire) -> Option<&Batch> {
        self.outcome(wire.node)?.outputs.batches.get(wire.port)?.as_ref()
    }

    /// The events on one input: its wires merged.
    pub fn events_on(&self, input: &PlanInput) -> Batch {
        Batch::merge(&input.schema, &input.wires.iter().filter_map(|wire| self.batch(*wire)).collect::<Vec<_>>())
    }
}
