//! A sub-pipeline opened in place. Its graph is made of the checked nodes whose ids are `parent/child`, so it is the same
//! for whatever kind expands into other nodes, and the run's figures, events and breakpoints fit it as they are.

use std::{collections::HashMap, path::PathBuf};

use serde_json::Value;
use weir_engine::{NodeInfo, Pipeline, PortName};

use super::Editor;
use crate::graph::{Graph, Inlet, Node, Outlet, Slot, Wire, kind_of};

/// What is left of an id inside `parent`, if it is inside.
pub fn within<'a>(id: &'a str, parent: &str) -> Option<&'a str> {
    id.strip_prefix(parent)?.strip_prefix('/')
}

pub fn can_open(editor: &Editor, id: &str) -> bool {
    editor.checks.latest().is_some_and(|pipeline| pipeline.nodes().iter().any(|node| within(&node.id, id).is_some()))
}

/// The file that defines the nodes inside one of the document's own.
pub fn file_of(editor: &Editor, id: &str) -> Option<PathBuf> {
    let node = &editor.document.value()["nodes"][id];
    let path = node["path"].as_str().filter(|_| kind_of(node).is_some_and(|kind| kind.is_sub_pipeline))?;
    Some(editor.file.folder.join(path))
}

fn find<'p>(pipeline: &'p Pipeline, id: &str) -> Option<&'p NodeInfo> {
    pipeline.nodes().iter().find(|node| node.id == id)
}

/// The ports of nodes that a name in a `from` stands for. It may be the name of an input of the sub-pipeline around.
pub fn feeds(pipeline: &Pipeline, from: &PortName) -> Vec<PortName> {
    let input = from.node.rsplit_once('/').filter(|_| find(pipeline, &from.node).is_none());
    let Some((parent, name)) = input.and_then(|(parent, name)| Some((find(pipeline, parent)?, name))) else {
        return vec![from.clone()];
    };
    let inputs = parent.inputs.iter().filter(|input| input.name == name || input.name.is_empty());
    inputs.flat_map(|input| &input.from).flat_map(|from| feeds(pipeline, from)).collect()
}

/// The nodes inside `parent`, between its inputs and its outputs. It is `None` if there are none.
pub fn graph(pipeline: &Pipeline, parent: &str) -> Option<Graph> {
    let name_of = |id: &str| within(id, parent).filter(|name| !name.contains('/')).map(str::to_owned);
    let mut nodes = Vec::new();
    let mut wires = Vec::new();
    for (info, title) in pipeline.nodes().iter().filter_map(|info| Some((info, name_of(&info.id)?))) {
        let slot = |name: &str| if name.is_empty() { Slot::Main } else { Slot::Named(name.to_owned()) };
        for (input, written) in info.inputs.iter().flat_map(|input| input.from.iter().map(move |from| (input, from))) {
            for from in feeds(pipeline, written) {
                if name_of(&from.node).is_none() {
                    let title = name_of(&written.node).unwrap_or_else(|| from.node.clone());
                    nodes.push(Node { title, ports: vec![from.port.clone()], ..Node::entry(&from.node) });
                }
                let to = Inlet { node: info.id.clone(), slot: slot(&input.name) };
                wires.push(Wire { from: Outlet::new(&from.node, &from.port), to });
            }
        }
        let slots = info.inputs.iter().map(|input| slot(&input.name)).collect();
        let ports = info.outputs.iter().map(|port| port.name.clone()).collect();
        nodes.push(Node { title, is_bypassed: info.is_bypassed, ..Node::new(&info.id, info.kind, slots, ports) });
    }
    nodes.first()?;
    for port in &find(pipeline, parent)?.outputs {
        let title = if port.name.is_empty() { "main" } else { &port.name };
        // No node's own name has a dot in it.
        let id = format!("{parent}/output.{title}");
        for behind in pipeline.ports_behind(parent, &port.name) {
            let is_it = |node: &Node, port: &String| pipeline.ports_behind(&node.id, port).contains(&behind);
            let from = nodes
                .iter()
                .find_map(|node| Some(Outlet::new(&node.id, node.ports.iter().find(|port| is_it(node, port))?)));
            wires.extend(from.map(|from| Wire { from, to: Inlet { node: id.clone(), slot: Slot::Main } }));
        }
        let exit = Node::new(&id, None, vec![Slot::Main], Vec::new());
        nodes.push(Node { title: title.to_owned(), kind_name: "output".to_owned(), ..exit });
    }
    Some(Graph::of(nodes, wires, &Value::Null, &mut HashMap::new()))
}
