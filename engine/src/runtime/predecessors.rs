//! Finds which node of a checkpoint each node of an edited pipeline was, even if it has been renamed.

use std::collections::{BTreeSet, HashMap};

use weir_node::Behaviour;

use super::checkpoint::{Saved, SavedNode, SavedState};
use crate::plan::{Plan, PlanNode, Wire};

/// Pairs the nodes of a plan with those of a checkpoint.
pub struct Predecessors<'a> {
    old: &'a [SavedNode],
    plan: &'a Plan,
    /// By node of the plan, its index in the checkpoint.
    pub of_new: Vec<Option<usize>>,
    /// By node of the checkpoint, its index in the plan.
    successors: Vec<Option<usize>>,
}

impl SavedNode {
    /// `file` is the name of a source and of a sink.
    fn is_of_kind(&self, node: &PlanNode) -> bool {
        self.kind == node.kind.name && matches!(self.state, SavedState::Source(_)) == node.source().is_some()
    }

    /// Whether the node's settings differ from this one's in their spelling at most.
    pub fn means_the_same(&self, node: &PlanNode) -> bool {
        let has_meaning = self.description.as_ref().is_some_and(|old| old.meaning == node.meaning);
        self.fingerprint == node.fingerprint || has_meaning && self.kind == node.kind.name
    }

    fn has_layout_of(&self, node: &PlanNode) -> bool {
        self.signature().zip(node.state).is_some_and(|(old, new)| old.layout == new.layout)
    }
}

impl<'a> Predecessors<'a> {
    /// Pairs only nodes with the same id and kind.
    pub(super) fn by_id(old: &'a [SavedNode], plan: &'a Plan) -> Predecessors<'a> {
        let mut pairs = Predecessors::none(old, plan);
        for (new, namesake) in pairs.namesakes().into_iter().enumerate() {
            pairs.pair(new, namesake);
        }
        pairs
    }

    pub(super) fn find(old: &'a [SavedNode], plan: &'a Plan) -> Predecessors<'a> {
        let mut pairs = Predecessors::none(old, plan);
        let namesakes = pairs.namesakes();
        for (new, namesake) in namesakes.iter().enumerate() {
            pairs.pair(new, namesake.filter(|index| old[*index].means_the_same(&plan.nodes[new])));
        }
        // The plan's order puts a node after those that feed it, so its wires can be compared when its turn comes.
        for (new, node) in plan.nodes.iter().enumerate() {
            if pairs.of_new[new].is_some() {
                continue;
            }
            let free =
                (0..old.len()).filter(|index| pairs.successors[*index].is_none() && old[*index].is_of_kind(node));
            let free: Vec<usize> = free.collect();
            // These are not in the plan under their own ids, so no later node has a better claim to them.
            let gone = || free.iter().copied().filter(|index| !namesakes.contains(&Some(*index)));
            let is_in_place = |index: &usize| pairs.has_same_wires(*index, new);
            let renamed = || free.iter().copied().filter(is_in_place).find(|index| old[*index].means_the_same(node));
            let edited = || namesakes[new].filter(|index| pairs.successors[*index].is_none());
            let renamed_and_tuned = || gone().filter(is_in_place).find(|index| old[*index].has_layout_of(node));
            let renamed_and_moved = || only(gone().filter(|index| old[*index].means_the_same(node)));
            let renamed_and_edited = || match node.source() {
                Some(_) => only(gone().filter(|index| pairs.shares_a_reader(*index, new))),
                // Two sinks on one wire are two destinations, and what waits for one must not go to the other.
                None => only(gone().filter(is_in_place)).filter(|_| !matches!(node.behaviour, Behaviour::Sink(_))),
            };
            let found = renamed().or_else(edited).or_else(renamed_and_tuned);
            pairs.pair(new, found.or_else(renamed_and_moved).or_else(renamed_and_edited));
        }
        pairs
    }

    fn none(old: &'a [SavedNode], plan: &'a Plan) -> Predecessors<'a> {
        Predecessors { old, plan, of_new: vec![None; plan.nodes.len()], successors: vec![None; old.len()] }
    }

    /// By node of the plan, the old node of its id and kind. A sink may change its kind, and still sends what waited.
    fn namesakes(&self) -> Vec<Option<usize>> {
        let by_id: HashMap<&str, usize> = self.old.iter().enumerate().map(|(index, old)| (&*old.id, index)).collect();
        let namesake = |node: &PlanNode| {
            let is_writer = matches!(&node.behaviour, Behaviour::Sink(sink) if !sink.is_standard_output());
            let fits = |old: &SavedNode| old.is_of_kind(node) || is_writer && matches!(old.state, SavedState::Nothing);
            by_id.get(&*node.id).copied().filter(|old| fits(&self.old[*old]))
        };
        self.plan.nodes.iter().map(namesake).collect()
    }

    fn pair(&mut self, new: usize, old: Option<usize>) {
        if let Some(old) = old {
            self.of_new[new] = Some(old);
            self.successors[old] = Some(new);
        }
    }

    pub(super) fn of(&self, new: usize) -> Option<&'a SavedNode> {
        self.of_new[new].map(|old| &self.old[old])
    }

    /// The wires of each input of an old node. A checkpoint of format 1 or 2 names none.
    fn old_inputs(&self, old: usize) -> &'a [Vec<(usize, String)>] {
        self.old[old].description.as_ref().map_or(&[], |description| &description.wires)
    }

    /// The port of the plan that an old one has become.
    fn successor_of(&self, (node, port): &(usize, String)) -> Option<Wire> {
        let node = self.successors[*node]?;
        Some(Wire { node, port: self.plan.nodes[node].port_names.iter().position(|name| name == port)? })
    }

    fn has_same_wires(&self, old: usize, new: usize) -> bool {
        let before = self.old_inputs(old).iter().flatten().map(|wire| self.successor_of(wire));
        self.old[old].description.is_none() || before.eq(self.plan.nodes[new].wires().map(Some))
    }

    /// Whether some node that read the old source reads the new one, and has kept its id.
    fn shares_a_reader(&self, old: usize, new: usize) -> bool {
        let mut readers = self.plan.nodes.iter().filter(|node| node.wires().any(|wire| wire.node == new));
        let read_the_old = |index: usize| self.old_inputs(index).iter().flatten().any(|(node, _)| *node == old);
        readers.any(|reader| self.old.iter().position(|saved| saved.id == reader.id).is_some_and(read_the_old))
    }

    /// Whether an input of the node has been moved to another stream. Putting a node into a wire, taking one out, or
    /// replacing one with a new one, only edits the stream.
    pub(super) fn is_rewired(&self, new: usize) -> bool {
        let Some(old) = self.of_new[new].filter(|old| !self.has_same_wires(*old, new)) else { return false };
        std::iter::zip(self.old_inputs(old), &self.plan.nodes[new].inputs).any(|(before, now)| {
            let upstream_now = upstream(now.wires.clone(), |wire| self.plan.nodes[wire.node].wires().collect());
            let upstream_before = upstream(before.clone(), |(node, _)| self.old_inputs(*node).concat());
            let former: Vec<Option<Wire>> = before.iter().map(|wire| self.successor_of(wire)).collect();
            let is_lengthened = former.iter().flatten().any(|wire| upstream_now.contains(wire));
            let is_shortened =
                upstream_before.iter().filter_map(|wire| self.successor_of(wire)).any(|wire| now.wires.contains(&wire));
            let is_replaced = former.contains(&None) && now.wires.iter().any(|wire| self.of_new[wire.node].is_none());
            !is_lengthened && !is_shortened && !is_replaced
        })
    }
}

fn only(mut candidates: impl Iterator<Item = usize>) -> Option<usize> {
    candidates.next().filter(|_| candidates.next().is_none())
}

/// These wires, and all that lead to them.
fn upstream<W: Ord>(mut unvisited: Vec<W>, feeding: impl Fn(&W) -> Vec<W>) -> BTreeSet<W> {
    let mut all = BTreeSet::new();
    while let Some(wire) = unvisited.pop() {
        if !all.contains(&wire) {
            unvisited.extend(feeding(&wire));
            all.insert(wire);
        }
    }
    all
}

impl Saved {
    /// Whether the plan can be taken for an edit of this checkpoint's pipeline, and not for another pipeline.
    ///
    /// It can if a source is the same under any id, or a stateful node is under its own. It also can if most nodes have
    /// their old ids, unless all of them differ and there is state to lose: many pipelines have an `in` and an `out`.
    pub(crate) fn is_related_to(&self, plan: &Plan) -> bool {
        let old = &self.nodes;
        let pairs = Predecessors::find(old, plan);
        let pairs = || plan.nodes.iter().enumerate().filter_map(|(index, node)| Some((pairs.of(index)?, node)));
        let namesakes = || pairs().filter(|(old, node)| old.id == node.id && old.is_of_kind(node));
        let has_same_source = pairs().any(|(old, node)| node.source().is_some() && old.means_the_same(node));
        let has_same_state = namesakes()
            .any(|(old, node)| node.state.is_some() && (old.has_layout_of(node) || old.means_the_same(node)));
        let has_most_ids = namesakes().count() * 2 > old.len();
        let has_state = old.iter().any(|old| matches!(old.state, SavedState::Operator(_)));
        let has_same_node = namesakes().any(|(old, node)| old.means_the_same(node));
        has_same_source || has_same_state || has_most_ids && (has_same_node || !has_state)
    }
}
