//! Carries a checkpoint over to an edited pipeline. What has not changed keeps its state.

use weir_core::event::Key;
use weir_node::Behaviour;

use super::{
    Checkpoint,
    checkpoint::{Saved, SavedNode, SavedState, input_fields},
    clock::Position,
    parts::parts,
};
use crate::plan::{Plan, PlanNode};

/// A checkpoint that fits the new pipeline.
pub struct Carried {
    pub checkpoint: Checkpoint,
    /// The nodes that had state and start afresh.
    pub reset: Vec<String>,
}

/// Where the part of an old source stood; [`Key::MIN`] before its first step.
fn reached(position: &Position) -> Key {
    position.through.unwrap_or(Key::MIN)
}

impl Checkpoint {
    pub(crate) fn carried_to(&self, plan: &Plan) -> Carried {
        let old = |node: &PlanNode| self.0.nodes.iter().find(|old| old.id == node.id && old.kind == node.kind.name);
        let kept_source = |node: &PlanNode| old(node).filter(|old| source_goes_on(old, node));
        let mut positions = vec![Position::default(); plan.nodes.len()];
        for part in parts(plan) {
            let sources = part.nodes.iter().map(|node| &plan.nodes[*node]).filter(|node| node.source().is_some());
            // A new live source has nothing earlier to give; a new file starts from its beginning.
            let known = sources.filter_map(|node| match kept_source(node) {
                None if node.edge().is_some() => None,
                old => Some(old.map_or_else(Position::default, |old| old.position)),
            });
            let has_newcomer = part
                .nodes
                .iter()
                .map(|node| &plan.nodes[*node])
                .any(|node| node.edge().is_some() && kept_source(node).is_none());
            let position = common_position(known.collect(), has_newcomer);
            part.nodes.iter().for_each(|node| positions[*node] = position);
        }

        let (mut nodes, mut reset, mut next_rank) = (Vec::new(), Vec::new(), self.0.next_rank);
        // By node, the key after which its input goes on.
        let mut fed_from: Vec<Key> = Vec::new();
        for (node, position) in plan.nodes.iter().zip(positions) {
            let joins_at = position.started().map(|through| through.time);
            let fed = match (kept_source(node), node.source()) {
                (Some(old), _) if old.position.is_done => Key::MAX,
                (Some(old), _) => reached(&old.position),
                (None, Some(_)) if node.edge().is_some() => reached(&position),
                (None, Some(_)) => Key::MIN,
                (None, None) => node.wires().map(|wire| fed_from[wire.node]).min().unwrap_or(Key::MAX),
            };
            fed_from.push(fed);
            let kept = match node.behaviour {
                Behaviour::Source(_) => kept_source(node),
                Behaviour::Operator(_) => old(node).filter(|old| operator_goes_on(old, node, fed, &position)),
                _ => old(node).filter(|old| old.fingerprint == node.fingerprint),
            };
            let had_state = |old: &SavedNode| !matches!(old.state, SavedState::Nothing);
            if kept.is_none() && old(node).is_some_and(had_state) {
                reset.push(node.id.clone());
            }
            let state = kept.map(|old| old.state.clone()).unwrap_or_else(|| {
                let rank = next_rank;
                next_rank += u16::from(node.source().is_some());
                SavedState::New { rank, joins_at }
            });
            // An operator's count of arrivals must agree with its state.
            let counted = kept.or(old(node).filter(|old| !had_state(old)));
            nodes.push(SavedNode {
                id: node.id.clone(),
                kind: node.kind.name.to_owned(),
                fingerprint: node.fingerprint,
                inputs: input_fields(node),
                position,
                metrics: counted.map(|old| old.metrics.counts_only()).unwrap_or_default(),
                state,
            });
        }
        Carried { checkpoint: Checkpoint(Saved { nodes, next_rank }), reset }
    }
}

/// A live source goes on under any settings, as what it has received cannot be had again.
fn source_goes_on(old: &SavedNode, node: &PlanNode) -> bool {
    match &old.state {
        SavedState::Source(source) if source.tape.is_some() => node.edge().is_some(),
        SavedState::Source(_) => old.fingerprint == node.fingerprint,
        _ => false,
    }
}

/// Its inputs may have gained fields, but no event may come from before the time that it has reached.
fn operator_goes_on(old: &SavedNode, node: &PlanNode, fed_from: Key, position: &Position) -> bool {
    let inputs = input_fields(node);
    let has_its_fields = std::iter::zip(&old.inputs, &inputs).all(|(before, now)| now.starts_with(before));
    let is_in_time = reached(&old.position) <= fed_from && old.position.input_ended_at == position.input_ended_at;
    old.fingerprint == node.fingerprint && has_its_fields && is_in_time
}

/// Parts that an edit joins go on from where the one furthest behind stands, so that no event is skipped.
fn common_position(positions: Vec<Position>, has_newcomer: bool) -> Position {
    match positions.first() {
        Some(first) if !has_newcomer && positions.iter().all(|position| position == first) => *first,
        _ => {
            let running = positions.iter().filter(|position| !position.is_done);
            Position { through: running.map(|position| position.through).min().flatten(), ..Position::default() }
        }
    }
}
