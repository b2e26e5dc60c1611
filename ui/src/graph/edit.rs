//! What each gesture does to a pipeline file's value.

use egui::{Pos2, Rect};
use serde_json::{Value, json};
use weir_engine::{Category, NodeKind, Takes};

use super::{
    Graph, Inlet, Item, Items, Outlet, Slot, Wire, kind_of,
    value::{self, entries, identifier, items, list, map, place, rename_key, text_of, unused_name},
};

const SECTIONS: &[&str] = &[
    "weir",
    "name",
    "description",
    "params",
    "functions",
    "inputs",
    "nodes",
    "outputs",
    "layout",
    "frames",
    "notes",
    "dashboard",
    "labels",
];

/// A top-level entry, made in its usual place if it is missing.
pub fn section<'a>(file: &'a mut Value, key: &str) -> &'a mut Value {
    if file.is_null() {
        *file = json!({"weir": 1});
    }
    value::entry_in_order(file, key, SECTIONS)
}

pub fn node<'a>(file: &'a mut Value, id: &str) -> &'a mut Value {
    map(section(file, "nodes")).entry(id).or_insert(Value::Null)
}

pub fn has_node(file: &Value, id: &str) -> bool {
    file["nodes"].get(id).is_some() || items(&file["inputs"]).iter().any(|name| name == id)
}

pub fn inputs(node: &Value) -> Vec<(Slot, Vec<Outlet>)> {
    let outlets = |wires| items(wires).iter().map(|wire| Outlet::parse(&text_of(wire))).collect();
    match &node["from"] {
        Value::Object(named) => named.iter().map(|(name, wires)| (Slot::Named(name.clone()), outlets(wires))).collect(),
        Value::Null => Vec::new(),
        wires => vec![(Slot::Main, outlets(wires))],
    }
}

/// Replaces each wire of one input by what `replace` gives for it.
fn rewire_input(wires: &mut Value, replace: &mut impl FnMut(Outlet) -> Vec<Outlet>) {
    let old: Vec<_> = items(wires).iter().map(|wire| Outlet::parse(&text_of(wire))).collect();
    let mut new = Vec::new();
    for outlet in old.iter().cloned().flat_map(replace) {
        if !new.contains(&outlet) {
            new.push(outlet);
        }
    }
    match &new[..] {
        _ if new == old => {}
        [only] if !wires.is_array() || old.len() != 1 => *wires = only.to_string().into(),
        _ => *wires = new.iter().map(Outlet::to_string).collect(),
    }
}

/// Replaces each wire into a node by what `replace` gives for it.
pub fn rewire_node(node: &mut Value, replace: &mut impl FnMut(Outlet) -> Vec<Outlet>) {
    match node.get_mut("from") {
        Some(Value::Object(named)) => named.values_mut().for_each(|wires| rewire_input(wires, replace)),
        Some(wires) => rewire_input(wires, replace),
        None => {}
    }
}

/// Replaces every reference to an output by what `replace` gives for it.
pub fn rewire_all(file: &mut Value, mut replace: impl FnMut(Outlet) -> Vec<Outlet>) {
    if let Some(Value::Object(nodes)) = file.get_mut("nodes") {
        nodes.values_mut().for_each(|node| rewire_node(node, &mut replace));
    }
    if let Some(Value::Object(outputs)) = file.get_mut("outputs") {
        outputs.values_mut().for_each(|wire| rewire_input(wire, &mut replace));
        outputs.retain(|_, wire| !items(wire).is_empty());
    }
}

fn wires_of<'a>(file: &'a mut Value, inlet: &Inlet, new_name: &str) -> &'a mut Value {
    let node = map(node(file, &inlet.node));
    if !node.contains_key("from") {
        let after_kind = node.keys().position(|key| key == "kind").map_or(0, |index| index + 1);
        node.shift_insert(after_kind, "from".into(), Value::Null);
    }
    let from = &mut node["from"];
    let name = match &inlet.slot {
        Slot::Main => return from,
        Slot::Named(name) => name.clone(),
        Slot::New => unused_name(&identifier(new_name), |name| from.get(name).is_some()),
    };
    map(from).entry(name).or_insert(Value::Null)
}

pub fn connect(file: &mut Value, Wire { from, to }: &Wire) {
    let wires = wires_of(file, to, if from.port.is_empty() { &from.node } else { &from.port });
    if items(wires).is_empty() {
        *wires = from.to_string().into();
    } else {
        list(wires).push(from.to_string().into());
    }
}

pub fn disconnect(file: &mut Value, wire: &Wire) {
    reroute(file, wire, None);
}

fn reroute(file: &mut Value, wire: &Wire, new: Option<Outlet>) {
    let mut replace = |outlet| if outlet == wire.from { new.iter().cloned().collect() } else { vec![outlet] };
    rewire_input(wires_of(file, &wire.to, ""), &mut replace);
}

/// The first input and output of a node, which are the ones that gestures wire.
pub fn ends(file: &Value, id: &str) -> (Option<Inlet>, Option<Outlet>) {
    let node = super::Node::read(id, &file["nodes"][id], Vec::new());
    (node.inlet(0), node.outlet(0).filter(|outlet| outlet.port != "errors"))
}

/// Puts a node in the middle of a wire.
pub fn splice(file: &mut Value, id: &str, wire: &Wire) {
    if let (Some(inlet), Some(outlet)) = ends(file, id) {
        connect(file, &Wire { from: wire.from.clone(), to: inlet });
        reroute(file, wire, Some(outlet));
    }
}

/// Adds an unwired node, named after `name`, and gives its id.
pub fn add_node(file: &mut Value, kind: &NodeKind, name: &str) -> String {
    let id = unused_name(&identifier(name), |id| has_node(file, id));
    *node(file, &id) = match kind.takes {
        Takes::Nothing => json!({"kind": kind.name}),
        // A rule's text calls its inputs by name.
        takes if takes == Takes::Named || takes == Takes::OneOrNamed && kind.category == Category::Rule => {
            json!({"kind": kind.name, "from": {}})
        }
        _ => json!({"kind": kind.name, "from": []}),
    };
    id
}

pub fn pair(place: Pos2) -> Value {
    json!([place.x.round() as i64, place.y.round() as i64])
}

fn annotation<'a>(file: &'a mut Value, item: &Item) -> Option<&'a mut Value> {
    match item {
        Item::Node(_) => None,
        Item::Note(index) => file.get_mut("notes")?.get_mut(index),
        Item::Frame(index) => file.get_mut("frames")?.get_mut(index),
    }
}

pub fn set_annotation(file: &mut Value, item: &Item, key: &str, new: Value) {
    if let Some(annotation) = annotation(file, item) {
        *place(annotation, &[key]) = new;
    }
}

pub fn move_to(file: &mut Value, item: &Item, to: Pos2) {
    match item {
        Item::Node(id) => drop(map(section(file, "layout")).insert(id.clone(), pair(to))),
        _ => set_annotation(file, item, "at", pair(to)),
    }
}

/// Writes down the places of automatically placed nodes, so that the file opens as it looks now.
pub fn pin_places(file: &mut Value, graph: &Graph) {
    for node in &graph.nodes {
        if file["layout"].get(&node.id).is_none() {
            move_to(file, &Item::Node(node.id.clone()), node.rect.min);
        }
    }
}

/// Adds to `notes` or `frames`, and gives the position in that list.
pub fn add_annotation(file: &mut Value, key: &str, text: &str, rect: Rect) -> usize {
    let annotations = list(section(file, key));
    annotations.push(json!({"text": text, "at": pair(rect.min), "size": pair(rect.size().to_pos2())}));
    annotations.len() - 1
}

/// Removes one member of a top-level entry, and the entry with its last member.
pub fn remove_from(file: &mut Value, key: &str, member: &str) {
    let Some(members) = file.get_mut(key) else { return };
    value::remove(members, member);
    if key != "nodes" && (*members == json!({}) || *members == json!([])) {
        value::remove(file, key);
    }
}

/// Deletes items. With `reconnects`, what fed a deleted node goes on to feed what that node fed.
pub fn delete(file: &mut Value, doomed: &Items, reconnects: bool) {
    // Backwards, so that the positions of the remaining notes and frames stay right.
    for item in doomed.iter().rev() {
        match item {
            Item::Note(index) => remove_from(file, "notes", &index.to_string()),
            Item::Frame(index) => remove_from(file, "frames", &index.to_string()),
            Item::Node(id) => {
                let main = ends(file, id).1.filter(|_| reconnects);
                let feeds = inputs(&file["nodes"][id]).into_iter().next().map(|(_, feeds)| feeds).unwrap_or_default();
                rewire_all(file, |outlet| match outlet.node == *id {
                    true if Some(&outlet) == main.as_ref() => feeds.clone(),
                    true => Vec::new(),
                    false => vec![outlet],
                });
                if let Some(index) = items(&file["inputs"]).iter().position(|name| name == id) {
                    list(section(file, "inputs"));
                    remove_from(file, "inputs", &index.to_string());
                }
                remove_from(file, "nodes", id);
                remove_from(file, "layout", id);
                remove_from(file, "dashboard", id);
            }
        }
    }
}

/// Why a node cannot be called `name`, if it can't.
pub fn name_refusal(file: &Value, name: &str) -> Option<String> {
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        Some("A name is made of letters, digits, _ and -".into())
    } else {
        has_node(file, name).then(|| format!("There is already a node called {name}"))
    }
}

pub fn rename(file: &mut Value, old: &str, new: &str) {
    weir_engine::studio::explore::Labels::rename_node(file, old, new);
    for key in ["nodes", "layout", "dashboard"] {
        file.get_mut(key).into_iter().for_each(|entries| rename_key(entries, old, new));
    }
    let mut follow = |outlet: Outlet| vec![if outlet.node == old { Outlet::new(new, &outlet.port) } else { outlet }];
    file.get_mut("inputs").into_iter().for_each(|names| rewire_input(names, &mut follow));
    rewire_all(file, follow);
}

/// Makes wires follow a port that a change of settings has renamed.
pub fn follow_renamed_port(file: &mut Value, id: &str, before: &Value) {
    let ports = |node| kind_of(node).map(|kind| kind.ports(node)).unwrap_or_default();
    let old = ports(before);
    let new = ports(&file["nodes"][id]);
    let changed: Vec<_> = old.iter().zip(&new).filter(|(old, new)| old != new).collect();
    if let ([(old_name, new_name)], true) = (&changed[..], old.len() == new.len()) {
        let renamed = Outlet::new(id, old_name);
        rewire_all(file, |outlet| vec![if outlet == renamed { Outlet::new(id, new_name) } else { outlet }]);
    }
}

/// Renames a named input, and its uses in the node's pattern and expressions.
pub fn rename_input(node: &mut Value, old: &str, new: &str) {
    rename_key(place(node, &["from"]), old, new);
    visit_texts(node, &mut |format, text| match format {
        "pattern" => *text = replace_word(text, old, new, |after| !after.trim_start().starts_with(['=', '.'])),
        "expression" => *text = replace_word(text, old, new, |after| after.starts_with('.')),
        _ => {}
    });
}

/// Replaces a whole word outside quotes, where `applies` accepts what comes after it.
fn replace_word(text: &str, old: &str, new: &str, applies: impl Fn(&str) -> bool) -> String {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut result = String::new();
    let mut at = 0;
    for (start, _) in text.match_indices(old) {
        let before = &text[..start];
        let after = &text[start + old.len()..];
        let is_whole = !before.ends_with(in_word) && !before.ends_with('.') && !after.starts_with(in_word);
        if is_whole && before.matches('\'').count().is_multiple_of(2) && applies(after) {
            result += &text[at..start];
            result += new;
            at = start + old.len();
        }
    }
    result + &text[at..]
}

/// Visits each text among a node's settings, with the `format` that its kind gives it.
pub fn visit_texts(node: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
    fn walk(schema: &Value, value: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
        let schema = crate::inspector::schema::variant_for(schema, value);
        match value {
            Value::String(text) => {
                visit(schema["format"].as_str().or(schema["items"]["format"].as_str()).unwrap_or(""), text)
            }
            Value::Array(items) => items.iter_mut().for_each(|item| walk(&schema["items"], item, visit)),
            Value::Object(map) => map.iter_mut().for_each(|(key, value)| {
                walk(schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]), value, visit);
            }),
            _ => {}
        }
    }
    if let Some(kind) = kind_of(node) {
        walk(&kind.settings, node, visit);
    }
}

/// Changes every path in the file, including the defaults of parameters that stand for a whole path.
pub fn change_paths(file: &mut Value, change: impl Fn(&str) -> String) {
    let ids: Vec<_> = entries(&file["nodes"]).map(|(id, _)| id.clone()).collect();
    let mut params = std::collections::BTreeSet::new();
    for id in ids {
        visit_texts(node(file, &id), &mut |format, text| match text.strip_prefix("${") {
            _ if format != "path" || text.is_empty() => {}
            Some(rest) => params.extend(rest.split_once('}').map(|(name, _)| name.to_owned())),
            None => *text = change(text),
        });
    }
    for name in params {
        if let Some(Value::String(text)) = file.get_mut("params").and_then(|params| params.get_mut(&name)) {
            *text = change(text);
        }
    }
}
