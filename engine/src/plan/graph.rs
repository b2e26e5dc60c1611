//! A pipeline ready to run.

use std::{path::PathBuf, sync::Arc};

use weir_core::{
    event::{Micros, Schema},
    expr::Params,
};
use weir_node::{
    Behaviour, ChangeUse, ERRORS, Edge, Feedback, Fetch, Location, NodeKind, Port, Source, StateSignature, WritesTo,
};

use super::{
    PortName,
    loaded_from::Replay,
    selection::{Selection, SharedIndex},
};

/// The nodes of a pipeline with no errors, sub-pipelines expanded and bypassed nodes left out.
#[derive(Default)]
pub struct Plan {
    /// Each comes after all that feed it.
    pub nodes: Vec<PlanNode>,
    pub indexes: Vec<SharedIndex>,
    pub replay: Option<Replay>,
}

#[derive(Clone)]
pub struct PlanNode {
    pub id: String,
    pub kind: &'static NodeKind,
    /// As they were written, with parameters filled in, except in expressions and paths.
    pub settings: serde_json::Value,
    pub behaviour: Behaviour,
    pub inputs: Vec<PlanInput>,
    pub port_names: Vec<String>,
    pub ports: Vec<Port>,
    /// By port.
    pub is_wired: Vec<bool>,
    /// The text of its expressions, and the parameters that they see, so that the debugger can show their parts.
    pub expressions: Vec<String>,
    pub params: Params,
    /// A hash of its settings as they are spelled, and of the fields that it makes.
    pub fingerprint: u64,
    /// A hash of its settings that doesn't depend on their spelling.
    pub meaning: u64,
    /// What shapes its state. Set for an operator.
    pub state: Option<StateSignature>,
    /// The path that it reads whole, and the files that this names.
    pub reads: Option<(Location, Vec<PathBuf>)>,
    pub fetch: Option<Fetch>,
    /// Set if an index finds the only events that matter to it.
    pub selection: Option<Selection>,
    pub change_use: ChangeUse,
    pub takes_late_events: bool,
    /// Whether it is a source that orders its records by the time that a `retime` node gives them.
    pub is_retimed: bool,
    /// Set if it closes a loop: the later node that holds its events, and releases them through this one.
    pub fed_back_by: Option<(usize, Feedback)>,
}

/// One input of a node: its wires, merged in time order.
#[derive(Clone)]
pub struct PlanInput {
    /// Its key in `from`; empty if `from` isn't a map.
    pub name: String,
    pub schema: Arc<Schema>,
    pub wires: Vec<Wire>,
}

/// An output port of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Wire {
    pub node: usize,
    pub port: usize,
}

impl PlanNode {
    pub fn wires(&self) -> impl Iterator<Item = Wire> {
        self.inputs.iter().flat_map(|input| input.wires.iter().copied())
    }

    pub fn source(&self) -> Option<&dyn Source> {
        match &self.behaviour {
            Behaviour::Source(source) => Some(&**source),
            _ => None,
        }
    }

    /// Set for a live source.
    pub fn edge(&self) -> Option<&Edge> {
        self.source()?.edge()
    }

    pub fn errors_port(&self) -> Option<&Port> {
        self.port_names.iter().position(|name| name == ERRORS).map(|index| &self.ports[index])
    }
}

impl Plan {
    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.id == id)
    }

    /// The node whose inputs this node's events are made from: itself, unless it closes a loop.
    pub fn maker_of(&self, node: usize) -> usize {
        self.nodes[node].fed_back_by.map_or(node, |(holder, _)| holder)
    }

    /// Marks the nodes whose events can reach those that are marked, also round a loop.
    pub fn mark_upstream(&self, is_marked: &mut [bool]) {
        let mut pending: Vec<usize> = (0..self.nodes.len()).filter(|node| is_marked[*node]).collect();
        while let Some(node) = pending.pop() {
            let upstream = self.nodes[node].wires().map(|wire| wire.node).chain([self.maker_of(node)]);
            pending.extend(upstream.filter(|from| !std::mem::replace(&mut is_marked[*from], true)));
        }
    }

    pub fn name_of(&self, wire: Wire) -> PortName {
        PortName::new(&self.nodes[wire.node].id, &self.nodes[wire.node].port_names[wire.port])
    }

    /// Every port of one node.
    pub fn ports_of(&self, node: usize) -> impl Iterator<Item = Wire> + use<> {
        (0..self.nodes[node].ports.len()).map(move |port| Wire { node, port })
    }

    /// By port of one node, whether anything downstream depends on the order of its events.
    pub fn needs_order(&self, source: usize) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        let mut ports = vec![false; self.nodes[source].ports.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let needs = match &node.behaviour {
                Behaviour::Operator(_) => true,
                Behaviour::Sink(sink) => sink.needs_order(),
                _ => is_needed[index],
            };
            for wire in node.wires().filter(|_| needs) {
                is_needed[wire.node] = true;
                if wire.node == source {
                    ports[wire.port] = true;
                }
            }
        }
        ports
    }

    /// By node, how long the nodes after it remember its events, one after another; `None` for ever.
    pub fn spans_downstream(&self) -> Vec<Option<Micros>> {
        let mut spans: Vec<Option<Micros>> = vec![Some(0); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let own = node.state.map_or(Some(0), |state| state.span);
            let total = own.zip(spans[index]).map(|(own, after)| own.saturating_add(after));
            for wire in node.wires() {
                spans[wire.node] = spans[wire.node].zip(total).map(|(known, total)| known.max(total));
            }
        }
        spans
    }

    /// The rank that a source has in a run that begins with this plan. Ties between sources go by node id.
    pub fn first_rank(&self, source: usize) -> u16 {
        self.nodes.iter().filter(|node| node.source().is_some() && node.id < self.nodes[source].id).count() as u16
    }

    /// By node, the live sources whose events can reach it.
    pub fn live_sources_upstream(&self) -> Vec<Vec<usize>> {
        let mut all: Vec<Vec<usize>> = Vec::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let mut own: Vec<usize> = node.wires().flat_map(|wire| all[wire.node].clone()).collect();
            own.extend(node.edge().map(|_| index));
            own.sort_unstable();
            own.dedup();
            all.push(own);
        }
        all
    }

    /// Whether events come from outside as they happen.
    pub fn is_live(&self) -> bool {
        self.replay.is_none() && self.nodes.iter().any(|node| node.edge().is_some())
    }

    /// A replay writes files and prints, but must not alert people or fill a database a second time.
    pub fn mutes(&self, sink: &PlanNode) -> bool {
        // The files that a state folder's pipeline names are those that its run is writing.
        let replay = self.replay.as_ref();
        replay.is_some_and(|replay| replay.recording.kept.is_some() || sink.kind.writes_to == Some(WritesTo::Program))
    }
}

impl Plan {
    /// Whether any of its nodes asks another program about its events.
    pub fn asks(&self) -> bool {
        self.nodes.iter().any(|node| node.behaviour.asks())
    }
}
