//! A run's whole state between two steps.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{KeptBatch, Key, Micros, Schema, Type},
    fault::RunError,
};
use weir_node::{StateSignature, state::Segment};

use super::{clock::Position, input_history::StartingPoint, metrics::SavedMetrics, saved_operator::SavedOperator};
use crate::{
    journal::{Mark, Marks, TapePosition},
    plan::{Plan, PlanNode, Wire},
};

/// All that it takes to go on with a run, on any number of threads. It is held in memory.
pub struct Checkpoint(pub(crate) Saved);

#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    /// By the plan's nodes.
    pub nodes: Vec<SavedNode>,
    /// No source has had this rank or a higher one.
    pub next_rank: u16,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedNode {
    pub id: String,
    pub kind: String,
    pub fingerprint: u64,
    /// The fields of each input.
    pub inputs: Vec<Vec<(String, Type)>>,
    /// `None` in a checkpoint of format 1 or 2.
    pub description: Option<Description>,
    pub lineage: Lineage,
    /// That of its part.
    pub position: Position,
    pub metrics: SavedMetrics,
    pub state: SavedState,
}

/// What it takes to recognise a node in an edited pipeline, whatever its id and its spelling.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    pub meaning: u64,
    pub state: Option<StateSignature>,
    /// By input, the node and the name of the port that each wire comes from.
    pub wires: Vec<Vec<(usize, String)>>,
    /// Of a source: by port, whether anything depends on the order of its events.
    pub needs_order: Vec<bool>,
}

/// What a node has from the edits that it has been through.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lineage {
    /// The name of a sink's folder among the state. It is the sink's first id, so that a rename moves no file.
    pub folder: String,
    /// See [`weir_node::Outages::missed_until`].
    pub missed_until: Option<Micros>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum SavedState {
    /// The node has no state. A source or an operator with this takes no part in the run.
    Nothing,
    Source(SavedSource),
    Operator(SavedOperator),
    /// It joins a run that is under way. A source has a rank, and a live one the time that the run has reached.
    New {
        rank: u16,
        joins_at: Option<Micros>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedSource {
    pub rank: u16,
    pub feed: Vec<u8>,
    /// What it had supplied, and no step had taken.
    pub waiting: Vec<KeptBatch>,
    pub through: Key,
    pub has_ended: bool,
    /// `None` unless it is live.
    pub tape: Option<TapePosition>,
}

pub(super) fn input_fields(node: &PlanNode) -> Vec<Vec<(String, Type)>> {
    let of_input = |schema: &Schema| {
        // State for uncertain events has another form, so what is uncertain counts as a first field.
        let uncertainty = (format!("{:?} {}", schema.uncertainty, schema.has_noise()), Type::Json);
        [uncertainty].into_iter().chain(schema.fields.iter().map(|field| (field.name.clone(), field.ty))).collect()
    };
    node.inputs.iter().map(|input| of_input(&input.schema)).collect()
}

impl Saved {
    /// The segments of every operator's tables.
    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        let operators = self.nodes.iter().filter_map(|node| match &node.state {
            SavedState::Operator(operator) => Some(operator),
            _ => None,
        });
        operators.flat_map(SavedOperator::segments)
    }
}

impl Description {
    pub(super) fn of(plan: &Plan, index: usize) -> Description {
        let node = &plan.nodes[index];
        let named = |wire: &Wire| (wire.node, plan.nodes[wire.node].port_names[wire.port].clone());
        Description {
            meaning: node.meaning,
            state: node.state,
            wires: node.inputs.iter().map(|input| input.wires.iter().map(named).collect()).collect(),
            needs_order: if node.source().is_some() { plan.needs_order(index) } else { Vec::new() },
        }
    }
}

impl Lineage {
    /// That of a node that has been there from the start.
    pub fn first(id: &str) -> Lineage {
        Lineage { folder: id.to_owned(), missed_until: None }
    }
}

impl SavedNode {
    pub(super) fn signature(&self) -> Option<StateSignature> {
        self.description.as_ref()?.state
    }

    /// The rank of a node that is known to be a source.
    pub(super) fn rank(&self) -> Option<u16> {
        match &self.state {
            SavedState::Source(SavedSource { rank, .. }) | SavedState::New { rank, .. } => Some(*rank),
            _ => None,
        }
    }

    /// Set for a live source that has been opened.
    pub(super) fn tape(&self) -> Option<TapePosition> {
        if let SavedState::Source(source) = &self.state { source.tape } else { None }
    }

    pub(super) fn starting_point(&self, is_beginning: bool) -> StartingPoint {
        let events = self.metrics.events_out();
        StartingPoint { source: self.state.clone(), through: self.position.through, events, is_beginning, bytes: 0 }
    }
}

impl Checkpoint {
    /// Where each source stands that has been opened.
    pub(crate) fn marks(&self) -> Marks {
        let sources = self.0.nodes.iter().filter(|node| matches!(node.state, SavedState::Source(_)));
        let mark = |node: &SavedNode| Mark {
            through: node.position.reached(),
            entries: node.tape().map_or(0, |tape| tape.entries),
        };
        sources.map(|node| (node.id.clone(), mark(node))).collect()
    }

    /// Each source's rank, by its id.
    pub(crate) fn ranks(&self) -> BTreeMap<String, u16> {
        let sources = self.0.nodes.iter().filter(|node| node.inputs.is_empty());
        sources.filter_map(|node| Some((node.id.clone(), node.rank()?))).collect()
    }

    /// Whether it was written in format 1 or 2, which describe a node only by how its settings were spelled.
    pub(crate) fn is_of_old_format(&self) -> bool {
        self.0.nodes.iter().any(|node| node.description.is_none())
    }

    /// The furthest key that any part had handled.
    pub(crate) fn through(&self) -> Key {
        self.0.nodes.iter().filter_map(|node| node.position.through).max().unwrap_or(Key::MIN)
    }

    /// Each live source's rank, and the first entry of its journal that is still needed.
    pub(crate) fn journal_needs(&self) -> impl Iterator<Item = (u16, u64)> {
        self.0.nodes.iter().filter_map(|node| match &node.state {
            SavedState::Source(source) => Some((source.rank, source.tape?.entries)),
            _ => None,
        })
    }

    /// Roughly how much memory it takes, apart from the segments that it may share with others.
    pub(crate) fn own_bytes(&self) -> usize {
        const BYTES_PER_WAITING_EVENT: usize = 400;
        const BYTES_OF_METRICS: usize = 32 << 10;
        let of_node = |node: &SavedNode| match &node.state {
            SavedState::Nothing | SavedState::New { .. } => 0,
            SavedState::Source(source) => {
                let waiting: usize = source.waiting.iter().map(|events| events.0.len()).sum();
                source.feed.len() + waiting * BYTES_PER_WAITING_EVENT
            }
            SavedState::Operator(operator) => operator.field_bytes(),
        };
        self.0.nodes.iter().map(|node| of_node(node) + BYTES_OF_METRICS).sum()
    }

    /// For the plan that it was taken of, when that is loaded with its secrets hidden, which changes fingerprints.
    pub(crate) fn fitted_to(mut self, plan: &Plan) -> Result<Checkpoint, RunError> {
        let mut saved: BTreeMap<String, SavedNode> =
            self.0.nodes.drain(..).map(|node| (node.id.clone(), node)).collect();
        for node in &plan.nodes {
            let own = saved.remove(&node.id).ok_or_else(|| RunError::new("the checkpoint is of another pipeline"))?;
            self.0.nodes.push(SavedNode { fingerprint: node.fingerprint, ..own });
        }
        Ok(self)
    }

    pub(super) fn check_fits(&self, plan: &Plan) -> Result<(), RunError> {
        let saved = self.0.nodes.iter().map(|node| (&node.id, node.fingerprint));
        match saved.eq(plan.nodes.iter().map(|node| (&node.id, node.fingerprint))) {
            true => Ok(()),
            false => Err(RunError::new("the checkpoint is of another pipeline")),
        }
    }
}
