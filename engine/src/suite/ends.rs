//! Where a pipeline's results are, and gathering them from a run.

use std::collections::HashSet;

use weir_core::event::{JsonWriter, Key, json};
use weir_node::{Category, ERRORS, LATE, MAIN};

use crate::{
    plan::{NodeInfo, Pipeline, PortName, Wire},
    runtime::Step,
};

/// A place where results are gathered: what a sink takes, or what a port gives.
#[derive(Clone, Debug, Default)]
pub struct End {
    pub name: String,
    pub wires: Vec<Wire>,
}

/// One event at an end.
#[derive(Clone, Debug)]
pub struct Row {
    pub key: Key,
    /// Which of the end's wires it came on.
    wire: usize,
    pub json: String,
}

fn is_sink(node: &NodeInfo) -> bool {
    node.kind.is_some_and(|kind| kind.category == Category::Sink)
}

impl End {
    /// The end with this name, which is a sink, a node or `node.port`.
    pub fn named(pipeline: &Pipeline, name: &str) -> Option<End> {
        let PortName { node, port } = name.into();
        let info = pipeline.nodes().iter().find(|info| info.id == node)?;
        let wires = match pipeline.port(&node, &port) {
            None if is_sink(info) && port == MAIN => {
                let plan = pipeline.plan.as_ref()?;
                plan.index_of(&node).map(|sink| plan.nodes[sink].wires().collect()).unwrap_or_default()
            }
            port => port?.wires.clone(),
        };
        Some(End { name: name.to_owned(), wires })
    }

    /// Every place where results come out: each sink, and each node that feeds no other.
    pub fn all(pipeline: &Pipeline) -> Vec<End> {
        let wires = pipeline.nodes().iter().flat_map(|node| &node.inputs).flat_map(|input| &input.from);
        let feeding: HashSet<&str> = wires.map(|wire| wire.node.as_str()).collect();
        let mut names = Vec::new();
        for node in pipeline.nodes() {
            if is_sink(node) {
                names.push(node.id.clone());
            } else if !feeding.contains(&*node.id) && !node.id.contains('/') {
                let has_main = node.outputs.iter().any(|port| port.name == MAIN);
                let is_result = |port: &str| port == MAIN || !has_main && ![ERRORS, LATE, "rest"].contains(&port);
                let ports = node.outputs.iter().filter(|port| is_result(&port.name));
                names.extend(ports.map(|port| PortName::new(&node.id, &port.name).to_string()));
            }
        }
        names.iter().filter_map(|name| End::named(pipeline, name)).collect()
    }

    /// Adds this step's events. They are in order once [`put_in_order`] has had them.
    pub fn gather(&self, step: &Step, wanted: impl Fn(Key) -> bool, rows: &mut Vec<Row>) {
        for (wire, batch) in self.wires.iter().enumerate().filter_map(|(at, wire)| Some((at, step.batch(*wire)?))) {
            let writer = JsonWriter::new(batch);
            let keys = batch.keys().iter().copied().enumerate().filter(|(_, key)| wanted(*key));
            rows.extend(keys.map(|(row, key)| Row { key, wire, json: json::written(|out| writer.write(row, out)) }));
        }
    }
}

pub fn put_in_order(rows: &mut [Row]) {
    rows.sort_by_key(|row| (row.key, row.wire));
}
