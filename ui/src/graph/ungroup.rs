//! Replaces a sub-pipeline's node by the nodes of its file.

use egui::Pos2;
use serde_json::Value;

use super::{
    Item, Items, Outlet, Slot, edit, excerpt,
    value::{self, entries, items, replace_in_texts, text_of, unused_name},
};

/// For each port of the sub-pipeline, the outputs that it stands for.
pub type Outputs = Vec<(String, Vec<Outlet>)>;

/// Makes `part`, which is the file of the node `id`, fit into `file`: its names, its parameters and its inputs.
pub fn prepare(file: &Value, id: &str, part: &mut Value) -> Result<Outputs, String> {
    let node = &file["nodes"][id];
    for inner in entries(&part["nodes"]).map(|(inner, _)| inner.clone()).collect::<Vec<_>>() {
        if edit::has_node(file, &inner) {
            let free = unused_name(&inner, |name| edit::has_node(file, name) || edit::has_node(part, name));
            edit::rename(part, &inner, &free);
        }
    }
    let differs =
        |(signature, body): &(&String, &Value)| file["functions"].get(signature).is_some_and(|own| own != *body);
    if let Some((signature, _)) = entries(&part["functions"]).find(differs) {
        return Err(format!("Both files declare {signature}, in different ways. Rename one first."));
    }
    lift_parameters(file, &node["params"], part)?;
    let names: Vec<String> = items(&part["inputs"]).iter().map(text_of).collect();
    let given = edit::inputs(node);
    value::remove(part, "inputs");
    let resolve = |outlet: Outlet| {
        let feeds = given.iter().filter(|(slot, _)| *slot == Slot::Main || *slot == Slot::Named(outlet.node.clone()));
        if names.contains(&outlet.node) { feeds.flat_map(|(_, from)| from.clone()).collect() } else { vec![outlet] }
    };
    let output = |(name, wires): (&String, &Value)| {
        let port = if name == "main" { String::new() } else { name.clone() };
        (port, items(wires).iter().flat_map(|wire| resolve(Outlet::parse(&text_of(wire)))).collect())
    };
    let outputs = entries(&part["outputs"]).map(output).collect();
    value::remove(part, "outputs");
    edit::rewire_all(part, resolve);
    Ok(outputs)
}

/// Each parameter becomes the outer one that it was given, or else a new one with its value. It is never written into
/// the settings, where an expression would read it as syntax.
fn lift_parameters(file: &Value, given: &Value, part: &mut Value) -> Result<(), String> {
    let declared = std::mem::take(edit::section(part, "params"));
    let mut lifted = serde_json::Map::new();
    // New names may be other parameters' old ones, so each goes by way of a name that no file can have.
    let rename = |part: &mut Value, old: &str, new: &str| {
        replace_in_texts(edit::section(part, "nodes"), &format!("${{{old}}}"), &format!("${{{new}}}"));
    };
    entries(&declared).for_each(|(name, _)| rename(part, name, &format!("\0{name}")));
    for (name, default) in entries(&declared) {
        let value = given.get(name).unwrap_or(default);
        let text = text_of(value);
        let outer =
            text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).filter(|outer| !outer.contains('}'));
        let new = match outer {
            Some(outer) if file["params"].get(outer).is_some() => outer.to_owned(),
            _ if entries(&file["params"]).any(|(outer, _)| text.contains(&format!("${{{outer}}}"))) => {
                return Err(format!(
                    "The parameter {name} is put together from others, which only a sub-pipeline allows."
                ));
            }
            _ => {
                let new = unused_name(name, |name| file["params"].get(name).is_some() || lifted.contains_key(name));
                lifted.insert(new.clone(), value.clone());
                new
            }
        };
        rename(part, &format!("\0{name}"), &new);
    }
    *edit::section(part, "params") = lifted.into();
    Ok(())
}

/// Adds the prepared `part` at `place`, moves the node's wires to it, and removes the node. It returns what was added.
pub fn replace(file: &mut Value, id: &str, part: Value, outputs: &Outputs, place: Pos2) -> Items {
    let added = excerpt::paste(file, part, place);
    edit::rewire_all(file, |outlet| match outputs.iter().find(|(port, _)| outlet.node == id && *port == outlet.port) {
        Some((_, behind)) => behind.clone(),
        None => vec![outlet],
    });
    edit::delete(file, &Items::from([Item::Node(id.to_owned())]), false);
    added
}
