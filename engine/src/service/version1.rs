//! Reads checkpoints of formats 1 and 2, which have the same body and differ only in their frames.
//!
//! `postcard` stores no field names, so the structs here are frozen copies of those that wrote the files: never edit
//! them. A type that is imported instead has not changed since. Copy it here before you change it.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use weir_core::event::{Micros, Type};

use super::{
    identity::Inputs,
    recovery::{self, Phase},
};
use crate::{
    journal::Marks,
    runtime::{self, InputHistory, Lineage, Position, SavedMetrics, SavedSink, SavedSource},
};

#[derive(Deserialize)]
struct Stored {
    phase: Phase,
    about: About,
    /// These follow from the nodes.
    _marks: Marks,
    sinks: BTreeMap<String, SavedSink>,
    nodes: Saved,
}

#[derive(Deserialize)]
struct About {
    digest: u64,
    inputs: Inputs,
    tables: BTreeMap<String, (u64, String)>,
    epochs: usize,
}

#[derive(Deserialize)]
struct Saved {
    nodes: Vec<SavedNode>,
    next_rank: u16,
}

#[derive(Deserialize)]
struct SavedNode {
    id: String,
    kind: String,
    fingerprint: u64,
    inputs: Vec<Vec<(String, Type)>>,
    position: Position,
    metrics: SavedMetrics,
    state: SavedState,
}

#[derive(Deserialize)]
enum SavedState {
    Nothing,
    Source(SavedSource),
    Operator(SavedOperator),
    New { rank: u16, joins_at: Option<Micros> },
}

#[derive(Deserialize)]
struct SavedOperator {
    /// Each key group's state, in the layout that its operator had in memory.
    groups: Vec<Vec<u8>>,
    tally: Tally,
}

#[derive(Deserialize)]
struct Tally {
    arrivals: u64,
    has_started: bool,
    joins_at: Option<Micros>,
    busy_until: Option<Micros>,
}

/// Reads the body of an old checkpoint into today's structs.
pub fn decode(body: &[u8]) -> postcard::Result<recovery::Stored> {
    let Stored { phase, about, sinks, nodes, .. } = postcard::from_bytes(body)?;
    // No history was kept on purpose. A journal that happens to be whole is found to be so when the run goes on.
    let history = InputHistory::default();
    Ok(recovery::Stored { phase, about: about.migrate(), sinks, nodes: nodes.migrate(), history })
}

impl About {
    fn migrate(self) -> recovery::About {
        let About { digest, inputs, tables, epochs } = self;
        recovery::About { digest, meaning: None, inputs, tables, epochs }
    }
}

impl Saved {
    fn migrate(self) -> runtime::Saved {
        runtime::Saved { nodes: self.nodes.into_iter().map(SavedNode::migrate).collect(), next_rank: self.next_rank }
    }
}

impl SavedNode {
    fn migrate(self) -> runtime::SavedNode {
        let SavedNode { id, kind, fingerprint, inputs, position, metrics, state } = self;
        let state = match state {
            SavedState::Nothing => runtime::SavedState::Nothing,
            SavedState::Source(source) => runtime::SavedState::Source(source),
            SavedState::Operator(operator) => runtime::SavedState::Operator(operator.migrate()),
            SavedState::New { rank, joins_at } => runtime::SavedState::New { rank, joins_at },
        };
        let lineage = Lineage::first(&id);
        runtime::SavedNode { id, kind, fingerprint, inputs, description: None, lineage, position, metrics, state }
    }
}

impl SavedOperator {
    fn migrate(self) -> runtime::SavedOperator {
        let Tally { arrivals, has_started, joins_at, busy_until } = self.tally;
        // Each kind's state reads its own tables out of these bytes, through `weir_node::state::version1`.
        let group = |fields| Arc::new(runtime::SavedGroup { fields, tables: Vec::new() });
        runtime::SavedOperator {
            groups: self.groups.into_iter().map(group).collect(),
            version: 1,
            entries: None,
            tally: runtime::Tally { arrivals, has_started, joins_at, busy_until },
        }
    }
}
