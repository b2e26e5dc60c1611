//! Parts of a pipeline on their own: on the clipboard, and as sub-pipelines.

use std::{
    cell::Cell,
    collections::HashSet,
    path::{Path, PathBuf},
};

use egui::{Pos2, Vec2};
use serde_json::{Map, Value, json};
use weir_engine::studio::Document;

use super::{
    Graph, Item, Items, Outlet,
    arrange::COLUMN,
    edit::{self, section},
    snap,
    value::{entries, identifier, items, map, text_of, unused_name},
};

/// Begins the comment by which copied nodes say where their relative paths start.
const FOLDER_NOTE: &str = "# Paths start at ";

fn node_ids(selection: &Items) -> Vec<&String> {
    selection.iter().filter_map(|item| if let Item::Node(id) = item { Some(id) } else { None }).collect()
}

/// The parameters of `file` that these nodes use.
fn used_params(file: &Value, nodes: &Value) -> Map<String, Value> {
    let text = nodes.to_string();
    let used = entries(&file["params"]).filter(|(name, _)| text.contains(&format!("${{{name}}}")));
    used.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The functions of `file` that these nodes call, directly or through others, in the file's order.
pub fn used_functions(file: &Value, nodes: &Value) -> Map<String, Value> {
    let mut text = nodes.to_string().to_lowercase();
    let mut used = Vec::new();
    // A function calls only those before it.
    for (signature, body) in entries(&file["functions"]).collect::<Vec<_>>().into_iter().rev() {
        if text.contains(&signature.split('(').next().unwrap_or_default().trim().to_lowercase()) {
            text += &body.to_string().to_lowercase();
            used.push((signature.clone(), body.clone()));
        }
    }
    used.into_iter().rev().collect()
}

/// The selection as a pipeline file's value.
fn excerpt(file: &Value, graph: &Graph, selection: &Items) -> Value {
    let mut part = json!({});
    for (item, rect) in graph.items().filter(|(item, _)| selection.contains(item)) {
        match &item {
            Item::Node(id) if file["nodes"].get(id).is_none() => {}
            Item::Node(id) => {
                *edit::node(&mut part, id) = file["nodes"][id].clone();
                edit::move_to(&mut part, &item, rect.min);
            }
            Item::Note(index) => drop(edit::add_annotation(&mut part, "notes", &graph.notes[*index].text, rect)),
            Item::Frame(index) => drop(edit::add_annotation(&mut part, "frames", &graph.frames[*index].text, rect)),
        }
    }
    let functions = used_functions(file, &part["nodes"]);
    let params = used_params(file, &json!([part["nodes"], functions]));
    if !functions.is_empty() {
        *section(&mut part, "functions") = functions.into();
    }
    if !params.is_empty() {
        *section(&mut part, "params") = params.into();
    }
    part
}

/// The selected items as YAML for the clipboard. `folder` is where the file's relative paths start.
pub fn copy(file: &Value, graph: &Graph, selection: &Items, folder: &Path) -> Result<String, String> {
    let mut part = excerpt(file, graph, selection);
    let has_relative_path = Cell::new(false);
    edit::change_paths(&mut part, |path| {
        has_relative_path.set(has_relative_path.get() || Path::new(path).is_relative());
        path.to_owned()
    });
    let mut document = Document::new("");
    document.update(|value| *value = part)?;
    let note = has_relative_path.get().then(|| format!("{FOLDER_NOTE}{}\n", Value::from(folder.to_string_lossy())));
    Ok(note.unwrap_or_default() + document.text())
}

/// Where the relative paths of copied nodes start, if the text says.
pub fn folder_of(text: &str) -> Option<PathBuf> {
    serde_json::from_str(text.lines().next()?.strip_prefix(FOLDER_NOTE)?).ok()
}

/// Reads a whole pipeline, or just entries of `nodes`.
pub fn read_clipboard(text: &str) -> Option<Value> {
    let value = Document::new(text).value().clone();
    let are_nodes = entries(&value).next().is_some() && entries(&value).all(|(_, node)| node["kind"].is_string());
    let part = if are_nodes { json!({"nodes": value}) } else { value };
    (part["nodes"].is_object() || part["notes"].is_array() || part["frames"].is_array()).then_some(part)
}

/// Adds a part with its top left corner at `at`, renaming its nodes where names are taken. Gives what was added.
pub fn paste(file: &mut Value, mut part: Value, at: Pos2) -> Items {
    let ids: Vec<_> = entries(&part["nodes"]).map(|(id, _)| id.clone()).collect();
    for id in ids.iter().filter(|id| edit::has_node(file, id)) {
        let new = unused_name(id, |name| edit::has_node(file, name) || edit::has_node(&part, name));
        edit::rename(&mut part, id, &new);
    }
    let own: HashSet<_> = entries(&part["nodes"]).map(|(id, _)| id.clone()).collect();
    let exists = |outlet: &Outlet| own.contains(&outlet.node) || edit::has_node(file, &outlet.node);
    edit::rewire_all(&mut part, |outlet| Some(outlet).into_iter().filter(exists).collect());
    for (signature, body) in used_functions(&part, &part["nodes"]) {
        map(section(file, "functions")).entry(signature).or_insert(body);
    }
    for (name, value) in used_params(&part, &json!([part["nodes"], part["functions"]])) {
        map(section(file, "params")).entry(name).or_insert(value);
    }
    let graph = Graph::read(&part, |_| Vec::new(), &mut Default::default());
    let shift = graph.bounds().map_or(Vec2::ZERO, |bounds| at - bounds.min);
    let add = |(item, rect): (Item, egui::Rect)| match item {
        Item::Node(ref id) => own.contains(id).then(|| {
            *edit::node(file, id) = part["nodes"][id].clone();
            edit::move_to(file, &item, rect.min + shift);
            item.clone()
        }),
        Item::Note(index) => {
            Some(Item::Note(edit::add_annotation(file, "notes", &graph.notes[index].text, rect.translate(shift))))
        }
        Item::Frame(index) => {
            Some(Item::Frame(edit::add_annotation(file, "frames", &graph.frames[index].text, rect.translate(shift))))
        }
    };
    graph.items().filter_map(add).collect()
}

/// A selection of nodes as a sub-pipeline, and how it is wired to the rest.
pub struct Group {
    members: Items,
    /// The outer outputs that it reads, each of which becomes an input of that name.
    inputs: Vec<(String, Outlet)>,
    /// The inner outputs that are read outside, each of which becomes a port of that name.
    outputs: Vec<(String, Outlet)>,
    place: Pos2,
}

impl Group {
    pub fn of(file: &Value, graph: &Graph, selection: &Items) -> Result<Group, String> {
        let inside: Vec<_> = node_ids(selection).into_iter().filter(|id| file["nodes"].get(id).is_some()).collect();
        let members: Items = inside.iter().map(|id| Item::Node((*id).clone())).collect();
        let place = graph.bounds_of(&members).ok_or("Select the nodes to group first.")?.min;
        let is_inside = |id: &String| inside.contains(&id);
        let leaving =
            || graph.links.iter().filter(|link| is_inside(&link.wire.from.node) && !is_inside(&link.wire.to.node));
        if graph.downstream(leaving().map(|link| link.to)).iter().any(|node| is_inside(&graph.nodes[*node].id)) {
            return Err("Events leave the selection and come back to it. Select the nodes in between too.".into());
        }
        let mut group = Group { members, inputs: Vec::new(), outputs: Vec::new(), place };
        let name = |ends: &mut Vec<(String, Outlet)>, outlet: &Outlet, wish: &str, reserved: &[&String]| {
            if ends.iter().all(|(_, other)| other != outlet) {
                let is_taken =
                    |name: &str| ends.iter().any(|end| end.0 == name) || reserved.iter().any(|id| *id == name);
                ends.push((unused_name(&identifier(wish), is_taken), outlet.clone()));
            }
        };
        for wire in graph.wires().filter(|wire| !is_inside(&wire.from.node) && is_inside(&wire.to.node)) {
            name(&mut group.inputs, &wire.from, &wire.from.to_string(), &inside);
        }
        let published = entries(&file["outputs"]).map(|(_, wire)| Outlet::parse(&text_of(wire)));
        let read = leaving().map(|link| link.wire.from.clone()).chain(published.filter(|from| is_inside(&from.node)));
        let loose = graph
            .nodes
            .iter()
            .filter(|node| is_inside(&node.id) && graph.wires().all(|wire| wire.from.node != node.id));
        for outlet in read.chain(loose.filter_map(|node| edit::ends(file, &node.id).1)) {
            let wish = if group.outputs.is_empty() { "main".into() } else { outlet.to_string() };
            name(&mut group.outputs, &outlet, &wish, &[]);
        }
        Ok(group)
    }

    /// Turns a copy of the whole file into the sub-pipeline's, so that the nodes keep their comments.
    pub fn make_inner(&self, file: &mut Value, graph: &Graph, name: &str) {
        let mut inner = excerpt(file, graph, &self.members);
        let input = |outlet: &Outlet| {
            self.inputs.iter().find(|(_, outer)| outer == outlet).map(|(name, _)| Outlet::new(name, ""))
        };
        edit::rewire_all(&mut inner, |outlet| vec![input(&outlet).unwrap_or(outlet)]);
        *section(&mut inner, "weir") = 1.into();
        *section(&mut inner, "name") = name.into();
        for (row, (input, _)) in self.inputs.iter().enumerate() {
            super::value::list(section(&mut inner, "inputs")).push(input.as_str().into());
            edit::move_to(&mut inner, &Item::Node(input.clone()), self.place + egui::vec2(-COLUMN, 120.0 * row as f32));
        }
        for (port, outlet) in &self.outputs {
            map(section(&mut inner, "outputs")).insert(port.clone(), outlet.to_string().into());
        }
        *file = inner;
    }

    /// Puts one node that uses the file at `path` in the place of the members, and gives its id.
    pub fn make_outer(&self, file: &mut Value, graph: &Graph, name: &str, path: &str) -> String {
        let id = unused_name(&identifier(name), |id| edit::has_node(file, id));
        let mut node = json!({"kind": "pipeline"});
        if !self.inputs.is_empty() {
            node["from"] = self.inputs.iter().map(|(name, outlet)| (name.clone(), outlet.to_string())).collect();
        }
        node["path"] = path.into();
        let params = excerpt(file, graph, &self.members)["params"].take();
        if !items(&params).is_empty() {
            node["params"] = entries(&params).map(|(name, _)| (name.clone(), format!("${{{name}}}"))).collect();
        }
        edit::rewire_all(file, |outlet| {
            let port = self.outputs.iter().find(|(_, inner)| *inner == outlet);
            vec![port.map_or(outlet, |(port, _)| Outlet::new(&id, if port == "main" { "" } else { port }))]
        });
        edit::pin_places(file, graph);
        *edit::node(file, &id) = node;
        edit::move_to(file, &Item::Node(id.clone()), snap(self.place));
        edit::delete(file, &self.members, false);
        id
    }
}
