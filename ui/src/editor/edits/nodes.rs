//! Edits to nodes that are already on the canvas: their wires, their names, and whether they run.

use serde_json::json;

use crate::{
    editor::Editor,
    graph::{Inlet, Item, Slot, Wire, edit, value},
};

pub fn rewire(editor: &mut Editor, removed: &[Wire], added: Option<&Wire>) {
    editor.edit(|file| {
        removed.iter().for_each(|wire| edit::disconnect(file, wire));
        added.into_iter().for_each(|wire| edit::connect(file, wire));
    });
}

pub fn delete(editor: &mut Editor, reconnects: bool) {
    let items = std::mem::take(&mut editor.selection.items);
    let wire = editor.selection.wire.take();
    editor.edit(|file| {
        wire.iter().for_each(|wire| edit::disconnect(file, wire));
        edit::delete(file, &items, reconnects);
    });
}

pub fn toggle_bypass(editor: &mut Editor) {
    let graph = editor.graph.clone();
    let is_selected =
        |node: &&crate::graph::Node| !node.is_entry && editor.selection.items.contains(&Item::Node(node.id.clone()));
    let nodes: Vec<_> = graph.nodes.iter().filter(is_selected).collect();
    let bypasses = !nodes.iter().all(|node| node.is_bypassed);
    editor.edit(|file| {
        for node in nodes {
            match bypasses {
                true => *value::place(edit::node(file, &node.id), &["bypass"]) = true.into(),
                false => value::remove(edit::node(file, &node.id), "bypass"),
            }
        }
    });
}

/// Returns whether the node was renamed. If it wasn't, the status bar says why.
pub fn rename(editor: &mut Editor, old: &str, new: &str) -> bool {
    if let Some(reason) = edit::name_refusal(editor.document.value(), new) {
        editor.complain(reason);
        return false;
    }
    let was_selected = editor.selection.only_node() == Some(old);
    editor.automatic_places.extend(editor.automatic_places.get(old).map(|place| (new.to_owned(), *place)));
    if editor.edit(|file| edit::rename(file, old, new)).is_none() {
        return false;
    }
    if was_selected {
        editor.select([Item::Node(new.to_owned())]);
    }
    true
}

/// Switches a node between one unnamed input and named inputs, and keeps what is wired to it.
pub fn set_inputs_named(editor: &mut Editor, id: &str, are_named: bool) {
    let feeds = editor.graph.wires().filter(|wire| wire.to.node == id);
    let sources: Vec<_> = feeds.map(|wire| wire.from.clone()).collect();
    let to = Inlet { node: id.to_owned(), slot: if are_named { Slot::New } else { Slot::Main } };
    editor.edit(|file| {
        *value::place(edit::node(file, id), &["from"]) = if are_named { json!({}) } else { json!([]) };
        if are_named {
            value::remove(edit::node(file, id), "type_field");
        }
        sources.into_iter().for_each(|from| edit::connect(file, &Wire { from, to: to.clone() }));
    });
}
