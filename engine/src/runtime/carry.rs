//! Carries a checkpoint over to an edited pipeline: decides which nodes keep their state.
//!
//! A node's state stands for the events that really reached it. So an edit to a source or to a stateless node upstream
//! applies from now on, and the nodes after it keep their state. A stateful node that is rebuilt gives results for time
//! that its predecessor has reported already, so the stateful nodes after it are rebuilt with it if they can be.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::event::{Key, Micros};
use weir_node::Behaviour;

use super::{
    Checkpoint,
    checkpoint::{Description, Lineage, Saved, SavedNode, SavedState, input_fields},
    clock::Position,
    metrics::SavedMetrics,
    parts::parts,
    predecessors::Predecessors,
};
use crate::plan::{Plan, PlanNode, Wire};

/// A checkpoint that fits the new pipeline.
pub struct Carried {
    pub checkpoint: Checkpoint,
    /// By node of the new plan.
    pub nodes: Vec<CarriedNode>,
    /// Set once nodes have been rebuilt.
    pub replayed: Option<super::Rebuild>,
}

/// What an edit does to one node.
pub struct CarriedNode {
    /// The id that it had, unless it is new.
    pub predecessor: Option<String>,
    pub fate: Fate,
    /// Whether its state should be rebuilt. Its fate holds unless that is done.
    pub(super) wants_rebuild: bool,
    /// The time up to which the sources that feed it have given their events, if they have given any.
    pub(super) fed_until: Option<Micros>,
    /// Of a source: by port, whether anything depended on the order of its events before the edit.
    pub(super) needed_order: Option<Vec<bool>>,
}

/// What becomes of a node's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It has none, or it is new and has missed nothing.
    Unaffected,
    Kept,
    /// It is as if the node had always been as it is now.
    Rebuilt,
    /// It is rebuilt from the events after this time, which are fewer than it would remember.
    RebuiltSince(Micros),
    StartsAfresh,
}

/// Which rules decide what is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rules {
    Current,
    /// Those of the runs that made recordings of format 1, whose replays must give the bytes that they gave. A node
    /// keeps its state only if its id and the spelling of its settings are the same, and withholds nothing otherwise.
    Format1,
}

/// Where the part of an old source stood; [`Key::MIN`] before its first step.
fn reached(position: &Position) -> Key {
    position.through.unwrap_or(Key::MIN)
}

impl Checkpoint {
    /// Operators that cannot keep their state are left empty, for [`Carried::rebuild`].
    pub(crate) fn carried_to(&self, plan: &Plan, rules: Rules) -> Carried {
        let old_nodes = &self.0.nodes;
        let predecessors = match rules {
            Rules::Current => Predecessors::find(old_nodes, plan),
            Rules::Format1 => Predecessors::by_id(old_nodes, plan),
        };
        let carrier = Carrier { plan, predecessors, rules };
        let mut folders: BTreeSet<String> = old_nodes.iter().map(|old| old.lineage.folder.clone()).collect();
        let mut next_rank = self.0.next_rank;
        let mut saved = Vec::new();
        let mut nodes: Vec<CarriedNode> = Vec::new();
        // By node, the key after which its input goes on.
        let mut fed_from: Vec<Key> = Vec::new();
        // By node, whether it or a stateful node before it cannot simply go on.
        let mut is_disturbed: Vec<bool> = Vec::new();
        for (index, (node, position)) in plan.nodes.iter().zip(carrier.positions()).enumerate() {
            let old = carrier.predecessors.of(index);
            let kept_source = carrier.kept_source(index);
            fed_from.push(match (kept_source, node.source()) {
                (Some(old), _) if old.position.is_done => Key::MAX,
                (Some(old), _) => reached(&old.position),
                (None, Some(_)) if node.edge().is_some() => reached(&position),
                (None, Some(_)) => Key::MIN,
                (None, None) => node.wires().map(|wire| fed_from[wire.node]).min().unwrap_or(Key::MAX),
            });
            let fed_until = match kept_source {
                Some(old) => old.position.event_time(),
                None => node.wires().filter_map(|wire| nodes[wire.node].fed_until).max(),
            };
            let kept = match node.behaviour {
                Behaviour::Source(_) => kept_source,
                Behaviour::Operator(_) => {
                    // It could never withdraw the rows that it has from a table that is now made in another way.
                    let has_new_table = |wire: Wire| {
                        is_disturbed[wire.node] && plan.nodes[wire.node].ports[wire.port].schema().is_changing
                    };
                    old.filter(|old| carrier.state_fits(old, index) && is_in_time(old, fed_from[index], &position))
                        .filter(|_| !node.wires().any(has_new_table))
                }
                _ => old.filter(|old| carrier.is_same(old, node)),
            };
            let follows_disturbance = node.wires().any(|wire| is_disturbed[wire.node]);
            let wants_rebuild =
                node.state.is_some() && (follows_disturbance || kept.is_none_or(|old| is_retuned(old, node)));
            let remakes_table = kept.is_none() && node.inputs.iter().any(|input| input.schema.is_changing);
            is_disturbed.push(follows_disturbance || wants_rebuild || remakes_table);

            let had_state = |old: &SavedNode| !matches!(old.state, SavedState::Nothing);
            let fate = match kept {
                Some(old) if had_state(old) => Fate::Kept,
                None if old.is_some_and(had_state) || node.state.is_some() && fed_until.is_some() => Fate::StartsAfresh,
                _ => Fate::Unaffected,
            };
            let state = kept.map(|old| old.state.clone()).unwrap_or_else(|| {
                let rank = next_rank;
                next_rank += u16::from(node.source().is_some());
                SavedState::New { rank, joins_at: position.started().map(|through| through.time) }
            });
            // A source that begins again counts from nothing. An operator's count of arrivals must agree with its state.
            let counted = kept.or(old.filter(|_| node.source().is_none()));
            let mut metrics = counted.map(|old| old.metrics.counts_only()).unwrap_or_default();
            if kept.is_none() && node.state.is_some() {
                metrics.count_arrivals_as(&SavedMetrics::default());
            }
            saved.push(SavedNode {
                id: node.id.clone(),
                kind: node.kind.name.to_owned(),
                fingerprint: node.fingerprint,
                inputs: input_fields(node),
                description: Some(Description::of(plan, index)),
                lineage: Lineage {
                    folder: old.map_or_else(|| unused_name(&node.id, &mut folders), |old| old.lineage.folder.clone()),
                    missed_until: kept.and_then(|old| old.lineage.missed_until),
                },
                position,
                metrics,
                state,
            });
            nodes.push(CarriedNode {
                predecessor: old.map(|old| old.id.clone()),
                fate,
                wants_rebuild,
                fed_until,
                needed_order: kept_source.and_then(|old| Some(old.description.as_ref()?.needs_order.clone())),
            });
        }
        Carried { checkpoint: Checkpoint(Saved { nodes: saved, next_rank }), nodes, replayed: None }
    }

    /// Empties a stateful node, which then withholds the results that need what it held. False if there is no such node.
    pub fn start_afresh(&mut self, id: &str) -> bool {
        let nodes = &mut self.0.nodes;
        let is_it = |node: &&mut SavedNode| node.id == id && matches!(node.state, SavedState::Operator(_));
        let Some(node) = nodes.iter_mut().find(is_it) else { return false };
        node.state = SavedState::New { rank: 0, joins_at: node.position.started().map(|through| through.time) };
        node.lineage.missed_until = node.position.event_time();
        node.metrics = Default::default();
        self.pass_on_missed_events();
        true
    }

    /// Tells the nodes after one that withholds results until when they miss events because of that.
    pub(super) fn pass_on_missed_events(&mut self) {
        // By node, until when its output lacks events.
        let mut lacking: Vec<Option<Micros>> = Vec::new();
        for node in &mut self.0.nodes {
            let wires = node.description.iter().flat_map(|description| description.wires.iter().flatten());
            let upstream = wires.filter_map(|(node, _)| lacking[*node]).max();
            let Some(signature) = node.signature() else {
                lacking.push(upstream);
                continue;
            };
            let missed_until = node.lineage.missed_until.max(upstream);
            node.lineage.missed_until = missed_until;
            // Of a node with no limit to its span, such as a session window, it is only known that it lacks results now.
            let withheld_for = signature.withholds_results.then_some(signature.span.unwrap_or(1));
            // The last result that is withheld is that of a window which began just when the last event was missed.
            let withheld_until = missed_until.zip(withheld_for).map(|(time, span)| time.saturating_add(span - 1));
            let is_to_come = |until: &Micros| Some(*until) >= node.position.event_time();
            lacking.push(withheld_until.filter(is_to_come).or(upstream));
        }
    }
}

struct Carrier<'a> {
    plan: &'a Plan,
    predecessors: Predecessors<'a>,
    rules: Rules,
}

impl<'a> Carrier<'a> {
    fn is_same(&self, old: &SavedNode, node: &PlanNode) -> bool {
        if self.rules == Rules::Format1 { old.fingerprint == node.fingerprint } else { old.means_the_same(node) }
    }

    /// A live source goes on under any settings, as what it has received cannot be had again.
    fn kept_source(&self, index: usize) -> Option<&'a SavedNode> {
        let node = &self.plan.nodes[index];
        self.predecessors.of(index).filter(|old| match &old.state {
            SavedState::Source(source) if source.tape.is_some() => node.edge().is_some(),
            SavedState::Source(_) => self.is_same(old, node),
            _ => false,
        })
    }

    fn state_fits(&self, old: &SavedNode, index: usize) -> bool {
        let node = &self.plan.nodes[index];
        let inputs = input_fields(node);
        let has_its_fields = std::iter::zip(&old.inputs, &inputs).all(|(before, now)| now.starts_with(before));
        let is_as_written = old.fingerprint == node.fingerprint;
        let Some((before, now)) = old.signature().zip(node.state).filter(|_| self.rules == Rules::Current) else {
            return is_as_written && has_its_fields;
        };
        // A node that is not edited at all keeps its state even if a later release hashes its layout differently.
        let is_untouched = is_as_written && old.inputs == inputs;
        let has_layout = before.layout == now.layout && (has_its_fields || !now.holds_whole_events);
        (is_untouched || has_layout) && !self.predecessors.is_rewired(index)
    }

    /// By node, where its part goes on.
    fn positions(&self) -> Vec<Position> {
        let mut positions = vec![Position::default(); self.plan.nodes.len()];
        for part in parts(self.plan) {
            let mut known = Vec::new();
            let mut has_newcomer = false;
            for source in part.nodes.iter().copied().filter(|node| self.plan.nodes[*node].source().is_some()) {
                match self.kept_source(source) {
                    Some(old) => known.push(old.position),
                    // A new live source has nothing earlier to give; a new file starts from its beginning.
                    None if self.plan.nodes[source].edge().is_some() => has_newcomer = true,
                    None => known.push(Position::default()),
                }
            }
            let position = common_position(known, has_newcomer);
            part.nodes.iter().for_each(|node| positions[*node] = position);
        }
        positions
    }
}

/// No event may come from before the time that an operator has reached.
fn is_in_time(old: &SavedNode, fed_from: Key, position: &Position) -> bool {
    reached(&old.position) <= fed_from && old.position.input_ended_at == position.input_ended_at
}

fn is_retuned(old: &SavedNode, node: &PlanNode) -> bool {
    let signatures = old.signature().zip(node.state);
    old.fingerprint != node.fingerprint && signatures.is_some_and(|(before, now)| before.tuning != now.tuning)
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

/// A new node may have the id that a renamed one had at first, and must not get that one's folder.
fn unused_name(id: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = id.to_owned();
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}

impl Carried {
    /// Each node's id, with what became of it.
    pub fn by_id(&self) -> impl Iterator<Item = (&str, &CarriedNode)> {
        self.checkpoint.0.nodes.iter().map(|node| node.id.as_str()).zip(&self.nodes)
    }

    /// Whether a node that has started afresh will withhold results for lack of earlier events.
    pub fn withholds_results(&self) -> bool {
        self.checkpoint.0.nodes.iter().zip(&self.nodes).any(|(saved, node)| {
            matches!(node.fate, Fate::StartsAfresh | Fate::RebuiltSince(_))
                && saved.lineage.missed_until.is_some()
                && saved.signature().is_some_and(|state| state.withholds_results)
        })
    }

    /// Takes out of a map by old id what belongs to nodes that are still there, and files it under their new ids.
    pub fn take_inherited<T>(&self, by_old_id: &mut BTreeMap<String, T>) -> BTreeMap<String, T> {
        let inherit =
            |(id, node): (&str, &CarriedNode)| Some((id.to_owned(), by_old_id.remove(node.predecessor.as_ref()?)?));
        self.by_id().filter_map(inherit).collect()
    }
}
