//! A run's whole state between two steps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_core::{
    event::{KeptBatch, Key, Micros, Schema, Type},
    fault::RunError,
};
use weir_node::state::Segment;

use super::{clock::Position, metrics::SavedMetrics, saved_operator::SavedOperator};
use crate::{
    journal::TapePosition,
    plan::{Plan, PlanNode},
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
    /// That of its part.
    pub position: Position,
    pub metrics: SavedMetrics,
    pub state: SavedState,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum SavedState {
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

impl Checkpoint {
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

    pub(super) fn check_fits(&self, plan: &Plan) -> Result<(), RunError> {
        let saved = self.0.nodes.iter().map(|node| (&node.id, node.fingerprint));
        match saved.eq(plan.nodes.iter().map(|node| (&node.id, node.fingerprint))) {
            true => Ok(()),
            false => Err(RunError::new("the checkpoint is of another pipeline")),
        }
    }
}
